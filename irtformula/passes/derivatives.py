"""How each response's log density changes with parts of the formula, averaged over draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irtformula.ir.expressions import Expr
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws, take_draws, thin
from irtformula.passes.plan import Plan

_NUDGE = 1e-3
_WORK = 400_000
"""Responses times draws that one estimate may take."""


class Derivatives(NamedTuple):
    slope: np.ndarray
    squared_slope: np.ndarray
    curvature: np.ndarray


def affordable(plan: Plan, draws: Draws, least: int) -> Draws:
    return thin(draws, min(40, max(least, _WORK // plan.frame.size)))


@np.errstate(invalid="ignore")
def derivatives[Part: Expr](
    plan: Plan, draws: Draws, parts: Sequence[Part]
) -> dict[Part, Derivatives]:
    model, frame, count = plan.model, plan.frame, count_draws(draws)
    means = {part: np.zeros((3, frame.size)) for part in parts}
    for chunk in chunks(count, frame.size):
        some = take_draws(draws, chunk)
        middle = Evaluator(frame, some, model.steps).full(model.log_density)
        for part in parts:
            up, down = (
                Evaluator(frame, some, model.steps, shifts={part: shift}).full(model.log_density)
                for shift in (_NUDGE, -_NUDGE)
            )
            slope = (up - down) / (2 * _NUDGE)
            terms = (slope, np.square(slope), (2 * middle - up - down) / _NUDGE**2)
            means[part] += [np.nan_to_num(x.sum(axis=0), posinf=0, neginf=0) / count for x in terms]
    return {part: Derivatives(*each) for part, each in means.items()}
