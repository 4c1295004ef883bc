"""A prior as the user wrote it, in Python or in formula text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

from irtformula.errors import PriorError
from irtformula.syntax import arguments, nodes
from irtformula.syntax.nodes import Span

_ARGUMENTS = ("prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub")
_TARGETS = {"prior": "", "class": "b", "coef": "", "group": "", "nlpar": "", "dpar": ""}


@dataclass(frozen=True)
class Prior:
    text: str
    class_: str = "b"
    coef: str = ""
    group: str = ""
    nlpar: str = ""
    dpar: str = ""
    lb: float | None = None
    ub: float | None = None
    span: Span | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        names = {"coef": self.coef, "group": self.group, "nlpar": self.nlpar, "dpar": self.dpar}
        parts = [self.text or "flat", f"class = {self.class_}"]
        parts += [f"{key} = {nodes.quote(value)}" for key, value in names.items() if value]
        bounds = {"lb": self.lb, "ub": self.ub}
        parts += [f"{key} = {value:g}" for key, value in bounds.items() if value is not None]
        return f"prior({', '.join(parts)})"

    def __add__(self, other: Prior | Sequence[Prior]) -> list[Prior]:
        """Priors add up to a list, as in brms."""
        return [self, other] if isinstance(other, Prior) else [self, *other]

    def __radd__(self, other: Sequence[Prior]) -> list[Prior]:
        return [*other, self]

    def refuse(self, message: str) -> PriorError:
        """An error that shows this prior."""
        shown = self.span.annotate(message) if self.span else f"{message.rstrip()}\n  in {self}"
        return PriorError(shown)


def prior(
    text: str,
    class_: str = "b",
    coef: str | int = "",
    group: str | int = "",
    nlpar: str = "",
    dpar: str = "",
    lb: float | None = None,
    ub: float | None = None,
) -> Prior:
    """A prior, as brms's `set_prior`: `prior("normal(0, 3)", class_="sd", group="item")`.

    `"flat"` and `"constant(1)"` are priors too. `lb` and `ub` bound a whole class.
    """
    if not isinstance(text, str):
        raise PriorError(f'Write the prior as text, such as "normal(0, 1)", not as {text!r}.')
    try:
        bounds = [math.nan if bound is None else float(bound) for bound in (lb, ub)]
    except TypeError, ValueError:
        raise PriorError(f"lb and ub are numbers or None, not {lb!r} and {ub!r}.") from None
    lower, upper = (None if math.isnan(bound) else bound for bound in bounds)
    names = [_name(each) for each in (class_, coef, group, nlpar, dpar)]
    return Prior(text.strip(), names[0], names[1], names[2], names[3], names[4], lower, upper)


def _name(value: object) -> str:
    if not isinstance(value, str | Real | None):
        raise PriorError(f"A prior names one target, not {value!r}. Write a prior for each.")
    return f"{value:.15g}" if isinstance(value, float) else "" if value is None else str(value)


def read_prior(call: nodes.Call) -> list[Prior]:
    """The priors of a `prior(...)` statement: one, or one for each name in `coef = c(...)`."""
    given = arguments.bind(call, _ARGUMENTS)
    if "resp" in given and arguments.word(given["resp"]):
        raise arguments.refuse(given["resp"], "Models have one response, so remove resp.")
    lower, upper = (_bound(given.get(name)) for name in ("lb", "ub"))
    columns = [
        arguments.words(given[name], ranges=False) if name in given else [default]
        for name, default in _TARGETS.items()
    ]
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise arguments.refuse(call, f"Give each argument one value, or {count}.")
    return [
        Prior(text.strip(), class_, coef, group, nlpar, dpar, lower, upper, call.span)
        for text, class_, coef, group, nlpar, dpar in zip(
            *(column * (count // len(column)) for column in columns), strict=True
        )
    ]


def _bound(node: nodes.Node | None) -> float | None:
    if node is None or arguments.word(node) in ("NA", "NULL", ""):
        return None
    return arguments.number(node)
