"""From the fields of the Data page to a `DataSpecification`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irtformula.app.data_tasks import TableSummary
from irtformula.app.fields import FIELDS
from irtformula.app.form import Form, parse_list
from irtformula.app.specification import DataSpecification, TableSpecification
from irtformula.data.answers import BLANK, Answer, as_answer
from irtformula.errors import DataError, Remedy

ROW_NUMBERS = ""
"""The value of the field `person` for a table without ids."""
_CODE_FIELDS = ("missing_codes", "omitted_codes")


class IdQuestionError(DataError):
    """Several columns might identify the persons, or one whose name does not say so."""


@dataclass(frozen=True)
class AnswerOrder:
    """How far the user has come in ordering the observed answers."""

    placed: list[Answer]
    unplaced: list[Answer]


def offer_roles(form: Form, table: TableSummary) -> None:
    columns, guess = table.preview.columns, table.guess
    form.suggest("layout", guess.layout)
    persons = {name: name for name in columns}
    person = guess.person
    # `compose` takes a column called `person` for the ids in any case.
    if form.get("layout") == "wide" and "person" not in columns:
        persons = {ROW_NUMBERS: "None: number the rows"} | persons
        if person is None and not guess.id_candidates:
            person = ROW_NUMBERS
    form.offer("person", persons, person)
    for name in ("item", "response", "first", "last"):
        form.offer(name, columns, getattr(guess, name))


def select_answer_columns(form: Form, table: TableSummary) -> list[str]:
    """Return the items of a wide table, or the response column of a long one."""
    columns = table.preview.columns
    if form.get("layout") == "long":
        return [_require_column(form, "response")]
    first, last = sorted(columns.index(_require_column(form, x)) for x in ("first", "last"))
    span = [name for name in columns[first : last + 1] if name != form.get("person")]
    form.offer("left_out", columns)
    form.offer("reverse", span)
    left_out = set(form.get("left_out"))
    return [name for name in span if name not in left_out]


def offer_answers(form: Form, counts: Mapping[Answer, int]) -> None:
    labels = {str(x): f"{x}  ({count:,}×)" for x, count in counts.items() if x != BLANK}
    for name in ("categories", *_CODE_FIELDS):
        form.offer(name, labels)


def find_answer_order(form: Form, counts: Mapping[Answer, int]) -> AnswerOrder:
    placed = _get_answers(form, "categories")
    code_fields = _CODE_FIELDS if form.get("layout") == "wide" else ()
    known = {BLANK, *placed, *(code for name in code_fields for code in _get_answers(form, name))}
    # A key ignores letter case.
    folded = {str(answer).casefold() for answer in known} if form.get("key") else set()
    unplaced = [x for x in counts if x not in known and str(x).casefold() not in folded]
    return AnswerOrder(placed, unplaced)


def build_data_specification(
    form: Form,
    tables: Mapping[str, TableSpecification],
    summaries: Mapping[str, TableSummary],
    main: TableSummary,
) -> DataSpecification:
    """`main` summarises the responses, and `summaries` all of `tables`."""
    common: dict[str, Any] = {
        "categories": _get_answers(form, "categories") or None,
        "has_pseudo_items": form.get("pseudo_items"),
    }
    if form.get("layout") == "long":
        person, item, response = (_require_column(form, x) for x in ("person", "item", "response"))
        form.validate_choices()
        if len({person, item, response}) < 3:
            raise DataError("Choose three different columns for person, item and response.")
        return DataSpecification(tables, person, item, response, **common)
    items, person = select_answer_columns(form, main), form.get("person")
    item = _choose_item_name(form, summaries, items)
    options = _build_compose_options(form, items, has_key_file="key" in tables)
    form.validate_choices()
    if person == ROW_NUMBERS and not form.has_value("person"):
        raise _build_id_question(main.guess.id_candidates)
    return DataSpecification(
        tables,
        person=person or "person",
        item=item,
        response="response",
        items=items,
        options=options,
        has_row_numbers=person == ROW_NUMBERS,
        **common,
    )


def _build_compose_options(form: Form, items: Sequence[str], has_key_file: bool) -> dict[str, Any]:
    options: dict[str, Any] = {name: _get_answers(form, name) for name in _CODE_FIELDS}
    # Without codes of their own, the skipped items are the empty cells.
    form.suggest("blanks", None if options["omitted_codes"] else form.get("omitted"))
    form.suggest("omitted", form.get("blanks"))
    blanks, omitted, not_reached = (form.get(x) for x in ("blanks", "omitted", "not_reached"))
    if not_reached and not options["omitted_codes"] and blanks == omitted == "missing":
        options["omitted_codes"] = [BLANK]
    options |= {
        "blanks": blanks if blanks == "wrong" else None,
        "omitted": omitted if options["omitted_codes"] or omitted != blanks else None,
        "not_reached": not_reached,
        "key": parse_list(form.get("key")),
        "reverse": [name for name in form.get("reverse") if name in items],
        "repeated_persons": form.get("repeated_persons"),
    }
    if options["key"] and has_key_file:
        raise DataError(
            "The key is both typed and given as a file.", Remedy("key", None, "to use the file")
        )
    # The model's columns are added when the formula is known.
    return {name: value for name, value in options.items() if value} | {"keep": []}


def _choose_item_name(form: Form, summaries: Mapping[str, TableSummary], items: list[str]) -> str:
    """Return the column by which the item table and the key name the items."""
    previews = [summaries[role].preview for role in ("item_data", "key") if role in summaries]
    if not previews:
        form.hidden.add("item_name")
        return "item"
    corner, columns = previews[0].corner, previews[0].columns
    matches = (name for name in corner.columns if corner[name].astype(str).isin(items).any())
    form.offer("item_name", columns, "item" if "item" in columns else next(matches, columns[0]))
    return form.get("item_name")


def _build_id_question(candidates: Sequence[str]) -> DataError:
    remedies = [Remedy("person", name) for name in (*candidates, ROW_NUMBERS)]
    cause = "Which column identifies the persons? Their scores are listed under it."
    return IdQuestionError(cause, *remedies)


def _require_column(form: Form, name: str) -> str:
    if column := form.get(name):
        return column
    form.validate_choices()
    raise DataError(f"Choose a column under “{FIELDS[name].label}”.")


def _get_answers(form: Form, name: str) -> list[Answer]:
    return [as_answer(value) for value in form.get(name)]
