"""Centres each group effect as far as its own data allow.

Before: `r = sd * z`, which suits an effect that the data say little about.
After: `r = m + s * z`, where m and s are the effect's posterior mean and standard deviation if its
likelihood were a normal curve. Both follow the current `sd`, so the effect is non-centred wherever
`sd` is small and centred wherever it is large. A poor curve costs speed, never accuracy.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Varies
from irtformula.ir.model import Draws
from irtformula.numeric.probes import neutral_draws
from irtformula.numeric.trait import by_level
from irtformula.passes.derivatives import affordable, derivatives
from irtformula.passes.plan import Centring, Plan


def centre_effects(plan: Plan) -> Plan:
    if not plan.sampled_blocks:
        return plan
    curves = _curves(plan, neutral_draws(plan.model, ability_sd=1.0))
    unplaced = {name: Centring(each.information, 0 * each.pull) for name, each in curves.items()}
    return replace(plan, centring=unplaced).noting(
        "Each group effect is centred as far as its data allow."
    )


def recentre(plan: Plan, draws: Draws) -> Plan:
    """Take the curves from posterior draws."""
    if not plan.centring:
        return plan
    return replace(plan, centring=_curves(plan, affordable(plan, draws, least=4)))


def _curves(plan: Plan, draws: Draws) -> dict[str, Centring]:
    model, frame = plan.model, plan.frame
    effects = [
        x for x in ir.find(model.log_density, ir.Effect) if model.block(x) in plan.sampled_blocks
    ]
    curves = {
        x.name: Centring(*np.zeros((2, *draws[x.name].shape[1:]))) for x in plan.sampled_blocks
    }
    if plan.prior_only:
        return curves
    for effect, (slope, squared, bend) in derivatives(plan, draws, effects).items():
        curve = curves[effect.block]
        levels = (frame.codes[effect.factor], np.arange(frame.size))
        members = sparse.csr_array((frame.weights, levels), (len(curve.pull), frame.size))
        design = frame.design_or_ones(effect.design)
        totals = [
            (members @ matrix.multiply(values[:, None])).toarray()
            for matrix, values in (
                (design, slope),
                (design.power(2), squared),
                (design.power(2), bend),
            )
        ]
        steps = model.steps if Varies.STEP in effect.grain else 1
        columns = slice(effect.start, effect.start + effect.width * steps)
        # The observed curvature can be negative, and the squared slopes vanish at perfect scores.
        information = np.tile(np.maximum(totals[1], totals[2]), steps)
        curve.information[:, columns] = information / steps
        curve.pull[:, columns] = (
            information / steps * draws[effect.block][:, :, columns].mean(axis=0)
        )
        curve.pull[:, columns] += totals[0] if steps == 1 else 0
    return _nested(plan, draws, curves)


def _nested(plan: Plan, draws: Draws, curves: dict[str, Centring]) -> dict[str, Centring]:
    """Outer curves with the inner effects integrated out, and inner ones for the whole sum."""
    means = {name: draws[name].mean(axis=0) for name in curves}
    for nesting in plan.nestings:
        block, inner, outer = nesting.inner, curves[nesting.inner.name], curves[nesting.outer.name]
        sds = draws[block.sd].mean(axis=0).reshape(-1, len(block.coefficients))
        passed = 1 / (1 + inner.information * sds[by_level(plan.model, plan.frame, block)] ** 2)
        information, pull = np.zeros((2, *outer.pull.shape))
        np.add.at(information, nesting.levels, passed * inner.information @ nesting.links.T)
        np.add.at(pull, nesting.levels, passed * inner.pull @ nesting.links.T)
        pull += information * means[nesting.outer.name]
        is_vaguer = nesting.links.any(axis=1) & (information < outer.information)
        outer.information[is_vaguer], outer.pull[is_vaguer] = (
            information[is_vaguer],
            pull[is_vaguer],
        )
    for nesting in plan.nestings:
        inner, above = curves[nesting.inner.name], means[nesting.outer.name] @ nesting.links
        inner.pull[:] += inner.information * above[nesting.levels]
    return curves
