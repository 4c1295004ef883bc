"""From what was typed, or written in a study file, to formulas, tables and models."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from irtformula.cli.options import TABLE_PARAMETERS, DataOptions, ModelOptions, ReadingOptions
from irtformula.cli.remedies import TableRemedy, edit_diagnoses, format_option
from irtformula.cli.values import parse_list, parse_value
from irtformula.data.answers import as_answer
from irtformula.data.composing import compose
from irtformula.data.reading import EXTENSIONS, read
from irtformula.data.text_files import decode_text
from irtformula.errors import DataError, Diagnosis, FormulaError, Remedy, listing
from irtformula.lowering.specification import specify
from irtformula.model import Model
from irtformula.wide import taken_by

_FILE_NAME = re.compile(rf"[^,]*({'|'.join(map(re.escape, EXTENSIONS))})", re.IGNORECASE)


def read_formula(text: str, directory: Path = Path()) -> str:
    """The content of the file that the text names, or else the text itself."""
    path = directory / os.path.expanduser(text)
    if os.path.exists(path):
        return read_source(path)
    if not re.search("[~∼]", text.removeprefix("~")):
        raise FormulaError(
            f"'{text}' is neither a file nor a formula. Check the path, or put the formula in "
            "quotes: 'y ~ 1 + (1 | item) + (1 | person)'."
        )
    return text


def read_source(path: Path) -> str:
    """The text of a formula file or a study."""
    try:
        return decode_text(path.read_bytes(), path.name).replace("\r\n", "\n")
    except OSError as error:
        raise FormulaError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except DataError:
        raise FormulaError(f"{path} is not text. Check the path, or save it as UTF-8.") from None


def build_model(text: str, path: Path, options: ModelOptions, data: DataOptions) -> Model:
    formula, arguments = read_formula(text), parse_data_options(data)
    categories = parse_categories(options.categories)
    names: dict[str, Any] = {"person": options.person, "item": options.item}
    response = specify(formula, options.family, options.link).response.name
    table = read_long_table(path, arguments, response=response, categories=categories, **names)
    if response not in table.columns and options.item not in table.columns:
        raise DataError(
            f"{path} has neither the response '{response}' nor the column '{options.item}', but "
            f"{listing(table.columns)}. If it has a column for each item, name those with --items."
        )
    return Model(
        formula,
        table,
        options.family,
        options.link,
        person=options.person,
        item=options.item,
        # With a key, they were the options, and the scores are 0 and 1.
        categories=None if data.key else categories,
        optimize=not options.plain,
        keep_unused_levels=options.keep_unused_levels,
        person_weights=options.person_weights,
        missing_values=parse_value("missing_values", options.missing_values),
        valid_values=parse_value("valid_values", options.valid_values),
    )


def parse_data_options(options: DataOptions) -> dict[str, Any]:
    """The options that were given, in the form of a study's `[data.NAME]` table."""
    arguments = _parse_options(options) | _parse_options(options.reading)
    if options.key and (_FILE_NAME.fullmatch(options.key) or os.path.isfile(options.key)):
        arguments["key"] = Path(options.key)
    for name in TABLE_PARAMETERS:
        reading = _parse_options(getattr(options, f"{name}_reading"))
        if isinstance(arguments.get(name), Path):
            arguments[name] = {"file": arguments[name], **reading}
        elif reading:
            raise DataError(
                f"{format_option(f'{name}_{next(iter(reading))}')} applies to the file of "
                f"{format_option(name)}, and none is given."
            )
    return arguments


def read_long_table(
    path: Path, arguments: Mapping[str, Any], directory: Path = Path(), **if_wide: Any
) -> pd.DataFrame:
    """Read a file, and compose it if `arguments` has `items`."""
    composing = taken_by(compose, arguments)
    if composing and "items" not in arguments:
        raise DataError(
            f"{listing(composing)} can only be applied to a wide table.",
            Remedy("items", "FIRST:LAST", "with the names of its first and last item columns"),
        )
    table = read(directory / path.expanduser(), **taken_by(read, arguments))
    if "items" not in arguments:
        return table
    for name in TABLE_PARAMETERS:
        if is_table_source(composing.get(name)):
            composing[name] = read_table(name, composing[name], directory)
    return compose(table, arguments["items"], **if_wide | composing)


def is_table_source(value: Any) -> bool:
    """Whether `value` is a path, or a mapping of `file` and the options of `read`."""
    return isinstance(value, str | Path) or (isinstance(value, Mapping) and "file" in value)


def read_table(
    parameter: str, source: str | Path | Mapping[str, Any], directory: Path = Path()
) -> pd.DataFrame:
    """Read the table for `parameter`. Its remedies say which table they apply to."""
    entry = source if isinstance(source, Mapping) else {"file": source}

    def name_table(diagnosis: Diagnosis) -> None:
        diagnosis.remedies = tuple(
            TableRemedy(x.parameter, x.value, x.purpose, parameter, entry)
            for x in diagnosis.remedies
        )

    with edit_diagnoses(name_table):
        return read(directory / Path(entry["file"]).expanduser(), **taken_by(read, entry))


def parse_categories(text: str | None) -> list[Any] | None:
    return None if text is None else [as_answer(each) for each in parse_list(text)]


def _parse_options(options: DataOptions | ReadingOptions) -> dict[str, Any]:
    return {
        name: parse_value(name, value)
        for name, value in vars(options).items()
        if value not in (None, []) and not isinstance(value, ReadingOptions)
    }
