"""The two-group likelihood behind `dif`, on simulated data."""

import numpy as np
import pandas as pd
import pytest
import simulated
from numpy.testing import assert_allclose
from scipy.special import expit

import irtformula as irt
from benchmarks import dif as benchmark

ORDINAL = "y | thres(gr = item) ~ {theta}; disc ~ 0 + item"
BINARY = "y ~ {curve}; beta + loga ~ 0 + item; theta ~ 0 + {{theta}}"
PREDICTOR = "beta + exp(loga) * theta"
TWO_PL = BINARY.format(curve=PREDICTOR)
RASCH = "y ~ 0 + item + (1 | person)"
ONE_GROUP, TWO_GROUPS = "(1 | person)", "male + (1 | gr(person, by = sex))"


def simulate_ratings(person_count=500):
    """Five items with three or four categories. Men have a higher mean and sd."""
    long = simulated.graded(persons=person_count, items=5)
    long["male"] = (long["sex"] == "m") * 1
    long["theta"] = long["theta"] * 1.3 ** long["male"] + 0.6 * long["male"] - 0.3
    noise = np.random.default_rng(1).logistic(size=len(long))
    long["latent"] = long["theta"] - long["b"] / 2 + noise / long["a"]
    scores = np.searchsorted([-1, 0, 1], long["latent"])
    return long.assign(y=np.minimum(scores, np.where(long["item"] == "i02", 2, 3)))


def compare_with_two_group_fit(formula, long, family, link=None, **options):
    def maximize(theta):
        return irt.Model(formula.format(theta=theta), long, family, link=link, **options).maximize()

    summary = maximize(TWO_GROUPS).summary()
    # The first group's sd is fixed at 1, so these two parameters are the impact.
    expected = summary.filter(regex="_male|sexm", axis=0)
    table = irt.dif(maximize(ONE_GROUP), "sex", person_data=long, anchors=set(long["item"]))
    return table, expected


@pytest.mark.parametrize(
    ("formula", "family", "link"),
    [
        (ORDINAL, "cumulative", "logit"),
        (ORDINAL, "cumulative", "probit"),
        (ORDINAL, "acat", "probit"),
        (ORDINAL, "sratio", "cloglog"),
        (ORDINAL, "cratio", "logit"),
        (TWO_PL, "bernoulli", "cloglog"),
        (BINARY.format(curve=f"0.1 + 0.85 * inv_logit({PREDICTOR})"), "bernoulli", "identity"),
    ],
)
def test_impact_equals_that_of_a_two_group_fit(formula, family, link):
    long = simulate_ratings()
    if family == "bernoulli":
        is_random = np.random.default_rng(2).random(len(long)) < 0.15 * (link == "identity")
        long["y"] = np.where(is_random, long.index % 3 > 0, long["y"] > 1) * 1
    table, expected = compare_with_two_group_fit(formula, long, family, link)
    assert_allclose([*table.attrs["impact"]["m"].values()], expected["mean"], atol=0.01)
    assert_allclose([*table.attrs["impact_sd"]["m"].values()], expected["sd"], rtol=0.02)


