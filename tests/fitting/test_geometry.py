import numpy as np
from scipy import linalg

from irtformula.fitting import geometry


def condition(matrix):
    values = linalg.eigvalsh(matrix)
    return values[-1] / values[0]


def test_scales_are_found_from_gradients():
    rng = np.random.default_rng(0)
    sds = 10 ** rng.uniform(-3, 0, 50)
    curvature = geometry.curvature_at(lambda points: -points / sds**2, np.zeros(50))
    np.testing.assert_allclose(geometry.balanced_scales(curvature, np.ones(50), rng, 2), sds, 1e-6)


def test_ridges_through_many_dimensions_are_taken_out():
    rng = np.random.default_rng(0)
    ridges = linalg.orth(rng.normal(size=(600, 3)))
    across = np.eye(600) - ridges @ ridges.T
    hessian = across @ np.diag(rng.uniform(0.5, 2, 600)) @ across + 1e-3 * ridges @ ridges.T
    found, stretches = geometry.find_ridges(lambda rows: rows @ hessian, np.ones((1, 600)), rng)
    stretch = np.eye(600) + found.T * (stretches - 1) @ found
    assert condition(hessian) > 1000
    assert condition(stretch @ hessian @ stretch) < 6


def test_a_ridge_whose_curvature_comes_out_negative_is_still_stretched():
    curvatures = np.array([-0.04, -1e-9, -2, 1, 1])
    found, stretches = geometry.find_ridges(
        lambda rows: rows * curvatures, np.ones((1, 5)), np.random.default_rng(0)
    )
    np.testing.assert_allclose(np.abs(found), np.eye(5)[:2], atol=1e-8)
    np.testing.assert_allclose(stretches, [5, 10])


def test_each_levels_values_are_decorrelated_by_a_sparse_map():
    rng = np.random.default_rng(0)
    # A general trait that trades against five specific ones, for each of 30 persons.
    block = np.eye(6)
    block[0, 1:] = block[1:, 0] = 0.42
    hessian, levels = np.kron(block, np.eye(30)), np.tile(np.arange(30), 6)
    local = geometry.local_whitening(lambda rows: rows @ hessian, [levels], 180, rng)
    np.testing.assert_allclose(local.T @ hessian @ local, np.eye(180), atol=1e-8)
    assert local.nnz == 30 * 11


def test_the_dense_metric_needs_few_draws():
    rng = np.random.default_rng(0)
    covariance = 0.9 + 0.1 * np.eye(20)
    positions = rng.multivariate_normal(np.zeros(20), covariance, 60)
    gradients = -positions @ linalg.inv(covariance)
    diagonal = geometry.diagonal_metric(positions, gradients, np.ones(20))
    root = linalg.cholesky(geometry.dense_metric(positions, gradients, diagonal))
    assert condition(root @ linalg.inv(covariance) @ root.T) < condition(covariance) / 50
