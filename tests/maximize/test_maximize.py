import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated
from scipy.special import logit

import irtformula as irt

RASCH = "y ~ 0 + item + (1 | person)"
PARTS = "theta ~ 0 + (1 | person); beta ~ 0 + item; logalpha ~ 0 + item"
TWO_PL = f"y ~ beta + exp(logalpha) * theta; {PARTS}"
THREE_PL = f"""
y ~ g + (1 - g) * inv_logit(beta + exp(logalpha) * theta); {PARTS}
family(bernoulli, link = identity)
"""
LOGIT_GUESS = f"{THREE_PL}; nlf(g ~ inv_logit(logitg)); logitg ~ 0 + item"
BOUNDED_GUESS = f"{THREE_PL}; g ~ 0 + item; prior(beta(5, 17), nlpar = g, lb = 0, ub = 1)"
ORDINAL = "y | thres(gr = item) ~ 1 + (1 | person); disc ~ 0 + item"

pytestmark = pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning")
without_errors = pytest.mark.filterwarnings("ignore:There is no standard error")


def peak(formula, data=None, *arguments, **options):
    data = simulated.binary() if data is None else data
    return irt.Model(formula, data, *arguments, **options).maximize()


def long(shared, name, items):
    return irt.compose(pd.read_csv(shared / "data" / name), items, response="y")


@pytest.fixture(scope="module")
def two_pl():
    return peak(TWO_PL)


@pytest.fixture(scope="module")
def classroom(shared):
    return long(shared, "dataclass_simulated.csv", "I01:I05")


@pytest.mark.parametrize(
    ("reference", "formula", "family", "name", "items"),
    [
        ("spm_ls_2pl", TWO_PL, "bernoulli", "spm_ls.csv", "i1:i12"),
        ("rse_961_graded", ORDINAL, "cumulative", "rse_961.csv", "q1:q10"),
        ("rse_961_gpcm", ORDINAL, "acat", "rse_961.csv", "q1:q10"),
    ],
)
def test_agrees_with_mirt(shared, reference, formula, family, name, items):
    mirt = json.loads((shared / "reference" / f"mirt_{reference}.json").read_text())
    fit = peak(formula, long(shared, name, items), family)
    for criterion in ("log_likelihood", "aic", "bic"):
        assert getattr(fit, criterion) == pytest.approx(mirt[criterion], abs=0.001)
    expected, found = pd.DataFrame(mirt["items"]).set_index("item"), irt.items(fit)
    columns = expected.columns.difference(["g", "u"])
    np.testing.assert_allclose(found.loc[expected.index, columns], expected[columns], atol=0.01)
    reliability = irt.reliability(fit).loc["eap", "reliability"]
    assert reliability == pytest.approx(mirt["eap_reliability"], abs=0.005)
    np.testing.assert_allclose(
        irt.persons(fit)["theta"].iloc[:12], mirt["first_12_persons"]["eap"], atol=0.005
    )


def test_standard_errors_agree_with_mirt(classroom):
    """mirt 1.46 with SE = TRUE, 121 nodes and TOL = 1e-7."""
    fit = peak(TWO_PL, classroom)
    table, items = fit.summary(), irt.items(fit)
    intercepts, slopes = table.filter(like="b_beta", axis=0), table.filter(like="alpha", axis=0)
    np.testing.assert_allclose(
        intercepts["sd"], [0.08501, 0.24965, 0.10972, 0.13578, 0.15247], 1e-3
    )
    errors = np.exp(slopes["mean"]) * slopes["sd"]
    np.testing.assert_allclose(errors, [0.12472, 1.07182, 0.14708, 0.18166, 0.23923], 1e-3)
    np.testing.assert_allclose(items["a_sd"], errors, 1e-3)
    np.testing.assert_allclose(items["b_sd"], [0.06859, 0.04246, 0.09301, 0.07290, 0.05631], 1e-3)
    np.testing.assert_allclose(items["b_upper"], items["b"] + 1.96 * items["b_sd"], atol=1e-4)


def test_the_errors_of_ordered_steps_do_not_depend_on_the_spelling():
    data = simulated.graded(items=4)
    spelt = "y | thres(gr = item) ~ exp(loga) * theta; theta ~ 0 + (1 | person); loga ~ 0 + item"
    first, second = (irt.items(peak(x, data, "cumulative")) for x in (ORDINAL, spelt))
    assert (first.filter(like="_sd") > 0.01).all(axis=None)
    pd.testing.assert_frame_equal(first, second, atol=1e-3)


@without_errors
def test_one_table_holds_the_three_logistic_models(classroom):
    formulas = {"3PL": LOGIT_GUESS, "1PL": RASCH, "2PL": TWO_PL}
    table = irt.compare({name: peak(formula, classroom) for name, formula in formulas.items()})
    # mirt's. Its Rasch model needs theta_lim = c(-12, 12): the default cuts off an sd of 1.9.
    np.testing.assert_allclose(
        table["log_likelihood"], [-2761.579, -2721.978, -2716.953], atol=0.01
    )
    assert table["parameters"].tolist() == [6, 10, 15]
    assert table.loc["2PL", ["aic", "bic"]].tolist() == pytest.approx([5463.9, 5513.0], abs=0.1)
    tests = table.iloc[1:][["against", "df", "on_boundary"]].to_numpy().tolist()
    assert tests == [["1PL", 4, False], ["2PL", 5, True]]
    assert table.loc["2PL", "chi_square"] == pytest.approx(79.2, abs=0.01)


