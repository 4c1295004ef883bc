"""Ordinal responses as binary pseudo-items, for reproducing analyses made with eirm."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import BLANK, Answer, Answers, declared_levels, stray_codes
from irtformula.data.audit import AUDIT_KEY, counted
from irtformula.data.coding import suggest_categories
from irtformula.data.joining import id_labels
from irtformula.data.tables import as_frame, require_column
from irtformula.errors import DataError, listing

_ADDED = ("polycategory", "polyresponse", "polyitem")


def polyreformat(
    long: Any,
    response: str = "response",
    *,
    item: str = "item",
    categories: Iterable[Any] | None = None,
) -> pd.DataFrame:
    """Repeat each row once for every step between adjacent categories.

    `polyresponse` is 1 for the step's upper category, 0 for its lower one and missing for any
    other; `polycategory` names the step and `polyitem` the item and step. Rows come by step,
    then item, then their original order. This is not the partial credit likelihood: the family
    `acat` is.

    Args:
        long: A row per response.
        response: The ordinal response column.
        item: The item column.
        categories: The responses from lowest to highest. By default those of an ordered
            Categorical, or the whole numbers from the lowest response to the highest.
    """
    frame = as_frame(long)
    require_column(frame, response)
    clashing = [name for name in _ADDED if name in frame.columns]
    if clashing:
        raise DataError(f"The data already has {listing(clashing)}. Rename or drop those columns.")
    item_labels = id_labels(frame, item, "data").to_numpy()
    answers = Answers.of(frame[[response]])
    levels = _levels(frame[response], answers, categories)
    ranks = {level: rank for rank, level in enumerate(levels)}
    rank = np.array([ranks.get(value, np.nan) for value in answers.values])[answers.codes[:, 0]]

    is_categorical = isinstance(frame[item].dtype, pd.CategoricalDtype)
    item_order = pd.factorize(frame[item], sort=is_categorical)[0]
    steps = np.repeat(np.arange(len(levels) - 1), len(frame))
    rows = np.tile(np.argsort(item_order, kind="stable"), len(levels) - 1)
    step_names = [f"cat_{level}" for level in levels[1:]]
    above_lower = rank[rows] - steps
    pseudo_items = item_labels[rows] + "." + np.array(step_names, dtype=object)[steps]

    result = frame.iloc[rows].reset_index(drop=True)
    result["polycategory"] = pd.Categorical.from_codes(steps, step_names)
    result["polyresponse"] = np.where(np.isin(above_lower, (0, 1)), above_lower, np.nan)
    result["polyitem"] = pd.Categorical(pseudo_items, pd.unique(pseudo_items))
    result.attrs[AUDIT_KEY] = [
        *frame.attrs.get(AUDIT_KEY, []),
        f"Each response was repeated for {counted(len(step_names), 'step')}; polyresponse is "
        "missing where the response is in neither category of the step.",
    ]
    return result


def _levels(column: pd.Series, answers: Answers, categories: Any) -> list[Answer]:
    found = [value for value in answers.values if value != BLANK]
    if categories is None and getattr(column.dtype, "ordered", False):
        categories = column.cat.categories
    if categories is not None:
        levels = declared_levels(categories)
        outside = [value for value in found if value not in levels]
        if outside:
            raise DataError(
                f"The responses {listing(outside)} are not among the categories. "
                "Add them, or blank them if they stand for no answer."
            )
        return levels
    whole = [value for value in found if isinstance(value, int)]
    if len(whole) < max(2, len(found)) or stray_codes(found):
        raise DataError(
            f"The order of the categories cannot be told from the responses ({listing(found)}). "
            "Blank any missing-value codes.",
            suggest_categories(sorted(found, key=lambda x: (isinstance(x, str), x))),
        )
    # A category that nobody chose keeps its steps, or its neighbours would become adjacent.
    return list(range(min(whole), max(whole) + 1))
