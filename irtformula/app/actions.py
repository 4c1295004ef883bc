"""What the user can do. Each public method of `Actions` is called by name from the browser."""

import tempfile
from pathlib import Path
from typing import Any

from irtformula import datasets
from irtformula.app.analysis import Analysis
from irtformula.app.catalog import Catalog
from irtformula.app.fields import FIELDS
from irtformula.app.form import parse_list
from irtformula.app.screen import Screen
from irtformula.app.specification import RESPONSES
from irtformula.errors import Error
from irtformula.files import write_csv


class Actions:
    """The actions of one tab on its current `analysis`."""

    def __init__(self, catalog: Catalog, analysis: Analysis) -> None:
        self._catalog, self.analysis = catalog, analysis

    def set_field(self, name: str, value: Any) -> None:
        values = {name: value}
        # Typing starts from the picked model.
        if (name, value) == ("mode", "type") and not self.analysis.choices.get("formula"):
            formula = self.analysis.evaluate_draft().picked_formula
            values |= {"formula": formula} if isinstance(formula, str) else {}
        self.analysis.set_choices(values)

    def add_value(self, name: str, *values: str) -> None:
        self.set_field(name, list(dict.fromkeys([*self._get_list(name), *values])))

    def add_typed_values(self, name: str, text: str) -> None:
        self.add_value(name, *filter(None, parse_list(text)))

    def remove_value(self, name: str, value: str) -> None:
        self.set_field(name, [each for each in self._get_list(name) if each != value])

    def move_value_up(self, name: str, value: str) -> None:
        values = self._get_list(name)
        if value in values[1:]:
            index = values.index(value)
            values[index - 1 : index + 1] = value, values[index - 1]
            self.set_field(name, values)

    def apply_remedy(self, name: str, value: Any, is_complete: bool) -> None:
        """Unless `is_complete`, a list may lack what the user declared before its step ran."""
        if value and name == "reverse":
            # The model sees the responses after reversal, so an item named again is restored.
            present = self._get_list(name)
            self.set_field(name, [x for x in [*present, *value] if (x in present) != (x in value)])
        elif value and not is_complete and FIELDS[name].kind == "list":
            self.add_value(name, *value)
        else:
            self.set_field(name, value)

    def clear_stale_choices(self) -> None:
        draft = self.analysis.evaluate_draft()
        if isinstance(draft.specification, Error):
            self.analysis.set_choices(
                {
                    name: draft.form.get_available(name) if FIELDS[name].kind == "list" else None
                    for name in draft.form.stale
                }
            )

    def edit_formula(self, formula: str) -> None:
        self.analysis.set_choices({"formula": formula, "mode": "type"})

    def load_example(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            write_csv(path := Path(directory) / "lsat.csv", datasets.lsat())
            self.analysis.add_upload(RESPONSES, path.name, path)

    def remove_upload(self, role: str) -> None:
        self.analysis.remove_upload(role)

    def request_fit(self) -> None:
        self.analysis.request_fit()

    def select_fit(self, number: int) -> None:
        self.analysis.select_run(int(number))

    def resume_fit(self, number: int) -> None:
        self.analysis.resume_run(number)

    def delete_fit(self, number: int) -> None:
        self.analysis.delete_run(number)

    def restore_choices(self, number: int) -> None:
        self.analysis.restore_choices(number)

    def stop_view(self) -> None:
        self.analysis.pool.viewing.stop()

    def retry_tasks(self) -> None:
        self.analysis.retry_failed_tasks()

    def start_export(self, kind: str) -> None:
        if results := Screen(self._catalog, self.analysis).results:
            results.start_export(results.report if kind == "report" else results.bank)

    def stop_export(self, number: int, file_name: str) -> None:
        if path := self._find_export(number, file_name):
            self.analysis.export_jobs[path].job.stop()

    def dismiss_export(self, number: int, file_name: str) -> None:
        if path := self._find_export(number, file_name):
            del self.analysis.export_jobs[path]

    def create_analysis(self) -> None:
        self.analysis = self._catalog.create_analysis()

    def open_analysis(self, identifier: str) -> None:
        self.analysis = self._catalog.open_analysis(identifier)
        self.set_field("page", "results" if self.analysis.runs else "data")

    def delete_analysis(self, identifier: str) -> None:
        self._catalog.delete_analysis(identifier)

    def _find_export(self, number: int, file_name: str) -> Path | None:
        paths = self.analysis.export_jobs
        return next((x for x in paths if (x.parent.name, x.name) == (str(number), file_name)), None)

    def _get_list(self, name: str) -> list[str]:
        """Return the list as the user sees it, which may be a guess."""
        if name in self.analysis.choices:
            return list(self.analysis.choices[name])
        screen = Screen(self._catalog, self.analysis)
        _ = screen.draft.data, screen.results  # these stages make the guesses of lists
        return list(screen.form.get_available(name))
