"""What a fit gives, against the same quantities worked out by hand from its draws."""

import warnings

import numpy as np
import pandas as pd
import pytest
import shapes
import simulated
from faults import made_up_fit
from scipy.special import expit

import irtformula as irt
from irtformula.posterior import memory


def two_pl_predictor(fit, rows):
    draws = fit.draws()

    def effects(name, labels):
        return draws[[f"{name}[{label},Intercept]" for label in labels]].to_numpy()

    beta = draws[["b_beta_Intercept"]].to_numpy() + effects("r_item__beta", rows["item"])
    slope = draws[["b_logalpha_Intercept"]].to_numpy() + effects("r_item__logalpha", rows["item"])
    predictor = beta + np.exp(slope) * effects("r_person__theta", rows["person"])
    return predictor.reshape(fit.chains, -1, len(rows))


@pytest.fixture
def rows():
    """Out of order, and with a repeated index."""
    return simulated.binary().sample(40, random_state=1).set_axis([0] * 40)


def test_draws_have_a_column_for_each_parameter(two_pl_fit):
    draws = two_pl_fit.draws()
    assert list(draws) == ["chain", "draw", *two_pl_fit.parameter_names]
    assert draws[["chain", "draw"]].iloc[[0, 999, 1000]].values.tolist() == [
        [0, 0],
        [0, 999],
        [1, 0],
    ]
    assert not two_pl_fit.draws(effects=False).columns.str.startswith("r_").any()


