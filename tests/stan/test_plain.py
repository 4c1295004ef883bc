"""The plain program: its density, its idioms, and the safety of its comments."""

import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapes
import simulated
from densities import density_offsets
from lowering.building import build, mock_fit, rows
from lowering.random_formulas import random_model

import irtformula as irt
from irtformula.runner.toolchain import check_syntax
from irtformula.stan.program import write_program
from irtformula.stan.rendering import escape_comment

TOLERANCE = 1e-5


def build_plain(formula, data=None, *arguments, **options):
    return build(formula, data, *arguments, optimize=False, **options)


def strip_comments(code):
    return re.sub(" *//.*", "", code)


def assert_density_is_exact(model):
    assert np.ptp(density_offsets(model.plan, points=2)) < TOLERANCE


def build_reference_model(name):
    if name == "two_pl":
        return build_plain(simulated.TWO_PL, simulated.binary())
    data = simulated.graded()
    if name == "ragged_graded":
        top = data["item"].map({"i01": 2, "i02": 3}).fillna(4)
        data = data.assign(y=np.minimum(data["y"], top).astype(int))
    return build_plain(simulated.GRADED, data, "cumulative")


@pytest.mark.parametrize(("name", "limit"), [("two_pl", 60), ("graded", 90), ("ragged_graded", 90)])
def test_reference_programs_are_short(name, limit):
    assert len(build_reference_model(name).stan_code.splitlines()) <= limit


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", ["two_pl", "graded", "ragged_graded"])
def test_reference_programs_have_no_pedantic_warnings(name):
    assert check_syntax(build_reference_model(name).stan_code) == ""


@pytest.mark.parametrize(
    ("formula", "statement"),
    [
        ("y ~ x", "y ~ bernoulli_logit(mu);"),
        ("y ~ x; bernoulli(probit)", "y ~ bernoulli(Phi(mu));"),
        ("y ~ 1; bernoulli(cloglog)", "y ~ bernoulli(inv_cloglog(mu));"),
        ("y | trials(rating) ~ x; binomial()", "y ~ binomial_logit(trials, mu);"),
        ("y | trials(rating) ~ x; binomial(probit)", "y ~ binomial(trials, Phi(mu));"),
        ("rating ~ x; cumulative()", "y[n] ~ ordered_logistic(mu[n], b_Intercept);"),
        ("rating ~ 1; cumulative(probit)", "y[n] ~ ordered_probit(mu, b_Intercept);"),
        ("rating ~ x; cumulative(cloglog)", "y[n] ~ cumulative_cloglog(b_Intercept - mu[n]);"),
        ("rating ~ x; acat()", "categorical_logit(cumulative_sum(append_row(0, mu[n] - b_Int"),
        ("rating ~ x; acat(cloglog)", "y[n] ~ acat_cloglog(mu[n] - b_Intercept);"),
        ("rating ~ x; sratio()", "log_prob += log1m_inv_logit(x[k]);"),
        ("rating ~ x; cratio(probit)", "y[n] ~ cratio_probit(mu[n] - b_Intercept);"),
        ("choice ~ x; categorical()", "y[n] ~ categorical_logit([0, mu2[n], mu3[n]]');"),
        ("time ~ x; gaussian()", "y ~ normal(mu, sigma[1]);"),
        ("time ~ x; lognormal()", "y ~ lognormal(mu, sigma[1]);"),
        ("time ~ x; exgaussian()", "y[n] ~ ex_gaussian(mu[n], sigma[1], beta[1]);"),
        ("time ~ x; beta = 0.001; exgaussian()", "ex_gaussian(mu[n], sigma[1], 0.001);"),
        ("y | weights(time) ~ x", "target += weights[n] * bernoulli_logit_lpmf(y[n] | mu[n]);"),
        ("time | weights(length) ~ x; gaussian()", "weights[n] * normal_lpdf(y[n] | mu[n], sig"),
        ("y ~ 0 + item", "vector[N] mu = b[item];"),
        ("y ~ 0 + item + x + age", "b[1:6][item] + X * b[7:8];"),
        ("y ~ item", "append_row(0, b)[item]"),
        ("y ~ a * x; a ~ 1 + item", "b_a[1] + append_row(0, b_a[2:6])[item];"),
        ("y ~ 0 + item:x", "x_b .* b[item]"),
        ("y ~ 0 + item:sex", "b[index_b]"),
        ("y ~ a / exp(c) - x / 2; a + c ~ 0 + item", "a ./ exp(c)"),
        ("y ~ x; prior(cauchy(0.5, 3), class = b)", "b ~ cauchy(0.5, 3);"),
    ],
)
def test_statement_is_idiomatic_and_exact(formula, statement):
    model = build_plain(formula, rows(12))
    assert statement in model.stan_code
    assert_density_is_exact(model)


