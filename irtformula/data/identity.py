"""Person identity: the ids of a table's rows, and the join of a second table to those persons.

Every function resolves persons here. A table's ids are its id column, or else an index that is
named or holds text, or else its row numbers from 1.
"""

import difflib
import hashlib
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from irtformula.data.audit import Audit
from irtformula.data.joining import label_text
from irtformula.data.vocabulary import is_id_name
from irtformula.errors import DataError, Remedy, listing

_PERSON = (
    "person|subject|subj|student|stud|pupil|participant|respondent|response|candidate|examinee|"
    "learner|child|patient|user|case|record|testtaker"
)
_IDENTIFIER = "id|identifier|code|name|no|nr|num|number|key"
# Matched against the name's letters alone, in lower case.
_ID_NAME = re.compile(
    rf"(?!response$)({_PERSON})({_IDENTIFIER})?|id({_PERSON})|.*(stuid|studentid)|"
    r"(full|first|last|sur)?name|email|[ups]id|uuid|identifier|nr|no|number|unnamed|index|row"
)
_MAX_ITEM_LEVELS = 10
"""A column with an id's name and more distinct values than this is not an item."""
_MIN_ROWS_FOR_CONTENT = 6
_MIN_ROWS_FOR_ANY_COLUMN = 50
_MAX_HASHED_COLUMNS = 30


def has_id_name(name: object) -> bool:
    """Whether a column name, such as `IDSTUD` or `Student Number`, denotes an identifier."""
    letters = re.sub("[^a-z]", "", str(name).casefold())
    is_numbered = str(name)[-1:].isdigit() and letters != "unnamed"
    return is_id_name(str(name)) or (not is_numbered and _ID_NAME.fullmatch(letters) is not None)


def find_id_columns(table: pd.DataFrame, excluded: Collection[str] = ()) -> list[str]:
    """The columns that probably identify persons, by name or by content; the likeliest first."""
    ranks = {}
    for index, (name, column) in enumerate(table.items()):
        if name in excluded:
            continue
        with suppress(TypeError):  # Unhashable cells are no ids.
            if has_id_name(name):
                distinct_count = column.nunique()
                if distinct_count == column.count() > 0:
                    ranks[name] = 0
                elif distinct_count > _MAX_ITEM_LEVELS:
                    ranks[name] = 2
            elif _holds_distinct_labels(column, is_first=index == 0):
                ranks[name] = 1
    return sorted(ranks, key=ranks.__getitem__)


def _holds_distinct_labels(column: pd.Series, is_first: bool) -> bool:
    if len(column) < _MIN_ROWS_FOR_CONTENT or not column.iloc[:_MIN_ROWS_FOR_ANY_COLUMN].is_unique:
        return False
    if column.hasnans or not column.is_unique:
        return False
    if not types.is_numeric_dtype(column):
        return types.infer_dtype(column) in ("string", "categorical")
    if (column % 1 != 0).any():
        return False
    is_consecutive = (column.diff().iloc[1:] == 1).all()
    return bool(is_first or is_consecutive or len(column) >= _MIN_ROWS_FOR_ANY_COLUMN)


