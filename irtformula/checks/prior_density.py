"""The priors as densities and as draws, without a sampler."""

from typing import Any

import numpy as np
from scipy import stats

from irtformula.errors import ResultError, suggestion
from irtformula.ir.distributions import Density
from irtformula.ir.model import Block, Draws, ModelIR, Support
from irtformula.numeric.evaluate import count_draws
from irtformula.posterior.priors import compute_log_priors, distribution

_DRAWS = 40_000


class Marginal:
    """The prior of one element of a vector, cut at its bounds. It ignores any order constraint."""

    def __init__(self, model: ModelIR, vector: str, place: int) -> None:
        self.prior = prior = model.priors[vector][place]
        self._whole = _distribution(model, vector, prior)
        self.is_proper = self._whole is not None
        self.lower, self.upper = prior.lower, prior.upper
        if self._whole is not None:
            least, most = self._whole.support()
            self.lower, self.upper = max(self.lower, least), min(self.upper, most)
            self._below, above = self._whole.cdf([self.lower, self.upper])
            self._mass = above - self._below

    def density(self, values: np.ndarray | float) -> np.ndarray:
        within = (self.lower <= values) & (values <= self.upper)
        return np.where(within, self._whole.pdf(values) / self._mass, 0)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """NaN where the prior is improper."""
        if not self.is_proper:
            return np.full(count, self.prior.centre if self.prior.is_constant else np.nan)
        return self._whole.ppf(self._below + self._mass * rng.random(count))


def _distribution(model: ModelIR, vector: str, prior: Density) -> Any:
    if prior.name == "lkj":
        shape = prior.arguments[0] - 1 + len(_block_of(model, vector).coefficients) / 2
        return stats.beta(shape, shape, -1, 2)
    if prior.name == "dirichlet":
        others = sum(x.arguments[0] for x in model.priors[vector]) - prior.arguments[0]
        return stats.beta(prior.arguments[0], others) if others else None
    return distribution(prior)


def _block_of(model: ModelIR, correlations: str) -> Block:
    return next(block for block in model.blocks if block.cor == correlations)


def log_prior(model: ModelIR, draws: Draws) -> np.ndarray:
    """By draw, up to a constant, of the priors that users state: not of the group effects."""
    terms = (x.sum(axis=1) for x in compute_log_priors(model, draws).values())
    return sum(terms, np.zeros(count_draws(draws)))


def prior_of(model: ModelIR, name: str) -> Marginal | np.ndarray | None:
    """A parameter's prior: exact where it is stated, as draws where it follows from others.

    None if it is improper or a constant.
    """
    vector, place = locate(model, name)
    if vector in model.parameters and model.parameters[vector].support is not Support.ORDERED:
        marginal = Marginal(model, vector, place)
        return marginal if marginal.is_proper else None
    values = _intercept_draws(model, vector, place)
    return values if np.isfinite(values).all() and np.ptp(values) > 0 else None


def locate(model: ModelIR, name: str) -> tuple[str, int]:
    """The vector that holds a parameter other than a group effect, and its place there."""
    for vector in model.reported(effects=False):
        if name in model.names(vector):
            return vector, model.names(vector).index(name)
    if name.startswith("r_"):
        raise ResultError(f"'{name}' is a group effect, which has no prior of its own. Use its sd.")
    hint = suggestion(name, model.parameter_names(effects=False))
    raise ResultError(f"The model has no parameter '{name}'. {hint}")


def _intercept_draws(model: ModelIR, vector: str, place: int) -> np.ndarray:
    """Intercepts are stated for centred covariates, and thresholds may have to increase."""
    rng = np.random.default_rng(0)
    entry = next(x for x in model.intercepts if vector in (x.name, x.centred))

    def column(name: str, k: int, count: int = _DRAWS) -> np.ndarray:
        return Marginal(model, name, k).draws(count, rng)

    if entry.spacing:
        group = entry.groups[place]
        values = column(entry.centred, group) + entry.steps[place] * column(entry.spacing, group)
    elif model.parameters[entry.centred].support is Support.ORDERED:
        members = np.flatnonzero(entry.groups == entry.groups[place]).tolist()
        are_alike = len({model.priors[entry.centred][k] for k in members}) == 1
        count = _DRAWS if are_alike else 50 * _DRAWS
        group = np.column_stack([column(entry.centred, k, count) for k in members])
        group = np.sort(group) if are_alike else group[(np.diff(group) > 0).all(axis=1)]
        values = group[:_DRAWS, entry.steps[place]] if len(group) > 500 else np.full(1, np.nan)
    else:
        values = column(entry.centred, place)
    if vector == entry.name and entry.coefficients:
        for k in np.flatnonzero(entry.means).tolist():
            values = values + entry.sign * entry.means[k] * column(
                entry.coefficients, k, len(values)
            )
    return values
