"""Keeps the responses of separate occasions from being pooled into one score."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtformula.data.tables import require_column
from irtformula.errors import DataError, Remedy, listing
from irtformula.measure.layout import as_index, first_appearances
from irtformula.measure.metric import Metric

REPEATS = "repeats"
"""The memory key under which a bank keeps the result of `has_pooled_repeats`."""
_OCCASION_NAME = re.compile(r"(?i)(wave|occasion|visit|time[\W_]?(point)?)[\W_]?(id|no|number)?")
_MAX_OCCASION_COUNT = 6
_MIN_RESPONSES_PER_OCCASION = 3
_POOL = Remedy("pool_occasions", True, "for one score from all responses of a person")


def split_occasions(
    table: pd.DataFrame, person: str, by: Sequence[str]
) -> tuple[pd.DataFrame, pd.MultiIndex]:
    """The table with an id per person and occasion, and the labels of these ids in order."""
    for name in by:
        require_column(table, name, "table of responses")
        if name == person or table[name].hasnans:
            raise DataError(
                f"by must name a column other than the ids, without missing values; got '{name}'."
            )
    codes = table.groupby([person, *by], sort=False, observed=True).ngroup().to_numpy()
    first = table.iloc[first_appearances(codes)]
    labels = [as_index(first[person], "person"), *(as_index(first[x], x) for x in by)]
    return table.assign(**{person: codes}), pd.MultiIndex.from_arrays(labels)


def has_pooled_repeats(metric: Metric) -> bool:
    """Whether the calibration took repeated responses to an item as evidence on one ability."""
    lowered = metric.lowered
    if REPEATS in lowered.memory or "y" not in lowered.frame.columns:
        return bool(lowered.memory.get(REPEATS, {}).get("is_pooled"))
    fitted = lowered.data.iloc[lowered.rows]
    return bool(fitted.duplicated(_list_context_columns(metric, fitted)).any())


def refuse_pooling(metric: Metric, table: pd.DataFrame, is_scoring: bool) -> None:
    """Refuse a long table that holds several occasions of a person, which the model lacks."""
    answered = table[table[metric.lowered.model.response].notna()]
    context = _list_context_columns(metric, answered)
    unused = [x for x in answered if x not in (*context, metric.lowered.model.response)]
    is_repeat = answered.duplicated(context)
    if is_repeat.any() and not has_pooled_repeats(metric):
        first = answered[is_repeat].iloc[0]
        cause = (
            f"Person '{first[metric.person]}' answers item '{first[metric.item]}' more than once "
            f"({is_repeat.sum():,} repeats in all), and the model has no occasions. Remove copied "
            "rows, or give each occasion its own person id."
        )
        candidates = [x for x in unused if not answered.duplicated([*context, x]).any()]
        candidates.sort(key=lambda x: answered[x].nunique())
        remedies = [*map(suggest_by, candidates[:1]), _POOL]
        raise DataError(cause, *(remedies if is_scoring else ()))
    if is_scoring:
        for name in (x for x in unused if _holds_occasions(answered, metric.person, x)):
            raise DataError(
                f"Persons have responses under several values of '{name}' "
                f"({listing(answered[name].unique(), 4)}), which the model does not use.",
                suggest_by(name),
                _POOL,
            )


def _list_context_columns(metric: Metric, table: pd.DataFrame) -> list[str]:
    """The model's columns that can tell two responses apart."""
    layout = metric.layout
    constant = {*layout.weights, *layout.of_items, *layout.of_persons}
    names = dict.fromkeys([metric.person, metric.item, *layout.reference])
    return [x for x in names if x in table and x not in constant]


def _holds_occasions(table: pd.DataFrame, person: str, name: str) -> bool:
    """False for a column `time` of response times, which has many values for each person."""
    if not _OCCASION_NAME.fullmatch(str(name)):
        return False
    counts = table.groupby(person, observed=True)[name].nunique().to_numpy()
    is_coarse = np.sum(counts) * _MIN_RESPONSES_PER_OCCASION <= len(table)
    return bool(1 < counts.max(initial=0) <= _MAX_OCCASION_COUNT and is_coarse)


def suggest_by(name: str) -> Remedy:
    return Remedy("by", name, "for a score per person and occasion")
