"""Detects a rotation of the traits that neither the slopes nor their covariance matrix fix.

The traits are mapped to `(I + epsilon * A) @ traits`. The rotation is free if some `A` with an
off-diagonal entry changes the predictions only as the free slopes can, and keeps every fixed
entry of the covariance matrix.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from irtformula.errors import ModelError, listing
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Grain
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR, Predictor
from irtformula.lowering.loadings import (
    TraitColumn,
    build_slope_design,
    find_item_effects,
    find_slopes,
    list_traits,
)
from irtformula.lowering.scales import build_scale_draw, list_person_grains
from irtformula.lowering.sensitivity import free_columns, jacobian
from irtformula.lowering.table import Finding
from irtformula.numeric.probes import probe_rows
from irtformula.numeric.spans import absorbed_columns

MAX_TRAIT_PAIRS = 1_000
_PROBE_ROW_COUNT = 5_000


def validate_rotation(model: ModelIR, frame: Frame) -> list[Finding]:
    """Raise `ModelError` for a free rotation, or warn if priors or covariates may fix it."""
    for persons in list_person_grains(model):
        slopes = {effect: x for effect, x in find_slopes(model, persons).items() if x}
        traits = list_traits(model, list(slopes))
        # Traits under one common slope, such as testlet effects, have no loadings to exchange.
        if len({tuple(x.name for x in each) for each in slopes.values()}) < 2:
            continue
        predictors = list({x.name: x for each in slopes.values() for x in each}.values())
        rows = probe_rows(model, frame, _PROBE_ROW_COUNT)
        rotated = _find_rotated_traits(model, rows, persons, traits, predictors)
        if rotated and rows.size < frame.size:
            # A larger sample of rows can only add constraints.
            rows = probe_rows(model, frame, 20 * _PROBE_ROW_COUNT)
            rotated = _find_rotated_traits(model, rows, persons, traits, predictors)
        if rotated is None:
            return [Finding("identification", "There are too many traits to check their rotation.")]
        if not rotated:
            continue
        names = listing(trait.name for trait in rotated)
        advice = (
            "Give each trait an item that loads on no other trait, or make the traits "
            "uncorrelated and fix one loading at 0 for each pair of traits."
        )
        if _has_distinct_priors(model, predictors) or _has_distinct_terms(model, rows, rotated):
            text = f"Only the priors or the covariates fix the rotation of {names}. {advice}"
            return [Finding("identification", text, warns=True)]
        raise ModelError(
            f"Nothing fixes the rotation of the traits {names}: a linear combination of them fits "
            f"equally well with other slopes, so neither slopes nor scores are determined. {advice}"
        )
    return []


def _find_rotated_traits(
    model: ModelIR,
    rows: Frame,
    persons: Grain,
    traits: list[TraitColumn],
    slopes: list[Predictor],
) -> list[TraitColumn] | None:
    """Return the traits of the free rotations, or None above `MAX_TRAIT_PAIRS`."""
    draw = _build_generic_draw(model, rows, persons, slopes)
    designs = [sparse.csr_array(trait.get_design(rows)[:, None]) for trait in traits]
    parts: list[tuple[Expr, sparse.csr_array]] = [
        (trait.effect, design) for trait, design in zip(traits, designs, strict=True)
    ]
    loadings = jacobian(model, rows, draw, parts).tocsc()
    overlaps = (abs(loadings).T @ abs(loadings)).toarray() > 0
    np.fill_diagonal(overlaps, False)
    targets, sources = np.nonzero(overlaps)
    pair_count = len(targets)
    if not 0 < pair_count <= MAX_TRAIT_PAIRS:
        return None if pair_count else []
    # Off-diagonal entries come first, so that `absorbed_columns` names one if a rotation has any.
    targets, sources = (np.concatenate([x, np.arange(len(traits))]) for x in (targets, sources))
    values = np.column_stack(
        [draw[x.block.name][0, rows.codes[x.effect.factor], x.index] for x in traits]
    )
    changes = loadings[:, targets].tocoo()
    changes.data *= values[changes.row % rows.size, sources[changes.col]]
    constraints = sparse.vstack(list(_build_constraints(model, traits, targets, sources)))
    free = jacobian(
        model, rows, draw, [(x.value, build_slope_design(model, rows, x, persons)) for x in slopes]
    )
    absorbed = absorbed_columns(
        sparse.vstack([free, sparse.csr_array((constraints.shape[0], free.shape[1]))], "csr"),
        sparse.vstack([changes, constraints * np.sqrt(rows.size)], "csr"),
    )
    pairs = [index for index in absorbed if index < pair_count]
    return [traits[index] for index in np.union1d(targets[pairs], sources[pairs])]


def _build_generic_draw(
    model: ModelIR, rows: Frame, persons: Grain, slopes: list[Predictor]
) -> Draws:
    """Return a draw in which no two items have proportional slopes by accident."""
    draw, rng = dict(build_scale_draw(model, rows, persons)), np.random.default_rng(1)
    for slope in slopes:
        if slope.coefficients and slope.design:
            design = abs(rows.designs[slope.design])
            noise = rng.uniform(0, 1, design.shape[1]) / max(1.0, design.sum(axis=1).max())
            is_free = ~model.is_constant(slope.coefficients)
            draw[slope.coefficients] = draw[slope.coefficients] + noise * is_free
        for trait in list_traits(model, find_item_effects(model, slope, persons)):
            effects = draw[trait.block.name][0]
            effects[:, trait.index] = rng.uniform(0, 1, len(effects))
    return draw


def _build_constraints(
    model: ModelIR, traits: list[TraitColumn], targets: np.ndarray, sources: np.ndarray
) -> Iterator[sparse.csr_array]:
    """For each `by` group, the derivative of the fixed covariances by each entry of `A`."""
    rng, trait_count = np.random.default_rng(2), len(traits)
    is_free = np.array(
        [[x.block is y.block and x.block.correlated for x in traits] for y in traits]
    )
    for group in range(max(len(trait.block.by) or 1 for trait in traits)):
        priors = [
            model.priors[x.block.sd][x.index + group % (len(x.block.by) or 1) * width]
            for x in traits
            for width in [len(x.block.coefficients)]
        ]
        sds = np.array([x.centre if x.is_constant else rng.uniform(0.5, 2) for x in priors])
        noise = rng.uniform(0, 0.4, (trait_count, trait_count))
        correlations = (noise + noise.T) * is_free
        np.fill_diagonal(correlations, 1)
        np.fill_diagonal(is_free, [not prior.is_constant for prior in priors])
        # A[target, source] adds covariance[source] to the target's row and to its column.
        entries = sparse.coo_array((correlations * np.outer(sds, sds))[sources] * ~is_free[targets])
        first, second = np.sort([targets[entries.row], entries.col], axis=0)
        yield sparse.csr_array(
            (entries.data, (first * trait_count + second, entries.row)),
            (trait_count**2, len(targets)),
        )


def _has_distinct_priors(model: ModelIR, slopes: list[Predictor]) -> bool:
    """Whether the user gave the free coefficients of one slope different priors."""
    for slope in slopes:
        priors = [x for x in model.priors.get(slope.coefficients or "", ()) if not x.is_constant]
        distinct = {(prior.name, prior.arguments) for prior in priors}
        if len(distinct) > 1 and any(prior.is_users for prior in priors):
            return True
    return False


def _has_distinct_terms(model: ModelIR, rows: Frame, traits: list[TraitColumn]) -> bool:
    """Whether the traits differ in their covariates or their grouping factors."""
    terms = set()
    for trait in traits:
        predictor = model.predictors[trait.block.coefficients[trait.index].predictor]
        names = free_columns(model, rows, predictor)[0]
        covariates = {name.removeprefix(f"b_{predictor.prefix}") for name in names} - {"Intercept"}
        factors = {effect.factor for effect in ir.find(predictor.value, ir.Effect)}
        terms.add((frozenset(covariates), frozenset(factors)))
    return len(terms) > 1
