"""`irtformula app`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irtformula.errors import Error


def app(
    directory: Annotated[
        Path | None,
        Argument(
            metavar="[DIRECTORY]",
            help="Where the analyses are kept. Default: in your user data directory.",
        ),
    ] = None,
    *,
    port: Annotated[
        int | None,
        Option(metavar="N", min=1, max=65535, help="The port. Default: any that is free."),
    ] = None,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the address, and open no browser.")
    ] = False,
) -> None:
    """Prepare data, fit a model and read the results in your browser."""
    if find_spec("shiny") is None:
        raise Error('The app needs Shiny. In the checkout of irtformula, run: pip install ".[app]"')
    from irtformula.app.server import serve

    serve(directory, port, open_browser=not no_browser)
