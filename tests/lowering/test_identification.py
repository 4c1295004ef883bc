"""Scales that get fixed, models that are refused, and redundancy that gets a warning."""

import numpy as np
import pandas as pd
import pytest
from lowering.building import build, rows, warned

import irtformula as irt

THETA = "theta ~ 0 + (1 | person)"
ITEMS = "b + la ~ 1 + (1 | item)"
FIXED_ITEMS = "b + la ~ 0 + item"
SD = ["sd_person__theta_Intercept"]
GRADED = "cumulative(); rating | thres(gr = item)"
NOMINAL = f"categorical(); choice ~ 1; {THETA}; nlf(muC ~ exp(la) * theta + b); {FIXED_ITEMS}"

SCALES = {
    f"y ~ b + exp(la) * theta; {THETA}; {ITEMS}": SD,
    f"y ~ (theta - b) / exp(la); {THETA}; {FIXED_ITEMS}": SD,
    f"y ~ 1.7 * a * (theta - b); nlf(a ~ log1p_exp(la)); {THETA}; {ITEMS}": SD,
    f"y ~ b + la * theta; {THETA}; {FIXED_ITEMS}; prior(lognormal(0, 1), nlpar = la)": SD,
    f"y ~ b + exp(la) * theta; theta ~ 0 + age + (1 | person); {ITEMS}": SD,
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 | gr(person, by = sex)); {ITEMS}": [f"{SD[0]}:sexf"],
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 | school/person); {ITEMS}": [
        "sd_school:person__theta_Intercept"
    ],
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 | person) + (1 | person:domain); {ITEMS}": SD,
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 + x | person); {FIXED_ITEMS}": SD,
    f"y ~ b + exp(la) * theta; theta ~ 0 + (0 + domain | person); {ITEMS}": [
        "sd_person__theta_domainnumbers",
        "sd_person__theta_domainwords",
    ],
    f"y ~ b + exp(la) * theta; theta ~ 0 + (0 + domain | person); {FIXED_ITEMS}": [
        "sd_person__theta_domainnumbers",
        "sd_person__theta_domainwords",
    ],
    f"y ~ b + exp(la) * theta; {THETA}; {FIXED_ITEMS}; prior(constant(1), nlpar = b)": SD,
    f"{GRADED} ~ (1 | person); disc ~ 1 + (1 | item)": ["sd_person__Intercept"],
    f"{GRADED} ~ age + (1 | person); disc ~ 0 + item": ["sd_person__Intercept"],
    f"{NOMINAL}; nlf(muB ~ exp(lb) * theta); lb ~ 0 + item": SD,
    f"{GRADED} ~ (0 + domain | person); disc ~ 1 + (1 | item)": [
        "sd_person__domainnumbers",
        "sd_person__domainwords",
    ],
    "acat(); rating ~ (0 + domain | person); disc ~ 0 + item": ["sd_person__domainnumbers"],
    # The slope cannot absorb a change of scale.
    f"y ~ b + exp(la) * theta; {THETA}; b ~ 0 + item; la ~ 0 + (1 | item)": [],
    f"y ~ b + exp(la * x) * theta; {THETA}; {ITEMS}": [],
    f"y ~ b + (1 + la * x) * theta; {THETA}; {ITEMS}": [],
    f"y ~ b + theta + exp(la) * x * theta; {THETA}; {ITEMS}": [],
    f"{NOMINAL}; nlf(muB ~ theta)": [],
    f"{GRADED} ~ (1 | person); disc ~ 0 + (1 | item)": [],
    f"{GRADED} ~ (1 | person); lf(disc ~ 0 + sex, cmc = FALSE)": [],
    # Something else sets the scale.
    f"y ~ exp(la) * (theta - length); {THETA}; la ~ 1": [],
    f"y ~ b + exp(la) * theta; {THETA}; {FIXED_ITEMS}; "
    "prior(constant(0), nlpar = la, coef = itemi03)": [],
    f"y ~ exp(la) * (theta - b); {THETA}; {FIXED_ITEMS}; "
    "prior(constant(1), nlpar = b, coef = itemi03)": [],
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 | school/person); {ITEMS}; "
    "prior(constant(1), class = sd, group = school, nlpar = theta)": [],
    f"y ~ b + exp(la) * theta; theta ~ 0 + (1 | gr(person, by = sex)); {ITEMS}; "
    "prior(constant(1), class = sd, group = person, coef = Intercept:sexm, nlpar = theta)": [],
    f"{GRADED} ~ (1 | person); disc ~ 1; "
    "prior(constant(2), class = Intercept, group = i02, coef = 3)": [],
    f"{GRADED} ~ (1 | person); disc ~ 1; prior(constant(0), class = Intercept, dpar = disc)": [],
}


