"""The posterior of some persons' effects, given the other parameters: modes, integrals, draws."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from irtformula.errors import ResultError
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws
from irtformula.numeric.latents import Latents
from irtformula.numeric.quadrature import exponentiate
from irtformula.numeric.responses import log_likelihood
from irtformula.numeric.rules import Rule

_STEP = 1e-4
_MOST_ITERATIONS = 100
_LEAST_CURVATURE = 0.3
_PROPOSALS = 40
_PROPOSAL_DF = 8


@dataclass(frozen=True)
class Mode:
    centre: np.ndarray
    """With shape (draws, persons, dimensions)."""
    root: np.ndarray
    """The lower Cholesky factor of the covariance that the curvature there implies."""


@dataclass(frozen=True)
class Weights:
    log_integral: np.ndarray
    nodes: np.ndarray
    """Values of z, with shape (general points, specific points, draws, persons, dimensions)."""
    shares: np.ndarray
    """The posterior mass at each node, with a last axis for the specific dimensions."""


@dataclass(frozen=True)
class Conditional:
    """Rows are sorted by person, and within persons by their specific dimension."""

    latents: Latents
    frame: Frame
    draws: Draws
    loadings: np.ndarray
    """With shape (effects, draws, rows, dimensions)."""
    person: np.ndarray
    specific: np.ndarray

    def mode(self, start: np.ndarray | None, tolerance: float) -> Mode:
        """By Newton's method, until no step exceeds `tolerance` posterior sds."""
        shape = (self.loadings.shape[1], int(self.person[-1]) + 1, self.loadings.shape[3])
        centre = np.zeros(shape) + (0.0 if start is None else start)
        height, step = np.full(shape[:2], -np.inf), np.zeros(shape)
        precision = np.zeros((*shape, shape[2])) + np.eye(shape[2])
        for _ in range(_MOST_ITERATIONS):
            value, gradient, curvature = self._derivatives(centre + step)
            better = (value >= height - 1e-9) & np.isfinite(curvature).all(axis=(2, 3))
            centre[better] += step[better]
            height[better], precision[better] = value[better], _positive(curvature[better])
            step[better] = np.linalg.solve(precision[better], gradient[better][..., None])[..., 0]
            step[~better] /= 2
            if np.einsum("dpj,dpjk,dpk->dp", step, precision, step).max() < tolerance**2:
                break
        if not np.isfinite(height).all():
            raise ResultError(
                "Some responses are impossible under the model. Check them against its range."
            )
        return Mode(centre + step, np.linalg.cholesky(np.linalg.inv(precision)))

    def weigh(self, mode: Mode, rule: Rule) -> Weights:
        points, general = rule.nodes, rule.general.shape[1]
        nodes = mode.centre + np.tensordot(points, mode.root, (2, 3))
        tilted = np.einsum("mdrk,drkj->mdrj", self.loadings, mode.root[:, self.person])
        effects = [
            np.tensordot(points, tilt, (2, 2)) + middle
            for tilt, middle in zip(tilted, self._effects(mode.centre), strict=True)
        ]
        # The prior over the density that the rule stands for, one dimension at a time.
        ratio = 0.5 * (np.square(points)[:, :, None, None] - np.square(nodes))
        inner = ratio[..., general:] + rule.specific_log_weights[:, None, None, None]
        starts = _run_starts(self.person * inner.shape[-1] + self.specific)
        inner[..., self.person[starts], self.specific[starts]] += np.add.reduceat(
            self._by_row(effects), starts, axis=-1
        )
        peaks = exponentiate(inner.swapaxes(0, 1))
        totals = inner.sum(axis=1)
        outer = (peaks + np.log(totals)).sum(axis=-1) + ratio[:, 0, ..., :general].sum(axis=-1)
        outer += rule.general_log_weights[:, None, None]
        peak = exponentiate(outer)
        total = outer.sum(axis=0)
        volume = np.log(np.diagonal(mode.root, axis1=2, axis2=3)).sum(axis=2)
        shares = inner * ((outer / total)[..., None] / totals)[:, None]
        return Weights(peak + np.log(total) + volume, nodes, shares)

    def sample(self, mode: Mode, rng: np.random.Generator) -> np.ndarray:
        """One z per draw and person, by Metropolis steps with Student proposals around the mode."""
        shape = mode.centre.shape
        current, score = mode.centre.copy(), np.full(shape[:2], -np.inf)
        for _ in range(_PROPOSALS):
            unit = rng.normal(size=shape)
            unit /= np.sqrt(rng.chisquare(_PROPOSAL_DF, (*shape[:2], 1)) / _PROPOSAL_DF)
            z = mode.centre + (mode.root @ unit[..., None])[..., 0]
            distance = np.log1p(np.square(unit).sum(axis=2) / _PROPOSAL_DF)
            weight = self._total(self._by_row(self._effects(z))) - 0.5 * np.square(z).sum(axis=2)
            weight += 0.5 * (_PROPOSAL_DF + shape[2]) * distance
            accepted = weight > score - rng.exponential(size=shape[:2])
            current[accepted], score[accepted] = z[accepted], weight[accepted]
        return current

    def _effects(self, z: np.ndarray) -> np.ndarray:
        return np.einsum("mdrk,drk->mdr", self.loadings, z[:, self.person])

    def _by_row(self, effects: np.ndarray | list[np.ndarray]) -> np.ndarray:
        given = dict(zip(self.latents.effects, effects, strict=True))
        return log_likelihood(self.latents.model, self.frame, self.draws, given)  # type: ignore[arg-type]

    def _total(self, by_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_row, _run_starts(self.person), axis=1)

    def _by_effects(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's log likelihood, and its first and second derivatives by the effects."""
        count = len(self.loadings)
        unit, pairs = _STEP * np.eye(count), list(combinations(range(count), 2))
        moves = np.vstack([np.zeros(count), unit, -unit, *(unit[j] + unit[k] for j, k in pairs)])
        values = self._by_row(self._effects(z)[:, None] + moves.T[:, :, None, None])
        middle, up, down = values[0], values[1 : count + 1], values[count + 1 : 2 * count + 1]
        second = np.zeros((count, *up.shape))
        second[range(count), range(count)] = up + down - 2 * middle
        for (j, k), both in zip(pairs, values[2 * count + 1 :], strict=True):
            second[j, k] = second[k, j] = both - up[j] - up[k] + middle
        return middle, (up - down) / (2 * _STEP), second / _STEP**2

    def _derivatives(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log posterior, its gradient and minus its Hessian."""
        middle, first, second = self._by_effects(z)
        gradient = np.einsum("mdr,mdrk->drk", first, self.loadings)
        bent = np.einsum("mndr,ndrk->mdrk", second, self.loadings)
        hessian = np.einsum("mdrj,mdrk->drjk", self.loadings, bent)
        return (
            self._total(middle) - 0.5 * np.square(z).sum(axis=2),
            self._total(gradient) - z,
            np.eye(z.shape[2]) - self._total(hessian),
        )


def _run_starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(keys, prepend=-1))


def _positive(matrices: np.ndarray) -> np.ndarray:
    """Guessing can bend a log likelihood upwards. Raising the diagonal keeps the zeros."""
    identity = np.eye(matrices.shape[-1])
    try:
        np.linalg.cholesky(matrices - _LEAST_CURVATURE * identity)
    except np.linalg.LinAlgError:
        lacking = (_LEAST_CURVATURE - np.linalg.eigvalsh(matrices)[:, 0]).clip(0)
        return matrices + lacking[:, None, None] * identity
    return matrices
