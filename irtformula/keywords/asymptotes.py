"""Guessing and slipping around the core of a keyword model."""

from irtformula.keywords.spec import Asymptote, Spec
from irtformula.keywords.text import number


def with_asymptotes(spec: Spec, core: str) -> tuple[str, list[str]]:
    """The probability of a 3PL or 4PL, and the statements that define its asymptotes."""
    asymptotes = {"gamma": spec.guessing}
    if spec.parameters == 4:
        asymptotes["psi"] = spec.slipping
    rise = _remainder(dict(reversed(asymptotes.items())))
    floor = number(spec.guessing.fixed) if isinstance(spec.guessing.fixed, float) else "gamma"

    # One estimated asymptote is a share of what the other leaves, so that the curve always rises.
    estimated = [name for name, asymptote in asymptotes.items() if asymptote.fixed is None]
    is_ordered = len(asymptotes) == 2 and spec.ordered_asymptotes is not False
    statements = []
    for name, asymptote in asymptotes.items():
        if isinstance(asymptote.fixed, str):
            statements.append(f"nlf({name} ~ {asymptote.fixed})")
        elif asymptote.fixed is None:
            others = {other: value for other, value in asymptotes.items() if other != name}
            share = f"{_remainder(others)} * " if is_ordered and name == estimated[-1] else ""
            statements.append(f"logit{name} ~ {_terms(spec, asymptote)}")
            statements.append(f"nlf({name} ~ {share}inv_logit(logit{name}))")
    return f"{floor} + {rise} * inv_logit({core})", statements


def _terms(spec: Spec, asymptote: Asymptote) -> str:
    if spec.fixed_asymptotes and asymptote.group == spec.item:
        return f"0 + {spec.item}"
    return f"1 + (1 | {asymptote.group})" if asymptote.group else "1"


def _remainder(asymptotes: dict[str, Asymptote]) -> str:
    """One minus the asymptotes, with the fixed numbers folded in."""
    numbers = {name: one.fixed for name, one in asymptotes.items() if isinstance(one.fixed, float)}
    names = [name for name in asymptotes if name not in numbers]
    text = " - ".join([number(1 - sum(numbers.values())), *names])
    return f"({text})" if names else text
