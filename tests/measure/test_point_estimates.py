"""Intervals after maximize() and on banks are real or NaN, and summaries use sampling weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import irtformula as irt

DATA = simulated.binary(persons=300, items=6, slopes=0).drop(columns=["theta", "a", "b"])
ITEMS = list(DATA["item"].unique())
FORMULA = "y ~ 0 + item + age + (1 | person)"


@pytest.fixture(scope="module")
def fit():
    return irt.Model(FORMULA, DATA).maximize()


def get_covariance(fit, names):
    deviations = fit.record.deviations[names].to_numpy()
    return deviations.T @ deviations


def test_conditional_effects_follow_the_delta_method(fit):
    names, design = [f"b_item{ITEMS[0]}", "b_age"], np.array([[1, 8], [1, 14]])
    linear = design @ fit.summary().loc[names, "mean"].to_numpy()
    errors = np.sqrt(np.diag(design @ get_covariance(fit, names) @ design.T))
    for source in (fit, irt.item_bank(fit)):
        table = irt.conditional_effects(source, {"age": [8, 14]}, draws=2)
        assert_allclose(table["estimate"], expit(linear))
        assert_allclose(table["estimate_sd"], stats.logistic.pdf(linear) * errors, rtol=1e-3)


def test_explained_variance_follows_the_delta_method(fit):
    names = ["b_age", "sd_person__Intercept"]
    slope, sd = fit.summary().loc[names, "mean"]
    explained = slope**2 * DATA.groupby("person")["age"].first().var()
    share = explained / (explained + sd**2)
    gradient = 2 * share * (1 - share) * np.array([1 / slope, -1 / sd])
    expected = [share, np.sqrt(gradient @ get_covariance(fit, names) @ gradient)]
    assert_allclose(
        irt.explained_variance(fit).loc["person", ["share", "share_sd"]].tolist(), expected, 1e-3
    )


def test_group_effects_have_their_conditional_sd(fit):
    sd = fit.summary().loc["sd_person__Intercept", "mean"]
    expected = sd * irt.score(fit)["theta_sd"]
    assert_allclose(
        irt.ranef(fit).set_index("level")["estimate_sd"][expected.index], expected, 1e-3
    )
    model = irt.Model("y ~ 1 + age + (1 | person)", DATA).maximize()
    table = irt.coef(model).groupby("coefficient")["estimate_sd"]
    errors = model.summary()["sd"]
    assert_allclose(table.get_group("age"), errors["b_age"], rtol=1e-4)
    expected = np.hypot(irt.ranef(model)["estimate_sd"], errors["b_Intercept"])
    assert_allclose(table.get_group("Intercept"), expected, rtol=1e-4)


def test_hypotheses_are_wald_tests(fit):
    names, contrast = [f"b_item{item}" for item in ITEMS[:2]], np.array([1, -1])
    estimate = contrast @ fit.summary().loc[names, "mean"]
    error = np.sqrt(contrast @ get_covariance(fit, names) @ contrast)
    for source in (fit, irt.item_bank(fit)):
        row = irt.hypothesis(source, f"{names[0]} < {names[1]}").iloc[0]
        expected = [error, estimate + 1.644854 * error, stats.norm.cdf(-estimate / error)]
        assert_allclose(row[["estimate_sd", "estimate_upper", "probability"]], expected, rtol=1e-4)


def test_marginal_reliability_has_a_standard_error(fit):
    row = irt.reliability(fit).loc["marginal"]
    root, rng = fit.record.deviations, np.random.default_rng(1)
    noise = rng.normal(size=(1_000, len(root))) @ root
    values = {
        x: y + noise[fit.ir.names(x)].to_numpy() for x, y in fit.values.items() if y.ndim == 2
    }
    values |= {x: y.repeat(1_000, axis=0) for x, y in fit.values.items() if y.ndim == 3}
    expected = irt.reliability(irt.Fit(fit.lowered, values)).loc["marginal", "reliability_sd"]
    assert row["reliability_sd"] == pytest.approx(expected, rel=0.1)


def test_one_draw_without_a_covariance_has_no_intervals():
    bank = irt.from_items(pd.DataFrame({"item": ITEMS, "a": 1.2, "b": np.linspace(-1, 1, 6)}))
    draw = made_up.fit("y ~ age + (1 | item) + (1 | person)", draws=1)
    for table in (
        *(function(bank) for function in (irt.items, irt.curves, irt.information, irt.reliability)),
        *(function(draw) for function in (irt.ranef, irt.coef, irt.explained_variance)),
        irt.conditional_effects(bank, "item"),
        irt.hypothesis(draw, "age > 0"),
    ):
        columns = table.filter(regex="_(sd|lower|upper)$")
        assert columns.size
        assert columns.isna().all(axis=None)


def test_reliability_of_a_subtest_equals_that_of_its_responses(fit):
    subset = DATA[DATA["item"].isin(ITEMS[1:3])]
    wide = DATA.pivot(index=["person", "age"], columns="item", values="y").reset_index()
    expected = irt.reliability(fit, subset).loc["eap", "reliability"]
    assert expected < irt.reliability(fit).loc["eap", "reliability"] - 0.1
    for responses in (None, DATA, wide):
        actual = irt.reliability(fit, responses, items=ITEMS[1:3])
        assert actual.loc["eap", "reliability"] == pytest.approx(expected, abs=1e-4)
    table = pd.DataFrame({"item": ITEMS, "a": 1.5, "b": np.linspace(-1, 1, 6)})
    pd.testing.assert_frame_equal(
        irt.reliability(irt.from_items(table), items=ITEMS[:2]),
        irt.reliability(irt.from_items(table[:2])),
    )


def test_arguments_without_an_effect_are_refused(fit):
    with pytest.raises(TypeError, match="itmes"):
        irt.reliability(fit, itmes=ITEMS)
    scores, theta = irt.persons(fit), pd.DataFrame({"theta": [0.0]})
    for call in (
        lambda: irt.reliability(fit, person="id"),
        lambda: irt.reliability(fit, items=["unknown"]),
        lambda: irt.curves(fit, theta, trait="theta"),
        lambda: irt.simulate(fit, persons=scores),
        lambda: irt.hypothesis(fit, "age > 0", group="person"),
        lambda: irt.plots.ability_distribution(scores, DATA),
        lambda: irt.plots.curves(fit, by="test", responses=DATA),
        lambda: irt.plots.item_fit(pd.DataFrame({"infit": [1.0]}), DATA),
    ):
        with pytest.raises(irt.Error):
            call()


def test_simulate_matches_abilities_and_covariates_to_persons():
    fit = made_up.fit("y ~ position + (1 | item) + (1 | person)")
    persons = pd.DataFrame({"person": ["a", "b"], "position": [0.0, 4.0]})
    table = irt.simulate(fit, pd.Series({"b": 2.0, "a": -1.0}), persons, seed=1)
    assert_allclose(table.groupby("person")[["position", "theta"]].mean(), [[0, -1], [4, 2]])


def test_integer_weights_equal_replicated_persons():
    data = DATA.assign(w=1 + 2 * (DATA.groupby("person")["y"].transform("sum") > 3))
    copies = [data[data["w"] > k].assign(person=data["person"] + f"-{k}") for k in range(3)]
    weighted = irt.Model(FORMULA, data, person_weights="w").maximize()
    replicated = irt.Model(FORMULA, pd.concat(copies)).maximize()
    for get_values in (
        lambda x: irt.reliability(x)["reliability"],
        lambda x: irt.reliability(x, items=ITEMS[:3])["reliability"],
        lambda x: irt.explained_variance(x)["share"],
        lambda x: irt.conditional_effects(x, "item")["estimate"],
        lambda x: irt.items(x)["b"],
    ):
        # The variances differ in their small-sample corrections, of order 1 / persons.
        assert_allclose(get_values(weighted), get_values(replicated), atol=2e-3)
    wide = data.pivot(index=["person", "age", "w"], columns="item", values="y").reset_index()
    for responses, person_data in (
        (data, None),
        (wide.drop(columns="person"), None),
        (data.drop(columns=["w", "age"]), wide[["person", "age", "w"]]),
    ):
        actual = irt.reliability(weighted, responses, person_data=person_data)
        pd.testing.assert_frame_equal(actual, irt.reliability(weighted))


def test_reliability_applies_the_fits_coding_and_skips_nonrespondents():
    wide = DATA.pivot(index="person", columns="item", values="y").astype(float).reset_index()
    wide[ITEMS[0]] = 1 - wide[ITEMS[0]]
    wide.loc[:4, ITEMS] = wide.loc[5:9, ITEMS[:2]] = np.nan
    with warnings.catch_warnings(action="ignore", category=irt.DataWarning):
        data = irt.compose(wide, ITEMS, reverse=ITEMS[:1])
        fit = irt.Model("response ~ 0 + item + (1 | person)", data).maximize()
        expected = [irt.reliability(fit, wide, items=x) for x in (None, ITEMS[:2], ITEMS[1:])]
    for items, table in zip((None, ITEMS[:2], ITEMS[1:]), expected, strict=True):
        pd.testing.assert_frame_equal(irt.reliability(fit, items=items), table, atol=1e-4)
