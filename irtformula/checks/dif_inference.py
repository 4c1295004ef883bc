"""Tests of each item's DIF parameters against a set of anchors, and the search for anchors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

_ANCHOR_P = 0.05
"""An item with a lower p-value is no anchor."""
_MIN_INFORMATION_RATIO = 0.1
"""Of the observed information to the score's variance. Far from its maximum, an anchor's
likelihood need not be concave."""
_SANDWICH_PRECISION = 15.0
"""The mean precision of an item's estimates at which the sandwich and the model-based variance get
equal weight. The sandwich is noisy in small groups, and too small where a category is rare."""


@dataclass(frozen=True)
class ItemTests:
    """By item. Arrays are padded to the largest `df`; items that are not compared have NaN."""

    estimates: np.ndarray
    covariances: np.ndarray
    chi_squares: np.ndarray
    df: np.ndarray

    @property
    def p_values(self) -> np.ndarray:
        return np.asarray(special.chdtrc(self.df, self.chi_squares))


@dataclass(frozen=True)
class ProfileLikelihood:
    """The quadratic approximation of the DIF parameters' penalised profile log likelihood."""

    score: np.ndarray
    """Its gradient where all DIF parameters are 0."""
    information: np.ndarray
    score_covariance: np.ndarray
    """Valid under misfit and sampling weights, unlike `information`."""
    bias_directions: np.ndarray
    """The DIF that one sd of each trait that the model omits would cause, as columns."""
    items: np.ndarray
    """The item of each parameter, in ascending order."""

    def test_items(self, anchors: np.ndarray) -> ItemTests:
        """Test each item against the anchors other than itself.

        An anchor gets a score test, and any other item a Wald test.
        """
        information, covariance = self.information, self.score_covariance
        free = np.flatnonzero(~anchors[self.items])
        # A free parameter's estimate is transform.T @ score[free]. An anchor's efficient score is
        # its own score plus that product.
        inverse = linalg.inv(information[np.ix_(free, free)])
        transform = -inverse @ information[free]
        transform[:, free] = inverse
        transformed_covariance = covariance[np.ix_(free, free)] @ transform
        scores = np.column_stack([self.score, information @ self.bias_directions])
        scores = anchors[self.items, None] * scores + transform.T @ scores[free]
        df = np.bincount(self.items, minlength=len(anchors))
        starts, width = df.cumsum() - df, df.max()
        estimates, chi_squares = np.zeros((len(df), width)), np.full(len(df), np.nan)
        covariances = np.tile(np.eye(width), (len(df), 1, 1))
        estimates[df == 0] = np.nan
        for size in np.unique(df[df > 0]):
            items = np.flatnonzero(df == size)
            indices, is_anchor = starts[items, None] + np.arange(size), anchors[items, None, None]
            block = indices[:, :, None], indices[:, None]
            columns = transform.T[indices]
            variance = columns @ transformed_covariance.T[indices].swapaxes(1, 2)
            cross = columns @ covariance[free].T[indices].swapaxes(1, 2)
            variance += is_anchor * (covariance[block] + cross + cross.swapaxes(1, 2))
            model_variance = is_anchor * (
                information[block] + columns @ information[free].T[indices].swapaxes(1, 2)
            )
            free_indices = np.searchsorted(free, indices[~anchors[items]])
            model_variance[~anchors[items]] = inverse[
                free_indices[..., None], free_indices[:, None]
            ]
            model_variance = _make_positive_definite(model_variance, variance)
            to_estimate = np.where(is_anchor, np.linalg.inv(model_variance), np.eye(size))
            mean_variance = np.einsum("jkk->j", to_estimate @ model_variance @ to_estimate) / size
            sandwich_weight = 1 / (1 + _SANDWICH_PRECISION * mean_variance[:, None, None])
            value, bias = scores[indices, :1], scores[indices, 1:]
            variance = model_variance + sandwich_weight * (variance - model_variance)
            variance += bias @ bias.swapaxes(1, 2)
            chi_squares[items] = (value * np.linalg.solve(variance, value)).sum(axis=(1, 2))
            estimates[items, :size] = (to_estimate @ value)[..., 0]
            covariances[items, :size, :size] = to_estimate @ variance @ to_estimate
        return ItemTests(estimates, covariances, chi_squares, np.where(df > 0, df, np.nan))

    def select_anchors(self, is_compared: np.ndarray) -> np.ndarray:
        """Release the most significant anchors in turn, while more than half of the items remain.

        The order matters: DIF in one item shows as opposite DIF in all the others.
        """
        anchors, min_count = is_compared.copy(), is_compared.sum() // 2 + 1
        while anchors.sum() > min_count:
            tests = self.test_items(anchors)
            p_values = np.where(anchors, tests.p_values, 1)
            significant_count = (p_values < _ANCHOR_P).sum()
            if not significant_count:
                break
            batch_size = max(1, is_compared.sum() // 25)
            count = min(batch_size, significant_count, anchors.sum() - min_count)
            # The statistic orders the items whose p-values underflow.
            anchors[np.lexsort((-tests.chi_squares, p_values))[:count]] = False
        return anchors


def _make_positive_definite(matrices: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Raise each matrix's eigenvalues, relative to `scales`, to `_MIN_INFORMATION_RATIO`."""
    values, vectors = np.linalg.eigh(scales)
    root = vectors * np.sqrt(values.clip(1e-12))[:, None]
    inverse_root = np.linalg.inv(root)
    ratios, directions = np.linalg.eigh(inverse_root @ matrices @ inverse_root.swapaxes(1, 2))
    root = root @ directions
    return np.asarray(root * ratios.clip(_MIN_INFORMATION_RATIO)[:, None] @ root.swapaxes(1, 2))
