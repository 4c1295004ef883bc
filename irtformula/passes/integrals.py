"""The two ways in which a plan integrates abilities out. Both offer the same operations."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from irtformula.ir.model import Block, Draws
from irtformula.numeric.evaluate import thin
from irtformula.numeric.grids import design_grid, first_grid, grid_error
from irtformula.numeric.probes import neutral_draws
from irtformula.numeric.quadrature import Grid, Integrand
from irtformula.numeric.two_tier import Mesh, TwoTier

UNTUNED_STEEPNESS = 6.0
"""The program must be right without a pilot run, so its first grid allows for steep items."""
PILOT_STEEPNESS = 1.5
"""A pilot's first grid need only be good enough to find the posterior's scale."""


@dataclass(frozen=True)
class OneTrait:
    integrand: Integrand
    grid: Grid

    @classmethod
    def untuned(cls, integrand: Integrand, steepness: float = UNTUNED_STEEPNESS) -> OneTrait:
        neutral = neutral_draws(integrand.patterns.model)
        return cls(integrand, first_grid(integrand, neutral, steepness))

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.integrand.patterns.trait.block,)

    @property
    def nodes(self) -> int:
        return len(self.grid.nodes)

    def coarse(self) -> OneTrait:
        return self.untuned(self.integrand, PILOT_STEEPNESS)

    def fitted(self, draws: Draws, **options: Any) -> OneTrait:
        return replace(self, grid=design_grid(self.integrand, draws, self.grid.step, **options))

    def error(self, draws: Draws) -> float:
        return grid_error(self.integrand, draws, self.grid)

    def draw_effects(self, draws: Draws, rng: np.random.Generator) -> Draws:
        return {self.blocks[0].name: self.integrand.draw_effects(draws, self.grid, rng)[:, :, None]}


@dataclass(frozen=True)
class TwoTiers:
    integrand: TwoTier
    mesh: Mesh

    @classmethod
    def untuned(cls, integrand: TwoTier, steepness: float = UNTUNED_STEEPNESS) -> TwoTiers:
        frame, parts = integrand.tiers.frame, integrand.shares.persons
        longest = (
            np.bincount(x, frame.weights).max()
            for x in (frame.codes[integrand.tiers.factor], parts.codes)
        )
        # A logistic item carries at most a quarter of its squared slope in information.
        general, specific = (1.3 / np.sqrt(1 + x * steepness**2 / 4) for x in longest)
        return cls(integrand, Mesh(general, specific, 4 + steepness / 3))

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(self.integrand.tiers.clusters)

    @property
    def nodes(self) -> int:
        return self.mesh.size

    def coarse(self) -> TwoTiers:
        return self.untuned(self.integrand, PILOT_STEEPNESS)

    def fitted(self, draws: Draws, **options: Any) -> TwoTiers:
        return replace(self, mesh=self.integrand.design(draws, **options))

    def error(self, draws: Draws) -> float:
        return self.integrand.error(thin(draws, 100), self.mesh)

    def draw_effects(self, draws: Draws, rng: np.random.Generator) -> Draws:
        return self.integrand.draw_effects(draws, self.mesh, rng)


Marginal = OneTrait | TwoTiers
