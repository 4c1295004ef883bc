"""Whole fits to real data. Each compiles a program, so they are slow."""

import numpy as np
import pandas as pd
import pytest

import irtformula as irt

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning")]

# Buerkner (2021), Bayesian Item Response Modeling in R with brms and Stan: mean, sd and bulk ESS.
SUMMARIES = {
    "r2 ~ 1 + (1 | item) + (1 | id)": {
        "sd_id__Intercept": (1.39, 0.07, 906),
        "sd_item__Intercept": (1.20, 0.19, 531),
        "b_Intercept": (-0.16, 0.26, 196),
    },
    "r2 ~ btype + situ + mode + (1 | item) + (0 + mode | id)": {
        "sd_id__modewant": (1.47, 0.09, 1827),
        "sd_id__modedo": (1.67, 0.10, 1766),
        "cor_id__modewant__modedo": (0.77, 0.04, 1678),
        "sd_item__Intercept": (0.46, 0.09, 1641),
        "b_Intercept": (1.89, 0.25, 1844),
        "b_btypescold": (-1.13, 0.24, 1938),
        "b_btypeshout": (-2.24, 0.25, 2095),
        "b_situself": (-1.12, 0.21, 2106),
        "b_modedo": (-0.78, 0.21, 2197),
    },
}
REST = "Gender + btype + situ + mode + mode:Gender + (0 + Gender | item) + (0 + mode | id)"
# From the same paper's text: mean and 95% interval.
INTERVALS = {
    "r2 ~ Gender + dif + (1 | item) + (1 | id)": {"b_dif": (-0.94, -1.22, -0.66)},
    f"r2 ~ Anger + {REST}": {"b_Anger": (0.06, 0.02, 0.09)},
    f"resp ~ Anger + {REST}; cumulative()": {"b_Anger": (0.07, 0.04, 0.11)},
    f"resp ~ cs(Anger) + {REST}; acat()": {
        "bcs_Anger[1]": (0.03, 0.00, 0.05),
        "bcs_Anger[2]": (0.10, 0.07, 0.13),
    },
}
ROUNDING = 0.005


@pytest.fixture
def fit_verbagg(shared):
    data = pd.read_csv(shared / "data" / "verbagg.csv.gz")
    data = data.assign(
        r2=data["r2"] == "Y",
        resp=pd.Categorical(data["resp"], ["no", "perhaps", "yes"], ordered=True),
        mode=pd.Categorical(data["mode"], ["want", "do"]),
        dif=1 * ((data["Gender"] == "F") & (data["mode"] == "do") & (data["btype"] != "shout")),
    )
    sds = irt.prior("normal(0, 3)", "sd")
    return lambda formula: irt.fit(formula, data, priors=sds, person="id", seed=1, progress=False)


@pytest.mark.parametrize("formula", SUMMARIES)
def test_verbagg_summaries(fit_verbagg, formula):
    summary = fit_verbagg(formula).summary()
    print(summary)
    for name, (mean, sd, ess) in SUMMARIES[formula].items():
        ours = summary.loc[name]
        error = sd * np.sqrt(1 / ess + 1 / ours["ess_bulk"])
        assert ours["mean"] == pytest.approx(mean, abs=ROUNDING + 4 * error), name
        assert ours["sd"] == pytest.approx(sd, abs=ROUNDING + 4 * error), name


@pytest.mark.parametrize("formula", INTERVALS)
def test_verbagg_intervals(fit_verbagg, formula):
    summary = fit_verbagg(formula).summary()
    print(summary)
    for name, published in INTERVALS[formula].items():
        ours = summary.loc[name]
        # The paper gives no ESS here. At 400, a 2.5% quantile has an error of 0.13 sd.
        errors = ours["sd"] * np.array([0.05, 0.13, 0.13])
        found = ours[["mean", "lower", "upper"]].to_numpy()
        assert (abs(found - published) < ROUNDING + 3 * errors).all()


@pytest.mark.parametrize("slipping", [False, True], ids=["3PL", "4PL"])
def test_asymptote_models_converge_on_spm_with_default_priors(shared, slipping):
    wide = pd.read_csv(shared / "data" / "spm_ls.csv")
    formula = f"""
    y ~ gamma + (1 - gamma{" - psi" * slipping}) * inv_logit(beta + exp(logalpha) * theta)
    theta ~ 0 + (1 | person)
    beta + logalpha + logitgamma{" + logitpsi" * slipping} ~ 1 + (1 |i| item)
    nlf(gamma ~ inv_logit(logitgamma)); {"nlf(psi ~ inv_logit(logitpsi))" * slipping}
    """
    data = wide.melt("person", var_name="item", value_name="y")
    fit = irt.fit(formula, data, link="identity", seed=1, progress=False)
    summary = fit.summary().drop("sd_person__theta_Intercept")
    divergent = fit.idata.sample_stats["diverging"].mean().item()
    print(summary, f"{divergent:.2%} divergent", *fit.record.notes, sep="\n")
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess_bulk"].min() >= 400
    assert divergent <= 0.001
