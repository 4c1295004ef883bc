"""Computes each value once for each level that it varies over.

Before: `exp(logalpha[item[n]])` for every response n.
After: `exp(logalpha)` for every item, looked up by the responses.
"""

from dataclasses import replace

from irtformula.ir.expressions import Expr, Grain
from irtformula.ir.model import ModelIR
from irtformula.numeric.axes import Axes
from irtformula.passes.plan import Layout, Plan


def compute_at_grain(plan: Plan) -> Plan:
    model, log_density = plan.model, response_density(plan.model)
    layout = plan.layout or Layout(
        log_density, Axes(model, plan.frame, log_density, person_grain(model))
    )
    return replace(plan, layout=layout).noting(
        "Each value is computed once per item, person or group that it varies over."
    )


def response_density(model: ModelIR) -> Expr:
    return model.family.shortcut(model.inputs) or model.log_density


def person_grain(model: ModelIR) -> Grain:
    factor = model.factors[model.person] if model.person else model.ability_factor
    return factor.grain if factor else frozenset()
