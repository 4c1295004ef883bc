"""Sampling weights, against duplicated persons, closed forms, TAM and mirt."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import irtformula as irt
from irtformula.fitting import sampler
from irtformula.fitting.engines import load_in_process
from irtformula.numeric.grids import GridError
from irtformula.passes.integrals import OneTrait
from irtformula.passes.pipeline import JOINT_PASSES, make_plan
from irtformula.stan.program import write_program

RASCH = "response ~ 0 + item + (1 | person)"
TWO_PL = "response ~ b + exp(loga) * theta; theta ~ 0 + (1 | person); b + loga ~ 0 + item"
GRADED = "response | thres(gr = item) ~ 1 + (1 | person); disc ~ 0 + item"
SAMPLING = {"chains": 2, "draws": 300, "seed": 1, "progress": False}

pytestmark = pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning")


@pytest.fixture(scope="module")
def data():
    """The weights are 0, 1 and 2 in equal numbers, so their mean is 1, and depend on ability."""
    rng = np.random.default_rng(1)
    theta = np.sort(1.5 * rng.normal(size=150))
    latent = theta[:, None] - np.linspace(-1, 1, 6) + rng.logistic(size=(150, 6))
    weights = np.argsort(np.argsort(theta + 3 * rng.normal(size=150))) // 50
    wide = pd.DataFrame(1 * (latent > 0)).add_prefix("q")
    wide = wide.assign(w=weights, group=np.resize(["a", "b"], 150), school=np.arange(150) % 5)
    table = irt.compose(wide, "q0:q5")
    return table.assign(part=np.array(list("xyz"))[table["item"].cat.codes // 2])


@pytest.fixture(scope="module")
def duplicated(data):
    second = data[data["w"] == 2]
    return pd.concat([data[data["w"] > 0], second.assign(person=second["person"] + 1000)])


@pytest.fixture(scope="module")
def weighted_fit(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "fit.nc"
    return irt.fit(RASCH, data, person_weights="w", file=path, **SAMPLING), path


@pytest.mark.parametrize("formula", [TWO_PL, f"{RASCH} + group", "response ~ 0 + item"])
def test_maximum_likelihood_equals_that_of_duplicated_persons(data, duplicated, formula):
    actual = irt.Model(formula, data.assign(w=37 * data["w"]), person_weights="w").maximize()
    expected = irt.Model(formula, duplicated).maximize()
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(actual.summary()["mean"], expected.summary()["mean"], atol=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        TWO_PL,
        "response ~ 0 + item + group + (1 | gr(person, by = group))",
        f"{RASCH} + (1 | school)",
        f"{RASCH} + (1 | person:part)",
        "response ~ 0 + item",
    ],
)
def test_the_stan_density_equals_that_of_duplicated_persons(data, duplicated, formula):
    weighted = irt.Model(formula, data, person_weights="w", optimize=False).plan
    # Equal weights force the same integral, and so the same parameters, on the duplicates.
    expected = irt.Model(formula, duplicated.assign(w=1), person_weights="w", optimize=False).plan
    backends = [load_in_process(plan) for plan in (weighted, expected)]
    points = np.random.default_rng(0).uniform(
        -0.5, 0.5, (3, sum(write_program(weighted).sampled.values()))
    )
    densities = [backend.compute_log_density(points)[0] for backend in backends]
    assert np.ptp(densities[0] - densities[1]) < 1e-4


def test_the_posterior_equals_that_of_duplicated_persons(weighted_fit, duplicated):
    actual, expected = weighted_fit[0].summary(), irt.fit(RASCH, duplicated, **SAMPLING).summary()
    assert ((actual["mean"] - expected["mean"]).abs() < 0.3 * expected["sd"]).all()
    np.testing.assert_allclose(actual["sd"], expected["sd"], rtol=0.25)


def test_abilities_are_drawn_from_unweighted_posteriors(weighted_fit, data):
    by_person = data.groupby("person").agg(score=("response", "sum"), w=("w", "first"))
    by_person["sd"] = weighted_fit[0].values["r_person"][:, :, 0].std(axis=0)
    by_weight = by_person[by_person["score"] == 3].groupby("w")["sd"].mean()
    assert len(by_weight) == 3
    np.testing.assert_allclose(by_weight, by_weight.mean(), rtol=0.06)


def test_the_printed_fit_names_the_weights_and_the_engine(weighted_fit):
    fit = weighted_fit[0]
    for text in (repr(fit), fit._repr_html_()):
        assert "effective sample size 90 of 100 persons" in text
        assert "pseudo-posterior" in text and "stanli" in text
    facts = {name: value for name, value in fit.record.facts.items() if name != "engine"}
    older = irt.Fit(fit.lowered, fit.values, fit.chains, replace(fit.record, facts=facts))
    assert "Engine: cmdstan" in repr(older)


def test_a_stored_fit_is_reused_only_with_its_own_weights(weighted_fit, data):
    fit, path = weighted_fit
    reused = irt.fit(RASCH, data, person_weights="w", file=path, **SAMPLING)
    pd.testing.assert_series_equal(reused.lowered.person_weights, fit.lowered.person_weights)
    with pytest.raises(irt.StorageError, match="weight column differs"):
        irt.fit(RASCH, data, file=path, **SAMPLING)
    with pytest.raises(irt.StorageError, match="differ in 'w'"):
        irt.fit(RASCH, data.assign(w=2 - data["w"]), person_weights="w", file=path, **SAMPLING)


def test_no_choice_of_passes_drops_the_weights(data):
    lowered = irt.Model(RASCH, data, person_weights="w").lowered
    assert isinstance(make_plan(lowered.model, lowered.frame, JOINT_PASSES).marginal, OneTrait)


def test_a_grid_failure_does_not_fall_back_to_the_joint_model(data, monkeypatch):
    def raise_grid_error(self):
        raise GridError

    monkeypatch.setattr(sampler._Sampler, "sample", raise_grid_error)
    with pytest.raises(irt.SamplingError, match="weights"):
        irt.fit(RASCH, data, person_weights="w", **SAMPLING)


def test_standard_errors_are_those_of_a_weighted_proportion(data):
    fit = irt.Model("response ~ 0 + item", data, person_weights="w").maximize()
    responses = data.pivot(index="person", columns="item", values="response").to_numpy(float)
    weights = data.groupby("person")["w"].first().to_numpy()
    proportions = weights @ responses / weights.sum()
    variances = np.square(weights) @ np.square(responses - proportions) / weights.sum() ** 2
    table = fit.summary()
    np.testing.assert_allclose(table["mean"], logit(proportions), atol=1e-5)
    np.testing.assert_allclose(
        table["sd"], variances**0.5 / (proportions * (1 - proportions)), 1e-4
    )
    design_effects = variances * weights.sum() / (proportions * (1 - proportions))
    assert fit.aic == pytest.approx(2 * design_effects.sum() - 2 * fit.log_likelihood, abs=1e-3)


def test_persons_with_weight_zero_change_no_standard_error_or_test(data):
    def fit_models(table):
        return {x: irt.Model(x, table, person_weights="w").maximize() for x in (RASCH, TWO_PL)}

    everyone, sampled = fit_models(data), fit_models(data[data["w"] > 0])
    pd.testing.assert_frame_equal(everyone[TWO_PL].summary(), sampled[TWO_PL].summary(), atol=1e-3)
    actual, expected = (irt.compare(x).loc[TWO_PL, "chi_square"] for x in (everyone, sampled))
    assert actual == pytest.approx(expected, rel=1e-3)


def test_fits_with_other_weights_are_not_compared(data):
    model = irt.Model(RASCH, data, person_weights="w")
    with pytest.raises(irt.ResultError, match="weight"):
        irt.compare({"a": model.maximize(), "b": model.update(person_weights=None).maximize()})


def test_a_latent_regression_agrees_with_tam(shared):
    """TAM 4.3: tam.mml with pweights and 91 nodes."""
    wide = pd.read_csv(shared / "data" / "pisa09_read.csv")
    items = list(wide.columns[5:])
    wide["w"] = 0.5 + wide["person"] % 4 + 3 * (wide[items].sum(axis=1) < 7)
    fit = irt.Model(f"{RASCH} + female", irt.compose(wide, items), person_weights="w").maximize()
    assert fit.log_likelihood == pytest.approx(-3365.5614, abs=1e-3)
    estimates = fit.summary().loc[["b_female", "sd_person__Intercept"], "mean"]
    np.testing.assert_allclose(estimates, [0.467554, 1.610951], atol=1e-4)


def test_a_graded_model_agrees_with_mirt(shared):
    """mirt 1.46 with survey.weights and 101 nodes."""
    wide = pd.read_csv(shared / "data" / "rse_961.csv").iloc[:, :11]
    wide["w"] = 0.5 + wide["person"] % 4 + 3 * (wide.iloc[:, 1:].sum(axis=1) < 12)
    fit = irt.Model(
        GRADED, irt.compose(wide, "q1:q10"), "cumulative", person_weights="w"
    ).maximize()
    assert fit.log_likelihood == pytest.approx(-9671.1057, abs=1e-3)
    item = irt.items(fit).loc["q1", ["a", "b1", "b2", "b3"]]
    np.testing.assert_allclose(item, [2.52382, -1.78792, -0.58314, 0.80663], atol=1e-4)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "is missing"), (np.inf, "is infinite"), (-0.5, "is negative"), (0.25, "differs")],
)
def test_an_invalid_weight_is_refused_with_its_person(data, value, message):
    is_changed = (data["person"] == 7) & (data["item"] == "q2")
    table = data.assign(w=data["w"].astype(float).mask(is_changed, value))
    with pytest.raises(irt.DataError, match=f"{message}.* '7'"):
        irt.Model(RASCH, table, person_weights="w")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("weight", "no weight column"),
        ("group", "holds labels"),
        ("person", "also the person"),
        ("zero", "0 for every person"),
        ([1, 2], "name of a column"),
    ],
)
def test_an_invalid_weight_column_is_refused(data, column, message):
    with pytest.raises(irt.DataError, match=message):
        irt.Model(RASCH, data.assign(zero=0), person_weights=column)


@pytest.mark.parametrize(
    "effects", ["(0 + part | person)", "(1 | person:part)", "(1 | gr(person, pw = ones))"]
)
def test_abilities_that_cannot_be_integrated_out_are_refused(data, effects):
    with pytest.raises(irt.ModelError, match="cannot be integrated out"):
        irt.Model(f"response ~ 0 + item + {effects}", data.assign(ones=1.0), person_weights="w")
