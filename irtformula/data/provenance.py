"""What a long table records in `attrs` about the wide table that it was composed from.

Each record is one JSON string, because pandas deep-copies `attrs` in every operation.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.coding import Coding
from irtformula.data.identity import RowNumbering
from irtformula.data.joining import label_text
from irtformula.data.responses import to_json_value
from irtformula.data.tables import as_frame
from irtformula.errors import DataError, listing

CODING_KEY = "irtformula_coding"
PERSONS_KEY = "irtformula_persons"


@dataclass(frozen=True)
class PersonRecord:
    """What the long table's rows cannot show: row numbering, and persons without responses."""

    person: str
    """The name of the id column."""
    numbering: RowNumbering | None = None
    nonrespondents: dict[str, list[Any]] = field(default_factory=dict)
    """By column, the ids and covariates of the persons without responses."""
    indices: list[int] = field(default_factory=list)
    """Their indices among all persons."""
    digests: dict[str, str] = field(default_factory=dict)
    """By column, a digest of the other persons' values, which detects later edits."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> PersonRecord:
        numbering: Any = fields["numbering"] and RowNumbering(**fields["numbering"])
        return cls(**fields | {"numbering": numbering})

    def add_nonrespondents(self, persons: pd.DataFrame, has_responses: np.ndarray) -> PersonRecord:
        """`persons` has a row per person, with the id column and the covariates."""
        values = {
            str(name): [None if pd.isna(x) is True else to_json_value(x) for x in column.tolist()]
            for name, column in persons[~has_responses].items()
        }
        return replace(
            self,
            nonrespondents=values,
            indices=np.flatnonzero(~has_responses).tolist(),
            digests=_hash_by_person(persons[has_responses], self.person),
        )

    def align_with(self, table: pd.DataFrame, person: str) -> PersonRecord:
        """The part of the record that holds for this long table, whose id column is `person`.

        A table with other persons than the composed one is a selection, to which the persons
        without responses do not belong. Their values in an edited column are unknown.
        """
        stored = {person if x == self.person else x: x for x in self.nonrespondents}
        record = PersonRecord(person, self.numbering)
        if self.numbering and not _holds_row_numbers(table[person], self.numbering.row_count):
            record = PersonRecord(person)
        if not stored:
            return record
        persons = table.loc[~table[person].duplicated(), [x for x in stored if x in table]]
        actual = _hash_by_person(persons, person)
        digests = {x: y for x, y in actual.items() if y == self.digests.get(stored[x])}
        if person not in digests:
            return record
        values = {name: self.nonrespondents[stored[name]] for name in digests}
        return replace(record, nonrespondents=values, indices=self.indices, digests=digests)

    def insert_nonrespondents(self, persons: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """A table by person with the recorded persons added, and its old rows' new indices."""
        if not self.indices:
            return persons, np.arange(len(persons))
        added = pd.DataFrame({x: y for x, y in self.nonrespondents.items() if x in persons})
        is_added = np.zeros(len(persons) + len(added), dtype=bool)
        is_added[self.indices] = True
        order = np.argsort(np.concatenate([np.flatnonzero(~is_added), self.indices]))
        combined = pd.concat([persons, added], ignore_index=True)
        return combined.iloc[order].reset_index(drop=True), np.flatnonzero(~is_added)


def _holds_row_numbers(ids: pd.Series, row_count: int) -> bool:
    numbers = pd.to_numeric(pd.Series(np.asarray(ids.dropna().unique())), errors="coerce")
    return bool(numbers.between(1, row_count).all())


def _hash_by_person(persons: pd.DataFrame, person: str) -> dict[str, str]:
    """A digest of each column's (id, value) pairs, which does not depend on the row order."""
    ids = np.array([label_text(x) for x in persons[person].tolist()], dtype=object)
    digests = {}
    for name, column in persons.items():
        if name != person and pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
        else:
            values = np.array(["" if pd.isna(x) is True else label_text(x) for x in column], object)
        hashes = pd.util.hash_pandas_object(pd.DataFrame({0: ids, 1: values}), index=False)
        digests[str(name)] = f"{hashes.to_numpy().sum():x}"
    return digests


def read_codings(table: pd.DataFrame, response: str | None = None) -> list[Coding]:
    """The codings that the table records; with `response`, only those of that column."""
    codings = [Coding.from_dict(x) for x in json.loads(table.attrs.get(CODING_KEY, "[]"))]
    # A recorded column that is absent has been renamed.
    return [x for x in codings if response in (None, x.response) or x.response not in table]


def write_codings(table: pd.DataFrame, codings: Sequence[Coding]) -> None:
    table.attrs[CODING_KEY] = json.dumps([asdict(coding) for coding in codings])


def parse_person_record(table: pd.DataFrame) -> PersonRecord | None:
    """The record as it was written, which may no longer hold for the table."""
    text = table.attrs.get(PERSONS_KEY)
    return None if text is None else PersonRecord.from_dict(json.loads(text))


def read_person_record(table: pd.DataFrame, person: str) -> PersonRecord:
    """The record of a long table with the id column `person`; an empty one if it has none."""
    record = parse_person_record(table)
    # A recorded id column that is absent has been renamed.
    if not record or person not in table or (record.person != person and record.person in table):
        return PersonRecord(person)
    return record.align_with(table, person)


def write_person_record(table: pd.DataFrame, record: PersonRecord) -> None:
    table.attrs[PERSONS_KEY] = json.dumps(asdict(record))


def attach_coding(table: Any, *sources: pd.DataFrame) -> pd.DataFrame:
    """A copy of `table` that records the response coding of the tables it was made from.

    `merge`, `concat` and CSV files drop the `attrs` in which `compose` records its coding and the
    persons without responses. Attach them again, so that a fit stores them.

    Args:
        table: Responses that are already coded.
        sources: Results of `compose`, or `fit.data`. Several may cover different items.
    """
    if not sources or not all(CODING_KEY in getattr(source, "attrs", ()) for source in sources):
        raise DataError("Each source must be a table as compose returned it, or a fit's data.")
    codings: list[Coding] = []
    for coding in (coding for source in sources for coding in read_codings(source)):
        for earlier in codings:
            _validate_agreement(earlier, coding)
        codings.append(coding)
    result = as_frame(table).copy(deep=False)
    write_codings(result, codings)
    records = [record for source in sources if (record := parse_person_record(source))]
    if len(sources) == len(records) == 1:
        write_person_record(result, records[0])
    elif records and records[0].person in result:
        write_person_record(result, _merge_records(result, records))
    return result


def _validate_agreement(first: Coding, second: Coding) -> None:
    transforms, others = first.list_transforms(), second.list_transforms()
    conflicting = [
        item
        for item in pd.Index(first.items).intersection(second.items)
        if transforms.get(item) != others.get(item)
        or first.key.get(item) != second.key.get(item)
        or first.nonresponse != second.nonresponse
    ]
    if conflicting:
        raise DataError(
            f"The sources code the items {listing(conflicting)} differently, so no one coding "
            "applies to new answers. Attach only the source whose coding new answers will have."
        )


def _merge_records(table: pd.DataFrame, records: list[PersonRecord]) -> PersonRecord:
    """Persons without responses in any source come after the table's own persons."""
    person = records[0].person
    added = pd.concat([pd.DataFrame(record.nonrespondents) for record in records])
    if added.empty:
        return PersonRecord(person)
    own = table.loc[~table[person].duplicated(), [x for x in added if x in table]]
    persons = pd.concat([own, added[own.columns]], ignore_index=True).drop_duplicates(person)
    return PersonRecord(person).add_nonrespondents(persons, np.arange(len(persons)) < len(own))
