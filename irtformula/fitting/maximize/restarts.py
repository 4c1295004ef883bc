"""Finds the peak, and restarts the search where it has stalled on a vanished gradient."""

from collections.abc import Iterator

import numpy as np

from irtformula.fitting.maximize.degenerate_items import (
    find_constant_items,
    find_item_parameters,
    find_slope_vectors,
)
from irtformula.fitting.maximize.likelihood import MAX_NODES, TOLERANCE, Nodes
from irtformula.fitting.maximize.search import Surface
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR

_MAX_RESTARTS, _MAX_HALVINGS = 3, 10
_NEAR_BOUND = 0.99
"""Of the way from the start to a bound."""
_MAX_STAGES = 5
_SLOPE_RANGE = 3.0
"""How far a slope or its logarithm may move in one stage of a search."""
MAX_SHORTFALL = 0.001
"""How far below its peak the log likelihood may be left."""


def _find_constant_item_slopes(model: ModelIR, frame: Frame, surface: Surface) -> np.ndarray:
    """Return a mask of the coordinates that only move the slopes of items without variation.

    Any slope fits such an item. Left free, it would drift to a step function, and dominate the
    score of a later person who answers differently.
    """
    masks = find_item_parameters(model, frame, find_constant_items(model, frame))
    held, jacobian = (
        np.zeros(len(surface.origin), bool),
        surface.coordinates.jacobian(surface.origin),
    )
    for vector in find_slope_vectors(model):
        is_moved = jacobian[vector] != 0
        held |= is_moved.any(axis=1) & ~is_moved[:, ~masks[vector]].any(axis=1)
    return held


def find_peak(surface: Surface, frame: Frame) -> np.ndarray:
    held = _find_constant_item_slopes(surface.likelihood.model, frame, surface)
    point = _minimize_in_stages(surface, np.where(held, 0, surface.scattered(0.05)), held)
    for _ in range(_MAX_RESTARTS):
        if surface.grid_error > TOLERANCE:
            break
        for candidate in _generate_restarts(surface, point, held):
            gain = surface.compute_log_likelihood(candidate) - surface.compute_log_likelihood(point)
            if gain > MAX_SHORTFALL:
                point = candidate
                break
        else:
            break
    if len(surface.nodes.values) > MAX_NODES:
        # The grid only grows, and a slope that was steep on the way need not be so at the peak.
        surface.nodes = Nodes()
    surface.refine(point)
    return point


def _minimize_in_stages(surface: Surface, point: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Minimise with the slopes confined to a range that follows them, and then freely if needed.

    Where a slope runs to 0 the curvature vanishes, and a free search takes steps so long that
    slopes land where they have no gradient.
    """
    radius = _compute_slope_radius(surface)
    for _ in range(_MAX_STAGES):
        previous, point = point, surface.minimize(point, held=held, radius=radius)
        is_confined = np.abs(point - previous) > _NEAR_BOUND * radius
        if not is_confined.any():
            return point
    return surface.minimize(point, held=held | (is_confined & surface.faded(point)))


def _compute_slope_radius(surface: Surface) -> np.ndarray:
    coordinates = surface.coordinates
    is_slope = np.isin(coordinates.vectors, list(find_slope_vectors(surface.likelihood.model)))
    return np.where(is_slope, _SLOPE_RANGE / coordinates.compute_rates(surface.origin), np.inf)


def _generate_restarts(
    surface: Surface, point: np.ndarray, held: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the results of searches from points at which vanished gradients are restored."""
    faded = surface.faded(point) & ~held
    if not faded.any():
        return
    # A guessing logit that overshoots to -30 has no gradient left to bring it back.
    yield _minimize_in_stages(surface, _retract(surface, point, faded), held)
    # A slope that collapses to 0 freezes the difficulty that it multiplies. While the slope is held
    # at a small value, the difficulty can catch up.
    vectors = surface.coordinates.vectors
    at_bound = point <= surface.coordinates.bounds[0]
    slopes = (faded | at_bound) & np.isin(
        vectors, list(find_slope_vectors(surface.likelihood.model))
    )
    if slopes.any() and (faded & ~slopes).any():
        start = _retract(surface, point, slopes & ~at_bound)
        start = np.where(slopes & at_bound, _NEAR_BOUND * point, start)
        intermediate = surface.minimize(start, held=held | slopes)
        yield _minimize_in_stages(surface, intermediate, held)


def _retract(surface: Surface, point: np.ndarray, faded: np.ndarray) -> np.ndarray:
    """Halve each of the `faded` coordinates until it has a gradient again."""
    for _ in range(_MAX_HALVINGS):
        point = np.where(faded, point / 2, point)
        faded = faded & surface.faded(point)
        if not faded.any():
            break
    return point
