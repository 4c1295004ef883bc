import numpy as np
import pytest
import shapes

from irtformula.passes.bend_scales import best_knees, rebend, to_raw

NONE = np.array([1e12])


def half_normal(rng):
    """Draws of the log of a half-normal, and the gradient of that log's density."""
    sd = np.abs(rng.normal(size=(400, 1)))
    return np.log(sd), 1 - sd**2


def test_a_knee_is_set_where_the_sd_may_be_zero():
    assert best_knees(*half_normal(np.random.default_rng(0)), NONE) < 1


def test_a_lognormal_sd_stays_on_the_log_scale():
    logs = np.random.default_rng(0).normal(size=(400, 1))
    assert best_knees(logs, -logs, NONE) == NONE


def test_bent_gradients_are_those_of_the_bent_density():
    logs, gradients = half_normal(np.random.default_rng(1))
    knee = np.array([0.3])
    raw, bent = rebend(logs, gradients, NONE, knee)

    def log_density(x):
        return -0.5 * (knee * np.logaddexp(0, x - np.log(knee))) ** 2 - np.log1p(knee * np.exp(-x))

    np.testing.assert_allclose(raw, to_raw(np.exp(logs), knee))
    slopes = (log_density(raw + 1e-6) - log_density(raw - 1e-6)) / 2e-6
    np.testing.assert_allclose(bent, slopes, atol=1e-6)


@pytest.mark.parametrize(
    ("prior", "bent"), [("normal(0, 1)", True), ("constant(1)", False), ("uniform(0, 2)", False)]
)
def test_only_sds_that_range_over_all_positive_numbers_are_bent(prior, bent):
    model = shapes.model("rasch", priors=f"prior({prior}, class = sd, group = item)")
    assert ("sd_item" in model.plan.knees) is bent
