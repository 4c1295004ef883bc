import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simulated
from faults import full_disk, made_up_fit, posix_only, private_cache, rasch, same_draws

import irtformula as irt
from irtformula.fitting import sampler
from irtformula.runner import build, toolchain

BRIEFLY = "--chains 2 --draws 40 --seed 1 --quiet"


def test_fit_writes_what_python_gives(run, rasch_fit):
    result = run("fit rasch.txt long.csv --seed 1 --out results")
    assert result.exit_code == 0 and result.stdout == f"{rasch_fit}\n"
    assert same_draws(irt.load("results/fit.nc"), rasch_fit)
    assert Path("results/model.stan").read_text() == rasch_fit.stan_code
    summary = pd.read_csv("results/summary.csv", index_col="parameter")
    pd.testing.assert_frame_equal(summary, rasch_fit.summary())
    for name, table in (("items", irt.items(rasch_fit)), ("persons", irt.persons(rasch_fit))):
        written = pd.read_csv(f"results/{name}.csv", index_col=0)
        assert written.index.tolist() == table.index.tolist()
        np.testing.assert_allclose(written, table)


def test_a_model_without_persons_leaves_no_table_of_them(run, monkeypatch):
    Path("persons.csv").write_text("of an earlier fit")
    monkeypatch.setattr(irt.Model, "fit", lambda model, **_: made_up_fit(model))
    result = run("fit 'y ~ (1 | item)' long.csv --out . --overwrite")
    assert result.exit_code == 0 and "There is no persons.csv" in result.stderr
    assert Path("summary.csv").exists() and not Path("persons.csv").exists()


def test_score_reads_long_wide_and_keyed_responses(run):
    rasch_fit = made_up_fit(rasch())
    rasch_fit.save("results/fit.nc")
    wide = pd.read_csv("wide.csv", sep=";", index_col="person")
    wide.replace({0: "B", 1: "A"}).rename_axis("id").to_csv("raw.csv")
    expected = irt.score(rasch_fit, rasch_fit.data, "wle")
    keyed = f"raw.csv --person id --items i01:i12 --key {','.join('A' * 12)}"
    for responses in ("long.csv", "wide.csv", keyed):
        result = run(f"score results {responses} --method wle")
        scores = pd.read_csv(io.StringIO(result.stdout), index_col="person")
        assert result.exit_code == 0 and scores.index.tolist() == expected.index.tolist()
        np.testing.assert_allclose(scores, expected)
    wide[:2].to_csv("two.csv", index=False)
    pd.DataFrame({"person": [1, 2], "age": [9, 10]}).to_csv("ages.csv", index=False)
    unused = run("score results two.csv --person-data ages.csv")
    assert unused.exit_code == 2 and "person_data" in unused.stderr
    assert run("score results/fit.nc two.csv --out scores.csv").exit_code == 0
    assert pd.read_csv("scores.csv")["person"].tolist() == [1, 2]
    assert run("score results two.csv --out scores.csv").exit_code == 2


def test_short_chains_exit_with_3_and_are_still_written(run):
    result = run(f"fit '{simulated.RASCH}' wide.csv --items i01:i12 --out results {BRIEFLY}")
    assert result.exit_code == 3 and result.stderr.startswith("Warning: ")
    with pytest.warns(irt.ConvergenceWarning):
        assert irt.load("results/fit.nc").data["y"].tolist() == rasch().data["y"].tolist()


