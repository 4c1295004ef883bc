"""The choice of an engine, and the check of its log likelihood."""

from dataclasses import replace

import numpy as np
import pytest
import simulated
from faults import SHORT, rasch, same_draws, short_chains

import irtformula as irt
from benchmarks.posterior import summarize
from irtformula.fitting import sampler
from irtformula.fitting.engines import select_engine
from irtformula.fitting.settings import Settings

pytestmark = short_chains


def test_a_fit_names_its_engine_after_save_and_load(rasch_fit, tmp_path):
    rasch_fit.save(tmp_path / "fit.nc")
    assert irt.load(tmp_path / "fit.nc").engine == rasch_fit.engine == "stanli"
    assert irt.Model("y ~ 0 + item + (1 | person)", simulated.binary()).maximize().engine is None


def test_an_unknown_engine_is_refused():
    with pytest.raises(irt.SamplingError, match="'auto', 'stanli', 'cmdstan'; got 'rstan'"):
        rasch().fit(engine="rstan")


def test_auto_takes_cmdstan_only_for_a_long_fit():
    plan = irt.Model(simulated.GRADED, simulated.graded(), "cumulative").plan
    assert select_engine(plan, Settings()) == "stanli"
    assert select_engine(plan, Settings(draws=10**6)) == "cmdstan"
    assert select_engine(plan, Settings(draws=10**6, engine="stanli")) == "stanli"


def test_auto_announces_cmdstan_and_offers_stanli_if_it_is_missing(capsys):
    with pytest.raises(irt.ToolchainError, match="Pass engine='stanli'"):
        rasch().fit(draws=10**7)
    assert "CmdStan is expected to finish sooner" in capsys.readouterr().err


def test_a_stored_fit_is_reused_unless_another_engine_is_named(tmp_path):
    path = tmp_path / "fit.nc"
    first = rasch().fit(file=path, engine="stanli", **SHORT)
    assert same_draws(rasch().fit(file=path, **SHORT), first)
    with pytest.raises(irt.StorageError, match="engine was stanli and is now cmdstan"):
        rasch().fit(file=path, engine="cmdstan", **SHORT)


def test_a_stored_fit_without_an_engine_ran_on_cmdstan_and_is_reused(tmp_path):
    path, fit = tmp_path / "fit.nc", rasch().fit(**SHORT)
    fit.record = replace(fit.record, facts={"cmdstan": "2.39.0"})
    fit.save(path)
    assert [rasch().fit(file=path, engine=x, **SHORT).engine for x in ("auto", "cmdstan")] == [
        "cmdstan"
    ] * 2


@pytest.mark.parametrize("formula", [simulated.RASCH, simulated.TWO_TRAITS])
@pytest.mark.parametrize("optimize", [True, False])
def test_a_wrong_log_likelihood_is_an_error(monkeypatch, formula, optimize):
    load_program = sampler.load_program

    def load_faulty_program(program, engine):
        text = program.code.replace("\nmodel {", "\nmodel {\n target += 0.1 * sum(r_item);")
        return load_program(replace(program, text=text), engine)

    monkeypatch.setattr(sampler, "load_program", load_faulty_program)
    model = irt.Model(formula, simulated.binary(persons=40, traits=2), optimize=optimize)
    with pytest.raises(irt.SamplingError, match=r"log likelihood in stanli differs.*'cmdstan'"):
        model.fit(warmup=30, **SHORT)


def test_the_progress_bar_counts_every_iteration(capsys):
    rasch().fit(seed=1, chains=2, draws=140)
    output = capsys.readouterr()
    assert "400/400" in output.err and output.out == ""


@pytest.mark.cmdstan
def test_cmdstan_gives_the_same_posterior_on_any_cores(rasch_fit):
    one, two = (rasch().fit(engine="cmdstan", seed=1, cores=x, progress=False) for x in (1, 2))
    assert one.engine == "cmdstan" and one.converged and same_draws(one, two)
    actual, expected = (summarize(fit.draws()) for fit in (one, rasch_fit))
    errors = np.hypot(actual["mcse_mean"], expected["mcse_mean"])
    assert ((actual["mean"] - expected["mean"]).abs() / errors).max() < 5
