"""Files that earlier releases wrote. They are never made again: a new format adds its own.

Both hold simulated data. The 2PL was sampled, and the graded model has made-up draws.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irtformula as irt

SAVED = Path(__file__).with_name("saved")


def test_a_sampled_fit_of_format_1_opens():
    with pytest.warns(irt.ConvergenceWarning):
        fit = irt.load(SAVED / "format-1-two-pl.nc")
    draws = fit.draws()
    beta, logalpha = (
        draws[f"b_{name}_Intercept"] + draws[f"r_item__{name}[Q 1/é,Intercept]"]
        for name in ("beta", "logalpha")
    )
    chance = expit(beta + np.exp(logalpha) * draws["r_person__theta[p001,Intercept]"])
    chances = fit.predict(kind="probabilities").sel(row=0, category="right")
    np.testing.assert_allclose(chances.to_numpy().ravel(), chance)
    assert fit.log_lik()["row"].values.tolist() == [row for row in range(240) if row != 3]
    assert fit.idata.sample_stats["diverging"].shape == (2, 10)
    assert "parameters {" in fit.stan_code and "is fixed at 1" in repr(fit)
    assert irt.items(fit).index[0] == "Q 1/é"


def test_transforms_thresholds_and_priors_of_format_1_keep_their_meaning():
    fit = irt.load(SAVED / "format-1-graded.nc")
    draws, ages = fit.draws(), fit.data["age"]
    new = pd.DataFrame({"person": ["p002"], "item": "i03", "age": 20, "sex": "m"})
    eta = draws["b_scaleage"] * (20 - ages.mean()) / ages.std() + draws["b_sexm"]
    eta += draws["r_person[p002,Intercept]"]
    lowest = fit.predict(new, "probabilities").sel(category=1).to_numpy().ravel()
    np.testing.assert_allclose(lowest, expit(draws["b_Intercept[i03,1]"] - eta))
    assert fit.priors.set_index("parameter").loc["b_sexm", "prior"] == "normal(0, 7)"
