"""Posteriors with separate modes."""

import numpy as np
import pandas as pd
import pytest
import simulated

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtformula.DataWarning")


def fit_square_root(prior_mean, seed):
    """The likelihood peaks equally at a = 2 and a = -2."""
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(4, 1, 100)})
    formula = f"y ~ a^2; a ~ 1; sigma = 1; gaussian(); prior(normal({prior_mean}, 0.2), nlpar = a)"
    return irt.fit(formula, data, seed=seed, chains=8, draws=300, progress=False)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_modes_of_equal_mass_are_reported_as_not_converged(seed):
    with pytest.warns(irt.ConvergenceWarning, match="another mode.*'b_a_Intercept'"):
        assert not fit_square_root(0, seed).converged


@pytest.mark.parametrize("prior_mean", [-0.15, 0.15])
def test_the_prior_counts_towards_the_dominant_mode(prior_mean):
    fit = fit_square_root(prior_mean, seed=1)
    assert fit.converged and "dominant mode" in fit.explain()
    assert fit.values["b_a"].mean() == pytest.approx(2 * np.sign(prior_mean), abs=0.1)


def test_a_unimodal_fit_mentions_no_mode(two_pl_fit, two_trait_fit):
    assert "another mode" not in two_pl_fit.explain() + two_trait_fit.explain()


@pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning")
def test_every_seed_samples_the_dominant_mode_of_unreversed_ratings(shared):
    """In the other mode the negatively worded items carry the trait."""
    wide, negative = pd.read_csv(shared / "data" / "rse_961.csv"), ["q3", "q5", "q8", "q9", "q10"]
    wide[negative] = 3 - wide[negative]
    binary = wide.iloc[:, :11].set_index("person").ge(2).astype(int).reset_index()
    long = irt.compose(binary, "q1:q10").rename(columns={"response": "y"})
    model = irt.Model(simulated.TWO_PL, long)
    fits = [model.fit(seed=seed, draws=30, progress=False) for seed in range(1, 6)]
    assert {irt.items(fit)["a"].idxmax() for fit in fits} == {"q10"}
    assert any("log likelihood is 4" in fit.explain() for fit in fits)
