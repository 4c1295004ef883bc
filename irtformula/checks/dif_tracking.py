"""Re-adapts each person's quadrature nodes after a parameter update."""

from typing import NamedTuple

import numpy as np

from irtformula.checks.panel import Panel, mean_and_variance
from irtformula.checks.points import Points

_MAX_STEP = 3.0
"""Along one dimension, in posterior sds."""


class NodeUpdate(NamedTuple):
    centres: np.ndarray
    covariances: np.ndarray
    distance: float
    """The largest change of a person's centre, in posterior sds."""


def adapt_by_moments(panel: Panel, points: Points, weights: np.ndarray) -> NodeUpdate:
    """Move the nodes to the mean and the covariance of the weighted nodes."""
    abilities = panel.around(points)
    centres = np.einsum("mp,mpq->pq", weights, abilities)
    deviations = abilities - centres
    covariances = np.einsum("mp,mpi,mpj->pij", weights, deviations, deviations)
    # Damping keeps a few nodes of high weight from making the covariance singular.
    covariances = 0.9 * covariances + 0.1 * panel.roots @ panel.roots.swapaxes(1, 2)
    return NodeUpdate(centres, covariances, np.abs(weights.T @ points.nodes).max())


def adapt_by_scoring(
    panel: Panel,
    points: Points,
    probabilities: np.ndarray,
    standardized: np.ndarray,
    log_likelihood: np.ndarray,
) -> NodeUpdate:
    """Take a Fisher scoring step, with derivatives from regressions on quasi-Monte Carlo nodes.

    In many dimensions a few nodes have most of the weight, so their moments are unreliable.
    `standardized` holds the abilities as values whose prior is standard normal.
    """

    def compute_slopes(values: np.ndarray) -> np.ndarray:
        return np.tensordot(values, points.nodes, (0, 0)) / len(points)

    mean, variance = mean_and_variance(probabilities)
    by_row = compute_slopes(mean) / np.sqrt(variance.mean(axis=0).clip(1e-6))[:, None]
    prior = compute_slopes(standardized)
    information = np.array([x.T @ x for x in np.split(by_row, panel.starts[1:])])
    covariances = np.linalg.inv(information + prior.swapaxes(1, 2) @ prior)
    gradient = compute_slopes(log_likelihood - 0.5 * np.square(standardized).sum(axis=-1))
    step = covariances @ gradient[..., None]
    step /= (np.abs(step).max(axis=1, keepdims=True) / _MAX_STEP).clip(1)
    return NodeUpdate(
        panel.centres + (panel.roots @ step)[..., 0],
        panel.roots @ covariances @ panel.roots.swapaxes(1, 2),
        np.linalg.norm(step, axis=1).max(),
    )
