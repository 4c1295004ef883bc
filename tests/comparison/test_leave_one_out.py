import arviz_stats
import numpy as np
import pandas as pd
import pytest
import simulated
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDData
from scipy.special import logsumexp

import irtformula as irt
from benchmarks.cases import case_names, load_case
from irtformula.checks.importance import leave_one_out
from irtformula.checks.pointwise import thinned
from irtformula.numeric.evaluate import count_draws, take_draws
from irtformula.numeric.probes import scattered_draws
from irtformula.posterior import by_person, lattice

pytestmark = pytest.mark.filterwarnings("ignore:Pareto k")


def with_data(fit, data, formula=simulated.RASCH, family=None):
    """The same draws, as if they had been fitted to other rows."""
    return irt.Fit(irt.Model(formula, data, family).lowered, fit.values, fit.chains, fit.record)


@pytest.fixture(scope="module")
def rasch_loo(rasch_fit):
    return irt.loo(rasch_fit)


# Below 30 draws, ArviZ 1.3 declines to fit a tail.
@pytest.mark.parametrize("draws", [30, 200, 4000])
def test_smoothing_equals_arviz(draws):
    spreads = np.geomspace(0.01, 20, 30)[:, None]
    log_lik = -spreads * np.random.default_rng(0).chisquare(1, (30, draws))
    weights, shapes = array_stats.psislw(log_lik)
    left_out, _, pareto_k = leave_one_out(log_lik)
    np.testing.assert_allclose(left_out, logsumexp(weights + log_lik, axis=1), atol=1e-9)
    np.testing.assert_allclose(pareto_k, shapes, atol=1e-9)


def test_smoothing_survives_equal_and_extreme_weights():
    log_lik = np.array([np.zeros(100), np.full(100, -900), np.r_[-5000, np.zeros(99)]])
    left_out, _, pareto_k = leave_one_out(log_lik)
    np.testing.assert_allclose(left_out, [0, -900, np.log(100) - 5000], atol=1e-9)
    assert pareto_k.tolist() == [0, 0, np.inf]


@pytest.mark.parametrize("by", ["response", "person"])
def test_loo_is_arviz_s_result(two_pl_fit, by):
    values = two_pl_fit.log_lik(by=by).to_dataset(name="y")
    tree = xr.DataTree.from_dict({"log_likelihood": values})
    ours, theirs = irt.loo(two_pl_fit, by), arviz_stats.loo(tree, pointwise=True, reff=1.0)
    assert isinstance(ours, type(theirs))
    assert [ours.elpd, ours.p, ours.se] == pytest.approx([theirs.elpd, theirs.p, theirs.se])
    assert ("a new person" in str(ours)) == (by == "person")
    assert arviz_stats.compare({"ours": ours, "theirs": theirs})["elpd_diff"].abs().max() < 1e-6


@pytest.mark.extended
def test_effects_with_designs_are_read_in_pieces(two_trait_fit):
    expected = leave_one_out(two_trait_fit.log_lik().to_numpy().reshape(4000, -1).T)[0]
    np.testing.assert_allclose(irt.loo(two_trait_fit).elpd_i, expected)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1 + (1 | item) + (0 + domain | person)",
        "y ~ b + exp(a) * t; t ~ 0 + (1 | person) + (0 + domain || person); a + b ~ 1 + (1 | item)",
        "y | thres(gr = item) ~ 1 + (0 + domain | person); family(acat)",
        "y | weights(w) ~ 1 + (1 | item) + (0 + third | person)",
    ],
)
def test_shared_nodes_give_the_integrals_of_each_person_s_own(formula, monkeypatch):
    data = simulated.binary(persons=80).sample(frac=0.8, random_state=0)
    third = pd.Categorical(pd.factorize(data["item"])[0] % 3)
    data = data.assign(third=third, w=1 + data["y"] / 2)
    model = irt.Model(formula, data)
    values = scattered_draws(model.lowered.model, np.full(3, 0.5))
    fit = irt.Fit(model.lowered, values)
    few = data[data["person"].isin(["p003", "p040"])]
    own = fit.log_lik("person", data=few)
    monkeypatch.delattr(by_person, "Integral")
    np.testing.assert_allclose(fit.log_lik("person").sel(person=own["person"]), own, atol=0.005)


def test_persons_within_schools_keep_their_own_integrals(monkeypatch):
    data = simulated.binary(persons=80)
    data["school"] = pd.factorize(data["person"])[0] % 3
    model = irt.Model("y ~ (1 | item) + (1 | school/person) + (1 | person:domain)", data)
    fit = irt.Fit(model.lowered, scattered_draws(model.lowered.model, np.full(2, 0.5)))
    shared = fit.log_lik("person")
    monkeypatch.setattr(lattice, "ROWS_PER_CELL", 10**9)
    np.testing.assert_allclose(shared, fit.log_lik("person"), atol=0.005)


def test_hard_integrals_take_fewer_draws(two_trait_fit, capsys, monkeypatch):
    exact = irt.loo(two_trait_fit, "person")
    assert exact.n_samples == 4000
    monkeypatch.setattr(lattice, "ROWS_PER_CELL", 10**9)
    assert count_draws(thinned(two_trait_fit, "person").values) == 2_000_000 // len(
        two_trait_fit.data
    )
    few = irt.loo(two_trait_fit, "person", draws=100, progress=True)
    assert "Integrating abilities" in capsys.readouterr().err
    assert (few.n_samples, few.elpd) == (100, pytest.approx(exact.elpd, abs=1))
    with pytest.raises(irt.ResultError, match="draws is 25 or more"):
        irt.loo(two_trait_fit, draws=5)


