"""The third page: tables, plots and downloads of the selected fit."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from irtformula.app import components, fit_panels
from irtformula.app.exports import Export
from irtformula.app.fit_tasks import PIXEL_DENSITY, ViewResult
from irtformula.app.messages import render_error, render_warnings
from irtformula.app.outcomes import Outcome, get_outcome
from irtformula.app.results import Results
from irtformula.app.screen import Page, Screen
from irtformula.app.views import BASIC_VIEWS, VIEW_FIELDS, VIEWS
from irtformula.app.worker import StoppedError
from irtformula.errors import Error, listing


def _render_layout() -> Tag:
    sidebar = [
        components.render_if(
            "has_fit",
            components.render_field("view", show_label=False),
            tags.h3("Report"),
            components.render_fields(
                "report_title", "report_persons", "report_full", "report_comparison"
            ),
            ui.output_ui("downloads"),
            components.render_field("bank_key"),
        ),
        ui.input_file("saved_fit_file", "Open a saved fit or bank", accept=".nc", placeholder=""),
    ]
    options = tags.div(components.render_fields(*VIEW_FIELDS), class_="options")
    main = [
        *map(ui.output_ui, ("unfinished", "progress", "exports", "fits", "stale", "verdict")),
        components.render_if(
            "has_fit",
            tags.div(ui.output_ui("heading"), options, class_="heading"),
            ui.output_ui("shown"),
        ),
    ]
    return components.render_sidebar_layout(sidebar, main)


def render_view(results: Results, outcome: Outcome[ViewResult], prefix: str = "") -> TagChild:
    """Render a table and its plot. `prefix` selects the fields that remedies refer to."""
    if outcome is None:
        return components.render_spinner(
            "Computing", components.render_button("Stop", "stop_view", id="stop_view")
        )
    if isinstance(outcome, StoppedError):
        return tags.p("Stopped. ", components.render_button("Compute it again", "retry_tasks"))
    if isinstance(outcome, Error):
        return render_error(outcome, prefix)
    name, table = outcome.request.name, outcome.table
    path = (results.analysis.directory.name, "view", results.run.number)
    blocks = []
    if outcome.png_path:
        url = components.build_download_url(*path, name, outcome.png_path.name)
        # The browser takes the plot's size on the page from its density.
        image = tags.img(srcset=f"{url} {PIXEL_DENSITY}x", alt=VIEWS[name].caption)
        link = components.render_download(
            "Plot (.png)", *path, name, outcome.png_path.name, id="png_file"
        )
        blocks.append(tags.div(image, tags.div(link, class_="bar"), class_="plot"))
    if table and outcome.csv_path:
        is_whole = len(table.frame) == table.row_count
        note = f"{len(table.frame):,} of {table.row_count:,} rows. The file has all."
        link = components.render_download(
            "Table (.csv)", *path, name, outcome.csv_path.name, class_="btn btn-sm secondary csv"
        )
        numbers = tags.div(
            components.render_table(
                table.frame, is_sortable=is_whole, marked_count=table.flagged_count
            ),
            tags.div(
                link,
                components.render_hint("Click a heading to sort." if is_whole else note),
                class_="bar",
            ),
            components.render_hint(table.legend),
            class_="numbers",
        )
        blocks.insert(0 if name in BASIC_VIEWS or table.headline else 1, numbers)
    return TagList(
        tags.p(tags.strong(table.headline), class_="headline")
        if table and table.headline
        else None,
        render_warnings(outcome.warnings, prefix),
        tags.div(blocks, class_="view"),
    )


def _render_heading(screen: Screen) -> TagChild:
    if (results := screen.results) is None:
        return None
    view = VIEWS[results.view_name]
    scale = results.summary.scale if view.uses_theta else ""
    return TagList(tags.h2(view.title), components.render_hint(f"{view.caption} {scale}"))


def _render_selected_view(screen: Screen) -> TagChild:
    if (results := screen.results) is None:
        return None
    notes = _list_comparison_notes(results) if results.view_name == "comparison" else []
    return [render_warnings(notes), render_view(results, results.view)]


def _list_comparison_notes(results: Results) -> list[str]:
    compared, notes = results.comparable_runs, []
    unconverged = [run.name for run in compared if run.summary and run.summary.problems]
    if unconverged and len(compared) > 1:
        notes.append(f"{listing(unconverged)} did not converge, so the ranking may be wrong.")
    if others := [run.name for run in results.analysis.finished_runs if run not in compared]:
        notes.append(
            f"Not compared: {listing(others)}, for another method of estimation or other persons, "
            "items or responses. A model leaves out the persons who lack one of its covariates."
        )
    return notes


def _render_downloads(screen: Screen) -> TagChild:
    if (results := screen.results) is None:
        return None
    identifier, number = screen.analysis.directory.name, results.run.number
    return tags.div(
        _render_export_control(screen, results.report, "report"),
        tags.h3("Download"),
        components.render_download("Fit (.nc)", identifier, "fit", number, id="fit_file"),
        components.render_download("Python script", identifier, "script", number, id="script_file"),
        _render_export_control(screen, results.bank, "bank")
        if results.summary.kind != "bank"
        else None,
        class_="downloads",
    )


def _render_export_control(screen: Screen, export: Export, kind: str) -> Tag:
    job = screen.analysis.export_jobs.get(export.path)
    if job and not job.job.future.done():
        return components.render_spinner(f"Making the {export.noun}")
    if export.path.exists():
        return _render_export_link(screen, export, id=f"{kind}_file")
    return components.render_button(
        f"Make the {export.noun}", "start_export", kind, id=f"make_{kind}"
    )


def _render_export_link(screen: Screen, export: Export, **attributes: str) -> Tag:
    label = f"Download the {export.noun} ({export.path.suffix})"
    path = (screen.analysis.directory.name, "export", export.fit_number, export.path.name)
    return components.render_download(label, *path, class_="btn btn-sm btn-primary", **attributes)


def _render_export_jobs(screen: Screen) -> TagChild:
    """List the exports of all fits, so that none disappears when another fit is selected."""
    results, blocks = screen.results, []
    in_sidebar = (results.report.path, results.bank.path) if results else ()
    for path, each in screen.analysis.export_jobs.items():
        subject = f"{each.export.noun} of Fit {each.export.fit_number}"
        key = (each.export.fit_number, path.name)
        dismiss = components.render_button("Dismiss", "dismiss_export", *key, class_="link end")
        if (outcome := get_outcome(each.job.future)) is None:
            stop = components.render_button("Stop", "stop_export", *key)
            blocks.append(components.render_spinner(f"Making the {subject}", stop))
        elif isinstance(outcome, StoppedError):
            blocks.append(tags.div(f"The {subject} was stopped.", dismiss, class_="bar"))
        elif isinstance(outcome, Error):
            header = tags.div(f"The {subject} could not be made.", dismiss, class_="bar")
            blocks.append(tags.div(header, render_error(outcome)))
        elif path not in in_sidebar:
            link = _render_export_link(screen, each.export)
            blocks.append(tags.div(f"The {subject} is ready.", link, dismiss, class_="bar"))
    return tags.div(blocks, class_="panel") if blocks else None


PAGE = Page(
    _render_layout,
    {
        "unfinished": fit_panels.render_unfinished_fits,
        "progress": fit_panels.render_progress,
        "exports": _render_export_jobs,
        "fits": fit_panels.render_fit_buttons,
        "verdict": fit_panels.render_verdict,
        "heading": _render_heading,
        "shown": _render_selected_view,
        "downloads": _render_downloads,
        "stale": fit_panels.render_stale_notice,
    },
)
