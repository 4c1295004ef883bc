"""Every person of a fit's table, with or without responses, and joins of other tables to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.identity import RowNumbering, resolve_joined_ids
from irtformula.data.joining import id_labels, label_text, rows_of
from irtformula.data.tables import as_frame
from irtformula.errors import DataError, listing
from irtformula.lowering.provenance import get_person_record
from irtformula.measure.layout import first_appearances
from irtformula.measure.metric import Metric, is_bank, metric_of
from irtformula.result import Fit


def list_persons(metric: Metric) -> tuple[pd.DataFrame, np.ndarray]:
    """A row per person of the fitted table, in its order, and the rows of `metric.persons`."""
    lowered, persons = metric.lowered, metric.persons
    indices = np.arange(len(persons))
    if len(lowered.rows) < len(lowered.data):
        codes = pd.factorize(lowered.data[metric.person])[0]
        first = first_appearances(codes)
        first = first[codes[first] >= 0]
        # A fitted person's covariates are read from a row that the model kept.
        kept = lowered.rows[first_appearances(lowered.frame.codes[metric.person])]
        indices = codes[kept]
        first[indices] = kept
        persons = lowered.data[persons.columns].iloc[first].reset_index(drop=True)
    record = get_person_record(lowered.memory, metric.person)
    persons, new_indices = record.insert_nonrespondents(persons)
    return persons, new_indices[indices]


def join_person_data(
    fit: Fit,
    persons: pd.Index,
    table: Any,
    name: str = "person_data",
    numbering: RowNumbering | None = None,
    columns: list[str] | None = None,
) -> pd.DataFrame:
    """The columns of a table by person, with a row for each of `persons`; NaN where it has none.

    Args:
        fit: The fit, whose row numbers apply if `persons` are among its own.
        persons: The ids of all persons of the responses.
        table: A table, Series or mapping by person. Repeated rows must be equal.
        name: What error messages call `table`.
        numbering: That of the responses, if `persons` are row numbers.
        columns: The columns to join; by default all.
    """
    metric, labels = metric_of(fit), [label_text(x) for x in persons]
    if isinstance(table, Mapping):
        table = pd.Series(table).rename_axis(metric.person)
    frame = table.to_frame(table.name or name) if isinstance(table, pd.Series) else table
    frame, reference = as_frame(frame, name), labels
    if numbering is None and not is_bank(fit):
        fitted = [label_text(x) for x in list_persons(metric)[0][metric.person]]
        if len(frame) == len(fitted) and set(labels) <= set(fitted):
            reference = fitted
            numbering = get_person_record(fit.lowered.memory, metric.person).numbering
    frame = resolve_joined_ids(frame, metric.person, reference, numbering, name)
    frame = frame if columns is None else frame[[metric.person, *columns]]
    frame = frame[frame[metric.person].notna()]
    offered = id_labels(frame, metric.person, name)
    if offered.has_duplicates:
        frame = frame.dropna(thresh=2).drop_duplicates()
        offered = id_labels(frame, metric.person, name)
    if offered.has_duplicates:
        raise DataError(
            f"The {name} has several rows for the persons "
            f"{listing(offered[offered.duplicated()].unique(), 5)}, which put them in more than "
            "one group or give them different values. Keep one row for each."
        )
    rows = offered.get_indexer(labels)
    if (rows < 0).all():
        raise DataError(
            f"No person of the responses ({listing(labels, 3)}) is in the {name} "
            f"({listing(offered, 3)}). Check that the ids match, leading zeros included."
        )
    return pd.DataFrame(rows_of(frame.drop(columns=metric.person), rows), index=persons)
