"""Origins and units that constants set are kept by every table, bank and saved file."""

import numpy as np
import pandas as pd
import pytest
from measure import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import irtformula as irt

DATA = made_up.table()
ITEMS = list(DATA["item"].unique())
ANCHORS = pd.Series([-0.5, 0.25, 1.5], ITEMS[::2])
TWO_PL = "y ~ exp(loga) * (theta - b); loga + b ~ 0 + item; theta ~ 1 + (1 | person)"
RASCH = "y ~ theta - b; b ~ 0 + item; theta ~ 1 + (1 | person)"


def anchor_2pl(slope=1.2, difficulties=ANCHORS):
    slopes = pd.Series(np.log(slope), difficulties.index)
    return [irt.anchors(slopes, nlpar="loga"), irt.anchors(difficulties, nlpar="b")]


def get_prior_means(fit):
    """The mean theta of simulated persons is the reference person's, up to sampling error."""
    simulated = irt.simulate(made_up.one_draw(fit), persons=4_000, items=ITEMS[:1], seed=1)
    return simulated.filter(regex="^theta").agg(["mean", "std"])


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        (TWO_PL, anchor_2pl()),
        (TWO_PL, irt.anchors(ANCHORS, nlpar="b")),
        (TWO_PL.replace("1 + (1", "1 + age + sex + (1 | school) + (1"), anchor_2pl()),
        (TWO_PL.replace("1 + (1 | person)", "0 + sex + (1 | gr(person, by = sex))"), anchor_2pl()),
        (RASCH, irt.anchors(ANCHORS, nlpar="b")),
        ("y ~ 0 + item + (1 | person)", irt.anchors(-ANCHORS)),
        ("y ~ 0 + item + age + position + (1 | person)", irt.anchors(-ANCHORS)),
        ("y ~ 0 + item + one + (1 | person)", irt.anchors(-ANCHORS)),
        ("y ~ 1 + offset(-known) + (1 | person)", None),
        ("y ~ 1 + offset(-known) + (0 + is_new | item) + (1 | person)", None),
        ("y ~ theta - known - is_new * b; b ~ 1 + (1 | item); theta ~ 1 + (1 | person)", None),
        ("y ~ slope * (theta - known); theta ~ 1 + age + (1 | person)", None),
        (
            "y ~ 0.2 + 0.8 / (1 + exp(b - theta)); b ~ 0 + item; theta ~ 1 + (1 | person);"
            "family(bernoulli, link = identity)",
            irt.anchors(ANCHORS, nlpar="b"),
        ),
    ],
)
def test_anchored_difficulties_are_kept_in_every_draw(formula, priors, tmp_path):
    known = DATA["item"].map(ANCHORS).astype(float).fillna(0.7)
    data = DATA.assign(one=1.0, known=known, slope=1 + known.abs(), is_new=1.0 * (known == 0.7))
    fit = made_up.fit(formula, data, priors=priors)
    responses = data.drop(columns="school")
    expected = irt.score(fit, responses)["theta"]
    fit.save(tmp_path / "fit.nc")
    irt.item_bank(fit).save(tmp_path / "bank.nc")
    for source in (fit, irt.load(tmp_path / "fit.nc"), irt.load(tmp_path / "bank.nc")):
        table = irt.items(source).loc[ANCHORS.index]
        assert_allclose(table["b"], ANCHORS, atol=1e-9)
        assert_allclose(table["b_sd"], 0, atol=1e-9)
        assert irt.describe_theta_scale(source).startswith("Theta has the origin and the unit of")
        assert_allclose(irt.score(source, responses)["theta"], expected, atol=1e-3)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (500, 100), (200, 0.5)])
