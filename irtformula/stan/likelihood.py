"""The likelihood as Stan statements over all responses."""

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import WEIGHTS
from irtformula.passes.plan import Plan
from irtformula.stan.code import ATOM, Statements
from irtformula.stan.sheet import Sheet
from irtformula.stan.spaces import GrainSpace, MatrixSpace, Shape, Space
from irtformula.stan.writer import Writer


def write_responses(plan: Plan, sheet: Sheet, taken: set[str]) -> list[str]:
    model, frame, layout = plan.model, plan.frame, plan.layout
    log_density = layout.log_density if layout else model.log_density
    space = GrainSpace(frame, layout.axes, model.family.has_categories) if layout else Space(frame)
    if layout and layout.persons:
        space = MatrixSpace(
            frame,
            layout.axes,
            layout.axes.factor(layout.persons),
            model.factors[layout.persons].grain,
        )
    statements = Statements(sheet, space, taken=taken)
    writer = Writer(model, statements)
    log_density = writer.prepare(log_density)
    weights = frame.weights[space.standing_rows(space.whole)]
    has_gaps = isinstance(space, MatrixSpace) and (space.responses < 0).any()
    if model.weighted or has_gaps:
        weights = weights * (space.responses >= 0) if isinstance(space, MatrixSpace) else weights
        name = sheet.reals(
            WEIGHTS,
            weights,
            *statements.sizes(space.whole),
            comment="weight of each response; 0 where it is missing",
        )
        total = f"sum({name} .* {writer.at(log_density, space.whole).within(ATOM)})"
    else:
        total = writer.total(log_density, lambda term: _sum(writer, term, space.whole))
    return [*statements.lines, f"target += {total};"]


def _sum(writer: Writer, term: Expr, shape: Shape) -> str:
    factors = term.children if ir.is_call(term, "multiply") else ()
    if len(factors) == 2 and not shape.is_matrix:
        return f"dot_product({', '.join(writer.at(x, shape).text for x in factors)})"
    return f"sum({writer.at(term, shape).text})"
