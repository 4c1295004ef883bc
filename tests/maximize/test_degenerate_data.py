"""Data that leave a parameter in a limit, and designs that cannot identify a model."""

import warnings

import numpy as np
import pandas as pd
import pytest

import irtformula as irt

RASCH = "response ~ 0 + item + (1 | person)"
ABILITY = "theta ~ 0 + (1 | person); b + loga ~ 0 + item"
INTERCEPT_FORM = f"response ~ b + exp(loga) * theta; {ABILITY}"
DIFFICULTY_FORM = f"response ~ exp(loga) * (theta - b); {ABILITY}"
THREE_PL = (
    "response ~ inv_logit(g) + (1 - inv_logit(g)) * inv_logit(b + exp(loga) * theta);"
    f"{ABILITY}; g ~ 0 + item; family(bernoulli, link = identity)"
)
COMMON_SLOPE = "response | thres(gr = item) ~ 1 + (1 | person)"
FREE_SLOPES = f"{COMMON_SLOPE}; disc ~ 0 + item"

pytestmark = pytest.mark.filterwarnings(
    "ignore::irtformula.DataWarning",
    "error::irtformula.ConvergenceWarning",
    "error::RuntimeWarning",
)


def simulate_responses(person_count, item_count, thresholds=(0.0,)):
    rng = np.random.default_rng(1)
    latent = 1.4 * rng.normal(size=(person_count, 1)) - np.linspace(-1, 1, item_count)
    latent += rng.logistic(size=latent.shape)
    return pd.DataFrame(np.searchsorted(thresholds, latent)).add_prefix("q")


def maximize_wide(formula, wide, *arguments, **options):
    return irt.Model(formula, irt.compose(wide, list(wide)), *arguments, **options).maximize()


def assert_equal_scores(actual, expected, methods=("eap", "ml", "wle")):
    for method in methods:
        scores = (irt.score(fit, method=method)["theta"] for fit in (actual, expected))
        np.testing.assert_allclose(*scores, atol=2e-3)


@pytest.mark.parametrize(
    ("formula", "person_count", "item_count"),
    [
        (RASCH, 15, 20),
        ("response ~ item + (1 | person)", 15, 20),
        (INTERCEPT_FORM, 200, 5),
        (DIFFICULTY_FORM, 200, 5),
    ],
)
def test_constant_items_have_no_difficulty_and_change_nothing_else(
    formula, person_count, item_count
):
    wide = simulate_responses(person_count, item_count)
    wide = wide.loc[:, wide.nunique() > 1]
    expected = maximize_wide(formula, wide)
    actual = maximize_wide(formula, wide.assign(easy=1, hard=0)[["easy", "hard", *wide]])
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)
    items = irt.items(actual)
    assert items.loc[["easy", "hard"]].filter(like="b").isna().all(axis=None)
    np.testing.assert_allclose(items.loc[list(wide)], irt.items(expected), atol=2e-3)
    assert_equal_scores(actual, expected)


def test_a_later_failure_on_an_all_pass_item_lowers_the_score_moderately():
    wide = simulate_responses(200, 5).assign(easy=1)
    fit = maximize_wide(DIFFICULTY_FORM, wide)
    passed, failed = (irt.score(fit, wide.head(1).assign(easy=x))["theta"] for x in (1, 0))
    assert (passed - failed).between(0.05, 0.6).all()


@pytest.mark.parametrize(
    ("formula", "family", "log_likelihood", "threshold"),
    [
        (FREE_SLOPES, "cumulative", -1244.7802, 0.62287),
        (FREE_SLOPES, "acat", -1250.3951, 0.62062),
    ],
)
def test_unused_end_categories_agree_with_mirt(shared, formula, family, log_likelihood, threshold):
    """mirt 1.46 with 121 nodes and TOL = 1e-6, which drops the unused categories."""
    wide = pd.read_csv(shared / "data" / "rse_961.csv").iloc[:300, 1:6]
    wide = wide.assign(q1=wide["q1"].clip(lower=2), q2=wide["q2"].clip(1, 2))
    fit = maximize_wide(formula, wide, family)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)
    items = irt.items(fit)
    assert items.loc["q1", "b3"] == pytest.approx(threshold, abs=1e-3)
    is_missing = items.loc[["q1", "q2"], ["b1", "b2", "b3"]].isna().to_numpy().tolist()
    assert is_missing == [[True, True, False], [True, False, True]]


@pytest.mark.parametrize(
    ("formula", "family"), [(FREE_SLOPES, "cumulative"), (COMMON_SLOPE, "acat")]
)
def test_unused_low_categories_equal_a_shorter_scale(formula, family, tmp_path):
    wide = simulate_responses(150, 4, [-2, -0.7, 0.7, 2])
    wide["q0"] = wide["q0"].clip(lower=2)
    maximize_wide(formula, wide, family).save(tmp_path / "fit.nc")
    actual = irt.load(tmp_path / "fit.nc")
    expected = maximize_wide(formula, wide.assign(q0=wide["q0"] - 2), family)
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(
        irt.items(actual).loc["q0", ["a", "a_sd", "b3", "b3_sd", "b4", "b4_sd"]],
        irt.items(expected).loc["q0", ["a", "a_sd", "b1", "b1_sd", "b2", "b2_sd"]],
        atol=1e-3,
    )
    missing = actual.summary().loc[lambda table: table["mean"].isna()]
    assert missing.index.tolist() == ["b_Intercept[q0,1]", "b_Intercept[q0,2]"]
    assert_equal_scores(actual, expected)


