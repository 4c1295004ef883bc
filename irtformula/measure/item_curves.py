"""Response curves and information, with their uncertainty."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.tables import as_frame
from irtformula.errors import ResultError, listing
from irtformula.ir.families import Scale
from irtformula.ir.model import Draws
from irtformula.measure.item_table import locate_items
from irtformula.measure.metric import Metric, metric_of
from irtformula.measure.response_function import ResponseFunction, item_curves
from irtformula.measure.tables import require_choice
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import chunks, count_draws
from irtformula.numeric.responses import category_scores
from irtformula.result import Fit

_EFFORT = 15_000_000
"""Item-theta-draw triples beyond which the draws are thinned."""

Compute = Callable[[ResponseFunction, np.ndarray, Draws], np.ndarray]


@dataclass(frozen=True)
class _Request:
    items: pd.Index
    function: ResponseFunction
    theta: np.ndarray
    shown: pd.DataFrame
    """Theta as the result reports it."""
    draws: Draws
    uncertainty: Uncertainty
    prob: float

    def columns(self, name: str, values: np.ndarray, bounds: Any) -> dict[str, np.ndarray]:
        """The summary of a quantity that lies between two bounds."""
        return self.uncertainty.build_columns(name, values, self.prob, bounds)

    def by_item(
        self, compute: Compute, summarise: Callable[[np.ndarray, slice], dict[str, np.ndarray]]
    ) -> pd.DataFrame:
        """Summaries of values (draws, items, thetas, ...), in the order of those axes.

        `summarise` is also told which of the items they are.
        """
        count, size = count_draws(self.draws), len(self.theta)
        return pd.concat(
            [
                pd.DataFrame(
                    summarise(
                        _values(compute, self.function, rows, self.theta[thetas], self.draws), rows
                    )
                )
                for rows in chunks(len(self.items), count * size)
                for thetas in chunks(size, count)
            ],
            ignore_index=True,
        )

    def keys(self) -> pd.DataFrame:
        return self.items.to_frame(index=False).merge(self.shown, how="cross")


def curves(
    fit: Fit,
    theta: Any = None,
    by: str | None = None,
    *,
    items: Any = None,
    trait: str | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    draws: int | None = None,
) -> pd.DataFrame:
    """Category probabilities and expected scores at each theta.

    Args:
        theta: Values of the ability; by default -4 to 4, or on an anchored scale about 4 sds
            to each side of the mean. With several traits, values of `trait` with the others at
            the reference person's mean, or a table with a column per trait.
        by: `category` gives `item, theta, category, probability`, and beside them the item's
            `expected` score. `item` gives `item, theta, expected`, and `test` their sum. The
            default is `category` where the response has categories, else `item`.
        items: The items to use; by default all.
        at: Covariates that change the curves; they are otherwise at their reference.
        draws: How many draws to use; by default all, or at least 400 for a very long test.
            A maximum likelihood fit has none, and gives standard errors by the delta method.
    """
    if trait is not None and np.ndim(theta) > 1:
        raise ResultError("A table of theta sets every trait, so trait has no effect. Remove it.")
    request = _request(fit, theta, items, trait, at, prob, draws)
    model, bounds = fit.ir, _score_bounds(request.function)

    def expected(scores: np.ndarray, rows: slice) -> dict[str, np.ndarray]:
        return request.columns("expected", scores, bounds[:, rows, None])

    by = by or ("category" if model.family.has_categories else "item")
    require_choice(by, "by", ("category", "item", "test"))
    is_nominal = model.family.scale is Scale.NOMINAL
    if by != "category" and is_nominal:
        raise ResultError("Unordered categories have no expected score. Use by='category'.")
    if by == "test":
        total = _total(ResponseFunction.expected, request.function, request.theta, request.draws)
        return request.shown.assign(**request.columns("expected", total, bounds.sum(axis=1)))
    if by == "item":
        table = request.by_item(ResponseFunction.expected, expected)
        return pd.concat([request.keys(), table], axis=1)
    if not model.family.has_categories:
        raise ResultError(f"A {model.family.name} response has no categories. Use by='item'.")
    count = len(model.categories)

    def summarise(chances: np.ndarray, rows: slice) -> dict[str, np.ndarray]:
        columns = request.columns("probability", chances, (0, 1))
        if is_nominal:
            return columns
        scores = expected(chances @ category_scores(model), rows)
        return columns | {name: np.repeat(values, count) for name, values in scores.items()}

    keys = request.keys().merge(pd.DataFrame({"category": model.categories}), how="cross")
    table = pd.concat([keys, request.by_item(ResponseFunction.probabilities, summarise)], axis=1)
    tops = request.function.frame.columns.get("steps", np.full(len(request.items), count))
    exists = np.arange(count) <= np.repeat(tops, len(request.theta))[:, None]
    return table[exists.ravel()].reset_index(drop=True)


def information(
    fit: Fit,
    theta: Any = None,
    by: str = "test",
    *,
    items: Any = None,
    trait: str | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    draws: int | None = None,
) -> pd.DataFrame:
    """Fisher `information` at each theta, and the standard error `se` that it implies.

    `by="item"` gives a row per item and theta. With several traits it is the information on
    `trait` when the others are known. The other arguments are those of `curves`.
    """
    require_choice(by, "by", ("test", "item"))
    metric = metric_of(fit)
    compute = _build_information(metric, metric.choose(trait))
    request = _request(fit, theta, items, trait, at, prob, draws)

    def summarise(values: np.ndarray, _: slice | None = None) -> dict[str, np.ndarray]:
        with np.errstate(divide="ignore"):
            errors = 1 / np.sqrt(values)
        columns = request.columns("information", values, (0, np.inf))
        columns |= request.columns("se", errors, (0, np.inf))
        if request.uncertainty.uses_delta_method:
            # One interval must imply the other.
            with np.errstate(divide="ignore"):
                columns["se_lower"] = columns["information_upper"] ** -0.5
                columns["se_upper"] = columns["information_lower"] ** -0.5
        return columns

    if by == "test":
        return request.shown.assign(
            **summarise(_total(compute, request.function, request.theta, request.draws))
        )
    return pd.concat([request.keys(), request.by_item(compute, summarise)], axis=1)


def total_information(function: ResponseFunction, theta: np.ndarray, draws: Draws) -> np.ndarray:
    """The test information on a single trait, with shape (draws, thetas)."""
    return _total(_build_information(function.metric, 0), function, theta[:, None], draws)


def locate_theta(metric: Metric) -> np.ndarray:
    """A round centre and unit for default ranges of theta, with shape (2, traits)."""
    moments = metric.reference_moments if metric.has_population else locate_items(metric)
    resolution = 10 ** np.floor(np.log10(moments[1])) / 2
    return np.round(moments / resolution) * resolution


def read_theta(metric: Metric, theta: Any, trait: str | None = None) -> np.ndarray:
    """The user's abilities, with shape (values, traits)."""
    names = metric.columns()
    if hasattr(theta, "columns"):
        theta = as_frame(theta, "table of theta")
        if not set(names) <= set(theta.columns):
            raise ResultError(f"A table of theta needs the columns {listing(names)}.")
        theta = theta[names]
    try:
        values = np.atleast_1d(np.asarray(theta, dtype=float))
    except TypeError, ValueError:
        raise ResultError("theta is a number, or a list or table of numbers.") from None
    if values.ndim == 1:
        is_chosen = np.arange(len(names)) == metric.choose(trait)
        values = np.where(is_chosen, values[:, None], metric.reference_moments[0])
    if values.shape[1:] != (len(names),) or not values.size or not np.isfinite(values).all():
        raise ResultError(
            f"theta needs finite values, in a column for each of {listing(names)}, but it has "
            f"shape {values.shape}{'' if np.isfinite(values).all() else ' and is not finite'}."
        )
    return values


