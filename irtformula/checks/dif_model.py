"""One group's marginal likelihood, with its item and population parameters re-estimated.

An item has an offset for each step, a relative change of slope, and a curvature coefficient. With
`x` the item's centred mean predictor under the fit, the predictor of step k changes by
`offset[k] + slope * x + curvature * hypot(1, x / sd(x))`. All are 0 at the fitted model.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from irtformula.checks.dif_curves import CurveEvaluator, StepCurves
from irtformula.checks.dif_population import Population
from irtformula.checks.dif_tracking import adapt_by_moments, adapt_by_scoring
from irtformula.checks.panel import Panel
from irtformula.checks.points import Points

SLOPE, CURVATURE = -2, -1
"""The last two columns of an item's parameters. The offsets precede them."""
_LONG_TEST_LENGTH = 50
_MAX_ADAPTATIONS = 20
_MEAN_CURVATURE_TERM = 1.35
"""The mean of hypot(1, z) for standard normal z."""
_BIN_COUNT, _BIN_WIDTH = 51, 0.2
"""The histogram of an item's mean predictor, in sds."""


@dataclass(frozen=True)
class ItemBasis:
    """The functions of ability that an item's slope and curvature parameters multiply."""

    means: np.ndarray
    sds: np.ndarray
    """By item, of the mean predictor over the respondents of both groups."""

    def compute_terms(self, curves: StepCurves, items: np.ndarray) -> np.ndarray:
        """Return both functions, shape (2, nodes, rows)."""
        centred = curves.compute_mean_predictor() - self.means[items]
        curvature = np.sqrt(1 + np.square(centred / self.sds[items])) - _MEAN_CURVATURE_TERM
        return np.stack([centred, curvature])


def apply_parameters(curves: StepCurves, terms: np.ndarray, by_row: np.ndarray) -> StepCurves:
    """Return `curves` changed by item parameters of shape (rows, steps + 2)."""
    columns = np.ascontiguousarray(by_row.T)
    change = terms[0] * columns[SLOPE] + terms[1] * columns[CURVATURE]
    return replace(curves, predictors=curves.predictors + change + columns[:SLOPE, None])


class Derivatives(NamedTuple):
    """Weighted sums over a group's persons."""

    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    """The observed information."""
    score_covariance: np.ndarray
    """The empirical covariance of `gradient`, which is the middle term of a sandwich estimator."""


class BinnedCurves(NamedTuple):
    """Fitted curves over a group's abilities. Nodes are histogram bins, and rows are items."""

    curves: StepCurves
    terms: np.ndarray
    weights: np.ndarray
    """The weighted number of responses, shape (bins, items)."""


class _Posterior(NamedTuple):
    """The posteriors of a chunk of persons, at their quadrature nodes."""

    panel: Panel
    items: np.ndarray
    person_weights: np.ndarray
    fitted_curves: StepCurves
    terms: np.ndarray
    curves: StepCurves
    likelihood: np.ndarray
    standardized: np.ndarray
    node_weights: np.ndarray
    log_marginal: np.ndarray

    def compute_row_weights(self) -> np.ndarray:
        return np.asarray((self.node_weights * self.person_weights)[:, self.panel.persons])


