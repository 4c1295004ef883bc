"""Expressions over responses. Each knows its grain: what it varies over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import cached_property


class Varies(Enum):
    """What a value can vary over, besides the grouping factors."""

    ROW = "row"
    RESPONSE = "response"
    STEP = "step"
    """The steps between ordered categories."""
    CELL = "cell"
    """Rows that are alike in all but person and response. Only passes use it."""
    NODE = "node"
    """The points of a quadrature grid. Only passes use it."""


Grain = frozenset[str | Varies]
"""Factor names, closed under nesting: what varies by item also varies by testlet."""


@dataclass(frozen=True, eq=False)
class Expr:
    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    @cached_property
    def grain(self) -> Grain:
        return frozenset().union(*(child.grain for child in self.children))

    @cached_property
    def is_known(self) -> bool:
        """Whether the data alone determine the value."""
        return all(child.is_known for child in self.children)

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        return (type(self), *(getattr(self, field.name) for field in fields(self)))

    @cached_property
    def _hash(self) -> int:
        return hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Expr)
            and hash(self) == hash(other)
            and (self._identity == other._identity)
        )

    def __getstate__(self) -> dict[str, object]:
        # Hashes of text differ between processes, so caches must not travel to workers.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __add__(self, other: Expr | float) -> Expr:
        return add(self, other)

    def __radd__(self, other: float) -> Expr:
        return add(other, self)

    def __sub__(self, other: Expr | float) -> Expr:
        return add(self, -lift(other))

    def __rsub__(self, other: float) -> Expr:
        return add(other, -self)

    def __mul__(self, other: Expr | float) -> Expr:
        return multiply(self, other)

    def __rmul__(self, other: float) -> Expr:
        return multiply(other, self)

    def __truediv__(self, other: Expr) -> Expr:
        return multiply(self, call("inv", other))

    def __neg__(self) -> Expr:
        return multiply(-1, self)


@dataclass(frozen=True, eq=False)
class Number(Expr):
    value: float


@dataclass(frozen=True, eq=False)
class Leaf(Expr):
    varies: Grain

    @cached_property
    def grain(self) -> Grain:
        return self.varies

    @cached_property
    def is_known(self) -> bool:
        return isinstance(self, Data | Step)


@dataclass(frozen=True, eq=False)
class Data(Leaf):
    """A numeric column of the frame."""

    column: str


@dataclass(frozen=True, eq=False)
class Step(Leaf):
    """The number of the current step, from 1."""


@dataclass(frozen=True, eq=False)
class Element(Leaf):
    """One element of a parameter vector."""

    parameter: str
    index: int = 0


@dataclass(frozen=True, eq=False)
class Population(Leaf):
    """A design matrix times a parameter vector.

    If it varies by step, the vector holds one set of coefficients after another.
    """

    parameter: str
    design: str


@dataclass(frozen=True, eq=False)
class Effect(Leaf):
    """A design matrix times the group effects of each row's level, from column `start` on.

    Without a design it is one intercept. Steps follow each other as in `Population`.
    """

    block: str
    factor: str
    start: int
    width: int
    design: str | None


@dataclass(frozen=True, eq=False)
class Lookup(Leaf):
    """The element of a parameter vector that a known expression names."""

    parameter: str
    index: Expr


@dataclass(frozen=True, eq=False)
class Ability(Leaf):
    """A value of the integrated trait."""


@dataclass(frozen=True, eq=False)
class Call(Expr):
    function: str
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class OverSteps(Call):
    """Folds the steps away.

    `sum` adds its argument over the steps. `normalise` takes the log odds of each step and
    whether the step exists, and gives log(1 + exp(g1) + exp(g1 + g2) + ...).
    """

    @cached_property
    def grain(self) -> Grain:
        return frozenset().union(*(child.grain for child in self.children)) - {Varies.STEP}


@dataclass(frozen=True, eq=False)
class Named(Expr):
    """A value with a name: a predictor of the formula, or a part of a likelihood."""

    name: str
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)


@dataclass(frozen=True, eq=False)
class Known(Named):
    """A function of the data that is worked out before sampling."""


ZERO, ONE = Number(0.0), Number(1.0)
STEP = Step(frozenset({Varies.STEP}))
ABILITY = Ability(frozenset({Varies.NODE}))
RESPONSE = Data(frozenset({Varies.RESPONSE}), "y")
"""The response: a category's position from 0, a count, or a measurement."""
TRIALS = Data(frozenset({Varies.RESPONSE}), "trials")


def lift(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else Number(float(value))


def is_call(expr: Expr, *functions: str) -> bool:
    return type(expr) is Call and expr.function in functions


def _spread(function: str, operands: tuple[Expr | float, ...]) -> list[Expr]:
    lifted = map(lift, operands)
    return [
        part for each in lifted for part in (each.children if is_call(each, function) else [each])
    ]


def add(*operands: Expr | float) -> Expr:
    parts = _spread("add", operands)
    constant = sum(part.value for part in parts if isinstance(part, Number))
    rest = [part for part in parts if not isinstance(part, Number)]
    if constant or not rest:
        rest.insert(0, lift(constant))
    return rest[0] if len(rest) == 1 else Call("add", tuple(rest))


def multiply(*operands: Expr | float) -> Expr:
    constant, rest = 1.0, []
    for part in _spread("multiply", operands):
        if isinstance(part, Number):
            constant *= part.value
        else:
            rest.append(part)
    if constant == 0 or not rest:
        return Number(constant + 0.0)
    if constant != 1:
        rest.insert(0, Number(constant))
    return rest[0] if len(rest) == 1 else Call("multiply", tuple(rest))


def call(function: str, *arguments: Expr | float) -> Expr:
    if function in ("add", "multiply"):
        return add(*arguments) if function == "add" else multiply(*arguments)
    return Call(function, tuple(map(lift, arguments)))


def unnamed(expr: Expr) -> Expr:
    while type(expr) is Named:
        expr = expr.body
    return expr


def find[Kind: Expr](expr: Expr, kind: type[Kind]) -> Iterator[Kind]:
    """Each distinct part of this kind, outermost and leftmost first."""
    seen, pending = set(), [expr]
    while pending:
        part = pending.pop()
        if part not in seen:
            seen.add(part)
            if isinstance(part, kind):
                yield part
            pending.extend(reversed(part.children))


def with_children(expr: Expr, children: tuple[Expr, ...]) -> Expr:
    if children == expr.children:
        return expr
    if isinstance(expr, Named):
        return replace(expr, body=children[0])
    assert isinstance(expr, Call)
    if isinstance(expr, OverSteps):
        return replace(expr, arguments=children)
    return call(expr.function, *children)


def rewrite(expr: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """Replace each outermost part for which `rule` gives an expression."""
    done: dict[Expr, Expr] = {}

    def visit(part: Expr) -> Expr:
        if part not in done:
            done[part] = rule(part) or with_children(part, tuple(map(visit, part.children)))
        return done[part]

    return visit(expr)
