from dataclasses import replace

import numpy as np
import pytest
import shapes
import simulated
from densities import integrated_log_likelihood
from scipy import stats

import irtformula as irt
from irtformula.numeric import responses
from irtformula.numeric.evaluate import take_draws
from irtformula.numeric.grids import TOLERANCE, design_grid, grid_error
from irtformula.numeric.probes import neutral_draws, scattered_draws
from irtformula.passes.integrals import OneTrait


def has_one_trait(model):
    return isinstance(model.plan.marginal, OneTrait)


ONE_TRAIT = [name for name in shapes.FORMULAS if has_one_trait(shapes.model(name))]


def long_test():
    """200 steep items, whose posteriors are a twentieth as wide as the population."""
    model = irt.Model(simulated.TWO_PL, simulated.binary(persons=40, items=200))
    draw = neutral_draws(model.lowered.model)
    draw["b_logalpha"][:] = np.log(5)
    draw["r_item"][0, :, 0] = np.linspace(7, -7, 200)
    return model, draw


@pytest.mark.parametrize("name", ONE_TRAIT)
def test_the_integral_matches_brute_force(name):
    model = shapes.model(name, 0.9)
    ir, frame, marginal = model.lowered.model, model.lowered.frame, model.plan.marginal
    draw = scattered_draws(ir, np.array([0.1]))
    grid = design_grid(marginal.integrand, draw, tolerance=1e-6)
    expected = integrated_log_likelihood(ir, frame, marginal.blocks, draw)
    np.testing.assert_allclose(
        marginal.integrand.log_likelihood(draw, grid)[0], expected, atol=1e-4
    )


def test_the_grid_follows_the_test_and_a_coarse_one_is_noticed():
    model, draw = long_test()
    integrand = model.plan.marginal.integrand
    grid = design_grid(integrand, draw)
    assert grid.step < 0.12
    assert grid_error(integrand, draw, grid) < TOLERANCE
    assert grid_error(integrand, draw, replace(grid, step=3 * grid.step)) > TOLERANCE
    cut = tuple(replace(band, upper=(band.lower + band.upper) / 2) for band in grid.bands)
    assert grid_error(integrand, draw, replace(grid, bands=cut)) > TOLERANCE


def test_the_untuned_grid_allows_for_steep_items():
    model, draw = long_test()
    assert grid_error(model.plan.marginal.integrand, draw, model.plan.marginal.grid) < TOLERANCE


@pytest.mark.parametrize("name", ["three_pl", "nested", "by", "graded", "long"])
def test_abilities_are_drawn_from_their_continuous_conditional(name):
    model, draw = long_test() if name == "long" else (shapes.model(name), None)
    ir, frame, marginal = model.lowered.model, model.lowered.frame, model.plan.marginal
    draw = draw or scattered_draws(ir, np.array([0.7]))
    repeated = take_draws(draw, np.zeros(8_000, dtype=int))
    grid = design_grid(marginal.integrand, draw)
    drawn = marginal.integrand.draw_effects(repeated, grid, np.random.default_rng(0))

    effects = np.linspace(-7, 7, 1401)
    everywhere = dict(take_draws(draw, np.zeros(len(effects), dtype=int)))
    everywhere[marginal.blocks[0].name] = np.tile(effects[:, None, None], (1, drawn.shape[1], 1))
    log_likelihood = responses.log_likelihood(ir, frame, everywhere)
    sds = draw[marginal.blocks[0].sd][0, marginal.integrand.patterns.by]
    for person in range(10):
        own = log_likelihood[:, frame.codes[marginal.blocks[0].factor] == person].sum(axis=1)
        weights = np.exp(own - own.max()) * stats.norm.pdf(effects, scale=sds[person])
        below = (weights.cumsum() - weights / 2) / weights.sum()
        assert stats.kstest(np.interp(drawn[:, person], effects, below), "uniform").pvalue > 1e-4
    assert np.abs(np.corrcoef(drawn[:, :10].T) - np.eye(10)).max() < 4.5 / np.sqrt(len(drawn))
