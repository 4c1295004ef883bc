"""Each person's posterior of theta given their responses, with the items' uncertainty.

Every draw of the item parameters gives one posterior, and the draws count equally: new responses
do not move the calibration.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from irtformula.errors import DataError, listing
from irtformula.ir.model import Draws
from irtformula.measure.response_function import ResponseFunction
from irtformula.measure.responses import Responses, first_rows_of_persons
from irtformula.numeric.adaptive import Integral, Piece, suits_grid
from irtformula.numeric.evaluate import Evaluator, count_draws, take_draws, thin
from irtformula.numeric.grids import GridError, design_grid, even_grid, is_resolved
from irtformula.numeric.patterns import Patterns
from irtformula.numeric.quadrature import Grid, Integrand, Population, exponentiate
from irtformula.numeric.trait import find_trait
from irtformula.posterior.by_person import warn_if_rough
from irtformula.posterior.summary import interval

_FALLBACK_STEP = 0.002
_STEP = 0.5
"""The widest step of the grid, in sds of the narrowest posterior."""


class OnGrid(Integrand):
    """One trait, on a grid whose nodes are the same values of theta in every draw.

    Node u is theta = mean + sd * u, with the metric's `reference_moments`.
    """

    def __init__(self, patterns: Patterns, responses: Responses) -> None:
        super().__init__(patterns)
        function = responses.function
        self._function = function
        self._mean, self._sd = function.metric.reference_moments[:, 0]
        rows = patterns.persons.first[patterns.of_person.first]
        self._people = function.people.take(function.person[rows])
        self._first = patterns.trait.frame.take(rows[:1])
        levels = patterns.persons.codes[first_rows_of_persons(responses)]
        self._levels, self._pattern = levels, patterns.of_person.codes[levels]

    def population(self, draws: Draws) -> Population:
        unit = self._function.metric.units(draws)[:, :, 0]
        shift = self._people.means(draws)[:, :, 0] * unit
        centre = Evaluator(self._first, draws).full(self.patterns.trait.mean) - shift[:, :1]
        sd = self._people.roots(draws)[:, :, 0, 0]
        return Population(centre + shift, sd, centre + unit * self._mean, unit * self._sd)

    def summary(self, draws: Draws, prob: float) -> np.ndarray:
        """Mean, sd, lower and upper, with shape (4, persons, 1)."""
        grid = self._grid(draws)
        masses = {
            band: np.zeros((window.stop - window.start, len(band.patterns)))
            for band, window in zip(grid.bands, grid.windows, strict=True)
        }
        for _, band, _, joint in self.log_joint(draws, grid):
            exponentiate(joint)
            masses[band] += np.einsum("ndp,dp->np", joint, 1 / joint.sum(axis=0))
        table = np.empty((4, self.patterns.size))
        for (band, mass), window in zip(masses.items(), grid.windows, strict=True):
            nodes = self._mean + self._sd * grid.nodes[window]
            table[:, band.patterns] = grid_summary(nodes, mass, prob)
        return table[:, self._pattern, None]

    def sample(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """One theta per draw and person."""
        effects = self.draw_effects(draws, self._grid(draws), rng)[:, self._levels, None]
        return effects / self._function.metric.units(draws) + self._function.people.means(draws)

    def _grid(self, draws: Draws) -> Grid:
        # The tolerance is for the total log likelihood, and here each person stands alone.
        try:
            grid = design_grid(self, draws, 0.3, 1e-4 * self.patterns.persons.size**0.5, most=20)
        except GridError:
            # No step resolves an item whose curve is a step function, but its error is first order.
            grid = even_grid(self.patterns.size, _FALLBACK_STEP)
            if not is_resolved(self, draws, grid):
                raise GridError(
                    "The abilities cannot be integrated: a slope is too steep, or the responses "
                    "are impossible under the item parameters. Check the item table for extreme "
                    "values, or refit with bounded slopes."
                ) from None
            return grid
        return replace(grid, step=min(grid.step, _STEP * grid.narrowest))


class Adaptive:
    """Any number of traits and of effects within persons."""

    def __init__(self, function: ResponseFunction) -> None:
        self._function = function

    def summary(self, draws: Draws, prob: float) -> np.ndarray:
        """Mean, sd, lower and upper, with shape (4, persons, traits)."""
        integral = self._integral(draws)
        rule = integral.rule[0]
        warn_if_rough(integral)
        moments = np.zeros((3, integral.size, len(self._function.metric.traits)))
        for piece in integral.pieces(rule.size):
            weights = piece.conditional.weigh(piece.mode, rule)
            means, scales = self._to_theta(piece, draws)
            theta = means + np.einsum("gsdpj,dptj->gsdpt", weights.nodes, scales)
            # Each trait rests on at most one of the specific dimensions.
            axes = np.abs(scales[..., integral.general :]).sum(axis=(0, 1)).argmax(axis=1)
            weighted = weights.shares[..., axes]
            for moment in moments:
                weighted = weighted * theta
                moment[piece.persons] += weighted.sum(axis=(0, 1, 2))
        mean, second, third = moments / count_draws(draws)
        sd = np.sqrt(second - mean**2)
        skew = (third - 3 * mean * sd**2 - mean**3) / sd**3
        # The Cornish-Fisher expansion corrects the normal interval for skewness.
        ends = (mean + sd * (z + skew * (z**2 - 1) / 6) for z in ndtri(interval(prob)))
        return np.stack([mean, sd, *ends])

    def modes(self, draws: Draws) -> np.ndarray:
        """The mode and the sd that its curvature implies, averaged over the draws."""
        integral = self._integral(draws)
        totals = np.zeros((2, integral.size, len(self._function.metric.traits)))
        for piece in integral.pieces(tolerance=1e-4):
            means, scales = self._to_theta(piece, draws)
            modes = means + np.einsum("dpj,dptj->dpt", piece.mode.centre, scales)
            variances = np.square(scales @ piece.mode.root).sum(axis=3)
            totals[:, piece.persons] += np.stack([modes, variances]).sum(axis=1)
        mode, variance = totals / count_draws(draws)
        return np.stack([mode, np.sqrt(variance)])

    def sample(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """One theta per draw and person."""
        integral = self._integral(draws)
        theta = np.empty((count_draws(draws), integral.size, len(self._function.metric.traits)))
        for piece in integral.pieces():
            means, scales = self._to_theta(piece, draws)
            z = piece.conditional.sample(piece.mode, rng)
            theta[piece.draws, piece.persons] = means + np.einsum("dpj,dptj->dpt", z, scales)
        return theta

    def _integral(self, draws: Draws) -> Integral:
        function = self._function
        return Integral(
            function.metric.latents,
            function.frame,
            function.person,
            draws,
            lambda persons, some: function.people.take(persons).roots(some),
        )

    def _to_theta(self, piece: Piece, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        """Theta is the first plus the second times z."""
        metric, some = self._function.metric, take_draws(draws, piece.draws)
        scales = piece.to_abilities[:, :, [trait.ability for trait in metric.traits]]
        means = self._function.people.take(piece.persons).means(some)
        return means, scales / metric.units(some)[..., None]


class Posteriors:
    """Chooses between the two engines for some responses."""

    def __init__(self, responses: Responses, draws: Draws) -> None:
        self.responses, self.function = responses, responses.function
        self.draws = self.function.shared(draws)
        _refuse_unseen_groups(self.function)

    @cached_property
    def patterns(self) -> Patterns | None:
        """Where there is one trait, and the responses depend on its regression only through it."""
        function, some = self.function, thin(self.draws, 3)
        trait = find_trait(function.grown, function.frame)
        if trait is None:
            return None
        first = trait.frame.take(first_rows_of_persons(self.responses))
        means = (function.people.means(some) * function.metric.units(some))[:, :, 0]
        differences = Evaluator(first, some).full(trait.mean) - means
        return Patterns(function.grown, trait) if np.ptp(differences, axis=1).max() < 1e-9 else None

    @cached_property
    def engine(self) -> OnGrid | Adaptive:
        if self.patterns and suits_grid(self.patterns):
            return OnGrid(self.patterns, self.responses)
        return Adaptive(self.function)


def grid_summary(nodes: np.ndarray, mass: np.ndarray, prob: float) -> np.ndarray:
    """Mean, sd, lower and upper of each column of weights on an even grid."""
    mass = mass / mass.sum(axis=0)
    mean = nodes @ mass
    sd = np.sqrt(np.maximum(np.square(nodes) @ mass - np.square(mean), 0))
    # The mass below each midpoint between nodes, with the midpoint rule's error taken out.
    below = np.cumsum(mass[:-1], axis=0) + np.diff(mass, axis=0) / 24
    columns, ends = np.arange(mass.shape[1]), []
    for share in interval(prob):
        above = (below < share).sum(axis=0).clip(1, len(below) - 1)
        # On the normal scale a distribution function is nearly a straight line.
        low, high = (ndtri(below[x, columns].clip(ndtr(-7), ndtr(7))) for x in (above - 1, above))
        part = (ndtri(share) - low) / np.maximum(high - low, 1e-12)
        ends.append(nodes[above] + (nodes[1] - nodes[0]) * (part.clip(-1, 2) - 0.5))
    return np.stack([mean, sd, *ends])


def _refuse_unseen_groups(function: ResponseFunction) -> None:
    metric = function.metric
    for block in function.grown.blocks:
        known = len(metric.lowered.model.factors[block.factor].labels)
        unseen = function.grown.factors[block.factor].labels[known:]
        is_theirs = block in (*metric.latents.own, *metric.latents.inner)
        if unseen and not is_theirs and not function.people.holds(block):
            raise DataError(
                f"'{block.factor}' has levels that the fit has not seen: {listing(unseen)}. Their "
                "effects are not part of theta, so scores would be a guess. Check their spelling, "
                "or fit the model with them."
            )
