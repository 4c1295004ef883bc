"""From a model to its maximum likelihood fit."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtformula
from irtformula.data.tables import warn
from irtformula.errors import DataWarning, ModelError, listing
from irtformula.fitting.maximize.degenerate_items import (
    find_constant_items,
    find_reversed_items,
    find_separating_items,
    make_reversed_items_warning,
)
from irtformula.fitting.maximize.identification import find_unidentified_directions
from irtformula.fitting.maximize.information import (
    Information,
    moves,
    observed_information,
)
from irtformula.fitting.maximize.likelihood import MAX_NODES, TOLERANCE
from irtformula.fitting.maximize.limits import approach_limit, compute_limit_steps
from irtformula.fitting.maximize.restarts import MAX_SHORTFALL, find_peak
from irtformula.fitting.maximize.search import Surface
from irtformula.fitting.maximize.start import choose_start
from irtformula.ir.distributions import Density
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.lower import Lowered
from irtformula.lowering.scales import fix_scales, fixed_scales
from irtformula.lowering.table import Finding
from irtformula.posterior.convergence import mirrored_chains
from irtformula.posterior.estimates import MAXIMUM_LIKELIHOOD
from irtformula.posterior.priors import named_priors
from irtformula.posterior.record import Record
from irtformula.result import Fit
from irtformula.runner.progress import progress_bar

_CLEAR_CURVATURE = 1e-3
"""Information per person that quadrature error or an unfinished search cannot give a ridge."""
_SLOW = 20_000_000
"""Responses times parameters from which the wait deserves a progress bar."""


def maximize(lowered: Lowered, progress: bool | None) -> Fit:
    model, frame = _without_priors(lowered.model, lowered.frame), lowered.frame
    # The matrices here are small, and idle BLAS threads would spin. The search probes points
    # that overflow, and tests every result for finiteness itself.
    with threadpool_limits(1), np.errstate(all="ignore"):
        surface = Surface(model, frame, choose_start(lowered.model, model, frame))
        point = find_peak(surface, frame)
        shown = frame.size * len(point) >= _SLOW if progress is None else progress
        with progress_bar("Standard errors", len(point), shown) as advance:
            information = observed_information(surface, point, advance)
        if not _is_isolated_peak(surface, point, information):
            _validate_identification(model, frame, surface)
            point = approach_limit(surface, point, information.flat)
        values, record = _result(model, frame, surface, point, information)
    unused_priors = [
        name
        for name, prior in named_priors(lowered.model).items()
        if prior.is_users and not prior.is_constant and prior.name != "flat"
    ]
    warnings = [DataWarning(remark) for remark in record.facts["remarks"]]
    if reversed_items := record.facts["reversed_items"]:
        warnings.append(make_reversed_items_warning(reversed_items))
    facts = {"unused_priors": unused_priors, "remarks": [each.cause for each in warnings]}
    record = replace(record, facts={**record.facts, **facts})
    findings = [x for x in lowered.findings if x.topic != "identification"]
    findings += [Finding("identification", text) for text in fixed_scales(model)]
    for warning in warnings:
        warn(warning)
    return Fit(replace(lowered, model=model, findings=tuple(findings)), values, 1, record)


def _without_priors(model: ModelIR, frame: Frame) -> ModelIR:
    """Constants and bounds stay. A scale that only a prior set is fixed, as it is by default."""
    priors = {
        name: tuple(
            x if x.is_constant else Density("flat", (), x.lower, x.upper, MAXIMUM_LIKELIHOOD)
            for x in densities
        )
        for name, densities in model.priors.items()
    }
    return fix_scales(replace(model, priors=priors), frame)[0]


def _is_isolated_peak(surface: Surface, point: np.ndarray, information: Information) -> bool:
    """Whether the curvature alone proves identification, beyond any numerical error."""
    is_curved = (information.curvatures > _CLEAR_CURVATURE).sum() == len(point)
    return bool(is_curved) and not _problems(surface, point, information)


def _validate_identification(model: ModelIR, frame: Frame, surface: Surface) -> None:
    """The data can make a peak flat, but only the model makes the likelihood flat everywhere."""
    point, directions = find_unidentified_directions(surface, frame)
    if directions.size:
        names = _moving(model, surface.coordinates.jacobian(point), directions)
        raise ModelError(
            f"Without priors, the responses do not determine {listing(names, 6)}: other values "
            f"fit exactly as well. Remove {directions.shape[1]} of them from the formula, fix "
            "that many with constant(), or use fit()."
        )


def _validate_remaining_items(
    model: ModelIR, frame: Frame, surface: Surface, reversed_items: np.ndarray
) -> None:
    """Items that say nothing of the ability cannot help to identify the other parameters."""
    excluded = np.union1d(find_constant_items(model, frame), reversed_items)
    if not (model.item and model.blocks and excluded.size):
        return
    point, directions = find_unidentified_directions(surface, frame, excluded)
    if directions.size:
        names = _moving(model, surface.coordinates.jacobian(point), directions)
        labels = [model.factors[model.item].labels[index] for index in excluded]
        raise ModelError(
            f"The items {listing(labels)} say nothing about the ability: their responses do not "
            "vary, or run backwards. Without priors, the other items do not determine "
            f"{listing(names, 6)}. Check those items' key, simplify the model, or use fit()."
        )


def _moving(model: ModelIR, jacobian: Draws, directions: np.ndarray) -> list[str]:
    return _select_names(model, {x: moves(each, directions) for x, each in jacobian.items()})


def _select_names(model: ModelIR, masks: Mapping[str, np.ndarray]) -> list[str]:
    centred = {each.centred for each in model.intercepts}
    return [
        name
        for vector in model.reported(effects=False)
        if vector not in centred
        for name in compress(model.names(vector), masks[vector])
    ]


def _result(
    model: ModelIR, frame: Frame, surface: Surface, point: np.ndarray, information: Information
) -> tuple[Draws, Record]:
    values, peak = dict(surface.coordinates.draws(point)), surface(point)
    jacobian, size = surface.coordinates.jacobian(point), surface.total_weight
    notes = ["Maximum likelihood: priors only set constants, bounds and starting values."]
    errors = {}
    if trait := surface.likelihood.trait:
        effects, errors[trait.block.name] = peak.effects()
        values[trait.block.name] = effects[None, :, None]
        notes.append(
            f"Abilities are integrated over {len(surface.nodes.values)} nodes. Against half the "
            f"step and a wider grid, the log likelihood differs by {surface.grid_error:.1g}."
        )
    reversed_items = find_reversed_items(model, frame, values)
    _validate_remaining_items(model, frame, surface, reversed_items)
    separating_items = find_separating_items(model, frame, values)
    steps, in_limit = compute_limit_steps(
        surface, frame, point, information.flat, reversed_items, separating_items
    )
    names = [name for vector in jacobian for name in model.names(vector)]
    factor = np.hstack([information.compute_covariance_factor(x, size) for x in jacobian.values()])
    has_no_error = np.concatenate(
        [in_limit[name] | moves(each, information.bounded) for name, each in jacobian.items()]
    )
    deviations = pd.DataFrame(np.where(has_no_error, np.nan, factor), columns=names)
    limits = pd.DataFrame(np.vstack([factor, np.concatenate(list(steps.values()))]), columns=names)
    errors |= {
        vector: np.linalg.norm(deviations[model.names(vector)].to_numpy(), axis=0)
        for vector in jacobian
    }
    item_labels = model.factors[model.item].labels if model.item else ()
    facts = {
        "irtformula": irtformula.__version__,
        "log_likelihood": surface.compute_log_likelihood(point),
        "parameters": len(point),
        "persons": int((surface.weights[np.unique(surface.likelihood.persons.codes)] > 0).sum()),
        "standard_errors": {
            name: float(error) if np.isfinite(error) else None
            for vector, each in errors.items()
            for name, error in zip(model.names(vector), each, strict=True)
        },
        "start": {
            name: float(value)
            for vector, each in surface.coordinates.draws(surface.origin).items()
            for name, value in zip(model.names(vector), each[0], strict=True)
        },
        "remarks": _remarks(model, jacobian, information, in_limit),
        "reversed_items": [item_labels[index] for index in reversed_items],
    }
    if frame.has_person_weights:
        facts["effective_parameters"] = len(point) * information.design_effect
    problems = _problems(surface, point, information) + mirrored_chains(model, frame, values, 1)
    if len(separating_items):
        problems.append(
            f"The items {listing([item_labels[index] for index in separating_items])} separate "
            "the persons perfectly, so their slopes and difficulties have no estimate, and scores "
            "rest too heavily on them. Bound the slopes with ub=, or use fit()."
        )
    return values, Record(
        MAXIMUM_LIKELIHOOD,
        notes=tuple(notes),
        problems=tuple(problems),
        facts=facts,
        deviations=deviations,
        limits=limits.loc[:, has_no_error] if has_no_error.any() else None,
    )


def _remarks(
    model: ModelIR, jacobian: Draws, information: Information, in_limit: Draws
) -> list[str]:
    remarks = []
    at_bound = {x: moves(each, information.bounded) & ~in_limit[x] for x, each in jacobian.items()}
    if names := _select_names(model, at_bound):
        remarks.append(
            f"There is no standard error for {listing(names, 6)}: the peak is at a bound."
        )
    if names := _select_names(model, in_limit):
        remarks.append(
            f"There is no standard error for {listing(names, 6)}: the likelihood is highest in a "
            "limit, such as no guessing, no spread, an item that everyone solves or a category "
            "that nobody chose. A value that is infinite or arbitrary there is reported as "
            "missing. A Bayesian fit gives finite estimates."
        )
    return remarks


def _problems(surface: Surface, point: np.ndarray, information: Information) -> list[str]:
    gradient, problems = surface.slope(point)[1], []
    shortfall = -0.5 * surface.total_weight * gradient @ information.newton_step(gradient)
    if not (information.is_peak and shortfall < MAX_SHORTFALL):
        problems.append(
            "The search stopped short of a peak of the likelihood, so the estimates and their "
            "errors are unreliable. Simplify the model, or use fit()."
        )
    if not surface.grid_error <= 10 * TOLERANCE:
        problems.append(
            f"The log likelihood may be off by {surface.grid_error:.2g}: a slope is too steep, or "
            "an sd too small, for any grid. Bound it with lb= or ub=, or use fit()."
        )
    elif len(surface.nodes.values) > MAX_NODES and surface.likelihood.model.family.has_categories:
        problems.append(
            "A slope grows without end: an item separates the persons perfectly, and its values "
            "are only where the search stopped. Bound the slopes with ub=, or use fit()."
        )
    return problems
