"""Centres an effect around the outer effects that are added to it.

Before: the data fix the sum of a school's effect and a pupil's, so neither can move alone.
After: a pupil's curve describes that sum, and a school's curve only what its pupils' effects cannot
absorb. `centre_effects` makes the curves; this pass says which effects belong together.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import sums_holding
from irtformula.passes.plan import Nesting, Plan

_LEAST_NESTED = 0.8
"""The share of responses that must lie in the usual outer level of their inner one."""


def nest_effects(plan: Plan) -> Plan:
    model, nestings = plan.model, []
    sums = {
        effect: sums_holding(model.log_density, effect)
        for effect in ir.find(model.log_density, ir.Effect)
        if not effect.design and ir.Varies.STEP not in effect.grain
    }
    for inner, outer in permutations(plan.sampled_blocks, 2):
        (levels, width), (outer_levels, outer_width) = map(model.shape, (inner.name, outer.name))
        links = np.zeros((outer_width, width))
        for one, other in permutations(sums, 2):
            if (one.block, other.block) == (inner.name, outer.name) and sums[one] == sums[other]:
                links[other.start, one.start] = 1
        if not links.any() or levels <= outer_levels:
            continue
        pairs = (plan.frame.codes[inner.factor], plan.frame.codes[outer.factor])
        shared = sparse.csr_array((np.ones(plan.frame.size), pairs), (levels, outer_levels))
        # A level with one response lies within anything, which says nothing of the design.
        spare = plan.frame.size - levels
        if shared.max(axis=1).sum() - levels >= _LEAST_NESTED * spare:
            nestings.append(Nesting(inner, outer, shared.argmax(axis=1), links))
    if not nestings:
        return plan
    nestings.sort(key=lambda each: -len(each.levels))
    pairs_named = dict.fromkeys(f"{x.inner.factor} within {x.outer.factor}" for x in nestings)
    return replace(plan, nestings=tuple(nestings)).noting(
        f"Nested effects move together: {', '.join(pairs_named)}."
    )
