"""A sheet of an Excel or OpenDocument workbook as rows of cells."""

import io
from collections.abc import Mapping

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from irtformula.data.compression import validate_archive_size, validate_cell_count
from irtformula.data.grid import RawTable
from irtformula.data.read_options import ReadOptions
from irtformula.errors import DataError, Remedy, listing, suggestion

# calamine's own limit, which does not count the empty cells above and left of the data.
_MAX_SHEET_CELL_COUNT = 100_000_000
_MAX_SHEET_REMEDIES = 3


def read_workbook_cells(options: ReadOptions) -> RawTable:
    """Every cell of the named sheet, or else of the largest visible one."""
    path = options.path
    validate_archive_size(path)
    records_merges = path.suffix.lower() != ".ods"
    # Given bytes and not a path, calamine goes by the content, whatever the extension.
    with CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())) as book:
        validate_sheet_name(book.sheet_names, options, "sheet")
        visible = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=records_merges)
            for name in (visible if options.sheet is None else [options.sheet])
        }
        sizes = {name: x.height * x.width for name, x in sheets.items() if x.height * x.width}
        if not sizes:
            others = [name for name in book.sheet_names if name not in sheets]
            raise DataError("There are no cells to read.", *_make_remedies(others))
    sheet = sheets[select_largest(sizes, options, "sheet")]
    last_row, last_column = sheet.end or (0, 0)
    validate_cell_count((last_row + 1) * (last_column + 1), _MAX_SHEET_CELL_COUNT)
    rows = [
        [cell if isinstance(cell, float) else str(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    # An id or a class merged down several rows is stored once, but belongs to each of them.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if records_merges else []:
        for row in rows[top + 1 : bottom + 1]:
            if left == right and left < len(row):
                row[left] = rows[top][left]
    return RawTable.from_rows(rows, options)


def validate_sheet_name(names: list[str], options: ReadOptions, noun: str) -> None:
    if options.sheet is not None and options.sheet not in names:
        hint = suggestion(str(options.sheet), names)
        likeliest_first = sorted(names, key=lambda name: f"'{name}'" not in hint)
        raise DataError(
            f"There is no {noun} '{options.sheet}'. {hint}", *_make_remedies(likeliest_first[:1])
        )


def select_largest(sizes: Mapping[str, int], options: ReadOptions, noun: str) -> str:
    """The name with the most cells, with a warning if there are others."""
    largest, *others = sorted(sizes, key=lambda name: -sizes[name])
    if others:
        options.warn(
            f"Read the largest {noun}, '{largest}', not {listing(others)}.",
            Remedy("sheet", largest, "to confirm that"),
            *_make_remedies(others),
        )
    return largest


def _make_remedies(names: list[str]) -> list[Remedy]:
    return [Remedy("sheet", name, "to read that one") for name in names[:_MAX_SHEET_REMEDIES]]
