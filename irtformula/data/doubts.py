"""What a column may hold by mistake. Nothing is rewritten on a suspicion: the user is told."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irtformula.data.missing_codes import find_missing_codes
from irtformula.data.read_options import ReadOptions
from irtformula.data.vocabulary import CellDictionary, is_id_name
from irtformula.errors import listing

# Fewer values than this may be an item's, whose codes for no answer are left to `compose`.
_MIN_CONTINUOUS_VALUES = 13
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
_WITH_UNIT = r"-?([$€£]\pZ?[\d.,]+|[\d.,]+\pZ?[%$€£])"
# By kind: the cause, and the purpose of each option that resolves it.
_WARNINGS = {
    "missing label": (
        "'{text}' was read as missing in the text columns {names}.",
        {"text": "if it is a label", "missing": "to confirm that it is missing"},
    ),
    "stray text": (
        "Columns {names} hold mostly numbers but were read as text: '{name}' has '{text}' in row "
        "{row}. Correct such cells.",
        {"missing": "if they mean no value", "text": "if the columns hold labels"},
    ),
    "similar labels": (
        "Columns {names} have labels that look alike but count as different: '{name}' has "
        "{one!a} and {other!a}. If they are the same, spell them alike.",
        {"text": "to confirm that they differ"},
    ),
    "units": (
        "Columns {names} were read as text, since their numbers have a unit: '{name}' has "
        "'{text}' in row {row}. Remove the units.",
        {"text": "if they are labels"},
    ),
    "dates": (
        "Columns {names} spell dates in several ways: '{name}' has '{one}' and '{other}'. Dates "
        "are read as text, so spell them alike.",
        {"text": "to keep them as they are"},
    ),
    "code": (
        "Columns {names} have values far from the rest: '{name}' has {text}.",
        {"missing": "if that stands for no value"},
    ),
    "rounded id": (
        "Columns {names} have ids that a spreadsheet has rounded, so that several may have become "
        "one: '{name}' has '{text}' in row {row}. Export the ids again, as text.",
        {"text": "to keep them as they are"},
    ),
    "blanked id": (
        "The missing codes also blanked ids in {names}: '{name}' had '{text}' in row {row}.",
        {"text": "to keep the ids"},
    ),
}


@dataclass(frozen=True)
class Column:
    """`cells` and `distinct` are indices into the dictionary."""

    name: str
    cells: np.ndarray
    distinct: np.ndarray
    rows: pd.Index

    @property
    def holds_ids(self) -> bool:
        return is_id_name(self.name)

    def having(self, quality: np.ndarray) -> np.ndarray:
        return self.distinct[quality[self.distinct]]

    def row_of(self, cell: int) -> int:
        return int(self.rows[(self.cells == cell).argmax()])


class DataQualityChecker:
    """Gathered over the columns, so that a wide file gives one warning and not hundreds."""

    def __init__(self, dictionary: CellDictionary, options: ReadOptions) -> None:
        self.dictionary, self.options = dictionary, options
        self.found: dict[str, list[dict[str, object]]] = defaultdict(list)
        self.is_date = dictionary.matching(_DATE)
        self.has_unit = dictionary.matching(_WITH_UNIT)
        self.is_rounded = dictionary.matching(r"\d[.,]\d+[eE]\+\d\d")
        self.is_blanked = np.isin(dictionary.values["."], dictionary.missing_numbers)

    def report(self) -> None:
        for kind, cases in self.found.items():
            warn_of(kind, cases, self.options)

    def check_numbers(self, column: Column, values: np.ndarray) -> None:
        if column.holds_ids:
            self._note_first("blanked id", column, column.having(self.is_blanked))
        elif code := undeclared_code(values):
            self._note("code", column, text=code)

    def check_gaps(self, column: Column, cells: np.ndarray) -> None:
        self._note_first("missing label", column, cells[self.dictionary.texts[cells] != "."])

    def check_stray_text(self, column: Column, present: np.ndarray, decimal: str | None) -> None:
        """A covariate with one typing slip would otherwise enter a model as a factor, unnoticed."""
        values, numbers = self.dictionary.values, present[self.dictionary.is_number[present]]
        if np.isin(column.cells, numbers).sum() * 2 > np.isin(column.cells, present).sum():
            usual = decimal or min(values, key=lambda mark: np.isnan(values[mark][numbers]).sum())
            self._note_first("stray text", column, present[np.isnan(values[usual][present])])
        elif (self.has_unit[present] | self.dictionary.is_number[present]).all():
            self._note_first("units", column, column.having(self.has_unit))

    def check_labels(self, column: Column, present: np.ndarray) -> None:
        """A no-break space, a capital or another way to write a date splits one level in two."""
        texts = self.dictionary.texts
        if column.holds_ids:
            self._note_first("rounded id", column, column.having(self.is_rounded))
            is_blanked = self.is_blanked[column.distinct] & ~np.isin(column.distinct, present)
            self._note_first("blanked id", column, column.distinct[is_blanked])
        dates = {_date_style(date): date for date in texts[present[self.is_date[present]]]}
        if len(dates) > 1:
            one, other, *_ = dates.values()
            self._note("dates", column, one=one, other=other)
        seen: dict[str, str] = {}
        for label in texts[present]:
            look = " ".join(unicodedata.normalize("NFKC", label).split())
            first = seen.setdefault(look.casefold(), label)
            if first != label:
                self._note("similar labels", column, one=first, other=label)
                return

    def _note_first(self, kind: str, column: Column, cells: np.ndarray) -> None:
        for cell in cells[:1]:
            self._note(kind, column, text=self.dictionary.texts[cell], row=column.row_of(cell))

    def _note(self, kind: str, column: Column, **details: object) -> None:
        self.found[kind].append({"name": column.name, **details})


def undeclared_code(values: np.ndarray) -> int | None:
    """A code for no value among a covariate's distinct numbers."""
    is_measured = len(values) >= _MIN_CONTINUOUS_VALUES or (values != np.floor(values)).any()
    return next(iter(find_missing_codes(values)), None) if is_measured else None


def warn_of(kind: str, cases: list[dict[str, object]], options: ReadOptions) -> None:
    """One warning for all columns, with the details of the first."""
    if cases:
        cause, purposes = _WARNINGS[kind]
        values = {"text": [case["name"] for case in cases], "missing": [cases[0].get("text")]}
        # Unlike -99, the code 99 may be a valid value of another column.
        if kind == "code" and not str(cases[0]["text"]).startswith("-"):
            values["missing"] = [{case["name"]: [case["text"]] for case in cases}]
        options.warn(
            cause.format(names=listing(values["text"]), **cases[0]),
            *(options.make_remedy(name, values[name], x) for name, x in purposes.items()),
        )


def _date_style(date: str) -> str:
    """The separators, and on which side the year stands."""
    return re.sub(r"\d", "", re.sub(r"\d{4}", "year", date))
