"""The traits of a model, and the derivatives of its predictors with respect to them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import cofactors
from irtformula.ir.expressions import Expr, Grain, Varies
from irtformula.ir.frame import Frame, constant_within
from irtformula.ir.model import Block, Draws, ModelIR, Predictor
from irtformula.lowering.roles import linear_predictors, responses_to
from irtformula.lowering.sensitivity import free_columns
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.spans import combination

_STEP_SIZE = 1e-3


@dataclass(frozen=True)
class TraitColumn:
    """One coefficient of a person effect."""

    effect: ir.Effect
    block: Block
    index: int
    """The coefficient's index in `block`."""

    @property
    def name(self) -> str:
        coefficient = self.block.coefficients[self.index]
        if coefficient.name == "Intercept":
            return coefficient.predictor
        prefix = "" if coefficient.predictor == "mu" else f"{coefficient.predictor}_"
        return prefix + coefficient.name

    def get_design(self, frame: Frame) -> np.ndarray:
        """Return the trait's design value in each row."""
        design = frame.design_or_ones(self.effect.design)
        return design[:, [self.index - self.effect.start]].toarray()[:, 0]


def find_multipliers(model: ModelIR, persons: Grain) -> dict[ir.Effect, list[Expr]]:
    """Return the factors that multiply each person effect, in the order of the coefficients."""
    roots = responses_to(model)
    effects = [
        effect
        for effect in ir.find(ir.add(*roots), ir.Effect)
        if model.factors[effect.factor].grain == persons and Varies.STEP not in effect.grain
    ]
    effects.sort(key=lambda effect: (model.blocks.index(model.block(effect)), effect.start))
    return {
        effect: [x for root in roots for factors in cofactors(root, effect) for x in factors]
        for effect in effects
    }


def find_slopes(model: ModelIR, persons: Grain) -> dict[ir.Effect, list[Predictor]]:
    """Return the linear predictors in the multipliers of each person effect."""
    return {
        effect: [slope for factor in factors for slope in linear_predictors(model, factor)]
        for effect, factors in find_multipliers(model, persons).items()
    }


def list_traits(model: ModelIR, effects: list[ir.Effect]) -> list[TraitColumn]:
    """Return the coefficients of `effects` whose sd is not fixed at 0."""
    return [
        TraitColumn(effect, block, index)
        for effect in effects
        for block in [model.block(effect)]
        for index in range(effect.start, effect.start + effect.width)
        if model.priors[block.sd][index].centre or not model.priors[block.sd][index].is_constant
    ]


def compute_loadings(model: ModelIR, frame: Frame, draws: Draws, effect: ir.Effect) -> np.ndarray:
    """Return the derivative of the main predictor by `effect`, shape (draw_count, row_count)."""
    upper, lower = (
        Evaluator(frame, draws, shifts={effect: shift}).full(responses_to(model)[0], 1)
        for shift in (_STEP_SIZE, -_STEP_SIZE)
    )
    with np.errstate(invalid="ignore"):
        # Differences at the level of rounding error have no reliable sign.
        is_resolved = np.abs(upper - lower) > 1e-12 * (1 + np.abs(upper))
        return np.where(is_resolved, (upper - lower) / (2 * _STEP_SIZE), 0.0)


def find_item_effects(model: ModelIR, slope: Predictor, persons: Grain) -> list[ir.Effect]:
    """Return the group effects in `slope` of the items, or of factors that group the items."""
    return [
        effect
        for effect in ir.find(slope.value, ir.Effect)
        for grain in [model.factors[effect.factor].grain]
        if (grain <= model.factors[model.item].grain if model.item else grain.isdisjoint(persons))
    ]


def build_slope_design(
    model: ModelIR, frame: Frame, slope: Predictor, persons: Grain
) -> sparse.csr_array:
    """Return a column for each direction in which `slope` is free.

    Pooled item effects count only if the slope's mean is free too. Otherwise their zero mean is
    the user's constraint on the scale.
    """
    columns = [free_columns(model, frame, slope)[1]]
    effects = find_item_effects(model, slope, persons)
    if not effects or combination(columns[0], np.ones(frame.size)) is None:
        return columns[0]
    rows = np.arange(frame.size)
    for trait in list_traits(model, effects):
        values, codes = trait.get_design(frame), frame.codes[trait.effect.factor]
        # Item effects that differ between persons are DIF, whose zero mean identifies the impact.
        if constant_within(values, codes):
            columns.append(sparse.csr_array((values, (rows, codes))))
    return sparse.hstack(columns, format="csr")
