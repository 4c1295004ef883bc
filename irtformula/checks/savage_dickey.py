"""Bayes factors for one parameter's value, from the prior and posterior density there."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
from scipy import optimize, stats

from irtformula.checks.pointwise import require_posterior
from irtformula.checks.prior_density import Marginal, locate, prior_of
from irtformula.data.tables import as_list, warn
from irtformula.errors import ResultError, listing
from irtformula.result import Fit

_LEAST_NEARBY = 20
"""The draws within two bandwidths of the value that a density estimate needs."""


def bayes_factor(fit: Fit, parameters: str | Sequence[str], value: float = 0.0) -> pd.DataFrame:
    """Savage-Dickey Bayes factors for each of these parameters against its being `value`.

    `bf10` above 1 favours a free parameter, and `bf01`, its inverse, the fixed value. Both depend
    on the parameter's prior however much data there is. Where too few draws lie near the value,
    `reliable` is false and the figure comes from a normal curve: read its direction only.
    """
    require_posterior(fit, "bayes_factor")
    if fit.lowered.frame.has_person_weights:
        raise ResultError(
            "A Bayes factor needs a likelihood, and a fit with person weights has only a "
            "pseudo-likelihood. Compare the models by cross-validation."
        )
    names = as_list(parameters)
    if not names or not all(isinstance(name, str) for name in names):
        raise ResultError(
            "bayes_factor takes a fit and parameter names, as in bayes_factor(fit, 'b_age'). To "
            "weigh two fits against each other, use compare()."
        )
    if not isinstance(value, Real) or not np.isfinite(value):
        raise ResultError(f"value is one number, not {value!r}.")
    table = pd.DataFrame([_row(fit, x, value) for x in names], pd.Index(names, name="parameter"))
    priors = fit.priors.set_index("parameter")["source"]
    if defaults := [name for name in names if priors.get(name, "user") != "user"]:
        warn(
            f"The default prior of {listing(defaults, 4)} is wide, which favours the fixed value. "
            "For a Bayes factor, state a prior that holds the effects you find plausible."
        )
    return table


def _row(fit: Fit, name: str, value: float) -> dict[str, object]:
    prior = prior_of(fit.ir, name)
    if prior is None:
        raise ResultError(
            f"'{name}' has a flat or constant prior, and a Bayes factor needs a proper one. Fit "
            "again with a prior such as normal(0, 1)."
        )
    if isinstance(prior, Marginal):
        bounds, stated = (prior.lower, prior.upper), str(prior.prior)
        before, is_known = float(prior.density(value)), True
    else:
        bounds, stated = (-np.inf, np.inf), "implied by others"
        before, is_known = _density_at(prior, value, *bounds)
    if not 0 < before < np.inf:
        raise ResultError(
            f"The prior of '{name}' has density {before:g} at {value:g}, so no ratio can be taken "
            "there. Choose another value or prior."
        )
    vector, place = locate(fit.ir, name)
    after, is_seen = _density_at(fit.values[vector][:, place], value, *bounds)
    return {
        "value": value,
        "bf10": before / after if after else np.inf,
        "bf01": after / before,
        "prior_density": before,
        "posterior_density": after,
        "reliable": is_known and is_seen,
        "prior": stated,
    }


def _density_at(draws: np.ndarray, value: float, lower: float, upper: float) -> tuple[float, bool]:
    """The density, and whether enough draws lie near the value to tell.

    The log density is taken as linear under a normal kernel (Loader, 1996). A plain kernel estimate
    is too high in the tails and too low at a bound, which is where Bayes factors are taken.
    """
    spread = min(draws.std(), stats.iqr(draws) / 1.349)
    if not spread > 0:
        raise ResultError("The draws do not vary, so they have no density. Check convergence.")
    width = 0.9 * spread * len(draws) ** -0.2
    distances = (draws - value) / width
    if (np.abs(distances) < 2).sum() < _LEAST_NEARBY:
        return float(stats.norm.pdf(value, draws.mean(), draws.std())), False
    weights, ends = stats.norm.pdf(distances), (np.array([lower, upper]) - value) / width
    mean = weights @ distances / weights.sum()
    slope = optimize.brentq(lambda x: stats.truncnorm.mean(*(ends - x), loc=x) - mean, -100, 100)
    tilted = stats.truncnorm.pdf(0, *(ends - slope), loc=slope)
    return float(weights.mean() / width * tilted / stats.norm.pdf(0)), True
