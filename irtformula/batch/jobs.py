"""One fit of a batch: what is asked, where it is kept, and what came of it."""

import re
import time
from collections import Counter
from collections.abc import Generator, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from irtformula.errors import Error, SamplingError
from irtformula.fitting.settings import Resources, Settings
from irtformula.model import Model
from irtformula.result import Fit
from irtformula.runner.cache import digest

_UNSAFE = re.compile(r"[^\w .,+=@()-]|^[. -]")
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_STEM = 150


@dataclass(frozen=True)
class Job:
    model: Model
    settings: Settings
    path: Path | None = None
    refit: bool = False


@dataclass(frozen=True)
class Outcome:
    result: Fit | Error
    seconds: float = float("nan")
    reused: bool = False
    unsaved: Error | None = None
    """Why a finished fit could not be written to its file."""


Ending = Generator[tuple[Hashable, Outcome]]
"""Jobs by name as they end. Closing it stops the rest."""


def run_job(job: Job, cores: int) -> Outcome:
    """What a worker does. A failure is a result, so that it stops no other fit."""
    start = time.monotonic()
    result: Fit | Error
    try:
        result = job.model.sample(job.settings, Resources(cores, False), job.path, job.refit)
    except Exception as error:
        result = as_error(error, "The fit failed")
    return Outcome(result, time.monotonic() - start)


def as_error(error: BaseException, context: str) -> Error:
    if isinstance(error, Error):
        return error
    wrapped = SamplingError(f"{context} ({type(error).__name__}: {error}).")
    wrapped.__cause__ = error
    return wrapped


def file_names(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """A file for each name, valid and distinct on every file system."""
    stems = {name: _UNSAFE.sub(lambda x: _escaped(x[0]), str(name)) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    for name, stem in stems.items():
        is_usable = 0 < len(stem.encode()) <= _LONGEST_STEM and not _DEVICES.match(stem)
        if not is_usable or uses[stem.casefold()] > 1:
            stems[name] = f"{digest(repr(name))[:8]}~{stem[:30]}"
    return {name: f"{stem}.nc" for name, stem in stems.items()}


def _escaped(character: str) -> str:
    return f"%{ord(character):02X}" if character.isascii() else quote(character)
