"""Anchor items: many `constant()` priors from one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.levels import label
from irtformula.data.parameter_columns import (
    is_parameter_name,
    is_uncertainty_name,
    parse_parameter_name,
)
from irtformula.errors import PriorError, listing
from irtformula.syntax.priors import Prior

_THRESHOLD_STEMS = ("b", "t", "tau", "delta", "step", "thres", "thresh")


def anchors(
    values: pd.Series | pd.DataFrame | Mapping[Any, Any],
    column: str = "item",
    nlpar: str = "",
    dpar: str = "",
) -> list[Prior]:
    """Priors that fix known item parameters, matched by label.

    A Series or dict gives each item's coefficient in a term such as `0 + item`; `column` is that
    term, and `nlpar` or `dpar` its formula. A DataFrame with the items as its index or in
    `column`, or a dict of lists, gives each item's thresholds, for `thres(gr = item)`. Columns
    such as `b1`, `b2` are matched by number, and others by position. A column that names another
    parameter, such as a slope, is an error. Missing values stay free.
    """
    if isinstance(values, Mapping):
        by_steps = any(map(pd.api.types.is_list_like, values.values()))
        values = (
            pd.DataFrame.from_dict(dict(values), orient="index") if by_steps else pd.Series(values)
        )
    if not isinstance(values, pd.Series | pd.DataFrame):
        raise PriorError("Give the anchors as a Series, a DataFrame or a dict, by item label.")
    if isinstance(values, pd.DataFrame):
        values = values.set_index(column) if column in values else values
        if nlpar or dpar:
            raise PriorError(
                "A table anchors thresholds. For nlpar or dpar, pass one column of it."
            )
        values = _number_thresholds(values)
    if len(repeated := values.index[pd.Index(map(label, values.index)).duplicated()]):
        raise PriorError(f"The anchors repeat {listing(repeated)}. Keep one of each.")
    try:
        numbers = values.astype(float)
    except TypeError, ValueError:
        raise PriorError(
            "The anchors must all be numbers. Put the labels in the index, with set_index()."
        ) from None
    if np.isinf(numbers.to_numpy()).any():
        raise PriorError("The anchors must be finite. Leave a value missing to keep it free.")
    if isinstance(numbers, pd.Series):
        return [
            Prior(
                f"constant({float(value)!r})",
                "b",
                coef=column + label(item),
                nlpar=nlpar,
                dpar=dpar,
            )
            for item, value in numbers.dropna().items()
        ]
    return [
        Prior(f"constant({float(value)!r})", "Intercept", coef=str(step), group=label(item))
        for item, row in zip(numbers.index, numbers.to_numpy(), strict=True)
        for step, value in zip(numbers.columns, row, strict=True)
        if not pd.isna(value)
    ]


def _number_thresholds(table: pd.DataFrame) -> pd.DataFrame:
    """Return the threshold columns, labelled by their step from 1."""
    table = table.loc[:, [not is_uncertainty_name(name) for name in table]]
    parsed = [parse_parameter_name(name) for name in table]
    has_numbered = any(x.number is not None for x in parsed)
    invalid = [
        name
        for name, x in zip(table, parsed, strict=True)
        # brms calls its thresholds Intercept[1], Intercept[2], ...
        if (is_parameter_name(name) and x.stem not in _THRESHOLD_STEMS and "[" not in str(name))
        or (has_numbered and x.number is None)
    ]
    if invalid or (has_numbered and len({x.stem for x in parsed}) > 1):
        raise PriorError(
            f"A table anchors thresholds only, but it has the columns {listing(invalid or table)}. "
            "Keep only the thresholds, as b1, b2, ... in F(a (theta - b)). Anchor slopes with a "
            "second call, as in anchors(np.log(table['a']), dpar='disc')."
        )
    numbers = [x.number for x in parsed if x.number is not None] or list(range(len(parsed)))
    if len(set(numbers)) < len(numbers):
        raise PriorError(f"The columns {listing(table)} repeat a threshold. Keep one of each.")
    return table.set_axis([number + (0 in numbers) for number in numbers], axis=1)
