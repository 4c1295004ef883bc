"""P-values and flags from a statistic's values in the observed and in replicated data.

Arrays have the data sets on their first axis, with the observed one first.
"""

from numbers import Integral

import numpy as np

from irtformula.errors import ResultError
from irtformula.numeric.evaluate import chunks
from irtformula.posterior.summary import interval

_FEWEST_ASKED = 10


def count_replicates(asked: int | None, affordable: float, fewest: int, most: int) -> int:
    """The number asked for, or else as many as can be afforded."""
    if asked is None:
        return int(np.clip(affordable, fewest, most))
    if not isinstance(asked, Integral) or asked < _FEWEST_ASKED:
        raise ResultError(f"replicates is a whole number, {_FEWEST_ASKED} or more, not {asked}.")
    return int(asked)


def flag_rate(prob: float) -> float:
    """The false-alarm rate that goes with intervals of this probability."""
    # Rounding lets a p-value of exactly 0.05 meet 1 - 0.95.
    return round(2 * interval(prob)[0], 12)


def replicates_to_flag(prob: float) -> int:
    """Enough that the smallest possible p-value lies well below the rate."""
    return round(2.5 / flag_rate(prob))


def upper_p(values: np.ndarray) -> np.ndarray:
    """The share of data sets, the observed one included, that reach the observed value."""
    known = ~np.isnan(values)
    # Equal response patterns must tie, whatever the order in which their terms were added.
    reaches = values >= values[0] - 1e-6 * np.abs(values[0])
    return np.where(known[0], reaches.sum(axis=0) / known.sum(axis=0).clip(1), np.nan)


def against_replicates(
    name: str, values: np.ndarray, prob: float, high_is_bad: bool = True
) -> dict[str, np.ndarray]:
    """Columns for the observed value, the replicates' central range, and the p-value."""
    lower, upper = central_range(values[1:], prob)
    return {
        name: values[0].astype(float),
        f"{name}_rep_lower": lower,
        f"{name}_rep_upper": upper,
        f"{name}_p": upper_p(values if high_is_bad else -values),
    }


def central_range(values: np.ndarray, prob: float) -> np.ndarray:
    """Lower and upper quantiles that leave out NaN. NumPy's own take a Python call per column."""
    bounds = np.empty((2, values.shape[1]))
    for part in chunks(values.shape[1], len(values)):
        ordered, known = np.sort(values[:, part], axis=0), (~np.isnan(values[:, part])).sum(axis=0)
        ranks = np.multiply.outer(interval(prob), known + 1).round().astype(int) - 1
        bounds[:, part] = np.take_along_axis(ordered, ranks.clip(0, (known - 1).clip(0)), axis=0)
    return bounds


def familywise_p(*statistics: tuple[np.ndarray, bool]) -> np.ndarray:
    """For each column, the share of data sets whose most extreme column is as extreme.

    Each statistic comes with whether both of its tails count. Columns are standardised over all
    data sets alike, so the chance of any false flag is held whatever their distributions and
    correlations (Westfall and Young's maximum statistic).
    """
    count, width = statistics[0][0].shape
    observed, largest = np.full(width, np.nan), np.full(count, -np.inf)
    for values, two_sided in statistics:
        for part in chunks(width, count):
            z = _standardised(values[:, part].astype(float))
            z = np.abs(z) if two_sided else z
            observed[part] = np.fmax(observed[part], z[0])
            largest = np.fmax(largest, np.fmax.reduce(z, axis=1))
    reaching = count - np.searchsorted(np.sort(largest), observed - 1e-9)
    return np.where(np.isnan(observed), np.nan, reaching / count)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. NaN stays, and does not count as a test."""
    order = np.argsort(p)
    remaining = np.isfinite(p).sum() - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * remaining).clip(max=1)
    return adjusted


def false_discovery(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, with NaN as for `holm`."""
    from scipy.stats import false_discovery_control

    adjusted, known = p.copy(), ~np.isnan(p)
    adjusted[known] = false_discovery_control(p[known])
    return adjusted


def _standardised(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    count = known.sum(axis=0).clip(1)
    centred = values - np.nansum(values, axis=0) / count
    return centred / np.sqrt(np.nansum(centred**2, axis=0) / count + 1e-12)
