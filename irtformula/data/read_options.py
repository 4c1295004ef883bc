"""The validated arguments of `read`, and the remedies that change them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from irtformula.data.answers import as_answer
from irtformula.data.tables import as_list, require_column, warn
from irtformula.errors import DataError, DataWarning, Remedy, listing

MAX_RANGE_LENGTH = 1_000_000
_ROW_RANGE = re.compile(r"(\d{1,18})(?:\s*[:-]\s*(\d{1,18}))?")
_REPEATED_WIDTH = re.compile(r"(?:(\d{1,18})\s*[x*]\s*)?(-?\d{1,18})")
_NAME_RANGE = re.compile(r"(.*?)(\d{1,18}):\1(\d{1,18})")


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read` in normal form. Each default means that the option was not given."""

    path: Path
    header: bool | Literal["auto"] = "auto"
    names: list[str] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: list[int] = field(default_factory=list)
    keep_rows: Literal[True] | list[int] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    column_missing: dict[str, list[str]] = field(default_factory=dict)
    """The part of the argument `missing` that applies to single columns."""
    labels: Literal[True] | list[str] = field(default_factory=list)
    keep_missing_codes: bool = False

    @classmethod
    def from_arguments(cls, path: Path, **arguments: Any) -> Self:
        names, widths = arguments["names"], arguments["widths"]
        keep_rows, labels = arguments["keep_rows"], arguments["labels"]
        missing, column_missing = _split_missing(arguments["missing"])
        normalized: dict[str, Any] = {
            "names": [] if names is None else _expand_names(as_list(names)),
            "widths": [] if widths is None else _normalize_widths(widths),
            "skip": _normalize_rows("skip", arguments["skip"]),
            "keep_rows": keep_rows is True or _normalize_rows("keep_rows", keep_rows),
            "text": [str(name) for name in as_list(arguments["text"])],
            "missing": missing,
            "column_missing": column_missing,
            "labels": labels is True or ([] if labels is False else as_list(labels)),
        }
        return cls(path, **arguments | normalized)

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool) and self.header != "auto":
            # In pandas, None means that there is no header, and 0 that the first row is one.
            purpose = "if the file has no header" if self.header is None else "if it has a header"
            raise DataError(
                f"header must be true, false or 'auto'; got {self.header!r}.",
                Remedy("header", self.header is not None, purpose),
            )
        if self.decimal not in (None, ".", ","):
            raise DataError(
                f"decimal must be '.' or ','; got {self.decimal!r}.",
                Remedy("decimal", None, "to detect it"),
            )
        separator = self.separator
        if separator is not None and not (isinstance(separator, str) and len(separator) == 1):
            raise DataError(
                f"separator must be one character; got {separator!r}.",
                Remedy("separator", None, "to detect it"),
            )
        if self.widths and separator:
            raise DataError(
                "widths and separator exclude each other.",
                Remedy("separator", None, "for a fixed-width file"),
                Remedy("widths", None, "for a delimited file"),
            )
        if self.keep_rows is not True and (conflicts := set(self.skip) & set(self.keep_rows)):
            raise DataError(
                f"Rows {listing(sorted(conflicts))} are both skipped and kept.",
                Remedy("keep_rows", sorted(set(self.keep_rows) - conflicts), "to skip them"),
                Remedy("skip", sorted(set(self.skip) - conflicts), "to keep them"),
            )

    @property
    def given_names(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        defaults = ReadOptions(self.path)
        names = (each.name for each in fields(self) if each.name != "column_missing")
        return [name for name in names if getattr(self, name) != getattr(defaults, name)]

    @property
    def has_header(self) -> bool:
        return not (self.widths or self.names) if self.header == "auto" else self.header

    def is_kept(self, rows: Iterable[int]) -> np.ndarray:
        """Whether `keep_rows` confirms each row number as data."""
        numbers = np.asarray(rows)
        if self.keep_rows is True:
            return np.ones(len(numbers), dtype=bool)
        return np.isin(numbers, self.keep_rows)

    def make_remedy(self, parameter: str, additions: Iterable[Any], purpose: str) -> Remedy:
        """A remedy that extends a list option. Its value includes the entries already given."""
        values = [*getattr(self, parameter), *additions]
        if parameter in ("skip", "keep_rows"):
            values = sorted(map(int, values))
        elif parameter == "missing":
            return Remedy(parameter, merge_missing(values, self.column_missing), purpose)
        return Remedy(parameter, list(dict.fromkeys(values)), purpose)

    def validate_missing_columns(self, frame: pd.DataFrame) -> None:
        try:
            validate_column_names(frame, "missing", list(self.column_missing))
        except DataError as error:
            present = {name: x for name, x in self.column_missing.items() if name in frame.columns}
            remedy = Remedy("missing", merge_missing(self.missing, present))
            raise DataError(error.cause, remedy) from None

    def warn(self, cause: str, *remedies: Remedy) -> None:
        warn(DataWarning(f"{self.path.name}: {cause}", *remedies))


def validate_column_names(frame: pd.DataFrame, parameter: str, names: list[str]) -> None:
    """Refuse an option that names a column which the file lacks."""
    for name in names:
        try:
            require_column(frame, name, "file")
        except DataError as error:
            present = [each for each in names if each in frame.columns]
            raise DataError(error.cause, Remedy(parameter, present)) from None


def merge_missing(*arguments: Any) -> Any:
    """One value of `missing` that has the codes of all these."""
    codes, column_codes = _split_missing([x for each in arguments for x in _list_entries(each)])
    shared = list(map(_parse_code, codes))
    by_column = {name: list(map(_parse_code, each)) for name, each in column_codes.items()}
    if not by_column:
        return shared
    return [*shared, by_column] if shared else by_column


def parse_rows(text: str) -> list[int]:
    """Parse row numbers and inclusive ranges, as in "1:30, 45"."""
    rows: list[int] = []
    for part in filter(None, map(str.strip, text.split(","))):
        match = _ROW_RANGE.fullmatch(part)
        if not match:
            raise DataError(f"'{part}' is not a row number or a range of rows such as 1:30.")
        rows += _make_range(int(match[1]), int(match[2] or match[1]), part)
    return rows


def format_rows(rows: Iterable[int]) -> str:
    """The inverse of `parse_rows`."""
    groups = groupby(enumerate(rows), lambda pair: pair[1] - pair[0])
    runs = ([row for _, row in group] for _, group in groups)
    return ",".join(f"{x[0]}:{x[-1]}" if len(x) > 2 else ",".join(map(str, x)) for x in runs)


def format_widths(widths: Iterable[int]) -> str:
    """Widths in the text form that `read` accepts, as in "5,20x1"."""
    runs = ((width, len(list(group))) for width, group in groupby(widths))
    return ",".join(f"{count}x{width}" if count > 1 else str(width) for width, count in runs)


def _split_missing(missing: Any) -> tuple[list[str], dict[str, list[str]]]:
    """The codes for every column, and those for single columns."""
    codes: list[str] = []
    column_codes: dict[str, list[str]] = {}
    for entry in _list_entries(missing):
        if isinstance(entry, Mapping):
            for name, values in entry.items():
                merged = [*column_codes.get(name, ()), *map(str, as_list(values))]
                column_codes[name] = list(dict.fromkeys(merged))
        else:
            codes.append(str(entry))
    return list(dict.fromkeys(codes)), column_codes


def _list_entries(missing: Any) -> list[Any]:
    return [missing] if isinstance(missing, Mapping) else as_list(missing)


def _parse_code(code: str) -> Any:
    """A number where that keeps the spelling: -99, but not 09."""
    return as_answer(code) if str(as_answer(code)) == code else code


def _normalize_widths(widths: Any) -> list[int]:
    values: list[Any] = []
    for part in widths.split(",") if isinstance(widths, str) else as_list(widths):
        if isinstance(part, str) and (match := _REPEATED_WIDTH.fullmatch(part.strip())):
            values += [int(match[2])] * len(_make_range(1, int(match[1] or 1), part))
        else:
            values.append(part)
    if not all(_is_integer(width) and width for width in values) or max(values, default=0) <= 0:
        raise DataError(
            "widths must list the number of characters in each field, as in 5,-1,20x1 for a field "
            f"of 5, one character to ignore and 20 fields of 1; got {widths!r}."
        )
    return [int(width) for width in values]


def _normalize_rows(parameter: str, rows: Any) -> list[int]:
    if rows is False:
        return []
    numbers = parse_rows(rows) if isinstance(rows, str) else as_list(rows)
    if not all(_is_integer(row) and row >= 1 for row in numbers):
        raise DataError(f"{parameter} takes row numbers, counted from 1; got {rows!r}.")
    return [int(row) for row in numbers]


def _expand_names(entries: list[Any]) -> list[str]:
    names: list[str] = []
    for entry in map(str, entries):
        if match := _NAME_RANGE.fullmatch(entry):
            prefix, first, last = match.groups()
            numbers = _make_range(int(first), int(last), entry)
            names += [f"{prefix}{number:0{len(first)}}" for number in numbers]
        else:
            names.append(entry)
    if not names or not all(names) or len(set(names)) < len(names):
        raise DataError(f"names must be distinct and not empty; got {listing(entries) or 'none'}.")
    return names


def _make_range(first: int, last: int, source: str) -> range:
    if not 0 <= last - first < MAX_RANGE_LENGTH:
        raise DataError(f"'{source}' must stand for 1 to {MAX_RANGE_LENGTH:,} entries.")
    return range(first, last + 1)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