@dataclass(frozen=True)
class RowNumbering:
    """Digests of a table whose persons are its row numbers, to recognise its row order later."""

    row_count: int
    index_digest: str
    column_digests: dict[str, list[str]]
    """By column: a digest that depends on the row order, and one that does not."""

    @classmethod
    def from_table(cls, table: pd.DataFrame, items: Collection[str] = ()) -> RowNumbering:
        item_set = set(items)
        names = sorted(table.columns, key=item_set.__contains__)[:_MAX_HASHED_COLUMNS]
        digests = {str(name): hash_column(table[name]) for name in names}
        return cls(len(table), _hash_index(table), {x: y for x, y in digests.items() if y})

    def compare_columns(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The columns of `table` that have the same row order, and those that are permuted."""
        aligned, permuted = [], []
        for name, (ordered, unordered) in self.column_digests.items():
            if name in table and (actual := hash_column(table[name])):
                if actual[0] == ordered:
                    aligned.append(name)
                elif actual[1] == unordered:
                    permuted.append(name)
        return aligned, permuted


def hash_column(column: pd.Series) -> list[str]:
    """An order-dependent and an order-independent digest; none for a constant column."""
    try:
        values = column.astype(float) if types.is_numeric_dtype(column) else column
        hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
    except TypeError:
        return []
    if (hashes == hashes[:1]).all():
        return []
    return [hashlib.sha256(hashes.tobytes()).hexdigest()[:16], f"{hashes.sum():x}"]


def _hash_index(table: pd.DataFrame) -> str:
    return "".join(hash_column(table.index.to_flat_index().to_series()))


def resolve_person_ids(
    table: pd.DataFrame, person: str, items: Collection[str], audit: Audit, name: str
) -> tuple[pd.DataFrame, RowNumbering | None]:
    """A wide table with the id column `person`, and its numbering if the ids are row numbers."""
    identified = _with_explicit_ids(table, person)
    if identified is not None:
        return identified, None
    item_set = set(items)
    by_folded = {str(x).casefold(): x for x in table.columns if x not in item_set}
    near = difflib.get_close_matches(person.casefold(), by_folded, n=1, cutoff=0.75)
    candidates = [by_folded[x] for x in near] or find_id_columns(table, item_set)
    remedies = [Remedy("person", x) for x in candidates[:1]]
    hint = f" If '{candidates[0]}' holds the ids, name it as the id column." if candidates else ""
    if near and person != "person":
        raise DataError(f"The {name} has no column '{person}'.{hint}", *remedies)
    sentence = f"There is no column '{person}', so persons are numbered by row, from 1."
    if candidates:
        audit.warn(sentence + hint, *remedies)
    else:
        audit.note(sentence)
    return _with_ids(table, person, _number_rows(table)), RowNumbering.from_table(table, item_set)


def _with_explicit_ids(table: pd.DataFrame, person: str) -> pd.DataFrame | None:
    index = table.index
    if person in table.columns:
        return table
    if person in index.names:
        return table.reset_index(person)
    if index.nlevels > 1:
        return None
    is_named = index.name is not None and (index.is_unique or has_id_name(index.name))
    if is_named or types.infer_dtype(index) == "string":
        return _with_ids(table, person, index)
    return None


def _with_ids(table: pd.DataFrame, person: str, ids: pd.Index) -> pd.DataFrame:
    result = pd.concat([pd.Series(ids, name=person), table.reset_index(drop=True)], axis=1)
    result.attrs = table.attrs
    return result


def _number_rows(table: pd.DataFrame) -> pd.Index:
    return pd.Index(np.arange(1, len(table) + 1))


def resolve_joined_ids(
    table: pd.DataFrame,
    person: str,
    labels: Sequence[str],
    numbering: RowNumbering | None,
    name: str,
) -> pd.DataFrame:
    """A table of person data with the id column `person`, in the ids of the responses.

    Args:
        table: The table to join.
        person: The name of the responses' id column.
        labels: The ids of the responses' persons as text, in order of first appearance.
        numbering: That of the responses' wide table, if `labels` are its row numbers.
        name: What error messages call `table`.

    Raises:
        DataError: The join can be read in more than one way.
    """
    identified = _with_explicit_ids(table, person)
    if identified is None and "person" in table.columns:
        identified = table.rename(columns={"person": person})
    if identified is not None:
        if numbering is not None:
            _validate_row_numbers(identified, person, numbering, name)
        return identified
    if numbering is None:
        ids = _infer_ids(table, list(labels))
        problem = "the responses have ids other than its row numbers"
    else:
        problem = _find_row_mismatch(table, numbering)
        ids = None if problem else _number_rows(table)
    if ids is None:
        raise DataError(
            f"The {name} has no column '{person}', and cannot be joined by row number because "
            f"{problem}. Give it a column or an index named '{person}' with the responses' ids."
        )
    return _with_ids(table, person, ids)


def _validate_row_numbers(
    table: pd.DataFrame, person: str, numbering: RowNumbering, name: str
) -> None:
    """Explicit ids can be joined to numbered persons only if they are those row numbers."""
    ids = [label_text(x) for x in table[person].dropna().unique()]
    numbers = [str(x) for x in range(1, numbering.row_count + 1)]
    foreign = pd.Index(ids).difference(numbers, sort=False)
    is_aligned = len(table) == numbering.row_count and numbering.compare_columns(table)[0]
    if len(foreign) or (is_aligned and ids != numbers):
        raise DataError(
            f"The responses have no id column, so their persons are the row numbers 1 to "
            f"{numbering.row_count:,}, but the {name} has other ids in '{person}': "
            f"{listing(foreign if len(foreign) else ids, 3)}. Give both tables the column "
            f"'{person}', since they are joined on it."
        )


def _find_row_mismatch(table: pd.DataFrame, numbering: RowNumbering) -> str:
    """Why the rows of `table` may not be those of the numbered table; empty if they are."""
    if len(table) != numbering.row_count:
        return f"it has {len(table):,} rows and the wide table has {numbering.row_count:,}"
    aligned, permuted = numbering.compare_columns(table)
    if aligned:
        return ""
    if permuted:
        return f"{listing(permuted, 3)} is in another row order than in the wide table"
    if id_columns := find_id_columns(table):
        return f"it has ids of its own in '{id_columns[0]}'"
    is_same_index = _hash_index(table) == numbering.index_digest
    if is_same_index or _has_default_index(table) or table.index.equals(_number_rows(table)):
        return ""
    return "its index differs from that of the wide table, so its rows may be in another order"


def _infer_ids(table: pd.DataFrame, labels: list[str]) -> pd.Index | None:
    """Ids for a table without any, where joining by position and by index cannot disagree."""
    index = [label_text(x) for x in table.index]
    numbers = [str(x) for x in range(1, len(table) + 1)]
    if _has_default_index(table):
        if labels == index:
            return table.index
        for name in find_id_columns(table):
            if [label_text(x) for x in table[name]] != labels:
                return None
        return _number_rows(table) if labels == numbers else None
    if set(index) == set(labels) and ("0" not in index or index == labels):
        return table.index
    # An index left over from filtering or shuffling a default index holds small numbers.
    small_numbers = {str(x) for x in range(2 * max(len(table), len(labels)))}
    is_foreign = small_numbers.isdisjoint(index) and small_numbers.isdisjoint(labels)
    return table.index if is_foreign else None


def _has_default_index(table: pd.DataFrame) -> bool:
    return table.index.equals(pd.RangeIndex(len(table)))
