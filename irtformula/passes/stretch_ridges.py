"""Stretches the posterior along its remaining ridges, so that it is about as wide every way.

Before: all slopes can grow as all abilities shrink, and a covariate can trade against the effects
of its group. Each is one long direction through thousands of parameters. Within one item, slope
trades against difficulty; within one person, the general trait against the specific ones.
After: one linear map has shortened those directions. The pilot run finds them from the posterior's
curvature, so they need no names; until then the map is the identity.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.frame import first_rows, rows_of_one_level
from irtformula.numeric.trait import by_level
from irtformula.passes.plan import Plan, Stretch


def stretch_ridges(plan: Plan) -> Plan:
    stretch = identity_map(plan)
    if not len(stretch.origin):
        return plan
    note = "Ridges in location and scale are found by a pilot run and taken out."
    return replace(plan, stretch=stretch).noting(note)


def identity_map(plan: Plan) -> Stretch:
    model = plan.model
    unbounded = filter(plan.is_unbounded, model.parameters)
    sizes = {name: int((~model.is_constant(name)).sum()) for name in unbounded}
    sizes |= {block.name: math.prod(model.shape(block.name)) for block in plan.sampled_blocks}
    ends = np.cumsum([0, *sizes.values()]).tolist()
    parts = {name: slice(ends[k], ends[k + 1]) for k, name in enumerate(sizes)}
    size = ends[-1]
    unit = sparse.eye_array(size, format="csr")
    return Stretch(parts, np.zeros(size), unit, np.zeros((size, 1)), np.zeros((1, size)))


def local_groups(plan: Plan, stretch: Stretch) -> list[np.ndarray]:
    """For each factor, the level that owns each raw value, or -1."""
    model, frame = plan.model, plan.frame
    owners: dict[str, np.ndarray] = {}

    def assign(part: str, factor: str, rows: np.ndarray) -> None:
        # An effect of person:testlet belongs to its person.
        hosts = [x for x in (model.person, model.item) if x in model.factors[factor].grain]
        host = hosts[0] if hosts and hosts[0] else factor
        levels = owners.setdefault(host, np.full(len(stretch.origin), -1))
        levels[stretch.parts[part]] = np.where(rows >= 0, frame.codes[host][rows], -1)

    for block in plan.sampled_blocks:
        levels, width = model.shape(block.name)
        order = np.argsort(by_level(model, frame, block), kind="stable")
        rows = first_rows(frame.codes[block.factor], levels)[order]
        assign(block.name, block.factor, np.tile(rows, width))
    for predictor in model.predictors.values():
        name = predictor.coefficients or ""
        if predictor.wide and model.item and name in stretch.parts and predictor.design:
            rows = rows_of_one_level(frame.designs[predictor.design], frame.codes[model.item])
            assign(name, model.item, rows[~model.is_constant(name)])
    for lookup in ir.find(model.log_density, ir.Lookup):
        thresholds = model.intercepts[0]
        factor = next(
            (
                x
                for x, each in model.factors.items()
                if each.grain | {ir.Varies.STEP} == lookup.grain
            ),
            None,
        )
        if factor and thresholds.centred in stretch.parts:
            rows = first_rows(frame.codes[factor], len(thresholds.counts))
            rows = rows if thresholds.spacing else rows[thresholds.groups]
            assign(thresholds.centred, factor, rows[~model.is_constant(thresholds.centred)])
    return list(owners.values())
