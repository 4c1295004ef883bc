"""Expectations over a response that has not been seen yet: Fisher information and its kin."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from irtformula.ir.expressions import RESPONSE, Expr
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.rules import hermite

STEP = 1e-3
"""Of the central differences, in units of theta."""

Moved = Callable[[float], Mapping[Expr, np.ndarray]]
"""The values to give when theta is moved by some amount."""


@dataclass(frozen=True)
class Sensitivity:
    information: np.ndarray
    bias: np.ndarray
    """Warm's J: the sum of P' P'' / P over the responses."""


class _Nodes:
    """Stands in for a random generator, so that a family's sampler yields quadrature points."""

    def __init__(self, axes: int) -> None:
        self._axes, self.weights = axes, np.ones(())

    def normal(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return mean + sd * self._spread(*hermite(9))

    def lognormal(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return np.exp(self.normal(mean, sd))

    def exponential(self, mean: np.ndarray) -> np.ndarray:
        # Even steps in the logarithm resolve the sharp onset of a slow tail.
        points = np.exp(np.arange(-11, 3.3, 0.7))
        weights = points * np.exp(-points)
        return mean * self._spread(points, weights / weights.sum())

    def _spread(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        shape = (-1, *[1] * (self._axes + self.weights.ndim))
        self.weights = np.multiply.outer(weights, self.weights)
        return points.reshape(shape)


def sensitivity(model: ModelIR, frame: Frame, draws: Draws, moved: Moved) -> Sensitivity:
    """Of each row, along the direction in which `moved` goes."""
    information = bias = np.zeros(())
    for weight, (below, middle, above) in _over_responses(model, frame, draws, moved):
        with np.errstate(invalid="ignore"):
            slope = np.where(weight > 0, (above - below) / (2 * STEP), 0.0)
            bend = np.where(weight > 0, (above + below - 2 * middle) / STEP**2, 0.0)
        squared = np.square(slope)
        information = information + weight * squared
        bias = bias + weight * slope * (squared + bend)
    return Sensitivity(information, bias)


def _over_responses(
    model: ModelIR, frame: Frame, draws: Draws, moved: Moved
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Each response's weight, and its log density a step below, at and a step above theta."""
    givens = [moved(step) for step in (-STEP, 0.0, STEP)]
    evaluators = [Evaluator(frame, draws, model.steps, given) for given in givens]
    if model.family.has_categories or model.family.scale is Scale.COUNT:
        top = frame.columns.get("trials", frame.columns.get("steps", len(model.categories) - 1))
        for value in range(int(np.max(top)) + 1):
            exists = value <= top
            evaluators = [x.with_response(np.where(exists, float(value), 0.0)) for x in evaluators]
            densities = [each.full(model.log_density) for each in evaluators]
            yield np.exp(densities[1]) * exists, densities
        return
    assert model.family.sample
    nodes = _Nodes(max(2, *(value.ndim for value in givens[1].values())))
    points = model.family.sample(nodes, evaluators[1].full, model.inputs)
    for place, weight in np.ndenumerate(nodes.weights):
        responses = [{**given, RESPONSE: points[place]} for given in givens]
        yield (
            np.asarray(weight),
            [Evaluator(frame, draws, model.steps, x).full(model.log_density) for x in responses],
        )