def test_scores_and_curves_equal_closed_forms_on_any_scale(origin, unit):
    a, b = np.linspace(0.8, 1.8, 6) / unit, origin + unit * np.linspace(-1, 2, 6)
    mean, sd = origin + 0.8 * unit, 1.4 * unit
    values = {f"b_loga_item{x}": y for x, y in zip(ITEMS, np.log(a), strict=True)}
    values |= {f"b_b_item{x}": y for x, y in zip(ITEMS, b, strict=True)}
    values |= {"b_theta_Intercept": mean, "sd_person__theta_Intercept": sd}
    priors = anchor_2pl(a[0], pd.Series(b, ITEMS)[:1])
    fit = irt.from_parameters(made_up.model(TWO_PL, priors=priors), values, seed=1)
    assert_allclose(irt.items(fit)[["a", "b"]].T, [a, b])

    nodes = mean + sd * np.linspace(-8, 8, 16_001)
    probabilities = expit(a * (nodes[:, None] - b))
    information = (a**2 * probabilities * (1 - probabilities)).sum(axis=1)
    assert_allclose(irt.information(fit, nodes[8_000])["information"], information[8_000], 1e-5)
    assert_allclose(irt.curves(fit, b[0], "item")["expected"][0], 0.5)

    responses = DATA["y"].to_numpy().reshape(-1, 6)
    log_likelihood = responses @ np.log(probabilities.T) + (1 - responses) @ np.log1p(
        -probabilities.T
    )
    log_posterior = log_likelihood + stats.norm.logpdf(nodes, mean, sd)
    expected = {
        "eap": np.exp(log_posterior) @ nodes / np.exp(log_posterior).sum(axis=1),
        "map": nodes[log_posterior.argmax(axis=1)],
        "wle": nodes[(log_likelihood + 0.5 * np.log(information)).argmax(axis=1)],
    }
    for method, theta in expected.items():
        assert_allclose(irt.score(fit, method=method)["theta"], theta, rtol=0, atol=2e-3 * unit)
    plausible = irt.plausible_values(fit, n=50, seed=1)["theta"]
    assert plausible.mean() == pytest.approx(expected["eap"].mean(), abs=0.06 * unit)
    assert_allclose(get_prior_means(fit)["theta"], [mean, sd], rtol=0, atol=0.08 * unit)
    table = irt.score_table(fit)
    assert table["theta"] @ table["share"] == pytest.approx(mean, abs=1e-4 * unit)


@pytest.mark.parametrize("family", ["cumulative", "acat"])
@pytest.mark.parametrize("slopes", ["", "; disc ~ 0 + item"])
def test_anchored_thresholds_are_kept(family, slopes):
    thresholds = {ITEMS[0]: [-1.0, 0.5, 2.0], ITEMS[3]: [-0.5, 0.0, 1.0]}
    formula = f"grade | thres(gr = item) ~ theta; theta ~ 1 + (1 | person){slopes}"
    fit = made_up.fit(formula, family=family, priors=irt.anchors(thresholds))
    table = irt.items(fit).loc[list(thresholds)]
    assert_allclose(table[["b1", "b2", "b3"]], list(thresholds.values()), atol=1e-9)


def test_anchored_intercepts_are_kept_under_free_slopes():
    formula = "y ~ exp(loga) * theta + d; loga + d ~ 0 + item; theta ~ 1 + (1 | person)"
    fit = made_up.fit(formula, priors=irt.anchors(ANCHORS, nlpar="d"))
    assert_allclose(irt.items(fit, "intercept").loc[ANCHORS.index, "intercept"], ANCHORS)


def test_anchored_slopes_set_only_the_unit():
    formula = TWO_PL.replace("theta ~ 1 +", "theta ~ 0 + age +")
    fit = made_up.fit(formula, priors=anchor_2pl()[0])
    assert_allclose(irt.items(fit).loc[ANCHORS.index, "a"], 1.2)
    sd = fit.draws()["sd_person__theta_Intercept"][0]
    assert_allclose(get_prior_means(fit)["theta"], [0, sd], atol=0.06)
    assert "has the unit of 3 anchor items" in irt.describe_theta_scale(fit)


def test_a_fixed_population_sets_the_scale():
    formula = f"""{TWO_PL}; prior(constant(100), coef = Intercept, nlpar = theta)
        prior(constant(15), class = sd, nlpar = theta)"""
    assert_allclose(get_prior_means(made_up.fit(formula))["theta"], [100, 15], atol=0.6)


def test_each_trait_keeps_its_own_scale():
    formula = "y ~ theta - b; b ~ 0 + item; theta ~ 0 + domain + (0 + domain | person)"
    domains = DATA.drop_duplicates("item").set_index("item")["domain"]
    words = pd.Series(0.75, domains.index[domains == "words"][:2])
    fit = made_up.fit(formula, priors=irt.anchors(words, nlpar="b"))
    assert_allclose(
        irt.items(fit).loc[words.index, ["a_domainwords", "intercept"]], [[1, -0.75]] * 2
    )
    moments, draw = get_prior_means(fit), fit.draws().iloc[0]
    expected = draw[["b_theta_domainwords", "sd_person__theta_domainwords"]]
    assert_allclose(moments["theta_domainwords"], expected, atol=0.06)
    assert_allclose(moments["theta_domainnumbers"], [0, 1], atol=0.06)
    assert "'domainnumbers' is standardised" in irt.describe_theta_scale(fit)


