"""Child processes and scratch files that never outlive the call that made them."""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from irtformula.errors import ToolchainError

# Leads the children's process group and waits for its input to close, which happens however
# Python dies. Unlike a signal handler, this covers SIGKILL and calls from any thread.
_WATCHDOG = 'trap "" TERM HUP; read _; kill -TERM 0; sleep 0.2; rm -rf "$1"'


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str


class Workspace:
    """A temporary folder and the processes that work in it; leaving the block ends both."""

    def __init__(self, parent: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="irtformula-", dir=parent))
        self._lock = threading.Lock()
        self._children: list[subprocess.Popen[str]] = []
        self._stopped = False
        self._watchdog: subprocess.Popen[bytes] | None = None
        if sys.platform != "win32":
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "watchdog", self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
                process_group=0,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(
        self,
        command: Sequence[str | Path],
        *,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Outcome:
        """Run a command to its end. Several threads may call this at once."""
        with self._lock:
            if self._stopped:
                raise InterruptedError("The workspace has been stopped.")
            try:
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    cwd=cwd or self.folder,
                    env=environment,
                    encoding="utf-8",
                    errors="replace",
                    process_group=self._watchdog.pid if self._watchdog else None,
                )
            except OSError as error:
                raise ToolchainError(
                    f"Cannot run {command[0]}: {error.strerror or error}. If programs may not "
                    "run from that disk, set IRTFORMULA_CACHE to a folder where they may."
                ) from error
            self._children.append(child)
        assert child.stdout is not None
        lines = []
        with child.stdout:
            for line in child.stdout:
                lines.append(line)
                if on_line:
                    on_line(line)
        return Outcome(child.wait(), "".join(lines))

    def stop(self) -> None:
        """End every process, and refuse to start more."""
        with self._lock:
            if self._stopped:
                return
            self._stopped = True
        if sys.platform != "win32" and self._watchdog:
            # The whole group, because a compiler has children of its own.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()
        for child in self._children:
            child.kill()
            child.wait()


def available_cores() -> int:
    """The number of cores that this process may use."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    # A container's share is a quota of time; without one, the file says "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
