"""The symbol table and data block of a plain program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.stan.code import Statements, literal
from irtformula.stan.lowerings import LOWERINGS
from irtformula.stan.sheet import Sheet
from irtformula.stan.spaces import Shape, Space
from irtformula.stan.vectors import raw_name

MAX_LITERAL_LENGTH = 12
"""Longer vectors and index lists are passed as data."""
_MAX_LISTED_NAMES = 8
_STAN_KEYWORDS = frozenset(
    """array auto break complex continue data else export extern false for functions generated if
    in int jacobian lower matrix model multiplier offset ordered parameters print profile quantities
    real reject repeat return simplex static struct target then transformed true tuple typedef until
    upper var vector void while""".split()  # noqa: SIM905
)
_FIXED_NAMES = frozenset({"N", "y", "n", "j", "k"})


class RowStatements(Statements):
    """Statements in which every value is a real or a vector with one element per response."""

    def sizes(self, shape: Shape) -> list[str]:
        return ["N"] if shape.axis else []

    def name_for(self, stem: str, shape: Shape) -> str:
        return self.fresh(stem)


@dataclass
class PlainContext:
    model: ModelIR
    frame: Frame
    # Its sparse product needs only built-in indexing, and is fast enough on both engines.
    data: Sheet = field(default_factory=lambda: Sheet(LOWERINGS["stanli"]))
    vector_sizes: dict[str, str] = field(default_factory=dict)
    """The size variable of each parameter vector that has one element per level of a factor."""
    _factor_indices: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        taken = {*_STAN_KEYWORDS, *_FIXED_NAMES, *self.model.vectors}
        for block in self.model.blocks:
            taken |= {raw_name(block.name), f"L_{block.symbol}"}
        self.statements = RowStatements(self.data, Space(self.frame), taken=taken)

    def create_name(self, stem: str) -> str:
        """Return `stem`, with a numeric suffix if it is a Stan keyword or already in use."""
        return self.statements.fresh(stem)

    def get_vector_size(self, name: str) -> str:
        return self.vector_sizes.get(name, str(self.model.shape(name)[0]))

    def describe_coefficients(self, description: str, names: Sequence[str]) -> str:
        """Append coefficient `names` unless one holds a level's label, which may name a person."""
        words = {"Intercept", *re.findall(r"[\w.]+", self.model.formula)}
        has_no_labels = all(part in words for name in names for part in name.split(":"))
        return describe_with_names(description, names if has_no_labels else ())

    def declare_level_count(self, factor_name: str) -> str:
        factor = self.model.factors[factor_name]
        comment = f"number of levels of {factor.name}"
        return self.data.count(f"N_{factor.symbol}", len(factor.labels), comment, lower=1)

    def declare_factor_index(self, factor_name: str) -> str:
        """Declare the array that holds each response's level of a factor."""
        if factor_name not in self._factor_indices:
            self._factor_indices[factor_name] = self.data.indices(
                self.create_name(self.model.factors[factor_name].symbol),
                self.frame.codes[factor_name],
                "N",
                upper=self.declare_level_count(factor_name),
                comment=f"{factor_name} of each response",
            )
        return self._factor_indices[factor_name]

    def write_constants(self, values: Sequence[float], stem: str, comment: str) -> str:
        """Return one literal if all `values` are equal, else a literal vector or a data vector."""
        if len(set(values)) == 1:
            return format_number(values[0])
        if len(values) <= MAX_LITERAL_LENGTH:
            return format_vector([format_number(value) for value in values])
        return self.data.reals(self.create_name(stem), values, str(len(values)), comment=comment)

    def write_subvector(self, name: str, indices: Sequence[int], stem: str) -> str:
        """Return the code for the elements of a parameter vector at increasing `indices`."""
        size, first, last = self.model.shape(name)[0], indices[0] + 1, indices[-1] + 1
        if len(indices) == size:
            return name
        if last - first + 1 == len(indices):
            return f"{name}[{first}:{last}]"
        if len(indices) <= MAX_LITERAL_LENGTH:
            return f"{name}[{{{', '.join(str(index + 1) for index in indices)}}}]"
        index_array = self.data.indices(
            self.create_name(f"index_{stem}"),
            np.asarray(indices),
            str(len(indices)),
            upper=self.get_vector_size(name),
            comment=f"elements of {name} for {stem}",
        )
        return f"{name}[{index_array}]"


def format_number(value: float) -> str:
    if np.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return literal(float(value))


def format_vector(elements: Sequence[str]) -> str:
    return f"[{', '.join(elements)}]'"


def describe_with_names(description: str, names: Sequence[str]) -> str:
    """Append `names` to `description` if there are few enough for a comment."""
    is_listed = 0 < len(names) <= _MAX_LISTED_NAMES
    return f"{description}: {', '.join(names)}" if is_listed else description
