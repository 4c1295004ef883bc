"""Our exceptions, one per stage, and our warnings."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Remedy:
    """An argument that resolves an error or a warning. Each interface words it in its own terms."""

    parameter: str
    """The name of the Python keyword argument."""
    value: Any
    purpose: str = ""
    """Completes the instruction without any syntax, as in "to leave that row out"."""

    def __str__(self) -> str:
        return f"Pass {self.parameter}={self.value!r} {self.purpose}".rstrip() + "."


class Diagnosis(Exception):
    """An error or a warning: its cause as text, and its remedies as data."""

    def __init__(self, cause: str = "", *remedies: Remedy) -> None:
        super().__init__(cause, *remedies)
        self.cause, self.remedies = cause, remedies

    def __str__(self) -> str:
        return self.format(map(str, self.remedies))

    def format(self, instructions: Iterable[str]) -> str:
        """The cause, followed by an interface's wording of the remedies."""
        # A cause of several lines may end in a caret line.
        return ("\n" if "\n" in self.cause else " ").join((self.cause, *instructions))


class Error(Diagnosis):
    """Root of every exception that irtformula raises."""


class FormulaError(Error):
    """The formula text cannot be read, or names something that does not exist."""


class DataError(Error):
    """The data do not suit the model, or a data file cannot be read."""


class PriorError(Error):
    """A prior is malformed or matches no parameter."""


class ModelError(Error):
    """The formula is well formed but describes a wrong or unusable model."""


class ToolchainError(Error):
    """CmdStan cannot be found, installed or made to compile."""


class SamplingError(Error):
    """The sampler cannot start or did not finish."""


class StorageError(Error):
    """A fit cannot be saved, loaded or reused."""


class ResultError(Error):
    """A fit cannot give what was asked of it."""


class ConvergenceWarning(Diagnosis, UserWarning):
    """The draws may not represent the posterior."""


class DataWarning(Diagnosis, UserWarning):
    """The model fits, but something in the data or the design deserves a look."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values and count the rest."""
    items = list(values)
    shown = ", ".join(f"'{item}'" for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: str, choices: Sequence[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the valid ones."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from {listing(choices, 12)}." if choices else ""
