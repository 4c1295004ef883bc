"""Formats that store typed columns: Parquet, and SPSS, Stata and SAS with their value labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import as_answer
from irtformula.data.compression import validate_cell_count
from irtformula.data.doubts import undeclared_code, warn_of
from irtformula.data.grid import format_cell
from irtformula.data.read_options import ReadOptions, validate_column_names
from irtformula.data.tables import as_frame
from irtformula.data.vocabulary import is_id_name
from irtformula.errors import DataError, Remedy

ValueLabels = Mapping[str, Mapping[Any, str]]
"""By column, the label of each code."""

_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(options: ReadOptions) -> pd.DataFrame:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(options.path)
    validate_cell_count(metadata.num_rows * metadata.num_columns)
    frame = as_frame(pd.read_parquet(options.path))
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return _mask_missing_codes(frame, options)


def read_statistical_file(options: ReadOptions) -> pd.DataFrame:
    import pyreadstat

    extension = options.path.suffix.lower()
    reader, path = getattr(pyreadstat, _READERS[extension]), str(options.path)
    if extension == ".zsav":
        _, metadata = reader(path, encoding=options.encoding, metadataonly=True)
        validate_cell_count((metadata.number_rows or 0) * metadata.number_columns)
    arguments = {"user_missing": True} if options.keep_missing_codes else {}
    frame, metadata = reader(path, encoding=options.encoding, **arguments)
    return convert_columns(frame, metadata.variable_value_labels, options)


def convert_columns(
    frame: pd.DataFrame, value_labels: ValueLabels, options: ReadOptions
) -> pd.DataFrame:
    """Apply `missing` and `labels`, and give columns the types that they have in a text file."""
    if options.labels is True and not value_labels:
        raise DataError("No column has value labels.", Remedy("labels", False))
    requested = list(value_labels) if options.labels is True else options.labels
    validate_column_names(frame, "labels", requested)
    for name in requested:
        if name not in value_labels:
            labelled = [each for each in requested if each in value_labels]
            raise DataError(f"Column '{name}' has no value labels.", Remedy("labels", labelled))
    columns = {
        name: _apply_labels(x, value_labels[name]) if name in requested else _normalize_column(x)
        for name, x in _mask_missing_codes(frame, options).items()
    }
    if not options.keep_missing_codes:
        _warn_of_codes(columns, options)
    return pd.DataFrame(columns)


def _mask_missing_codes(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    options.validate_missing_columns(frame)
    for name, column in frame.items():
        shared = [] if is_id_name(str(name)) else options.missing
        texts = [*shared, *options.column_missing.get(name, ())]
        codes = {*texts, *map(as_answer, texts)}
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.remove_categories(codes & set(column.cat.categories))
        elif codes:
            frame[name] = column.mask(column.astype(object).isin(codes))
    return frame


def _warn_of_codes(columns: dict[str, pd.Series], options: ReadOptions) -> None:
    codes = {
        name: undeclared_code(column.dropna().unique())
        for name, column in columns.items()
        if column.dtype.kind in "if" and not is_id_name(name)
    }
    cases: list[dict[str, object]] = [{"name": name, "text": x} for name, x in codes.items() if x]
    warn_of("code", cases, options)


def _normalize_column(column: pd.Series) -> pd.Series:
    """These formats store whole numbers as floats, and missing text as blanks."""
    if column.dtype.kind == "f":
        whole = (column % 1 == 0).all() and (column.abs() < 2**53).all()
        return column.astype("int64") if whole else column
    if pd.api.types.infer_dtype(column) == "string":
        stripped = column.str.strip()
        return stripped.mask(stripped == "")
    return column


def _apply_labels(column: pd.Series, value_labels: Mapping[Any, str]) -> pd.Series:
    """A Categorical in the order of the codes; a code without a label stands for itself."""
    codes = sorted(column.dropna().unique(), key=lambda code: (isinstance(code, str), code))
    names = {code: value_labels.get(code) or format_cell(np.asarray(code).item()) for code in codes}
    order = [name for name in dict.fromkeys(names.values()) if name]
    return column.map({code: name for code, name in names.items() if name}).astype(
        pd.CategoricalDtype(order)
    )
