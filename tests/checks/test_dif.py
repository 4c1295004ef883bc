import numpy as np
import pandas as pd
import pytest
import simulated
from numpy.testing import assert_allclose
from scipy.special import expit

import irtformula as irt
from irtformula.numeric.probes import neutral_draws

TWO_PL = "y ~ beta + exp(loga) * theta; beta + loga ~ 0 + item; theta ~ 0 + (1 | person)"


def two_groups(impact=1.0, shifts=None, stretches=None, persons=3000, **design):
    """Group m is abler by `impact`, and has these changes to its items' logits and slopes."""
    long = simulated.binary(persons=persons, **design)
    focal = long["sex"] == "m"
    long["theta"] += impact * (focal - 0.5)
    shift = long["item"].map(shifts or {}).astype(float).fillna(0) * focal
    stretch = long["item"].map(stretches or {}).astype(float).fillna(1) ** focal
    long["fair"] = expit(long["a"] * (long["theta"] - long["b"]))
    long["chance"] = expit(stretch * long["a"] * (long["theta"] - long["b"]) + shift)
    long["y"] = (np.random.default_rng(2).random(len(long)) < long["chance"]).astype(int)
    return long.sample(frac=0.9, random_state=0).sort_index()


def flagged(table):
    return sorted(table.index[table["flagged"]])


@pytest.fixture(scope="module")
def biased():
    return two_groups(shifts={"i04": 0.9, "i07": 0.9}, stretches={"i06": 0.4})


@pytest.fixture(scope="module")
def fit(biased):
    return irt.Model(TWO_PL, biased).maximize()


@pytest.fixture(scope="module")
def table(fit, biased):
    return irt.dif(fit, "sex", person_data=biased)


def test_planted_effects_are_recovered(table, biased):
    assert flagged(table) == ["i04", "i06", "i07"]
    assert not table.loc[flagged(table), "anchor"].any()
    for item in ("i04", "i07"):
        assert abs(table.loc[item, "uniform"] - 0.9) < 3 * table.loc[item, "uniform_sd"]
    assert table.loc["i06", "nonuniform_upper"] < -0.4
    focal = biased[biased["sex"] == "m"]
    true = (focal["chance"] - focal["fair"]).groupby(focal["item"]).mean()
    errors = (table["score_difference"] - true) / table["score_difference_sd"]
    assert errors.abs().max() < 3
    assert table.attrs["impact"]["m"]["theta"] == pytest.approx(1, abs=0.15)


def test_impact_alone_is_not_dif_even_under_a_wrong_model():
    long = two_groups(impact=1.5, slopes=0.5)
    rasch = irt.Model("y ~ 0 + item + (1 | person)", long).maximize()
    table = irt.dif(rasch, "sex", person_data=long)
    assert not flagged(table)
    assert table["chi_square"].mean() < 3.5


@pytest.mark.parametrize(
    "formula",
    [
        TWO_PL.replace("theta ~ 0 +", "theta ~ 0 + male +"),
        "y ~ beta + exp(loga) * theta; beta ~ 0 + item + item:male; loga ~ 0 + item;"
        "theta ~ 0 + (1 | person)",
    ],
)
def test_the_effects_do_not_depend_on_what_the_formula_says_of_the_groups(biased, table, formula):
    fit = irt.Model(formula, biased.assign(male=(biased["sex"] == "m") * 1)).maximize()
    other = irt.dif(fit, "male", anchors=table.index[table["anchor"]])
    assert flagged(other) == flagged(table)
    assert_allclose(other["score_difference"], table["score_difference"], atol=0.01)


