"""The numbers that a model's expressions refer to, with one row per response."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

WEIGHTS = "weights"
"""The column that multiplies each row's log likelihood."""
PERSON_WEIGHTS = "person_weights"
"""The column with the normalised sampling weight of each row's person."""
_FIRST_LOOK = 20_000


@dataclass(frozen=True)
class Frame:
    size: int
    codes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each factor's level, from 0."""
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    designs: Mapping[str, sparse.csr_array] = field(default_factory=dict)

    @property
    def weights(self) -> np.ndarray:
        return self.columns[WEIGHTS] if WEIGHTS in self.columns else np.ones(self.size)

    @property
    def has_person_weights(self) -> bool:
        return PERSON_WEIGHTS in self.columns

    def get_person_weights(self, codes: np.ndarray, size: int) -> np.ndarray:
        """Return the sampling weight of each of `size` units, given each row's unit in `codes`.

        A unit is a person or is nested in one. Without sampling weights all are 1; with them, a
        unit that has no rows gets 0.
        """
        if not self.has_person_weights:
            return np.ones(size)
        weights = np.zeros(size)
        weights[codes] = self.columns[PERSON_WEIGHTS]
        return weights

    def design_or_ones(self, name: str | None) -> sparse.csr_array:
        return self.designs[name] if name else sparse.csr_array(np.ones((self.size, 1)))

    def take(self, rows: np.ndarray) -> Frame:
        return Frame(
            len(rows),
            {name: codes[rows] for name, codes in self.codes.items()},
            {name: values[rows] for name, values in self.columns.items()},
            {name: design[rows] for name, design in self.designs.items()},
        )

    def with_column(self, name: str, values: np.ndarray | float) -> Frame:
        column = np.broadcast_to(np.asarray(values, dtype=float), (self.size,))
        return replace(self, columns={**self.columns, name: column})

    def by_level(self, factor: str, column: str, levels: int) -> np.ndarray:
        """One value per level, of a column that is constant within levels."""
        values = np.zeros(levels)
        values[self.codes[factor]] = self.columns[column]
        return values


def first_rows(codes: np.ndarray, levels: int) -> np.ndarray:
    """The first row of each level, or row 0 for a level that has none."""
    first = np.zeros(levels, dtype=np.intp)
    first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return first


def rows_of_one_level(design: sparse.csr_array, codes: np.ndarray) -> np.ndarray:
    """For each column, a row that it covers if all that it covers share a level, or else -1."""
    entries = design.tocoo()
    rows = np.full(design.shape[1], -1)
    rows[entries.col] = entries.row
    rows[entries.col[codes[entries.row] != codes[rows[entries.col]]]] = -1
    return rows


def constant_within(values: np.ndarray, codes: np.ndarray) -> bool:
    by_level = np.empty((int(codes.max()) + 1, *values.shape[1:]), values.dtype)
    # Most values that vary show it within the first rows.
    for rows in (slice(_FIRST_LOOK), slice(None)):
        by_level[codes[rows]] = values[rows]
        if not np.array_equal(values[rows], by_level[codes[rows]]):
            return False
    return True
