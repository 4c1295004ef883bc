"""Tables of draws under brms's names."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irtformula.errors import ResultError
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.evaluate import chunks
from irtformula.posterior import mixing

COLUMNS = ("mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat")


def interval(prob: float) -> tuple[float, float]:
    """The quantiles that enclose this central probability."""
    if not 0 < prob < 1:
        raise ResultError(f"prob lies between 0 and 1, such as 0.95, not {prob}.")
    return (1 - prob) / 2, (1 + prob) / 2


def describe(values: np.ndarray, prob: float) -> np.ndarray:
    """Mean, sd, lower and upper, as four rows, over the first axis."""
    # Sorting first, along contiguous memory, makes the quantiles several times faster.
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(values, 0, -1)), axis=-1)
    with np.errstate(invalid="ignore"):
        spread = ordered.std(axis=-1, ddof=1) if len(values) > 1 else np.zeros(values.shape[1:])
        ends = np.quantile(ordered, interval(prob), axis=-1)
        return np.stack([ordered.mean(axis=-1), spread, *ends])


def describe_normal(mean: np.ndarray, sd: np.ndarray, prob: float) -> np.ndarray:
    """As `describe`, for an estimate with a standard error."""
    with np.errstate(invalid="ignore"):
        return np.stack([mean, sd, *(mean + z * sd for z in ndtri(interval(prob)))])


def by_chain(draws: Draws, vectors: Iterable[str], chains: int) -> Iterator[np.ndarray]:
    """The parameters in order, a few at a time, with shape (parameters, chains, draws)."""
    for vector in vectors:
        flat = draws[vector].reshape(len(draws[vector]), -1)
        for part in chunks(flat.shape[1], 4 * len(flat)):
            yield np.ascontiguousarray(flat[:, part].T).reshape(-1, chains, len(flat) // chains)


def diagnostics(values: np.ndarray, tails: bool = True) -> np.ndarray:
    """Bulk ESS, tail ESS and R-hat, as three rows. Constants have none."""
    table = np.full((3, len(values)), np.nan)
    varies = np.ptp(values, axis=(1, 2)) > 0
    if values.shape[2] >= mixing.LEAST_DRAWS and varies.any():
        table[0, varies], table[2, varies] = mixing.bulk_ess_and_r_hat(values[varies])
        table[1, varies] = mixing.tail_ess(values[varies]) if tails else np.nan
    return table


def summarise(
    model: ModelIR, draws: Draws, vectors: list[str], chains: int, prob: float
) -> pd.DataFrame:
    parts = [
        np.vstack([describe(values.reshape(len(values), -1).T, prob), diagnostics(values)])
        for values in by_chain(draws, vectors, chains)
    ]
    names = pd.Index([name for vector in vectors for name in model.names(vector)], name="parameter")
    return pd.DataFrame(np.hstack(parts).T, index=names, columns=list(COLUMNS))
