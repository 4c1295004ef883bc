from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pytest
import simulated

import irtformula as irt


@pytest.fixture
def wide():
    return simulated.binary(slopes=0).pivot(index="person", columns="item", values="y")


@pytest.fixture
def unfitted(monkeypatch):
    monkeypatch.setattr(irt.Model, "fit", lambda model: model)


def test_each_keyword_reaches_its_step(wide, tmp_path, monkeypatch):
    monkeypatch.setattr(irt.Model, "fit", create_autospec(irt.Model.fit))
    wide.replace({0: "B", 1: "A"}).rename_axis("pupil").to_csv(tmp_path / "wide.csv")
    keywords = {"person": "pupil", "key": ["A"] * 12, "categories": ["A", "B", "C"]}
    irt.fit_wide(
        tmp_path / "wide.csv", "i01:i12", **keywords, optimize=False, seed=3, engine="stanli"
    )
    (model,), options = irt.Model.fit.call_args
    assert options == {"seed": 3, "engine": "stanli"} and not model.optimize
    assert model.formula == irt.build_formula(person="pupil")
    np.testing.assert_array_equal(model.data["response"], wide.to_numpy().ravel())


def test_a_q_matrix_is_joined_to_the_responses(wide, unfitted):
    q = pd.DataFrame({"item": wide.columns, "first": [1, 0, 1] * 4, "second": [0, 1, 1] * 4})
    model = irt.fit_wide(wide, "i01:i12", q_matrix=q[::-1], item_parameter_number=2)
    assert model.formula == irt.build_formula(q_matrix=q[::-1], item_parameter_number=2)
    np.testing.assert_array_equal(model.data["first"], np.tile(q["first"], 300))


def test_a_declared_scale_reaches_the_model(wide, unfitted):
    with pytest.warns(irt.DataWarning, match="Empty categories"):
        model = irt.fit_wide(wide + 1, "i01:i12", response_type="graded", categories=[1, 2, 3])
    assert "b_Intercept[i01,2]" in model.parameter_names


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"item_parameters": 2}, "item_parameter_number"),
        ({"family": "cumulative"}, "response_type"),
    ],
)
def test_an_unknown_keyword_is_an_error(keywords, message, wide):
    with pytest.raises(irt.Error, match=message):
        irt.fit_wide(wide, "i01:i12", **keywords)
