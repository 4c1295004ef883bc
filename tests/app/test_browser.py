"""The app as a user meets it, in headless Chromium."""

import re
import signal
from urllib.parse import urlsplit

import pandas as pd
import pytest
from app.browsing import Tab
from app.sample_files import ANSWERS, simulate_ratings, simulate_scores, write_survey_export
from faults import all_ended, eventually
from playwright.sync_api import expect

import irtformula as irt

SCRIPT, IMAGE = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>"
pytestmark = [
    pytest.mark.extended,
    pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning"),
]


def upload_table(tab, table, path, role="responses"):
    table.to_csv(path, index=False)
    tab.upload(path, role)
    tab.expect_text(f"#{role}_upload", path.name)


def test_from_a_survey_export_to_a_graded_fit_with_a_covariate_and_its_report(
    tab, server, tmp_path
):
    ratings = simulate_ratings(item_count=4)
    tab.upload(write_survey_export(tmp_path / "survey.csv", ratings))
    tab.click("#table .remedy", "to 2,3 to leave")
    tab.click("#no_answer button", "Prefer not to say")
    for answer in ANSWERS:
        tab.click("#next_answer button", answer)
    tab.expect_text("#responses", "150 persons and 4 items")
    tab.click("#to_model")
    tab.click("#model_status .remedy", "“Reversed items” to Q1_2")
    tab.choose("person_covariables_common", "female")
    tab.click("#model_status .remedy", "mean missing” to female: -99")
    tab.expect_text("#model_status", "'female' in 4")
    tab.fill(chains=1, draws=100)
    tab.click("#fit")

    tab.expect_text("#verdict", "Graded response with female, of survey.csv")
    fit = irt.load(tab.download("#fit_file", tmp_path))
    slopes = irt.items(fit)["a"]
    expect(tab.page.locator("#shown tbody td:nth-child(2)")).to_have_text(
        [f"{a:.3f}" for a in slopes]
    )
    assert slopes.min() > 1 and fit.summary().at["b_female", "lower"] > 0  # simulated: 1.8 and 0.8
    assert tab.download("#png_file", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert tab.page.locator("#shown img").evaluate("image => image.naturalWidth") > 0

    tab.fill(report_title="Wellbeing")
    tab.click("#make_report")
    tab.reload()
    report = tab.download("#report_file", tmp_path)
    assert report.name == "survey-fit-1-graded-response-with-female-report.html"
    for line in ("Wellbeing", "Model: Graded response with female<", "Data: survey.csv, 595"):
        assert line in report.read_text(encoding="utf-8")
    assert tab.console_errors == []
    origin = server.url.partition("?")[0]
    assert [url for url in tab.request_urls if not url.startswith((origin, "data:"))] == []


def test_numeric_codes_are_groups_for_traits_testlets_and_dif(tab, tmp_path):
    table = simulate_scores(60).assign(school=lambda x: x["person"] % 3 + 1)
    upload_table(tab, table, tmp_path / "scores.csv")
    items = pd.DataFrame({"item": table.columns[1:7], "part": [1, 1, 2, 2, 3, 3]})
    upload_table(tab, items, tmp_path / "items.csv", "item_data")
    tab.expect_text("#responses", "60 persons and 6 items")
    # By field: its column, and the parameters that exist only if each code is a group.
    cases = {
        "regular_dimensions": ("part", [f"sd_person__part{code}" for code in (1, 2, 3)]),
        "testlet": ("part", [f"sd_person__part{code}" for code in (1, 2, 3)]),
        "uniform_dif": ("school", [f"sd_item__school{code}" for code in (2, 3)]),
    }
    for number, (field, (column, expected)) in enumerate(cases.items(), start=1):
        tab.pick("page", "2. Model")
        tab.fill(chains=1, draws=20, warmup=20)
        tab.choose(field, column)
        tab.click("#fit")
        tab.expect_text("#verdict", f"Fit {number}:")
        assert set(expected) <= set(irt.load(tab.download("#fit_file", tmp_path)).parameter_names)
        tab.pick("page", "2. Model")
        tab.click(f'[data-field="{field}"] .chips button')


def test_labels_stay_text_and_a_saved_fit_scores_a_new_file(tab, tmp_path):
    dialogs = []
    tab.page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.accept()))
    table = simulate_scores(80, 4).rename(columns={"i2": SCRIPT, "i3": IMAGE, "i4": "=1+1"})
    upload_table(tab, table, tmp_path / "scores.csv")
    tab.choose("reverse", IMAGE)
    tab.expect_text('[data-field="reverse"] .chips', IMAGE)
    tab.click('[data-field="reverse"] .chips button')
    tab.pick("page", "2. Model")
    tab.click("#edit")
    tab.fill(formula="response ~ 0 + itme + (1 | person)")
    tab.expect_text("#model_status", "Did you mean 'item'?")
    tab.pick("method", "Maximum likelihood")
    # Fit is pressed before the typed text has been sent.
    tab.locate_field("formula", "textarea").fill("response ~ 0 + item + (1 | person)")
    tab.click("#fit")
    labels = tab.page.locator("#shown tbody td:first-child")
    expect(labels).to_have_text(list(table.columns[1:]))
    saved = tab.download("#fit_file", tmp_path)
    tab.click("#shown th button", "Difficulty (b)")
    expect(labels).to_have_text(list(irt.items(irt.load(saved)).sort_values("b").index))
    assert list(pd.read_csv(tab.download("#shown .csv", tmp_path))["item"])[-1] == "'=1+1"

    tab.pick("page", "Analyses")
    tab.click("#analyses tr:has-text('(open)') button", "Delete")
    expect(tab.page.locator("#analysis_name")).to_have_text("New analysis")
    assert len(dialogs) == 1 and dialogs[0].startswith("Delete 'scores.csv'")
    tab.pick("page", "1. Data")
    tab.upload(saved)
    tab.expect_text("#verdict", "Fit 1: Rasch (1PL)")
    tab.pick("page", "4. Score new data")
    upload_table(tab, table.tail(3), tmp_path / "new.csv", "new_responses")
    expected = irt.score(irt.load(saved), table.tail(3))["theta"]
    expect(tab.page.locator("#scores td:nth-child(2)")).to_have_text(
        [f"{x:z.3f}" for x in expected]
    )
    assert tab.console_errors == []


