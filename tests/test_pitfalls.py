"""Faults that users of other tools have met, each with its neighbours."""

import re

import numpy as np
import pandas as pd
import pytest
from densities import Interpreted
from lowering.building import (
    build,
    coefficients,
    mock_fit,
    priors_of,
    rows,
    same_stan_data,
    warned,
)
from scipy.special import expit
from simulated import RASCH

import irtformula as irt

GRM = "rating | thres(gr = item) ~ 1 + (1 | person); cumulative()"
ITEMS = "loga + b ~ 1 + (1 | item)"
TWO_PL = f"y ~ exp(loga) * theta + b; theta ~ 0 + (1 | person); {ITEMS}"
ETA = "eta ~ 1 + (1 | item) + (1 | person)"


def responses(model):
    return model.lowered.frame.columns["y"]


def where(data, column, label, values):
    """The data with one level's ratings replaced."""
    return data.assign(rating=data["rating"].mask(data[column] == label, values))


@pytest.mark.parametrize("value", [0, 1, True, False, 1.0])
def test_coding_does_not_depend_on_which_values_are_present(value):
    model, warnings = warned(RASCH, rows(3, 2).assign(y=value))
    assert (responses(model) == value).all()
    assert "Check the coding" in warnings


@pytest.mark.parametrize("codes", [[1, 2], ["wrong", "right"], [0, 9], [1, -1]])
def test_other_binary_codes_need_a_stated_success_which_is_kept(codes):
    data = rows().assign(y=lambda each: np.array(codes)[each["y"]])
    with pytest.raises(irt.DataError, match="failure and then the success") as caught:
        build(RASCH, data)
    assert sorted(x.value for x in caught.value.remedies) == sorted([codes, codes[::-1]])
    fit = mock_fit(build(RASCH, data, categories=codes))
    successes = data[data["y"] == codes[1]]
    np.testing.assert_allclose(np.exp(fit.log_lik(data=successes)), fit.predict(successes))


def test_unobserved_categories_keep_their_place():
    data = where(rows(), "item", "i01", rows()["rating"].replace(3, 4))
    data = where(data, "item", "i02", data["rating"].clip(2))
    model, warnings = warned(GRM, data, categories=[1, 2, 3, 4])
    assert len(coefficients(model)) == 6 * 3
    assert "'i01: 3', 'i02: 1'" in warnings
    np.testing.assert_array_equal(responses(model), data["rating"] - 1)
    assert set(np.unique(mock_fit(model).predict(kind="response", seed=1))) == {1, 2, 3, 4}


@pytest.mark.parametrize("start", [0, -2, 11])
def test_ordinal_codes_may_start_anywhere(start):
    model = build(GRM, rows().assign(rating=lambda each: each["rating"] - 1 + start))
    assert same_stan_data(model, build(GRM))
    assert f"{start} = category 1" in model.explain()


@pytest.mark.parametrize("code", [99, -9, 9])
@pytest.mark.parametrize("categories", [None, [1, 2, 3, 4]])
def test_a_missing_value_code_is_no_category(code, categories):
    data = rows()
    data.loc[5, "rating"] = code
    with pytest.raises(irt.DataError, match=f"'{code}'.*missing-value codes"):
        build(GRM, data, categories=categories)


@pytest.mark.parametrize("family", ["cumulative", "acat", "sratio", "cratio"])
def test_an_item_with_one_answer_still_has_a_threshold(family):
    model, warnings = warned(GRM.replace("cumulative", family), where(rows(), "item", "i03", 1))
    assert [x for x in coefficients(model) if "i03" in x] == ["Intercept[i03,1]"]
    assert priors_of(model)["Intercept[i03,1]"] == "student_t(3, 0, 2.5)"
    assert "i03" in warnings
    program = Interpreted(model.plan)
    assert np.isfinite(program.stan.log_prob_grad(np.zeros(program.size))[1]).all()


def test_separated_items_keep_their_rows_and_are_flagged():
    data = rows(8)
    data.loc[data["person"] == "p002", "y"] = 0
    data.loc[data["item"] == "i04", "y"] = 1
    data.loc[data["item"] == "i05", "y"] = 0
    model, warnings = warned("y ~ 0 + item + (1 | person)", data)
    assert model.lowered.frame.size == len(data)
    assert "flat" not in priors_of(model).values()
    assert re.search("everybody passed: .*'i04'.* rest on the prior", warnings)
    assert re.search("everybody failed: .*'i05'", warnings)


@pytest.mark.parametrize("change", [{"domain": "Words"}, {"person": "new"}, {"item": "new"}])
def test_unseen_levels_are_refused_by_name(change):
    fit = mock_fit(build(f"{RASCH} + domain"))
    with pytest.raises(irt.DataError, match=f"not seen: '{next(iter(change.values()))}'"):
        fit.predict(rows().assign(**change))


