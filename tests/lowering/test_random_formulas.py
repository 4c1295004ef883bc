"""Whatever the text, a model is built whole or refused with an error of ours."""

import random

import numpy as np
import pytest
from lowering.building import build, mock_fit, rows
from lowering.random_formulas import damaged, random_model

import irtformula as irt


def is_usable(text, data):
    try:
        model = build(text, data)
    except irt.Error:
        return False
    assert "model {" in model.stan_code, text
    assert model.explain()
    fit = mock_fit(model)
    again = fit.log_lik(data=data[::-1])[..., ::-1]
    np.testing.assert_allclose(again, fit.log_lik(), rtol=1e-9, err_msg=text)
    return True


@pytest.mark.parametrize("seed", range(4))
def test_random_models_and_damaged_ones(seed):
    rng, data = random.Random(seed), rows(8, 4)
    texts = [random_model(rng) for _ in range(40)]
    assert sum(is_usable(text, data) for text in texts) >= 5
    assert sum(is_usable(damaged(rng, text), data) for text in texts) < len(texts)
