"""Derivatives of an expression in the parameters, by one sweep back through its values."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import accumulate

import numpy as np
from scipy import special

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import ABILITY, Expr, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import Evaluator

Place = tuple[Expr, int]
"""An expression at one step between categories, or at 0 if it has none."""


def _log_normal(x: np.ndarray) -> np.ndarray:
    return -0.5 * (np.square(x) + np.log(2 * np.pi))


# Each takes the function's value, then its arguments, and gives a derivative for each argument.
SLOPES: dict[str, Callable[..., tuple[np.ndarray, ...]]] = {
    "abs": lambda y, x: (np.sign(x),),
    "atan": lambda y, x: (1 / (1 + x * x),),
    "cos": lambda y, x: (-np.sin(x),),
    "exp": lambda y, x: (y,),
    "expm1": lambda y, x: (y + 1,),
    "fmax": lambda y, a, b: (a >= b, a < b),
    "fmin": lambda y, a, b: (a <= b, a > b),
    "inv": lambda y, x: (-y * y,),
    "inv_cloglog": lambda y, x: (np.exp(x - np.exp(x)),),
    "inv_logit": lambda y, x: (y * special.expit(-x),),
    "inv_Phi": lambda y, x: (np.exp(-_log_normal(y)),),
    "log": lambda y, x: (1 / x,),
    "log10": lambda y, x: (1 / (x * np.log(10)),),
    "log1m": lambda y, x: (1 / (x - 1),),
    "log1m_exp": lambda y, x: (-np.exp(x - y),),
    "log1p": lambda y, x: (1 / (1 + x),),
    "log1p_exp": lambda y, x: (np.exp(x - y),),
    "log2": lambda y, x: (1 / (x * np.log(2)),),
    "log_Phi": lambda y, x: (np.exp(_log_normal(x) - y),),
    "logit": lambda y, x: (1 / (x * (1 - x)),),
    "Phi": lambda y, x: (np.exp(_log_normal(x)),),
    "Phi_approx": lambda y, x: (y * (1 - y) * (3 * 0.07056 * x * x + 1.5976),),
    "pow": lambda y, a, b: (b * a ** (b - 1), special.xlogy(y, a)),
    "sin": lambda y, x: (np.cos(x),),
    "sqrt": lambda y, x: (0.5 / y,),
    "square": lambda y, x: (2 * x,),
    "tanh": lambda y, x: (1 - y * y,),
}


class Differentiator:
    """For one expression without group effects, at one draw."""

    def __init__(self, root: Expr, steps: int) -> None:
        self.root, self._steps = root, steps
        self._order: dict[Place, None] = {}
        self._visit((root, 0))

    def add_gradient(
        self,
        values: Evaluator,
        frame: Frame,
        weights: np.ndarray,
        gradient: Mapping[str, np.ndarray],
    ) -> np.ndarray | float:
        """Add the gradient of `sum(weights * root)` by vector. Gives that in the ability."""
        pending: dict[Place, np.ndarray] = {(self.root, 0): weights}
        of_ability: np.ndarray | float = 0.0
        for expr, step in reversed(self._order):
            adjoint = _summed_to(pending.pop((expr, step)), values(expr, step).shape)
            if expr == ABILITY:
                of_ability = adjoint.ravel()
            elif isinstance(expr, ir.Leaf):
                _add_to_parameters(expr, step, adjoint.ravel(), values, frame, gradient)
            for child, share in self._shares(expr, step, adjoint, values):
                share = _summed_to(share, values(*child).shape)
                pending[child] = pending[child] + share if child in pending else share
        return of_ability

    def _children(self, expr: Expr, step: int) -> list[Place]:
        if isinstance(expr, ir.OverSteps):
            return [_place(expr.arguments[0], k) for k in range(1, self._steps + 1)]
        return [] if isinstance(expr, ir.Leaf) else [_place(x, step) for x in expr.children]

    def _visit(self, place: Place) -> None:
        if place not in self._order and not place[0].is_known:
            for child in self._children(*place):
                self._visit(child)
            self._order[place] = None

    def _shares(
        self, expr: Expr, step: int, adjoint: np.ndarray, values: Evaluator
    ) -> Iterator[tuple[Place, np.ndarray]]:
        children = self._children(expr, step)
        wanted = [k for k, (child, _) in enumerate(children) if not child.is_known]
        function = expr.function if isinstance(expr, ir.Call) else "add"
        arguments = [values(*child) for child in children]
        if function in ("add", "sum"):
            yield from ((children[k], adjoint) for k in wanted)
        elif function == "multiply":
            for k in wanted:
                others = sorted([*arguments[:k], *arguments[k + 1 :], adjoint], key=np.size)
                yield children[k], reduce(np.multiply, others)
        else:
            if function == "normalise":
                exists = [values(expr.children[1], k + 1) for k in range(self._steps)]
                slopes = _chances_of_passing(arguments, exists)
            else:
                slopes = SLOPES[function](values(expr, step), *arguments)
            yield from ((children[k], adjoint * slopes[k]) for k in wanted)


def _place(expr: Expr, step: int) -> Place:
    return expr, step if Varies.STEP in expr.grain else 0


def _chances_of_passing(odds: list[np.ndarray], exists: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The derivatives of log(1 + exp(g1) + exp(g1 + g2) + ...) in each g."""
    total, onward = np.zeros(()), []
    for each, is_there in zip(odds[::-1], exists[::-1], strict=True):
        onward.append(is_there * special.expit(total + each))
        total = is_there * np.logaddexp(0, total + each)
    return tuple(accumulate(onward[::-1], np.multiply))


def _summed_to(adjoint: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting."""
    if adjoint.shape == shape:
        return adjoint
    adjoint = adjoint.sum(axis=tuple(range(adjoint.ndim - len(shape))))
    return adjoint.sum(axis=tuple(k for k, size in enumerate(shape) if size == 1), keepdims=True)


def _add_to_parameters(
    leaf: ir.Leaf,
    step: int,
    adjoint: np.ndarray,
    values: Evaluator,
    frame: Frame,
    gradient: Draws,
) -> None:
    if isinstance(leaf, ir.Element):
        gradient[leaf.parameter][leaf.index] += adjoint.sum()
    elif isinstance(leaf, ir.Lookup):
        index = np.atleast_1d(values(leaf.index, step)).astype(np.intp)
        np.add.at(gradient[leaf.parameter], index, adjoint)
    elif isinstance(leaf, ir.Population) and (design := frame.designs[leaf.design]).nnz:
        start = max(step - 1, 0) * design.shape[1]
        gradient[leaf.parameter][start : start + design.shape[1]] += adjoint @ design