def test_work_survives_a_reload_a_lost_connection_and_a_restart(tab, server, tmp_path):
    upload_table(tab, simulate_scores(60, 5), tmp_path / "scores.csv")
    tab.choose("left_out", "i3")
    tab.pick("page", "2. Model")
    tab.fill(chains=1, draws=20)
    tab.click("#fit")
    tab.reload()
    expect(tab.page.locator("#shown tbody tr")).to_have_count(4)
    first_table = tab.page.locator("#shown table").inner_text()

    tab.pick("page", "2. Model")
    tab.fill(draws=1_000_000)
    tab.choose("engine", "stanli")  # left automatic, a fit this long would take CmdStan
    tab.click("#fit")
    tab.expect_text("#unfinished .running", "Fit 2")
    with tab.page.expect_navigation():
        tab.page.evaluate("Shiny.shinyapp.$socket.close()")
    tab.expect_text("#progress", "Fit 2: Sampling")

    old_url, processes = server.url, server.list_descendants()
    server.stop(signal.SIGKILL)
    assert eventually(lambda: all_ended(processes))
    tab.expect_text("#connection", "Your work is saved")
    server.start("--port", str(urlsplit(old_url).port))
    tab.expect_text("#connection", "open the new address")
    assert tab.page.goto(old_url).status == 403

    tab = Tab(tab.page)
    tab.open(server.url)
    expect(tab.page.locator("#shown table")).to_have_text(first_table, use_inner_text=True)
    tab.click("#unfinished .interrupted button", "Resume")
    tab.click("#unfinished .running button", "Cancel")
    expect(tab.page.locator("#unfinished")).to_be_empty()
    tab.pick("page", "1. Data")
    expect(tab.locate_field("left_out", ".chips")).to_have_text(re.compile("^i3"))

    processes = server.list_descendants()
    assert server.stop() == 0 and eventually(lambda: all_ended(processes))
    assert list(server.temporary_directory.iterdir()) == []
