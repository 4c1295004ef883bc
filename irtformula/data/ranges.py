"""Choosing columns by name or by a range such as "i1:i12"."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from irtformula.data.tables import as_list, warn
from irtformula.errors import DataError, listing, suggestion

_NUMBERED = re.compile(r"(.*?)(\d+)", re.ASCII)


def select_columns(selection: Any, columns: Sequence[str], argument: str) -> list[str]:
    """The columns that a name, a range, or a list or comma-separated string of these names."""
    places = {name: place for place, name in enumerate(columns)}
    entries = [str(entry) for entry in as_list(selection)]
    if isinstance(selection, str) and selection not in places and not _ends(selection, places):
        entries = [entry.strip() for entry in selection.split(",")]
    chosen = pd.Index([name for entry in entries for name in _expanded(entry, places, argument)])
    if chosen.has_duplicates:
        repeated = listing(chosen[chosen.duplicated()].unique())
        raise DataError(f"{argument} names {repeated} more than once. Name each once.")
    return list(chosen)


def _ends(entry: str, places: dict[str, int]) -> tuple[str, str] | None:
    """Names may hold colons themselves, so each colon is tried as the divider."""
    for colon in re.finditer(":", entry):
        first, last = entry[: colon.start()].strip(), entry[colon.end() :].strip()
        if first in places and last in places:
            return first, last
    return None


def _expanded(entry: str, places: dict[str, int], argument: str) -> list[str]:
    if entry in places:
        return [entry]
    columns = list(places)
    ends = _ends(entry, places)
    if ends is None:
        parts = (part.strip() for part in entry.split(":", 1))
        unknown = next((part for part in parts if part not in places), entry)
        meant = _ends(re.sub("[-–]", ":", entry), places)
        hint = f"For a range, write '{':'.join(meant)}'." if meant else suggestion(unknown, columns)
        raise DataError(
            f"{argument} names '{unknown}', which is not among the columns it can choose. {hint}"
        )
    first, last = ends
    if places[first] > places[last]:
        raise DataError(
            f"In the range '{entry}', '{last}' comes before '{first}' in the table. "
            f"Write '{last}:{first}', or list the columns."
        )
    span = columns[places[first] : places[last] + 1]
    _check_numbering(entry, span, places)
    return span


def _check_numbering(entry: str, span: list[str], places: dict[str, int]) -> None:
    """A range goes by position, but whoever writes "i1:i12" is thinking of the numbers."""
    first, last = _NUMBERED.fullmatch(span[0]), _NUMBERED.fullmatch(span[-1])
    if not (first and last and first[1] == last[1]):
        return
    stem, numbers = first[1], range(int(first[2]), int(last[2]) + 1)
    if len(numbers) <= len(places):
        series = [f"{stem}{number:0{len(first[2])}d}" for number in numbers]
        outside = [name for name in series if name not in span]
        if outside and all(name in places for name in series):
            raise DataError(
                f"The range '{entry}' goes by position and would leave out {listing(outside)}. "
                "Put the columns in order, or list them."
            )
    foreign = [name for name in span if not re.fullmatch(rf"{re.escape(stem)}\d+[a-zA-Z]?", name)]
    if foreign:
        warn(
            f"The range '{entry}' goes by position and also takes {listing(foreign)}. "
            "If that is not meant, list the columns."
        )