def test_the_test_agrees_with_a_likelihood_ratio(monkeypatch):
    """Without its allowances for misfit, which a likelihood-ratio test lacks."""
    monkeypatch.setattr("irtformula.checks.dif_design._CURVATURE_SD", 1e-3)
    monkeypatch.setattr("irtformula.checks.dif_inference._SANDWICH_PRECISION", 1e9)
    monkeypatch.setattr("irtformula.checks.dif_estimation._OMITTED_IMPACT_SD", 0)
    long = two_groups(shifts={"i06": 0.5}, persons=1500)
    long = long.assign(male=(long["sex"] == "m") * 1)
    long = long.assign(studied=long["male"] * (long["item"] == "i06"))
    null = TWO_PL.replace("0 + (1 | person)", "0 + male + (1 | gr(person, by = sex))")
    free = null.replace("0 + item", "0 + item + studied")
    ratio = 2 * np.diff([irt.Model(x, long).maximize().log_likelihood for x in (null, free)])[0]
    anchors = set(long["item"]) - {"i06"}
    table = irt.dif(irt.Model(TWO_PL, long).maximize(), "sex", person_data=long, anchors=anchors)
    assert table.loc["i06", "chi_square"] == pytest.approx(ratio, rel=0.1)


def test_the_impact_and_its_errors_agree_with_a_model_of_both_groups():
    long = two_groups(persons=1500)
    long = long.assign(male=(long["sex"] == "m") * 1)
    both = TWO_PL.replace("0 + (1 | person)", "0 + male + (1 | gr(person, by = sex))")
    fit = irt.Model(both, long).maximize()
    # The first group's sd is fixed at 1, so these two are the impact.
    expected = fit.summary().filter(regex="theta_male|sexm", axis=0)
    attrs = irt.dif(
        irt.Model(TWO_PL, long).maximize(), "sex", long, anchors=set(long["item"])
    ).attrs
    assert list(attrs["impact"]["m"]) == list(attrs["impact_sd"]["m"])
    assert_allclose([*attrs["impact"]["m"].values()], expected["mean"], atol=0.02)
    assert_allclose([*attrs["impact_sd"]["m"].values()], expected["sd"], rtol=0.03)


def test_another_reference_turns_the_signs(fit, biased, table):
    turned = irt.dif(fit, biased.groupby("person")["sex"].first(), reference="m")
    assert set(turned["group"]) == {"f"}
    assert flagged(turned) == flagged(table)
    shifted = ["i04", "i07"]
    assert_allclose(turned.loc[shifted, "uniform"], -table.loc[shifted, "uniform"], atol=1e-6)
    assert turned.loc["i06", "nonuniform_lower"] > 0.4


def test_ordinal_items_from_a_bank():
    long = simulated.graded(persons=1500)
    focal, rng = long["sex"] == "m", np.random.default_rng(3)
    latent = long["theta"] - long["b"] + focal * (0.8 + 0.6 * (long["item"] == "i03"))
    long["response"] = np.searchsorted(
        [-1, 0, 1], latent + rng.logistic(size=len(long)) / long["a"]
    )
    items = long[["item", "a", "b"]].drop_duplicates()
    steps = {f"b{k + 1}": items["b"] + k - 1 for k in range(3)}
    bank = irt.from_items(items.drop(columns="b").assign(**steps), "cumulative")
    table = irt.dif(bank, "sex", long[["person", "item", "response", "sex"]], prob=0.99)
    assert flagged(table) == ["i03"]
    assert table.loc["i03", "score_difference_lower"] > 0.1


@pytest.mark.extended
def test_impact_on_one_of_two_traits_is_not_dif(two_trait_fit):
    long = simulated.binary(persons=2000, slopes=0, traits=2, seed=4)
    gain = (long["sex"] == "m") * ((long["domain"] == "words") + 0.8 * (long["item"] == "i05"))
    chance = expit(long["a"] * (long["theta"] + gain - long["b"]))
    long["y"] = (np.random.default_rng(5).random(len(long)) < chance).astype(int)
    table = irt.dif(two_trait_fit, "sex", long)
    impact = table.attrs["impact"]["m"]
    assert flagged(table) == ["i05"]
    assert impact["theta_domainwords"] == pytest.approx(1, abs=0.2)
    assert impact["theta_domainnumbers"] == pytest.approx(0, abs=0.2)


