"""Where the table lies among the cells: its header, and whether the rows below fit it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irtformula.data.footers import drop_footer, find_summaries, is_identifier, list_rows
from irtformula.data.grid import RawTable
from irtformula.data.headers import (
    RowKind,
    classify_first_row,
    find_subheaders,
    number_repeated_names,
)
from irtformula.data.read_options import ReadOptions
from irtformula.data.text_files import SEPARATORS
from irtformula.data.vocabulary import EMPTY, CellDictionary, is_id_name
from irtformula.errors import DataError, Remedy, listing

_TOP_ROW_COUNT = 50
_MAX_LISTED_ROWS = 20
_CONFIRM_HEADER = Remedy("header", True, "to confirm that it is the header")
_NO_HEADER = Remedy("header", False, "if the file has no header")


def find_table(table: RawTable, options: ReadOptions) -> pd.DataFrame:
    """The data rows under their column names, as indices into `table.dictionary`."""
    dictionary = table.dictionary
    if table.separator == "," and not options.separator:
        _validate_separator(table)
    header = None
    if options.has_header:
        table = _insert_row_label_field(table, options)
        header, body = _split_header(table, options)
    else:
        body = _select_headerless_columns(table, options)
    field_count = body.columns[-1] + 1
    body = body.set_axis(_make_names(body.columns, header, dictionary, options), axis=1)
    is_repeat = _find_repeated_headers(body, header, dictionary, options)
    repeated_rows, body = body.index[is_repeat], body[~is_repeat]
    if body.empty:
        raise DataError("Every row repeats the header.", _NO_HEADER)
    body = drop_footer(body, dictionary, options)
    _validate_rows(body, header, dictionary, options)
    if header is not None and options.header == "auto":
        _validate_header(header, body, dictionary, options)
    if len(repeated_rows):
        options.warn(
            f"Rows {listing(repeated_rows)} repeat the header and were left out.",
            options.make_remedy("skip", repeated_rows, "to confirm that"),
            options.make_remedy("keep_rows", repeated_rows, "if they are data"),
        )
    if table.separator:
        _warn_of_short_rows(body.index[table.field_counts[body.index] < field_count], options)
        _warn_of_unsplit_text(body, table, options)
    return _restore_empty_rows(body, table, field_count, options)


def _validate_separator(table: RawTable) -> None:
    """Decimal commas and names such as "Lee, Ann" can give every row as many commas."""
    cells = table.cells.loc[_find_header_row(table.cells) :].head(_TOP_ROW_COUNT).to_numpy()
    texts = table.dictionary.texts[cells]
    for other in SEPARATORS[1:]:
        counts = [sum(text.count(other) for text in row) for row in texts]
        if counts[0] and counts.count(counts[0]) > max(1, 0.75 * len(counts)):
            raise DataError(
                f"Both ',' and {other!r} divide the rows into equal numbers of fields.",
                Remedy("separator", other, "if the commas are part of the values"),
                Remedy("separator", ",", "if they separate the fields"),
            )


def _insert_row_label_field(table: RawTable, options: ReadOptions) -> RawTable:
    """R's write.table gives row labels, numbers from 1 by default, no field in the header."""
    body, counts = table.cells.to_numpy()[1:], table.field_counts[table.cells.index].to_numpy()
    if not (
        len(body) > 1
        and counts[0] == body.shape[1] - 1
        and (counts[1:] == body.shape[1]).all()
        and list(table.dictionary.texts[body[:, 0]]) == [str(row + 1) for row in range(len(body))]
        and (body[:, -1] != EMPTY).any()
    ):
        return table
    cells, field_counts, row = table.cells.copy(), table.field_counts.copy(), table.cells.index[0]
    if options.header == "auto":
        options.warn(
            f"Row {row} has one field fewer than the rest, so they start with a row label.",
            _CONFIRM_HEADER,
        )
    cells.loc[row] = cells.loc[row].shift(fill_value=EMPTY)
    field_counts[row] += 1
    return replace(table, cells=cells, field_counts=field_counts)


def _split_header(table: RawTable, options: ReadOptions) -> tuple[pd.Series, pd.DataFrame]:
    header_row = _find_header_row(table.cells)
    cells = table.cells.loc[header_row:]
    if len(cells) == 1:
        raise DataError(
            f"There are column names in row {header_row}, but no data below them.", _NO_HEADER
        )
    field_count = table.field_counts[header_row]
    if len(long_rows := _find_long_rows(cells, field_count)):
        is_title = 2 * len(long_rows) > len(cells) - 1
        remedies = [
            options.make_remedy("skip", long_rows[:_MAX_LISTED_ROWS], "to leave out such rows"),
            options.make_remedy("skip", [header_row], f"if row {header_row} is a title"),
        ]
        raise DataError(
            f"Row {long_rows[0]} has more fields than the header's {field_count}. Put quotes "
            "around values that hold the separator, and name every column.",
            *(reversed(remedies) if is_title else remedies),
        )
    cells = cells.loc[:, (cells != EMPTY).any()]
    return cells.iloc[0], cells.iloc[1:]


