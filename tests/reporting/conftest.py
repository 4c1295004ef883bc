import pytest
from reporting import pages

import irtformula as irt


@pytest.fixture
def page_of(tmp_path):
    """Writes a report and reads it back."""
    return lambda fit, **options: pages.read(irt.report(fit, tmp_path / "report.html", **options))
