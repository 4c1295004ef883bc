"""ArviZ's own functions, called on a fit's InferenceData."""

import arviz
import numpy as np
import pandas as pd
import pytest
import shapes
import simulated
import xarray as xr
from lowering.building import build, mock_fit
from matplotlib import pyplot
from scipy import stats

import irtformula as irt

# ArviZ warns of constant parameters, short chains and large Pareto k.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
AGREEMENT = ["never", "rarely", "often", "always"]
SAMPLING = {"chains": 2, "draws": 100, "seed": 1, "progress": False}


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def binary_model():
    data = simulated.binary(40, 5).rename(columns={"person": "pupil"})
    data["y"] = np.where(data["y"], "right", "wrong")
    formula = "y ~ 1 + (1 | item) + (1 | pupil)"
    return build(formula, data, person="pupil", categories=["wrong", "right"])


@pytest.fixture(scope="module")
def binary_fit(binary_model):
    return binary_model.fit(**SAMPLING)


@pytest.fixture(scope="module")
def ordinal_fit():
    data = simulated.graded(40, 4)
    data["y"] = np.array(AGREEMENT)[data["y"] - 1]
    return build(simulated.RASCH, data, "cumulative", categories=AGREEMENT).fit(**SAMPLING)


@pytest.mark.parametrize("name", ["binary_fit", "ordinal_fit"])
def test_predictive_checks_accept_text_categories(name, request):
    fit = request.getfixturevalue(name)
    idata = fit.to_idata(log_likelihood=True, posterior_predictive=True, seed=2)
    categories = np.array(idata.observed_data["y"].attrs["categories"])
    np.testing.assert_array_equal(categories[idata.observed_data["y"]], fit.data["y"])
    np.testing.assert_array_equal(
        categories[idata.posterior_predictive["y"]], fit.predict(kind="response", seed=2)
    )
    values = arviz.loo_pit(idata)["y"]
    assert values.size == len(fit.data) and 0.4 < values.mean() < 0.6
    arviz.plot_ppc_pava(idata, data_type="binary" if name == "binary_fit" else "ordinal")
    arviz.plot_ppc_rootogram(idata)
    arviz.plot_ppc_tstat(idata, t_stat="mean")
    assert len(pyplot.get_fignums()) == 3


def test_psense_agrees_with_sensitivity(binary_fit):
    expected = irt.sensitivity(binary_fit)["prior"]
    actual = arviz.psense(binary_fit.idata, var_names=list(expected.index))
    np.testing.assert_allclose([actual[name] for name in expected.index], expected)
    table = arviz.psense_summary(binary_fit.to_idata(True), var_names=list(expected.index))
    assert table[["prior", "likelihood"]].notna().all(axis=None)


def test_log_prior_holds_each_stated_prior(binary_fit):
    idata = binary_fit.idata
    expected = stats.t.logpdf(idata.posterior["sd_item__Intercept"], 3, 0, 2.5)
    np.testing.assert_allclose(idata.log_prior["sd_item__Intercept"], expected)
    assert set(idata.log_prior) == {"Intercept", "sd_item__Intercept", "sd_pupil__Intercept"}


@pytest.mark.parametrize("name", ["by_correlated", "equidistant", "graded", "crowded_steps"])
def test_log_prior_has_a_value_for_each_prior(name):
    fit = mock_fit(shapes.model(name))
    is_correlation = fit.priors["class"] == "cor"
    count = sum(x[0, 0].size for x in fit.idata.log_prior.data_vars.values())
    assert count == (~is_correlation).sum() + is_correlation.any()


def test_prior_draws_are_in_the_prior_groups(binary_model):
    fit = binary_model.fit(**SAMPLING, prior_only=True)
    idata = fit.to_idata(posterior_predictive=True)
    assert set(idata.children) == {
        "prior",
        "prior_predictive",
        "sample_stats_prior",
        "observed_data",
    }
    assert len(arviz.summary(idata, group="prior", var_names="sd_", filter_vars="like")) == 2
    arviz.plot_ppc_rootogram(idata, group="prior_predictive")
    with pytest.raises(irt.ResultError, match="prior_only=True"):
        fit.to_idata(log_likelihood=True)


def test_rows_have_person_and_item_coordinates(binary_fit, tmp_path):
    binary_fit.to_idata(True, True).to_netcdf(tmp_path / "idata.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "idata.nc", engine="h5netcdf") as idata:
        for group in ("observed_data", "log_likelihood", "posterior_predictive"):
            np.testing.assert_array_equal(idata[group]["person"], binary_fit.data["pupil"])
            np.testing.assert_array_equal(idata[group]["item"], binary_fit.data["item"])
    new = pd.DataFrame({"pupil": ["new", None, "p002"], "item": ["i03", "i01", "i02"]})
    predictions = binary_fit.predict(new, allow_new_levels=True)
    assert predictions["person"].to_numpy().tolist() == ["new", "", "p002"]
    assert predictions["item"].to_numpy().tolist() == ["i03", "", "i02"]


def test_tail_ess_equals_that_of_arviz_at_90_percent(binary_fit):
    ours = binary_fit.summary()["ess_tail"]
    theirs = arviz.summary(binary_fit.idata, var_names=list(ours.index), ci_prob=0.9, round_to=8)
    np.testing.assert_allclose(ours, theirs.loc[ours.index, "ess_tail"], rtol=1e-6)


def test_arguments_without_effect_are_refused(binary_fit):
    with pytest.raises(irt.ResultError, match="summary=True"):
        binary_fit.predict(prob=0.5)
    with pytest.raises(irt.ResultError, match="posterior_predictive=True"):
        binary_fit.to_idata(seed=1)


def test_one_draw_gives_no_interval(binary_model):
    table = mock_fit(binary_model, draws=1).predict(summary=True)
    assert table["mean"].notna().all() and table[["sd", "lower", "upper"]].isna().all(axis=None)
