"""Item tables for any notation of the curve, and for negative and vanishing slopes."""

import numpy as np
import pandas as pd
import pytest
from measure import made_up
from numpy.testing import assert_allclose

import irtformula as irt

DATA = made_up.table()
ITEMS = list(DATA["item"].unique())
SLOPES, DIFFICULTIES = np.array([1.5, -0.8, 1, 2, 0.6, 1.2]), np.linspace(-1, 1.5, 6)
PARAMETERS = "; nlf(x ~ a * (theta - b)); a + b ~ 0 + item; theta ~ 0 + (1 | person)"
VALUES = {f"b_a_item{x}": y for x, y in zip(ITEMS, SLOPES, strict=True)}
VALUES |= {f"b_b_item{x}": y for x, y in zip(ITEMS, DIFFICULTIES, strict=True)}


def build_fit(probability, **options):
    priors = irt.prior("normal(1, 1)", nlpar="a")
    model = made_up.model(f"y ~ {probability}{PARAMETERS}", priors=priors, **options)
    return irt.from_parameters(model, VALUES | {"sd_person__theta_Intercept": 1}, seed=1)


@pytest.mark.parametrize(
    ("probability", "asymptotes"),
    [
        ("1 / (1 + exp(-x))", {}),
        ("exp(x) / (1 + exp(x))", {}),
        ("1 - 1 / (exp(x) + 1)", {}),
        ("(1 + exp(-x))^(-1)", {}),
        ("inv(1 + 1 / exp(x))", {}),
        ("1 - inv_logit(-x)", {}),
        ("(1 + tanh(x / 2)) / 2", {}),
        ("exp(-log1p_exp(-x))", {}),
        ("exp(x - log(1 + exp(x)))", {}),
        ("exp(x / 2) / (exp(x / 2) + exp(-x / 2))", {}),
        ("exp(a * theta) / (exp(a * theta) + exp(a * b)) + 0 * x", {}),
        ("0.2 + 0.8 / (1 + exp(-x))", {"c": 0.2}),
        ("(0.2 + exp(x)) / (1 + exp(x))", {"c": 0.2}),
        ("0.9 - 0.7 / (1 + exp(x))", {"c": 0.2, "d": 0.9}),
        ("0.2 * inv_logit(-x) + 0.9 * inv_logit(x)", {"c": 0.2, "d": 0.9}),
    ],
)
def test_equivalent_logistic_curves_give_one_table(probability, asymptotes):
    table = irt.items(build_fit(probability, link="identity")).filter(regex="^.$")
    expected = pd.DataFrame({"a": SLOPES, "b": DIFFICULTIES, **asymptotes}, table.index)
    pd.testing.assert_frame_equal(table, expected, atol=1e-12)


def test_a_written_out_cloglog_has_a_table():
    table = irt.items(build_fit("1 - exp(-exp(x))", link="identity"))
    assert_allclose(table[["a", "b"]].T, [SLOPES, DIFFICULTIES], atol=1e-12)


def test_a_mixture_of_two_curves_has_no_table():
    with pytest.raises(irt.ResultError, match="not one curve"):
        irt.items(build_fit("0.5 / (1 + exp(-x)) + 0.5 / (1 + exp(-2 * x))", link="identity"))


def test_a_sampled_slope_near_zero_gives_no_difficulty():
    truth, rng = build_fit("x"), np.random.default_rng(1)
    values = {name: np.repeat(x, 2_000, axis=0) for name, x in truth.values.items()}
    slopes = rng.normal(
        [1.5, -0.8, 0.03, 0.45, 0.1, 1.2], [0.1, 0.1, 0.1, 0.2, 0.01, 0.1], (2_000, 6)
    )
    values["b_a"], values["b_b"] = slopes, -0.5 / slopes
    with pytest.warns(irt.DataWarning, match=f"items '{ITEMS[2]}' is practically zero"):
        table = irt.items(irt.Fit(truth.lowered, values))
    assert table.filter(like="b").iloc[2].isna().all()
    # The fourth slope has draws of both signs, at which the mean of the ratio is unstable.
    assert_allclose(table["b"], -0.5 / np.array([1.5, -0.8, np.nan, 0.45, 0.1, 1.2]), rtol=0.04)
    assert table["b_sd"].iloc[3] < 1


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
def test_a_reversed_item_under_maximum_likelihood():
    rng = np.random.default_rng(11)
    logits = 1.4 * rng.normal(size=500)[:, None] - np.linspace(-1, 1, 6)
    wide = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape))).add_prefix("q")
    flipped = irt.compose(wide.assign(q2=1 - wide["q2"]), "q0:q5")
    formula = "response ~ {} * theta + d; s + d ~ 0 + item; theta ~ 0 + (1 | person)"
    fit = irt.Model(formula.format("exp(s)"), flipped).maximize()
    for source in (fit, irt.item_bank(fit)):
        assert irt.items(source)["b"].isna().tolist() == [False, False, True, False, False, False]
    priors = irt.prior("normal(1, 1)", nlpar="s")
    expected, actual = (
        irt.items(irt.Model(formula.format("s"), data, priors=priors).maximize())
        for data in (irt.compose(wide, "q0:q5"), flipped)
    )
    assert actual.loc["q2", "a"] == pytest.approx(-1.519, abs=0.005)  # mirt 1.46
    columns = ["a_sd", "b", "b_sd", "b_lower"]
    assert_allclose(actual[columns], expected[columns], atol=2e-3)
