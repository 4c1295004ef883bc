"""Lets an item's easiness and slope follow its asymptotes, so that its curve stays in place.

Before: more guessing makes an item harder and steeper. That ridge is straight in the odds of
guessing, so it is curved in their logarithm, and the more persons there are the thinner it is.
After: `beta = sampled + push * lift`, where the lift is about those odds. No lift depends on what
it moves, so the Jacobian is 1. The pilot run finds the pushes; until then they are zero.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import asymptotes
from irtformula.ir.frame import first_rows, rows_of_one_level
from irtformula.ir.model import Block, Draws
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.new_levels import covariance_roots
from irtformula.passes.derivatives import affordable, derivatives
from irtformula.passes.plan import Centring, Followers, Lift, Plan, Shear

_LEAST_DRAWS = 12
_LEAST_TRAVEL = 1.5
"""A ridge's length over its width. Where asymptotes are correlated with their followers, following
a shorter one gains less than its divergences cost."""


def follow_asymptotes(plan: Plan) -> Plan:
    model = plan.model
    form = asymptotes(model.inputs["mu"]) if model.inputs.link == "identity" else None
    if form is None or model.item is None:
        return plan
    item = model.factors[model.item]
    ends = [end for end in form.ends if end.grain == item.grain and _may_lead(plan, end)]
    held = {_source(leaf) for end in form.ends for leaf in ir.find(end, ir.Leaf)}
    leaves = [x for x in ir.find(form.argument, ir.Leaf) if _source(x) not in held]
    followers = {}
    for name in dict.fromkeys(filter(None, (_may_follow(plan, leaf) for leaf in leaves))):
        owners = _owners(plan, name)
        own = tuple(leaf for leaf in leaves if _may_follow(plan, leaf) == name)
        followers[name] = Followers(
            own, owners, np.zeros((len(ends), len(owners))), np.zeros(len(owners))
        )
    if not ends or not followers:
        return plan
    lifts = tuple(Lift(end, np.zeros(len(item.labels))) for end in ends)
    return replace(plan, shear=Shear(item.name, lifts, followers)).noting(
        "Each item's other parameters follow its asymptotes, where the pilot finds that it pays."
    )


def _source(leaf: ir.Leaf) -> object:
    """Leaves with different sources share no parameter."""
    return (leaf.block, leaf.start) if isinstance(leaf, ir.Effect) else vars(leaf).get("parameter")


def _may_lead(plan: Plan, end: ir.Named) -> bool:
    # Centred intercepts get their values last, from the coefficients that have followed.
    late = {each.name for each in plan.model.intercepts}
    is_ready = not any(_source(leaf) in late for leaf in ir.find(end, ir.Leaf))
    return is_ready and not end.is_known and end in ir.find(plan.model.log_density, ir.Named)


def _may_follow(plan: Plan, leaf: ir.Leaf) -> str | None:
    """The name of the leaf's block or vector, if that has free values for each item."""
    model = plan.model
    if isinstance(leaf, ir.Effect):
        block = model.block(leaf)
        is_plain = not (block.by or block.weighted or model.is_constant(block.sd).any())
        is_own = block.factor == model.item and block in plan.sampled_blocks
        return block.name if is_plain and is_own else None
    wide = {each.coefficients for each in model.predictors.values() if each.wide}
    if isinstance(leaf, ir.Population) and leaf.parameter in wide:
        return leaf.parameter if plan.is_unbounded(leaf.parameter) else None
    return None


def _owners(plan: Plan, name: str) -> np.ndarray:
    model = plan.model
    if name not in model.parameters:
        levels, width = model.shape(name)
        return np.repeat(np.arange(levels), width)
    (design,) = {str(x.design) for x in model.predictors.values() if x.coefficients == name}
    items = plan.frame.codes[str(model.item)]
    rows = rows_of_one_level(plan.frame.designs[design], items)
    return np.where((rows >= 0) & ~model.is_constant(name), items[rows], -1)


