"""Integrals over several effects of each person, by adaptive quadrature.

The effects are a linear function of independent standard normal values z. Nodes follow each
person's posterior mode and curvature, draw by draw. Dimensions that never meet in one response,
as the specific factors of a bifactor model, are independent given the rest, and share one axis.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from irtformula.errors import ResultError
from irtformula.ir.frame import Frame, first_rows
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import CHUNK, Evaluator, chunks, count_draws, take_draws, thin
from irtformula.numeric.laplace import Conditional, Mode
from irtformula.numeric.latents import Latents, by_group, design_of
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.patterns import Patterns
from irtformula.numeric.rules import ORDERS, Rule, nested_rule

TOLERANCE = 0.002
"""The root-mean-square error in one person's log likelihood at which refining stops."""
MAX_DIMENSIONS = 100
_PILOT_PERSONS = 150
_MOST_COUNTS = 40_000_000
_SPARSEST = 500

Roots = Callable[[np.ndarray, Draws], np.ndarray]
"""For some persons, factors of their abilities' prior covariance: (draws, persons, K, K)."""


@dataclass(frozen=True)
class Piece:
    """The posteriors of some persons under some draws."""

    draws: slice
    persons: np.ndarray
    conditional: Conditional
    mode: Mode
    to_abilities: np.ndarray
    """Turns z into the abilities, with shape (draws, persons, K, dimensions)."""


