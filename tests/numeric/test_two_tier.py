from dataclasses import replace

import numpy as np
import pytest
import shapes
import simulated
from densities import density_offsets, effects_on_a_grid
from scipy.special import softmax

import irtformula as irt
from irtformula.numeric.evaluate import take_draws
from irtformula.numeric.grids import TOLERANCE
from irtformula.numeric.probes import scattered_draws
from irtformula.numeric.tiers import find_tiers
from irtformula.passes.marginalise import integrand_of, integrate_out
from irtformula.passes.pipeline import JOINT_PASSES
from irtformula.passes.plan import Plan

TIERED = [
    "two_traits",
    "testlets",
    "testlets_in_schools",
    "pairs",
    "general_twice",
    "graded_bifactor",
    "q_matrix",
    "loadings",
    "product",
    "row_slopes",
]


def tiered_plan(name, share=1.0):
    """Integrated out, whatever the cost model would say of so few persons."""
    lowered = shapes.model(name, share).lowered
    plan = Plan(lowered.model, lowered.frame)
    plan = integrate_out(plan, integrand_of(plan, find_tiers(plan.model, plan.frame)))
    for optimise in JOINT_PASSES:
        plan = optimise(plan)
    return plan


@pytest.mark.parametrize("share", [1.0, 0.7])
@pytest.mark.parametrize("name", TIERED)
def test_program_has_the_models_density(name, share):
    assert np.ptp(density_offsets(tiered_plan(name, share))) < 1e-5


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("two_traits", 1),
        ("testlets", 0.7),
        ("q_matrix", 1),
        ("testlets_in_schools", 1),
        ("pairs", 0.7),
    ],
)
def test_drawn_effects_have_the_moments_of_their_conditional(name, share):
    plan, count = tiered_plan(name, share), 20_000
    draw = scattered_draws(plan.model, np.array([0.7]))
    if name == "two_traits":
        draw |= {"cor_person": np.array([[0.6]]), "sd_person": np.array([[1.0, 2.0]])}
    marginal = plan.marginal.fitted(draw)
    repeated = take_draws(draw, np.zeros(count, dtype=int))
    drawn = marginal.draw_effects(repeated, np.random.default_rng(0))
    nodes, joint = effects_on_a_grid(plan.model, plan.frame, marginal.blocks, draw)
    codes = plan.frame.codes

    def effects_of(person, values):
        rows = codes[plan.model.ability_factor.name] == person
        own = [values[x.name][:, np.unique(codes[x.factor][rows])] for x in marginal.blocks]
        return np.hstack([each.reshape(len(each), -1) for each in own])

    for person, weights in enumerate(softmax(joint, axis=0).T):
        ours, exact = effects_of(person, drawn), effects_of(person, nodes)
        covariance = np.cov(exact.T, aweights=weights, ddof=0)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        standard = (ours - weights @ exact) @ whiten.T
        assert np.abs(standard.mean(axis=0)).max() < 4.5 / np.sqrt(count)
        assert np.abs(np.cov(standard.T) - np.eye(len(whiten))).max() < 4.5 * np.sqrt(2 / count)


def test_a_coarse_mesh_is_noticed():
    plan = tiered_plan("testlets")
    draws = scattered_draws(plan.model, np.ones(3)) | {"sd_person": np.full((3, 1), 3.0)}
    marginal = plan.marginal.fitted(draws)
    assert marginal.error(draws) < TOLERANCE
    coarse = replace(marginal.mesh, general_step=3 * marginal.mesh.general_step)
    assert replace(marginal, mesh=coarse).error(draws) > TOLERANCE


@pytest.mark.parametrize(
    "terms",
    ["(1 | person) + (0 + domain | person)", "(1 + a || person) + (0 + b | person)"],
    ids=["correlated specifics", "overlapping specifics"],
)
def test_other_structures_are_left_to_the_sampler(terms):
    lowered = irt.Model(f"y ~ {terms}", simulated.binary()).lowered
    assert find_tiers(lowered.model, lowered.frame) is None


def test_it_pays_for_many_persons_on_short_tests_only():
    many = irt.Model(simulated.TWO_TRAITS, simulated.binary(persons=3000, traits=2))
    assert many.stan_data["N_pattern"] <= 14
    with_age = simulated.TWO_TRAITS + " + age"
    long = irt.Model(with_age, simulated.binary(persons=100, items=60, traits=2))
    assert "Abilities are sampled" in long.explain()
