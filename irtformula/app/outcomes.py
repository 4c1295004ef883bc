"""Results of tasks that run in the background, for code that must not wait."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from irtformula.app.worker import Task, Worker
from irtformula.errors import Error

type Outcome[T] = T | Error | None
"""A value, the error in its place, or None while it is being computed."""


class PendingError(Exception):
    """A required value is still being computed."""


def require_value[T](outcome: Outcome[T]) -> T:
    """Return the value, or raise so that the enclosing `capture_outcome` has the same outcome."""
    if outcome is None:
        raise PendingError
    if isinstance(outcome, Error):
        raise outcome.with_traceback(None)
    return outcome


def capture_outcome[T](function: Callable[[], Outcome[T]]) -> Outcome[T]:
    try:
        return function()
    except PendingError:
        return None
    except Error as error:
        return error


def get_outcome[T](future: Future[T]) -> Outcome[T]:
    return capture_outcome(future.result) if future.done() else None


class TaskCache:
    """Holds the latest call for each key, and calls `notify` from another thread when it ends."""

    def __init__(self, worker: Worker, notify: Callable[[], None]) -> None:
        self._worker, self._notify = worker, notify
        self._calls: dict[Any, tuple[tuple[Any, ...], Future[Any]]] = {}

    def request(self, key: Any, task: Task, *arguments: Any) -> Outcome[Any]:
        """Submit the task, unless the last call for `key` had equal arguments."""
        previous_arguments, future = self._calls.get(key, (None, None))
        if future is None or previous_arguments != arguments:
            if future:
                future.cancel()  # while the user types, only the last request matters
            future = self._worker.submit(task, *arguments)
            self._calls[key] = (arguments, future)
            if not future.done():
                future.add_done_callback(lambda _: self._notify())
                return None
        return get_outcome(future)

    def list_outcomes(self) -> dict[Any, Outcome[Any]]:
        return {key: get_outcome(future) for key, (_, future) in self._calls.items()}

    def discard_failures(self) -> None:
        """Make the next request repeat each call that failed or was stopped."""
        for key, outcome in self.list_outcomes().items():
            if isinstance(outcome, Error):
                del self._calls[key]
