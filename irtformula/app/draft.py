"""The next fit, as far as the present uploads and choices define it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from irtformula.app import data_choices, data_tasks, model_choices, reading_choices
from irtformula.app.data_choices import AnswerOrder
from irtformula.app.data_tasks import ModelSummary, ResponseSummary, TableSummary
from irtformula.app.form import Form
from irtformula.app.outcomes import Outcome, TaskCache, capture_outcome, require_value
from irtformula.app.specification import (
    RESPONSES,
    DataSpecification,
    FitSpecification,
    TableSpecification,
)
from irtformula.app.steps import Message
from irtformula.app.uploads import Upload
from irtformula.errors import DataError

SIDE_ROLES = ("key", "person_data", "item_data")


class Draft:
    """A snapshot. Each property requests the tasks that it needs, and never waits for them.

    The stages also give `form` the options and guesses of their fields.
    """

    def __init__(
        self, form: Form, uploads: Mapping[str, Upload], directory: Path, tasks: TaskCache
    ) -> None:
        self.form, self.uploads = form, uploads
        self._directory, self._tasks = directory, tasks

    def specify_table(self, role: str) -> TableSpecification:
        options = reading_choices.build_read_options(self.form, role)
        return TableSpecification(self.uploads[role], options)

    def read_table(self, role: str) -> Outcome[TableSummary]:
        return capture_outcome(lambda: self._read_table(role))

    @cached_property
    def table(self) -> Outcome[TableSummary]:
        """The uploaded responses."""
        if RESPONSES not in self.uploads:
            return DataError("There are no data yet. Upload a file on the Data page.")
        if isinstance(table := self.read_table(RESPONSES), TableSummary):
            data_choices.offer_roles(self.form, table)
        return table

    @cached_property
    def answer_order(self) -> Outcome[AnswerOrder]:
        return capture_outcome(self._find_answer_order)

    @cached_property
    def data(self) -> Outcome[DataSpecification]:
        return capture_outcome(self._specify_data)

    @cached_property
    def responses(self) -> Outcome[ResponseSummary]:
        return capture_outcome(self._summarize_responses)

    @cached_property
    def covariates(self) -> Outcome[list[str]]:
        """The columns that a model may use, besides person, item and response."""
        return capture_outcome(self._list_covariates)

    @cached_property
    def picked_formula(self) -> Outcome[str]:
        def build_formula() -> str:
            require_value(self.covariates)
            return model_choices.build_picked_formula(self.form, require_value(self.data))

        return capture_outcome(build_formula)

    @cached_property
    def specification(self) -> Outcome[FitSpecification]:
        return capture_outcome(self._specify_fit)

    @cached_property
    def model(self) -> Outcome[ModelSummary]:
        def check_model() -> Outcome[ModelSummary]:
            steps = require_value(self.specification).build_model_steps(self._directory)
            return self._tasks.request("model", data_tasks.check_model, steps)

        return capture_outcome(check_model)

    def list_data_warnings(self) -> list[Message]:
        """Return the warnings of reading and composing, as far as those have finished."""
        roles = self.data.tables if isinstance(self.data, DataSpecification) else ()
        summaries = [*map(self.read_table, roles), self.responses]
        return [
            message
            for summary in summaries
            if isinstance(summary, TableSummary | ResponseSummary)
            for message in summary.preview.warnings
        ]

    def _read_table(self, role: str) -> Outcome[TableSummary]:
        path = self.uploads[role].get_path(self._directory)
        reading_choices.hide_inapplicable_fields(self.form, role, path)
        step = self.specify_table(role).build_step(role, self._directory)
        table = self._tasks.request(role, data_tasks.read_table, step)
        if isinstance(table, TableSummary):
            self.form.offer(f"{role}.missing", table.possible_codes)
            for parameter in ("text", "labels"):
                self.form.offer(f"{role}.{parameter}", table.preview.columns)
        return table

    def _find_answer_order(self) -> AnswerOrder:
        columns = data_choices.select_answer_columns(self.form, require_value(self.table))
        step = self.specify_table(RESPONSES).build_step(RESPONSES, self._directory)
        counts = require_value(
            self._tasks.request("answers", data_tasks.count_answers, step, columns)
        )
        data_choices.offer_answers(self.form, counts)
        return data_choices.find_answer_order(self.form, counts)

    def _specify_data(self) -> DataSpecification:
        main = require_value(self.table)
        # A long table holds its covariates and scores itself.
        side_roles = SIDE_ROLES if self.form.get("layout") == "wide" else ()
        roles = [RESPONSES, *(role for role in side_roles if role in self.uploads)]
        summaries = {role: require_value(self.read_table(role)) for role in roles}
        tables = {role: self.specify_table(role) for role in roles}
        return data_choices.build_data_specification(self.form, tables, summaries, main)

    def _summarize_responses(self) -> Outcome[ResponseSummary]:
        data = require_value(self.data)
        steps = data.build_steps(self._directory)
        return self._tasks.request("long", data_tasks.summarize_responses, steps, data.roles)

    def _list_wide_covariates(self) -> list[str]:
        data = require_value(self.data)
        used = {*(data.items or ()), data.person, data.item, data.response}
        return [name for name in require_value(self.table).preview.columns if name not in used]

    def _list_covariates(self) -> list[str]:
        responses, roles = require_value(self.responses), require_value(self.data).roles
        names = dict.fromkeys([*self._list_wide_covariates(), *responses.preview.columns])
        covariates = [name for name in names if name not in roles.values()]
        model_choices.offer_models(self.form, covariates, responses.counts["response"])
        return covariates

    def _specify_fit(self) -> FitSpecification:
        require_value(self.covariates)
        data = require_value(self.data)
        return model_choices.build_fit_specification(self.form, data, self._list_wide_covariates())
