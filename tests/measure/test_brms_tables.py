"""Against values that reference/brms_values.R made with brms, at the same draws."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from measure import made_up
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

import irtformula as irt

BRMS = json.loads((Path(__file__).parent / "reference" / "brms_values.json").read_text())
every_case = pytest.mark.parametrize("case", BRMS["cases"].values(), ids=list(BRMS["cases"]))


def wave(name):
    values = np.sin(1.7 * np.arange(1, 21) + sum(k * ord(x) for k, x in enumerate(name, 1)))
    step = int(re.sub(r"\D", "", name)) if name.startswith("b_Intercept[") else 0
    size = 0.1 if "age" in name else 0.4
    return 1 + 0.3 * values if name.startswith("sd_") else step + size * values


def fit_of(case):
    lowered = made_up.model(case["formula"], pd.DataFrame(BRMS["data"]), case["family"]).lowered
    ir = lowered.model
    values = {x: np.array([wave(name) for name in ir.names(x)]).T for x in ir.vectors}
    return irt.Fit(lowered, {x: y.reshape(20, *ir.shape(x)) for x, y in values.items()})


@every_case
@pytest.mark.parametrize("function", ["coef", "ranef"])
def test_group_tables(case, function):
    keys = ["level", "coefficient"]
    theirs = pd.DataFrame(case[function]).set_index(keys).sort_index().filter(like="estimate")
    ours = getattr(irt, function)(fit_of(case), "item").set_index(keys).sort_index()
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, atol=1e-7)


@every_case
def test_conditional_effects(case):
    kind = "mean" if case["family"] == "bernoulli" else "probabilities"
    for effect, values in case["effects"].items():
        ours = irt.conditional_effects(fit_of(case), effect, kind=kind, resolution=3)
        theirs = pd.DataFrame(values)
        theirs = theirs.sort_values(list(theirs.columns[:-3]))
        for name in effect.split(":"):
            assert list(ours[name]) == pytest.approx(list(theirs[name]))
        columns = ["estimate", "estimate_sd", "estimate_upper"]
        assert_allclose(ours[columns], theirs.iloc[:, -3:], atol=1e-7)


def test_hypotheses():
    case = BRMS["cases"]["binary"]
    theirs = pd.DataFrame(case["hypothesis"]).astype(float)
    ours = irt.hypothesis(fit_of(case), ["exp(age) - 1 > length / 2", "b_age:sexm = `b_sexm`"])
    assert_allclose(ours.iloc[:, :4], theirs.iloc[:, :4], atol=1e-7)
    assert_allclose(ours[["evidence_ratio", "probability"]], theirs.iloc[:, 4:], atol=1e-7)


def test_hypotheses_take_group_effects_and_prefixes():
    fit = fit_of(BRMS["cases"]["binary"])
    found = irt.hypothesis(fit, "r_item[i1,sexm] < r_item[i2, Intercept]")
    assert (
        found["probability"].item()
        == (wave("r_item[i1,sexm]") < wave("r_item[i2,Intercept]")).mean()
    )
    found = irt.hypothesis(fit, "sexm > 1", class_="sd", group="item")
    assert found["estimate"].item() == pytest.approx(wave("sd_item__sexm").mean() - 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("b_agee > 0", "Did you mean 'b_age'"),
        ("age", "one of <, > and ="),
        ("0 < age < 1", "one of <, > and ="),
        ("age >", "one expression"),
        ("print(age) > 0", "not supported"),
        ("log(age) > 0", "no finite value"),
    ],
)
def test_bad_hypotheses_are_explained(text, cause):
    with pytest.raises(irt.Error, match=cause):
        irt.hypothesis(fit_of(BRMS["cases"]["binary"]), text)


def test_integrated_effects_average_over_persons_and_items():
    fit = made_up.fit("y ~ sex + (1 | item) + (1 | gr(person, by = sex))", draws=1)
    draw = fit.draws().iloc[0]
    found = irt.conditional_effects(fit, "sex", integrate=True).set_index("sex")["estimate"]
    for sex, value in found.items():
        mean = draw["b_Intercept"] + draw["b_sexm"] * (sex == "m")
        normal = stats.norm(
            mean, np.hypot(draw["sd_item__Intercept"], draw[f"sd_person__Intercept:sex{sex}"])
        )
        exact = integrate.quad(lambda x, normal=normal: expit(x) * normal.pdf(x), -20, 20)[0]
        assert value == pytest.approx(exact, abs=1e-5)


def test_named_groups_keep_their_effects():
    fit = made_up.fit("y ~ age + sex + (1 | item) + (1 | person)")
    found = irt.conditional_effects(
        fit, {"item": None, "age": [10], "sex": ["m"]}, kind="linear", at={"person": "p002"}
    )
    rows = found[["item", "age", "sex"]].assign(person="p002")
    assert_allclose(found["estimate"], fit.predict(rows, "linear", summary=True)["mean"])


def test_explained_variance_of_persons_and_items():
    data = made_up.table()
    fit = made_up.fit("y ~ age + length + (1 | item) + (1 | school) + (1 | person)", data)
    draws, found = fit.draws(), irt.explained_variance(fit)["share"]
    fixed = draws["b_age"] ** 2 * data.groupby("person")["age"].first().var()
    rest = draws["sd_person__Intercept"] ** 2 + draws["sd_school__Intercept"] ** 2
    assert found["person"] == pytest.approx((fixed / (fixed + rest)).mean())
    fixed = draws["b_length"] ** 2 * data.groupby("item")["length"].first().var()
    assert found["item"] == pytest.approx(
        (fixed / (fixed + draws["sd_item__Intercept"] ** 2)).mean()
    )
    with pytest.raises(irt.ResultError, match="No covariate"):
        irt.explained_variance(made_up.fit("y ~ (1 | item) + (1 | person)"))


@pytest.mark.parametrize("scope", ["coef", "ranef"])
def test_hypotheses_by_level(scope):
    case = BRMS["cases"]["binary"]
    expected = pd.DataFrame(case[f"hypothesis_{scope}"])
    texts = ["exp(Intercept) - 1 > sexm", "sexm = 0.2"]
    actual = irt.hypothesis(fit_of(case), texts, scope=scope, group="item")
    assert list(actual["level"]) == list(expected["Group"])
    assert list(actual.index) == list(np.repeat(texts, 4))
    columns = ["Estimate", "Est.Error", "CI.Lower", "CI.Upper", "Post.Prob"]
    assert_allclose(actual.iloc[:, 2:7], expected[columns].astype(float), atol=1e-7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scope": "coef"}, "needs a grouping factor"),
        ({"scope": "coeff", "group": "item"}, "Did you mean 'coef'"),
        ({"scope": "coef", "group": "items"}, "Did you mean 'item'"),
        ({"scope": "coef", "group": "item", "class_": "sd"}, "class_ has no meaning"),
        ({"scope": "ranef", "group": "item"}, "no coefficient 'age'"),
    ],
)
def test_bad_scopes_are_explained(options, cause):
    with pytest.raises(irt.Error, match=cause):
        irt.hypothesis(fit_of(BRMS["cases"]["binary"]), "age > 0", **options)
