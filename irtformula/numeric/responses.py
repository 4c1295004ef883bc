"""What a model says of its responses: probabilities, means, simulations and likelihoods.

Results have shape (draws, rows), with a last axis for categories where they have one. `given`
sets the values of some expressions, as for `Evaluator`.
"""

from collections.abc import Mapping

import numpy as np

from irtformula.errors import ResultError
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.evaluate import Evaluator

Given = Mapping[Expr, np.ndarray] | None


def log_likelihood(model: ModelIR, frame: Frame, draws: Draws, given: Given = None) -> np.ndarray:
    """Weights included."""
    values = Evaluator(frame, draws, model.steps, given).full(model.log_density)
    return values * frame.weights if model.weighted else values


def probabilities(model: ModelIR, frame: Frame, draws: Draws, given: Given = None) -> np.ndarray:
    if not model.family.has_categories:
        raise ResultError(f"A {model.family.name} response has no categories. Ask for the mean.")
    evaluator, columns = Evaluator(frame, draws, model.steps, given), []
    for category in range(len(model.categories)):
        exists = category <= frame.columns.get("steps", category)
        evaluator = evaluator.with_response(np.where(exists, float(category), 0.0))
        columns.append(np.exp(evaluator.full(model.log_density)) * exists)
    return np.stack(columns, axis=-1)


def category_scores(model: ModelIR) -> np.ndarray:
    """What each category counts for in a mean: its code if that is a number, else its position."""
    is_numeric = all(isinstance(code, int | float) for code in model.categories)
    uses_codes = is_numeric and model.family.scale is not Scale.BINARY
    return np.array(model.categories if uses_codes else range(len(model.categories)), dtype=float)


def expected(model: ModelIR, frame: Frame, draws: Draws, given: Given = None) -> np.ndarray:
    if model.family.mean:
        return Evaluator(frame, draws, model.steps, given).full(model.family.mean(model.inputs))
    if model.family.scale is Scale.NOMINAL:
        raise ResultError("Unordered categories have no mean. Ask for kind='probabilities'.")
    if model.family.scale is Scale.BINARY:
        return Evaluator(frame, draws, model.steps, given).full(model.inputs.location)
    return probabilities(model, frame, draws, given) @ category_scores(model)


def simulate(
    model: ModelIR, frame: Frame, draws: Draws, rng: np.random.Generator, given: Given = None
) -> np.ndarray:
    """New responses; for a family with categories, their positions from 0."""
    if model.family.sample:
        return model.family.sample(
            rng, Evaluator(frame, draws, model.steps, given).full, model.inputs
        )
    if model.family.scale is Scale.BINARY:
        chance = expected(model, frame, draws, given)
        return (rng.random(chance.shape) < chance).astype(int)
    below = probabilities(model, frame, draws, given).cumsum(axis=-1)
    return (rng.random(below.shape[:-1])[..., None] * below[..., -1:] > below).sum(axis=-1)