@pytest.mark.parametrize(
    ("formula", "family", "thresholds"),
    [
        (INTERCEPT_FORM, "bernoulli", [0]),
        (DIFFICULTY_FORM, "bernoulli", [0]),
        (FREE_SLOPES, "cumulative", [-1, 1]),
    ],
)
def test_a_reversed_item_is_named_and_has_no_difficulty(formula, family, thresholds):
    wide = simulate_responses(200, 5, thresholds)
    wide["q1"] = len(thresholds) - wide["q1"]
    model = irt.Model(formula, irt.compose(wide, list(wide)), family)
    with pytest.warns(irt.DataWarning) as caught:
        fit = model.maximize()
    remedy = caught[-1].message.remedies[0]
    assert (remedy.parameter, remedy.value) == ("reverse", ["q1"])
    assert "'q1' run backwards" in repr(fit)
    item = irt.items(fit).loc["q1"]
    assert item["a"] < 1e-3 and item.filter(like="b").isna().all()
    assert fit.summary()["mean"].abs().max() < 10
    # With a slope of 0 the item is independent of the others.
    counts = wide["q1"].value_counts()
    others = maximize_wide(formula, wide.drop(columns="q1"), family)
    expected = others.log_likelihood + counts @ np.log(counts / len(wide))
    assert fit.log_likelihood == pytest.approx(expected, abs=2e-3)


def test_a_negative_signed_slope_is_an_estimate():
    wide = simulate_responses(200, 5).assign(q1=lambda table: 1 - table["q1"])
    formula = "response ~ b + a * theta; theta ~ 0 + (1 | person); a + b ~ 0 + item"
    model = irt.Model(
        formula, irt.compose(wide, list(wide)), priors=irt.prior("normal(1, 1)", nlpar="a")
    )
    with warnings.catch_warnings(action="error"):
        items = irt.items(model.maximize())
    assert items.loc["q1", "a_upper"] < 0 and items.notna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "item_count", "thresholds", "family", "excess"),
    [
        (INTERCEPT_FORM, 2, [0], None, 1),
        (DIFFICULTY_FORM, 2, [0], None, 1),
        (THREE_PL, 3, [0], None, 2),
        # Two normal ogives determine only the product of their loadings.
        (FREE_SLOPES, 2, [-1, 0, 1], "cumulative('probit')", 1),
    ],
)
def test_too_few_items_are_refused(formula, item_count, thresholds, family, excess):
    with pytest.raises(irt.ModelError, match=f"do not determine .* Remove {excess} of them"):
        maximize_wide(formula, simulate_responses(400, item_count, thresholds), family)


@pytest.mark.parametrize(
    ("formula", "items_per_person", "excess"), [(RASCH, 1, 1), (INTERCEPT_FORM, 2, 3)]
)
def test_booklets_that_are_too_short_are_refused(formula, items_per_person, excess):
    data = irt.compose(simulate_responses(600, 6), "q0:q5")
    booklet = data["item"].cat.codes // items_per_person
    data = data[booklet == data["person"] % (6 // items_per_person)]
    with pytest.raises(irt.ModelError, match=f"Remove {excess} of them"):
        irt.Model(formula, data).maximize()


def test_a_constant_item_does_not_identify_the_others():
    with pytest.raises(irt.ModelError, match=r"'easy' say nothing .* 'b_loga_itemq0'"):
        maximize_wide(INTERCEPT_FORM, simulate_responses(400, 2).assign(easy=1))


@pytest.mark.parametrize(("formula", "item_count"), [(RASCH, 2), (INTERCEPT_FORM, 3)])
def test_a_just_identified_model_is_accepted(formula, item_count):
    fit = maximize_wide(formula, simulate_responses(600, item_count))
    assert fit.summary()["sd"].notna().all()


def test_the_printed_fit_says_which_priors_were_not_used():
    prior = irt.prior("normal(0, 0.1)", coef="itemq1")
    fit = maximize_wide(RASCH, simulate_responses(50, 4), priors=prior)
    assert "your priors on 'b_itemq1' were not used" in repr(fit)
    assert "were not used" in fit._repr_html_()


def test_many_reversed_items_give_one_peak_in_both_forms(shared):
    wide = pd.read_csv(shared / "data" / "rse_961.csv").iloc[:, 1:11].ge(2).astype(int)
    negatively_worded = ["q3", "q5", "q8", "q9", "q10"]
    wide[negatively_worded] = 1 - wide[negatively_worded]
    first, second = (maximize_wide(x, wide) for x in (INTERCEPT_FORM, DIFFICULTY_FORM))
    assert first.log_likelihood == pytest.approx(second.log_likelihood, abs=0.01)
    assert irt.items(second)["b"].isna().sum() == 5
