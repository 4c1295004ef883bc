"""Rough times per effective draw, in nanoseconds per gradient."""

import math

import numpy as np

from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.numeric.patterns import Share, Shares
from irtformula.numeric.quadrature import Integrand
from irtformula.numeric.two_tier import TwoTier
from irtformula.passes.integrals import PILOT_STEEPNESS, TwoTiers
from irtformula.passes.plan import Plan

WINDOW = 40
"""A typical number of nodes under one posterior."""
_DENSE_SHARE = 0.2
"""The share of non-zero counts from which a dense product beats a sparse one."""
_TABLE_VALUE, _PATTERN_NODE, _DENSE_ENTRY, _PRODUCT_ENTRY = 5.0, 3.0, 1.0, 0.15
_RESPONSE, _EFFECT, _FIXED, _DRAWN_VALUE = 12.0, 60.0, 20_000.0, 0.6
_LONGER_PATH = 5.0
"""How many times more gradients an effective draw takes when the abilities are sampled."""


def is_dense(share: Share) -> bool:
    return _fill(share) >= _DENSE_SHARE


def joint_cost(model: ModelIR, frame: Frame, effects: int) -> float:
    return _LONGER_PATH * (
        _FIXED + _RESPONSE * max(1, model.steps) * frame.size + _EFFECT * effects
    )


def gradient_seconds(plan: Plan) -> float:
    if plan.marginal:
        return 1e-9 * marginal_cost(plan.marginal.integrand)
    effects = sum(math.prod(plan.model.shape(block.name)) for block in plan.model.blocks)
    return 1e-9 * joint_cost(plan.model, plan.frame, effects) / _LONGER_PATH


def table_cost(model: ModelIR, cells: int, nodes: float) -> float:
    return _TABLE_VALUE * max(1, model.steps) * cells * nodes


def marginal_cost(integrand: Integrand | TwoTier) -> float:
    if isinstance(integrand, Integrand):
        return _one_trait_cost(integrand.patterns)
    return _two_tier_cost(integrand)


def _one_trait_cost(shares: Shares) -> float:
    longest = max(x.counts.count_nonzero(axis=1).max() for x in shares.tables or shares.scores)
    return _shares_cost(shares, max(WINDOW, 12 * float(longest) ** 0.5), WINDOW)


def _two_tier_cost(integrand: TwoTier) -> float:
    mesh = TwoTiers.untuned(integrand, PILOT_STEEPNESS).mesh
    outer = _PATTERN_NODE * integrand.parts.size * len(mesh.general)
    drawing = _DRAWN_VALUE * integrand.tiers.frame.size * 2 * len(mesh.specific)
    return _shares_cost(integrand.shares, mesh.size, mesh.size) + outer + drawing


def _shares_cost(shares: Shares, nodes: float, window: float) -> float:
    cost = _FIXED + _PATTERN_NODE * shares.size * window
    for table in shares.tables:
        cells, booklets = table.counts.shape[1], shares.booklets.get(table)
        rows, width = (booklets.size, nodes) if booklets else (shares.size, window)
        cost += table_cost(shares.model, cells, nodes)
        cost += rows * cells * (_DENSE_ENTRY + _PRODUCT_ENTRY * width)
    for score in shares.scores:
        share = min(1, _fill(score) / _DENSE_SHARE)
        cost += _DENSE_ENTRY * shares.size * score.counts.shape[1] * share
    return cost


def _fill(share: Share) -> float:
    return share.counts.nnz / float(np.prod(share.counts.shape, dtype=float))
