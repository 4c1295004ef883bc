"""Values of expressions over draws and rows."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.functions import FUNCTIONS
from irtformula.ir.model import Draws

CHUNK = 500_000
"""Values in one working array: small enough to stay in the processor's cache."""

# glibc keeps twice as much free memory as the largest block it has released, up to 32 MB. Without
# this one, every chunk's arrays go back to the system, and faulting them in again doubles the time.
np.empty(30_000_000, dtype=np.uint8)


class Evaluator:
    """Evaluates expressions to arrays that broadcast to (draws, rows), sharing common parts.

    `given` sets the values of some expressions. They may have further leading axes, such as one
    for the points of a grid. `shifts` are added to the expressions that they name.
    """

    def __init__(
        self,
        frame: Frame,
        draws: Draws | None = None,
        steps: int = 0,
        given: Mapping[Expr, np.ndarray] | None = None,
        shifts: Mapping[Expr, np.ndarray | float] | None = None,
        dtype: type = np.float64,
    ) -> None:
        self._frame, self._dtype = frame, dtype
        self._draws = draws or {}
        self._steps = steps
        self._shifts = shifts or {}
        self._values = {(expr, 0): value for expr, value in (given or {}).items()}

    def __call__(self, expr: Expr, step: int = 0) -> np.ndarray:
        key = (expr, step if Varies.STEP in expr.grain else 0)
        if key not in self._values:
            with np.errstate(all="ignore"):
                value: np.ndarray = self._compute(expr, step).astype(self._dtype, copy=False)
            self._values[key] = value + self._shifts[expr] if expr in self._shifts else value
        return self._values[key]

    def full(self, expr: Expr, step: int = 0) -> np.ndarray:
        """The value with its axes for draws and rows at full length."""
        value = self(expr, step)
        shape = (count_draws(self._draws), self._frame.size)
        return np.broadcast_to(value, np.broadcast_shapes(value.shape, shape))

    def with_response(self, responses: np.ndarray | float) -> Evaluator:
        """For other responses, keeping the values that do not depend on them."""
        other = copy.copy(self)
        other._frame = self._frame.with_column("y", responses)
        other._values = {
            key: x for key, x in self._values.items() if Varies.RESPONSE not in key[0].grain
        }
        return other

    def _compute(self, expr: Expr, step: int) -> np.ndarray:
        match expr:
            case ir.Number():
                return np.asarray(expr.value)
            case ir.Step():
                return np.asarray(float(step))
            case ir.Data():
                return self._frame.columns[expr.column]
            case ir.Named():
                return self(expr.body, step)
            case ir.Element():
                return self._draws[expr.parameter][:, expr.index, None]
            case ir.Lookup():
                index = np.atleast_1d(self(expr.index, step)).astype(np.intp)
                return self._draws[expr.parameter].take(index, axis=1)
            case ir.Population():
                design = self._frame.designs[expr.design]
                start = _step_offset(expr, step, design.shape[1])
                coefficients = self._draws[expr.parameter][:, start : start + design.shape[1]]
                return (design @ coefficients.T).T if design.nnz else np.zeros(())
            case ir.Effect():
                return self._effect(expr, step)
            case ir.OverSteps():
                return self._fold(expr)
        assert isinstance(expr, ir.Call)
        arguments = [self(argument, step) for argument in expr.arguments]
        if expr.function == "add":
            return sum(arguments[1:], arguments[0])
        if expr.function == "multiply":
            return _product(arguments)
        return FUNCTIONS[expr.function].numpy(*arguments)

    def _effect(self, expr: ir.Effect, step: int) -> np.ndarray:
        effects, levels = self._draws[expr.block], self._frame.codes[expr.factor]
        start = expr.start + _step_offset(expr, step, expr.width)
        if expr.design is None:
            return effects[:, :, start].take(levels, axis=1)
        design = self._frame.designs[expr.design]
        shape = (self._frame.size, effects[0].size)
        columns = np.repeat(levels, np.diff(design.indptr)) * np.intp(effects.shape[2])
        spread = type(design)((design.data, columns + start + design.indices, design.indptr), shape)
        return (spread @ effects.reshape(len(effects), -1).T).T

    def _fold(self, expr: ir.OverSteps) -> np.ndarray:
        total: np.ndarray = np.zeros((), self._dtype)
        for step in range(self._steps, 0, -1):
            total = total + self(expr.arguments[0], step)
            if expr.function == "normalise":
                total = self(expr.arguments[1], step) * FUNCTIONS["log1p_exp"].numpy(total)
        return total


def _product(factors: list[np.ndarray]) -> np.ndarray:
    total, *rest = sorted(factors, key=np.size)
    for factor in rest:
        total = total * factor
    return total


def _step_offset(leaf: Expr, step: int, width: int) -> int:
    return (step - 1) * width if Varies.STEP in leaf.grain else 0


def known_values(expr: Expr, frame: Frame, step: int = 0) -> np.ndarray:
    """One value per row of an expression that has no parameters."""
    return np.broadcast_to(Evaluator(frame)(expr, step), (frame.size,))


def count_draws(draws: Draws) -> int:
    return max((len(values) for values in draws.values()), default=1)


def take_draws(draws: Draws, which: slice | np.ndarray) -> Draws:
    return {name: values[which] for name, values in draws.items()}


def thin(draws: Draws, most: int) -> Draws:
    """At most this many draws, evenly spaced."""
    total = count_draws(draws)
    return take_draws(draws, np.linspace(0, total - 1, min(most, total)).round().astype(int))


def chunks(count: int, size_of_one: int) -> Iterator[slice]:
    """Slices of `range(count)` that each make a working array of about `CHUNK` values."""
    length = max(1, CHUNK // max(1, size_of_one))
    return (slice(start, min(start + length, count)) for start in range(0, count, length))
