"""What a formula text asks for, checked as far as it can be without data."""

import difflib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from irtformula.errors import FormulaError, suggestion
from irtformula.ir.families import FAMILIES, OTHER_BRMS_FAMILIES, Family, Scale
from irtformula.lowering.family import choose_family
from irtformula.lowering.terms import Terms, expand_terms
from irtformula.syntax import arguments, nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.nodes import Node
from irtformula.syntax.priors import Prior
from irtformula.syntax.statements import (
    FactorDeclaration,
    FamilyChoice,
    Formula,
    Script,
    read_script,
)

MAX_FORMULAS = 500
_ADDITIONS = {"thres": ("x", "gr"), "weights": ("x", "scale"), "trials": ("x",)}
_CONVENTIONAL_NAMES = ("alpha", "beta", "delta", "eta", "gamma", "logalpha", "logitgamma", "theta")
_WITH_OPTIONS = ("as.factor", "bs", "factor", "mo", "poly", "relevel", "scale")


@dataclass(frozen=True)
class Definition:
    name: str
    formula: Formula
    terms: Terms | None
    """None for a non-linear formula."""


@dataclass(frozen=True)
class Specification:
    family: Family
    choice: FamilyChoice
    link: str
    response: nodes.Name
    additions: dict[str, dict[str, Node]]
    main: Definition
    definitions: dict[str, Definition]
    """The sub-formulas, each after those that it uses."""
    order: tuple[str, ...]
    """Their names as written."""
    fixed: dict[str, float]
    priors: tuple[Prior, ...]
    factors: tuple[FactorDeclaration, ...] = ()
    signed: tuple[nodes.Name, ...] = ()
    """The slopes whose reflection lowering must fix."""
    has_stated_link: bool = False
    """Whether the formula text states the link."""

    def is_dpar(self, name: str) -> bool:
        return _is_dpar(self.family, name)

    def columns(self) -> list[nodes.Name]:
        """Every mention of a column, the response excepted."""
        written = [
            node
            for given in self.additions.values()
            for key, node in given.items()
            if key != "scale"
        ]
        found = [name for node in written for name in column_names(node)]
        for definition in (self.main, *self.definitions.values()):
            if definition.terms is None:
                names = column_names(definition.formula.right)
                found += [name for name in names if not self.is_nlpar(name.name)]
            else:
                found += _term_columns(definition.terms)
        return found

    def is_nlpar(self, name: str) -> bool:
        return name in self.definitions and not self.is_dpar(name)


def column_names(node: Node) -> Iterator[nodes.Name]:
    if isinstance(node, nodes.Name):
        yield node
        return
    children = node.children
    if isinstance(node, nodes.Call) and node.function in _WITH_OPTIONS:
        named = [x for x in children if isinstance(x, nodes.Keyword) and x.name == "x"]
        children = (*named, *(x for x in children if not isinstance(x, nodes.Keyword)))[:1]
    for child in children:
        yield from column_names(child)


def _term_columns(terms: Terms) -> Iterator[nodes.Name]:
    variables = [variable for term in terms.population + terms.stepwise for variable in term]
    for node in (*variables, *terms.offsets):
        yield from column_names(node)
    for group in terms.groups:
        yield from _term_columns(group.terms)
        for part in (*group.columns, group.by, group.weights):
            yield from column_names(part) if part else ()


def specify(text: str, family: str | None, link: str | None) -> Specification:
    script = read_script(text, [*FAMILIES, *OTHER_BRMS_FAMILIES])
    choice = choose_family(script.family, family, link)
    entry = FAMILIES[choice.name]
    response, additions = _read_response(script.formulas[0].left, entry)
    formulas, fixed = _named_formulas(script, entry)
    nlpars = {name for name in formulas if not _is_dpar(entry, name)}
    main = script.formulas[0]
    if main.nl is None:
        main = replace(main, nl=bool(_uses(main, nlpars)))
    order = _dependency_order(main, formulas, nlpars, entry)
    definitions = {name: _define(name, formulas[name]) for name in order}
    assert choice.link is not None
    spec = Specification(
        entry,
        choice,
        choice.link,
        response,
        additions,
        _define("mu", main),
        definitions,
        tuple(formulas),
        fixed,
        tuple(script.priors),
        tuple(script.factors),
        tuple(script.signed),
        script.family is not None and script.family.link is not None,
    )
    _validate_declarations(spec)
    return spec


def _validate_declarations(spec: Specification) -> None:
    columns = list(dict.fromkeys(node.name for node in spec.columns()))
    for node in (declaration.column for declaration in spec.factors):
        if node.name not in columns:
            hint = suggestion(node.name, columns)
            raise refuse(node, f"No formula uses a column '{node.name}'. {hint}")
    parameters = list(filter(spec.is_nlpar, spec.definitions))
    for node in spec.signed:
        if node.name not in parameters:
            hint = suggestion(node.name, parameters)
            raise refuse(node, f"No formula defines a non-linear parameter '{node.name}'. {hint}")


def _is_dpar(family: Family, name: str) -> bool:
    return name in family.auxiliaries or (family.scale is Scale.NOMINAL and name.startswith("mu"))


def _define(name: str, formula: Formula) -> Definition:
    return Definition(name, formula, None if formula.nl else expand_terms(formula.right))


