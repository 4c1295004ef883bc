"""The data and the names with which an item's parameters follow its asymptotes."""

from dataclasses import dataclass

from irtformula.ir import expressions as ir
from irtformula.ir.model import Block
from irtformula.numeric.axes import Axis
from irtformula.passes.plan import Plan, Shear
from irtformula.stan.code import Statements
from irtformula.stan.sheet import Sheet
from irtformula.stan.spaces import Space
from irtformula.stan.writer import Writer


@dataclass(frozen=True)
class Moves:
    """What the template for a shear needs to know."""

    levels: str
    lines: list[str]
    """They define the lifts, and move the coefficients."""
    blocks: dict[Block, str]
    """Each block's move where its data outweigh its prior."""


def write_shear(plan: Plan, shear: Shear, sheet: Sheet, taken: set[str]) -> Moves:
    model, factor = plan.model, plan.model.factors[shear.factor]
    space = Space(
        plan.frame, Axis(factor.symbol, plan.frame.codes[factor.name], len(factor.labels))
    )
    statements = Statements(sheet, space, taken=taken)
    writer, (levels,) = Writer(model, statements), statements.sizes(space.whole)
    lifts = {}
    for lift in shear.lifts:
        name = lifts[lift.end.name] = statements.fresh(f"odds_{lift.end.name}")
        value = writer.at(writer.prepare(_one_line(lift.value)), space.whole).text
        reference = sheet.reals(
            f"reference_{name}",
            lift.usual,
            levels,
            comment="regularised odds at which the shear is zero",
        )
        statements.lines.append(f"vector[{levels}] {name} = {value} - {reference};")
    blocks = {}
    for name, followers in shear.followers.items():
        block = next((each for each in model.blocks if each.name == name), None)
        if not model.shape(name)[0]:
            continue
        sizes, shape = [levels] * bool(block) + [f"K_{name}"], model.shape(name)
        pushes = {
            sheet.reals(
                f"shear_{end}_{name}",
                push.reshape(shape),
                *sizes,
                comment=f"shift of {name} per unit of {lift}",
            ): lift
            for (end, lift), push in zip(lifts.items(), followers.pushes, strict=True)
        }
        if block:
            sheet.reals(
                f"damping_factor_{block.symbol}",
                followers.vagueness.reshape(shape),
                *sizes,
                comment="damping per unit of prior precision",
            )
            blocks[block] = " + ".join(
                sheet.lowerings.scale_rows.format(vector=lift, matrix=push, columns=sizes[-1])
                for push, lift in pushes.items()
            )
        else:
            owners = sheet.indices(
                f"owner_of_{name}",
                followers.owners.clip(0),
                *sizes,
                upper=levels,
                comment=f"{factor.symbol} of each element of {name}",
            )
            statements.lines += [f"{name} += {x} .* {y}[{owners}];" for x, y in pushes.items()]
    return Moves(levels, statements.lines, blocks)


def _one_line(expr: ir.Expr) -> ir.Expr:
    """Without the formula's names, which the likelihood uses."""
    return ir.rewrite(expr, lambda x: _one_line(x.body) if type(x) is ir.Named else None)