def test_new_persons_are_drawn_on_request():
    fit = mock_fit(build("y ~ 0 + (1 | person); prior(constant(2), sd)"), draws=2000)
    new = pd.DataFrame({"person": ["new", "other", "new"]})
    drawn = fit.predict(new, "linear", allow_new_levels=True, seed=1)[0].to_numpy()
    np.testing.assert_array_equal(drawn[:, 0], drawn[:, 2])
    np.testing.assert_allclose(np.cov(drawn[:, :2].T), 4 * np.eye(2), atol=0.5)


@pytest.mark.parametrize("seven", [7, 7.0, "7"])
def test_numbers_that_group_are_labels(seven):
    fit = mock_fit(build(RASCH, rows(3, 2).assign(person=np.repeat([0, 7, 100000], 2))))
    assert "r_person[100000,Intercept]" in fit.parameter_names
    new = pd.DataFrame({"person": [seven], "item": ["i01"]})
    np.testing.assert_array_equal(fit.predict(new)[..., 0], fit.predict()[..., 2])


def test_numbered_items_do_not_get_one_slope():
    data = rows().assign(item=np.tile(np.arange(1, 7), 24))
    with pytest.raises(irt.DataError, match=r"factor\(item\)"):
        build("y ~ theta + b; theta ~ 0 + (1 | person); b ~ 0 + item", data)


def test_unused_levels_are_dropped_aloud_or_kept():
    data = rows().assign(grade=pd.Categorical([4, 5] * 72, [3, 4, 5]))
    model, warnings = warned("y ~ grade + (1 | person)", data)
    assert coefficients(model) == ["Intercept", "grade5"]
    assert "the reference level is '4'" in warnings
    kept = build("y ~ grade + (1 | person)", data, keep_unused_levels=True)
    assert coefficients(kept) == ["Intercept", "grade4", "grade5"]


def test_labels_keep_their_spelling_and_stay_out_of_stan():
    labels = ["Q 1", "Q1", "Q.1", "Q[1,2]", 'Q"; //', "Q −1 é"]
    model = build(f"{GRM}; disc ~ 0 + item", rows().assign(item=labels * 24))
    for label in labels:
        assert {f"b_Intercept[{label},1]", f"b_disc_item{label}"} <= set(model.parameter_names)
    assert model.stan_code == build(f"{GRM}; disc ~ 0 + item").stan_code


def test_names_that_would_run_together_stay_apart():
    data = rows().assign(f=["0", "1"] * 72, f1=rows()["x"])
    assert len(set(coefficients(build("y ~ f + f1", data)))) == 3
    data = data.assign(school=["a_b", "a"] * 72, group=["c", "b_c"] * 72)
    names = build("y ~ (1 | school:group)", data).parameter_names
    assert len({name for name in names if name.startswith("r_")}) == 2


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", ["lower", "N", "target", "data", "x__", "real", "y_", "b", "lpdf"])
def test_users_names_cannot_clash_with_stans(name, optimize):
    roles = [
        (f"y ~ {name} + (1 - {name}) * inv_logit(eta); {ETA}; bernoulli(identity)", 0.2),
        (f"y ~ exp({name}) * eta; {name} ~ 1 + (1 | item); {ETA}", 0),
        (f"y ~ x + (1 + x | {name}) + (1 | person)", rows()["item"]),
    ]
    for formula, values in roles:
        program = Interpreted(
            build(formula, rows().assign(**{name: values}), optimize=optimize).plan
        )
        assert np.isfinite(program.stan.log_prob_grad(np.zeros(program.size))[0])


def test_dropped_rows_are_counted_and_the_rest_keep_their_position():
    data = rows().assign(unused=np.nan).astype({"y": float, "age": float})
    data.loc[2, "y"] = data.loc[data["person"] == "p002", "age"] = np.nan
    data.index = np.zeros(len(data), dtype=int)
    model, warnings = warned(TWO_PL.replace("theta ~ 0", "theta ~ 0 + age"), data)
    assert "7 of 144 rows were dropped for missing values: 'y' in 1, 'age' in 6" in warnings
    assert "'p002'" in warnings
    assert mock_fit(model).log_lik()["row"][:6].to_numpy().tolist() == [0, 1, 3, 4, 5, 12]


def test_results_follow_the_order_of_the_input():
    data = rows(3).assign(person=np.repeat(["p10", "p2", "p1"], 6)).sample(frac=1, random_state=1)
    fit = mock_fit(build(RASCH, data))
    draw = fit.draws().iloc[0]
    chance = expit(
        [
            draw[["b_Intercept", f"r_item[{item},Intercept]", f"r_person[{who},Intercept]"]].sum()
            for item, who in zip(data["item"], data["person"], strict=True)
        ]
    )
    np.testing.assert_allclose(fit.predict()[0, 0], chance)
    np.testing.assert_allclose(np.exp(fit.log_lik()[0, 0]), np.where(data["y"], chance, 1 - chance))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ("prior(normal(0, 1), nlpar = log_a)", "Did you mean 'loga'"),
        ("prior(normal(0, 1), sd, group = Person, nlpar = theta)", "Did you mean 'person'"),
        ("prior(normal(0, 1), class = SD, nlpar = b)", "Did you mean 'sd'"),
        ("prior(normal(0, 1), sd)", "needs a nlpar"),
        ("prior(normal(0, 1), dpar = loga)", "Write nlpar = loga"),
        ("prior(normal(0, 1), Intercept, nlpar = b)", "class = b, coef = Intercept"),
        ("prior(normal(0, 1), nlpar = b) + prior(normal(0, 2), nlpar = b)", "same target"),
    ],
)
def test_every_prior_must_find_its_parameter(priors, message):
    with pytest.raises(irt.PriorError, match=message):
        build(TWO_PL, priors=priors)


