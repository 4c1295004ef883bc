"""Detection of the origin and the unit of theta that the user's constants set.

An anchor item has a location or a slope that no free item parameter enters: it is fixed by
`constant()` priors or by a column of known values. The result depends only on the model and its
priors, so a saved fit and an item bank have the scale of the fit that they come from.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import cofactors
from irtformula.ir.distributions import Density
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.roles import responses_to
from irtformula.measure.ogives import find_ogive
from irtformula.measure.regression import find_added_terms
from irtformula.numeric.evaluate import Evaluator, known_values
from irtformula.numeric.latents import by_group, design_of, with_zero_effects

if TYPE_CHECKING:
    from irtformula.measure.metric import Metric, Trait


@dataclass(frozen=True)
class Origin:
    """The reference person's expected ability in the formula's units: `expr` at one row."""

    expr: Expr
    model: ModelIR
    frame: Frame

    def evaluate(self, draws: Draws) -> np.ndarray:
        """Return an array of shape (draws, 1)."""
        return Evaluator(self.frame, with_zero_effects(self.model, draws)).full(self.expr)


@dataclass(frozen=True)
class TraitScale:
    """The scale of one trait. The default has origin 0 at the reference person and unit sd."""

    has_model_unit: bool = False
    """Whether the unit is the formula's own instead of the residual person sd."""
    has_model_origin: bool = False
    """Whether the origin is the formula's own instead of the reference person's mean."""
    origin: Origin | None = None
    """None where the reference person's expected theta is 0 in every draw."""
    anchor_count: int = 0


def find_trait_scales(metric: Metric, draw: Draws) -> list[TraitScale]:
    """Return the scale of each trait. `draw` only determines which items load on which trait."""
    model = metric.latents.model
    has_constants = any(_is_user_constant(x) for each in model.priors.values() for x in each)
    has_item_data = any(
        _is_item_level(model, leaf) and Varies.STEP not in leaf.grain
        for root in responses_to(model)
        for leaf in ir.find(root, ir.Data)
    )
    if not has_constants and not has_item_data:
        return [TraitScale()] * len(metric.traits)
    reference = _ItemRows(metric, draw, {})
    rows = {}
    for trait in metric.traits:
        rows[trait] = reference
        if not reference.find_loading_rows(trait).any():
            # A trait such as a later occasion loads on no item in the reference context.
            rows[trait] = _ItemRows(metric, draw, metric.regressions[trait.ability].probe)
    # A mean that several traits could claim goes to the one on which most items load.
    ordered = sorted(
        metric.traits, key=lambda x: (rows[x] is not reference, -rows[x].find_loading_rows(x).sum())
    )
    scales = {
        trait: _find_trait_scale(rows[trait], trait, {x: rows[x] for x in ordered[:position]})
        for position, trait in enumerate(ordered)
    }
    return [scales[trait] for trait in metric.traits]


def _find_trait_scale(rows: _ItemRows, trait: Trait, earlier: dict[Trait, _ItemRows]) -> TraitScale:
    model, loads = rows.model, rows.find_loading_rows(trait)
    sd_priors = model.priors[trait.block.sd][trait.index :: len(trait.block.coefficients)]
    has_model_unit = any(map(_is_user_constant, sd_priors))
    if not loads.any():
        return TraitScale(has_model_unit)
    has_fixed_location, has_fixed_slope = np.zeros((2, rows.frame.size), dtype=bool)
    for root, effect in rows.find_uses(trait):
        slopes = _find_slope_operands(root, [effect])
        excluded = _find_slope_operands(root, rows.metric.latents.effects)
        locations = [x for x in _find_operands(root) if x not in excluded]
        locations = [x for x in locations if _is_item_location(model, root, x, excluded)]
        slopes = [x for x in slopes if not x.grain or _is_item_level(model, x)]
        for step in range(1, max(1, model.steps) + 1):
            is_free_slope, is_fixed_slope, _ = rows.classify(root, slopes, step, None)
            is_free, is_fixed, is_nonzero = rows.classify(root, locations, step, loads)
            has_fixed_location |= loads & is_fixed & ~is_free
            has_fixed_slope |= loads & is_fixed_slope & ~is_free_slope
            # Under a slope without free parameters, any nonzero constant is in the model's units.
            has_model_unit |= bool((loads & is_nonzero & ~is_free_slope).any())
    anchor_count = int((has_fixed_location | has_fixed_slope).sum())
    has_fixed_mean = any(
        isinstance(term, ir.Element) and _get_priors(model, term)[term.index].centre != 0
        for term in rows.find_fixed_means(trait)
    )
    if not has_fixed_location.any() and not has_fixed_mean:
        return TraitScale(has_model_unit or anchor_count > 0, anchor_count=anchor_count)
    return TraitScale(True, True, _build_origin(rows, trait, earlier), anchor_count)


