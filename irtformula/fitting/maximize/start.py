"""Starting values for the search."""

import numpy as np
from scipy.sparse.linalg import lsqr

from irtformula.fitting.maximize.likelihood import MarginalLikelihood, Nodes
from irtformula.ir import expressions as ir
from irtformula.ir.algebra import asymptotes
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR, Support
from irtformula.lowering.defaults import default_priors
from irtformula.lowering.roles import responses_to
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import neutral_draws, probe_rows, with_intercepts

_USUAL_WIDTH = 2.5
"""Of the default prior on a standard deviation that is expected to be near 1."""


def choose_start(stated: ModelIR, model: ModelIR, frame: Frame) -> Draws:
    """Return the `stated` priors' centres or, if they fit better, values on the anchors' scale.

    `model` has only the constants and bounds of those priors.
    """
    start = _get_prior_centres(stated, model, frame)
    has_anchors = any(x.is_constant and x.is_users for each in stated.priors.values() for x in each)
    if not (has_anchors and len(model.blocks) == 1 and "mu" in model.inputs.values):
        return start
    likelihood = MarginalLikelihood(model, frame)
    candidate = _match_anchor_scale(stated, model, probe_rows(model, frame), start)
    before, after = (
        likelihood.weights @ likelihood(draw, Nodes()).by_person for draw in (start, candidate)
    )
    return candidate if after > np.nan_to_num(before, nan=-np.inf) else start


def _get_prior_centres(stated: ModelIR, model: ModelIR, frame: Frame) -> Draws:
    """The priors' centres, which tell guessing from slipping and which way a slope points."""
    start, defaults = neutral_draws(stated), default_priors(stated, frame)
    for name, parameter in model.parameters.items():
        for k, (prior, kept) in enumerate(
            zip(stated.priors[name], model.priors[name], strict=True)
        ):
            if kept.is_constant:
                start[name][0, k] = kept.centre
            elif prior.name == "beta" and (prior.lower, prior.upper) == (0, 1):
                start[name][0, k] = prior.arguments[0] / sum(prior.arguments)
            elif parameter.support is Support.POSITIVE:
                usual = max(1.0, defaults[name][k].width / _USUAL_WIDTH)
                start[name][0, k] = usual if prior.lower < usual < prior.upper else prior.centre
    return start


def _match_anchor_scale(stated: ModelIR, model: ModelIR, frame: Frame, start: Draws) -> Draws:
    """Start free items at the mean anchor, and the abilities where these items are informative.

    Anchors may be on a reporting scale such as 500 and 100, where the likelihood has no gradient
    at 0 and 1. A parameter with a prior of the user's keeps that prior's centre.
    """
    draw = {name: values.copy() for name, values in start.items()}
    is_open = {
        name: ~model.is_constant(name) & ~np.array([x.is_users for x in priors], dtype=bool)
        for name, priors in stated.priors.items()
    }
    for name, parameter in model.parameters.items():
        is_anchor = model.is_constant(name)
        if is_anchor.any() and parameter.support is Support.REAL:
            draw[name][0, is_open[name]] = draw[name][0, is_anchor].mean()
    form = asymptotes(model.inputs["mu"]) if model.inputs.link == "identity" else None
    root = form.argument if form else responses_to(model)[0]

    def evaluate_root(shifts: dict[Expr, np.ndarray | float]) -> float:
        values = Evaluator(frame, with_intercepts(model, draw), model.steps, shifts=shifts)
        return float(values.full(root, (model.steps + 1) // 2).mean())

    block = model.blocks[0]
    effect = next(iter(ir.find(model.log_density, ir.Effect)))
    unit = np.divide(1, evaluate_root({effect: 1.0}) - evaluate_root({}))
    draw[block.sd][0, is_open[block.sd]] = abs(unit)
    if model.family.ordered_thresholds and not model.intercepts[0].spacing:
        _place_free_thresholds(model, draw, is_open, abs(unit))
    predictor, offset = model.predictors[block.coefficients[0].predictor], -unit * evaluate_root({})
    if predictor.intercepts:
        name = predictor.intercepts.centred
        draw[name][0, is_open[name]] += offset
    elif predictor.design and (name := predictor.coefficients or "") and is_open[name].any():
        design = frame.designs[predictor.design][:, is_open[name]]
        draw[name][0, is_open[name]] += lsqr(design, np.full(frame.size, offset))[0]
    for name, priors in model.priors.items():
        lower, upper = np.reshape([(x.lower, x.upper) for x in priors], (-1, 2)).T
        draw[name] = np.where((lower < draw[name]) & (draw[name] < upper), draw[name], start[name])
    return with_intercepts(model, draw)


def _place_free_thresholds(model: ModelIR, draw: Draws, is_open: Draws, unit: float) -> None:
    """Move each group of thresholds that has no anchor to the anchors' mean, `unit` apart."""
    name, groups = model.intercepts[0].centred, model.intercepts[0].groups
    values, is_anchor = draw[name][0], model.is_constant(name)
    if is_anchor.any():
        is_moved = ~np.isin(groups, groups[~is_open[name]])
        means = np.bincount(groups, values) / np.bincount(groups)
        values[is_moved] = values[is_anchor].mean() + unit * (values - means[groups])[is_moved]
