import json
import re

import pandas as pd
import pytest

from irtformula import Error, build_formula

Q_MATRIX = pd.DataFrame({"item": ["a", 'b"', "c"], "read": [1, 1, 0], "write": [0, 0, 1]})
TWO_PL = {"item_parameter_number": 2}
FOUR_PL = {"item_parameter_number": 4}


def lines(**keywords):
    return build_formula(**keywords).splitlines()


def test_no_keywords_give_the_rasch_model():
    assert lines() == [
        "response ~ 1 + (1 | person) + (1 | item)",
        "family(bernoulli, link = logit)",
    ]


def test_a_3pl_in_full():
    assert lines(item_parameter_number=3, pseudo_guess_dimension="item", response="y") == [
        "y ~ gamma + (1 - gamma) * inv_logit(skillintercept + exp(logalpha) * theta + beta)",
        "skillintercept ~ 1",
        "theta ~ 0 + (1 | person)",
        "logalpha ~ 1 + (1 |i| item)",
        "beta ~ 0 + (1 |i| item)",
        "logitgamma ~ 1 + (1 | item)",
        "nlf(gamma ~ inv_logit(logitgamma))",
        "family(bernoulli, link = identity)",
    ]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"item_effects": "fixed"}, ["response ~ 0 + (1 | person) + item"]),
        (
            {**TWO_PL, "item_effects": "fixed"},
            ["response ~ exp(logalpha) * theta + beta", "logalpha ~ 0 + item", "beta ~ 0 + item"],
        ),
        ({**TWO_PL, "correlated_items": False}, ["beta ~ 0 + (1 | item)"]),
        (
            {**TWO_PL, "item_grouping": "unit"},
            ["beta ~ 0 + (1 |i1| unit) + (1 |i| unit:item)"],
        ),
        ({"uniform_dif": "sex"}, ["response ~ 1 + (1 | person) + (1 + sex | item) + sex"]),
        (
            {**TWO_PL, "nonuniform_dif": "sex"},
            [
                "theta ~ 1 + (1 | person) + sex",
                "logalpha ~ 1 + sex + (1 + sex |i| item)",
                "beta ~ 0 + (1 + sex |i| item)",
                'prior(constant(0), coef = "Intercept", nlpar = theta)',
            ],
        ),
        (
            {**TWO_PL, "response_type": "graded"},
            [
                "response | thres(gr = item) ~ 1 + (1 | person)",
                "disc ~ 1 + (1 | item)",
                "family(cumulative, link = logit)",
            ],
        ),
        (
            {"response_type": "rating_scale", "item_effects": "fixed"},
            ["response ~ 1 + (1 | person) + item", "family(acat, link = logit)"],
        ),
        ({"testlet": "text"}, ["response ~ 1 + (1 | person) + (0 + text || person) + (1 | item)"]),
        (
            {**TWO_PL, "regular_dimensions": "text", "add_common_dimension": True},
            ["theta1 ~ 0 + (0 + text || person)"],
        ),
        (
            {**TWO_PL, "q_matrix": Q_MATRIX},
            [
                "theta1 ~ 0 + (1 |p| person)",
                "theta2 ~ 0 + (1 |p| person)",
                "logalpha1 ~ 0 + item",
                'prior(constant(0), coef = "itemc", nlpar = logalpha1)',
                r'prior(constant(0), coef = c("itema", "itemb\""), nlpar = logalpha2)',
            ],
        ),
        (
            {"unregular_dimensions": ["a", "b"], "correlated_dimensions": False},
            ["theta2 ~ 0 + (1 | person)"],
        ),
        (FOUR_PL, ["nlf(psi ~ (1 - gamma) * inv_logit(logitpsi))"]),
        ({**FOUR_PL, "fixed_careless_error": 0.05}, ["nlf(gamma ~ 0.95 * inv_logit(logitgamma))"]),
        ({**FOUR_PL, "ordered_asymptotes": False}, ["nlf(psi ~ inv_logit(logitpsi))"]),
        (
            {"person_covariables_all_dimensions": "age"},
            ["response ~ 1 + (1 | person) + (1 | item) + age"],
        ),
        (
            {**TWO_PL, "regular_dimensions": "area", "person_covariables_area": "age"},
            ["theta1 ~ 1 + (0 + area | person) + area * age"],
        ),
    ],
)
def test_keywords_give_their_statements(keywords, expected):
    assert set(expected) <= set(lines(**keywords))


