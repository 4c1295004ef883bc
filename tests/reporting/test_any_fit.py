"""Every kind of fit gets a page, on which what does not apply says why."""

import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up
from measure.test_any_formula import FORMULAS
from numpy.testing import assert_allclose
from reporting import pages

import irtformula as irt
from irtformula.reporting import assumptions, comparison, measurement, misfit, samples

pytestmark = pytest.mark.extended

QUICK = ("regression", "graded", "nominal", "lognormal", "unfolding", "two traits")
REASONS = {
    "unfolding": "not linear in the ability",
    **dict.fromkeys(
        ("nominal", "binomial", "gaussian", "lognormal", "exgaussian"), "binary and ordinal"
    ),
}


def reasons(page):
    return [x.text for x in page.all("p") if x.text.startswith("Not shown.")]


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x not in QUICK)) for x in FORMULAS]
)
def test_any_formula(name, page_of):
    data = made_up.table().sample(frac=0.9, random_state=0)
    page = page_of(made_up.fit(FORMULAS[name], data))
    assert page.section("Curves").all("svg") and page.section("Abilities").all("svg")
    assert "p001" not in page.text
    if name in REASONS:
        assert any(REASONS[name] in reason for reason in reasons(page))
    else:
        assert len(page.section("Items").rows()) == len(page.section("Model fit").rows()) == 6


def test_covariates_get_figures_and_their_share_of_variance(page_of):
    section = page_of(made_up.fit(f"{simulated.RASCH} + age + sex")).section("Parameters")
    captions = [x.all("figcaption")[0].text for x in section.all("figure") if x.all("svg")]
    assert [caption.split(",")[0] for caption in captions] == [
        "The response by age",
        "The response by sex",
    ]
    assert section.rows(-1)[0][:2] == ["person", "theta"]


@pytest.mark.parametrize(
    ("formula", "columns", "reason"),
    [
        ("y ~ age", ["y", "age"], "which column holds the persons"),
        ("y ~ (1 | item)", ["y", "person", "item"], "has no ability"),
        ("y ~ (1 | person)", ["y", "person"], "which column holds the items"),
    ],
)
def test_a_model_without_persons_items_or_abilities(formula, columns, reason, page_of):
    page = page_of(made_up.fit(formula, made_up.table()[columns]))
    assert page.section("Parameters").rows()
    for title in ("Items", "Curves", "Model fit"):
        (line,) = reasons(page.section(title))
        assert reason in line


def test_maximum_likelihood_fits_and_their_comparison(page_of):
    data = simulated.binary(items=6)
    two = "y ~ b + exp(la) * t; t ~ 0 + (1 | person); b + la ~ 0 + item"
    fits = [irt.Model(x, data).maximize() for x in ("y ~ 0 + item + (1 | person)", two)]
    page = page_of(fits)
    rows = page.section("Comparison").rows()
    assert [row[0] for row in rows] == ["Model 1", "Model 2"] and rows[1][5] == "Model 1"
    assert_allclose([pages.value(row[3]) for row in rows], [x.aic for x in fits], atol=0.05)
    assert "marginal maximum likelihood" in page.sections("Methods")[0].text
    assert [x.split()[2] for x in reasons(page)] == ["Maximum"] * 2
    assert "responses are those of 'Model 1'" in page.sections("Checks without")[1].text


def test_posteriors_are_compared_and_a_failure_is_named(rasch_fit, page_of):
    other = irt.Fit(rasch_fit.lowered, {x: y[:1000] for x, y in rasch_fit.values.items()})
    fits = {"<b>all</b>": rasch_fit, "some": other}
    page = page_of(fits | {"broken": irt.DataError("Person 'p001' is at fault.")})
    assert "broken: Did not fit." in page.section("Convergence").text
    assert "p001" not in page.text and not page.all("b")
    for number, by in enumerate(("response", "person")):
        rows, expected = page.section("Comparison").rows(number), irt.compare(fits, by)
        assert [row[0] for row in rows] == list(expected.index)
        assert_allclose([pages.value(row[1]) for row in rows], expected["elpd"], atol=0.05)


def test_fits_of_different_responses_are_reported_without_a_ranking(page_of):
    fits = [made_up.fit(simulated.RASCH, made_up.table(seed=seed)) for seed in (0, 1)]
    page = page_of(fits)
    assert len(reasons(page.section("Comparison"))) == 1
    assert all(section.rows() for section in page.sections("Checks without"))


def test_item_banks(graded_fit, page_of):
    table = pd.DataFrame({"item": [7, 3], "a": [1.0, 2.0], "b": [-1.0, 0.5]})
    page = page_of(irt.from_items(table))
    assert page.section("Items").rows() == [["7", "1.00", "−1.00"], ["3", "2.00", "0.50"]]
    assert "holds no responses" in page.section("Model fit").text
    page = page_of(irt.item_bank(graded_fit))
    assert "An item bank." in page.section("Convergence").text
    assert len(page.section("Curves").all("svg")) == 4


