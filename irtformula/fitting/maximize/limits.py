"""Parameters whose maximum likelihood estimates lie in a limit, such as an infinite threshold."""

import numpy as np

from irtformula.fitting.maximize.degenerate_items import (
    find_item_parameters,
    find_slope_vectors,
)
from irtformula.fitting.maximize.information import (
    moves,
)
from irtformula.fitting.maximize.search import Surface
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, Support

_LIMIT_STEP, _LIMIT_STEP_COUNT = 20.0, 3
"""How far a diverging location moves on after the search, in its own units, and how often."""
_ROUNDING_ERROR = 1e-7
_SEPARATION_STEP = 0.05


def approach_limit(surface: Surface, point: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Move diverging locations further out along the `flat` directions.

    The search stops where an item that everyone passes is failed with a probability near 1e-9. That
    would give a finite ML score to a person who passes nothing else.
    """
    model, coordinates = surface.likelihood.model, surface.coordinates
    slopes = find_slope_vectors(model)
    locations = [
        name
        for name, parameter in model.parameters.items()
        if parameter.support in (Support.REAL, Support.ORDERED) and name not in slopes
    ]
    minimum = surface.compute_log_likelihood(point) - _ROUNDING_ERROR
    is_moved = np.isin(coordinates.vectors, locations) & moves(np.eye(len(point)), flat)
    for _ in range(_LIMIT_STEP_COUNT * bool(is_moved.any())):
        rates = coordinates.compute_rates(point)
        step = np.where(is_moved, point.clip(-_LIMIT_STEP / rates, _LIMIT_STEP / rates), 0)
        candidate = (point + flat @ (step @ flat)).clip(*coordinates.bounds)
        if not surface.compute_log_likelihood(candidate) >= minimum:
            break
        point = candidate
    return point


def compute_limit_steps(
    surface: Surface,
    frame: Frame,
    point: np.ndarray,
    flat: np.ndarray,
    reversed_items: np.ndarray,
    separating_items: np.ndarray,
) -> tuple[Draws, Draws]:
    """Return a step further towards the likelihood's limit, and a mask of what is in that limit.

    The step leaves the likelihood unchanged, so a quantity that it changes has no estimate.
    """
    model, coordinates = surface.likelihood.model, surface.coordinates
    outward = np.where(point < 0, -1, 1) * np.random.default_rng(0).uniform(0.05, 0.1, len(point))
    values, further = coordinates.draws(point), coordinates.draws(point + flat @ (outward @ flat))
    steps = {name: (further[name] - values[name])[0] for name in values}
    masks = {name: moves(each, flat) for name, each in coordinates.jacobian(point).items()}
    if len(reversed_items):
        # The path to a slope of 0 is curved, so the information need not look flat. Along it the
        # slope halves as the difficulties double.
        faded, slopes = surface.find_faded_parameters(point), find_slope_vectors(model)
        for name, is_own in find_item_parameters(model, frame, reversed_items).items():
            value = values[name][0]
            mask = is_own & (faded[name] | (name in slopes))
            if name in model.parameters:
                mask &= ~model.is_constant(name)
            step = np.where(value < 0, -np.log(2), -value / 2) if name in slopes else value
            steps[name], masks[name] = np.where(mask, step, steps[name]), masks[name] | mask
    # The likelihood of a step is flat between two persons, so its location is arbitrary too.
    for name, mask in find_item_parameters(model, frame, separating_items).items():
        if mask.any():
            mask &= coordinates.jacobian(point)[name].any(axis=0)
            step = _SEPARATION_STEP * (1 + np.abs(values[name][0]))
            steps[name], masks[name] = np.where(mask, step, steps[name]), masks[name] | mask
    return {name: np.where(masks[name], steps[name], 0) for name in steps}, masks
