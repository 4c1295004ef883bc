import tempfile
from pathlib import Path

import numpy as np
import pytest
from faults import private_cache

from irtformula.fitting.engines import BACKENDS

TINY_PARAMETERS = {"location": 6, "scale": 1, "spare": 0}


@pytest.fixture(scope="session")
def tiny_code():
    return Path(__file__).with_name("tiny.stan").read_text()


@pytest.fixture
def tiny_data():
    return {
        "N": 0,
        "K": np.int32(0),
        "centre": np.asfortranarray([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]),
        "counts": np.arange(12, dtype=np.uint8).reshape(2, 6)[:, ::2],
        "wide": np.empty((5, 0)),
        "tall": np.empty((0, 5)),
        "padding": np.empty(0),
        "ceiling": np.inf,
    }


@pytest.fixture(params=["stanli", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def engine(request):
    return request.param


@pytest.fixture
def load_tiny(tiny_code, tiny_data):
    """Returns the backend of an engine for the tiny program, with some data replaced."""
    return lambda engine, **data: BACKENDS[engine](tiny_code, tiny_data | data, TINY_PARAMETERS)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The directory that takes all temporary files, here and in child processes."""
    directory = tmp_path / "scratch files"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache with no programs, which borrows CmdStan and the runtime from the real one."""
    cache = tmp_path / "my cache"
    for name, value in private_cache(cache).items():
        monkeypatch.setenv(name, value)
    return cache