@pytest.mark.parametrize("right", ["1 + length + (1 | item)", "1 + length", "1 + (1 | item)"])
@pytest.mark.parametrize("prior", ["normal(1, 1), lb = 0", "lognormal(0, 1)"])
def test_bounds_are_said_to_act_on_coefficients(right, prior):
    formula = f"y ~ a * theta; theta ~ 0 + (1 | person); a ~ {right}; prior({prior}, nlpar = a)"
    assert re.search(r"act on each of its coefficients.*exp\(a\)", warned(formula)[1])


@pytest.mark.parametrize("main", ["a * theta + b", "a * (theta - b)", "theta / a - b"])
def test_a_free_sign_is_refused(main):
    with pytest.raises(irt.ModelError, match=r"sign.*Write exp\(a\)"):
        build(f"y ~ {main}; a + b ~ 1 + (1 | item); theta ~ 0 + (1 | person)")


def test_redundant_location_and_scale_are_named_before_sampling():
    formula = f"y ~ exp(loga) * (theta - b); theta ~ 1 + (1 | person); {ITEMS}"
    warnings = warned(f"{formula}; prior(normal(0, 3), sd, nlpar = theta)")[1]
    assert "'b_theta_Intercept', 'b_b_Intercept' are redundant" in warnings
    assert re.search(r"sd_person__theta_Intercept and the slope 'loga'.*constant\(1\)", warnings)


@pytest.mark.parametrize(("link", "message"), [("identity", "leaves"), ("logit", "second time")])
def test_a_probability_out_of_range_or_linked_twice_is_refused(link, message):
    with pytest.raises(irt.ModelError, match=message):
        build(f"y ~ g + (1 - g) * inv_logit(eta); g ~ 1 + (1 | item); {ETA}", link=link)


@pytest.mark.parametrize(("optimize", "eta"), [(True, 40), (False, 20)])
def test_asymptote_models_stay_exact_where_the_curve_nears_one(optimize, eta):
    """The plain program passes a probability to `bernoulli`, which rounds to 1 at eta = 37."""

    def log_density(answer):
        formula = "y ~ 0.2 + 0.8 * inv_logit(eta); eta ~ 1; prior(flat, nlpar = eta)"
        data = pd.DataFrame({"y": [answer]})
        program = Interpreted(build(formula, data, link="identity", optimize=optimize).plan)
        points = np.array([[0.0], [1.0]])
        start, end = program.draws(points)["b_eta"][:, 0]
        far = points[1] * (eta - start) / (end - start)
        return program.stan.log_prob_grad(far)[0]

    assert log_density(0) - log_density(1) == pytest.approx(np.log(0.8) - eta)


@pytest.mark.parametrize("guess", ["1/4 + (3/4)", "1/k + (1 - 1/k)", "2^-2 + 3L/4L"])
def test_division_is_never_of_integers(guess):
    formula = f"y ~ {{}} * inv_logit(eta); {ETA}; bernoulli(identity)"
    models = [
        build(formula.format(x), rows().assign(k=4), optimize=False) for x in (guess, "0.25 + 0.75")
    ]
    programs = [Interpreted(model.plan) for model in models]
    point = np.linspace(-1, 1, programs[0].size)
    np.testing.assert_allclose(*(program.stan.log_prob_grad(point)[1] for program in programs))
    np.testing.assert_allclose(*(mock_fit(model).predict() for model in models))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~~ 1 + (1 | item)", "one '~'"),
        ("y ~ 1 ~ x", "one '~'"),
        ("y ~ 1 +\u00a0x", r"NO-BREAK SPACE \(U\+00A0\).*plain space"),
        ("y ~ x \u00d7 age", r"MULTIPLICATION SIGN.*Write \*"),
        ("y ~ x\u200b", "ZERO WIDTH SPACE"),
        ("y ~ x; family(\u201cbernoulli\u201d)", 'Write " instead'),
    ],
)
def test_stray_characters_are_named_and_pointed_at(formula, message):
    with pytest.raises(irt.FormulaError, match=rf"{message}.*\n.*\n *\^"):
        build(formula)


def test_typeset_signs_mean_the_plain_ones_in_formulas_and_never_in_labels():
    data = rows().assign(item=["a-1", "a\u22121", "b", "c", "d", "e"] * 24)
    plain = "y ~ theta - b; theta ~ 0 + (1 | person); b ~ -1 + item"
    typeset = build(plain.replace("-", "\u2212").replace("~", "\u223c"), data)
    assert typeset.stan_code == build(plain, data).stan_code
    assert len(coefficients(typeset)) == 6
