"""The checks behind `irtformula doctor`."""

import math
import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from irtformula.errors import Error, ToolchainError
from irtformula.runner import flags, toolchain
from irtformula.runner.backend import Backend
from irtformula.runner.cache import cache_directory
from irtformula.runner.cmdstan_backend import CmdStanBackend
from irtformula.runner.processes import Workspace, available_cores
from irtformula.runner.stanli_backend import StanliBackend

_TRIAL_PROGRAM = "parameters { real x; } model { x ~ std_normal(); }"
_GIGABYTES_NEEDED = 2.5


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def diagnose(*, trial: bool = True) -> Iterator[Finding]:
    """Check what a fit needs, up to the first fault. Installs nothing.

    CmdStan is optional, and is checked only if it is installed or `CMDSTAN` is set. With `trial`,
    each engine runs a small program, which CmdStan takes a while to compile the first time.
    """
    for subject, check in _iterate_checks(trial):
        try:
            yield Finding(subject, True, check())
        except (Error, OSError) as error:
            yield Finding(subject, False, str(error))
            return


def _iterate_checks(trial: bool) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "Machine", _machine
    yield "stanli", lambda: _check_stanli(trial)
    yield "CmdStan", _cmdstan
    if toolchain.find():
        yield "Cache", _cache
        yield "C++ compiler", _compiler
        if trial:
            yield "Trial program", _trial


def _check_stanli(trial: bool) -> str:
    backend = StanliBackend(_TRIAL_PROGRAM, {}, {"x": 1})
    if trial:
        _validate_density(backend, "Reinstall stanli.")
    return f"{backend.get_version()}; needs no compiler"


def _validate_density(backend: Backend, hint: str) -> None:
    values, _ = backend.compute_log_density(np.array([[2.0]]))
    if not math.isclose(values[0], -2.0):
        raise ToolchainError(f"It computes a wrong log density. {hint}")


def _machine() -> str:
    vectors = ", ".join(flags.vector_instructions()) or "standard"
    return f"{platform.platform()}; {available_cores()} cores; vector instructions: {vectors}"


def _cache() -> str:
    cache = cache_directory()
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    mend = "set IRTFORMULA_CACHE to another folder"
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ToolchainError(f"{cache} cannot be written: {mend}.")
    free = shutil.disk_usage(nearest).free / 1e9
    if free < _GIGABYTES_NEEDED and not (cache / "runtimes").exists():
        raise ToolchainError(
            f"{cache} has {free:.1f} GB free and needs {_GIGABYTES_NEEDED}: free some, or {mend}."
        )
    programs = len(list(cache.glob("programs/*/model.stan")))
    return f"{cache}; {programs} compiled programs; {free:.0f} GB free"


def _cmdstan() -> str:
    found = toolchain.find()
    if found is None:
        return "not installed, and optional; `irtformula install` adds it for long fits"
    origin = "from CMDSTAN" if os.environ.get("CMDSTAN") else "installed by irtformula"
    return f"{'.'.join(map(str, found.version))} at {found.cmdstan} ({origin})"


def _compiler() -> str:
    found = toolchain.require()
    with Workspace() as workspace:
        compiler = flags.commands(found, workspace).compile[0]
        outcome = workspace.run([compiler, "--version"], environment=found.environment())
    summary = outcome.output.strip().partition("\n")[0]
    if outcome.status:
        raise ToolchainError(f"{compiler} does not run: {summary}")
    return summary


def _trial() -> str:
    backend = CmdStanBackend(_TRIAL_PROGRAM, {}, {"x": 1})
    _validate_density(backend, f"Delete {cache_directory()} and retry.")
    return "compiles and runs"
