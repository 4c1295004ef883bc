"""Whole fits: against brms, against each other, and when the first attempt falls short."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated

import irtformula as irt
from benchmarks.cases import DEFAULT_FOLDER, case_names, fit_disagreements, load_case
from benchmarks.posterior import summarize
from irtformula.fitting import pilot, sampler, warmup
from irtformula.numeric.grids import GridError
from irtformula.passes.integrals import OneTrait
from irtformula.passes.pipeline import JOINT_PASSES, make_plan
from irtformula.posterior import convergence

pytestmark = [
    pytest.mark.extended,
    pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning"),
]


def assert_same_posterior(first, second):
    a, b = (summarize(fit.draws()).dropna() for fit in (first, second))
    assert ((a["mean"] - b["mean"]).abs() / np.hypot(a["mcse_mean"], b["mcse_mean"])).max() < 5
    assert (a["sd"] / b["sd"] - 1).abs().max() < 0.15


def joint(model):
    model.plan = make_plan(model.lowered.model, model.lowered.frame, JOINT_PASSES)
    return model


@pytest.mark.parametrize("name", case_names(DEFAULT_FOLDER) or ["none"])
def test_agrees_with_brms_and_converges(case_fit, name):
    assert fit_disagreements(load_case(name), case_fit(name)) == []


def test_marginal_and_joint_agree_on_a_long_and_highly_discriminating_test():
    data = simulated.binary(persons=100, items=120)
    chance = 1 / (1 + np.exp(-2.5 * data["a"] * (data["theta"] - data["b"])))
    data["y"] = np.random.default_rng(1).random(len(data)) < chance
    marginal, sampled = (
        each.fit(seed=1, progress=False)
        for each in (irt.Model(simulated.TWO_PL, data), joint(irt.Model(simulated.TWO_PL, data)))
    )
    assert "r_person" not in marginal.stan_code
    assert "r_person" in sampled.stan_code
    assert np.exp(marginal.summary().loc["b_logalpha_Intercept", "mean"]) > 2.5
    assert_same_posterior(marginal, sampled)


def test_optimised_and_plain_fits_agree():
    model = irt.Model(simulated.RASCH, simulated.binary(persons=60))
    plain = model.update(optimize=False).fit(seed=1, draws=2500, progress=False)
    assert_same_posterior(model.fit(seed=1, progress=False), plain)


def test_a_coarse_grid_is_noticed_and_refined(monkeypatch, two_pl_fit, capsys):
    fit_grid = pilot.fit_grid

    def too_coarse(plan, draws, **options):
        plan = fit_grid(plan, draws, **options)
        grid = replace(plan.marginal.grid, step=2.5 * plan.marginal.grid.step)
        return replace(plan, marginal=replace(plan.marginal, grid=grid))

    monkeypatch.setattr(pilot, "fit_grid", too_coarse)
    fit = irt.fit(simulated.TWO_PL, simulated.binary(), seed=2)
    assert "grid proved too coarse" in capsys.readouterr().err
    assert_same_posterior(fit, two_pl_fit)


def test_abilities_are_sampled_where_no_grid_will_do(monkeypatch, two_pl_fit):
    def fail(*arguments):
        raise GridError

    monkeypatch.setattr(OneTrait, "error", fail)
    fit = irt.fit(simulated.TWO_PL, simulated.binary(), seed=2, progress=False)
    assert "no grid resolved them" in fit.explain()
    assert_same_posterior(fit, two_pl_fit)


def test_chains_that_mix_slowly_run_for_longer(monkeypatch):
    # One leapfrog step a draw is slow beside a demand for 600 effective draws a chain.
    monkeypatch.setattr(convergence, "LEAST_ESS_PER_CHAIN", 600)
    monkeypatch.setattr(sampler, "_MAX_THINNING", 30)
    data = simulated.binary(persons=60, slopes=0)
    fit = irt.fit(simulated.RASCH, data, seed=1, max_treedepth=1, progress=False)
    assert fit.record.facts["thin"] > 1
    assert fit.draws().shape[0] == 4000
    assert fit.summary()["ess_bulk"].min() >= 2400


def test_subchains_have_the_same_posterior_and_the_same_draws_on_any_cores(monkeypatch, two_pl_fit):
    monkeypatch.setattr(warmup, "_LONG_CHAIN_SECONDS", 0)
    model = irt.Model(simulated.TWO_PL, simulated.binary())
    one, many = (model.fit(seed=2, draws=1001, cores=x, progress=False) for x in (1, 16))
    assert one.record.facts["legs"] == 4
    assert one.idata.sample_stats["diverging"].shape == (4, 1001)
    assert one.draws().equals(many.draws())
    assert one.draws()["sd_item__beta_Intercept"].nunique() > 3800
    assert_same_posterior(one, two_pl_fit)


def test_an_sd_starts_where_the_user_says(monkeypatch):
    monkeypatch.setattr(sampler, "choose_step", lambda *_: (1e-9, 0.8))
    model = irt.Model(simulated.RASCH, simulated.binary())
    still = {"warmup": 0, "draws": 1, "chains": 1, "max_treedepth": 5, "progress": False}
    with pytest.warns(irt.ConvergenceWarning, match="too few"):
        fit = model.fit(seed=1, inits={"sd_item": [0.123]}, **still)
    assert fit.values["sd_item"] == pytest.approx(0.123, abs=1e-5)
    with pytest.raises(irt.SamplingError, match="sd_item 1 positive"):
        model.fit(inits={"sd_item": [-1]}, **still)


def test_a_parameter_that_multiplies_a_huge_column_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": 1e6 * rng.normal(size=400)})
    data["y"] = rng.random(400) < 1 / (1 + np.exp(-1e-6 * data["x"]))
    fit = irt.fit("y ~ a * x; a ~ 1; prior(normal(0, 1), nlpar = a)", data, seed=1, progress=False)
    assert fit.summary().loc["b_a_Intercept", "mean"] == pytest.approx(1e-6, rel=0.4)
