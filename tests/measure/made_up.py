"""Fits with made-up draws, so that measurement can be tested without sampling."""

import warnings

import numpy as np
import simulated

import irtformula as irt
from irtformula.ir.model import Support
from irtformula.numeric.probes import scattered_draws


def table(persons=40, items=6, seed=0):
    """Simulated responses, with covariates of every kind."""
    data = simulated.binary(persons, items, seed=seed).drop(columns=["theta", "a", "b"])
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(len(data)), items)
    return data.assign(
        school=[f"school{k}" for k in person % 4],
        height=rng.normal(150, 10, persons)[person],
        length=(item * 7 % 5).astype(float),
        testlet=[f"t{k}" for k in item // 2],
        loads=(item % 3 > 0).astype(float),
        position=rng.integers(0, 5, len(data)).astype(float),
        grade=rng.integers(1, 5, len(data)),
        time=rng.lognormal(size=len(data)),
        tries=3 + item % 2,
    )


def model(formula, data=None, family=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt.DataWarning)
        return irt.Model(formula, table() if data is None else data, family, **options)


def fit(formula, data=None, family=None, draws=5, spread=0.4, **options):
    """Draws scattered around the priors' centres, with free sds and correlations."""
    lowered = model(formula, data, family, **options).lowered
    ir, rng = lowered.model, np.random.default_rng(1)
    values = scattered_draws(ir, np.full(draws, spread))
    for name, parameter in ir.parameters.items():
        if parameter.support is Support.POSITIVE:
            moved = rng.uniform(0.6, 1.6, values[name].shape)
            values[name] = np.where(ir.is_constant(name), values[name], moved)
        elif parameter.support is Support.CORRELATION:
            values[name] = rng.uniform(0.1, 0.4, values[name].shape)
    return irt.Fit(lowered, values)


def one_draw(whole, number=0):
    return irt.Fit(whole.lowered, {x: y[number : number + 1] for x, y in whole.values.items()})


def effects(draws, prefix, labels, coefficient="Intercept"):
    """From `fit.draws()`, an array (draws, levels)."""
    return draws[[f"{prefix}[{label},{coefficient}]" for label in labels]].to_numpy()
