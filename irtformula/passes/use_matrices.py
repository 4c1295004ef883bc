"""Lays well-filled data out as a matrix of cells by persons.

Before: `a[item] .* theta[person] + d[item]`, three look-ups per response.
After: one product of two thin matrices.
"""

from dataclasses import replace

from irtformula.numeric.axes import Axes, group_rows, into_cells
from irtformula.passes.compute_at_grain import person_grain, response_density
from irtformula.passes.plan import Layout, Plan

_LEAST_FILLED = 0.4
_MOST_STEPS = 5
"""Beyond this, picking each response's thresholds from whole matrices costs more than look-ups."""


def use_matrices(plan: Plan) -> Plan:
    model, frame, grain = plan.model, plan.frame, person_grain(plan.model)
    if plan.marginal or not grain:
        return plan
    factor = next(name for name, each in model.factors.items() if each.grain == grain)
    log_density = into_cells(response_density(model), grain, keep_persons=True)
    axes = Axes(model, frame, log_density, grain)
    cells, persons = axes.cells, axes.factor(factor)
    filled = frame.size / (cells.size * persons.size)
    if not _LEAST_FILLED <= filled <= 1 or model.steps > _MOST_STEPS:
        return plan
    if group_rows("pair", [cells.codes, persons.codes], frame.size).size < frame.size:
        return plan
    return replace(plan, layout=Layout(log_density, axes, factor)).noting(
        f"The responses are one {cells.size:,} x {persons.size:,} matrix, {filled:.0%} filled."
    )
