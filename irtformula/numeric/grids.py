"""Chooses a quadrature grid for given draws, and measures a grid's error."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from irtformula.errors import ResultError
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import count_draws, thin
from irtformula.numeric.quadrature import Band, Grid, Integrand, exponentiate

TOLERANCE = 0.005
"""The largest root-mean-square error in the total log likelihood. It bounds the bias of any
posterior mean, in posterior standard deviations; 4,000 independent draws leave 0.016."""
MAX_NODES = 2_000

_REACH = 6.5
_BAND_COST = 1_500
"""What one more band costs Stan, in pattern-node pairs."""
_WORK = 30_000_000
"""Pattern-node pairs that one survey may take over all its draws."""


class GridError(ResultError):
    def __init__(
        self, message: str = "No grid of a usable size resolves the abilities' posteriors."
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Survey:
    """Each pattern's posterior, over some draws."""

    log_integrals: np.ndarray
    means: np.ndarray
    narrowest: float
    lower: np.ndarray
    upper: np.ndarray
    """The window that holds all but a negligible share of the mass in every draw."""


def even_grid(size: int, step: float, reach: float = _REACH) -> Grid:
    """One window for all patterns."""
    return Grid(step, (Band(np.arange(size), -reach, reach, 0.0),), step)


def first_grid(integrand: Integrand, neutral: Draws, steepness: float) -> Grid:
    """A grid for items up to this many times steeper than at the priors' centre."""
    size = integrand.patterns.size
    survey = _survey(integrand, neutral, even_grid(size, 0.1))
    narrowest = max(survey.narrowest, 0.04)
    # Only the persons' order is known so far. The longer the test, the more bands it takes to keep
    # each posterior near the middle of its band.
    normal_scores = ndtri((np.arange(size) + 0.5) / size)
    slices = np.rint(normal_scores / (8 * narrowest))
    order = np.argsort(survey.means, kind="stable")
    bands = [
        Band(order[slices == each], -_REACH, _REACH, float(normal_scores[slices == each].mean()))
        for each in np.unique(slices)
    ]
    return Grid(1.2 * narrowest / steepness, tuple(bands), narrowest / steepness)


def design_grid(
    integrand: Integrand,
    draws: Draws,
    step: float = 0.2,
    tolerance: float = TOLERANCE / 5,
    most: int = 40,
) -> Grid:
    """The coarsest grid and narrowest windows that keep the error within the tolerance."""
    reference = even_grid(integrand.patterns.size, step / 2, _REACH + 1)
    draws = _affordable(draws, reference, most)
    while True:
        _limit(reference)
        survey, reach = _survey(integrand, draws, reference, tolerance), reference.bands[0].upper
        if max(-survey.lower.min(), survey.upper.max()) > reach - 0.5:
            reference = even_grid(integrand.patterns.size, reference.step, 1.5 * reach)
        elif reference.step > 0.7 * survey.narrowest:
            reference = replace(reference, step=max(0.6 * survey.narrowest, reference.step / 4))
        else:
            break
    margin = 0.05 * (survey.upper - survey.lower)
    step = min(1.5 * survey.narrowest, 0.7)
    bands = _bands(survey.lower - margin, survey.upper + margin, survey.means, step)
    grid, exact = Grid(step, bands, survey.narrowest), survey.log_integrals
    while (
        total_error(integrand.patterns.multiplicity, integrand.log_integrals(draws, grid), exact)
        > tolerance
    ):
        grid = replace(grid, step=0.88 * grid.step)
        if grid.step < 1.5 * reference.step:
            # Steep items, and not narrow posteriors, set the step: the reference must be finer too.
            reference = _limit(_finer(grid))
            exact = integrand.log_integrals(draws, reference)
    return replace(grid, step=0.95 * grid.step)


def grid_error(integrand: Integrand, draws: Draws, grid: Grid) -> float:
    """The error in the total log likelihood, against half the step and wider windows."""
    finer = _finer(grid)
    draws = _affordable(draws, finer, most=100)
    return total_error(
        integrand.patterns.multiplicity,
        integrand.log_integrals(draws, grid),
        integrand.log_integrals(draws, finer),
    )


