"""Fitting: seeds, warnings, priors alone, files, export and update."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
import simulated
from faults import (
    SHORT,
    eventually,
    posix_only,
    rasch,
    running,
    same_draws,
    short_chains,
)

import irtformula as irt
from irtformula.fitting import sampler
from irtformula.runner import stanli_backend, toolchain
from irtformula.runner.build import build

pytestmark = short_chains


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "fit.nc"
    rasch().fit(file=path, **SHORT)
    return path


@pytest.fixture
def file(stored, tmp_path):
    return shutil.copy(stored, tmp_path / "fit.nc")


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(sampler, "sample", lambda *_: pytest.fail("It sampled."))


def test_the_seed_decides_the_draws_and_the_cores_do_not(stored):
    assert same_draws(rasch().fit(**SHORT, cores=1), irt.load(stored))
    chosen = rasch().fit(**SHORT | {"seed": None})
    assert not same_draws(chosen, irt.load(stored))
    assert same_draws(chosen, rasch().fit(**SHORT | {"seed": chosen.record.settings["seed"]}))


def test_short_chains_warn_again_when_loaded_or_reused(stored):
    for obtain in (lambda: irt.load(stored), lambda: rasch().fit(file=stored, **SHORT)):
        with pytest.warns(irt.ConvergenceWarning, match=r"for '\w+.*Try") as caught:
            fit = obtain()
        assert caught[0].filename == __file__
        assert not fit.converged and "Warning:" in repr(fit)


def test_default_settings_converge(rasch_fit):
    assert rasch_fit.converged


def test_prior_only_draws_follow_the_priors():
    prior = irt.prior("student_t(1000, 2, 0.5)", "Intercept")
    model = rasch().update(priors=prior)
    draws = model.fit(prior_only=True, seed=1, progress=False).draws()
    assert draws["b_Intercept"].mean() == pytest.approx(2, abs=0.06)
    assert draws["b_Intercept"].std() == pytest.approx(0.5, abs=0.05)
    for group, label in (("person", "p001"), ("item", "i01")):
        standard = draws[f"r_{group}[{label},Intercept]"] / draws[f"sd_{group}__Intercept"]
        assert standard.std() == pytest.approx(1, abs=0.1)


def test_a_flat_prior_cannot_be_sampled_alone(no_sampling):
    with pytest.raises(irt.PriorError, match="flat"):
        rasch().update(priors=irt.prior("flat", "Intercept")).fit(prior_only=True)


@pytest.mark.parametrize(
    "options",
    [{"chains": 0}, {"draws": 2.5}, {"seed": -1}, {"adapt_delta": 1}, {"cores": 0}, {"inits": "0"}],
)
def test_bad_settings_are_refused_before_sampling(options, no_sampling):
    with pytest.raises(irt.Error, match=next(iter(options))):
        rasch().fit(**options)


def test_a_matching_file_is_reused(file, no_sampling):
    respaced = rasch().update(formula="y ~ 1+(1|item) + (1|person)  # the same")
    assert same_draws(respaced.fit(file=file, **SHORT | {"seed": None}), irt.load(file))


def flipped(data):
    return data.assign(y=data["y"].mask(data.index == 7, 1 - data["y"]))


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"data": flipped}, {}, "the data differ in 'y'"),
        ({"data": lambda x: x.assign(item=x["item"].str.upper())}, {}, "labels of 'item'"),
        ({"data": lambda x: x[1:]}, {}, "3,600 rows and now have 3,599"),
        ({"priors": irt.prior("normal(0, 9)", "Intercept")}, {}, "priors differ for 'Intercept'"),
        ({"formula": "y ~ age + (1 | item) + (1 | person)"}, {}, "formula differs"),
        ({"link": "probit"}, {}, "link differs"),
        ({"categories": [1, 0]}, {}, "categories differs"),
        ({"optimize": False}, {}, "optimize was True"),
        ({}, {"seed": 2}, "seed was 1 and is now 2"),
        ({}, {"adapt_delta": 0.9}, "adapt_delta"),
        ({}, {"prior_only": True}, "prior_only"),
    ],
)
def test_any_other_fit_is_neither_reused_nor_replaced(changes, options, message, file, no_sampling):
    model, before = rasch(), file.read_bytes()
    changes = {name: x(model.data) if callable(x) else x for name, x in changes.items()}
    with pytest.raises(irt.StorageError, match=f"{message}.*refit=True"):
        model.update(**changes).fit(file=file, **SHORT | options)
    assert file.read_bytes() == before


def test_a_damaged_file_is_replaced_only_on_request(file, stored):
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(irt.StorageError, match=r"cut short.*refit=True"):
        rasch().fit(file=file, **SHORT)
    rasch().fit(file=file, refit=True, **SHORT)
    assert same_draws(irt.load(file), irt.load(stored))
    assert list(file.parent.iterdir()) == [file]


def test_an_unusable_path_is_refused_before_sampling(file, no_sampling):
    with pytest.raises(irt.StorageError, match="a file stands where a folder is needed"):
        rasch().fit(file=file / "inner.nc")
    with pytest.raises(irt.StorageError, match="is a folder"):
        rasch().fit(file=file.parent, refit=True)


# Blocks after saving the first segment of the main chains.
STOPS_MIDWAY = """
import sys, time, faults
from irtformula.runner import stanli_backend

