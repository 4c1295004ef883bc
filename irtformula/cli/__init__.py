"""The command line. Commands import what they need when they run, so that help comes at once."""

from typing import Annotated

import typer

import irtformula
from irtformula.cli import batch, demo, fit, report, score, setup
from irtformula.cli.app import app as serve_app
from irtformula.cli.commands import command
from irtformula.cli.options import READING_EPILOG

app = typer.Typer(
    name="irtformula",
    help="Bayesian item response theory from brms-style formulas.",
    epilog="Exit codes: 0 done, 1 the run failed, 2 bad input, 3 the chains did not converge.",
    no_args_is_help=True,
    add_completion=False,
    # Formulas and TOML hold brackets and stars that markup would swallow.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    demo.demo,
    setup.install,
    fit.code,
    fit.fit,
    score.score,
    batch.batch,
    report.report,
    serve_app,
    setup.doctor,
)
for function in _COMMANDS:
    epilog = READING_EPILOG if function in (fit.code, fit.fit, score.score) else None
    app.command(epilog=epilog)(command(function))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"irtformula {irtformula.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="irtformula")
