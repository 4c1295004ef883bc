"""The uncertainty of a maximum likelihood fit's curves."""

from dataclasses import replace

import numpy as np
import pytest
import simulated
from numpy.testing import assert_allclose
from scipy.special import expit

import irtformula as irt

THETA = np.array([-1.0, 0.5, 2.0])


@pytest.fixture(scope="module")
def fit():
    return irt.Model("y ~ 0 + item + (1 | person)", simulated.binary(items=5)).maximize()


def test_errors_follow_from_the_covariance(fit):
    names = [*(f"b_itemi0{k}" for k in range(1, 6)), "sd_person__Intercept"]
    *easiness, slope = fit.summary().loc[names, "mean"]
    root = fit.record.deviations[names].to_numpy()
    chance = expit(np.array(easiness)[:, None] + slope * THETA)
    variance = chance * (1 - chance)
    logits = root[:, :5, None] + root[:, 5, None, None] * THETA
    scores = variance * logits
    information = slope**2 * (1 - 2 * chance) * scores + 2 * slope * variance * root[:, 5:, None]
    for errors, moves in [
        (irt.curves(fit, THETA).query("category == 0")["probability_sd"], scores),
        (irt.curves(fit, THETA, "item")["expected_sd"], scores),
        (irt.curves(fit, THETA, "test", draws=2)["expected_sd"], scores.sum(axis=1)),
        (irt.information(fit, THETA)["information_sd"], information.sum(axis=1)),
    ]:
        assert_allclose(errors, np.linalg.norm(moves, axis=0).ravel(), rtol=1e-3)
    table = irt.information(fit, THETA)
    assert_allclose(table["se_upper"], table["information_lower"] ** -0.5)


def test_bands_end_at_each_item_s_own_scores():
    data = simulated.graded(persons=100, items=3)
    data["y"] = data["y"].mask((data["item"] == "i01") & (data["y"] == 4), 3)
    fit = irt.Model("y | thres(gr = item) ~ 1 + (1 | person)", data, "cumulative").maximize()
    by_item = irt.curves(fit, [-8, 8], "item").groupby("item")
    assert by_item["expected_lower"].min().tolist() == [1, 1, 1]
    assert by_item["expected_upper"].max().tolist() == [3, 4, 4]


def test_without_the_covariance_curves_claim_no_errors(fit):
    table = irt.curves(irt.Fit(fit.lowered, fit.values, 1, replace(fit.record, deviations=None)))
    assert_allclose(table["probability"], irt.curves(fit)["probability"])
    assert table.filter(regex="_(sd|lower|upper)").isna().all(axis=None)
