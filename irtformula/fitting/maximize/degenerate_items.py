"""Items whose parameters have no finite maximum: constant items and reversed items."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irtformula.errors import DataWarning, Remedy, listing
from irtformula.ir import expressions as ir
from irtformula.ir.algebra import cofactors
from irtformula.ir.families import Scale
from irtformula.ir.frame import PERSON_WEIGHTS, Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.roles import linear_predictors, responses_to
from irtformula.numeric import responses
from irtformula.numeric.evaluate import Evaluator

_MAX_SLOPE_RATIO = 0.1
"""The fitted slope counts as zero below this fraction of the opposite slope in the responses."""
_MAX_STANDARDIZED_SLOPE = 30.0
"""Per sd of the ability. Above it a curve rises from 5% to 95% within a fifth of that sd."""


def find_constant_items(model: ModelIR, frame: Frame) -> np.ndarray:
    """Return the indices of the items that got the same response from every person."""
    if not model.item:
        return np.empty(0, dtype=int)
    rows = frame.weights * frame.columns.get(PERSON_WEIGHTS, 1.0) > 0
    values = pd.Series(frame.columns["y"][rows]).groupby(frame.codes[model.item][rows]).nunique()
    return values.index[values == 1].to_numpy()


def find_item_parameters(model: ModelIR, frame: Frame, items: np.ndarray) -> Draws:
    """Return, by vector, a mask of the coefficients and thresholds that only these items use."""
    masks = {name: np.zeros(model.shape(name), dtype=bool) for name in model.reported(False)}
    if not model.item or not len(items):
        return masks
    is_other = ~np.isin(frame.codes[model.item], items)
    for predictor in model.predictors.values():
        if predictor.design and predictor.coefficients in masks:
            masks[predictor.coefficients] = is_other @ abs(frame.designs[predictor.design]) == 0
    if model.steps:
        thresholds = model.intercepts[0]
        used_groups = thresholds.groups[frame.columns["first"][is_other].astype(int)]
        masks[thresholds.name] = ~np.isin(thresholds.groups, used_groups)
    return masks


def find_slope_vectors(model: ModelIR) -> set[str]:
    """Return the coefficient vectors of the predictors that multiply the ability."""
    return {
        predictor.coefficients
        for root in responses_to(model)
        for effect in ir.find(root, ir.Effect)
        for factors in cofactors(root, effect)
        for factor in factors
        for predictor in linear_predictors(model, factor)
        if predictor.coefficients and model.parameters[predictor.coefficients].slots
    }


def find_reversed_items(model: ModelIR, frame: Frame, estimates: Draws) -> np.ndarray:
    """Return the indices of items that oppose the others in the data, and are flat in the model.

    Both slopes are covariances with the persons' estimated effects: that of the responses, and that
    of their fitted means. So the test does not depend on how the formula writes the slope.
    """
    if not (model.item and model.blocks) or model.family.scale is Scale.NOMINAL:
        return np.empty(0, dtype=int)
    block, items = model.blocks[0], frame.codes[model.item]
    labels, persons = model.factors[model.item].labels, frame.codes[block.factor]
    effects = estimates[block.name]
    weights = frame.weights * frame.get_person_weights(persons, effects.shape[1])[persons]

    def sum_by_item(values: np.ndarray) -> np.ndarray:
        return np.bincount(items, weights * values, len(labels))

    ability = effects[0, persons, 0]
    totals = sum_by_item(np.ones(frame.size))
    ability = ability - (sum_by_item(ability) / np.where(totals > 0, totals, 1))[items]
    values = frame.columns["y"]
    if model.family.has_categories:
        # The responses are category indices, so the means must be on that scale too.
        model = replace(model, categories=tuple(range(len(model.categories))))
    baseline, fitted = (
        responses.expected(model, frame, {**estimates, block.name: scale * effects})[0]
        for scale in (0.0, 1.0)
    )
    observed, implied = (sum_by_item((x - baseline) * ability) for x in (values, fitted))
    is_opposite = observed * implied.sum() < 0
    is_flat = np.abs(implied) < _MAX_SLOPE_RATIO * np.abs(observed)
    return np.setdiff1d(np.flatnonzero(is_opposite & is_flat), find_constant_items(model, frame))


def find_separating_items(model: ModelIR, frame: Frame, estimates: Draws) -> np.ndarray:
    """Return the indices of the items whose slope has diverged, so that their curve is a step."""
    if not (model.item and model.blocks and model.family.has_categories):
        return np.empty(0, dtype=int)
    evaluator, is_steep = Evaluator(frame, estimates, model.steps), np.zeros(frame.size, bool)
    sd = estimates[model.blocks[0].sd].max()
    for root in responses_to(model):
        for effect in ir.find(root, ir.Effect):
            for factors in cofactors(root, effect):
                slopes = evaluator.full(ir.multiply(*factors), 1)[0]
                is_steep |= np.abs(slopes) * sd > _MAX_STANDARDIZED_SLOPE
    return np.unique(frame.codes[model.item][is_steep])


def make_reversed_items_warning(labels: list[str]) -> DataWarning:
    return DataWarning(
        f"The items {listing(labels, 20)} run backwards: their responses fall as the ability "
        "rises. The slope cannot be negative in this model, so it ran to 0; these items measure "
        "nothing here and have no difficulty. Check their key, or remove them.",
        Remedy("reverse", labels, "when composing the data, if they are worded in reverse"),
    )
