"""How pytest runs. The fixtures are in tests/conftest.py."""

import pytest

LONGEST = {"test_sampler.py", "test_corpus.py", "test_compiled.py", "test_engines.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """Named files and tests run in this process, since each worker would fit its own fixtures."""
    chosen = {(config.invocation_params.dir / each).resolve() for each in config.args}
    return None if chosen <= {config.rootpath, config.rootpath / "tests"} else 0


def pytest_collection_modifyitems(items):
    """The longest files go first, lest one worker be left with them at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)
