"""The variables of linear formulas: columns, and transforms of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.errors import listing, suggestion
from irtformula.ir import expressions as ir
from irtformula.ir.frame import Frame
from irtformula.lowering.arithmetic import lower_arithmetic
from irtformula.lowering.table import Table
from irtformula.numeric.evaluate import known_values
from irtformula.syntax import arguments, nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.nodes import Node

MAX_BASIS = 100
_OPERATOR_LETTERS = str.maketrans({"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ"})


@dataclass(frozen=True)
class Variable:
    name: str
    values: np.ndarray
    """Level codes of a factor, or a matrix with a column per suffix."""
    suffixes: tuple[str, ...] = ("",)
    is_factor: bool = False


def brms_spelling(text: str) -> str:
    """Text as brms spells it in the name of a coefficient."""
    return re.sub(r"""[\s()\[\],"'`]""", "", text).translate(_OPERATOR_LETTERS)


def variable_name(node: Node) -> str:
    return node.name if isinstance(node, nodes.Name) else brms_spelling(nodes.unparse(node))


def read_variable(node: Node, table: Table) -> Variable:
    if isinstance(node, nodes.Name) and not table.holds_numbers(node.name):
        table.refuse_times(node)
        return _factor(node, table.observed(node.name), table)
    if isinstance(node, nodes.Call) and node.function in _TRANSFORMS:
        return _TRANSFORMS[node.function](node, table)
    return Variable(variable_name(node), numbers(node, table)[:, None])


def numbers(node: Node, table: Table) -> np.ndarray:
    """The value of arithmetic on columns, for each row."""
    columns: dict[str, np.ndarray] = {}

    def resolve(part: Node) -> ir.Expr:
        key = nodes.unparse(part)
        if isinstance(part, nodes.Name):
            columns[key] = table.numbers(part)
        else:
            columns[key] = read_variable(part, table).values[:, 0]
        return ir.Data(frozenset(), key)

    expr = lower_arithmetic(node, resolve, transforms=("scale",))
    return table.finite(node, known_values(expr, Frame(table.size, columns=columns)))


def _factor(node: Node, observed: tuple[np.ndarray, list[str]], table: Table) -> Variable:
    name = variable_name(node)
    codes, labels = table.factor(
        node.name if isinstance(node, nodes.Name) else nodes.unparse(node), observed
    )
    dtype = table.data[name].dtype if isinstance(node, nodes.Name) else None
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.ordered:
            table.note("data", f"'{name}' is ordered, and has treatment contrasts all the same.")
    elif dtype is not None and sum(map(levels.is_numeral, labels)) > max(5, 0.8 * len(labels)):
        table.note(
            "data",
            f"'{name}' is text ({listing(labels, 3)}), so each value gets a coefficient. For "
            f"a slope convert it to numbers; to confirm, write factor({nodes.quote(name)}).",
            warns=True,
        )
    return Variable(name, codes, tuple(labels), is_factor=True)


def _as_factor(node: nodes.Call, table: Table) -> Variable:
    given = arguments.bind(node, ("x", "levels"))
    column = given["x"]
    if isinstance(column, nodes.Name):
        codes, labels = table.observed(column.name)
    else:
        codes, labels = levels.as_levels(pd.Series(numbers(column, table)))
    if "levels" in given:
        wanted = list(dict.fromkeys(arguments.words(given["levels"])))
        missing = [each for each in levels.used_labels(codes, labels) if each not in wanted]
        if missing:
            raise table.refuse(given["levels"], f"Add {listing(missing)} to levels = c(...).")
        codes, labels = levels.recode(codes, labels, wanted), wanted
    return _factor(node, (codes, labels), table)


def _relevel(node: nodes.Call, table: Table) -> Variable:
    given = arguments.bind(node, ("x", "ref"), required=2)
    column, reference = given["x"], arguments.word(given["ref"])
    if isinstance(column, nodes.Name):
        column = nodes.Call(column.span, "factor", (column,))
    factor = read_variable(column, table)
    labels = list(factor.suffixes)
    if not factor.is_factor or reference not in labels:
        hint = suggestion(reference, labels if factor.is_factor else [])
        raise table.refuse(given["ref"], f"{column.span.text} has no level '{reference}'. {hint}")
    order = [reference, *(label for label in labels if label != reference)]
    codes = levels.recode(factor.values, labels, order)
    return Variable(variable_name(node), codes, tuple(order), is_factor=True)


def _scale(node: nodes.Call, table: Table) -> Variable:
    given = arguments.bind(node, ("x", "center", "scale"))
    values = numbers(given["x"], table)

    def learn() -> list[float]:
        mean = _setting(given.get("center"), float(values.mean()), 0.0)
        spread = float(np.sqrt(np.square(values - mean).sum() / max(1, len(values) - 1)))
        spread = _setting(given.get("scale"), spread, 1.0)
        if spread <= 1e-14 * abs(mean):
            raise table.refuse(node, f"{given['x'].span.text} has no spread. Remove the term.")
        return [mean, spread]

    mean, spread = table.recall("transforms", nodes.unparse(node), learn)
    return _basis(node, ((values - mean) / spread)[:, None], table)


