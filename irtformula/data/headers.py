"""Whether the first rows of a table are names or data.

One rule decides both: a cell is compared with the column below it. A header has cells that their
columns would not produce, and a row of data has none.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from irtformula.data.vocabulary import EMPTY, CellDictionary, is_id_name

MAX_SUBHEADER_ROWS = 3
_MAX_SAMPLE_ROWS = 500
_MIN_NUMBER_PROPORTION = 0.75
# The proportion of values that occur once estimates the probability of a new one (Good, 1953).
_MAX_SINGLETON_PROPORTION = 0.1
_MIN_REGULAR_ROWS = 3
_MIN_DECISIVE_COLUMNS = 3


class RowKind(Enum):
    HEADER = auto()
    DATA = auto()
    UNCERTAIN = auto()


@dataclass(frozen=True)
class CellEvidence:
    """Boolean arrays of shape (row_count, column_count), for the rows that are compared."""

    is_typical: np.ndarray
    """The cell is a number or a missing value, recurs in its column, or has its pattern."""
    is_foreign: np.ndarray
    """The cell is a word found nowhere below, in a column that is unlikely to have a new one."""
    is_numeric_column: np.ndarray


def classify_first_row(row: np.ndarray, body: np.ndarray, dictionary: CellDictionary) -> RowKind:
    """Whether `row` names the columns of `body`, or is one more row of it."""
    if _starts_with_id_name(row, body, dictionary):
        return RowKind.HEADER
    evidence = _compare_with_columns(row[None], body, dictionary)
    is_typical, is_foreign = evidence.is_typical[0], evidence.is_foreign[0]
    names_above_numbers = np.unique(row[is_foreign & evidence.is_numeric_column])
    if is_foreign.sum() > is_typical.sum() or len(names_above_numbers) >= _MIN_DECISIVE_COLUMNS:
        return RowKind.HEADER
    if _has_item_numbers(row, body, dictionary):
        return RowKind.HEADER if is_foreign.any() else RowKind.UNCERTAIN
    return RowKind.DATA if is_typical.any() else RowKind.UNCERTAIN


def find_subheaders(body: pd.DataFrame, dictionary: CellDictionary) -> np.ndarray:
    """Which rows of `body` are further header rows, such as units or question texts."""
    is_subheader = np.zeros(len(body), dtype=bool)
    depth = min(MAX_SUBHEADER_ROWS, len(body) - 2)
    if depth < 1 or body.empty:
        return is_subheader
    cells = body.to_numpy()
    evidence = _compare_with_columns(cells[:depth], cells[depth:], dictionary)
    foreign_counts = evidence.is_foreign.sum(axis=1)
    is_id_column = np.array([is_id_name(name) for name in body.columns])
    is_id_column[0] |= not is_id_column.any()
    is_candidate = foreign_counts > 2 * evidence.is_typical.sum(axis=1)
    is_candidate &= foreign_counts >= np.minimum(2, (cells[:depth] != EMPTY).sum(axis=1))
    # A row with a regular id is a person, whatever the answers are.
    is_candidate &= ~evidence.is_typical[:, is_id_column].any(axis=1)
    is_subheader[:depth] = is_candidate
    return is_subheader


def number_repeated_names(texts: Collection[str], numbers: Iterable[int]) -> list[str]:
    """Append its column number to every name that is empty or repeated.

    No column keeps a repeated name, so a formula cannot select one of them by accident.
    """
    counts = Counter(texts)
    names = []
    for text, number in zip(texts, numbers, strict=True):
        name = text
        while not name or counts[name] > (name == text):
            name = f"{name or 'column'}_{number}"
        names.append(name)
    return names


def _compare_with_columns(
    rows: np.ndarray, body: np.ndarray, dictionary: CellDictionary
) -> CellEvidence:
    is_word = dictionary.is_word & ~dictionary.matching("(?i)true|false")
    is_value = dictionary.is_number | dictionary.is_word
    sample = np.sort(body[:: -(-len(body) // _MAX_SAMPLE_ROWS)], axis=0)
    value_counts = is_value[sample].sum(axis=0)
    number_counts = value_counts - is_word[sample].sum(axis=0)
    is_numeric = (value_counts > 0) & (number_counts >= _MIN_NUMBER_PROPORTION * value_counts)

    is_new = np.diff(sample, axis=0, prepend=-1, append=-1) != 0
    singleton_counts = (is_new[:-1] & is_new[1:] & is_value[sample]).sum(axis=0)
    is_categorical = singleton_counts <= _MAX_SINGLETON_PROPORTION * value_counts

    patterns = _encode_patterns(np.concatenate([rows, sample]), is_word, dictionary)
    row_patterns, sample_patterns = patterns[: len(rows)], patterns[len(rows) :]
    is_uniform = (sample_patterns == sample_patterns.max(axis=0)).sum(axis=0) == value_counts
    is_regular = is_numeric | ((is_categorical | is_uniform) & (value_counts >= _MIN_REGULAR_ROWS))
    match_counts = (row_patterns[:, None] == sample_patterns).sum(axis=1)
    has_digit = dictionary.matching(r"(?s).*\d.*")[rows]
    has_pattern = (2 * match_counts > value_counts) & (has_digit | (is_uniform & is_regular))

    occurs = np.zeros(len(is_word), dtype=bool)
    occurs[body] = True
    recurs = np.array([(body == row).any(axis=0) for row in rows])
    return CellEvidence(
        is_typical=(rows != EMPTY) & (~is_word[rows] | recurs | has_pattern),
        is_foreign=is_word[rows] & ~occurs[rows] & is_regular & (match_counts == 0),
        is_numeric_column=is_numeric,
    )


def _encode_patterns(
    cells: np.ndarray, is_word: np.ndarray, dictionary: CellDictionary
) -> np.ndarray:
    """Equal codes for words such as p7 and p12, or ABCD and DCBA; -1 for other cells."""
    words = np.unique(cells[is_word[cells]])
    patterns = [
        re.sub(r"\d+", "9", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", text)))
        for text in dictionary.texts[words]
    ]
    codes = np.full(len(is_word), -1)
    codes[words] = pd.factorize(np.array(patterns, dtype=object))[0]
    return codes[cells]


def _starts_with_id_name(row: np.ndarray, body: np.ndarray, dictionary: CellDictionary) -> bool:
    return is_id_name(dictionary.texts[row[0]]) and row[0] not in body[:, 0]


def _has_item_numbers(row: np.ndarray, body: np.ndarray, dictionary: CellDictionary) -> bool:
    """Whether the row has distinct integers, most of them outside the range of the data below."""
    is_number = dictionary.is_number[row]
    cells = row[is_number]
    if len(set(cells)) < max(len(cells), _MIN_DECISIVE_COLUMNS):
        return False
    if not all(text.isdigit() for text in dictionary.texts[cells]):
        return False
    values = dictionary.values["."]
    numbers, below = values[cells], values[pd.unique(body[:, is_number].ravel())]
    low, high = np.nanmin(below, initial=np.inf), np.nanmax(below, initial=-np.inf)
    return bool(((numbers < low) | (numbers > high)).mean() > 0.5)
