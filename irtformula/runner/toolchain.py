"""Finding or installing CmdStan, and running its Stan compiler."""

import os
import platform
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from irtformula.errors import ToolchainError
from irtformula.runner import conda
from irtformula.runner.cache import cache_directory
from irtformula.runner.processes import Workspace

CMDSTAN_VERSION = "2.39"
OLDEST_CMDSTAN = (2, 37)
EXE = ".exe" if sys.platform == "win32" else ""

_MEND = "Unset CMDSTAN to let irtformula install its own."
# An activated conda environment sets these for building its own packages.
_FOREIGN_SETTINGS = ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "MFLAGS", "MAKELEVEL")


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan, with the programs that build its models."""

    cmdstan: Path
    version: tuple[int, ...]

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / f"stanc{EXE}"

    @property
    def prefix(self) -> Path | None:
        """The conda environment that holds this CmdStan, if one does."""
        for folder in self.cmdstan.parents[1:3]:
            if any(folder.glob("conda-meta/cmdstan-*.json")):
                return folder
        return None

    def local_settings(self) -> str:
        """The text of CmdStan's make/local."""
        path = self.cmdstan / "make" / "local"
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def environment(self) -> dict[str, str]:
        """Environment variables under which the build tools and compiled programs run."""
        variables = {k: v for k, v in os.environ.items() if k not in _FOREIGN_SETTINGS}
        folders = []
        if prefix := self.prefix:
            folders = [prefix / "bin"]
            if sys.platform == "win32":
                folders += [prefix / "Library" / sub / "bin" for sub in ("", "mingw-w64", "usr")]
            compilers = [
                found.name
                for pattern in (f"*-conda-*-c++{EXE}", f"*-w64-mingw32-g++{EXE}", "*-clang++")
                for folder in folders
                for found in sorted(folder.glob(pattern))
            ]
            if compilers:
                variables["CXX"] = compilers[0]
        elif sys.platform == "win32":
            # Windows finds shared libraries through PATH.
            folders = [self.cmdstan / "stan" / "lib" / "stan_math" / "lib" / "tbb"]
        variables["PATH"] = os.pathsep.join([*map(str, folders), variables.get("PATH", os.defpath)])
        return variables

    def locate(self, *names: str) -> str:
        """The full path of the first of these build tools that exists."""
        path = self.environment()["PATH"]
        for name in names:
            if found := shutil.which(name, path=path):
                return found
        raise ToolchainError(
            f"The CmdStan at {self.cmdstan} needs '{names[0]}', which is not on the PATH. "
            f"Install a C++ compiler and make. {_MEND}"
        )

    def translate(self, workspace: Workspace, code: str, *options: str) -> str:
        """Write `model.stan` and its C++, `model.hpp`, to the workspace; return the warnings."""
        (workspace.folder / "model.stan").write_text(code, encoding="utf-8")
        outcome = workspace.run([self.stanc, *options, "--o=model.hpp", "model.stan"])
        if outcome.status:
            raise ToolchainError(f"Stan rejects the program.\n{outcome.output.strip()}")
        return outcome.output.strip()


def find() -> Toolchain | None:
    """The CmdStan that `CMDSTAN` names, or else our own if it is installed."""
    if chosen := os.environ.get("CMDSTAN"):
        return _inspect(Path(chosen).expanduser().resolve())
    return in_conda_prefix(_own_prefix()) if conda.is_installed(_own_prefix()) else None


def require() -> Toolchain:
    """The CmdStan to use, installed first if there is none."""
    return find() or install()


def install(mirror: str | None = None) -> Toolchain:
    """Install CmdStan and a C++ compiler into the cache, from conda-forge or a mirror of it."""
    title = f"CmdStan {CMDSTAN_VERSION} and a C++ compiler"
    conda.install_packages(title, [f"cmdstan={CMDSTAN_VERSION}"], _own_prefix(), mirror)
    return in_conda_prefix(_own_prefix())


def check_syntax(code: str) -> str:
    """Return stanc's pedantic warnings about a program, without compiling it."""
    toolchain = require()
    with Workspace() as workspace:
        return toolchain.translate(workspace, code, "--warn-pedantic")


def get_temporary_root() -> Path:
    """Return a directory for CmdStan's files. CmdStan splits file arguments at commas."""
    for directory in (Path(tempfile.gettempdir()), cache_directory()):
        if "," not in str(directory.resolve()):
            directory.mkdir(parents=True, exist_ok=True)
            return directory
    raise ToolchainError(
        f"CmdStan cannot use a path with a comma, and both {tempfile.gettempdir()} and "
        f"{cache_directory()} have one. Set TMPDIR to another directory."
    )


def _own_prefix() -> Path:
    # Machines of several kinds may share a home folder.
    return cache_directory() / f"cmdstan-{CMDSTAN_VERSION}-{sys.platform}-{platform.machine()}"


def in_conda_prefix(prefix: Path) -> Toolchain:
    """The CmdStan that conda-forge's package puts under `prefix`."""
    programs = prefix / "Library" / "bin" if sys.platform == "win32" else prefix / "bin"
    return _inspect(programs / "cmdstan", f"Delete {prefix} and install it again.")


def _inspect(folder: Path, mend: str = _MEND) -> Toolchain:
    try:
        makefile = (folder / "makefile").read_text(encoding="utf-8", errors="replace")
    except OSError:
        makefile = ""
    stated = re.search(r"^CMDSTAN_VERSION := (\d+\.\d+\.\d+)", makefile, re.MULTILINE)
    if not stated:
        raise ToolchainError(f"There is no CmdStan at {folder}. {mend}")
    toolchain = Toolchain(folder, tuple(map(int, stated[1].split("."))))
    if toolchain.version < OLDEST_CMDSTAN:
        oldest = ".".join(map(str, OLDEST_CMDSTAN))
        raise ToolchainError(
            f"The CmdStan at {folder} is version {stated[1]}; {oldest} or later is needed. {mend}"
        )
    if not toolchain.stanc.exists():
        raise ToolchainError(
            f"The CmdStan at {folder} has not been built: run `make build` there. {mend}"
        )
    return toolchain
