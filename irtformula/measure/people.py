"""The prior of theta for some persons: their latent regression, and the spread around it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Draws, ModelIR
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.latents import by_group, with_zero_effects
from irtformula.numeric.new_levels import covariance_roots

if TYPE_CHECKING:
    from irtformula.measure.metric import Metric


@dataclass(frozen=True)
class People:
    """What the model expects of some persons before they have answered."""

    metric: Metric
    model: ModelIR
    frame: Frame
    frames: list[Frame]
    """For each ability, the rows at which its regression is read; none without covariates."""

    def take(self, persons: np.ndarray) -> People:
        frames = [frame.take(persons) for frame in self.frames]
        return replace(self, frame=self.frame.take(persons), frames=frames)

    def means(self, draws: Draws) -> np.ndarray:
        """The expected theta, with shape (draws, persons, traits)."""
        metric = self.metric
        origins = metric.compute_reference_means(draws)
        if not self.frames:
            return np.repeat(origins, self.frame.size, axis=1)
        fitted = metric.lowered.model
        known = {x.name: draws[x.name][:, : fitted.shape(x.name)[0]] for x in self._groups(draws)}
        shifts = self._regress(draws) - metric.reference._regress({**draws, **known})
        shifts = shifts[..., [trait.ability for trait in metric.traits]]
        return origins + shifts / metric.units(draws)

    def roots(self, draws: Draws) -> np.ndarray:
        """Factors of the abilities' covariance, in the model's units: (draws, persons, K, K).

        A school or class that the fit has not seen adds its variance to its members'.
        """
        self.metric.require_population()
        roots, extra = self.metric.latents.roots(self.frame, draws), []
        for block in self._groups(draws) if self.frames else ():
            codes, known = (
                self.frame.codes[block.factor],
                self.metric.lowered.model.shape(block.name),
            )
            is_new = codes >= known[0]
            if is_new.any() and self.holds(block):
                root = covariance_roots(block, draws)[:, by_group(block, self.frame)[is_new]]
                base = with_zero_effects(self.model, draws)
                for column in np.moveaxis(root, 3, 0):
                    effects = base[block.name].copy()
                    effects[:, codes[is_new]] = column
                    extra.append(self._regress({**base, block.name: effects}) - self._regress(base))
        if not extra:
            return roots
        factors = np.concatenate([roots, np.stack(extra, axis=3)], axis=3)
        covariance = factors @ factors.swapaxes(2, 3)
        return np.linalg.cholesky(covariance + 1e-300 * np.eye(roots.shape[2]))

    def sds(self, draws: Draws) -> np.ndarray:
        """The prior sd of theta, with shape (draws, persons, traits)."""
        sds = np.linalg.norm(self.roots(draws), axis=3)
        return sds[..., [trait.ability for trait in self.metric.traits]] / self.metric.units(draws)

    def sample(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """One theta per draw and person, from the prior."""
        roots, metric = self.roots(draws), self.metric
        effects = (roots @ rng.normal(size=(*roots.shape[:3], 1)))[..., 0]
        places = [trait.ability for trait in metric.traits]
        return self.means(draws) + effects[..., places] / metric.units(draws)

    def holds(self, block: Block) -> bool:
        """Whether all of a block's effects are part of theta."""
        held = {
            effect
            for regression in self.metric.regressions
            for term in (regression.common, *regression.specific)
            for effect in ir.find(term, ir.Effect)
        }
        effects = ir.find(self.model.log_density, ir.Effect)
        return all(effect in held for effect in effects if effect.block == block.name)

    def _groups(self, draws: Draws) -> list[Block]:
        latents = self.metric.latents
        theirs = (*latents.own, *latents.inner)
        return [x for x in self.model.blocks if x.name in draws and x not in theirs]

    def _regress(self, draws: Draws) -> np.ndarray:
        draws = with_zero_effects(self.model, draws)
        return np.stack(
            [
                Evaluator(frame, draws).full(ir.add(each.common, *each.specific))
                for each, frame in zip(self.metric.regressions, self.frames, strict=True)
            ],
            axis=2,
        )
