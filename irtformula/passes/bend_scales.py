"""Samples a standard deviation on a scale that is logarithmic below a knee and linear above it.

Before: `sd = exp(raw)`. Where the sd may be near zero, raw has a long tail and a steep side.
After: `sd = knee * log1p_exp(raw - log(knee))`. The pilot run puts the knee where raw is nearest to
normal; until then it is too high to matter.
"""

from dataclasses import replace

import numpy as np

from irtformula.passes.plan import Plan

_NO_KNEE = 1e12
_KNEES = (0.25, 0.5, 1.0)
"""The candidates, as shares of the posterior mean."""
_LEAST_GAIN = 1.03


def bend_scales(plan: Plan) -> Plan:
    knees = {}
    for block in plan.model.blocks:
        free = [each for each in plan.model.priors[block.sd] if not each.is_constant]
        if free and all((each.lower, each.upper) == (0, np.inf) for each in free):
            knees[block.sd] = np.full(len(free), _NO_KNEE)
    note = "An sd that may be near zero is sampled on a scale that suits that."
    return replace(plan, knees=knees).noting(note) if knees else plan


def to_raw(sd: np.ndarray, knees: np.ndarray) -> np.ndarray:
    return sd / knees + np.log(_slope(sd, knees))


def rebend(
    raw: np.ndarray, gradients: np.ndarray, old: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same draws, and the log density's gradients at them, under other knees."""
    sd = _to_sd(raw, old)
    by_sd = (gradients - np.exp(-sd / old)) / _slope(sd, old)
    return to_raw(sd, new), by_sd * _slope(sd, new) + np.exp(-sd / new)


def best_knees(raw: np.ndarray, gradients: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """The variances of draws and of gradients multiply to 1 for a normal, and to more otherwise."""
    mean = _to_sd(raw, knees).mean(axis=0)
    candidates = np.vstack([np.full(len(knees), _NO_KNEE), np.outer(_KNEES, mean)])
    misfits = np.array(
        [np.var(rebend(raw, gradients, knees, each), axis=1).prod(axis=0) for each in candidates]
    )
    misfits[1:] *= _LEAST_GAIN
    return np.choose(misfits.argmin(axis=0), candidates)


def _to_sd(raw: np.ndarray, knees: np.ndarray) -> np.ndarray:
    return knees * np.logaddexp(0, raw - np.log(knees))


def _slope(sd: np.ndarray, knees: np.ndarray) -> np.ndarray:
    return -knees * np.expm1(-sd / knees)
