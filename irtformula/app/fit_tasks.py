"""Worker tasks that make or use a fit."""

import hashlib
import io
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

import pandas as pd

from irtformula.app import views
from irtformula.app.display_tables import DisplayTable, build_display_table
from irtformula.app.steps import Message, Step, StepExecutor
from irtformula.app.storage import write_json
from irtformula.checks.same_responses import Responses
from irtformula.errors import Error
from irtformula.files import write_csv, write_file
from irtformula.measure.layout import find_layout
from irtformula.measure.metric import is_bank, is_estimate, metric_of
from irtformula.reporting.descriptions import describe_extent, describe_scale, name_model
from irtformula.reporting.methods import describe_engine
from irtformula.result import Fit
from irtformula.runner.progress import announce

PIXEL_DENSITY = 2
"""Pixels of a plot for each CSS pixel."""
_DPI = 80


@dataclass(frozen=True)
class FitSummary:
    """What the pages need of a fit without loading it. Stored by field name."""

    kind: str
    """`posterior`, `estimate` or `bank`."""
    model_name: str
    formula: str
    extent: str
    engine: str
    scale: str
    problems: list[str]
    warnings: list[str]
    response_digest: str
    """Equal for fits of the same responses, whatever their order and file."""
    row_count: int = 0
    """Of the uploaded table."""
    options: dict[str, list[str]] = field(default_factory=dict)
    """By field of the views."""
    basic_views: list[str] = field(default_factory=list)
    """Those of `views.BASIC_VIEWS` that this model has."""


@dataclass(frozen=True)
class ViewResult:
    request: views.ViewRequest
    """Without the step of a plot that could not be drawn."""
    table: DisplayTable | None
    csv_path: Path | None
    png_path: Path | None
    warnings: list[Message]


def run_fit(
    executor: StepExecutor, steps: Sequence[Step], fit_path: Path, summary_path: Path
) -> FitSummary:
    """Execute `steps`, which give `fit`, and store the fit and its summary."""
    try:
        fit = executor.execute(steps)
        if not fit_path.exists():
            fit.save(fit_path)
        announce("Preparing the tables.")
        summary = _summarize_fit(executor, steps, fit)
        write_json(summary_path, asdict(summary))
        return summary
    finally:
        executor.retain_steps(())


def compute_view(
    executor: StepExecutor, load_steps: Sequence[Step], request: views.ViewRequest
) -> ViewResult:
    """`load_steps` end with the one that gives `fit`."""
    steps = [*load_steps, *request.table_steps]
    executor.retain_steps(steps)
    stem = Path(tempfile.gettempdir()) / uuid4().hex
    table = csv_path = png_path = None
    notes = []
    if request.table_steps:
        frame = executor.execute(steps)
        write_csv(csv_path := stem.with_suffix(".csv"), frame)
        table = build_display_table(request.name, frame, is_estimate(executor.execute(load_steps)))
    if plot_step := request.plot_step:
        try:
            figure = executor.execute([*steps, plot_step])
        except Error as error:
            if not request.table_steps:
                raise
            request = views.ViewRequest(
                request.name, request.table_steps, None, request.other_fit_numbers
            )
            notes.append(Message(f"There is no plot. {error.cause}", error.remedies))
        else:
            steps.append(plot_step)
            figure.savefig(image := io.BytesIO(), format="png", dpi=_DPI * PIXEL_DENSITY)
            write_file(png_path := stem.with_suffix(".png"), image.getvalue())
    # A table's own warnings are shown beside its preview.
    warnings = executor.get_warnings(x for x in steps[len(load_steps) :] if not x.role)
    return ViewResult(request, table, csv_path, png_path, [*warnings, *notes])


def write_export(executor: StepExecutor, steps: Sequence[Step]) -> bool:
    """Execute steps that write a file."""
    try:
        executor.execute(steps)
        return True
    finally:
        executor.retain_steps(())


def _summarize_fit(executor: StepExecutor, steps: Sequence[Step], fit: Fit) -> FitSummary:
    basic_views = []
    for name in views.BASIC_VIEWS:
        with suppress(Error):  # not every model has items or persons
            executor.execute([*steps, *views.build_request(name, {}).table_steps])
            basic_views.append(name)
    options, row_count = _list_view_options(fit), 0
    if steps[0].role:
        table = executor.execute(steps[:1])
        options["person_labels"], row_count = list(table.columns), len(table)
    return FitSummary(
        kind="bank" if is_bank(fit) else "estimate" if is_estimate(fit) else "posterior",
        model_name=name_model(fit),
        formula=fit.formula,
        extent=describe_extent(fit),
        engine=describe_engine(fit.record.facts) if fit.record.stats else "",
        scale=describe_scale(fit),
        problems=list(fit.record.problems),
        warnings=[message.cause for message in executor.get_warnings(steps)],
        response_digest="" if is_bank(fit) else _digest_responses(fit),
        row_count=row_count,
        options=options,
        basic_views=basic_views,
    )


def _list_view_options(fit: Fit) -> dict[str, list[str]]:
    layout, item, traits = find_layout(fit.lowered), fit.ir.item, []
    with suppress(Error):
        traits = [trait.name for trait in metric_of(fit).traits]
    predictors = [x for x in layout.reference if x not in (*layout.groupings, *layout.weights)]
    return {
        "items": [str(x) for x in fit.lowered.data[item].dropna().unique()] if item else [],
        "trait": traits if len(traits) > 1 else [],
        "effects": list(dict.fromkeys(filter(None, [*predictors, item]))),
    }


def _digest_responses(fit: Fit) -> str:
    if "y" not in fit.lowered.frame.columns:
        return ""
    responses = Responses.of(fit.lowered)
    table = responses.table.iloc[responses.order(responses.labels)]
    digest = hashlib.sha256()
    for name in (*responses.labels, "y"):
        # As in `compare`, other codes for the same categories are the same responses.
        codes, values = pd.factorize(table[name])
        digest.update(codes.astype("<i8").tobytes())
        if name != "y" or not responses.is_discrete:
            digest.update("\0".join(map(str, values.tolist())).encode(errors="replace"))
    if (weights := fit.lowered.person_weights) is not None:
        digest.update(weights.sort_index().round(8).to_numpy("<f8").tobytes())
    return digest.hexdigest()