def _setting(node: Node | None, if_true: float, if_false: float) -> float:
    """An argument that is TRUE by default, FALSE or a number."""
    if node is None or isinstance(node, nodes.Name):
        return if_true if arguments.flag(node, True) else if_false
    return arguments.number(node)


def _poly(node: nodes.Call, table: Table) -> Variable:
    from formulaic.transforms import poly

    given = arguments.bind(node, ("x", "degree", "raw"))
    values = numbers(given["x"], table)
    degree = _size(given.get("degree"), 1)
    raw = arguments.flag(given.get("raw"), False)

    def learn() -> dict[str, list[float]]:
        if not raw and degree >= len(np.unique(values)):
            raise table.refuse(node, "The degree must be below the number of distinct values.")
        state: dict[str, Any] = {}
        poly(values, degree, raw=raw, _state=state)
        return {key: [float(each[k]) for k in sorted(each)] for key, each in state.items()}

    stored = table.recall("transforms", nodes.unparse(node), learn)
    state = {key: dict(enumerate(each)) for key, each in stored.items()}
    return _basis(node, np.asarray(poly(values, degree, raw=raw, _state=state)), table)


def _bs(node: nodes.Call, table: Table) -> Variable:
    from scipy.interpolate import BSpline

    given = arguments.bind(node, ("x", "df", "knots", "degree", "intercept", "Boundary.knots"))
    values = numbers(given["x"], table)
    degree = _size(given.get("degree"), 3)
    first = 0 if arguments.flag(given.get("intercept"), False) else 1

    def learn() -> list[float]:
        ends = arguments.numbers(given["Boundary.knots"]) if "Boundary.knots" in given else values
        low, high = float(np.min(ends, initial=np.inf)), float(np.max(ends, initial=-np.inf))
        inside = values[(low <= values) & (values <= high)]
        if not -np.inf < low < high < np.inf or not inside.size:
            raise table.refuse(node, "bs() needs a range of values. Check the column and its ends.")
        count = max(0, _size(given.get("df"), degree) - degree - 1 + first)
        inner = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1]).tolist()
        inner = sorted(arguments.numbers(given["knots"])) if "knots" in given else inner
        if len(inner) > MAX_BASIS or not all(low < knot < high for knot in inner):
            raise table.refuse(
                node, f"The knots, {MAX_BASIS} at most, must lie inside the range. Use fewer."
            )
        return [low] * (degree + 1) + inner + [high] * (degree + 1)

    knots = table.recall("transforms", nodes.unparse(node), learn)
    basis = BSpline.design_matrix(values, knots, degree, extrapolate=True).toarray()
    return _basis(node, basis[:, first:], table)


def _size(node: Node | None, default: int) -> int:
    size = default if node is None else arguments.whole_number(node)
    if node is not None and size > MAX_BASIS:
        raise refuse(node, f"The limit is {MAX_BASIS} columns. Choose a smaller number.")
    return size


def _basis(node: Node, matrix: np.ndarray, table: Table) -> Variable:
    count = matrix.shape[1]
    suffixes = tuple(str(k + 1) for k in range(count)) if count > 1 else ("",)
    return Variable(variable_name(node), table.finite(node, matrix), suffixes)


_TRANSFORMS: dict[str, Callable[[nodes.Call, Table], Variable]] = {
    "factor": _as_factor,
    "as.factor": _as_factor,
    "relevel": _relevel,
    "scale": _scale,
    "poly": _poly,
    "bs": _bs,
}


def monotonic_steps(node: Node, table: Table) -> tuple[np.ndarray, int]:
    """For `mo(x)`: how many steps each row is above the lowest value, and the most there are."""
    assert isinstance(node, nodes.Call)
    column = arguments.bind(node, ("x",))["x"]
    if isinstance(column, nodes.Name) and not table.holds_numbers(column.name):

        def learn_order() -> list[str]:
            if not getattr(table.data[column.name].dtype, "ordered", False):
                raise table.refuse(node, "mo() needs whole numbers or an ordered Categorical.")
            return levels.used_labels(*table.observed(column.name))

        table.recall("levels", nodes.unparse(node), learn_order)
        steps, labels = table.factor(nodes.unparse(node), table.observed(column.name))
        most = len(labels) - 1
    else:
        values = numbers(column, table)
        low, high = table.recall(
            "transforms", nodes.unparse(node), lambda: [float(values.min()), float(values.max())]
        )
        if not np.array_equal(values, values.round().clip(low, high)):
            raise table.refuse(node, f"mo() needs whole numbers from {low:g} to {high:g}.")
        steps, most = (values - low).astype(int), int(high - low)
    if not 1 <= most <= MAX_BASIS:
        raise table.refuse(node, f"mo() needs between 2 and {MAX_BASIS + 1} ordered values.")
    return steps, most
