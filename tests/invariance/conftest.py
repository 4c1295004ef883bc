import pytest
from invariance.studies import SPECIFICATIONS, read_study


@pytest.fixture(scope="session", params=list(SPECIFICATIONS))
def study(request, shared):
    return read_study(request.param, shared / "data")
