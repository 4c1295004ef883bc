"""A posterior as weighted points, which stay usable when the responses or the prior change."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from irtformula.numeric.rules import normal_points

_MOST_CROSSED = 3


@dataclass(frozen=True, eq=False)
class Points:
    """Nodes (points, dimensions) for a posterior near the standard normal, with log volumes."""

    nodes: np.ndarray
    log_volumes: np.ndarray

    @classmethod
    def normal(cls, order: int, dimensions: int) -> Points:
        """A grid, or in many dimensions scattered points whose first three moments are exact."""
        if dimensions <= _MOST_CROSSED:
            nodes, log_weights = normal_points(order, dimensions)
        else:
            nodes = standardize_antithetic(
                normal_points(4 if dimensions <= 16 else 6, dimensions)[0]
            )
            log_weights = np.zeros(len(nodes))
        return cls(nodes, log_weights + 0.5 * np.square(nodes).sum(axis=1))

    @classmethod
    def wide_line(cls) -> Points:
        """For one dimension: dense in the middle, with tails that reach 20 standard deviations.

        They also resolve the posteriors of other responses that the same person might have given.
        """
        even = np.linspace(-3, 3, 27)
        return cls(2 * np.sinh(even)[:, None], np.log(np.cosh(even)))

    @property
    def is_scattered(self) -> bool:
        return self.nodes.shape[1] > _MOST_CROSSED

    def __len__(self) -> int:
        return len(self.nodes)

    def turns(self, persons: int) -> np.ndarray:
        """A rotation of the nodes for each person; for a grid, none.

        Scattered points have wrong fourth moments, and unturned all persons would share the error.
        """
        shape = (persons, self.nodes.shape[1], self.nodes.shape[1])
        if not self.is_scattered:
            return np.broadcast_to(np.eye(shape[1]), shape)
        return np.linalg.qr(np.random.default_rng(0).normal(size=shape))[0]

    def weights(self, abilities: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
        """Of the points, which are on the first axis, under a standard normal prior."""
        log_volumes = np.expand_dims(self.log_volumes, tuple(range(1, log_likelihood.ndim)))
        return softmax(log_likelihood - 0.5 * np.square(abilities).sum(-1) + log_volumes, axis=0)


def standardize_antithetic(points: np.ndarray) -> np.ndarray:
    """The points and their mirror images, stretched to unit variances and no correlation."""
    points = points @ np.linalg.inv(np.linalg.cholesky(points.T @ points / len(points))).T
    return np.concatenate([points, -points])


def points_at(weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """By set and person, the point at which the weights add up to the given share."""
    return (weights.cumsum(axis=0)[:-1, None] < shares).sum(axis=0)
