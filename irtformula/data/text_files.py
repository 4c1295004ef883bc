"""Delimited and fixed-width text files as rows of fields."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import accumulate, chain

import chardet

from irtformula.data.compression import read_decompressed
from irtformula.data.grid import INVISIBLE_CHARACTERS, RawTable
from irtformula.data.read_options import ReadOptions
from irtformula.data.tables import warn
from irtformula.errors import DataError, DataWarning, Remedy

SEPARATORS = (",", ";", "\t", "|")
# What spreadsheets write. Among all encodings, one accent in a short file is often misjudged.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030")
_MAX_SAMPLE_LINES, _MAX_SAMPLE_CHARACTERS = 100, 100_000


def read_text_cells(options: ReadOptions) -> RawTable:
    text = decode_text(read_decompressed(options.path), options.path.name, options.encoding)
    if options.widths:
        return RawTable.from_rows(_split_fixed_width(text, options), options)
    separator = options.separator or _detect_separator(text, set(options.skip))
    return RawTable.from_rows(_split_delimited(text, separator), options, separator)


def decode_text(raw: bytes, file_name: str, encoding: str | None = None) -> str:
    known = (*_UNICODE, *_CODE_PAGES)
    used = (
        encoding or chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=known)["encoding"]
    )
    if used is None:
        raise DataError(
            "The file is not text. Give it the extension of its real format.",
            Remedy("encoding", "utf-8", "if it is text that holds control characters"),
        )
    try:
        text = raw.decode(used).removeprefix("\ufeff").replace("\0", "")
    except UnicodeError, LookupError:
        remedy = (
            Remedy("encoding", None, "to detect the encoding")
            if encoding
            else Remedy("encoding", "latin-1", "if it is in a Western European language")
        )
        raise DataError(f"The text is not {used}.", remedy) from None
    is_guessed = not encoding and used.lower() not in _UNICODE
    if is_guessed and (word := re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", text)):
        warn(
            DataWarning(
                f"{file_name} is not Unicode. It was read as {used}, which gives '{word[0]}'. "
                "If that is misspelt, save the file as UTF-8, or name its encoding.",
                Remedy("encoding", used, "to confirm the spelling"),
            )
        )
    return text


def _detect_separator(text: str, skipped: set[int]) -> str:
    import clevercsv

    lines, size = [], 0
    for number, line in enumerate(_iterate_lines(text), 1):
        if number not in skipped:
            lines.append(line)
            size += len(line)
        if len(lines) == _MAX_SAMPLE_LINES or size > _MAX_SAMPLE_CHARACTERS:
            break
    sample = "".join(lines)
    if not any(separator in sample for separator in SEPARATORS):
        field_counts = {len(line.split()) for line in lines} - {0}
        return " " if len(field_counts) == 1 and field_counts != {1} else ","
    dialect = clevercsv.Detector().detect(sample, delimiters=list(SEPARATORS))
    return (dialect and dialect.delimiter) or ","


def _split_delimited(text: str, separator: str) -> Iterator[list[str]]:
    # The added line is an empty row, unless a quotation mark is still open and consumes it.
    rows = csv.reader(chain(_iterate_lines(text), "\n"), delimiter=separator, skipinitialspace=True)
    number = 0
    previous: list[str] = []
    try:
        for row in rows:
            if number:
                yield previous
            number, previous = number + 1, row
    except csv.Error:  # its limit on the length of a field
        raise _make_quote_error(number + 1) from None
    if previous:
        raise _make_quote_error(number)


def _split_fixed_width(text: str, options: ReadOptions) -> Iterator[list[str]]:
    widths, skipped = options.widths, set(options.skip)
    ends = list(accumulate(map(abs, widths)))
    slices = [slice(end - width, end) for width, end in zip(widths, ends, strict=True) if width > 0]
    max_length = 0
    for number, line in enumerate(_iterate_lines(text), 1):
        line = "" if number in skipped else line.rstrip("\n\x1a")
        max_length = max(max_length, len(line))
        if "\t" in line.rstrip():
            raise DataError(
                f"Row {number} has a tab, so the positions of its fields are not defined.",
                Remedy("widths", None, "for a delimited file"),
                options.make_remedy("skip", [number], "to leave that row out"),
            )
        if line[ends[-1] :].strip(INVISIBLE_CHARACTERS):
            length = len(line.rstrip(INVISIBLE_CHARACTERS))
            raise DataError(
                f"Row {number} has {length:,} characters, but the widths add up to {ends[-1]:,}. "
                "Check the widths.",
                Remedy("widths", [*widths, ends[-1] - length], "to ignore the rest of each row"),
                options.make_remedy("skip", [number], "to leave that row out"),
            )
        yield [line[each] for each in slices]
    if 0 < max_length <= slices[-1].start:
        options.warn(
            f"The widths add up to {ends[-1]:,}, but no row has more than {max_length:,} "
            "characters, so the last columns are empty. Check the widths.",
            Remedy(
                "widths",
                [x for x, end in zip(widths, ends, strict=True) if end - abs(x) < max_length],
                "to leave those columns out",
            ),
        )


def _iterate_lines(text: str) -> io.TextIOWrapper:
    """A StringIO would take four times the memory."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")


def _make_quote_error(row: int) -> DataError:
    return DataError(
        f"A value in row {row} does not end. Look there for a quotation mark that is not closed."
    )
