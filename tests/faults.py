"""Cheap fits, things that go wrong on purpose, and ways to watch other processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import simulated

import irtformula as irt
from irtformula.numeric.probes import scattered_draws
from irtformula.runner import toolchain
from irtformula.runner.build import build, prepare
from irtformula.runner.cache import cache_directory

# Only a failing test waits this long. A first fit may have to install Stan and compile.
PATIENCE = 600
# Too few draws to count as converged, whatever the seed.
SHORT = {"chains": 2, "draws": 40, "seed": 1, "progress": False}
short_chains = pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def rasch(seed=0, kind=irt.Model, **attributes):
    model = kind(simulated.RASCH, simulated.binary(slopes=0, seed=seed))
    vars(model).update(attributes)
    return model


def made_up_fit(model):
    """Scattered values in place of draws, so that nothing is compiled."""
    return irt.Fit(model.lowered, scattered_draws(model.lowered.model, np.full(8, 0.1)), chains=2)


def same_draws(first, second):
    one, other = first.draws(), second.draws()
    return list(one) == list(other) and np.array_equal(one, other)


class Raising(irt.Model):
    def sample(self, *arguments):
        raise ZeroDivisionError("on purpose")


def stall(*arguments):
    time.sleep(3600)


class Stalling(irt.Model):
    sample = stall


class Dying(irt.Model):
    """Kills the process that fits it; with a `marker`, only while that file is absent."""

    marker = None

    def __getstate__(self):
        return super().__getstate__() | {"marker": self.marker}

    def sample(self, *arguments):
        if self.marker and self.marker.exists():
            return super().sample(*arguments)
        if self.marker:
            self.marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def full_disk(room):
    """No file can grow beyond `room` bytes."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def private_cache(folder, *models):
    """Variables for a cache with copies of these models' programs, and borrowed tools."""
    prepare(progress=False)  # or the link would lead nowhere
    (folder / "programs").mkdir(parents=True)
    (folder / "runtimes").symlink_to(cache_directory() / "runtimes")
    for model in models:
        entry = build(model.stan_code, progress=False).parent
        shutil.copytree(entry, folder / "programs" / entry.name)
    return {"IRTFORMULA_CACHE": str(folder), "CMDSTAN": str(toolchain.require().cmdstan)}


@contextmanager
def running(script, *arguments):
    """A Python process that can import these helpers, and that does not outlive the block."""
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    process = psutil.Popen(
        [sys.executable, "-c", prelude + script, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def all_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []
