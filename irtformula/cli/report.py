"""`irtformula report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import irtformula as irt
from irtformula.cli.commands import Exit, say
from irtformula.cli.fit import FIT_FILE, REPORT_FILE, fit_file
from irtformula.cli.options import Overwrite, Persons
from irtformula.cli.outputs import claim


def report(
    fits: Annotated[
        list[Path],
        Argument(metavar="FIT...", help="Saved fits or item banks, or folders of `fit --out`."),
    ],
    *,
    out: Annotated[Path, Option(metavar="FILE", help="Write the page here.")] = Path(REPORT_FILE),
    persons: Persons = False,
    full: Annotated[
        bool, Option("--full", help="Check all responses and draws, however long it takes.")
    ] = False,
    title: Annotated[str | None, Option(metavar="TEXT", help="The heading of the page.")] = None,
    prob: Annotated[float, Option(metavar="P", help="The probability of intervals.")] = 0.95,
    overwrite: Overwrite = False,
) -> Exit:
    """Write one HTML page about saved fits, and compare several. Needs no CmdStan."""
    files = list(dict.fromkeys(fit_file(path.expanduser()) for path in fits))
    claim([out], files, overwrite)
    loaded = dict(zip(_names(files), map(irt.load, files), strict=True))
    subject = loaded if len(loaded) > 1 else next(iter(loaded.values()))
    irt.report(subject, out, persons=persons, full=full, title=title, prob=prob)
    say(f"Wrote the report to {out}")
    return Exit.DONE if all(each.converged for each in loaded.values()) else Exit.NOT_CONVERGED


def _names(files: list[Path]) -> list[str]:
    """The names of the files, or of the folders of `fit --out`; the paths if two are alike."""
    names = [x.absolute().parent.name if x.name == FIT_FILE else x.stem for x in files]
    return names if len(set(names)) == len(names) else list(map(str, files))
