"""Tests whether any responses to this design could determine the model's parameters.

A model is locally identified where its expected information has full rank. That rank equals the
rank of the persons' score vectors over all possible responses, and is the same at almost every
point. So it is measured at a random point, on simulated responses. The observed responses would not
do: a small class has fewer patterns than parameters, and can leave categories unused.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from irtformula.fitting.maximize.likelihood import MarginalLikelihood, Nodes
from irtformula.fitting.maximize.search import Surface
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.new_levels import draw_effects
from irtformula.numeric.probes import probe_rows
from irtformula.numeric.responses import log_likelihood, simulate
from irtformula.numeric.trait import by_level

_SINGULAR_VALUE_RATIO = 1e-10
"""Rounding leaves a redundancy near 1e-15; a four-parameter logistic model has about 1e-7."""
_DISTANCES = (0.4, 0.15)
"""Of the random points from the start, in the surface's coordinates."""
_STEP, _MIN_CHANGE = 1e-4, 1e-3
_PERSONS_PER_PARAMETER = 4
_EXTRA_PROJECTIONS = 5
_MAX_REPLICATES, _MAX_ROWS = 64, 400_000
"""A rank that has stopped rising is final once either many have been simulated."""


def find_unidentified_directions(
    surface: Surface, frame: Frame, excluded_items: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random point, and as columns the directions there that change no probability.

    With `excluded_items`, the indices of items that carry no information on the ability, the
    design is that of the other items, and directions that move only the excluded ones do not count.
    """
    # The rank can be deficient by accident at one point, where a curve saturates.
    for seed, distance in enumerate(_DISTANCES):
        point, directions = _find_null_space(surface, frame, excluded_items, distance, seed)
        if not directions.size:
            break
    return point, directions


def _find_null_space(
    surface: Surface, frame: Frame, excluded_items: np.ndarray | None, distance: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    likelihood, coordinates = surface.likelihood, surface.coordinates
    rng, size = np.random.default_rng(seed), coordinates.size
    is_informative = (frame.weights > 0) & (surface.weights[likelihood.persons.codes] > 0)
    if excluded_items is not None and likelihood.model.item:
        is_informative &= ~np.isin(frame.codes[likelihood.model.item], excluded_items)
    if not is_informative.any():
        return surface.origin, np.empty((size, 0))
    frame = frame.take(np.flatnonzero(is_informative))
    person_count = len(np.unique(likelihood.persons.codes[is_informative]))
    # In a sparse design, a unit of information per person is a long way for one item's parameter.
    _, vectors, vector_sizes = np.unique(
        coordinates.vectors, return_inverse=True, return_counts=True
    )
    density = np.minimum(1, frame.size / person_count / vector_sizes[vectors])
    point = surface.scattered(distance, seed) * np.sqrt(density)
    draw, jacobian = coordinates.draws(point), coordinates.jacobian(point)
    # Some redundancies hold only for the exact integral, so its error must be negligible.
    nodes = likelihood.refined(draw, Nodes(reach=8.0))[0]
    nodes = replace(nodes, step=nodes.step / 2)
    projections, directions = np.empty((0, size)), np.eye(size)
    batch_size, replicate_count = -(-_PERSONS_PER_PARAMETER * size // person_count), 0
    while directions.size:
        model, replicated = _simulate_replicates(likelihood.model, frame, draw, batch_size, rng)
        gradients = _project_scores(model, replicated, draw, nodes, size + _EXTRA_PROJECTIONS, rng)
        scores = sum(gradients[name] @ jacobian[name].T for name in gradients)
        if not np.isfinite(scores).all():
            # The likelihood is undefined at this point, which is no evidence of a redundancy.
            return point, np.empty((size, 0))
        projections = np.vstack([projections, scores])
        previous_nullity = directions.shape[1]
        directions = linalg.null_space(projections, _SINGULAR_VALUE_RATIO)
        if excluded_items is not None:
            directions = _select_active_directions(surface, frame, point, directions, rng)
        replicate_count += batch_size
        is_exhausted = (
            replicate_count >= _MAX_REPLICATES or replicate_count * frame.size >= _MAX_ROWS
        )
        if is_exhausted and directions.shape[1] == previous_nullity:
            break
        batch_size = max(1, min(3 * replicate_count, _MAX_ROWS // frame.size))
    return point, directions


def _select_active_directions(
    surface: Surface,
    frame: Frame,
    point: np.ndarray,
    directions: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the part of this subspace that changes some row's likelihood at a given ability."""
    if not directions.size:
        return directions
    model, rows = surface.likelihood.model, probe_rows(surface.likelihood.model, frame)
    standard = {x: rng.normal(size=model.shape(x.name)) for x in model.blocks}

    def evaluate(points: np.ndarray) -> np.ndarray:
        draws = dict(surface.coordinates.draws(points))
        for block, values in standard.items():
            draws[block.name] = draws[block.sd][:, by_level(model, frame, block), None] * values
        return log_likelihood(model, rows, draws)

    changes = evaluate(point + _STEP * directions.T) - evaluate(point - _STEP * directions.T)
    vectors, values, _ = np.linalg.svd(np.nan_to_num(changes) / _STEP, full_matrices=False)
    return directions @ vectors[:, values > _MIN_CHANGE]


def _simulate_replicates(
    model: ModelIR, frame: Frame, draw: Draws, count: int, rng: np.random.Generator
) -> tuple[ModelIR, Frame]:
    """Return `count` copies of every person, each with new responses simulated under `draw`."""
    replicated = frame.take(np.tile(np.arange(frame.size), count))
    if name := model.ability_factor.name if model.ability_factor else model.person:
        factor = model.factors[name]
        offsets = np.repeat(np.arange(count) * len(factor.labels), frame.size)
        codes = {**replicated.codes, name: replicated.codes[name] + offsets}
        factors = {**model.factors, name: replace(factor, labels=factor.labels * count)}
        model, replicated = replace(model, factors=factors), replace(replicated, codes=codes)
    effects = {
        block.name: draw_effects(block, draw, by_level(model, replicated, block), rng)
        for block in model.blocks
    }
    return model, replicated.with_column(
        "y", simulate(model, replicated, {**draw, **effects}, rng)[0]
    )


def _project_scores(
    model: ModelIR, frame: Frame, draw: Draws, nodes: Nodes, count: int, rng: np.random.Generator
) -> Draws:
    """Return `count` random combinations of the persons' scores, which preserve their rank."""
    likelihood = MarginalLikelihood(model, frame)
    evaluation = likelihood(draw, nodes)
    gradients = [
        evaluation.gradient(rng.normal(size=likelihood.persons.size)) for _ in range(count)
    ]
    return {name: np.array([each[name] for each in gradients]) for name in gradients[0]}
