"""Pareto-smoothed importance sampling, for many observations at once.

The estimator is that of Vehtari et al. (2024), and the tests hold it equal to ArviZ's. ArviZ takes
one observation at a time and keeps every weight, which a million responses do not allow.
Log likelihoods here have shape (observations, draws).
"""

import numpy as np
from scipy.special import softmax

LEAST_DRAWS = 25
"""Fewer leave no tail to fit."""
_PRIOR_SHAPE, _PRIOR_WEIGHT = 0.5, 10


def good_k(draws: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return float(min(1 - 1 / np.log10(draws), 0.7))


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    peak = values.max(axis=1)
    return peak + np.log(np.exp(values - peak[:, None]).mean(axis=1))


def leave_one_out(log_lik: np.ndarray, powers: np.ndarray | None = None) -> np.ndarray:
    """Three rows: the predictive log density left out, the same left in, and Pareto k.

    `powers` holds the sampling weight to which each likelihood is raised in the posterior.
    """
    power = 1.0 if powers is None else powers[:, None]
    draws = log_lik.shape[1]
    length = int(min(draws / 5, 3 * draws**0.5))
    ranked = np.partition(log_lik, length, axis=1)
    lowest = np.sort(ranked[:, : length + 1], axis=1)[:, ::-1]
    least = lowest[:, -1:]
    # A weight is the inverse of a likelihood's power, scaled so that the largest is 1.
    weights = np.exp(power * (least - lowest))
    cutoff, tail = weights[:, :1], weights[:, 1:]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        levels = np.log1p(-np.arange(0.5, length) / length)
        smooth = np.minimum(cutoff + scale * np.expm1(-shape * levels) / shape, 1)
        is_fitted = np.isfinite(smooth).all(axis=1, keepdims=True)
        smooth = np.where(is_fitted, smooth, tail)
        excess = lowest[:, 1:] - least
        products = np.where(is_fitted, np.log(smooth) + excess, (1 - power) * excess)
    body = ranked[:, length:] - least
    # At power 1, weight times likelihood is the same for every draw outside the tail.
    body_mean = 0.0 if powers is None else log_mean_exp((1 - power) * body)
    total = np.logaddexp(
        body_mean + np.log(draws - length), log_mean_exp(products) + np.log(length)
    )
    body *= -power
    mass = np.exp(body, out=body).sum(axis=1) + smooth.sum(axis=1)
    # Equal weights have no tail to fit, and need none.
    unfitted = np.where(cutoff > 0.99, 0.0, np.inf)
    pareto_k = np.where(is_fitted, shape, unfitted)[:, 0]
    return np.stack([least[:, 0] + total - np.log(mass), log_mean_exp(log_lik), pareto_k])


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shape and scale, as columns, from increasing values (Zhang and Stephens, 2009)."""
    length = excess.shape[1]
    points = 30 + int(length**0.5)
    spacing = 1 - np.sqrt(points / np.arange(0.5, points))
    rates = 1 / excess[:, -1:] + spacing / (3 * excess[:, int(length / 4 + 0.5) - 1, None])
    shapes = np.column_stack([np.log1p(-x[:, None] * excess).mean(axis=1) for x in rates.T])
    profile = length * (np.log(-rates / shapes) - shapes - 1)
    rate = (rates * softmax(profile, axis=1)).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    return (length * shape + _PRIOR_WEIGHT * _PRIOR_SHAPE) / (length + _PRIOR_WEIGHT), -shape / rate
