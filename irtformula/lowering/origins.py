"""Detection of traits whose items are anchored while the formula fixes the persons' mean."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.distributions import Density
from irtformula.ir.expressions import Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.loadings import TraitColumn, find_multipliers, list_traits
from irtformula.lowering.redundancy import list_free_designs
from irtformula.lowering.roles import responses_to
from irtformula.lowering.sensitivity import jacobian, ordinary_draw
from irtformula.lowering.table import Finding
from irtformula.numeric.evaluate import known_values
from irtformula.numeric.probes import probe_rows
from irtformula.numeric.spans import absorbed_columns


def find_traits_with_fixed_means(model: ModelIR, frame: Frame) -> list[TraitColumn]:
    """Return the traits whose mean no free coefficient can shift, because items are anchored.

    Constants that only identify the origin leave such a coefficient. A constant intercept beside
    the trait is the user's statement of the mean, and does not count as an anchor.
    """
    if not (model.item and model.ability_factor):
        return []
    stated, released = (_release_constants(model, x) for x in (False, True))
    has_known_values = _has_known_item_values(model, frame)
    if released.priors == stated.priors and not has_known_values:
        return []
    if all(x.is_constant for densities in model.priors.values() for x in densities):
        return []
    rows = probe_rows(model, frame)
    draw = ordinary_draw(model, rows)
    traits = list_traits(model, list(find_multipliers(model, model.ability_factor.grain)))
    shifts = [
        jacobian(model, rows, draw, [(x.effect, sparse.csr_array(x.get_design(rows)[:, None]))])
        for x in traits
    ]
    is_free = _find_absorbed_shifts(stated, model, rows, draw, shifts)
    if all(is_free):
        return []
    is_anchored = _find_absorbed_shifts(released, model, rows, draw, shifts)
    # Testlets and specific factors have mean 0 by convention, beside a general trait's free mean.
    covered_rows = {
        row for x, free in zip(shifts, is_free, strict=True) if free for row in _list_rows(x)
    }
    return [
        trait
        for trait, shift, anchored in zip(traits, shifts, is_anchored, strict=True)
        if (anchored or has_known_values) and not covered_rows.issuperset(_list_rows(shift))
    ]


def describe_fixed_means(traits: list[TraitColumn]) -> list[Finding]:
    """Return a warning for each predictor that holds any of `traits`."""
    findings = []
    for name in dict.fromkeys(x.block.coefficients[x.index].predictor for x in traits):
        if name == "mu":
            remedy = (
                "add the term I(1) to the formula, whose coefficient is that mean (with shared "
                "thresholds, add the line 'center = FALSE' too)"
            )
        else:
            remedy = f"give '{name}' a free intercept, as in '{name} ~ 1 + ...', or one per trait"
        text = (
            "Anchored items set the origin of the ability, but the formula holds the persons' mean "
            "at 0 on that scale. If their true mean differs, the scores and the free items are "
            f"biased. To estimate the mean, {remedy}."
        )
        findings.append(Finding("identification", text, warns=True))
    return findings


def _list_rows(shift: sparse.csr_array) -> list[int]:
    return shift.nonzero()[0].tolist()


def _release_constants(model: ModelIR, include_anchors: bool) -> ModelIR:
    """Return `model` with flat priors on the stated means, and optionally on the anchors."""
    priors = dict(model.priors)
    thresholds = model.intercepts[0].centred if model.steps else None
    for name, parameter in model.parameters.items():
        densities = list(priors[name])
        for index, (slot, prior) in enumerate(zip(parameter.slots, densities, strict=True)):
            if not (prior.is_constant and prior.is_users and slot.class_ in ("b", "Intercept")):
                continue
            is_intercept = slot.class_ == "Intercept" or slot.coef == "Intercept"
            # An intercept of 0 beside covariates only keeps the factors' reference levels.
            if slot.class_ == "b" and is_intercept and prior.centre == 0 and len(densities) > 1:
                continue
            is_mean = slot.coef == "I1" or is_intercept
            if include_anchors or (is_mean and name != thresholds):
                densities[index] = Density("flat")
        priors[name] = tuple(densities)
    if model.steps and not include_anchors:
        # Anchors fix the centred thresholds, and centred covariates cannot shift the mean.
        intercepts = model.intercepts[0]
        is_anchored = model.is_constant(intercepts.centred).any()
        if is_anchored and intercepts.coefficients and any(intercepts.means):
            priors[intercepts.coefficients] = (Density("constant", (0.0,)),) * len(intercepts.means)
    return replace(model, priors=priors)


def _has_known_item_values(model: ModelIR, frame: Frame) -> bool:
    """Whether an item column enters the predictor directly, other than as a 0/1 selector."""
    items = model.factors[str(model.item)].grain
    # Beside pooled item effects, such a column is a covariate or a guessing value, and no anchor.
    if any(model.factors[block.factor].grain <= items for block in model.blocks):
        return False
    return any(
        leaf.grain and leaf.grain <= items and not np.isin(known_values(leaf, frame), (0, 1)).all()
        for root in responses_to(model)
        for leaf in ir.find(root, ir.Data)
        if Varies.STEP not in leaf.grain
    )


def _find_absorbed_shifts(
    model: ModelIR, original: ModelIR, rows: Frame, draw: Draws, shifts: list[sparse.csr_array]
) -> list[bool]:
    """Return, for each shift, whether the free parameters of `model` can reproduce it.

    `shifts` are Jacobians of `original`, whose constants determine the number of their rows.
    """
    parts = [(value, design) for value, _, design in list_free_designs(model, rows)]
    if not parts:
        return [False] * len(shifts)
    free = jacobian(original, rows, draw, parts)
    return [bool(absorbed_columns(free, shift)) for shift in shifts]
