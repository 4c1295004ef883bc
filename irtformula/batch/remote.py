"""Running jobs on the user's executor, whose workers may share no folder with this process."""

from collections.abc import Hashable, Mapping
from concurrent.futures import Executor, Future, as_completed
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from irtformula.batch.jobs import Ending, Job, Outcome, as_error, run_job
from irtformula.errors import Error, StorageError
from irtformula.result import Fit


def as_executor(executor: Any) -> Executor:
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)  # a Dask client
    if not hasattr(executor, "submit"):
        raise Error(
            "executor is a concurrent.futures.Executor or a Dask client, not "
            f"{type(executor).__name__}. To set the number of local workers, pass cores=."
        )
    return executor


def run_on_executor(jobs: Mapping[Hashable, Job], executor: Executor, cores: int) -> Ending:
    """Yield each job's outcome as it ends, having saved it here. `cores` is for each fit."""
    futures: dict[Future[Outcome], Hashable] = {}
    # Every fit sets this limit and then restores it, so fits in threads would lift one another's.
    with threadpool_limits(1):
        try:
            for name, job in jobs.items():
                try:
                    futures[executor.submit(run_job, replace(job, path=None), cores)] = name
                except Exception as error:
                    yield name, Outcome(as_error(error, "The executor refused the fit"))
            for future in as_completed(futures):
                yield futures[future], _saved(_outcome(future), jobs[futures[future]])
        finally:
            for future in futures:
                future.cancel()


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except Exception as error:
        return Outcome(as_error(error, "The executor lost the fit"))


def _saved(outcome: Outcome, job: Job) -> Outcome:
    if job.path and isinstance(outcome.result, Fit):
        try:
            outcome.result.save(job.path)
        except StorageError as error:
            return replace(outcome, unsaved=error)
    return outcome
