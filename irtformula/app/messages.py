"""Errors and warnings in the terms of the app: each remedy names its field, and has a button."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from htmltools import Tag, TagChild, tags

from irtformula.app.components import render_alert, render_button
from irtformula.app.data_choices import ROW_NUMBERS
from irtformula.app.fields import FIELDS, READ_FIELDS
from irtformula.app.form import StaleChoiceError, format_codes
from irtformula.app.reading_choices import format_text_option
from irtformula.app.score_choices import NEW_RESPONSES
from irtformula.app.specification import RESPONSES
from irtformula.app.steps import Message
from irtformula.app.terminology import translate_terms
from irtformula.data.tables import as_list
from irtformula.errors import Error, Remedy

_CARETS = re.compile(r"[\s|]*\^+\s*")
_OTHER_FIELDS = {"items": "left_out"}
"""Parameters whose value no field holds, and the field that governs each."""
_MAX_NAMED_VALUES = 8


@dataclass(frozen=True)
class FieldChange:
    """A remedy as the fields understand it."""

    name: str
    value: Any
    """None clears the field."""
    needs_user: bool = False
    """Only the user can tell the value, so the button shows the field."""


def translate_remedy(remedy: Remedy, role: str = "", prefix: str = "") -> FieldChange | None:
    """Return None if no field corresponds to the remedy.

    `role` is that of the table being read. A field whose name has `prefix` is preferred.
    """
    parameter, value = remedy.parameter, remedy.value
    if prefix and parameter == "missing_codes":  # new responses are scored without `compose`
        parameter = "missing"
    if parameter in READ_FIELDS:
        name = f"{role or (NEW_RESPONSES if prefix else RESPONSES)}.{parameter}"
    elif parameter in _OTHER_FIELDS and not prefix:
        return FieldChange(_OTHER_FIELDS[parameter], None, needs_user=True)
    else:
        name = prefix + parameter
    if name not in FIELDS:
        return None
    field = FIELDS[name]
    if value is None:
        return FieldChange(name, None)
    # The library lists the answers that it found, and cannot know their order.
    if parameter == "categories" or any(x is ... for x in as_list(value)):
        return FieldChange(name, None, needs_user=True)
    match field.kind:
        case "checkbox":
            return FieldChange(name, bool(value))
        case "list" if isinstance(value, bool):
            return FieldChange(name, None, needs_user=value)
        case "list":
            entries = [value] if isinstance(value, Mapping) else as_list(value)
            lists = (format_codes(x) if isinstance(x, Mapping) else [str(x)] for x in entries)
            return FieldChange(name, list(chain.from_iterable(lists)))
        case "select" | "radio":
            is_known = not field.options or str(value) in field.options
            return FieldChange(name, str(value)) if is_known else None
    return FieldChange(name, format_text_option(parameter, value) or None)


def render_error(error: Error, prefix: str = "", kind: str = "danger") -> Tag:
    content = _render_message(Message.from_exception(error), prefix)
    if isinstance(error, StaleChoiceError):
        content.append(render_button("Clear these choices", "clear_stale_choices"))
    return render_alert(kind, *content)


def render_warnings(messages: Iterable[Message | str], prefix: str = "") -> Tag | None:
    blocks = [
        tags.div(*_render_message(x if isinstance(x, Message) else Message(x), prefix))
        for x in messages
    ]
    return render_alert("warning", *blocks) if blocks else None


def render_text(text: str) -> list[TagChild]:
    """Prose wraps, but a line and the carets under it keep their columns."""
    lines = text.split("\n")
    blocks: list[TagChild] = []
    for index, line in enumerate(lines):
        if index and _CARETS.fullmatch(line):
            blocks[-1] = tags.pre(f"{lines[index - 1]}\n{line}")
        else:
            blocks.append(tags.div(translate_terms(line), class_="line"))
    return blocks


def render_field_link(name: str, label: str = "Show the field") -> Tag:
    return tags.button(label, type="button", class_="btn btn-sm secondary", data_reveal=name)


def _render_message(message: Message, prefix: str) -> list[TagChild]:
    remedies = [_render_remedy(remedy, message.role, prefix) for remedy in message.remedies]
    return [*render_text(message.cause), *remedies]


def _render_remedy(remedy: Remedy, role: str, prefix: str) -> Tag | None:
    purpose = f" {remedy.purpose}" if remedy.purpose else ""
    if remedy.parameter == "link":
        statement = tags.code(f"family(bernoulli, link = {remedy.value})")
        return tags.div("Add a line such as ", statement, f" to the formula{purpose}.")
    if remedy.parameter == "family":
        statement = tags.code(f"family({remedy.value})")
        return tags.div("Pick another model, or type ", statement, f" in the formula{purpose}.")
    if (change := translate_remedy(remedy, role, prefix)) is None:
        return None
    field = FIELDS[change.name]
    if change.needs_user:
        button, text = render_field_link(change.name), f"Fill in “{field.label}”"
    else:
        button = render_button("Apply", "apply_remedy", change.name, change.value, bool(role))
        if change.value in (None, False, []):
            text = f"Clear “{field.label}”"
        elif change.value is True:
            text = f"Tick “{field.label}”"
        else:
            text = f"Set “{field.label}” to {_format_value(change)}"
    return tags.div(button, tags.span(f"{text}{purpose}."), class_="remedy")


def _format_value(change: FieldChange) -> str:
    if isinstance(change.value, list):
        values = change.value
        return ", ".join(values[:_MAX_NAMED_VALUES]) + ", …" * (len(values) > _MAX_NAMED_VALUES)
    if change.name == "person" and change.value == ROW_NUMBERS:
        return "none, and number the rows"
    return FIELDS[change.name].options.get(change.value, change.value)
