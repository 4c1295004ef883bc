import numpy as np
import pytest
import simulated

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning")
ITEMS = "loga + b ~ 0 + item; theta ~ 1 + (1 | person)"


def fit_anchored(form, origin, unit):
    slopes, difficulties = np.array([1.2, 0.9]) / unit, origin + unit * np.array([-0.8, 0.6])

    def make_anchors(values, **selector):
        return irt.anchors(dict(zip(["i01", "i03"], values, strict=True)), **selector)

    if form in ("cumulative", "acat"):
        formula = "y | thres(gr = item) ~ theta; theta ~ 1 + (1 | person); disc ~ 0 + item"
        thresholds = difficulties[:, None] + unit * np.array([-1, 0, 1])
        priors = [make_anchors(np.log(slopes), dpar="disc"), make_anchors(thresholds.tolist())]
        return irt.Model(formula, simulated.graded(items=4), form, priors=priors).maximize()
    predictor, locations = {
        "difficulty": ("exp(loga) * (theta - b)", difficulties),
        "intercept": ("exp(loga) * theta + b", -slopes * difficulties),
    }[form]
    priors = [make_anchors(np.log(slopes), nlpar="loga"), make_anchors(locations, nlpar="b")]
    return irt.Model(
        f"y ~ {predictor}; {ITEMS}", simulated.binary(items=5), priors=priors
    ).maximize()


@pytest.mark.parametrize("form", ["difficulty", "intercept", "cumulative", "acat"])
def test_anchors_on_a_reporting_scale_give_the_same_fit(form):
    expected, actual = fit_anchored(form, 0, 1), fit_anchored(form, 500, 100)
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)
    np.testing.assert_allclose(irt.items(actual)["a_sd"] * 100, irt.items(expected)["a_sd"], 0.01)
    scores = [irt.score(fit)["theta"] for fit in (actual, expected)]
    np.testing.assert_allclose((scores[0] - 500) / 100, scores[1], atol=2e-3)
