"""Integrals over the ability on an even grid, and draws from its conditional posterior.

The grid is in standard units u. The ability is `centre + spread * u`, where centre and spread are
the mean and standard deviation of all abilities that the current parameters imply.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from irtformula.ir.expressions import ABILITY, Expr
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws, take_draws
from irtformula.numeric.patterns import Patterns, Share

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_DRAWING_STEP = 0.7
"""The widest step for drawing abilities, in standard deviations of the narrowest posterior."""


@dataclass(frozen=True, eq=False)
class Band:
    """Patterns that share a window of nodes."""

    patterns: np.ndarray
    lower: float
    upper: float
    middle: float
    """Roughly where their posteriors lie."""


@dataclass(frozen=True, eq=False)
class Grid:
    step: float
    bands: tuple[Band, ...]
    narrowest: float
    """The smallest posterior standard deviation."""

    @cached_property
    def _ends(self) -> np.ndarray:
        ends = np.array([(band.lower, band.upper) for band in self.bands]) / self.step
        return np.column_stack([np.floor(ends[:, 0]), np.ceil(ends[:, 1]) + 1]).astype(int)

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.step * np.arange(self._ends.min(), self._ends.max())

    @cached_property
    def windows(self) -> list[slice]:
        return [slice(*ends) for ends in self._ends - self._ends.min()]

    @property
    def work(self) -> int:
        """The number of pattern-node pairs."""
        return sum(
            len(band.patterns) * (w.stop - w.start)
            for band, w in zip(self.bands, self.windows, strict=True)
        )


@dataclass(frozen=True)
class Population:
    """The abilities' prior, by draw and pattern."""

    mean: np.ndarray
    sd: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, sd: np.ndarray, persons: np.ndarray) -> Population:
        shares = persons / persons.sum()
        centre = (mean @ shares)[:, None]
        variance = (np.square(mean - centre) + np.square(sd)) @ shares
        return cls(mean, sd, centre, np.sqrt(variance)[:, None])

    def log_weights(self, step: float) -> list[np.ndarray]:
        """The factors of 1, u and u squared in the log of the weight of a node u."""
        ratio, offset = self.spread / self.sd, (self.mean - self.centre) / self.sd
        constant = np.log(ratio * step) - 0.5 * np.square(offset) - _LOG_ROOT_TWO_PI
        return [constant, ratio * offset, -0.5 * np.square(ratio)]