@pytest.mark.parametrize(("testlets", "is_hard"), [(3, False), (12, True)])
def test_many_testlets_make_the_integrals_hard(testlets, is_hard):
    data = simulated.binary(persons=60, items=24)
    data["testlet"] = pd.factorize(data["item"])[0] % testlets
    model = irt.Model("y ~ (1 | item) + (1 | person) + (1 | person:testlet)", data)
    assert by_person.has_hard_integrals(model.lowered) == is_hard


def test_compare_names_the_fit_whose_estimate_is_unreliable(rasch_fit):
    with pytest.warns(irt.DataWarning, match="'few': Pareto k is above"):
        table = irt.compare({"few": rasch_fit}, draws=25)
    assert table["warning"].all()


def test_waic_follows_its_definition_and_is_near_loo(graded_fit):
    values = graded_fit.log_lik(by="person").to_numpy().reshape(4000, -1)
    penalty, result = values.var(axis=0, ddof=1).sum(), irt.waic(graded_fit, "person")
    assert isinstance(result, ELPDData)
    assert result.p == pytest.approx(penalty)
    assert result.elpd == pytest.approx(np.log(np.exp(values).mean(axis=0)).sum() - penalty)
    assert result.elpd == pytest.approx(irt.loo(graded_fit, "person").elpd, abs=0.5)


def test_a_response_that_weighs_too_much_is_named(rasch_fit):
    data = simulated.binary(slopes=0).assign(w=1)
    data.loc[17, "w"] = 80
    fit = with_data(rasch_fit, data, simulated.RASCH.replace("y", "y | weights(w)"))
    with pytest.warns(irt.DataWarning, match="for 1 of 3,600 responses"):
        result = irt.loo(fit)
    assert result.warning
    assert irt.pareto_table(result).loc[:, ["person", "item"]].to_dict("index") == {
        17: {"person": "p002", "item": "i06"}
    }
    assert irt.pareto_table(result, "item").loc["i06", ["responses", "high"]].tolist() == [300, 1]


def test_a_progress_bar_counts_the_responses(rasch_fit, capsys):
    irt.loo(irt.Fit(rasch_fit.lowered, take_draws(rasch_fit.values, slice(50))), progress=True)
    assert "3600/3600" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", case_names())
def test_elpd_agrees_with_brms(case_fit, name):
    assert irt.loo(case_fit(name)).elpd == pytest.approx(load_case(name).cost["elpd_loo"], abs=5)


def test_compare_gives_differences_and_their_errors(rasch_fit, two_pl_fit):
    fits = {"1PL": with_data(rasch_fit, simulated.binary()), "2PL": two_pl_fit}
    table = irt.compare(fits, by="person")
    worse, better = (irt.loo(fit, "person").elpd_i.to_numpy() for fit in fits.values())
    difference, error = (worse - better).sum(), np.sqrt(300) * (worse - better).std(ddof=1)
    assert table.index.tolist() == ["2PL", "1PL"]
    row = table.loc["1PL", ["elpd_diff", "dse", "looic_diff", "looic_dse"]]
    assert row.tolist() == pytest.approx([difference, error, -2 * difference, 2 * error])
    assert table["weight"].sum() == pytest.approx(1) and table.loc["2PL", "weight"] > 0.5
    assert set(table["by"]) == {"person"}


def test_compare_matches_shuffled_rows_and_other_codes(rasch_fit, rasch_loo):
    data = simulated.binary(slopes=0).sample(frac=1, random_state=0)
    other = with_data(rasch_fit, data.assign(y=data["y"] == 1))
    table = irt.compare({"first": rasch_loo, "shuffled": other})
    np.testing.assert_allclose(table[["elpd_diff", "dse"]], 0, atol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.iloc[1:], "3,600 and 3,599 responses"),
        (lambda x: x.assign(y=x["y"].mask(x.index == 9, 1 - x["y"])), "different response values"),
        (lambda x: x.assign(person="q" + x["person"]), "different persons"),
    ],
)
def test_compare_refuses_different_responses(rasch_fit, rasch_loo, change, message):
    other = with_data(rasch_fit, change(simulated.binary(slopes=0)))
    with pytest.raises(irt.ResultError, match=message):
        irt.compare({"a": rasch_loo, "b": other})


def test_compare_refuses_densities_against_probabilities(rasch_fit):
    other = with_data(rasch_fit, simulated.binary(slopes=0), family="gaussian")
    with pytest.raises(irt.ResultError, match="densities"):
        irt.compare({"a": rasch_fit, "b": other})


def test_compare_keeps_to_one_question_and_method(rasch_fit, rasch_loo):
    with pytest.raises(irt.ResultError, match="different questions"):
        irt.compare({"a": rasch_loo, "b": rasch_fit}, by="person")
    with pytest.raises(irt.ResultError, match="WAIC cannot"):
        irt.compare({"a": rasch_loo, "b": rasch_fit}, method="waic")
    assert "waic_diff" in irt.compare({"a": rasch_fit}, by="person", method="waic")


def test_compare_leaves_out_a_failed_fit(rasch_loo):
    with pytest.warns(irt.DataWarning, match="leaves out 'b'"):
        table = irt.compare({"a": rasch_loo, "b": irt.SamplingError("no")})
    assert table.index.tolist() == ["a"]


def test_wrong_arguments_are_explained(rasch_fit):
    with pytest.raises(irt.ResultError, match="use kfold"):
        irt.loo(rasch_fit, by="item")
    with pytest.raises(irt.ResultError, match=r"Call \.fit\(\)"):
        irt.loo(irt.Model(simulated.RASCH, simulated.binary()))
    with pytest.raises(irt.ResultError, match="dict of names"):
        irt.compare([rasch_fit])
