"""Plain-text descriptions of a fit and of its tables, for the report and the app."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from irtformula.data.audit import counted
from irtformula.errors import DataWarning, Error
from irtformula.measure.item_table import items
from irtformula.measure.metric import is_bank, metric_of
from irtformula.measure.scale_description import describe_theta_scale
from irtformula.numeric.evaluate import thin
from irtformula.result import Fit

_ORDINAL_MODELS = {
    "cumulative": "graded response",
    "acat": "partial credit",
    "sratio": "sequential",
    "cratio": "sequential",
}
_QUANTITIES = {
    r"a(\d*|_.+)": ("Slope", "how sharply the item tells abilities apart"),
    r"b": ("Difficulty", "the theta at which the item's curve is at its midpoint"),
    r"b\d+": ("Step difficulty", "the theta at which that step up is as likely as not"),
    r"c": ("Guessing", "the lower asymptote"),
    r"d": ("Upper asymptote", "the chance of success at the highest abilities"),
    r"easiness\d*": ("Easiness", "the difficulty with its sign reversed"),
    r"intercept.*": ("Intercept", "the predictor at theta 0, to which each slope adds a × theta"),
    r"theta.*": ("Ability", ""),
}
"""By column pattern: the plain name, and its meaning."""
_MIN_DISTINCT_ELPD, _MIN_DISTINCT_BIC = 4, 2


def describe_extent(fit: Fit) -> str:
    """Return the size of the data, as in "5,000 responses of 1,000 persons to 5 items"."""
    model = fit.ir
    item_count = counted(len(model.factors[model.item].labels), "item") if model.item else ""
    if is_bank(fit):
        return item_count
    text = counted(fit.lowered.frame.size, "response")
    if model.person:
        text += f" of {counted(len(model.factors[model.person].labels), 'person')}"
    return f"{text} to {item_count}" if item_count else text


def describe_scale(fit: Fit) -> str:
    """Name the theta scale, and relate it to logits if all items share one slope.

    The result is empty for a model without an ability.
    """
    try:
        text = describe_theta_scale(fit)
    except Error:
        return ""
    table = _compute_item_table(fit)
    is_logistic = fit.ir.inputs.link == "logit" and "a" in table and len(table) > 1
    if is_logistic and _is_constant(table["a"]) and not np.allclose(table["a"], 1):
        text += (
            " All items share one slope a, which is the number of logits in a unit of theta: "
            "multiply theta and the difficulties by it for logits."
        )
    return text


def name_model(fit: Fit) -> str:
    """Return the customary name, as in "2PL". It follows from the item table, not the formula."""
    table, family = _compute_item_table(fit), fit.ir.family.name
    if table.empty or family not in ("bernoulli", "categorical", *_ORDINAL_MODELS):
        return f"{family.capitalize()} response"
    metric = metric_of(fit)
    slopes = table.reindex(columns=metric.columns("a"))
    has_equal_slopes = all(_is_constant(x[x != 0]) for _, x in slopes.items())
    if family == "bernoulli":
        count = 4 if "d" in table else 3 if "c" in table else 1 if has_equal_slopes else 2
        name = f"{count}P{'NO' if fit.ir.inputs.link.startswith('probit') else 'L'}"
        name = "Rasch (1PL)" if name == "1PL" else name
    elif family == "categorical":
        name = "Nominal response"
    else:
        name = _ORDINAL_MODELS[family]
        if family == "acat":
            # Shared thresholds leave all items the same distance between their steps.
            steps = table.reindex(columns=["intercept1", "intercept2"])
            if has_equal_slopes and _is_constant(steps["intercept2"] - steps["intercept1"]):
                name = "rating scale"
            elif not has_equal_slopes:
                name = f"generalised {name}"
        name = name.capitalize()
    return name + f" with {len(metric.traits)} traits" * (len(metric.traits) > 1)


def name_quantity(column: str) -> str:
    """Return a heading such as "Slope (a)" for a column of an item or person table."""
    for pattern, (name, _) in _QUANTITIES.items():
        if re.fullmatch(pattern, column):
            is_named = column.startswith(name.lower())
            return column.capitalize() if is_named else f"{name} ({column})"
    return column


def explain_quantities(columns: Iterable[str]) -> str:
    """Return a sentence for each kind of item parameter among `columns`."""
    names = [name for name in columns if not name.endswith(("_sd", "_lower", "_upper"))]
    return " ".join(
        f"{name}: {meaning}."
        for pattern, (name, meaning) in _QUANTITIES.items()
        if meaning and any(re.fullmatch(pattern, column) for column in names)
    )


def describe_ranking(table: pd.DataFrame) -> str:
    """Name the better model in a table from `compare`, or the ones that it cannot tell apart."""
    if len(table) < 2:
        return ""
    if "bic" in table:
        return _describe_criteria(table)
    best, others = table.index[0], table.iloc[1:]
    gaps = others["elpd_diff"].abs()
    ties = others.index[(gaps < _MIN_DISTINCT_ELPD) | (gaps < 2 * others["dse"])]
    if len(ties):
        return (
            f"No model is clearly better: '{best}' predicts best, but these data cannot tell it "
            f"from {_join_names(ties)}."
        )
    return (
        f"'{best}' is the {'better' if len(others) == 1 else 'best'} model: its predictive score "
        f"(elpd) is {gaps.iloc[0]:,.1f} above that of '{others.index[0]}', with a standard error "
        f"of {others['dse'].iloc[0]:,.1f}."
    )


def _describe_criteria(table: pd.DataFrame) -> str:
    by_aic, by_bic = table["aic"].idxmin(), table["bic"].idxmin()
    if by_aic != by_bic:
        return (
            f"The criteria disagree: AIC prefers '{by_aic}', and BIC, which charges more for "
            f"each parameter, prefers '{by_bic}'."
        )
    gaps = (table["bic"] - table["bic"].min()).drop(by_bic)
    if len(ties := gaps.index[gaps < _MIN_DISTINCT_BIC]):
        return (
            f"No model is clearly better: '{by_bic}' has the lowest AIC and BIC, but the BIC of "
            f"{_join_names(ties)} is within {_MIN_DISTINCT_BIC} of it."
        )
    return f"'{by_bic}' is the {'better' if len(table) == 2 else 'best'} model by both AIC and BIC."


def _join_names(names: Iterable[object]) -> str:
    return " or ".join(f"'{name}'" for name in names)


def _compute_item_table(fit: Fit) -> pd.DataFrame:
    """Return slopes and intercepts from two draws, which show the structure; empty if undefined."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the item table proper issues them
        try:
            return items(Fit(fit.lowered, thin(fit.values, 2), 1, fit.record), "intercept")
        except Error:
            return pd.DataFrame()


def _is_constant(values: pd.Series) -> bool:
    present = values.dropna()
    return len(present) > 0 and bool(np.allclose(present, present.iloc[0], rtol=1e-8))
