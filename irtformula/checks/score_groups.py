"""Observed against expected item scores, among persons with like scores on the other items."""

from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.observed import Observed, observe
from irtformula.checks.replication import Replication
from irtformula.checks.sheet import ratio, rest_standing
from irtformula.checks.significance import central_range
from irtformula.result import Fit

_MOST_GROUPS = 10
_GROUP_SIZE = 50


class ScoreGroups:
    """Weighted sums by data set, item and group. Every data set is grouped by its own rest scores.

    Rest scores are observable, so unlike estimated abilities they sort the replicates with the
    same error as the data.
    """

    def __init__(self, observed: Observed, scores: np.ndarray) -> None:
        items, first = observed.item_codes, scores[:1].astype(float)
        weights = None if observed.person_weights is None else observed.row_weights
        is_sampled = observed.row_weights > 0
        n, totals = np.bincount(items, is_sampled), np.bincount(items, weights).clip(1e-300)
        means = observed.by_item(first)[0] / totals
        sds = np.sqrt(observed.by_item(np.square(first - means[items]))[0] / totals)
        centres, spreads = means[items], sds[items]

        def standing(own: np.ndarray) -> np.ndarray:
            return np.nan_to_num(rest_standing(own - centres, spreads, observed.panel.persons))

        groups = int(np.clip(np.median(n) // _GROUP_SIZE, 3, _MOST_GROUPS))
        # The margin keeps rounding errors from splitting equal rest scores at a cut.
        cuts = np.quantile(standing(scores[0])[is_sampled], np.arange(1, groups) / groups) + 1e-9
        cells = items * groups + np.searchsorted(cuts, standing(scores[0]))
        self.person_counts = np.bincount(cells[is_sampled], None, len(n) * groups).reshape(
            -1, groups
        )
        shape = (len(n), groups, observed.categories)
        counts = np.empty((len(scores), *shape))
        for own, into in zip(scores, counts, strict=True):
            places = (items * groups + np.searchsorted(cuts, standing(own))) * shape[2] + own
            into[:] = np.bincount(places, weights, into.size).reshape(shape)
        self.n, self.sums, self._squares = (counts @ np.arange(shape[2]) ** k for k in range(3))

    def chi_squares(self) -> np.ndarray:
        """By data set and item. All data sets have an equal part in the expected values."""
        n = self.n.sum(axis=0).clip(1)
        mean = self.sums.sum(axis=0) / n
        variance = self._squares.sum(axis=0) / n - mean**2
        # Half a score point more keeps one rare response from deciding the sum.
        return (np.square(self.sums - self.n * mean) / (self.n * variance + 0.25)).sum(axis=2)


def score_groups(
    fit: Fit,
    responses: Any = None,
    *,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The mean item scores behind `item_fit`'s chi-square, which has the same arguments.

    A row per `item` and rest-score `group` has `n`, the `observed` mean, and the replicates' mean
    `expected` with their range, `expected_lower` to `expected_upper`. Scores count from 0.
    """
    observed = observe(fit, responses, coded=coded)
    groups = ScoreGroups(observed, Replication(observed, replicates, prob, seed).scores)
    item, group = np.nonzero(groups.n[0])
    n, sums = groups.n[:, item, group], groups.sums[:, item, group]
    lower, upper = central_range(ratio(sums[1:], n[1:]), prob)
    return pd.DataFrame(
        {
            "item": observed.items[item],
            "group": (groups.n[0] > 0).cumsum(axis=1)[item, group],
            "n": groups.person_counts[item, group],
            "observed": sums[0] / n[0],
            "expected": ratio(sums[1:].sum(axis=0), n[1:].sum(axis=0)),
            "expected_lower": lower,
            "expected_upper": upper,
        }
    )
