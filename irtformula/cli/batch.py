"""`irtformula batch`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from irtformula.cli.commands import Exit, exit_code, say
from irtformula.cli.options import Cores, EngineOverride, Quiet
from irtformula.cli.outputs import claim
from irtformula.cli.remedies import edit_diagnoses
from irtformula.errors import Error, SamplingError
from irtformula.files import is_other_table, refuse_to_overwrite, write_csv

if TYPE_CHECKING:
    from irtformula.batch.status import Batch
    from irtformula.cli.study import Study


def batch(
    study: Annotated[Path, Argument(metavar="STUDY", help="A TOML file of models and data sets.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write here, and not to the study's directory.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace stored fits that no longer match the study.")
    ] = False,
    engine: EngineOverride = None,
    cores: Cores = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    quiet: Quiet = False,
) -> Exit:
    """Fit every model of a study to every data set. Run it again to resume."""
    from irtformula.batch.many import STATUS_FILE, fit_many
    from irtformula.cli.study import Study, word_for_study

    plan = Study.read(study)
    directory = out or plan.directory
    comparison = directory / "comparison.csv"
    claim([comparison, directory / STATUS_FILE], plan.files, overwrite=True)
    if not overwrite and is_other_table(comparison, "data", "model"):
        refuse_to_overwrite([comparison], "overwrite")
    models = plan.build()
    faults = {name: error for name, error in models.items() if isinstance(error, Error)}
    for name, error in faults.items():
        say(str(error), f"Error in {name}", "bold red")
    if len(faults) == len(models):
        return Exit.BAD_INPUT
    given = {"cores": cores, "engine": engine}
    overrides: dict[str, Any] = {name: x for name, x in given.items() if x is not None}
    with _cluster(scheduler) as client, edit_diagnoses(word_for_study):
        results = fit_many(
            models,
            directory=directory,
            executor=client,
            common_rows=plan.common_rows,
            refit=overwrite,
            progress=not quiet,
            **plan.fit_options | overrides,
        )
    _reword_status(results, directory / STATUS_FILE)
    say(f"Wrote the fits and {STATUS_FILE} to {directory}")
    with edit_diagnoses(word_for_study):
        _write_comparison(plan, results, comparison, quiet)
    return _worst(results)


def _reword_status(results: Batch, path: Path) -> None:
    """`fit_many` words the remedies of failed fits as Python arguments."""
    from irtformula.cli.study import word_for_study

    errors = {name: x for name, x in results.items() if isinstance(x, Error) and x.remedies}
    for name, error in errors.items():
        model, _, data = name.partition("@")
        word_for_study(error, model, data)
        results.status.loc[name, "message"] = str(error)
    if errors:
        write_csv(path, results.status)


def _write_comparison(plan: Study, results: Batch, path: Path, quiet: bool) -> None:
    """Rank the models on each data set that has several."""
    import pandas as pd

    from irtformula.checks.comparison import compare
    from irtformula.cli.study import fit_name, word_for_study

    tables, finished = {}, results.fits
    for data in plan.data if plan.compare else ():
        names = {model: fit_name(model, data) for model in plan.models}
        fits = {model: finished[name] for model, name in names.items() if name in finished}
        if len(fits) > 1:
            try:
                tables[data] = compare(fits, plan.compare, progress=False if quiet else None)
            except Error as error:
                word_for_study(error, data=data)
                say(f"The models of '{data}' are not compared. {error}", "Warning", "bold yellow")
    if not tables:
        path.unlink(missing_ok=True)  # it would describe an earlier run
        return
    table = pd.concat(tables, names=["data"])
    write_csv(path, table)
    shown = table[["elpd", "se", "elpd_diff", "dse", "weight", "warning"]]
    print(shown.to_string(float_format="{:.2f}".format))


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise Error('--scheduler needs Dask: pip install "dask[distributed]".') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SamplingError(f"There is no Dask scheduler at {address}: {error}") from error
    with client:
        yield client


def _worst(results: Batch) -> Exit:
    from irtformula.batch.status import NOT_CONVERGED, NOT_SAVED

    codes = {exit_code(each) for each in results.values() if isinstance(each, Error)}
    by_status = {NOT_SAVED: Exit.FAILED, NOT_CONVERGED: Exit.NOT_CONVERGED}
    codes |= {by_status[status] for status in results.status["status"] if status in by_status}
    return min(codes, default=Exit.DONE)
