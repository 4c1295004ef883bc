"""Effect sizes and impact, from the estimates of a two-group model."""

import numpy as np

from irtformula.checks.dif_estimation import Comparison
from irtformula.checks.dif_model import (
    CURVATURE,
    BinnedCurves,
    GroupLikelihood,
    apply_parameters,
)
from irtformula.checks.dif_population import Population
from irtformula.checks.panel import mean_and_variance
from irtformula.checks.points import standardize_antithetic
from irtformula.measure.metric import Metric
from irtformula.measure.tables import named_columns, summary_columns
from irtformula.posterior.summary import describe_normal

_DRAW_COUNT = 400
"""Of an item's DIF parameters, for the effects on the score scale."""
_DIFFERENCE_STEP = 1e-5


def summarize_effects(
    comparison: Comparison,
    reference: GroupLikelihood,
    focal: GroupLikelihood,
    prob: float,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return the columns of the DIF table, with NaN for the items that a group lacks."""
    tests, groups = comparison.tests, (reference, focal)
    binned = [x.bin_curves(y) for x, y in zip(groups, comparison.parameters, strict=True)]
    by_item = [x.unpack_items(y) for x, y in zip(groups, comparison.parameters, strict=True)]
    midpoint, indices = (by_item[0] + by_item[1]) / 2, comparison.design.dif_indices
    # From an item's DIF parameters to the differences in its offsets and its slope.
    expansion = 1.0 * ((indices - indices[:, :1])[..., None] == np.arange(tests.estimates.shape[1]))
    estimates = (expansion @ tests.estimates[..., None])[..., 0]
    roots = expansion @ _compute_symmetric_roots(tests.covariances)
    contrasts = {
        "uniform": _compute_uniform_contrast(binned, midpoint),
        "nonuniform": np.broadcast_to(np.eye(indices.shape[1])[-1], indices.shape),
    }
    columns: dict[str, np.ndarray] = {}
    for name, contrast in contrasts.items():
        mean = (contrast * estimates).sum(axis=1)
        sd = np.linalg.norm(np.einsum("jk,jkl->jl", contrast, roots), axis=1)
        sd[np.isnan(mean)] = np.nan
        columns |= named_columns(name, describe_normal(mean, sd, prob))
    weights = binned[1].weights / binned[1].weights.sum(axis=0).clip(1e-300)
    baseline = _compute_moments(binned[1], by_item[0])[0]
    normal = standardize_antithetic(rng.normal(size=(_DRAW_COUNT // 2, roots.shape[2])))
    signed, absolute = np.empty((2, _DRAW_COUNT, len(estimates)))
    for index, draw in enumerate(normal):
        difference = np.pad(estimates + roots @ draw, ((0, 0), (0, 1)))
        gains = weights * (_compute_moments(binned[1], by_item[0] + difference)[0] - baseline)
        signed[index], absolute[index] = gains.sum(axis=0), np.abs(gains).sum(axis=0)
    columns |= summary_columns("score_difference", signed, prob)
    columns |= summary_columns("absolute_difference", absolute, prob)
    return columns | {
        "anchor": comparison.anchors,
        "chi_square": tests.chi_squares,
        "df": tests.df,
        "p": tests.p_values,
    }


def compute_impact(
    comparison: Comparison, population: Population, metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    """Return each trait's standardised mean difference and sd ratio, and their standard errors."""
    abilities = [trait.ability for trait in metric.traits]

    def compute_contrasts(parameters: np.ndarray) -> np.ndarray:
        (mean, sd), (focal_mean, focal_sd) = map(
            population.compute_moments, np.split(parameters, 2)
        )
        return np.ravel(np.array([focal_mean - mean, focal_sd])[:, abilities] / sd[abilities], "F")

    parameters = comparison.populations.ravel()
    values, steps = compute_contrasts(parameters), _DIFFERENCE_STEP * np.eye(len(parameters))
    slopes = (
        np.array([compute_contrasts(parameters + x) - values for x in steps]) / _DIFFERENCE_STEP
    )
    variances = np.einsum("ik,ij,jk->k", slopes, comparison.population_covariance, slopes)
    return values, np.sqrt(variances.clip(0))


def _compute_moments(binned: BinnedCurves, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of the item score, by bin and item."""
    return mean_and_variance(
        apply_parameters(binned.curves, binned.terms, parameters).probabilities
    )


def _compute_uniform_contrast(binned: list[BinnedCurves], parameters: np.ndarray) -> np.ndarray:
    """Return the log odds per score point that each offset and the slope amount to, by item.

    A change of d in the log odds of every pair of adjacent categories changes the expected score
    by d times its variance. Both are summed over the respondents of both groups.
    """
    gains, variance = np.zeros(parameters[:, :CURVATURE].shape), np.zeros(len(parameters))
    steps = _DIFFERENCE_STEP * np.eye(parameters.shape[1])[:CURVATURE]
    for group in binned:
        variance += (group.weights * _compute_moments(group, parameters)[1]).sum(axis=0)
        for gain, step in zip(gains.T, steps, strict=True):
            upper, lower = (_compute_moments(group, parameters + x)[0] for x in (step, -step))
            gain += (group.weights * (upper - lower)).sum(axis=0) / (2 * _DIFFERENCE_STEP)
    # Where the score has no variance, the mean of the offsets is reported.
    gains[:, :-1] += 1e-6 / (gains.shape[1] - 1)
    return gains / (variance[:, None] + 1e-6)


def _compute_symmetric_roots(covariances: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariances)
    return np.asarray(vectors * np.sqrt(values.clip(0))[:, None] @ vectors.swapaxes(1, 2))
