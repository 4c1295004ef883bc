"""Recognition of a response probability as one ogive between two asymptotes, in any notation."""

import math
from collections.abc import Collection

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import Asymptotes, asymptotes, expand, simplify, summands
from irtformula.ir.expressions import Expr

SYMMETRIC_OGIVES = ("inv_logit", "Phi")
"""Distribution functions with F(-x) = 1 - F(x)."""


def find_ogive(probability: Expr, effects: Collection[ir.Effect]) -> Asymptotes | None:
    """Write `probability` as lower + (upper - lower) F(x), where x contains the person `effects`.

    `1 / (1 + exp(-x))`, `exp(x) / (1 + exp(x))`, `1 - inv_logit(-x)` and `(1 + tanh(x / 2)) / 2`
    all give F = inv_logit with lower = 0 and upper = 1. Returns None if there is no such form.
    """
    rewriter = _Rewriter(frozenset(effects))
    standard = rewriter.rewrite_quotients(ir.rewrite(probability, rewriter.rewrite_function))
    form = asymptotes(rewriter.unify_ogives(standard))
    if form is None:
        return None
    in_asymptotes = set(ir.find(form.lower + form.upper, ir.Effect)).intersection(effects)
    if not in_asymptotes.isdisjoint(ir.find(form.argument, ir.Effect)):
        return None
    if form.ogive.function in SYMMETRIC_OGIVES and (form.lower == ir.ONE or form.upper == ir.ZERO):
        return Asymptotes(form.upper, form.lower, form.ogive, -form.argument)
    return form


class _Rewriter:
    """Rewrites only the subexpressions that depend on the person effects."""

    def __init__(self, effects: frozenset[ir.Effect]) -> None:
        self._effects = effects

    def has_effect(self, expr: Expr) -> bool:
        return not self._effects.isdisjoint(ir.find(expr, ir.Effect))

    def rewrite_function(self, expr: Expr) -> Expr | None:
        """Express one function call through `exp`, `inv` and the ogives."""
        if not self.has_effect(expr):
            return expr
        if not ir.is_call(expr, "tanh", "Phi_approx", "expm1", "pow", "exp"):
            return None
        first, *others = (ir.rewrite(child, self.rewrite_function) for child in expr.children)
        if ir.is_call(expr, "tanh"):
            return 2 * ir.call("inv_logit", 2 * first) - 1
        if ir.is_call(expr, "Phi_approx"):
            return ir.call("Phi", first)
        if ir.is_call(expr, "pow"):
            if others[0] == ir.Number(-1.0):
                return ir.call("inv", first)
            return None if self.has_effect(first) else ir.call("exp", others[0] * _log(first))
        return self._rewrite_exponential(first) - float(ir.is_call(expr, "expm1"))

    def _rewrite_exponential(self, exponent: Expr) -> Expr:
        terms = expand(exponent)
        for atoms, coefficient in terms.items():
            atom = ir.unnamed(atoms[0]) if len(atoms) == 1 and coefficient == -1 else ir.ZERO
            if not self.has_effect(atom):
                continue
            if ir.is_call(atom, "exp") and len(terms) == 1:
                return 1 - ir.call("inv_cloglog", atom.children[0])
            if ir.is_call(atom, "log", "log1p", "log1p_exp"):
                inner = atom.children[0]
                inner = ir.call("exp", inner) if ir.is_call(atom, "log1p_exp") else inner
                denominator = inner if ir.is_call(atom, "log") else 1 + inner
                return _exp(simplify(exponent + atoms[0])) / denominator
        return ir.call("exp", exponent)

    def rewrite_quotients(self, probability: Expr) -> Expr:
        """Replace each u / (u + v) by inv_logit(log u - log v)."""
        if not any(map(self._is_quotient, ir.find(probability, ir.Call))):
            return probability
        products = expand(probability, self.has_effect).items()
        return ir.add(*(size * self._rewrite_product(atoms) for atoms, size in products))

    def _is_quotient(self, expr: Expr) -> bool:
        return ir.is_call(expr, "inv") and self._split_denominator(expr.children[0]) is not None

    def _split_denominator(self, denominator: Expr) -> tuple[Expr, Expr] | None:
        """The logarithms of u and v, for a denominator u + v in which v depends on the effects."""
        terms = summands(denominator)
        parts = [term for term in terms if self.has_effect(term)]
        if constants := [term for term in terms if term not in parts]:
            parts.insert(0, ir.add(*constants))
        logarithms = [x for x in map(self._take_logarithm, parts) if x is not None]
        return (logarithms[0], logarithms[1]) if len(parts) == len(logarithms) == 2 else None

    def _rewrite_product(self, atoms: tuple[Expr, ...]) -> Expr:
        factors = [ir.unnamed(atom) for atom in atoms if self.has_effect(atom)]
        quotients = list(filter(self._is_quotient, factors))
        if len(quotients) == 1:
            numerator = self._take_logarithm(
                ir.multiply(*(x for x in factors if x != quotients[0]))
            )
            logarithms = self._split_denominator(quotients[0].children[0])
            if numerator is not None and logarithms is not None:
                for own, other in (logarithms, logarithms[::-1]):
                    if not self.has_effect(remainder := simplify(numerator - own)):
                        constants = (atom for atom in atoms if not self.has_effect(atom))
                        curve = ir.call("inv_logit", own - other)
                        return ir.multiply(*constants, _exp(remainder), curve)
        return ir.multiply(*atoms)

    def _take_logarithm(self, expr: Expr) -> Expr | None:
        """The logarithm of a product of exponentials; None for other functions of the effects."""
        inner = ir.unnamed(expr)
        if ir.is_call(inner, "exp"):
            return inner.children[0]
        if not self.has_effect(inner):
            return _log(inner)
        if not ir.is_call(inner, "multiply", "inv"):
            return None
        logarithms = [x for x in map(self._take_logarithm, inner.children) if x is not None]
        if len(logarithms) < len(inner.children):
            return None
        return -logarithms[0] if ir.is_call(inner, "inv") else ir.add(*logarithms)

    def unify_ogives(self, probability: Expr) -> Expr:
        """Write F(x) and F(-x) in terms of the first such call."""
        calls = [x for x in ir.find(probability, ir.Call) if ir.is_call(x, *SYMMETRIC_OGIVES)]
        calls = list(filter(self.has_effect, calls))
        replacements: dict[Expr, Expr] = {}
        for other in (x for x in calls[1:] if x.function == calls[0].function):
            for sign, replacement in ((-1, calls[0]), (1, 1 - calls[0])):
                if simplify(calls[0].arguments[0] + sign * other.arguments[0]) == ir.ZERO:
                    replacements[other] = replacement
        return ir.rewrite(probability, replacements.get)


def _exp(expr: Expr) -> Expr:
    return ir.Number(math.exp(expr.value)) if isinstance(expr, ir.Number) else ir.call("exp", expr)


def _log(expr: Expr) -> Expr:
    if isinstance(expr, ir.Number) and expr.value > 0:
        return ir.Number(math.log(expr.value))
    return ir.call("log", expr)
