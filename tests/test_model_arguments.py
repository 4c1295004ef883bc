"""Every argument of a model is used or refused."""

import pytest
import simulated

import irtformula as irt

FORMULA = "y ~ 0 + item + age + (1 | person)"


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("update", "optimize"),
        ("update", "keep_unused_levels"),
        ("fit", "prior_only"),
        ("fit", "refit"),
        ("maximize", "progress"),
    ],
)
def test_text_is_not_taken_as_a_true_flag(method, name):
    model = irt.Model(FORMULA, simulated.binary())
    with pytest.raises(irt.Error, match=f"{name} must be True or False; got 'no'"):
        getattr(model, method)(**{name: "no"})


def test_the_response_is_refused_as_the_item_column():
    with pytest.raises(irt.DataError, match="item='y' names the response"):
        irt.Model(FORMULA, simulated.binary(), item="y")


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
def test_update_restores_values_that_are_no_longer_declared_missing():
    data = simulated.binary()
    model = irt.Model(FORMULA, data, missing_values={"age": [data["age"].iloc[0]]})
    assert model.lowered.frame.size < len(data)
    assert model.update(missing_values=None).lowered.frame.size == len(data)
