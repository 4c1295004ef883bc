"""Simulated responses with known parameters, and the formulas that tests share."""

import numpy as np
import pandas as pd
from scipy.special import expit

RASCH = "y ~ 1 + (1 | item) + (1 | person)"
TWO_PL = """
y ~ beta + exp(logalpha) * theta
theta ~ 0 + (1 | person)
beta ~ 1 + (1 |i| item)
logalpha ~ 1 + (1 |i| item)
"""
GRADED = """
y | thres(gr = item) ~ 1 + (1 | person)
disc ~ 1 + (1 | item)
"""
TWO_TRAITS = "y ~ 1 + (1 | item) + (0 + domain | person)"


def _table(rng, persons, items, slopes, traits):
    """A row per person and item, with the true theta, a and b beside the covariates."""
    person, item = np.divmod(np.arange(persons * items), items)
    theta = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], persons)
    return pd.DataFrame(
        {
            "person": [f"p{number:03}" for number in person + 1],
            "item": [f"i{number:02}" for number in item + 1],
            "age": rng.integers(8, 18, persons)[person],
            "sex": rng.choice(["f", "m"], persons)[person],
            "domain": np.where(item % 2, "words", "numbers"),
            "theta": theta[person, item % traits],
            "a": np.exp(0.3 + slopes * rng.normal(size=items))[item],
            "b": np.linspace(-1.5, 1.5, items)[item],
        }
    )


def binary(persons=300, items=12, slopes=0.3, traits=1, seed=0):
    """P(y = 1) = inv_logit(a * (theta - b)), where log(a) has the sd `slopes`."""
    rng = np.random.default_rng(seed)
    table = _table(rng, persons, items, slopes, traits)
    chance = expit(table["a"] * (table["theta"] - table["b"]))
    return table.assign(y=(rng.random(len(table)) < chance).astype(int))


def graded(persons=300, items=8, slopes=0.3, seed=0):
    """Four categories, 1 to 4, with thresholds at b - 1, b and b + 1."""
    rng = np.random.default_rng(seed)
    table = _table(rng, persons, items, slopes, 1)
    latent = table["theta"] - table["b"] + rng.logistic(size=len(table)) / table["a"]
    return table.assign(y=1 + np.searchsorted([-1, 0, 1], latent))
