"""What the user sees while waiting."""

import functools
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Progress:
    """A stage of the work. One that cannot be counted has no total."""

    label: str
    done: int = 0
    total: int | None = None


_listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Callable[[Progress], None]) -> Iterator[None]:
    """Send the progress of the block to a function, in place of the terminal."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class IterationCounter:
    """Converts the progress lines that Stan prints for several chains to increments."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance
        self._by_chain: dict[str, int] = {}

    @property
    def total(self) -> int:
        return sum(self._by_chain.values())

    def read_line(self, line: str) -> None:
        for chain, iteration in re.findall(r"Chain \[(\d+)\] Iteration:\s*(\d+)", line):
            self._advance(int(iteration) - self._by_chain.get(chain, 0))
            self._by_chain[chain] = int(iteration)


def announce(message: str) -> None:
    if listener := _listener.get():
        listener(Progress(message))
    else:
        print(message, file=sys.stderr, flush=True)


@functools.cache
def _bar_class() -> Any:
    with warnings.catch_warnings():
        # A notebook without widgets gets the text bar, which needs no apology.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm.auto import tqdm
    return tqdm


@contextmanager
def progress_bar(label: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that any thread may call to advance one bar, in a terminal or notebook."""
    if not shown:
        yield lambda steps: None
        return
    lock, listener = threading.Lock(), _listener.get()
    with _heard_bar(label, total, listener) if listener else _drawn_bar(label, total) as update:

        def advance(steps: int) -> None:
            with lock:
                update(steps)

        yield advance


@contextmanager
def _drawn_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    layout = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
    with _bar_class()(total=total, desc=label, bar_format=layout, mininterval=0.2) as bar:
        yield bar.update


@contextmanager
def _heard_bar(
    label: str, total: int, listener: Callable[[Progress], None]
) -> Iterator[Callable[[int], None]]:
    done = 0

    def update(steps: int) -> None:
        nonlocal done
        done += steps
        listener(Progress(label, done, total))

    update(0)
    yield update