def list_priors(template, items=range(1, 17)):
    return "; ".join(f"prior({template.format(k=k, item=f'i{k:02}')})" for k in items)


LARGE_FORMULAS = {
    "interleaved design": "y ~ 0 + poly(x, 4):item",
    "indexed effects": "y ~ 1 + (0 + item || school)",
    "indexed threshold effects": "rating ~ cs(item) + cs(x) + (cs(x) | school); acat()",
    "ragged threshold effects": "ragged | thres(gr = item) ~ cs(x); cratio()",
    "disordered thresholds": "rating ~ cs(tiny); cumulative()",
    "relabelled factor": "ragged | thres(gr = mirrored) ~ (1 | item); cumulative()",
    "prior for each item": "y ~ 0 + item; " + list_priors("normal({k}, 2), coef = item{item}"),
    "bounds for each item": "y ~ 0 + item; " + list_priors("uniform(-1, {k}), coef = item{item}"),
    "anchor items": "y ~ 0 + item; " + list_priors("constant({k}), coef = item{item}", (2, 5)),
    "one other prior": "y ~ 0 + item; " + list_priors("cauchy(0, 1), coef = item{item}", (9,)),
    "anchored thresholds": "rating | thres(gr = item) ~ x; cumulative(); "
    + list_priors("constant(c(-1, 0, {k})), class = Intercept, group = {item}", (1, 3)),
    "threshold priors": "rating | thres(gr = item) ~ x; cumulative(); "
    + list_priors("normal({k}, 3), class = Intercept, group = {item}"),
    "one fixed threshold": "rating ~ x; cumulative(); prior(constant(0), Intercept, coef = 2)",
    "one threshold": "pair | thres(gr = item) ~ x; cumulative()",
    "three correlations": "y ~ 1 + (1 + x + length | gr(school, by = region))",
    "two sds by group": "y ~ 1 + (1 + x || gr(school, by = region))",
}


@pytest.mark.parametrize("name", LARGE_FORMULAS)
def test_long_vectors_keep_the_density(name):
    data = rows(8, 16)
    number = data["item"].str[1:].astype(int)
    data = data.assign(
        ragged=np.minimum(data["rating"], 2 + number % 3),
        pair=data["y"] + 1,
        tiny=data["x"] / 100,
        mirrored=[f"i{17 - each:02}" for each in number],
        region=data["school"].isin(["s0", "s1"]),
    )
    assert_density_is_exact(build_plain(LARGE_FORMULAS[name], data))


def test_unused_levels_keep_the_density():
    data = rows(8, 8)
    data["item"] = pd.Categorical(data["item"], ["a", *sorted(set(data["item"])), "z"])
    for right in ("0 + item", "item", "0 + item:x"):
        assert_density_is_exact(build_plain(f"y ~ {right}", data, keep_unused_levels=True))


def test_random_models_keep_the_density():
    rng, data, count = random.Random(0), rows(8, 4), 0
    while count < 15:
        try:
            model = build_plain(random_model(rng), data)
        except irt.Error:
            continue
        # Such formulas are undefined on part of the parameter space.
        if re.search(r"\b(log|sqrt)\(\(*[ab]\b", model.formula):
            continue
        assert np.ptp(density_offsets(model.plan, points=2)) < TOLERANCE, model.formula
        count += 1


