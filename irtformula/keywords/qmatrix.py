"""A Q-matrix: which items measure which traits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.joining import id_labels, keyed_table
from irtformula.errors import DataError, listing


@dataclass(frozen=True)
class QMatrix:
    """The item column, each trait's items that do not load on it, and those that load on none."""

    item: str
    idle_items: dict[str, list[str]]
    unloaded_items: list[str]
    items: list[str]


def read_q_matrix(table: Any, item: str) -> QMatrix:
    """Check a table with the item column and a 0/1 column for each trait."""
    if isinstance(table, list | tuple):
        raise DataError("q_matrix takes a table. Pass column names as unregular_dimensions.")
    frame = keyed_table(table, [item], "q_matrix")
    items = id_labels(frame, item, "q_matrix")
    if items.has_duplicates:
        repeated = listing(items[items.duplicated()].unique())
        raise DataError(f"The q_matrix has several rows for {repeated}. Keep one row of each.")
    traits = frame.drop(columns=item)
    if traits.columns.empty:
        raise DataError(f"The q_matrix needs a 0/1 column for each trait, beside '{item}'.")
    for name, loadings in traits.items():
        if not _is_indicator(loadings):
            raise DataError(
                f"The q_matrix column '{name}' must hold only 0 and 1, and at least one 1. "
                "Fill its empty cells with 0, or drop it if it is no trait."
            )
    idle = (traits == 0).astype(bool)
    return QMatrix(
        item,
        {name: list(items[idle[name].to_numpy()]) for name in traits.columns},
        list(items[idle.all(axis=1).to_numpy()]),
        list(items),
    )


def validate_loadings(q_matrix: QMatrix, data: pd.DataFrame) -> None:
    """Raise `DataError` if the item or trait columns of `data` contradict `q_matrix`."""
    if q_matrix.item not in data:
        return
    data = data[data[q_matrix.item].notna()]
    items = id_labels(data, q_matrix.item, "data")
    if len(missing := items.unique().difference(q_matrix.items, sort=False)):
        raise DataError(f"The q_matrix has no row for the items {listing(missing)}. Add them.")
    for trait, idle_items in q_matrix.idle_items.items():
        if trait not in data:
            continue
        loadings = pd.to_numeric(data[trait], errors="coerce").astype(float).to_numpy()
        differs = ~np.isnan(loadings) & (loadings != ~items.isin(idle_items))
        if differs.any():
            raise DataError(
                f"The data's column '{trait}' differs from the q_matrix for the items "
                f"{listing(items[differs].unique())}. Compose the data with this q_matrix as the "
                "item data, or build the formula from the table that the data hold."
            )


def _is_indicator(loadings: pd.Series) -> bool:
    return bool(loadings.notna().all()) and set(loadings) in ({0, 1}, {1})
