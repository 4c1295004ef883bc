"""A model seen as one general trait and any number of specific ones, so both can be integrated out.

Each response depends on the general trait and on at most one specific trait, and the specific ones
are independent given the general. That covers bifactor and testlet models, and any two traits.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import cofactors
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.frame import Frame, first_rows
from irtformula.ir.model import Block, Draws, ModelIR
from irtformula.numeric.axes import into_cells
from irtformula.numeric.evaluate import known_values
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.trait import lacks_spread, take_mean

MAX_RESPONSES_PER_PERSON = 500
"""More would overflow the exponentials on two nested grids."""


@dataclass(frozen=True, eq=False)
class Standard(ir.Leaf):
    """A normal trait with a standard deviation of 1, at the nodes."""

    tier: str


GENERAL = Standard(frozenset({Varies.NODE}), "general")
SPECIFIC = Standard(frozenset({Varies.NODE}), "specific")


@dataclass(frozen=True)
class Tiers:
    """Each effect is a loading times the general trait plus a loading times a specific one."""

    factor: str
    clusters: dict[Block, np.ndarray]
    """By level and coefficient: the specific trait, from 1, or 0 for the general one."""
    owners: dict[Block, np.ndarray]
    """The person of each level."""
    of_row: np.ndarray
    """The specific trait of each row, from 1, or 0 where it has none."""
    log_density: Expr
    frame: Frame
    placed: ir.Effect | None
    mean: Expr
    """The person-level terms that are added to the effect `placed`. The general trait holds both,
    in units of that effect's standard deviation."""

    def selector(self, block: Block, trait: Standard) -> np.ndarray:
        """Picks a trait's loadings from the Cholesky factor of a block's covariance."""
        return 1.0 * ((self.clusters[block][0] > 0) == (trait == SPECIFIC))

    def with_loadings(self, draws: Draws) -> Draws:
        loadings = {
            loading_name(block, trait): covariance_roots(block, draws)[:, 0]
            @ self.selector(block, trait)
            for block in self.clusters
            for trait in (GENERAL, SPECIFIC)
        }
        return {**draws, **loadings}


def count_max_responses(tiers: Tiers) -> float:
    """Return the largest weighted number of responses of one person."""
    return float(np.bincount(tiers.frame.codes[tiers.factor], tiers.frame.weights).max())


def loading_name(block: Block, trait: Standard) -> str:
    return f"{trait.tier}_{block.symbol}"


def find_tiers(model: ModelIR, frame: Frame) -> Tiers | None:
    persons = model.ability_factor
    # Measurements never merge, and they can make posteriors too narrow for two grids.
    if persons is None or not model.family.has_categories:
        return None
    blocks = [block for block in model.blocks if persons.name in model.factors[block.factor].grain]
    effects = [x for x in ir.find(model.log_density, ir.Effect) if model.block(x) in blocks]
    blocks.sort(key=lambda x: model.factors[x.factor].grain != persons.grain)
    widths = [len(block.coefficients) for block in blocks]
    if len({effect.block for effect in effects}) < len(blocks):
        return None
    if sum(widths) < 2 or any(Varies.STEP in effect.grain for effect in effects):
        return None
    if any(x.by or x.weighted or (x.correlated and sum(widths) > 2) for x in blocks):
        return None
    # The levels of person:testlet are specific traits that share one coefficient.
    finer = [x for x in blocks if model.factors[x.factor].grain != persons.grain]
    if finer and (finer != blocks[1:] or widths != [1, 1]):
        return None
    designs = {effect: _padded_design(model, frame, effect) for effect in effects}
    reach = sparse.hstack(
        [
            sum(_reach(model, frame, x, designs[x]) for x in effects if x.block == block.name)
            for block in blocks
        ],
        format="csr",
    )
    # A Cholesky factor gives its first coefficient the general trait alone.
    general = 0 if blocks[0].correlated or finer else int(reach.count_nonzero(axis=0).argmax())
    clusters = np.insert(np.arange(1, sum(widths)), general, 0)
    if ((reach != 0) @ (1.0 * (clusters > 0)) > 1).any():
        return None
    by_block = dict(zip(blocks, np.split(clusters, np.cumsum(widths)[:-1]), strict=True))
    levels = {x: np.tile(own, (model.shape(x.name)[0], 1)) for x, own in by_block.items()}
    of_row = ((reach != 0) @ clusters).astype(int)
    codes = frame.codes
    owners = {x: codes[persons.name][first_rows(codes[x.factor], len(levels[x]))] for x in blocks}
    for block in finer:
        levels[block][:, 0] += pd.Series(owners[block]).groupby(owners[block]).cumcount().to_numpy()
        of_row = of_row * levels[block][codes[block.factor], 0]
    keys = {
        effect: f"Z{position + 1}_{model.block(effect).symbol}"
        for position, effect in enumerate(effects)
    }
    frame = replace(frame, designs={**frame.designs, **{keys[x]: designs[x] for x in effects}})

    def loaded(part: Expr) -> Expr | None:
        if not isinstance(part, ir.Effect) or part not in keys:
            return None
        block, cells = model.block(part), frozenset({Varies.CELL})
        own = by_block[block][part.start : part.start + part.width]
        traits = [GENERAL] * bool(block.correlated or 0 in own) + [SPECIFIC] * bool(own.any())
        return ir.add(
            *(ir.Population(cells, loading_name(block, x), keys[part]) * x for x in traits)
        )

    placed = next((x for x in effects if _is_general_alone(model, x, by_block)), None)
    mean, log_density = (
        take_mean(model.log_density, placed, placed) if placed else (ir.ZERO, model.log_density)
    )
    log_density = into_cells(ir.rewrite(log_density, loaded), persons.grain, keep_persons=False)
    return Tiers(persons.name, levels, owners, of_row, log_density, frame, placed, mean)


def _is_general_alone(model: ModelIR, effect: ir.Effect, clusters: dict[Block, np.ndarray]) -> bool:
    block = model.block(effect)
    is_plain = not (effect.design or block.correlated or lacks_spread(model, block))
    return is_plain and clusters[block][effect.start] == 0


def _padded_design(model: ModelIR, frame: Frame, effect: ir.Effect) -> sparse.csr_array:
    """With a column for every coefficient of the block."""
    design = (
        frame.designs[effect.design]
        if effect.design
        else sparse.csr_array(np.ones((frame.size, 1)))
    )
    width = len(model.block(effect).coefficients)
    return design @ sparse.eye_array(effect.width, width, k=effect.start, format="csr")


def _reach(
    model: ModelIR, frame: Frame, effect: ir.Effect, design: sparse.csr_array
) -> sparse.csr_array:
    """Non-zero where a coefficient can affect a row. A Q-matrix column of zeros shuts it out."""
    active = np.zeros(frame.size, dtype=bool)
    for factors in set(cofactors(model.log_density, effect)):
        columns = [x for x in factors if x.is_known and Varies.STEP not in x.grain]
        active |= (
            known_values(
                ir.multiply(*(x for x in columns if Varies.RESPONSE not in x.grain)), frame
            )
            != 0
        )
    return sparse.csr_array(abs(design).multiply(active[:, None]))