class GroupLikelihood:
    """The parameter vector holds the items' parameters, then the population's.

    Attributes:
        item_indices: Each item parameter's index in the vector, shape (items, steps + 2); -1 for
            a step that the item lacks.
        category_counts: Unweighted responses, shape (items, categories).
        effective_size: Kish's effective number of persons, to which the weights are scaled.
    """

    def __init__(
        self,
        panel: Panel,
        items: np.ndarray,
        person_weights: np.ndarray,
        step_counts: np.ndarray,
        population: Population,
    ) -> None:
        self._items, self.population = items, population
        self._evaluator = CurveEvaluator(panel.latents.model)
        item_count, max_steps = len(step_counts), self._evaluator.step_count
        is_used = np.arange(max_steps + 2) < step_counts[:, None]
        is_used[:, SLOPE:] = True
        self.item_indices = np.where(is_used, is_used.cumsum().reshape(is_used.shape) - 1, -1)
        self.item_parameter_count = int(is_used.sum())
        self.size = self.item_parameter_count + population.size
        self.category_counts = np.zeros((item_count, max_steps + 1), dtype=int)
        np.add.at(self.category_counts, (items, panel.scores), 1)
        self.response_counts = self.category_counts.sum(axis=1)
        self._weights = person_weights * person_weights.sum() / np.square(person_weights).sum()
        self.effective_size = float(self._weights.sum())
        self.basis = ItemBasis(np.zeros(item_count), np.ones(item_count))
        is_long = panel.frame.size >= _LONG_TEST_LENGTH * panel.size
        order = {1: 5 if is_long else 15, 2: 7}.get(panel.dimensions, 5)
        self._points = Points.normal(order, panel.dimensions)
        self._rotations = self._points.turns(panel.size)
        self._panel = replace(
            panel, centres=panel.centres.copy(), roots=panel.roots @ self._rotations
        )
        self.log_likelihood_tolerance = panel.size * (0.05 if self._points.is_scattered else 0.002)
        """How much re-adapting the nodes can change the log likelihood."""

    def unpack_items(self, parameters: np.ndarray) -> np.ndarray:
        """Return the item parameters, shape (items, steps + 2)."""
        return np.where(self.item_indices >= 0, parameters[self.item_indices], 0)

    def compute_derivatives(self, parameters: np.ndarray, has_free_items: bool) -> Derivatives:
        """Differentiate the log likelihood, with the information from Louis's (1982) identity.

        Without `has_free_items`, the results cover the population's parameters only.
        """
        of_population, population_size = (
            parameters[self.item_parameter_count :],
            self.population.size,
        )
        size = self.size if has_free_items else population_size
        log_likelihood, gradient = 0.0, np.zeros(size)
        information, score_covariance = np.zeros((2, size, size))
        for posterior in self._iterate_posteriors(parameters):
            weights, node_weights = posterior.person_weights, posterior.node_weights
            scores = np.zeros((*node_weights.shape, size), dtype=np.float32)
            scores[..., -population_size:] = self.population.compute_scores(
                posterior.standardized, of_population
            )
            if has_free_items:
                self._add_item_derivatives(posterior, scores, information)
            person_scores = np.einsum("mp,mpk->pk", node_weights.astype(np.float32), scores)
            scores -= person_scores
            scores *= np.sqrt(node_weights * weights).astype(np.float32)[..., None]
            deviations = scores.reshape(-1, size)
            information -= deviations.T @ deviations
            person_scores *= weights[:, None]
            score_covariance += person_scores.T @ person_scores
            gradient += person_scores.sum(axis=0, dtype=float)
            log_likelihood += weights @ posterior.log_marginal
        information[-population_size:, -population_size:] += (
            self.effective_size * self.population.compute_information(of_population)
        )
        score_covariance -= np.outer(gradient, gradient / self._panel.size)
        return Derivatives(log_likelihood, gradient, information, score_covariance)

    def compute_predictor_sums(self, parameters: np.ndarray) -> np.ndarray:
        """Return the posterior sums of each item's mean predictor to the powers 0, 1 and 2."""
        sums = np.zeros((3, len(self.item_indices)))
        for posterior in self._iterate_posteriors(parameters):
            values = posterior.compute_row_weights()
            predictor = posterior.fitted_curves.compute_mean_predictor()
            for total in sums:
                total += np.bincount(posterior.items, values.sum(axis=0), len(total))
                values = values * predictor
        return sums

    def bin_curves(self, parameters: np.ndarray) -> BinnedCurves:
        """Average the fitted curves within bins of each item's posterior mean predictor."""
        item_count, step_count = len(self.item_indices), self._evaluator.step_count
        # The rows are the weight, the two terms, the predictors and the two asymptotes.
        sums = np.zeros((step_count + 5, _BIN_COUNT * item_count))
        for posterior in self._iterate_posteriors(parameters):
            curves, weights = posterior.fitted_curves, posterior.compute_row_weights()
            bins = posterior.terms[0] / (_BIN_WIDTH * self.basis.sds[posterior.items])
            bins = (bins.round() + _BIN_COUNT // 2).clip(0, _BIN_COUNT - 1).astype(int)
            cells = (bins * item_count + posterior.items).ravel()
            ends = () if curves.asymptotes is None else curves.asymptotes
            for total, values in zip(
                sums, (1, *posterior.terms, *curves.predictors, *ends), strict=False
            ):
                total += np.bincount(cells, (weights * values).ravel(), len(total))
        by_bin = sums.reshape(-1, _BIN_COUNT, item_count)
        means = by_bin[1:] / by_bin[0].clip(1e-300)
        binned = replace(
            curves,
            predictors=means[2:-2],
            has_step=self.item_indices[:, :SLOPE].T[:, None] >= 0,
            asymptotes=None if curves.asymptotes is None else means[-2:],
        )
        return BinnedCurves(binned, means[:2], by_bin[0])

    def _iterate_posteriors(self, parameters: np.ndarray) -> Iterator[_Posterior]:
        """Yield chunks of persons, whose nodes are re-adapted to `parameters`."""
        by_item, points = self.unpack_items(parameters), self._points
        of_population = parameters[self.item_parameter_count :]
        scores_per_row = self.size * self._panel.size // self._panel.frame.size
        values_per_row = max(self._evaluator.step_count**2, scores_per_row // 8)
        for persons, rows, part in self._panel.parts(len(points) * values_per_row):
            items = self._items[rows]
            for _ in range(_MAX_ADAPTATIONS):
                abilities = part.around(points)
                fitted_curves = self._evaluator.evaluate(part, abilities)
                terms = self.basis.compute_terms(fitted_curves, items)
                curves = apply_parameters(fitted_curves, terms, by_item[items])
                likelihood = curves.compute_likelihood(part.scores)
                log_likelihood = part.by_person(np.log(likelihood))
                standardized = self.population.standardize(abilities, of_population)
                log_joint = log_likelihood - 0.5 * np.square(standardized).sum(axis=-1)
                log_joint += points.log_volumes[:, None]
                log_total = special.logsumexp(log_joint, axis=0)
                node_weights = np.exp(log_joint - log_total)
                if points.is_scattered:
                    update = adapt_by_scoring(
                        part, points, curves.probabilities, standardized, log_likelihood
                    )
                else:
                    update = adapt_by_moments(part, points, node_weights)
                part.centres[:] = update.centres
                if update.distance < 1:
                    break
            log_marginal = log_total + np.linalg.slogdet(part.roots)[1]
            log_marginal += self.population.compute_log_jacobian(of_population)
            self._panel.centres[persons] = part.centres
            self._panel.roots[persons] = (
                np.linalg.cholesky(update.covariances) @ self._rotations[persons]
            )
            yield _Posterior(
                part,
                items,
                self._weights[persons],
                fitted_curves,
                terms,
                curves,
                likelihood,
                standardized,
                node_weights,
                log_marginal,
            )

    def _add_item_derivatives(
        self, posterior: _Posterior, scores: np.ndarray, information: np.ndarray
    ) -> None:
        """Add the complete-data scores by node and person, and their expected information."""
        panel, terms, weights = posterior.panel, posterior.terms, posterior.compute_row_weights()
        by_step, by_step_pair = posterior.curves.compute_derivatives(
            panel.scores, posterior.likelihood
        )
        # A step that an item lacks has the index -1 and derivatives of 0, so it adds nothing.
        indices = self.item_indices[posterior.items].T % self.size
        by_parameter = np.concatenate([by_step, by_step.sum(axis=0) * terms], dtype=np.float32)
        cells = (panel.persons * self.size + indices).ravel()
        for node, node_scores in enumerate(scores.reshape(len(scores), -1)):
            np.add.at(node_scores, cells, by_parameter[:, node].ravel())
        by_step_pair *= weights
        step_sums = by_step_pair.sum(axis=1)
        blocks = np.empty((len(indices), *indices.shape))
        blocks[:SLOPE, :SLOPE] = by_step_pair.sum(axis=2)
        blocks[:SLOPE, SLOPE:] = np.einsum("kmr,qmr->kqr", step_sums, terms)
        blocks[SLOPE:, :SLOPE] = blocks[:SLOPE, SLOPE:].swapaxes(0, 1)
        blocks[SLOPE:, SLOPE:] = np.einsum("pmr,qmr->pqr", step_sums.sum(axis=0) * terms, terms)
        entries = indices[:, None] * self.size + indices
        np.add.at(information.reshape(-1), entries.ravel(), blocks.ravel())