def fixed_for_scale(model):
    priors = model.priors
    return list(priors.loc[priors["source"] == "fixed to set the scale", "parameter"])


@pytest.mark.parametrize("formula", SCALES)
def test_only_redundant_scales_are_fixed(formula):
    model, warnings = warned(formula)
    assert fixed_for_scale(model) == SCALES[formula]
    assert "both set the ability's scale" not in warnings
    assert all(f"{name} is fixed at 1" in model.explain() for name in SCALES[formula])


def test_persons_are_found_under_other_names_even_if_fewer_than_the_items():
    data = rows(5, 12).rename(columns={"person": "who", "item": "what"})
    formula = "y ~ b + exp(la) * theta; theta ~ 0 + (1 | who); b + la ~ 1 + (1 | what)"
    assert fixed_for_scale(build(formula, data)) == ["sd_who__theta_Intercept"]


def test_a_users_prior_keeps_the_sd_free_and_the_warning_gives_a_mend_that_works():
    formula = f"y ~ b + exp(la) * theta; {THETA}; {ITEMS}; prior(normal(0, 1), sd, nlpar = theta)"
    model, warnings = warned(formula)
    assert fixed_for_scale(model) == []
    mend = warnings.partition("use ")[2].removesuffix(".")
    assert "constant(1)" in mend
    assert warned(f"{formula}; {mend}")[1] == ""


def test_one_rare_anchor_among_many_rows_sets_the_scale():
    data = rows(6000, 6)
    data.loc[[1000, 20001], "item"] = "rare"
    formula = f"y ~ b + exp(la) * theta; {THETA}; {FIXED_ITEMS}"
    assert fixed_for_scale(build(formula, data)) == SD
    assert fixed_for_scale(build(formula, data, priors=irt.anchors({"rare": 0}, nlpar="la"))) == []


ETA = "eta ~ 1 + (1 | item) + (1 | person)"
IDENTITY = "bernoulli(identity)"
MISTAKES = {
    f"y ~ inv_logit(eta); {ETA}": "second time",
    f"y ~ exp(eta) / (1 + exp(eta)); {ETA}; bernoulli(probit)": "second time",
    f"y ~ g + (1 - g) * Phi(eta); g ~ 1; {ETA}": "second time",
    f"rating ~ 0.2 + 0.8 * inv_logit(eta); {ETA}; acat()": "second time",
    f"y ~ 0.25 + inv_logit(eta); {ETA}; {IDENTITY}": "leaves",
    f"y ~ length + (1 - length) * inv_logit(eta); {ETA}; {IDENTITY}": "leaves",
    f"y ~ 1 + (1 | person); {IDENTITY}": "leaves",
    f"y ~ b + la * theta; {THETA}; {FIXED_ITEMS}": "sign",
    f"y ~ la * (theta - b); {THETA}; {ITEMS}": "sign",
    f"y ~ b + (la + d * x) * theta; d ~ 1; {THETA}; {ITEMS}": "sign",
    f"y ~ b + la * theta + d * x * theta; d ~ 1; {THETA}; {ITEMS}": "sign",
    f"y ~ b + la * length * theta * exp(d); d ~ 1; {THETA}; {ITEMS}": "sign",
    f"categorical(); choice ~ 1; nlf(muB ~ la * theta); nlf(muC ~ b * theta); {THETA}; {ITEMS}": (
        "sign"
    ),
    "y ~ 0 + offset(x)": "nothing to estimate",
}


@pytest.mark.parametrize("formula", MISTAKES)
def test_wrong_models_are_refused(formula):
    with pytest.raises(irt.ModelError, match=MISTAKES[formula]):
        build(formula)


def test_one_bad_value_among_many_rows_is_found():
    data = rows(1000, 6).assign(guess=0.25)
    data.loc[1234, "guess"] = 25
    with pytest.raises(irt.ModelError, match="leaves"):
        build(f"y ~ guess + (1 - guess) * inv_logit(eta); {ETA}; {IDENTITY}", data)


