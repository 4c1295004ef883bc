"""Views, scores, exports and scripts of finished fits."""

import runpy

import pandas as pd
import pytest
from app.client import Client
from app.sample_files import ANSWERS, simulate_ratings, simulate_scores
from numpy.testing import assert_allclose

import irtformula as irt
from irtformula.app.downloads import build_file_name
from irtformula.app.views import VIEWS

LABEL = "'); raise SystemExit(9) #"
DATA_NAME = "it's {data}.csv"
pytestmark = pytest.mark.filterwarnings(
    "ignore::irtformula.ConvergenceWarning", "ignore::irtformula.DataWarning"
)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """A Rasch fit, and a 2PL fit of the same rows from another upload. `i1` is noise."""
    client = Client(tmp_path_factory.mktemp("sampled"))
    table = simulate_scores(300, 5).rename(columns={"i2": LABEL})
    table["i1"] = simulate_scores(300, 5, seed=1)["i3"]
    client.upload(table.sample(frac=1, random_state=0).assign(extra=1.5), name="shuffled.csv")
    client.fit(
        method="sampling", chains="2", draws="100", model="dichotom 2", first="i1", last="i5"
    )
    client.upload(table, name=DATA_NAME)
    client.fit(method="sampling", model="dichotom 1")
    return client


def read_headings(panel):
    return [heading.text for heading in panel.all("th")]


def read_csv(result):
    return pd.read_csv(result.csv_path)


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_has_its_table_and_plot_with_downloads(sampled, name):
    panel, view = sampled.render("shown", page="results", view=name), VIEWS[name]
    expected = ["Table (.csv)"] * bool(view.table_function) + ["Plot (.png)"] * bool(
        view.plot_function
    )
    assert sorted(link.text for link in panel.all("a")) == sorted(expected)
    assert not any("_" in heading for heading in read_headings(panel))


def test_the_item_table_explains_its_columns_and_its_scale(sampled):
    panel = sampled.render("shown", view="items")
    spread = ["SD", "95% interval"]
    assert read_headings(panel) == ["Item", "Slope (a)", *spread, "Difficulty (b)", *spread]
    expected = irt.items(irt.load(sampled.analysis.selected_run.fit_path))
    assert [row[4] for row in panel.rows()] == [f"{b:.3f}" for b in expected["b"]]
    heading = sampled.read_text("heading")
    assert "the unit is the population sd" in heading and "for logits" in heading


def test_flagged_items_come_first_with_their_reason(sampled):
    panel = sampled.render("shown", view="item_fit")
    flagged = set(read_csv(sampled.screen.results.view).query("flagged")["item"].str.lstrip("'"))
    rows, count = panel.rows(), len(flagged)
    assert "i1" in flagged and len(read_headings(panel)) <= 10
    assert {row[0].lstrip("'") for row in rows[:count]} == flagged
    assert ["i1", "Flagged: more erratic than expected"] in [row[:2] for row in rows]
    marked = [row.attributes.get("class") == "flagged" for row in panel.all("tr")[1:]]
    assert marked == [True] * count + [False] * (5 - count)


def test_fits_of_the_same_responses_are_ranked_from_one_and_the_better_is_named(sampled):
    panel = sampled.render("shown", view="comparison")
    assert [row[:2] for row in panel.rows()] == [["1", "Fit 1: 2PL"], ["2", "Fit 2: Rasch (1PL)"]]
    assert "'Fit 1: 2PL' is the better model" in panel.text
    assert "Effective parameters" in read_headings(panel) and "reloo(" not in panel.text


def test_two_scripts_in_one_directory_give_the_apps_draws_and_tables(client, tmp_path, monkeypatch):
    reports = []
    monkeypatch.setattr(irt, "report", lambda fits, path, **options: reports.append(fits), False)
    table = simulate_scores(60, 4).rename(columns={"i2": LABEL})
    table.to_csv(tmp_path / DATA_NAME, index=False)
    client.upload(table, name=DATA_NAME)
    client.choose(first="i1", last="i4", chains="1", draws="30")
    names = set()
    for seed in ("1", "2"):
        run = client.fit(method="sampling", seed=seed)
        client.render("shown", view="comparison")
        names.add(build_file_name(run, ".py"))
        # Even under one name, the second script must not trip over the first one's fit.
        (tmp_path / "analysis.py").write_text(client.screen.results.format_script(), "utf-8")
        fit = runpy.run_path(str(tmp_path / "analysis.py"))["fit"]
        pd.testing.assert_frame_equal(fit.draws(), irt.load(run.fit_path).draws(), check_exact=True)
    assert names == {f"it-s-data-fit-{number}-rasch-1pl.py" for number in (1, 2)}
    written = tmp_path / "analysis-results" / "comparison.csv"
    assert written.read_bytes() == client.screen.results.view.csv_path.read_bytes()
    assert [len(fits) for fits in reports] == [1, 2]


def test_two_uploads_of_one_name_get_different_paths_in_the_script(client):
    client.upload(simulate_scores())
    client.upload(pd.DataFrame({"item": [f"i{k}" for k in range(1, 7)], "x": 1}), "item_data")
    client.fit()
    assert "irt.read(here / 'item_data/data.csv')" in client.screen.results.format_script()


