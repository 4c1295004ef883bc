"""Item response curves as one linear predictor per step, on the scale of the family's link.

DIF is a change to these predictors, so it is a change to the item's own thresholds and slope.
A linear transformation of theta is such a change too, which makes the origin and the unit of the
two-group model arbitrary, as they must be.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from irtformula.checks.panel import Panel
from irtformula.ir.algebra import asymptotes
from irtformula.ir.families import Scale
from irtformula.ir.links import OGIVES
from irtformula.ir.model import ModelIR
from irtformula.numeric.evaluate import Evaluator

MIN_PROBABILITY = 1e-30
_MAX_PREDICTOR = 1e6
"""Keeps the predictor of an infinite threshold finite."""


class LinkValues(NamedTuple):
    """A distribution function F at x: F, 1 - F, the density f, and f' / f."""

    cdf: np.ndarray
    survival: np.ndarray
    density: np.ndarray
    log_density_slope: np.ndarray


def _evaluate_logit(x: np.ndarray) -> LinkValues:
    odds = np.exp(x.clip(-60, 60))
    survival = 1 / (1 + odds)
    cdf = odds * survival
    return LinkValues(cdf, survival, cdf * survival, survival - cdf)


def _evaluate_probit(x: np.ndarray) -> LinkValues:
    x = x.clip(-11, 11)
    density = np.exp(-0.5 * np.square(x)) / np.sqrt(2 * np.pi)
    return LinkValues(special.ndtr(x), special.ndtr(-x), density, -x)


def _evaluate_cloglog(x: np.ndarray) -> LinkValues:
    hazard = np.exp(x.clip(-60, 4))
    survival = np.exp(-hazard)
    return LinkValues(-np.expm1(-hazard), survival, hazard * survival, 1 - hazard)


_LINKS: Mapping[str, Callable[[np.ndarray], LinkValues]] = {
    OGIVES["logit"].function: _evaluate_logit,
    OGIVES["probit"].function: _evaluate_probit,
    OGIVES["cloglog"].function: _evaluate_cloglog,
}


