"""Point estimates of one trait at a time: maximum likelihood, Warm's, and the posterior mode.

The log likelihood is averaged over the draws, which does not depend on how a formula is written.
Its derivative is tabulated over theta, so that the highest of several peaks is always found.
"""

import numpy as np
from scipy import sparse

from irtformula.errors import Remedy, ResultError
from irtformula.ir.model import Draws
from irtformula.measure.item_table import locate_items
from irtformula.measure.posteriors import Posteriors
from irtformula.measure.response_function import ResponseFunction
from irtformula.measure.tables import affordable
from irtformula.numeric.axes import Axis, group_rows
from irtformula.numeric.evaluate import chunks, count_draws, thin
from irtformula.numeric.fisher import STEP
from irtformula.posterior.lattice import curve_keys

_SPACING = 0.015
_PLACES = _SPACING * np.arange(-280, 281)
_WIDTH = 3.0
NODES = _WIDTH * np.sinh(_PLACES)
"""Standardised values of theta, 0.045 apart in the middle and reaching to 100."""
_NO_INFORMATION = 1e-10
_EFFORT = 10_000_000
_MOST_OUTCOMES = 5_000
_TO_CUBIC = np.linalg.inv(np.vander([-1.0, 0.0, 1.0, 2.0], increasing=True))


