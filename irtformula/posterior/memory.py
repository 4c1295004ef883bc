"""Refuses an array that memory cannot hold, before it is allocated."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from irtformula.errors import ResultError

_USABLE = 0.7
_CGROUP = Path("/sys/fs/cgroup")


def allocate(shape: tuple[int, ...], mend: str) -> np.ndarray:
    require_memory(shape, mend)
    return np.empty(shape)


def require_memory(shape: tuple[int, ...], mend: str, copies: int = 1) -> None:
    needed, free = 8 * copies * math.prod(shape), free_memory()
    if needed > _USABLE * free:
        raise ResultError(
            f"An array of shape {shape} would need {needed / 1e9:.1f} GB, which is too much of "
            f"the {free / 1e9:.1f} GB of memory that are free. {mend}"
        )


def free_memory() -> int:
    free = psutil.virtual_memory().available
    # A container has a limit of its own; without one, the file says "max".
    with suppress(OSError, ValueError):
        limit = int((_CGROUP / "memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free