class Integrand:
    def __init__(self, patterns: Patterns) -> None:
        self.patterns = patterns
        frame = patterns.trait.frame
        self._person_frame = frame.take(patterns.persons.first[patterns.of_person.first])
        self._counts = {
            share: patterns.counts(share) for share in (*patterns.scores, *patterns.tables)
        }

    def population(self, draws: Draws) -> Population:
        patterns = self.patterns
        mean = Evaluator(self._person_frame, draws).full(patterns.trait.mean)
        sd = draws[patterns.trait.block.sd][:, patterns.by[patterns.of_person.first]]
        return Population.of(mean, sd, patterns.multiplicity)

    def log_joint(
        self, draws: Draws, grid: Grid, dtype: type = np.float64
    ) -> Iterator[tuple[slice, Band, np.ndarray, np.ndarray]]:
        """Log likelihood plus log weight, less the offsets, a piece at a time.

        Yields the draws and the band that a piece covers, the band's nodes, and the piece, with
        shape (nodes, draws, patterns).
        """
        tables = {table: self._band_counts(table, grid, dtype) for table in self.patterns.tables}
        largest = max(
            len(grid.nodes) * max((x.counts.shape[1] for x in tables), default=1),
            grid.work // len(grid.bands),
        )
        for part in chunks(count_draws(draws), largest):
            some = take_draws(draws, part)
            population = self.population(some)
            ability = population.centre + population.spread * grid.nodes[:, None, None]
            by_pattern, by_node = self._products(some, population, ability, grid)
            by_pattern, by_node = by_pattern.astype(dtype), by_node.astype(dtype)
            given: dict[Expr, np.ndarray] = {ABILITY: ability.astype(dtype)}
            values = {x: self.patterns.value(x.value, x.axis, some, given, dtype) for x in tables}
            for position, (band, window) in enumerate(zip(grid.bands, grid.windows, strict=True)):
                joint = np.empty(
                    (window.stop - window.start, len(by_node), len(band.patterns)), dtype
                )
                np.matmul(
                    by_node[:, window], by_pattern[:, :, band.patterns], out=joint.swapaxes(0, 1)
                )
                for table, counts in tables.items():
                    distinct, which = counts[position]
                    flat = values[table][window].reshape(-1, table.counts.shape[1])
                    summed = (flat @ distinct).reshape(*joint.shape[:2], -1)
                    joint += summed if which is None else summed.take(which, axis=2)
                yield part, band, grid.nodes[window], joint

    def log_integrals(self, draws: Draws, grid: Grid) -> np.ndarray:
        """By draw and pattern, less the offsets."""
        result = np.empty((count_draws(draws), self.patterns.size))
        for part, band, _, joint in self.log_joint(draws, grid):
            peak = exponentiate(joint)
            result[part, band.patterns] = peak + np.log(joint.sum(axis=0))
        return result

    def log_likelihood(self, draws: Draws, grid: Grid) -> np.ndarray:
        """By draw and person, with the ability integrated out."""
        result = self.log_integrals(draws, grid)[:, self.patterns.of_person.codes]
        for share in self.patterns.offsets:
            result += (share.counts @ self.patterns.value(share.value, share.axis, draws).T).T
        return result

    def draw_effects(self, draws: Draws, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """One value of each person's effect per draw, from its continuous conditional posterior."""
        grid = replace(grid, step=min(grid.step, _DRAWING_STEP * grid.narrowest))
        codes = self.patterns.of_person.codes
        members = {}
        for band in grid.bands:
            position = np.full(self.patterns.size, -1)
            position[band.patterns] = np.arange(len(band.patterns))
            persons = np.flatnonzero(position[codes] >= 0)
            members[band] = persons, position[codes[persons]]
        effects = np.empty((count_draws(draws), len(codes)))
        # Single precision is twice as fast, and ample unless the log likelihoods are huge.
        is_modest = self.patterns.model.family.has_categories and grid.narrowest > 0.01
        dtype = np.float32 if is_modest else np.float64
        for part, band, nodes, joint in self.log_joint(draws, grid, dtype):
            persons, columns = members[band]
            effects[part, persons] = nodes[0] + grid.step * draw_positions(joint, columns, rng)
        for part in chunks(len(effects), len(codes)):
            population = self.population(take_draws(draws, part))
            effects[part] *= population.spread
            effects[part] += (population.centre - population.mean)[:, codes]
        return effects

    def _products(
        self, draws: Draws, population: Population, ability: np.ndarray, grid: Grid
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the prior, as factors (draws, terms, patterns), (draws, nodes, terms)."""
        by_pattern = population.log_weights(grid.step)
        by_node = [
            np.broadcast_to(grid.nodes**power, (len(population.sd), len(grid.nodes)))
            for power in range(3)
        ]
        for share in self.patterns.scores:
            by_pattern.append(
                (self._counts[share] @ self.patterns.value(share.value, share.axis, draws).T).T
            )
            by_node.append(
                self.patterns.value(share.of_ability, None, draws, {ABILITY: ability})[:, :, 0].T
            )
        return np.stack(by_pattern, axis=1), np.stack(by_node, axis=2)

    def _band_counts(
        self, table: Share, grid: Grid, dtype: type
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """For each band its distinct counts, a column each, and which of them each pattern has."""
        booklets, result = self.patterns.booklets.get(table), []
        for band in grid.bands:
            rows, which = band.patterns, None
            if booklets:
                _, first, which = np.unique(
                    booklets.codes[rows], return_index=True, return_inverse=True
                )
                rows, which = rows[first], which if len(first) > 1 else None
            result.append((self._counts[table][rows].T.astype(dtype).toarray(), which))
        return result


def exponentiate(joint: np.ndarray) -> np.ndarray:
    """Turn log weights into weights in place, scaled to a peak of 1. Gives the log of the scale."""
    peak = joint.max(axis=0)
    joint -= peak
    # Weights too small to matter would be subnormal numbers, which are very slow.
    np.exp(np.maximum(joint, -60, out=joint), out=joint)
    return peak


def draw_positions(joint: np.ndarray, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Continuous positions on the grid, by draw, for each of these columns.

    A node is chosen and blurred by a triangular kernel. Sharpening the weights first, by a twelfth
    of their second difference, cancels the blur: the result follows the linear spline whose first
    three moments are the posterior's.
    """
    exponentiate(joint)
    nodes, draws, width = joint.shape
    below = np.empty_like(joint)
    below[0] = joint[0]
    for node in range(1, nodes):
        np.add(below[node - 1], joint[node], out=below[node])
    below[:-1] += (joint[:-1] - joint[1:]) / 12
    uniforms = rng.random((3, draws, len(columns)), dtype=np.float32)
    targets = uniforms[0] * below[-1].take(columns, axis=1)
    flat, stride = below.ravel(), draws * width
    places = start = np.arange(0, stride, width)[:, None] + columns
    remaining = nodes
    while remaining > 1:
        half = remaining // 2
        places = places + (flat.take(places + (half - 1) * stride) < targets) * (half * stride)
        remaining -= half
    return (places - start) // stride + (uniforms[1] - uniforms[2])
