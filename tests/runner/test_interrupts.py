import signal

import pytest
from faults import PATIENCE, all_ended, command_of, eventually, posix_only, running

from irtformula.runner.stan_files import to_json

pytestmark = [posix_only, pytest.mark.cmdstan]

# One chain that ends at once, and two whose tiny steps take hours.
SAMPLE = """
import json, sys
from pathlib import Path
from irtformula.runner.backend import NutsSettings, RunOptions
from irtformula.runner.cmdstan_backend import CmdStanBackend

code, data, checkpoint = sys.argv[1:]
settings = NutsSettings(1, [1.0] * 3, 0, 10_000, max_treedepth=20, step_sizes=[0.5, 1e-9, 1e-9])
CmdStanBackend(code, json.loads(data), {}).sample(settings, RunOptions(2, None, Path(checkpoint)))
"""
COMPILE = "import sys; from irtformula.runner.build import build; build(sys.argv[1])"


def children_with(parent, ending):
    children = parent.children(recursive=True)
    return [x for x in children if any(word.endswith(ending) for word in command_of(x))]


def end(parent, name):
    """Send the signal, and wait for the process and all that it started."""
    children = parent.children(recursive=True)
    parent.send_signal(signal.Signals[name])
    assert parent.wait(PATIENCE) != 0
    assert eventually(lambda: all_ended(children))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_to_python_ends_stan_and_keeps_finished_chains(
    name, tiny_code, tiny_data, tmp_path, scratch
):
    checkpoint = tmp_path / "chains"
    with running(SAMPLE, tiny_code, to_json(tiny_data).decode(), checkpoint) as parent:
        assert eventually(lambda: len(children_with(parent, "stepsize=1e-09")) == 2)
        end(parent, name)
    assert not any(scratch.glob("irtformula-*"))
    assert [path.suffix for path in checkpoint.iterdir()] == [".npz"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_to_python_ends_the_compiler(name, empty_cache, tiny_code):
    with running(COMPILE, tiny_code) as parent:
        assert eventually(lambda: children_with(parent, "model.o"))
        end(parent, name)
    assert not any(path.is_dir() for path in (empty_cache / "programs").iterdir())
