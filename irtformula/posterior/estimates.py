"""What a maximum likelihood fit reports in place of a posterior."""

import math

import numpy as np
import pandas as pd

from irtformula.errors import ResultError
from irtformula.ir.model import Draws, ModelIR
from irtformula.posterior.priors import named_priors
from irtformula.posterior.record import Record
from irtformula.posterior.summary import describe_normal

MAXIMUM_LIKELIHOOD = "maximum likelihood"
_STEP = 1e-4
"""Of the delta method's differences, in standard errors."""
_MAX_LIMIT_CHANGE = 1e-3
"""A quantity that changes by more on a step towards the likelihood's limit has no estimate."""
_NEGLIGIBLE_FRACTION = 1e-4
"""Of a standard error: a smaller change on that step is rounding error."""
_MIN_ERROR = 1e-6


def criteria(record: Record) -> dict[str, float]:
    """The log likelihood, the number of free parameters, AIC and BIC.

    With sampling weights the penalties count the trace of the sandwich's design effects, since
    weighting increases the overfit of a pseudo log likelihood by that much.
    """
    if record.method != MAXIMUM_LIKELIHOOD:
        raise ResultError(
            "Only a fit from model.maximize() has a log_likelihood, aic and bic. For a posterior "
            "use irtformula.loo(fit), or fit.log_lik() for each draw and response."
        )
    peak, count = record.facts["log_likelihood"], record.facts["parameters"]
    penalty = record.facts.get("effective_parameters", count)
    return {
        "log_likelihood": peak,
        "parameters": count,
        "aic": 2 * penalty - 2 * peak,
        "bic": math.log(record.facts["persons"]) * penalty - 2 * peak,
    }


def with_standard_errors(
    summary: pd.DataFrame, model: ModelIR, record: Record, prob: float
) -> pd.DataFrame:
    """Fill in `sd` and a Wald interval, cut at each parameter's bounds.

    `mean` becomes NaN for a parameter without a finite, unique estimate.
    """
    if record.limits is not None:
        steps = record.limits.iloc[-1].reindex(summary.index, fill_value=0.0)
        summary = summary.assign(mean=summary["mean"].where(steps.abs() <= _MAX_LIMIT_CHANGE))
    errors = pd.Series(record.facts["standard_errors"], dtype=float).reindex(summary.index)
    bounds = {name: (prior.lower, prior.upper) for name, prior in named_priors(model).items()}
    least, most = np.array([bounds.get(name, (-np.inf, np.inf)) for name in summary.index]).T
    ends = describe_normal(summary["mean"].to_numpy(), errors.to_numpy(), prob)[2:]
    lower, upper = ends.clip(least, most)
    return summary.assign(sd=errors, lower=lower, upper=upper)


def nudged(model: ModelIR, estimates: Draws, record: Record) -> Draws:
    """The estimates, a small step from them along each row of the deviations, and two probes.

    The first probe is NaN in the parameters without a standard error, and the second is a step
    towards the limit in which they lie. `by_delta_method` summarises any function of these draws.
    """
    steps = {}
    for vector, values in estimates.items():
        names = model.names(vector)
        # A file from release 0.1.0 has no deviations, so its errors are unknown.
        known = pd.DataFrame(index=[0]) if record.deviations is None else record.deviations
        deviations = known.reindex(columns=names).to_numpy(float)
        has_no_error, limit_step = np.isnan(deviations).any(axis=0), np.zeros(len(names))
        if record.limits is not None:
            limits = record.limits.reindex(columns=names).to_numpy(float)
            deviations = np.where(has_no_error, limits[:-1], deviations)
            limit_step = np.where(has_no_error, limits[-1], 0)
        offsets = np.vstack([_STEP * deviations, np.where(has_no_error, np.nan, 0), limit_step])
        steps[vector] = np.concatenate(
            [values, values + offsets.reshape(len(offsets), *values.shape[1:])]
        )
    return steps


@np.errstate(all="ignore")
def by_delta_method(values: np.ndarray, prob: float) -> np.ndarray:
    """As `describe`, from a quantity's values under the `nudged` draws.

    A quantity may involve parameters without a standard error and still have one, as the difference
    of two diverging coefficients does. It has none if the step towards the limit changes it, or if
    it is itself at a limit or bound; and no estimate if that change is large.
    """
    estimate = values[0]
    errors = np.linalg.norm(values[1:-2] - estimate, axis=0) / _STEP
    is_involved, change = np.isnan(values[-2]), np.abs(values[-1] - estimate)
    is_stable = change <= _NEGLIGIBLE_FRACTION * errors
    has_error = ~is_involved | (is_stable & (errors > _MIN_ERROR))
    estimate = np.where(is_involved & ~is_stable & (change > _MAX_LIMIT_CHANGE), np.nan, estimate)
    return describe_normal(
        estimate, np.where(has_error & ~np.isnan(estimate), errors, np.nan), prob
    )


def headline(record: Record) -> str:
    if "effective_parameters" in record.facts:
        return (
            "weighted maximum likelihood with sandwich standard errors, {parameters:,} parameters;"
            "\npseudo log likelihood {log_likelihood:.2f}, design-based AIC {aic:.1f} and "
            "BIC {bic:.1f}"
        ).format(**criteria(record))
    return (
        "maximum likelihood, {parameters:,} parameters; log likelihood "
        "{log_likelihood:.2f}, AIC {aic:.1f}, BIC {bic:.1f}"
    ).format(**criteria(record))
