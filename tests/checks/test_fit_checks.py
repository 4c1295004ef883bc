"""Checks against replicated data."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated
from numpy.testing import assert_allclose
from scipy.special import expit

import irtformula as irt
from irtformula.checks import significance
from irtformula.checks.observed import observe
from irtformula.checks.panel import Panel
from irtformula.numeric.laplace import Conditional
from irtformula.numeric.rules import nested_rule

FEW = {"replicates": 99}


def bank_of(long):
    return irt.from_items(long[["item", "a", "b"]].drop_duplicates())


def answers(long):
    return long[["person", "item", "y"]].rename(columns={"y": "response"})


def redrawn(long, change):
    """The responses again, with this added to the logits."""
    chance = expit(long["a"] * (long["theta"] - long["b"]) + change)
    return long.assign(y=(np.random.default_rng(5).random(len(long)) < chance).astype(int))


@pytest.fixture(scope="module")
def long():
    return simulated.binary(persons=600).sample(frac=0.9, random_state=0).sort_index()


@pytest.fixture(scope="module")
def bank(long):
    return bank_of(long)


@pytest.mark.parametrize(
    ("data", "model", "family"),
    [
        ("spm_ls", "2pl", "bernoulli"),
        ("rse_961", "graded", "cumulative"),
        ("rse_961", "gpcm", "acat"),
    ],
)
def test_statistics_at_the_eap_match_mirt(shared, data, model, family):
    mirt = json.loads((shared / "reference" / f"mirt_{data}_{model}.json").read_text())
    bank = irt.from_items(pd.DataFrame(mirt["items"]), family)
    wide = pd.read_csv(shared / "data" / f"{data}.csv")[mirt["items"]["item"]]
    items = irt.item_fit(bank, wide, replicates=20)
    assert_allclose(items["infit"], mirt["infit_at_eap"], atol=1e-4)
    assert_allclose(items["outfit"], mirt["outfit_at_eap"], atol=1e-4)
    q3 = np.array(mirt["q3_at_eap"])[np.triu_indices(len(items), 1)]
    assert_allclose(irt.local_dependence(bank, wide, replicates=20)["q3"], q3, atol=1e-4)


def test_srmsr_matches_the_published_figure(shared):
    wide = pd.read_csv(shared / "data" / "dataclass_simulated.csv")
    a, b = [1.268, 4.859, 1.358, 1.799, 2.353], [-0.300, 0.149, -0.974, 0.880, 0.609]
    bank = irt.from_items(pd.DataFrame({"item": wide.columns, "a": a, "b": b}))
    table = irt.global_fit(bank, wide, **FEW)
    assert table.loc["srmsr", "value"] == pytest.approx(0.017, abs=0.001)
    assert not table["flagged"].any()


def test_statistics_follow_their_definitions_with_gaps(long, bank):
    theta = irt.score(bank, answers(long))["theta"][long["person"]].to_numpy()
    p = expit(long["a"] * (theta - long["b"]))
    rows = long.assign(residual=long["y"] - p, variance=p * (1 - p))
    rows = rows.assign(square=rows["residual"] ** 2, log_lik=np.log(np.where(long["y"], p, 1 - p)))
    rows = rows.assign(
        standard=rows["square"] / rows["variance"],
        surplus=rows["residual"] * np.log(p / (1 - p)),
        spread=rows["variance"] * np.log(p / (1 - p)) ** 2,
    )
    for unit, check in (("item", irt.item_fit), ("person", irt.person_fit)):
        table = check(bank, answers(long), replicates=20)
        sums = rows.groupby(unit).sum(numeric_only=True).loc[table.index]
        assert_allclose(table["infit"], sums["square"] / sums["variance"], atol=2e-3)
        assert_allclose(table["outfit"], sums["standard"] / table["n"], rtol=2e-3)
        assert_allclose(table["log_lik"], sums["log_lik"], rtol=2e-3)
        assert_allclose(table["lz"], sums["surplus"] / np.sqrt(sums["spread"]), atol=5e-3)
    pairs = irt.local_dependence(bank, answers(long), replicates=20)
    q3 = rows.pivot(index="person", columns="item", values="residual").corr().stack()
    assert_allclose(pairs["q3"], q3[pd.MultiIndex.from_frame(pairs.iloc[:, :2])], atol=1e-3)
    assert_allclose(pairs["adjusted_q3"], pairs["q3"] - pairs["q3"].mean(), atol=1e-9)
    wide, first = long.pivot(index="person", columns="item", values="y"), pairs.iloc[0]
    counts = pd.crosstab(wide[first["item_1"]], wide[first["item_2"]]).to_numpy()
    assert first["n"] == counts.sum()
    odds = counts[0, 0] * counts[1, 1] / (counts[0, 1] * counts[1, 0])
    assert first["odds_ratio"] == pytest.approx(odds)


def test_p_values_are_uniform_under_the_true_model(long, bank):
    p = irt.local_dependence(bank, answers(long), **FEW)["q3_p"]
    assert 0.4 < p.mean() < 0.6
    assert 0.23 < p.std() < 0.35
    assert 0.02 < irt.person_fit(bank, answers(long), **FEW)["flagged"].mean() < 0.07


@pytest.mark.parametrize("name", ["rasch_fit", "two_pl_fit", "graded_fit", "two_trait_fit"])
def test_a_right_model_passes(request, name):
    fit = request.getfixturevalue(name)
    strict = {"prob": 0.99, "replicates": 120}
    assert not irt.item_fit(fit, **strict)["flagged"].any()
    assert not irt.local_dependence(fit, **strict)["flagged"].any()
    assert not irt.predictive_check(fit, by="item", **strict)["flagged"].any()
    assert irt.predictive_check(fit, **strict).attrs["p"] > 0.05


def test_two_traits_are_scored_at_their_eaps(two_trait_fit):
    data = two_trait_fit.data
    p = expit(two_trait_fit.predict(kind="linear", summary=True)["mean"].to_numpy())
    sums = data.assign(square=(data["y"] - p) ** 2, variance=p * (1 - p)).groupby("item")
    infit = sums["square"].sum() / sums["variance"].sum()
    assert_allclose(irt.item_fit(two_trait_fit, replicates=20)["infit"], infit, atol=0.01)


def test_checks_of_one_fit_score_the_same_replicates_once(two_trait_fit, monkeypatch):
    def afresh():
        return irt.Fit(two_trait_fit.lowered, two_trait_fit.values, two_trait_fit.chains)

    fit, expected = afresh(), irt.person_fit(afresh(), replicates=20)
    irt.item_fit(fit, replicates=20)
    monkeypatch.setattr(Panel, "eaps_on_lattice", lambda *_: 1 / 0)
    assert irt.person_fit(fit, replicates=20).equals(expected)
    with pytest.raises(ZeroDivisionError):
        irt.person_fit(fit, replicates=20, seed=1)


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ 1 + (1 | item) + (0 + third | person)", simulated.binary),
        ("y ~ 1 + (1 | item) + (1 | person) + (1 | person:third)", simulated.binary),
        ("y | thres(gr = item) ~ 1 + (0 + third | person); family(cumulative)", simulated.graded),
    ],
)
def test_a_lattice_gives_the_eaps_of_each_person_s_own_nodes(formula, data):
    long = data(persons=80, items=6).sample(frac=0.9, random_state=0)
    model = irt.Model(formula, long.assign(third=pd.Categorical(pd.factorize(long["item"])[0] % 3)))
    sds = {name: 1.2 for name in model.parameter_names if name.startswith("sd_")}
    panel = observe(irt.from_parameters(model, sds, seed=1)).panel
    scores = np.stack([panel.scores, np.roll(panel.scores, 1)])
    assert_allclose(panel.eaps_on_lattice(scores), panel.eaps(scores), atol=0.01)


@pytest.mark.parametrize(
    "effects",
    [
        "(1 | person) + (0 + third || person)",
        "(1 | person) + (1 | person:third)",
        "(0 + domain | gr(person, by = sex)) + (1 | person:third)",
    ],
)
def test_rescoring_gives_the_means_of_the_plain_quadrature(effects):
    long = simulated.binary(persons=8).sample(frac=0.8, random_state=0)
    model = irt.Model(
        f"y ~ 0.2 + 0.8 * inv_logit(b + exp(a) * t); a + b ~ (1 | item); t ~ 0 + {effects}",
        long.assign(third=pd.Categorical(pd.factorize(long["item"])[0] % 3)),
        link="identity",
    )
    sds = {name: 0.8 for name in model.parameter_names if name.startswith("sd_")}
    panel = observe(irt.from_parameters(model, sds, seed=1)).panel
    scores = np.stack([panel.scores, np.roll(panel.scores, 1)])
    frame = replace(panel.frame, columns={**panel.frame.columns, "y": scores.astype(float)})
    loadings = np.repeat(panel.loadings[:, None], 2, axis=1)
    plain = Conditional(panel.latents, frame, panel.values, loadings, panel.persons, panel.specific)
    rule = nested_rule(5, panel.general, panel.dimensions)
    weights = plain.weigh(plain.mode(panel.centres, 0.3), rule)
    shares = weights.shares[..., (np.arange(panel.dimensions) - panel.general).clip(0)]
    assert_allclose(panel.eaps(scores), (shares * weights.nodes).sum(axis=(0, 1)), atol=1e-6)


def test_a_flat_item_is_flagged_alone(long, bank):
    change = -0.7 * long["a"] * (long["theta"] - long["b"]) * (long["item"] == "i06")
    data = answers(redrawn(long, change))
    table = irt.item_fit(bank, data, **FEW)
    assert table.index[table["flagged"]].tolist() == ["i06"]
    assert table.loc["i06", "infit"] > table.loc["i06", "infit_rep_upper"]
    groups = irt.score_groups(bank, data, **FEW).query("item == 'i06'")
    assert groups["n"].sum() == table.loc["i06", "n"]
    assert groups["observed"].iloc[0] > groups["expected_upper"].iloc[0]


def test_equal_rest_scores_share_a_group():
    lsat = irt.datasets.lsat()
    bank = irt.from_items(pd.DataFrame({"item": lsat["item"].unique(), "a": 0.8, "b": -1.5}))
    groups = irt.score_groups(bank, lsat, replicates=20)
    rest = lsat.groupby("person")["response"].transform("sum") - lsat["response"]
    for item, rows in groups.groupby("item"):
        at_most = rest[lsat["item"] == item].value_counts().sort_index().cumsum()
        assert set(rows["n"].cumsum()) <= set(at_most)


def test_a_testlet_is_flagged(long, bank):
    effect = np.random.default_rng(1).normal(0, 2, 600)[pd.factorize(long["person"])[0]]
    data = answers(redrawn(long, effect * long["item"].isin(["i05", "i06"])))
    table = irt.local_dependence(bank, data, **FEW)
    worst = table.loc[table["q3"].idxmax()]
    assert {worst["item_1"], worst["item_2"]} == {"i05", "i06"}
    assert worst["flagged"] and worst["chi_square_holm"] < 0.01 and worst["odds_ratio_p"] == 0.01
    assert irt.global_fit(bank, data, **FEW).loc["max_aq3", "flagged"]


def test_a_person_who_passes_only_hard_items_is_flagged(long, bank):
    odd = long.assign(y=long["y"].mask(long["person"] == "p007", (long["b"] > 0).astype(int)))
    table = irt.person_fit(bank, answers(odd), **FEW)
    assert table["lz"].idxmin() == "p007"
    assert table.loc["p007", "flagged"]


def test_predictive_checks_see_a_shifted_population_and_a_drifted_item(long, bank):
    abler = answers(redrawn(long, 0.6 * long["a"]))
    scores = irt.predictive_check(bank, abler, **FEW)
    assert scores["observed"].sum() == 600 == pytest.approx(scores["expected"].sum())
    assert scores.attrs["p"] == 0.01
    drifted = answers(redrawn(long, 0.9 * (long["item"] == "i06")))
    means = irt.predictive_check(bank, drifted, "item", **FEW)
    assert means.index[means["flagged"]].tolist() == ["i06"]


def test_a_bank_of_draws_checks_new_responses(two_pl_fit):
    own = irt.item_fit(two_pl_fit, replicates=800)
    through_bank = irt.item_fit(irt.item_bank(two_pl_fit), two_pl_fit.data, replicates=800)
    assert_allclose(through_bank["infit"], own["infit"], atol=1e-4)
    assert_allclose(through_bank["infit_rep_upper"], own["infit_rep_upper"], atol=0.05)


def test_repeated_responses_and_booklets(long, bank):
    odd = pd.factorize(long["person"])[0] % 2 == 1
    booklets = answers(long[long["item"] != np.where(odd, "i01", "i02")])
    twice = pd.concat([booklets, booklets.assign(response=1).query("item == 'i03'")])
    with pytest.raises(irt.DataError, match="more than once"):
        irt.item_fit(bank, twice)
    fit = irt.Model("response ~ 0 + item + (1 | person)", twice).maximize()
    assert irt.item_fit(fit, replicates=20)["n"].sum() == len(twice)
    pairs = irt.local_dependence(fit, replicates=20)
    assert (len(pairs), pairs["n"].max() <= 600) == (65, True)


def test_a_seed_repeats_the_result(long, bank):
    first, second, other = (
        irt.item_fit(bank, answers(long), replicates=20, seed=seed) for seed in (1, 1, 2)
    )
    assert first.equals(second)
    assert not first.equals(other)


def test_the_familywise_rate_holds_for_skewed_statistics():
    rng = np.random.default_rng(0)
    tables = rng.lognormal(sigma=np.linspace(0.1, 2, 30), size=(1000, 40, 30))
    rate = np.mean([significance.familywise_p((x, False)).min() <= 0.05 for x in tables])
    assert rate == pytest.approx(0.05, abs=0.02)


def test_holm_steps_down_and_skips_missing_values():
    adjusted = significance.holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


def test_bad_input_is_explained(long, bank):
    data = answers(long)
    for call, message in [
        (lambda: irt.item_fit(bank), "responses="),
        (lambda: irt.item_fit(data), "needs a Fit"),
        (lambda: irt.item_fit(bank, data, replicates=2.5), "whole number"),
        (lambda: irt.person_fit(bank, data, prob=95), "between 0 and 1"),
        (lambda: irt.predictive_check(bank, data, by="person"), "'score' or 'item'"),
        (lambda: irt.local_dependence(bank, data.head(30)), "10 persons"),
    ]:
        with pytest.raises(irt.Error, match=message):
            call()
    with pytest.warns(irt.DataWarning, match="nothing can be flagged"):
        irt.item_fit(bank, data, replicates=10)
