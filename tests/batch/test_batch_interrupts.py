"""Ctrl-C in a local batch, and the choice of the engine."""

import signal
import time

import pytest
from faults import SHORT, all_ended, eventually, posix_only, rasch, running, short_chains

import irtformula as irt
from irtformula.runner import build

# One worker holds a data file for a child process, as CmdStan's engine does. The other samples.
SCRIPT = """
import os, sys, pathlib, faults, irtformula as irt
from irtformula.runner.processes import Workspace

directory = pathlib.Path(sys.argv[1])

class WithChildProcess(irt.Model):
    def sample(self, *arguments):
        with Workspace(directory) as workspace:
            (workspace.folder / "data.json").write_text("responses")
            workspace.run(["/bin/sh", "-c", "touch started; sleep 600"])

models = {"child": faults.rasch(0, WithChildProcess), "sampling": faults.rasch(1)}
irt.fit_many(models, directory=directory, cores=2, chains=1, draws=100_000, progress=False)
"""


@posix_only
def test_ctrl_c_stops_sampling_and_deletes_temporary_data(tmp_path):
    with running(SCRIPT, tmp_path) as parent:
        assert eventually(lambda: any(tmp_path.glob("irtformula-*/started")))
        assert eventually(lambda: any(tmp_path.glob("sampling.nc.chains/*.npz")))
        descendants, start = parent.children(recursive=True), time.monotonic()
        parent.send_signal(signal.SIGINT)
        assert parent.wait(60) != 0
    assert eventually(lambda: all_ended(descendants))
    assert time.monotonic() - start < 30
    assert not list(tmp_path.glob("irtformula-*"))


@short_chains
def test_only_the_engine_cmdstan_prepares_the_toolchain(monkeypatch):
    with pytest.raises(irt.ToolchainError, match="There is no CmdStan"):
        irt.fit_many({"a": rasch()}, engine="cmdstan", **SHORT)
    monkeypatch.setattr(build, "prepare", lambda **_: pytest.fail("It prepared CmdStan."))
    assert irt.fit_many({"a": rasch()}, **SHORT).status["engine"].tolist() == ["stanli"]
