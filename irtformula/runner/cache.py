"""The cache folder, whose entries are named by content, built once and checked before use."""

import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from irtformula.errors import ToolchainError
from irtformula.runner.processes import Workspace

_CHECKSUM = "checksum"


def cache_directory() -> Path:
    chosen = os.environ.get("IRTFORMULA_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    return user_cache_path("irtformula", appauthor=False)


def digest(*parts: str | bytes) -> str:
    """A short name for a sequence of contents."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()[:20]


@contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Keep other threads and processes from writing `entry`."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.with_name(f"{entry.name}.lock")):
            yield
    except OSError as error:
        raise ToolchainError(
            f"Cannot write to the cache at {entry.parent}: {error.strerror or error}. Free some "
            "space, or set IRTFORMULA_CACHE to another folder."
        ) from error


def cached(entry: Path, make: Callable[[Workspace], object]) -> Path:
    """Return the folder `entry`, which `make` fills first if it is missing or damaged."""
    if _is_intact(entry):
        return entry
    with locked(entry):
        if not _is_intact(entry):
            with Workspace(entry.parent) as workspace:
                make(workspace)
                (workspace.folder / _CHECKSUM).write_bytes(_checksum(workspace.folder))
                shutil.rmtree(entry, ignore_errors=True)
                # A temporary folder is private, but a cache may serve several users.
                shutil.copymode(entry.parent, workspace.folder)
                workspace.folder.rename(entry)
    return entry


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _CHECKSUM).read_bytes() == _checksum(entry)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    lines = []
    for path in sorted(folder.iterdir()):
        if path.name == _CHECKSUM or path.name.startswith("."):
            continue
        crc = 0
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                crc = zlib.crc32(block, crc)
        mode = "x" if os.access(path, os.X_OK) else "-"
        lines.append(f"{crc:08x} {mode} {path.name}\n")
    return "".join(lines).encode()
