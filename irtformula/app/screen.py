"""What a tab shows at one moment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from htmltools import Tag, TagChild

from irtformula.app.analysis import Analysis
from irtformula.app.catalog import Catalog
from irtformula.app.results import Results
from irtformula.errors import Error


class Screen:
    """A snapshot of an analysis. Only what a visible panel reads is computed."""

    def __init__(self, catalog: Catalog, analysis: Analysis) -> None:
        self.catalog, self.analysis = catalog, analysis
        self.draft = analysis.evaluate_draft()
        self.form = self.draft.form

    @cached_property
    def results(self) -> Results | None:
        run = self.analysis.selected_run
        return Results(self.analysis, self.draft, run) if run else None

    def list_flags(self) -> list[str]:
        """Return the conditions of `render_if` that hold."""
        flags = [f"has_{role}" for role in self.analysis.uploads]
        flags += [f"{name}_{self.form.get(name)}" for name in ("page", "layout", "mode", "method")]
        # While a file is read again, the fields stay in place.
        if self.form.get("page") == "data" and not isinstance(self.draft.table, Error):
            flags.append("has_table")
        flags += ["has_pseudo_items"] * self.form.get("pseudo_items")
        return flags + ["has_fit"] * (self.analysis.selected_run is not None)


@dataclass(frozen=True)
class Page:
    render_layout: Callable[[], Tag]
    panels: dict[str, Callable[[Screen], TagChild]]
    """The function that renders each output, by its id."""
