"""`dif` on real data, against mirt's multipleGroup. reference/mirt_dif.R makes the figures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import irtformula as irt

MIRT = json.loads((Path(__file__).parent / "reference" / "mirt_dif.json").read_text())
ORDINAL = "response | thres(gr = item) ~ 1 + (1 | person); disc ~ 0 + item"
TWO_PL = "response ~ beta + exp(loga) * theta; beta + loga ~ 0 + item; theta ~ 0 + (1 | person)"
MARGIN = (0.025, 0.10)
"""mirt's adjusted p-values between these bounds may be flagged either way."""


def read_case(name, directory):
    """Return the long responses with a `sex` column, the formula and the family."""
    if name == "rse":
        wide = pd.read_csv(directory / "rse_961.csv").rename(columns={"gender": "sex"})
        return irt.compose(wide, "q1:q10"), ORDINAL, "cumulative"
    if name == "pisa":
        wide = pd.read_csv(directory / "pisa09_read.csv").rename(columns={"female": "sex"})
        return irt.compose(wide, list(wide.columns[5:])), TWO_PL, "bernoulli"
    long = pd.read_csv(directory / "verbagg.csv.gz")
    long["response"] = long["resp"].map({"no": 0, "perhaps": 1, "yes": 2})
    return long.rename(columns={"id": "person", "Gender": "sex"}), ORDINAL, "acat"


@pytest.fixture(scope="module", params=["rse", "pisa", "aggression"])
def case(request, shared):
    long, formula, family = read_case(request.param, shared / "data")
    fit = irt.Model(formula, long, family).maximize()
    return fit, long.groupby("person")["sex"].first(), MIRT[request.param]


def get_impact(table, key="impact"):
    (by_name,) = table.attrs[key].values()
    return np.array([by_name["theta"], by_name["theta_sd_ratio"]])


def assert_same_flags(table, expected):
    p_values = stats.false_discovery_control(stats.chi2.sf(expected["chi_square"], expected["df"]))
    is_clear = (p_values < MARGIN[0]) | (p_values > MARGIN[1])
    flags = table.loc[expected["items"], "flagged"].to_numpy()
    assert is_clear.mean() >= 0.7
    assert (flags == (p_values <= 0.05))[is_clear].all()


@pytest.mark.parametrize("anchor_set", ["all_items", "purified"])
def test_named_anchors_give_mirt_impact_and_flags(case, anchor_set):
    fit, groups, by_anchor_set = case
    expected = by_anchor_set[anchor_set]
    table = irt.dif(fit, groups, anchors=expected["anchors"])
    errors = (get_impact(table) - expected["impact"]["estimate"]) / expected["impact"]["se"]
    assert np.abs(errors).max() < 0.05
    assert_allclose(get_impact(table, "impact_sd"), expected["impact"]["se"], rtol=0.01)
    assert_same_flags(table, expected)


def test_statistics_follow_mirt_likelihood_ratios(case, monkeypatch):
    """Without the allowance for omitted traits, which mirt does not make."""
    monkeypatch.setattr("irtformula.checks.dif_estimation._OMITTED_IMPACT_SD", 0)
    fit, groups, by_anchor_set = case
    expected = by_anchor_set["all_items"]
    table = irt.dif(fit, groups, anchors=expected["anchors"])
    chi_squares = table.loc[expected["items"], "chi_square"]
    assert np.corrcoef(chi_squares, expected["chi_square"])[0, 1] > 0.95


def test_selected_anchors_give_mirt_impact_and_flags(case):
    fit, groups, by_anchor_set = case
    table, expected = irt.dif(fit, groups), by_anchor_set["purified"]
    errors = (get_impact(table) - expected["impact"]["estimate"]) / expected["impact"]["se"]
    assert np.abs(errors).max() < 1
    assert_same_flags(table, expected)
