"""Comparisons of the two engines."""

from datetime import date

import numpy as np
from densities import with_random_tuning

from irtformula.fitting.engines import load_in_process
from irtformula.stan.program import write_program


def assert_engines_agree(plan, backend_class):
    """CmdStan's form of the program in `backend_class`, against stanli's form in stanli."""
    rng = np.random.default_rng(0)
    plan = with_random_tuning(plan, rng)
    program = write_program(plan, "cmdstan")
    points = rng.uniform(-0.3, 0.3, (3, sum(program.sampled.values())))
    backend = backend_class(program.code, program.data, program.sampled)
    values, gradients = backend.compute_log_density(points)
    expected_values, expected_gradients = load_in_process(plan).compute_log_density(points)
    is_finite = np.isfinite(expected_values)
    assert is_finite.any() and (np.isfinite(values) == is_finite).all(), program.code
    assert np.ptp(values[is_finite] - expected_values[is_finite]) < 1e-8, program.code
    np.testing.assert_allclose(
        gradients[is_finite], expected_gradients[is_finite], rtol=1e-7, atol=1e-8
    )


def select_for_today(choices):
    """Compiling takes a minute, so each day's run compiles another of the choices."""
    return choices[date.today().toordinal() % len(choices)]
