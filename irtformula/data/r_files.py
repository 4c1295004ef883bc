"""Data frames and matrices in R's .rds and .RData files.

rdata parses the file. Only the selected table is converted, so that functions and fitted models
in the same workspace do not matter.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.compression import MAX_EXPANDED_BYTES, read_decompressed, validate_cell_count
from irtformula.data.headers import number_repeated_names
from irtformula.data.labelled import convert_columns
from irtformula.data.read_options import ReadOptions
from irtformula.data.workbooks import select_largest, validate_sheet_name
from irtformula.errors import DataError, Remedy

RObject = Any
"""A node of rdata's parse tree. The library is imported on use, since it loads xarray."""

ROW_NAME_COLUMN = "row_name"
_VECTOR_TYPES = ("LGL", "INT", "REAL", "STR")
_SECONDS_PER_UNIT = {"Date": 86_400, "POSIXct": 1}


def read_r_file(options: ReadOptions) -> pd.DataFrame:
    parsed = _parse(read_decompressed(options.path))
    converter = _Converter(options, parsed.extra.encoding)
    tables = dict(converter.find_tables(parsed.object, ""))
    if not tables:
        raise DataError("The file holds no data frame or matrix. Save the responses as one.")
    if "" in tables and options.sheet is not None:
        raise DataError("The file holds one table, which has no name.", Remedy("sheet", None))
    validate_sheet_name(list(tables), options, "table")
    sizes = {name: _count_cells(table) for name, table in tables.items()}
    frame = converter.convert_table(
        tables[options.sheet or select_largest(sizes, options, "table")]
    )
    return convert_columns(frame, converter.value_labels, options)


