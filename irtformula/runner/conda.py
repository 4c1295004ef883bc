"""Installing conda-forge packages into a folder, without conda."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from irtformula.errors import ToolchainError
from irtformula.runner.cache import locked
from irtformula.runner.progress import announce

# Written last, so that an interrupted installation counts as none.
_MARKER = "installed"
_UNPACKED_RATIO = 5


def is_installed(prefix: Path) -> bool:
    return (prefix / _MARKER).exists()


def install_packages(
    title: str, specs: Sequence[str], prefix: Path, mirror: str | None = None
) -> None:
    """Install `specs` under `prefix` unless that is done. `mirror` stands in for conda-forge."""
    channel = mirror or "conda-forge"
    with locked(prefix):
        if is_installed(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            _run_cancellably(title, specs, prefix, channel)
        except Exception as error:  # rattler's exceptions have no common root
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise ToolchainError(
                f"Cannot install {title} from {_without_password(channel)}: "
                f"{_without_password(cause)}. Check the network and the free space in "
                f"{prefix.parent}. Where conda-forge is out of reach, run "
                "`irtformula install --mirror URL`, or set CMDSTAN to an existing CmdStan."
            ) from error
        _escape_prefix_for_gcc(prefix)
        (prefix / _MARKER).touch()
        shutil.rmtree(_downloads(prefix), ignore_errors=True)


def _escape_prefix_for_gcc(prefix: Path) -> None:
    """conda writes the prefix into GCC's linker settings, where a space would split it."""
    plain = os.fsencode(prefix)
    escaped = plain.replace(b"%", b"%%").replace(b" ", rb"\ ")
    if escaped == plain:
        return
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(plain, escaped))


def _without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def _downloads(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.downloads")


def _run_cancellably(title: str, specs: Sequence[str], prefix: Path, channel: str) -> None:
    # In a thread, because a notebook's own event loop is already running in this one.
    loop = asyncio.new_event_loop()
    task = loop.create_task(_install(title, specs, prefix, channel))
    with closing(loop), ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


async def _install(title: str, specs: Sequence[str], prefix: Path, channel: str) -> None:
    import rattler

    announce(f"Installing {title} from {_without_password(channel)} into {prefix}.")
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=_downloads(prefix) / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    announce(
        f"This happens once: {megabytes:,.0f} MB to download, "
        f"about {megabytes * _UNPACKED_RATIO / 1000:.1f} GB on disk."
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=_downloads(prefix) / "packages",
        show_progress=sys.stderr.isatty(),
    )