@without_errors
def test_guessing_reaches_one_peak_however_it_is_written(shared):
    data = long(shared, "spm_ls.csv", "i1:i12")
    peaks = [peak(formula, data).log_likelihood for formula in (LOGIT_GUESS, BOUNDED_GUESS)]
    assert peaks == pytest.approx([-2756.78, -2756.78], abs=0.002)


def test_a_model_without_effects_has_the_textbook_estimates():
    data = simulated.binary()
    fit, shares = peak("y ~ 0 + item", data), data.groupby("item")["y"].mean().to_numpy()
    table = fit.summary(prob=0.9)
    np.testing.assert_allclose(table["mean"], logit(shares), atol=1e-5)
    np.testing.assert_allclose(table["sd"], (300 * shares * (1 - shares)) ** -0.5, rtol=1e-5)
    np.testing.assert_allclose(table["upper"] - table["mean"], 1.644854 * table["sd"], rtol=1e-5)
    assert fit.bic - fit.aic == pytest.approx(12 * (np.log(300) - 2))


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_gaussian_model_has_the_analysis_of_variance_estimates(unit):
    data = simulated.binary(persons=80, items=5)
    data["y"] = unit * (3 + data["theta"] + np.random.default_rng(1).normal(size=len(data)))
    means = data.groupby("person")["y"].transform("mean")
    within = np.square(data["y"] - means).sum() / (80 * 4)
    expected = [data["y"].mean(), np.sqrt(means.var(ddof=0) - within / 5), np.sqrt(within)]
    table = peak("y ~ 1 + (1 | person)", data, "gaussian").summary()
    found = table.loc[["b_Intercept", "sd_person__Intercept", "sigma"], "mean"]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_priors_do_not_matter_and_the_scale_is_fixed_without_them(two_pl):
    priors = "prior(normal(3, 0.01), nlpar = beta); prior(normal(0, 3), class = sd, nlpar = theta)"
    with pytest.warns(irt.DataWarning, match="both set the ability's scale"):
        other = peak(f"{TWO_PL}; {priors}")
    pd.testing.assert_frame_equal(other.summary(), two_pl.summary(), atol=1e-4)
    assert set(other.priors["prior"]) == {"flat", "constant(1)"}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ exp(logalpha) * eta; eta ~ item + (1 | person); logalpha ~ item",
        "y ~ beta + alpha * theta; theta ~ 0 + (1 | person); beta + alpha ~ 0 + item;"
        "prior(normal(1, 1), nlpar = alpha)",
    ],
)
def test_other_spellings_reach_the_same_peak(two_pl, formula):
    assert peak(formula).aic == pytest.approx(two_pl.aic, abs=1e-3)


def test_a_covariate_far_from_zero_changes_only_its_unit():
    data = simulated.binary()
    formula = TWO_PL.replace("beta ~ 0 + item", "beta ~ 0 + item + age")
    near, far = peak(formula, data), peak(formula, data.assign(age=2000 + data["age"] / 10))
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=1e-4)
    slopes = [x.summary().loc["b_beta_age", ["mean", "sd"]] for x in (near, far)]
    np.testing.assert_allclose(10 * slopes[0], slopes[1], rtol=1e-3)


def test_constants_and_bounds_stay():
    priors = [irt.prior("constant(1.25)", coef="itemi01"), irt.prior("flat", "sd", ub=0.5)]
    with pytest.warns(irt.DataWarning, match="'sd_person__Intercept': the peak is at a bound"):
        fit = peak(RASCH, priors=priors)
    table = fit.summary()
    assert table.loc["b_itemi01", ["mean", "sd"]].tolist() == [1.25, 0]
    assert table.loc["sd_person__Intercept", "mean"] == pytest.approx(0.5)
    assert table["sd"].isna().sum() == 1
    assert fit.aic == pytest.approx(2 * 12 - 2 * fit.log_likelihood)


@pytest.mark.parametrize("fixed", [[1], [2], [3], [1, 3]])
def test_thresholds_fixed_at_their_estimates_leave_the_peak(fixed):
    data = simulated.graded(items=4)
    free = peak(ORDINAL, data, "cumulative")
    estimates = free.summary()["mean"]
    values = [estimates[f"b_Intercept[i02,{k}]"] if k in fixed else np.nan for k in (1, 2, 3)]
    anchored = peak(ORDINAL, data, "cumulative", priors=irt.anchors({"i02": values}))
    # Anchors give the ability a unit, which frees its sd.
    assert anchored.log_likelihood == pytest.approx(free.log_likelihood, abs=1e-4)


