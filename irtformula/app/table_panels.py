"""Panels about an uploaded table, of whichever role."""

from htmltools import TagChild, TagList, tags

from irtformula.app.components import (
    render_button,
    render_download,
    render_hint,
    render_spinner,
    render_table,
)
from irtformula.app.data_tasks import Preview
from irtformula.app.fields import FIELDS, READ_FIELDS, TABLE_ROLES
from irtformula.app.messages import render_error, render_field_link, render_warnings
from irtformula.app.screen import Screen
from irtformula.data.audit import counted
from irtformula.errors import Error


def render_upload_name(role: str, screen: Screen) -> TagChild:
    if (upload := screen.analysis.uploads.get(role)) is None:
        return None
    identifier = screen.analysis.directory.name
    link = render_download(upload.name, identifier, "upload", role, class_="file-name")
    return tags.div(
        link, render_button("Remove", "remove_upload", role, class_="link"), class_="bar"
    )


def render_uploaded_table(role: str, screen: Screen) -> TagChild:
    if (upload := screen.analysis.uploads.get(role)) is None:
        return None
    content: TagChild
    if (table := screen.draft.read_table(role)) is None:
        content = render_spinner("Reading the file")
    else:
        content = render_error(table) if isinstance(table, Error) else render_preview(table.preview)
    return TagList(
        tags.h2(upload.name, " ", tags.small(f"the {TABLE_ROLES[role]}, as read")),
        render_options_in_use(screen, [f"{role}.{parameter}" for parameter in READ_FIELDS]),
        content,
    )


def render_options_in_use(screen: Screen, names: list[str]) -> TagChild:
    """Choices outlast the file that they were made for, and their section may be collapsed."""
    used = [x for x in names if screen.form.get_available(x) != FIELDS[x].get_default()]
    links = [render_field_link(name, FIELDS[name].label) for name in used]
    return tags.div("Options in use:", links, class_="bar in-use") if links else None


def render_preview(preview: Preview) -> TagList:
    row_count, column_count = preview.corner.shape
    note = f"The first {counted(row_count, 'row')} of {preview.row_count:,}"
    if column_count < len(preview.columns):
        note += f", and {column_count} of {len(preview.columns):,} columns. The last is "
        note += f"'{preview.columns[-1]}'"
    table = render_table(preview.corner, "{:.15g}")
    return TagList(render_warnings(preview.warnings), table, render_hint(f"{note}."))