def _select_headerless_columns(table: RawTable, options: ReadOptions) -> pd.DataFrame:
    """Columns are known by position, so only empty ones after the last value are dropped."""
    cells = table.cells
    if options.widths:
        return cells
    filled_count = np.flatnonzero((cells != EMPTY).any())[-1] + 1
    if options.names:
        return cells.iloc[:, : max(filled_count, len(options.names))]
    usual_count = table.field_counts[cells.index].mode().max()
    if len(long_rows := _find_long_rows(cells, usual_count)):
        raise DataError(
            f"Row {long_rows[0]} has more fields than the {usual_count} of most rows. Put quotes "
            "around values that hold the separator.",
            options.make_remedy("skip", long_rows[:_MAX_LISTED_ROWS], "to leave out such rows"),
            Remedy("names", [f"column_1:column_{filled_count}"], "to read all those columns"),
        )
    return cells.iloc[:, :filled_count]


def _find_long_rows(cells: pd.DataFrame, field_count: int) -> pd.Index:
    return cells.index[(cells.iloc[:, field_count:] != EMPTY).any(axis=1)]


def _find_header_row(cells: pd.DataFrame) -> int:
    """The first row too full to be a title or a "name: value" line."""
    top = cells.head(_TOP_ROW_COUNT) != EMPTY
    top = top.loc[:, top.any()]
    counts = top.sum(axis=1)
    # R and pandas leave the first name out, above the row labels.
    named_throughout = top.iloc[:, 1:].all(axis=1) & (top.shape[1] > 1)
    # One row with a stray cell must not make the header of a narrow table look like a title.
    usual = counts.quantile(0.75, interpolation="lower")
    full = named_throughout | (counts >= max(usual, min(2, counts.max())))
    return int((full | (counts > max(2, usual / 2))).idxmax())


def _make_names(
    indices: pd.Index, header: pd.Series | None, dictionary: CellDictionary, options: ReadOptions
) -> list[str]:
    texts = [""] * len(indices) if header is None else dictionary.texts[header.to_numpy()]
    names = number_repeated_names(texts, indices + 1)
    if options.names and len(options.names) != len(names):
        raise DataError(
            f"names has {len(options.names):,} entries, but the file has {len(names):,} columns.",
            Remedy("names", None, "to see the columns under their default names"),
        )
    return options.names or names


def _find_repeated_headers(
    body: pd.DataFrame, header: pd.Series | None, dictionary: CellDictionary, options: ReadOptions
) -> np.ndarray:
    """Concatenated files repeat their header. A row of numbers could be responses."""
    if header is None or dictionary.is_number[header].all():
        return np.zeros(len(body), dtype=bool)
    return (body.to_numpy() == header.to_numpy()).all(axis=1) & ~options.is_kept(body.index)


def _validate_rows(
    body: pd.DataFrame, header: pd.Series | None, dictionary: CellDictionary, options: ReadOptions
) -> None:
    """Refuse further header rows, keys and totals, each of which would count as a person."""
    is_unconfirmed = ~options.is_kept(body.index)
    is_subheader = find_subheaders(body.loc[:, ~body.columns.isin(options.text)], dictionary)
    is_suspect = is_subheader.copy()
    is_suspect[~is_subheader] = find_summaries(body[~is_subheader], dictionary)
    rows = body.index[is_suspect & is_unconfirmed]
    if not len(rows):
        return
    pronoun = "that row" if len(rows) == 1 else "those rows"
    remedies = [
        options.make_remedy("skip", rows, f"to leave {pronoun} out"),
        options.make_remedy("keep_rows", rows, f"to read {pronoun} as data")
        if len(rows) <= _MAX_LISTED_ROWS
        else Remedy("keep_rows", True, "to read every row as data"),
    ]
    if is_subheader[0] and is_unconfirmed[0]:
        if header is None:
            remedies.insert(0, Remedy("header", True, "if the file has a header"))
        else:
            purpose = f"if row {rows[0]} is the header and row {header.name} a title"
            is_title = header.nunique() < body.iloc[0].nunique() / 2
            remedies.insert(
                0 if is_title else 1, options.make_remedy("skip", [header.name], purpose)
            )
    raise DataError(
        f"{list_rows(body.loc[rows], dictionary)} may be a second header, a key or a total, and "
        "not data.",
        *remedies,
    )


