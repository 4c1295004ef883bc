"""`irtformula install` and `irtformula doctor`."""

from typing import Annotated

from rich.console import Console
from rich.text import Text
from typer import Option

from irtformula.cli.commands import Exit


def install(
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A copy of the conda-forge channel to use.")
    ] = None,
) -> None:
    """Install CmdStan and a C++ compiler, which only the engine cmdstan needs."""
    from irtformula.runner import build, toolchain

    toolchain.install(mirror)
    build.prepare()
    print(f"Ready for --engine cmdstan, with the CmdStan at {toolchain.require().cmdstan}")


def doctor(
    trial: Annotated[bool, Option(help="Run a small program in each installed engine.")] = True,
) -> Exit:
    """Check what a fit needs, and name any fault."""
    from irtformula.runner.doctor import diagnose

    console = Console(soft_wrap=True)
    for finding in diagnose(trial=trial):
        mark = ("ok    ", "green") if finding.ok else ("FAULT ", "bold red")
        console.print(Text.assemble(mark, (f"{finding.subject}: ", "bold"), finding.detail))
        if not finding.ok:
            return Exit.FAILED
    return Exit.DONE
