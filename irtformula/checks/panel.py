"""Some persons' responses, with the model as a function of those persons' abilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from irtformula.checks.points import Points
from irtformula.checks.rescoring import Rescoring
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws
from irtformula.numeric import responses
from irtformula.numeric.adaptive import Integral
from irtformula.numeric.axes import group_rows
from irtformula.numeric.evaluate import CHUNK
from irtformula.numeric.latents import Latents
from irtformula.numeric.rules import ORDERS, nested_rule
from irtformula.posterior import lattice

_SMALLEST = 1e-10
"""The floor of probabilities, which keeps their logs and inverses usable."""
_TOLERANCE = 0.3
"""Of a mode, in posterior sds. The points around it make up for the rest."""
_ROW = "position of the row"


@dataclass(frozen=True, eq=False)
class Panel:
    """Abilities are all of a person's effects, as independent standard normal values.

    Arrays of them have shape (sets, persons, dimensions), where a set is a data set or a point of
    a quadrature. Rows are sorted by person.
    """

    latents: Latents
    values: Draws
    """One draw of all that is not the persons'."""
    frame: Frame
    persons: np.ndarray
    """Of each row, from 0 and without gaps."""
    loadings: np.ndarray
    specific: np.ndarray
    general: int
    """These three are as in `Integral`."""
    to_abilities: np.ndarray
    """From these values to the abilities as the model has them, for one of the persons."""
    centres: np.ndarray
    roots: np.ndarray
    """By person, the normal approximation to the posterior given the observed responses."""

    @classmethod
    def of(cls, integral: Integral) -> tuple[Panel, np.ndarray]:
        """From an integral under one draw, with the order that the panel gives its rows."""
        frame = integral.frame
        integral.frame = frame.with_column(_ROW, np.arange(frame.size))
        parts = []
        for piece in integral.pieces(tolerance=_TOLERANCE):
            rows, mode = piece.conditional, piece.mode
            loadings = rows.loadings[:, 0].swapaxes(0, 1)
            order = rows.frame.columns[_ROW].astype(int)
            parts.append((order, loadings, rows.specific, mode.centre[0], mode.root[0]))
        order, loadings, specific, centres, roots = map(np.concatenate, zip(*parts, strict=True))
        panel = cls(
            integral.latents,
            integral.draws,
            frame if (np.diff(order) > 0).all() else frame.take(order),
            integral.person[order],
            loadings.swapaxes(0, 1),
            specific,
            integral.general,
            piece.to_abilities[0, 0],
            centres,
            roots,
        )
        return panel, order

    @property
    def size(self) -> int:
        return len(self.centres)

    @property
    def dimensions(self) -> int:
        return self.centres.shape[1]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each person's first row."""
        return np.flatnonzero(np.diff(self.persons, prepend=-1))

    @cached_property
    def scores(self) -> np.ndarray:
        return self.frame.columns["y"].astype(np.uint8)

    def take(self, rows: np.ndarray) -> Panel:
        """Of these rows, in order, which hold all of each of their persons' responses."""
        is_first = np.diff(self.persons[rows], prepend=-1) > 0
        who = self.persons[rows][is_first]
        return replace(
            self,
            frame=self.frame.take(rows),
            persons=is_first.cumsum() - 1,
            loadings=self.loadings[:, rows],
            specific=self.specific[rows],
            centres=self.centres[who],
            roots=self.roots[who],
        )

    def parts(self, per_row: int) -> Iterator[tuple[slice, slice, Panel]]:
        """Persons, rows and panel of pieces that fit the cache at this many values a row."""
        firsts = np.flatnonzero(np.diff(self.starts // max(1, CHUNK // per_row), prepend=-1))
        ends = np.append(self.starts, self.frame.size)
        for first, stop in zip(firsts, [*firsts[1:], self.size], strict=True):
            rows = slice(ends[first], ends[stop])
            yield slice(first, stop), rows, self.take(np.arange(rows.start, rows.stop))

    def by_person(self, values: np.ndarray) -> np.ndarray:
        """Sums over the last axis, which is the rows'."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def around(self, points: Points) -> np.ndarray:
        """The abilities at these points of each person's posterior."""
        return self.centres + np.moveaxis(self.roots @ points.nodes.T, -1, 0)

    def probabilities(self, abilities: np.ndarray) -> np.ndarray:
        """With shape (categories, sets, rows)."""
        arguments = self.latents.model, self.frame, self.values, self._given(abilities)
        if self.latents.model.family.scale is Scale.BINARY:
            success = responses.expected(*arguments)
            chances = np.stack([1 - success, success])
        else:
            chances = np.moveaxis(responses.probabilities(*arguments), -1, 0).copy()
        return np.maximum(chances, _SMALLEST, out=chances)

    def simulate(self, abilities: np.ndarray, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Responses by set and row, with a draw of the other parameters for each set."""
        model = self.latents.model
        return responses.simulate(model, self.frame, draws, rng, self._given(abilities))

    def eaps(self, scores: np.ndarray) -> np.ndarray:
        """The posterior means, given each set of responses, by adaptive quadrature."""
        shape = (len(self.loadings), *scores.shape, self.dimensions)
        rescoring = Rescoring(
            self.latents,
            replace(self.frame, columns={**self.frame.columns, "y": scores.astype(float)}),
            self.values,
            np.broadcast_to(self.loadings[:, None], shape),
            self.persons,
            self.specific,
        )
        rule = nested_rule(ORDERS[0], self.general, self.dimensions)
        assert rule
        return rescoring.means(rescoring.mode(self.centres, _TOLERANCE), rule)

    def eaps_on_lattice(self, scores: np.ndarray) -> np.ndarray | None:
        """As `eaps`, where the rows have so few response functions that one table serves all."""
        if not 1 < self.dimensions <= lattice.MOST_DIMENSIONS:
            return None
        keys = lattice.curve_keys(self.latents, self.frame.with_column("y", 0))
        keys += [x for loading in self.loadings for x in loading.T]
        cells = group_rows("cell", keys, self.frame.size)
        if cells.size * lattice.ROWS_PER_CELL > self.frame.size:
            return None
        rows, alone = cells.first, np.zeros(cells.size, dtype=int)
        typical = replace(
            self, frame=self.frame.take(rows), persons=alone, loadings=self.loadings[:, rows]
        )
        shape = (self.size, len(self.latents.model.categories) * cells.size)

        def table(nodes: np.ndarray) -> np.ndarray:
            return np.log(np.hstack([*typical.probabilities(nodes[:, None])]))

        def counts(own: np.ndarray) -> sparse.csr_array:
            places = (self.persons, own.astype(int) * cells.size + cells.codes)
            return sparse.csr_array((np.ones(len(own)), places), shape)

        nodes = lattice.choose_nodes(
            lambda x: lattice.integrate(counts(self.scores), table(x), x), self.dimensions
        )
        if nodes is None:
            return None
        values = table(nodes)
        return np.array([lattice.posterior_means(counts(x), values, nodes) for x in scores], float)

    def _given(self, abilities: np.ndarray) -> dict[Expr, np.ndarray]:
        flat = abilities.reshape(len(abilities), -1)
        return {
            effect: np.einsum("srk,rk->sr", flat.take(places, axis=1), loadings)
            for effect, places, loadings in self._terms
        }

    @cached_property
    def _terms(self) -> list[tuple[Expr, np.ndarray, np.ndarray]]:
        """For each effect, by row: the places of its abilities among everyone's, and the loadings.

        Dimensions without a loading are left out, as most are in a testlet model.
        """
        terms: list[tuple[Expr, np.ndarray, np.ndarray]] = []
        for effect, loadings in zip(self.latents.effects, self.loadings, strict=True):
            own = np.argsort(loadings == 0)[:, : np.count_nonzero(loadings, axis=1).max()]
            places = self.persons[:, None] * self.dimensions + own
            terms.append((effect, places, np.take_along_axis(loadings, own, axis=1)))
        return terms


def chosen(by_category: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each response's own entry of an array whose first axis is the categories'."""
    result = by_category[0]
    for category in range(1, len(by_category)):
        result = np.where(scores == category, by_category[category], result)
    return result


def mean_and_variance(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the score, which counts from 0."""
    if len(probabilities) == 2:
        return probabilities[1], probabilities[0] * probabilities[1]
    scores = np.arange(len(probabilities), dtype=probabilities.dtype)
    mean, square = np.tensordot([scores, scores**2], probabilities, 1)
    return mean, np.maximum(square - mean**2, _SMALLEST)
