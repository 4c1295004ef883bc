"""The report of a sampled fit: what it says, and what kind of file it is."""

import os
import re
import shutil
from dataclasses import replace

import matplotlib
import pytest
import simulated
from faults import PATIENCE
from measure import made_up
from numpy.testing import assert_allclose
from reporting import pages

import irtformula as irt
from irtformula.reporting import measurement, methods
from irtformula.reporting.subject import Subject

AWKWARD = ["<script>alert(1)</script>", r"$\nonsense{$ & $x$", "{{ 7 * 7 }}", "語彙", '<g id="a">']


@pytest.fixture(scope="module")
def path(two_pl_fit, tmp_path_factory):
    return irt.report(two_pl_fit, tmp_path_factory.mktemp("report") / "new" / "2pl.html")


@pytest.fixture(scope="module")
def page(path):
    return pages.read(path)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    data = made_up.table().replace({"item": {f"i0{k + 1}": x for k, x in enumerate(AWKWARD)}})
    fit = made_up.fit(simulated.RASCH, data.replace({"person": {"p001": AWKWARD[0]}}))
    path = tmp_path_factory.mktemp("report") / "awkward.html"
    return irt.report(fit, path, persons=True, title=AWKWARD[0])


def test_the_verdict_comes_first_and_nothing_is_left_out(page):
    assert page.all("section")[0].all("strong")[0].text == "Converged."
    assert [heading.text for heading in page.all("h2")] == [
        "Convergence",
        "At a glance",
        "Model and data",
        "Parameters",
        "Items",
        "Abilities",
        "Curves and information",
        "Model fit",
        "Checks without a model",
        "Methods",
        "Stan program",
    ]
    assert "Not shown" not in page.text and "To keep the report quick" not in page.text


def test_the_tables_hold_what_the_functions_give(page, two_pl_fit):
    items, rows = irt.items(two_pl_fit), page.section("Items").rows()
    assert [row[0] for row in rows] == list(items.index)
    shown = [list(map(pages.value, re.findall(r"−?\d+\.\d+", " ".join(x[1:])))) for x in rows]
    assert_allclose(shown, items, atol=0.005)
    misfit = irt.item_fit(two_pl_fit).sort_values("flagged", ascending=False, kind="stable")
    rows = page.section("Model fit").rows()
    assert_allclose([pages.value(row[2]) for row in rows], misfit["infit"], atol=0.005)
    assert [row[-1] == "yes" for row in rows] == list(misfit["flagged"])
    glance = page.section("At a glance").text
    assert f"reliability is {irt.reliability(two_pl_fit).at['eap', 'reliability']:.2f}" in glance
    alpha = irt.item_statistics(two_pl_fit.data, response="y").attrs["alpha"]
    assert f"alpha is {alpha:.2f}" in glance


def test_the_methods_and_the_program_are_those_of_the_fit(page, two_pl_fit):
    methods = page.section("Methods").text
    assert "3,600 responses of 300 persons to 12 items" in methods
    facts = two_pl_fit.record.facts
    engine = facts.get("engine", "cmdstan")
    assert f"irtformula {irt.__version__} and {engine} {facts[engine]}." in methods.lower()
    assert "seed 1." in methods
    listings = page.section("Stan program").all("details")
    expected = [two_pl_fit.plain_stan_code, two_pl_fit.stan_code]
    assert [listing.all("pre")[0].text for listing in listings] == expected
    assert not any("open" in listing.attributes for listing in listings)


def test_the_header_names_the_model_the_data_and_the_scale(page, page_of):
    assert [line.text for line in page.all("header")[0].all("p")] == [
        "Model: 2PL",
        "Data: 3,600 responses of 300 persons to 12 items",
        "Scale: Theta is standardised: 0 is the population mean and the unit is the population sd.",
    ]
    assert {"Slope (a)", "Difficulty (b)"} <= {x.text for x in page.section("Items").all("th")}
    bank = irt.item_bank(made_up.fit(simulated.RASCH))
    header = page_of({"Spring": bank}, data_name="<b>.csv").all("header")[0].text
    assert "Model: Spring [Rasch (1PL)]" in header and "Data: <b>.csv, 6 items" in header
    assert "multiply theta and the difficulties by it for logits" in header


