"""The names of models, and the sentence that ranks them."""

import pandas as pd
import pytest
import simulated
from measure import made_up

import irtformula as irt
from irtformula.reporting.descriptions import describe_ranking, name_model


@pytest.mark.parametrize(
    ("response_type", "parameter_count", "expected"),
    [
        ("dichotom", 1, "Rasch (1PL)"),
        ("dichotom", 2, "2PL"),
        ("dichotom", 3, "3PL"),
        ("dichotom", 4, "4PL"),
        ("graded", 2, "Graded response"),
        ("partial_credit", 1, "Partial credit"),
        ("partial_credit", 2, "Generalised partial credit"),
        ("rating_scale", 1, "Rating scale"),
        ("sequential", 1, "Sequential"),
    ],
)
def test_a_model_is_named_from_its_item_table(response_type, parameter_count, expected):
    data = simulated.binary(60) if response_type == "dichotom" else simulated.graded(60)
    formula = irt.build_formula(
        response="y", response_type=response_type, item_parameter_number=parameter_count
    )
    assert name_model(made_up.fit(formula, data)) == expected


@pytest.mark.parametrize(
    ("difference", "standard_error", "expected"),
    [
        (-12.0, 3.0, "'A' is the better model: its predictive score (elpd) is 12.0 above"),
        (-12.0, 7.0, "No model is clearly better"),
        (-3.0, 0.5, "No model is clearly better"),
    ],
)
def test_a_model_is_better_only_beyond_its_error(difference, standard_error, expected):
    table = pd.DataFrame({"elpd_diff": [0, difference], "dse": [0, standard_error]}, ["A", "B"])
    assert describe_ranking(table).startswith(expected)


@pytest.mark.parametrize(
    ("bic", "expected"),
    [
        (90, "'B' is the better model by both AIC and BIC."),
        (99, "No model is clearly better"),
        (110, "The criteria disagree: AIC prefers 'B', and BIC"),
    ],
)
def test_maximum_likelihood_fits_are_ranked_by_both_criteria(bic, expected):
    table = pd.DataFrame({"aic": [95, 80], "bic": [100, bic]}, ["A", "B"])
    assert describe_ranking(table).startswith(expected)
