"""Item statistics and the distribution of scores, with no model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.pair_sums import PairSums
from irtformula.checks.sheet import Sheet, ratio, read_sheet


def item_statistics(
    responses: Any,
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    items: str | Iterable[Any] | None = None,
    categories: Sequence[Any] | None = None,
    person_weights: str | None = None,
) -> pd.DataFrame:
    """Classical statistics by item. Scores count from 0 for the lowest category.

    The columns are `n`, `missing` (the share of persons), `mean`, `sd`, `item_rest` (the
    correlation with the rest score), `alpha_if_deleted` and `share_0` to `share_K`.
    Cronbach's alpha is in `attrs["alpha"]`. The arguments are as for `mokken`.
    """
    sheet = read_sheet(responses, person, item, response, items, categories, person_weights)
    n, size = np.bincount(sheet.item_indices), len(sheet.items)
    variances, row_sums = _sum_covariances(sheet)
    total, proportions = row_sums.sum(), sheet.counts / sheet.counts.sum(axis=1, keepdims=True)
    table = pd.DataFrame(
        {
            "n": n,
            "missing": (1 - sheet.counts.sum(axis=1) / sheet.person_count).clip(0),
            "mean": sheet.means,
            "sd": sheet.sds,
            "item_rest": _item_rest(sheet),
            "alpha_if_deleted": _alpha(
                size - 1, variances.sum() - variances, total - 2 * row_sums + variances
            ),
            **{f"share_{k}": proportions[:, k] for k in range(sheet.categories)},
        },
        sheet.items,
    )
    table.attrs["alpha"] = float(_alpha(size, variances.sum(), total))
    return table


def score_distribution(
    responses: Any,
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    items: str | Iterable[Any] | None = None,
    categories: Sequence[Any] | None = None,
    person_weights: str | None = None,
) -> pd.DataFrame:
    """By total `score`: the `count` and `share` of persons, and the `cumulative` share.

    A total covers the items that the person answered; `complete` counts those who answered all.
    The arguments are as for `mokken`.
    """
    sheet = read_sheet(responses, person, item, response, items, categories, person_weights)
    totals = np.bincount(sheet.person_indices, sheet.values).astype(int)
    highest = int(((sheet.counts > 0) * np.arange(sheet.categories)).max(axis=1).clip(1).sum())
    count = np.bincount(totals, sheet.weights, highest + 1)
    is_complete = np.bincount(sheet.person_indices) == len(sheet.items)
    weights = None if sheet.weights is None else sheet.weights[is_complete]
    return pd.DataFrame(
        {
            "count": count,
            "share": count / len(totals),
            "cumulative": count.cumsum() / len(totals),
            "complete": np.bincount(totals[is_complete], weights, highest + 1),
        },
        pd.RangeIndex(highest + 1, name="score"),
    )


def _sum_covariances(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Return the diagonal and the row sums of the items' covariance matrix.

    A covariance is among the persons who answered both items. An entry with fewer than two persons
    gets the mean covariance.
    """
    item_count = len(sheet.items)
    pairs = PairSums(
        sheet.person_indices, sheet.item_indices, item_count, sheet.weights, min_count=2
    )
    scores, (sums, known_counts) = pairs.build_matrix(sheet.values), np.zeros((2, item_count))
    weights = (
        None
        if sheet.weights is None
        else pairs.build_matrix(np.sqrt(sheet.weights)[sheet.person_indices])
    )
    for block in pairs.blocks:
        totals, margins = pairs.sum_weights(block), pairs.sum_margins(block, scores)
        products = block.sum_products(scores, scores) - margins.prod(axis=0) / totals
        correction = 1 if weights is None else block.sum_products(weights, weights) / totals
        sums += pairs.sum_by_item(block, products / (totals - correction))
        known_counts += pairs.sum_by_item(block, np.ones(len(totals)))
    mean = float(ratio(sums.sum(), known_counts.sum()))
    variances = np.nan_to_num(np.square(sheet.sds), nan=mean)
    return variances, variances + sums + mean * (item_count - 1 - known_counts)


def _alpha(size: int, variances: Any, total: Any) -> np.ndarray:
    return ratio(size, size - 1) * (1 - ratio(variances, total))


def _item_rest(sheet: Sheet) -> np.ndarray:
    rest = sheet.compute_rest_scores()
    is_usable = ~np.isnan(rest)
    totals = sheet.sum_by_item(is_usable)

    def centre_by_item(values: np.ndarray) -> np.ndarray:
        means = ratio(sheet.sum_by_item(np.where(is_usable, values, 0)), totals)
        # Rounding error would give a constant a spread.
        deviations = np.where(is_usable, values - means[sheet.item_indices], 0)
        return deviations * (np.abs(deviations) > 1e-9)

    own, other = centre_by_item(sheet.values), centre_by_item(rest)
    norms = np.sqrt(sheet.sum_by_item(own**2) * sheet.sum_by_item(other**2))
    return ratio(sheet.sum_by_item(own * other), norms)
