"""What a non-linear parameter does, judged from the expression and never from its name."""

from collections.abc import Iterator
from enum import Enum

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import asymptotes, cofactors, summands
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.links import OGIVE_OF_FUNCTION
from irtformula.ir.model import ModelIR, Predictor
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import neutral_draws


class Role(Enum):
    LOG_SLOPE = "log-slope"
    RARE = "guessing or slipping"
    COMMON = "upper asymptote"
    SHARE = "asymptote share"


def responses_to(model: ModelIR) -> list[Expr]:
    """The expressions that decide the response: each `mu`, times `disc` where there is one."""
    values = model.inputs.values
    if "disc" in values:
        return [values["disc"] * (values["mu"] - values["threshold"])]
    return [value for name, value in values.items() if name.startswith("mu")]


def linear_predictors(model: ModelIR, expr: Expr) -> Iterator[Predictor]:
    inside = set(ir.find(expr, ir.Named))
    return (each for each in model.predictors.values() if each.linear and each.value in inside)


def find_roles(model: ModelIR, frame: Frame) -> dict[str, Role]:
    roles = _asymptote_roles(model, frame)
    for root in responses_to(model):
        for power in ir.find(root, ir.Call):
            if power.function != "exp":
                continue
            reciprocal = ir.call("inv", power)
            around = [*cofactors(root, power), *cofactors(root, reciprocal)]
            if any(not factor.is_known for factors in around for factor in factors):
                terms = set(summands(power.arguments[0])) | set(summands(-power.arguments[0]))
                for predictor in linear_predictors(model, power):
                    if predictor.is_nlpar and terms & set(summands(predictor.value)):
                        roles.setdefault(predictor.name, Role.LOG_SLOPE)
    return roles


def _asymptote_roles(model: ModelIR, frame: Frame) -> dict[str, Role]:
    form = (
        asymptotes(model.inputs["mu"])
        if model.inputs.link == "identity" and not model.family.auxiliaries
        else None
    )
    if form is None:
        return {}
    draws, rows = neutral_draws(model), frame.take(np.arange(min(frame.size, 1000)))
    squeeze = form.lower - form.upper
    curves = [
        x
        for end in (form.lower, form.upper)
        for x in ir.find(end, ir.Call)
        if x.function in OGIVE_OF_FUNCTION
    ]
    roles = {}
    for predictor in (each for curve in curves for each in linear_predictors(model, curve)):
        # Guessing and slipping push the asymptotes together, and both are rare.
        up, down = (
            Evaluator(rows, draws, shifts={predictor.value: x})(squeeze).mean() for x in (1.0, -1.0)
        )
        roles[predictor.name] = (
            Role.SHARE if np.isclose(up, down) else Role.RARE if up > down else Role.COMMON
        )
    return roles