def test_maximum_likelihood_gives_the_librarys_estimates_and_compares_its_own_kind(client):
    table = simulate_scores(300)
    client.upload(table.head(100))
    client.fit()
    client.upload(table)
    runs = [client.fit(model=model) for model in ("dichotom 1", "dichotom 2")]
    formula = "response ~ b + exp(la) * t; t ~ 0 + (1 | person); b + la ~ 0 + item"
    expected = irt.Model(formula, irt.compose(table, "i1:i6")).maximize()
    assert_allclose(irt.load(runs[1].fit_path).log_likelihood, expected.log_likelihood, atol=1e-3)
    assert "SE" in read_headings(client.render("shown"))
    panel = client.render("shown", view="comparison")
    assert {row[1] for row in panel.rows()} == {run.name for run in runs}
    assert "Not compared: 'Fit 1" in panel.text and "BIC" in panel.all("strong")[0].text


@pytest.mark.parametrize("model", ["dichotom 3", "graded 2", "partial_credit 2", "rating_scale 1"])
def test_maximum_likelihood_takes_the_picked_models(client, model):
    client.upload(simulate_scores(200) if model.startswith("dichotom") else simulate_ratings(80, 3))
    assert client.fit(model=model).summary.kind == "estimate"


def test_all_blank_rows_get_scores_and_ids_are_attached_without_a_refit(client):
    table = simulate_scores().astype("Int64").rename(columns={"person": "Matrikel"})
    table.iloc[[4, 50], 1:] = None
    client.upload(table)
    run = client.fit(person="")
    assert read_headings(client.render("shown", view="persons"))[:2] == [
        "Data row",
        "Ability (theta)",
    ]
    client.choose(person="Matrikel")
    scores = read_csv(client.screen.results.view)
    assert list(scores["Matrikel"]) == list(table["Matrikel"]) and list(client.analysis.runs) == [1]
    assert_allclose(scores["theta"], irt.persons(irt.load(run.fit_path))["theta"])
    totals = table.iloc[:, 1:].dropna().sum(axis=1).astype(float)
    assert scores["theta"].corr(totals) > 0.99


def test_a_saved_fit_and_its_bank_open_and_score_raw_answers_in_the_fits_coding(client, tmp_path):
    ratings = simulate_ratings(80, 3).drop(columns="female").set_index("person")
    raw = ratings.assign(q2=3 - ratings["q2"]).map(ANSWERS.__getitem__).reset_index()
    client.upload(raw)
    run = client.fit(categories=ANSWERS, reverse=["q2"])
    client.click("downloads", "Make the item bank")
    expected = irt.persons(irt.load(run.fit_path))["theta"].head(10)
    for path in (run.fit_path, run.directory / "bank.nc"):
        client.actions.create_analysis()
        client.upload(path.read_bytes(), name=path.name)
        assert client.analysis.selected_run.name == "Fit 1: Graded response"
        assert len(client.render("shown").rows()) == 3
        client.upload(raw.head(10).rename(columns={"person": "candidate"}), "new_responses")
        if path.name == "bank.nc":  # it has no responses by which to tell raw from coded ones
            client.choose(page="score")
            client.click("scores", "Raw answers")
        assert [row[0] for row in client.render("scores", page="score").rows()] == [
            str(person) for person in expected.index
        ]
        assert_allclose(read_csv(client.screen.results.scores)["theta"], expected, atol=1e-6)


def test_a_bank_scores_raw_answers_only_if_it_was_given_the_key(client):
    table = simulate_scores().set_index("person").replace({0: "B", 1: "A"}).reset_index()
    client.upload(table)
    client.fit(key="A, A, A, A, A, A")
    source = client.analysis
    for has_key in (False, True):
        client.actions.open_analysis(source.directory.name)
        client.choose(bank_key=has_key)
        client.click("downloads", "Make the item bank")
        content = client.screen.results.bank.path.read_bytes()
        client.actions.create_analysis()
        client.upload(content, name="bank.nc")
        client.upload(table, "new_responses")
        assert bool(client.render("scores", page="score").all("table")) == has_key


def test_sampling_weights_reach_the_model_and_keep_its_fit_out_of_a_comparison(client):
    client.upload(simulate_scores().assign(w=lambda x: 0.5 + x["person"] % 3))
    client.fit()
    run = client.fit(person_weights="w")
    assert irt.load(run.fit_path).lowered.person_weights.nunique() == 3
    assert "Not compared: 'Fit 1" in client.read_text("shown", view="comparison")


def test_a_file_that_is_no_fit_says_so(client):
    client.upload("not netCDF", name="fit.nc")
    assert "not a saved fit" in client.read_text("unfinished")


def test_a_report_survives_a_finishing_fit_and_a_stopped_view(client, monkeypatch):
    def write_report(fits, path, **options):
        path.write_text(repr((list(fits), options)))

    monkeypatch.setattr(irt, "report", write_report, raising=False)
    client.upload(simulate_scores())
    client.fit(report_title="Spring")
    client.pool.pauses_jobs = client.pool.viewing.is_paused = True
    client.fit(model="dichotom 2")
    client.click("downloads", "Make the report")
    _, fit_job, report_job = client.pool.jobs
    client.click("shown", "Stop")
    assert "Stopped" in client.read_text("shown")
    fit_job.worker.resume()
    assert "Fit 2" in client.read_text("verdict")
    assert "Making the report of Fit 1" in client.read_text("exports")
    report_job.worker.resume()
    assert "The report of Fit 1 is ready" in client.read_text("exports")
    (path,) = client.analysis.export_jobs
    assert (
        path.read_text() == "(['Rasch (1PL), by ML'], {'data_name': 'data.csv', 'title': 'Spring'})"
    )
    client.click("downloads", "Make the report")
    client.click("exports", "Stop")
    assert "The report of Fit 2 was stopped." in client.read_text("exports")
