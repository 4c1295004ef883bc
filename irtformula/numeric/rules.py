"""Quadrature rules for independent standard normal values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtri

ORDERS = (5, 7, 9, 13, 19, 27, 41)
_MOST_NODES = 30_000
_MOST_CROSSED = 3
_WIDENING = 1.15
"""Scattered points reach further than the normal that they stand for, to cover heavier tails."""


@dataclass(frozen=True)
class Rule:
    """Points for the general dimensions, crossed with one axis that all specific ones share."""

    general: np.ndarray
    general_log_weights: np.ndarray
    specific: np.ndarray
    specific_log_weights: np.ndarray
    dimensions: int

    @property
    def size(self) -> int:
        return len(self.general) * len(self.specific)

    @property
    def nodes(self) -> np.ndarray:
        """With shape (general points, specific points, dimensions)."""
        nodes = np.empty((len(self.general), len(self.specific), self.dimensions))
        nodes[:] = self.specific[:, None]
        nodes[:, :, : self.general.shape[1]] = self.general[:, None]
        return nodes


def hermite(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Points, and weights that add up to 1."""
    points, weights = hermegauss(order)
    return points, weights / weights.sum()


def normal_points(order: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (count, dimensions) and log weights: a grid, or Sobol points in many dimensions."""
    if dimensions <= _MOST_CROSSED:
        points, weights = hermite(order)
        places = np.indices((order,) * dimensions).reshape(dimensions, order**dimensions).T
        return points[places], np.log(weights)[places].sum(axis=1)
    from scipy.stats import qmc

    power = math.ceil(_MOST_CROSSED * math.log2(order))
    unit = ndtri(qmc.Sobol(dimensions, seed=0).random_base2(power))
    log_ratio = dimensions * math.log(_WIDENING) - 0.5 * (_WIDENING**2 - 1) * (unit**2).sum(axis=1)
    return _WIDENING * unit, log_ratio - np.logaddexp.reduce(log_ratio)


def nested_rule(order: int, general: int, dimensions: int) -> Rule | None:
    """None if the rule would be too large to use."""
    if order ** (min(general, _MOST_CROSSED) + 1) > _MOST_NODES:
        return None
    points, weights = hermite(order)
    return Rule(*normal_points(order, general), points, np.log(weights), dimensions)
