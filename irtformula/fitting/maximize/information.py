"""What the curvature at the peak says: standard errors, and which parameters have none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from irtformula.fitting.maximize.search import Surface

_STEP = 1e-4
_FLAT = 1e-6
"""Information per person below which a standard error is a thousand times the usual one."""
_INVOLVED = 1e-3


@dataclass(frozen=True)
class Information:
    """Directions are columns, in the surface's coordinates."""

    curved: np.ndarray
    curvatures: np.ndarray
    """Per person."""
    flat: np.ndarray
    bounded: np.ndarray
    is_peak: bool
    sandwich_factor: np.ndarray | None = None
    """With sampling weights: a root of the scores' covariance, in units of the information."""

    @property
    def design_effect(self) -> float:
        """The mean ratio of sandwich to model-based variance, over the curved directions."""
        if self.sandwich_factor is None or not self.sandwich_factor.size:
            return 1.0
        return float(np.square(self.sandwich_factor).sum() / len(self.curvatures))

    def newton_step(self, gradient: np.ndarray) -> np.ndarray:
        return -self.curved @ (gradient @ self.curved / self.curvatures)

    def compute_covariance_factor(self, jacobian: np.ndarray, persons: float) -> np.ndarray:
        """Return a root of the parameters' covariance, from a (coordinates, parameters) Jacobian.

        A column's length is that parameter's standard error, unless it `moves` along a flat or
        bounded direction, which contribute nothing here. `persons` is the surface's total weight.
        """
        root = (self.curved / np.sqrt(self.curvatures * persons)).T @ jacobian
        if self.sandwich_factor is not None:
            root = self.sandwich_factor @ root
        # The row of zeros can carry a NaN even if nothing is curved.
        return np.vstack([root, np.zeros(jacobian.shape[1])])


def observed_information(
    surface: Surface, point: np.ndarray, advance: Callable[[int], None]
) -> Information:
    """From central differences of the exact gradient, with parameters at a bound held there.

    With sampling weights w and scores s, also the sandwich's middle term, the sum of w^2 s s'.
    """
    lower, upper = surface.coordinates.bounds
    inside = (point - _STEP > lower) & (point + _STEP < upper)
    axes = np.eye(len(point))
    hessian, score_covariance = np.zeros_like(axes), np.zeros_like(axes)
    peak = surface(point) if surface.likelihood.has_person_weights else None
    loss_weights = -surface.weights / surface.total_weight
    for k, nudge in enumerate(_STEP * axes):
        if inside[k]:
            above, below = surface(point + nudge), surface(point - nudge)
            hessian[k] = surface.compute_gradient(point + nudge, above, loss_weights)
            hessian[k] -= surface.compute_gradient(point - nudge, below, loss_weights)
            if peak is not None:
                scores = (above.by_person - below.by_person) / (2 * _STEP)
                weights = np.square(surface.weights) * scores / surface.total_weight
                score_covariance[k] = surface.compute_gradient(point, peak, weights)
        advance(1)
    hessian = (hessian + hessian.T)[np.ix_(inside, inside)] / (4 * _STEP)
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian, nan=0, posinf=0, neginf=0))
    directions, is_curved = axes[:, inside] @ vectors, values > _FLAT
    whitening = directions[:, is_curved] / np.sqrt(values[is_curved])
    return Information(
        directions[:, is_curved],
        values[is_curved],
        directions[:, ~is_curved],
        axes[:, ~inside],
        bool(np.isfinite(hessian).all() and (values > -100 * _FLAT).all()),
        None
        if peak is None
        else _compute_sandwich_factor(whitening.T @ score_covariance @ whitening),
    )


def _compute_sandwich_factor(standardized_covariance: np.ndarray) -> np.ndarray:
    """Return `F` with `F.T @ F` equal to this matrix, which may be singular."""
    values, vectors = np.linalg.eigh(np.nan_to_num(standardized_covariance))
    return (vectors * np.sqrt(values.clip(0))).T


def moves(jacobian: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Which parameters change along any of these orthonormal directions."""
    along = np.square(jacobian.T @ directions).sum(axis=1)
    return along > _INVOLVED * np.square(jacobian).sum(axis=0)
