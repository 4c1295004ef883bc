"""Joining person, item and situation tables to responses, without gaining or losing a row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtformula.data.audit import Audit, counted
from irtformula.data.levels import label
from irtformula.data.tables import as_frame, require_column
from irtformula.errors import DataError, listing


class Ids(NamedTuple):
    """The distinct ids of the persons or the items, and each response's index among them."""

    labels: pd.Index
    indices: np.ndarray


def label_text(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" match, while "007" stays apart."""
    return label(value).strip()


def keyed_table(table: Any, keys: list[str], name: str) -> pd.DataFrame:
    """The table with text column names, and with any key that is in its index as a column."""
    frame = as_frame(as_frame(table, name).rename(columns=str), name)
    indexed = [key for key in keys if key in frame.index.names and key not in frame.columns]
    return frame.reset_index(indexed) if indexed else frame


def id_labels(frame: pd.DataFrame, key: str, name: str) -> pd.Index:
    """A column of ids as text, refusing rows that have none."""
    require_column(frame, key, name)
    codes, values = pd.factorize(frame[key])
    # A missing value has code -1, and so takes the last label.
    labels = np.array([*map(label_text, values), ""], dtype=object)[codes]
    if (labels == "").any():
        rows = listing(np.flatnonzero(labels == "") + 1)
        raise DataError(
            f"The {name} has no '{key}' in data rows {rows}. Fill them in or remove those rows. "
            "If an id is spelt NA, read the file with irtformula.read, which keeps it."
        )
    return pd.Index(labels, dtype=object)


def joined_columns(
    table: Any, ids: dict[str, Ids], name: str, audit: Audit, *, may_hold_more: bool = False
) -> dict[str, Any]:
    """The table's other columns, with a value for each response.

    `ids` gives each key column's ids. Rows for other ids are warned of, unless `may_hold_more`.
    """
    frame = keyed_table(table, list(ids), name)
    keys = " and ".join(ids)
    labels = {key: id_labels(frame, key, name) for key in ids}
    offered = pd.MultiIndex.from_arrays(list(labels.values()))
    if offered.has_duplicates:
        repeated = _shown(offered[offered.duplicated()].unique())
        raise DataError(f"The {name} has several rows for {keys} {repeated}. Keep one row of each.")
    rows = _matching_rows(labels, ids)
    if (rows < 0).any():
        absent = pd.MultiIndex(
            levels=[known.labels for known in ids.values()],
            codes=[known.indices[rows < 0] for known in ids.values()],
        ).unique()
        if (rows < 0).all():
            raise DataError(
                f"No {keys} of the responses ({_shown(absent[:3])}) is in the {name} "
                f"({_shown(offered[:3])}). Spell the ids alike in both, leading zeros included."
            )
        audit.warn(
            f"The {name} has no row for {keys} {_shown(absent)}. Their responses are kept with "
            "missing covariates; a model that uses those leaves them out."
        )
    for key, known in ids.items():
        unused = labels[key].difference(known.labels, sort=False)
        if len(unused):
            (audit.note if may_hold_more else audit.warn)(
                f"The {name} has {counted(len(unused), f'{key} id')} that the responses lack: "
                f"{listing(unused)}."
            )
    return rows_of(frame.drop(columns=list(ids)), rows)


def rows_of(frame: pd.DataFrame, rows: np.ndarray) -> dict[str, Any]:
    """Each column's values at these row positions, and missing values at -1."""
    return {
        name: pd.api.extensions.take(column.values, rows, allow_fill=True)
        if isinstance(column.dtype, np.dtype)
        else column.array.take(rows, allow_fill=True)
        for name, column in frame.items()
    }


def _matching_rows(labels: dict[str, pd.Index], ids: dict[str, Ids]) -> np.ndarray:
    """Through a grid of all ids, since millions of responses are too many to match as text."""
    indices = np.array([known.labels.get_indexer(labels[key]) for key, known in ids.items()])
    (usable,) = np.nonzero((indices >= 0).all(axis=0))
    grid = np.full([len(known.labels) for known in ids.values()], -1)
    grid[tuple(indices[:, usable])] = usable
    return grid[tuple(known.indices for known in ids.values())]


def _shown(keys: pd.MultiIndex) -> str:
    return listing(", ".join(key) for key in keys)
