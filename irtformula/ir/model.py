"""The model as the user wrote it, with every name resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from irtformula.ir.distributions import Density
from irtformula.ir.expressions import Effect, Expr, Grain, Named
from irtformula.ir.families import Family, Inputs

Draws = Mapping[str, np.ndarray]
"""Values by the name of their vector or block, with draws on the first axis.

A parameter vector has shape (draws, size) and a block's effects (draws, levels, coefficients).
"""


@dataclass(frozen=True)
class Factor:
    """Something that rows are grouped by: items, persons, or `school:class`."""

    name: str
    symbol: str
    columns: tuple[str, ...]
    labels: tuple[str, ...]
    grain: Grain
    """Itself and every factor that it is nested in."""


@dataclass(frozen=True)
class Slot:
    """One brms parameter, and the address at which priors find it."""

    name: str
    class_: str
    coef: str = ""
    group: str = ""
    nlpar: str = ""
    dpar: str = ""
    detail: str = ""
    """A narrower `coef`, for one `by` group or one step of a coefficient."""


class Support(Enum):
    REAL = "real"
    POSITIVE = "positive"
    ORDERED = "ordered"
    """Increasing within each group of slots."""
    SIMPLEX = "simplex"
    CORRELATION = "correlation"


@dataclass(frozen=True)
class Parameter:
    """A vector of brms parameters of one class."""

    name: str
    """An identifier that is safe in Stan."""
    slots: tuple[Slot, ...]
    support: Support = Support.REAL
    reported: bool = True
    """False where users see only what follows from it."""


@dataclass(frozen=True)
class Intercepts:
    """An intercept or the thresholds as brms reports them, for uncentred covariates.

    The value is `centred + steps * spacing + sign * means . coefficients`.
    """

    name: str
    names: tuple[str, ...]
    centred: str
    coefficients: str | None
    means: tuple[float, ...]
    sign: int
    spacing: str | None = None
    counts: tuple[int, ...] = (1,)
    """The number of thresholds in each group."""

    @property
    def groups(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def steps(self) -> np.ndarray:
        return np.concatenate([np.arange(count) for count in self.counts])


@dataclass(frozen=True)
class Coefficient:
    predictor: str
    name: str


@dataclass(frozen=True)
class Block:
    """Group effects that share one covariance matrix."""

    symbol: str
    factor: str
    coefficients: tuple[Coefficient, ...]
    correlated: bool
    by: tuple[str, ...] = ()
    """With `gr(by =)`, the name of each group that has its own covariance matrix."""
    weighted: bool = False

    @property
    def name(self) -> str:
        return f"r_{self.symbol}"

    @property
    def sd(self) -> str:
        return f"sd_{self.symbol}"

    @property
    def cor(self) -> str:
        return f"cor_{self.symbol}"

    @property
    def by_column(self) -> str:
        return f"by_{self.symbol}"

    @property
    def weight_column(self) -> str:
        return f"pw_{self.symbol}"

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """Rows and columns of the correlations, in brms's order."""
        return np.tril_indices(len(self.coefficients), -1)


@dataclass(frozen=True)
class Predictor:
    """The right side of one formula."""

    name: str
    """`mu`, another parameter of the family, or a non-linear parameter."""
    value: Named
    text: str
    is_nlpar: bool
    linear: bool = True
    coefficients: str | None = None
    design: str | None = None
    """Every population-level column, in the order of the coefficients."""
    intercepts: Intercepts | None = None
    wide: bool = False
    """Whether the design has a column for each of many levels, and is best kept sparse."""

    @property
    def prefix(self) -> str:
        """What brms puts before a coefficient's name."""
        return "" if self.name == "mu" else f"{self.name}_"


@dataclass(frozen=True)
class ModelIR:
    family: Family
    inputs: Inputs
    response: str
    categories: tuple[Any, ...]
    """The response's own codes, lowest first. Empty for counts and measurements."""
    predictors: Mapping[str, Predictor]
    factors: Mapping[str, Factor]
    parameters: Mapping[str, Parameter]
    blocks: tuple[Block, ...]
    intercepts: tuple[Intercepts, ...]
    steps: int
    """The largest number of thresholds that any row has."""
    weighted: bool
    person: str | None
    item: str | None
    """The factors that measurement uses, where the data have them."""
    priors: Mapping[str, tuple[Density, ...]] = field(default_factory=dict)
    formula: str = ""
    """The user's formula text, for the header of the plain Stan program."""

    @cached_property
    def log_density(self) -> Expr:
        """Of one response, before its weight."""
        return self.family.log_density(self.inputs)

    @cached_property
    def ability_factor(self) -> Factor | None:
        """The innermost level of persons that has group effects."""
        grouped = [self.factors[block.factor] for block in self.blocks]
        if self.person:
            grouped = [each for each in grouped if each.grain <= self.factors[self.person].grain]
            # An item bank has no persons to count, so depth of nesting comes first.
            return max(grouped, key=lambda x: (len(x.grain), len(x.labels)), default=None)
        if self.item:
            grouped = [each for each in grouped if not each.grain <= self.factors[self.item].grain]
        return max(grouped, key=lambda factor: len(factor.labels), default=None)

    @property
    def person_blocks(self) -> list[Block]:
        """The blocks of the persons, and of factors nested in them such as `person:testlet`."""
        return [x for x in self.blocks if self.person in self.factors[x.factor].grain]

    @property
    def has_person_abilities(self) -> bool:
        """Whether `ability_factor` has one level per person, as opposed to one per school."""
        return self.ability_factor is not None and self.person in self.ability_factor.grain

    def block(self, effect: Effect) -> Block:
        return next(block for block in self.blocks if block.name == effect.block)

    def names(self, vector: str) -> list[str]:
        """brms's names for the flattened values of a vector or block."""
        if vector in self.parameters:
            return [slot.name for slot in self.parameters[vector].slots]
        for intercepts in self.intercepts:
            if intercepts.name == vector:
                return list(intercepts.names)
        block = next(block for block in self.blocks if block.name == vector)
        return [
            f"{effect_prefix(block, coefficient)}[{label},{coefficient.name}]"
            for label in self.factors[block.factor].labels
            for coefficient in block.coefficients
        ]

    def reported(self, effects: bool = True) -> list[str]:
        """The vectors that users see, in brms's order."""
        order = ("b", "sd", "cor")
        vectors = [each for each in self.parameters.values() if each.reported and each.slots]
        vectors.sort(key=lambda each: (*order, each.slots[0].class_).index(each.slots[0].class_))
        names = [each.name for each in self.intercepts] + [each.name for each in vectors]
        return names + [block.name for block in self.blocks if effects]

    def parameter_names(self, effects: bool = True) -> list[str]:
        return [name for vector in self.reported(effects) for name in self.names(vector)]

    @property
    def vectors(self) -> list[str]:
        """Everything that a draw holds."""
        return [
            *self.parameters,
            *(x.name for x in self.intercepts),
            *(x.name for x in self.blocks),
        ]

    def shape(self, vector: str) -> tuple[int, ...]:
        for block in self.blocks:
            if block.name == vector:
                return len(self.factors[block.factor].labels), len(block.coefficients)
        return (len(self.names(vector)),)

    def is_constant(self, vector: str) -> np.ndarray:
        """Which values of a parameter vector a `constant()` fixes."""
        return np.array([density.is_constant for density in self.priors[vector]], dtype=bool)


def effect_prefix(block: Block, coefficient: Coefficient) -> str:
    suffix = "" if coefficient.predictor == "mu" else f"__{coefficient.predictor}"
    return f"r_{block.factor}{suffix}"
