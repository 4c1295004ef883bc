"""The priors in force, by brms's names and as SciPy's distributions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from irtformula.ir.distributions import Density
from irtformula.ir.model import Draws, ModelIR, Support
from irtformula.numeric.new_levels import covariance_roots

# SciPy's name, and its arguments from Stan's.
_SCIPY: dict[str, tuple[str, Callable[..., tuple[float, ...]]]] = {
    "normal": ("norm", lambda *x: x),
    "std_normal": ("norm", lambda: ()),
    "student_t": ("t", lambda *x: x),
    "cauchy": ("cauchy", lambda *x: x),
    "logistic": ("logistic", lambda *x: x),
    "double_exponential": ("laplace", lambda *x: x),
    "skew_normal": ("skewnorm", lambda location, scale, skew: (skew, location, scale)),
    "gumbel": ("gumbel_r", lambda *x: x),
    "uniform": ("uniform", lambda low, high: (low, high - low)),
    "lognormal": ("lognorm", lambda location, scale: (scale, 0, np.exp(location))),
    "exponential": ("expon", lambda rate: (0, 1 / rate)),
    "gamma": ("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "inv_gamma": ("invgamma", lambda shape, scale: (shape, 0, scale)),
    "weibull": ("weibull_min", lambda shape, scale: (shape, 0, scale)),
    "chi_square": ("chi2", lambda *x: x),
    "beta": ("beta", lambda *x: x),
}


def named_priors(model: ModelIR) -> dict[str, Density]:
    return {
        slot.name: density
        for name, parameter in model.parameters.items()
        for slot, density in zip(parameter.slots, model.priors[name], strict=True)
    }


def distribution(prior: Density) -> Any:
    """Of a single value, before it is cut at its bounds. None if it is improper or a constant."""
    from scipy import stats

    if prior.name == "flat" and np.isfinite(prior.upper - prior.lower):
        prior = Density("uniform", (prior.lower, prior.upper))
    if prior.name not in _SCIPY:
        return None
    kind, arguments = _SCIPY[prior.name]
    return getattr(stats, kind)(*arguments(*prior.arguments))


def compute_log_priors(model: ModelIR, draws: Draws) -> dict[str, np.ndarray]:
    """Return the log density of each stated prior, up to a constant, by parameter vector.

    Each array has shape (draws, elements), with zeros for flat priors and constants. A vector of
    correlations has one joint prior, and so shape (draws, 1). Group effects have no stated prior.
    """
    log_priors = {}
    for name, parameter in model.parameters.items():
        priors = model.priors[name]
        if parameter.support is Support.CORRELATION:
            block = next(block for block in model.blocks if block.cor == name)
            factors = covariance_roots(block, {**draws, block.sd: np.ones_like(draws[block.sd])})
            log_determinant = 2 * np.log(np.diagonal(factors, axis1=2, axis2=3)).sum(axis=(1, 2))
            log_priors[name] = (priors[0].arguments[0] - 1) * log_determinant[:, None]
        elif parameter.support is Support.SIMPLEX:
            log_priors[name] = special.xlogy([x.arguments[0] - 1 for x in priors], draws[name])
        elif priors:
            log_priors[name] = _compute_independent_log_priors(priors, draws[name])
    return log_priors


def _compute_independent_log_priors(priors: Sequence[Density], values: np.ndarray) -> np.ndarray:
    indices_by_prior: dict[Density, list[int]] = {}
    for index, prior in enumerate(priors):
        indices_by_prior.setdefault(prior, []).append(index)
    log_densities = np.zeros(values.shape)
    for prior, indices in indices_by_prior.items():
        if (frozen := distribution(prior)) is not None:
            log_densities[:, indices] = frozen.logpdf(values[:, indices])
    return log_densities
