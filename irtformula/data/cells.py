"""What a column of cells means: numbers, truth values or labels, and which are missing."""

import numpy as np
import pandas as pd

from irtformula.data.doubts import Column, DataQualityChecker
from irtformula.data.grid import RawTable
from irtformula.data.read_options import ReadOptions, validate_column_names
from irtformula.data.vocabulary import ALWAYS_MISSING, EMPTY, USUALLY_MISSING
from irtformula.errors import DataError, Remedy


def convert_cells(body: pd.DataFrame, table: RawTable, options: ReadOptions) -> pd.DataFrame:
    """Give each column of cells its type. The declared text columns stay as written."""
    validate_column_names(body, "text", options.text)
    options.validate_missing_columns(body)
    for name, codes in options.column_missing.items():
        is_code = table.dictionary.among(codes)
        numbers = pd.to_numeric(np.array(codes, object), errors="coerce")
        for values in table.dictionary.values.values():
            is_code |= np.isin(values, numbers)
        body[name] = body[name].mask(is_code[body[name]], EMPTY)
    converter = _ColumnConverter(table, options)
    columns = [
        Column(name, cells, pd.unique(cells), body.index)
        for name, cells in zip(body.columns, np.ascontiguousarray(body.to_numpy().T), strict=True)
    ]
    possible = [converter.find_decimal_marks(column) for column in columns]
    proven = {marks for marks in possible if len(marks) == 1}
    values = {
        column.name: converter.convert_numbers(column, marks, proven)
        if marks
        else converter.convert_labels(column)
        for column, marks in zip(columns, possible, strict=True)
    }
    converter.checker.report()
    return pd.DataFrame(values)


class _ColumnConverter:
    def __init__(self, table: RawTable, options: ReadOptions) -> None:
        self.dictionary = dictionary = table.dictionary
        self.separator, self.options = table.separator, options
        self.checker = DataQualityChecker(dictionary, options)
        self.has_value = dictionary.is_number & ~dictionary.is_declared_missing
        self.is_missing = dictionary.among(ALWAYS_MISSING) | dictionary.is_declared_missing
        self.may_be_missing = dictionary.among(USUALLY_MISSING)
        self.is_true, self.is_false = map(dictionary.matching, ("(?i)true", "(?i)false"))
        self.is_whole = dictionary.matching(r"-?\d+(\.0+)?")
        # Leading zeros, or more digits than a float holds: a number would lose part of the label.
        self.is_long = dictionary.matching(r"\d{16,}")
        self.is_code = self.is_long | dictionary.matching(r"0\d+")

    def find_decimal_marks(self, column: Column) -> str:
        """The decimal marks under which the whole column is numeric."""
        numbers = column.having(self.has_value)
        # Fixed-width files pad numbers with zeros. Only a column of distinct values may be ids.
        is_padded = bool(self.options.widths) and len(column.distinct) < len(column.cells)
        is_code = self.is_long if is_padded and not column.holds_ids else self.is_code
        if (
            column.name in self.options.text
            or self.dictionary.is_word[column.distinct].any()
            or is_code[numbers].any()
            # Items 1.1 and 1.10 differ, and person 2E10 is not twenty billion.
            or (column.holds_ids and not self.is_whole[numbers].all())
        ):
            return ""
        marks, values = self.options.decimal or ".,", self.dictionary.values
        return "".join(mark for mark in marks if not np.isnan(values[mark][numbers]).any())

    def convert_numbers(self, column: Column, marks: str, proven: set[str]) -> np.ndarray:
        values = self.dictionary.values[self._select_decimal_mark(column, marks, proven)]
        numbers = np.where(self.has_value[column.cells], values[column.cells], np.nan)
        numbers[np.isin(numbers, self.dictionary.missing_numbers)] = np.nan
        self.checker.check_numbers(column, pd.unique(numbers[~np.isnan(numbers)]))
        whole = np.all(np.abs(numbers) < 2**53) and np.all(numbers == np.floor(numbers))
        return numbers.astype(np.int64) if whole else numbers

    def _select_decimal_mark(self, column: Column, marks: str, proven: set[str]) -> str:
        """Settle values such as 1,234 from the separator and the other columns, or refuse them."""
        texts, separator = self.dictionary.texts, self.separator
        point, comma = (self.dictionary.values[mark] for mark in ".,")
        numbers = column.having(self.has_value)
        if marks == "," and separator in (",", None) and not self.options.decimal:
            self.options.warn(
                f"'{texts[numbers[np.isnan(point[numbers])][0]]}' in column '{column.name}' was "
                "read with a decimal comma.",
                Remedy("decimal", ",", "to confirm that it is a number"),
                self.options.make_remedy("text", [column.name], "if it is a list"),
            )
        ambiguous = numbers[point[numbers] != comma[numbers]]
        if len(marks) == 1 or not len(ambiguous):
            return marks[0]
        cell = ambiguous[0]
        if "." in texts[cell] and separator == ",":
            return "."
        if len(proven) == 1:
            return next(iter(proven))
        if "." in texts[cell] and separator != ";" and not proven:
            return "."
        raise DataError(
            f"'{texts[cell]}' in column '{column.name}', row {column.row_of(cell)}, could be "
            f"{point[cell]:g} or {comma[cell]:g}.",
            Remedy("decimal", ".", "for the first"),
            Remedy("decimal", ",", "for the second"),
        )

    def convert_labels(self, column: Column) -> pd.Series:
        if column.name in self.options.text:
            return self._get_texts(column, column.cells == EMPTY)
        gaps, present = (
            self.is_missing[column.cells],
            column.distinct[~self.is_missing[column.distinct]],
        )
        if not column.holds_ids:
            is_unsure = self.may_be_missing[present]
            unsure, present = present[is_unsure], present[~is_unsure]
            gaps |= self.may_be_missing[column.cells]
            if len(present) and (self.is_true[present] | self.is_false[present]).all():
                truths = pd.Series(self.is_true[column.cells])
                return truths.astype("boolean").mask(gaps) if gaps.any() else truths
            self.checker.check_gaps(column, unsure)
            self.checker.check_stray_text(column, present, self.options.decimal)
        self.checker.check_labels(column, present)
        return self._get_texts(column, gaps)

    def _get_texts(self, column: Column, gaps: np.ndarray) -> pd.Series:
        texts = np.where(gaps, np.nan, self.dictionary.texts[column.cells])
        return pd.Series(texts, dtype=object).infer_objects()
