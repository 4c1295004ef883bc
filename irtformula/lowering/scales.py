"""Fixes the scale of an ability where a free slope makes it redundant.

A scale is redundant when stretching the abilities moves the predictions in a way that the slopes'
free coefficients can undo. That is asked of the expression itself, so an anchor, an offset or a
second use of the ability is seen to set the scale, however the model is written. Pooled
slopes count as free, so each trait that has items of its own gets a fixed scale.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import cofactors
from irtformula.ir.distributions import Density
from irtformula.ir.expressions import Expr, Grain, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR, Predictor, Slot
from irtformula.lowering.loadings import build_slope_design, find_multipliers, find_slopes
from irtformula.lowering.roles import linear_predictors, responses_to
from irtformula.lowering.sensitivity import (
    coefficient_vectors,
    free_columns,
    jacobian,
    ordinary_draw,
)
from irtformula.lowering.table import Finding
from irtformula.numeric.probes import probe_rows, with_intercepts
from irtformula.numeric.spans import absorbed_columns, combination
from irtformula.syntax.priors import Prior

FIXED_FOR_SCALE = "fixed to set the scale"


@dataclass(frozen=True)
class _Scale:
    """The standard deviation that would set a redundant scale."""

    sd: str
    index: int
    slope: str


def fix_scales(model: ModelIR, frame: Frame) -> tuple[ModelIR, list[Finding]]:
    priors = {name: list(densities) for name, densities in model.priors.items()}
    findings = []
    attempts = (_redundant_scales(model, frame, grain) for grain in list_person_grains(model))
    for scale in next(filter(None, attempts), []):
        if priors[scale.sd][scale.index].is_users:
            findings.append(_left_to_priors(model.parameters[scale.sd].slots[scale.index], scale))
        else:
            priors[scale.sd][scale.index] = Density("constant", (1.0,), 0.0, source=FIXED_FOR_SCALE)
    return replace(model, priors={name: tuple(each) for name, each in priors.items()}), findings


def fixed_scales(model: ModelIR) -> list[str]:
    """A sentence for each standard deviation that `fix_scales` fixed."""
    return [
        f"{slot.name} is fixed at 1, because a free slope makes the ability's scale redundant."
        for name, parameter in model.parameters.items()
        for slot, density in zip(parameter.slots, model.priors[name], strict=True)
        if density.source == FIXED_FOR_SCALE
    ]


def _left_to_priors(slot: Slot, scale: _Scale) -> Finding:
    mend = Prior("constant(1)", "sd", slot.detail or slot.coef, slot.group, slot.nlpar, slot.dpar)
    text = (
        f"{slot.name} and the slope '{scale.slope}' both set the ability's scale, so only their "
        f"priors tell them apart. To fix the scale, use {mend}."
    )
    return Finding("identification", text, warns=True)


def list_person_grains(model: ModelIR) -> list[Grain]:
    """The persons or, where no column is named for them, each factor that might be them."""
    factors = [model.ability_factor] if model.ability_factor else []
    if not model.person and not model.item:
        factors += [model.factors[block.factor] for block in model.blocks]
    return list(dict.fromkeys(factor.grain for factor in factors))


def _redundant_scales(model: ModelIR, frame: Frame, persons: Grain) -> list[_Scale]:
    slopes_of = {effect: x for effect, x in find_slopes(model, persons).items() if x}
    effects = list(slopes_of)
    if not effects:
        return []
    slopes = {slope.name: slope for effect in effects for slope in slopes_of[effect]}
    rows = probe_rows(model, frame)
    draw = build_scale_draw(model, rows, persons)
    stretches = [_stretches(model, rows, draw, effect) for effect in effects]
    scales = [
        _Scale(model.block(effect).sd, index, slopes_of[effect][0].name)
        for effect, (indices, _) in zip(effects, stretches, strict=True)
        for index in indices
    ]
    targets: list[tuple[Expr, sparse.csr_array]] = [
        (effect, design) for effect, (_, design) in zip(effects, stretches, strict=True)
    ]
    trait_count = sum(effect.width for effect in effects)
    free: list[tuple[Expr, sparse.csr_array]] = [
        (slope.value, _build_absorbing_design(model, rows, slope, persons, trait_count))
        for slope in slopes.values()
    ]
    absorbed = absorbed_columns(*(jacobian(model, rows, draw, x) for x in (free, targets)))
    return [scales[k] for k in absorbed]


def _build_absorbing_design(
    model: ModelIR, rows: Frame, slope: Predictor, persons: Grain, trait_count: int
) -> sparse.csr_array:
    """Return the changes of `slope` that can offset a change of scale."""
    design = free_columns(model, rows, slope)[1]
    if (
        slope.name == "disc"
        and model.steps > 1
        and model.inputs["threshold"].grain <= {Varies.STEP}
    ):
        # disc also multiplies the thresholds, and those that all rows share have only one scale.
        has_free_mean = combination(design, np.ones(rows.size)) is not None
        return sparse.csr_array(np.ones((rows.size, int(has_free_mean))))
    # With one trait, pooled item effects can absorb nothing that their mean does not.
    return design if trait_count == 1 else build_slope_design(model, rows, slope, persons)


def build_scale_draw(model: ModelIR, rows: Frame, persons: Grain) -> Draws:
    """Return a draw with random person effects, and 0 for the free values that scale with them."""
    slopes_of = {effect: x for effect, x in find_slopes(model, persons).items() if x}
    slopes = {slope.name: slope for predictors in slopes_of.values() for slope in predictors}
    scaled = _stretched(model, find_multipliers(model, persons), slopes)
    return _draw(model, rows, list(slopes_of), scaled)


def _stretched(
    model: ModelIR, multipliers: dict[ir.Effect, list[Expr]], slopes: dict[str, Predictor]
) -> list[str]:
    """The vectors that stand beside the abilities under a slope, and so stretch with them."""
    over = {factor for factors in multipliers.values() for factor in factors if not factor.is_known}
    beside = [
        predictor
        for root in responses_to(model)
        for predictor in linear_predictors(model, root)
        if predictor.name not in slopes
        and any(over.intersection(factors) for factors in cofactors(root, predictor.value))
    ]
    steps = [name for name in ("Intercept", "delta", "bcs") if model.steps and name in model.priors]
    return [*steps, *(name for predictor in beside for name in coefficient_vectors(predictor))]


def _draw(model: ModelIR, rows: Frame, effects: list[ir.Effect], stretched: list[str]) -> Draws:
    """Free values that would stretch along are zero, which stretching leaves alone."""
    draw, rng = ordinary_draw(model, rows), np.random.default_rng(0)
    for name in stretched:
        draw[name] = draw[name] * model.is_constant(name)
    for block in model.blocks:
        sds = [each.centre * each.is_constant for each in model.priors[block.sd]]
        spreads = np.reshape(sds, (-1, len(block.coefficients))).max(axis=0)
        for effect in (each for each in effects if each.block == block.name):
            spreads[effect.start : effect.start + effect.width] = 1
        draw[block.name] = rng.normal(size=draw[block.name].shape) * spreads
    return with_intercepts(model, draw)


def _stretches(
    model: ModelIR, rows: Frame, draw: Draws, effect: ir.Effect
) -> tuple[list[int], sparse.csr_array]:
    """The term's free standard deviations, and the part of each row that each one stretches."""
    block = model.block(effect)
    design = rows.designs[effect.design] if effect.design else np.ones((rows.size, 1))
    entries = sparse.coo_array(design)
    coefficients = effect.start + entries.col
    groups = rows.columns[block.by_column][entries.row].astype(int) if block.by else 0
    values = (
        entries.data * draw[block.name][0, rows.codes[effect.factor][entries.row], coefficients]
    )
    indices = groups * len(block.coefficients) + coefficients
    parts = sparse.csr_array((values, (entries.row, indices)), (rows.size, *model.shape(block.sd)))
    free = [int(k) for k in np.unique(indices) if not model.priors[block.sd][k].is_constant]
    return free, parts[:, free]
