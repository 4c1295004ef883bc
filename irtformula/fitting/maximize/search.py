"""The likelihood in coordinates of one scale, and the search for its peak."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from irtformula.errors import ModelError
from irtformula.fitting.maximize.coordinates import Coordinates
from irtformula.fitting.maximize.likelihood import TOLERANCE, Evaluation, MarginalLikelihood, Nodes
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From each person's log likelihood to a value to minimise, and its derivative in each."""

_MOST_ITERATIONS = 2_000
_PROBE = 1e-6
_FADED = 0.01
_MOST_GRIDS = _MOST_RESTARTS = 5
_NO_GAIN = 1e-10


class Surface:
    """At the start, which is zero, a person carries about one unit of information on each axis."""

    def __init__(self, model: ModelIR, frame: Frame, start: Draws) -> None:
        self.likelihood = MarginalLikelihood(model, frame)
        self.weights = self.likelihood.weights
        self.total_weight = float(self.weights.sum())
        self.coordinates = Coordinates(model, frame, start)
        self.origin, self.nodes = np.zeros(self.coordinates.size), Nodes()
        self.grid_error = 0.0
        self.refine(self.origin)
        if not np.isfinite(self.grid_error):
            raise ModelError(
                "The likelihood is not defined for every ability at the starting values, which are "
                "the priors' centres. Check each log(), sqrt() and division, or use fit()."
            )
        self.coordinates.scales = self._scales()

    def __call__(self, point: np.ndarray) -> Evaluation:
        return self.likelihood(self.coordinates.draws(point), self.nodes)

    def compute_log_likelihood(self, point: np.ndarray) -> float:
        """Return the sum over persons, each with their sampling weight."""
        return -self.total_weight * self.compute_mean_loss(self(point).by_person)[0]

    def compute_mean_loss(self, by_person: np.ndarray) -> tuple[float, np.ndarray]:
        """The default `Loss`: the negative weighted mean log likelihood."""
        derivative = -self.weights / self.total_weight
        return float(derivative @ np.where(self.weights > 0, by_person, 0)), derivative

    def refine(self, point: np.ndarray) -> bool:
        """Make the grid good enough for this point. Tells whether it had to change."""
        before = self.nodes
        self.nodes, self.grid_error = self.likelihood.refined(self.coordinates.draws(point), before)
        return self.nodes != before

    def scattered(self, distance: float, seed: int = 0) -> np.ndarray:
        """A point near the start that has none of its symmetries."""
        lower, upper = self.coordinates.bounds
        reach = np.minimum(distance, np.minimum(-lower, upper) / 2)
        return reach * np.random.default_rng(seed).uniform(-1, 1, len(reach))

    def slope(self, point: np.ndarray, loss: Loss | None = None) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        evaluation = self(point)
        with np.errstate(all="ignore"):
            value, weights = (loss or self.compute_mean_loss)(evaluation.by_person)
            return value, self.compute_gradient(point, evaluation, weights)

    def minimize(
        self,
        point: np.ndarray,
        loss: Loss | None = None,
        enough: float = -np.inf,
        held: np.ndarray | None = None,
        radius: np.ndarray | float = np.inf,
    ) -> np.ndarray:
        """A minimum, or the first point with a loss below `enough`, on a grid that suits it.

        Coordinates in the mask `held` keep their values; the others move by at most `radius`.
        """
        bounds = self.coordinates.bounds.clip(point - radius, point + radius)
        if held is not None:
            bounds = np.where(held, point, bounds)
        for _ in range(_MOST_GRIDS):
            point = self._descend(point, loss, enough, bounds)
            if not self.refine(point) or self.grid_error > TOLERANCE:
                break
        return point

    def _descend(
        self, point: np.ndarray, loss: Loss | None, enough: float, bounds: np.ndarray
    ) -> np.ndarray:
        if (bounds[0] == bounds[1]).all():
            return point
        loss_so_far = self.slope(point, loss)[0]
        worst = loss_so_far + 1

        def guarded(x: np.ndarray) -> tuple[float, np.ndarray]:
            # The line search backs away from a poor value, but gives up at an undefined one.
            value, gradient = self.slope(x, loss)
            is_usable = value < worst and np.isfinite(value) and np.isfinite(gradient).all()
            return (value, gradient) if is_usable else (worst, self.origin)

        def stop_early(intermediate_result: optimize.OptimizeResult) -> None:
            if intermediate_result.fun < enough:
                raise StopIteration

        options = {"maxcor": 40, "maxiter": _MOST_ITERATIONS, "ftol": 1e-15, "gtol": 1e-8}
        # Near a bound a poor memory of the curvature can stall the search, and a new one goes on.
        for _ in range(_MOST_RESTARTS):
            found = optimize.minimize(
                guarded,
                point,
                jac=True,
                method="L-BFGS-B",
                bounds=bounds.T,
                callback=stop_early,
                options=options,
            )
            point, gain, loss_so_far = found.x, loss_so_far - found.fun, found.fun
            if gain < _NO_GAIN or found.fun < enough or found.nit >= _MOST_ITERATIONS:
                break
        return point

    def faded(self, point: np.ndarray) -> np.ndarray:
        """Which coordinates have run so far towards a limit that they hardly matter any more."""
        before, after = (
            np.linalg.norm(
                [self.compute_gradient(x, at, each) for each in self._draw_signs()], axis=0
            )
            for x, at in ((self.origin, self(self.origin)), (point, self(point)))
        )
        return after < _FADED * before

    def find_faded_parameters(self, point: np.ndarray) -> Draws:
        """As `faded`, for the elements of each parameter vector instead of the coordinates."""
        before, after = (
            [at.gradient(signs) for signs in self._draw_signs()]
            for at in (self(self.origin), self(point))
        )
        return {
            name: np.linalg.norm([x[name] for x in after], axis=0)
            < _FADED * np.linalg.norm([x[name] for x in before], axis=0)
            for name in before[0]
        }

    def _draw_signs(self) -> np.ndarray:
        """Return random weights by person, which give the gradient the size of the scores."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (4, len(self.weights)))
        return signs * np.sqrt(self.weights)

    def compute_gradient(
        self, point: np.ndarray, at: Evaluation, weights: np.ndarray
    ) -> np.ndarray:
        """Return the gradient of `weights @ at.by_person`, where `at` is evaluated at `point`."""
        gradient, jacobian = at.gradient(weights), self.coordinates.jacobian(point)
        return sum((jacobian[x] @ gradient[x] for x in gradient), self.origin)

    def _scales(self) -> np.ndarray:
        """One scale for each vector, from how much a nudge moves the persons' log likelihoods."""
        scales, point = np.ones(len(self.origin)), self.scattered(_PROBE)
        centre = self(self.origin).by_person
        for vector in np.unique(self.coordinates.vectors):
            members = self.coordinates.vectors == vector
            change = np.sqrt(np.mean(np.square(self(point * members).by_person - centre)))
            # A vector may do nothing until another has left its start.
            if change > 1e-13 * np.abs(centre).mean():
                scales[members] = np.linalg.norm(point[members]) / change
        return scales
