"""The check that the benchmark and the tests apply to fits must itself catch wrong ones."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.cases import Case, disagreements
from benchmarks.posterior import summarize

EFFECT = "r_item[so big,Intercept]"
REFERENCE = pd.DataFrame(
    {"mean": [0, 1, 0], "sd": [1, 0, 1], "mcse_mean": [0.01, np.nan, 0.01]},
    index=["b_Intercept", "sd_person__Intercept", "r_item[so.big,Intercept]"],
)
CASE = Case("made_up", [], "bernoulli", "logit", [], pd.DataFrame(), REFERENCE)


@pytest.fixture
def draws():
    noise = np.random.default_rng(1).normal(size=(2, 4000))
    index = pd.MultiIndex.from_product([range(4), range(1000)], names=["chain", "draw"])
    columns = {"b_Intercept": noise[0], "sd_person__Intercept": 1.0, EFFECT: noise[1]}
    return pd.DataFrame(columns, index=index).reset_index()


def test_the_right_posterior_agrees_unless_it_diverged(draws):
    assert disagreements(CASE, summarize(draws), 0.001) == []
    assert disagreements(CASE, summarize(draws), 0.002) == ["0.20% of transitions diverge"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda draws: draws.assign(**{EFFECT: draws[EFFECT] + 0.2}), "mean off by"),
        (lambda draws: draws.assign(**{EFFECT: draws[EFFECT] * 0.7}), "sd off by"),
        (lambda draws: draws.assign(sd_person__Intercept=2.0), "mean off by"),
        (lambda draws: draws.assign(b_Intercept=draws["b_Intercept"] + draws["chain"]), "R-hat"),
        (lambda draws: draws[draws["draw"] < 50], "bulk ESS"),
        (lambda draws: draws.drop(columns=EFFECT), "missing"),
    ],
)
def test_a_wrong_posterior_is_caught(draws, spoil, complaint):
    assert complaint in " ".join(disagreements(CASE, summarize(spoil(draws)), 0))
