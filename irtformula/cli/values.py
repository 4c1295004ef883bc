"""Option values as they are typed on the command line: parsing, and its inverse."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from irtformula.errors import Error

ALL = "all"
_TAB = r"\t"
_LIST_PARAMETERS = (
    *("key", "categories", "names", "text", "labels", "by"),
    *("missing_codes", "not_administered_codes", "omitted_codes", "not_reached_codes"),
)
_COLUMN_PARAMETERS = ("items", "reverse", "keep")
_CODE_PARAMETERS = ("missing", "missing_values", "valid_values")


def parse_value(parameter: str, typed: Any) -> Any:
    """The Python argument for an option's value. Repeated options arrive as lists."""
    if isinstance(typed, list):
        typed = ",".join(typed)
    if not isinstance(typed, str):
        return typed
    if parameter in ("keep_rows", "labels") and typed == ALL:
        return True
    if parameter == "separator" and typed == _TAB:
        return "\t"
    if parameter in _CODE_PARAMETERS:
        return _parse_codes(parameter, parse_list(typed))
    if parameter in _COLUMN_PARAMETERS and (not typed or '"' in typed):
        return parse_list(typed) if typed else []
    return parse_list(typed) if parameter in _LIST_PARAMETERS else typed


def format_value(parameter: str, value: Any) -> str:
    """The text that `parse_value` converts to `value`."""
    from irtformula.data.read_options import format_rows, format_widths

    if value is True:
        return ALL
    if isinstance(value, str):
        return _TAB if value == "\t" else value
    if not isinstance(value, Iterable):
        return str(value)
    if parameter in ("skip", "keep_rows"):
        return format_rows(value)
    if parameter == "widths":
        return format_widths(value)
    entries = []
    for entry in [value] if isinstance(value, Mapping) else value:
        if isinstance(entry, Mapping):
            entries += [f"{name}={code}" for name, codes in entry.items() for code in codes]
        else:
            entries.append(entry)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(entries)
    return buffer.getvalue()


def parse_list(text: str) -> list[str]:
    """Split at commas. As in CSV, double quotes protect a comma."""
    entries = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    return [entry.strip() for entry in entries] or [""]


def _parse_codes(parameter: str, entries: list[str]) -> Any:
    """Entries are COLUMN=CODE. `missing` also takes a CODE alone, for every column."""
    shared: list[Any] = []
    by_column: dict[str, list[str]] = {}
    for entry in entries:
        column, _, code = entry.rpartition("=")
        if column:
            by_column.setdefault(column.strip(), []).append(code.strip())
        else:
            shared.append(entry)
    if parameter == "missing":
        return [*shared, by_column] if by_column else shared
    if shared:
        option = parameter.replace("_", "-")
        raise Error(f"--{option} takes COLUMN=CODE, such as age=-99; got '{shared[0]}'.")
    return by_column