def _validate_header(
    header: pd.Series, body: pd.DataFrame, dictionary: CellDictionary, options: ReadOptions
) -> None:
    texts = dictionary.texts[header.to_numpy()]
    kind = classify_first_row(header.to_numpy(), body.to_numpy(), dictionary)
    described = f"Row {header.name} ({listing(texts, 5)})"
    if kind is RowKind.DATA:
        remedies = _make_split_remedies(body, dictionary) if body.shape[1] == 1 else []
        raise DataError(
            f"{described} looks like data, not column names.",
            *remedies,
            _NO_HEADER,
            _CONFIRM_HEADER,
        )
    if kind is RowKind.UNCERTAIN:
        options.warn(
            f"{described} was taken as the header, but may be data.", _CONFIRM_HEADER, _NO_HEADER
        )
    is_renamed = body.columns != texts
    is_renamed[0] &= texts[0] != ""  # the row labels of R and pandas
    if is_renamed.any():
        options.warn(
            f"The header in row {header.name} has empty or repeated names. Those columns have "
            f"their number appended: {listing(body.columns[is_renamed])}.",
            _CONFIRM_HEADER,
            options.make_remedy("skip", [header.name], "if that row is a title"),
        )


def _make_split_remedies(body: pd.DataFrame, dictionary: CellDictionary) -> list[Remedy]:
    """Ways to split a single column whose cells are whole rows."""
    lines = dictionary.texts[body.iloc[:_TOP_ROW_COUNT, 0].to_numpy()]
    longest = max(lines, key=len)
    id_width = longest.rfind(" ") + 1
    widths = [id_width] * bool(id_width) + [1] * (len(longest) - id_width)
    remedies = [Remedy("widths", widths, "for fixed-width fields, adjusted to the real widths")]
    if id_width:
        remedies.append(Remedy("separator", " ", "if spaces separate the fields"))
    return remedies if len(widths) > 1 else []


def _warn_of_short_rows(rows: pd.Index, options: ReadOptions) -> None:
    rows = rows[~options.is_kept(rows)]
    if len(rows):
        options.warn(
            f"Rows {listing(rows)} have fewer fields than the table has columns, so their last "
            "columns were read as missing. Check that the file is complete.",
            options.make_remedy("keep_rows", rows, "to confirm that")
            if len(rows) <= _MAX_LISTED_ROWS
            else Remedy("keep_rows", True, "to confirm that"),
            options.make_remedy("skip", rows[:_MAX_LISTED_ROWS], "to leave out such rows"),
        )


def _warn_of_unsplit_text(body: pd.DataFrame, table: RawTable, options: ReadOptions) -> None:
    dictionary = table.dictionary
    if body.shape[1] == 1:
        if not options.separator:
            options.warn(
                f"There is only one column, '{body.columns[0]}'.",
                *_make_split_remedies(body, dictionary),
                Remedy("separator", table.separator, "to confirm that"),
            )
        return
    holds_rows = dictionary.matching(r"(?s).*\n.*")
    holds_rows[holds_rows] = [
        text.count(table.separator) >= body.shape[1] - 1 for text in dictionary.texts[holds_rows]
    ]
    is_suspect = holds_rows[body.to_numpy()] & ~body.columns.isin(options.text)
    for row, column in np.argwhere(is_suspect)[:1]:
        options.warn(
            f"The value of '{body.columns[column]}' in row {body.index[row]} seems to hold "
            "whole rows. Look there for a quotation mark that is not closed.",
            options.make_remedy("text", [body.columns[column]], "if it is free text"),
        )


def _restore_empty_rows(
    body: pd.DataFrame, table: RawTable, field_count: int, options: ReadOptions
) -> pd.DataFrame:
    """Without ids, persons are known by position, so an empty row between two of them is one."""
    rows = table.field_counts.index[table.field_counts >= field_count].difference(table.cells.index)
    is_inner = (rows > body.index[0]) & (rows < body.index[-1])
    kept = [] if options.keep_rows is True else options.keep_rows
    if is_inner.any() and any(
        is_id_name(name) or is_identifier(column.to_numpy(), table.dictionary)
        for name, column in body.items()
    ):
        is_inner[:] = False
    if len(unconfirmed := rows[is_inner & ~options.is_kept(rows)]):
        options.warn(
            f"Rows {listing(unconfirmed)} are empty. They were kept as persons without responses, "
            "since the table has no ids.",
            options.make_remedy("keep_rows", unconfirmed, "to confirm that"),
            options.make_remedy("skip", unconfirmed, "to leave them out"),
        )
    restored = rows[is_inner | rows.isin(kept)]
    return body.reindex(body.index.union(restored), fill_value=EMPTY) if len(restored) else body