@pytest.mark.extended
def test_effects_within_persons_are_integrated_out():
    long = simulated.binary(persons=800, slopes=0)
    long["testlet"] = pd.factorize(long["item"])[0] // 3
    rng, focal = np.random.default_rng(7), long["sex"] == "m"
    logits = long["theta"] - long["b"] + focal * (0.8 + 1.2 * (long["item"] == "i05"))
    logits += rng.normal(size=800 * 4)[long.index // 3]
    long["y"] = (rng.random(len(long)) < expit(logits)).astype(int)
    lowered = irt.Model("y ~ 0 + item + (1 | person) + (1 | person:testlet)", long).lowered
    values = neutral_draws(lowered.model)
    values |= {block.sd: np.ones((1, 1)) for block in lowered.model.blocks}
    values[lowered.model.predictors["mu"].coefficients] = -long["b"].to_numpy()[None, :12]
    fit = irt.Fit(lowered, values)
    assert flagged(irt.dif(fit, "sex", person_data=long)) == ["i05"]
    pairs = irt.local_dependence(fit, replicates=20)
    assert 0.4 < pairs["q3_p"].mean() < 0.65


@pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning")
@pytest.mark.parametrize("specific", ["(1 | person:testlet)", "(0 + testlet || person)"])
@pytest.mark.extended
def test_many_testlets_leave_the_impact_right(specific):
    long = simulated.binary(persons=400, items=48, slopes=0)
    long["testlet"] = pd.Categorical(pd.factorize(long["item"])[0] % 12)
    rng, theta = np.random.default_rng(7), long["theta"] + 0.6 * (long["sex"] == "m")
    own = rng.normal(size=(400, 12))[long.index // 48, long["testlet"].cat.codes]
    long["y"] = (rng.random(len(long)) < expit(theta + own - long["b"])).astype(int)
    model = irt.Model(f"y ~ 0 + item + (1 | person) + {specific}", long)
    easiness = {f"b_item{item}": 0.3 - b for item, b in long.groupby("item")["b"].first().items()}
    sds = {name: 1 for name in model.parameter_names if name.startswith("sd_")}
    table = irt.dif(irt.from_parameters(model, easiness | sds, seed=1), "sex", person_data=long)
    mean, sd = theta.groupby(long["sex"]).agg(["mean", "std"]).to_numpy().T
    impact = [*table.attrs["impact"]["m"].values()][:2]
    assert_allclose(impact, [(mean[1] - mean[0]) / sd[0], sd[1] / sd[0]], atol=0.12)
    assert not flagged(table)


def test_several_groups_get_their_own_rows(fit, biased):
    people = biased.groupby("person").first()
    bands = people["sex"].mask((people["sex"] == "f") & (people["age"] > 13), "older f")
    with pytest.warns(irt.DataWarning, match="5 persons have no group"):
        table = irt.dif(fit, bands.iloc[5:].to_dict())
    assert table["group"].value_counts().to_dict() == {"m": 12, "older f": 12}
    assert set(table.loc[table["flagged"], "group"]) == {"m"}


def test_an_item_that_one_group_lacks_or_always_passes(biased):
    focal = biased["sex"] == "m"
    long = biased.assign(y=biased["y"].mask(focal & (biased["item"] == "i01"), 1))
    long = long[~(focal & (long["item"] == "i12"))]
    table = irt.dif(irt.Model(TWO_PL, long).maximize(), "sex", person_data=long)
    assert table.loc["i12", ["uniform", "p", "score_difference"]].isna().all()
    assert not table.loc["i12", "flagged"]
    assert table.loc["i01", "flagged"]
    assert 2 < table.loc["i01", "uniform"] < 10


@pytest.mark.parametrize(
    ("group", "options", "message"),
    [
        ("school", {}, "person_data="),
        ("domain", {}, "more than one group"),
        ("theta", {}, "continuous column into bands"),
        ("sex", {"reference": "x"}, "not a group"),
        ("sex", {"anchors": ["i1"]}, "not an item"),
        ("sex", {"anchors": []}, "No anchor"),
        ({"x": 1, "y": 2}, {}, "ids match"),
        ({"p001": 1}, {}, "two or more groups"),
        ([0, 1], {}, "Series or dict"),
    ],
)
def test_bad_input_is_explained(fit, biased, group, options, message):
    with pytest.raises(irt.Error, match=message):
        irt.dif(fit, group, person_data=biased, **options)
