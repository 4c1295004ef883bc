"""`irtformula code` and `irtformula fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import irtformula as irt
from irtformula.cli.commands import Exit, say
from irtformula.cli.options import (
    DataFile,
    DataOptions,
    ModelOptions,
    ModelText,
    Overwrite,
    Persons,
    Quiet,
    SamplerOptions,
)
from irtformula.cli.outputs import claim
from irtformula.errors import Error, ResultError
from irtformula.files import require_writable, write_csv, write_file

if TYPE_CHECKING:
    from irtformula.result import Fit

FIT_FILE, REPORT_FILE = "fit.nc", "report.html"
_BESIDE_FIT = ("model.stan", "model.data.json", "summary.csv", "items.csv", "persons.csv")


def code(
    model: ModelText,
    data: DataFile,
    *,
    explain: Annotated[
        bool, Option("--explain", help="Print the priors, data audit and optimisations instead.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write programs and data for stock CmdStan here.")
    ] = None,
    overwrite: Overwrite = False,
    model_options: ModelOptions,
    data_options: DataOptions,
) -> None:
    """Check a model and print its Stan program. Needs no CmdStan."""
    from irtformula.cli.inputs import build_model

    if out and overwrite:
        claim([*out.glob("*.stan"), *out.glob("*.json")], [model], overwrite)
    built = build_model(model, data, model_options, data_options)
    if out:
        say(f"Wrote {', '.join(path.name for path in built.export(out, overwrite))} to {out}")
    print(built.explain() if explain else built.stan_code.rstrip("\n"))


def fit(
    model: ModelText,
    data: DataFile,
    *,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the fit, its program and its tables here.")
    ] = None,
    report: Annotated[
        bool, Option("--report", help=f"Also write {REPORT_FILE} to the directory of --out.")
    ] = False,
    persons: Persons = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    model_options: ModelOptions,
    sampler_options: SamplerOptions,
    data_options: DataOptions,
) -> Exit:
    """Fit a model and print its summary."""
    if report and not out:
        raise Error("The report is written beside the fit. Add --out DIR.")
    if persons and not report:
        raise Error("--persons says what the report shows. Add --report.")
    if out:
        inputs = [model, data, *data_options.files]
        # `Model.fit` reuses the fit that an interrupted command left, and refuses any other.
        claim([out / FIT_FILE], inputs, overwrite=True)
        claim((out / name for name in (*_BESIDE_FIT, *[REPORT_FILE] * report)), inputs, overwrite)
    from irtformula.cli.inputs import build_model

    built = build_model(model, data, model_options, data_options)
    if out:
        require_writable(out)
    elif not quiet:
        say("The fit will not be saved. To keep it, pass --out DIR.")
    result = built.fit(
        file=out and out / FIT_FILE, refit=overwrite, progress=not quiet, **vars(sampler_options)
    )
    if out:
        _write_results(result, out)
    print(result)
    if out and report:
        path = irt.report(result, out / REPORT_FILE, persons=persons, data_name=data.name)
        say(f"Wrote the report to {path}")
    elif out and (out / REPORT_FILE).exists():
        say(f"{out / REPORT_FILE} is from before this fit. Renew it with `irtformula report`.")
    return Exit.DONE if result.converged else Exit.NOT_CONVERGED


def fit_file(path: Path) -> Path:
    """A saved fit, named by itself or by the directory of `fit --out`."""
    return path / FIT_FILE if path.is_dir() else path


def _write_results(result: Fit, directory: Path) -> None:
    from irtformula.runner.stan_files import to_json

    # The slow work comes first, so that an interrupt leaves no table in the way of the next run.
    tables = {"summary.csv": result.summary()}
    for name, measure in (("items.csv", irt.items), ("persons.csv", irt.persons)):
        try:
            tables[name] = measure(result)
        except ResultError as error:
            (directory / name).unlink(missing_ok=True)  # it would describe the fit just replaced
            say(f"There is no {name}. {error}")
    write_file(directory / "model.stan", result.stan_code.encode())
    write_file(directory / "model.data.json", to_json(result.stan_data))
    for name, table in tables.items():
        write_csv(directory / name, table)
    say(f"Wrote the results to {directory}")
