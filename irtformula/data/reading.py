"""Data files to data frames."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from irtformula.data.cells import convert_cells
from irtformula.data.compression import COMPRESSED_EXTENSIONS
from irtformula.data.grid import RawTable
from irtformula.data.labelled import read_parquet, read_statistical_file
from irtformula.data.layout import find_table
from irtformula.data.r_files import read_r_file
from irtformula.data.read_options import ReadOptions
from irtformula.data.text_files import read_text_cells
from irtformula.data.workbooks import read_workbook_cells
from irtformula.errors import DataError, Error, Remedy, listing, suggestion


@dataclass(frozen=True)
class _Format:
    name: str
    extensions: tuple[str, ...]
    options: tuple[str, ...]
    reader: Callable[[ReadOptions], pd.DataFrame | RawTable]


_CELL_OPTIONS = ("header", "names", "decimal", "skip", "keep_rows", "text", "missing")
_LABEL_OPTIONS = ("encoding", "missing", "labels", "keep_missing_codes")
_TEXT = _Format(
    "text",
    (".csv", ".tsv", ".tab", ".txt", ".dat", ".prn", ".fwf", *COMPRESSED_EXTENSIONS),
    (*_CELL_OPTIONS, "widths", "separator", "encoding"),
    read_text_cells,
)
_FORMATS = (
    _TEXT,
    _Format(
        "Excel", (".xlsx", ".xlsm", ".xls", ".ods"), (*_CELL_OPTIONS, "sheet"), read_workbook_cells
    ),
    _Format("Parquet", (".parquet", ".pq"), ("missing",), read_parquet),
    _Format("SPSS", (".sav", ".zsav"), _LABEL_OPTIONS, read_statistical_file),
    _Format("Stata", (".dta",), _LABEL_OPTIONS, read_statistical_file),
    _Format(
        "SAS", (".sas7bdat",), ("encoding", "missing", "keep_missing_codes"), read_statistical_file
    ),
    _Format("SAS transport", (".xpt",), ("encoding", "missing"), read_statistical_file),
    _Format("R", (".rds", ".rdata", ".rda"), (*_LABEL_OPTIONS, "sheet"), read_r_file),
)
_FORMAT_BY_EXTENSION = {extension: each for each in _FORMATS for extension in each.extensions}
EXTENSIONS = tuple(_FORMAT_BY_EXTENSION)


def read(
    path: str | os.PathLike[str],
    *,
    header: bool | Literal["auto"] = "auto",
    names: Iterable[str] | None = None,
    widths: str | Iterable[int] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip: int | str | Iterable[int] = (),
    keep_rows: bool | int | str | Iterable[int] = False,
    text: str | Iterable[str] = (),
    missing: Any = (),
    labels: bool | str | Iterable[str] = False,
    keep_missing_codes: bool = False,
) -> pd.DataFrame:
    """Read a text, Excel, Parquet, SPSS, Stata, SAS or R file, wide or long.

    Encoding, separator, decimal mark and header row are detected. Ambiguous input raises a
    `DataError` or a `DataWarning`, whose `remedies` hold the arguments that resolve it.

    Args:
        path: The file. Its extension gives the format; text may be `.gz`, `.bz2` or `.xz`.
        header: Whether the table starts with a row of column names. "auto" expects one, unless
            `names` or `widths` is given, and refuses a first row that looks like data.
        names: A name for each column; "q1:q20" stands for 20 names. Columns without a name are
            called `column_1`, `column_2` and so on.
        widths: The number of characters in each field of a fixed-width file. A negative width
            ignores characters. As text, "5,-1,20x1" ends with 20 fields of width 1.
        sheet: A workbook's sheet, or a table in an R file; by default the largest.
        separator: The character between fields.
        decimal: "." or ",".
        encoding: The text encoding, such as "cp1250".
        skip: Numbers of rows to leave out, counted from 1 as a spreadsheet shows them. As text,
            "1:30" is a range.
        keep_rows: Numbers of rows that are data although they look like a second header, a key,
            a total or a note; or True for all.
        text: Columns to keep as written: not turned into numbers, and with "NA" as a label.
        missing: Further spellings of a missing value: a list for every column, a mapping such as
            `{"age": [99]}` for single columns, or a list that holds both.
        labels: SPSS, Stata and R columns to read as their value labels, or True for all.
        keep_missing_codes: Keep the missing codes that the file declares.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read takes the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    _validate_path(file)
    file_format = _get_format(file)
    try:
        options = ReadOptions.from_arguments(
            file,
            header=header,
            names=names,
            widths=widths,
            sheet=sheet,
            separator=separator,
            decimal=decimal,
            encoding=encoding,
            skip=skip,
            keep_rows=keep_rows,
            text=text,
            missing=missing,
            labels=labels,
            keep_missing_codes=keep_missing_codes,
        )
        table = _run_reader(file_format, options)
        if isinstance(table, RawTable):
            return convert_cells(find_table(table, options), table, options)
        return table
    except DataError as error:
        raise DataError(f"{file.name}: {error.cause}", *error.remedies) from error.__cause__


def get_applicable_options(path: str | os.PathLike[str]) -> frozenset[str]:
    """The names of the options of `read` that apply to a file with this extension."""
    return frozenset(_get_format(Path(path)).options)


def _run_reader(file_format: _Format, options: ReadOptions) -> pd.DataFrame | RawTable:
    if inapplicable := [name for name in options.given_names if name not in file_format.options]:
        defaults = read.__kwdefaults__ or {}
        raise DataError(
            f"{listing(inapplicable)} cannot apply to {file_format.name} files.",
            *(Remedy(name, defaults[name]) for name in inapplicable),
        )
    try:
        return file_format.reader(options)
    except Error, MemoryError, Warning:
        raise
    except Exception as error:  # Each library has its own exceptions for a damaged file.
        raise DataError(f"The file cannot be read as {file_format.name} data: {error}") from error


def _validate_path(file: Path) -> None:
    try:
        exists = file.exists()
    except OSError as error:
        raise DataError(f"Cannot read '{file}': {error.strerror}. Check the path.") from None
    if not exists:
        siblings = [x.name for x in file.parent.glob("*") if x.suffix.lower() in EXTENSIONS]
        raise DataError(f"There is no file '{file}'. {suggestion(file.name, siblings)}".strip())
    if file.is_dir():
        raise DataError(f"'{file}' is a directory. Name a file in it.")


def _get_format(file: Path) -> _Format:
    extension = file.suffix.lower()
    if extension in COMPRESSED_EXTENSIONS:
        inner_format = _FORMAT_BY_EXTENSION.get(Path(file.stem).suffix.lower(), _TEXT)
        if inner_format is not _TEXT:
            raise DataError(f"{file.name} is a compressed {inner_format.name} file. Decompress it.")
    if extension and extension not in _FORMAT_BY_EXTENSION:
        raise DataError(
            f"'{extension}' files cannot be read. Save the data as one of {', '.join(EXTENSIONS)}."
        )
    return _FORMAT_BY_EXTENSION.get(extension, _TEXT)
