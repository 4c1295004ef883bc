"""How programs are compiled: C++ flags for this processor, on top of CmdStan's own."""

import functools
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

from irtformula.errors import ToolchainError
from irtformula.runner.processes import Workspace
from irtformula.runner.toolchain import Toolchain

# These come last, and so override CmdStan's own. -O3 nearly doubles the time to compile, for
# gradients that are a few percent faster.
_COMMON = ("-O2", "-g0", "-w", "-pipe", "-fno-fast-math", "-fno-math-errno", "-DNDEBUG")
_AVX2 = ("avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512dq", "avx512vl", "avx512bw")

# Eigen rounds a sum differently according to where its vector starts, and Stan's arena starts
# wherever malloc puts it. With vectors wider than malloc's alignment, the same seed gives the
# same draws only if the arena is aligned as well. The first includes keep the macro out of them.
PRELUDE = """\
#ifdef __AVX__
#include <stan/math/prim/meta.hpp>
#include <cstdlib>
#include <sstream>
#include <vector>
#define malloc(size) aligned_alloc(64, ((size) + 63) / 64 * 64)
#include <stan/math/memory/stack_alloc.hpp>
#undef malloc
#endif
#include <stan/model/model_header.hpp>
"""


@functools.cache
def vector_instructions() -> tuple[str, ...]:
    """The widest extensions that this processor has and that Eigen uses.

    They are named one by one, not as `-march=native`, so that the flags alone say where a binary
    can run. Arm needs none, and GCC on Windows misaligns the stack for AVX.
    """
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return ()
    try:
        with Path("/proc/cpuinfo").open() as lines:
            present = next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return ()
    return next((wanted for wanted in (_AVX512, _AVX2) if set(wanted) <= set(present)), ())


def compiler_flags() -> list[str]:
    return [*_COMMON, "-DSTAN_NO_RANGE_CHECKS", *(f"-m{name}" for name in vector_instructions())]


@dataclass(frozen=True)
class Commands:
    """Command lines that lack only their files, to be run in CmdStan's folder."""

    compile: list[str]
    link: list[str]
    libraries: list[str]


def commands(toolchain: Toolchain, workspace: Workspace) -> Commands:
    """Ask CmdStan's makefile how it would compile and link.

    Running the commands ourselves keeps every output out of CmdStan's folder, and allows paths
    with spaces, which make cannot handle.
    """
    environment = toolchain.environment()
    make = toolchain.locate(environment.get("MAKE", "make"), "mingw32-make")
    names = ("COMPILE.cpp", "LINK.cpp", "LDLIBS", "TBB_TARGETS")
    settings, search_path = [], []
    if (prefix := toolchain.prefix) and "TBB_LIB" in toolchain.local_settings():
        # conda's make/local spells out the prefix, which may hold a space.
        settings = ["TBB_INC=../../include", "TBB_LIB=../../lib", "LDFLAGS_TBB_RPATH="]
        if sys.platform != "win32":
            search_path = ["-Xlinker", "-rpath", "-Xlinker", str(prefix / "lib")]
    if sys.platform == "win32":
        # make's own value is an absolute MSYS path, which a native linker cannot read, and which
        # the split below would cut at any space. Windows finds TBB at run time through PATH.
        settings.append("TBB_BIN_ABSOLUTE_PATH=$(TBB_BIN)")
    outcome = workspace.run(
        [make, *settings, *(f"print-{name}" for name in names)],
        environment=environment,
        cwd=toolchain.cmdstan,
    )
    lines = [line.split() for line in outcome.output.splitlines()]
    values = {words[0]: words[2:] for words in lines if words[1:2] == ["="]}
    if outcome.status or not values.keys() >= set(names):
        raise ToolchainError(
            f"make fails in {toolchain.cmdstan}: {outcome.output.strip()[-300:]}\n"
            "Mend that CmdStan's make/local, or unset CMDSTAN to let irtformula install its own."
        )
    compile_, link, libraries, tbb = (values[name] for name in names)
    compiler = toolchain.locate(compile_[0])
    return Commands(
        compile=[compiler, *compile_[1:], *compiler_flags()],
        link=[compiler, *link[1:], *search_path],
        libraries=[*libraries, *tbb],
    )
