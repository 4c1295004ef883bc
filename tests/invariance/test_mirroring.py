"""Swapping the DIF reference mirrors its result, and reversing every item mirrors theta."""

import numpy as np
import pandas as pd
import pytest
from invariance.calls import compute_tables
from invariance.studies import reverse_items
from numpy.testing import assert_allclose

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}


@pytest.fixture(scope="module")
def reversed_study(study):
    return reverse_items(study)


def negate(table, names):
    """Return these quantities' estimates, sds and intervals, as they are for minus the quantity."""
    columns = {}
    for name in names:
        columns |= {name: -table[name], f"{name}_sd": table[f"{name}_sd"]}
        columns |= {
            f"{name}_lower": -table[f"{name}_upper"],
            f"{name}_upper": -table[f"{name}_lower"],
        }
    return pd.DataFrame(columns)


def assert_columns_equal(actual, expected, **tolerance):
    pd.testing.assert_frame_equal(actual[expected.columns], expected, **tolerance or TOLERANCE)


@pytest.mark.parametrize(
    ("anchor_indices", "is_group_in_formula"), [(None, False), ([0, 1, 4], False), (None, True)]
)
def test_swapping_the_reference_mirrors_dif(study, anchor_indices, is_group_in_formula):
    fit, anchors = study.fit, anchor_indices and study.get_items(anchor_indices)
    if is_group_in_formula:
        formula = study.specification.formula.replace(
            "(1 | person)", "(1 | gr(person, by = group))"
        )
        fit = study.build_model(formula).maximize()
    first, second = study.get_group(0), study.get_group(1)
    forward, backward = (
        irt.dif(fit, "group", person_data=study.wide, reference=reference, anchors=anchors)
        for reference in (first, second)
    )
    assert_columns_equal(backward, negate(forward, ["uniform", "nonuniform"]), atol=1e-6)
    unchanged = ["anchor", "chi_square", "df", "p", "adjusted_p", "flagged"]
    assert_columns_equal(backward, forward[unchanged], atol=1e-6)
    assert backward["n_focal"].equals(forward["n_reference"])
    # Each direction averages the score differences over its own focal group.
    difference = backward["score_difference"] + forward["score_difference"]
    assert (difference.abs() < forward["score_difference_sd"]).all()
    mean, ratio = forward.attrs["impact"][second].values()
    assert_allclose([*backward.attrs["impact"][first].values()], [-mean / ratio, 1 / ratio])


@pytest.mark.parametrize("name", ["persons", "score eap", "score map", "score wle", "score ml"])
def test_reversing_all_items_mirrors_theta(study, reversed_study, name):
    original, mirrored = (compute_tables(name, x)["result"] for x in (study, reversed_study))
    assert_columns_equal(mirrored, negate(original, ["theta"]))


def test_reversal_in_compose_mirrors_the_scores_of_raw_responses(study):
    long = irt.compose(study.wide, study.items, reverse=study.items)
    specification = study.specification
    formula = specification.formula.format(covariate="covariate +")
    fit = irt.Model(formula, long, specification.family).maximize()
    assert_columns_equal(irt.score(fit, study.wide), negate(irt.score(study.fit), ["theta"]))


def test_reversing_all_items_mirrors_the_item_parameters(study, reversed_study):
    original, mirrored = irt.items(study.fit), irt.items(reversed_study.fit)
    assert_columns_equal(mirrored, original[["a", "a_sd"]])
    difficulties = list(original.filter(regex=r"^b\d?$"))
    assert_allclose(mirrored[difficulties[::-1]], -original[difficulties], **TOLERANCE)


@pytest.mark.parametrize(
    ("name", "column", "sign"), [("information", "information", 1), ("score_table", "theta", -1)]
)
def test_reversing_all_items_reverses_tables_over_theta(study, reversed_study, name, column, sign):
    original, mirrored = (getattr(irt, name)(x.fit)[column] for x in (study, reversed_study))
    assert_allclose(mirrored[::-1], sign * original, **TOLERANCE)


def test_reversing_all_items_mirrors_dif(study, reversed_study):
    original, mirrored = (compute_tables("dif", x) for x in (study, reversed_study))
    assert_columns_equal(mirrored["result"], negate(original["result"], ["uniform"]))
    assert_columns_equal(mirrored["result"], original["result"][["nonuniform", "p", "anchor"]])
    assert_allclose(mirrored["values"], original["values"] * np.array([-1, 1, 1, 1]), **TOLERANCE)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("compare", ["log_likelihood", "aic"]),
        ("global_fit", ["value"]),
        ("item_fit", ["infit", "outfit", "lz"]),
        ("item_statistics", ["sd", "item_rest", "alpha_if_deleted"]),
        ("local_dependence", ["q3"]),
        ("mokken", ["h"]),
        ("person_fit", ["infit", "outfit", "lz"]),
        ("reliability", ["reliability"]),
    ],
)
def test_reversing_all_items_keeps_fit_and_precision(study, reversed_study, name, columns):
    original, mirrored = (compute_tables(name, x)["result"] for x in (study, reversed_study))
    assert_columns_equal(mirrored, original[columns])
