"""Item parameters in the shared metric, however the formula wrote them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from irtformula.data.tables import warn
from irtformula.errors import Remedy, ResultError, listing
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Scale
from irtformula.ir.model import Draws, ModelIR
from irtformula.measure.metric import Metric, metric_of
from irtformula.measure.ogives import SYMMETRIC_OGIVES, find_ogive
from irtformula.measure.response_function import ResponseFunction, item_curves
from irtformula.measure.tables import named_columns, require_choice
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import chunks, count_draws, thin
from irtformula.result import Fit

FORMS = ("difficulty", "easiness", "intercept")
_SMALL_SLOPE = 0.2
"""Per sd of theta. A smaller slope counts as zero unless it is `_MIN_SLOPE_Z` sds from zero."""
_MIN_SLOPE_Z = 3.0
_MIN_SLOPE_RATIO = 0.02
"""A draw of a slope below this proportion of its mean makes the mean difficulty unstable."""


def items(
    fit: Fit, form: str | None = None, *, at: Mapping[str, Any] | None = None, prob: float = 0.95
) -> pd.DataFrame:
    """Item parameters, converted draw by draw, for P = c + (d - c) F(a (theta - b)).

    Ordered categories have `b1`, `b2`, ... for their steps, and `c` and `d` appear where the model
    has asymptotes. `form="easiness"` gives `easiness`, which is -b. `form="intercept"` gives
    F(a theta + intercept), and is the form for several traits, unordered categories and
    measurements. `at` sets covariates that change the curves; they are otherwise at their
    reference. A maximum likelihood fit gives standard errors by the delta method. The difficulty
    of an item whose slope is practically zero is NaN, with a warning.
    """
    metric, uncertainty = metric_of(fit), Uncertainty(fit)
    labels, function = item_curves(metric, at=at)
    draws, parts = uncertainty.select_draws(metric.latents.shared(fit.values)), []
    is_flat = np.zeros(len(labels), dtype=bool)
    for part in chunks(len(labels), count_draws(draws)):
        values = item_draws(function.take(np.arange(part.start, part.stop)), draws, form)
        columns: dict[str, np.ndarray] = {}
        for name, each in values.items():
            if location := re.fullmatch(r"(?:b|easiness)(\d*)", name):
                slopes = values["a" if "a" in values else f"a{location[1]}"]
                summary, lacks_slope = summarize_difficulties(
                    metric, uncertainty, each, slopes, prob
                )
                is_flat[part] |= lacks_slope
            else:
                bounds = (0, 1) if name in ("c", "d") else (-np.inf, np.inf)
                summary = uncertainty.summarize(each, prob, bounds)
            columns |= named_columns(name, summary)
        parts.append(pd.DataFrame(columns))
    if is_flat.any():
        warn(
            f"The slope of the items {listing(labels[is_flat])} is practically zero, so their "
            "difficulty is undefined and is left empty. They do not measure theta, or they are "
            "reversed or have a wrong key."
        )
    return pd.concat(parts).set_axis(labels)


def summarize_difficulties(
    metric: Metric,
    uncertainty: Uncertainty,
    difficulties: np.ndarray,
    slopes: np.ndarray,
    prob: float,
    trait_index: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Summarise -intercept / slope, and mark the items where a zero slope makes it NaN.

    Both arrays have shape (draws, items). Where some draws of a slope are near zero, the ratio
    has no stable mean or sd, so its median and the half-width of its central 68% replace them.
    """
    summary = uncertainty.summarize(difficulties, prob)
    if metric.has_only_constants or uncertainty.is_given:
        return summary, slopes[0] == 0
    theta_sd = metric.reference_moments[1, trait_index]
    slope, slope_sd = np.abs(uncertainty.summarize(slopes * theta_sd, prob)[:2])
    is_flat = (slope < _SMALL_SLOPE) & ~(slope > _MIN_SLOPE_Z * slope_sd)
    if len(slopes) > 1 and not uncertainty.uses_delta_method:
        with np.errstate(divide="ignore", invalid="ignore"):
            is_unstable = (slopes / slopes.mean(axis=0)).min(axis=0) < _MIN_SLOPE_RATIO
        lower, median, upper = np.quantile(difficulties[:, is_unstable], ndtr([-1, 0, 1]), axis=0)
        summary[:2, is_unstable] = median, (upper - lower) / 2
    # An anchored difficulty does not depend on its slope.
    is_flat &= ~(summary[1] < 1e-6 * theta_sd)
    summary[:, is_flat] = np.nan
    return summary, is_flat


def locate_items(metric: Metric) -> np.ndarray:
    """The median difficulty and the inverse of the median slope, with shape (2, traits).

    They say where on an anchored scale the items are informative. On the default scale, and for
    a model without difficulties, they are the reference person's mean and sd.
    """
    located = metric.reference_moments.copy()
    if not any(scale.has_model_unit for scale in metric.scales):
        return located
    try:
        values = item_draws(item_curves(metric)[1], thin(metric.draw_subset, 1), "intercept")
    except ResultError:
        return located
    intercepts = np.concatenate([x for name, x in values.items() if name.startswith("intercept")])
    for index, name in enumerate(metric.columns("a")):
        if name in values and (loads := values[name][0] != 0).any():
            slopes = values[name][0, loads]
            located[:, index] = (
                np.nanmedian(-intercepts[:, loads] / slopes),
                1 / np.median(np.abs(slopes)),
            )
    return located


