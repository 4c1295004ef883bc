"""Each function against plain computations, on formulas of every shape."""

import functools

import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up
from numpy.polynomial.hermite_e import hermegauss
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import irtformula as irt
from irtformula.measure.abilities import theta_draws
from irtformula.measure.responses import bind_responses
from irtformula.numeric.latents import find_latents
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.responses import log_likelihood
from irtformula.numeric.trait import by_level

BASE = "(1 | item) + (1 | person)"
FORMULAS = {
    "2pl": simulated.TWO_PL,
    "3pl": f"y ~ 0.2 + 0.8 * inv_logit(2 * e); e ~ 1 + {BASE}; family(bernoulli, link=identity)",
    "regression": f"y ~ scale(height) + sex + poly(age, 2) + length + (1 | school) + {BASE}",
    "monotonic": f"y ~ mo(age) + {BASE}; family(bernoulli, link = probit)",
    "subtracted": "y ~ t - b; t ~ 0 + (1 | person); b ~ 1 + sex + (1 | item)",
    "outside": simulated.TWO_PL.replace("beta ~ 1 +", "beta ~ 1 + scale(height) + position +"),
    "dif": "y ~ sex + (1 + sex | item) + (1 | gr(person, by = sex))",
    "group dif": f"y ~ {BASE} + (1 | item:sex)",
    "unfolding": f"y ~ k - square(t); t ~ 1 + {BASE}; k ~ 1",
    "graded": "grade | thres(gr = item) ~ sex + (1|person); disc ~ (1|item); family(cumulative)",
    "steps": f"grade ~ cs(sex) + {BASE}; family(acat)",
    "stepwise person": "grade ~ (1 | item) + (cs(1) | person); family(sratio)",
    "nominal": f"grade ~ {BASE}; family(categorical)",
    "binomial": f"y | trials(tries) ~ {BASE}; family(binomial)",
    "gaussian": f"time ~ sex + {BASE}; sigma ~ (1 | item); family(gaussian)",
    "lognormal": f"time ~ {BASE}; family(lognormal)",
    "exgaussian": f"time ~ {BASE}; family(exgaussian)",
    "two traits": "y ~ domain * sex + (1 | item) + (0 + domain | person) + (0 + domain | school)",
    "growth": "y ~ position * sex + (1 | item) + (1 + position | person)",
    "within items": "y ~ b + s + loads * t; b ~ (1 | item); s + t ~ 0 + (1 |p| person)",
    "bifactor": f"y ~ sex + {BASE} + (0 + testlet || person)",
    "testlets": f"y ~ {BASE} + (1 | person:testlet)",
    "nested": "y ~ (1 | item) + (1 | school/person)",
}
every_formula = pytest.mark.parametrize("name", FORMULAS)
DATA = made_up.table(persons=16).sample(frac=0.9, random_state=0)


@functools.cache
def fit_of(name):
    return made_up.fit(FORMULAS[name], DATA, draws=2)


def by_brute_force(fit, label):
    """One person's log likelihood and the moments of theta, on a plain grid over all effects."""
    model, latents = fit.ir, find_latents(fit.ir)
    rows = np.flatnonzero(DATA["person"] == label)
    frame = fit.lowered.frame.take(rows)
    places = [
        (block, level)
        for block in (*latents.own, *latents.inner)
        for level in np.unique(frame.codes[block.factor])
    ]
    size = sum(len(block.coefficients) for block, _ in places)
    if size == 1:
        nodes = np.linspace(-8, 8, 801)
        weights = stats.norm.pdf(nodes)
    else:
        nodes, weights = hermegauss({2: 50, 3: 24, 4: 12}[size])
    index = np.indices([len(nodes)] * size).reshape(size, -1).T
    log_weights = np.log(weights / weights.sum())[index].sum(axis=1)
    values, start = {x: np.repeat(y, len(index), axis=0) for x, y in fit.values.items()}, 0
    for block, level in places:
        group = by_level(model, fit.lowered.frame, block)[level]
        root = covariance_roots(block, fit.values)[0, group]
        values[block.name][:, level] = nodes[index[:, start : start + len(root)]] @ root.T
        start += len(root)
    joint = log_likelihood(model, frame, values).sum(axis=1) + log_weights
    theta = theta_draws(fit, values)[:, list(DATA["person"].unique()).index(label)]
    shares = np.exp(joint - logsumexp(joint))
    return logsumexp(joint), shares @ theta, shares @ theta**2


@every_formula
def test_scores_and_person_likelihoods_match_brute_force(name):
    fit, label = fit_of(name), "p003"
    parts = [by_brute_force(made_up.one_draw(fit, k), label) for k in range(2)]
    integrals, first, second = map(np.array, zip(*parts, strict=True))
    assert_allclose(fit.log_lik("person").sel(person=label)[0], integrals, atol=0.005)
    scores = irt.score(fit, DATA).loc[label]
    names = [x for x in scores.index if f"{x}_sd" in scores]
    mean = first.mean(axis=0)
    assert_allclose(scores[names], mean, atol=0.005)
    sd = np.sqrt(second.mean(axis=0) - mean**2)
    assert_allclose(scores[[f"{x}_sd" for x in names]], sd, atol=0.005)


@pytest.mark.parametrize("name", [x for x in FORMULAS if x != "testlets"])
def test_the_curves_at_the_fitted_thetas_are_the_model(name):
    fit = fit_of(name)
    for responses in (None, DATA):
        function = bind_responses(fit, responses).function
        found = function.log_likelihood(theta_draws(fit), fit.values)
        assert_allclose(found, fit.log_lik()[0], atol=1e-10)


