"""The distinct cells of a file, and what each could mean.

A file has far fewer spellings than cells, so a cell is held as its index in a dictionary, and
every question about text is asked once for all of it.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

EMPTY = 0
"""The index of the empty cell."""

ALWAYS_MISSING = ("", "<NA>", "#N/A", "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!")
# Among numbers these mean no value. Among labels they may be initials, Namibia or a word.
USUALLY_MISSING = (".", "NA", "N/A", "n/a", "NaN", "nan", "NULL")
# Not "-" or "None", which people also write for zero.
_MISSING_AMONG_NUMBERS = ("na", "null")
_GROUPING = {".": ",'’\u00a0\u202f", ",": ".'’\u00a0\u202f"}
_ID_NAME = re.compile(
    r"(?i:(person|item|subject|student|participant|respondent)[\W_]?(id|code|name|no|nr|number)?"
    r"|(.*[\W_])?id)|.*[a-z](ID|Id)"
)


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


class CellDictionary:
    """Each attribute is an array with an entry for each spelling."""

    def __init__(self, texts: pa.Array, stored: np.ndarray, missing: Collection[str]) -> None:
        """`stored` has the numbers that a workbook holds as such, and is NaN elsewhere."""
        self._texts = texts
        self.texts: np.ndarray = texts.to_numpy(zero_copy_only=False)
        self.values = {
            mark: np.where(np.isnan(stored), self._read(mark), stored) for mark in _GROUPING
        }
        """By decimal mark: the number, or NaN."""
        self.is_number = ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))
        self.is_declared_missing = self.among(missing)
        self.missing_numbers = pd.to_numeric(np.array(list(missing), object), errors="coerce")
        """The declared codes by value, since a program that writes -99.0 means -99."""
        gaps = self.among([*ALWAYS_MISSING, *USUALLY_MISSING, *_MISSING_AMONG_NUMBERS])
        self.is_word = ~(self.is_number | self.is_declared_missing | gaps)
        """Neither a number nor a way to write that there is none."""

    def among(self, texts: Collection[str]) -> np.ndarray:
        return np.array(pc.is_in(self._texts, pa.array(list(texts), self._texts.type)))

    def matching(self, pattern: str) -> np.ndarray:
        """The pattern is RE2's, and must match the whole text."""
        return np.array(pc.match_substring_regex(self._texts, f"^(?:{pattern})$"))

    def _read(self, mark: str) -> np.ndarray:
        grouping = f"[{_GROUPING[mark]}]"
        whole = rf"\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+"
        digits = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
        is_number = self.matching(rf"[-+−]?({digits}|[Ii]nf(inity)?)")
        plain = self._texts.filter(is_number)
        for old, new in (*((each, "") for each in _GROUPING[mark]), (mark, "."), ("−", "-")):
            plain = pc.replace_substring(plain, old, new)
        values = np.full(len(is_number), np.nan)
        values[is_number] = plain.to_numpy(zero_copy_only=False)
        return values
