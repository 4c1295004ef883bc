"""Carries a composed table's coding and person record into a model's memory, and back."""

from dataclasses import asdict

import pandas as pd

from irtformula.data.coding import Coding
from irtformula.data.provenance import (
    PersonRecord,
    parse_person_record,
    read_codings,
    read_person_record,
    write_codings,
    write_person_record,
)
from irtformula.ir.model import ModelIR
from irtformula.lowering.table import Memory

CODING, PERSONS = "coding", "persons"
"""Keys of the memory."""
MODEL_TABLE_KEY = "irtformula_model_table"
"""The key in `attrs` of a model's own table, and of responses simulated from it."""


def store_provenance(
    model: ModelIR, table: pd.DataFrame, selected: pd.DataFrame, memory: Memory
) -> None:
    """Store the records of the user's `table`, of which `selected` has the model's columns."""
    if model.item and (codings := read_codings(table, model.response)):
        memory[CODING] = {"parts": [asdict(x) | {"response": model.response} for x in codings]}
    if model.person:
        columns = table.loc[:, table.columns.isin([*selected.columns, _get_id_column(table)])]
        record = read_person_record(columns, model.person)
        if record.numbering or record.indices:
            memory[PERSONS] = asdict(record)


def _get_id_column(table: pd.DataFrame) -> str | None:
    record = parse_person_record(table)
    return record.person if record else None


def mark_table(selected: pd.DataFrame, memory: Memory) -> None:
    """Set the `attrs` of the model's own table, so that it is never taken for raw answers."""
    selected.attrs = {MODEL_TABLE_KEY: True}
    if CODING in memory:
        write_codings(selected, get_codings(memory))
    if PERSONS in memory:
        write_person_record(selected, PersonRecord.from_dict(memory[PERSONS]))


def get_codings(memory: Memory) -> list[Coding]:
    """The stored codings: none for a table that was not composed, or that lost its `attrs`."""
    return [Coding.from_dict(x) for x in memory.get(CODING, {}).get("parts", ())]


def get_person_record(memory: Memory, person: str) -> PersonRecord:
    return PersonRecord.from_dict(memory[PERSONS]) if PERSONS in memory else PersonRecord(person)