SOUND = [
    f"y ~ logit(0.2 + 0.8 * inv_logit(eta)); {ETA}",
    f"y ~ inv_logit(w) * eta + (1 - inv_logit(w)) * x; w ~ 1; {ETA}",
    f"y ~ g + (1 - g) * inv_logit(eta); g ~ 0 + item; {ETA}; {IDENTITY}; "
    "prior(beta(5, 17), nlpar = g)",
    f"y ~ inv_logit(eta) * inv_logit(b + theta); {ETA}; {THETA}; b ~ 0 + item; {IDENTITY}",
    f"y ~ inv_logit(eta)^exp(k); k ~ 1; {ETA}; {IDENTITY}",
    f"y ~ 0 + item; {IDENTITY}; prior(beta(1, 1))",
    f"y ~ b + la * theta; {THETA}; {ITEMS}; prior(normal(1, 1), nlpar = la)",
    f"y ~ b + la * theta; {THETA}; {FIXED_ITEMS}; prior(constant(1), nlpar = la, coef = itemi01)",
    f"y ~ b + theta + la * x * theta; {THETA}; {ITEMS}",
    f"y ~ exp(la) * (theta - b); {THETA}; {FIXED_ITEMS}",
    "y ~ b + exp(la) * theta; theta ~ 0 + age + (1 | person); b + la ~ 0 + item + item:x",
    "y ~ 0 + item + sex + age + (1 | person)",
    "y ~ length + domain + (1 | item) + (1 | person)",
    f"{GRADED} ~ age + cs(x) + (1 | person); disc ~ 0 + item".replace("cumulative", "acat"),
    "time ~ item + (1 | person); sigma ~ item; beta ~ 1; exgaussian()",
    "choice ~ 0 + item + (1 | person); categorical()",
]


@pytest.mark.parametrize("formula", SOUND)
def test_sound_models_raise_no_alarm(formula):
    assert warned(formula, rows(60))[1] == ""


REDUNDANT = {
    "y ~ 0 + item + length + (1 | person)": "b_length",
    "y ~ x + I(2 * x + 1)": "b_x",
    "y ~ 1 + sex:domain": "b_Intercept",
    f"{GRADED} ~ length + (1 | person)": "b_length",
    "rating ~ x + cs(x); acat()": "bcs_x[1]",
    f"y ~ exp(la) * (theta - b); theta ~ 1 + (1 | person); {ITEMS}": "b_theta_Intercept",
    f"y ~ b + exp(la) * theta; theta ~ 1 + (1 | person); {FIXED_ITEMS}": "b_theta_Intercept",
    "time ~ 1; sigma ~ 0 + item + length; gaussian()": "b_sigma_length",
}


@pytest.mark.parametrize("formula", REDUNDANT)
def test_redundant_coefficients_are_named_in_a_warning(formula):
    warnings = warned(formula)[1]
    assert "are redundant" in warnings
    assert f"'{REDUNDANT[formula]}'" in warnings


def test_a_covariate_is_seen_to_be_absorbed_by_thousands_of_items():
    rng = np.random.default_rng(0)
    item = np.tile(np.arange(4000), 9)
    data = pd.DataFrame({"item": item.astype(str), "length": rng.normal(size=4000)[item]})
    data["y"] = rng.integers(0, 2, len(data))
    assert "Remove 'b_length'" in warned("y ~ 0 + factor(item) + length", data)[1]
    data.loc[12345, "length"] += 1
    assert "redundant" not in warned("y ~ 0 + factor(item) + length", data)[1]


def test_category_specific_effects_under_cumulative_get_a_warning():
    assert "out of order" in warned("rating ~ cs(x); cumulative()")[1]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + task + (1 | person)",
        "y ~ x + task + (1 | person)",
        "y ~ 0 + number + (1 | person)",
        "y ~ x + (0 + task | person)",
        "y ~ number + (1 | number)",
        f"y ~ theta - task; {THETA}",
    ],
)
def test_numeric_ids_are_no_slopes(formula):
    data = rows().assign(number=np.tile(np.arange(6), 24), task=np.tile([3, 9, 4, 70, 8, 1], 24))
    with pytest.raises(irt.DataError, match="numeric id"):
        build(formula, data)


@pytest.mark.parametrize(
    ("formula", "parameter"),
    [
        ("y ~ 0 + item + (1 | person) + (0 + position | person)", "sd_person__position"),
        ("y ~ wave + (1 | person) + (1 | person:wave)", "b_wave"),
        ("y ~ 0 + shuffled + (1 | person)", "b_shuffled"),
        ("y ~ 0 + I(position) + (1 | person)", "b_Iposition"),
        ("y ~ 0 + age + (1 | person)", "b_age"),
    ],
)
def test_whole_numbers_that_are_no_ids_are_slopes(formula, parameter):
    person, item = np.divmod(np.arange(144), 6)
    data = rows().assign(position=item + 1, wave=item // 2, shuffled=(person + item) % 6)
    assert parameter in build(formula, data).parameter_names
