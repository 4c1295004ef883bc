"""The selected fit's views, scores, exports and script, for the present choices."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import irtformula
from irtformula.app import fit_tasks, views
from irtformula.app.analysis import Analysis
from irtformula.app.draft import Draft
from irtformula.app.exports import Export, ExportJob
from irtformula.app.fit_tasks import ViewResult
from irtformula.app.outcomes import Outcome, capture_outcome, require_value
from irtformula.app.runs import Run
from irtformula.app.score_choices import build_score_request
from irtformula.app.script import format_script
from irtformula.app.specification import RESPONSES, compute_digest
from irtformula.app.steps import OutputFile, Result, Step
from irtformula.app.views import VIEWS, ViewRequest
from irtformula.errors import ResultError

_VIEWS_WITHOUT_RESPONSES = (
    "items",
    "summary",
    "curves",
    "information",
    "reliability",
    "wright_map",
)


class Results:
    """A snapshot, like `Draft`, whose form it shares."""

    def __init__(self, analysis: Analysis, draft: Draft, run: Run) -> None:
        assert run.summary
        self.analysis, self.draft, self.run, self.summary = analysis, draft, run, run.summary
        self._form = draft.form
        self._offer_fields()

    @property
    def view_name(self) -> str:
        return self._form.get_available("view")

    @property
    def has_row_numbers(self) -> bool:
        specification = self.run.request.specification
        return bool(specification and specification.data.has_row_numbers)

    @cached_property
    def comparable_runs(self) -> list[Run]:
        """The fits of the same responses by the same method, this one included."""
        key = (self.summary.kind, self.summary.response_digest)
        return [
            run
            for run in self.analysis.finished_runs
            if run is self.run
            or (run.summary and key[1] and (run.summary.kind, run.summary.response_digest) == key)
        ]

    @cached_property
    def view(self) -> Outcome[ViewResult]:
        return capture_outcome(lambda: self._compute(self._build_view_request()))

    @cached_property
    def scores(self) -> Outcome[ViewResult]:
        directory = self.analysis.directory
        return capture_outcome(lambda: self._compute(build_score_request(self.draft, directory)))

    @cached_property
    def report(self) -> Export:
        runs = self.comparable_runs if self._form.get("report_comparison") else [self.run]
        fits, numbers = self._name_fits(runs)
        if not numbers:
            fits = {self.run.model_name: Result("fit")}
        options: dict[str, Any] = {
            "data_name": ", ".join(dict.fromkeys(run.request.source_name for run in runs))
        }
        if title := self._form.get("report_title").strip():
            options["title"] = title
        if self._form.get("report_persons") and self.summary.kind != "bank":
            options["persons"] = True
        if self._form.get("report_full"):
            options["full"] = True
        digest = compute_digest([irtformula.__version__, list(fits), options])
        path = self.run.directory / f"report-{digest}.html"
        step = Step("report", "irt.report", (fits, OutputFile("report.html", path)), options)
        return Export("report", self.run.number, path, (step,), numbers)

    @cached_property
    def bank(self) -> Export:
        options = {"include_key": True} if self._has_key and self._form.get("bank_key") else {}
        path = self.run.directory / ("bank-with-key.nc" if options else "bank.nc")
        steps = (
            Step("bank", "irt.item_bank", (Result("fit"),), options),
            Step("saved_bank", "bank.save", (OutputFile("bank.nc", path),)),
        )
        return Export("item bank", self.run.number, path, steps)

    def start_export(self, export: Export) -> None:
        running = self.analysis.export_jobs.get(export.path)
        if running and not running.job.future.done():
            return
        steps = [*self._build_load_steps(export.other_fit_numbers), *export.steps]
        job = self.analysis.pool.start_job(fit_tasks.write_export, steps)
        job.future.add_done_callback(lambda _: self.analysis.notify_listeners())
        self.analysis.export_jobs[export.path] = ExportJob(export, job)

    def format_script(self) -> str:
        """Return the script for the fit, its basic tables, every opened view and the report."""
        requests = {
            name: replace(self._label_persons(views.build_request(name, {})), plot_step=None)
            for name in self.summary.basic_views
        }
        numbers = self.report.other_fit_numbers
        for (number, name), result in self.analysis.view_tasks.list_outcomes().items():
            if number != self.run.number or not isinstance(result, ViewResult):
                continue
            # A comparison of other fits than the report's is left out.
            if result.request.other_fit_numbers in ((), numbers):
                requests[name] = result.request
        others = [self.analysis.runs[number].build_fit_steps(f"_{number}") for number in numbers]
        return format_script(
            self.run.build_fit_steps(), others, requests.values(), self.report.steps
        )

    @property
    def _has_key(self) -> bool:
        specification = self.run.request.specification
        return bool(specification and specification.data.has_key)

    def _offer_fields(self) -> None:
        form, options = self._form, self.summary.options
        names = _VIEWS_WITHOUT_RESPONSES if self.summary.kind == "bank" else VIEWS
        form.offer("view", {name: VIEWS[name].title for name in names}, "items")
        form.offer("items", options["items"])
        form.offer("effects", options["effects"], options["effects"][:1])
        form.offer("trait", options["trait"], next(iter(options["trait"]), None))
        # An id column that was chosen after the fit labels its rows, with no refit.
        columns, person = options.get("person_labels", []), self.analysis.choices.get("person")
        form.offer("person_labels", columns, [person] if person in columns else None)
        shown = {*VIEWS[self.view_name].fields}
        shown -= {"trait"} if not options["trait"] else set()
        shown -= {"by", "reloo"} if self.summary.kind == "estimate" else set()
        if self.has_row_numbers and self.view_name in views.PERSON_VIEWS:
            shown.add("person_labels")
        form.hidden |= set(views.VIEW_FIELDS) - shown
        form.hidden |= {"report_comparison"} if len(self.comparable_runs) < 2 else set()
        form.hidden |= set() if self._has_key else {"bank_key"}
        form.hidden |= {"report_persons", "report_full"} if self.summary.kind == "bank" else set()

    def _build_view_request(self) -> ViewRequest:
        name, form = self.view_name, self._form
        values = {x: form.get_available(x) for x in VIEWS[name].fields if x not in form.hidden}
        if name == "effects" and not values["effects"]:
            raise ResultError("Choose a predictor.")
        if name != "comparison":
            return self._label_persons(views.build_request(name, values))
        if len(self.comparable_runs) < 2:
            raise ResultError(
                "Fit another model to the same responses by the same method, and both are "
                "compared here."
            )
        return views.build_request(name, values, *self._name_fits(self.comparable_runs))

    def _label_persons(self, request: ViewRequest) -> ViewRequest:
        specification = self.run.request.specification
        if not (specification and self.has_row_numbers and request.name in views.PERSON_VIEWS):
            return request
        read_step = specification.data.tables[RESPONSES].build_step(
            RESPONSES, self.analysis.directory
        )
        columns = self._form.get_available("person_labels")
        steps = views.build_label_steps(request.name, read_step, self.summary.row_count, columns)
        return replace(request, table_steps=(*request.table_steps, *steps))

    def _name_fits(self, runs: list[Run]) -> tuple[dict[str, Result], tuple[int, ...]]:
        """Return the variable of each fit by its display name, and the other fits' numbers."""
        fits = {x.name: Result("fit" if x is self.run else f"fit_{x.number}") for x in runs}
        return fits, tuple(run.number for run in runs if run is not self.run)

    def _build_load_steps(self, other_numbers: tuple[int, ...]) -> list[Step]:
        runs = self.analysis.runs
        others = [runs[number].build_load_step(f"_{number}") for number in other_numbers]
        return [*others, self.run.build_load_step()]

    def _compute(self, request: ViewRequest) -> ViewResult:
        load_steps = self._build_load_steps(request.other_fit_numbers)
        key = (self.run.number, request.name)
        tasks = self.analysis.view_tasks
        return require_value(tasks.request(key, fit_tasks.compute_view, load_steps, request))
