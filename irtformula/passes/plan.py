"""The sampling plan: how Stan is to compute a model's posterior. Each pass fills in one part."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from irtformula.ir.expressions import Expr, Leaf, Named, call
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Draws, ModelIR, Support
from irtformula.numeric.axes import Axes
from irtformula.numeric.evaluate import count_draws
from irtformula.numeric.new_levels import draw_effects
from irtformula.numeric.trait import by_level
from irtformula.passes.integrals import Marginal


@dataclass(frozen=True)
class Layout:
    """A log density, and the axes on which its parts are computed."""

    log_density: Expr
    axes: Axes
    persons: str | None = None
    """If set, the responses form a matrix of cells by the levels of this factor."""


@dataclass(frozen=True)
class Centring:
    """The likelihood of each effect as a normal curve, by level and coefficient."""

    information: np.ndarray
    pull: np.ndarray
    """The information times the curve's peak."""


@dataclass(frozen=True)
class Nesting:
    inner: Block
    outer: Block
    levels: np.ndarray
    """The outer level of each inner one."""
    links: np.ndarray
    """By outer and inner coefficient: 1 where the two are added."""


@dataclass(frozen=True)
class Sweep:
    swept: np.ndarray
    """Which coefficients have their mean taken out."""
    shifts: Mapping[str, np.ndarray]
    """By parameter vector: how far each element moves against each coefficient's mean."""


@dataclass(frozen=True)
class Basis:
    """The coefficients are `start + matrix @ raw`."""

    start: np.ndarray
    matrix: sparse.csr_array
    is_sparse: bool


@dataclass(frozen=True)
class Stretch:
    """All unbounded values as `origin + local @ (raw + along @ across @ raw)`."""

    parts: Mapping[str, slice]
    """Where each parameter vector and block has its values."""
    origin: np.ndarray
    local: sparse.csr_array
    along: np.ndarray
    across: np.ndarray

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.origin + self.local @ (raw + self.along @ (self.across @ raw))


@dataclass(frozen=True)
class Lift:
    """About the odds of guessing or of slipping, plus a constant, but finite."""

    end: Named
    usual: np.ndarray
    """The value at which nothing moves, by item."""

    @property
    def value(self) -> Expr:
        return call("inv", 1.1 - self.end if self.end.name == "lower" else 0.1 + self.end)

    @property
    def rate(self) -> Expr:
        """The value's derivative by the asymptote."""
        return self.value * self.value * (1 if self.end.name == "lower" else -1)


@dataclass(frozen=True)
class Followers:
    """The values of one block or coefficient vector, flattened, as they follow the lifts."""

    leaves: tuple[Leaf, ...]
    owners: np.ndarray
    """The item of each value, or -1."""
    pushes: np.ndarray
    """By lift and value."""
    vagueness: np.ndarray
    """A group effect's push is divided by 1 + this times its prior's precision."""


@dataclass(frozen=True)
class Shear:
    factor: str
    lifts: tuple[Lift, ...]
    followers: Mapping[str, Followers]


@dataclass(frozen=True)
class Plan:
    model: ModelIR
    frame: Frame
    prior_only: bool = False
    marginal: Marginal | None = None
    layout: Layout | None = None
    nestings: tuple[Nesting, ...] = ()
    """Innermost first."""
    centring: Mapping[str, Centring] = field(default_factory=dict)
    shear: Shear | None = None
    sweeps: Mapping[str, Sweep] = field(default_factory=dict)
    bases: Mapping[str, Basis] = field(default_factory=dict)
    stretch: Stretch | None = None
    knees: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By vector of sds: where each free one turns from a logarithmic scale to a linear one."""
    notes: tuple[str, ...] = ()
    """What each pass did and why, for `explain()`."""

    def noting(self, text: str) -> Plan:
        return replace(self, notes=(*self.notes, text))

    def is_stretched(self, name: str) -> bool:
        return self.stretch is not None and name in self.stretch.parts

    @property
    def sampled_blocks(self) -> list[Block]:
        return [x for x in self.model.blocks if not self.marginal or x not in self.marginal.blocks]

    def is_unbounded(self, vector: str) -> bool:
        """Whether a parameter vector can be shifted and mixed freely."""
        free = self.model.parameters[vector].support in (Support.REAL, Support.ORDERED)
        return free and not any(density.is_bounded for density in self.model.priors[vector])

    def sampled(self, output: Draws) -> dict[str, np.ndarray]:
        """brms's parameters from Stan's output, less any abilities that were integrated out."""
        model, count = self.model, count_draws(output)
        absent = [block.name for block in self.marginal.blocks] if self.marginal else []
        draws = {
            name: output.get(name, np.empty((count, 0))).reshape(count, *model.shape(name))
            for name in model.vectors
            if name not in absent
        }
        # Stan writes nine digits, and a constant should come back as the user gave it.
        for name, densities in model.priors.items():
            if (constant := model.is_constant(name)).any():
                draws[name] = np.where(constant, [each.centre for each in densities], draws[name])
        return draws

    def recover(self, output: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """All of brms's parameters. Abilities that were integrated out are drawn at random."""
        draws = self.sampled(output)
        if self.marginal and self.prior_only:
            for block in self.marginal.blocks:
                groups = by_level(self.model, self.frame, block)
                draws[block.name] = draw_effects(block, draws, groups, rng)
        elif self.marginal:
            draws |= self.marginal.draw_effects(draws, rng)
        return draws
