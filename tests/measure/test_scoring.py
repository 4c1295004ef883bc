import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import irtformula as irt
from irtformula.measure import responses as reading

ITEMS = pd.DataFrame(
    {"item": list("edcba"), "a": [0.8, 1, 1.5, 2, 1.2], "b": [-1, 0, 1, 0.5, -0.3]}
)
BANK = irt.from_items(ITEMS)
LONG = irt.simulate(BANK, persons=["p10", "p2", "p1", "p7"], seed=3).drop(columns="theta")
WIDE = LONG.pivot(index="person", columns="item", values="response").loc[LONG["person"].unique()]
NODES = np.linspace(-9, 9, 18_001)


def test_long_wide_and_renamed_tables_give_one_result_in_their_own_order():
    scores = irt.score(BANK, LONG)
    assert list(scores.index) == ["p10", "p2", "p1", "p7"]
    renamed = LONG.set_axis(["id", "question", "right"], axis=1)
    for other in (
        irt.score(BANK, WIDE),
        irt.score(BANK, WIDE.astype(bool).reset_index().assign(town="Ulm")),
        irt.score(BANK, WIDE.astype("Int64")),
        irt.score(BANK, renamed, person="id", item="question", response="right"),
        irt.score(BANK, LONG.sample(frac=1, random_state=1)).loc[scores.index],
    ):
        pd.testing.assert_frame_equal(other, scores)


def test_batches_do_not_change_scores(monkeypatch):
    data = irt.simulate(BANK, persons=30, seed=1).sample(frac=0.8, random_state=1)
    whole = irt.score(BANK, data)
    monkeypatch.setattr(reading, "_BATCH_ROWS", 25)
    pd.testing.assert_frame_equal(irt.score(BANK, data), whole, atol=2e-3)


def test_a_perfect_score_has_exact_bounds_and_no_finite_maximum():
    perfect = pd.DataFrame({"person": ["top", "bottom"], "e": [1, 0], "c": [1, 0], "b": [1, 0]})
    own = ITEMS.set_index("item").loc[["e", "c", "b"]]
    chances = expit(own["a"].to_numpy() * (NODES[:, None] - own["b"].to_numpy()))
    below = np.cumsum(chances.prod(axis=1) * stats.norm.pdf(NODES))
    ends = np.interp([0.025, 0.975], below / below[-1], NODES)
    found = irt.score(BANK, perfect).loc["top", ["theta_lower", "theta_upper"]]
    assert_allclose(found, ends, atol=0.005)
    assert np.isfinite(irt.score(BANK, perfect, "wle")).all(axis=None)
    with pytest.warns(irt.DataWarning, match="'top', 'bottom'"):
        assert list(irt.score(BANK, perfect, "ml")["theta"]) == [np.inf, -np.inf]


def test_missing_responses_are_skipped_and_an_empty_row_gets_the_prior():
    gaps = WIDE.astype(float)
    gaps.loc["p2"], gaps.loc["p1", ["a", "b"]] = np.nan, np.nan
    with pytest.warns(irt.DataWarning, match="'p2' have no responses"):
        scores = irt.score(BANK, gaps)
    assert list(scores["responses"]) == [5, 0, 3, 5]
    assert_allclose(scores.loc["p2"][:4], [0, 1, -1.96, 1.96], atol=1e-3)
    alone = irt.score(BANK, WIDE.loc[["p1"], ["c", "d", "e"]])
    assert_allclose(scores.loc["p1"], alone.loc["p1"], atol=2e-3)


@pytest.mark.parametrize(
    ("responses", "cause"),
    [
        (LONG.replace({"item": {"a": "zebra"}}), "items 'zebra'"),
        (WIDE.rename(columns={"a": "A"}), "items 'A'.*Did you mean 'a'"),
        (LONG.assign(response=LONG["response"] + 1), "outside the categories"),
        (LONG.drop(columns="response"), "no column 'response'"),
        (LONG.set_axis(["x", "y", "z"], axis=1), "person=, item= and response="),
        (pd.concat([WIDE, WIDE]), "several rows"),
        (LONG.assign(person=None), "no 'person'"),
        (LONG[:0], "No row"),
        (None, "holds no responses"),
    ],
)
def test_bad_responses_are_explained(responses, cause):
    with pytest.raises(irt.Error, match=cause):
        irt.score(BANK, responses)


