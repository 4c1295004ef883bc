"""The distinct values of a grain, as groups of rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Grain, Varies
from irtformula.ir.frame import Frame, first_rows
from irtformula.ir.model import ModelIR

_NOT_OVER_ROWS = frozenset({Varies.STEP, Varies.NODE})


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    codes: np.ndarray
    """The position of each row on this axis."""
    size: int

    @cached_property
    def first(self) -> np.ndarray:
        """A row that stands for each position."""
        return first_rows(self.codes, self.size)


def group_rows(name: str, keys: Iterable[np.ndarray], size: int) -> Axis:
    """The axis on which rows share a position when they agree in every key."""
    codes = np.zeros(size, dtype=np.int64)
    for key in keys:
        inner, distinct = pd.factorize(key, sort=key.dtype.kind == "i")
        codes = pd.factorize(codes * len(distinct) + inner, sort=True)[0]
    return Axis(name, codes, int(codes.max()) + 1)


def row_keys(matrix: sparse.csr_array) -> list[np.ndarray]:
    """Two random projections, which equal rows share and unequal rows as good as never do."""
    if not matrix.nnz:
        return []
    sizes = abs(matrix).max(axis=0).toarray()
    weights = (
        np.random.default_rng(0).uniform(1, 2, (len(sizes), 2)) / np.where(sizes, sizes, 1)[:, None]
    )
    return list((matrix.sorted_indices() @ weights).T)


def leaf_keys(leaf: ir.Leaf, frame: Frame) -> list[np.ndarray]:
    """What two rows must share for a leaf to have one value in both."""
    if isinstance(leaf, ir.Data):
        return [frame.columns[leaf.column]]
    design = leaf.design if isinstance(leaf, ir.Population | ir.Effect) else None
    levels = [frame.codes[leaf.factor]] if isinstance(leaf, ir.Effect) else []
    return levels + (row_keys(frame.designs[design]) if design else [])


def value_keys(expr: Expr, frame: Frame, axis: Axis) -> list[np.ndarray]:
    """What two positions of an axis must share for an expression to have one value at both."""
    return [key[axis.first] for leaf in ir.find(expr, ir.Leaf) for key in leaf_keys(leaf, frame)]


def into_cells(expr: Expr, persons: Grain, keep_persons: bool) -> Expr:
    """Regard what varies by row or by person as varying by cell: by the values that it takes.

    With `keep_persons`, the parts that belong to the persons alone stay theirs.
    """

    def regrain(leaf: Expr) -> Expr | None:
        if not isinstance(leaf, ir.Leaf) or not leaf.grain & (persons | {Varies.ROW}):
            return None
        steps = leaf.grain & {Varies.STEP}
        if keep_persons and leaf.grain - steps <= persons:
            return leaf
        theirs = keep_persons and isinstance(leaf, ir.Effect) and leaf.factor in persons
        own = persons if theirs else frozenset()
        if isinstance(leaf, ir.Lookup):
            leaf = replace(leaf, index=ir.rewrite(leaf.index, regrain))
        return replace(leaf, varies=own | steps | {Varies.CELL})

    return ir.rewrite(expr, regrain)


class Axes:
    """Finds the shortest axis on which an expression of a given grain can be computed.

    Cells are the distinct combinations of all that is not the persons', and outcomes are cells
    with a response.
    """

    def __init__(self, model: ModelIR, frame: Frame, expr: Expr, persons: Grain) -> None:
        self._model, self._frame, self._persons = model, frame, persons
        self._leaves = [
            leaf
            for leaf in ir.find(expr, ir.Leaf)
            if Varies.CELL in leaf.grain
            or not leaf.grain & (persons | {Varies.ROW, Varies.RESPONSE})
        ]
        self._cell_grain = (
            frozenset().union(*(x.grain for x in self._leaves)) - persons - _NOT_OVER_ROWS
        )
        self._factors = {
            name: Axis(factor.symbol, frame.codes[name], len(factor.labels))
            for name, factor in model.factors.items()
        }

    def factor(self, name: str) -> Axis:
        return self._factors[name]

    @cached_property
    def rows(self) -> Axis:
        return Axis("row", np.arange(self._frame.size), self._frame.size)

    @cached_property
    def cells(self) -> Axis:
        own = self._own_factor(self._cell_grain)
        if own:
            return own
        keys = [self._frame.codes[name] for name in self._factors if name in self._cell_grain]
        for leaf in (leaf for leaf in self._leaves if Varies.CELL in leaf.grain):
            belongs_to_persons = bool(leaf.grain & self._persons)
            source = leaf.index if isinstance(leaf, ir.Lookup) else leaf
            for part in ir.find(source, ir.Leaf):
                keys += leaf_keys(part, self._frame)[belongs_to_persons:]
        return group_rows("cell", keys, self._frame.size)

    @cached_property
    def outcomes(self) -> Axis:
        responses = [self._frame.columns[x] for x in ("y", "trials") if x in self._frame.columns]
        return group_rows("outcome", [self.cells.codes, *responses], self._frame.size)

    def of(self, grain: Grain) -> Axis | None:
        """None for a single value."""
        grain -= _NOT_OVER_ROWS
        if not grain:
            return None
        if grain - {Varies.RESPONSE} <= self._cell_grain and Varies.RESPONSE in grain:
            return self.outcomes
        return self._own_factor(grain) or (self.cells if grain <= self._cell_grain else self.rows)

    def _own_factor(self, grain: Grain) -> Axis | None:
        factors = self._model.factors
        return next((self._factors[x] for x in factors if factors[x].grain == grain), None)
