"""The remedies of errors and warnings, worded as command-line options or as keys of a study."""

import json
import re
import shlex
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from irtformula.cli.values import format_value
from irtformula.errors import Diagnosis, Error, Remedy

_FLAGS: dict[tuple[str, bool], str] = {
    ("header", False): "no_header",
    ("coded", False): "raw",
    ("optimize", False): "plain",
    ("refit", True): "overwrite",
}
_OPTION_NAMES = {"optimize": "plain", "refit": "overwrite"}
_TAKE_ALL = ("keep_rows", "labels")


@dataclass(frozen=True)
class TableRemedy(Remedy):
    """An option of `read` for one of the further tables, such as `person_data`."""

    table: str = ""
    source: Mapping[str, Any] = field(default_factory=dict)
    """The table's `file`, and the options that it was read with."""


def format_option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def format_for_command(problem: Warning | Error | str, option_names: Collection[str]) -> str:
    """The message, for a command that has the options `option_names`."""
    diagnosis = problem if isinstance(problem, Diagnosis) else Diagnosis(str(problem))
    message = diagnosis.format(word_as_option(x, option_names) for x in diagnosis.remedies)
    # Stored messages, such as a fit's convergence warnings, are text that names arguments.
    spellings = [
        f"{name}= is {format_option(option)}"
        for name in dict.fromkeys(re.findall(r"(?<![\w-])(\w+)=", diagnosis.cause))
        if (option := _OPTION_NAMES.get(name, name)) in option_names
    ]
    return f"{message}\nOn the command line, {', '.join(spellings)}." if spellings else message


def word_as_option(remedy: Remedy, option_names: Collection[str]) -> str:
    parameter, value = remedy.parameter, remedy.value
    prefix = f"{remedy.table}_" if isinstance(remedy, TableRemedy) else ""
    name = prefix + _OPTION_NAMES.get(parameter, parameter)
    if name not in option_names:
        return _make_sentence(f"In Python, pass {parameter}={value!r}", remedy)
    if isinstance(value, bool) and (parameter, value) in _FLAGS:
        instruction = f"Pass {format_option(prefix + _FLAGS[parameter, value])}"
    elif value is True and parameter not in _TAKE_ALL:
        instruction = f"Pass {format_option(name)}"
    elif parameter == "header":
        instruction = f"Leave out {format_option(name)} and {format_option(prefix + 'no_header')}"
    elif _is_default(remedy):
        instruction = f"Leave out {format_option(name)}"
    else:
        instruction = f"Pass {format_option(name)} {shlex.quote(format_value(parameter, value))}"
    return _make_sentence(instruction, remedy)


def word_as_key(remedy: Remedy, location: str) -> str:
    """`location` says where the key belongs, as in "in [fit]"."""
    key, value = remedy.parameter, remedy.value
    if isinstance(remedy, TableRemedy):
        source = {name: x for name, x in remedy.source.items() if name != key}
        key, value = remedy.table, source if _is_default(remedy) else source | {key: value}
    elif _is_default(remedy):
        return _make_sentence(f"Remove the key {key} {location}", remedy)
    return _make_sentence(f"Set {key} = {_format_toml(value)} {location}", remedy)


@contextmanager
def edit_diagnoses(edit: Callable[[Diagnosis], None]) -> Iterator[None]:
    """Apply `edit` to each warning of the block before it is shown, and to its error."""
    show_warning = warnings.showwarning

    def edit_and_show(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        if isinstance(message, Diagnosis):
            edit(message)
        show_warning(message, *arguments, **keywords)

    warnings.showwarning = edit_and_show
    try:
        yield
    except Error as error:
        edit(error)
        raise
    finally:
        warnings.showwarning = show_warning


def _is_default(remedy: Remedy) -> bool:
    """Whether the remedy is to omit the argument."""
    value = remedy.value
    if value is False:
        return (remedy.parameter, False) not in _FLAGS
    if isinstance(value, list | tuple | dict):
        return not value and remedy.parameter != "keep"
    return value is None or (remedy.parameter, value) == ("header", "auto")


def _make_sentence(instruction: str, remedy: Remedy) -> str:
    return f"{instruction} {remedy.purpose}".rstrip() + "."


def _format_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        keys = (x if re.fullmatch(r"[\w-]+", x, re.ASCII) else _format_toml(x) for x in value)
        pairs = (f"{key} = {_format_toml(x)}" for key, x in zip(keys, value.values(), strict=True))
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_toml, value))}]"
    # JSON's strings, numbers and booleans are TOML's too.
    scalar = value.item() if hasattr(value, "item") else value
    return json.dumps(scalar, ensure_ascii=False, default=str)
