"""Models and fits of made-up draws, for tests that need no sampler."""

import warnings

import numpy as np
import simulated

import irtformula as irt
from irtformula.numeric.probes import scattered_draws


def rows(persons=24, items=6):
    """Simulated responses of every kind, with covariates of persons, items and single rows."""
    table = simulated.binary(persons, items).drop(columns=["theta", "a", "b"])
    person, item = np.divmod(np.arange(len(table)), items)
    rng = np.random.default_rng(1)
    return table.assign(
        rating=1 + (person + item + rng.integers(0, 2, len(table))) % 4,
        choice=rng.choice(["A", "B", "C"], len(table)),
        time=rng.lognormal(1, 0.5, len(table)),
        x=rng.normal(size=len(table)),
        length=rng.uniform(1, 3, items)[item],
        school=[f"s{number % 4}" for number in person],
    )


def warned(formula, data=None, *arguments, **options):
    """The model, and its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", irt.DataWarning)
        model = irt.Model(formula, rows() if data is None else data, *arguments, **options)
    return model, "\n".join(str(warning.message) for warning in caught)


def build(formula, data=None, *arguments, **options):
    return warned(formula, data, *arguments, **options)[0]


def mock_fit(model, draws=3):
    values = scattered_draws(model.lowered.model, np.full(draws, 0.5))
    return irt.Fit(model.lowered, values)


def priors_of(model):
    return dict(zip(model.priors["parameter"], model.priors["prior"], strict=True))


def coefficients(model):
    return [name.removeprefix("b_") for name in model.parameter_names if name.startswith("b_")]


def same_stan_data(first, second):
    one, other = first.stan_data, second.stan_data
    return one.keys() == other.keys() and all(np.array_equal(one[x], other[x]) for x in one)
