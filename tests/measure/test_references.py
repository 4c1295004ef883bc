"""Against mirt, and against published results."""

import json

import numpy as np
import pandas as pd
import pytest
import simulated
from numpy.testing import assert_allclose

import irtformula as irt
from irtformula.measure.abilities import theta_draws

PUBLISHED_PRIORS = """
prior(normal(0, 2), class = b, nlpar = beta)
prior(normal(0, 1), class = b, nlpar = logalpha)
prior(normal(0, 3), class = sd, group = item, nlpar = beta)
prior(normal(0, 1), class = sd, group = item, nlpar = logalpha)
"""


@pytest.mark.parametrize(
    ("data", "model", "family"),
    [
        ("spm_ls", "2pl", "bernoulli"),
        ("rse_961", "graded", "cumulative"),
        ("rse_961", "gpcm", "acat"),
    ],
)
def test_scores_and_curves_match_mirt(shared, data, model, family):
    mirt = json.loads((shared / "reference" / f"mirt_{data}_{model}.json").read_text())
    wide = pd.read_csv(shared / "data" / f"{data}.csv")
    bank, theirs = irt.from_items(pd.DataFrame(mirt["items"]), family), mirt["first_12_persons"]
    for method in ("eap", "map", "wle"):
        assert_allclose(irt.score(bank, wide, method)["theta"][:12], theirs[method], atol=1e-4)
    assert_allclose(irt.score(bank, wide)["theta_sd"][:12], theirs["eap_sd"], atol=1e-4)
    information = irt.information(bank, mirt["theta"])
    assert_allclose(information["information"], mirt["test_information"], atol=1e-4)
    assert_allclose(information["se"], np.power(mirt["test_information"], -0.5), atol=1e-4)
    expected = irt.curves(bank, mirt["theta"], by="test")["expected"]
    assert_allclose(expected, mirt["expected_score"], atol=1e-4)
    found = irt.reliability(bank, wide).loc["eap", "reliability"]
    assert found == pytest.approx(mirt["eap_reliability"], abs=1e-4)


def distances_from_published(shared, fit, model):
    """In Monte Carlo errors, if both sides have an effective sample size of 1,000."""
    table = pd.read_csv(shared / "reference" / "published_spm_items.csv")
    table = table[(table["model"] == model) & (table["method"] == "MCMC-H")]
    # The published slopes are in units of each draw's sample sd of the abilities.
    spread = theta_draws(fit).std(axis=1, ddof=1)
    sd = fit.values["sd_person"]
    rescaled = irt.Fit(fit.lowered, {**fit.values, "sd_person": sd * spread}, fit.chains)
    ours = irt.items(rescaled, "intercept")
    columns = {"location": "intercept", "slope": "a", "guessing": "c"}
    found = [ours.loc[x.item, columns[x.parameter]] for x in table.itertuples()]
    return ((found - table["estimate"]) / (table["sd"] * np.sqrt(2 / 1_000))).abs()


@pytest.mark.slow
def test_the_2pl_matches_the_published_items(shared):
    data = irt.compose(pd.read_csv(shared / "data" / "spm_ls.csv"), "i1:i12", response="y")
    fit = irt.fit(simulated.TWO_PL + PUBLISHED_PRIORS, data, seed=1, progress=False)
    assert distances_from_published(shared, fit, "2pl").max() < 3


@pytest.mark.slow
def test_the_3pl_matches_the_published_items(shared, case_fit):
    assert distances_from_published(shared, case_fit("spm_3pl"), "3pl").max() < 3


@pytest.mark.slow
def test_doing_varies_more_between_persons_than_wanting(shared):
    data = pd.read_csv(shared / "cases" / "verbagg_two_traits.csv.gz")
    formula = "y ~ btype + situ + mode + (1 | item) + (0 + mode | person)"
    priors = [irt.prior("normal(0, 3)", "sd"), irt.prior("normal(0, 5)", "b")]
    fit = irt.fit(formula, data, priors=priors, seed=1, progress=False)
    found = irt.hypothesis(fit, "modedo - modewant > 0", class_="sd", group="person").iloc[0]
    columns = ["estimate", "estimate_lower", "estimate_upper", "probability"]
    assert_allclose(found[columns], [0.20, 0.02, 0.39, 0.97], atol=0.02)