def test_nothing_is_overwritten_unasked(run, monkeypatch):
    Path("summary.csv").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(sampler, "sample", lambda *_: pytest.fail("It sampled."))
        result = run("fit rasch.txt long.csv --out .")
    assert result.exit_code == 2 and "'summary.csv'. Pass --overwrite" in result.stderr
    assert Path("summary.csv").read_text() == "mine"
    run(f"fit rasch.txt long.csv --out . --overwrite {BRIEFLY}")
    assert Path("summary.csv").read_text().startswith("parameter,mean")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("items.csv", "fit rasch.txt wide.csv --items i01:i12 --item-data items.csv --out ."),
        ("persons.csv", "fit rasch.txt persons.csv --out results/.."),
        ("model.stan", "fit model.stan long.csv --out ."),
        ("plain.stan", "code plain.stan long.csv --out ."),
        ("new.csv", "score fit.nc new.csv --out ./new.csv"),
        ("key.csv", "score fit.nc wide.csv --items i01:i12 --key key.csv --out key.csv"),
        ("fit.nc", "score . wide.csv --out fit.nc"),
    ],
)
def test_an_input_is_not_overwritten_even_on_request(name, line, run):
    Path("results").mkdir()
    Path(name).write_text("mine")
    result = run(f"{line} --overwrite")
    assert result.exit_code == 2 and "would replace the input" in result.stderr
    assert Path(name).read_text() == "mine"


def test_a_fit_interrupted_before_its_tables_is_not_sampled_again(run, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    line = f"fit rasch.txt long.csv --out results {BRIEFLY}"
    with monkeypatch.context() as patch:
        patch.setattr(irt, "persons", interrupt)
        assert run(line).exit_code == 130
    monkeypatch.setattr(sampler, "sample", lambda *_: pytest.fail("It sampled."))
    other = run(f"{line} --link probit")
    assert other.exit_code == 2 and "holds a different fit" in other.stderr
    assert run(line).exit_code == 3 and Path("results/persons.csv").exists()


def test_a_folder_in_the_place_of_a_result_shows_before_sampling(run, monkeypatch):
    monkeypatch.setattr(sampler, "sample", lambda *_: pytest.fail("It sampled."))
    Path("items.csv").mkdir()
    result = run("fit rasch.txt long.csv --out . --overwrite")
    assert result.exit_code == 2 and "items.csv: it is a folder" in result.stderr


def test_a_path_with_a_tilde_is_guarded_like_any_other(run, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    Path("scores.csv").write_text("mine")
    result = run("score fit.nc wide.csv --out=~/scores.csv")
    assert result.exit_code == 2 and "Pass --overwrite" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit rash.txt long.csv", "neither a file nor a formula"),
        ("fit . long.csv", "Cannot read"),
        ("fit long.csv rasch.txt", "line 1"),
        ("fit rasch.txt none.csv", "none.csv"),
        ("fit 'y ~ (1 | itm)' long.csv", "Did you mean 'item'"),
        ("fit 'y ~ [bold](1 | item)' long.csv", "y ~ [bold](1 | item)"),
        ("fit rasch.txt wide.csv", "--items"),
        ("fit rasch.txt wide.csv --items i01:i13", "'i13'"),
        ("fit rasch.txt wide.csv --items i01:i12 --key key.csv", "key.csv"),
        ("fit rasch.txt wide.csv --items i01:i12 --omitted-codes 0", "--omitted"),
        ("fit rasch.txt long.csv --reverse i01", "Pass --items FIRST:LAST"),
        ("fit rasch.txt long.csv --family bernouli", "bernoulli"),
        ("fit rasch.txt long.csv --categories no,yes", "outside the categories"),
        ("fit rasch.txt long.csv --chains 0", "chains is a whole number"),
        ("fit rasch.txt long.csv --seed x", "--seed"),
        ("fit rasch.txt long.csv --out long.csv", "a file stands where a folder is needed"),
        pytest.param(f"fit rasch.txt long.csv --out {'x' * 300}", "Cannot write", id="long out"),
        pytest.param(f"code rasch.txt {'x' * 300}.csv", "x.csv", id="long data"),
        ("code rasch.txt long.csv --encoding nonsense", "nonsense"),
        ("score long.csv wide.csv", "not a saved fit"),
        ("score fit.nc wide.csv --out scores.xlsx", "Pass --out scores.csv"),
        ("batch none.toml", "Cannot read none.toml"),
    ],
)
def test_bad_input_exits_with_2(line, message, run):
    result = run(line)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_code_needs_no_cmdstan_and_a_fit_without_it_exits_with_1(run, monkeypatch):
    monkeypatch.setenv("CMDSTAN", "nowhere")
    Path("rasch.txt").write_text(f"{simulated.RASCH}\r\n", encoding="utf-16")
    assert run("code rasch.txt long.csv").stdout == rasch().stan_code
    assert run("code rasch.txt long.csv --plain").stdout == rasch().update(optimize=False).stan_code
    assert "Data audit" in run("code rasch.txt long.csv --explain --out stan").stdout
    assert Path("stan/plain.stan").exists()
    for line in ("fit rasch.txt long.csv --engine cmdstan", "demo --engine cmdstan", "doctor"):
        result = run(line)
        assert result.exit_code == 1 and "There is no CmdStan" in result.output


@posix_only
def test_a_full_disk_exits_with_1(run, rasch_fit):
    with full_disk(400_000):
        result = run(f"fit rasch.txt long.csv --out results {BRIEFLY}")
    assert result.exit_code == 1 and "chains are kept" in result.stderr


@pytest.mark.cmdstan
def test_install_prepares_the_toolchain_that_doctor_finds(run, monkeypatch):
    steps, found = [], toolchain.require()
    monkeypatch.setattr(toolchain, "install", steps.append)
    monkeypatch.setattr(build, "prepare", lambda: steps.append("prepare"))
    assert run("install --mirror file:///mirror").exit_code == 0
    assert steps == ["file:///mirror", "prepare"]
    result = run("doctor --no-trial")
    assert result.exit_code == 0 and str(found.cmdstan) in result.stdout


def test_demo_and_doctor_need_no_cmdstan_and_leave_the_cache_empty(run, tmp_path, monkeypatch):
    monkeypatch.delenv("CMDSTAN")
    monkeypatch.setenv("IRTFORMULA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(toolchain, "install", lambda *_, **__: pytest.fail("It installed CmdStan."))
    demo, doctor = run("demo"), run("doctor")
    assert demo.exit_code == 0 and "5,000 responses" in demo.stdout and "b_upper" in demo.stdout
    assert doctor.exit_code == 0 and "stanli" in doctor.stdout and "FAULT" not in doctor.stdout
    assert not (tmp_path / "cache").exists()


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    risky, safe = ["=1+1", "+A1", "-A1", "@x", " =1", "\t1"], ["-1", "a=b", "é", "x\r=1", "007"]
    table = pd.DataFrame({"=sum": -np.arange(11) / 2, "kind": pd.Categorical(risky + safe)})
    irt.write_csv(f"{tmp_path}/table.csv", table.set_axis(pd.Index(risky + safe, name="item")))
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    labels, numbers, kinds = zip(*rows, strict=True)
    assert header == ["item", "'=sum", "kind"] and numbers[1] == "-0.5"
    assert list(labels) == list(kinds) == [f"'{label}" for label in risky] + safe


def test_importing_and_help_load_no_heavy_library():
    script = "import sys, irtformula.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "typer" in loaded and not loaded & {"numpy", "pandas", "scipy", "arviz"}


@posix_only
@pytest.mark.slow
def test_four_processes_share_an_empty_cache_and_mend_a_damaged_one(run, tmp_path):
    environment = os.environ | private_cache(tmp_path / "cache")
    command = [sys.executable, "-m", "irtformula", "fit", "rasch.txt", "long.csv", "--seed=1"]
    command += ["--engine", "cmdstan"]

    def fit_at_once(count):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes = [subprocess.Popen(command, env=environment, **streams) for _ in range(count)]
        summaries, messages = zip(*(each.communicate() for each in processes), strict=True)
        assert [each.returncode for each in processes] == [0] * count
        assert "".join(messages).count("Compiling") == 1
        return set(summaries)

    summaries = fit_at_once(4)
    (executable,) = tmp_path.glob("cache/programs/*/model")
    os.truncate(executable, 1000)
    assert len(summaries) == 1 and fit_at_once(2) == summaries


@posix_only
def test_python_leaves_a_pipe_in_place_too(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(irt.StorageError, match="device or a pipe"):
        irt.write_csv(tmp_path / "pipe", pd.DataFrame({"a": [1]}))
    assert (tmp_path / "pipe").is_fifo()
