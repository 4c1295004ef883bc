"""Person weights in the checks and comparisons."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtformula as irt
from irtformula.checks.importance import leave_one_out

RASCH = "response ~ 0 + item + (1 | person)"


def simulate_stratified_sample(person_count=1500, seed=2):
    """Return wide Rasch responses in which persons above the mean are oversampled 4 to 1."""
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=person_count)
    theta = theta[rng.random(person_count) < np.where(theta > 0, 0.8, 0.2)]
    logits = theta[:, None] - np.linspace(-1, 1, 6)
    wide = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape))).add_prefix("q")
    return wide.assign(w=np.where(theta > 0, 1, 4))


def repeat_persons(wide):
    return wide.loc[wide.index.repeat(wide["w"])].drop(columns="w").reset_index(drop=True)


@pytest.fixture(scope="module")
def wide():
    return simulate_stratified_sample()


@pytest.fixture(scope="module")
def weighted_fit(wide):
    return irt.Model(RASCH, irt.compose(wide, "q0:q5"), person_weights="w").maximize()


@pytest.fixture(scope="module")
def sampled_fit():
    long = irt.compose(simulate_stratified_sample(200), "q0:q5")
    return irt.fit(RASCH, long, person_weights="w", seed=1, draws=500, progress=False)


def test_classical_statistics_equal_those_of_repeated_persons(wide):
    repeated, options = repeat_persons(wide), {"person_weights": "w"}
    for function, columns in [
        (irt.item_statistics, ["mean", "item_rest", "alpha_if_deleted", "share_1"]),
        (irt.score_distribution, ["share", "cumulative"]),
        (irt.mokken, ["h"]),
    ]:
        actual, expected = function(wide, **options), function(repeated)
        np.testing.assert_allclose(actual[columns], expected[columns], atol=1e-9)
        assert actual.attrs == pytest.approx(expected.attrs)
    actual, expected = irt.dimensionality(wide, **options), irt.dimensionality(repeated)
    np.testing.assert_allclose(actual.correlations, expected.correlations, atol=1e-4)


def test_a_weight_of_zero_removes_a_person(wide):
    is_kept = wide.index % 3 > 0
    long = irt.compose(wide.assign(w=7.0 * is_kept), "q0:q5")
    for function in (irt.item_statistics, irt.mokken, irt.rest_score_groups):
        actual, expected = function(long, person_weights="w"), function(wide.loc[is_kept, :"q5"])
        pd.testing.assert_frame_equal(actual, expected)


def test_the_weighted_factor_test_has_the_mean_of_a_chi_square():
    statistics = [
        irt.dimensionality(
            simulate_stratified_sample(seed=seed), person_weights="w", replicates=10
        ).chi_square_scaled
        for seed in range(25)
    ]
    # The mean of 25 values on 9 df has a standard error of 0.85.
    assert np.mean(statistics) == pytest.approx(9, abs=2.5)


def test_fit_statistics_equal_those_of_repeated_persons(wide, weighted_fit):
    repeated = irt.Model(RASCH, irt.compose(repeat_persons(wide), "q0:q5")).maximize()
    for function, columns in [
        (irt.item_fit, ["infit", "outfit"]),
        (irt.local_dependence, ["q3", "odds_ratio"]),
        (irt.global_fit, ["value"]),
    ]:
        actual, expected = (function(fit, replicates=20) for fit in (weighted_fit, repeated))
        np.testing.assert_allclose(actual[columns], expected[columns], atol=2e-3)


def test_the_population_model_fits_the_weighted_sample(wide, weighted_fit):
    means = irt.predictive_check(weighted_fit, by="item", replicates=99)
    np.testing.assert_allclose(means["observed"], repeat_persons(wide).mean())
    assert not means["flagged"].any()
    assert irt.predictive_check(weighted_fit, replicates=99).attrs["p"] > 0.05
    unweighted = wide.drop(columns="w")
    assert irt.predictive_check(weighted_fit, unweighted, replicates=99).attrs["p"] < 0.05
    groups = irt.score_groups(weighted_fit, replicates=20)
    assert set(groups.groupby("item", observed=True)["n"].sum()) == {len(wide)}


def test_other_responses_bring_their_weights(wide, weighted_fit):
    for responses in (wide, irt.compose(wide, "q0:q5").sample(frac=1, random_state=0)):
        means = irt.predictive_check(weighted_fit, responses, by="item", replicates=20)
        np.testing.assert_allclose(means["observed"], repeat_persons(wide).mean())


def test_weighted_leave_one_out_matches_the_closed_form():
    """Unit-variance normal data with a flat prior, whose pseudo-posterior is normal."""
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=20), rng.uniform(0.2, 2.5, 20)
    total = weights.sum()
    draws = weights @ y / total + special.ndtri(np.arange(0.5, 4000) / 4000) / np.sqrt(total)
    log_lik = -0.5 * (np.square(y[:, None] - draws) + np.log(2 * np.pi))
    means, variances = (weights @ y - weights * y) / (total - weights), 1 + 1 / (total - weights)
    expected = -0.5 * (np.square(y - means) / variances + np.log(2 * np.pi * variances))
    np.testing.assert_allclose(leave_one_out(log_lik, weights)[0], expected, atol=0.01)


@pytest.mark.filterwarnings(
    "ignore:The log likelihood has", "ignore::irtformula.ConvergenceWarning"
)
def test_cross_validation_is_weighted_by_person(sampled_fit):
    result, weights = irt.loo(sampled_fit), sampled_fit.lowered.person_weights
    log_lik = sampled_fit.log_lik(by="person")
    means, variances = (x(["chain", "draw"]).to_series() for x in (log_lik.mean, log_lik.var))
    assert result.by == "person"
    # The second-order expansion of each person's leave-one-out density.
    expected = weights @ (means + (0.5 - weights) * variances)
    assert result.elpd == pytest.approx(expected, abs=1)
    assert irt.waic(sampled_fit).elpd == pytest.approx(result.elpd, abs=0.5)
    folds = irt.kfold(sampled_fit, k=3, chains=2, draws=200, cores=1, progress=False)
    assert np.corrcoef(folds.elpd_i, result.elpd_i)[0, 1] > 0.95
    assert irt.compare({"a": sampled_fit, "b": result})["dse"].max() == pytest.approx(0)
    assert irt.sensitivity(sampled_fit)["likelihood"].min() > 0


def test_what_weights_make_meaningless_is_refused(wide, weighted_fit, sampled_fit):
    with pytest.raises(irt.ResultError, match="by='person'"):
        irt.loo(sampled_fit, by="response")
    with pytest.raises(irt.ResultError, match="pseudo-likelihood"):
        irt.bayes_factor(sampled_fit, "b_itemq0")
    unweighted = irt.Model(RASCH, irt.compose(wide, "q0:q5")).maximize()
    with pytest.raises(irt.ResultError, match="different person weights"):
        irt.compare({"weighted": weighted_fit, "unweighted": unweighted})


def test_arguments_that_cannot_apply_are_refused(sampled_fit):
    result = irt.loo(sampled_fit)
    for call, message in [
        (lambda: irt.reloo(sampled_fit, result, by="response"), "contradicts"),
        (lambda: irt.reloo(sampled_fit, result, chain=2), "Did you mean 'chains'"),
        (lambda: irt.kfold(sampled_fit, prior_only=True), "no argument 'prior_only'"),
        (lambda: irt.compare({"a": result}, draws=100), "apply to fits"),
        (lambda: irt.compare({"a": sampled_fit}, method="waic", reloo=True), "not to WAIC"),
        (lambda: irt.sensitivity(sampled_fit, threshold=-1), "positive"),
    ]:
        with pytest.raises(irt.Error, match=message):
            call()
