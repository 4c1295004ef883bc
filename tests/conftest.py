import functools
from pathlib import Path

import pytest
import simulated

import irtformula as irt
from benchmarks.cases import load_case

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared are not present")
    return SHARED


@pytest.fixture(autouse=True)
def forbid_cmdstan(request, monkeypatch):
    """Only tests marked `cmdstan` or `slow` may find or install CmdStan."""
    if not any(map(request.node.get_closest_marker, ("cmdstan", "slow"))):
        monkeypatch.setenv("CMDSTAN", "mark this test with pytest.mark.cmdstan")


@pytest.fixture(scope="session")
def rasch_fit():
    return irt.fit(simulated.RASCH, simulated.binary(slopes=0), seed=1, progress=False)


@pytest.fixture(scope="session")
def two_pl_fit():
    return irt.fit(simulated.TWO_PL, simulated.binary(), seed=1, progress=False)


@pytest.fixture(scope="session")
def graded_fit():
    return irt.fit(simulated.GRADED, simulated.graded(), "cumulative", seed=1, progress=False)


@pytest.fixture(scope="session")
def two_trait_fit():
    return irt.fit(
        simulated.TWO_TRAITS, simulated.binary(slopes=0, traits=2), seed=1, progress=False
    )


@pytest.fixture(scope="session")
def case_fit(shared):
    """Gives the fit of a reference case by name, at default settings."""
    return functools.cache(lambda name: load_case(name).model().fit(seed=1, progress=False))
