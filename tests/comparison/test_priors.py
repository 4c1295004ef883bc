"""Bayes factors and sensitivity, mostly on made-up draws whose density is known."""

import numpy as np
import pytest
import simulated
from scipy import integrate, stats

import irtformula as irt
from irtformula.checks.prior_density import Marginal, log_prior, prior_of
from irtformula.ir.distributions import DISTRIBUTIONS
from irtformula.numeric.probes import neutral_draws

AGE = f"{simulated.RASCH} + age"


def model_of(formula, *priors, family=None):
    data = simulated.graded(30, 4) if family else simulated.binary(30, 4)
    return irt.Model([formula, *priors], data, family)


def made_up(model, vector, distribution):
    """A fit whose draws of one vector are the evenly spaced quantiles of a distribution."""
    draws = {x: np.repeat(y, 4000, axis=0) for x, y in neutral_draws(model.lowered.model).items()}
    draws[vector][:, 0] = distribution.ppf(np.arange(0.5, 4000) / 4000)
    return irt.Fit(model.lowered, draws)


def vector_of(model, name):
    ir = model.lowered.model
    return next(vector for vector in ir.parameters if name in ir.names(vector))


@pytest.mark.parametrize("distance", [0, 1, 2.5])
def test_the_bayes_factor_is_the_ratio_of_densities(distance):
    model, posterior = model_of(AGE, "prior(normal(0, 0.5))"), stats.norm(0.1 * distance, 0.1)
    row = irt.bayes_factor(made_up(model, vector_of(model, "b_age"), posterior), "b_age").iloc[0]
    assert row["bf10"] == pytest.approx(stats.norm.pdf(0, 0, 0.5) / posterior.pdf(0), rel=0.03)
    assert row["bf01"] == pytest.approx(1 / row["bf10"]) and row["reliable"]


def test_a_bound_doubles_the_prior_and_does_not_halve_the_posterior():
    model, name = model_of(AGE, "prior(normal(0, 1), class = sd)"), "sd_item__Intercept"
    row = irt.bayes_factor(made_up(model, vector_of(model, name), stats.expon(0, 0.1)), name).iloc[
        0
    ]
    assert row["prior_density"] == pytest.approx(stats.halfnorm.pdf(0))
    assert row["posterior_density"] == pytest.approx(10, rel=0.03)


def test_a_value_beyond_the_draws_and_a_default_prior_are_flagged(rasch_fit):
    with pytest.warns(irt.DataWarning, match="default prior"):
        row = irt.bayes_factor(rasch_fit, "sd_person__Intercept").iloc[0]
    assert row["bf10"] > 1000 and not row["reliable"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("b_age", 0, "flat or constant"),
        ("b_Intercept", 0, "flat or constant"),
        ("b_aeg", 0, "Did you mean 'b_age'"),
        ("r_item[i01,Intercept]", 0, "group effect"),
        ("sd_item__Intercept", -1, "density 0"),
        (None, 0, "use compare"),
    ],
)
def test_impossible_bayes_factors_are_explained(name, value, message):
    model = model_of(AGE, "prior(flat)")
    with pytest.raises(irt.ResultError, match=message):
        irt.bayes_factor(made_up(model, vector_of(model, "b_age"), stats.norm()), name, value)


@pytest.mark.parametrize(
    "name", sorted({*DISTRIBUTIONS} - {"flat", "constant", "lkj", "dirichlet"})
)
def test_every_prior_has_stan_s_density_within_its_bounds(name):
    stanli = pytest.importorskip("stanli")
    arguments = ", ".join(["0.15", "1.5", "2.5"][: len(DISTRIBUTIONS[name].arguments)])
    model = model_of(AGE, f"prior({name}({arguments}), lb = 0.2, ub = 0.9)")
    prior = Marginal(model.lowered.model, vector_of(model, "b_age"), 0)
    assert integrate.quad(prior.density, 0.2, 0.9)[0] == pytest.approx(1)
    stan = stanli.Model(stan_code=f"parameters {{ real x; }} model {{ x ~ {name}({arguments}); }}")
    high, low = (stan.log_prob_grad(np.array([x]))[0] for x in (0.7, 0.3))
    assert np.log(prior.density(0.7) / prior.density(0.3)) == pytest.approx(high - low)


def test_correlations_have_the_lkj_prior():
    model = model_of("y ~ (0 + item | person)", "prior(lkj(3), class = cor)").lowered.model
    (block,) = model.blocks
    # Each correlation among K variables has the variance 1 / (2 eta + K - 1).
    prior = prior_of(model, model.names(block.cor)[0])
    assert integrate.quad(lambda x: x * x * prior.density(x), -1, 1)[0] == pytest.approx(1 / 9)
    neutral = neutral_draws(model)
    correlated = {**neutral, block.cor: np.array([[0.6, 0, 0, 0, 0, 0]])}
    change = log_prior(model, correlated) - log_prior(model, neutral)
    assert change == pytest.approx(2 * np.log(1 - 0.36), abs=1e-6)


def test_intercepts_and_thresholds_have_the_priors_that_follow():
    stated = ("prior(normal(0, 1), class = Intercept)", "prior(normal(0, 0.1))")
    model = model_of(AGE, *stated)
    spread = np.hypot(1, 0.1 * model.data["age"].mean())
    assert prior_of(model.lowered.model, "b_Intercept").std() == pytest.approx(spread, rel=0.02)
    ordinal = model_of("y ~ (1 | person)", stated[0], family="cumulative").lowered.model
    # The mean of the largest of three standard normal values.
    assert prior_of(ordinal, "b_Intercept[3]").mean() == pytest.approx(1.5 / np.pi**0.5, abs=0.02)


def test_sensitivity_finds_a_prior_that_fights_the_data():
    priors = [irt.prior("normal(1, 0.05)", coef="age"), irt.prior("normal(0, 0.01)", coef="sexm")]
    fit = irt.fit(f"{AGE} + sex", simulated.binary(slopes=0), priors=priors, seed=1, progress=False)
    table = irt.sensitivity(fit)
    assert table.loc["b_age", "diagnosis"] == "conflict"
    assert table.loc["b_sexm", "prior"] > table.loc["b_sexm", "likelihood"]


def test_default_priors_leave_the_persons_spread_to_the_data(rasch_fit):
    row = irt.sensitivity(rasch_fit, "sd_person__Intercept").iloc[0]
    assert row["prior"] < 0.02 and row["likelihood"] > 0.05 and row["diagnosis"] == ""
