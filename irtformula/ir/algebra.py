"""Looking at expressions as sums and products."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache

from irtformula.ir.expressions import (
    Call,
    Expr,
    Known,
    Named,
    Number,
    add,
    call,
    find,
    is_call,
    multiply,
    rewrite,
    unnamed,
    with_children,
)
from irtformula.ir.links import OGIVE_OF_FUNCTION, Ogive

_MAX_PRODUCTS = 64

Polynomial = dict[tuple[Expr, ...], float]
"""Products of atoms, each with its numeric coefficient."""


def expand(expr: Expr, should_open: Callable[[Expr], bool] = lambda _: True) -> Polynomial:
    """Multiply out the sums and products that `should_open` accepts, and collect like terms."""
    order: dict[Expr, int] = {}

    def collect(terms: list[tuple[tuple[Expr, ...], float]]) -> Polynomial:
        total: Polynomial = {}
        for atoms, coefficient in terms:
            key = tuple(sorted(atoms, key=lambda atom: order.setdefault(atom, len(order))))
            total[key] = total.get(key, 0.0) + coefficient
        return {key: value for key, value in total.items() if abs(value) > 1e-15 or len(terms) == 1}

    def visit(part: Expr) -> Polynomial:
        inner = unnamed(part)
        if isinstance(inner, Number):
            return {(): inner.value}
        if is_call(inner, "add") and should_open(part):
            return collect([term for child in inner.children for term in visit(child).items()])
        if is_call(inner, "multiply") and should_open(part):
            total: Polynomial = {(): 1.0}
            for factor in map(visit, inner.children):
                if len(total) * len(factor) > _MAX_PRODUCTS:
                    return {(part,): 1.0}
                total = collect(
                    [(a + b, x * y) for a, x in total.items() for b, y in factor.items()]
                )
            return total
        return {(part,): 1.0}

    return visit(expr)


def simplify(expr: Expr) -> Expr:
    """Cancel like terms, so that `g + (1 - g)` is exactly 1."""
    terms = expand(expr, lambda part: not isinstance(part, Named) or not part.is_known)
    return add(*(multiply(coefficient, *atoms) for atoms, coefficient in terms.items()))


def summands(expr: Expr) -> list[Expr]:
    """The terms of a sum, seen through names."""
    inner = unnamed(expr)
    if is_call(inner, "add"):
        return [term for child in inner.children for term in summands(child)]
    return [inner]


def sums_holding(expr: Expr, leaf: Expr) -> list[Expr]:
    """The widest sums that have `leaf` as one of their terms."""
    found: list[Expr] = []

    def note(part: Expr) -> Expr | None:
        terms = summands(part)
        if leaf not in terms:
            return None
        found.append(part)
        for term in terms:
            if term != leaf:
                rewrite(term, note)
        return part

    rewrite(expr, note)
    return found


def cofactors(expr: Expr, leaf: Expr, outer: tuple[Expr, ...] = ()) -> Iterator[tuple[Expr, ...]]:
    """What multiplies `leaf`, once for each place where it stands."""
    if expr == leaf:
        yield outer
    elif is_call(expr, "multiply"):
        for position, child in enumerate(expr.children):
            others = expr.children[:position] + expr.children[position + 1 :]
            yield from cofactors(child, leaf, outer + others)
    else:
        linear = isinstance(expr, Named) or is_call(expr, "add")
        for child in expr.children:
            yield from cofactors(child, leaf, outer if linear else ())


def bundle(expr: Expr, side: Callable[[Expr], Hashable | None], name: str = "term") -> Expr:
    """Bracket the operands of each sum and product that share a side.

    With items as one side, `b + theta + r_item` becomes `(b + r_item) + theta`. A side of None
    leaves the operand alone, and values that vary over nothing join the first bracket.
    """

    # Likelihoods use their parts many times over, so each is visited once.
    @cache
    def visit(part: Expr, name: str) -> Expr:
        if isinstance(part, Known) or not part.children:
            return part
        name = part.name if isinstance(part, Named) else name
        children = tuple(visit(child, name) for child in part.children)
        if isinstance(part, Call) and is_call(part, "add", "multiply"):
            return _bracket(part, children, side, name)
        return with_children(part, children)

    return visit(expr, name)


def _bracket(
    expr: Call, children: tuple[Expr, ...], side: Callable[[Expr], Hashable | None], name: str
) -> Expr:
    groups: dict[Hashable, list[Expr]] = {}
    constants = [child for child in children if not child.grain]
    for position, child in enumerate(children):
        if child.grain:
            groups.setdefault(side(child) or position, []).append(child)
    host = next((key for key in groups if not isinstance(key, int)), None)
    if host is None or len(groups) == 1:
        return with_children(expr, children)
    numbers = [child for child in constants if isinstance(child, Number)]
    groups[host] = [child for child in constants if child not in numbers] + groups[host]
    parts = [
        Named(name, call(expr.function, *group)) if len(group) > 1 else group[0]
        for group in groups.values()
    ]
    return call(expr.function, *numbers, *parts)


@dataclass(frozen=True)
class Asymptotes:
    """A probability written as lower * (1 - F(x)) + upper * F(x)."""

    lower: Expr
    upper: Expr
    ogive: Ogive
    argument: Expr

    @property
    def ends(self) -> tuple[Named, Named]:
        return Named("lower", self.lower), Named("upper", self.upper)


def asymptotes(probability: Expr) -> Asymptotes | None:
    """Recognise a probability that is linear in one distribution function, however written."""
    curves = [part for part in find(probability, Call) if part.function in OGIVE_OF_FUNCTION]
    # Guessing is often a distribution function too. The curve is the one that varies most.
    for curve in sorted(curves, key=lambda part: (-len(part.grain), -len(list(find(part, Expr))))):

        def holds_curve(part: Expr, curve: Call = curve) -> bool:
            return curve in find(part, Call)

        holders = [
            [unnamed(atom) for atom in atoms if holds_curve(atom)]
            for atoms in expand(probability, holds_curve)
        ]
        if all(atoms in ([], [curve]) for atoms in holders):
            ends: list[dict[Expr, Expr]] = [{curve: Number(0.0)}, {curve: Number(1.0)}]
            lower, upper = (simplify(rewrite(probability, end.get)) for end in ends)
            return Asymptotes(lower, upper, OGIVE_OF_FUNCTION[curve.function], curve.arguments[0])
    return None
