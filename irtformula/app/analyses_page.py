"""The list of stored analyses."""

from datetime import datetime

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from irtformula.app import components
from irtformula.app.analysis import Analysis
from irtformula.app.screen import Page, Screen
from irtformula.app.storage import ANALYSIS_FILE
from irtformula.errors import Error


def _render_layout() -> Tag:
    new = components.render_button(
        "New analysis", "create_analysis", class_="btn btn-primary", id="new"
    )
    return components.render_sidebar_layout(
        [new, tags.hr(), components.render_field("name")], [ui.output_ui("analyses")]
    )


def _render_list(screen: Screen) -> TagChild:
    rows = [_render_row(screen, *each) for each in screen.catalog.list_analyses().items()]
    headings = map(tags.th, ("Analysis", "Fits", "Last used", "Subdirectory", ""))
    table = tags.table(tags.thead(tags.tr(*headings)), tags.tbody(rows), class_="table table-sm")
    return TagList(
        tags.h2("Analyses"),
        components.render_hint(
            "Each holds its uploads, choices and fits until you delete it. They are stored in ",
            tags.code(str(screen.catalog.store.directory)),
            ", which only your account can read.",
        ),
        table if rows else tags.p("There is none yet. An analysis begins with its first upload."),
    )


def _render_row(screen: Screen, identifier: str, analysis: Analysis | Error) -> Tag:
    path = screen.catalog.store.directory / identifier / ANALYSIS_FILE
    last_used = f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
    name: TagChild
    if isinstance(analysis, Error):
        name, fits, question = analysis.cause, "", "Delete this damaged analysis?"
    else:
        link = components.render_button(analysis.name, "open_analysis", identifier, class_="link")
        name = TagList(link, " (open)" * (analysis is screen.analysis))
        running_count = sum(run.status == "running" for run in analysis.runs.values())
        fits = f"{len(analysis.finished_runs)}" + f", {running_count} running" * bool(running_count)
        question = f"Delete '{analysis.name}' with its uploads and fits? This cannot be undone."
    delete = components.render_button(
        "Delete", "delete_analysis", identifier, data_confirm=question
    )
    return tags.tr(*map(tags.td, (name, fits, last_used, tags.code(identifier), delete)))


PAGE = Page(_render_layout, {"analyses": _render_list})
