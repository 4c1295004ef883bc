"""Fixes the reflection of the traits whose slopes are declared in `signed()`.

Negating a trait and all its slopes changes no prediction. Bounding one slope at 0 selects one of
the two mirror images, but leaves a local mode with that slope at its bound and the others negated.
Where the responses determine the signs of further slopes, bounding those too removes that mode.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from irtformula.errors import ModelError, listing
from irtformula.ir import expressions as ir
from irtformula.ir.distributions import Density
from irtformula.ir.expressions import Varies
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame, rows_of_one_level
from irtformula.ir.model import ModelIR, Predictor
from irtformula.lowering.item_directions import estimate_directions, sample_persons
from irtformula.lowering.loadings import TraitColumn, compute_loadings, find_slopes, list_traits
from irtformula.lowering.roles import responses_to
from irtformula.lowering.sensitivity import ordinary_draw
from irtformula.lowering.table import Finding
from irtformula.syntax import nodes

_MIN_Z_SCORE = 5.0
_MIN_CORRELATION = 0.2


def fix_reflections(
    model: ModelIR, frame: Frame, signed: Sequence[nodes.Name]
) -> tuple[ModelIR, list[Finding]]:
    """Return `model` with bounds on the `signed` slopes, and a finding for each trait."""
    if not signed:
        return model, []
    if model.item is None or model.person is None or model.family.scale is Scale.NOMINAL:
        message = "signed() needs ordered responses, a person column and an item column."
        raise ModelError(signed[0].span.annotate(message))
    slopes = find_slopes(model, model.factors[model.person].grain)
    items, labels = frame.codes[model.item], model.factors[model.item].labels
    draw, priors, findings = ordinary_draw(model, frame), dict(model.priors), []
    sample = sample_persons(model, frame)
    # The sign of each row's loading at positive slopes, which is 0 where the trait does not enter.
    effect_signs = {x: np.sign(compute_loadings(model, sample, draw, x)[0]) for x in slopes}
    for node in signed:
        effects = [
            x for x, predictors in slopes.items() if node.name in (y.name for y in predictors)
        ]
        slope = model.predictors[node.name]
        coefficient_items = _get_coefficient_items(node, slope, effects, frame, items)
        densities = list(priors[str(slope.coefficients)])
        is_shared = np.any(
            [x for effect, x in effect_signs.items() if effect not in effects], axis=0
        )
        is_oriented = np.zeros(len(labels), dtype=bool)
        for trait in list_traits(model, effects):
            signs = effect_signs[trait.effect] * (trait.get_design(sample) != 0)
            is_loaded = np.bincount(sample.codes[model.item], signs != 0, len(labels)) > 0
            indices = np.flatnonzero(is_loaded[coefficient_items])
            # Traits that share slopes, as testlet effects do, are reflected together.
            is_fixed = (is_oriented & is_loaded).any() or not all(
                densities[index].is_even for index in indices
            )
            is_oriented |= is_loaded
            indices = np.array([x for x in indices if not densities[x].is_constant], dtype=int)
            if is_fixed or not len(indices):
                continue
            is_exclusive = (
                np.bincount(sample.codes[model.item], is_shared & (signs != 0), len(labels)) == 0
            )
            directions = estimate_directions(model, sample, signs)
            z_scores, correlations, is_exclusive = (
                x[coefficient_items[indices]]
                for x in (directions.z_scores, directions.correlations, is_exclusive)
            )
            marker = np.lexsort([z_scores, is_exclusive & (z_scores > 0)])[-1]
            is_bounded = (np.abs(z_scores) > _MIN_Z_SCORE) & (
                np.abs(correlations) > _MIN_CORRELATION
            )
            is_bounded &= is_exclusive.all() and not _has_direct_person_terms(model, trait, slopes)
            is_bounded[marker], z_scores[marker] = True, 1.0
            for index, z_score in zip(indices[is_bounded], z_scores[is_bounded], strict=True):
                densities[index] = _bound_at_zero(densities[index], z_score > 0)
            names = [labels[item] for item in coefficient_items[indices]]
            findings.append(_describe_bounds(trait, names, z_scores * is_bounded))
        priors[str(slope.coefficients)] = tuple(densities)
    return replace(model, priors=priors), findings


def _get_coefficient_items(
    node: nodes.Name, slope: Predictor, effects: list[ir.Effect], frame: Frame, items: np.ndarray
) -> np.ndarray:
    """Return the item code of each coefficient of `slope`, which must have one for each item."""
    if not effects:
        message = f"signed() takes slopes, but '{node.name}' multiplies no person effect."
        raise ModelError(node.span.annotate(message))
    if slope.design and not slope.intercepts and not any(ir.find(slope.value, ir.Effect)):
        design = frame.designs[slope.design]
        rows = rows_of_one_level(design, items)
        if (rows >= 0).all() and (design.data == 1).all() and design.nnz == frame.size:
            return items[rows]
    message = f"signed() needs one coefficient for each item. Write {node.span.text} ~ 0 + item."
    raise ModelError(node.span.annotate(message))


def _has_direct_person_terms(
    model: ModelIR, trait: TraitColumn, slopes: dict[ir.Effect, list[Predictor]]
) -> bool:
    """Whether terms outside the traits vary by person, and so make items correlate."""
    traits = {model.block(effect).coefficients[effect.start].predictor for effect in slopes}
    inside = {leaf for name in traits for leaf in ir.find(model.predictors[name].value, ir.Leaf)}
    persons = model.factors[trait.effect.factor].grain | {Varies.ROW}
    leaves = ir.find(ir.add(*responses_to(model)), ir.Leaf)
    return any(leaf.grain & persons and leaf not in inside for leaf in leaves)


def _bound_at_zero(density: Density, is_positive: bool) -> Density:
    return replace(density, lower=0.0) if is_positive else replace(density, upper=0.0)


def _describe_bounds(trait: TraitColumn, labels: list[str], signs: np.ndarray) -> Finding:
    positive, negative = ([labels[x] for x in np.flatnonzero(y)] for y in (signs > 0, signs < 0))
    text = f"The direction of '{trait.name}' is fixed by positive slopes of {listing(positive)}"
    text += f" and negative slopes of {listing(negative)}." if negative else "."
    return Finding("identification", text)
