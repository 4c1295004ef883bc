"""A Dask cluster on this machine, whose workers each have their own temporary directory."""

import os
from pathlib import Path

import pytest
from faults import SHORT, Dying, posix_only, rasch, same_draws, short_chains

import irtformula as irt

pytestmark = pytest.mark.extended

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def make_worker_spec(directory):
    directory.mkdir()
    python_path = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
    environment = {"TMPDIR": str(directory), "PYTHONPATH": python_path}
    environment["IRTFORMULA_CACHE"] = str(directory / "cache")
    options = {"nthreads": 1, "env": environment, "local_directory": directory, **LOOPBACK}
    return {"cls": distributed.Nanny, "options": options}


@posix_only
@short_chains
def test_a_lost_worker_loses_no_fit(tmp_path):
    workers = {name: make_worker_spec(tmp_path / name) for name in ("one", "two")}
    scheduler = {
        "cls": distributed.Scheduler,
        "options": {"port": 0, "dashboard": False, **LOOPBACK},
    }
    models = {seed: rasch(seed) for seed in range(3)}
    models[1] = rasch(1, Dying, marker=tmp_path / "died")
    with (
        distributed.SpecCluster(workers, scheduler) as cluster,
        distributed.Client(cluster) as client,
    ):
        caches = client.run(lambda: os.environ["IRTFORMULA_CACHE"])
        batch = irt.fit_many(models, directory=tmp_path / "fits", executor=client, **SHORT)
    assert len(set(caches.values())) == 2 and (tmp_path / "died").exists()
    assert set(batch.status["engine"]) == {"stanli"} and not list(tmp_path.glob("*/cache"))
    assert list(batch.fits) == [0, 1, 2]
    assert same_draws(irt.load(tmp_path / "fits" / "1.nc"), rasch(1).fit(**SHORT))
