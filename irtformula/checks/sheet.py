"""Scored responses as a matrix of persons by items, and the counts that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.composing import compose
from irtformula.data.identity import find_id_columns, has_id_name
from irtformula.data.joining import keyed_table
from irtformula.data.levels import as_levels, tidy
from irtformula.data.ranges import select_columns
from irtformula.data.responses import category_positions, declared_categories, ordinal_categories
from irtformula.data.tables import require_column
from irtformula.errors import DataError, Remedy, listing
from irtformula.ir.frame import first_rows
from irtformula.lowering.person_weights import normalize_person_weights
from irtformula.measure.layout import as_index

MISSING = -1
MAX_CELL_COUNT = 100_000_000
FEWEST_PERSONS = 10
"""A pair of items with fewer persons in common has no correlation."""
_NAME = "table of responses"
_MAX_ITEM_LEVELS = 15
"""Beside items with far fewer levels, a column with more is a covariate or a total."""
_MIN_ROWS_TO_COMPARE_RANGES = 20


@dataclass(frozen=True, eq=False)
class Sheet:
    """Distinct responses in coordinate format. Every person and every item has at least one."""

    person_indices: np.ndarray
    item_indices: np.ndarray
    values: np.ndarray
    """Each response's position on the scale, from 0."""
    items: pd.Index
    categories: int
    weights: np.ndarray | None = None
    """Each person's sampling weight: positive, with mean 1."""

    @classmethod
    def from_matrix(
        cls, scores: np.ndarray, items: pd.Index, categories: int, weights: np.ndarray | None
    ) -> Sheet:
        """Build a sheet from persons by items, dropping the persons who have only `MISSING`."""
        has_responses = (scores != MISSING).any(axis=1)
        scores = scores[has_responses]
        persons, item_indices = np.nonzero(scores != MISSING)
        if weights is not None:
            weights = weights[has_responses] / weights[has_responses].mean()
        return cls(persons, item_indices, scores[persons, item_indices], items, categories, weights)

    @cached_property
    def person_count(self) -> int:
        return int(self.person_indices.max()) + 1

    @cached_property
    def response_weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self.person_indices]

    @cached_property
    def scores(self) -> np.ndarray:
        """Persons by items, with `MISSING` where there is no response."""
        shape = (self.person_count, len(self.items))
        if shape[0] * shape[1] > MAX_CELL_COUNT:
            raise DataError(
                f"This check is limited to {MAX_CELL_COUNT:,} persons times items; got "
                f"{shape[0]:,} x {shape[1]:,}. Select fewer items or persons."
            )
        scores = np.full(shape, MISSING, dtype=np.int16)
        scores[self.person_indices, self.item_indices] = self.values
        return scores

    @cached_property
    def answered(self) -> np.ndarray:
        return self.scores != MISSING

    @cached_property
    def counts(self) -> np.ndarray:
        """Weighted, by item and category."""
        cells, size = self.item_indices * self.categories + self.values, self.categories
        return np.bincount(cells, self.response_weights, len(self.items) * size).reshape(-1, size)

    @cached_property
    def means(self) -> np.ndarray:
        return ratio(self.counts @ np.arange(self.categories), self.counts.sum(axis=1))

    @cached_property
    def sds(self) -> np.ndarray:
        squares = np.square(np.arange(self.categories) - self.means[:, None])
        totals = self.counts.sum(axis=1)
        # Bessel's correction for sampling weights, which is 1 without them.
        correction = 1 if self.weights is None else self.sum_by_item(self.response_weights) / totals
        return np.sqrt(ratio((self.counts * squares).sum(axis=1), totals - correction))

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """The first and the second item of every pair. The caller limits the number of items."""
        return np.triu_indices(len(self.items), 1)

    def sum_by_item(self, values: Any) -> np.ndarray:
        """Return the weighted sums of a value for each response."""
        weighted = values if self.weights is None else values * self.response_weights
        return np.bincount(self.item_indices, weighted, len(self.items))

    def crosstabs(self, weight_power: int = 1, has_missing_category: bool = False) -> np.ndarray:
        """Sums of `weights ** weight_power` by pair, first item's category and second item's.

        With `has_missing_category`, a last category holds the persons without a response.
        """
        size, (first, second) = self.categories + has_missing_category, self.pairs
        roots = np.ones(self.person_count) if self.weights is None else self.weights
        roots = (roots[:, None] ** (weight_power / 2)).astype(np.float32)
        codes = [*range(self.categories), MISSING][:size]
        chose = [(self.scores == code) * roots for code in codes]
        tables = np.empty((len(first), size, size))
        for row, column in zip(*np.triu_indices(size), strict=True):
            both = chose[row].T @ chose[column]
            tables[:, row, column], tables[:, column, row] = (
                both[first, second],
                both[second, first],
            )
        return tables

    def square(self, by_pair: np.ndarray, diagonal: float = 0.0) -> np.ndarray:
        """A value for each pair, as a symmetric matrix."""
        matrix = np.diag(np.full(len(self.items), diagonal))
        matrix[self.pairs] = matrix[self.pairs[::-1]] = by_pair
        return matrix

    def compute_rest_scores(self) -> np.ndarray:
        """By response, the person's total on the other items, or NaN if there are none.

        An incomplete total is equated to a complete one.
        """
        sds, items = np.nan_to_num(self.sds), self.item_indices
        standing = rest_standing(self.values - self.means[items], sds[items], self.person_indices)
        # Rounding keeps equal totals equal.
        return (standing * (sds.sum() - sds)[items] + (self.means.sum() - self.means)[items]).round(
            6
        )


