"""Pieces of the pages. Whatever they are given is shown as text.

Controls carry `data-field` or `data-action`, by which static/app.js reports the user's input.
Shiny's own inputs would also report the server's updates, and so turn guesses into choices.
"""

import json
from collections.abc import Iterable
from html import escape
from typing import Any
from urllib.parse import quote

import pandas as pd
from htmltools import Tag, TagAttrs, TagChild, TagList, tags
from shiny import ui

from irtformula.app.fields import FIELDS, READ_FIELDS
from irtformula.data.reading import EXTENSIONS

_SMALL_BUTTON = "btn btn-sm secondary"


def render_field(name: str, show_label: bool = True) -> Tag:
    """Render the controls of a field. Values and data-dependent options come from the server."""
    field = FIELDS[name]
    label: TagAttrs = {"aria-label": field.label}
    options = [tags.option(text, value=value) for value, text in field.options.items()]
    control: TagChild
    match field.kind:
        case "checkbox":
            control = tags.label(tags.input(type="checkbox"), field.label, class_="check")
            show_label = False
        case "select":
            control = tags.select(label, options, class_="form-select")
        case "radio":
            control = tags.div(label, role="radiogroup", data_options=json.dumps(field.options))
        case "textarea":
            control = tags.textarea(label, rows=7, spellcheck="false", class_="form-control")
        case "list":
            entry = tags.input(
                {"aria-label": f"Type a value for: {field.label}"},
                placeholder=field.placeholder or "Or type one",
                class_="form-control",
            )
            control = TagList(
                tags.ol(class_="chips ordered" if field.is_ordered else "chips"),
                tags.div(
                    tags.select(label, class_="form-select", data_prompt="Add…"),
                    entry if field.accepts_text else None,
                    class_="adder",
                ),
            )
        case _:
            control = tags.input(label, placeholder=field.placeholder, class_="form-control")
    caption = tags.div(field.label, class_="label") if show_label else None
    return tags.div(caption, control, class_="field", data_field=name, data_kind=field.kind)


def render_fields(*names: str) -> TagList:
    return TagList(*map(render_field, names))


def render_section(title: str, *content: TagChild) -> Tag:
    return tags.details(tags.summary(title), *content, class_="section")


def render_if(flag: str, *content: TagChild) -> Tag:
    """The content is visible while the server sets `flag`."""
    return tags.div(*content, data_if=flag, hidden=True)


def render_sidebar_layout(sidebar: Iterable[TagChild], main: Iterable[TagChild]) -> Tag:
    return tags.div(tags.aside(*sidebar), tags.main(*main), class_="layout")


def render_upload_field(role: str, label: str, accepts_fits: bool = False) -> Tag:
    """A table's file field, a panel that names the present file, and its reading options."""
    extensions = [*filter(None, EXTENSIONS), *[".nc"] * accepts_fits]
    options = render_fields(*(f"{role}.{parameter}" for parameter in READ_FIELDS))
    return tags.div(
        ui.input_file(f"{role}_file", label, placeholder=""),
        ui.output_ui(f"{role}_upload"),
        render_if(f"has_{role}", render_section("Reading the file", options)),
        class_="upload",
        title=f"Formats: {' '.join(extensions)}",
    )


def render_button(label: str, action: str, *arguments: Any, **attributes: Any) -> Tag:
    """A button that calls the method `action` of `Actions`."""
    attributes = {"class_": _SMALL_BUTTON, "type": "button"} | attributes
    return tags.button(
        label, data_action=action, data_arguments=json.dumps(arguments), **attributes
    )


def render_download(label: str, *path: Any, **attributes: Any) -> Tag:
    attributes = {"class_": _SMALL_BUTTON} | attributes
    return tags.a(label, href=build_download_url(*path), download="", **attributes)


def build_download_url(*path: Any) -> str:
    return "download/" + "/".join(quote(str(part), safe="") for part in path)


def render_spinner(text: str, *content: TagChild) -> Tag:
    spinner = tags.span(class_="spinner-border spinner-border-sm")
    return tags.div(spinner, tags.span(text), *content, class_="waiting", role="status")


def render_hint(*content: TagChild) -> Tag:
    return tags.p(*content, class_="hint")


def render_alert(kind: str, *content: TagChild) -> Tag:
    return tags.div(*content, class_=f"alert alert-{kind}", role="alert")


def render_code(summary: str, code: str) -> Tag:
    return tags.details(tags.summary(summary), tags.pre(code, class_="code"), class_="listing")


def render_table(
    frame: pd.DataFrame,
    number_format: str = "{:z.3f}",
    is_sortable: bool = False,
    marked_count: int = 0,
) -> Tag:
    """The first `marked_count` rows are highlighted. The index is not shown."""
    headings, columns = [], []
    for name, column in frame.items():
        start = ' class="number">' if column.infer_objects().dtype.kind in "iuf" else ">"
        cell_format = "{:.0f}" if str(name).endswith("ESS") else number_format
        title = f"<button>{escape(str(name))}</button>" if is_sortable else escape(str(name))
        headings.append(f"<th{start}{title}</th>")
        columns.append([f"<td{start}{escape(_format_cell(x, cell_format))}</td>" for x in column])
    # Written as text, because tens of thousands of tag objects take seconds.
    body = "".join(
        f"<tr{' class="flagged"' * (index < marked_count)}>{''.join(row)}</tr>"
        for index, row in enumerate(zip(*columns, strict=True))
    )
    content = ui.HTML(f"<thead><tr>{''.join(headings)}</tr></thead><tbody>{body}</tbody>")
    return tags.div(tags.table(content, class_="table table-sm table-hover"), class_="scroller")


def _format_cell(value: Any, number_format: str) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return number_format.format(value) if isinstance(value, float) else str(value)
