"""The fourth page: scores of new responses under the selected fit or item bank."""

from functools import partial

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from irtformula.app import components, fit_panels, table_panels
from irtformula.app.data_tasks import TableSummary
from irtformula.app.results_page import render_view
from irtformula.app.score_choices import NEW_PERSON_DATA, NEW_RESPONSES
from irtformula.app.screen import Page, Screen

_ROW_NUMBER_NOTE = " Without an id column, persons are numbered by row."
_ROLES = (NEW_RESPONSES, NEW_PERSON_DATA)
_FIELDS = ("person", "item", "response", "left_out", "coded", "by", "pool_occasions", "method")


def _render_layout() -> Tag:
    sidebar = [
        components.render_upload_field(
            NEW_RESPONSES, "New responses, or a saved fit", accepts_fits=True
        ),
        components.render_if(
            f"has_{NEW_RESPONSES}",
            components.render_fields(*(f"score.{name}" for name in _FIELDS)),
            components.render_section(
                "Covariates from another file",
                components.render_upload_field(NEW_PERSON_DATA, "A row per person"),
            ),
        ),
    ]
    panels = ("score_unfinished", "score_fits", "score_verdict", "scores", "new_tables")
    return components.render_sidebar_layout(sidebar, map(ui.output_ui, panels))


def _render_scores(screen: Screen) -> TagChild:
    if (results := screen.results) is None:
        return None
    if NEW_RESPONSES not in screen.analysis.uploads:
        return components.render_hint(
            "Upload new responses to any of this fit's items, wide or long. They are coded as the "
            "fitted ones were, and scored without a refit."
        )
    if not isinstance(screen.draft.read_table(NEW_RESPONSES), TableSummary):
        return None
    outcome = results.scores
    note = "" if screen.form.get_available("score.person") else _ROW_NUMBER_NOTE
    return TagList(
        tags.h2("Scores"),
        components.render_hint(results.summary.scale, note),
        render_view(results, outcome, "score."),
    )


def _render_tables(screen: Screen) -> TagChild:
    return [table_panels.render_uploaded_table(role, screen) for role in _ROLES]


PAGE = Page(
    _render_layout,
    {
        "score_unfinished": fit_panels.render_unfinished_fits,
        "score_fits": fit_panels.render_fit_buttons,
        "score_verdict": fit_panels.render_verdict,
        "scores": _render_scores,
        "new_tables": _render_tables,
        **{f"{role}_upload": partial(table_panels.render_upload_name, role) for role in _ROLES},
    },
)
