"""How the predictions move with the coefficients, for finding what the data cannot tell apart."""

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR, Predictor
from irtformula.lowering.roles import responses_to
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import neutral_draws, with_intercepts

_NUDGE = 1e-4


def coefficient_vectors(predictor: Predictor) -> list[str]:
    """The parameter vectors in which a predictor is linear."""
    vectors = [leaf.parameter for leaf in ir.find(predictor.value, ir.Element)]
    if predictor.intercepts:
        vectors = [predictor.intercepts.centred, *vectors[1:]]
    return list(dict.fromkeys(filter(None, [*vectors, predictor.coefficients])))


def free_columns(
    model: ModelIR, frame: Frame, predictor: Predictor
) -> tuple[list[str], sparse.csr_array]:
    """The names and the design of the population-level coefficients that are not constant."""
    names: list[str] = []
    columns = [sparse.csr_array((frame.size, 0))]
    if predictor.design and predictor.coefficients:
        free = np.flatnonzero(~model.is_constant(predictor.coefficients))
        names += [model.parameters[predictor.coefficients].slots[k].name for k in free]
        columns.append(frame.designs[predictor.design][:, free])
    if predictor.intercepts and not model.is_constant(predictor.intercepts.centred).any():
        names += predictor.intercepts.names
        columns.append(sparse.csr_array(np.ones((frame.size, 1))))
    return names, sparse.hstack(columns, format="csr")


def ordinary_draw(model: ModelIR, frame: Frame) -> dict[str, np.ndarray]:
    """One draw in which only the persons differ, and no coefficient is zero by accident.

    A slope of exactly zero would hide everything that it multiplies.
    """
    draws, rng = neutral_draws(model, ability_sd=1.0), np.random.default_rng(0)
    for predictor in model.predictors.values():
        sizes = {predictor.intercepts.centred: np.ones(1)} if predictor.intercepts else {}
        if predictor.coefficients and predictor.design:
            design = frame.designs[predictor.design]
            sizes[predictor.coefficients] = largest = np.zeros(design.shape[1])
            np.maximum.at(largest, design.indices, np.abs(design.data))
        for name, size in sizes.items():
            shares = rng.uniform(0.2, 0.4, len(size)) / np.where(size > 0, size, 1)
            draws[name] = draws[name] + shares * ~model.is_constant(name) / np.sqrt(len(size))
    return with_intercepts(model, draws)


def jacobian(
    model: ModelIR, frame: Frame, draw: Draws, parts: list[tuple[Expr, sparse.csr_array]]
) -> sparse.csr_array:
    """Derivatives of all that decides the response, where each expression gains design @ change.

    It has a column for each column of the designs, and a row for each response, step and
    parameter of the family.
    """
    others = [model.inputs[name] for name in model.family.auxiliaries if name != "disc"]
    # Free thresholds all behave alike, so two steps stand for the rest.
    anchored = any(model.is_constant(x).any() for x in ("Intercept", "bcs") if x in model.priors)
    steps = range(1, max(1, model.steps if anchored else min(2, model.steps)) + 1)
    outputs = [(output, step) for output in (*responses_to(model), *others) for step in steps]
    inside = {output: set(ir.find(output, Expr)) for output, _ in outputs}
    blocks = []
    for expr, design in parts:
        up, down = (Evaluator(frame, draw, shifts={expr: x}) for x in (_NUDGE, -_NUDGE))
        stack = [
            _scaled_rows(design, up.full(output, step)[0], down.full(output, step)[0])
            if expr in inside[output]
            else sparse.csr_array(design.shape)
            for output, step in outputs
        ]
        blocks.append(sparse.vstack(stack, format="csr"))
    return sparse.hstack(blocks, format="csr")


def _scaled_rows(design: sparse.csr_array, up: np.ndarray, down: np.ndarray) -> sparse.csr_array:
    with np.errstate(invalid="ignore"):
        slopes = (up - down) / (2 * _NUDGE)
    return sparse.diags_array(np.where(np.isfinite(slopes), slopes, 0)) @ design
