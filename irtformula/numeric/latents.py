"""The group effects that belong to single persons, as values to set or to integrate out."""

from dataclasses import dataclass, replace

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.families import Inputs
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Draws, Factor, ModelIR
from irtformula.numeric.evaluate import count_draws
from irtformula.numeric.new_levels import covariance_roots


@dataclass(frozen=True)
class Latents:
    model: ModelIR
    """An equal model in which none of these effects varies by step, so that `given` can set it."""
    persons: Factor
    own: tuple[Block, ...]
    """Blocks with one level per person. Their coefficients are the abilities."""
    inner: tuple[Block, ...]
    """Blocks with several levels per person, such as `(1 | person:testlet)`."""
    effects: tuple[ir.Effect, ...]

    @property
    def size(self) -> int:
        """The number of abilities."""
        return sum(len(block.coefficients) for block in self.own)

    def first_ability(self, block: Block) -> int:
        """Where an own block's coefficients start among the abilities."""
        return sum(len(each.coefficients) for each in self.own[: self.own.index(block)])

    def abilities_of(self, effect: ir.Effect) -> range:
        """The ability behind each column of an effect; none for an inner effect."""
        block = self.model.block(effect)
        if block not in self.own:
            return range(0)
        start = self.first_ability(block) + effect.start
        return range(start, start + effect.width)

    def shared(self, draws: Draws) -> Draws:
        """The draws without the persons' effects."""
        theirs = {block.name for block in (*self.own, *self.inner)}
        return {name: values for name, values in draws.items() if name not in theirs}

    def roots(self, frame: Frame, draws: Draws) -> np.ndarray:
        """Cholesky factors of the abilities' covariance, with shape (draws, rows, K, K)."""
        roots = np.zeros((count_draws(draws), frame.size, self.size, self.size))
        for block in self.own:
            start = self.first_ability(block)
            place = slice(start, start + len(block.coefficients))
            roots[:, :, place, place] = covariance_roots(block, draws)[:, by_group(block, frame)]
        return roots


def find_latents(model: ModelIR) -> Latents | None:
    """None for a model in which nothing varies by person."""
    persons = model.ability_factor
    if persons is None:
        return None
    theirs = model.factors[model.person or persons.name]
    # The column of persons stands for every factor that has one level per person.
    if any(model.factors[block.factor].grain == theirs.grain for block in model.blocks):
        persons = theirs
    blocks = [block for block in model.blocks if persons.name in model.factors[block.factor].grain]
    own = tuple(block for block in blocks if block.factor in persons.grain)
    names = {block.name for block in blocks}

    def by_step(part: Expr) -> Expr | None:
        if not (isinstance(part, ir.Effect) and part.block in names and Varies.STEP in part.grain):
            return None
        grain = part.grain - {Varies.STEP}
        return ir.add(
            *(
                ir.call("equal", ir.STEP, step + 1)
                * replace(part, varies=grain, start=part.start + step * part.width)
                for step in range(model.steps)
            )
        )

    values = {name: ir.rewrite(value, by_step) for name, value in model.inputs.values.items()}
    effects = dict.fromkeys(
        effect
        for value in values.values()
        for effect in ir.find(value, ir.Effect)
        if effect.block in names
    )
    plain = replace(model, inputs=Inputs(model.inputs.link, values))
    return Latents(plain, persons, own, tuple(x for x in blocks if x not in own), tuple(effects))


def by_group(block: Block, frame: Frame) -> np.ndarray:
    """The `by` group of each row, from 0."""
    if not block.by:
        return np.zeros(frame.size, dtype=int)
    return frame.columns[block.by_column].astype(int)


def design_of(effect: ir.Effect, frame: Frame) -> np.ndarray:
    """An effect's design as a dense matrix."""
    return frame.designs[effect.design].toarray() if effect.design else np.ones((frame.size, 1))


def with_zero_effects(grown: ModelIR, draws: Draws) -> Draws:
    """The draws, with an effect of zero for each level that they lack."""
    padded = dict(draws)
    for block in grown.blocks:
        if block.name in draws:
            lacking = len(grown.factors[block.factor].labels) - draws[block.name].shape[1]
            if lacking > 0:
                padded[block.name] = np.pad(draws[block.name], ((0, 0), (0, lacking), (0, 0)))
    return padded