def rest_standing(excess: np.ndarray, spread: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """By response: the person's other scores less their items' means, over their items' sds.

    Unlike a sum or a mean, it does not favour persons who were given more or easier items.
    """
    others, scale = (np.bincount(persons, x)[persons] - x for x in (excess, spread))
    return ratio(others, scale)


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """A quotient, with NaN where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def read_sheet(
    responses: Any,
    person: str,
    item: str,
    response: str,
    items: str | Iterable[Any] | None,
    categories: Sequence[Any] | None,
    person_weights: str | None = None,
) -> Sheet:
    """From a long table, or a wide one whose other columns than id and weight are the items."""
    table = keyed_table(responses, [person, item], _NAME)
    if not isinstance(person_weights, str | None):
        raise DataError(
            f"person_weights must be a column name; got {type(person_weights).__name__}."
        )
    kept = [] if person_weights is None else [person_weights]
    for name in kept:
        require_column(table, name, _NAME)
    if item in table or response in table:
        if items is not None:
            raise DataError("items= picks columns of a wide table. Filter a long table's rows.")
        return _from_long(table, person, item, response, categories, person_weights)
    names = _find_item_columns(table, person, kept) if items is None else items
    try:
        # No result is by person, so unused id columns need no warning.
        unused = set(table.columns) - {person, *kept, *select_columns(names, list(table), "items")}
        if person == "person":
            table = table.drop(columns=list(unused))
        table = compose(table, names, person=person, item=item, response=response, keep=kept)
        return _from_long(table, person, item, response, categories, person_weights)
    except DataError as error:
        if items is not None:
            raise
        raise DataError(
            f"{error.cause} The table was read as wide, with every column but '{person}' as an "
            "item. Name the id column with person= and the items with items=, or a long table's "
            "columns with item= and response=.",
            *(x for x in error.remedies if x.parameter in ("person", "categories")),
        ) from None


def _find_item_columns(table: pd.DataFrame, person: str, excluded: list[str]) -> list[str]:
    """The columns of a wide table, less its ids. Refuses one that can be neither."""
    columns = table.drop(columns=[person, *excluded], errors="ignore")
    level_counts = columns.nunique()
    ids = [
        name
        for name in find_id_columns(columns)
        if has_id_name(name) or level_counts[name] > 2 * level_counts.median()
    ]
    names = [name for name in columns if name not in ids]
    invalid = [name for name in ids if level_counts[name] < columns[name].count()]
    numbers = columns[names].select_dtypes("number")
    if len(table) >= _MIN_ROWS_TO_COMPARE_RANGES and not numbers.empty:
        invalid += list(numbers.columns[(numbers.min() > numbers.max().median()).fillna(False)])
        max_level_count = max(_MAX_ITEM_LEVELS, 3 * level_counts[names].median())
        is_whole = (numbers.fillna(0) % 1 == 0).all()
        invalid += [x for x in numbers if is_whole[x] and level_counts[x] > max_level_count]
        invalid = list(dict.fromkeys([*invalid, *_find_total_columns(numbers)]))
    if invalid:
        raise DataError(
            f"The columns {listing(invalid)} hold repeated ids, a total score, or values beyond "
            "the scale of the other columns, so they are probably no items.",
            Remedy("items", [name for name in names if name not in invalid]),
        )
    return names


def _find_total_columns(numbers: pd.DataFrame) -> list[str]:
    """Return the column that is the sum of all the others, if there is one."""
    maxima = numbers.max().dropna()
    if len(maxima) < 3 or (maxima == maxima.max()).sum() > 1:
        return []
    name = maxima.idxmax()
    return [name] if (2 * numbers[name].fillna(0) == numbers.sum(axis=1)).all() else []


def _from_long(
    table: pd.DataFrame,
    person: str,
    item: str,
    response: str,
    categories: Sequence[Any] | None,
    person_weights: str | None,
) -> Sheet:
    for column in (person, item, response):
        require_column(table, column, _NAME)
    table = table[table[[person, item, response]].notna().all(axis=1)]
    if table.empty:
        raise DataError(f"No row has a value in each of {listing([person, item, response])}.")
    answers = tidy(table[response])
    scale = ordinal_categories(answers) if categories is None else declared_categories(categories)
    row_weights = None
    if person_weights is not None:
        persons, ids = pd.factorize(table[person])
        row_weights = normalize_person_weights(tidy(table[person_weights]), persons, list(ids))[
            persons
        ]
        table, answers, row_weights = (x[row_weights > 0] for x in (table, answers, row_weights))
    persons, (codes, labels) = pd.factorize(table[person])[0], as_levels(table[item])
    used = np.bincount(codes, minlength=len(labels)) > 0
    values = category_positions(answers, scale).astype(np.int16)
    if not pd.Index(persons * len(labels) + codes).is_unique:
        first = table[table.duplicated([person, item])].iloc[0]
        raise DataError(
            f"Person '{first[person]}' answers item '{first[item]}' more than once. Keep one "
            "response for each person and item, or give each occasion its own person id."
        )
    if used.sum() < 2:
        raise DataError(f"This check needs two or more items, but '{item}' holds only one.")
    names = as_index(table[item].iloc[first_rows(codes, len(labels))[used]], "item")
    weights = None
    if row_weights is not None:
        weights = row_weights[first_rows(persons, persons.max() + 1)]
        weights = weights / weights.mean()
    return Sheet(persons, (used.cumsum() - 1)[codes], values, names, len(scale), weights)