@every_formula
def test_a_saved_bank_measures_as_its_fit_does(name, tmp_path):
    fit = fit_of(name)
    irt.item_bank(fit).save(tmp_path / "bank.nc")
    bank = irt.load(tmp_path / "bank.nc")
    strangers = DATA.assign(school="elsewhere")
    pd.testing.assert_frame_equal(irt.score(bank, strangers), irt.score(fit, strangers))
    theta = np.full((1, len(irt.persons(fit).columns) // 4), 0.7)
    pd.testing.assert_frame_equal(irt.curves(bank, theta), irt.curves(fit, theta))
    simulation = irt.simulate(bank, persons=5, seed=1)
    assert len(irt.score(bank, simulation)) == 5


@pytest.mark.parametrize("name", ["2pl", "3pl", "graded", "unfolding", "binomial", "exgaussian"])
def test_information_is_the_variance_of_the_score(name):
    fit = made_up.one_draw(fit_of(name))
    data = irt.simulate(fit, theta=0.5, persons=6_000, seed=1)
    function = bind_responses(fit, data).function
    up, down = (function.log_likelihood(np.full((1, 1, 1), x), fit.values) for x in (0.501, 0.499))
    squares = np.square(np.bincount(function.person, (up - down)[0] / 0.002))
    found = irt.information(fit, 0.5)["information"].item()
    assert abs(found - squares.mean()) < 4 * stats.sem(squares)
    assert_allclose(irt.information(fit, 0.5, by="item")["information"].sum(), found)


@pytest.mark.parametrize("name", ["2pl", "regression", "subtracted", "two traits", "bifactor"])
def test_plausible_values_follow_the_posterior(name):
    fit, few = made_up.one_draw(fit_of(name)), DATA[DATA["person"] < "p004"]
    scores = irt.score(fit, few, prob=0.8)
    values = irt.plausible_values(fit, few, n=3_000, seed=1)
    for trait in values.columns[2:]:
        by_person = values.groupby("person")[trait]
        sd = scores[f"{trait}_sd"]
        assert ((by_person.mean() - scores[trait]).abs() / sd).max() < 0.07
        assert (by_person.std() / sd - 1).abs().max() < 0.05
        assert ((by_person.quantile(0.9) - scores[f"{trait}_upper"]).abs() / sd).max() < 0.12


@pytest.mark.parametrize("name", ["regression", "subtracted", "dif", "two traits", "testlets"])
def test_intervals_cover_new_persons_from_new_schools(name):
    bank = irt.item_bank(made_up.one_draw(fit_of(name)))
    people = made_up.table(persons=2_000, items=1, seed=3)[["person", "age", "sex", "height"]]
    data = irt.simulate(bank, persons=people, seed=2)
    scores, truth = irt.score(bank, data, prob=0.9), data.groupby("person", sort=False).first()
    for trait in (x for x in scores if f"{x}_sd" in scores):
        covered = truth[trait].between(scores[f"{trait}_lower"], scores[f"{trait}_upper"])
        assert covered.mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("name", ["3pl", "subtracted", "outside", "dif", "graded", "gaussian"])
@pytest.mark.filterwarnings("ignore:The likelihood has no finite maximum")
def test_point_estimates_are_the_peaks(name):
    fit = made_up.one_draw(fit_of(name))
    function, nodes = bind_responses(fit).function, np.linspace(-12, 12, 4_801)
    rows = function.log_likelihood(nodes[:, None, None, None], fit.values)[:, 0]
    likelihood = rows @ (function.person[:, None] == np.arange(16))
    means, sds = (x(fit.values)[0, :, 0] for x in (function.people.means, function.people.sds))
    posterior = likelihood + stats.norm.logpdf(nodes[:, None], means, sds)
    assert_allclose(irt.score(fit, method="map")["theta"], nodes[posterior.argmax(0)], atol=0.003)
    found = irt.score(fit, method="ml")["theta"]
    finite = np.isfinite(found).to_numpy()
    assert_allclose(found[finite], nodes[likelihood.argmax(0)][finite], atol=0.003)
    assert_allclose(likelihood[[0, -1]].max(0)[~finite], likelihood.max(0)[~finite], atol=1e-6)


def test_traits_with_their_own_items_have_weighted_estimates():
    fit = made_up.one_draw(fit_of("two traits"))
    items, scores = irt.items(fit), irt.score(fit, method="wle")
    own = items[items["a_domainwords"] > 0]
    table = pd.DataFrame({"a": own["a_domainwords"], "intercept": own["intercept"]})
    alone = irt.score(
        irt.from_items(table), DATA[DATA["item"].isin(own.index)], "wle", response="y"
    )
    assert_allclose(scores["theta_domainwords"][alone.index], alone["theta"], atol=1e-5)
    with pytest.raises(irt.ResultError, match="one effect of the person"):
        irt.score(fit_of("bifactor"), method="wle")


def test_the_mode_of_a_normal_posterior_is_its_mean():
    fit = made_up.fit("time ~ sex + (1 | item) + (1 + position | person)", DATA, "gaussian", 1)
    pd.testing.assert_frame_equal(irt.score(fit, method="map"), irt.score(fit), atol=1e-4)


def test_many_correlated_traits_match_the_normal_closed_form():
    data = made_up.table(persons=10, items=12)
    fit = made_up.fit("time ~ 1 + (0 + testlet | person)", data, "gaussian", draws=1)
    root = covariance_roots(fit.ir.blocks[0], fit.values)[0, 0]
    loadings = np.repeat(root, 2, axis=0)
    covariance = loadings @ loadings.T + fit.values["sigma"].item() ** 2 * np.eye(12)
    residuals = data["time"].to_numpy().reshape(10, 12) - fit.draws()["b_Intercept"].item()
    exact = stats.multivariate_normal(cov=covariance).logpdf(residuals)
    assert_allclose(fit.log_lik("person")[0, 0], exact, atol=0.005)
