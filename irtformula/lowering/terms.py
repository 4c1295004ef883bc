"""Expands the right side of a linear formula into terms, as R does."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from irtformula.syntax import arguments, nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.nodes import Node

MAX_TERMS = 2_000
MAX_DEGREE = 20

Term = tuple[Node, ...]
"""The variables that one term multiplies."""


@dataclass(frozen=True)
class GroupTerm:
    node: Node
    terms: Terms
    columns: tuple[nodes.Name, ...]
    """The grouping factor: one column, or several that are crossed."""
    tie: str | None
    """The label between the bars of `(x |ID| g)`."""
    correlated: bool
    by: nodes.Name | None = None
    weights: Node | None = None
    stepwise: bool = False

    @property
    def factor(self) -> str:
        return ":".join(column.name for column in self.columns)


@dataclass
class Terms:
    intercept: bool = True
    plain_intercept: bool = False
    """Written `0 + Intercept`: an uncentred coefficient like any other."""
    population: list[Term] = field(default_factory=list)
    stepwise: list[Term] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    groups: list[GroupTerm] = field(default_factory=list)


def expand_terms(right: Node) -> Terms:
    if nodes.is_chain(right, "|", "||"):
        raise refuse(right, "A group term needs brackets of its own, as in (1 | person).")
    terms = Terms()
    population: dict[frozenset[Node], Term] = {}
    mentions: list[Node] = []
    for sign, node in _signed_parts(right):
        inner = nodes.unbracket(node)
        if isinstance(inner, nodes.Number) and inner.value in (0, 1):
            terms.intercept = (inner.value == 1) == (sign == "+")
            continue
        if sign == "+" and isinstance(inner, nodes.Chain) and nodes.is_chain(inner, "|", "||"):
            terms.groups += _group_terms(inner)
        elif sign == "+" and isinstance(inner, nodes.Call) and inner.function == "offset":
            terms.offsets.append(arguments.bind(inner, ("object",))["object"])
        elif sign == "+" and isinstance(inner, nodes.Call) and inner.function == "cs":
            crossed = arguments.bind(inner, ("expr",))["expr"]
            if isinstance(crossed, nodes.Number):
                raise refuse(node, "The thresholds are cs(1) already. By item: (cs(1) | item).")
            added = _in_order(_expand(crossed), _variables(crossed))
            terms.stepwise = _rewritten(_union(node, terms.stepwise, added))
        else:
            _refuse_missing_bar(node)
            mentions += _variables(node)
            for term in _expand(node):
                if sign == "+":
                    population.setdefault(frozenset(term), term)
                else:
                    population.pop(frozenset(term), None)
        _limit(node, len(population) + len(terms.groups) + len(terms.offsets))
    if population.pop(frozenset({nodes.Name(right.span, "Intercept")}), None):
        if terms.intercept:
            raise refuse(right, "Write '0 + Intercept' to make the intercept a plain coefficient.")
        terms.intercept = terms.plain_intercept = True
    terms.population = _in_order(population.values(), mentions)
    return terms


def term_text(term: Term) -> str:
    return ":".join(map(nodes.unparse, term))


def is_monotonic(node: Node) -> bool:
    return isinstance(node, nodes.Call) and node.function == "mo"


def split_monotonic(terms: list[Term]) -> tuple[list[Term], list[Term]]:
    """The terms without mo() and those with it, each of which brms makes a formula of its own."""
    monotonic = [term for term in terms if any(map(is_monotonic, term))]
    ordinary = [term for term in terms if not any(map(is_monotonic, term))]
    return _rewritten(ordinary), _rewritten(monotonic)


def _rewritten(terms: list[Term]) -> list[Term]:
    """brms writes the sorted terms out and reads them again, so `a:b + b` gives `b` and `b:a`."""
    return _in_order(terms, [node for term in terms for node in term])


def _in_order(terms: Iterable[Term], mentions: list[Node]) -> list[Term]:
    """Sorted by degree, with the variables of each in the order of their first mention."""
    rank = {node: position for position, node in enumerate(dict.fromkeys(mentions))}
    return sorted((tuple(sorted(term, key=rank.__getitem__)) for term in terms), key=len)


def _variables(node: Node) -> list[Node]:
    if isinstance(node, nodes.Name | nodes.Call):
        return [node]
    return [variable for child in node.children for variable in _variables(child)]


def _signed_parts(node: Node) -> list[tuple[str, Node]]:
    parts: list[tuple[str, Node]] = [("+", node)]
    if isinstance(node, nodes.Chain) and nodes.is_chain(node, "+", "-"):
        parts = list(zip(("+", *node.operators), node.operands, strict=True))
    return [
        ("-" if sign == "+" else "+", part.operand)
        if isinstance(part, nodes.Negation)
        else (sign, part)
        for sign, part in parts
    ]


def _expand(node: Node) -> list[Term]:
    match node:
        case nodes.Brackets(inner=inner):
            return _expand(inner)
        case nodes.Name() | nodes.Call():
            return [(node,)]
        case nodes.Chain(operands=(base, degree), operators=("^",)):
            if not isinstance(base, nodes.Brackets):
                raise refuse(node, f"For a power, write I({node.span.text}).")
            terms = crossed = _expand(base)
            for _ in range(min(arguments.whole_number(degree), len(terms)) - 1):
                crossed = _union(node, crossed, _interact(node, crossed, terms))
            return crossed
        case nodes.Chain(operands=operands, operators=operators) if set(operators) == {"+"}:
            return _union(node, [], _gather(node, operands))
        case nodes.Chain(operands=operands, operators=operators) if operators[0] in "+-*/:":
            _limit(node, len(operands))
            terms = _expand(operands[0])
            for operator, operand in zip(operators, operands[1:], strict=True):
                terms = _combine(node, operator, terms, _expand(operand))
            return terms
        case nodes.Chain(operators=("|" | "||", *_)):
            raise refuse(node, "A group term cannot be part of another term. Add it with '+'.")
        case nodes.Number(value=0 | 1):
            raise refuse(node, "The intercept cannot be part of another term. Add it with '+'.")
    raise refuse(
        node,
        "This is not a term. Arithmetic on columns goes inside I(), and a formula is non-linear "
        "only when it uses a parameter that has a formula of its own.",
    )


def _gather(node: Node, operands: tuple[Node, ...]) -> list[Term]:
    terms: list[Term] = []
    for operand in operands:
        terms += _expand(operand)
        _limit(node, len(terms) // 4)
    return terms


def _refuse_missing_bar(node: Node) -> None:
    inner = nodes.unbracket(node)
    if inner is node or not isinstance(inner, nodes.Chain) or inner.operators[0] not in "+*/:":
        return
    first, last = inner.operands[0], inner.operands[-1]
    if isinstance(first, nodes.Number) and first.value in (0, 1) and isinstance(last, nodes.Name):
        left = " + ".join(operand.span.text for operand in inner.operands[:-1])
        mend = f"({left} | {last.span.text})"
        raise refuse(node, f"{node.span.text} is missing its bar. For group effects write {mend}.")


def _combine(node: Node, operator: str, left: list[Term], right: list[Term]) -> list[Term]:
    if operator == "+":
        return _union(node, left, right)
    if operator == "-":
        return _without(left, right)
    if operator == "/":
        outer = tuple(dict.fromkeys(variable for term in left for variable in term))
        return _union(node, left, _interact(node, [outer], right))
    crossed = _interact(node, left, right)
    return crossed if operator == ":" else _union(node, left + right, crossed)


def _interact(node: Node, left: list[Term], right: list[Term]) -> list[Term]:
    _limit(node, len(left) * len(right) // 4)
    crossed = [tuple(dict.fromkeys(a + b)) for a, b in product(left, right)]
    if any(len(term) > MAX_DEGREE for term in crossed):
        raise refuse(node, f"This crosses more than {MAX_DEGREE} columns, which is the limit.")
    return _union(node, [], crossed)


def _union(node: Node, left: list[Term], right: list[Term]) -> list[Term]:
    distinct: dict[frozenset[Node], Term] = {}
    for term in left + right:
        distinct.setdefault(frozenset(term), term)
    _limit(node, len(distinct))
    return list(distinct.values())


def _without(terms: list[Term], removed: list[Term]) -> list[Term]:
    unwanted = set(map(frozenset, removed))
    return [term for term in terms if frozenset(term) not in unwanted]


def _limit(node: Node, count: int) -> None:
    if count > MAX_TERMS:
        raise refuse(node, f"This expands to more than {MAX_TERMS:,} terms. Cross fewer columns.")


def _group_terms(node: nodes.Chain) -> list[GroupTerm]:
    left, *middle, right = node.operands
    if len(middle) > 1 or (middle and set(node.operators) != {"|"}):
        raise refuse(node, "Write a group term as (x | g), (x || g) or (x |ID| g).")
    tie = arguments.word(middle[0]) if middle else None
    correlated, options = node.operators != ("||",), {}
    if isinstance(right, nodes.Call) and right.function == "gr":
        options = arguments.bind(right, ("group", "by", "cor", "id", "pw", "dist"))
        if "dist" in options and arguments.word(options["dist"]) != "gaussian":
            raise refuse(options["dist"], "Only dist = gaussian is supported.")
        right = options["group"]
        correlated &= arguments.flag(options.get("cor"), True)
        tie = arguments.word(options["id"]) if "id" in options else tie
    stepwise = isinstance(left, nodes.Call) and left.function == "cs"
    if isinstance(left, nodes.Call) and stepwise:
        left = arguments.bind(left, ("expr",))["expr"]
    terms = expand_terms(left)
    if terms.groups or terms.offsets or terms.stepwise:
        raise refuse(left, "Give each cs() and each group term its own brackets, and no offset().")
    if not (terms.intercept or terms.population):
        raise refuse(node, "This group term has no coefficient. Write 1 or a column before '|'.")
    if any(isinstance(part, nodes.Number) for part in nodes.summands(right)):
        raise refuse(node, "The grouping column goes after the bar, as in (1 | person).")
    by = _column(options["by"]) if "by" in options else None
    return [
        GroupTerm(
            node, terms, tuple(map(_column, term)), tie, correlated, by, options.get("pw"), stepwise
        )
        for term in _expand(right)
    ]


def _column(node: Node) -> nodes.Name:
    if isinstance(node, nodes.Call) and node.function in ("factor", "as.factor"):
        node = arguments.bind(node, ("x",))["x"]
    if isinstance(node, nodes.Name):
        return node
    what = (
        f"{node.function}() is not supported here"
        if isinstance(node, nodes.Call)
        else "Not a column"
    )
    raise refuse(node, f"{what}. Group by a column, by a:b or by a/b.")
