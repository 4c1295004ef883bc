"""Each pass applies where it should, judged from the model and not from how it is written."""

import tracemalloc

import numpy as np
import pytest
import shapes
import simulated
from densities import Interpreted, density_offsets
from scipy.optimize import minimize
from scipy.special import expit

import irtformula as irt
from irtformula.numeric.probes import neutral_draws, scattered_draws
from irtformula.passes.follow_asymptotes import refit_shear
from irtformula.passes.marginalise import fit_grid
from irtformula.passes.pipeline import JOINT_PASSES, make_plan
from irtformula.passes.stretch_ridges import local_groups


def joint_plan(formula, data):
    lowered = irt.Model(formula, data).lowered
    return make_plan(lowered.model, lowered.frame, JOINT_PASSES)


def test_a_complete_rasch_model_needs_only_raw_scores():
    data = simulated.binary(persons=2000, items=10)
    model = irt.Model(simulated.RASCH, data)
    assert model.stan_data["N_pattern"] == data.groupby("person")["y"].sum().nunique()
    assert max(np.size(value) for value in model.stan_data.values()) < 2000


def test_equal_patterns_merge_in_a_2pl():
    model = irt.Model(simulated.TWO_PL.replace("y ~", "response ~"), irt.datasets.lsat())
    assert model.stan_data["N_pattern"] == 30
    assert model.stan_data["pattern_count"].sum() == 1000


def test_the_cost_model_samples_abilities_when_every_row_differs():
    data = simulated.binary().assign(x=np.random.default_rng(0).normal(size=3600))
    model = irt.Model("y ~ x + (1 | item) + (1 | person)", data)
    assert "Abilities are sampled" in model.explain()
    assert "3,600 cells" in model.explain()
    assert "Abilities are integrated out" in model.update(formula=simulated.RASCH).explain()


@pytest.mark.parametrize("name", ["nested", "dif", "by", "three_pl", "acat_probit", "lognormal"])
def test_one_effect_per_person_is_integrated_out(name):
    assert "r_person" not in shapes.model(name).stan_code


def test_only_well_filled_data_become_a_matrix():
    data = simulated.binary()
    assert joint_plan(simulated.TWO_PL, data).layout.persons == "person"
    assert joint_plan(simulated.TWO_PL, data.sample(frac=0.2)).layout.persons is None
    repeated = data.iloc[[*range(3000), 0]]
    assert joint_plan(simulated.TWO_PL, repeated).layout.persons is None


def test_fixed_items_and_thresholds_absorb_the_mean_ability():
    fixed = joint_plan("y ~ 0 + item + (1 | person)", simulated.binary()).sweeps["r_person"]
    np.testing.assert_allclose(fixed.shifts["b"], 1)
    graded = joint_plan(simulated.GRADED + "cumulative()", simulated.graded()).sweeps["r_person"]
    np.testing.assert_allclose(graded.shifts["Intercept"], -1)


def test_an_items_thresholds_and_slope_form_one_local_group():
    plan = irt.Model(simulated.GRADED, simulated.graded(), "cumulative").plan
    (levels,) = local_groups(plan, plan.stretch)
    assert np.bincount(levels[levels >= 0]).tolist() == [4] * 8


@pytest.mark.filterwarnings("ignore:Items that everybody")
def test_many_fixed_items_make_no_square_matrix():
    model = irt.Model("y ~ 0 + item + (1 | person)", simulated.binary(persons=20, items=500))
    assert max(np.size(value) for value in model.stan_data.values()) < 500 * 50


