"""Estimates from the responses alone whether each item rises or falls with the others.

Time and memory are linear in the number of responses: no matrix of items by items is formed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR

_MAX_RESPONSE_COUNT = 400_000
_POWER_ITERATION_COUNT = 40


@dataclass(frozen=True)
class ItemDirections:
    """Each item's association with the mean score on the forward items, by item code."""

    correlations: np.ndarray
    z_scores: np.ndarray


def sample_persons(model: ModelIR, frame: Frame) -> Frame:
    """Return the rows of a random sample of persons, about `_MAX_RESPONSE_COUNT` at most."""
    if frame.size <= _MAX_RESPONSE_COUNT:
        return frame
    codes = frame.codes[str(model.person)]
    keys = np.random.default_rng(0).random(codes.max() + 1)
    threshold = max(_MAX_RESPONSE_COUNT / frame.size, keys[codes].min())
    return frame.take(np.flatnonzero(keys[codes] <= threshold))


def estimate_directions(model: ModelIR, frame: Frame, signs: np.ndarray) -> ItemDirections:
    """Estimate the directions of the responses multiplied by `signs`; rows with 0 are excluded.

    The signs of the leading eigenvector of the items' cross-products split the items in two, which
    works even if half are reversed. The larger half is forward; in a tie, that of the first item.
    """
    scores = _standardize_scores(model, frame, signs)
    is_informative = scores.count_nonzero(axis=0) > 0
    if is_informative.sum() < 2:
        return ItemDirections(np.zeros(len(is_informative)), np.zeros(len(is_informative)))
    loadings = np.sign(_compute_leading_eigenvector(scores)) * is_informative
    loadings *= np.sign(loadings.sum()) or loadings[is_informative.argmax()]
    directions = _correlate_with_reference(scores, loadings > 0)
    # In a sparse design the eigenvector is concentrated on some items; the others have any sign.
    return _correlate_with_reference(scores, (loadings > 0) | (directions.z_scores > 2))


def _standardize_scores(model: ModelIR, frame: Frame, signs: np.ndarray) -> sparse.csr_array:
    """Return persons by items, standardised by item. Repeated responses are averaged."""
    scores = frame.columns["y"]
    if "trials" in frame.columns:
        signs = signs * (frame.columns["trials"] > 0)
        scores = scores / frame.columns["trials"].clip(1)
    rows = np.flatnonzero(signs * frame.weights)
    factors = (str(model.person), str(model.item))
    shape = tuple(len(model.factors[name].labels) for name in factors)
    persons, items = (frame.codes[name][rows] for name in factors)
    counts = np.bincount(items, minlength=shape[1]).clip(1)
    deviations = scores[rows] - (np.bincount(items, scores[rows], shape[1]) / counts)[items]
    sds = np.sqrt(np.bincount(items, np.square(deviations), shape[1]) / counts)
    values = signs[rows] * deviations / np.where(sds > 1e-9, sds, np.inf)[items]
    matrix = sparse.csr_array((values, (persons, items)), shape)
    matrix.data /= sparse.csr_array((np.ones(len(rows)), (persons, items)), shape).data
    matrix.eliminate_zeros()
    return matrix


def _compute_leading_eigenvector(scores: sparse.csr_array) -> np.ndarray:
    """Power iteration, with each item scaled to unit norm so that no eigenvalue is negative."""
    norms = np.sqrt(scores.power(2).sum(axis=0))
    scaled = scores @ sparse.diags_array(1 / np.where(norms > 0, norms, np.inf))
    # The start is mostly positive, which keeps items that share no persons in one direction.
    vector = np.random.default_rng(0).uniform(0, 1, scores.shape[1]) * norms
    transposed = scaled.T
    for _ in range(_POWER_ITERATION_COUNT):
        vector = transposed @ (scaled @ vector)
        vector /= np.linalg.norm(vector)
    return vector


def _correlate_with_reference(scores: sparse.csr_array, is_reference: np.ndarray) -> ItemDirections:
    """Correlate each item with the persons' mean score on the other reference items."""
    entries, item_count = scores.tocoo(), scores.shape[1]
    persons, items, values = entries.row, entries.col, entries.data
    own = is_reference[items].astype(float)
    sums, counts = (np.bincount(persons, x)[persons] - x for x in (own * values, own))
    items, values, rest = (x[counts > 0] for x in (items, values, sums / counts.clip(1)))

    def sum_by_item(terms: np.ndarray) -> np.ndarray:
        return np.bincount(items, terms, item_count)

    sizes = np.bincount(items, minlength=item_count).clip(1)
    values, rest = (x - (sum_by_item(x) / sizes)[items] for x in (values, rest))
    products = sum_by_item(values * rest)
    norms = np.sqrt(sum_by_item(values**2) * sum_by_item(rest**2))
    # The larger of the sandwich and the permutation standard error is safe for rare responses.
    errors = np.maximum(np.sqrt(sum_by_item((values * rest) ** 2)), norms / np.sqrt(sizes))
    return ItemDirections(*(products / np.where(norms > 1e-9, x, np.inf) for x in (norms, errors)))
