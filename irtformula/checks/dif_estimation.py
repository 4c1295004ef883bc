"""Two-group marginal maximum likelihood, by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from irtformula.checks.dif_design import Design, build_design
from irtformula.checks.dif_inference import ItemTests, ProfileLikelihood
from irtformula.checks.dif_model import SLOPE, Derivatives, GroupLikelihood, ItemBasis

_MAX_ITERATIONS, _MAX_HALVINGS, _MAX_ANCHOR_SEARCHES = 40, 10, 3
_MAX_STEP = 1.5
"""Of any one parameter in one iteration."""
_TOLERANCE = 0.002
"""Per parameter, of the squared length of the last Newton step in standard errors."""
_POPULATION_PRIOR_SD = 3.0
_OMITTED_IMPACT_SD = 0.5
"""Of the groups' difference on a trait that the model omits, as a multiple of their difference on
the fitted traits."""


@dataclass(frozen=True)
class Comparison:
    """Two groups' estimates. Pairs hold the reference group's value, then the focal group's."""

    design: Design
    tests: ItemTests
    anchors: np.ndarray
    parameters: list[np.ndarray]
    """Of the model that the tests use, which includes the curvature terms."""
    populations: np.ndarray
    """Of the model without the curvature terms, shape (2, population parameters)."""
    population_covariance: np.ndarray
    """Of `populations.ravel()`."""
    has_converged: bool


def compare_groups(
    reference: GroupLikelihood,
    focal: GroupLikelihood,
    anchors: np.ndarray | None,
    is_weighted: bool,
) -> Comparison:
    """Estimate DIF and impact. If `anchors` is None, they are selected."""
    is_compared = (reference.response_counts > 0) & (focal.response_counts > 0)
    model = TwoGroupModel(reference, focal)
    selected = is_compared if anchors is None else anchors & is_compared
    has_converged = model.maximize(selected, has_curvature=True)
    profile = model.compute_profile()
    for _ in range(_MAX_ANCHOR_SEARCHES if anchors is None else 0):
        previous, selected = selected, profile.select_anchors(is_compared)
        if np.array_equal(previous, selected):
            break
        has_converged = model.maximize(selected, has_curvature=True)
        profile = model.compute_profile()
    tests, parameters = profile.test_items(selected), model.get_group_parameters()
    del profile
    has_converged &= model.maximize(selected, has_curvature=False)
    populations, covariance = model.estimate_populations(selected, is_weighted)
    return Comparison(
        model.design, tests, selected, parameters, populations, covariance, has_converged
    )