def test_weighing_an_integral_takes_memory_in_proportion_to_the_data():
    data = simulated.binary(persons=3000, items=4)
    data["time"] = np.random.default_rng(0).normal(size=len(data))
    model = irt.Model("time ~ 1 + (1 | item) + (1 | person)", data, "gaussian")
    tracemalloc.start()
    text, peak = model.explain(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "Abilities are sampled" in text
    assert peak < 2_000 * len(data)


def test_narrow_posteriors_stay_within_the_range_of_exp():
    data = simulated.binary(persons=20, items=10).assign(n=200)
    data["y"] = np.random.default_rng(0).binomial(200, 1 / (1 + np.exp(-data["theta"])))
    plan = irt.Model("y | trials(n) ~ 1 + (1 | person)", data, "binomial").plan
    program = Interpreted(plan)
    origin = np.zeros((1, program.size))
    tuned = Interpreted(fit_grid(plan, program.draws(origin)))
    assert np.isfinite(tuned.stan.log_prob_grad(origin[0])[1]).all()


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
def test_an_effect_that_cancels_is_not_mistaken_for_the_ability():
    formula = "y ~ d + 0 * one + two; d ~ 0 + item; one + two ~ 0 + (1 | person)"
    assert np.ptp(density_offsets(irt.Model(formula, shapes.table()).plan)) < 1e-5


def test_effects_are_nested_only_within_outer_ones_that_are_added_to_them():
    def nested(formula, data):
        return {(x.inner.factor, x.outer.factor) for x in joint_plan(formula, data).nestings}

    data = shapes.table()
    crossed = "y ~ (1 | school) + (1 | person) + (1 | domain) + (1 | item)"
    assert nested(crossed, data) == {("person", "school"), ("item", "domain")}
    apart = "y ~ exp(a) * b; a ~ 1 + (1 | school); b ~ 1 + (1 | person)"
    assert nested(apart, data) == set()


def test_an_outer_effect_is_informed_only_by_what_the_inner_ones_cannot_absorb():
    plan = joint_plan("y ~ (1 | domain) + (1 | item)", simulated.binary())
    items, domains = (plan.centring[x].information for x in ("r_item", "r_domain"))
    assert domains.sum() < 0.2 * items.sum()


def test_a_testlet_model_with_covariates_and_schools_is_integrated_out():
    data = simulated.binary(persons=600).assign(school=lambda x: x["person"].str[-1])
    for testlets in ("(0 + domain || person)", "(1 | person:domain)"):
        model = irt.Model(f"y ~ age + (1 | school/person) + {testlets} + (1 | item)", data)
        assert "Abilities are integrated out" in model.explain()


@pytest.mark.parametrize(
    ("name", "ends", "followers"),
    [
        ("three_pl", ["lower"], ["r_item"]),
        ("correlated_asymptotes", ["lower", "upper"], ["r_item"]),
        ("guessing_at_fixed_items", ["lower"], ["b_d", "b_la"]),
    ],
)
def test_an_items_parameters_follow_its_own_asymptotes(name, ends, followers):
    shear = shapes.model(name).plan.shear
    assert [lift.end.name for lift in shear.lifts] == ends
    assert sorted(shear.followers) == followers


def test_nothing_follows_an_asymptote_that_all_items_share():
    formula = shapes.FORMULAS["three_pl"].replace("logitg ~ 1 + (1 | item)", "logitg ~ 1")
    assert irt.Model(formula, shapes.table()).plan.shear is None


def test_pushes_keep_a_curve_in_place_as_guessing_rises():
    rng = np.random.default_rng(0)
    data = simulated.binary(persons=4000, items=3)
    theta = data.groupby("person")["theta"].first().to_numpy()

    def curve(guess, easiness, log_slope, theta=theta):
        return guess + (1 - guess) * expit(easiness + np.exp(log_slope) * theta)

    data["y"] = rng.random(len(data)) < curve(0.2, 0, 0.2, data["theta"])
    plan = irt.Model(shapes.FORMULAS["guessing_at_fixed_items"], data).plan
    truth = {"b_g": 0.2, "b_d": 0, "b_la": 0.2}
    draws = neutral_draws(plan.model) | {name: np.full((1, 3), x) for name, x in truth.items()}
    draws["r_person"] = theta[None, :, None]
    shear = refit_shear(plan, draws).shear
    lift = 1 / (1.1 - 0.23) - shear.lifts[0].usual[0]
    moves = [lift * shear.followers[name].pushes[0, 0] for name in ("b_d", "b_la")]

    def divergence(move):
        before, after = curve(0.2, 0, 0.2), curve(0.23, move[0], 0.2 + move[1])
        return -np.sum(before * np.log(after) + (1 - before) * np.log1p(-after))

    np.testing.assert_allclose(moves, minimize(divergence, [0, 0]).x, rtol=0.15)
    assert shear.followers["b_la"].pushes[0, 1] == 0, "that slope is a constant"


@pytest.mark.parametrize(("name", "moves"), [("three_pl", True), ("correlated_asymptotes", False)])
def test_a_short_ridge_is_followed_only_by_uncorrelated_effects(name, moves):
    plan = shapes.model(name).plan
    shear = refit_shear(plan, scattered_draws(plan.model, np.full(4, 0.1))).shear
    assert shear.followers["r_item"].pushes.any() == moves


def test_one_outcome_of_each_item_needs_no_counts_if_all_answered_it():
    data = simulated.graded()
    complete, with_gaps = (
        irt.Model(simulated.GRADED + "cumulative()", x).stan_data for x in (data, data.iloc[1:])
    )
    assert complete["outcome_count"].shape[1] == complete["N_outcome"] - complete["N_item"]
    assert with_gaps["outcome_count"].shape[1] == with_gaps["N_outcome"]
