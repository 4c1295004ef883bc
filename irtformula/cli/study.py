"""A study file: models crossed with data sets, in TOML."""

import inspect
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from irtformula.batch.many import FIT_OPTIONS
from irtformula.cli.inputs import (
    is_table_source,
    read_formula,
    read_long_table,
    read_source,
    read_table,
)
from irtformula.cli.options import TABLE_PARAMETERS
from irtformula.cli.remedies import TableRemedy, edit_diagnoses, word_as_key, word_as_option
from irtformula.data.composing import compose
from irtformula.data.reading import read
from irtformula.errors import Diagnosis, Error, Remedy, suggestion
from irtformula.keywords import build_formula
from irtformula.lowering.specification import specify
from irtformula.model import Model
from irtformula.syntax.statements import formula_text
from irtformula.wide import join_loadings

Entry = dict[str, Any]

_COLUMNS = ("person", "item")
_SHARED_WITH_MODEL = (*_COLUMNS, "categories")
_STUDY_KEYS = ("directory", "common_rows", "compare", "fit", "data", "models")
_FIT_KEYS = (*FIT_OPTIONS, "cores")
_READING_KEYS = ("file", *list(inspect.signature(read).parameters)[1:])
_DATA_KEYS = (*_READING_KEYS, *list(inspect.signature(compose).parameters)[1:])
_MODEL_KEYS = (
    "keywords",
    *(name for name in inspect.signature(Model).parameters if name != "data"),
)
_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(("fit", "data", "models", "keywords"), (dict, "a table")),
    **dict.fromkeys(
        (*_COLUMNS, "directory", "file", "response", "family", "link", "sheet"), (str, "text")
    ),
    **dict.fromkeys(
        ("separator", "decimal", "encoding", "engine", "person_weights"), (str, "text")
    ),
    **dict.fromkeys(("missing_values", "valid_values"), (dict, "a table")),
    **dict.fromkeys(
        ("person_data", "item_data", "situation_data"), ((str, dict), "a path or a table")
    ),
    **dict.fromkeys(("formula", "priors", "items"), ((str, list), "text or a list")),
    **dict.fromkeys(
        (
            "common_rows",
            "prior_only",
            "optimize",
            "keep_unused_levels",
            "repeated_persons",
            "header",
            "keep_missing_codes",
        ),
        (bool, "true or false"),
    ),
    "categories": (list, "a list"),
}


@dataclass(frozen=True)
class Study:
    path: Path
    directory: Path
    common_rows: bool
    compare: str | None
    """What cross-validation leaves out, if the models are to be compared."""
    fit_options: Entry
    data: dict[str, Entry]
    models: dict[str, Entry]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = _validate_entry(tomllib.loads(read_source(path)), _STUDY_KEYS, str(path))
        except tomllib.TOMLDecodeError as error:
            raise Error(f"{path} is not valid TOML: {error}.") from None
        data = _entries(content, "data", "file", _DATA_KEYS)
        models = _entries(content, "models", "formula", _MODEL_KEYS)
        for name, entry in data.items():
            if "file" not in entry:
                raise Error(f'[data.{name}] names no file. Add file = "responses.csv".')
            for key in TABLE_PARAMETERS:
                _validate_table_source(entry, key, f"[data.{name}]")
        for name, entry in models.items():
            if ("formula" in entry) == ("keywords" in entry):
                raise Error(f"[models.{name}] needs either a formula or keywords.")
            _validate_table_source(entry.get("keywords", {}), "q_matrix", f"[models.{name}]")
        directory = Path(content.get("directory", f"{path.stem}-results")).expanduser()
        options = _validate_entry(content.get("fit", {}), _FIT_KEYS, "[fit]")
        compare = content.get("compare", "response")
        if compare not in ("response", "person", False):
            raise Error(f'compare is "response", "person" or false, not {compare!r}.')
        compare = None if options.get("prior_only") else compare or None
        common_rows = content.get("common_rows", False)
        return cls(path, path.parent / directory, common_rows, compare, options, data, models)

    @property
    def files(self) -> list[Path]:
        """The study itself, and each of its texts as a path: all that it may read."""
        entries = [*self.data.values(), *self.models.values()]
        entries += [model.get("keywords", {}) for model in self.models.values()]
        entries += [x for entry in entries for x in entry.values() if isinstance(x, dict)]
        texts = [text for entry in entries for text in entry.values() if isinstance(text, str)]
        return [self.path, *(self.path.parent / os.path.expanduser(text) for text in texts)]

    def build(self) -> dict[str, Model | Error]:
        """Each model on each data set, or the error that stands in its way."""
        built: dict[str, Model | Error] = {}
        for data_name, data in self.data.items():
            tables: dict[tuple[str, ...], pd.DataFrame] = {}
            for model_name, model in self.models.items():
                try:
                    with edit_diagnoses(partial(word_for_study, model=model_name, data=data_name)):
                        built[fit_name(model_name, data_name)] = self._model(model, data, tables)
                except Error as error:
                    built[fit_name(model_name, data_name)] = error
        return built

    def _model(
        self, model: Entry, data: Entry, tables: dict[tuple[str, ...], pd.DataFrame]
    ) -> Model:
        """`tables` keeps what has been read, by the names of its three main columns."""
        directory, keywords = self.path.parent, model.get("keywords", {})
        # With a key, the data's categories are the options, and the scores are 0 and 1.
        shared = _COLUMNS if "key" in data else _SHARED_WITH_MODEL
        arguments = _only(data, shared) | _only(keywords, _COLUMNS) | model
        names = {name: arguments.get(name, name) for name in _COLUMNS}
        if arguments.pop("keywords", None) is None:
            arguments["formula"] = read_formula(formula_text(model["formula"]), directory)
        else:
            if is_table_source(keywords.get("q_matrix")):
                q_matrix = read_table("q_matrix", keywords["q_matrix"], directory)
                keywords = keywords | {"q_matrix": q_matrix}
            arguments["formula"] = build_formula(**names | _only(data, ("response",)) | keywords)
        spec = specify(arguments["formula"], model.get("family"), model.get("link"))
        names["response"] = spec.response.name
        columns = tuple(names.values())
        if columns not in tables:
            for_model = () if "items" in data else (*_SHARED_WITH_MODEL, "response")
            reading = {name: value for name, value in data.items() if name not in for_model}
            tables[columns] = read_long_table(Path(data["file"]), reading, directory, **names)
        table = tables[columns]
        if isinstance(q_matrix := keywords.get("q_matrix"), pd.DataFrame) and (
            q_matrix.columns.intersection(table.columns).tolist() == [names["item"]]
        ):
            table = join_loadings(table, q_matrix, names["item"])
        return Model(data=table, **arguments)


