"""Compiling Stan programs, once each."""

import os
import re
import shutil
from pathlib import Path

from irtformula.errors import ToolchainError
from irtformula.runner import flags
from irtformula.runner.cache import cache_directory, cached, digest, locked
from irtformula.runner.processes import Workspace
from irtformula.runner.progress import announce
from irtformula.runner.toolchain import EXE, Toolchain, require

_PRELUDE = "prelude.hpp"
_STALE_HEADER = re.compile(r"precompiled (header|file)|PCH file|AST file")


class _StaleHeaderError(ToolchainError):
    """Clang rejects the precompiled header, as after an update of the macOS SDK."""


def build(code: str, *, progress: bool = True, stanc_level: int = 1) -> Path:
    """Return the executable for a Stan program, installing CmdStan and compiling if needed."""
    toolchain = require()

    def make(workspace: Workspace) -> None:
        folder = workspace.folder
        toolchain.translate(workspace, code, f"--O{stanc_level}")
        compiler = _Compiler(toolchain, workspace)
        runtime = _runtime(toolchain, progress)
        if progress:
            announce("Compiling the Stan program. Models of the same shape will reuse it.")
        source, compiled = folder / "model.hpp", folder / "model.o"
        arguments = ("-include", runtime / _PRELUDE, "-x", "c++", source)
        try:
            compiler.compile(compiled, *arguments)
        except _StaleHeaderError:
            with locked(runtime):
                shutil.rmtree(runtime, ignore_errors=True)
            _runtime(toolchain, progress)
            compiler.compile(compiled, *arguments)
        compiler.link(folder / f"model{EXE}", compiled, runtime / "main.o")
        source.unlink()
        compiled.unlink()

    entry = cache_directory() / "programs" / digest(_identity(toolchain), code, str(stanc_level))
    return cached(entry, make) / f"model{EXE}"


def prepare(*, progress: bool = True) -> None:
    """Do ahead of time what the first `build` on a machine would have to do."""
    _runtime(require(), progress)


def _identity(toolchain: Toolchain) -> str:
    """A name for everything but the program that decides what a binary holds."""
    compiler = toolchain.locate(*toolchain.environment().get("CXX", "").split()[:1], "c++", "g++")
    return digest(
        str(toolchain.cmdstan),
        str(toolchain.version),
        toolchain.local_settings(),
        f"{compiler} {os.path.getsize(compiler)}",
        flags.PRELUDE,
        *flags.compiler_flags(),
    )


def _runtime(toolchain: Toolchain, progress: bool) -> Path:
    """The folder of what all programs share: CmdStan's main object and a precompiled header."""

    def write_prelude(workspace: Workspace) -> Path:
        (workspace.folder / _PRELUDE).write_text(flags.PRELUDE)
        return workspace.folder / _PRELUDE

    def make(workspace: Workspace) -> None:
        if progress:
            announce("Preparing Stan for this machine. This happens once, in a minute or two.")
        compiler = _Compiler(toolchain, workspace)
        prelude = write_prelude(workspace)
        # Clang refuses a precompiled header whose source has moved, as this workspace will.
        lasting = cached(cache_directory() / "runtimes" / digest(flags.PRELUDE), write_prelude)
        compiler.compile(prelude.with_suffix(".hpp.gch"), "-x", "c++-header", lasting / _PRELUDE)
        # CmdStan's own main.o will not do: under other vector instructions Eigen allocates
        # differently, and mixing the two corrupts the heap.
        compiler.compile(workspace.folder / "main.o", "-include", prelude, "src/cmdstan/main.cpp")

    return cached(cache_directory() / "runtimes" / _identity(toolchain), make)


class _Compiler:
    def __init__(self, toolchain: Toolchain, workspace: Workspace) -> None:
        self._toolchain = toolchain
        self._workspace = workspace
        self._commands = flags.commands(toolchain, workspace)

    def compile(self, output: Path, *arguments: str | Path) -> None:
        self._run(*self._commands.compile, *arguments, "-o", output)

    def link(self, output: Path, *objects: Path) -> None:
        self._run(*self._commands.link, *objects, *self._commands.libraries, "-o", output)

    def _run(self, *command: str | Path) -> None:
        # The compiler's own temporary files then go when the workspace does.
        environment = self._toolchain.environment() | {"TMPDIR": str(self._workspace.folder)}
        outcome = self._workspace.run(command, environment=environment, cwd=self._toolchain.cmdstan)
        if outcome.status:
            error = _StaleHeaderError if _STALE_HEADER.search(outcome.output) else ToolchainError
            raise error(_explain(outcome.output))


def _explain(output: str) -> str:
    if "No space left" in output or "quota exceeded" in output:
        return (
            f"The disk filled up while compiling in {cache_directory()}. Free some space, or set "
            "IRTFORMULA_CACHE to another folder."
        )
    if any(sign in output for sign in ("Killed", "out of memory", "memory exhausted")):
        return "The C++ compiler ran out of memory. It needs about 3 GB: close other programs."
    lines = output.strip().splitlines() or ["it gave no reason"]
    cause = next((line for line in lines if "error" in line or "cannot" in line), lines[-1])
    return (
        f"The C++ compiler failed: {cause.strip()[:400]}\n"
        "Run `irtformula doctor` to check the toolchain. On macOS, run `xcode-select --install`."
    )
