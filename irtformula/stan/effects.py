"""The data and the choices behind each block of group effects."""

from dataclasses import dataclass

import numpy as np

from irtformula.ir.model import Block
from irtformula.numeric.trait import by_level
from irtformula.passes.plan import Nesting, Plan
from irtformula.stan.sheet import FLAG, Sheet, format_bounds
from irtformula.stan.vectors import locate_raw


@dataclass(frozen=True)
class Effects:
    """What the template for a block needs to know."""

    symbol: str
    levels: str
    source: str
    first: str
    """The vector that holds the raw values, and where they start."""
    correlated: bool
    grouped: bool
    weighted: bool
    centred: bool
    swept: bool
    needs_mean: bool
    above: list[str]
    """Matrices of the outer effects that are added to these."""


def _declare_width(sheet: Sheet, block: Block) -> str:
    return sheet.count(f"K_{block.name}", len(block.coefficients), f"columns of {block.name}")


def write_correlation(plan: Plan, sheet: Sheet, block: Block) -> Block:
    _declare_width(sheet, block)
    shape = plan.model.priors[block.cor][0].arguments[0]
    sheet.reals(f"shape_{block.cor}", shape, comment=f"shape of the LKJ prior on L_{block.symbol}")
    return block


def write_effects(plan: Plan, sheet: Sheet, block: Block) -> Effects:
    factor, symbol = plan.model.factors[block.factor], block.symbol
    levels = sheet.declare_axis_size(factor.symbol, len(factor.labels))
    width = _declare_width(sheet, block)
    groups = by_level(plan.model, plan.frame, block)
    order = np.argsort(groups, kind="stable")
    if block.by:
        count = sheet.count(f"groups_{symbol}", len(block.by), f"covariance groups of {block.name}")
        sheet.indices(
            f"order_{symbol}", order, levels, upper=levels, comment="levels, sorted by group"
        )
        sheet.integers(
            f"group_start_{symbol}",
            np.searchsorted(groups[order], np.arange(len(block.by) + 1)),
            f"{count} + 1",
            bounds=format_bounds(0, levels),
            comment="number of sorted levels before each group",
        )
    if block.weighted:
        weights = plan.frame.by_level(block.factor, block.weight_column, len(order))
        sheet.reals(
            f"pw_{symbol}",
            np.where(weights > 0, weights, 1),
            levels,
            comment="weight of each level's prior",
        )
    if centring := plan.centring.get(block.name):
        sheet.reals(
            f"information_{symbol}",
            centring.information,
            levels,
            width,
            comment="precision of a normal approximation to each effect's likelihood (tuned)",
        )
        sheet.reals(
            f"precision_weighted_mean_{symbol}",
            centring.pull,
            levels,
            width,
            comment="that precision times its mean (tuned)",
        )
    if sweep := plan.sweeps.get(block.name):
        sheet.integers(
            f"is_absorbed_{symbol}",
            sweep.swept,
            width,
            bounds=FLAG,
            comment="1 if an intercept absorbs the mean",
        )
    source, first = locate_raw(plan, sheet, block.name)
    return Effects(
        symbol,
        levels,
        source,
        first,
        block.correlated,
        bool(block.by),
        block.weighted,
        bool(centring),
        bool(sweep),
        _needs_mean(plan, block),
        [_above(plan, sheet, x) for x in plan.nestings if centring and x.inner == block],
    )


def _needs_mean(plan: Plan, block: Block) -> bool:
    """Whether a coefficient vector or an inner block reads the mean of these effects."""
    if (sweep := plan.sweeps.get(block.name)) is None:
        return False
    is_outer = any(x.outer == block and x.inner.name in plan.centring for x in plan.nestings)
    return is_outer or any(plan.model.shape(name)[0] for name in sweep.shifts)


def _above(plan: Plan, sheet: Sheet, nesting: Nesting) -> str:
    inner, outer = nesting.inner, nesting.outer
    own, theirs = (plan.model.factors[block.factor].symbol for block in (inner, outer))
    links = sheet.reals(
        f"links_{inner.symbol}_{outer.symbol}",
        nesting.links,
        f"K_{outer.name}",
        f"K_{inner.name}",
        comment="1 where an outer and an inner coefficient are added",
    )
    index = sheet.indices(
        f"modal_{theirs}_of_{own}",
        nesting.levels,
        f"N_{own}",
        upper=f"N_{theirs}",
        comment=f"the {theirs} by which each {own} is centred",
    )
    effects = outer.name
    if outer.name in plan.sweeps:
        effects = f"({effects} - rep_vector(1, N_{theirs}) * mean_{outer.symbol}')"
    return f"({effects} * {links})[{index}]"