def test_the_summary_describes_the_draws(two_pl_fit):
    summary = two_pl_fit.summary(prob=0.8, effects=True)
    draws = two_pl_fit.draws()[summary.index]
    assert list(summary) == ["mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]
    expected = np.column_stack([draws.mean(), draws.std(), draws.quantile([0.1, 0.9]).T])
    np.testing.assert_allclose(summary.iloc[:, :4], expected, atol=1e-12)
    with pytest.raises(irt.ResultError, match="between 0 and 1"):
        two_pl_fit.summary(prob=95)


def test_the_printed_summary_and_the_explanation_say_what_was_fixed(two_pl_fit):
    printed = repr(two_pl_fit)
    estimate = two_pl_fit.summary().loc["b_beta_Intercept", "upper"]
    assert f"{estimate:.2f}" in next(x for x in printed.splitlines() if x.startswith("b_beta"))
    for text in (printed, two_pl_fit.explain()):
        assert "sd_person__theta_Intercept is fixed at 1" in text


def test_predictions_follow_the_rows_given(two_pl_fit, rows):
    predictor = two_pl_predictor(two_pl_fit, rows)
    new = rows[["person", "item"]]
    assert two_pl_fit.predict(new).dims == ("chain", "draw", "row")
    np.testing.assert_allclose(two_pl_fit.predict(new, "linear"), predictor, atol=1e-12)
    np.testing.assert_allclose(two_pl_fit.predict(new), expit(predictor))
    chances = two_pl_fit.predict(new, "probabilities")
    np.testing.assert_allclose(chances.sel(category=0), expit(-predictor))
    responses = two_pl_fit.predict(new, "response", seed=1)
    assert responses.identical(two_pl_fit.predict(new, "response", seed=1))
    error = responses.mean(("chain", "draw")) - expit(predictor).mean(axis=(0, 1))
    assert abs(error).max() < 4 * 0.5 / np.sqrt(4000)


def test_the_log_likelihood_is_that_of_each_response(two_pl_fit, rows):
    signs = 2 * rows["y"].to_numpy() - 1
    expected = np.log(expit(signs * two_pl_predictor(two_pl_fit, rows)))
    np.testing.assert_allclose(two_pl_fit.log_lik(data=rows), expected)
    positions = simulated.binary().sample(40, random_state=1).index
    few = two_pl_fit.log_lik(draws=2).sel(row=positions.to_numpy())
    np.testing.assert_allclose(few, expected[:, [0, -1]])


def test_a_summary_of_predictions_equals_that_of_the_array(two_pl_fit):
    table = two_pl_fit.predict(draws=100, summary=True, prob=0.5)
    array = two_pl_fit.predict(draws=100).to_numpy().reshape(400, -1)
    np.testing.assert_allclose(table["mean"], array.mean(axis=0))
    np.testing.assert_allclose(table["upper"], np.quantile(array, 0.75, axis=0))


def test_ordinal_predictions_use_the_original_codes(graded_fit):
    chances = graded_fit.predict(kind="probabilities", draws=5)
    assert chances["category"].values.tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(chances.sum("category"), 1)
    np.testing.assert_allclose(graded_fit.predict(draws=5), chances.to_numpy() @ [1, 2, 3, 4])
    assert set(np.unique(graded_fit.predict(kind="response", draws=5))) == {1, 2, 3, 4}
    table = graded_fit.predict(kind="probabilities", draws=5, summary=True)
    np.testing.assert_allclose(table["mean"].unstack(), chances.mean(("chain", "draw")))


def test_new_persons_come_from_the_fitted_distribution(rasch_fit):
    new = pd.DataFrame({"person": ["new", "new", "p001"], "item": ["i01", "i02", "i01"]})
    with pytest.raises(irt.DataError, match=r"'new'.*allow_new_levels"):
        rasch_fit.predict(new)
    linear = rasch_fit.predict(new, "linear", allow_new_levels=True, seed=1).to_numpy()
    draws = rasch_fit.draws()
    easiness = draws[["r_item[i01,Intercept]", "r_item[i02,Intercept]"]].to_numpy()
    abilities = linear.reshape(-1, 3)[:, :2] - easiness - draws[["b_Intercept"]].to_numpy()
    np.testing.assert_allclose(abilities[:, 0], abilities[:, 1], atol=1e-12)
    standard = abilities[:, 0] / draws["sd_person__Intercept"]
    assert abs(standard.mean()) < 0.07 and abs(standard.std() - 1) < 0.05
    np.testing.assert_allclose(linear[..., 2:], rasch_fit.predict(new[2:], "linear"))


@pytest.mark.parametrize("kind", ["mean", "response", "linear", "probabilities"])
def test_an_incomplete_new_row_keeps_its_place(kind, rasch_fit):
    new = pd.DataFrame({"person": ["p001", None, "p002"], "item": "i01"})
    missing = rasch_fit.predict(new, kind, draws=3).isnull()
    assert missing.sel(row=1).all() and not missing.sel(row=[0, 2]).any()


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_every_shape_of_model_gives_its_results(name):
    model = shapes.model(name, share=0.9)
    fit = made_up_fit(model)
    some = fit.data.iloc[[5, 2, 11]]
    kind = "probabilities" if fit.ir.categories else "mean"
    for each in (kind, "linear"):
        np.testing.assert_allclose(
            fit.predict(some, each), fit.predict(kind=each)[:, :, [5, 2, 11]]
        )
    np.testing.assert_allclose(fit.log_lik(data=some), fit.log_lik()[:, :, [5, 2, 11]])
    posterior = fit.to_idata(True, True)["posterior"]
    in_arviz = np.concatenate([x.values.ravel() for x in posterior.data_vars.values()])
    np.testing.assert_array_equal(np.sort(in_arviz), np.sort(fit.draws().iloc[:, 2:], axis=None))
    assert fit.summary(effects=True).index.tolist() == model.parameter_names


def test_an_array_too_large_for_memory_is_refused(rasch_fit, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 20_000_000)
    with pytest.raises(irt.ResultError, match=r"\(4000, 3600\).*summary=True"):
        rasch_fit.predict()
    with pytest.raises(irt.ResultError, match="fewer draws"):
        rasch_fit.to_idata(log_likelihood=True)
    crowd = pd.DataFrame({"person": range(1000), "item": "i01"})
    with pytest.raises(irt.ResultError, match="fewer new levels"):
        rasch_fit.predict(crowd, summary=True, allow_new_levels=True)
    assert len(rasch_fit.predict(summary=True, draws=250)) == 3600


def test_nothing_kept_has_a_value_for_each_draw_and_row(rasch_fit):
    assert max(values[0].size for values in rasch_fit.values.values()) == 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "probability"}, "Did you mean 'probabilities'"),
        ({"draws": 0.5}, "draws is a number per chain"),
        ({"predictor": "theta"}, "kind='linear'"),
        ({"kind": "linear", "predictor": "thet"}, "Did you mean 'theta'"),
    ],
)
def test_bad_requests_are_explained(options, message, two_pl_fit):
    with pytest.raises(irt.ResultError, match=message):
        two_pl_fit.predict(**options)


def test_inference_data_is_labelled(two_pl_fit):
    idata = two_pl_fit.idata
    effect = idata.posterior["r_item__beta"].sel(item="i03").to_numpy().ravel()
    np.testing.assert_array_equal(effect, two_pl_fit.draws()["r_item__beta[i03,Intercept]"])
    np.testing.assert_array_equal(idata.observed_data["y"], simulated.binary()["y"])
    assert idata.sample_stats["diverging"].shape == (4, 1000)


@pytest.mark.parametrize("name", ["two_pl_fit", "graded_fit"])
def test_arviz_summarises_and_plots_a_fit(name, request):
    import arviz
    from matplotlib import pyplot

    fit = request.getfixturevalue(name)
    pyplot.switch_backend("agg")
    with warnings.catch_warnings():
        # ArviZ remarks on the sd that is fixed at 1.
        warnings.simplefilter("ignore")
        theirs = arviz.summary(fit.idata, var_names=["~r_person"], filter_vars="like", round_to=8)
        arviz.plot_trace(fit.idata, var_names=["sd_"], filter_vars="like")
    assert pyplot.gcf().axes
    pyplot.close("all")
    ours = fit.summary().dropna()
    shared = ours.index.intersection(theirs.index)
    assert len(shared) == len(ours)
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(ours[columns], theirs.loc[shared, columns].astype(float), atol=1e-6)
