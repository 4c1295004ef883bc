"""The scale, direction and rotation of every trait, and items that run backwards."""

import numpy as np
import pandas as pd
import pytest
from lowering.building import build, priors_of, warned

import irtformula as irt
from irtformula.lowering.reversed_items import find_reversed_items

NEGATIVE_ITEMS = ["q3", "q5", "q8", "q9", "q10"]
TWO_PL = {"item_parameter_number": 2}
RASCH = "response ~ (1 | item) + (1 | person)"


def simulate_responses(slopes, person_count=400, correlation=0.0, seed=1):
    """Return long binary responses for `slopes` of shape (item_count, trait_count)."""
    rng, slopes = np.random.default_rng(seed), np.reshape(slopes, (len(slopes), -1))
    item_count, trait_count = slopes.shape
    covariance = correlation + (1 - correlation) * np.eye(trait_count)
    theta = rng.multivariate_normal(np.zeros(trait_count), covariance, person_count)
    logits = theta @ slopes.T + np.linspace(-1, 1, item_count)
    wide = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape))).add_prefix("q")
    long = irt.compose(wide.assign(group=1 + np.arange(person_count) % 3), list(wide.columns))
    codes = long["item"].cat.codes
    return long.assign(area=1 + codes * 3 // item_count, half=codes * 2 // item_count)


def read_raw_ratings(shared):
    wide = pd.read_csv(shared / "data/rse_961.csv").iloc[:, :11]
    wide[NEGATIVE_ITEMS] = 3 - wide[NEGATIVE_ITEMS]
    return wide


def find_items(formula, data, **options):
    lowered = build(formula, data, **options).lowered
    return find_reversed_items(lowered.model, lowered.frame)


@pytest.fixture(scope="module")
def responses():
    return simulate_responses(np.ones(9), 60)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"model_unique_alpha_groups_on_regular_dimensions": False},
        {"item_effects": "fixed"},
        {"signed_slopes": True},
        {"add_common_dimension": True},
        {"response_type": "graded", "uniform_dif": "group"},
        {"item_parameter_number": 3},
    ],
)
def test_every_trait_has_a_fixed_sd(responses, keywords):
    priors = priors_of(
        build(irt.build_formula(**TWO_PL | keywords, regular_dimensions="area"), responses)
    )
    sds = [prior for name, prior in priors.items() if name.startswith("sd_person")]
    assert sds == ["constant(1)"] * (3 + keywords.get("add_common_dimension", 0))


@pytest.mark.parametrize(
    "statements",
    [
        "theta ~ 0 + (1 | person) + (0 + factor(area) || person); la ~ 1 + (1 | item)",
        "theta ~ 0 + (0 + factor(wave) | person); la ~ 1 + (1 | item)",
        "theta ~ 0 + (1 | gr(person, by = group)); la ~ 1 + (1 + factor(group) | item)",
    ],
)
def test_identified_sds_stay_free(responses, statements):
    data = responses.assign(wave=np.random.default_rng(0).integers(3, size=len(responses)))
    priors = priors_of(build(f"response ~ b + exp(la) * theta; b ~ 0 + item; {statements}", data))
    assert list(priors.values()).count("constant(1)") == 1


@pytest.mark.parametrize(
    ("keyword", "column"),
    [
        ("regular_dimensions", "area"),
        ("regular_dimensions", "half"),
        ("testlet", "area"),
        ("skillintercept", "area"),
        ("uniform_dif", "group"),
        ("nonuniform_dif", "group"),
    ],
)
@pytest.mark.parametrize("dtype", [int, float])
def test_numeric_codes_give_the_model_of_text_labels(responses, keyword, column, dtype):
    formula = irt.build_formula(**TWO_PL, **{keyword: column})
    numeric, text = (build(formula, responses.astype({column: x})) for x in (dtype, str))
    assert numeric.parameter_names == text.parameter_names
    rebound = numeric.lowered.bind(responses.astype({column: dtype})).frame
    for name, design in text.lowered.frame.designs.items():
        assert (rebound.designs[name] != design).nnz == 0


def test_indicators_and_numeric_item_ids_keep_their_parameter_names(responses):
    data = responses.assign(item=responses["item"].cat.codes + 1, female=responses["group"] % 2)
    model = build(irt.build_formula(item_effects="fixed", uniform_dif="female"), data)
    assert {"b_item1", "b_item9", "b_female"} <= set(model.parameter_names)


@pytest.mark.parametrize("item_effects", ["pooled", "fixed"])
@pytest.mark.parametrize(
    ("loadings", "is_correlated", "is_identified"),
    [
        (["111111111", "111111111"], False, False),
        (["111111111", "011111111"], False, True),
        (["111111111", "011111111"], True, False),
        (["101111111", "011111111"], True, True),
        (["111111111", "101111111", "011111111"], False, False),
        (["111111111", "011111111", "001111111"], False, True),
        (["111000000", "000111111", "000111111"], True, False),
    ],
)
def test_a_free_rotation_is_refused(
    responses, item_effects, loadings, is_correlated, is_identified
):
    codes = responses["item"].cat.codes
    columns = {f"t{k}": np.array(list(row), dtype=int)[codes] for k, row in enumerate(loadings)}
    formula = irt.build_formula(
        **TWO_PL,
        unregular_dimensions=list(columns),
        correlated_dimensions=is_correlated,
        item_effects=item_effects,
    )
    if is_identified:
        assert "rotation" not in warned(formula, responses.assign(**columns))[1]
    else:
        with pytest.raises(irt.ModelError, match="rotation"):
            build(formula, responses.assign(**columns))


