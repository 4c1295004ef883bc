"""Tells rows that were appended twice from responses that were really repeated."""

import numpy as np
import pandas as pd

from irtformula.errors import DataError, listing
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.table import Finding

_MIN_COPIED_ROWS = 20
"""Fewer identical repeats than this can be chance, unless they are the whole table."""
_MIN_ROWS_WITHOUT_ITEMS = 60


def check_duplicates(
    model: ModelIR, frame: Frame, table: pd.DataFrame, used: pd.DataFrame
) -> list[Finding]:
    """Refuse copied rows, and warn where the model pools repeats that fill the table.

    Args:
        model: The lowered model.
        frame: Its rows.
        table: The user's table, with all its columns.
        used: The model's columns, indexed by the position in `table` of each row of `frame`.
    """
    factor = model.factors[model.person] if model.person else model.ability_factor
    if factor is None:
        return []
    persons, item = frame.codes[factor.name], model.item if model.person else None
    cells = persons.astype(np.int64)
    if item:
        cells = cells * len(model.factors[item].labels) + frame.codes[item]
    if not pd.Index(cells).has_duplicates:
        return []
    modelled = _number_rows(used, cells)
    complete = _number_rows(table.iloc[used.index], modelled)
    labels = np.array(factor.labels, dtype=object)
    copied = _find_copied_persons(complete, cells, persons, has_items=item is not None)
    if len(copied):
        raise DataError(
            f"Every row of {len(copied):,} of the {len(np.unique(persons)):,} persons "
            f"({listing(labels[copied], 3)}) has an exact duplicate, as when a table is appended "
            "twice. That would overstate the precision of each person and distort the scale. "
            "Remove the duplicates; if they are real repeats, add a column that numbers them."
        )
    if item is None:
        return []
    contexts = _number_rows(used.drop(columns=model.response), cells)
    if (np.bincount(contexts) > 1).mean() < 0.5:
        return []
    text = (
        "Most person-item pairs have several responses, and no column of the model tells them "
        "apart, so each person gets one ability for all of them. If they are separate occasions, "
        "give each occasion its own person id, or add the occasion to the formula."
    )
    return [Finding("data", text, warns=True)]


def _number_rows(table: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
    """Codes from 0 that are equal for rows with equal `codes` and equal values in every column."""
    codes = pd.factorize(codes)[0]
    for _, column in table.items():
        if codes.max() + 1 == len(codes):
            break
        try:
            values, distinct = pd.factorize(column, use_na_sentinel=False)
        except TypeError:  # An unused column may hold lists.
            continue
        codes = pd.factorize(codes * len(distinct) + values)[0]
    return codes


def _find_copied_persons(
    rows: np.ndarray, cells: np.ndarray, persons: np.ndarray, has_items: bool
) -> np.ndarray:
    """The codes of the persons whose rows are copies. `rows` numbers the distinct rows."""
    counts = np.bincount(rows)
    min_count = 2 if has_items else _MIN_ROWS_WITHOUT_ITEMS
    if len(counts) >= min_count and np.gcd.reduce(counts) > 1:
        return np.unique(persons)
    # Real repeats differ in some cell, if only in the response.
    if not has_items or len(counts) > len(pd.unique(cells)):
        return persons[:0]
    is_copied = ~np.isin(persons, persons[counts[rows] == 1])
    if len(np.unique(rows[is_copied])) < _MIN_COPIED_ROWS and not is_copied.all():
        return persons[:0]
    return np.unique(persons[is_copied])