def test_an_item_that_everyone_solves_is_named_and_harms_no_other():
    data = simulated.binary()
    others = peak(RASCH, data[data["item"] != "i03"])
    with pytest.warns(irt.DataWarning) as caught:
        fit = peak(RASCH, data.assign(y=data["y"].mask(data["item"] == "i03", 1)))
    assert "for 'b_itemi03': the likelihood is highest in a limit" in str(caught[-1].message)
    table = fit.summary()
    assert np.isnan(table.loc["b_itemi03", "sd"])
    pd.testing.assert_frame_equal(table.drop("b_itemi03"), others.summary(), atol=1e-3)
    items = irt.items(fit)
    assert np.isnan(items.loc["i03", "b_sd"])
    pd.testing.assert_frame_equal(items.drop("i03"), irt.items(others), atol=1e-3)


def test_an_endless_slope_does_not_pass_for_converged():
    data = simulated.binary(items=4)
    twin = data[data["item"] == "i02"].assign(item="twin")
    with pytest.warns(UserWarning) as caught:
        fit = peak(TWO_PL, pd.concat([data, twin]))
    assert irt.ConvergenceWarning in {warning.category for warning in caught}
    assert not fit.converged and irt.compare({"2PL": fit})["warning"].all()


def test_a_model_with_nothing_free_gives_the_likelihood_of_its_constants():
    free = peak(RASCH)
    estimates = free.summary()["mean"]
    priors = irt.anchors(estimates.filter(like="b_item").rename(lambda name: name[6:]))
    priors.append(irt.prior(f"constant({estimates['sd_person__Intercept']})", "sd"))
    fixed = peak(RASCH, priors=priors)
    assert fixed.aic == pytest.approx(-2 * free.log_likelihood)
    assert (irt.items(fixed)["b_sd"] == 0).all()
    assert irt.compare({"fixed": fixed, "free": free}).loc["free", "df"] == 13


def test_a_long_test_gets_the_finer_grid_that_it_needs():
    fit = peak(RASCH, simulated.binary(persons=100, items=150, slopes=0))
    assert fit.log_likelihood == pytest.approx(float(fit.log_lik(by="person").sum()), abs=0.005)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (simulated.RASCH, r"effects of 'item' too. Make them fixed, as in '0 \+ item'"),
        ("y ~ item + (0 + domain | person)", "effects of 'person' cannot be integrated out"),
        ("y ~ item + (1 | person) + (1 | age)", "effects of 'age'"),
    ],
)
def test_says_what_cannot_be_integrated_out(formula, message):
    with pytest.raises(irt.ModelError, match=message):
        peak(formula)


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
@pytest.mark.parametrize(("formula", "items"), [(f"{RASCH} + domain", 12), (TWO_PL, 2)])
def test_refuses_parameters_that_only_priors_tell_apart(formula, items):
    with pytest.raises(irt.ModelError, match=r"do not determine 'b_.*Remove 1 of them"):
        peak(formula, simulated.binary(items=items))


def test_a_saved_fit_keeps_its_errors_and_criteria(two_pl, tmp_path):
    two_pl.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(effects=True), two_pl.summary(effects=True))
    pd.testing.assert_frame_equal(irt.items(loaded), irt.items(two_pl))
    assert f"24 parameters; log likelihood {two_pl.log_likelihood:.2f}" in repr(loaded)
    assert irt.compare({"1PL": peak(RASCH), "2PL": loaded}).loc["2PL", "against"] == "1PL"


def test_a_file_without_the_covariance_opens_and_claims_no_errors(two_pl, tmp_path):
    """As release 0.1.0 wrote it."""
    record = replace(two_pl.record, deviations=None)
    irt.Fit(two_pl.lowered, two_pl.values, 1, record).save(tmp_path / "fit.nc")
    items = irt.items(irt.load(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(items[["a", "b"]], irt.items(two_pl)[["a", "b"]])
    assert items.drop(columns=["a", "b"]).isna().all(axis=None)


def test_a_posterior_has_no_aic(rasch_fit):
    with pytest.raises(irt.ResultError, match="loo"):
        _ = rasch_fit.aic


def test_only_nested_models_are_tested():
    data = simulated.binary()
    fits = {
        "rasch": peak(RASCH, data),
        "probit": peak(f"{RASCH} + age", data, link="probit"),
        "sex": peak(f"{RASCH} + sex", data.sample(frac=1, random_state=0)),
        "age": peak(f"{RASCH} + age + I(age^2)", data),
        "all": peak(f"{RASCH} + sex * age + I(age^2)", data),
    }
    table = irt.compare(fits)
    assert table["against"].dropna().to_dict() == {"sex": "rasch", "age": "rasch", "all": "age"}
    gain = fits["all"].log_likelihood - fits["age"].log_likelihood
    # With two degrees of freedom the chi-square tail is exp(-x / 2).
    assert table.loc["all", "p_value"] == pytest.approx(np.exp(-gain))


def test_a_peak_is_not_compared_with_a_posterior(two_pl, two_pl_fit):
    with pytest.raises(irt.ResultError, match="not on one scale"):
        irt.compare({"peak": two_pl, "posterior": two_pl_fit})
    with pytest.raises(irt.ResultError, match="point estimate"):
        irt.loo(two_pl)