def _read_response(left: Node, family: Family) -> tuple[nodes.Name, dict[str, dict[str, Node]]]:
    response = left
    added: tuple[Node, ...] = ()
    if isinstance(left, nodes.Chain) and left.operators == ("|",):
        response, added = left.operands[0], nodes.summands(left.operands[1])
    if not isinstance(response, nodes.Name):
        what = (
            f"{response.function}() is not supported here. "
            if isinstance(response, nodes.Call)
            else ""
        )
        raise refuse(response, f"{what}The response is one column; transform it in the data.")
    additions: dict[str, dict[str, Node]] = {}
    for node in added:
        name = node.function.removeprefix("resp_") if isinstance(node, nodes.Call) else ""
        if not isinstance(node, nodes.Call) or name not in _ADDITIONS:
            raise refuse(
                node,
                f"{name + '()' if name else 'This'} is not supported after the response. "
                "Use thres(), weights() or trials().",
            )
        needs = {"thres": Scale.ORDINAL, "trials": Scale.COUNT}.get(name, family.scale)
        if needs is not family.scale:
            mend = "cumulative or acat" if name == "thres" else "binomial"
            raise refuse(node, f"{name}() does not suit {family.name}. Use the family {mend}.")
        if name in additions:
            raise refuse(node, f"{name}() is given twice. Remove one.")
        additions[name] = arguments.bind(node, _ADDITIONS[name], required=int(name != "thres"))
    if family.scale is Scale.COUNT and "trials" not in additions:
        raise refuse(
            left, f"binomial needs the number of trials: {response.span.text} | trials(n)."
        )
    return response, additions


def _named_formulas(script: Script, family: Family) -> tuple[dict[str, Formula], dict[str, float]]:
    formulas: dict[str, Formula] = {}
    fixed: dict[str, float] = {}

    def claim(name: str, node: Node) -> None:
        if name in formulas or name in fixed:
            raise refuse(node, f"'{name}' is defined twice. Remove one definition.")
        if len(formulas) == MAX_FORMULAS:
            raise refuse(node, f"There are more than {MAX_FORMULAS} formulas, which is the limit.")
        if name == "mu":
            raise refuse(node, "'mu' is the main formula's own name. Choose another.")

    for formula in script.formulas[1:]:
        for node in nodes.summands(formula.left):
            if not isinstance(node, nodes.Name):
                raise refuse(node, "Only the first formula has a response. Name a parameter here.")
            claim(node.name, node)
            formulas[node.name] = replace(formula, left=node)
    for keyword in script.fixed:
        claim(keyword.name, keyword)
        value = arguments.number(keyword.value)
        if keyword.name not in family.auxiliaries:
            formulas[keyword.name] = Formula(keyword, keyword.value, nl=True)
        elif 0 < value < math.inf:
            fixed[keyword.name] = value
        else:
            raise refuse(keyword, f"{keyword.name} must be finite and above 0.")
    return formulas, fixed


def _uses(formula: Formula, nlpars: set[str]) -> list[str]:
    return [name.name for name in column_names(formula.right) if name.name in nlpars]


def _dependency_order(
    main: Formula, formulas: dict[str, Formula], nlpars: set[str], family: Family
) -> list[str]:
    uses = {name: _uses(each, nlpars) if each.nl else [] for name, each in formulas.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1]
        message = f"These parameters depend on each other: {' -> '.join(cycle)}. Break the circle."
        raise refuse(formulas[cycle[0]].left, message) from None
    needed = {*(_uses(main, nlpars) if main.nl else []), *(set(formulas) - nlpars)}
    for name in reversed(order):
        if name in needed:
            needed.update(uses[name])
    unused = [name for name in formulas if name not in needed]
    if unused:
        raise _unused(unused[0], main, formulas, family)
    return order


def _unused(name: str, main: Formula, formulas: dict[str, Formula], family: Family) -> FormulaError:
    for other, formula in formulas.items():
        if not formula.nl and other != name and _uses(formula, {name}):
            mend = f"nlf({formula.left.span.text} ~ {formula.right.span.text})"
            return refuse(formula.right, f"'{name}' is a parameter, not a column. Write {mend}.")
    if misspelt := _find_misspelt_use(name, main, formulas):
        return refuse(
            misspelt,
            f"No formula defines '{misspelt.name}', and none uses '{name}'. Did you mean '{name}'?",
        )
    written = [each.name for each in column_names(main.right)]
    hint = suggestion(name, [*family.auxiliaries, *written])
    return refuse(
        formulas[name].left,
        f"'{name}' is neither used by another formula nor a parameter of {family.name}. "
        + (hint if hint.startswith("Did") else "Use it or remove it."),
    )


def _find_misspelt_use(name: str, main: Formula, formulas: dict[str, Formula]) -> nodes.Name | None:
    """Return the undefined name most similar to the unused `name`, unless `name` is the typo."""
    sources = [main, *(formula for formula in formulas.values() if formula.nl)]
    used = [node for formula in sources for node in column_names(formula.right)]
    undefined = {node.name: node for node in reversed(used) if node.name not in formulas}
    for match in difflib.get_close_matches(name, undefined, n=1, cutoff=0.7):
        if name in _CONVENTIONAL_NAMES or match not in _CONVENTIONAL_NAMES:
            return undefined[match]
    return None
