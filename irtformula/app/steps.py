"""Library calls as data, which can be both executed and printed as Python source.

The app executes these steps and the downloaded script prints them, so the two cannot disagree.
"""

import pprint
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import irtformula
from irtformula.errors import ConvergenceWarning, Diagnosis, Error, Remedy

_LINE_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Result:
    """The value of an earlier step."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class InputFile:
    """A file with its `name` beside the script and its `path` in the app."""

    name: str
    path: Path

    def __repr__(self) -> str:
        return f"here / {self.name!r}"


@dataclass(frozen=True, repr=False)
class OutputFile(InputFile):
    """A file with its `name` in the script's output directory and its `path` in the app."""

    def __repr__(self) -> str:
        return f"out / {self.name!r}"


@dataclass(frozen=True)
class Step:
    """`name = function(*arguments, **options)`. Only the values may come from the user."""

    name: str
    function: str
    """An attribute path from `irt` or from an earlier step, such as `model.fit`."""
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    role: str = ""
    """The role of the table that this step reads, which selects the fields for its remedies."""

    def format_source(self) -> str:
        values = [("", x) for x in self.arguments] + [(f"{k}=", x) for k, x in self.options.items()]
        start = f"{self.name} = {self.function}("
        line = start + ", ".join(f"{key}{value!r}" for key, value in values) + ")"
        if len(line) <= _LINE_WIDTH:
            return line
        lines = "".join(f"{key}{_format_literal(value)},\n" for key, value in values)
        return f"{start}\n{textwrap.indent(lines, '    ')})"

    def list_dependencies(self) -> list[str]:
        """Return the names of the earlier steps whose values this step uses."""
        values = [*self.arguments, *self.options.values()]
        values += [x for value in values if isinstance(value, dict) for x in value.values()]
        names = [self.function.partition(".")[0]]
        names += [value.name for value in values if isinstance(value, Result)]
        return [name for name in names if name != "irt"]


@dataclass(frozen=True)
class Message:
    """The content of an error or a warning."""

    cause: str
    remedies: tuple[Remedy, ...] = ()
    role: str = ""
    """`Step.role` of the step that raised it."""

    @classmethod
    def from_exception(cls, exception: Exception | str) -> Message:
        if not isinstance(exception, Diagnosis):
            return cls(str(exception))
        role = exception.role if isinstance(exception, StepError) else ""
        return cls(exception.cause, exception.remedies, role)


class StepError(Error):
    """An error of the library, with the `role` of the step that raised it."""

    role = ""


@dataclass(frozen=True)
class _CacheEntry:
    key: tuple[Any, ...]
    value: Any
    warnings: list[Message]


class StepExecutor:
    """Executes steps, and repeats one only if it or one of its dependencies has changed."""

    def __init__(self) -> None:
        self._cache: dict[str, _CacheEntry] = {}

    def execute(self, steps: Sequence[Step]) -> Any:
        """Return the value of the last step."""
        for step in steps:
            key = (step, *(self._cache[name].key for name in step.list_dependencies()))
            if step.name not in self._cache or self._cache[step.name].key != key:
                self._cache.pop(step.name, None)  # so that two large tables are not held at once
                with _capture_warnings(step.role) as messages:
                    value = self._call(step)
                self._cache[step.name] = _CacheEntry(key, value, messages)
        return self._cache[steps[-1].name].value

    def get_warnings(self, steps: Iterable[Step]) -> list[Message]:
        """Return the distinct warnings from the last execution of `steps`."""
        messages = [message for step in steps for message in self._cache[step.name].warnings]
        return list({message.cause: message for message in messages}.values())

    def retain_steps(self, steps: Iterable[Step]) -> None:
        """Free the values of all other steps."""
        names = {step.name for step in steps}
        self._cache = {name: entry for name, entry in self._cache.items() if name in names}

    def _call(self, step: Step) -> Any:
        root, *path = step.function.split(".")
        owner = irtformula if root == "irt" else self._cache[root].value
        function: Any = reduce(getattr, path, owner)
        try:
            return function(*map(self._resolve, step.arguments), **self._resolve({**step.options}))
        except Error as error:
            tagged = StepError(error.cause, *error.remedies)
            tagged.role = step.role
            raise tagged from error

    def _resolve(self, value: Any) -> Any:
        match value:
            case Result():
                return self._cache[value.name].value
            case InputFile():
                return value.path
            case dict():
                return {key: self._resolve(each) for key, each in value.items()}
        return value


def _format_literal(value: Any) -> str:
    if isinstance(value, str):
        return "\n".join(map(repr, value.splitlines(keepends=True) or [""]))
    return pprint.pformat(value, width=_LINE_WIDTH - 20, compact=True, sort_dicts=False)


@contextmanager
def _capture_warnings(role: str) -> Iterator[list[Message]]:
    messages: list[Message] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)  # shown from `record.problems`
        yield messages
    for each in caught:
        message = Message.from_exception(each.message)
        # The pages ask for the id column before any step runs, so the user has answered this.
        if not any(remedy.parameter == "person" for remedy in message.remedies):
            messages.append(Message(message.cause, message.remedies, role))
