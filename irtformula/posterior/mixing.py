"""Rank-normalised R-hat and effective sample sizes, for many parameters at once.

The estimators are those of Vehtari et al. (2021), and the tests hold them equal to ArviZ's. ArviZ
takes one parameter at a time, which for a model's group effects is longer than sampling them.
Arrays here have shape (parameters, chains, draws).
"""

from functools import lru_cache

import numpy as np
from scipy import fft, special

LEAST_DRAWS = 4


def bulk_ess_and_r_hat(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    halves = _split(values)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    return _ess(scores), np.maximum(_r_hat(scores), _r_hat(folded))


def tail_ess(values: np.ndarray) -> np.ndarray:
    tails = np.quantile(values, (0.05, 0.95), axis=(1, 2), keepdims=True)
    return np.minimum(*(_ess(_split(values <= tail).astype(float)) for tail in tails))


def _split(values: np.ndarray) -> np.ndarray:
    half = values.shape[2] // 2
    return np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)


@lru_cache(maxsize=4)
def _scores_of_half_ranks(size: int) -> np.ndarray:
    return special.ndtri((np.arange(2 * size - 1) / 2 + 1 - 3 / 8) / (size + 1 / 4))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), -1)
    size, order = flat.shape[1], flat.argsort(axis=1)
    order += np.arange(0, flat.size, size)[:, None]
    ranked = flat.take(order)
    # Tied values share the mean of their first and last rank.
    begins = np.ones(flat.shape, dtype=bool)
    begins[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    firsts = np.flatnonzero(begins)
    lengths = np.diff(firsts, append=flat.size)
    scores = np.empty(flat.size)
    scores[order.ravel()] = _scores_of_half_ranks(size)[2 * (firsts % size) + lengths - 1].repeat(
        lengths
    )
    return scores.reshape(values.shape)


def _r_hat(values: np.ndarray) -> np.ndarray:
    draws = values.shape[2]
    within, between = (
        values.var(axis=2, ddof=1).mean(axis=1),
        values.mean(axis=2).var(axis=1, ddof=1),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(between / within + (draws - 1) / draws)


def _ess(values: np.ndarray) -> np.ndarray:
    count, chains, draws = values.shape
    means, length = values.mean(axis=2), fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(values - means[:, :, None], length)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).mean(axis=1)
    covariance = fft.irfft(power, length)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / (
            covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
        )
    correlation[:, 0] = 1
    # Geyer's initial monotone sequence: pairs of lags, up to the first that is not positive.
    last = max(0, (draws - 3) // 2)
    even = correlation[:, 0 : 2 * last + 1 : 2]
    pairs = even + correlation[:, 1 : 2 * last + 2 : 2]
    stop = np.minimum(np.logical_and.accumulate(pairs > 0, axis=1).sum(axis=1), last)
    total = np.where(
        np.arange(last + 1) < stop[:, None], np.minimum.accumulate(pairs, axis=1), 0
    ).sum(axis=1)
    at_stop = (np.arange(count), stop)
    rest = np.where(pairs[at_stop] >= 0, even[at_stop], np.maximum(even[at_stop], 0))
    ess = chains * draws / np.maximum(2 * total - 1 + rest, 1 / np.log10(chains * draws))
    return np.where(np.ptp(values, axis=(1, 2)) > 0, ess, chains * draws)
