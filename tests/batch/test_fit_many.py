import signal
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import simulated
from faults import (
    PATIENCE,
    SHORT,
    Dying,
    Raising,
    all_ended,
    eventually,
    full_disk,
    posix_only,
    rasch,
    running,
    same_draws,
    short_chains,
)
from threadpoolctl import threadpool_info

import irtformula as irt
from irtformula.batch.jobs import file_names
from irtformula.batch.local import allocate_cores
from irtformula.batch.rows import on_common_rows

pytestmark = short_chains


@pytest.fixture(scope="module")
def alone():
    """The fits that a batch must repeat."""
    return {name: rasch(seed).fit(**SHORT) for seed, name in enumerate("ab")}


class InlineExecutor(Executor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


def models():
    return {"a": rasch(0), "b": rasch(1)}


def assert_repeated(batch, alone):
    assert all(same_draws(batch[name], fit) for name, fit in alone.items())


@posix_only
def test_a_failure_stops_no_other_fit(alone, tmp_path):
    faulty = {
        "raises": rasch(kind=Raising),
        "dies": rasch(kind=Dying),
        "unbuilt": irt.DataError("No"),
    }
    with pytest.warns(UserWarning, match="3 of 5 fits failed: 'raises', 'dies', 'unbuilt'"):
        batch = irt.fit_many(faulty | models(), directory=tmp_path, cores=2, **SHORT)
    assert list(batch) == [*faulty, "a", "b"] and list(batch.fits) == ["a", "b"]
    assert_repeated(batch, alone)
    assert "ZeroDivisionError: on purpose" in str(batch["raises"])
    assert isinstance(batch["dies"], irt.SamplingError) and "killed" in str(batch["dies"])
    status = pd.read_csv(tmp_path / "status.csv", index_col="name")
    assert status["status"].tolist() == ["failed"] * 3 + ["not converged"] * 2
    assert same_draws(irt.load(tmp_path / status.loc["b", "file"]), alone["b"])


def test_threads_in_another_order_give_the_same_fits(alone, capsys):
    before = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(2) as pool, pytest.warns(irt.ConvergenceWarning, match="2 of 2"):
        batch = irt.fit_many(
            dict(reversed(models().items())), executor=pool, **SHORT | {"progress": True}
        )
    assert_repeated(batch, alone)
    assert [pool["num_threads"] for pool in threadpool_info()] == before
    assert repr(batch) in capsys.readouterr().err


STALLS = """
import sys, faults, irtformula as irt
models = {"a": faults.rasch(0), "b": faults.rasch(1, faults.Stalling)}
irt.fit_many(models, directory=sys.argv[1], cores=2, **faults.SHORT)
"""


@posix_only
def test_a_killed_batch_leaves_no_worker_and_resumes(alone, tmp_path):
    with running(STALLS, tmp_path) as parent:
        assert eventually((tmp_path / "a.nc").exists)
        children = parent.children(recursive=True)
        parent.send_signal(signal.SIGKILL)
        assert parent.wait(PATIENCE) != 0
    assert len(children) >= 2 and eventually(lambda: all_ended(children))
    batch = irt.fit_many(models() | {"a": rasch(0, Raising)}, directory=tmp_path, **SHORT)
    assert batch.status["reused"].tolist() == [True, False]
    assert_repeated(batch, alone)


def test_files_that_do_not_match_are_replaced_only_on_request(alone, tmp_path):
    for name in "abc":
        alone["a"].save(tmp_path / f"{name}.nc")
    (tmp_path / "c.nc").write_bytes((tmp_path / "c.nc").read_bytes()[:9999])
    three = models() | {"c": rasch(0)}
    with pytest.warns(UserWarning, match="2 of 3 fits failed"):
        batch = irt.fit_many(three, directory=tmp_path, **SHORT)
    assert "the data differ" in str(batch["b"]) and "cut short" in str(batch["c"])
    assert same_draws(irt.load(tmp_path / "b.nc"), alone["a"])
    batch = irt.fit_many(three, directory=tmp_path, refit=True, cores=1, **SHORT)
    assert batch.status["reused"].tolist() == [True, False, False]
    assert same_draws(irt.load(tmp_path / "b.nc"), alone["b"])


@posix_only
def test_a_full_disk_loses_no_sampling(alone, tmp_path):
    one = {"a": rasch(0)}
    # Enough for Stan's files and the chains, and too little for the fit.
    with full_disk(400_000), pytest.warns(UserWarning, match="chains are kept"):
        irt.fit_many(one, directory=tmp_path, **SHORT)
    assert any((tmp_path / "a.nc.chains").glob("*.npz"))
    with full_disk(400_000), pytest.warns(UserWarning, match="not be saved"):
        batch = irt.fit_many(one, directory=tmp_path, executor=InlineExecutor(), **SHORT)
    assert same_draws(batch["a"], alone["a"]) and batch.status.loc["a", "status"] == "not saved"


@pytest.fixture
def with_gaps():
    data = simulated.binary(persons=20)
    data["age"] = data["age"].mask(data["person"] == "p003")
    data["sex"] = data["sex"].mask(data["person"] == "p007")
    with pytest.warns(irt.DataWarning):
        return {
            term: Raising(f"y ~ {term} + (1 | item) + (1 | person)", data)
            for term in ("1", "age", "sex")
        } | {"other": Raising(simulated.RASCH, simulated.binary(persons=20, seed=1))}


@pytest.mark.filterwarnings("ignore:4 of 4 fits failed")
def test_different_rows_are_announced(with_gaps):
    with pytest.warns(irt.DataWarning, match=r"'1: 240', 'age: 228', 'sex: 228'\).*on the 216"):
        irt.fit_many(with_gaps, cores=1, progress=False)


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
def test_common_rows_keep_their_positions(with_gaps):
    narrowed = on_common_rows(with_gaps)
    shared = np.flatnonzero(~simulated.binary(persons=20)["person"].isin(["p003", "p007"]))
    for name in ("1", "age", "sex"):
        np.testing.assert_array_equal(narrowed[name].lowered.rows, shared)
    assert narrowed["other"] is with_gaps["other"]
    assert "24 responses were set to missing" in narrowed["1"].explain()


@pytest.mark.parametrize("cores", [1, 2, 4, 7, 16])
def test_a_round_of_jobs_takes_every_core_and_no_more(cores):
    for waiting in range(1, 40):
        free, left = cores, waiting
        while free and left:
            share = allocate_cores(left, free, cores)
            assert 1 <= share <= free
            free, left = free - share, left - 1
        assert free == 0 and left % cores == 0


def test_every_name_gets_a_file_of_its_own():
    names = ["2PL (age)", "../up", "a/b", "a%2Fb", "A", "a", 1, "1", "", "nul", "é" * 300, (1, "x")]
    files = file_names(names)
    assert files["2PL (age)"] == "2PL (age).nc"
    assert len({file.casefold() for file in files.values()}) == len(names)
    assert all("/" not in x and x[0] != "." and len(x.encode()) < 200 for x in files.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["y ~ 1"]}, "dict of models by name"),
        ({"models": {"a": "y ~ 1"}}, "'a' is a str"),
        ({"draw": 10}, "Did you mean 'draws'"),
        ({"chains": 0}, "chains is a whole number"),
        ({"executor": 4}, "pass cores="),
        ({"directory": __file__}, "a file stands where a folder is needed"),
    ],
)
def test_bad_arguments_stop_the_batch_before_it_starts(options, message):
    with pytest.raises(irt.Error, match=message):
        irt.fit_many(**{"models": {"a": rasch(kind=Raising)}} | options)
