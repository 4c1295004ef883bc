"""The abilities of the persons in a fit."""

import numpy as np
import pandas as pd

from irtformula.errors import ResultError
from irtformula.measure.abilities import theta_pieces
from irtformula.measure.metric import Metric, is_bank, is_estimate, metric_of, require_fit
from irtformula.measure.responses import Sheet, read_responses
from irtformula.measure.roster import list_persons
from irtformula.measure.scoring import describe_prior, score_sheet, warn_of_nonrespondents
from irtformula.measure.tables import describe_draws, trait_columns
from irtformula.result import Fit

_NODES_PER_TRAIT = 7
_MAX_ROW_NODE_COUNT = 2_000_000
"""Responses times quadrature nodes at which scoring several traits takes a few seconds."""


def persons(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """The `theta` of each person of the fitted table, with a column per trait if there are several.

    Theta holds the person's effect, groups and covariates. It is the posterior mean given the
    other parameters, averaged over their draws. Where several effects per person make that slow,
    it is the mean of the draws of all persons with the same data. Either way, equal responses and
    covariates give equal scores. A person without responses has the prior, or NaN if a covariate
    is missing.
    """
    require_fit(fit)
    if is_bank(fit):
        raise ResultError("An item bank holds no persons. Use score(bank, responses).")
    sheet = read_responses(fit)
    table = _summarize_persons(fit, sheet, prob)
    warn_of_nonrespondents(sheet, "their prior")
    return table


def summarize_respondents(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """The rows of `persons` for `metric.persons`, who have responses."""
    table = _summarize_persons(fit, read_responses(fit), prob)
    return table.iloc[list_persons(metric_of(fit))[1]]


def _summarize_persons(fit: Fit, sheet: Sheet, prob: float) -> pd.DataFrame:
    metric, settings = metric_of(fit), fit.record.settings
    # Given parameters and prior draws are not conditional on the responses, and are reported as is.
    is_posterior = bool(settings) and not settings.get("prior_only")
    if is_estimate(fit) or (is_posterior and _is_cheap_to_integrate(metric)):
        return score_sheet(fit, sheet, "eap", prob).drop(columns="responses")
    fitted = np.hstack([describe_draws(theta, prob) for theta in theta_pieces(fit, fit.values)])
    summary = describe_prior(fit, sheet, prob)
    summary[:, list_persons(metric)[1]] = _pool_patterns(metric, fitted) if is_posterior else fitted
    return pd.DataFrame(trait_columns(metric.columns(), summary), sheet.index)


def _is_cheap_to_integrate(metric: Metric) -> bool:
    latents, row_count = metric.latents, metric.lowered.frame.size
    is_small = row_count * _NODES_PER_TRAIT**latents.size <= _MAX_ROW_NODE_COUNT
    return not latents.inner and (latents.size == 1 or is_small)


def _pool_patterns(metric: Metric, summary: np.ndarray) -> np.ndarray:
    """Pool the summaries, shape (4, persons, traits), of persons with equal rows in the data.

    Such persons have the same posterior, so their draws are one sample from it.
    """
    lowered = metric.lowered
    ignored = [metric.person, lowered.source.person_weights]
    rows = lowered.data.iloc[lowered.rows].drop(columns=ignored, errors="ignore")
    hashes = np.zeros(summary.shape[1], dtype=np.uint64)
    persons = pd.factorize(lowered.frame.codes[metric.person])[0]
    # Hashing again keeps the sum of the rows' hashes from being linear in their columns.
    row_hashes = pd.util.hash_array(pd.util.hash_pandas_object(rows, index=False).to_numpy())
    np.add.at(hashes, persons, row_hashes)
    mean, sd, lower, upper = summary

    def average(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(hashes).transform("mean").to_numpy()

    pooled_mean = average(mean)
    pooled_sd = np.sqrt(average(sd**2 + (mean - pooled_mean) ** 2))
    return np.stack([pooled_mean, pooled_sd, average(lower), average(upper)])