def save_samples(samples, path, save=stanli_backend.save_samples):
    save(samples, path)
    if samples.stats["lp"].shape == (3, 125):
        (path.parent / "reached").touch()
        time.sleep(3600)

stanli_backend.save_samples = save_samples
faults.rasch().fit(file=sys.argv[1], chains=3, draws=300, cores=1, progress=False)
"""


@posix_only
def test_a_killed_fit_samples_only_its_remaining_draws(tmp_path, monkeypatch):
    path, options = tmp_path / "fit.nc", {"chains": 3, "draws": 300, "progress": False}
    with running(STOPS_MIDWAY, path):
        assert eventually((tmp_path / "fit.nc.chains" / "reached").exists)
    assert not path.exists()

    draw_counts, call_sampler = [], stanli_backend._call_sampler

    def record_call(model, **arguments):
        draw_counts.append(arguments["samples"])
        return call_sampler(model, **arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stanli_backend, "_call_sampler", record_call)
        resumed = rasch().fit(file=path, **options)
    assert draw_counts == [125, 50]
    assert same_draws(resumed, rasch().fit(seed=resumed.record.settings["seed"], **options))
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_an_interrupt_ends_sampling_and_writes_no_fit(tmp_path):
    # The plain program's warm-up is a single call into the engine.
    options = "file=sys.argv[1], warmup=10**7, progress=False"
    script = f"import sys, faults; faults.rasch(optimize=False).fit({options})"
    with running(script, tmp_path / "fit.nc") as process:
        assert eventually((tmp_path / "fit.nc.chains").exists)
        started = process.cpu_times().user
        assert eventually(lambda: process.cpu_times().user > started + 1.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) != 0
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc.chains"]


def test_update_changes_only_what_is_given():
    data = simulated.binary()
    model = irt.Model(simulated.RASCH, data, link="probit", priors="prior(normal(0, 7), sd)")
    data.loc[:, "y"] = 0
    wider = model.update(formula="y ~ age + (1 | item) + (1 | person)")
    assert "b_age" in wider.parameter_names and "b_age" not in model.parameter_names
    assert "probit" in wider.explain() and "normal(0, 7)" in set(wider.priors["prior"])
    pd.testing.assert_series_equal(wider.data["y"], simulated.binary()["y"])
    with pytest.raises(irt.Error, match="Did you mean 'priors'"):
        model.update(prior=())


@pytest.mark.cmdstan
def test_an_exported_program_runs_on_its_exported_data(rasch_fit, tmp_path):
    rasch().export(tmp_path)
    toolchain.check_syntax((tmp_path / "plain.stan").read_text())
    executable = build((tmp_path / "optimized.stan").read_text(), progress=False)
    command = "sample num_warmup=300 num_samples=300 random seed=1 data file=optimized.data.json"
    subprocess.run([executable, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    output = pd.read_csv(tmp_path / "output.csv", comment="#")
    places = json.loads((tmp_path / "parameters.json").read_text())
    summary = rasch_fit.summary(effects=True)
    for name in ("b_Intercept", "sd_person__Intercept", "r_item[i03,Intercept]"):
        column = places[name].replace("[", ".").replace(",", ".").rstrip("]")
        assert abs(output[column].mean() - summary.loc[name, "mean"]) < summary.loc[name, "sd"] / 2
    assert json.loads((tmp_path / "labels.json").read_text())["levels"]["item"][2] == "i03"


def test_export_replaces_other_files_only_on_request(tmp_path):
    paths = rasch().export(tmp_path)
    assert rasch().export(tmp_path) == paths
    before = [path.read_bytes() for path in paths]
    with pytest.raises(irt.StorageError, match="overwrite=True"):
        rasch(seed=1).export(tmp_path)
    assert [path.read_bytes() for path in paths] == before
    rasch(seed=1).export(tmp_path, overwrite=True)
    assert [path.read_bytes() for path in paths] != before


def test_lsat_has_the_published_proportions():
    proportions = irt.datasets.lsat().groupby("item")["response"].mean()
    np.testing.assert_allclose(proportions, [0.924, 0.709, 0.553, 0.763, 0.870])
