"""Running jobs in worker processes on this machine.

Threads would not do: a fifth of a small fit is Python. The processes are loky's, because they
need no `if __name__ == "__main__"` in the user's script. Each has an executor to itself, so that
one that is killed fails only its own job.
"""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Hashable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress

import psutil
from loky import ProcessPoolExecutor

from irtformula.batch.jobs import Ending, Job, Outcome, as_error, run_job
from irtformula.errors import SamplingError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Worker:
    """A process with its own executor."""

    def __init__(self) -> None:
        self.executor = ProcessPoolExecutor(
            1, initializer=_initialize_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._identity = self.executor.submit(_get_process_identity)

    def stop(self) -> None:
        """Kill the process alone, so that its watchdog ends CmdStan and deletes the data files.

        loky would kill the whole process tree, which is right only on Windows, with no watchdog.
        """
        if sys.platform != "win32" and self._identity.done() and not self._identity.exception():
            pid, create_time = self._identity.result()
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                if process.create_time() == create_time:
                    process.kill()
                    _wait_for_exit(process, poll_interval=0.01)
        self.executor.shutdown(kill_workers=True)


def run_locally(jobs: Mapping[Hashable, Job], cores: int) -> Ending:
    """Yield each job's outcome as it ends, with at most `cores` chains running at any time."""
    if cores == 1 or len(jobs) == 1:
        yield from ((name, run_job(job, cores)) for name, job in jobs.items())
        return
    waiting, free = deque(_in_order(jobs)), cores
    idle: list[_Worker] = []
    running: dict[Future[Outcome], tuple[Hashable, _Worker, int]] = {}
    try:
        while waiting or running:
            while waiting and free:
                core_count = min(
                    allocate_cores(len(waiting), free, cores), jobs[waiting[0]].settings.chains
                )
                worker = idle.pop() if idle else _Worker()
                try:
                    future = worker.executor.submit(run_job, jobs[waiting[0]], core_count)
                except BrokenExecutor:
                    continue  # it died while idle
                running[future], free = (waiting.popleft(), worker, core_count), free - core_count
            # The timeout lets Windows deliver Ctrl-C.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                name, worker, core_count = running.pop(future)
                idle.append(worker)
                free += core_count
                yield name, _outcome(future)
    finally:
        for worker in (*idle, *(worker for _, worker, _ in running.values())):
            worker.stop()


def allocate_cores(waiting: int, free: int, cores: int) -> int:
    """The cores for the next job.

    Jobs run best on one core each, in full rounds. Those that would be left over for a last,
    part-empty round go first instead, and split the machine between them.
    """
    return -(-free // min(free, (waiting - 1) % cores + 1))


def _in_order(jobs: Mapping[Hashable, Job]) -> list[Hashable]:
    """Large before small, but one of each formula first, so that none waits for a compiler."""
    by_size = sorted(jobs, key=lambda name: -jobs[name].model.lowered.frame.size)
    first_of = {jobs[name].model.formula: name for name in reversed(by_size)}
    return sorted(by_size, key=lambda name: first_of[jobs[name].model.formula] != name)


def _outcome(future: Future[Outcome]) -> Outcome:
    error = future.exception()
    if isinstance(error, BrokenExecutor):
        return Outcome(
            SamplingError(
                "The process of this fit was killed. The system does this when memory runs out: "
                "run the batch again with fewer cores."
            )
        )
    return Outcome(as_error(error, "The fit failed")) if error else future.result()


def _get_process_identity() -> tuple[int, float]:
    return os.getpid(), psutil.Process().create_time()


def _wait_for_exit(process: psutil.Process, poll_interval: float) -> None:
    """Unlike `Process.wait`, this leaves the exit status for the parent to collect."""
    while process.is_running() and (
        process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    ):
        time.sleep(poll_interval)


def _initialize_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            _wait_for_exit(psutil.Process(parent_id), poll_interval=0.2)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
