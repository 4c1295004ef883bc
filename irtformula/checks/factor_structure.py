"""Whether one dimension accounts for the correlations between items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.canonical_order import rank_persons_and_items
from irtformula.checks.one_factor import OneFactor
from irtformula.checks.polychoric import Polychorics, without_empty_categories
from irtformula.checks.sheet import FEWEST_PERSONS, Sheet, read_sheet
from irtformula.checks.significance import count_replicates
from irtformula.data.tables import warn
from irtformula.errors import DataError, listing

MAX_ITEM_CATEGORY_COUNT = 4_000
"""Items times categories, whose square is the size of the crosstabs."""
_WORK = 3e6
"""Bivariate normal probabilities in one pass over all replicates of the parallel analysis."""


@dataclass(frozen=True, repr=False, eq=False)
class Dimensionality:
    """A one-factor model and a parallel analysis of the polychoric correlations."""

    loadings: pd.Series
    correlations: pd.DataFrame
    residuals: pd.DataFrame
    """The correlations less those that the loadings imply."""
    indices: pd.DataFrame
    """The columns `plain` and `scaled`. The scaled p-value is the test of fit."""
    df: int
    srmr: float
    parallel: pd.DataFrame
    """By component: `eigenvalue`, and the `random_mean` and `random_upper` of shuffled data."""
    persons: int

    @property
    def chi_square(self) -> float:
        return self._plain("chi_square")

    @property
    def chi_square_scaled(self) -> float:
        return float(self.indices["scaled"]["chi_square"])

    @property
    def cfi(self) -> float:
        return self._plain("cfi")

    @property
    def tli(self) -> float:
        return self._plain("tli")

    @property
    def rmsea(self) -> float:
        return self._plain("rmsea")

    @property
    def rmsea_interval(self) -> tuple[float, float]:
        """At 90%."""
        return self._plain("rmsea_lower"), self._plain("rmsea_upper")

    @property
    def dimensions(self) -> int:
        """How many leading eigenvalues exceed 95% of those of shuffled data."""
        exceeds = self.parallel["eigenvalue"] > self.parallel["random_upper"]
        return int(exceeds.cumprod().sum())

    def _plain(self, index: str) -> float:
        return float(self.indices["plain"][index])

    def __repr__(self) -> str:
        return (
            f"One factor for {len(self.loadings):,} items and {self.persons:,} persons: "
            f"{self.df:,} df, SRMR {self.srmr:.3f}\n\n{self.indices.round(3)}\n\n"
            f"{self.loadings.round(3).to_frame()}\n\n"
            f"Dimensions by parallel analysis: {self.dimensions}\n\n"
            f"{self.parallel.head(max(self.dimensions + 1, 3)).round(3)}"
        )


def dimensionality(
    responses: Any,
    *,
    person: str = "person",
    item: str = "item",
    response: str = "response",
    items: str | Iterable[Any] | None = None,
    categories: Sequence[Any] | None = None,
    person_weights: str | None = None,
    replicates: int | None = None,
    seed: int | None = 0,
) -> Dimensionality:
    """Fit one factor to the tetrachoric or polychoric correlations, and run a parallel analysis.

    Each correlation uses the persons who answered both items. `replicates` is the number of
    shuffled data sets: by default 100, or as few as 10 for long tests. The other arguments are as
    for `mokken`.
    """
    sheet = read_sheet(responses, person, item, response, items, categories, person_weights)
    category_count = int((sheet.counts > 0).sum(axis=1).max())
    if len(sheet.items) * category_count > MAX_ITEM_CATEGORY_COUNT:
        raise DataError(
            f"This check is limited to {MAX_ITEM_CATEGORY_COUNT // category_count:,} items of "
            f"{category_count} categories; got {len(sheet.items):,}. Select fewer items."
        )
    correlations = _correlations(sheet)
    sheet, rng = correlations.sheet, np.random.default_rng(seed)
    work = len(correlations.values) * (sheet.categories - 1) ** 2 + sheet.scores.size / 20
    count = count_replicates(replicates, _WORK / work, fewest=10, most=100)
    factor = OneFactor(correlations, rng)
    loadings = pd.Series(factor.loadings, sheet.items, name="loading")
    if (loadings.abs() > 1).any():
        warn(
            f"The loadings of {listing(loadings.index[loadings.abs() > 1])} exceed 1, which no "
            "factor model allows. Look for duplicate items, or too few persons."
        )
    plain, scaled = factor.chi_squares()
    indices = pd.DataFrame({"plain": plain.indices(), "scaled": scaled.indices()})
    # Only the scaled statistic follows a chi-square distribution.
    indices.loc["p", "plain"] = np.nan
    return Dimensionality(
        loadings,
        pd.DataFrame(sheet.square(correlations.values, 1.0), sheet.items, sheet.items),
        pd.DataFrame(sheet.square(factor.residuals), sheet.items, sheet.items),
        indices,
        plain.df,
        factor.srmr,
        _parallel_analysis(correlations, factor, count, rng),
        len(sheet.scores),
    )


def _correlations(sheet: Sheet) -> Polychorics:
    """Of the items that have any."""
    if (sheet.counts > 0).sum(axis=1).max() < 2:
        raise DataError("No item has two different responses, so there is nothing to correlate.")
    correlations = Polychorics(without_empty_categories(sheet))
    linked = sheet.square(~np.isnan(correlations.values)).any(axis=0)
    if np.isfinite(correlations.values).sum() < max(linked.sum(), 3):
        raise DataError(
            "A factor needs three or more items, and as many pairs of them as there are items. A "
            f"pair counts if {FEWEST_PERSONS} persons answered both and their responses vary."
        )
    if linked.all():
        return correlations
    warn(
        f"Left out {listing(sheet.items[~linked])}: the responses do not vary, or too few persons "
        "also answered other items."
    )
    scores, items = sheet.scores[:, linked], sheet.items[linked]
    return _correlations(Sheet.from_matrix(scores, items, sheet.categories, sheet.weights))


def _parallel_analysis(
    correlations: Polychorics, factor: OneFactor, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Shuffling each item among those who answered it keeps the margins and the gaps."""
    sheet = correlations.sheet

    def eigenvalues(by_pair: np.ndarray) -> np.ndarray:
        return np.linalg.eigvalsh(sheet.square(np.nan_to_num(by_pair), 1.0))[::-1]

    persons, items = sheet.person_indices, sheet.item_indices
    keys = [] if sheet.weights is None else [sheet.weights.round(9)]
    person_ranks, item_ranks = rank_persons_and_items(persons, items, sheet.values, keys)
    order = np.argsort(item_ranks[items] * sheet.person_count + person_ranks[persons])
    rows_by_item = np.split(order, np.bincount(item_ranks[items]).cumsum()[:-1])

    def shuffled() -> np.ndarray:
        values = sheet.values.copy()
        for rows in rows_by_item:
            values[rows] = rng.permutation(values[rows])
        return eigenvalues(Polychorics(replace(sheet, values=values)).values)

    # Zeros for the pairs that no booklet holds would look like further dimensions.
    implied = np.outer(factor.loadings, factor.loadings)[sheet.pairs]
    observed = eigenvalues(np.where(np.isnan(correlations.values), implied, correlations.values))
    random = np.array([shuffled() for _ in range(count)])
    return pd.DataFrame(
        {
            "eigenvalue": observed,
            "random_mean": random.mean(axis=0),
            "random_upper": np.quantile(random, 0.95, axis=0, method="weibull"),
        },
        pd.RangeIndex(1, len(observed) + 1, name="component"),
    )
