"""Assembles the plain program."""

from typing import Any

from irtformula.ir.model import Support
from irtformula.passes.plan import Plan
from irtformula.stan.plain.context import PlainContext
from irtformula.stan.plain.likelihood import Likelihood, write_likelihood
from irtformula.stan.plain.parameters import Blocks, write_effects, write_vector
from irtformula.stan.plain.thresholds import write_ordered_thresholds
from irtformula.stan.rendering import escape_formula, render_template
from irtformula.stan.vectors import write_intercepts


def write_plain_program(plan: Plan) -> tuple[str, dict[str, Any], Blocks]:
    """Return the program's text, its data, and the record of its parameters."""
    model, context, blocks = plan.model, PlainContext(plan.model, plan.frame), Blocks()
    # The likelihood comes first, so that the formula's own names get no suffix.
    likelihood = Likelihood() if plan.prior_only else write_likelihood(context)
    for name, parameter in model.parameters.items():
        if parameter.support is Support.ORDERED:
            write_ordered_thresholds(context, blocks)
        elif parameter.slots and parameter.support is not Support.CORRELATION:
            write_vector(context, blocks, name)
    for block in model.blocks:
        write_effects(context, blocks, block)
    sizes = {name: context.get_vector_size(name) for name in model.vectors if model.shape(name)[0]}
    blocks.transformed += [write_intercepts(context.data, x, sizes) for x in model.intercepts]
    text = render_template(
        "plain.stan.jinja",
        formula=escape_formula(model.formula),
        family=model.family.name,
        link=model.inputs.link,
        data=context.data.format_declarations(headings=False),
        blocks=blocks,
        likelihood=likelihood,
    )
    return text, context.data.values, blocks
