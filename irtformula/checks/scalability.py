"""Mokken scale analysis: Loevinger's H, and monotonicity in the rest score."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irtformula.checks.pair_sums import PairSums
from irtformula.checks.sheet import Sheet, ratio, read_sheet
from irtformula.errors import DataError, Remedy

MAX_GROUP_COUNT = 1_000
_SIGNIFICANT = ndtri(0.95)


def mokken(
    responses: Any,
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    items: str | Iterable[Any] | None = None,
    categories: Sequence[Any] | None = None,
    person_weights: str | None = None,
    min_size: int | None = None,
    min_violation: float = 0.03,
) -> pd.DataFrame:
    """By item: the scalability `h`, and violations of monotonicity. The scale's H is `attrs["h"]`.

    Persons are grouped by rest score, and every two groups are compared at every step of the item.
    The columns are `comparisons`, `violations`, `max_violation`, `sum_violations`, `z_max`,
    `significant` (violations with a one-sided p below 0.05) and their summary, `crit`.

    Args:
        responses: A long table, or a wide one with a column per item.
        person: The id column. A wide table needs none.
        item: The item column of a long table.
        response: The response column of a long table.
        items: The item columns of a wide table, if they are not all but `person`.
        categories: The response codes from lowest to highest, if their order is not evident.
        person_weights: A column of sampling weights. Tests use Kish's effective sample size.
        min_size: The fewest persons in a group. By default it follows the number of responses.
        min_violation: The largest drop in a proportion that does not count as a violation.
    """
    if not 0 <= min_violation < 1:
        raise DataError(f"min_violation is a proportion, such as 0.03, not {min_violation}.")
    sheet = read_sheet(responses, person, item, response, items, categories, person_weights)
    covariance, largest = _sum_pair_covariances(sheet)
    rows = [_violations(counts, min_violation) for _, _, counts in _rest_groups(sheet, min_size)]
    table = pd.DataFrame(rows, sheet.items)
    table.insert(0, "h", ratio(covariance, largest))
    table["crit"] = _crit(table)
    table.attrs["h"] = float(ratio(covariance.sum(), largest.sum()))
    return table


def rest_score_groups(
    responses: Any,
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    items: str | Iterable[Any] | None = None,
    categories: Sequence[Any] | None = None,
    person_weights: str | None = None,
    min_size: int | None = None,
) -> pd.DataFrame:
    """The groups that `mokken` compares, with the same arguments.

    A row per `item` and `group` has `n`, the mean `rest_score`, the item's `mean`, and the shares
    `at_least_1` to `at_least_K`.
    """
    sheet = read_sheet(responses, person, item, response, items, categories, person_weights)
    centres, sizes, tables = zip(*_rest_groups(sheet, min_size), strict=True)
    counts = np.concatenate(tables)
    shares = _passes(counts) / counts.sum(axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "item": sheet.items.repeat([len(each) for each in centres]),
            "group": np.concatenate([np.arange(len(each)) + 1 for each in centres]),
            "n": np.concatenate(sizes),
            "rest_score": np.concatenate(centres),
            "mean": shares.sum(axis=1),
            **{f"at_least_{step}": share for step, share in enumerate(shares.T, start=1)},
        }
    )


def _passes(counts: np.ndarray) -> np.ndarray:
    """From counts by category to the numbers that passed each step."""
    return counts[:, :0:-1].cumsum(axis=1)[:, ::-1]


def _sum_pair_covariances(sheet: Sheet) -> np.ndarray:
    """By item, the sums over its pairs of the covariance and of the largest that the margins allow.

    Each pair's terms are multiplied by its number of persons.
    """
    pairs = PairSums(sheet.person_indices, sheet.item_indices, len(sheet.items), sheet.weights)
    steps = [pairs.build_matrix(sheet.values >= step) for step in range(1, sheet.categories)]
    scores, sums = pairs.build_matrix(sheet.values), np.zeros((2, len(sheet.items)))
    for block in pairs.blocks:
        first, second = np.stack([pairs.sum_margins(block, step) for step in steps], axis=1)
        by_chance = first.sum(axis=0) * second.sum(axis=0) / pairs.sum_weights(block)
        nested = sum(np.minimum(passed, second).sum(axis=0) for passed in first)
        sums[0] += pairs.sum_by_item(block, block.sum_products(scores, scores) - by_chance)
        sums[1] += pairs.sum_by_item(block, nested - by_chance)
    # With weights, the sums of an item that does not vary are 0 only up to rounding error.
    return sums * (sums[1] > 1e-12 * len(sheet.values))


def _rest_groups(sheet: Sheet, min_size: int | None) -> Iterator[tuple[np.ndarray, ...]]:
    """For each item: its groups' mean rest scores, their sizes, and their counts by category.

    Weighted counts are scaled to the group's effective sample size.
    """
    if min_size is not None and (min_size < 1 or min_size != int(min_size)):
        raise DataError(f"min_size is a number of persons, 1 or more, not {min_size}.")
    rest_scores = sheet.compute_rest_scores()
    all_weights = (
        np.ones(len(rest_scores)) if sheet.response_weights is None else sheet.response_weights
    )
    order = np.argsort(sheet.item_indices, kind="stable")
    for rows in np.split(order, np.bincount(sheet.item_indices).cumsum()[:-1]):
        rows = rows[~np.isnan(rest_scores[rows])]
        rest, weights = rest_scores[rows], all_weights[rows]
        group = _merge_ties(rest, int(min_size or _default_size(len(rest))))
        sizes, totals = np.bincount(group), np.bincount(group, weights)
        if len(sizes) > MAX_GROUP_COUNT:
            raise DataError(
                f"An item has {len(sizes):,} rest-score groups; the limit is {MAX_GROUP_COUNT:,}.",
                Remedy("min_size", sheet.person_count // MAX_GROUP_COUNT + 1, "for larger groups"),
            )
        counts = np.zeros((len(sizes), sheet.categories))
        np.add.at(counts, (group, sheet.values[rows]), weights)
        counts *= (totals / np.bincount(group, np.square(weights)))[:, None]
        yield np.bincount(group, weights * rest) / totals, sizes, counts


def _default_size(persons: int) -> int:
    if persons < 150:
        return 50
    return persons // (3 if persons <= 250 else 5 if persons < 500 else 10)


def _merge_ties(values: np.ndarray, size: int) -> np.ndarray:
    """Groups of at least `size` from the bottom up. Ties stay together; the last takes the rest."""
    ordered, tops, taken = np.sort(values), [], 0
    while len(ordered) - taken >= size:
        tops.append(ordered[taken + size - 1])
        taken = int(np.searchsorted(ordered, tops[-1], side="right"))
    return np.searchsorted(tops[:-1], values)


def _violations(counts: np.ndarray, smallest: float) -> dict[str, Any]:
    low, high = np.triu_indices(len(counts), 1)
    n, passed = counts.sum(axis=1, keepdims=True), _passes(counts)
    failed = counts[:, :-1].cumsum(axis=1)
    drops = (passed / n)[low] - (passed / n)[high]
    violated = drops > smallest
    # Molenaar's normal approximation to the exact test of a 2 x 2 table.
    z = np.sqrt(passed[low] * failed[high]) - np.sqrt((passed[high] + 1) * (failed[low] + 1))
    z = np.abs(2 * z / np.sqrt(n[low] + n[high] - 1))[violated]
    return {
        "comparisons": int(((passed[low] > 0) & (failed[high] > 0)).sum()),
        "violations": int(violated.sum()),
        "max_violation": drops[violated].max(initial=0),
        "sum_violations": drops[violated].sum(),
        "z_max": z.max(initial=0),
        "significant": int((z > _SIGNIFICANT).sum()),
    }


def _crit(table: pd.DataFrame) -> pd.Series:
    """Molenaar and Sijtsma's weighted sum of the evidence. NaN where nothing was compared."""
    frequent = 100 * (table["violations"] + table["significant"]) + 1000 * table["sum_violations"]
    crit = 50 * (0.3 - table["h"]) + frequent / table["comparisons"]
    crit += 100 * table["max_violation"] + 5 * table["z_max"] + np.sqrt(table["violations"])
    crit += 10 * (np.sqrt(table["sum_violations"]) + np.sqrt(table["significant"]))
    return (crit // 1).where(table["violations"] > 0, 0).where(table["comparisons"] > 0)
