"""All cells of a text file or a sheet, before any is known to be a name or a value."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtformula.data.read_options import ReadOptions
from irtformula.data.vocabulary import EMPTY, CellDictionary
from irtformula.errors import DataError, Remedy

Row = Sequence[str | float]

# White space, the DOS end-of-file mark, the zero-width space and the byte-order mark.
INVISIBLE_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\x1a\u200b\ufeff"
_MAX_PADDING = 50_000_000


@dataclass(frozen=True)
class RawTable:
    cells: pd.DataFrame
    """Indices into `dictionary`, by row number from 1. Empty and skipped rows are left out."""
    field_counts: pd.Series
    """The number of fields in every row of the file; 0 in skipped rows."""
    dictionary: CellDictionary
    separator: str | None
    """None for workbooks and fixed-width files."""

    @classmethod
    def from_rows(
        cls, rows: Iterable[Row], options: ReadOptions, separator: str | None = None
    ) -> Self:
        indices: dict[str | float, int] = defaultdict(count(EMPTY + 1).__next__, {"": EMPTY})
        fields, lengths, skipped = array("i"), array("i"), set(options.skip)
        for number, row in enumerate(rows, 1):
            kept = () if number in skipped else row
            fields.extend(map(indices.__getitem__, kept))
            lengths.append(len(kept))
        _validate_row_numbers(options, len(lengths))
        dictionary, merged = _build_dictionary(list(indices), options.missing)
        field_counts = pd.Series(np.asarray(lengths), pd.RangeIndex(1, len(lengths) + 1))
        cells = _pad_rows(merged[np.asarray(fields)], field_counts, options)
        is_filled = (cells != EMPTY).any(axis=1)
        if not is_filled.any():
            if skipped:
                raise DataError("All rows are skipped or empty.", Remedy("skip", ()))
            raise DataError("The file is empty.")
        frame = pd.DataFrame(cells[is_filled], field_counts.index[is_filled])
        return cls(frame, field_counts, dictionary, separator)


def format_cell(cell: Any) -> str:
    """All cells are parsed from text, since people store numbers as text and the reverse."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _validate_row_numbers(options: ReadOptions, row_count: int) -> None:
    for parameter, rows in (("skip", options.skip), ("keep_rows", options.keep_rows)):
        if rows is not True and max(rows, default=0) > row_count:
            raise DataError(
                f"{parameter} names row {max(rows)}, but the file has {row_count:,} rows.",
                Remedy(parameter, [row for row in rows if row <= row_count]),
            )


def _build_dictionary(
    cells: list[Any], missing: Collection[str]
) -> tuple[CellDictionary, np.ndarray]:
    """The dictionary of the trimmed cells, and each cell's index in it."""
    numbers = {index: cell for index, cell in enumerate(cells) if isinstance(cell, float)}
    texts = pa.array(map(format_cell, cells) if numbers else cells, pa.large_string())
    stripped = pc.utf8_trim(texts, INVISIBLE_CHARACTERS).dictionary_encode()
    merged = stripped.indices.to_numpy()
    stored = np.full(len(stripped.dictionary), np.nan)
    stored[merged[list(numbers)]] = list(numbers.values())
    return CellDictionary(stripped.dictionary, stored, missing), merged


def _pad_rows(fields: np.ndarray, field_counts: pd.Series, options: ReadOptions) -> np.ndarray:
    max_count = int(field_counts.max()) if len(field_counts) else 0
    if len(field_counts) * max_count - len(fields) > max(_MAX_PADDING, 10 * len(fields)):
        row = field_counts.idxmax()
        raise DataError(
            f"Row {row} has {max_count:,} fields, far more than the rest. Look there for lost "
            "line breaks.",
            options.make_remedy("skip", [row], "to leave that row out"),
        )
    cells = np.full((len(field_counts), max_count), EMPTY, dtype=fields.dtype)
    cells[np.arange(max_count) < field_counts.to_numpy()[:, None]] = fields
    return cells
