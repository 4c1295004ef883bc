import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from faults import posix_only

from irtformula import ToolchainError
from irtformula.runner import build as building
from irtformula.runner import flags, toolchain
from irtformula.runner.build import build
from irtformula.runner.cache import cached
from irtformula.runner.processes import Workspace

BUILD = "import sys; from irtformula.runner.build import build; print(build(sys.argv[1]))"


@pytest.mark.cmdstan
def test_four_processes_compile_once(empty_cache, tiny_code):
    cmdstan = toolchain.require().cmdstan
    before = {path: path.stat().st_mtime_ns for path in cmdstan.rglob("*")}
    command = [sys.executable, "-c", BUILD, tiny_code]
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(4)
    ]
    paths, messages = zip(*(process.communicate() for process in processes), strict=True)
    assert "".join(messages).count("Compiling") == 1, messages
    executable = build(tiny_code)
    assert {path.strip() for path in paths} == {str(executable)}
    assert executable.is_relative_to(empty_cache)
    assert {path: path.stat().st_mtime_ns for path in cmdstan.rglob("*")} == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "content").write_text("whale"),
        lambda entry: (entry / "content").unlink(),
        lambda entry: (entry / "checksum").unlink(),
        lambda entry: (entry / "checksum").write_bytes(b"\xff"),
    ],
)
def test_an_entry_is_made_again_only_when_damaged(tmp_path, damage):
    made = []

    def make(workspace):
        made.append((workspace.folder / "content").write_text("whole"))

    entry = cached(tmp_path / "entry", make)
    cached(entry, make)
    assert len(made) == 1
    damage(entry)
    assert (cached(entry, make) / "content").read_text() == "whole"
    assert len(made) == 2


@pytest.mark.cmdstan
def test_code_level_and_processor_each_select_their_own_entry(tiny_code, monkeypatch):
    monkeypatch.setattr(building, "cached", lambda entry, make: entry)
    paths = [build(tiny_code), build(tiny_code + " "), build(tiny_code, stanc_level=0)]
    monkeypatch.setattr(flags, "vector_instructions", lambda: ("sse3",))
    assert len({*paths, build(tiny_code)}) == 4


@pytest.mark.cmdstan
def test_a_wrong_program_leaves_no_entry(empty_cache):
    with pytest.raises(ToolchainError, match="missing"):
        build("model { missing ~ normal(0, 1); }")
    assert not any(path.is_dir() for path in (empty_cache / "programs").iterdir())


@pytest.mark.cmdstan
def test_a_cache_that_cannot_be_written_says_how_to_move_it(empty_cache, tiny_code):
    (empty_cache / "programs").rmdir()
    (empty_cache / "programs").write_text("not a folder")
    with pytest.raises(ToolchainError, match="IRTFORMULA_CACHE"):
        build(tiny_code)


# Like Clang, it refuses a precompiled header that was made under another SDK.
MOCK_COMPILER = """#!/bin/sh
sdk=$(cat "$(dirname "$0")/sdk")
for argument; do
    if [ "$previous" = -include ] && [ "$(cat "$argument.gch")" != "$sdk" ]; then
        echo "fatal error: file has been modified since the precompiled header was built"
        exit 1
    fi
    previous=$argument
done
echo "$sdk" > "$previous"
"""
MOCK_MAKEFILE = """CMDSTAN_VERSION := 2.39.0
TBB_BIN = stan/lib/tbb
TBB_BIN_ABSOLUTE_PATH = $(abspath $(TBB_BIN))
COMPILE.cpp = c++ -c
LINK.cpp = c++
LDLIBS = -Wl,-L,"$(TBB_BIN_ABSOLUTE_PATH)"
print-%: ; @echo $* = $($*)
"""
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def mock_cmdstan(tmp_path, monkeypatch):
    """A CmdStan in a directory with a space, whose tools only write their output files."""
    directory = tmp_path / "Zoe Smith" / "cmdstan"
    (directory / "bin").mkdir(parents=True)
    (directory / "makefile").write_text(MOCK_MAKEFILE)
    (directory / "bin" / "sdk").write_text("1")
    for name, script in (("c++", MOCK_COMPILER), ("stanc", "#!/bin/sh\ntouch model.hpp\n")):
        (directory / "bin" / name).write_text(script)
        (directory / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(directory / "bin"), prepend=":")
    monkeypatch.setenv("CMDSTAN", str(directory))
    monkeypatch.setenv("IRTFORMULA_CACHE", str(tmp_path / "cache"))
    return directory


@posix_only
@needs_make
def test_a_stale_precompiled_header_is_rebuilt(mock_cmdstan):
    assert build("first", progress=False).read_text() == "1\n"
    (mock_cmdstan / "bin" / "sdk").write_text("2")
    assert build("second", progress=False).read_text() == "2\n"


@posix_only
@needs_make
def test_a_damaged_program_is_rebuilt(mock_cmdstan):
    build("program", progress=False).write_text("damaged")
    assert build("program", progress=False).read_text() == "1\n"


@posix_only
@needs_make
def test_windows_link_flags_have_a_relative_tbb_path(mock_cmdstan, monkeypatch):
    found = toolchain.require()
    monkeypatch.setattr(flags, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(flags, "vector_instructions", tuple)
    with Workspace() as workspace:
        assert flags.commands(found, workspace).libraries == ["-Wl,-L,stan/lib/tbb"]
