"""The posterior's scales and ridges, from gradients alone."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

Curvature = Callable[[np.ndarray], np.ndarray]
"""Multiplies each row by minus the Hessian of the log density."""

_PROBES = 8
_KRYLOV_STEPS = 8
_FLAT = 0.15
"""Along a ridge the curvature is below this, where each coordinate alone has 1."""
_FLATTEST_BENT = 0.01
_MOST_RIDGES = 24
_LARGEST_BLOCK = 100
_LOCAL_PROBES = 16
_MOST_CORRELATION = 0.97


def curvature_at(gradients: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> Curvature:
    def multiply(directions: np.ndarray) -> np.ndarray:
        slopes = gradients(np.vstack([point, point + 1e-5 * directions]))
        return np.nan_to_num((slopes[0] - slopes[1:]) / 1e-5, posinf=0, neginf=0)

    return multiply


def balanced_scales(
    curvature: Curvature, start: np.ndarray, rng: np.random.Generator, rounds: int
) -> np.ndarray:
    """Scales, at most 1, under which every row of the Hessian has about unit length."""
    scales = start
    for _ in range(rounds):
        products = scales * curvature(scales * rng.choice([-1.0, 1.0], (_PROBES, len(scales))))
        lengths = np.sqrt(np.square(products).mean(axis=0))
        scales = np.minimum(scales / np.sqrt(np.maximum(lengths, 1e-4)), 1)
    return scales


def local_whitening(
    curvature: Curvature, owners: list[np.ndarray], size: int, rng: np.random.Generator
) -> sparse.csr_array:
    """A triangular map that decorrelates the values which one level owns, such as one item's.

    Levels hardly interact, so one product with the Hessian gives a column of every level's block.
    Random signs average away what interaction there is.
    """
    whitening = sparse.eye_array(size, format="csr")
    for levels in owners:
        owned = np.flatnonzero(levels >= 0)
        owned = owned[np.argsort(levels[owned], kind="stable")]
        counts = np.unique(levels[owned], return_counts=True)[1]
        if not len(owned) or not 1 < counts.max() <= _LARGEST_BLOCK:
            continue
        present = np.arange(counts.max()) < counts[:, None]
        places = np.zeros(present.shape, dtype=int)
        places[present] = owned
        roots = _inverse_roots(_blocks(curvature, places, present, size, rng))
        level, row, column = np.nonzero(roots * present[:, :, None] * present[:, None, :])
        entries = roots[level, row, column] - (row == column)
        whitening += sparse.csr_array(
            (entries, (places[level, row], places[level, column])), (size, size)
        )
    return whitening


def _blocks(
    curvature: Curvature,
    places: np.ndarray,
    present: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    count, width = places.shape
    repeats = max(1, _LOCAL_PROBES // width)
    signs = rng.choice([-1.0, 1.0], (repeats, width, count)) * present.T
    probes = np.zeros((repeats, width, size))
    for column in range(width):
        probes[:, column, places[present[:, column], column]] = signs[:, column, present[:, column]]
    products = curvature(probes.reshape(-1, size)).reshape(probes.shape)
    blocks = (products[:, :, places] * signs[..., None]).mean(axis=0).swapaxes(0, 1)
    blocks = (blocks + blocks.swapaxes(1, 2)) / 2 * present[:, :, None] * present[:, None, :]
    return blocks + np.eye(width) * ~present[:, :, None]


def _inverse_roots(blocks: np.ndarray) -> np.ndarray:
    """For each block H, a sparse S with S'HS near the identity."""
    width = blocks.shape[1]
    scales = np.clip(np.diagonal(blocks, axis1=1, axis2=2), 0.1, None) ** -0.5
    cross = blocks * scales[:, :, None] * scales[:, None, :] * (1 - np.eye(width))
    # Away from the mode a block need not be positive, so its correlations are held short of 1.
    cross /= np.maximum(1, -np.linalg.eigvalsh(cross)[:, :1, None] / _MOST_CORRELATION)
    # With the best connected value last, the factor stays as sparse as the block.
    order = np.argsort(np.abs(cross).sum(axis=(0, 1)), kind="stable")
    back = np.argsort(order)
    roots = np.linalg.inv(np.linalg.cholesky(cross[:, order][:, :, order] + np.eye(width)))
    roots = roots.swapaxes(1, 2)[:, back][:, :, back]
    return scales[:, :, None] * roots * (np.abs(roots) > 0.05)


def find_ridges(
    curvature: Curvature, guesses: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The flattest directions, as rows, and how far to stretch each.

    They are Ritz vectors of a block Krylov space. Even a rough one is safe to use, because its
    stretch gives it a curvature of exactly 1.
    """
    size = guesses.shape[1]
    if size < 2:
        return np.zeros((1, size)), np.ones(1)
    block = np.vstack([guesses[:_PROBES], rng.normal(size=(4, size))])
    if size <= _PROBES * _KRYLOV_STEPS:
        block = np.eye(size)
    basis, products = np.empty((2, 0, size))
    for _ in range(_KRYLOV_STEPS):
        block = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-300)
        for _ in range(2):
            block = block - (block @ basis.T) @ basis
        _, lengths, block = linalg.svd(block, full_matrices=False)
        if not (lengths > 1e-4).any():
            break
        basis = np.vstack([basis, block[lengths > 1e-4]])
        block = curvature(block[lengths > 1e-4])
        products = np.vstack([products, block])
    projected = basis @ products.T
    values, vectors = linalg.eigh((projected + projected.T) / 2)
    # Beside a bent ridge its curvature can come out a little negative. It is a ridge all the same.
    values = np.where(values < 0, np.maximum(-values, _FLATTEST_BENT), values)
    chosen = np.flatnonzero((values > 1e-7) & (values < _FLAT))[:_MOST_RIDGES]
    if not len(chosen):
        return np.zeros((1, size)), np.ones(1)
    return vectors[:, chosen].T @ basis, values[chosen] ** -0.5


def diagonal_metric(positions: np.ndarray, gradients: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The geometric mean of each marginal and conditional variance, shrunk towards a guess."""
    weight = 3 / len(positions)
    return np.sqrt(
        (positions.var(axis=0) + weight * guess) / (gradients.var(axis=0) + weight / guess)
    )


def dense_metric(positions: np.ndarray, gradients: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """The matrix geometric mean of the draws' covariance and the inverse of the gradients'.

    For a normal posterior it is exact as soon as there are more draws than dimensions.
    """
    scales, count = np.sqrt(diagonal), len(positions)
    prior = 0.1 * max(0.3, len(scales) / count) * np.eye(len(scales))
    spread, stiffness = (
        np.atleast_2d(np.cov(x, rowvar=False)) + prior
        for x in (positions / scales, gradients * scales)
    )
    root, inverse_root = _power(stiffness, 0.5), _power(stiffness, -0.5)
    metric = np.outer(scales, scales) * (
        inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    )
    return (metric + metric.T) / 2


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T
