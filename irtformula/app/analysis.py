"""One analysis: its uploads, choices and fits. Every change is on disk before it is shown."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from irtformula.app import model_choices
from irtformula.app.draft import SIDE_ROLES, Draft
from irtformula.app.exports import ExportJob
from irtformula.app.fields import SPECIFICATION_FIELDS, TABLE_ROLES
from irtformula.app.form import Form, validate_value
from irtformula.app.outcomes import TaskCache
from irtformula.app.runs import REQUEST_FILE, FitRequest, Run
from irtformula.app.specification import RESPONSES
from irtformula.app.storage import ANALYSIS_FILE, delete_directory, read_json, write_json
from irtformula.app.uploads import Upload, store_upload
from irtformula.app.worker import WorkerPool
from irtformula.errors import DataError, Error

SAVED_FIT_SUFFIX = ".nc"


class Analysis:
    """It belongs to the app and not to a tab, so its fits run on without a connection.

    Only `notify_listeners` may be called from another thread than the server's.
    """

    def __init__(self, directory: Path, pool: WorkerPool) -> None:
        self.directory, self.pool = directory, pool
        self.choices: dict[str, Any] = {}
        self.uploads: dict[str, Upload] = {}
        self.runs: dict[int, Run] = {}
        self.export_jobs: dict[Path, ExportJob] = {}
        self.errors: list[Error] = []
        """Of the last action, or of loading."""
        self.listeners: list[Callable[[], None]] = []
        self.view_tasks = TaskCache(pool.viewing, self.notify_listeners)
        self.is_fit_requested = self.is_deleted = False
        self._draft_tasks = TaskCache(pool.drafting, self.notify_listeners)
        self._selected_number = self._last_number = 0
        if (directory / ANALYSIS_FILE).exists():
            self._load()

    @property
    def name(self) -> str:
        sources = [upload.name for role, upload in self.uploads.items() if role == RESPONSES]
        sources += [run.request.source_name for run in self.runs.values()]
        return self.choices.get("name", "").strip() or next(iter(sources), "New analysis")

    @property
    def finished_runs(self) -> list[Run]:
        return [run for run in self.runs.values() if run.summary]

    @property
    def selected_run(self) -> Run | None:
        """The fit that was chosen or started last, or until that finishes the newest one."""
        finished = {run.number: run for run in self.finished_runs}
        return finished.get(self._selected_number) or next(reversed(finished.values()), None)

    def notify_listeners(self) -> None:
        for listener in list(self.listeners):
            listener()

    def evaluate_draft(self) -> Draft:
        return Draft(
            Form(dict(self.choices)), dict(self.uploads), self.directory, self._draft_tasks
        )

    def set_choices(self, values: Mapping[str, Any]) -> None:
        """A value of None removes the choice, so that the guess or default applies again."""
        for name, value in values.items():
            if value is None:
                self.choices.pop(name, None)
            else:
                validate_value(name, value)
                self.choices[name] = value
        self.save()

    def add_upload(self, role: str, name: str, source: Path) -> None:
        """Move `source` into the analysis. A saved fit is opened, and any other file is a table."""
        is_saved_fit = name.lower().endswith(SAVED_FIT_SUFFIX)
        if not is_saved_fit and role not in TABLE_ROLES:
            raise DataError(f"A saved fit or item bank ends in {SAVED_FIT_SUFFIX}; got '{name}'.")
        upload = store_upload(name, source, self.directory)
        if is_saved_fit:
            self._start_run(FitRequest(saved_fit=upload))
            if self.choices.get("page") != "score":
                self.choices["page"] = "results"
        else:
            self.uploads[role] = upload
        self.save()
        self._delete_unused_uploads()
        self.retry_failed_tasks()

    def remove_upload(self, role: str) -> None:
        self.uploads.pop(role, None)
        self.save()
        self._delete_unused_uploads()

    def request_fit(self) -> None:
        """Fit the present choices as soon as `start_requested_fit` finds them complete."""
        self.is_fit_requested = True
        self.set_choices({"page": "results"})
        self.start_requested_fit()

    def start_requested_fit(self) -> None:
        if not self.is_fit_requested or (draft := self.evaluate_draft()).specification is None:
            return
        self.is_fit_requested = False
        if isinstance(draft.specification, Error):
            self.errors = [draft.specification]
            return
        choices = {name: x for name, x in self.choices.items() if name in SPECIFICATION_FIELDS}
        title = model_choices.build_title(draft.form)
        self._start_run(FitRequest(draft.specification, None, title, choices))
        self.save()

    def select_run(self, number: int) -> None:
        self._selected_number = number
        self.save()

    def resume_run(self, number: int) -> None:
        if (run := self._get_run(number)).status in ("failed", "interrupted"):
            run.start(self.pool, self.notify_listeners)
        self.select_run(number)

    def delete_run(self, number: int) -> None:
        run = self._get_run(number)
        for path in [path for path in self.export_jobs if path.parent == run.directory]:
            self.export_jobs.pop(path).job.stop()
        run.delete()
        del self.runs[number]
        self.save()
        self._delete_unused_uploads()

    def restore_choices(self, number: int) -> None:
        """Return the Data and Model pages to the uploads and choices of a fit."""
        request = self._get_run(number).request
        if request.specification is None:
            return
        kept = {x: y for x, y in self.uploads.items() if x not in (RESPONSES, *SIDE_ROLES)}
        self.uploads = kept | {x: y.upload for x, y in request.specification.data.tables.items()}
        self.set_choices(dict.fromkeys(SPECIFICATION_FIELDS) | request.choices)

    def retry_failed_tasks(self) -> None:
        self._draft_tasks.discard_failures()
        self.view_tasks.discard_failures()

    def save(self) -> None:
        """An analysis without any upload leaves nothing on disk."""
        if self.directory.exists():
            content = {
                "choices": self.choices,
                "uploads": {role: asdict(upload) for role, upload in self.uploads.items()},
                "selected_fit": self._selected_number,
                "last_fit": self._last_number,
            }
            write_json(self.directory / ANALYSIS_FILE, content)

    def delete(self) -> None:
        for number in list(self.runs):
            self.delete_run(number)
        delete_directory(self.directory)
        self.is_deleted = True
        self.notify_listeners()

    def _delete_unused_uploads(self) -> None:
        """Keep the files of every field and every fit, and all files if a fit did not load."""
        if len(list(self.directory.glob(f"fits/*/{REQUEST_FILE}"))) > len(self.runs):
            return
        uploads = [*self.uploads.values()]
        uploads += [upload for run in self.runs.values() for upload in run.request.uploads]
        digests = {upload.digest for upload in uploads}
        for directory in self.directory.glob("uploads/*/"):
            if directory.name not in digests:
                delete_directory(directory)

    def _get_run(self, number: int) -> Run:
        if number not in self.runs:
            raise Error(f"Fit {number} has been deleted.")
        return self.runs[number]

    def _start_run(self, request: FitRequest) -> None:
        """Add a fit beside the others. A repeated request selects or resumes its fit."""
        source = (request.specification, request.saved_fit)
        for run in list(self.runs.values()):
            if (run.request.specification, run.request.saved_fit) == source:
                return self.resume_run(run.number)
        self._last_number += 1
        run = Run(self.directory, self._last_number, request)
        run.start(self.pool, self.notify_listeners)
        self.runs[run.number] = run
        self._selected_number = run.number
        # An earlier failure that left no chains and no fit holds no work.
        for other in [other for other in self.runs.values() if other is not run]:
            if other.status == "failed" and len(list(other.directory.iterdir())) == 1:
                self.delete_run(other.number)

    def _load(self) -> None:
        with read_json(self.directory / ANALYSIS_FILE) as content:
            self.choices = _filter_valid_choices(content["choices"].items())
            self.uploads = {
                role: Upload(**upload)
                for role, upload in content["uploads"].items()
                if role in TABLE_ROLES
            }
            self._selected_number, self._last_number = content["selected_fit"], content["last_fit"]
        names = [path.parent.name for path in self.directory.glob(f"fits/*/{REQUEST_FILE}")]
        for number in sorted(int(name) for name in names if name.isdecimal()):
            self._last_number = max(self._last_number, number)
            try:
                self.runs[number] = Run.load(self.directory, number)
            except Error as error:  # one damaged fit must not hide the others
                self.errors.append(error)


def _filter_valid_choices(choices: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    valid = {}
    for name, value in choices:
        with suppress(Error):
            validate_value(name, value)
            valid[name] = value
    return valid
