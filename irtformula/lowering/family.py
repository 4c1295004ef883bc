"""One family and link, from the formula text and the arguments together."""

from dataclasses import replace
from typing import Any

from irtformula.errors import FormulaError, suggestion
from irtformula.ir.families import FAMILIES, OTHER_BRMS_FAMILIES, Scale
from irtformula.syntax.arguments import refuse
from irtformula.syntax.parser import parse
from irtformula.syntax.statements import FamilyChoice, read_family


def choose_family(
    stated: FamilyChoice | None, family: str | None, link: str | None
) -> FamilyChoice:
    choice = stated or FamilyChoice("bernoulli")
    if family is not None:
        statements = parse(family) if isinstance(family, str) else ()
        if len(statements) != 1:
            raise FormulaError(f"family is a name such as 'cumulative', not {family!r}.")
        given = read_family(statements[0])
        choice = _merge(stated, given) if stated else given
    choice = _merge(choice, FamilyChoice(choice.name, link))

    def complain(message: str) -> FormulaError:
        return refuse(choice.node, message) if choice.node else FormulaError(message)

    if choice.name not in FAMILIES:
        hint = f"The families are {', '.join(FAMILIES)}."
        hint = (
            hint if choice.name in OTHER_BRMS_FAMILIES else suggestion(choice.name, list(FAMILIES))
        )
        raise complain(f"The family '{choice.name}' is not supported. {hint}")
    entry = FAMILIES[choice.name]
    link = choice.link or entry.links[0]
    if link not in entry.links:
        raise complain(
            f"{entry.name} does not support the link '{link}'. "
            f"Choose from {', '.join(entry.links)}."
        )
    allowed = ("flexible", "equidistant") if entry.scale is Scale.ORDINAL else ("flexible",)
    if choice.threshold not in allowed:
        raise complain(
            f"{entry.name} does not support threshold = '{choice.threshold}'. Ordinal families "
            "take 'flexible' or 'equidistant'."
        )
    if choice.refcat and entry.scale is not Scale.NOMINAL:
        raise complain("refcat belongs to the family categorical. Remove it.")
    return replace(choice, link=link)


def _merge(stated: FamilyChoice, given: FamilyChoice) -> FamilyChoice:
    """What two statements of the family say between them."""
    unstated = FamilyChoice("")
    merged: dict[str, Any] = {}
    for part in ("name", "link", "threshold", "refcat"):
        values = [getattr(each, part) for each in (stated, given)]
        values = [value for value in values if value != getattr(unstated, part)]
        if len(values) == 2 and values[0] != values[1]:
            raise FormulaError(
                f"The {'family' if part == 'name' else part} is stated as '{values[0]}', but the "
                f"argument says '{values[1]}'. Remove one."
            )
        merged |= {part: values[0]} if values else {}
    return replace(stated, **merged)
