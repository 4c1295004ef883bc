"""The expression writer, restricted to the forms in which the formula was written."""

from dataclasses import dataclass

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.stan.code import ATOM, PRODUCT, Code
from irtformula.stan.plain.context import format_vector
from irtformula.stan.spaces import SCALAR, Shape
from irtformula.stan.writer import Writer


@dataclass(frozen=True, eq=False)
class Symbol(ir.Leaf):
    """A leaf that is already Stan code."""

    text: str
    binding: int = ATOM


def make_real(text: str) -> Symbol:
    return Symbol(frozenset(), text)


def make_vector(text: str, binding: int = ATOM) -> Symbol:
    return Symbol(frozenset({Varies.ROW}), text, binding)


class PlainWriter(Writer):
    """Writes expressions of `Symbol` leaves. Only named values get a variable."""

    def value(self, expr: Expr) -> Code:
        return self.variable(expr) if isinstance(expr, ir.Named) else super().value(expr)

    def at(self, expr: Expr, shape: Shape) -> Code:
        # Stan broadcasts reals in arithmetic, in functions and in distributions.
        return self.value(expr)

    def _compute(self, expr: Expr, shape: Shape) -> Code:
        match expr:
            case Symbol():
                return Code(expr.text, shape, expr.binding)
            case ir.Named():
                return self.value(expr.body)
            case ir.Call(function="vector"):
                return Code(format_vector([self.value(x).text for x in expr.arguments]), shape)
            case ir.Call(function="log_Phi", arguments=(argument,)):
                return Code(f"std_normal_lcdf({self.value(argument).text} |)", shape)
            case ir.Call("multiply", (ir.Number(-1), ir.Call("log1p_exp", (argument,)))):
                is_negated = ir.is_call(argument, "multiply") and ir.Number(-1) in argument.children
                function = "log_inv_logit" if is_negated else "log1m_inv_logit"
                return self.value(ir.call(function, -argument if is_negated else argument))
        return super()._compute(expr, shape)

    def _operands(self, operands: tuple[Expr, ...], shape: Shape) -> list[Code]:
        return [self.value(operand) for operand in operands]

    def _product(self, factors: tuple[Expr, ...], shape: Shape) -> Code:
        divisors = [x.children[0] for x in factors if ir.is_call(x, "inv")]
        if not divisors:
            return super()._product(factors, shape)
        numerator = ir.multiply(*(x for x in factors if not ir.is_call(x, "inv")))
        text = self.value(numerator).within(PRODUCT)
        for divisor in map(self.value, divisors):
            text += f" {'/' if divisor.shape == SCALAR else './'} {divisor.within(ATOM)}"
        return Code(text, shape, PRODUCT)
