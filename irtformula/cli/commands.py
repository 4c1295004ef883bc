"""What all commands share: groups of options, messages and exit codes."""

import dataclasses
import functools
import inspect
import io
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from enum import IntEnum
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from rich.console import Console
from rich.text import Text

from irtformula.cli.remedies import format_for_command, format_option
from irtformula.errors import Error, SamplingError, ToolchainError
from irtformula.files import DiskError

_PREFIXED_GROUP_SUFFIX = "_reading"


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3


def command(function: Callable[..., Exit | None]) -> Callable[..., None]:
    """Make a function a command. A parameter that is a dataclass becomes an option per field.

    The options of a group named `TABLE_reading` get the prefix `--TABLE-`, and are not listed.
    """
    parameters = list(_flatten_parameters(function))
    options = {each.name for each in parameters if each.default is not each.empty}

    @functools.wraps(function)
    def run(**given: Any) -> None:
        # A shell leaves the tilde of --out=~/results as it is.
        given |= {name: Path(expanduser(x)) for name, x in given.items() if isinstance(x, Path)}
        raise typer.Exit(_run_guarded(functools.partial(_call_grouped, function, given), options))

    # Typer reads both.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def exit_code(error: Error) -> Exit:
    """Whether the machine or the sampler failed, or the user has something to correct."""
    from irtformula.fitting.settings import SettingsError

    is_failure = isinstance(error, ToolchainError | SamplingError | DiskError)
    return Exit.FAILED if is_failure and not isinstance(error, SettingsError) else Exit.BAD_INPUT


def say(message: str, label: str = "", style: str = "") -> None:
    """Write to the standard error stream, which leaves the output for results."""
    text = Text.assemble((f"{label}: " if label else "", style), message)
    Console(stderr=True, soft_wrap=True).print(text)


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def _get_prefix(name: str) -> str:
    return name.removesuffix("reading") if name.endswith(_PREFIXED_GROUP_SUFFIX) else ""


def _flatten_parameters(
    function: Callable[..., Any], prefix: str = ""
) -> Iterator[inspect.Parameter]:
    for name, parameter in inspect.signature(function).parameters.items():
        if _is_group(parameter.annotation):
            yield from _flatten_parameters(parameter.annotation, _get_prefix(name))
            continue
        if prefix:
            declaration = format_option(prefix + name)
            if name == "header":
                declaration += f"/{format_option(prefix + 'no_header')}"
            option = typer.Option(declaration, hidden=True)
            annotation: Any = Annotated[get_args(parameter.annotation)[0], option]
            parameter = parameter.replace(name=prefix + name, annotation=annotation)
        yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _call_grouped(function: Callable[..., Any], values: dict[str, Any], prefix: str = "") -> Any:
    """Call `function` with its flattened parameters collected into their groups again."""
    arguments = {
        name: _call_grouped(parameter.annotation, values, _get_prefix(name))
        if _is_group(parameter.annotation)
        else values[prefix + name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _run_guarded(function: Callable[[], Exit | None], options: Collection[str]) -> int:
    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        say(format_for_command(message, options), "Warning", "bold yellow")

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot encode must not cost a fit.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            return int(function() or Exit.DONE)
        except Error as error:
            say(format_for_command(error, options), "Error", "bold red")
            return int(exit_code(error))
        except MemoryError:
            say("Memory ran out. Try fewer draws or cores.", "Error", "bold red")
            return int(Exit.FAILED)