def is_resolved(integrand: Integrand, draws: Draws, grid: Grid) -> bool:
    """Whether every posterior lies inside the even `grid` and has an sd of at least its step."""
    try:
        survey = _survey(integrand, _affordable(draws, grid, most=20), grid)
    except GridError:
        return False
    reach = max(-survey.lower.min(), survey.upper.max())
    return bool(survey.narrowest >= grid.step and reach < grid.bands[0].upper - grid.step)


def _finer(grid: Grid) -> Grid:
    margins = [0.25 * (band.upper - band.lower) for band in grid.bands]
    bands = (
        replace(x, lower=x.lower - m, upper=x.upper + m)
        for x, m in zip(grid.bands, margins, strict=True)
    )
    return replace(grid, step=grid.step / 2, bands=tuple(bands))


def _limit(grid: Grid) -> Grid:
    if not grid.step > 0 or max(x.upper - x.lower for x in grid.bands) / grid.step > 4 * MAX_NODES:
        raise GridError
    return grid


def _affordable(draws: Draws, grid: Grid, most: int) -> Draws:
    return thin(draws, min(most, max(12, _WORK // grid.work)))


def total_error(persons: np.ndarray, values: np.ndarray, exact: np.ndarray) -> float:
    """The root mean square, over draws, of the error summed over all persons."""
    error = float(np.sqrt(np.mean(np.square((values - exact) @ persons))))
    if not np.isfinite(error):
        raise GridError
    return error


@np.errstate(all="ignore")
def _survey(integrand: Integrand, draws: Draws, grid: Grid, tolerance: float = TOLERANCE) -> Survey:
    shape = (count_draws(draws), integrand.patterns.size)
    logs, means, sds, lower, upper = np.empty((5, *shape))
    negligible = tolerance / 2 / integrand.patterns.persons.size
    for part, band, nodes, joint in integrand.log_joint(draws, grid):
        place = (part, band.patterns)
        peak = exponentiate(joint)
        total, first, second = np.tensordot(nodes ** np.arange(3)[:, None], joint, 1)
        logs[place], means[place] = peak + np.log(total), first / total
        sds[place] = np.sqrt(np.maximum(second / total - np.square(means[place]), 0))
        matters = joint > negligible
        lower[place], upper[place] = (
            nodes[matters.argmax(axis=0)],
            nodes[::-1][matters[::-1].argmax(axis=0)],
        )
    if not np.isfinite(logs).all():
        raise GridError
    return Survey(logs, means.mean(axis=0), float(sds.min()), lower.min(axis=0), upper.max(axis=0))


def _bands(
    lower: np.ndarray, upper: np.ndarray, means: np.ndarray, step: float
) -> tuple[Band, ...]:
    """Split the patterns, in order of position, into the runs that cost least in all."""
    groups = np.array_split(np.argsort(means, kind="stable"), min(len(lower), 60))
    lows, highs = np.array([(lower[group].min(), upper[group].max()) for group in groups]).T
    sizes = np.array([len(group) for group in groups])
    costs, starts = [0.0], []
    for end in range(len(groups)):
        widths = np.maximum.accumulate(highs[end::-1]) - np.minimum.accumulate(lows[end::-1])
        totals = np.array(costs) + (np.cumsum(sizes[end::-1]) * widths / step)[::-1] + _BAND_COST
        starts.append(int(totals.argmin()))
        costs.append(float(totals.min()))
    bands, end = [], len(groups)
    while end:
        run = slice(starts[end - 1], end)
        members = np.concatenate(groups[run])
        # Stan's exp() overflows for a posterior 37 standard deviations from its band's middle.
        slices = (means[members] - means[members].min()) // (30 * step)
        for some in (members[slices == each] for each in np.unique(slices)[::-1]):
            middle = float(means[some].min() + means[some].max()) / 2
            bands.append(Band(some, float(lower[some].min()), float(upper[some].max()), middle))
        end = run.start
    return tuple(reversed(bands))