def _parse(content: bytes) -> Any:
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    element_count = 0

    def expand_sequence(constructor: Any, state: RObject) -> Any:
        """R stores 1:n as three numbers, whatever n is."""
        nonlocal element_count
        element_count += int(state.value[0])
        validate_cell_count(element_count, MAX_EXPANDED_BYTES // 8)
        return constructor(state)

    constructors = {
        name: partial(expand_sequence, constructor) if name.startswith(b"compact") else constructor
        for name, constructor in DEFAULT_ALTREP_MAP.items()
    }
    with warnings.catch_warnings(action="ignore"):  # about the extension; the content decides
        return parse_data(content, altrep_constructor_dict=constructors)


class _Converter:
    def __init__(self, options: ReadOptions, native_encoding: str | None) -> None:
        self.options = options
        self.encoding = options.encoding or native_encoding or "utf-8"
        self.value_labels: dict[str, dict[Any, str]] = {}

    def find_tables(self, node: RObject, name: str) -> Iterator[tuple[str, RObject]]:
        """Tables at the top level or in lists, named as in R: `data$responses`."""
        kind = node.info.type.name
        if kind == "LIST" and not name:  # the objects of an .RData file
            for key, child in _iterate_pairs(node):
                yield from self.find_tables(child, key)
        elif kind in _VECTOR_TYPES and len(self.get_attribute(node, "dim")) == 2:
            yield name, node
        elif kind == "VEC":
            classes = self.get_attribute(node, "class")
            if "data.frame" in classes:
                yield name, node
            elif not classes:
                keys = self.get_attribute(node, "names") or [""] * len(node.value)
                for number, (key, child) in enumerate(zip(keys, node.value, strict=True), 1):
                    yield from self.find_tables(child, f"{name}${key or number}".lstrip("$"))

    def convert_table(self, node: RObject) -> pd.DataFrame:
        if node.info.type.name == "VEC":
            texts = self.get_attribute(node, "names")
            row_names = _get_attributes(node).get("row.names")
            names = self._make_names(texts, len(node.value))
            columns = {
                name: self._convert_column(name, x)
                for name, x in zip(names, node.value, strict=True)
            }
        else:
            row_count, column_count = map(int, self.get_attribute(node, "dim"))
            dimnames = _get_attributes(node).get("dimnames")
            row_names, column_names = dimnames.value if dimnames else (None, None)
            names = self._make_names(self._convert_list(column_names), column_count)
            values = self._convert_vector(node)
            columns = {
                name: values.iloc[index * row_count : (index + 1) * row_count].array
                for index, name in enumerate(names)
            }
        frame = pd.DataFrame(columns)
        if frame.empty:
            raise DataError("The table has no rows or no columns.")
        if row_names and row_names.info.type.name == "STR" and ROW_NAME_COLUMN not in frame:
            frame.insert(0, ROW_NAME_COLUMN, self._convert_vector(row_names))
        return frame

    def get_attribute(self, node: RObject, name: str) -> list[Any]:
        return self._convert_list(_get_attributes(node).get(name))

    def _convert_list(self, node: RObject | None) -> list[Any]:
        if node is None or node.info.type.name not in _VECTOR_TYPES:
            return []
        return self._convert_vector(node).tolist()

    def _make_names(self, texts: list[Any], column_count: int) -> list[str]:
        texts = [text if isinstance(text, str) else "" for text in texts] or [""] * column_count
        return number_repeated_names(texts, range(1, column_count + 1))

    def _convert_column(self, name: str, node: RObject) -> pd.Series:
        shape = self.get_attribute(node, "dim")
        if node.info.type.name not in _VECTOR_TYPES or np.prod(shape[1:]) > 1:
            raise DataError(
                f"Column '{name}' is a list or a matrix. In R, remove it or split it into columns."
            )
        column, classes = self._convert_vector(node), self.get_attribute(node, "class")
        if "factor" in classes:
            levels = self.get_attribute(node, "levels")
            labels = column.map(dict(enumerate(levels, 1)))
            categories = pd.Index(levels).dropna().unique()
            return labels.astype(pd.CategoricalDtype(categories, "ordered" in classes))
        if "integer64" in classes:  # bit64 stores integers in the bits of doubles
            integers = pd.Series(np.asarray(node.value).view(np.int64), dtype="Int64")
            return integers.mask(integers == np.iinfo(np.int64).min)
        for class_name in _SECONDS_PER_UNIT.keys() & classes:
            return pd.to_datetime(column * _SECONDS_PER_UNIT[class_name], unit="s")
        # The attributes of haven, which reads SPSS and Stata files in R.
        if labels_node := _get_attributes(node).get("labels"):
            texts = self.get_attribute(labels_node, "names")
            self.value_labels[name] = dict(
                zip(self._convert_list(labels_node), texts, strict=False)
            )
        if not self.options.keep_missing_codes:
            if codes := self.get_attribute(node, "na_values"):
                column = column.mask(column.isin(codes))
            if bounds := self.get_attribute(node, "na_range"):
                column = column.mask(column.between(*bounds))
        return column

    def _convert_vector(self, node: RObject) -> pd.Series:
        """The elements of an atomic vector, without its attributes."""
        kind = node.info.type.name
        if kind == "STR":
            return pd.Series([self._decode(element) for element in node.value], dtype="str")
        values = pd.Series(np.ma.filled(node.value.astype(float), np.nan))
        if kind == "LGL":
            return values.astype("boolean" if values.hasnans else "bool")
        return values

    def _decode(self, node: RObject) -> str | None:
        from rdata.parser import CharFlags

        if node.value is None:
            return None
        flags = node.info.gp
        encoding = self.encoding
        if flags & (CharFlags.UTF8 | CharFlags.LATIN1):
            encoding = "utf-8" if flags & CharFlags.UTF8 else "latin-1"
        try:
            return str(node.value.decode(encoding))
        except UnicodeError, LookupError:
            raise DataError(
                f"The text is not {encoding}.",
                Remedy("encoding", "cp1252", "if it was saved on Windows in a Western language"),
            ) from None


def _get_attributes(node: RObject) -> dict[str, RObject]:
    return dict(_iterate_pairs(node.attributes))


def _iterate_pairs(node: RObject | None) -> Iterator[tuple[str, RObject]]:
    """The tagged elements of a pairlist."""
    while node is not None and node.info.type.name == "LIST":
        if node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            yield symbol.value.value.decode(errors="replace"), node.value[0]
        node = node.value[1]


def _count_cells(table: RObject) -> int:
    if table.info.type.name != "VEC":
        return len(table.value)
    return sum(len(x.value) for x in table.value if x.info.type.name in _VECTOR_TYPES)