def item_draws(function: ResponseFunction, draws: Draws, form: str | None) -> dict[str, np.ndarray]:
    """Each parameter, with shape (draws, items)."""
    metric, model = function.metric, function.model
    lines, extras, is_symmetric = _find_lines(metric)
    degrees = [_degree(line, set(metric.latents.effects)) for _, line, _ in lines]
    if max(degrees) > 1:
        raise ResultError(
            "Slopes and difficulties have no meaning here, because the predictor is not linear in "
            "the ability. Use curves() and information(), which hold for any formula."
        )
    if not any(degrees):
        raise ResultError(
            "The items have no slope, because the ability does not enter the predictor of the "
            "response's location. Use curves() and information()."
        )
    count = len(metric.traits)
    form = _choose_form(form, model, count)
    evaluator = function.evaluator(
        np.vstack([np.zeros(count), np.eye(count)])[:, None, None], draws
    )
    shape = (count + 1, count_draws(draws), function.frame.size)
    others = {name: np.broadcast_to(evaluator(x), shape)[0] for name, x in extras.items()}
    orientation = np.ones(())
    if is_symmetric and others.keys() == {"c", "d"}:
        # c + (d - c) F(x) is also d + (c - d) F(-x), and c names the lower asymptote.
        is_swapped = (others["c"] > others["d"]).mean(axis=0) > 0.5
        others = {x: np.where(is_swapped, others[y], others[x]) for x, y in ("cd", "dc")}
        orientation = np.where(is_swapped, -1.0, 1.0)
    slopes: dict[str, np.ndarray] = {}
    locations: dict[str, np.ndarray] = {}
    # Steps share one slope, unless a person's effect or a category's predictor says otherwise.
    own_slopes = model.family.scale is Scale.NOMINAL or any(
        effect in metric.latents.effects
        for effect in ir.find(model.inputs.values.get("threshold", ir.ZERO), ir.Effect)
    )
    for suffix, line, step in lines:
        values = np.broadcast_to(evaluator(line, step), shape)
        exists = np.where(step <= function.frame.columns.get("steps", step), orientation, np.nan)
        intercept, slope = values[0] * exists, (values[1:] - values[0]) * exists
        for name, each in zip(metric.columns("a" + suffix * own_slopes), slope, strict=True):
            slopes.setdefault(name, each)
        if form == "intercept":
            locations[f"intercept{suffix}"] = intercept
        else:
            easiness = intercept / np.where(slope[0] == 0, np.nan, slope[0])
            name, sign = ("b", -1) if form == "difficulty" else ("easiness", 1)
            locations[name + suffix] = sign * easiness
    return slopes | locations | others


def _choose_form(form: str | None, model: ModelIR, traits: int) -> str:
    has_curve = model.family.scale in (Scale.BINARY, Scale.ORDINAL, Scale.COUNT)
    if form is None:
        return "difficulty" if has_curve and traits == 1 else "intercept"
    require_choice(form, "form", FORMS)
    if form != "intercept" and (traits > 1 or not has_curve):
        cause = "several traits" if traits > 1 else f"a {model.family.name} response"
        raise ResultError(
            f"With {cause} an item has no single {form}.", Remedy("form", "intercept")
        )
    return form


def _find_lines(metric: Metric) -> tuple[list[tuple[str, Expr, int]], dict[str, Expr], bool]:
    """Return the link's arguments with suffix and step, and the further parameters.

    The third value says whether those are the asymptotes of a symmetric ogive.
    """
    model = metric.latents.model
    values, scale = model.inputs.values, model.family.scale
    if scale is Scale.ORDINAL:
        margin = values["disc"] * (values["mu"] - values["threshold"])
        return [(str(step), margin, step) for step in range(1, model.steps + 1)], {}, False
    if scale is Scale.NOMINAL:
        pairs = zip(model.categories, values.values(), strict=True)
        return [(f"_{category}", utility, 0) for category, utility in pairs], {}, False
    if model.family.auxiliaries or model.inputs.link != "identity":
        auxiliaries = {name: values[name] for name in model.family.auxiliaries}
        return [("", values["mu"], 0)], auxiliaries, False
    form = find_ogive(values["mu"], metric.latents.effects)
    if form is None:
        raise ResultError(
            "Slopes and difficulties have no meaning here, because the probability is not one "
            "curve between two asymptotes. Use curves() and information()."
        )
    is_symmetric = form.ogive.function in SYMMETRIC_OGIVES
    return [("", form.argument, 0)], dict(_ends(form.lower, form.upper)), is_symmetric


def _ends(lower: Expr, upper: Expr) -> Iterator[tuple[str, Expr]]:
    if lower != ir.ZERO:
        yield "c", lower
    if upper != ir.ONE:
        yield "d", upper


def _degree(expr: Expr, effects: set[ir.Effect]) -> int:
    """As a polynomial in the effects; 2 stands for anything that is not linear."""
    if expr in effects:
        return 1
    degrees = [_degree(child, effects) for child in expr.children]
    if ir.is_call(expr, "multiply"):
        return sum(degrees)
    highest = max(degrees, default=0)
    return highest if isinstance(expr, ir.Named) or ir.is_call(expr, "add") else 2 * highest
