"""Defaults, matching and anchors."""

import numpy as np
import pandas as pd
import pytest
from lowering.building import build, priors_of, rows

import irtformula as irt

SLOPES = "y ~ x + age + (1 + x | item) + (1 | person)"
FOUR_PL = """
y ~ p + (1 - p - q) * inv_logit(u + exp(v) * w); bernoulli(identity)
nlf(p ~ inv_logit(r)); nlf(q ~ inv_logit(s))
r + s + u + v ~ 1 + (1 | item); w ~ 0 + (1 | person)
"""


def test_coef_beats_group_which_beats_class():
    stated = (
        irt.prior("normal(0, 1)", "sd")
        + irt.prior("normal(0, 3)", "sd", "x", "item")
        + irt.prior("normal(0, 2)", "sd", group="item")
    )
    priors = priors_of(build(SLOPES, priors=stated))
    names = ("sd_person__Intercept", "sd_item__Intercept", "sd_item__x")
    assert [priors[name] for name in names] == [f"normal(0, {k})" for k in (1, 2, 3)]


def test_nothing_is_inherited_across_parameters():
    formula = "rating ~ (1 | item); disc ~ (1 | item); cumulative(); prior(normal(0, 9), sd)"
    priors = priors_of(build(formula))
    assert priors["sd_item__Intercept"] == "normal(0, 9)"
    assert priors["sd_item__disc_Intercept"] == "student_t(3, 0, 2.5)"


def test_one_statement_may_name_several_targets():
    priors = priors_of(build(f'{SLOPES}; set_prior("cauchy(0, 1)", coef = c("x", "age"))'))
    assert priors["b_x"] == priors["b_age"] == "cauchy(0, 1)"


def test_empty_text_below_a_class_only_sets_bounds():
    model = build(SLOPES, priors=[irt.prior("", "sd", group="person", ub=3), irt.prior("", lb=0)])
    table = model.priors.set_index("parameter")[["prior", "lb", "ub"]].fillna(-1)
    assert table.loc["sd_person__Intercept"].tolist() == ["student_t(3, 0, 2.5)", 0, 3]
    assert table.loc["b_x"].tolist() == ["flat", 0, -1]


def test_roles_come_from_the_expression_and_not_from_names():
    priors = priors_of(build(FOUR_PL))
    assert [priors[f"b_{name}_Intercept"] for name in "rsuv"] == [
        "normal(-2, 1)",
        "normal(-2, 1)",
        "normal(0, 5)",
        "normal(0, 1)",
    ]
    upper = priors_of(build(FOUR_PL.replace("1 - p - q", "q - p")))
    assert upper["b_s_Intercept"] == "normal(2, 1)"


def test_default_slopes_follow_the_units_of_their_column():
    widths = [
        build("y ~ x", rows().assign(x=rows()["x"] * unit)).lowered.model.priors["b"][0].width
        for unit in (1, 1000)
    ]
    assert widths[0] == pytest.approx(1000 * widths[1])


def test_default_log_slopes_follow_the_units_of_a_measurement():
    formula = "time ~ b - exp(la) * speed; b + la ~ 1; speed ~ 0 + (1 | person); gaussian()"
    data = rows().assign(time=lambda each: 1000 * each["time"])
    density = build(formula, data).lowered.model.priors["b_la"][0]
    assert abs(density.centre - np.log(data["time"].std())) < density.width


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("prior(normal(0, 1), coef = Intercept)", "write class = Intercept"),
        ("prior(normal(0, 1), sd, coef = x)", "needs its group"),
        ("prior(normal(0, 1), coef = x, lb = 0)", "cannot go with coef"),
        ("prior(normal(0, -1))", "above 0"),
        ("prior(normal(0))", r"normal\(location, scale\)"),
        ("prior(normal(0, sd_item))", "Write a number"),
        ("prior(horseshoe(1))", "not supported"),
        ("prior(normal(0, 1), cor)", "only lkj"),
        ("prior(lkj(2))", "for class cor"),
        ("prior(constant(-1), sd)", "must lie between"),
        ("prior(uniform(2, 1))", "no possible value"),
        ("prior(normal(c(1, 2, 3), 1))", "2 values"),
    ],
)
def test_bad_priors_are_refused(statement, message):
    with pytest.raises(irt.PriorError, match=message):
        build(f"{SLOPES}; {statement}")


@pytest.mark.parametrize("arguments", [{"text": 1}, {"text": "flat", "coef": ["a", "b"]}])
def test_prior_checks_its_arguments(arguments):
    with pytest.raises(irt.PriorError):
        irt.prior(**arguments)


def constants(model):
    return {name: text for name, text in priors_of(model).items() if text.startswith("constant")}


def test_anchors_match_coefficients_by_label():
    anchors = irt.anchors(pd.Series({"i05": 0.5, "i02": -1.25, "i03": None}))
    assert constants(build("y ~ 0 + item + (1 | person)", priors=anchors)) == {
        "b_itemi02": "constant(-1.25)",
        "b_itemi05": "constant(0.5)",
    }


def test_anchors_match_numbered_items():
    data = rows().assign(item=np.tile(np.arange(6), 24))
    model = build("y ~ 0 + factor(item)", data, priors=irt.anchors({4.0: 1}))
    assert constants(model) == {"b_factoritem4": "constant(1)"}


@pytest.mark.parametrize(
    "values",
    [
        {4: [-1, None, 2]},
        pd.DataFrame({"item": [4], "b1": [-1], "b2": [np.nan], "b3": [2]}),
        pd.DataFrame([[-1, np.nan, 2]], index=["4"]),
    ],
)
def test_anchors_match_thresholds_by_label(values):
    data = rows().assign(item=np.tile(np.arange(6), 24))
    model = build("rating | thres(gr = item) ~ 1", data, "cumulative", priors=irt.anchors(values))
    assert constants(model) == {"Intercept[4,1]": "constant(-1)", "Intercept[4,3]": "constant(2)"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"i99": [0, 1, 2]}, "no group 'i99'"),
        ({"i01": [0, 1, 2, 3]}, "no coef '4'"),
        ({"i01": [0, -1, 2]}, "must increase"),
        ({"i01": ["a"]}, "must all be numbers"),
        (pd.DataFrame([[0], [1]], index=["i01", "i01"]), "repeat"),
        ([0, 1], "by item label"),
    ],
)
def test_bad_anchors_are_refused(values, message):
    with pytest.raises(irt.PriorError, match=message):
        build("rating | thres(gr = item) ~ 1; cumulative()", priors=irt.anchors(values))