class TwoGroupModel:
    """The penalised marginal likelihood of two groups, at its current parameter vector.

    The groups' size-weighted mean population stays at its estimate under the fitted items, which
    sets the origin and the unit without favouring either group.
    """

    def __init__(self, reference: GroupLikelihood, focal: GroupLikelihood) -> None:
        self._groups, self.design = (reference, focal), build_design(reference, focal)
        self._population = slice(reference.item_parameter_count, None)
        starts = [_fit_population(group) for group in self._groups]
        sums = reference.compute_predictor_sums(starts[0]) + focal.compute_predictor_sums(starts[1])
        count, total, squares = sums
        means = total / count.clip(1e-300)
        sds = np.sqrt((squares / count.clip(1e-300) - np.square(means)).clip(1e-6))
        reference.basis = focal.basis = ItemBasis(means, sds)
        self._origin = np.average(starts, axis=0, weights=[x.effective_size for x in self._groups])
        self._vector = np.zeros(self.design.size)
        self._vector[self.design.impact] = (starts[1] - starts[0])[self._population]
        self._derivatives: list[Derivatives] = []
        self._evaluated_vector = np.full(self.design.size, np.nan)

    def get_group_parameters(self, vector: np.ndarray | None = None) -> list[np.ndarray]:
        vector = self._vector if vector is None else vector
        return [self._origin + matrix @ vector for matrix in self.design.matrices]

    def maximize(self, anchors: np.ndarray, has_curvature: bool) -> bool:
        """Maximise with the anchors' DIF at 0, and return whether the search converged."""
        free = self.design.get_free_indices(anchors, has_curvature)

        def expand(values: np.ndarray) -> np.ndarray:
            vector = np.zeros(self.design.size)
            vector[free] = values
            return vector

        def evaluate(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            vector = expand(values)
            if not np.array_equal(vector, self._evaluated_vector):
                self._derivatives.clear()
                for group, own in zip(self._groups, self.get_group_parameters(vector), strict=True):
                    self._derivatives.append(group.compute_derivatives(own, has_free_items=True))
                self._evaluated_vector = vector
            value = sum(each.log_likelihood for each in self._derivatives)
            value -= 0.5 * self.design.prior_precisions @ np.square(vector)
            return value, self._compute_gradient()[free], self._sum_matrices("information", free)

        tolerance = sum(group.log_likelihood_tolerance for group in self._groups)
        values, has_converged = _maximize(evaluate, self._vector[free], tolerance)
        self._vector = expand(values)
        return has_converged

    def compute_profile(self) -> ProfileLikelihood:
        """Profile out the common parameters and the impact, at the last evaluated vector."""
        design, indices = self.design, np.arange(self.design.size)
        dif, nuisance = design.dif, slice(design.dif.start)
        gradient, matrix = self._compute_gradient(), self._sum_matrices("information", indices)
        slopes = linalg.cho_solve(_factorize(matrix[nuisance, nuisance]), matrix[nuisance, dif])
        information = matrix[dif, dif] - matrix[dif, nuisance] @ slopes
        score = gradient[dif] - slopes.T @ gradient[nuisance]
        del matrix
        matrix = self._sum_matrices("score_covariance", indices)
        projected = matrix[dif] - slopes.T @ matrix[nuisance]
        mean_count = self._groups[0].population.mean_count
        impact = np.linalg.norm(self._vector[design.impact][:mean_count])
        loadings = self._estimate_omitted_loadings()[design.dif_items]
        loadings[design.dif_indices[np.unique(design.dif_items), -1]] = 0
        return ProfileLikelihood(
            score + information @ self._evaluated_vector[dif],
            information,
            projected[:, dif] - projected[:, nuisance] @ slopes,
            _OMITTED_IMPACT_SD * impact * loadings,
            design.dif_items,
        )

    def estimate_populations(
        self, anchors: np.ndarray, is_weighted: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return both populations' parameters and their covariance, a sandwich if weighted."""
        free = self.design.get_free_indices(anchors, has_curvature=False)
        rows = np.vstack([x[self._population][:, free].toarray() for x in self.design.matrices])
        solved = linalg.cho_solve(_factorize(self._sum_matrices("information", free)), rows.T)
        if is_weighted:
            rows = solved.T @ self._sum_matrices("score_covariance", free)
        return np.array(self.get_group_parameters())[:, self._population], rows @ solved

    def _compute_gradient(self) -> np.ndarray:
        gradient = -self.design.prior_precisions * self._evaluated_vector
        for matrix, derivatives in zip(self.design.matrices, self._derivatives, strict=True):
            gradient += matrix.T @ derivatives.gradient
        return gradient

    def _sum_matrices(self, name: str, indices: np.ndarray) -> np.ndarray:
        """Return the groups' matrices `name` plus the prior precision, for some parameters."""
        total = np.diag(self.design.prior_precisions[indices])
        for matrix, derivatives in zip(self.design.matrices, self._derivatives, strict=True):
            total += _transform_symmetric(getattr(derivatives, name), matrix[:, indices])
        return total

    def _estimate_omitted_loadings(self) -> np.ndarray:
        """Return the items' loadings on residual dimensions, shape (items, dimensions).

        If the model holds, the covariance of the items' scores equals their information. An omitted
        trait adds an outer product to it. Eigenvalues within the range of sampling noise (the
        Marchenko-Pastur edge) are dropped.
        """
        offsets = self._groups[0].item_indices[:, :SLOPE]
        items, steps = np.nonzero(offsets >= 0)
        entries = np.ones(len(items)), (offsets[items, steps], items)
        sum_steps = sparse.csr_array(entries, (self._groups[0].size, len(offsets)))
        information = sum(_transform_symmetric(x.information, sum_steps) for x in self._derivatives)
        observed = sum(
            _transform_symmetric(x.score_covariance, sum_steps) for x in self._derivatives
        )
        scales = np.diag(information).clip(1) ** -0.5
        excess = (observed - information) * np.outer(scales, scales)
        np.fill_diagonal(excess, 0)
        person_count = sum(group.effective_size for group in self._groups)
        ratio = np.count_nonzero(sum(x.response_counts for x in self._groups)) / person_count
        edge = 2 * np.sqrt(ratio) + ratio
        values, vectors = linalg.eigh(excess, subset_by_value=(edge, np.inf))
        strengths = np.sqrt(np.square(values) - edge**2)
        return np.asarray(vectors * np.sqrt(strengths * person_count) * scales[:, None])


def _fit_population(group: GroupLikelihood) -> np.ndarray:
    """Return the group's parameters, with the items as fitted and the population estimated."""
    precision, padding = _POPULATION_PRIOR_SD**-2, (group.item_parameter_count, 0)

    def evaluate(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        derivatives = group.compute_derivatives(np.pad(values, padding), has_free_items=False)
        return (
            derivatives.log_likelihood - 0.5 * precision * values @ values,
            derivatives.gradient - precision * values,
            derivatives.information + precision * np.eye(len(values)),
        )

    start = np.zeros(group.population.size)
    values = _maximize(evaluate, start, group.log_likelihood_tolerance, tolerance=1)[0]
    return np.pad(values, padding)


def _maximize(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]],
    start: np.ndarray,
    value_tolerance: float,
    tolerance: float = _TOLERANCE,
) -> tuple[np.ndarray, bool]:
    """Return the maximum and whether it was reached.

    `evaluate` returns the value, the gradient and the negative Hessian. A step is halved if it
    lowers the value by more than `value_tolerance`.
    """
    point, (value, gradient, information) = start, evaluate(start)
    for _ in range(_MAX_ITERATIONS):
        step = linalg.cho_solve(_factorize(information), gradient)
        if step @ gradient < tolerance * len(point):
            return point + step, True
        step /= max(1, np.abs(step).max() / _MAX_STEP)
        min_value = value - value_tolerance
        for halvings in range(_MAX_HALVINGS):
            candidate = point + step / 2**halvings
            value, gradient, information = evaluate(candidate)
            if value > min_value:
                break
        point = candidate
    return point, False


def _factorize(information: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return a Cholesky factor, with Levenberg-Marquardt damping if the matrix is indefinite."""
    diagonal, damped = np.diag(information), information.copy()
    for damping in 0.01 * 3.0 ** np.arange(20):
        try:
            return linalg.cho_factor(damped)
        except linalg.LinAlgError:
            np.fill_diagonal(damped, diagonal + damping * np.abs(diagonal).clip(1))
    return linalg.cho_factor(damped)


def _transform_symmetric(symmetric: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    """Return `matrix.T @ symmetric @ matrix`."""
    return np.asarray(matrix.T @ (matrix.T @ symmetric).T)
