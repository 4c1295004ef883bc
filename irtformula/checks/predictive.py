"""Posterior predictive checks of the score distribution and of the item means."""

from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.observed import observe
from irtformula.checks.replication import Replication
from irtformula.checks.sheet import ratio
from irtformula.checks.significance import central_range, familywise_p, flag_rate, upper_p
from irtformula.errors import ResultError
from irtformula.result import Fit

_MOST_SCORES = 61


def predictive_check(
    fit: Fit,
    responses: Any = None,
    by: str = "score",
    *,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The `observed` number of persons by total score, or with `by="item"` the mean scores.

    `expected` is the replicates' mean, and `expected_lower` to `expected_upper` their range. `p`
    is the share that reach the observed value, and `attrs["p"]` tests the whole table. Items also
    have `adjusted_p` and `flagged`. The other arguments are as for `item_fit`.

    The score distribution is replicated with new persons from the fitted population, since the
    fitted persons would reproduce it whatever its shape. Totals beyond 60 are counted in bands,
    each named by its lowest score.
    """
    if by not in ("score", "item"):
        raise ResultError(f"by is 'score' or 'item', not {by!r}.")
    observed = observe(fit, responses, coded=coded)
    replication = Replication(observed, replicates, prob, seed)
    if by == "item":
        sums = np.concatenate([observed.by_item(x[None]) for x in replication.scores])
        means = ratio(sums, np.bincount(observed.item_codes, observed.row_weights))
        table = _table(means, observed.items, prob).assign(adjusted_p=familywise_p((means, True)))
        table["flagged"] = table["adjusted_p"] <= flag_rate(prob)
        table.attrs["p"] = float(table["adjusted_p"].min())
        return table
    panel = observed.panel
    steps = np.broadcast_to(observed.frame.columns.get("steps", 1), panel.frame.size)
    size = int(panel.by_person(steps).max()) + 1
    totals = (panel.by_person(scores.astype(int)) for scores in replication.of_new_persons())
    width = -(-size // _MOST_SCORES)
    index = pd.RangeIndex(0, size, width, name="score")
    counts = np.array(
        [np.bincount(x // width, observed.person_weights, len(index)) for x in totals]
    )
    table = _table(counts, index, prob)
    table.attrs["p"] = float(upper_p(_distances(counts)))
    return table


def _table(values: np.ndarray, index: pd.Index, prob: float) -> pd.DataFrame:
    lower, upper = central_range(values[1:], prob)
    columns = {"observed": values[0], "expected": values[1:].mean(axis=0)}
    columns |= {"expected_lower": lower, "expected_upper": upper, "p": upper_p(values)}
    return pd.DataFrame(columns, index)


def _distances(counts: np.ndarray, bins: int = 12) -> np.ndarray:
    """Freeman and Tukey's distance of each data set from their mean, in bins of like size."""
    mean = counts.mean(axis=0)
    starts = np.flatnonzero(np.diff((mean.cumsum() - mean / 2) * bins // mean.sum(), prepend=-1))
    binned = np.add.reduceat(counts, starts, axis=1)
    return np.square(np.sqrt(binned) - np.sqrt(binned.mean(axis=0))).sum(axis=1)
