import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up
from numpy.testing import assert_allclose
from scipy.special import expit

import irtformula as irt

DATA = made_up.table()
PEOPLE = DATA.drop_duplicates("person").set_index("person")
ITEMS = list(DATA["item"].unique())
AGE = PEOPLE["age"].mean()


def column(draws, name):
    return draws[name].to_numpy()[:, None]


def test_three_ways_of_writing_a_2pl_give_one_table():
    a, b = np.linspace(0.6, 2, 6), np.linspace(1.5, -1, 6)
    theta = np.linspace(-2, 2, len(PEOPLE))

    def written(main, sd, slopes, places):
        formula = f"{main}; theta ~ 0 + (1 | person); loga ~ 0 + item; k ~ 0 + item"
        values = {"sd_person__theta_Intercept": sd}
        values |= {f"b_loga_item{x}": y for x, y in zip(ITEMS, np.log(slopes), strict=True)}
        values |= {f"b_k_item{x}": y for x, y in zip(ITEMS, places, strict=True)}
        names = (f"r_person__theta[{x},Intercept]" for x in PEOPLE.index)
        values |= dict(zip(names, sd * theta, strict=True))
        return irt.from_parameters(made_up.model(formula), values)

    for fit in (
        written("y ~ exp(loga) * (theta - k)", 1, a, b),
        written("y ~ exp(loga) * theta + k", 1, a, -a * b),
        written("y ~ exp(loga) * (theta + k)", 2.5, a / 2.5, -2.5 * b),
    ):
        assert_allclose(irt.items(fit)[["a", "b"]], np.column_stack([a, b]), atol=1e-12)
        assert_allclose(irt.items(fit, "easiness")["easiness"], -b, atol=1e-12)
        assert_allclose(irt.items(fit, "intercept")["intercept"], -a * b, atol=1e-12)
        assert_allclose(irt.persons(fit)["theta"], theta, atol=1e-12)


def test_uncentred_age_belongs_to_the_ability_and_item_covariates_to_the_items():
    fit = made_up.fit("y ~ 1 + age + sex + length + (1 | item) + (1 | school) + (1 | person)")
    draws = fit.draws()
    sd = column(draws, "sd_person__Intercept")
    easiness = column(draws, "b_Intercept") + column(draws, "b_age") * AGE
    easiness = easiness + made_up.effects(draws, "r_item", ITEMS)
    easiness += column(draws, "b_length") * DATA["length"].to_numpy()[:6]
    items = irt.items(fit, prob=0.5)
    assert_allclose(items["a"], sd.mean())
    assert_allclose(items["b"], (-easiness / sd).mean(axis=0))
    assert_allclose(items["b_sd"], (easiness / sd).std(axis=0, ddof=1))
    assert_allclose(items["b_lower"], np.quantile(-easiness / sd, 0.25, axis=0))
    ability = made_up.effects(draws, "r_person", PEOPLE.index)
    ability = ability + made_up.effects(draws, "r_school", PEOPLE["school"])
    ability += column(draws, "b_age") * (PEOPLE["age"].to_numpy() - AGE)
    ability += column(draws, "b_sexm") * (PEOPLE["sex"] == "m").to_numpy()
    assert_allclose(irt.persons(fit)["theta"], (ability / sd).mean(axis=0))
    pd.testing.assert_frame_equal(irt.items(fit, at={"age": 30, "sex": "m"}), irt.items(fit))


@pytest.mark.parametrize("age", [None, 16])
def test_a_covariate_outside_the_slope_moves_the_curves_and_not_theta(age):
    fit = made_up.fit(simulated.TWO_PL.replace("beta ~ 1 +", "beta ~ 1 + age +"))
    draws = fit.draws()
    a = np.exp(
        column(draws, "b_logalpha_Intercept") + made_up.effects(draws, "r_item__logalpha", ITEMS)
    )
    beta = column(draws, "b_beta_Intercept") + made_up.effects(draws, "r_item__beta", ITEMS)
    beta += column(draws, "b_beta_age") * (age or AGE)
    assert_allclose(irt.items(fit, at=age and {"age": age})["b"], (-beta / a).mean(axis=0))
    theta = made_up.effects(draws, "r_person__theta", PEOPLE.index)
    assert_allclose(irt.persons(fit)["theta"], theta.mean(axis=0))


