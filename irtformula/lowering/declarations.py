"""Applies what the user declares about columns: missing codes, valid codes and factors."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.levels import holds_numbers, is_numeral, label
from irtformula.data.missing_codes import find_missing_codes
from irtformula.data.tables import as_list, require_column
from irtformula.errors import DataError, Remedy, listing
from irtformula.lowering.specification import Specification
from irtformula.lowering.table import Memory

CodesByColumn = dict[str, list[float]]

MAX_FRACTIONAL_LEVELS = 20


def normalize_codes(codes: Any, parameter: str, data: pd.DataFrame) -> CodesByColumn | None:
    """Validate `missing_values` or `valid_values` against `data`, and convert it to plain JSON."""
    if codes is None:
        return None
    if not isinstance(codes, Mapping):
        raise DataError(
            f"{parameter} must map column names to numbers, as in {{'age': [999]}}; got {codes!r}."
        )
    normalized = {}
    for name, values in codes.items():
        require_column(data, name)
        labels = [label(value) for value in as_list(values)]
        if not all(map(_is_number, labels)):
            raise DataError(f"{parameter} must list numbers for '{name}'; got {values!r}.")
        normalized[str(name)] = [int(x) if x.is_integer() else x for x in map(float, labels)]
    return normalized or None


def apply_declarations(
    spec: Specification, table: pd.DataFrame, missing_values: CodesByColumn | None
) -> pd.DataFrame:
    """Return `table` with `missing_values` set to NaN and the columns of `factors()` converted."""
    table = table.copy(deep=False)
    for name, codes in (missing_values or {}).items():
        if name in table:
            table[name] = _mask_codes(table[name], codes)
    for declaration in spec.factors:
        name = declaration.column.name
        if name not in table or not holds_numbers(table[name]):
            continue
        values = table[name].dropna().unique().astype(float)
        if declaration.keeps_indicators and np.isin(values, (0, 1)).all():
            continue
        if len(values) > MAX_FRACTIONAL_LEVELS and (values != np.floor(values)).any():
            message = (
                f"'{name}' must hold group codes, but has {len(values):,} distinct values, some "
                "of them fractional. Bin it into groups, or choose another column."
            )
            raise DataError(declaration.column.span.annotate(message))
        table[name] = table[name].astype("category")
    return table


def validate_missing_codes(
    table: pd.DataFrame,
    missing_values: CodesByColumn | None,
    valid_values: CodesByColumn | None,
) -> None:
    """Raise `DataError` if a column of `table` holds a missing code that is not declared."""
    missing_values, valid_values = missing_values or {}, valid_values or {}
    for name, codes in missing_values.items():
        if conflicts := [code for code in codes if code in valid_values.get(name, ())]:
            raise DataError(
                f"{listing(conflicts)} of '{name}' is declared both missing and valid. Keep one."
            )
    undeclared = _find_undeclared_codes(table, valid_values)
    if undeclared:
        raise DataError(
            f"{_describe_codes(table, undeclared)} State whether it is missing or a real value.",
            Remedy("missing_values", _merge(missing_values, undeclared), "if it means no value"),
            Remedy("valid_values", _merge(valid_values, undeclared), "if it is a real value"),
        )


def store_ranges(table: pd.DataFrame, memory: Memory) -> None:
    """Store the range of each numeric covariate in `memory`, for `validate_new_rows`.

    The ends are rounded outwards, since a bank keeps them and must hold no person's value.
    """
    memory["ranges"] = {}
    for name in (name for name, is_numeric in memory.get("numeric", {}).items() if is_numeric):
        low, high = float(table[name].min()), float(table[name].max())
        if math.isfinite(high - low):
            unit = 10.0 ** math.floor(math.log10(high - low or 1))
            memory["ranges"][name] = [math.floor(low / unit) * unit, math.ceil(high / unit) * unit]


def validate_new_rows(
    table: pd.DataFrame, memory: Memory, valid_values: CodesByColumn | None
) -> None:
    """Raise `DataError` if new rows hold a missing code far outside the fitted range."""
    undeclared = {}
    for name, (low, high) in memory.get("ranges", {}).items():
        if name not in table or not holds_numbers(table[name]):
            continue
        values = np.union1d(_get_distinct_numbers(table[name]), [low, high])
        valid = (valid_values or {}).get(name, ())
        codes = [x for x in find_missing_codes(values) if not low <= x <= high and x not in valid]
        if codes:
            undeclared[name] = codes
    if undeclared:
        raise DataError(
            f"{_describe_codes(table, undeclared)} If it means no value, empty those cells. If it "
            "is a real value, build the model with it among the valid values."
        )


def _find_undeclared_codes(table: pd.DataFrame, valid_values: CodesByColumn) -> CodesByColumn:
    undeclared: CodesByColumn = {}
    for name in table:
        codes = find_missing_codes(_get_distinct_numbers(table[name]))
        if remaining := [code for code in codes if code not in valid_values.get(name, ())]:
            undeclared[name] = list(remaining)
    return undeclared


def _describe_codes(table: pd.DataFrame, undeclared: Mapping[str, list[Any]]) -> str:
    descriptions = []
    for name, codes in undeclared.items():
        row_count = _match_codes(table[name], codes).sum()
        descriptions.append(f"'{name}' has {' or '.join(map(str, codes))} in {row_count:,} rows")
    return f"{'; '.join(descriptions)}: a conventional missing code, far outside the other values."


def _merge(first: CodesByColumn, second: CodesByColumn) -> CodesByColumn:
    return {name: [*first.get(name, ()), *second.get(name, ())] for name in first | second}


def _is_number(text: str) -> bool:
    return is_numeral(text) and "," not in text


def _get_distinct_numbers(column: pd.Series) -> np.ndarray:
    """Return the distinct values as floats; none unless every value is a number or a numeral."""
    values = column.dropna().unique()
    if holds_numbers(column):
        return np.asarray(values, dtype=float)
    if not all(_is_number(label(value)) for value in values):
        return np.zeros(0)
    return np.unique([float(label(value)) for value in values])


def _match_codes(column: pd.Series, codes: list[float]) -> pd.Series:
    if holds_numbers(column):
        return column.isin(codes)
    labels = {value: label(value) for value in column.dropna().unique()}
    return column.isin(
        [x for x, text in labels.items() if _is_number(text) and float(text) in codes]
    )


def _mask_codes(column: pd.Series, codes: list[float]) -> pd.Series:
    is_missing = _match_codes(column, codes)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(list(column[is_missing].unique()))
    return column.mask(is_missing)