@dataclass(frozen=True)
class StepCurves:
    """The response curves of some rows at some quadrature nodes."""

    family: str
    """`binary`, or the name of an ordinal family."""
    inverse_link: str
    predictors: np.ndarray
    """Shape (steps, nodes, rows). A higher value favours the higher category."""
    has_step: np.ndarray
    """Shape (steps, 1, rows); False beyond a row's highest category."""
    asymptotes: np.ndarray | None = None
    """The lower and the upper asymptote of a binary curve, shape (2, nodes, rows)."""

    def compute_mean_predictor(self) -> np.ndarray:
        """Return the mean over each row's steps, shape (nodes, rows)."""
        if len(self.predictors) == 1:
            return self.predictors[0]
        return np.asarray((self.predictors * self.has_step).sum(axis=0) / self.has_step.sum(axis=0))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Shape (categories, nodes, rows)."""
        cdf, survival = self._link_values[:2]
        if self.family == "binary":
            if self.asymptotes is None:
                return np.concatenate([survival, cdf])
            lower, upper = self.asymptotes
            failure = (1 - lower) * survival + (1 - upper) * cdf
            return np.concatenate([failure, lower * survival + upper * cdf])
        zeros, ones = np.zeros_like(cdf[:1]), np.ones_like(cdf[:1])
        if self.family == "acat":
            log_odds = np.where(self.has_step, np.log(cdf / survival), -np.inf)
            return special.softmax(np.concatenate([zeros, log_odds.cumsum(axis=0)]), axis=0)
        passes = np.concatenate([ones, cdf * self.has_step, zeros])
        fails = np.concatenate([zeros, np.where(self.has_step, survival, 1), ones])
        if self.family == "cumulative":
            # This form of F(a) - F(b) has no cancellation in either tail.
            return np.asarray(passes[:-1] * fails[1:] - fails[:-1] * passes[1:])
        return np.asarray(passes[:-1].cumprod(axis=0) * fails[1:])

    def compute_likelihood(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability of each row's score, shape (nodes, rows)."""
        observed = np.take_along_axis(self.probabilities, scores[None, None], axis=0)[0]
        return np.asarray(np.maximum(observed, MIN_PROBABILITY))

    def compute_derivatives(
        self, scores: np.ndarray, likelihood: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the log likelihood of `scores` with respect to the predictors.

        Returns:
            The gradient, shape (steps, nodes, rows), and the negative Hessian, shape
            (steps, steps, nodes, rows).
        """
        cdf, survival, density, log_density_slope = self._link_values
        steps = np.arange(len(cdf))
        is_passed = steps[:, None, None] < scores
        is_first_failed = (steps[:, None, None] == scores) & self.has_step
        if self.family == "acat":
            at_least = self.probabilities[:0:-1].cumsum(axis=0)[::-1]
            log_odds_slope = density / (cdf * survival)
            gradient = (is_passed - at_least) * log_odds_slope
            information = at_least[np.maximum.outer(steps, steps)] - at_least * at_least[:, None]
            information *= log_odds_slope * log_odds_slope[:, None]
            diagonal = -gradient * (log_density_slope - density / cdf + density / survival)
        elif self.family in ("binary", "cumulative"):
            sign = (steps[:, None, None] + 1 == scores) - is_first_failed.astype(float)
            gradient = sign * density * ((likelihood > MIN_PROBABILITY) / likelihood)
            if self.asymptotes is not None:
                gradient *= self.asymptotes[1] - self.asymptotes[0]
            information, diagonal = gradient * gradient[:, None], -gradient * log_density_slope
        else:
            gradient = is_passed * density / cdf - is_first_failed * density / survival
            information = np.zeros((len(steps), *gradient.shape))
            diagonal = gradient * (gradient - log_density_slope)
        for step in steps:
            information[step, step] += diagonal[step]
        return gradient, information

    @cached_property
    def _link_values(self) -> LinkValues:
        evaluate_link = _LINKS[self.inverse_link]
        if self.family != "sratio":
            return evaluate_link(self.predictors)
        # This family applies F to the probability of stopping.
        survival, cdf, density, log_density_slope = evaluate_link(-self.predictors)
        return LinkValues(cdf, survival, density, -log_density_slope)


class CurveEvaluator:
    """Evaluates the fitted model's step predictors, whatever its formula."""

    def __init__(self, model: ModelIR) -> None:
        self._model, self._is_binary = model, model.family.scale is Scale.BINARY
        self.step_count = 1 if self._is_binary else model.steps
        has_ogive = model.inputs.link in OGIVES
        self._form = None if has_ogive else asymptotes(model.inputs["mu"])
        self._needs_logit = not has_ogive and self._form is None
        ogive = self._form.ogive if self._form else OGIVES.get(model.inputs.link, OGIVES["logit"])
        self._inverse_link = ogive.function

    def get_step_counts(self, panel: Panel) -> np.ndarray:
        """Return the number of steps of each row."""
        counts = 1 if self._is_binary else panel.frame.columns.get("steps", self.step_count)
        return np.broadcast_to(counts, panel.frame.size).astype(int)

    def evaluate(self, panel: Panel, abilities: np.ndarray) -> StepCurves:
        """Return the curves at `abilities`, shape (nodes, persons, dimensions)."""
        inputs, shape = self._model.inputs, (len(abilities), panel.frame.size)
        values = Evaluator(panel.frame, panel.values, self._model.steps, panel._given(abilities))
        ends = None
        if not self._is_binary:
            predictor = inputs["disc"] * (inputs["mu"] - inputs["threshold"])
            by_step = [values(predictor, step + 1) for step in range(self.step_count)]
        elif self._form:
            by_step = [values(self._form.argument)]
            ends = np.stack([np.broadcast_to(values(end), shape) for end in self._form.ends])
        elif self._needs_logit:
            by_step = [special.logit(values(inputs["mu"]).clip(1e-12, 1 - 1e-12))]
        else:
            by_step = [values(inputs["mu"])]
        predictors = np.stack([np.broadcast_to(each, shape) for each in by_step])
        return StepCurves(
            "binary" if self._is_binary else self._model.family.name,
            self._inverse_link,
            predictors.clip(-_MAX_PREDICTOR, _MAX_PREDICTOR, out=predictors),
            np.arange(self.step_count)[:, None, None] < self.get_step_counts(panel),
            ends,
        )
