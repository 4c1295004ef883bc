"""Initial values of the plain program."""

import numpy as np
import pytest
import simulated
from lowering.building import build

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning")
BRIEF = {"chains": 1, "draws": 5, "seed": 1, "progress": False}


def test_an_sd_vector_that_is_sampled_in_parts_takes_initial_values():
    model = build(simulated.TWO_PL, optimize=False)
    fit = model.fit(**BRIEF, warmup=0, max_treedepth=1, inits={"sd_item": [40, 1e-6]})
    first, second = fit.values["sd_item"][0]
    assert first > 5 and second < 1e-4
    with pytest.raises(irt.SamplingError, match="2 numbers"):
        model.fit(**BRIEF, inits={"sd_item": [1]})


def test_a_probit_model_starts_under_a_covariate_with_large_values():
    model = build("y ~ 0 + I(1e4 * x) + I(1e4 * length); bernoulli(probit)", optimize=False)
    assert np.isfinite(model.fit(**BRIEF, warmup=20).draws()).all(axis=None)
