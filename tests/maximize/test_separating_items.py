"""Items whose slope diverges, so that their curve is a step function."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtformula as irt


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
def test_diverged_slope_has_no_estimate():
    rng = np.random.default_rng(1)
    logits = 1.5 * rng.normal(size=40)[:, None] - np.linspace(-1, 1, 6)
    wide = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape))).add_prefix("q")
    wide["step"] = 1 * (wide.sum(axis=1) > 3)
    formula = irt.build_formula(item_parameter_number=2, item_effects="fixed")
    with pytest.warns(irt.ConvergenceWarning, match="'step' separate the persons"):
        fit = irt.Model(formula, irt.compose(wide, list(wide))).maximize()
    items = irt.items(fit)[["a", "b"]]
    assert items.loc["step"].isna().all()
    assert items.drop("step").notna().all(axis=None)
    assert np.isnan(fit.summary().loc["b_logalpha_itemstep", "mean"])
    assert np.isfinite(irt.score(fit)["theta"]).all()


def test_step_function_item_gives_the_mean_of_a_truncated_normal():
    bank = irt.from_items(pd.DataFrame({"item": ["x"], "a": 1e6, "b": 0.3217}))
    expected = [stats.truncnorm.mean(-np.inf, 0.3217), stats.truncnorm.mean(0.3217, np.inf)]
    actual = irt.score(bank, pd.DataFrame({"x": [0, 1]}))["theta"]
    np.testing.assert_allclose(actual, expected, atol=0.002)