class Integral:
    """`person` numbers the persons from 0 without gaps. `roots` replaces the model's own prior."""

    def __init__(
        self,
        latents: Latents,
        frame: Frame,
        person: np.ndarray,
        draws: Draws,
        roots: Roots | None = None,
    ) -> None:
        self.latents, self.frame, self.person, self.draws = latents, frame, person, draws
        self.size = int(person.max()) + 1
        first = first_rows(person, self.size)
        self._roots = roots or (lambda who, some: latents.roots(frame.take(first[who]), some))
        self._starts, self.dimensions = self._inner_dimensions()
        self._by_person = np.argsort(person, kind="stable")
        self._ends = np.concatenate([[0], np.cumsum(np.bincount(person))])
        self._order = np.arange(self.dimensions)
        self._specific = np.zeros(frame.size, dtype=int)
        self.general = self._find_structure()

    def pieces(self, width: int = 1, tolerance: float = 0.05) -> Iterator[Piece]:
        """`width` is the number of values that the caller needs for each response and draw."""
        width = max(width, self.dimensions**2, 8)
        for persons in self._runs(CHUNK // width):
            rows, start = self._rows(persons), None
            for part in chunks(count_draws(self.draws), len(rows) * width):
                piece = self._piece(persons, rows, self.draws, part, start, tolerance)
                start = piece.mode.centre.mean(axis=0)
                yield piece

    @cached_property
    def rule(self) -> tuple[Rule, float]:
        """The smallest rule that agrees with the next, and how far the two are apart."""
        persons = np.unique(np.linspace(0, self.size - 1, _PILOT_PERSONS).round().astype(int))
        some = thin(self.draws, 2)
        runs = np.array_split(persons, min(len(persons), 1 + len(self._rows(persons)) // 300))
        pieces = [self._piece(x, self._rows(x), some, slice(None), None, 0.05) for x in runs]
        rules = (nested_rule(order, self.general, self.dimensions) for order in ORDERS)
        trials = (
            (rule, np.hstack([x.conditional.weigh(x.mode, rule).log_integral for x in pieces]))
            for rule in rules
            if rule
        )
        for (coarse, rough), (fine, exact) in pairwise(trials):
            error = float(np.sqrt(np.mean(np.square(rough - exact))))
            best = coarse if error < TOLERANCE else fine
            if error < TOLERANCE:
                break
        return best, error

    def log_likelihood(self, out: np.ndarray) -> None:
        """Fill an array (draws, persons) with the likelihood of each person's responses."""
        rule = self.rule[0]
        for piece in self.pieces(rule.size):
            out[piece.draws, piece.persons] = piece.conditional.weigh(piece.mode, rule).log_integral

    def _inner_dimensions(self) -> tuple[dict[str, np.ndarray], int]:
        """For each inner block, the first dimension of each row's level; and their total."""
        starts, total = {}, self.latents.size
        for block in self.latents.inner:
            levels = self.frame.codes[block.factor]
            span = int(levels.max()) + 1
            pairs, which = np.unique(self.person * np.int64(span) + levels, return_inverse=True)
            rank = np.arange(len(pairs)) - np.searchsorted(pairs, pairs // span * span)
            starts[block.name] = total + rank[which] * len(block.coefficients)
            total += (int(rank.max()) + 1) * len(block.coefficients)
        if total > MAX_DIMENSIONS:
            raise ResultError(
                f"Each person has up to {total:,} effects, and at most {MAX_DIMENSIONS} can be "
                "integrated out. Use a model with fewer effects per person."
            )
        return starts, total

    def _find_structure(self) -> int:
        """Put the general dimensions first and count them. Give each row its specific one."""
        some = thin(self.draws, 3)
        touched = np.zeros((self.frame.size, self.dimensions), dtype=bool)
        meet = np.zeros((self.dimensions, self.dimensions), dtype=bool)
        for persons in self._runs(CHUNK // self.dimensions):
            rows = self._rows(persons)
            frame, roots = self.frame.take(rows), self._roots(persons, some)
            loads = self._loadings(persons, rows, frame, some, roots).any(axis=1)
            touched[rows] = (loads & matters(self.latents, frame, some)[:, :, None]).any(axis=0)
            mixes = np.zeros((self.latents.size, self.dimensions), dtype=bool)
            mixes[:, : self.latents.size] = roots.any(axis=(0, 1))
            meet |= touched[rows].T @ touched[rows] | mixes.T @ mixes
        specific: list[int] = []
        for dimension in np.lexsort((-self._order, meet.sum(axis=0))):
            if not meet[dimension, specific].any():
                specific.append(int(dimension))
        self._order = np.concatenate([np.setdiff1d(self._order, specific), specific]).astype(int)
        # A row without a specific dimension is constant along that axis, so any of them will do.
        self._specific = touched[:, specific].argmax(axis=1)
        self._by_person = np.lexsort((self._specific, self.person))
        return self.dimensions - len(specific)

    def _runs(self, rows: int) -> list[np.ndarray]:
        """The persons, in runs of about this many rows."""
        breaks = np.flatnonzero(np.diff(self._ends[:-1] // max(1, rows))) + 1
        return np.split(np.arange(self.size), breaks)

    def _rows(self, persons: np.ndarray) -> np.ndarray:
        return np.concatenate([self._by_person[self._ends[p] : self._ends[p + 1]] for p in persons])

    def _loadings(
        self, persons: np.ndarray, rows: np.ndarray, frame: Frame, draws: Draws, roots: np.ndarray
    ) -> np.ndarray:
        """Each effect as a function of z, with shape (effects, draws, rows, dimensions)."""
        latents, who = self.latents, np.searchsorted(persons, self.person[rows])
        loadings = np.zeros((len(latents.effects), len(roots), len(rows), self.dimensions))
        for loading, effect in zip(loadings, latents.effects, strict=True):
            block, design = latents.model.block(effect), design_of(effect, frame)
            if block in latents.own:
                root = roots[:, :, latents.abilities_of(effect)][:, who]
                loading[:, :, : latents.size] = np.einsum("rk,drkj->drj", design, root)
            else:
                root = covariance_roots(block, draws)[:, by_group(block, frame)]
                root = root[:, :, effect.start : effect.start + effect.width]
                columns = self._starts[block.name][rows, None] + np.arange(root.shape[3])
                places = np.arange(len(rows))[:, None]
                loading[:, places, columns] = np.einsum("rk,drkj->drj", design, root)
        return loadings[..., self._order]

    def _piece(
        self,
        persons: np.ndarray,
        rows: np.ndarray,
        draws: Draws,
        part: slice,
        start: np.ndarray | None,
        tolerance: float,
    ) -> Piece:
        some, frame = take_draws(draws, part), self.frame.take(rows)
        roots = self._roots(persons, some)
        conditional = Conditional(
            self.latents,
            frame,
            some,
            self._loadings(persons, rows, frame, some, roots),
            np.searchsorted(persons, self.person[rows]),
            self._specific[rows],
        )
        to_abilities = np.zeros((*roots.shape[:3], self.dimensions))
        to_abilities[..., : self.latents.size] = roots
        mode = conditional.mode(start, tolerance)
        return Piece(part, persons, conditional, mode, to_abilities[..., self._order])


def suits_grid(patterns: Patterns) -> bool:
    """Whether one shared grid does better than nodes for each person.

    It holds a dense count for each pattern and outcome. With measurements, or with covariates that
    give each person their own curves, that grows as the square of the number of persons.
    """
    booklets = patterns.booklets
    return all(
        table.counts.shape[1] * (booklets[table].size if table in booklets else patterns.size)
        <= min(_MOST_COUNTS, _SPARSEST * table.counts.nnz)
        for table in patterns.tables
    )


def matters(latents: Latents, frame: Frame, draws: Draws) -> np.ndarray:
    """Whether each effect changes the density of each row, with shape (effects, rows)."""
    model, count = latents.model, len(latents.effects)
    values = 0.37 + np.vstack([np.zeros(count), 0.81 * np.eye(count)])
    given = {effect: values[:, k, None, None] for k, effect in enumerate(latents.effects)}
    densities = Evaluator(frame, draws, model.steps, given).full(model.log_density)  # type: ignore[arg-type]
    return (densities[1:] != densities[0]).any(axis=1)
