"""The arguments and options that several commands take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _option(text: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, show_default=False)


ModelText = Annotated[str, Argument(metavar="MODEL", help="Formula text, or a file of it.")]
DataFile = Annotated[
    Path, Argument(metavar="DATA", help="A text, Excel, Parquet, SPSS, Stata, SAS or R file.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that are already there.")]
Persons = Annotated[
    bool, Option("--persons", help="Show individual persons in the report: labels, abilities, fit.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Cores = Annotated[int | None, _option("The cores to use. Default: all.", "N")]
Seed = Annotated[int | None, _option("The same seed gives the same draws.", "N")]
_ENGINE_OPTION = _option("auto (the default), stanli (no compiler) or cmdstan (compiled).", "NAME")
Engine = Annotated[str, _ENGINE_OPTION]
EngineOverride = Annotated[str | None, _ENGINE_OPTION]
Categories = Annotated[str | None, _option("The response's codes, lowest first: no,yes.", "LIST")]

TABLE_PARAMETERS = ("person_data", "item_data", "situation_data", "key")
# The backspace keeps Typer from wrapping lines inside an option's name.
READING_EPILOG = """\b
The options from --header to --keep-missing-codes apply to the responses.
For another table, start them with the name of its option:
  --person-data-missing -99    --item-data-sheet Items
  --situation-data-skip 2      --key-no-header"""


@dataclass(frozen=True)
class ModelOptions:
    family: Annotated[str | None, _option("The response family. Default: bernoulli.", "F")] = None
    link: Annotated[str | None, _option("The link. Default: the family's own.", "L")] = None
    person: Annotated[str, Option(help="The column of person ids.", metavar="COLUMN")] = "person"
    item: Annotated[str, Option(help="The column of item labels.", metavar="COLUMN")] = "item"
    categories: Categories = None
    person_weights: Annotated[str | None, _option("The column of sampling weights.", "COLUMN")] = (
        None
    )
    missing_values: Annotated[
        list[str] | None, _option("A covariate's code for no value: age=-99.", "COLUMN=CODE")
    ] = None
    valid_values: Annotated[
        list[str] | None, _option("A real value that looks like such a code.", "COLUMN=CODE")
    ] = None
    keep_unused_levels: Annotated[
        bool, Option("--keep-unused-levels", help="Keep declared levels that have no rows.")
    ] = False
    plain: Annotated[bool, Option("--plain", help="Use the plain row-by-row program.")] = False


@dataclass(frozen=True)
class ReadingOptions:
    """Arguments of `read`, under the same names."""

    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether there is a row of column names.",
            show_default=False,
        ),
    ] = None
    names: Annotated[str | None, _option("A name for each column: person,q1:q20.", "LIST")] = None
    widths: Annotated[
        str | None, _option("Fixed field widths; negative ones are ignored: 5,-1,20x1.", "LIST")
    ] = None
    sheet: Annotated[str | None, _option("A workbook's sheet or an R file's table.", "NAME")] = None
    separator: Annotated[str | None, _option("The character between fields.", "C")] = None
    decimal: Annotated[str | None, _option("The decimal mark.", "C")] = None
    encoding: Annotated[str | None, _option("The text encoding.", "NAME")] = None
    skip: Annotated[list[str] | None, _option("Rows to leave out: 2,3 or 1:30.", "ROWS")] = None
    keep_rows: Annotated[
        list[str] | None, _option("Unusual rows that are data, or all.", "ROWS")
    ] = None
    text: Annotated[list[str] | None, _option("Columns to read as text.", "LIST")] = None
    missing: Annotated[
        list[str] | None, _option("Spellings of a missing value: -99, or age=99.", "LIST")
    ] = None
    labels: Annotated[str | None, _option("Columns to read as value labels, or all.", "LIST")] = (
        None
    )
    keep_missing_codes: Annotated[
        bool | None,
        Option("--keep-missing-codes", help="Keep the missing codes that the file declares."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Arguments of `compose`, under the same names, and of `read` for each table."""

    items: Annotated[
        str | None, _option("The data are wide, with these item columns: i1:i12.", "COLUMNS")
    ] = None
    key: Annotated[
        str | None, _option("Wide: the right answers in item order, or a file of them.", "LIST")
    ] = None
    reverse: Annotated[str | None, _option("Wide: items to reverse.", "COLUMNS")] = None
    missing_codes: Annotated[str | None, _option("Wide: codes for no answer.", "LIST")] = None
    omitted_codes: Annotated[str | None, _option("Wide: codes for a skipped item.", "LIST")] = None
    not_reached_codes: Annotated[
        str | None, _option("Wide: codes for an item not reached.", "LIST")
    ] = None
    not_administered_codes: Annotated[
        str | None, _option("Wide: codes for an item not presented.", "LIST")
    ] = None
    blanks: Annotated[str | None, _option("Wide: empty cells are wrong or missing.", "RULE")] = None
    omitted: Annotated[str | None, _option("Wide: skipped items are wrong or missing.", "RULE")] = (
        None
    )
    not_reached: Annotated[str | None, _option("Wide: the same for items not reached.", "RULE")] = (
        None
    )
    person_data: Annotated[Path | None, _option("Wide: covariates by person.", "FILE")] = None
    item_data: Annotated[Path | None, _option("Wide: covariates by item.", "FILE")] = None
    situation_data: Annotated[
        Path | None, _option("Wide: covariates by person and item.", "FILE")
    ] = None
    keep: Annotated[
        str | None, _option("Wide: the other columns to keep. Default: all.", "COLUMNS")
    ] = None
    repeated_persons: Annotated[
        bool | None, Option("--repeated-persons", help="Wide: a person may have several rows.")
    ] = None
    reading: ReadingOptions
    person_data_reading: ReadingOptions
    item_data_reading: ReadingOptions
    situation_data_reading: ReadingOptions
    key_reading: ReadingOptions

    @property
    def files(self) -> tuple[str | Path | None, ...]:
        """The options that may name a file."""
        return self.key, self.person_data, self.item_data, self.situation_data


@dataclass(frozen=True)
class SamplerOptions:
    """Arguments of `Model.fit`, under the same names."""

    seed: Seed = None
    chains: Annotated[int, Option(help="The number of chains.", metavar="N")] = 4
    draws: Annotated[int, Option(help="Draws per chain.", metavar="N")] = 1000
    warmup: Annotated[int | None, _option("Warm-up iterations per chain.", "N")] = None
    adapt_delta: Annotated[float | None, _option("The target acceptance rate.", "P")] = None
    max_treedepth: Annotated[int, Option(help="The largest tree depth.", metavar="N")] = 10
    prior_only: Annotated[bool, Option("--prior-only", help="Ignore the responses.")] = False
    engine: Engine = "auto"
    cores: Cores = None