@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_data_are_commented_and_integers_are_bounded(name):
    code = shapes.model(name, optimize=False).stan_code
    lines = re.search(r"^data \{\n(.*?)^\}", code, re.M | re.S)[1].splitlines()
    for previous, line in zip(["", *lines], lines, strict=False):
        assert "//" in line or previous.lstrip().startswith("//"), line
        assert not re.search(r"\bint ", strip_comments(line)), line
    assert "csr_matrix" not in code


def test_prior_only_program_has_no_responses():
    program = write_program(replace(build_reference_model("graded").plan, prior_only=True))
    assert set(program.data) == {"N_item", "N_person"}
    assert "ordered_logistic" not in program.code


def test_header_holds_the_formula():
    header = build_reference_model("graded").stan_code.split("data {")[0]
    assert "//   y | thres(gr = item) ~ 1 + (1 | person)\n//   disc ~ 1 + (1 | item)\n" in header


def test_weighted_program_integrates_and_holds_the_formula():
    data = rows().assign(w=lambda table: table["age"] / 10)
    code = build_plain(simulated.RASCH, data, person_weights="w").stan_code
    assert f"//   {simulated.RASCH}\n" in code
    assert "pattern_count" in code and "r_person" not in code


def test_sum_of_600_terms_keeps_the_density():
    terms = " - ".join(f"a * {k / 1e5}" for k in range(1, 601))
    assert_density_is_exact(build_plain(f"y ~ {terms}; a ~ 1 + x", rows(4)))


@pytest.mark.parametrize(
    "text",
    [
        "a\nreal injected;",
        "a\rreal injected;",
        "a\u2028\x0b\x0c\x85\x00b",
        "*/ real injected; /*/",
        "a\n#include secret.stan",
        "年齢 \U0001f600",
        "{{ 1 + 1 }} } {",
        "long " * 60 + "#include x {",
    ],
)
def test_user_text_stays_inside_comments(text):
    def write_code(name):
        data = rows(6).astype({"choice": object})
        data = data.assign(choice=data["choice"].replace("C", f"C{name}").astype(object))
        data.columns = pd.Index([f"x{name}" if x == "x" else x for x in data], dtype=object)
        return build_plain(f"choice ~ `x{name}` + age; categorical()", data).stan_code

    code = write_code(text)
    assert re.fullmatch(r"[ -~\n]*", code)
    assert not re.search(r"\*/|/\*|#\s*include", code)
    assert strip_comments(code).split() == strip_comments(write_code("z")).split()


@pytest.mark.parametrize(
    "right",
    ["x:person", "sex:factor(person)", "(0 + person | item)", "(1 | gr(twin, by = person))"],
)
def test_comments_hold_no_labels_of_levels(right):
    data = rows(3).assign(twin=lambda table: table["person"] + table["domain"])
    assert "p00" not in build_plain(f"y ~ {right}", data).stan_code


def test_escapes_are_readable():
    assert escape_comment("\u00e2ge */ \U0001f600") == r"\u00e2ge *\u002f \U0001f600"


def test_formula_names_avoid_stan_keywords_and_loop_variables():
    names = ["n", "j", "k", "int", "matrix", "offset", "jacobian", "weights", "sigma2", "X", "exp"]
    terms = " + ".join(f"a * {name}" for name in names)
    data = rows(6).assign(**{name: lambda table: table["x"] / 9 for name in names})
    formula = f"rating | weights(time) + thres(gr = item) ~ {terms}; a ~ age + x; cumulative()"
    assert_density_is_exact(build_plain(formula, data))


def test_fit_gives_the_plain_program_after_loading(tmp_path):
    model = build(simulated.TWO_PL)
    mock_fit(model).save(tmp_path / "fit.nc")
    expected = model.update(optimize=False).stan_code
    assert irt.load(tmp_path / "fit.nc").plain_stan_code == expected
