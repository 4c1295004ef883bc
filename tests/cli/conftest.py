import shlex
from pathlib import Path

import pytest
import simulated
from typer.testing import CliRunner

from irtformula.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a folder with simulated data. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    data = simulated.binary(slopes=0)[["person", "item", "y"]]
    data.to_csv("long.csv", index=False)
    data.pivot(index="person", columns="item", values="y").to_csv("wide.csv", sep=";")
    Path("rasch.txt").write_text(simulated.RASCH)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