def _build_origin(rows: _ItemRows, trait: Trait, earlier: dict[Trait, _ItemRows]) -> Origin | None:
    """Sum the terms that are added to the trait's effect equally for all of its items."""
    model, loads = rows.model, rows.find_loading_rows(trait)
    effect = rows.find_uses(trait)[0][1]
    row, persons = int(loads.argmax()), rows.metric.latents.persons.grain
    overlapping = [x for x in earlier if rows.find_loading_rows(x)[row]]
    frame, terms = rows.frame.take(np.array([row])), list[Expr]()
    designs = dict(frame.designs)
    for term, size in find_added_terms(rows.metric.latents, effect).items():
        claims = [x for x in overlapping if term in rows.find_terms(x)]
        if isinstance(term, ir.Population) and Varies.STEP not in term.grain:
            design = rows.frame.designs[term.design]
            is_mean = _find_shared_columns(design, loads)
            for other in claims:
                other_design = earlier[other].frame.designs[term.design]
                is_mean &= ~_find_shared_columns(
                    other_design, earlier[other].find_loading_rows(other)
                )
            if _is_item_level(model, term):
                is_mean &= ~model.is_constant(term.parameter)
            if is_mean.any():
                designs[term.design] = designs[term.design] @ sparse.diags_array(1.0 * is_mean)
                terms.append(size * term)
        elif term.grain <= persons and not claims and not isinstance(term, ir.Number):
            is_constant = isinstance(term, ir.Element) and _is_constant_element(model, term)
            if not is_constant or term in rows.find_fixed_means(trait):
                terms.append(size * term)
    if not terms:
        return None
    expr = ir.add(*terms) * (1 / float(rows.get_loadings(trait, effect)[row]))
    return Origin(expr, rows.extended_model, replace(frame, designs=designs))


class _ItemRows:
    """One row per item, with all other columns at their reference or as in `context`."""

    def __init__(self, metric: Metric, draw: Draws, context: dict[str, object]) -> None:
        self.metric, self.model = metric, metric.latents.model
        table = metric.items if self.model.item else pd.DataFrame(index=[0])
        bound = metric.bind(table.assign(**{x: y for x, y in context.items() if x not in table}))
        self.extended_model, self.frame = bound.model, bound.frame
        self._draw = with_zero_effects(bound.model, metric.latents.shared(draw))
        self._roots = responses_to(self.model)
        if self.model.inputs.link == "identity" and not self.model.family.auxiliaries:
            form = find_ogive(self._roots[0], metric.latents.effects)
            self._roots = [form.argument] if form else self._roots
        self._loading_rows: dict[Trait, np.ndarray] = {}

    def find_uses(self, trait: Trait) -> list[tuple[Expr, ir.Effect]]:
        """Return each argument of the link that contains the trait, with the effect holding it."""
        return [
            (root, effect)
            for root in self._roots
            for effect in ir.find(root, ir.Effect)
            if trait.ability in self.metric.latents.abilities_of(effect)
        ]

    def find_terms(self, trait: Trait) -> dict[Expr, float]:
        return find_added_terms(self.metric.latents, self.find_uses(trait)[0][1])

    def get_loadings(self, trait: Trait, effect: ir.Effect) -> np.ndarray:
        column = self.metric.latents.abilities_of(effect).index(trait.ability)
        return design_of(effect, self.frame)[:, column]

    def find_loading_rows(self, trait: Trait) -> np.ndarray:
        """Return a mask of the rows whose link argument changes with the trait."""
        if trait not in self._loading_rows:
            loads = np.zeros(self.frame.size, dtype=bool)
            zeros: dict[Expr, np.ndarray] = dict.fromkeys(self.metric.latents.effects, np.zeros(1))
            for root, effect in self.find_uses(trait):
                before, after = (
                    Evaluator(self.frame, self._draw, self.model.steps, given).full(root, 1)[0]
                    for given in (zeros, zeros | {effect: self.get_loadings(trait, effect)})
                )
                loads |= before != after
            self._loading_rows[trait] = loads
        return self._loading_rows[trait]

    def find_fixed_means(self, trait: Trait) -> list[Expr]:
        """Return the constant intercepts of the non-linear parameters that hold the trait."""
        effects = {effect for _, effect in self.find_uses(trait)}
        return [
            term
            for predictor in self.model.predictors.values()
            if predictor.is_nlpar and predictor.linear
            if not effects.isdisjoint(ir.find(predictor.value, ir.Effect))
            for term in ir.find(predictor.value, ir.Element)
            if term in self.find_terms(trait) and _is_constant_element(self.model, term)
        ]

    def classify(
        self, root: Expr, operands: list[Expr], step: int, loads: np.ndarray | None
    ) -> np.ndarray:
        """Return masks of the rows with a free parameter, a fixed value and a nonzero constant.

        With `loads`, a free coefficient that is the same for all these rows does not count.
        """
        masks = np.zeros((3, self.frame.size), dtype=bool)
        for operand in operands:
            for factors in cofactors(root, operand):
                # An operand does not enter the rows in which data multiply it by zero.
                known = ir.multiply(*(factor for factor in factors if factor.is_known))
                is_active = known_values(known, self.frame, step) != 0
                masks |= self._classify_operand(operand, step, loads) & is_active
        return masks

    def _classify_operand(self, operand: Expr, step: int, loads: np.ndarray | None) -> np.ndarray:
        if isinstance(operand, ir.Element):
            return _classify_priors(_get_priors(self.model, operand))[:, [operand.index]]
        if isinstance(operand, ir.Lookup):
            indices = known_values(operand.index, self.frame, step).astype(np.intp)
            return _classify_thresholds(self.model)[:, indices]
        if isinstance(operand, ir.Population):
            design = self.frame.designs[operand.design]
            start = (step - 1) * design.shape[1] * (Varies.STEP in operand.grain)
            priors = self.model.priors[operand.parameter][start : start + design.shape[1]]
            columns = _classify_priors(priors)
            if loads is not None:
                columns[0] &= ~_find_shared_columns(design, loads)
            return (abs(design) @ columns.T.astype(float)).T > 0
        masks = np.zeros((3, self.frame.size), dtype=bool)
        if isinstance(operand, ir.Effect):
            block = self.model.block(operand)
            has_sd = [x.centre != 0 or not x.is_constant for x in self.model.priors[block.sd]]
            varies = np.reshape(has_sd, (-1, len(block.coefficients))).any(axis=1)
            is_used = self.frame.design_or_ones(operand.design).count_nonzero(axis=1) > 0
            masks[0] = varies[by_group(block, self.frame)] & is_used
        else:
            # A column of zeros and ones selects items, as in a Q-matrix, and is no parameter.
            masks[1] = not np.isin(known_values(operand, self.frame, step), (0, 1)).all()
        return masks


