"""Replaces the leaves of a predictor by Stan code, and declares the data that they need."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.stan.code import PRODUCT
from irtformula.stan.plain.context import PlainContext
from irtformula.stan.plain.writer import make_real, make_vector

_MAX_DENSE_DUMMIES = 6
"""More mutually exclusive columns than this become an index vector."""
_MIN_SPARSE_COLUMNS = 50
_MAX_SPARSE_DENSITY = 0.1


@dataclass(frozen=True)
class _Coefficients:
    """The coefficients of a design matrix. Category-specific ones are those of threshold `k`."""

    context: PlainContext
    name: str
    width: int
    is_stepwise: bool

    def write_element(self, index: int) -> str:
        return f"{self.name}[{_write_index(index, self.width, self.is_stepwise)}]"

    def write_subvector(self, indices: list[int], stem: str) -> str:
        if not self.is_stepwise:
            return self.context.write_subvector(self.name, indices, stem)
        step = f"segment({self.name}, {_write_index(0, self.width, True)}, {self.width})"
        subvector = self.context.write_subvector(self.name, indices, stem)
        return step if len(indices) == self.width else step + subvector.removeprefix(self.name)


class TermWriter:
    def __init__(self, context: PlainContext) -> None:
        self._context, self._data = context, context.data
        self._model, self._frame = context.model, context.frame
        self._replacements: dict[Expr, Expr] = {}
        # Lowering splits a design by grain. A reader expects one matrix per coefficient vector.
        self._populations: dict[str, list[ir.Population]] = {}
        for leaf in ir.find(ir.Call("inputs", (*self._model.inputs.values.values(),)), ir.Leaf):
            if isinstance(leaf, ir.Population):
                self._populations.setdefault(leaf.parameter, []).append(leaf)

    def replace_leaves(self, expr: Expr) -> Expr:
        """Return `expr` with `Symbol` leaves. The thresholds themselves become zero."""
        return ir.rewrite(expr, self._replace_leaf)

    def _replace_leaf(self, expr: Expr) -> Expr | None:
        if not isinstance(expr, ir.Leaf):
            return None
        if expr not in self._replacements:
            self._replacements[expr] = self._write_leaf(expr)
        return self._replacements[expr]

    def _write_leaf(self, leaf: ir.Leaf) -> Expr:
        match leaf:
            case ir.Element():
                return make_real(f"{leaf.parameter}[{leaf.index + 1}]")
            case ir.Data():
                is_covariate, stem = leaf.column.startswith("C_"), leaf.column.removeprefix("C_")
                role = "offset" if stem.startswith("offset") else "multiplier of a monotonic term"
                comment = "covariate" if is_covariate else role
                return self._declare_column(stem, self._frame.columns[leaf.column], comment)
            case ir.Effect():
                return self._write_effect(leaf)
            case ir.Population() if leaf == self._populations[leaf.parameter][0]:
                return self._write_population(self._populations[leaf.parameter])
        return ir.ZERO

    def _declare_column(self, stem: str, values: np.ndarray, comment: str) -> Expr:
        name = self._context.create_name(stem)
        return make_vector(self._data.reals(name, values, "N", comment=comment))

    def _write_effect(self, leaf: ir.Effect) -> Expr:
        block, is_stepwise = self._model.block(leaf), Varies.STEP in leaf.grain
        first = _write_index(leaf.start, leaf.width, is_stepwise)
        names = [x.name for x in block.coefficients[leaf.start : leaf.start + leaf.width]]
        comment = self._context.describe_coefficients(f"predictors of {leaf.block}", names)
        design = self._frame.design_or_ones(leaf.design)
        if leaf.width > _MAX_DENSE_DUMMIES and not is_stepwise and _is_one_hot(design):
            return self._write_indexed_effect(leaf, design)
        levels = self._context.declare_factor_index(leaf.factor)
        if leaf.width == 1:
            effect = make_vector(f"{leaf.block}[{levels}, {first}]")
            if leaf.design is None:
                return effect
            return self._declare_column(leaf.design, design.toarray()[:, 0], comment) * effect
        name = self._context.create_name(str(leaf.design))
        self._data.reals(name, design.toarray(), "N", str(leaf.width), comment=comment)
        last = _write_index(leaf.start + leaf.width - 1, leaf.width, is_stepwise)
        columns = f", ({first}):({last})" if is_stepwise else f", {first}:{last}"
        columns *= leaf.width < len(block.coefficients)
        return make_vector(f"rows_dot_product({name}, {leaf.block}[{levels}{columns}])")

    def _write_indexed_effect(self, leaf: ir.Effect, design: sparse.csr_array) -> Expr:
        level_count, width = self._model.shape(leaf.block)
        index = self._data.indices(
            self._context.create_name(f"index_{leaf.design}"),
            (leaf.start + design.indices) * level_count + self._frame.codes[leaf.factor],
            "N",
            upper=f"{width} * {self._context.declare_level_count(leaf.factor)}",
            comment=f"element of {leaf.block} for each response, in column-major order",
        )
        return make_vector(f"to_vector({leaf.block})[{index}]")

    def _write_population(self, leaves: list[ir.Population]) -> Expr:
        first, *others = (self._frame.designs[leaf.design] for leaf in leaves)
        design = sparse.csc_array(sum(others, first))
        design.eliminate_zeros()
        name, stem = leaves[0].parameter, leaves[0].design.split("_by_")[0]
        is_stepwise = Varies.STEP in leaves[0].grain
        coefficients = _Coefficients(self._context, name, design.shape[1], is_stepwise)
        terms: list[Expr] = []
        dense_columns: list[int] = []
        for run in _find_exclusive_runs(design):
            columns = sparse.csr_array(design[:, run.start : run.stop]) if len(run) > 1 else None
            values = design.data[design.indptr[run.start] : design.indptr[run.stop]]
            if columns is None and len(values) == self._frame.size and (values == 1).all():
                terms.append(make_real(coefficients.write_element(run.start)))
            elif columns is not None and (term := self._write_lookup(coefficients, run, columns)):
                terms.append(term)
            elif len(values):
                dense_columns += run
        if dense_columns:
            terms.append(self._write_product(coefficients, stem, design, dense_columns))
        return ir.add(*terms)

    def _write_lookup(
        self, coefficients: _Coefficients, run: range, columns: sparse.csr_array
    ) -> Expr | None:
        """Write mutually exclusive columns by indexing, or return None if a matrix is clearer."""
        context, name = self._context, coefficients.name
        is_covered = np.diff(columns.indptr) > 0
        indices, values = np.full(self._frame.size, -1), np.zeros(self._frame.size)
        indices[is_covered], values[is_covered] = columns.indices, columns.data
        is_dummy = bool((columns.data == 1).all())
        has_reference = is_dummy and not is_covered.all()
        factor = next(
            (
                factor.name
                for factor in self._model.factors.values()
                if len(factor.labels) == len(run) + has_reference
                and (self._frame.codes[factor.name] == indices + has_reference)[
                    is_covered | has_reference
                ].all()
            ),
            None,
        )
        if factor is None and len(run) <= _MAX_DENSE_DUMMIES:
            return None
        subvector = coefficients.write_subvector(list(run), name)
        if factor is None:
            index = self._data.indices(
                context.create_name(f"index_{name}"),
                (indices + has_reference).clip(0),
                "N",
                upper=str(len(run) + has_reference),
                comment="level of each response" + "; 1 is the reference" * has_reference,
            )
        else:
            index = context.declare_factor_index(factor)
            if subvector == name and not has_reference:
                context.vector_sizes[name] = context.declare_level_count(factor)
        subvector = f"append_row(0, {subvector})" if has_reference else subvector
        lookup = make_vector(f"{subvector}[{index}]")
        if is_dummy:
            return lookup
        comment = f"covariate whose slope depends on {index}"
        return self._declare_column(f"x_{name}", values, comment) * lookup

    def _write_product(
        self, coefficients: _Coefficients, stem: str, design: sparse.csc_array, indices: list[int]
    ) -> Expr:
        matrix, slots = design[:, indices], self._model.parameters[coefficients.name].slots
        if slots[0].class_ == "simo":
            comment = "steps that a monotonic predictor has reached, times its number of steps"
        else:
            comment = self._context.describe_coefficients(
                f"predictors of {coefficients.name}", [slots[index].coef for index in indices]
            )
        if len(indices) == 1:
            column = self._declare_column(stem, matrix.toarray()[:, 0], comment)
            return make_real(coefficients.write_element(indices[0])) * column
        name = self._context.create_name(stem)
        density = matrix.nnz / (self._frame.size * len(indices))
        is_sparse = len(indices) >= _MIN_SPARSE_COLUMNS and density <= _MAX_SPARSE_DENSITY
        vector, width = coefficients.write_subvector(indices, name), str(len(indices))
        text = self._data.times(name, matrix.tocsr(), "N", width, vector, is_sparse, comment)
        return make_vector(text, PRODUCT)


def _write_index(index: int, stride: int, is_stepwise: bool) -> str:
    """Return the Stan index of zero-based `index`, advanced by `stride` for each threshold `k`."""
    if not is_stepwise:
        return str(index + 1)
    offset = index + 1 - stride
    step = "k" if stride == 1 else f"{stride} * k"
    return f"{step} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else step


def _is_one_hot(design: sparse.csr_array) -> bool:
    return bool((np.diff(design.indptr) == 1).all() and (design.data == 1).all())


def _find_exclusive_runs(design: sparse.csc_array) -> list[range]:
    """Split the columns into consecutive runs within which no two columns share a row."""
    starts, run_of_row = [0], np.full(design.shape[0], -1)
    for column in range(design.shape[1]):
        rows = design.indices[design.indptr[column] : design.indptr[column + 1]]
        # An intercept stands alone, and lowering leaves its column empty if it is a separate leaf.
        follows_intercept = column == 1 and design.indptr[1] in (0, design.shape[0])
        if follows_intercept or (run_of_row[rows] == len(starts)).any():
            starts.append(column)
        run_of_row[rows] = len(starts)
    return [range(*bounds) for bounds in pairwise([*starts, design.shape[1]])]