@pytest.mark.parametrize("age", [None, 9])
def test_age_slopes_of_items_are_taken_at_the_reference(age):
    fit = made_up.fit("y ~ 1 + age + (1 | item) + (0 + age | item) + (1 | person)")
    draws = fit.draws()
    easiness = column(draws, "b_Intercept") + column(draws, "b_age") * AGE
    easiness = easiness + made_up.effects(draws, "r_item", ITEMS)
    easiness += made_up.effects(draws, "r_item", ITEMS, "age") * (age or AGE)
    expected = (-easiness / column(draws, "sd_person__Intercept")).mean(axis=0)
    assert_allclose(irt.items(fit, at=age and {"age": age})["b"], expected)


def test_a_subtracted_covariate_is_part_of_theta():
    fit = made_up.fit(
        "y ~ exp(loga) * (theta - b); theta ~ 0 + (1 | person); loga ~ 1 + (1 | item);"
        "b ~ 1 + age + (1 | item)"
    )
    draws = fit.draws()
    theta = made_up.effects(draws, "r_person__theta", PEOPLE.index)
    theta = theta - column(draws, "b_b_age") * (PEOPLE["age"].to_numpy() - AGE)
    assert_allclose(irt.persons(fit)["theta"], theta.mean(axis=0))


def test_each_trait_has_its_own_regression():
    fit = made_up.fit("y ~ domain * age + (1 | item) + (0 + domain | person)")
    draws, persons = fit.draws(), irt.persons(fit)
    for name, slope in (
        ("domainnumbers", column(draws, "b_age")),
        ("domainwords", column(draws, "b_age") + column(draws, "b_domainwords:age")),
    ):
        ability = made_up.effects(draws, "r_person", PEOPLE.index, name)
        ability = ability + slope * (PEOPLE["age"].to_numpy() - AGE)
        sd = column(draws, f"sd_person__{name}")
        assert_allclose(persons[f"theta_{name}"], (ability / sd).mean(axis=0))
        loads = DATA["domain"][:6] == name.removeprefix("domain")
        assert_allclose(irt.items(fit)[f"a_{name}"], sd.mean() * loads, atol=1e-12)


def test_asymptotes_are_found_however_they_are_written():
    fit = made_up.fit(
        "y ~ 0.95 - (0.95 - inv_logit(g)) * (1 - inv_logit(eta)); g ~ 1 + (1 | item);"
        "eta ~ 1 + (1 | item) + (1 | person)",
        link="identity",
    )
    draws, items = fit.draws(), irt.items(fit)
    guess = expit(column(draws, "b_g_Intercept") + made_up.effects(draws, "r_item__g", ITEMS))
    assert_allclose(items["c"], guess.mean(axis=0))
    assert_allclose(items["d"], 0.95)


@pytest.mark.parametrize("family", ["cumulative", "acat"])
def test_an_item_table_makes_a_bank_with_the_same_curves(family):
    data = DATA.assign(grade=DATA["grade"].where(DATA["item"] != "i01", DATA["grade"].clip(1, 3)))
    formula = "grade | thres(gr = item) ~ 1 + age + (1 | person); disc ~ 1 + (1 | item)"
    fit = made_up.fit(formula, data, family, draws=1)
    table = irt.items(fit)
    assert table["b3"].isna().tolist() == [True] + [False] * 5
    bank = irt.from_items(table, family, categories=[1, 2, 3, 4])
    pd.testing.assert_frame_equal(irt.curves(bank), irt.curves(fit))


def test_results_keep_the_labels_and_order_of_the_data():
    numbers = {label: 100 - 7 * k for k, label in enumerate(PEOPLE.index)}
    fit = made_up.fit(simulated.RASCH, DATA.assign(person=DATA["person"].map(numbers))[::-1])
    persons, draws = irt.persons(fit), fit.draws()
    assert list(persons.index) == list(numbers.values())[::-1]
    assert list(irt.items(fit).index) == ITEMS[::-1]
    theta = made_up.effects(draws, "r_person", persons.index)
    assert_allclose(persons["theta"], (theta / column(draws, "sd_person__Intercept")).mean(axis=0))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ 1 + (1 | item)", {}, "no ability"),
        ("y ~ 1 + (1 | item) + (1 | school)", {}, "no ability"),
        ("y ~ k - square(t); t ~ 1 + (1 | item) + (1 | person); k ~ 1", {}, "not linear"),
        (simulated.TWO_TRAITS, {"form": "difficulty"}, "several traits"),
        (simulated.RASCH, {"form": "easyness"}, "Did you mean 'easiness'"),
        (simulated.RASCH, {"at": {"age": 3}}, "does not use"),
        ("y ~ (1 | item) + (1 | school) + (1 | person)", {"at": {"school": "x"}}, "school 'x'"),
    ],
)
def test_items_say_why_they_have_no_meaning(formula, options, cause):
    with pytest.raises(irt.Error, match=cause):
        irt.items(made_up.fit(formula), **options)