def test_covariates_come_from_the_responses_or_from_person_data():
    data = made_up.table()
    fit = made_up.fit("y ~ age + length + (1 | item) + (1 | person)", data)
    bare, people = data[["person", "item", "y"]], data[["person", "age"]].drop_duplicates()[::-1]
    pd.testing.assert_frame_equal(irt.score(fit, bare, person_data=people), irt.score(fit))
    with pytest.raises(irt.DataError, match="uses 'age'"):
        irt.score(fit, bare)
    with pytest.raises(irt.DataError, match="one value for each person"):
        irt.score(fit, data.assign(age=range(len(data))))
    with pytest.warns(irt.DataWarning, match="6 responses were left out for lack of 'age'"):
        assert irt.score(fit, bare, person_data=people[1:])["theta"].isna().sum() == 1


def test_an_unseen_group_outside_theta_is_refused():
    data = made_up.table().assign(rater=lambda x: "r" + x["grade"].astype(str))
    fit = made_up.fit("y ~ (1 | rater) + (1 | item) + (1 | person)", data)
    with pytest.raises(irt.DataError, match=r"'rater' has levels.*'r9'"):
        irt.score(fit, data.assign(rater="r9"))


def test_scores_agree_with_the_fitted_persons_and_cover_new_ones(two_pl_fit):
    fitted, scored = irt.persons(two_pl_fit), irt.score(two_pl_fit)
    assert_allclose(scored[["theta", "theta_sd"]], fitted[["theta", "theta_sd"]], atol=0.06)
    truth = simulated.binary().groupby("item")[["a", "b"]].first()
    new = irt.simulate(irt.from_items(truth), persons=4_000, seed=5)
    scores, theta = irt.score(two_pl_fit, new, prob=0.9), new.groupby("person")["theta"].first()
    covered = theta.between(scores["theta_lower"], scores["theta_upper"])
    assert covered.mean() == pytest.approx(0.9, abs=0.015)


def test_easy_and_hard_forms_give_different_raw_scores_and_one_ability():
    items = pd.DataFrame({"item": range(61), "a": 1, "b": -np.linspace(-3, 3, 61)})
    bank = irt.from_items(items)
    hard, easy = (
        irt.simulate(bank, theta=0, persons=1_000, items=x, seed=1)
        for x in (range(30), range(31, 61))
    )
    assert 30 * (easy["response"].mean() - hard["response"].mean()) > 15
    means = [irt.score(bank, form)["theta"].mean() for form in (easy, hard)]
    assert_allclose(means, 0, atol=0.08)


def test_a_raw_score_is_sufficient_for_partial_credit_items():
    table = pd.DataFrame({"item": list("abc"), "a": 1.3, "b1": [-1, 0, 1], "b2": [0.5, -1, None]})
    bank = irt.from_items(table, "acat", categories=[1, 2, 3])
    data = irt.simulate(bank, persons=5_000, seed=1)
    raw, conversion = data.groupby("person")["response"].sum(), irt.score_table(bank)
    assert list(conversion.index) == list(range(3, 9))
    assert_allclose(conversion.loc[raw].iloc[:, :4], irt.score(bank, data).iloc[:, :4], atol=0.005)
    assert_allclose(conversion["share"], raw.value_counts(normalize=True).sort_index(), atol=0.02)


def test_reliability_of_normal_responses_is_spearman_and_browns():
    model = made_up.model("time ~ 1 + (1 | item) + (1 | person)", family="gaussian")
    truth = irt.from_parameters(model, {"sd_person__Intercept": 0.5, "sigma": 1}, seed=1)
    found = irt.reliability(irt.item_bank(truth))["reliability"]
    exact = 6 * 0.25 / (6 * 0.25 + 1)
    assert found["marginal"] == pytest.approx(exact)
    assert found["eap"] == pytest.approx(exact, abs=0.01)


def test_a_maximum_likelihood_fit_scores_its_persons_and_claims_no_item_certainty():
    formula = "response ~ 0 + item + (1 | person)"
    fit = irt.Model(formula, irt.datasets.lsat()).maximize()
    items = irt.items(fit)
    assert np.allclose(items["a_sd"], fit.summary().loc["sd_person__Intercept", "sd"])
    expected = irt.score(irt.from_items(items), irt.datasets.lsat())
    assert_allclose(irt.persons(fit), expected.drop(columns="responses"), atol=1e-3)
