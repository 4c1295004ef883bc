import asyncio
import subprocess
import sys

import pytest
from faults import eventually

from irtformula import ToolchainError
from irtformula.runner import toolchain
from irtformula.runner.backend import NutsSettings, RunOptions
from irtformula.runner.doctor import diagnose


@pytest.fixture
def fresh_machine(tmp_path, monkeypatch):
    cache = tmp_path / "Zoë Smith" / "cache"
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("IRTFORMULA_CACHE", str(cache))
    return cache


@pytest.mark.cmdstan
def test_check_syntax_returns_warnings_and_raises_errors():
    assert toolchain.check_syntax("parameters { real x; } model { x ~ normal(0, 1); }") == ""
    assert "unused" in toolchain.check_syntax("parameters { real unused; }")
    with pytest.raises(ToolchainError, match="Syntax error"):
        toolchain.check_syntax("parameters { real x }")


@pytest.mark.parametrize(
    ("makefile", "message"),
    [
        ("", "no CmdStan at"),
        ("CMDSTAN_VERSION := 2.30.1", "2.37 or later"),
        ("CMDSTAN_VERSION := 2.39.0", "make build"),
    ],
)
def test_an_unusable_cmdstan_is_named(tmp_path, monkeypatch, makefile, message):
    (tmp_path / "makefile").write_text(makefile)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(ToolchainError, match=message):
        toolchain.find()


def test_a_failed_installation_counts_as_none_even_inside_an_event_loop(fresh_machine, tmp_path):
    async def notebook_cell():
        toolchain.install(mirror=(tmp_path / "no mirror").as_uri())

    with pytest.raises(ToolchainError, match=r"Cannot install CmdStan.*--mirror"):
        asyncio.run(notebook_cell())
    assert toolchain.find() is None


@pytest.mark.cmdstan
def test_the_doctor_passes_a_working_toolchain():
    toolchain.require()
    assert {finding.subject: finding.ok for finding in diagnose(trial=False)} == dict.fromkeys(
        ["Machine", "stanli", "Cache", "CmdStan", "C++ compiler"], True
    )


def test_the_doctor_installs_nothing(fresh_machine):
    *_, last = diagnose()
    assert last.ok and "irtformula install" in last.detail
    assert not fresh_machine.exists()


@pytest.mark.slow
def test_a_killed_installation_is_redone_in_a_home_with_a_space(fresh_machine, load_tiny):
    command = [sys.executable, "-c", "from irtformula.runner.toolchain import install; install()"]
    with subprocess.Popen(command) as killed:
        assert eventually(lambda: any(fresh_machine.glob("cmdstan-*/bin/cmdstan")))
        killed.kill()
    assert toolchain.find() is None

    rivals = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    assert "".join(rival.communicate()[1] for rival in rivals).count("MB to download") == 1
    samples = load_tiny("cmdstan").sample(NutsSettings(1, [2.0], 200, 1000), RunOptions())
    assert samples.variables["location"].mean() == pytest.approx(3.5, abs=0.1)
    assert all(finding.ok for finding in diagnose())