def test_a_constant_fixes_the_rotation_and_an_informative_prior_warns(responses):
    formula = (
        "response ~ b + a1 * t1 + a2 * t2; b + a1 + a2 ~ 0 + item; t1 + t2 ~ 0 + (1 | person); "
        "signed(a1, a2)"
    )
    with pytest.raises(irt.ModelError, match="rotation of the traits 't1', 't2'"):
        build(formula, responses)
    assert warned(f"{formula}; prior(constant(0), coef = itemq0, nlpar = a2)", responses)[1] == ""
    text = warned(f"{formula}; prior(normal(0, 0.01), coef = itemq0, nlpar = a2)", responses)[1]
    assert "fix the rotation" in text


@pytest.mark.parametrize("formula", [RASCH, irt.build_formula(item_parameter_number=3)])
def test_reversed_items_are_named_with_a_remedy(formula):
    data = simulate_responses([1.5, 1.2, -1.5, 1, 1.4, 1.3, -1.2, 1.5])
    with pytest.warns(irt.DataWarning, match="'q2', 'q6'") as caught:
        model = irt.Model(formula, data.sample(frac=1, random_state=0))
    assert [(x.parameter, x.value) for x in caught[0].message.remedies] == [
        ("reverse", ["q2", "q6"])
    ]
    assert "opposite" in model.explain()


def test_a_model_that_allows_reversed_items_has_no_warning():
    data = simulate_responses([1.5, 1.2, -1.5, 1, 1.4, 1.3])
    data["sign"] = np.where(data["item"] == "q2", -1, 1)
    assert find_items(irt.build_formula(**TWO_PL, signed_slopes=True), data) == []
    assert find_items("response ~ b + sign * t; b ~ 0 + item; t ~ 0 + (1 | person)", data) == []


def test_items_are_compared_within_their_trait():
    slopes = np.repeat(np.eye(2), 6, axis=0) * 1.5
    slopes[7] *= -1
    data = simulate_responses(slopes, 1000, correlation=-0.7)
    assert find_items(irt.build_formula(regular_dimensions="half"), data) == ["q7"]


@pytest.mark.parametrize("seed", range(3))
def test_uncorrelated_traits_and_flat_items_are_not_reversed(seed):
    slopes = np.vstack([np.repeat(np.eye(3), 5, axis=0) * 2, np.zeros((5, 3))])
    assert find_items(RASCH, simulate_responses(slopes, 2000, seed=seed)) == []


def test_half_reversed_real_ratings_are_named_and_the_remedy_works(shared):
    wide, formula = read_raw_ratings(shared), irt.build_formula(**TWO_PL, response_type="graded")
    assert find_items(formula, irt.compose(wide, "q1:q10")) == NEGATIVE_ITEMS
    assert find_items(formula, irt.compose(wide, "q1:q10", reverse=NEGATIVE_ITEMS)) == []
    with pytest.warns(irt.DataWarning, match="'q1', 'q10'") as caught:
        irt.Model(formula, irt.compose(wide, "q1:q10", reverse=["q1", *NEGATIVE_ITEMS[:-1]]))
    assert caught[0].message.remedies[0].value == NEGATIVE_ITEMS


@pytest.mark.filterwarnings("ignore:Left out")
def test_sparse_real_data_have_no_reversed_items(shared):
    log = pd.read_csv(shared / "data/assistments09.csv.gz").rename(columns={"correct": "response"})
    assert find_items(RASCH, log) == []
    wide = pd.read_csv(shared / "data/pisa12_us_math.csv.gz")
    wide.iloc[:, 10] = 1 - wide.iloc[:, 10]
    assert find_items(RASCH, irt.compose(wide, list(wide.columns[1:]))) == [wide.columns[10]]


def test_signed_slopes_agree_with_mirt(shared):
    """mirt 1.46, graded, 101 quadrature points; its solution is the mirror image."""
    expected = [2.423, 1.889, -2.433, 1.455, -2.090, 2.779, 2.453, -1.588, -2.182, -2.630]
    formula = irt.build_formula(**TWO_PL, response_type="graded", signed_slopes=True)
    fit = irt.Model(formula, irt.compose(read_raw_ratings(shared), "q1:q10")).maximize()
    assert fit.log_likelihood == pytest.approx(-9684.7726, abs=0.01)
    np.testing.assert_allclose(irt.items(fit)["a"], expected, atol=0.002)


def test_sampled_signed_slopes_have_one_direction(tmp_path):
    slopes = np.array([1.5, -1.5, 1.2, -1.2, 1.4, -1.4])
    model = irt.Model(irt.build_formula(**TWO_PL, signed_slopes=True), simulate_responses(slopes))
    model.fit(seed=1, draws=500, progress=False).save(tmp_path / "fit.nc")
    fit = irt.load(tmp_path / "fit.nc")
    assert fit.converged
    np.testing.assert_allclose(irt.items(fit)["a"], slopes, atol=0.6)
