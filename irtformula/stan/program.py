"""A sampling plan as a Stan program and its data."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from irtformula.ir.model import Block, Support
from irtformula.passes.plan import Plan, Stretch
from irtformula.stan.effects import write_correlation, write_effects
from irtformula.stan.integral import write_integral
from irtformula.stan.likelihood import write_responses
from irtformula.stan.lowerings import LOWERINGS
from irtformula.stan.plain.program import write_plain_program
from irtformula.stan.rendering import escape_formula, format_program, render_template
from irtformula.stan.shear import write_shear
from irtformula.stan.sheet import FLAG, Sheet
from irtformula.stan.vectors import Vector, raw_name, write_intercepts, write_vector


@dataclass(frozen=True)
class Program:
    text: str
    data: dict[str, Any]
    sampled: dict[str, int]
    """The variables of the parameters block, and their numbers of unconstrained values."""
    parts: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """For a vector that the plain program samples in parts, the indices that each part holds.
    A part with one index is a real."""

    @cached_property
    def code(self) -> str:
        return format_program(self.text)


def write_program(plan: Plan, engine: str = "cmdstan") -> Program:
    """Return the plain program if no pass has changed `plan`, and otherwise the optimised one.

    Either engine runs the program. `engine` selects the forms that are fastest on it.
    """
    if not (plan.marginal or plan.layout or _changes_coordinates(plan)):
        text, data, plain = write_plain_program(plan)
        return Program(text, data, plain.sampled, plain.parts)
    model, sheet = plan.model, Sheet(LOWERINGS[engine])
    sheet.section = "Options"
    sheet.integers("prior_only", plan.prior_only, bounds=FLAG, comment="1 omits the likelihood")
    sheet.section = "Preconditioner, which the pilot run tunes"
    unconstrained = _write_preconditioner(plan.stretch, sheet) if plan.stretch else None
    sheet.section = "Group effects"
    blocks = [write_effects(plan, sheet, block) for block in _outermost_first(plan)]
    correlated = [write_correlation(plan, sheet, x) for x in model.blocks if x.correlated]
    sheet.section = "Priors and transforms of the other parameters"
    # By name, so that the order in which a formula lists its terms matters less to the binary.
    vectors = [
        write_vector(plan, sheet, name)
        for name, parameter in sorted(model.parameters.items())
        if parameter.support is not Support.CORRELATION and parameter.slots
    ]
    sizes = {vector.name: vector.size for vector in vectors}
    for each in (each for each in model.intercepts if each.spacing):
        sizes[each.name] = sheet.count(f"K_{each.name}", len(each.names), "thresholds")
    intercepts = [write_intercepts(sheet, each, sizes) for each in model.intercepts]
    taken, sds = {vector.name for vector in vectors}, {block.sd for block in model.blocks}
    sheet.section = "Likelihood"
    integral = write_integral(plan, plan.marginal, sheet, taken) if plan.marginal else None
    responses = [] if plan.marginal else write_responses(plan, sheet, taken)
    sheet.section = "Shear of the item parameters by their asymptotes, which the pilot run tunes"
    shear = write_shear(plan, plan.shear, sheet, taken) if plan.shear else None
    # Person weights need the integral even where the plain program was requested.
    is_plain_integral = plan.marginal and not _changes_coordinates(plan)
    text = render_template(
        "program.stan.jinja",
        family=model.family.name,
        link=model.inputs.link,
        formula=escape_formula(model.formula) if is_plain_integral else [],
        data=sheet.format_declarations(headings=True),
        unconstrained=unconstrained,
        vectors=vectors,
        scales=[vector for vector in vectors if vector.name in sds and vector.steps],
        coefficients=[vector for vector in vectors if vector.name not in sds and vector.steps],
        blocks=blocks,
        correlated=correlated,
        intercepts=intercepts,
        has_jacobian=any(x.centred for x in blocks) or any(x.has_jacobian for x in vectors),
        integral=integral,
        responses=responses,
        shear=shear,
    )
    return Program(text, sheet.values, _sampled(plan, vectors))


def _changes_coordinates(plan: Plan) -> bool:
    return any((plan.centring, plan.shear, plan.sweeps, plan.bases, plan.stretch, plan.knees))


def _outermost_first(plan: Plan) -> list[Block]:
    inner = {each.inner: len(each.levels) for each in plan.nestings}
    return sorted(plan.sampled_blocks, key=lambda block: inner.get(block, 0))


def _write_preconditioner(stretch: Stretch, sheet: Sheet) -> str:
    size = sheet.count("N_raw", len(stretch.origin), "preconditioned coordinates")
    rank = sheet.count("N_ridge", len(stretch.across), "rank of the low-rank part")
    offset = sheet.reals("precond_offset", stretch.origin, size, comment="value at raw = 0")
    left = sheet.reals("precond_U", stretch.along, size, rank, comment="left low-rank factor")
    right = sheet.reals("precond_V", stretch.across, rank, size, comment="right low-rank factor")
    vector, comment = f"raw + {left} * ({right} * raw)", "block-diagonal part"
    product = sheet.times("precond_scale", stretch.local, size, size, vector, True, comment)
    return f"{offset} + {product}"


def _sampled(plan: Plan, vectors: list[Vector]) -> dict[str, int]:
    model, sizes = plan.model, {"raw": len(plan.stretch.origin)} if plan.stretch else {}
    for vector in (each for each in vectors if each.sampled):
        is_simplex = model.parameters[vector.name].support is Support.SIMPLEX
        name = raw_name(vector.name) if vector.steps else vector.name
        sizes[name] = int((~model.is_constant(vector.name)).sum()) - is_simplex
    sizes |= {f"L_{x.symbol}": len(model.priors[x.cor]) for x in model.blocks if x.correlated}
    if not plan.stretch:
        sizes |= {raw_name(x.name): math.prod(model.shape(x.name)) for x in plan.sampled_blocks}
    return sizes
