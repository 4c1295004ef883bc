"""Processes that do the app's computing, so that pages stay responsive and work can be killed."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil

from irtformula.app.steps import StepError, StepExecutor
from irtformula.errors import Error
from irtformula.runner.progress import Progress, reporting_to

Listener = Callable[[Progress], None]
Task = Callable[..., Any]
"""A module-level function whose first argument is the process's `StepExecutor`."""

# Only a watchdog that hangs uses this up. One that is killed early leaves files in the cache.
_GRACE_SECONDS = 0 if sys.platform == "win32" else 60  # Windows has no watchdogs
_PROGRESS_INTERVAL_SECONDS = 0.3


class StoppedError(Error):
    """The user stopped the task."""


class Worker:
    """Runs tasks one at a time, in a process that starts on demand."""

    def __init__(self) -> None:
        self._process: _Process | None = None

    def start(self) -> _Process:
        if self._process is None or not self._process.is_alive():
            self.stop()
            self._process = _Process()
        return self._process

    def submit(self, task: Task, *arguments: Any, listener: Listener | None = None) -> Future[Any]:
        return self.start().submit(task, arguments, listener)

    def stop(self) -> None:
        """Kill the process and its descendants. A later task starts another."""
        if self._process:
            self._process.kill()
        self._process = None


class Job:
    """A task with a worker to itself, so that stopping it affects no other task."""

    def __init__(self, worker: Worker, future: Future[Any]) -> None:
        self.worker, self.future = worker, future

    def stop(self) -> None:
        if not self.future.done():
            self.worker.stop()


class WorkerPool:
    """All workers of the app."""

    def __init__(self) -> None:
        self.drafting = Worker()
        """Reads tables and checks models, and caches them."""
        self.viewing = Worker()
        """Computes tables and plots, and caches the last fit."""
        self._jobs: list[Job] = []

    def start_job(self, task: Task, *arguments: Any, listener: Listener | None = None) -> Job:
        """Run a task at once. One idle worker is reused, and any others are stopped."""
        finished = [job for job in self._jobs if job.future.done()]
        self._jobs = [job for job in self._jobs if job not in finished]
        worker = finished.pop().worker if finished else Worker()
        for job in finished:
            job.worker.stop()
        self._jobs.append(Job(worker, worker.submit(task, *arguments, listener=listener)))
        return self._jobs[-1]

    def close(self) -> None:
        for worker in (self.drafting, self.viewing, *(job.worker for job in self._jobs)):
            worker.stop()


class _Process:
    def __init__(self) -> None:
        # Forking would copy the server's threads and sockets. A daemon could have no children.
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self._child = context.Process(target=_serve_tasks, args=(child_pipe, tempfile.gettempdir()))
        self._child.start()
        child_pipe.close()
        self._queue = ThreadPoolExecutor(1)
        self._is_killed = self._is_disconnected = False

    @property
    def pid(self) -> int | None:
        return self._child.pid

    def is_alive(self) -> bool:
        # A dying process closes its pipe some time before the system reports its end.
        return not self._is_disconnected and self._child.is_alive()

    def submit(self, task: Task, arguments: Any, listener: Listener | None) -> Future[Any]:
        return self._queue.submit(self._call, task, arguments, listener)

    def kill(self) -> None:
        descendants = []
        if self.is_alive():
            self._is_killed = True  # else its tasks failed for another reason, and must say so
            with suppress(psutil.Error):
                descendants = psutil.Process(self.pid).children(recursive=True)
        self._child.kill()
        self._child.join()
        self._queue.shutdown(wait=False)
        # The runner's watchdogs now end the compiler or the chains, and remove their files.
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_running, descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)
        for each in descendants:
            with suppress(psutil.Error):
                each.kill()

    def _call(self, task: Task, arguments: Any, listener: Listener | None) -> Any:
        try:
            self._pipe.send((task, arguments))
            while isinstance(reply := self._pipe.recv(), Progress):
                if listener:
                    listener(reply)
        except EOFError, OSError:
            self._is_disconnected = True
            if self._is_killed:
                raise StoppedError("Stopped.") from None
            raise Error(
                "The process that did this work was killed. The system does this when memory "
                "runs out: close other programs, or use fewer rows or draws."
            ) from None
        if isinstance(reply, Error):
            raise reply
        return reply


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _serve_tasks(pipe: Any, temporary_directory: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tempfile.tempdir = temporary_directory
    import_module("irtformula.app.data_tasks")  # while the user is still choosing a file
    executor = StepExecutor()
    with suppress(EOFError, ConnectionError), reporting_to(_throttle_progress(pipe.send)):
        while True:
            task, arguments = pipe.recv()
            pipe.send(_run_task(task, executor, arguments))


def _throttle_progress(listener: Listener) -> Listener:
    last_time = 0.0

    def forward_progress(progress: Progress) -> None:
        nonlocal last_time
        is_endpoint = progress.done in (0, progress.total)
        if is_endpoint or time.monotonic() - last_time >= _PROGRESS_INTERVAL_SECONDS:
            last_time = time.monotonic()
            listener(progress)

    return forward_progress


def _run_task(task: Task, executor: StepExecutor, arguments: Any) -> Any:
    try:
        return task(executor, *arguments)
    except Error as error:
        return error if isinstance(error, StepError) else Error(error.cause, *error.remedies)
    except MemoryError:
        return Error("Memory ran out. Close other programs, or use fewer rows or draws.")
    except Exception as error:
        traceback.print_exc()
        return Error(f"That failed ({type(error).__name__}: {error}). The terminal has details.")


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
