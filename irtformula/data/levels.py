"""Columns as numbers or as labels. A label is text, so 7, 7.0 and "7" name one level."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from irtformula.errors import DataError

_FRACTIONS = ("floating", "mixed-integer-float", "decimal")
_TIMES = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")
_NUMERAL = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def label(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def holds_numbers(column: pd.Series) -> bool:
    return types.is_numeric_dtype(column) and not types.is_bool_dtype(column)


def holds_booleans(column: pd.Series) -> bool:
    return types.infer_dtype(column, skipna=True) == "boolean"


def holds_times(column: pd.Series) -> bool:
    return types.infer_dtype(column, skipna=True) in _TIMES


def is_numeral(text: str) -> bool:
    return _NUMERAL.fullmatch(text) is not None


def tidy(column: pd.Series) -> pd.Series:
    """The column in a plain dtype: numbers held as Python objects become numbers, and so on."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype):
        column = _from_arrow(column)
    if column.dtype == np.float16:
        return column.astype(float)
    kind = types.infer_dtype(column, skipna=True)
    if kind == "complex" or (
        kind.startswith("mixed") and not all(map(types.is_scalar, column.to_numpy()))
    ):
        raise DataError(f"'{column.name}' must hold one real number or one label in each row.")
    if column.dtype != object:
        return column
    if kind == "integer":
        # Through floats, long ids would run together. Those beyond 64 bits stay labels.
        fits = all(abs(x) < 2**63 for x in (column.dropna().min(), column.dropna().max()))
        return column.astype("Int64") if fits else column
    if kind in _FRACTIONS:
        return pd.to_numeric(column)
    return column.astype("boolean") if kind == "boolean" else column


def _from_arrow(column: pd.Series) -> pd.Series:
    """Arrow's dictionaries become Categoricals, and its NaN counts as missing."""
    import pyarrow as pa

    plain = pa.chunked_array(pa.array(column)).to_pandas(integer_object_nulls=True)
    return plain.set_axis(column.index).rename(column.name)


def as_levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's level (-1 where missing) and the labels in order.

    A Categorical keeps its order and its unused levels. Numbers sort by value and text by code
    point.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, labels = column.cat.codes.to_numpy(), [label(x) for x in column.cat.categories]
        ordered = list(dict.fromkeys(labels))
    else:
        by_value = types.is_numeric_dtype(column)
        codes, values = pd.factorize(column, sort=by_value)
        labels = [label(value) for value in values]
        ordered = labels if by_value else sorted(set(labels))
    return recode(codes, labels, ordered), ordered


def recode(codes: np.ndarray, labels: list[Any], wanted: list[Any]) -> np.ndarray:
    """Codes into `labels` as codes into `wanted`, with -1 for those that are not there."""
    position = {each: index for index, each in enumerate(wanted)}
    return np.array([*(position.get(each, -1) for each in labels), -1], dtype=np.int32)[codes]


def used_labels(codes: np.ndarray, labels: list[Any]) -> list[Any]:
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    return [each for each, count in zip(labels, counts, strict=True) if count]
