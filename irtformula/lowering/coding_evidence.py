"""Evidence on how new responses are coded: the fit's own rows, and the items' directions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from irtformula.data.joining import Ids
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.item_directions import estimate_directions, sample_persons
from irtformula.lowering.lower import Lowered

DIRECTIONS = "item directions"
"""The memory key under which a bank keeps the result of `compute_item_directions`."""

_MIN_MATCHING_CELLS = 20
_MAX_COMPARED_PERSONS = 200
_MIN_PERSON_COUNT = 10
_MIN_Z = 3.5
_MIN_CORRELATION = 0.15


class Cells(NamedTuple):
    """The person and the item of each new response. The labels are text."""

    persons: Ids
    items: Ids


def compute_item_directions(lowered: Lowered) -> dict[str, int]:
    """By item, 1 or -1 if its fitted responses clearly rise or fall with those to the others."""
    model = lowered.model
    if DIRECTIONS in lowered.memory or "y" not in lowered.frame.columns:
        return lowered.memory.get(DIRECTIONS, {})
    if model.person is None or model.item is None or model.family.scale is Scale.NOMINAL:
        return {}
    frame = sample_persons(model, lowered.frame)
    found = estimate_directions(model, frame, np.ones(frame.size))
    is_clear = (np.abs(found.z_scores) > _MIN_Z) & (np.abs(found.correlations) > _MIN_CORRELATION)
    labels = model.factors[model.item].labels
    return {labels[k]: int(np.sign(found.z_scores[k])) for k in np.flatnonzero(is_clear)}


def find_inverted_items(lowered: Lowered, model: ModelIR, frame: Frame) -> list[str]:
    """The items whose direction in new rows, bound as `model` and `frame`, is not the fit's.

    Candidates found in each half of the persons are tested in the other half, because in a
    homogeneous group some split of the items always looks negatively correlated.
    """
    if model.item is None or len(np.unique(frame.codes[str(model.person)])) < 2 * _MIN_PERSON_COUNT:
        return []
    labels = model.factors[model.item].labels
    signs = _get_signs(lowered, labels)
    if not signs.any():
        return []
    frame = sample_persons(model, frame)
    persons = np.unique(frame.codes[str(model.person)], return_inverse=True)[1]
    items = frame.codes[model.item]

    def find_candidates(rows: np.ndarray) -> np.ndarray:
        return estimate_directions(model, frame.take(rows), signs[items[rows]]).correlations < 0

    halves = [np.flatnonzero(persons % 2 == k) for k in range(2)]
    tests = [
        _correlate_item_sets(persons[x], items[x], frame.columns["y"][x], signs, find_candidates(y))
        for x, y in (halves, halves[::-1])
    ]
    correlation, z = np.mean(tests, axis=0)
    if z * np.sqrt(2) > -_MIN_Z or correlation > -_MIN_CORRELATION:
        return []
    return [labels[k] for k in np.flatnonzero(find_candidates(np.arange(frame.size)))]


def measure_agreement(
    lowered: Lowered, cells: Cells, scores: np.ndarray, is_changed: np.ndarray
) -> int:
    """1 if the changed items rise with the others as in the fit, -1 if they fall, 0 if unclear.

    `is_changed` is a mask by item, and `scores` is NaN for a cell without a response.
    """
    signs = _get_signs(lowered, cells.items.labels)
    persons, items = cells.persons.indices, cells.items.indices
    correlation, z = _correlate_item_sets(persons, items, scores, signs, is_changed)
    return int(np.sign(z)) if abs(z) > _MIN_Z and abs(correlation) > _MIN_CORRELATION else 0


def _get_signs(lowered: Lowered, labels: Iterable[str]) -> np.ndarray:
    directions = compute_item_directions(lowered)
    return np.array([directions.get(label, 0) for label in labels])


def _correlate_item_sets(
    persons: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    signs: np.ndarray,
    is_selected: np.ndarray,
) -> tuple[float, float]:
    """The correlation of the mean scores on the selected and the other items, and Fisher's z.

    It does not depend on the level of the group. `signs` and `is_selected` are by item.
    """
    size, rows = 2 * (persons.max() + 1), np.isfinite(scores) & (signs != 0)[items]
    persons, items, scores = persons[rows], items[rows], scores[rows]
    item_means = np.bincount(items, scores) / np.bincount(items).clip(1)
    groups = 2 * persons + is_selected[items]
    sums = np.bincount(groups, signs[items] * (scores - item_means[items]), size).reshape(-1, 2)
    counts = np.bincount(groups, minlength=size).reshape(-1, 2)
    means = (sums / counts.clip(1))[counts.all(axis=1)]
    if len(means) < _MIN_PERSON_COUNT or (np.ptp(means, axis=0) < 1e-9).any():
        return 0.0, 0.0
    correlation = float(np.corrcoef(means.T)[0, 1].clip(-0.999, 0.999))
    return correlation, float(np.arctanh(correlation) * np.sqrt(len(means) - 3))


def lookup_fitted_scores(lowered: Lowered, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Some cells whose person and item are in the fit, and their fitted `y`, or NaN if none."""
    model, frame = lowered.model, lowered.frame
    if model.person is None or model.item is None or "y" not in frame.columns:
        return np.zeros(0, dtype=int), np.zeros(0)
    persons, items = (
        pd.Index(model.factors[name].labels, dtype=object).get_indexer(ids.labels)
        for name, ids in zip((model.person, model.item), cells, strict=True)
    )
    persons[np.flatnonzero(persons >= 0)[_MAX_COMPARED_PERSONS:]] = -1
    item_count = len(model.factors[model.item].labels)
    rows = np.flatnonzero(np.isin(frame.codes[model.person], persons))
    keys = frame.codes[model.person][rows].astype(np.int64) * item_count
    fitted = pd.Series(frame.columns["y"][rows], keys + frame.codes[model.item][rows])
    shared = np.flatnonzero(
        (persons >= 0)[cells.persons.indices] & (items >= 0)[cells.items.indices]
    )
    new_keys = persons[cells.persons.indices[shared]] * item_count
    new_keys += items[cells.items.indices[shared]]
    is_unique = ~np.isin(new_keys, fitted.index[fitted.index.duplicated()])
    fitted = fitted[~fitted.index.duplicated()]
    return shared[is_unique], fitted.reindex(new_keys[is_unique]).to_numpy()


def matches_fitted_scores(scores: np.ndarray, fitted: np.ndarray) -> bool:
    """Whether the scores are the fitted ones, in too many cells for chance."""
    is_enough = np.isfinite(fitted).sum() >= _MIN_MATCHING_CELLS
    return bool(is_enough and np.array_equal(scores, fitted, equal_nan=True))


def find_mirrored_items(lowered: Lowered, cells: Cells, scores: np.ndarray) -> list[str]:
    """If the new scores are the fit's own with some items reversed, those items."""
    shared, fitted = lookup_fitted_scores(lowered, cells)
    is_known = np.isfinite(fitted) & np.isfinite(scores[shared])
    items, fitted = cells.items.indices[shared][is_known], fitted[is_known]
    scores, top = scores[shared][is_known], len(lowered.model.categories) - 1
    # Each item's first cell only decides between the two readings, and is no evidence.
    if top < 1 or len(items) - len(np.unique(items)) < _MIN_MATCHING_CELLS:
        return []
    is_changed, is_not_mirrored = (
        np.bincount(items, x) > 0 for x in (scores != fitted, scores != top - fitted)
    )
    if (is_changed & is_not_mirrored).any():
        return []
    return list(cells.items.labels[np.flatnonzero(is_changed)])
