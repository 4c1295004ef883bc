"""The item columns of a wide table as one matrix of codes, whatever types they came in."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.tables import as_list
from irtformula.errors import DataError

Answer = int | float | str
BLANK = ""

# Whole numbers further apart than this, as in 0, 1, 9, suggest a code for "no answer".
_WIDEST_STEP = 3
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)", re.ASCII)


def as_answer(cell: Any) -> Answer:
    """One form for a cell, a key or a code, so that 1, 1.0, "1" and True are the same answer."""
    if isinstance(cell, str):
        text = cell.strip()
        return as_answer(float(text)) if _DECIMAL.fullmatch(text) else text
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return BLANK
    if isinstance(cell, bool | int | float | np.bool_ | np.number):
        return int(cell) if float(cell).is_integer() else float(cell)
    return as_answer(str(cell))


def declared_levels(categories: Any) -> list[Answer]:
    """The user's `categories` as answers."""
    levels = [as_answer(level) for level in as_list(categories)]
    if len(set(levels)) < max(2, len(levels)):
        raise DataError("categories must list two or more different answers, lowest first.")
    return levels


def stray_codes(values: list[Any]) -> list[Any]:
    """Whole numbers set off from the rest: the likes of 9, 99 and -9 beside a scale."""
    if not all(isinstance(value, int) for value in values):
        return []
    ordered = sorted(values)
    gaps = [(low, high) for low, high in pairwise(ordered) if high - low > _WIDEST_STEP]
    return [low if low < 0 else high for low, high in gaps]


@dataclass(frozen=True)
class Answers:
    """Cells as a person by item matrix, or as a vector with an entry per response."""

    codes: np.ndarray
    """Each cell's index into `values`."""
    values: list[Answer]
    """The distinct answers of the whole table."""
    items: list[str]
    item_indices: np.ndarray
    person_indices: np.ndarray
    row_indices: np.ndarray
    """Each cell's row in the user's table. The three index arrays broadcast to `codes`."""

    @classmethod
    def of(cls, table: pd.DataFrame) -> Answers:
        """Code every column of a wide table."""
        indices: dict[Answer, int] = {BLANK: 0}
        codes = np.empty(table.shape, dtype=np.int32)
        for item, (_, column) in enumerate(table.items()):
            local, cells = pd.factorize(column, use_na_sentinel=False)
            lookup = [indices.setdefault(as_answer(cell), len(indices)) for cell in cells]
            codes[:, item] = np.array(lookup)[local]
        rows, columns = np.indices(table.shape, sparse=True)
        return cls(codes, list(indices), list(table.columns), columns, rows, rows)

    def select_items(self, items: Collection[str]) -> np.ndarray:
        """A mask of the cells of these items."""
        selected = set(items)
        is_selected = np.array([item in selected for item in self.items])
        return np.broadcast_to(is_selected[self.item_indices], self.codes.shape)

    def among(self, requested: Iterable[Answer]) -> np.ndarray:
        """Which cells hold one of these answers."""
        answers = set(requested)
        return np.array([value in answers for value in self.values])[self.codes]

    def distinct(self, cells: np.ndarray) -> list[Answer]:
        """The answers found in the cells that a mask selects."""
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes[cells]))]

    def locate(self, requested: Iterable[Answer], cells: np.ndarray) -> str:
        """Describe the first of these cells that holds one of these answers."""
        cell = tuple(np.argwhere(self.among(requested) & cells)[0])
        item, row = (
            np.broadcast_to(x, self.codes.shape)[cell]
            for x in (self.item_indices, self.row_indices)
        )
        value = self.values[self.codes[cell]]
        return f"Item '{self.items[item]}' has '{value}' in data row {row + 1}"