def _is_user_constant(prior: Density) -> bool:
    return prior.is_constant and prior.is_users


def _get_priors(model: ModelIR, element: ir.Element) -> tuple[Density, ...]:
    """The priors of an element's vector. Those of an intercept are on the centred parameter."""
    centred = {each.name: each.centred for each in model.intercepts}
    return model.priors[centred.get(element.parameter, element.parameter)]


def _is_constant_element(model: ModelIR, element: ir.Element) -> bool:
    return _is_user_constant(_get_priors(model, element)[element.index])


def _classify_priors(priors: tuple[Density, ...]) -> np.ndarray:
    """Return masks of the free parameters, the user's constants, and the nonzero ones of those."""
    is_fixed = np.array([_is_user_constant(prior) for prior in priors], dtype=bool)
    is_nonzero = np.array([prior.is_constant and prior.centre != 0 for prior in priors], dtype=bool)
    return np.stack([~is_fixed, is_fixed, is_fixed & is_nonzero])


def _classify_thresholds(model: ModelIR) -> np.ndarray:
    thresholds = model.intercepts[0]
    masks = _classify_priors(model.priors[thresholds.centred])
    if not thresholds.spacing:
        return masks
    spacings = _classify_priors(model.priors[thresholds.spacing])
    return masks[:, thresholds.groups] | (spacings[:, thresholds.groups] & (thresholds.steps > 0))


def _find_shared_columns(design: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that have one nonzero value in all these rows."""
    selected = design[np.flatnonzero(rows)]
    lowest, highest = selected.min(axis=0).toarray().ravel(), selected.max(axis=0).toarray().ravel()
    return (lowest == highest) & (highest != 0)


def _find_operands(expr: Expr) -> Iterator[Expr]:
    """Yield the parameter leaves and the largest subexpressions that depend on data alone."""
    if (expr.is_known and expr.grain) or isinstance(expr, ir.Leaf):
        yield expr
    else:
        for child in expr.children:
            yield from _find_operands(child)


def _find_slope_operands(
    root: Expr, effects: tuple[ir.Effect, ...] | list[ir.Effect]
) -> list[Expr]:
    factors = (x for effect in effects for each in cofactors(root, effect) for x in each)
    return [operand for factor in factors for operand in _find_operands(factor)]


def _is_item_level(model: ModelIR, expr: Expr) -> bool:
    items = model.factors[model.item].grain if model.item else frozenset()
    return bool(expr.grain) and expr.grain <= items | {Varies.STEP}


def _is_item_location(model: ModelIR, root: Expr, operand: Expr, slopes: list[Expr]) -> bool:
    """Whether an operand locates the items. A covariate times a coefficient is no known value."""
    if not _is_item_level(model, operand):
        return False
    multipliers = (x for each in cofactors(root, operand) for y in each for x in _find_operands(y))
    return not operand.is_known or all(x.is_known or x in slopes for x in multipliers)
