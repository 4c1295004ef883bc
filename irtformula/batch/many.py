"""`fit_many`."""

import os
from collections.abc import Hashable, Mapping
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from irtformula.batch.jobs import Job, Outcome, file_names
from irtformula.batch.local import run_locally
from irtformula.batch.remote import as_executor, run_on_executor
from irtformula.batch.rows import on_common_rows, warn_of_different_rows
from irtformula.batch.status import Batch
from irtformula.data.tables import warn
from irtformula.errors import Error, StorageError
from irtformula.files import is_other_table, refuse_to_overwrite, require_writable, write_csv
from irtformula.fitting.reuse import stored_fit
from irtformula.fitting.settings import Resources, Settings
from irtformula.model import Model, refuse_unknown
from irtformula.runner import build
from irtformula.runner.processes import available_cores
from irtformula.runner.progress import announce, progress_bar

STATUS_FILE = "status.csv"
FIT_OPTIONS = tuple(field.name for field in fields(Settings) if field.name != "optimize")


def fit_many(
    models: Mapping[Any, Model | Error],
    *,
    directory: str | os.PathLike[str] | None = None,
    executor: Any = None,
    common_rows: bool = False,
    cores: int | None = None,
    refit: bool = False,
    progress: bool = True,
    **fit_options: Any,
) -> Batch:
    """Fit several models at once. Gives a dict of each `Fit`, or of the error that stopped it.

    With a seed, each fit is the one that `model.fit(**fit_options)` gives, whatever the order
    and the workers. The result's `status` is a table with a row for each model.

    Args:
        models: The models by name. An `Error` in place of one is reported as its failure.
        directory: Where each fit is saved as it ends, with `status.csv`. Fits found there are
            reused if model, data and settings match, so an interrupted batch resumes.
        executor: A `concurrent.futures.Executor` or a Dask client, in place of local processes.
        common_rows: Fit models of the same table on the rows that are complete for all of them.
        cores: The cores for the whole batch, by default all. With an executor, those for each
            fit, by default 1.
        refit: Replace stored fits that do not match, which otherwise count as failures.
        progress: Show a progress bar, and the status table at the end.
        fit_options: The sampler's options and `engine`, as for `Model.fit`.
    """
    _check_models(models)
    refuse_unknown(fit_options, [*FIT_OPTIONS, "directory", "executor", "common_rows", "cores"])
    settings, resources = Settings(**fit_options), Resources(cores, progress)
    executor = None if executor is None else as_executor(executor)
    output_directory = None if directory is None else Path(directory).expanduser().absolute()
    paths = (
        {name: output_directory / file for name, file in file_names(models).items()}
        if output_directory
        else {}
    )

    if (
        output_directory
        and not refit
        and is_other_table(output_directory / STATUS_FILE, "name", "status")
    ):
        refuse_to_overwrite([output_directory / STATUS_FILE], "refit")

    built = {name: model for name, model in models.items() if isinstance(model, Model)}
    if common_rows:
        built = on_common_rows(built)
    else:
        warn_of_different_rows(built)
    outcomes = {name: Outcome(error) for name, error in models.items() if isinstance(error, Error)}
    jobs = {
        name: Job(model, replace(settings, optimize=model.optimize), paths.get(name), refit)
        for name, model in built.items()
    }
    outcomes |= {name: stored for name, job in jobs.items() if (stored := _stored(job))}
    jobs = {name: job for name, job in jobs.items() if name not in outcomes}
    if jobs:
        if output_directory:
            require_writable(output_directory)
        outcomes |= _run(jobs, executor, resources)

    batch = Batch.of({name: outcomes[name] for name in models}, paths)
    if output_directory:
        try:
            write_csv(output_directory / STATUS_FILE, batch.status)
        except StorageError as error:
            warn(str(error), UserWarning)  # raising would lose the fits
    if progress:
        announce(repr(batch))
    batch.warn_of_problems()
    return batch


def _check_models(models: Any) -> None:
    if not isinstance(models, Mapping):
        raise Error(
            "fit_many takes a dict of models by name, such as {'rasch': model}, not "
            f"{type(models).__name__}."
        )
    for name, model in models.items():
        if not isinstance(model, Model | Error):
            raise Error(
                f"'{name}' is a {type(model).__name__}. Pass irtformula.Model(formula, data)."
            )


def _stored(job: Job) -> Outcome | None:
    """What the job's file settles, if it settles anything."""
    try:
        fit = stored_fit(job.path, job.model.lowered, job.settings) if job.path else None
    except StorageError as error:
        return None if job.refit else Outcome(error)
    return Outcome(fit, reused=True) if fit else None


def _run(jobs: dict[Hashable, Job], executor: Any, resources: Resources) -> dict[Hashable, Outcome]:
    if executor is None:
        if any(job.settings.engine == "cmdstan" for job in jobs.values()):
            # A machine that cannot compile should say so once, and not for every model.
            build.prepare(progress=resources.progress)
        ending = run_locally(jobs, resources.cores or available_cores())
    else:
        ending = run_on_executor(jobs, executor, resources.cores or 1)
    outcomes = {}
    with closing(ending), progress_bar("Fitting", len(jobs), resources.progress) as advance:
        for name, outcome in ending:
            outcomes[name] = outcome
            advance(1)
    return outcomes
