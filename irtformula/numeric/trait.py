"""A model seen as a function of one ability, so that the ability can be integrated out."""

from dataclasses import dataclass

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import summands, sums_holding
from irtformula.ir.expressions import ABILITY, Expr, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, ModelIR
from irtformula.numeric.axes import into_cells


@dataclass(frozen=True)
class Trait:
    """The ability is `mean` plus the block's effect, and nothing else depends on the person."""

    block: Block
    mean: Expr
    """The person-level terms that are added to the effect: covariates, schools, classes."""
    log_density: Expr
    """Of one response, in terms of `ABILITY` and of values that vary by cell."""
    frame: Frame


def find_trait(model: ModelIR, frame: Frame) -> Trait | None:
    """None unless the innermost persons have exactly one effect."""
    persons = model.ability_factor
    if persons is None:
        return None
    blocks = [block for block in model.blocks if persons.name in model.factors[block.factor].grain]
    effects = [x for x in ir.find(model.log_density, ir.Effect) if model.block(x) in blocks]
    if len(effects) != 1 or effects[0].factor != persons.name:
        return None
    effect, block = effects[0], model.block(effects[0])
    if (
        len(block.coefficients) > 1
        or block.weighted
        or Varies.STEP in effect.grain
        or lacks_spread(model, block)
    ):
        return None
    if effect.design:
        frame = frame.with_column(effect.design, frame.designs[effect.design].toarray()[:, 0])
        swap: dict[Expr, Expr] = {effect: ir.Data(effect.grain, effect.design) * ABILITY}
        mean, log_density = ir.add(), ir.rewrite(model.log_density, swap.get)
    else:
        mean, log_density = take_mean(model.log_density, effect, ABILITY)
    log_density = into_cells(log_density, persons.grain, keep_persons=False)
    if any(x.block == block.name for x in ir.find(log_density, ir.Effect)):
        return None
    return Trait(block, mean, log_density, frame)


def lacks_spread(model: ModelIR, block: Block) -> bool:
    return any(each.is_constant and not each.centre for each in model.priors[block.sd])


def take_mean(log_density: Expr, effect: ir.Effect, total: Expr) -> tuple[Expr, Expr]:
    """The effect's mean, and the log density with `total` in place of the mean plus the effect."""
    sums = sums_holding(log_density, effect)
    mean = _beside_everywhere(effect, [summands(each) for each in sums])
    terms: dict[Expr, Expr] = {**dict.fromkeys(mean, ir.ZERO), effect: total}

    def in_any_sum(part: Expr) -> Expr | None:
        return within_sum(part) if part in sums else None

    def within_sum(part: Expr) -> Expr:
        """Swap terms of this sum only: the same term may also stand elsewhere."""
        if ir.unnamed(part) in terms:
            return terms[ir.unnamed(part)]
        if isinstance(part, ir.Named) or ir.is_call(part, "add"):
            return ir.with_children(part, tuple(map(within_sum, part.children)))
        return ir.rewrite(part, in_any_sum)

    return ir.add(*mean), ir.rewrite(log_density, in_any_sum)


def _beside_everywhere(effect: ir.Effect, sums: list[list[Expr]]) -> list[Expr]:
    """The person-level terms that are added to the effect wherever it stands."""
    return [
        term
        for term in sums[0]
        if term.grain
        and term.grain <= effect.grain
        and not any(x.grain == effect.grain for x in ir.find(term, ir.Effect))
        and all(terms.count(term) == 1 == terms.count(effect) for terms in sums)
    ]


def by_level(model: ModelIR, frame: Frame, block: Block) -> np.ndarray:
    """The `by` group of each level of a block's factor, from 0."""
    levels = len(model.factors[block.factor].labels)
    if not block.by:
        return np.zeros(levels, dtype=int)
    return frame.by_level(block.factor, block.by_column, levels).astype(int)
