"""Our R-hat and ESS against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from irtformula.posterior.summary import diagnostics

KINDS = {
    "independent": lambda noise: noise,
    "sticky": lambda noise: lfilter([1], [1, -0.97], noise),
    "antithetic": lambda noise: lfilter([1], [1, 0.8], noise),
    "apart": lambda noise: noise + np.arange(noise.shape[1])[:, None],
    "unequal spread": lambda noise: noise * (1 + 3 * np.arange(noise.shape[1])[:, None]),
    "heavy tails": lambda noise: 1 / noise,
    "ties": lambda noise: np.round(2 * lfilter([1], [1, -0.5], noise)),
    "rejections": lambda noise: noise.repeat(3, axis=2)[..., : noise.shape[2]],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("chains", [1, 2, 4])
def test_diagnostics_equal_arviz(kind, chains):
    rng = np.random.default_rng(1)
    for draws in (4, 5, 6, 7, 8, 9, 10, 11, 25, 100, 333, 1000):
        values = KINDS[kind](rng.normal(size=(6, chains, draws)))
        values = values[np.ptp(values, axis=(1, 2)) > 0]
        bulk, tail, r_hat = diagnostics(values)
        np.testing.assert_allclose(bulk, array_stats.ess(values, method="bulk"), rtol=1e-9)
        expected = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        np.testing.assert_allclose(tail, expected, rtol=1e-9)
        if chains > 1:
            np.testing.assert_allclose(r_hat, array_stats.rhat(values, method="rank"), rtol=1e-9)


def test_a_lone_chain_is_judged_by_its_halves():
    drifting = np.random.default_rng(1).normal(size=(1, 1, 400)) + np.linspace(0, 5, 400)
    assert diagnostics(drifting)[2] > 1.2


def test_constants_and_very_short_chains_have_no_diagnostics():
    assert np.isnan(diagnostics(np.ones((1, 4, 100)))).all()
    assert np.isnan(diagnostics(np.arange(12.0).reshape(1, 4, 3))).all()
