"""Reading the arguments of calls such as `gr(person, by = sex)`."""

import math
from collections.abc import Sequence

from irtformula.errors import FormulaError, suggestion
from irtformula.syntax import nodes
from irtformula.syntax.nodes import Node

_FLAGS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
_LONGEST_RANGE = 200_000
_CONSTANT_FUNCTIONS = {"log": math.log, "exp": math.exp, "sqrt": math.sqrt}


def refuse(node: Node, message: str) -> FormulaError:
    return FormulaError(node.span.annotate(message))


def bind(call: nodes.Call, names: Sequence[str], required: int = 1) -> dict[str, Node]:
    """Match arguments to names as R does: keywords first, then the rest by position."""
    bound: dict[str, Node] = {}
    for argument in call.arguments:
        if isinstance(argument, nodes.Keyword):
            if argument.name not in names:
                raise refuse(
                    argument,
                    f"{call.function}() does not support the argument '{argument.name}'. "
                    + suggestion(argument.name, names),
                )
            if argument.name in bound:
                raise refuse(argument, f"'{argument.name}' is given twice. Remove one.")
            bound[argument.name] = argument.value
    for argument in call.arguments:
        if not isinstance(argument, nodes.Keyword):
            name = next((name for name in names if name not in bound), None)
            if name is None:
                raise refuse(argument, f"Too many arguments: {call.function}({', '.join(names)}).")
            bound[name] = argument
    for name in names[:required]:
        if name not in bound:
            raise refuse(call, f"{call.function}() needs its argument '{name}'.")
    return bound


def word(node: Node) -> str:
    """A name, written with or without quotes."""
    match node:
        case nodes.Name(name=text) | nodes.String(value=text):
            return text
    return nodes.unparse(node)


def words(node: Node, ranges: bool = True) -> list[str]:
    """One name, several in `c(...)`, or the whole numbers of a range such as `4:1`."""
    if isinstance(node, nodes.Call) and node.function == "c" and node.arguments:
        return [word(each) for each in node.arguments]
    if ranges and isinstance(node, nodes.Chain) and node.operators == (":",):
        start, end = (whole_number(each, -_LONGEST_RANGE) for each in node.operands)
        if abs(end - start) >= _LONGEST_RANGE:
            raise refuse(node, f"The limit is {_LONGEST_RANGE:,} numbers. Shorten the range.")
        step = 1 if start <= end else -1
        return [str(each) for each in range(start, end + step, step)]
    return [word(node)]


def flag(node: Node | None, default: bool) -> bool:
    if node is None:
        return default
    if not isinstance(node, nodes.Name) or node.name not in _FLAGS:
        raise refuse(node, "Write TRUE or FALSE here.")
    return _FLAGS[node.name]


def number(node: Node) -> float:
    """The value of arithmetic on numbers, such as `-1/4` or `log(2)`."""
    try:
        value = _arithmetic(node)
    except ArithmeticError, ValueError:
        value = math.nan
    if math.isnan(value):
        raise refuse(node, "This has no finite value.")
    return value


def whole_number(node: Node, least: int = 1) -> int:
    value = number(node)
    if not value.is_integer() or value < least:
        raise refuse(node, f"Write a whole number of at least {least} here.")
    return int(value)


def numbers(node: Node) -> tuple[float, ...]:
    """One number, or several in `c(...)`."""
    if isinstance(node, nodes.Call) and node.function == "c":
        return tuple(map(number, node.arguments))
    return (number(node),)


def _arithmetic(node: Node) -> float:
    match node:
        case nodes.Number(value=value):
            return value
        case nodes.Name(name="Inf" | "inf"):
            return math.inf
        case nodes.Brackets(inner=inner):
            return _arithmetic(inner)
        case nodes.Negation(operand=operand):
            return -_arithmetic(operand)
        case nodes.Call(function=function, arguments=(inner,)) if function in _CONSTANT_FUNCTIONS:
            return _CONSTANT_FUNCTIONS[function](_arithmetic(inner))
        case nodes.Chain(operands=(base, exponent), operators=("^",)):
            return math.pow(_arithmetic(base), _arithmetic(exponent))
        case nodes.Chain(operands=operands, operators=operators) if operators[0] in "+-*/":
            value = _arithmetic(operands[0])
            for operator, other in zip(operators, map(_arithmetic, operands[1:]), strict=True):
                if operator in "+-":
                    value += other if operator == "+" else -other
                else:
                    value = value * other if operator == "*" else value / other
            return value
    raise refuse(node, "Write a number here.")
