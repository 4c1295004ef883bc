"""From a wide table, a row per person, to the long table that models take."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from irtformula.data.answers import Answer, Answers, as_answer, declared_levels
from irtformula.data.audit import AUDIT_KEY, Audit, counted
from irtformula.data.identity import (
    find_id_columns,
    has_id_name,
    resolve_joined_ids,
    resolve_person_ids,
)
from irtformula.data.joining import Ids, id_labels, joined_columns, keyed_table, rows_of
from irtformula.data.keys import read_key
from irtformula.data.marking import encode_responses, infer_coding
from irtformula.data.nonresponse import Nonresponse
from irtformula.data.provenance import PersonRecord, write_codings, write_person_record
from irtformula.data.ranges import select_columns
from irtformula.errors import DataError, Remedy, listing

Rule = Literal["wrong", "missing"]

# Two gigabytes of repeated values, as when half of a long test is left out of `items`.
_MOST_CARRIED_CELLS = 250_000_000
_WIDE = "wide table"
_MIN_ROWS_TO_DETECT_IDS = 6


def compose(
    wide: Any,
    items: str | Iterable[Any],
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    person_data: Any = None,
    item_data: Any = None,
    situation_data: Any = None,
    key: Any = None,
    reverse: str | Iterable[Any] = (),
    categories: Iterable[Any] | None = None,
    missing_codes: Any = (),
    not_administered_codes: Any = (),
    omitted_codes: Any = (),
    not_reached_codes: Any = (),
    omitted: Rule | None = None,
    not_reached: Rule | None = None,
    blanks: Rule | None = None,
    keep: str | Iterable[str] | None = None,
    repeated_persons: bool = False,
) -> pd.DataFrame:
    """Turn a wide table into a long one, a row per response, joined and scored.

    Rows come person by person, and items keep their order. What was left out or recoded is
    counted in `attrs["irtformula_audit"]`, which `Model.explain` prints. `attrs` also hold
    the coding and the persons without responses, which a fit of the table stores.

    Args:
        wide: A row per person and a column per item.
        items: The item columns: a list, a range such as "i1:i12", or a list with ranges.
        person: The id column. Without it, an index that is named or holds text gives the ids;
            otherwise persons are numbered by row, from 1.
        item: The name of the new item column, and of the key column of the item tables.
        response: The name of the new response column.
        person_data: Covariates with a row per person.
        item_data: Covariates with a row per item.
        situation_data: Covariates with a row per person and item.
        key: The right answers: a dict by item, a table (item, key) or a list in item order.
        reverse: Items whose scale runs the other way, named as in `items`.
        categories: Every valid answer, from lowest to highest; with a key, the options.
        missing_codes: Codes for a lost or unusable answer. Such cells are left out.
        not_administered_codes: Codes for an item that was not presented. Left out.
        omitted_codes: Codes for a skipped item; "" stands for an empty cell.
        not_reached_codes: Codes for an item that the person did not get to.
        omitted: Whether omitted items count as "wrong" or "missing".
        not_reached: The same for items not reached. Without codes of their own, these are
            the omitted items after a person's last answer.
        blanks: "wrong" scores empty cells as omitted and wrong. By default they are "missing".
        keep: The other columns of `wide` to carry along; by default all.
        repeated_persons: Allow several rows for one person, as with two occasions.
    """
    if len({person, item, response}) < 3:
        raise DataError("person, item and response must be three different column names.")
    audit = Audit()
    table = keyed_table(wide, [person], _WIDE)
    names = select_columns(items, list(table.columns), "items")
    if table.empty or not names:
        raise DataError("There is nothing to compose: the table has no rows, or items is empty.")
    if person in names:
        raise DataError(
            f"'{person}' is both an item and the name of the id column. Name the real id column "
            "with person=, or take this one out of items."
        )
    others = list(table.columns.difference([person, *names], sort=False))
    carried = others if keep is None else select_columns(keep, others, "keep")
    _refuse_id_items(table, names)
    if situation_data is not None and person not in table.columns:
        raise DataError(f"The {_WIDE} has no column '{person}'. situation_data is joined on it.")
    table, numbering = resolve_person_ids(table, person, names, audit, _WIDE)
    person_codes, person_labels = _person_ids(table, person, repeated_persons)
    if person_data is not None:
        person_data = keyed_table(person_data, [person], "person_data")
        person_data = resolve_joined_ids(
            person_data, person, list(person_labels), numbering, "person_data"
        )

    nonresponse = Nonresponse.declared(
        omitted,
        not_reached,
        blanks,
        missing_codes=missing_codes,
        not_administered_codes=not_administered_codes,
        omitted_codes=omitted_codes,
        not_reached_codes=not_reached_codes,
    )
    answers = Answers.of(table[names])
    nonresponse.validate_codes(answers)
    is_answered, is_wrong = nonresponse.classify(answers, audit)
    rows, item_indices = np.nonzero(is_answered | is_wrong)
    _check_size(len(rows), carried)
    coding = infer_coding(
        answers,
        is_answered,
        is_wrong,
        nonresponse=nonresponse,
        key=read_key(key, names, item, audit),
        reverse=select_columns(reverse, names, "reverse"),
        categories=_scale(categories, table[names], nonresponse),
        audit=audit,
    )
    responses = encode_responses(coding, answers, is_answered, is_wrong)
    persons = Ids(person_labels, person_codes[rows])
    tested = Ids(pd.Index(names, dtype=object), item_indices)
    _report_empty(persons, "person", audit)
    has_responses = np.bincount(persons.indices, minlength=len(person_labels)) > 0
    if not has_responses.all():
        audit.note("Persons without responses keep a row in the tables of persons and scores.")
    _report_empty(tested, "item", audit)

    item_column = pd.Categorical.from_codes(item_indices, names).remove_unused_categories()
    parts = {
        "responses": {**rows_of(table[[person]], rows), item: item_column, response: responses},
        _WIDE: rows_of(table[carried], rows),
    }
    for name, side, keys in (
        ("person_data", person_data, {person: persons}),
        ("item_data", item_data, {item: tested}),
        ("situation_data", situation_data, {person: persons, item: tested}),
    ):
        if side is not None:
            # An item table often describes a whole bank, of which these items are a part.
            parts[name] = joined_columns(side, keys, name, audit, may_hold_more=person not in keys)
    long = _assembled(parts)
    long.attrs[AUDIT_KEY] = [
        f"Composed {counted(len(long), 'response')} from a wide table of "
        f"{counted(len(table), 'row')} and {counted(len(names), 'item')}.",
        *audit.sentences,
    ]
    coding = replace(
        coding,
        response=response,
        other_columns=tuple(others),
        has_dropped_cells=len(rows) < answers.codes.size,
    )
    write_codings(long, [coding])
    record = PersonRecord(person, numbering)
    if not has_responses.all():
        by_person = table[[person, *carried]].iloc[np.unique(person_codes, return_index=True)[1]]
        if person_data is not None:
            joined_rows = id_labels(person_data, person, "person_data").get_indexer(person_labels)
            by_person = by_person.assign(**rows_of(person_data.drop(columns=person), joined_rows))
        record = record.add_nonrespondents(by_person, has_responses)
    write_person_record(long, record)
    return long


def _refuse_id_items(table: pd.DataFrame, items: list[str]) -> None:
    if len(table) >= _MIN_ROWS_TO_DETECT_IDS:
        for name in find_id_columns(table[[x for x in items if has_id_name(x)]]):
            raise DataError(
                f"'{name}' is among the items, but its name and values are those of an id column. "
                "Take it out of the items, or rename it if it is one.",
                Remedy("items", [x for x in items if x != name]),
            )


def _person_ids(table: pd.DataFrame, person: str, repeated: bool) -> tuple[np.ndarray, pd.Index]:
    labels = id_labels(table, person, _WIDE)
    if labels.has_duplicates and not repeated:
        raise DataError(
            f"The {_WIDE} has several rows for {person} "
            f"{listing(labels[labels.duplicated()].unique())}. Remove any duplicates.",
            Remedy("repeated_persons", True, "if the same people answered more than once"),
        )
    return pd.factorize(labels)


def _scale(categories: Any, columns: pd.DataFrame, gaps: Nonresponse) -> list[Answer] | None:
    """The declared categories, or those of a Categorical that all items share."""
    if categories is None:
        first, *rest = columns.dtypes
        if not isinstance(first, pd.CategoricalDtype) or any(dtype != first for dtype in rest):
            return None
        levels = [as_answer(level) for level in first.categories]
        levels = [level for level in levels if level not in gaps.all_codes]
        return levels if first.ordered and levels else None
    levels = declared_levels(categories)
    both = [level for level in levels if level in gaps.all_codes]
    if both:
        raise DataError(f"{listing(both)} cannot be both a category and a code for no answer.")
    return levels


def _check_size(responses: int, carried: list[str]) -> None:
    if not responses:
        raise DataError("The item columns hold no answers: every cell is empty or a missing code.")
    if responses * len(carried) > _MOST_CARRIED_CELLS:
        raise DataError(
            f"{counted(len(carried), 'column')} that are not items ({listing(carried, 4)}) would "
            f"be repeated on {responses:,} rows.",
            Remedy("keep", [], "with only the columns that the model needs"),
        )


def _report_empty(ids: Ids, noun: str, audit: Audit) -> None:
    empty = ids.labels[np.bincount(ids.indices, minlength=len(ids.labels)) == 0]
    if len(empty):
        audit.warn(f"Left out {counted(len(empty), noun)} with no response: {listing(empty)}.")


def _assembled(parts: dict[str, dict[str, Any]]) -> pd.DataFrame:
    sources: dict[str, str] = {}
    for source, part in parts.items():
        for column in part:
            if sources.setdefault(column, source) != source:
                keep = Remedy("keep", [x for x in parts[_WIDE] if x != column], "to drop it")
                raise DataError(
                    f"The column '{column}' would come from both the {sources[column]} and the "
                    f"{source}. Rename or drop one.",
                    *([keep] if column in parts[_WIDE] else []),
                )
    return pd.DataFrame({name: parts[source][name] for name, source in sources.items()}, copy=False)
