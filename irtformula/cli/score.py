"""`irtformula score`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import irtformula as irt
from irtformula.cli.commands import Exit, say
from irtformula.cli.fit import fit_file
from irtformula.cli.options import Categories, DataOptions, Overwrite
from irtformula.cli.outputs import claim
from irtformula.cli.values import parse_value
from irtformula.errors import Error
from irtformula.files import csv_text, write_csv

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".sav", ".dta", ".rds", ".rdata", ".xpt")


def _column(role: str) -> object:
    return Option(metavar="COLUMN", help=f"The column of {role}, if it is not named as in the fit.")


def score(
    fit: Annotated[
        Path,
        Argument(metavar="FIT", help="A saved fit or item bank, or the directory of `fit --out`."),
    ],
    responses: Annotated[
        Path, Argument(metavar="RESPONSES", help="A long table, or one with a column per item.")
    ],
    *,
    method: Annotated[str, Option(metavar="M", help="eap, map, wle or ml.")] = "eap",
    prob: Annotated[float, Option(metavar="P", help="The probability of the interval.")] = 0.95,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the CSV here.")] = None,
    overwrite: Overwrite = False,
    person: Annotated[str | None, _column("person ids")] = None,
    item: Annotated[str | None, _column("item labels")] = None,
    response: Annotated[str | None, _column("responses")] = None,
    coded: Annotated[
        bool | None,
        Option(
            "--coded/--raw",
            help="Whether the responses are coded already, or get the fit's key and reversal. "
            "Default: inferred.",
            show_default=False,
        ),
    ] = None,
    by: Annotated[
        str | None, Option(metavar="LIST", help="Columns of the occasion, for a score on each.")
    ] = None,
    pool_occasions: Annotated[
        bool, Option("--pool-occasions", help="Give one score for all occasions of a person.")
    ] = False,
    categories: Categories = None,
    data_options: DataOptions,
) -> Exit:
    """Score persons by a saved fit, and print CSV. Needs no CmdStan."""
    if out and out.suffix.lower() in _OTHER_FORMATS:
        raise Error(f"Scores are written as CSV. Pass --out {out.with_suffix('.csv')}.")
    if out:
        claim([out], [fit_file(fit), responses, *data_options.files], overwrite)
    from irtformula.cli.inputs import (
        parse_categories,
        parse_data_options,
        read_long_table,
        read_table,
    )

    loaded = irt.load(fit_file(fit))
    columns: dict[str, Any] = {"person": person, "item": item, "response": response}
    if data_options.items:
        own = (loaded.ir.person or "person", loaded.ir.item or "item", loaded.ir.response)
        columns = {role: columns[role] or name for role, name in zip(columns, own, strict=True)}
    arguments = parse_data_options(data_options)
    if categories is not None:
        arguments["categories"] = parse_categories(categories)
    person_source = arguments.pop("person_data", None)
    scores = irt.score(
        loaded,
        read_long_table(responses, arguments, **columns),
        method,
        prob=prob,
        person_data=read_table("person_data", person_source) if person_source else None,
        coded=coded,
        by=parse_value("by", by),
        pool_occasions=pool_occasions,
        **columns,
    )
    if out:
        write_csv(out, scores)
        say(f"Wrote {len(scores):,} scores to {out}")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(csv_text(scores).encode())
    return Exit.DONE if loaded.converged else Exit.NOT_CONVERGED
