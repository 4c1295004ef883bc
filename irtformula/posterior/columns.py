"""A column of data as an array of numbers and plain JSON, and back."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from irtformula.data import levels

_EXACT_IN_FLOAT = 2**53


def encode_column(column: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """The numbers, and what it takes to read them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, labels = levels.as_levels(column)
        declared = column.cat.categories
        values = declared.tolist() if declared.dtype.kind in "biuf" else labels
        return codes, {"kind": "categorical", "values": values, "ordered": bool(column.cat.ordered)}
    if levels.holds_booleans(column):
        return column.to_numpy(float, na_value=np.nan), {"kind": "boolean"}
    if not levels.holds_numbers(column):
        codes, labels = levels.as_levels(column)
        return codes, {"kind": "text", "values": labels}
    if types.is_integer_dtype(column) and not column.hasnans:
        is_unsigned = types.is_unsigned_integer_dtype(column)
        return column.to_numpy(np.uint64 if is_unsigned else np.int64), {"kind": "number"}
    if types.is_integer_dtype(column) and (column.abs() > _EXACT_IN_FLOAT).any():
        # Long ids with gaps would run together as floats.
        codes, labels = levels.as_levels(column)
        return codes, {"kind": "integer", "values": list(map(int, labels))}
    is_single = getattr(column.dtype, "itemsize", 8) == 4 and types.is_float_dtype(column)
    return column.to_numpy(np.float32 if is_single else float, na_value=np.nan), {"kind": "number"}


def decode_column(numbers: np.ndarray, description: dict[str, Any]) -> Any:
    match description["kind"]:
        case "categorical":
            return pd.Categorical.from_codes(numbers, description["values"], description["ordered"])
        case "text":
            # The code of a missing value is -1.
            return np.array([*description["values"], None], dtype=object)[numbers]
        case "integer":
            values = description["values"]
            dtype = "UInt64" if max(values) > np.iinfo(np.int64).max else "Int64"
            return pd.array(values, dtype=dtype).take(numbers, allow_fill=True)
        case "boolean":
            has_gaps = np.isnan(numbers).any()
            return pd.array(numbers, dtype="boolean") if has_gaps else numbers.astype(bool)
    return numbers