def test_person_weights_undo_informative_sampling():
    long = simulate_ratings(2400)
    inclusion = np.where((long["male"] == 1) & (long["theta"] < 0.3), 0.2, 0.6)
    long["weight"] = 1 / inclusion
    long = long[np.random.default_rng(3).random(2400)[long.index // 5] < inclusion]
    table, expected = compare_with_two_group_fit(
        ORDINAL, long, "cumulative", person_weights="weight"
    )
    impact = [*table.attrs["impact"]["m"].values()]
    assert_allclose(impact, expected["mean"], atol=0.01)
    assert_allclose([*table.attrs["impact_sd"]["m"].values()], expected["sd"], rtol=0.03)
    assert (np.abs(np.subtract(impact, [0.6, 1.3])) < 2.5 * expected["sd"]).all()
    assert not table["flagged"].any()


def test_persons_of_weight_zero_are_left_out():
    long = simulate_ratings(300)
    long["weight"] = (long.index >= 250) * 1.0
    tables = [
        irt.dif(
            irt.Model(
                ORDINAL.format(theta=ONE_GROUP), data, "cumulative", person_weights="weight"
            ).maximize(),
            "sex",
            person_data=data,
        )
        for data in (long, long[long["weight"] > 0])
    ]
    pd.testing.assert_frame_equal(*tables, atol=0.01)


def test_dif_in_the_spacing_of_thresholds_is_flagged():
    long = simulate_ratings(1000)
    is_biased = (long["item"] == "i03") & (long["male"] == 1)
    long["y"] = long["y"].mask(is_biased, np.searchsorted([-1, 0.7, 1], long["latent"]))
    long["y"] = long["y"].mask((long["item"] == "i04") & (long["male"] == 0) & (long["y"] == 1), 2)
    fit = irt.Model(ORDINAL.format(theta=ONE_GROUP), long, "cumulative").maximize()
    table = irt.dif(fit, "sex", person_data=long)
    assert table.loc["i03", "flagged"]
    assert table["df"].to_dict() == {"i01": 4, "i02": 3, "i03": 4, "i04": 3, "i05": 4}
    assert np.isfinite(table["uniform"]).all()


def test_sd_ratio_of_one_of_two_correlated_traits_is_not_dif():
    long = simulated.binary(persons=1500, slopes=0, traits=2)
    theta = long["theta"] * np.where((long["sex"] == "m") & (long["domain"] == "words"), 1.8, 1)
    long["y"] = (np.random.default_rng(4).random(len(long)) < expit(1.5 * theta - long["b"])) * 1
    model = irt.Model("y ~ 0 + item + (0 + domain | person)", long)
    values = {f"b_item{item}": -b for item, b in long.groupby("item")["b"].first().items()}
    for name in model.parameter_names:
        if name.startswith(("sd_", "cor_")):
            values[name] = 1.8 if name.startswith("sd_") else 0.5
    table = irt.dif(irt.from_parameters(model, values, seed=1), "sex", person_data=long)
    impact, errors = table.attrs["impact"]["m"], table.attrs["impact_sd"]["m"]
    for name, expected in (
        ("theta_domainwords_sd_ratio", 1.8),
        ("theta_domainnumbers_sd_ratio", 1),
    ):
        assert abs(impact[name] - expected) < 2.5 * errors[name]
    assert not table["flagged"].any()


@pytest.mark.parametrize("misfit", [{"guessing": 0.25}, {"nuisance_loading": 1}])
def test_misfit_with_impact_is_not_dif_in_large_groups(misfit):
    condition = benchmark.Condition(group_size=5000, impact=1, **misfit)
    table = irt.dif(*benchmark.simulate_fit(condition, np.random.default_rng(0)))
    assert not table["flagged"].any()


@pytest.fixture(scope="module")
def chained_forms():
    """Form b shares items with forms a and c, which share none with each other."""
    long = simulated.binary(persons=450, slopes=0)
    form, item = long.index // 12 % 3, long.index % 12
    long = long.assign(form=np.array(["a", "b", "c"])[form])
    long = long[(item >= 3 * form) & (item < 3 * form + 6)]
    return irt.Model(RASCH, long).maximize(), long


@pytest.mark.parametrize("anchors", [None, ["i04", "i05"]])
def test_an_unlinked_group_does_not_stop_the_others(chained_forms, anchors):
    fit, long = chained_forms
    with pytest.warns(irt.DataWarning, match="group 'c' is not compared"):
        table = irt.dif(fit, "form", person_data=long, anchors=anchors)
    assert table.groupby("group")["uniform"].count().to_dict() == {"b": 3, "c": 0}
    assert np.isnan(table.attrs["impact"]["c"]["theta"])
    assert table["anchor"].dtype == table["flagged"].dtype == bool
    alone = irt.dif(fit, "form", long[long["form"] != "c"], anchors=anchors)
    compared = table[table["group"] == "b"].loc[alone.index]
    pd.testing.assert_frame_equal(compared, alone, atol=0.01, check_index_type=False)
    assert irt.plots.dif(table).axes


def test_seed_moves_only_the_effects_on_the_score_scale(chained_forms):
    fit, long = chained_forms
    first, second = (irt.dif(fit, "form", person_data=long, reference="b", seed=x) for x in (1, 2))
    changed = {name for name in first if not first[name].equals(second[name])}
    assert changed == set(first.filter(like="_difference"))
    with pytest.raises(irt.ResultError, match="seed"):
        irt.dif(fit, "form", person_data=long, seed="one")


def test_too_many_items_are_refused():
    items = pd.DataFrame({"item": range(5000), "a": 1.0, "b": 0.0})
    row = np.arange(5000)
    long = pd.DataFrame({"person": row % 40, "item": row, "response": row % 3 % 2, "sex": row % 2})
    with pytest.raises(irt.ResultError, match=r"5,000 items .* 2,000 binary items"):
        irt.dif(irt.from_items(items), "sex", long)


def test_plot_refuses_a_group_beside_a_finished_table(chained_forms):
    fit, long = chained_forms
    table = irt.dif(fit, "form", person_data=long, reference="b")
    with pytest.raises(irt.ResultError, match="group"):
        irt.plots.dif(table, "sex")