def test_chains_that_ran_in_legs_are_described_so(two_pl_fit):
    def with_facts(**changes):
        facts = {x: y for x, y in two_pl_fit.record.facts.items() if x != "legs"} | changes
        fit = irt.Fit(
            two_pl_fit.lowered, two_pl_fit.values, 4, replace(two_pl_fit.record, facts=facts)
        )
        return repr(fit), next(methods.methods(Subject(fit, "", 0.95, False, False))).text

    printed, paragraph = with_facts(legs=5, warmup=10)
    assert "each joined from 5 independent legs" in printed
    assert "5 independent legs from one starting point, each with 10 warm-up" in paragraph
    printed, paragraph = with_facts(warmup=10)
    assert "legs" not in printed + paragraph and "began with 10 warm-up" in paragraph


def test_the_page_refers_to_nothing_outside_itself(page, path):
    elements = page.all()
    links = [y for x in elements for name, y in x.attributes.items() if re.search("href|src", name)]
    ids = {f"#{x.attributes.get('id')}" for x in elements}
    links += re.findall(r"url\((.*?)\)", path.read_text(encoding="utf-8"))
    assert links and [x for x in links if x not in ids and not x.startswith("data:")] == []
    assert not page.all("script") and "://" not in path.read_text(encoding="utf-8")


def test_a_loaded_fit_gives_the_same_bytes_under_any_plot_style(path, two_pl_fit, tmp_path):
    two_pl_fit.save(tmp_path / "fit.nc")
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        again = irt.report(irt.load(tmp_path / "fit.nc"), tmp_path / "again.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert again.read_bytes() == path.read_bytes()


def test_labels_stay_text_in_tables_and_figures(awkward):
    page = pages.read(awkward)
    assert not page.all("script") and page.all("h1")[0].text == AWKWARD[0]
    assert [row[0] for row in page.section("Items").rows()[:5]] == AWKWARD
    assert page.section("Persons").rows()[0][0] == AWKWARD[0]
    for figure in (page.section("Items").all("svg")[0], page.section("Curves").all("svg")[0]):
        assert set(AWKWARD) <= {x.text for x in figure.all("text")}


def test_a_browser_shows_and_prints_it_with_no_request_or_script(awkward):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    events = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, timeout=1000 * PATIENCE).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: events.append(request.url))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: events.append(message.text))
        page.goto(awkward.as_uri())
        assert page.locator("svg text", has_text=AWKWARD[0]).first.is_visible()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 670, "height": 900})  # A4, less its margins
        assert page.evaluate("document.documentElement.scrollWidth") <= 670
        assert page.pdf().startswith(b"%PDF")
    assert [x for x in events if not x.startswith("data:")] == [awkward.as_uri()]


def test_a_bug_is_not_hidden_and_leaves_the_old_file(tmp_path, monkeypatch):
    def broken(*_, **__):
        raise ValueError("a bug")

    monkeypatch.setattr(measurement.item_table, "items", broken)
    (tmp_path / "old.html").write_text("old")
    with pytest.raises(ValueError, match="a bug"):
        irt.report(made_up.fit(simulated.RASCH), tmp_path / "old.html")
    assert os.listdir(tmp_path) == ["old.html"] and (tmp_path / "old.html").read_text() == "old"


def test_bad_arguments_are_named(tmp_path):
    fit, path = made_up.fit(simulated.RASCH), tmp_path / "report.html"
    mistakes = {
        "needs a Fit, not a Model": (made_up.model(simulated.RASCH), path),
        "needs a Fit, not a str": ({"a": fit, "b": "fit.nc"}, path),
        "no fit to report on": ([], path),
        "read alike": ({1: fit, "1": fit}, path),
        "is a folder": (fit, tmp_path),
        "Several fits go in one dict or list": (fit, fit),
    }
    for message, arguments in mistakes.items():
        with pytest.raises(irt.Error, match=message):
            irt.report(*arguments)
    with pytest.raises(irt.Error, match="prob "):
        irt.report(fit, path, prob=95)
    for parameter, value in {"persons": "no", "full": 3, "title": "", "data_name": path}.items():
        with pytest.raises(irt.Error, match=f"{parameter} must be"):
            irt.report(fit, path, **{parameter: value})
    with pytest.raises(irt.Error, match="no persons to list"):
        irt.report(irt.item_bank(fit), path, persons=True)
    assert not path.exists()