def _request(
    fit: Fit,
    theta: Any,
    items: Any,
    trait: str | None,
    at: Mapping[str, Any] | None,
    prob: float,
    draws: int | None,
) -> _Request:
    metric = metric_of(fit)
    if theta is None:
        centre, unit = locate_theta(metric)[:, metric.choose(trait)]
        theta = centre + unit * np.linspace(-4, 4, 41)
    values = read_theta(metric, theta, trait)
    shown = pd.DataFrame(values, columns=metric.columns())
    if np.ndim(theta) < 2:
        shown = pd.DataFrame({"theta": values[:, metric.choose(trait)]})
    labels, function = item_curves(metric, items, at)
    uncertainty, cost = Uncertainty(fit), len(labels) * len(values) / _EFFORT
    subset = uncertainty.select_draws(metric.latents.shared(fit.values), draws, cost)
    return _Request(labels, function, values, shown, subset, uncertainty, prob)


def _score_bounds(function: ResponseFunction) -> np.ndarray:
    """The lowest and the highest score of each item, as two rows."""
    columns, ones = function.frame.columns, np.ones(function.frame.size, dtype=int)
    if function.model.family.has_categories:
        scores = category_scores(function.model)
        tops = (ones * columns.get("steps", len(scores) - 1)).astype(int)
        return np.array([x.accumulate(scores)[tops] for x in (np.minimum, np.maximum)])
    if "trials" in columns:
        return np.outer([0, 1], columns["trials"])
    return np.outer([-np.inf, np.inf], ones)


def _build_information(metric: Metric, trait_index: int) -> Compute:
    """The information on one trait. The difference step is proportional to the scale's unit."""
    unit = locate_theta(metric)[1, trait_index]
    direction = unit * np.eye(len(metric.traits))[trait_index]
    return lambda function, theta, draws: (
        function.sensitivity(theta, draws, direction).information / unit**2
    )


def _values(
    compute: Compute, function: ResponseFunction, rows: slice, theta: np.ndarray, draws: Draws
) -> np.ndarray:
    """With shape (draws, items, thetas, ...)."""
    some = function.take(np.arange(rows.start, rows.stop))
    return np.moveaxis(compute(some, theta[:, None, None], draws), 0, 2)


def _total(
    compute: Compute, function: ResponseFunction, theta: np.ndarray, draws: Draws
) -> np.ndarray:
    """The sum over the items, with shape (draws, thetas)."""
    total = np.zeros((count_draws(draws), len(theta)))
    for part in chunks(len(theta), len(total)):
        for rows in chunks(function.frame.size, total[:, part].size):
            total[:, part] += _values(compute, function, rows, theta[part], draws).sum(axis=1)
    return total
