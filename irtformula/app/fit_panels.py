"""Panels about the fits of an analysis: unfinished, finished and selected."""

from htmltools import Tag, TagChild, TagList, tags

from irtformula.app import components
from irtformula.app.messages import render_error, render_text, render_warnings
from irtformula.app.runs import Run
from irtformula.app.screen import Screen
from irtformula.app.specification import RESPONSES, FitSpecification
from irtformula.errors import Error

_VERDICTS = {
    "posterior": "The chains converged.",
    "estimate": "The estimation converged.",
    "bank": "This is an item bank: it holds items, and no persons or responses.",
}


def render_unfinished_fits(screen: Screen) -> TagChild:
    analysis = screen.analysis
    if analysis.is_fit_requested:
        return components.render_spinner("Preparing the responses")
    if not analysis.runs:
        return components.render_hint(
            "There is no fit yet. Choose data and a model and press Fit, or open a saved fit."
        )
    return [_render_unfinished_fit(run) for run in analysis.runs.values() if not run.summary]


def render_progress(screen: Screen) -> TagChild:
    """It holds no button, since one that is replaced several times a second would lose clicks."""
    runs = [run for run in screen.analysis.runs.values() if run.status == "running"]
    return [tags.div(_render_stages(run), class_="stages") for run in runs]


def render_fit_buttons(screen: Screen) -> TagChild:
    buttons = [
        components.render_button(
            run.name + " ⚠" * bool(run.summary and run.summary.problems),
            "select_fit",
            run.number,
            title=_describe_origin(run),
            data_fit=run.number,
            aria_pressed=str(run is screen.analysis.selected_run).lower(),
        )
        for run in screen.analysis.finished_runs
    ]
    if (run := screen.analysis.selected_run) is None:
        return None
    question = f"Delete {run.name} and its reports? This cannot be undone."
    delete = components.render_button(
        "Delete this fit", "delete_fit", run.number, class_="link end", data_confirm=question
    )
    return tags.div(buttons, delete, class_="bar fits")


def render_stale_notice(screen: Screen) -> TagChild:
    """Say that the Data and Model pages no longer describe any finished fit."""
    run, analysis = screen.analysis.selected_run, screen.analysis
    if run is None or run.request.specification is None:
        return None
    restore = components.render_button("Go back to its choices", "restore_choices", run.number)
    present = screen.draft.specification
    if isinstance(present, FitSpecification):
        if any(each.request.specification == present for each in analysis.runs.values()):
            is_current = present == run.request.specification
            return None if is_current else tags.div(restore, class_="bar restore")
        changes = " and ".join(run.request.specification.list_differences(present))
        text = f"You have since changed {changes}."
    elif isinstance(present, Error) and RESPONSES in analysis.uploads:
        text = "The present ones are incomplete or have an error."
    else:
        return None
    refit = components.render_button("Fit the present ones", "request_fit", id="refit")
    return components.render_alert(
        "warning stale",
        tags.span(tags.strong("These results are of earlier choices. "), text),
        tags.span(refit if isinstance(present, FitSpecification) else None, " ", restore),
    )


def render_verdict(screen: Screen) -> TagChild:
    if (results := screen.results) is None:
        return None
    summary = results.summary
    headline = "Do not rely on these results." if summary.problems else _VERDICTS[summary.kind]
    return TagList(
        components.render_alert(
            "danger" if summary.problems else "success",
            tags.strong(headline),
            [render_text(problem) for problem in summary.problems],
        ),
        render_warnings(summary.warnings),
        tags.details(
            tags.summary(_describe_origin(results.run)),
            tags.pre(summary.formula.strip(), class_="code"),
            class_="origin",
        ),
    )


def _describe_origin(run: Run) -> str:
    assert run.summary
    specification = run.request.specification
    settings = {} if specification is None else specification.settings
    details = [f"{name} {value}" for name, value in settings.items() if name != "engine"]
    details += filter(None, [run.summary.engine])
    text = f"{run.name}, of {run.request.source_name}: {run.summary.extent}"
    return f"{text} ({', '.join(details)})" if details else text


def _render_unfinished_fit(run: Run) -> Tag:
    title = tags.h2(f"{run.name}, of {run.request.source_name}")
    content: TagChild = None
    if run.status == "running":
        buttons = [components.render_button("Cancel", "delete_fit", run.number)]
    else:
        label = "Try again" if run.error else "Resume"
        buttons = [
            components.render_button(label, "resume_fit", run.number),
            components.render_button("Remove", "delete_fit", run.number),
        ]
        note = "The app ended before this fit did. Its finished chains are kept."
        content = render_error(run.error) if run.error else tags.p(note)
    return tags.div(tags.div(title, buttons, class_="bar"), content, class_=f"panel {run.status}")


def _render_stages(run: Run) -> TagChild:
    *finished, present = run.stages
    bar = None
    if present.total:
        percentage = f"{present.done / present.total:.0%}"
        bar = TagList(tags.progress(value=present.done, max=present.total), percentage)
    return [
        *(tags.div(stage.label.removesuffix("."), class_="past") for stage in finished),
        components.render_spinner(f"Fit {run.number}: {present.label.removesuffix('.')}", bar),
    ]
