"""Integrals over a general trait and its specific ones, as nested sums on two even grids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from irtformula.ir.expressions import Expr
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.axes import Axis, group_rows, value_keys
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws, take_draws, thin
from irtformula.numeric.grids import TOLERANCE, GridError, total_error
from irtformula.numeric.patterns import Share, Shares
from irtformula.numeric.quadrature import Population, draw_positions, exponentiate
from irtformula.numeric.tiers import GENERAL, SPECIFIC, Tiers, loading_name

_MOST_NODES = 10_000
_SPARSE_FILL = 0.03
_DRAWING_STEP = 0.6
"""As a share of a step that is fine enough for the integral."""


@dataclass(frozen=True)
class Mesh:
    general_step: float
    specific_step: float
    reach: float = 5.0

    @property
    def general(self) -> np.ndarray:
        return _nodes(self.general_step, self.reach)

    @property
    def specific(self) -> np.ndarray:
        return _nodes(self.specific_step, self.reach)

    @property
    def size(self) -> int:
        return len(self.general) * len(self.specific)


def _nodes(step: float, reach: float) -> np.ndarray:
    half = int(np.ceil(reach / step))
    return step * np.arange(-half, half + 1)


def _scaled(mesh: Mesh, name: str, factor: float) -> Mesh:
    return replace(mesh, **{name: factor * getattr(mesh, name)})


def _dense_if_filled(counts: sparse.csc_array) -> np.ndarray | sparse.csc_array:
    """A part holds the items of one testlet, so with many testlets most counts are zero."""
    return counts.toarray() if counts.nnz > _SPARSE_FILL * np.prod(counts.shape) else counts


def log_weights(nodes: np.ndarray) -> np.ndarray:
    return np.log((nodes[1] - nodes[0]) / np.sqrt(2 * np.pi)) - 0.5 * np.square(nodes)


class TwoTier:
    """A part is one person's responses on one specific trait. Equal parts merge, then persons."""

    def __init__(self, model: ModelIR, tiers: Tiers, weights: np.ndarray | None = None) -> None:
        self.model, self.tiers = model, tiers
        frame, factor = tiers.frame, model.factors[tiers.factor]
        self._used, cluster = np.unique(tiers.of_row, return_inverse=True)
        self.shape = (len(factor.labels), len(self._used))
        parts = Axis(
            "part",
            frame.codes[factor.name] * np.intp(self.shape[1]) + cluster,
            int(np.prod(self.shape)),
        )
        everyone = Axis(factor.symbol, frame.codes[factor.name], self.shape[0])
        weights = np.ones(everyone.size) if weights is None else weights
        part_weights = np.repeat(weights, self.shape[1])
        self.shares = Shares(model, frame, tiers.log_density, factor.grain, parts, (), part_weights)
        of_person = self.shares.of_person.codes.reshape(self.shape)
        keys = [*of_person.T, *value_keys(tiers.mean, frame, everyone)]
        self.persons = group_rows("profile", keys, self.shape[0])
        self._person_frame = frame.take(everyone.first[self.persons.first])
        self.parts = of_person[self.persons.first]
        """The pattern of each part of each distinct person."""
        self.multiplicity = np.bincount(self.persons.codes, weights)

    def population(self, draws: Draws) -> Population:
        """Of the general trait, by draw and distinct person."""
        mean = Evaluator(self._person_frame, draws).full(self.tiers.mean)
        if placed := self.tiers.placed:
            mean = mean / draws[self.model.block(placed).sd][:, [placed.start]]
        return Population.of(mean, np.ones(mean.shape), self.multiplicity)

    def log_integrals(self, draws: Draws, mesh: Mesh) -> np.ndarray:
        """By draw and distinct person, less the terms that are free of the traits."""
        pieces = [exponentiate(x) + np.log(x.sum(axis=0)) for _, x in self._by_general(draws, mesh)]
        return np.concatenate(pieces)

    def error(self, draws: Draws, mesh: Mesh, finer: Mesh | None = None) -> float:
        """In the total log likelihood; by default against half the steps and a wider reach."""
        finer = finer or Mesh(mesh.general_step / 2, mesh.specific_step / 2, mesh.reach + 1.5)
        values, exact = (self.log_integrals(draws, each) for each in (mesh, finer))
        return total_error(self.multiplicity, values, exact)

    def design(self, draws: Draws, tolerance: float = TOLERANCE / 5, most: int = 40) -> Mesh:
        """The coarsest mesh within the tolerance, found a dimension at a time."""
        draws, mesh = thin(draws, most), Mesh(0.8, 0.8, 7.0)
        for name in ("general_step", "specific_step"):
            while self.error(draws, mesh, _scaled(mesh, name, 0.5)) > tolerance / 2:
                mesh = _scaled(mesh, name, 0.88)
                if mesh.size > _MOST_NODES:
                    raise GridError
        exact = self.log_integrals(draws, replace(mesh, reach=10.0))
        for reach in np.arange(4.5, 9, 0.5):
            mesh = replace(mesh, reach=float(reach))
            values = self.log_integrals(draws, mesh)
            if total_error(self.multiplicity, values, exact) <= tolerance / 2:
                return mesh
        raise GridError

    def draw_effects(self, draws: Draws, mesh: Mesh, rng: np.random.Generator) -> Draws:
        """The general trait from its conditional posterior, then the specific ones given it."""
        fine = Mesh(
            _DRAWING_STEP * mesh.general_step, _DRAWING_STEP * mesh.specific_step, mesh.reach
        )
        general = np.empty((count_draws(draws), self.shape[0]))
        for part, joint in self._by_general(
            draws, replace(mesh, general_step=fine.general_step), np.float32
        ):
            general[part] = fine.general[0] + fine.general_step * draw_positions(
                joint, self.persons.codes, rng
            )
        draws, population = self.tiers.with_loadings(draws), self.population(draws)
        general = population.centre + population.spread * general
        residual = general - population.mean[:, self.persons.codes]
        effects = {
            x.name: np.empty((len(general), *self.model.shape(x.name))) for x in self.tiers.clusters
        }
        for part, specific in self._draw_specific(draws, general, fine, rng):
            for block, clusters in self.tiers.clusters.items():
                owners = self.tiers.owners[block][:, None]
                places = np.searchsorted(self._used, clusters) % len(self._used)
                own = specific[:, owners, places]
                # A trait that no row loads on is drawn from its prior.
                idle = ~np.isin(clusters, self._used)
                own[:, idle] = rng.normal(size=own[:, idle].shape)
                first, second = (
                    draws[loading_name(block, x)][part, None] for x in (GENERAL, SPECIFIC)
                )
                effects[block.name][part] = residual[part][:, owners] * first + own * second
        return effects

    def _by_general(
        self, draws: Draws, mesh: Mesh, dtype: type = np.float64
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """The log integrand, specific traits summed out: (nodes, draws, distinct persons)."""
        shares, draws = self.shares, self.tiers.with_loadings(draws)
        nodes = mesh.general[:, None, None]
        counts = {
            x: _dense_if_filled(shares.counts(x).T.astype(dtype))
            for x in (*shares.scores, *shares.tables)
        }
        cells = [matrix.shape[0] for matrix in counts.values()]
        widest = max(shares.size, len(self.parts) // len(mesh.specific), *cells)
        for part in chunks(count_draws(draws), mesh.size * widest):
            some = take_draws(draws, part)
            population = self.population(some)
            given: dict[Expr, np.ndarray] = {
                SPECIFIC: mesh.specific[:, None, None, None].astype(dtype),
                GENERAL: (population.centre + population.spread * nodes).astype(dtype),
            }
            inner = np.zeros(
                (len(mesh.specific), len(mesh.general), part.stop - part.start, shares.size), dtype
            )
            inner += log_weights(mesh.specific)[:, None, None, None].astype(dtype)
            for share, matrix in counts.items():
                inner += self._summed(share, matrix, some, given, dtype)
            summed = exponentiate(inner) + np.log(inner.sum(axis=0))
            joint = sum(summed.take(patterns, axis=2) for patterns in self.parts.T)
            factors: np.ndarray = np.array(population.log_weights(mesh.general_step), dtype)
            yield (
                part,
                joint + np.tensordot(np.vander(mesh.general, 3, True).astype(dtype), factors, 1),
            )

    def _summed(
        self,
        share: Share,
        counts: np.ndarray | sparse.csc_array,
        draws: Draws,
        given: dict[Expr, np.ndarray],
        dtype: type,
    ) -> np.ndarray:
        values = self.shares.value(share.value, share.axis, draws, given, dtype)
        summed = (values.reshape(-1, counts.shape[0]) @ counts).reshape(*values.shape[:-1], -1)
        return (
            summed * self.shares.value(share.of_ability, None, draws, given, dtype)
            if share in self.shares.scores
            else summed
        )

    def _draw_specific(
        self, draws: Draws, general: np.ndarray, mesh: Mesh, rng: np.random.Generator
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Values with shape (draws, persons, specific traits), a few draws at a time."""
        frame, parts, nodes = self.tiers.frame, self.shares.persons, mesh.specific
        places = (parts.codes, np.arange(frame.size))
        members = sparse.csr_array(
            (frame.weights.astype(np.float32), places), (parts.size, frame.size)
        )
        for part in chunks(len(general), len(nodes) * frame.size):
            given: dict[Expr, np.ndarray] = {
                SPECIFIC: nodes[:, None, None].astype(np.float32),
                GENERAL: general[part]
                .astype(np.float32)
                .take(frame.codes[self.tiers.factor], axis=1),
            }
            evaluator = Evaluator(
                frame, take_draws(draws, part), self.model.steps, given, dtype=np.float32
            )
            by_row = np.maximum(evaluator.full(self.tiers.log_density), -1e30)
            joint = (members @ by_row.reshape(-1, frame.size).T).T.reshape(
                len(nodes), -1, parts.size
            )
            joint = np.ascontiguousarray(joint) + log_weights(nodes)[:, None, None].astype(
                np.float32
            )
            positions = draw_positions(joint, np.arange(parts.size), rng)
            yield part, (nodes[0] + mesh.specific_step * positions).reshape(-1, *self.shape)
