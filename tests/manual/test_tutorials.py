"""Each tutorial runs, draws the figures that it shows, and finds what its prose says."""

import numpy as np
import pytest
from pytest import approx

import irtformula as irt
from docs.examples import TUTORIALS, figures, run

pytestmark = [
    pytest.mark.extended,
    pytest.mark.filterwarnings("error::irtformula.ConvergenceWarning"),
]


def is_behind(ranking, name, best=None):
    """The tutorials' rule: by more than 4, and by more than twice the standard error."""
    gap = (ranking["elpd_diff"][best] if best else 0) - ranking["elpd_diff"][name]
    return gap > max(4, 2 * ranking["dse"][name])


def keywords(ranking, items, truth, traits, gain, **_):
    assert is_behind(ranking, "1PL", "2PL") and is_behind(ranking, "2PL")
    assert not is_behind(ranking, "3PL")
    assert items["c_lower"]["i1"] < 0.25 < items["c_upper"]["i1"]
    assert items["a"]["i2"] > items["a"]["i1"]
    assert (items["a"].to_numpy() < truth["a"])[:4].all()
    correlation = traits.filter(like="cor_", axis=0).squeeze()
    assert correlation["mean"] == approx(0.7, abs=0.05) and correlation["upper"] < 0.85
    assert is_behind(gain, "one trait")


def vocabulary(two_pl, estimates, truth, shares, rankings, **_):
    words = irt.items(two_pl)
    is_verb = words.index.str[1:].astype(int) % 2 == 0
    assert words["b"][is_verb].mean() > words["b"][~is_verb].mean() + 0.5
    assert words["a"].min() < 1 and round(words["a"].max()) == 3
    assert all(row["lower"] < truth[name] < row["upper"] for name, row in estimates.iterrows())
    month, verb = estimates["mean"][["b_theta_months", "b_beta_kindverb"]]
    assert month == approx(0.25, abs=0.03) and verb == approx(-1.5, abs=0.1)
    assert round(-verb / month) == 6
    assert list(shares["share"]) == approx([0.5, 0.8], abs=0.05)
    for by, gain in {"person": 95, "response": 10}.items():
        elpd = rankings[by]["elpd_diff"]
        assert is_behind(rankings[by], "Rasch", "2PL")
        assert elpd["2PL + age"] - elpd["2PL"] == approx(gain, abs=5)
        assert not is_behind(rankings[by], "2PL + age")


def short_test(scalability, factor, test, fit, items, item_fit, pairs, totals, reliability, **_):
    assert (scalability["violations"] == 0).all() and scalability["h"].max() < 0.2
    assert factor.dimensions == 1 and factor.indices["scaled"]["p"] > 0.05
    assert round(test["p_value"]["2PL"], 2) == 0.97
    assert test["aic"].idxmin() == test["bic"].idxmin() == "1PL"
    assert (items["b_upper"] < 0).all()
    third = item_fit.loc["i3"]
    assert third["infit_rep_lower"] < third["infit"] < third["infit_rep_upper"] < 0.9
    assert not item_fit["flagged"].any() and not pairs["flagged"].any()
    assert totals["observed"].between(totals["expected_lower"], totals["expected_upper"]).all()
    curve = irt.information(fit).set_index("theta")
    assert round(curve["information"].idxmax()) == -2 and curve["se"].min() > 1
    assert round(reliability, 1) == 0.3


def explanatory(rasch, effects, shares, contrast, ordinal, steps, **_):
    hardest_last = irt.items(rasch)["b"].sort_values().index
    assert hardest_last[0].endswith("Curse") and hardest_last[-1].endswith("Shout")
    design = ["b_btypescold", "b_btypeshout", "b_situself"]
    assert list(effects["mean"][design]) == approx([-1, -2, -1], abs=0.2)
    assert (effects["lower"][["b_modewant", "b_Anger"]] > 0).all()
    assert effects["lower"]["b_GenderM"] < 0 < effects["upper"]["b_GenderM"]
    assert list(shares["share"]) == approx([0.05, 0.87], abs=0.02)
    assert contrast["probability"].item() > 0.99
    slopes = effects.index.drop("b_Intercept")
    assert (np.sign(steps["mean"][slopes]) == np.sign(effects["mean"][slopes])).all()
    chances = irt.conditional_effects(ordinal, "Anger", kind="probabilities")
    chances = chances.pivot(index="Anger", columns="category", values="estimate")
    assert list(chances.iloc[[0, -1]].idxmax(axis=1)) == ["no", "yes"]
    spans = chances.max() - chances.min()
    assert spans["perhaps"] < min(spans["no"], spans["yes"]) / 2


def item_bank(errors, trial, eap, wle, conversion, **_):
    assert set(errors["broad"].round(1)) == {0.6, 0.7}
    assert errors["targeted"].idxmin() == approx(1) and round(errors["targeted"].min(), 2) == 0.36
    assert list(trial.loc["misclassified"]) == approx([0.09, 0.06], abs=0.01)
    assert trial.loc["rmse below -1.5"].idxmin() == "broad"
    assert list(trial.loc["covered"]) == approx([0.95, 0.95], abs=0.01)
    assert (eap.loc["Ana", ["theta", "theta_sd"]] < eap.loc["Ben", ["theta", "theta_sd"]]).all()
    assert (wle["theta"] - eap["theta"]).idxmax() == "Cem"
    assert (conversion["theta"] > 1).idxmax() == 7
    near = conversion.loc[5:8]
    assert ((near["theta_lower"] < 1) & (near["theta_upper"] > 1)).all()


CLAIMS = {
    "keywords": keywords,
    "vocabulary": vocabulary,
    "short-test": short_test,
    "explanatory": explanatory,
    "item-bank": item_bank,
}


@pytest.mark.parametrize(
    "page",
    # The keywords tutorial fits five models, for three CPU minutes.
    [
        pytest.param(x, id=x.stem, marks=[pytest.mark.slow] * (x.stem == "keywords"))
        for x in TUTORIALS
    ],
)
def test_tutorial(page, tmp_path):
    variables, _ = run(page, tmp_path)
    assert {path.name for path in tmp_path.glob("*.png")} == {path.name for path in figures(page)}
    CLAIMS[page.stem](**variables)
