"""New rows are read by the levels and transforms of the fit."""

import copy
import json

import numpy as np
import pytest
from lowering.building import build, mock_fit, rows

import irtformula as irt
from irtformula.lowering.lower import restore

FORMULAS = [
    "y ~ scale(x) + poly(age, 2) + bs(time, df = 5) + I(scale(length)^2) + (1 | person)",
    "y ~ sex * domain + relevel(choice, 'B') + factor(rating) + (1 + x | school/person)",
    "y | weights(time, scale = TRUE) ~ mo(rating) + (mo(rating) | item) + offset(x)",
    "y ~ (0 + domain | gr(person, by = sex, pw = age))",
    "y ~ b * sex + theta; b ~ 0 + item; theta ~ 0 + (1 | person)",
    "rating | thres(gr = item) ~ age + cs(x) + (1 | person); disc ~ length; acat()",
    "choice ~ age + (1 | item); categorical()",
    "time ~ x; sigma ~ (1 | item); lognormal()",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("chosen", [[50], [101, 3, 77, 3]])
def test_a_row_predicts_the_same_in_any_company(formula, chosen):
    fit = mock_fit(build(formula))
    memory, new = copy.deepcopy(fit.lowered.memory), rows().iloc[chosen]
    np.testing.assert_allclose(fit.log_lik(data=new), fit.log_lik()[..., chosen])
    without_response = new.drop(columns=fit.ir.response)
    np.testing.assert_allclose(
        fit.predict(without_response, "linear"), fit.predict(kind="linear")[:, :, chosen]
    )
    assert fit.lowered.memory == memory


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_model_is_restored_from_json(formula):
    fit = mock_fit(build(formula))
    lowered, model = fit.lowered, fit.ir
    priors = {
        name: density
        for vector in model.parameters
        for name, density in zip(model.names(vector), model.priors[vector], strict=True)
    }
    memory = json.loads(json.dumps(lowered.memory, allow_nan=False))
    restored = irt.Fit(restore(lowered.source, lowered.data, memory, priors), fit.values)
    np.testing.assert_array_equal(restored.log_lik(), fit.log_lik())
    bank = restore(lowered.source, lowered.data.drop(columns=model.response), memory, priors)
    assert bank.model.parameter_names() == fit.parameter_names


def test_predictions_need_no_weights():
    fit = mock_fit(build("y | weights(time) ~ (1 | gr(person, pw = age))"))
    np.testing.assert_array_equal(fit.predict(rows()[["person"]]), fit.predict())


def test_a_missing_covariate_gives_nan_in_its_own_row():
    fit = mock_fit(build("y ~ x"))
    predicted = fit.predict(rows()[:3].assign(x=[1, None, 2]))
    assert predicted.isnull()[0, 0].to_numpy().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ x", {"x": "high"}, "held numbers"),
        ("y ~ x", {"x": np.inf}, "infinite"),
        ("y ~ mo(rating)", {"rating": 5}, "from 1 to 4"),
        ("y ~ 0 + item", {"item": "new"}, "not seen: 'new'"),
        ("rating | thres(gr = item) ~ 1; acat()", {"item": "new"}, "not seen: 'new'"),
        ("y ~ a * sex; a ~ 1", {"sex": "x"}, "not seen: 'x'"),
    ],
)
def test_values_that_the_fit_cannot_place_are_refused(formula, change, message):
    with pytest.raises(irt.DataError, match=message):
        mock_fit(build(formula)).predict(rows().assign(**change), allow_new_levels=True)