def fit_name(model: str, data: str) -> str:
    return f"{model}@{data}"


def word_for_study(diagnosis: Diagnosis, model: str = "NAME", data: str = "NAME") -> None:
    """Replace the remedies by text that names the keys of the study, and their tables."""

    def word_remedy(remedy: Remedy) -> str:
        if remedy.parameter == "by":  # the argument of `compare`
            remedy = Remedy("compare", remedy.value, remedy.purpose)
        key = remedy.table if isinstance(remedy, TableRemedy) else remedy.parameter
        for keys, location in (
            (_DATA_KEYS, f"in [data.{data}]"),
            (_FIT_KEYS, "in [fit]"),
            (_MODEL_KEYS, f"in [models.{model}]"),
            (("q_matrix", "signed_slopes"), f"in the keywords of [models.{model}]"),
            (_STUDY_KEYS, "at the top of the study"),
        ):
            if key in keys:
                return word_as_key(remedy, location)
        return word_as_option(remedy, ["overwrite"])

    diagnosis.cause, diagnosis.remedies = diagnosis.format(map(word_remedy, diagnosis.remedies)), ()


def _validate_table_source(entry: Entry, key: str, location: str) -> None:
    source = entry.get(key)
    # An answer key and a Q-matrix may also be written out as tables.
    if isinstance(source, dict) and ("file" in source or key not in ("key", "q_matrix")):
        _validate_entry(source, _READING_KEYS, f"{key} of {location}")
        if "file" not in source:
            raise Error(f'{key} of {location} names no file. Add file = "table.csv".')


def _only(entry: Mapping[str, Any], keys: tuple[str, ...]) -> Entry:
    return {key: entry[key] for key in keys if key in entry}


def _entries(content: Entry, section: str, main: str, keys: tuple[str, ...]) -> dict[str, Entry]:
    """A section's tables by name. Text alone is short for a table with the key `main`."""
    if not content.get(section):
        raise Error(
            f'The study has no {section}. Add a table [{section}.NAME] with {main} = "...".'
        )
    entries = {}
    for name, entry in content[section].items():
        if "@" in name or name in (main, "items"):
            raise Error(
                f"'{name}' cannot name an entry of [{section}]. Write a table [{section}.NAME] "
                "for each, with no '@' in its name."
            )
        table = entry if isinstance(entry, dict) else {main: entry}
        entries[name] = _validate_entry(table, keys, f"[{section}.{name}]")
    return entries


def _validate_entry(entry: Entry, keys: tuple[str, ...], location: str) -> Entry:
    for key, value in entry.items():
        if key not in keys:
            raise Error(f"{location} has the unknown key '{key}'. {suggestion(key, keys)}")
        if key in _TYPES and not isinstance(value, _TYPES[key][0]):
            raise Error(f"In {location}, {key} must be {_TYPES[key][1]}, not {value!r}.")
    return entry
