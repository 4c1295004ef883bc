"""Anchored items with and without a free person mean, and Q-matrices that contradict the data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import irtformula as irt

ITEMS = [f"q{k}" for k in range(8)]
DIFFICULTIES = pd.Series(np.linspace(-0.5, 2, 8), ITEMS)
ANCHORS = DIFFICULTIES.iloc[::3]
THRESHOLDS = pd.DataFrame({"b1": ANCHORS, "b2": ANCHORS + 1})
UNIT_SLOPES = pd.Series(0.0, ANCHORS.index)
TRUE_MEAN = 0.8
Q_MATRIX = pd.DataFrame({"item": ITEMS, "u": [1] * 5 + [0] * 3, "v": [0] * 4 + [1] * 4})


def simulate_cohort(thresholds=(0,)):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=600)
    latent = (theta - theta.mean() + TRUE_MEAN)[:, None] + rng.logistic(size=(600, 8))
    wide = pd.DataFrame(np.searchsorted(thresholds, latent - DIFFICULTIES.to_numpy()))
    wide = wide.set_axis(ITEMS, axis=1).assign(group=["a", "b"] * 300)
    item_data = pd.DataFrame({"item": ITEMS, "known": DIFFICULTIES.array, "domain": [*"xy"] * 4})
    return irt.compose(wide, ITEMS, item_data=item_data)


def build_without_warnings(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return irt.Model(*arguments, **options)


@pytest.mark.parametrize(
    ("keywords", "priors"),
    [
        ({}, irt.anchors(-ANCHORS)),
        (
            {"item_parameter_number": 2, "person_covariables_common": "group"},
            [irt.anchors(-ANCHORS, nlpar="beta"), irt.anchors(UNIT_SLOPES, nlpar="logalpha")],
        ),
        (
            {"response_type": "graded", "item_parameter_number": 2},
            [irt.anchors(THRESHOLDS), irt.anchors(UNIT_SLOPES, dpar="disc")],
        ),
        (
            {"response_type": "graded", "person_covariables_common": "group"},
            irt.anchors(THRESHOLDS),
        ),
    ],
)
def test_keyword_model_estimates_the_mean_of_an_anchored_cohort(keywords, priors, tmp_path):
    data = simulate_cohort((0, 1) if "response_type" in keywords else (0,))
    formula = irt.build_formula(item_effects="fixed", **keywords)
    build_without_warnings(formula, data, priors=priors).maximize().save(tmp_path / "fit.nc")
    fit = irt.load(tmp_path / "fit.nc")
    assert irt.score(fit)["theta"].mean() == pytest.approx(TRUE_MEAN, abs=0.12)
    difficulties = irt.items(fit)["b1" if "response_type" in keywords else "b"]
    np.testing.assert_allclose(difficulties[ANCHORS.index], ANCHORS, atol=1e-6)


def test_update_adds_and_removes_the_mean_with_the_anchors():
    model = irt.Model(irt.build_formula(item_effects="fixed"), simulate_cohort())
    anchored = pickle.loads(pickle.dumps(model)).update(priors=irt.anchors(-ANCHORS))
    assert "b_I1" in anchored.parameter_names
    assert anchored.update(priors=()).formula == model.formula


@pytest.mark.parametrize(
    "keywords",
    [
        {"regular_dimensions": "domain"},
        {"testlet": "domain"},
        {"regular_dimensions": "domain", "add_common_dimension": True},
    ],
)
def test_keyword_models_of_several_traits_get_identified_means(keywords):
    formula = irt.build_formula(item_effects="fixed", **keywords)
    model = build_without_warnings(formula, simulate_cohort(), priors=irt.anchors(-ANCHORS))
    assert "b_I1" in model.parameter_names


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("response ~ 0 + item + (1 | person)", irt.anchors(-ANCHORS)),
        ("response ~ 0 + offset(-known) + (1 | person)", ()),
        (
            "response ~ exp(a) * (theta - b); a + b ~ 0 + item; theta ~ 0 + (1 | person)",
            [irt.anchors(ANCHORS, nlpar="b"), irt.anchors(UNIT_SLOPES, nlpar="a")],
        ),
    ],
)
def test_written_formula_without_a_mean_warns_and_is_unchanged(formula, priors):
    with pytest.warns(irt.DataWarning, match="holds the persons' mean at 0"):
        assert irt.Model(formula, simulate_cohort(), priors=priors).formula == formula


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("response ~ 0 + item + I(1) + (1 | person)", irt.anchors({"q0": 0})),
        ("response ~ 1 + offset(-known) + (1 | person)", ()),
        (
            "response ~ exp(a) * theta + d; a + d ~ 0 + item; theta ~ 0 + (1 | person)",
            irt.anchors({"q0": 0}, nlpar="a"),
        ),
        (
            "response ~ theta - b; b ~ 0 + item; theta ~ 1 + (1 | person)",
            [
                irt.anchors(ANCHORS, nlpar="b"),
                irt.prior("constant(0.8)", coef="Intercept", nlpar="theta"),
            ],
        ),
    ],
)
def test_free_or_stated_mean_does_not_warn(formula, priors):
    assert build_without_warnings(formula, simulate_cohort(), priors=priors).formula == formula


@pytest.mark.parametrize("item_effects", ["pooled", "fixed"])
@pytest.mark.parametrize(
    "keywords",
    [
        {"signed_slopes": True, "person_covariables_common": "group"},
        {"signed_slopes": True, "item_parameter_number": 3, "fixed_pseudo_guess": "guess"},
        {"nonuniform_dif": "group"},
        {"regular_dimensions": "domain", "person_covariables_all_dimensions": "group"},
        {"q_matrix": Q_MATRIX, "person_covariables_all_dimensions": "group"},
        {"q_matrix": Q_MATRIX, "item_parameter_number": 3, "fixed_pseudo_guess": "guess"},
    ],
)
def test_keyword_formula_without_anchors_is_unchanged(keywords, item_effects):
    data = simulate_cohort().astype({"item": str}).merge(Q_MATRIX)
    data["guess"] = 0.2 + 0.05 * data["u"]
    formula = irt.build_formula(
        **{"item_parameter_number": 2, "item_effects": item_effects} | keywords
    )
    model = irt.Model(formula, data)
    assert model.formula == formula
    assert "Anchored" not in model.explain()


def test_centred_column_of_ones_is_no_free_mean():
    formula = "response ~ I(1) + (1 | person)"
    priors = irt.prior("constant(0.5)", "Intercept", coef="1")
    build_without_warnings(
        f"{formula}; center = FALSE", simulate_cohort((0, 1)), "acat", priors=priors
    )
    with pytest.warns(irt.DataWarning, match="center = FALSE"):
        irt.Model(formula, simulate_cohort((0, 1)), "acat", priors=priors)


def test_q_matrix_must_agree_with_the_data():
    q_matrix = Q_MATRIX
    data = simulate_cohort().astype({"item": str}).merge(q_matrix)
    irt.Model(irt.build_formula(item_parameter_number=2, q_matrix=q_matrix), data)
    revised = q_matrix.assign(u=[1] * 4 + [0] * 4)
    with pytest.raises(irt.DataError, match="'u' differs from the q_matrix for the items 'q4'"):
        irt.Model(irt.build_formula(item_parameter_number=2, q_matrix=revised), data)
    with pytest.raises(irt.DataError, match="no row for the items 'q7'"):
        irt.Model(irt.build_formula(item_parameter_number=2, q_matrix=q_matrix[:7]), data)