def refit_shear(plan: Plan, draws: Draws, least_travel: float = _LEAST_TRAVEL) -> Plan:
    """Take the pushes from posterior draws: the moves that best undo a rise in each lift.

    Slopes are averaged over the abilities before they are multiplied, so that their products
    estimate the information that is left when the abilities are unknown.
    """
    if plan.shear is None or plan.prior_only:
        return plan
    shear, frame, some = plan.shear, plan.frame, affordable(plan, draws, _LEAST_DRAWS)
    followers, items = shear.followers, frame.codes[shear.factor]
    parts = [*(x.end for x in shear.lifts), *(x for f in followers.values() for x in f.leaves)]
    found = derivatives(plan, some, parts)
    slopes = {part: each.slope * np.sqrt(frame.weights) for part, each in found.items()}
    jacobian = sparse.hstack([_slopes(plan, x, slopes) for x in followers.values()], format="csr")
    prior = np.concatenate([_prior_precision(plan, name, draws) for name in followers])
    owners = np.concatenate([each.owners for each in followers.values()])
    gram = jacobian.T @ jacobian
    information = np.maximum(gram.diagonal(), 1e-6)
    system = sparse.csc_array(gram + sparse.diags_array(prior + 1e-6))

    count = len(shear.lifts[0].usual)
    by_item = Evaluator(frame.take(first_rows(items, count)), draws)
    lifts, pushes, loosened, travel = [], [], plan, np.zeros(count)
    for lift in shear.lifts:
        push = -spsolve(system, jacobian.T @ slopes[lift.end])
        left = np.bincount(items, np.square(slopes[lift.end] + jacobian @ push), count)
        left += np.bincount(owners.clip(0), prior * np.square(push), count)
        whole = np.bincount(items, frame.weights * found[lift.end].squared_slope, count)
        loosened = _loosen(loosened, lift.end, (left / np.maximum(whole, 1e-6)).clip(max=1), draws)
        values = by_item.full(lift.value)
        lifts.append(replace(lift, usual=values.mean(axis=0)))
        pushes.append(push / by_item.full(lift.rate).mean(axis=0)[owners])
        squares = np.square(pushes[-1]) * values.var(axis=0)[owners] * (information + prior)
        np.maximum.at(travel, owners, squares)
    leaders = {x.block for lift in shear.lifts for x in ir.find(lift.end, ir.Effect)}
    is_worthwhile = leaders.isdisjoint(followers) or travel.mean() >= least_travel**2

    fitted, start = {}, 0
    for name, each in followers.items():
        own = slice(start, start := start + len(each.owners))
        vagueness = (name not in plan.model.parameters) / information[own]
        undamped = np.array(pushes)[:, own] * (1 + vagueness * prior[own])
        fitted[name] = replace(each, pushes=undamped * is_worthwhile, vagueness=vagueness)
    shear = replace(shear, lifts=tuple(lifts), followers=fitted)
    return replace(loosened if is_worthwhile else plan, shear=shear)


def _slopes(plan: Plan, followers: Followers, slopes: dict[ir.Expr, np.ndarray]) -> sparse.sparray:
    """By response and follower."""
    frame, total = plan.frame, sparse.csr_array((plan.frame.size, len(followers.owners)))
    for leaf in followers.leaves:
        assert isinstance(leaf, ir.Effect | ir.Population)
        design = sparse.coo_array(frame.design_or_ones(leaf.design))
        columns = design.col
        if isinstance(leaf, ir.Effect):
            width = plan.model.shape(leaf.block)[1]
            columns = frame.codes[leaf.factor][design.row] * np.intp(width) + leaf.start + columns
        values = design.data * slopes[leaf][design.row] * (followers.owners[columns] >= 0)
        total += sparse.csr_array((values, (design.row, columns)), total.shape)
    total.eliminate_zeros()
    return total


def _precisions(block: Block, draws: Draws) -> np.ndarray:
    whitening = np.linalg.pinv(covariance_roots(block, draws)[:, 0])
    return whitening.swapaxes(1, 2) @ whitening


def _prior_precision(plan: Plan, name: str, draws: Draws) -> np.ndarray:
    model = plan.model
    if name in model.parameters:
        widths = np.array([each.width for each in model.priors[name]], dtype=float)
        return np.where(model.is_constant(name), 1, widths) ** -2.0
    (block,) = (each for each in model.blocks if each.name == name)
    return np.tile(np.median(_precisions(block, draws), axis=0).diagonal(), model.shape(name)[0])


def _loosen(plan: Plan, end: ir.Expr, left: np.ndarray, draws: Draws) -> Plan:
    """Centre an asymptote's effects by the share of their information that is left to them."""
    centring = dict(plan.centring)
    for effect in ir.find(end, ir.Effect):
        block = plan.model.block(effect)
        if block.factor != plan.model.item or block.name not in centring or block.by:
            continue
        curve = centring[block.name]
        information, pull = curve.information.copy(), curve.pull.copy()
        own, effects = slice(effect.start, effect.start + effect.width), draws[block.name]
        information[:, own] *= left[:, None]
        # Over the posterior, the likelihood's mean slope cancels the prior's.
        slope = (effects @ _precisions(block, draws)).mean(axis=0)
        pull[:, own] = (information * effects.mean(axis=0) + slope)[:, own]
        centring[block.name] = Centring(information, pull)
    return replace(plan, centring=centring)
