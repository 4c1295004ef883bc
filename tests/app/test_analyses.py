"""Analyses on disk: what is kept, what is deleted, and what a later start finds."""

import json
import shutil
import stat
import sys
from pathlib import Path

import pytest
from app.client import Client
from app.sample_files import simulate_scores

import irtformula as irt
from irtformula.app.storage import FORMAT_VERSION, Store

FORMAT_1 = Path(__file__).with_name("format-1")


def test_an_analysis_of_format_1_opens_whole(client, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "old" / "analyses")
    client = Client(tmp_path / "old")
    assert client.analysis.name == "Simulated pilot"
    runs = client.analysis.runs.values()
    assert [(run.name, run.status) for run in runs] == [
        ("Fit 1: Rasch (1PL), by ML", "finished"),
        ("Fit 2: Rasch (1PL)", "finished"),
        ("Fit 3: 2PL", "interrupted"),
    ]
    rows = client.render("shown", page="results").rows()
    assert [row[0] for row in rows] == ["i1", "i2", "i3", "i4"]
    client.actions.restore_choices(1)
    assert client.screen.draft.specification == client.analysis.runs[1].request.specification
    assert "reverse=['i2']" in client.screen.results.format_script()
    # A new fit is recognised as one of the same responses.
    client.fit(model="dichotom 2")
    assert len(client.render("shown", view="comparison").rows()) == 2


def test_a_newer_format_is_refused_and_left_unchanged(tmp_path):
    content = json.dumps({"format": "irtformula-app", "version": FORMAT_VERSION + 1})
    (tmp_path / "irtformula-app.json").write_text(content)
    with pytest.raises(irt.StorageError, match="Upgrade irtformula"):
        Store(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_directory_is_private_and_a_shared_one_keeps_its_permissions(tmp_path):
    for name in ("empty", "project"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
    (tmp_path / "project" / "notes.txt").touch()
    stores = [Store(tmp_path / name) for name in ("new", "empty", "project")]
    assert [stat.S_IMODE(store.directory.stat().st_mode) for store in stores] == [0o700] * 3
    assert stores[2].directory == Store(tmp_path / "project").directory != tmp_path / "project"
    assert stat.S_IMODE((tmp_path / "project").stat().st_mode) == 0o755


def test_a_second_app_on_the_same_directory_is_refused(tmp_path):
    with (
        Store(tmp_path).lock(),
        pytest.raises(irt.StorageError, match="Another irtformula app"),
        Store(tmp_path).lock(),
    ):
        pass


def test_no_fit_replaces_another(client):
    client.upload(simulate_scores(60, 4))
    first = client.fit()
    client.fit(method="sampling", chains="1", draws="20")
    client.fit(method="sampling", draws="30")
    client.fit(method="sampling", draws="20")
    restarted = Client(client.directory)
    assert [run.status for run in restarted.analysis.runs.values()] == ["finished"] * 3
    assert restarted.analysis.selected_run.number == 2
    assert "Do not rely on these results" in restarted.read_text("verdict")
    restarted.click("fits", first.name)
    assert "The estimation converged" in restarted.read_text("verdict")
    restarted.actions.delete_fit(3)
    assert restarted.fit(model="dichotom 2").number == 4
    assert list(Client(client.directory).analysis.runs) == [1, 2, 4]


def test_an_interrupted_fit_is_resumed_after_a_restart(client):
    client.upload(simulate_scores())
    client.pool.pauses_jobs = True
    assert client.fit().status == "running"
    restarted = Client(client.directory)
    restarted.click("unfinished", "Resume")
    assert len(restarted.render("shown").rows()) == 6


def test_results_of_earlier_choices_say_so_and_restore_them(client):
    client.upload(simulate_scores())
    client.fit(left_out=["i2"])
    assert client.read_text("stale") == ""
    client.upload(simulate_scores(seed=1))
    client.choose(left_out=[], model="dichotom 2")
    assert "You have since changed the data and the model." in client.read_text("stale")
    client.click("stale", "Go back")
    assert client.read_text("stale") == "" and client.analysis.choices["left_out"] == ["i2"]


def test_analyses_are_listed_and_deleted_only_on_request(client):
    client.upload(simulate_scores(), name="first.csv")
    first = client.analysis
    client.actions.create_analysis()
    assert not client.analysis.directory.exists()
    client.upload(simulate_scores(), name="second.csv")
    listing = client.render("analyses", page="analyses")
    assert [row[0].split()[0] for row in listing.rows()] == ["second.csv", "first.csv"]
    assert str(client.catalog.store.directory) in listing.text
    client.actions.delete_analysis("..")
    client.actions.delete_analysis(first.directory.name)
    assert client.catalog.store.list_analyses() == [client.analysis.directory]


def test_an_upload_is_kept_while_a_fit_or_a_field_uses_it(client):
    client.upload(simulate_scores(), name="fitted.csv")
    client.fit()
    client.upload(simulate_scores(seed=1), name="mistake.csv")
    client.actions.remove_upload("responses")
    assert [path.name for path in client.analysis.directory.rglob("*.csv")] == ["fitted.csv"]
    client.actions.delete_fit(1)
    assert list(client.analysis.directory.rglob("*.csv")) == []


def test_a_damaged_file_hides_nothing_else(client):
    client.upload(simulate_scores())
    runs = [client.fit(model=model) for model in ("dichotom 1", "dichotom 2")]
    (runs[0].directory / "request.json").write_text("{")
    client.actions.create_analysis()
    client.upload(simulate_scores())
    (client.analysis.directory / "analysis.json").write_text("[]")
    restarted = Client(client.directory)
    assert list(restarted.analysis.runs) == [2] and "is damaged" in restarted.read_text("errors")
    assert "is damaged" in restarted.read_text("analyses", page="analyses")
