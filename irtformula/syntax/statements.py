"""Sorts the statements of a text into formulas, priors and the family."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from irtformula.errors import FormulaError, suggestion
from irtformula.syntax import arguments, nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.nodes import Node
from irtformula.syntax.parser import parse
from irtformula.syntax.priors import Prior, read_prior

_PRIOR_CALLS = ("prior", "set_prior", "prior_string")
_FORMULA_CALLS = ("bf", "brmsformula", "lf", "nlf")
_FAMILY_CALLS = ("family", "brmsfamily")
_STATEMENT_CALLS = (*_FORMULA_CALLS, *_PRIOR_CALLS, *_FAMILY_CALLS, "factors", "signed")
_FORMULA_OPTIONS = ("nl", "cmc", "center")
_WITHOUT_EFFECT = ("loop", "sparse")
"""These only tell brms how to compute."""
_OTHER_OPTIONS = ("autocor", "decomp", "flist", "unused")
_DEFAULT_LINKS = {"link_disc": "log", "link_sigma": "log", "link_beta": "log"}
_FAMILY_OPTIONS = ("link", "threshold", "refcat", *_DEFAULT_LINKS)


@dataclass(frozen=True)
class Formula:
    left: Node
    right: Node
    nl: bool | None = None
    """True inside `nlf()` or with `nl = TRUE`; None leaves it to the names that are used."""
    cmc: bool = True
    center: bool | None = None


@dataclass(frozen=True)
class FamilyChoice:
    name: str
    link: str | None = None
    threshold: str = "flexible"
    refcat: str | None = None
    node: Node | None = field(default=None, compare=False)


@dataclass(frozen=True)
class FactorDeclaration:
    """A column whose numbers are group codes."""

    column: nodes.Name
    keeps_indicators: bool = False
    """Whether the column stays numeric if it holds only 0 and 1."""


@dataclass
class Script:
    """Everything that a formula text states."""

    formulas: list[Formula] = field(default_factory=list)
    fixed: list[nodes.Keyword] = field(default_factory=list)
    priors: list[Prior] = field(default_factory=list)
    family: FamilyChoice | None = None
    factors: list[FactorDeclaration] = field(default_factory=list)
    signed: list[nodes.Name] = field(default_factory=list)


def formula_text(formula: str | Sequence[str]) -> str:
    """One text from a string or a list of strings."""
    if isinstance(formula, str):
        return formula
    if isinstance(formula, list | tuple) and all(isinstance(line, str) for line in formula):
        return "\n".join(formula)
    raise FormulaError(
        f"The formula is text such as 'y ~ 1 + (1 | item) + (1 | person)', or a list of such "
        f"lines, not {type(formula).__name__}. It comes first and the data second."
    )


def read_script(text: str, families: Sequence[str]) -> Script:
    """Read a text. `families` are the names that may stand as calls, like `bernoulli()`."""
    script = Script()
    for statement in parse(text):
        _add(script, statement, families)
    if not script.formulas:
        raise FormulaError("There is no formula. Write one such as 'y ~ 1 + (1 | person)'.")
    return script


def read_priors(text: str) -> list[Prior]:
    """Read a text of nothing but `prior(...)` statements."""
    script = Script()
    for statement in parse(text):
        _add(script, statement, ())
    if script != Script(priors=script.priors):
        raise FormulaError("priors holds only prior(...) statements. Move the rest to the formula.")
    return script.priors


def read_family(node: Node) -> FamilyChoice:
    """Read `bernoulli`, `bernoulli("probit")` or `family(bernoulli, link = probit)`."""
    if not isinstance(node, nodes.Call):
        return FamilyChoice(arguments.word(node), node=node)
    if node.function in _FAMILY_CALLS:
        given = arguments.bind(node, ("family", *_FAMILY_OPTIONS))
        choice = read_family(given.pop("family"))
    else:
        given = arguments.bind(node, _FAMILY_OPTIONS, required=0)
        choice = FamilyChoice(node.function, node=node)
    words = {name: arguments.word(value) for name, value in given.items()}
    for name, link in _DEFAULT_LINKS.items():
        if words.get(name, link) != link:
            raise refuse(given[name], f"Only {name} = {link} is supported.")
    return replace(
        choice,
        link=words.get("link", choice.link),
        threshold=words.get("threshold", choice.threshold),
        refcat=words.get("refcat", choice.refcat),
    )


def _add(script: Script, node: Node, families: Sequence[str]) -> None:
    match node:
        case nodes.Chain(operands=(left, right), operators=("~",)):
            for part in nodes.summands(right):
                if isinstance(part, nodes.Call) and part.function in _STATEMENT_CALLS:
                    raise refuse(
                        part, f"Write {part.function}() on a line of its own, with no '+'."
                    )
            script.formulas.append(Formula(left, right))
        case nodes.Chain(operands=parts, operators=operators) if set(operators) == {"+"} and all(
            isinstance(part, nodes.Call) for part in parts
        ):
            for part in parts:
                _add(script, part, families)
        case nodes.Call(function="c", arguments=parts):
            for part in parts:
                _add(script, part, families)
        case nodes.Call(function=function) if function in _FORMULA_CALLS:
            _add_formulas(script, node, families)
        case nodes.Call(function=function) if function in _PRIOR_CALLS:
            script.priors += read_prior(node)
        case nodes.Call(function=function) if function in (*_FAMILY_CALLS, *families):
            _set_family(script, node)
        case nodes.Call(function="factors"):
            script.factors += _read_factors(node)
        case nodes.Call(function="signed", arguments=parts):
            script.signed += _read_names(node, parts)
        case nodes.Keyword(name="family", value=value):
            _set_family(script, value)
        case nodes.Keyword(name=name, value=value) if name in _FORMULA_OPTIONS:
            _set_option(script, node, first=0, count=1)
        case nodes.Keyword(name=name, value=value) if name in _WITHOUT_EFFECT:
            arguments.flag(value, True)
        case nodes.Keyword(name=name) if name in _OTHER_OPTIONS:
            raise refuse(node, f"The option {name} is not supported. Remove it.")
        case nodes.Call(function="brm"):
            raise refuse(node, "Paste the formula, the family and the priors, without brm().")
        case nodes.Keyword(value=nodes.Chain(operators=("~", *_)) as value):
            _add(script, value, families)
        case nodes.Keyword(value=value) if _holds_statements(value):
            _add(script, value, families)
        case nodes.Keyword():
            script.fixed.append(node)
        case nodes.Call(function=function):
            hint = suggestion(function, _STATEMENT_CALLS)
            raise refuse(node, f"{function}() is not supported. {hint}")
        case _:
            raise refuse(node, f"This is not a formula: it has no '~'. {_mend(script, node)}")


def _read_factors(call: nodes.Call) -> list[FactorDeclaration]:
    keywords = tuple(x for x in call.arguments if isinstance(x, nodes.Keyword))
    options = arguments.bind(replace(call, arguments=keywords), ("keep_indicators",), required=0)
    keeps_indicators = arguments.flag(options.get("keep_indicators"), False)
    columns = _read_names(call, [x for x in call.arguments if x not in keywords])
    return [FactorDeclaration(column, keeps_indicators) for column in columns]


def _read_names(call: nodes.Call, parts: Sequence[Node]) -> list[nodes.Name]:
    names = [part for part in parts if isinstance(part, nodes.Name)]
    if not names or len(names) < len(parts):
        raise refuse(call, f"{call.function}() takes one or more names, separated by commas.")
    return names


def _mend(script: Script, node: Node) -> str:
    """A comma or a line break ends a statement, which may be what cut this part off."""
    source, start = node.span.source, node.span.start
    if re.fullmatch(r"\d,\d", source[max(0, start - 2) : start + 1]):
        return "Write a decimal point, as in 0.5: a comma ends the formula."
    if script.formulas:
        return "To go on with the formula before it, end that with an operator such as +."
    return "Write 'response ~ terms'."


def _holds_statements(node: Node) -> bool:
    first = nodes.summands(node)[0]
    return isinstance(first, nodes.Call) and first.function in ("c", *_FORMULA_CALLS, *_PRIOR_CALLS)


def _add_formulas(script: Script, call: nodes.Call, families: Sequence[str]) -> None:
    first = len(script.formulas)
    options = []
    if call.function in ("bf", "brmsformula") and first:
        raise refuse(call, "Models have one response: put every formula in the first bf().")
    for argument in call.arguments:
        if isinstance(argument, nodes.Keyword) and argument.name in _FORMULA_OPTIONS:
            options.append(argument)
        else:
            _add(script, argument, families)
    # Only the first formula of nlf() is non-linear, and the options of bf() act on the main one.
    if call.function == "nlf" and len(script.formulas) > first:
        script.formulas[first] = replace(script.formulas[first], nl=True)
    for option in options:
        _set_option(script, option, first, len(script.formulas) if call.function == "lf" else 1)


def _set_option(script: Script, option: nodes.Keyword, first: int, count: int) -> None:
    if len(script.formulas) <= first:
        raise refuse(option, f"Write {option.name} after the formula that it belongs to.")
    change: dict = {option.name: arguments.flag(option.value, True)}
    chosen = slice(first, first + count)
    script.formulas[chosen] = [replace(formula, **change) for formula in script.formulas[chosen]]


def _set_family(script: Script, node: Node) -> None:
    choice = read_family(node)
    if script.family not in (None, choice):
        raise refuse(node, "The family is stated twice. Remove one.")
    script.family = choice
