"""Users' names and terms as pieces of formula text."""

import re

from irtformula.syntax.nodes import enclosed, quote
from irtformula.syntax.parser import MAX_NESTING

_PLAIN_NAME = re.compile(r"[A-Za-z][\w.]*", re.ASCII)
_STATEMENT_WORDS = frozenset(
    {"bf", "brmsformula", "family", "lf", "nlf", "prior", "set_prior", "TRUE", "FALSE"}
)
_BACK_QUOTED = re.compile(r"`(?:[^`\\]|\\.)+`")
_INNERMOST_ARGUMENTS = re.compile(r"(?<=[\w.])\([^()\n;~|#`]+\)")
_PRODUCT_OF_NAMES = re.compile(rf"{_PLAIN_NAME.pattern}( *[:*] *{_PLAIN_NAME.pattern})*", re.ASCII)


def column(name: str) -> str:
    """A column name, in back quotes unless it is plain."""
    if _BACK_QUOTED.fullmatch(name):
        return name
    return enclosed(name, "`") if name in _STATEMENT_WORDS else quote(name)


def string(value: str) -> str:
    """A string literal."""
    return enclosed(value, '"')


def term(text: str) -> str:
    """A covariate: a term such as `mo(grade)` or `age:sex` as it is, anything else as a column."""
    outline = _BACK_QUOTED.sub("name", text)
    for _ in range(min(outline.count("("), MAX_NESTING)):
        outline = _INNERMOST_ARGUMENTS.sub("", outline)
    is_term = _PRODUCT_OF_NAMES.fullmatch(outline) and not _PLAIN_NAME.fullmatch(text)
    return text if is_term else column(text)


def number(value: float) -> str:
    """A number without the rounding noise of 1 - 0.25 - 0.05."""
    return f"{value:.15g}"


def nested(levels: list[str]) -> str:
    """Grouping factors, given innermost first, as in `school/(class/person)`."""
    inner, *outer = levels
    for depth, level in enumerate(outer):
        inner = f"{level}/({inner})" if depth else f"{level}/{inner}"
    return inner


def group_terms(effects: str, levels: list[str], bar: str = "|", block: str = "") -> list[str]:
    """Group effects at nested levels; those that share a `block` name are correlated.

    A covariance block belongs to one grouping factor, so nesting is then spelt out level by level.
    """
    if not block:
        return [f"({effects} {bar} {nested(levels)})"]
    outermost_first = levels[::-1]
    return [
        f"({effects} |{block}{len(levels) - depth or ''}| {':'.join(outermost_first[:depth])})"
        for depth in range(1, len(levels) + 1)
    ]
