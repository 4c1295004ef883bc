"""The table of operations whose fastest Stan form depends on the engine.

CmdStan's forms depend on the model's shape alone, so that a compiled program is reused. stanli
compiles nothing, so its forms may also follow the data. It has fast kernels for elementwise
arithmetic, indexing and dense products, and spends 30 to 170 ns an element in
`csr_matrix_times_vector` and `diag_pre_multiply`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

_DENSE_ENTRY_COST = 0.2
"""Relative to an entry that is gathered by index."""
_MAX_PADDING = 2


class DataBlock(Protocol):
    def count(self, name: str, value: int, comment: str = "") -> str: ...
    def indices(
        self,
        name: str,
        positions: np.ndarray,
        *sizes: str,
        upper: str | None = None,
        comment: str = "",
    ) -> str: ...
    def reals(self, name: str, values: np.ndarray, *sizes: str, comment: str = "") -> str: ...


@dataclass(frozen=True)
class Lowerings:
    multiply_sparse: Callable[[DataBlock, str, sparse.csr_array, str, str, str, str], str]
    """Arguments: the data block, a name, a matrix, its two sizes, a vector and a comment."""
    scale_rows: str
    """A format of `vector`, `matrix` and its number of `columns`."""
    scale_columns: str
    """A format of `vector`, `matrix` and its number of `rows`."""


def _multiply_csr(
    data: DataBlock,
    name: str,
    matrix: sparse.csr_array,
    rows: str,
    columns: str,
    vector: str,
    comment: str,
) -> str:
    entries = data.count(f"entries_{name}", matrix.nnz, f"nonzero entries of {name}")
    values = data.reals(name, matrix.data, entries, comment=f"{comment}; nonzero entries by row")
    indices = data.indices(
        f"columns_{name}", matrix.indices, entries, upper=columns, comment="their columns"
    )
    starts = data.indices(
        f"starts_{name}", matrix.indptr, f"{rows} + 1", comment="first entry of each row"
    )
    return f"csr_matrix_times_vector({rows}, {columns}, {values}, {indices}, {starts}, {vector})"


def _multiply_padded(
    data: DataBlock,
    name: str,
    matrix: sparse.csr_array,
    rows: str,
    columns: str,
    vector: str,
    comment: str,
) -> str:
    """Gather the vector's elements by index, for groups of rows padded to one width (ELLPACK).

    Rows are grouped by the logarithm of their length, which bounds the padding.
    """
    if not matrix.nnz:
        return f"rep_vector(0, {rows})"
    lengths = np.diff(matrix.indptr)
    if _DENSE_ENTRY_COST * matrix.shape[0] * matrix.shape[1] <= matrix.nnz + len(lengths):
        dense = data.reals(name, matrix.toarray(), rows, columns, comment=comment)
        return f"({dense} * ({vector}))"
    if lengths.max() * len(lengths) <= _MAX_PADDING * (matrix.nnz + len(lengths)):
        return _multiply_group(data, name, matrix, vector, comment)
    groups = np.floor(np.log(lengths.clip(1)) / np.log(_MAX_PADDING))
    products = [
        _multiply_group(
            data, f"{name}_{number}", matrix[np.flatnonzero(groups == group)], vector, comment
        )
        for number, group in enumerate(np.unique(groups), start=1)
    ]
    stacked = functools.reduce("append_row({}, {})".format, products)
    order = np.argsort(np.argsort(groups, kind="stable"))
    comment = f"index of each row among the groups of {name}"
    return f"{stacked}[{data.indices(f'order_{name}', order, rows, upper=rows, comment=comment)}]"


def _multiply_group(
    data: DataBlock, name: str, matrix: sparse.csr_array, vector: str, comment: str
) -> str:
    lengths = np.diff(matrix.indptr)
    is_entry = np.arange(max(1, lengths.max())) < lengths[:, None]
    values, indices = np.zeros(is_entry.shape), np.zeros(is_entry.shape, dtype=int)
    values[is_entry], indices[is_entry] = matrix.data, matrix.indices
    sizes = (
        data.count(f"rows_{name}", len(values), f"rows of {name}"),
        data.count(f"width_{name}", values.shape[1], f"padded entries in each row of {name}"),
    )
    data.reals(name, values, *sizes, comment=f"{comment}; nonzero entries, padded with 0")
    index = data.indices(
        f"columns_{name}",
        indices.ravel("F"),
        " * ".join(sizes),
        comment="their columns, in column-major order",
    )
    gathered = f"to_matrix(({vector})[{index}], {', '.join(sizes)})"
    return f"rows_dot_product({name}, {gathered})"


LOWERINGS = {
    "cmdstan": Lowerings(
        multiply_sparse=_multiply_csr,
        scale_rows="diag_pre_multiply({vector}, {matrix})",
        scale_columns="diag_post_multiply({matrix}, {vector})",
    ),
    "stanli": Lowerings(
        multiply_sparse=_multiply_padded,
        scale_rows="(rep_matrix({vector}, {columns}) .* ({matrix}))",
        scale_columns="(({matrix}) .* rep_matrix(({vector})', {rows}))",
    ),
}
