"""Writes expressions as Stan statements on whole vectors and matrices.

stanc keeps values and gradients in separate arrays, which is several times faster, only as long as
every operation on a variable allows it. The forms chosen here all do.
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Hashable
from functools import cache

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import bundle, expand
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.model import ModelIR
from irtformula.stan.code import (
    ATOM,
    PRODUCT,
    SUM,
    Code,
    Columns,
    Statements,
    joined,
    literal,
    scaled,
)
from irtformula.stan.forms import (
    expand_functions,
    is_bilinear,
    outer_products,
    remove_empty_designs,
)
from irtformula.stan.leaves import Leaves
from irtformula.stan.spaces import SCALAR, Shape


class Writer:
    def __init__(self, model: ModelIR, statements: Statements) -> None:
        self.statements, self.leaves = statements, Leaves(model, statements)
        self._space, self._lowerings = statements.space, statements.sheet.lowerings
        self._stored: ChainMap[Hashable, Code] = ChainMap()
        self._log_scale_names = {
            model.predictors[name].value.name
            for name in model.family.auxiliaries
            if name in model.predictors
        }
        self._uses: Counter[Expr] = Counter()
        self._counted: set[Expr] = set()
        self._outside_loop: list[str] | None = None
        self._is_bilinear = cache(lambda expr: is_bilinear(expr, self._space))

    def prepare(self, expr: Expr) -> Expr:
        """Simplify `expr`, bracket operands that share a shape, and count what is used twice."""
        expr = remove_empty_designs(expr, self._space.frame)
        expr = bundle(expand_functions(expr), self._side)
        parts = set(ir.find(expr, Expr)) - self._counted
        self._uses.update(child for part in parts for child in part.children)
        self._counted |= parts
        return expr

    def shape(self, expr: Expr) -> Shape:
        return self._space.shape(expr.grain)

    def at(self, expr: Expr, shape: Shape) -> Code:
        """The value with an element for each element of the shape."""
        if not expr.grain - {Varies.STEP}:
            return (
                self.statements.repeat(self.value(expr).text, shape)
                if shape.axis
                else self.value(expr)
            )
        own = self.shape(expr)
        if shape.is_matrix and not own.is_matrix:
            rows, columns = self.statements.sizes(shape)
            vector = self._edge(expr, shape).within(ATOM)
            across = self._space.runs_across(expr.grain)
            # An outer product is several times faster than rep_matrix.
            if across:
                return Code(f"rep_vector(1, {rows}) * {vector}'", shape, PRODUCT)
            return Code(f"{vector} * rep_row_vector(1, {columns})", shape, PRODUCT)
        if expr.is_known:
            return self._compute(expr, shape)
        if own == shape:
            return self.value(expr)
        assert own.axis and shape.axis
        variable = self.variable(expr)
        return Code(f"{variable.text}[{self.leaves.index(own.axis, shape.axis)}]", shape)

    def value(self, expr: Expr) -> Code:
        """The value in its own shape."""
        shared = self._uses[expr] > 1 and not isinstance(expr, ir.Element | ir.Ability)
        before_loop = self._outside_loop is not None and Varies.STEP not in expr.grain
        if not expr.is_known and (
            expr in self._stored or shared or before_loop or isinstance(expr, ir.Named)
        ):
            return self.variable(expr)
        return self._compute(expr, self.shape(expr))

    def variable(self, expr: Expr) -> Code:
        """The value, computed once and kept."""
        if expr in self._stored:
            return self._stored[expr]
        statements, outside = self.statements, self._outside_loop
        if outside is not None and Varies.STEP not in expr.grain:
            inside, statements.lines, self._outside_loop = statements.lines, outside, None
            stored, self._stored = self._stored, self._stored.parents
            code = self.variable(expr)
            statements.lines, self._outside_loop, self._stored = inside, outside, stored
            return code
        self._stored[expr] = statements.store(
            self._get_stem(expr), self._compute(expr, self.shape(expr))
        )
        return self._stored[expr]

    def total(self, expr: Expr, reduce: Callable[[Expr], str]) -> str:
        """A linear reduction, applied a term at a time, which saves passes over the data."""
        terms = expand(expr, lambda part: ir.is_call(part, "add") or _is_scaled(part))
        return joined([scaled(size, reduce(ir.multiply(*atoms))) for atoms, size in terms.items()])

    def _side(self, expr: Expr) -> Hashable | None:
        shape = self.shape(expr)
        if shape.is_matrix or shape == self._space.whole or Varies.STEP in expr.grain:
            return None
        return shape

    def _edge(self, expr: Expr, shape: Shape) -> Code:
        """A vector along the rows or along the columns of a matrix."""
        return self.at(
            expr, Shape(self._space.columns if self._space.runs_across(expr.grain) else shape.axis)
        )

    def _compute(self, expr: Expr, shape: Shape) -> Code:
        if isinstance(expr, ir.Number):
            return Code(literal(expr.value), SCALAR, ATOM if expr.value >= 0 else PRODUCT)
        if isinstance(expr, ir.Data | ir.Known):
            return self.leaves.known(expr, shape)
        if isinstance(expr, ir.Named):
            inner = expr.body
            if isinstance(inner, ir.OverSteps) and self._uses[inner] <= 1:
                return self._loop(inner, shape, expr.name)
            return (
                self.variable(inner)
                if inner in self._stored or (self._uses[inner] > 1 and not inner.is_known)
                else self._compute(inner, shape)
            )
        if shape.is_matrix and self._is_bilinear(expr) and not self._reuses_matrix(expr):
            return self._thin_product(expr, shape)
        if isinstance(expr, ir.Leaf):
            return self.leaves.parameter(expr, shape)
        assert isinstance(expr, ir.Call)
        if isinstance(expr, ir.OverSteps):
            return self._loop(expr, shape, "threshold_sum")
        if expr.function == "add":
            return self._sum(expr.arguments, shape)
        if expr.function == "multiply":
            return self._product(expr.arguments, shape)
        arguments = [self.at(argument, shape) for argument in expr.arguments]
        return Code(f"{expr.function}({', '.join(x.text for x in arguments)})", shape)

    def _operands(self, operands: tuple[Expr, ...], shape: Shape) -> list[Code]:
        """Reals stay reals, unless a parameter would meet nothing but data."""
        codes = [self.value(x) if self.shape(x) == SCALAR else self.at(x, shape) for x in operands]
        unknown = [k for k, operand in enumerate(operands) if not operand.is_known]
        if shape.axis and unknown and all(codes[k].shape == SCALAR for k in unknown):
            codes[unknown[0]] = self.statements.repeat(codes[unknown[0]].text, shape)
        return codes

    def _sum(self, terms: tuple[Expr, ...], shape: Shape) -> Code:
        thin = [
            x
            for x in terms
            if shape.is_matrix and self._is_bilinear(x) and not self._reuses_matrix(x)
        ]
        if 1 < len(thin) < len(terms) and self.shape(ir.add(*thin)).is_matrix:
            terms = (ir.Named("term", ir.add(*thin)), *(x for x in terms if x not in thin))
        return Code(joined([code.text for code in self._operands(terms, shape)]), shape, SUM)

    def _product(self, factors: tuple[Expr, ...], shape: Shape) -> Code:
        sign = "-" if factors[0] == ir.Number(-1.0) else ""
        factors = factors[len(sign) :]
        edges = [
            x
            for x in factors
            if shape.is_matrix and self.shape(x).axis and not self.shape(x).is_matrix
        ]
        edges = edges if any(self.shape(x).is_matrix for x in factors) else edges[1:]
        codes = self._operands(tuple(x for x in factors if x not in edges), shape)
        reals = [
            code.within(ATOM if k else PRODUCT)
            for k, code in enumerate(codes)
            if code.shape == SCALAR
        ]
        arrays = [code.within(ATOM) for code in codes if code.shape != SCALAR]
        text = " .* ".join(arrays)
        for edge in edges:
            across, (rows, columns) = (
                self._space.runs_across(edge.grain),
                self.statements.sizes(shape),
            )
            form = self._lowerings.scale_columns if across else self._lowerings.scale_rows
            vector = self._edge(edge, shape).text
            text = form.format(vector=vector, matrix=text, rows=rows, columns=columns)
        text = " * ".join([*reals, text] if text else reals)
        return Code(f"-({text})" if sign and text.startswith("-") else sign + text, shape, PRODUCT)

    def _reuses_matrix(self, expr: Expr) -> bool:
        return any(x in self._stored and self.shape(x).is_matrix for x in (expr, *expr.children))

    def _thin_product(self, expr: Expr, shape: Shape) -> Code:
        """The matrix as one product of two matrices with a few columns each."""
        assert shape.axis and self._space.columns
        down, across = Shape(shape.axis), Shape(self._space.columns)
        pairs = outer_products(expr, self._space)
        if pairs is None:
            inner = ir.unnamed(expr)
            return (self._sum if ir.is_call(inner, "add") else self._product)(inner.children, shape)
        lefts: list[Columns] = []
        rights: list[Columns] = []
        for left, right, effect in pairs:
            if effect is None:
                lefts.append((self.at(left, down).text, None))
                rights.append((self.at(right, across).text, None))
                continue
            design, width = self.leaves.design(effect, shape.axis), self.leaves.width(effect)
            effects = self.leaves.effects(effect, self._space.columns)
            lefts.append((self._scale_rows(left, down, design, width), width))
            rights.append((self._scale_rows(right, across, effects, width), width))
        return Code(f"{self._stack(down, lefts)} * {self._stack(across, rights)}'", shape, PRODUCT)

    def _stack(self, shape: Shape, columns: list[Columns]) -> str:
        """Return a matrix of `columns`, reusing an equal one that is still in scope."""
        key = (shape, *columns)
        if key not in self._stored:
            self._stored[key] = Code(self.statements.stack("factors", shape, columns))
        return self._stored[key].text

    def _get_stem(self, expr: Expr) -> str:
        # A parameter such as `disc` and its linear predictor have the same name in the IR.
        is_log_scale = (
            isinstance(expr, ir.Named)
            and expr.name in self._log_scale_names
            and not ir.is_call(expr.body, "exp")
        )
        return "log_" * is_log_scale + _stem(expr)

    def _scale_rows(self, factor: Expr, shape: Shape, matrix: str, columns: str) -> str:
        if factor == ir.ONE:
            return matrix
        vector = self.at(factor, shape).text
        return self._lowerings.scale_rows.format(vector=vector, matrix=matrix, columns=columns)

    def _loop(self, expr: ir.OverSteps, shape: Shape, stem: str) -> Code:
        statements, steps = self.statements, self.leaves.steps
        total = Code(statements.name_for(stem, shape), shape)
        outside, statements.lines = statements.lines, []
        self._outside_loop, self._stored = outside, self._stored.new_child()
        body = self.at(expr.arguments[0], shape)
        statements.lines.append(f"{total.text} += {body.text};")
        header = f"for (step in 1:{steps}) {{"
        if expr.function == "normalise":
            running_total = ir.Named("total", ir.Leaf(expr.grain | {Varies.STEP}))
            self._stored[running_total] = total
            update = self.at(
                self.prepare(expr.arguments[1] * ir.call("log1p_exp", running_total)), shape
            )
            statements.lines = [
                f"int step = {steps} + 1 - back;",
                *statements.lines,
                f"{total.text} = {update.text};",
            ]
            header = f"for (back in 1:{steps}) {{"
        inside, statements.lines = statements.lines, outside
        self._outside_loop, self._stored = None, self._stored.parents
        zero = statements.repeat("0", shape)
        statements.lines += [
            f"{statements.kind(shape)} {total.text} = {zero.text};",
            header,
            *(f"  {x}" for x in inside),
            "}",
        ]
        return total


def _is_scaled(expr: Expr) -> bool:
    return (
        ir.is_call(expr, "multiply")
        and len(expr.children) == 2
        and isinstance(expr.children[0], ir.Number)
    )


def _stem(expr: Expr) -> str:
    if isinstance(expr, ir.Named):
        return expr.name
    if (
        isinstance(expr, ir.Call)
        and isinstance(expr.arguments[0], ir.Named)
        and len(expr.arguments) == 1
    ):
        return f"{expr.function}_{expr.arguments[0].name}"
    return "term"
