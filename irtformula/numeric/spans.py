"""What the columns of a sparse design can add up to."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu
from threadpoolctl import threadpool_limits

_RIDGE = 1e-12
_SINGULAR = 1e-11
_ABSORBED = 1e-9
"""The squared residual of a unit column, below which it lies in a span."""
_MOST_DIRECTIONS = 16
_FEW_COLUMNS = 200
_CROWDED = 32
"""A column is crowded if it shares rows with more columns than this."""
_MOST_CROWDED_COLUMNS = 3_000


def combination(design: sparse.csr_array, target: np.ndarray) -> np.ndarray | None:
    """Coefficients with `design @ coefficients == target`, or None if there are none."""
    gram, moments = (design.T @ design).tocsr(), design.T @ target
    scale = _inverse_lengths(design)
    if not scale.any() or not target.any():
        return None
    scaled = sparse.diags_array(scale) @ gram @ sparse.diags_array(scale)
    coefficients = (
        scale * lsqr(scaled, scale * moments, atol=1e-14, btol=1e-14, conlim=0, iter_lim=500)[0]
    )
    fits = np.abs(design @ coefficients - target).max() < 1e-5 * np.abs(target).max()
    return coefficients if fits else None


def null_space(design: sparse.csr_array) -> np.ndarray | None:
    """Orthonormal combinations of the unit-length columns that give zero, empty columns aside.

    It is None where so many columns overlap that finding out would take long.
    """
    unit = _unit_columns(design)
    gram = (unit.T @ unit).tocsr()
    if (np.diff(gram.indptr) > _CROWDED).sum() > _MOST_CROWDED_COLUMNS:
        return None
    gram += sparse.diags_array(1.0 * (gram.diagonal() == 0))
    size, solve = gram.shape[0], _ridge_solver(gram)
    # Inverse iteration shrinks random directions to the ones that the columns cannot see.
    basis = np.random.default_rng(0).normal(size=(size, min(size, _MOST_DIRECTIONS)))
    # Threads cost more than they save on so thin a matrix.
    with threadpool_limits(1) if size > _FEW_COLUMNS else nullcontext():
        for _ in range(2):
            basis = np.linalg.qr(solve(basis))[0]
        values, vectors = np.linalg.eigh(basis.T @ (gram @ basis))
        return basis @ vectors[:, values < _SINGULAR]


def absorbed_columns(design: sparse.csr_array, targets: sparse.csr_array) -> list[int]:
    """For each independent combination of `targets` that `design` spans, its first target."""
    if not design.nnz or not targets.nnz:
        return []
    design, targets = _unit_columns(design), _unit_columns(targets)
    own, shared = (targets.T @ targets).toarray(), (design.T @ targets).toarray()
    residuals = own - shared.T @ _ridge_solver((design.T @ design).tocsr())(shared)
    values, vectors = np.linalg.eigh(residuals + np.diag(own.diagonal() == 0))
    null, firsts = vectors[:, values < _ABSORBED], []
    for position in range(len(null)):
        length = np.linalg.norm(null[position])
        if length > 1e-4:
            firsts.append(position)
            null = null - np.outer(null @ null[position], null[position]) / length**2
    return firsts


def _inverse_lengths(design: sparse.csr_array) -> np.ndarray:
    squares = np.bincount(design.indices, np.square(design.data), design.shape[1])
    return np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)


def _unit_columns(design: sparse.csr_array) -> sparse.csr_array:
    return design @ sparse.diags_array(_inverse_lengths(design))


def _ridge_solver(gram: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """Eliminates the sparsest columns first, so a column per item costs linear time."""
    order = np.argsort(np.diff(gram.indptr), kind="stable")
    ridged = gram[order][:, order] + _RIDGE * sparse.eye_array(len(order))
    factors = splu(ridged.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    return lambda right: factors.solve(right[order])[np.argsort(order)]


def column_moments(design: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation."""
    rows, columns = design.shape
    means = design.sum(axis=0) / rows
    squares = np.bincount(design.indices, np.square(design.data - means[design.indices]), columns)
    zeros = rows - np.bincount(design.indices, minlength=columns)
    return means, np.sqrt((squares + zeros * means**2) / rows)
