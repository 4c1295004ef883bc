"""The files that pages link to. Each is named after its data and its fit."""

import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from irtformula.app.analysis import Analysis
from irtformula.app.catalog import Catalog
from irtformula.app.fit_tasks import ViewResult
from irtformula.app.results import Results
from irtformula.app.runs import Run

_MAX_NAME_PART_LENGTH = 40


async def serve_download(catalog: Catalog, request: Request) -> Response:
    """Answer `download/ANALYSIS/KIND/...`. No part of the address is ever used as a path."""
    identifier, *parts = request.path_params["path"].split("/")
    analysis = catalog.find_analysis(identifier)
    response = _find_download(analysis, parts) if analysis else None
    if response is None:
        return PlainTextResponse("This file no longer exists. Reload the page.", 404)
    response.headers["Cache-Control"] = "no-store"
    return response


def build_file_name(run: Run, suffix: str) -> str:
    """Return a name such as `answers-fit-2-2pl-items.csv`, where `suffix` is `-items.csv`."""
    parts = (run.request.source_name.partition(".")[0], f"fit {run.number}", run.model_name.lower())
    slugs = (re.sub(r"\W+", "-", part)[:_MAX_NAME_PART_LENGTH].strip("-") for part in parts)
    return "-".join(filter(None, slugs)) + suffix


def _find_download(analysis: Analysis, parts: list[str]) -> Response | None:
    runs = {str(run.number): run for run in analysis.finished_runs}
    match parts:
        case ["upload", role] if upload := analysis.uploads.get(role):
            return _send_file(upload.get_path(analysis.directory), upload.name)
        case ["fit", number] if run := runs.get(number):
            return _send_file(run.fit_path, build_file_name(run, ".nc"))
        case ["script", number] if run := runs.get(number):
            script = Results(analysis, analysis.evaluate_draft(), run).format_script()
            # FileResponse encodes a file name of any alphabet.
            headers = FileResponse("", filename=build_file_name(run, ".py")).headers
            disposition = {"Content-Disposition": headers["Content-Disposition"]}
            return PlainTextResponse(script, headers=disposition, media_type="text/x-python")
        case ["export", number, name] if run := runs.get(number):
            exports = [*run.directory.glob("report-*.html"), *run.directory.glob("bank*.nc")]
            for path in (path for path in exports if path.name == name):
                kind = "report" if path.suffix == ".html" else path.stem
                return _send_file(path, build_file_name(run, f"-{kind}{path.suffix}"))
        case ["view", number, view_name, name] if run := runs.get(number):
            result = analysis.view_tasks.list_outcomes().get((run.number, view_name))
            paths = (result.csv_path, result.png_path) if isinstance(result, ViewResult) else ()
            for path in (path for path in paths if path and path.name == name):
                return _send_file(path, build_file_name(run, f"-{view_name}{path.suffix}"))
    return None


def _send_file(path: Path, name: str) -> Response | None:
    return FileResponse(path, filename=name) if path.is_file() else None
