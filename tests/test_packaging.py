"""What a newcomer installs."""

import inspect
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import irtformula as irt

ROOT = Path(__file__).resolve().parents[1]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "irtformula").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} - set(listed) == set()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_on_a_fresh_install(source, tmp_path):
    """Installing the last commit needs the network. The demo needs no network or compiler."""
    environment = {x: os.environ[x] for x in os.environ if x not in ("CMDSTAN", "PYTHONPATH")}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(sys.executable, "-m", "venv", "venv")
    programs = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", ROOT, "clone")
        run(programs / "pip", "wheel", "--no-deps", "./clone")
        (package,) = tmp_path.glob("irtformula-*.whl")
    run(programs / "pip", "install", package)
    home = tmp_path / "empty home"
    home.mkdir()
    environment = {"HOME": str(home), "PATH": str(programs)}
    assert "b_logalpha_Intercept" in run(programs / "irtformula", "demo")
    assert not any(home.rglob("*irtformula*"))


def test_every_public_signature_can_be_inspected():
    """Annotations are evaluated on demand, and some modules are imported only for type checks."""
    public = [getattr(irt, name) for name in irt.__all__]
    methods = [x for each in public if inspect.isclass(each) for x in vars(each).values()]
    functions = list(filter(inspect.isfunction, public + methods))
    assert len([inspect.signature(each) for each in functions]) > 50
