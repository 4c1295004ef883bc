"""Weighted sums over the persons who answered both items of a pair, in blocks of items.

Memory is linear in the number of responses and of pairs that have persons in common.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from irtformula.errors import ResultError

type Matrix = np.ndarray | sparse.csc_array
"""Persons by items, with each row multiplied by the square root of the person's weight."""

MAX_ITEM_COUNT = 30_000
MAX_PAIR_COUNT = 50_000_000
_BLOCK_SIZE = 1_000_000
_MIN_DENSE_PROPORTION = 0.06
"""Above this proportion of filled cells, dense matrix products are faster than sparse ones."""


@dataclass(frozen=True)
class PairBlock:
    """The pairs of the items from `start` to `stop` with later items."""

    start: int
    stop: int
    item_count: int
    flat_indices: np.ndarray
    """Indices into the block's matrix, whose columns begin at the item `start`."""

    def get_items(self) -> np.ndarray:
        """Return the first and the second item of each pair, shape (2, pair_count)."""
        return self.start + np.array(np.divmod(self.flat_indices, self.item_count - self.start))

    def sum_products(self, first: Matrix, second: Matrix) -> np.ndarray:
        """Return the sum of `first` at each pair's first item times `second` at its second."""
        left, right = first[:, self.start : self.stop], second[:, self.start :]
        products = left.T @ right if isinstance(left, np.ndarray) else (right.T @ left).T.toarray()
        return np.asarray(products.reshape(-1)[self.flat_indices], dtype=float)


class PairSums:
    """The pairs of items that at least `min_count` persons answered, in lexicographic order."""

    def __init__(
        self,
        persons: np.ndarray,
        items: np.ndarray,
        item_count: int,
        weights: np.ndarray | None = None,
        *,
        min_count: int = 1,
        max_pair_count: int = MAX_PAIR_COUNT,
        dtype: type = np.float64,
    ) -> None:
        """`persons` and `items` index distinct responses, and `weights` is by person."""
        if item_count > MAX_ITEM_COUNT:
            raise ResultError(
                f"This check is limited to {MAX_ITEM_COUNT:,} items; got {item_count:,}. Select "
                "fewer items."
            )
        present, self._persons = np.unique(persons, return_inverse=True)
        self._items, self._shape, self._dtype = items, (len(present), item_count), dtype
        cell_count = len(present) * item_count
        self._is_complete = len(items) == cell_count
        self._is_dense = len(items) > _MIN_DENSE_PROPORTION * cell_count
        self._roots = np.ones(len(present), dtype)
        self._answered = self._unweighted = self.build_matrix(np.ones(len(items)))
        self.blocks: list[PairBlock] = []
        self.pair_count = 0
        for block in self._find_blocks(min_count):
            self.blocks.append(block)
            self.pair_count += len(block.flat_indices)
            if self.pair_count > max_pair_count:
                raise ResultError(
                    f"This check is limited to {max_pair_count:,} pairs of items with persons in "
                    f"common, and the {item_count:,} items have more. Select fewer items."
                )
        if weights is not None:
            self._roots = np.sqrt(weights[present]).astype(dtype)
            self._answered = self.build_matrix(np.ones(len(items)))

    def build_matrix(self, values: np.ndarray) -> Matrix:
        """Arrange a value for each response as an operand of the sums."""
        values = values.astype(self._dtype) * self._roots[self._persons]
        if not self._is_dense:
            return sparse.csc_array((values, (self._persons, self._items)), self._shape)
        matrix: np.ndarray = np.zeros(self._shape, self._dtype)
        matrix[self._persons, self._items] = values
        return matrix

    def count_persons(self, block: PairBlock) -> np.ndarray:
        if self._is_complete:
            return np.full(len(block.flat_indices), float(self._shape[0]))
        return block.sum_products(self._unweighted, self._unweighted)

    def sum_weights(self, block: PairBlock) -> np.ndarray:
        if self._is_complete:
            return np.full(len(block.flat_indices), np.square(self._roots, dtype=float).sum())
        return block.sum_products(self._answered, self._answered)

    def sum_margins(self, block: PairBlock, matrix: Matrix) -> np.ndarray:
        """Return the sums of `matrix` at the first and the second item, shape (2, pair_count)."""
        if self._is_complete:
            return np.asarray(self._roots @ matrix, dtype=float)[block.get_items()]
        return np.array(
            [block.sum_products(matrix, self._answered), block.sum_products(self._answered, matrix)]
        )

    def sum_by_item(self, block: PairBlock, values: np.ndarray) -> np.ndarray:
        """Add each pair's value to both its items."""
        first, second = (np.bincount(x, values, self._shape[1]) for x in block.get_items())
        return first + second

    def _find_blocks(self, min_count: int) -> Iterator[PairBlock]:
        item_count, start = self._shape[1], 0
        while start < item_count - 1:
            width = item_count - start
            stop = min(item_count, start + max(1, _BLOCK_SIZE // width))
            indices = np.flatnonzero(np.arange(stop - start)[:, None] < np.arange(width))
            counts = self.count_persons(PairBlock(start, stop, item_count, indices))
            if len(indices := indices[counts >= min_count]):
                yield PairBlock(start, stop, item_count, indices.astype(np.int32))
            start = stop