def estimate(posteriors: Posteriors, method: str, draws: int | None) -> np.ndarray:
    """The estimate and its standard error, with shape (2, persons, traits)."""
    function = posteriors.function
    size, count = function.people.frame.size, len(function.metric.traits)
    outcomes = _outcomes(posteriors)
    # The nodes are centred where the maximum is likely: on the prior or on the items.
    metric = function.metric
    origins, units = metric.reference_moments if method == "map" else locate_items(metric)
    some = affordable(posteriors.draws, draws, outcomes.size * len(NODES) / _EFFORT, least=20)
    trait = _trait_of(function.take(outcomes.first), thin(some, 3), method)[outcomes.codes]
    counts = sparse.csr_array(
        (function.frame.weights, (function.person * count + trait, outcomes.codes)),
        shape=(size * count, outcomes.size),
    )
    result = np.empty((2, size * count))
    # Where covariates give each person their own curves, the tables are made for a few at a time.
    parts = np.array_split(np.arange(size * count), 1 + outcomes.size // _MOST_OUTCOMES)
    for part in filter(len, parts):
        used = np.unique(counts[part].indices)
        tables = _tabulate_derivatives(function, outcomes.first[used], some, origins, units)
        for chunk in chunks(len(part), len(NODES)):
            rows = part[chunk]
            weights = counts[rows][:, used]
            weights = weights.toarray() if weights.nnz > 0.05 * np.prod(weights.shape) else weights
            slope, information = weights @ tables[0], weights @ tables[1]
            usable = _select_central_run(information > _NO_INFORMATION)
            if method == "wle":
                slope += (weights @ tables[2]) / np.where(usable, 2 * information, np.inf)
            elif method == "map":
                people = function.people.take(rows)
                precision = (people.sds(some) / units)[:, :, 0] ** -2
                means = ((people.means(some) - origins) / units)[:, :, 0]
                slope += (precision * means).mean(axis=0)[:, None]
                slope -= precision.mean(axis=0)[:, None] * NODES
                usable[:] = True
            result[:, rows] = _peaks(slope, usable, None if method == "map" else information)
    estimates, errors = result.reshape(2, size, count)
    return np.stack([origins + units * estimates, units * errors])


def _select_central_run(is_informative: np.ndarray) -> np.ndarray:
    """Keep, in each row, the contiguous run of informative nodes that is nearest to the centre.

    A maximum likelihood fit places the threshold of an unused category, which is infinite, far
    outside the scale. The information around that threshold must not attract an estimate.
    """
    runs = np.cumsum(~is_informative, axis=1)
    nearest = np.where(is_informative, np.abs(NODES), np.inf).argmin(axis=1)
    return is_informative & (runs == runs[np.arange(len(runs)), nearest, None])


def _outcomes(posteriors: Posteriors) -> Axis:
    """Rows that have one likelihood at any theta."""
    if posteriors.patterns:
        return posteriors.patterns.axes.outcomes
    function = posteriors.function
    keys = curve_keys(function.metric.latents, function.frame)
    if function.people.frames:
        keys.append(function.person)
    return group_rows("outcome", keys, function.frame.size)


def _trait_of(function: ResponseFunction, draws: Draws, method: str) -> np.ndarray:
    """The one trait that each row measures."""
    count = len(function.metric.traits)
    origins, units = locate_items(function.metric)
    theta = origins + units * (0.37 + np.vstack([np.zeros(count), np.eye(count)]))[:, None, None]
    values = function.evaluator(theta, draws).full(function.model.log_density)
    measures = (values[1:] != values[0]).any(axis=1)
    if function.metric.latents.inner or (measures.sum(axis=0) > 1).any():
        raise ResultError(
            f"The method {method} needs each response to depend on one effect of the person: "
            "without their prior, the effects cannot be told apart well.",
            Remedy("method", "eap", "to use the prior"),
        )
    return measures.argmax(axis=0)


def _tabulate_derivatives(
    function: ResponseFunction,
    rows: np.ndarray,
    draws: Draws,
    origins: np.ndarray,
    units: np.ndarray,
) -> np.ndarray:
    """The log likelihood's slope, the information and Warm's J, with shape (3, rows, nodes).

    They are with respect to the standardised value z of theta = origins + units * z.
    """
    tables = np.empty((3, len(rows), len(NODES)))
    for part in chunks(len(rows), count_draws(draws) * len(NODES)):
        who, person = np.unique(function.person[rows[part]], return_inverse=True)
        some = function.take(rows[part]).for_people(who, person)
        for nodes in chunks(len(NODES), count_draws(draws) * some.frame.size):
            theta = origins + units * NODES[nodes, None, None, None]
            above, below = (
                some.evaluator(theta + step * units, draws).full(some.model.log_density)
                for step in (STEP, -STEP)
            )
            found = some.sensitivity(theta, draws, units)
            with np.errstate(invalid="ignore"):
                values = ((above - below) / (2 * STEP), found.information, found.bias)
            tables[:, part, nodes] = [x.mean(axis=1).T for x in values]
    # Far out, a density may underflow or overflow. Nothing there is a candidate.
    return np.where(np.isfinite(tables), tables, 0.0).clip(-1e100, 1e100)


def _peaks(slope: np.ndarray, usable: np.ndarray, information: np.ndarray | None) -> np.ndarray:
    """The highest peak of each row's function, given its slope; infinite if it lies at an end."""
    rows, middle = np.arange(len(slope)), len(NODES) // 2
    rises = (slope[:, 1:] + slope[:, :-1]) * (np.diff(NODES) / 2)
    # Summing outwards keeps the huge values of the tails from swamping the middle.
    height = np.zeros(slope.shape)
    np.cumsum(rises[:, middle:], axis=1, out=height[:, middle + 1 :])
    np.cumsum(-rises[:, middle - 1 :: -1], axis=1, out=height[:, middle - 1 :: -1])
    best = np.where(usable, height, -np.inf).argmax(axis=1)
    direction = np.where(slope[rows, best] > 0, 1, -1)
    beyond = best + direction
    is_open = (beyond < 1) | (beyond > len(NODES) - 2)
    is_open |= ~usable[rows, beyond.clip(0, len(NODES) - 1)]
    around = np.minimum(best, beyond).clip(1, len(NODES) - 3)[:, None] + np.arange(-1, 3)
    cubic = _TO_CUBIC @ slope[rows[:, None], around].T
    low, high = np.full(len(slope), -0.5), np.full(len(slope), 1.5)
    for _ in range(30):
        part = (low + high) / 2
        rising = _polynomial(cubic, part) > 0
        low, high = np.where(rising, part, low), np.where(rising, high, part)
    place = _PLACES[around[:, 1]] + _SPACING * part
    if information is None:
        bend = _polynomial(cubic[1:] * np.arange(1, 4)[:, None], part)
        precision = -bend / (_SPACING * _WIDTH * np.cosh(place))
    else:
        precision = _polynomial(_TO_CUBIC @ information[rows[:, None], around].T, part)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = np.stack([_WIDTH * np.sinh(place), 1 / np.sqrt(precision)])
    found[0, is_open], found[1, is_open] = direction[is_open] * np.inf, np.inf
    return np.where(usable.any(axis=1), found, np.nan)


def _polynomial(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.polynomial.polynomial.polyval(x, coefficients, tensor=False)
