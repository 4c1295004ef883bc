"""From a table's fields to the arguments of `read`, and back."""

from pathlib import Path
from typing import Any

from irtformula.app.fields import READ_FIELDS
from irtformula.app.form import Form, parse_codes, parse_list
from irtformula.data.read_options import format_rows, format_widths, merge_missing, parse_rows
from irtformula.data.reading import get_applicable_options
from irtformula.errors import Error

_ROW_LISTS = ("skip", "keep_rows")
_ALL_ROWS = "all"


def build_read_options(form: Form, role: str) -> dict[str, Any]:
    """Return the arguments that differ from their defaults."""
    options = {}
    for parameter, field in READ_FIELDS.items():
        value = form.get(f"{role}.{parameter}")
        # A space is a valid separator.
        value = value.strip() if isinstance(value, str) and parameter != "separator" else value
        if value != field.get_default():
            options[parameter] = _parse_option(parameter, value)
    return options


def hide_inapplicable_fields(form: Form, role: str, path: Path) -> None:
    """A field that has a value stays visible, so that the user can clear it."""
    try:
        applicable = get_applicable_options(path)
    except Error:  # reading the file reports this
        applicable = frozenset()
    for parameter, field in READ_FIELDS.items():
        name = f"{role}.{parameter}"
        if parameter not in applicable and form.get(name) == field.get_default():
            form.hidden.add(name)


def format_text_option(parameter: str, value: Any) -> str:
    """Return the text of a field from which `build_read_options` gives `value`."""
    if not isinstance(value, list | tuple):
        is_all_rows = parameter == "keep_rows" and value is True
        return _ALL_ROWS if is_all_rows else str(value).replace("\t", r"\t")
    if parameter in _ROW_LISTS:
        return format_rows(value)
    return format_widths(value) if parameter == "widths" else ", ".join(map(str, value))


def _parse_option(parameter: str, value: Any) -> Any:
    if (parameter, value) == ("keep_rows", _ALL_ROWS):
        return True
    if parameter in _ROW_LISTS:
        return parse_rows(",".join(parse_list(value)))
    match parameter:
        case "header":
            return value == "True"
        case "missing":
            codes, codes_by_column = parse_codes(value)
            return merge_missing(codes, codes_by_column)
        case "names":
            return parse_list(value)
        case "widths":
            return ", ".join(parse_list(value))
        case "separator":
            return value.replace(r"\t", "\t")
    return value