@pytest.mark.parametrize("intercept", [0, 1])
def test_anchors_hold_at_every_occasion(intercept):
    data = pd.concat([DATA.assign(wave="t1"), DATA.assign(wave="t2", y=1 - DATA["y"])])
    terms = f"{intercept} + wave + ({intercept} + wave | person)"
    formula = f"y ~ theta - b; b ~ 0 + item; theta ~ {terms}"
    fit = made_up.fit(formula, data, priors=irt.anchors(ANCHORS, nlpar="b"))
    for wave in ("t1", "t2"):
        assert_allclose(irt.items(fit, at={"wave": wave}).loc[ANCHORS.index, "intercept"], -ANCHORS)


def test_a_bifactor_model_counts_the_mean_once():
    formula = "y ~ theta - b; b ~ 0 + item; theta ~ 1 + (0 + testlet || person) + (1 | person)"
    fit = made_up.fit(formula, priors=irt.anchors(ANCHORS, nlpar="b"))
    assert_allclose(irt.items(fit).loc[ANCHORS.index, "intercept"], -ANCHORS)


@pytest.mark.parametrize(
    "keywords",
    [
        {"item_parameter_number": 2, "person_covariables_common": "age"},
        {"item_parameter_number": 3, "fixed_pseudo_guess": 0.2, "item_effects": "fixed"},
        {"unregular_dimensions": "loads", "add_common_dimension": True},
        {"item_parameter_number": 2, "item_covariables_intercept": "length"},
    ],
)
def test_structural_constants_of_keyword_models_are_no_anchors(keywords):
    fit = made_up.fit(irt.build_formula(response="y", **keywords))
    assert " is standardised" in irt.describe_theta_scale(fit)


@pytest.mark.parametrize(
    ("file", "items", "formula", "priors", "expected"),
    [
        (
            "spm_ls.csv",
            "i1:i12",
            RASCH.replace("y ~", "response ~"),
            irt.anchors({"i3": -1.2, "i7": -0.5, "i10": 1.5}, nlpar="b"),
            [1, -0.8616, -0.5574, 0.8304, -0.7779],
        ),
        (
            "spm_ls.csv",
            "i1:i12",
            TWO_PL.replace("y ~", "response ~"),
            [
                irt.anchors(np.log(pd.Series({"i3": 1.2, "i7": 1.1, "i10": 1.6})), nlpar="loga"),
                irt.anchors({"i3": -0.8, "i7": -0.3, "i10": 1.3}, nlpar="b"),
            ],
            [0.614, -1.2952, -0.3394, 0.8559, -0.4986],
        ),
        (
            "rse_961.csv",
            "q1:q6",
            "response | thres(gr = item) ~ theta; theta ~ 1 + (1 | person); disc ~ 0 + item;"
            "cumulative()",
            [
                irt.anchors(np.log(pd.Series({"q1": 2.2, "q5": 1.6})), dpar="disc"),
                irt.anchors({"q1": [-1.8, -0.5, 1.4], "q5": [-1, 0.5, 2]}),
            ],
            [2.2, -1.8, -0.2065, 0.8012, -0.3664],
        ),
    ],
)
def test_anchored_calibrations_agree_with_mirt(shared, file, items, formula, priors, expected):
    """mirt 1.46 with the same fixed parameters and a free mean and variance.

    The values are the first item's a and b, the first EAP, the mean EAP and the first WLE.
    """
    data = irt.compose(pd.read_csv(shared / "data" / file), items, keep=[])
    fit = irt.Model(formula, data, priors=priors).maximize()
    eap, wle = irt.persons(fit)["theta"], irt.score(fit, method="wle")["theta"]
    actual = [
        *irt.items(fit).filter(regex="^(a|b|b1)$").iloc[0],
        eap.iloc[0],
        eap.mean(),
        wle.iloc[0],
    ]
    assert_allclose(actual, expected, atol=5e-4)
