"""Files that take a job to make: reports and item banks. They are kept beside their fit."""

from dataclasses import dataclass
from pathlib import Path

from irtformula.app.steps import Step
from irtformula.app.worker import Job


@dataclass(frozen=True)
class Export:
    noun: str
    fit_number: int
    path: Path
    """It depends on the options, so an existing file is the result of these steps."""
    steps: tuple[Step, ...]
    """They follow the steps that give `fit` and each `fit_N`."""
    other_fit_numbers: tuple[int, ...] = ()


@dataclass(frozen=True)
class ExportJob:
    export: Export
    job: Job
