"""Polychoric correlations in two steps: thresholds from the margins, then each pair's maximum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from irtformula.checks.sheet import FEWEST_PERSONS, Sheet, ratio

_FAR = 9.0
"""Stands for an infinite threshold."""
_LARGEST = 0.999


@dataclass(frozen=True, eq=False)
class Polychorics:
    """Of a sheet whose items skip no category."""

    sheet: Sheet

    @cached_property
    def thresholds(self) -> np.ndarray:
        """By item and step. Steps that an item lacks lie far above."""
        counts = self.sheet.counts
        values = ndtri(counts.cumsum(axis=1)[:, :-1] / counts.cumsum(axis=1)[:, -1:])
        # Owen's formula divides by the thresholds.
        return np.where(values == 0, 1e-9, values.clip(-_FAR, _FAR))

    @cached_property
    def tables(self) -> np.ndarray:
        return self.sheet.crosstabs()

    def _without_zeros(self) -> np.ndarray:
        """The crosstabs, with half a person moved into the empty cell of a 2 x 2 table."""
        tables = self.tables.copy()
        is_binary = self.sheet.counts[:, 2:].sum(axis=1) == 0
        first, second = self.sheet.pairs
        empty = (tables[:, :2, :2] == 0) & _informative(tables)[:, None, None]
        empty &= (is_binary[first] & is_binary[second])[:, None, None]
        crossed = np.array([[1, -1], [-1, 1]])
        direction = np.sign((empty * crossed).sum(axis=(1, 2)))
        tables[:, :2, :2] += 0.5 * direction[:, None, None] * crossed
        return tables

    @cached_property
    def values(self) -> np.ndarray:
        """By pair. NaN where the persons in common are too few, or all agree on an item."""
        rho = np.where(_informative(self.tables), 0.0, np.nan)
        lower, upper = np.full(len(rho), -_LARGEST), np.full(len(rho), _LARGEST)
        active, counts = np.flatnonzero(~np.isnan(rho)), self._without_zeros()
        for _ in range(60):
            if not len(active):
                break
            tables, current = counts[active], rho[active]
            cells, slopes = self._cells(active, current)
            gradient = (tables * slopes / cells).sum(axis=(1, 2))
            information = tables.sum(axis=(1, 2)) * (slopes**2 / cells).sum(axis=(1, 2))
            lower[active] = np.where(gradient > 0, current, lower[active])
            upper[active] = np.where(gradient > 0, upper[active], current)
            # Fisher scoring, but bisection where it would overshoot what is known of the maximum.
            step = gradient / information.clip(1e-300)
            room = np.where(gradient > 0, upper[active], lower[active]) - current
            step = np.where(np.abs(step) < 0.8 * np.abs(room), step, room / 2)
            rho[active] += step
            active = active[np.abs(step) > 1e-5]
        return rho

    @cached_property
    def influences(self) -> np.ndarray:
        """How far one person moves each correlation, by pair and by the two categories.

        This covers the way through the thresholds (Muthen, 1984). A last category stands for a
        missing response.
        """
        rho = np.nan_to_num(self.values)
        cells, slopes = self._cells(slice(None), rho)
        scores = slopes / cells
        weighted = self.tables * scores / cells
        first, second = self.sheet.pairs
        by_first = self._through_thresholds(first, second, rho, weighted)
        by_second = self._through_thresholds(second, first, rho, weighted.swapaxes(1, 2))
        moves = np.pad(scores, ((0, 0), (0, 1), (0, 1))) - by_first[:, :, None] - by_second[:, None]
        information = (self.tables * scores**2).sum(axis=(1, 2)) * ~np.isnan(self.values)
        return np.nan_to_num(ratio(moves, information[:, None, None]))

    @cached_property
    def variances(self) -> np.ndarray:
        """The sampling variance of each correlation, or 0 where there is none."""
        tables = self.sheet.crosstabs(weight_power=2, has_missing_category=True)
        return (tables * self.influences**2).sum(axis=(1, 2))

    def _cells(self, pairs: np.ndarray | slice, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of the cells, and their derivatives in the correlation."""
        first, second = (self.thresholds[items[pairs]] for items in self.sheet.pairs)
        h, k, r = first[:, :, None], second[:, None, :], rho[:, None, None]
        root = np.sqrt(1 - r**2)
        below = np.zeros((len(rho), *[self.sheet.categories + 1] * 2))
        density = np.zeros_like(below)
        below[:, 1:-1, -1], below[:, -1, 1:-1], below[:, -1, -1] = ndtr(first), ndtr(second), 1
        below[:, 1:-1, 1:-1] = (
            (ndtr(h) + ndtr(k) - (h * k < 0)) / 2
            - owens_t(h, (k - r * h) / (h * root))
            - owens_t(k, (h - r * k) / (k * root))
        )
        density[:, 1:-1, 1:-1] = _normal_density(h) * _normal_density((k - r * h) / root) / root
        cells, slopes = (np.diff(np.diff(x, axis=1), axis=2) for x in (below, density))
        return cells.clip(1e-14), slopes

    def _through_thresholds(
        self, own: np.ndarray, other: np.ndarray, rho: np.ndarray, weighted: np.ndarray
    ) -> np.ndarray:
        """What a response to the `own` item takes from the pair's score through its thresholds."""
        h, r = self.thresholds[own], rho[:, None, None]
        edges = np.pad(self.thresholds[other], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        # The normal density at the threshold cancels between these two factors.
        along = np.diff(ndtr((edges[:, None] - r * h[:, :, None]) / np.sqrt(1 - r**2)), axis=2)
        sensitivity = -(np.diff(weighted, axis=1) * along).sum(axis=2) * (h < _FAR)
        size = self.sheet.categories
        is_below = np.arange(size) <= np.arange(size - 1)[:, None]
        moves = sensitivity @ is_below - (sensitivity * ndtr(h)).sum(axis=1, keepdims=True)
        return np.pad(moves / self.sheet.counts.sum(axis=1)[own, None], ((0, 0), (0, 1)))


def without_empty_categories(sheet: Sheet) -> Sheet:
    """Each item recoded to the ranks of the categories that it uses."""
    ranks = (sheet.counts > 0).cumsum(axis=1) - 1
    values = ranks[sheet.item_indices, sheet.values].astype(np.int16)
    return replace(sheet, values=values, categories=int(ranks.max()) + 1)


def _informative(tables: np.ndarray) -> np.ndarray:
    rows, columns = ((tables.sum(axis=axis) > 0).sum(axis=1) for axis in (2, 1))
    return (rows > 1) & (columns > 1) & (tables.sum(axis=(1, 2)) >= FEWEST_PERSONS)


def _normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
