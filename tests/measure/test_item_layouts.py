"""Published item tables give their source's scores, and no parameter column is ignored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtformula as irt

# From mirt 1.46 and TAM 4.3 on real data, by reference/published_layouts.R.
CASES = json.loads((Path(__file__).parent / "reference" / "published_layouts.json").read_text())
COLUMNS = ["a", "b1", "b2"]


def make_table(**columns):
    return pd.DataFrame({"item": ["x", "y"], **columns})


def get_case(name):
    return pd.DataFrame(CASES[name]["table"]), pd.DataFrame(CASES[name]["responses"])


@pytest.mark.parametrize(
    ("name", "family", "form"),
    [
        ("3PL", "bernoulli", "intercept"),
        ("3PL_irt", "bernoulli", None),
        ("3PL_logit", "bernoulli", None),
        ("graded", "cumulative", "intercept"),
        ("graded_irt", "cumulative", None),
        ("gpcm", "acat", None),
        ("gpcm", "categorical", None),
        ("gpcm_irt", "acat", None),
        ("gpcmIRT", "acat", None),
        ("mixed", "acat", None),
        ("nominal", "categorical", None),
        ("nominal_irt", "categorical", None),
        ("sequential", "cratio", "intercept"),
        ("tam", "acat", None),
    ],
)
def test_tables_of_mirt_and_tam_give_their_scores(name, family, form):
    table, responses = get_case(name)
    bank = irt.from_items(table, family, form=form)
    # One 3PL item has slope 9.9, at which the scoring grid's error in theta reaches 1.5e-4.
    tolerance = 2e-4 if name.startswith("3PL") else 1e-4
    assert_allclose(irt.score(bank, responses)["theta"], CASES[name]["eap"], atol=tolerance)


def test_mirts_partial_credit_intercepts_are_cumulative_sums_of_ours():
    ours = irt.items(irt.from_items(get_case("gpcm_irt")[0], "acat"), "intercept")
    cumulative = ours[["intercept1", "intercept2", "intercept3"]].cumsum(axis=1)
    assert_allclose(cumulative, get_case("gpcm")[0][["d1", "d2", "d3"]], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "family", "form"),
    [
        ("3PL_irt", "bernoulli", "easiness"),
        ("3PL_irt", "bernoulli", "intercept"),
        ("gpcm", "acat", "easiness"),
        ("gpcm", "acat", "intercept"),
        ("nominal", "categorical", None),
    ],
)
def test_every_form_of_the_item_table_is_read_back(name, family, form, tmp_path):
    bank = irt.from_items(get_case(name)[0], family)
    irt.from_items(irt.items(bank, form), family).save(tmp_path / "bank.nc")
    pd.testing.assert_frame_equal(irt.curves(irt.load(tmp_path / "bank.nc")), irt.curves(bank))


def test_nominal_categories_keep_their_labels():
    bank = irt.from_items(get_case("nominal")[0], "categorical", categories=["z", "a b", "-", "c"])
    pd.testing.assert_frame_equal(
        irt.curves(irt.from_items(irt.items(bank), "categorical")), irt.curves(bank)
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"a": 1.7, "b": [1.0, 0.0], "d1": [0.5, None], "d2": [-0.5, None]},
        {"a": 1.7, "b": [1.0, 0.0], "c": 0, "d0": 0, "d1": [0.5, 0], "d2": [-0.5, None]},
        {"Slope": 1, "Location": [1.0, 0.0], "D1": [0.5, None], "D2": [-0.5, None], "D": 1.7},
        {"alpha": 1.7, "beta": [1.0, 0.0], "tau1": [-0.5, None], "tau2": [0.5, None]},
        {"Dscrmn": 1.7, "Catgr.1": [0.5, 0.0], "Catgr.2": [1.5, None]},
        {"a": 1.7, "b_1": [0.5, 0], "b_2": [1.5, None], "se_a": 0.1, "n": 900, "p_value": 0.4},
        {"a": 1.7, "b1": [0.5, 0], "b2": [1.5, None], "content": "algebra", "max_points": [2, 1]},
    ],
)
def test_locations_with_step_deviations_and_synonyms(columns):
    table = irt.items(irt.from_items(make_table(**columns), "acat"))
    assert_allclose(table[COLUMNS], [[1.7, 0.5, 1.5], [1.7, 0, np.nan]], atol=1e-12)


@pytest.mark.parametrize("name", ["guess", "Guessing", "Gussng", "pseudo_guessing", "C", "g"])
def test_synonyms_of_guessing(name):
    assert_allclose(irt.items(irt.from_items(make_table(a=1, b=0, **{name: 0.2})))["c"], 0.2)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"a": 1, "b": 0, "slip": 0.1}, {}, "'slip' look like"),
        ({"a": 1, "b": 0, "gamma": 0}, {}, "'gamma' look like"),
        ({"a": 1, "b": 0, "psi": 0.3}, {}, "'psi' look like"),
        ({"a": 1, "b": 0, "intercept": 1}, {}, "'intercept' look like"),
        ({"a": 1, "b": 0, "d": 1}, {"form": "intercept"}, "'b' look like"),
        ({"a": 1, "b": 0, "step1": -1, "step2": 1}, {"family": "acat"}, "'step1', 'step2' look"),
        ({"a": 1, "b1": 0, "b2": 1, "tau1": 1}, {"family": "acat"}, "'tau1' look like"),
        ({"a": 1, "b": 0, "d1": 0, "d2": 1, "d3": -1}, {"family": "acat"}, "lowest category"),
        ({"a": 1, "b": 0, "c": 0.2, "guess": 0.2}, {}, "mean the same"),
        ({"a": 1, "b": 0, "D": 0.9}, {}, "upper asymptote"),
        ({"a": 1, "b": 0, "D": 1.7}, {"scaling": 1.702}, "contradicts"),
        ({"a": 1, "b1": 0, "b2": 1, "model": "GRM"}, {"family": "acat"}, "family='cumulative'"),
        ({"a": 1, "b": 200}, {"mean": 200}, "both its mean and its sd"),
        ({"a": 1, "b": 0}, {"sd": 0}, "sd must be a positive number"),
    ],
)
def test_unread_or_contradictory_columns_are_refused(columns, options, cause):
    with pytest.raises(irt.DataError, match=cause):
        irt.from_items(make_table(**columns), **options)


def test_nominal_scores_are_not_read_as_partial_credit():
    with pytest.raises(irt.DataError, match="family='categorical'"):
        irt.from_items(get_case("nominal")[0], "acat")


@pytest.mark.parametrize(("origin", "unit"), [(200, 10), (500, 100), (-50, 0.2)])
def test_scores_follow_a_linear_change_of_the_banks_scale(origin, unit, tmp_path):
    table, responses = get_case("graded_irt")
    standard = irt.from_items(table, "cumulative")
    steps = ["b1", "b2", "b3"]
    table = table.assign(a=table["a"] / unit, **(origin + unit * table[steps]))
    irt.from_items(table, "cumulative", mean=origin, sd=unit).save(tmp_path / "bank.nc")
    bank, without_population = irt.load(tmp_path / "bank.nc"), irt.from_items(table, "cumulative")
    responses = responses[responses.sum(axis=1) < 12]
    for method in ("eap", "map", "wle", "ml"):
        expected = irt.score(standard, responses, method)[["theta", "theta_sd"]]
        for source in [bank, without_population][: 1 + (method in ("wle", "ml"))]:
            actual = irt.score(source, responses, method)[["theta", "theta_sd"]]
            assert_allclose((actual - [origin, 0]) / unit, expected, atol=1e-4)
    assert_allclose(irt.information(bank)["se"], unit * irt.information(standard)["se"], 1e-4)
    assert_allclose(irt.reliability(bank), irt.reliability(standard), atol=1e-4)
    assert abs(irt.information(without_population)["theta"].mean() - origin) < 2 * unit
    for call in (irt.reliability, irt.score_table, lambda x: irt.score(x, responses)):
        with pytest.raises(irt.ResultError, match="population"):
            call(without_population)


@pytest.mark.parametrize(
    "columns",
    [
        {"b2": 1.0, "b1": -1.0},
        {"b1": -1.0, "b1_sd": 0.1, "b2": 1.0},
        {"low": -1.0, "high": 1.0},
        {"Intercept[1]": -1.0, "Intercept[2]": 1.0},
    ],
)
def test_anchors_match_thresholds_by_number(columns):
    assert set(irt.anchors(make_table(**columns))) == set(irt.anchors({"x": [-1, 1], "y": [-1, 1]}))


@pytest.mark.parametrize(
    "columns",
    [
        {"a": 0.5, "b1": 1, "b2": 2},
        {"slope": 0.5, "low": 1, "high": 2},
        {"a1": 0.5, "b2": 1},
        {"b": 0.5, "tau1": 1, "tau2": 2},
        {"d1": 1, "d2": -1},
        {"b1": 1, "b2": 2, "n": 900},
    ],
)
def test_anchors_refuse_columns_that_are_no_thresholds(columns):
    with pytest.raises(irt.PriorError, match="thresholds only"):
        irt.anchors(make_table(**columns))