@pytest.mark.parametrize(
    ("covariate", "text"),
    [
        ("mo(grade)", "mo(grade)"),
        ("poly(log(age), 2)", "poly(log(age), 2)"),
        ("age:`first language`", "age:`first language`"),
        ("age (months)", "`age (months)`"),
        ("pre-test", "`pre-test`"),
        ("2nd", "`2nd`"),
        ("a`b\\", r"`a\`b\\`"),
        ("x); y ~ f(z", "`x); y ~ f(z`"),
        ("family", "`family`"),
    ],
)
def test_terms_pass_through_and_other_text_stays_a_column_name(covariate, text):
    assert lines(person_covariables_main_effect=covariate)[0].endswith(f"item) + {text}")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"regular_dimension": "a"}, "Did you mean 'regular_dimensions'"),
        ({"person_covariables_maths": "age"}, "The dimensions are 'common'"),
        ({"item_parameter_number": 5}, "one of 1, 2, 3, 4"),
        ({"itme": None}, "Did you mean 'item'"),
        ({"signed_slopes": True}, "Set that to 2"),
        ({**TWO_PL, "signed_slopes": True, "nonuniform_dif": "sex"}, "shifts log-slopes"),
        ({**TWO_PL, "signed_slopes": True, "correlated_items": True}, "pooled slope"),
        ({"unregular_dimensions": "a", "add_common_dimension": False}, "needs a general ability"),
        ({"response_type": "nominal"}, "one of 'dichotom'"),
        ({"dimensionality_type": "multidimensional_noncompensatory"}, "must be one of"),
        ({"add_common_dimension": "yes"}, "True or False"),
        ({"person": 3}, "takes column names"),
        ({"skillintercept": ["a", "b"]}, "takes one column"),
        ({**TWO_PL, "fixed_pseudo_guess": 0.25}, "Set that to 3"),
        ({"item_parameter_number": 3, "fixed_careless_error": 0}, "Set that to 4"),
        ({"nonuniform_dif": "sex"}, "Set that to 2"),
        ({**FOUR_PL, "fixed_pseudo_guess": 25}, "is a probability"),
        ({**FOUR_PL, "fixed_pseudo_guess": 0.5, "fixed_careless_error": 0.5}, "less than 1"),
        ({**FOUR_PL, "fixed_pseudo_guess": 0.2, "pseudo_guess_dimension": "item"}, "Keep one"),
        ({**FOUR_PL, "fixed_pseudo_guess": "gamma"}, "name of a parameter"),
        ({**FOUR_PL, "response_type": "graded"}, "no guessing"),
        ({"add_common_dimension": True}, "beside other dimensions"),
        ({"correlated_dimensions": True}, "two or more dimensions"),
        ({"correlated_items": True}, "pooled slope"),
        ({"model_unique_alpha_groups_on_regular_dimensions": False}, "only to pooled slopes"),
        ({"regular_dimensions": "common"}, "cannot be called"),
        ({"regular_dimensions": "a", "unregular_dimensions": "a"}, "both a regular"),
        ({"regular_dimensions": "a", "dimensionality_type": "unidimensional"}, "contradicts"),
        ({"regular_dimensions": "a", "person_covariables_common": "x"}, "needs a common"),
        ({"regular_dimensions": "a", "person_covariables_a": "-x"}, "removes 'x'"),
        ({"regular_dimensions": "a", "testlet": "b"}, "beside a general ability"),
        ({"person_covariables_main_effect": "-x"}, "nothing to remove"),
        ({"person_grouping": ["person", "class"]}, "named twice"),
        ({"item_effects": "fixed", "item_covariables_intercept": "x"}, "leaves nothing"),
        ({"response_type": "graded", "item_grouping": "unit"}, "leaves nothing"),
        ({"q_matrix": Q_MATRIX.assign(read=[2, 1, 0])}, "only 0 and 1"),
        ({"q_matrix": Q_MATRIX.assign(read=[1, 0, 0])}, "load on no trait"),
        ({"q_matrix": ["read", "write"]}, "unregular_dimensions"),
    ],
)
def test_a_keyword_that_cannot_apply_is_an_error(keywords, message):
    with pytest.raises(Error, match=message):
        build_formula(**keywords)


def without_mends(statements):
    """Undo each difference from birtms that docs/keywords.md lists."""
    text = "\n".join(statements)
    for name in re.findall(r'prior\(constant\(0\), coef = "Intercept", nlpar = (\w+)\)', text):
        text = text.replace(f"\n{name} ~ 1 +", f"\n{name} ~ 0 +")
    text = re.sub(r"\|\w*\|", "|", text)
    text = re.sub(
        r"\(1 \| (\w+)\) \+ \(1 \| \1:(\w+)\) \+ \(1 \| \1:\2:(\w+)\)", r"(1 | \1/(\2/\3))", text
    )
    text = re.sub(r"\(1 \| (\w+)\) \+ \(1 \| \1:(\w+)\)", r"(1 | \1/\2)", text)
    text = re.sub(r"~ (\(1 - \w+\)|[\d.]+) \* inv_logit\(logit", "~ inv_logit(logit", text)
    text = text.replace("(1 + gender | item)", "(0 + gender | item)")
    if "(0 + gender | item)" in text and "theta" in text:
        text = text.replace("person) + gender", "person)").replace(
            "r | item)", "r | item) + gender"
        )
    return [
        line for line in text.splitlines() if not line.startswith(("prior(", "factors(", "family("))
    ]


def test_every_birtms_formula_is_reproduced_up_to_the_listed_mends(shared):
    entries = json.loads((shared / "reference/formulas.json").read_text())
    entries = [entry for entry in entries if "model_specifications" in entry]
    assert len(entries) >= 96
    for entry in entries:
        keywords = {**entry["model_specifications"], **(entry.get("variable_specifications") or {})}
        statements = lines(**keywords)
        assert statements[-1] == f"family({entry['family']}, link = {entry['link']})"
        assert without_mends(statements) == entry["formula"], entry["id"]
