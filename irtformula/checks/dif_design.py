"""The parameters of a two-group model, and their linear map to each group's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from irtformula.checks.dif_model import CURVATURE, SLOPE, GroupLikelihood

# Prior sds. They are weak, but keep the estimates finite where a whole group passed an item.
_COMMON_OFFSET_SD, _COMMON_SLOPE_SD, _CURVATURE_SD = 3.0, 1.5, 1.0
_DIF_OFFSET_SD, _DIF_SLOPE_SD = 2.0, 1.0
_IMPACT_SD = 3.0
_MIN_EXPECTED_COUNT = 3
"""In the smaller group, for the steps on either side of a category to have separate DIF."""


@dataclass(frozen=True)
class Design:
    """The vector holds the common item parameters, the impact, and then the DIF parameters.

    The common parameters are the groups' size-weighted mean, and the others are focal less
    reference. Swapping the groups therefore only changes signs.
    """

    matrices: tuple[sparse.csr_array, sparse.csr_array]
    """From the vector to the reference group's parameters, and to the focal group's."""
    prior_precisions: np.ndarray
    curvature_indices: np.ndarray
    impact: slice
    dif: slice
    dif_indices: np.ndarray
    """Into `vector[dif]`, for each item's offsets and slope; -1 where there is no parameter.
    Steps that are constrained to the same DIF have the same index."""
    dif_items: np.ndarray
    """The item of each DIF parameter."""

    @property
    def size(self) -> int:
        return len(self.prior_precisions)

    def get_free_indices(self, anchors: np.ndarray, has_curvature: bool) -> np.ndarray:
        is_free = np.ones(self.size, dtype=bool)
        is_free[self.curvature_indices] = has_curvature
        is_free[self.dif] = ~anchors[self.dif_items]
        return np.flatnonzero(is_free)


def count_parameters(step_counts: np.ndarray) -> int:
    """Return an upper bound of the number of item parameters of a two-group model."""
    return int((2 * step_counts + 3).sum())


def build_design(reference: GroupLikelihood, focal: GroupLikelihood) -> Design:
    counts = np.stack([reference.category_counts, focal.category_counts])
    totals, pooled = counts.sum(axis=2, keepdims=True), counts.sum(axis=0)
    is_answered = totals[..., 0] > 0
    # A category that is empty in a group would let its two thresholds cross in that group.
    expected = pooled * totals.min(axis=0) / totals.sum(axis=0).clip(1)
    is_separate = _separate_steps(expected, _MIN_EXPECTED_COUNT) & counts.all(axis=0)[:, 1:-1]
    common = _number_parameters(_separate_steps(pooled, 1), is_answered.any(axis=0), 2)
    dif = _number_parameters(is_separate, is_answered.all(axis=0), 1)
    population_size = reference.population.size
    impact = slice(int(common.max()) + 1, int(common.max()) + 1 + population_size)
    size = impact.stop + int(dif.max()) + 1
    group_indices = reference.item_indices

    def build_matrix(rows: np.ndarray, columns: np.ndarray, start: int = 0) -> sparse.csr_array:
        is_used = (rows >= 0) & (columns >= 0)
        entries = np.ones(is_used.sum()), (rows[is_used], start + columns[is_used])
        return sparse.csr_array(entries, (reference.size, size))

    shared, population = build_matrix(group_indices, common), np.arange(population_size)
    difference = build_matrix(group_indices[:, :CURVATURE], dif, impact.stop)
    difference += build_matrix(
        reference.item_parameter_count + population, population, impact.start
    )
    focal_proportion = focal.effective_size / (focal.effective_size + reference.effective_size)
    sds, compared = np.full(size, _COMMON_OFFSET_SD), np.flatnonzero(dif[:, 0] >= 0)
    slopes, curvatures = common[common[:, 0] >= 0, SLOPE:].T
    sds[slopes], sds[curvatures] = _COMMON_SLOPE_SD, _CURVATURE_SD
    sds[impact], sds[impact.stop :] = _IMPACT_SD, _DIF_OFFSET_SD
    sds[impact.stop + dif[compared, -1]] = _DIF_SLOPE_SD
    return Design(
        (shared - focal_proportion * difference, shared + (1 - focal_proportion) * difference),
        sds**-2,
        curvatures,
        impact,
        slice(impact.stop, size),
        dif,
        np.repeat(compared, dif[compared, -1] - dif[compared, 0] + 1),
    )


def _separate_steps(counts: np.ndarray, min_count: float) -> np.ndarray:
    """Return whether each inner category, and each tail beyond it, has `min_count` responses."""
    below = counts.cumsum(axis=1)[:, :-2]
    above = counts[:, ::-1].cumsum(axis=1)[:, -3::-1] if counts.shape[1] > 2 else below
    return np.asarray(np.minimum(np.minimum(below, above), counts[:, 1:-1]) >= min_count)


def _number_parameters(
    is_separate: np.ndarray, is_included: np.ndarray, term_count: int
) -> np.ndarray:
    """Return consecutive indices for the steps and terms of included items, and otherwise -1."""
    is_new = np.pad(is_separate, ((0, 0), (1, term_count)), constant_values=True)
    is_new &= is_included[:, None]
    return np.where(is_included[:, None], is_new.cumsum().reshape(is_new.shape) - 1, -1)
