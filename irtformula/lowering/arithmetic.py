"""Non-linear formula text as an expression."""

import math
from collections.abc import Callable
from typing import Any

from irtformula.errors import suggestion
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.functions import FUNCTIONS, R_SPELLINGS
from irtformula.numeric.evaluate import Evaluator
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.nodes import Node

PUBLIC_FUNCTIONS = [name for name, function in FUNCTIONS.items() if function.public]
_SMOOTHS = ("gp", "ns", "s", "t2", "te", "ti")
_OTHER_BRMS_TERMS = (
    *_SMOOTHS,
    *("ar", "arma", "car", "cosy", "cse", "fcor", "ma", "sar", "unstr"),
    *("me", "mi", "mm", "mmc", "re"),
)
_LINEAR_ONLY = ("bs", "cs", "factor", "gr", "mo", "offset", "poly", "relevel", "scale")


def lower_arithmetic(
    node: Node, resolve: Callable[[Any], Expr], transforms: tuple[str, ...] = ()
) -> Expr:
    """`resolve` gives the meaning of a name, or of a call to one of `transforms`.

    Every number is real, so 1/4 is 0.25.
    """

    def visit(part: Node) -> Expr:
        match part:
            case nodes.Number(value=value):
                return ir.Number(value)
            case nodes.Name():
                return resolve(part)
            case nodes.Call(function=function) if function in transforms:
                return resolve(part)
            case nodes.Brackets(inner=inner) | nodes.Call(function="I", arguments=(inner,)):
                return visit(inner)
            case nodes.Negation(operand=operand):
                return -visit(operand)
            case nodes.Call(arguments=given):
                return _apply(part, _function(part), *map(visit, given))
            case nodes.Chain(operands=operands, operators=("^",)):
                return _apply(part, "pow", *map(visit, operands))
            case nodes.Chain(operands=operands, operators=operators) if operators[0] in "+-*/":
                values = list(map(visit, operands))
                for position, operator in enumerate(operators, start=1):
                    if operator == "-":
                        values[position] = -values[position]
                    elif operator == "/":
                        values[position] = _apply(operands[position], "inv", values[position])
                return ir.add(*values) if operators[0] in "+-" else ir.multiply(*values)
            case nodes.Chain(operators=("|" | "||", *_)):
                raise refuse(
                    part,
                    "A non-linear formula cannot hold a group term. Move it to the formula of "
                    "a parameter, as in 'eta ~ 1 + (1 | item)'.",
                )
        raise refuse(part, "This is not arithmetic. Use numbers, names, functions and + - * / ^.")

    return visit(node)


def _function(node: nodes.Call) -> str:
    name = R_SPELLINGS.get(node.function, node.function)
    if name in _LINEAR_ONLY:
        raise refuse(
            node, f"{name}() is not supported here: it must be a term of a linear formula."
        )
    if name in _OTHER_BRMS_TERMS:
        mend = "For a curve, use bs()." if name in _SMOOTHS else "Remove it."
        raise refuse(node, f"The brms term {name}() is not supported. {mend}")
    if name not in PUBLIC_FUNCTIONS:
        hint = suggestion(name, [*PUBLIC_FUNCTIONS, *_LINEAR_ONLY])
        raise refuse(node, f"The function {name}() is not supported. {hint}")
    if len(node.arguments) != FUNCTIONS[name].arity:
        count = "one argument" if FUNCTIONS[name].arity == 1 else "two arguments"
        raise refuse(node, f"{node.function}() takes {count}.")
    return name


def _apply(node: Node, function: str, *arguments: Expr) -> Expr:
    result = ir.call(function, *arguments)
    if not all(isinstance(argument, ir.Number) for argument in arguments):
        return result
    value = float(Evaluator(Frame(1))(result))
    if not math.isfinite(value):
        raise refuse(node, "This has no finite value.")
    return ir.Number(value)