def test_a_fit_of_the_priors_alone_is_not_passed_off_as_a_posterior(rasch_fit, page_of):
    record = replace(rasch_fit.record, settings={**rasch_fit.record.settings, "prior_only": True})
    page = page_of(irt.Fit(rasch_fit.lowered, rasch_fit.values, rasch_fit.chains, record))
    assert "priors alone" in page.section("Convergence").text
    assert (
        "Prior mean" in page.section("Items").text
        and "osterior" not in page.section("Methods").text
    )
    assert "priors alone" in reasons(page.section("Abilities"))[0]
    assert not page.section("Model fit").all("table")


def test_an_unconverged_fit_from_an_old_file_says_so_first(page_of):
    with warnings.catch_warnings(action="ignore", category=irt.ConvergenceWarning):
        fit = irt.load(Path(__file__).parents[1] / "results/saved/format-1-two-pl.nc")
    page = page_of(fit)
    assert page.all("section")[0].all("strong")[0].text.startswith("Not converged.")
    assert "did not converge" in page.section("Methods").text and "p00" not in page.text


def test_booklets_and_repeats(page_of):
    data = made_up.table(persons=90, items=9)
    booklets = data[(data.index // 9) % 3 != (data.index % 9) // 3]
    assert reasons(page_of(made_up.fit(simulated.RASCH, booklets))) == []
    page = page_of(made_up.fit(simulated.RASCH, pd.concat([data, made_up.table(90, 9, seed=1)])))
    assert "not repeats" in page.section("Checks without").text
    assert len(page.section("Model fit").rows()) == 9


def test_at_size_the_page_says_what_it_used(page_of, monkeypatch):
    monkeypatch.setattr(misfit, "MOST_RESPONSES", 60 * 50)
    monkeypatch.setattr(misfit, "_MOST_PAIRED_ITEMS", 20)
    monkeypatch.setattr(measurement, "_MOST_ITEMS", 45)
    monkeypatch.setattr(assumptions, "_MOST_FACTORED_STEPS", 10)
    fit = made_up.fit(simulated.RASCH, made_up.table(persons=100, items=60))
    page = page_of(fit)
    assert len(page.section("Items").rows()) == 45
    assert "a random 45 of the 60 items" in page.section("Items").text
    checks = page.section("Model fit")
    assert "uses 3,000 of the 6,000 responses" in checks.text
    assert {row[1] for row in checks.rows()} == {"50"}
    assert "a random 20 of the 60 items" in checks.text and "190 item pairs" in checks.text
    lines = [x.text for x in page.section("At a glance").all("li") if "flagged" in x.text]
    assert [line.split(":")[0] for line in lines] == [
        *["Partial check, of only a random 50 of the 100 persons"] * 2,
        "Partial check, of only a random 20 of the 60 items",
    ]
    page = page_of(fit, full=True)
    assert "To keep the report quick" not in page.text and "1,770 item pairs" in page.text


def test_by_default_five_million_responses_are_checked_whole():
    fit = made_up.fit(simulated.RASCH, made_up.table(persons=30))
    codes = dict(zip(("person", "item"), np.divmod(np.arange(5_000_000), 1_000), strict=True))
    frame = SimpleNamespace(size=5_000_000, codes=codes)
    large = SimpleNamespace(ir=fit.ir, lowered=SimpleNamespace(frame=frame))
    assert not samples.sample(large, samples.MOST_RESPONSES).extent
    assert samples.sample(large, persons=70).extent == "a random 70 of the 5,000 persons"


def test_at_size_a_comparison_thins_or_says_what_to_call(rasch_fit, page_of, monkeypatch):
    monkeypatch.setattr(comparison, "_EFFORT", {"response": 3600 * 100, "person": 3600 * 500})
    section = page_of([rasch_fit, rasch_fit]).section("Comparison")
    assert "leaving out each response is slow" in reasons(section)[0]
    assert "uses up to 500 draws" in section.text and len(section.rows()) == 2


def test_each_item_of_a_test_of_middling_length_has_a_panel(page_of):
    table = pd.DataFrame({"item": [f"q{k}" for k in range(20)], "a": 1.0, "b": 0.0})
    titles = {
        x.text for x in page_of(irt.from_items(table)).section("Curves").all("svg")[2].all("text")
    }
    assert set(table["item"][10:]) <= titles


def test_many_traits_fill_the_tables_and_the_figures_show_the_first(page_of):
    data = made_up.table(items=12)
    page = page_of(irt.item_bank(made_up.fit(FORMULAS["bifactor"], data)))
    items = page.section("Items")
    assert "first 4 of the 7 traits" in items.text
    assert {"Slope (a_testlett5)", "Intercept"} <= {x.text for x in items.all("th")}
    assert len(page.section("Abilities").rows()) == 7


def test_sampling_weights_are_named_and_reach_the_checks_without_a_model(page_of):
    data = simulated.binary(persons=100, items=4)
    data["w"] = 1 + 4 * (data.groupby("person", observed=True)["y"].transform("sum") > 2)
    page = page_of(irt.Model("y ~ 0 + item + (1 | person)", data, person_weights="w").maximize())
    means = [pages.value(row[2]) for row in page.section("Checks without").rows()]
    sums = data.assign(y=data["y"] * data["w"]).groupby("item", observed=True)[["y", "w"]].sum()
    assert_allclose(means, sums["y"] / sums["w"], atol=0.005)
    assert "sampling weight in 'w'" in page.section("Methods").text
