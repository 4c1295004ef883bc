"""Correlations, odds ratios and crosstabs of pairs of items, over the persons who answered both."""

from collections.abc import Callable
from functools import cached_property
from itertools import product

import numpy as np

from irtformula.checks.observed import Observed
from irtformula.checks.pair_sums import PairBlock, PairSums
from irtformula.checks.panel import mean_and_variance
from irtformula.checks.replication import Replication
from irtformula.checks.sheet import FEWEST_PERSONS, ratio
from irtformula.errors import ResultError

_WORK = 1e10
"""Persons times pairs of categories, over all the abilities behind the expected crosstabs."""


def select_pairs(
    persons: np.ndarray,
    items: np.ndarray,
    is_selected: np.ndarray,
    weights: np.ndarray | None,
    max_pair_count: int,
) -> tuple[np.ndarray, PairSums]:
    """Return the rows that count, and their pairs among the items where `is_selected` is true.

    Of a person's repeated responses to one item the first counts.
    """
    is_used = is_selected[items] if weights is None else is_selected[items] & (weights[persons] > 0)
    rows = np.flatnonzero(is_used)
    rows = rows[np.unique(persons[rows] * len(is_selected) + items[rows], return_index=True)[1]]
    sums = PairSums(
        persons[rows],
        (is_selected.cumsum() - 1)[items[rows]],
        int(is_selected.sum()),
        weights,
        min_count=FEWEST_PERSONS,
        max_pair_count=max_pair_count,
        dtype=np.float32,
    )
    if not sums.pair_count:
        raise ResultError(f"No two items were both answered by {FEWEST_PERSONS} persons.")
    return rows, sums


class Pairs:
    """Statistics of the pairs of selected items that enough persons answered both of."""

    def __init__(self, observed: Observed, is_selected: np.ndarray, max_pair_count: int) -> None:
        self.observed, self._selected = observed, np.flatnonzero(is_selected)
        self._rows, self._sums = select_pairs(
            observed.panel.persons,
            observed.item_codes,
            is_selected,
            observed.person_weights,
            max_pair_count,
        )
        self._items = observed.item_codes[self._rows]
        self._weights = observed.row_weights[self._rows]
        self._item_weights = np.bincount(self._items, self._weights, len(is_selected))
        self._totals = {x.start: self._sums.sum_weights(x) for x in self._sums.blocks}
        self.count = self._sums.pair_count

    def get_items(self) -> np.ndarray:
        """Return the indices in `observed.items` of each pair, shape (2, pair_count)."""
        return self._selected[self._map_blocks(PairBlock.get_items)]

    def count_persons(self) -> np.ndarray:
        return self._map_blocks(self._sums.count_persons).round().astype(int)

    def compute_design_effects(self) -> np.ndarray:
        """Return each pair's sum of weights over Kish's effective sample size."""
        weights = self._sums.build_matrix(np.sqrt(self._weights))
        return self._map_blocks(lambda x: x.sum_products(weights, weights) / self._totals[x.start])

    def compute_correlations(self, by_row: np.ndarray) -> np.ndarray:
        """Return Pearson's correlations, or NaN where a value does not vary."""
        values = by_row[self._rows]
        # Centring keeps single precision from cancelling.
        values = values - self._average_by_item(values)[self._items]
        matrix, squares = (self._sums.build_matrix(x) for x in (values, np.square(values)))
        return self._map_blocks(
            lambda block: _correlate(
                self._totals[block.start],
                block.sum_products(matrix, matrix),
                self._sums.sum_margins(block, matrix),
                self._sums.sum_margins(block, squares),
            )
        )

    def compute_expected_correlations(self, replication: Replication) -> np.ndarray:
        """Return the correlations that local independence implies, over each posterior."""
        count, products = self._count_strata(), np.zeros(self.count)
        centres = self._average_by_item(self.observed.panel.scores[self._rows])[self._items]
        moments = np.zeros((2, len(self._rows)))
        for probabilities in replication.over_posteriors(count):
            means, variances = mean_and_variance(probabilities[:, self._rows])
            means = means - centres
            products += self._sum_products(means, means) / count
            moments += np.array([means, variances + np.square(means)]) / count
        sums, squares = map(self._sums.build_matrix, moments)
        ends = np.cumsum([len(block.flat_indices) for block in self._sums.blocks])
        by_block = dict(zip(self._totals, np.split(products, ends[:-1]), strict=True))
        return self._map_blocks(
            lambda block: _correlate(
                self._totals[block.start],
                by_block[block.start],
                self._sums.sum_margins(block, sums),
                self._sums.sum_margins(block, squares),
            )
        )

    def compute_odds_ratios(self, scores: np.ndarray) -> np.ndarray:
        """Return odds ratios, with every item split at the step nearest to its observed median."""
        is_high = self._sums.build_matrix(scores[self._rows] > self._median_steps)

        def compute_block(block: PairBlock) -> np.ndarray:
            total, margins = self._totals[block.start], self._sums.sum_margins(block, is_high)
            both = block.sum_products(is_high, is_high)
            cells = np.array([both, total - margins.sum(axis=0) + both, *(margins - both)])
            # With weights, an empty cell is 0 only up to rounding error.
            is_empty = cells < np.minimum(1e-5 * total, 0.5)
            cells = np.where(is_empty, 0, cells) + 0.5 * is_empty.any(axis=0)
            return cells[0] * cells[1] / (cells[2] * cells[3])

        return self._map_blocks(compute_block)

    def compute_observed_tables(self) -> np.ndarray:
        categories = np.arange(self.observed.categories)
        return self._cross_tabulate(self.observed.panel.scores[self._rows] == categories[:, None])

    def compute_expected_tables(self, replication: Replication) -> np.ndarray:
        """Return the crosstabs that local independence implies, over each person's posterior."""
        count = self._count_strata()
        tables = np.zeros((self.count, *[self.observed.categories] * 2))
        for probabilities in replication.over_posteriors(count):
            tables += self._cross_tabulate(probabilities[:, self._rows])
        return tables / count

    @cached_property
    def _median_steps(self) -> np.ndarray:
        scores = self.observed.panel.scores[self._rows]
        steps = range(self.observed.categories - 1)
        below = np.array([self._average_by_item(scores <= step) for step in steps])
        return np.abs(below - 0.5).argmin(axis=0)[self._items]

    def _count_strata(self) -> int:
        width = self.observed.categories * len(self._selected)
        return int(np.clip(_WORK / len(self.observed.persons) / width**2, 8, 100))

    def _average_by_item(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._items, self._weights * values, len(self._item_weights))
        return sums / self._item_weights.clip(1e-300)

    def _sum_products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        left, right = self._sums.build_matrix(first), self._sums.build_matrix(second)
        return self._map_blocks(lambda block: block.sum_products(left, right))

    def _cross_tabulate(self, by_category: np.ndarray) -> np.ndarray:
        matrices = [self._sums.build_matrix(values) for values in by_category]
        tables = self._map_blocks(
            lambda block: np.array([block.sum_products(*x) for x in product(matrices, repeat=2)])
        )
        return tables.T.reshape(self.count, len(matrices), len(matrices))

    def _map_blocks(self, compute: Callable[[PairBlock], np.ndarray]) -> np.ndarray:
        return np.concatenate([compute(block) for block in self._sums.blocks], axis=-1)


def _correlate(
    totals: np.ndarray, products: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    spreads = squares - sums**2 / totals
    spreads *= spreads > 1e-4 * squares
    return ratio(products - sums.prod(axis=0) / totals, np.sqrt(spreads.prod(axis=0)))
