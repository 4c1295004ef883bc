"""Which value of a response is which category. Nothing is inferred that could be wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import as_answer
from irtformula.data.coding import suggest_categories
from irtformula.data.levels import (
    as_levels,
    holds_booleans,
    holds_numbers,
    label,
    recode,
    used_labels,
)
from irtformula.errors import DataError, Remedy, listing

MAX_CATEGORIES = 200
_WIDEST_GAP = 1
_AS_DIGITS = {"FALSE": "0", "TRUE": "1"}


def declared_categories(categories: Sequence[Any]) -> list[Any]:
    """The user's `categories` as plain Python values."""
    if not pd.api.types.is_list_like(categories, allow_sets=False):
        raise DataError("categories is a list of the response's codes, lowest first.")
    values = list(categories)
    if not all(pd.api.types.is_scalar(value) and not pd.isna(value) for value in values):
        raise DataError(f"categories holds plain codes, none missing, not {listing(values)}.")
    values = [to_json_value(value) for value in values]
    if len({label(value) for value in values}) != len(values) or len(values) < 2:
        raise DataError(f"categories needs two or more distinct codes, not {listing(values)}.")
    return _within_limit(values, "categories")


def binary_categories(column: pd.Series) -> list[Any]:
    if holds_booleans(column):
        return [False, True]
    codes, labels = as_levels(column)
    seen = used_labels(codes, labels)
    has_two_levels = isinstance(column.dtype, pd.CategoricalDtype) and len(labels) == 2
    if has_two_levels and column.cat.ordered and labels == ["1", "0"]:
        return [1, 0]
    # A Categorical of 1 and 2 in which everybody has 1 holds failures only.
    stated = set(labels if has_two_levels else seen)
    if stated <= {"0", "1"}:
        return [0, 1]
    if stated <= set(_AS_DIGITS):
        return [False, True]
    if has_two_levels:
        return [to_json_value(value) for value in column.cat.categories]
    found = f"The response '{column.name}' holds {listing(seen)}, but bernoulli needs 0 and 1."
    if len(seen) > 2:
        raise DataError(
            f"{found} Set missing-value codes to NaN, or choose a family for more categories, "
            "such as cumulative."
        )
    observed = _list_observed(column)
    orders = [observed, observed[::-1]] if len(observed) == 2 else []
    raise DataError(
        f"{found} List the failure and then the success as the categories.",
        *(Remedy("categories", x, f"if '{x[1]}' is the success") for x in orders),
    )


def ordinal_categories(column: pd.Series, thresholds: int | None = None) -> list[Any]:
    """The scale of an ordinal response. `thresholds` is the count given by `thres()`."""
    if holds_booleans(column):
        return [False, True]
    if isinstance(column.dtype, pd.CategoricalDtype):
        declared = column.cat.categories
        if column.cat.ordered:
            return declared_categories(list(declared))
        if len(declared) == 2:
            return binary_categories(column)
        if pd.api.types.is_numeric_dtype(declared) and declared.is_monotonic_increasing:
            column = column.astype(float)
    if not holds_numbers(column):
        raise DataError(
            f"The response '{column.name}' holds {listing(used_labels(*as_levels(column)))}, "
            "which have no order.",
            suggest_categories(_list_observed(column)),
        )
    seen = np.sort(column.unique().astype(float))
    if not np.array_equal(seen, seen.round()) or not np.isfinite(seen).all():
        raise DataError(
            f"The response '{column.name}' is not coded in whole numbers: {listing(seen)}. "
            "For measurements, choose a family such as gaussian.",
            *_suggest_scale(column),
        )
    low, high = int(seen[0]), int(seen[-1])
    if thresholds is not None:
        low = next((start for start in (1, 0) if start <= low and high <= start + thresholds), low)
        return _within_limit(range(low, low + thresholds + 1), column.name)
    if (np.diff(seen) > _WIDEST_GAP + 1).any():
        raise DataError(
            f"The codes of '{column.name}' have a wide gap: {listing(map(label, seen), 15)}. "
            "Set missing-value codes to NaN, or declare the scale.",
            *_suggest_scale(column),
        )
    if low == high:
        raise DataError(
            f"Every response in '{column.name}' is {low}. Declare the scale.",
            suggest_categories([low, low + 1]),
        )
    return _within_limit(range(low, high + 1), column.name)


def nominal_categories(column: pd.Series) -> list[Any]:
    seen = used_labels(*as_levels(column))
    if len(seen) < 2:
        raise DataError(f"Every response in '{column.name}' is {listing(seen)}: nothing varies.")
    by_label = {label(value): to_json_value(value) for value in pd.factorize(column)[1]}
    return _within_limit([by_label[each] for each in seen], column.name)


def category_positions(column: pd.Series, categories: Sequence[Any]) -> np.ndarray:
    """Each response's position on the scale, from 0."""
    codes, labels = as_levels(column)
    wanted = [label(value) for value in categories]
    if set(wanted) in ({"0", "1"}, set(_AS_DIGITS)):
        labels, wanted = ([_AS_DIGITS.get(x, x) for x in each] for each in (labels, wanted))
    positions = recode(codes, labels, wanted)
    if (positions < 0).any():
        strays = used_labels(codes[positions < 0], labels)
        raise DataError(
            f"The response '{column.name}' holds {listing(strays)}, outside the categories "
            f"{listing(categories, 12)}. Set missing-value codes to NaN, or correct the categories."
        )
    return positions


def _list_observed(column: pd.Series) -> list[Any]:
    labels = used_labels(*as_levels(column))[:MAX_CATEGORIES]
    return [as_answer(x) for x in labels] if holds_numbers(column) else labels


def _suggest_scale(column: pd.Series) -> list[Remedy]:
    observed = _list_observed(column)
    return [suggest_categories(observed)] if len(observed) < MAX_CATEGORIES else []


def to_json_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, bool | int | float) else label(value)


def _within_limit(categories: Sequence[Any], name: object) -> list[Any]:
    if len(categories) > MAX_CATEGORIES:
        raise DataError(
            f"'{name}' has {len(categories):,} categories; the limit is {MAX_CATEGORIES}. "
            "For counts or measurements choose binomial or gaussian."
        )
    return list(categories)
