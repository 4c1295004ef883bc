"""Takes out the ridge between an intercept and the mean of its group effects, exactly.

Before: the data fix `b + mean(r)` closely and neither part at all.
After: that sum is the parameter. The mean of `r` is sampled on the scale of its prior, and `b` is
their difference, on which the user's prior is put.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import summands, sums_holding
from irtformula.ir.expressions import Varies
from irtformula.ir.model import Block, Intercepts
from irtformula.numeric.spans import combination
from irtformula.passes.plan import Plan, Sweep


def sweep_means(plan: Plan) -> Plan:
    blocks = [block for block in plan.sampled_blocks if not block.by and not block.weighted]
    sweeps = {block.name: sweep for block in blocks if (sweep := _sweep(plan, block)).shifts}
    if not sweeps:
        return plan
    return replace(plan, sweeps=sweeps).noting(
        "Intercepts are sampled together with the means of their group effects."
    )


def _sweep(plan: Plan, block: Block) -> Sweep:
    model, frame = plan.model, plan.frame
    swept = np.zeros(len(block.coefficients), dtype=int)
    shifts: dict[str, np.ndarray] = {}
    for effect in ir.find(model.log_density, ir.Effect):
        if effect.block != block.name or Varies.STEP in effect.grain:
            continue
        vectors, intercepts = _beside(plan, effect)
        names = [*vectors, *(each.centred for each in intercepts)]
        for name in names:
            shifts.setdefault(name, np.zeros((len(model.priors[name]), len(swept))))
        if not names or plan.prior_only:
            continue
        columns = [design.multiply(~model.is_constant(name)) for name, design in vectors.items()]
        columns += [
            np.full((frame.size, 1), float(not model.is_constant(x.centred).any()))
            for x in intercepts
        ]
        design = sparse.hstack([sparse.csr_array(each) for each in columns], format="csr")
        ends = np.cumsum([each.shape[1] for each in columns])[:-1]
        for k in range(effect.width):
            loadings = frame.design_or_ones(effect.design)[:, [k]].toarray()[:, 0]
            weights = combination(design, loadings)
            if weights is None:
                continue
            column = effect.start + k
            swept[column] = 1
            moves = dict(zip(names, np.split(weights, ends), strict=True))
            for each in intercepts:
                centring = (
                    moves[each.coefficients] @ each.means if each.coefficients in moves else 0
                )
                moves[each.centred] = -each.sign * (moves[each.centred] + centring)
            for name, move in moves.items():
                shifts[name][:, column] = move * ~model.is_constant(name)
    return Sweep(swept, shifts)


def _beside(plan: Plan, effect: ir.Effect) -> tuple[dict[str, sparse.csr_array], list[Intercepts]]:
    """The coefficients, with their designs, and the intercepts in the same sum as an effect."""
    model = plan.model
    terms = set(summands(sums_holding(model.log_density, effect)[0]))
    vectors, intercepts = {}, []
    for each in model.predictors.values():
        if each.linear and set(summands(each.value)) <= terms:
            if each.coefficients and each.design and plan.is_unbounded(each.coefficients):
                vectors[each.coefficients] = plan.frame.designs[each.design]
            intercepts += [each.intercepts] if each.intercepts else []
    if model.steps and effect in summands(model.inputs["mu"]):
        intercepts.append(model.intercepts[0])
    return vectors, [each for each in intercepts if plan.is_unbounded(each.centred)]
