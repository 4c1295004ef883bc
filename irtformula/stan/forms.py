"""Equal forms of an expression that suit Stan's operations on whole matrices."""

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import expand
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.functions import FUNCTIONS
from irtformula.stan.spaces import Space


def remove_empty_designs(expr: Expr, frame: Frame) -> Expr:
    """Drop the products with a design matrix that has no entries."""

    def rule(part: Expr) -> Expr | None:
        is_empty = isinstance(part, ir.Population) and not frame.designs[part.design].nnz
        return ir.ZERO if is_empty else None

    return ir.rewrite(expr, rule)


def expand_functions(expr: Expr) -> Expr:
    def rule(part: Expr) -> Expr | None:
        if isinstance(part, ir.Known):
            return part
        function = FUNCTIONS.get(part.function) if type(part) is ir.Call else None
        if function is None or function.expansion is None:
            return None
        # An expansion uses its argument several times, and a name has it computed once.
        arguments = map(expand_functions, part.children)
        named = [ir.Named("argument", x) if isinstance(x, ir.Call) else x for x in arguments]
        return function.expansion(*named)

    return ir.rewrite(expr, rule)


def is_bilinear(expr: Expr, space: Space) -> bool:
    """Whether a matrix is a sum of products of a column and a row."""
    if not space.shape(expr.grain).is_matrix or isinstance(expr, ir.Effect):
        return True
    if type(expr) is not ir.Named and not ir.is_call(expr, "add", "multiply"):
        return False
    with_designs = sum(
        any(space.shape(effect.grain).is_matrix for effect in ir.find(child, ir.Effect))
        for child in expr.children
    )
    if with_designs > 1 and ir.is_call(expr, "multiply"):
        return False
    return all(is_bilinear(child, space) for child in expr.children)


def outer_products(expr: Expr, space: Space) -> list[tuple[Expr, Expr, ir.Effect | None]] | None:
    """The column and the row of each product, and any person effect with a design between them.

    None if there are too many to multiply out.
    """

    def is_matrix(part: Expr) -> bool:
        return space.shape(part.grain).is_matrix

    columns: dict[tuple[Expr, ir.Effect | None], list[Expr]] = {}
    for atoms, coefficient in expand(expr, is_matrix).items():
        matrices = [ir.unnamed(atom) for atom in atoms if is_matrix(atom)]
        effects = [each for each in matrices if isinstance(each, ir.Effect)]
        if effects != matrices:
            return None
        row = [atom for atom in atoms if space.runs_across(atom.grain)]
        column = [atom for atom in atoms if atom not in row and not is_matrix(atom)]
        key = (ir.multiply(*row), effects[0] if effects else None)
        columns.setdefault(key, []).append(ir.multiply(coefficient, *column))
    return [(ir.add(*summed), row, effect) for (row, effect), summed in columns.items()]
