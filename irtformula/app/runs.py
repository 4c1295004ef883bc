"""One fit of an analysis: its stored request, its files, and the job that computes it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from irtformula.app import fit_tasks
from irtformula.app.fit_tasks import FitSummary
from irtformula.app.outcomes import get_outcome
from irtformula.app.specification import MAXIMUM_LIKELIHOOD, FitSpecification
from irtformula.app.steps import InputFile, Step
from irtformula.app.storage import delete_directory, read_json, write_json
from irtformula.app.uploads import Upload
from irtformula.app.worker import Job, WorkerPool
from irtformula.errors import Error
from irtformula.runner.progress import Progress

REQUEST_FILE = "request.json"


@dataclass(frozen=True)
class FitRequest:
    """Exactly one of `specification` and `saved_fit` is set."""

    specification: FitSpecification | None = None
    saved_fit: Upload | None = None
    title: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    """The explicit choices that gave `specification`."""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> FitRequest:
        specification, saved_fit = content["specification"], content["saved_fit"]
        return cls(
            specification and FitSpecification.from_json(specification),
            saved_fit and Upload(**saved_fit),
            content["title"],
            content["choices"],
        )

    @property
    def uploads(self) -> list[Upload]:
        """The first is the table of responses, or the saved fit."""
        tables = self.specification.data.tables.values() if self.specification else ()
        return [self.saved_fit] if self.saved_fit else [table.upload for table in tables]

    @property
    def source_name(self) -> str:
        return self.uploads[0].name


class Run:
    """Everything that it gives comes from its own request, whatever the pages now hold."""

    def __init__(self, analysis_directory: Path, number: int, request: FitRequest) -> None:
        self.number, self.request = number, request
        self.directory = analysis_directory / "fits" / str(number)
        self.stages: tuple[Progress, ...] = ()
        self._analysis_directory = analysis_directory
        self._summary_path = self.directory / "summary.json"
        self._stored_summary: FitSummary | None = None
        self._job: Job | None = None

    @classmethod
    def load(cls, analysis_directory: Path, number: int) -> Run:
        with read_json(analysis_directory / "fits" / str(number) / REQUEST_FILE) as content:
            run = cls(analysis_directory, number, FitRequest.from_json(content))
        if run._summary_path.exists():
            with read_json(run._summary_path) as content:
                run._stored_summary = FitSummary(**content)
        return run

    @property
    def fit_path(self) -> Path:
        saved_fit = self.request.saved_fit
        return (
            saved_fit.get_path(self._analysis_directory) if saved_fit else self.directory / "fit.nc"
        )

    @property
    def summary(self) -> FitSummary | None:
        outcome = get_outcome(self._job.future) if self._job else self._stored_summary
        return outcome if isinstance(outcome, FitSummary) else None

    @property
    def error(self) -> Error | None:
        outcome = self._job and get_outcome(self._job.future)
        return outcome if isinstance(outcome, Error) else None

    @property
    def status(self) -> Literal["running", "finished", "failed", "interrupted"]:
        if self._job and not self._job.future.done():
            return "running"
        return "finished" if self.summary else "failed" if self._job else "interrupted"

    @property
    def model_name(self) -> str:
        summary, specification = self.summary, self.request.specification
        name = self.request.title or (summary.model_name if summary else "")
        if specification is None:
            return name or "Saved fit"
        name = name or "Typed formula"
        return f"{name}, by ML" if specification.method == MAXIMUM_LIKELIHOOD else name

    @property
    def name(self) -> str:
        return f"Fit {self.number}: {self.model_name}"

    def start(self, pool: WorkerPool, notify: Callable[[], None]) -> None:
        """Start or resume the fit. `notify` is called from another thread at each change."""

        def record_progress(progress: Progress) -> None:
            is_same_stage = self.stages[-1].label == progress.label
            self.stages = (*self.stages[: -1 if is_same_stage else None], progress)
            notify()

        write_json(self.directory / REQUEST_FILE, asdict(self.request))
        self.stages = (Progress("Preparing the data and the model."),)
        arguments = (self.build_fit_steps(), self.fit_path, self._summary_path)
        self._job = pool.start_job(fit_tasks.run_fit, *arguments, listener=record_progress)
        self._job.future.add_done_callback(lambda _: notify())

    def delete(self) -> None:
        """Kill the job, and delete the fit's files."""
        if self._job:
            self._job.stop()
        delete_directory(self.directory)

    def build_fit_steps(self, suffix: str = "") -> list[Step]:
        """Return the steps that make `fit{suffix}` from the uploads."""
        if specification := self.request.specification:
            return specification.build_fit_steps(self._analysis_directory, self.fit_path, suffix)
        return [self.build_load_step(suffix)]

    def build_load_step(self, suffix: str = "") -> Step:
        name = self.request.saved_fit.name if self.request.saved_fit else self.fit_path.name
        return Step(f"fit{suffix}", "irt.load", (InputFile(name, self.fit_path),))
