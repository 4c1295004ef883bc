"""The order of the sections, and the file."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from threadpoolctl import threadpool_limits

from irtformula.errors import Error, Remedy, ResultError, StorageError, listing
from irtformula.files import require_writable, write_file
from irtformula.measure.metric import is_bank, require_fit
from irtformula.posterior.summary import interval
from irtformula.reporting import assumptions, measurement, methods, misfit, specification
from irtformula.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Chapter,
    Paragraph,
    Part,
    Result,
    Section,
    note,
)
from irtformula.reporting.descriptions import describe_extent, describe_scale, name_model
from irtformula.reporting.pictures import own_style
from irtformula.reporting.subject import Parts, Subject
from irtformula.reporting.verdict import verdict
from irtformula.result import Fit

Fits = Fit | Mapping[str, Fit | Error] | Sequence[Fit]

_WITHOUT_MODEL = "Checks without a model"
_OUTLINE: dict[str, Parts] = {
    "Model and data": {
        "Equation": specification.equation,
        "Priors": specification.priors,
        "Data audit": specification.audit,
    },
    "Parameters": {
        "": specification.parameters,
        "Covariates": specification.covariates,
        "Explained variance": specification.explained,
    },
    "Items": {"": measurement.items},
    "Abilities": {"Distribution": measurement.abilities, "Reliability": measurement.reliability},
    "Curves and information": {
        "Item curves": measurement.curves,
        "Information": measurement.information,
        "Wright map": measurement.wright_map,
    },
    "Model fit": {
        "Total scores": misfit.scores,
        "Item fit": misfit.item_fit,
        "Person fit": misfit.person_fit,
        "Local dependence": misfit.local_dependence,
    },
    _WITHOUT_MODEL: {
        "Item statistics": assumptions.item_statistics,
        "Dimensionality": assumptions.dimensionality,
    },
    "Persons": {"": measurement.persons},
    "Methods": {"": methods.methods},
    "Stan program": {"": methods.program},
}
# Matplotlib's settings and the warning filters belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


def report(
    fit: Fits,
    path: str | os.PathLike[str],
    *,
    persons: bool = False,
    full: bool = False,
    title: str | None = None,
    data_name: str | None = None,
    prob: float = 0.95,
) -> Path:
    """Write one self-contained HTML page about a fit, and return its path.

    Args:
        fit: A `Fit`. A dict of names and fits, or a list of fits, adds their comparison. A dict
            of one fit names its model.
        path: The file. One that exists is replaced, once the new one is complete.
        persons: Show individual persons: their labels, abilities and fit.
        full: Run every check on all responses and draws. By default very large data are sampled.
        title: The heading of the page.
        data_name: What the header calls the data, such as the name of their file.
        prob: The probability of intervals, bands and the ranges of replicates.
    """
    fits = _named(fit)
    interval(prob)
    _validate_options(fits, persons, full, title, data_name)
    if not isinstance(path, str | os.PathLike):
        raise StorageError(
            f"path is the file to write, such as 'report.html', not a {type(path).__name__}. "
            "Several fits go in one dict or list."
        )
    target = Path(path).expanduser()
    if target.is_dir():
        raise StorageError(f"{target} is a folder. Name a file, such as {target / 'report.html'}.")
    require_writable(target.parent)
    subjects = [
        Subject(x, name, prob, persons, full) for name, x in fits.items() if isinstance(x, Fit)
    ]
    failed = [name for name, x in fits.items() if not isinstance(x, Fit)]
    # The matrices are small, and idle BLAS threads would spin.
    with _ONE_AT_A_TIME, own_style(), threadpool_limits(1):
        chapters = _chapters(subjects, failed)
        header_lines = _build_header_lines(subjects, data_name)
    environment = Environment(
        loader=PackageLoader("irtformula.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.jinja").render(
        title="Item response analysis" if title is None else title,
        header_lines=header_lines,
        chapters=chapters,
        shows_persons=persons,
    )
    write_file(target, page.encode(errors="backslashreplace"))
    return target


def _named(fit: Fits) -> dict[str, Fit | Error]:
    if isinstance(fit, Mapping):
        fits = {str(name): each for name, each in fit.items()}
        if len(fits) < len(fit):
            raise ResultError(f"Two of the names {listing(fit)} read alike. Rename one.")
    elif isinstance(fit, list | tuple):
        fits = {f"Model {number}": each for number, each in enumerate(fit, start=1)}
    else:
        require_fit(fit)
        return {"": fit}  # type: ignore[dict-item]
    fitted = [each for each in fits.values() if not isinstance(each, Error)]
    for each in fitted:
        require_fit(each)
    if not fitted:
        raise ResultError("There is no fit to report on. Pass a Fit, or a dict or list of fits.")
    return fits


def _validate_options(
    fits: Mapping[str, Fit | Error], persons: object, full: object, title: object, data_name: object
) -> None:
    # The text "no" is truthy, and would publish the persons.
    for parameter, value in (("persons", persons), ("full", full)):
        if not isinstance(value, bool | np.bool_):
            raise ResultError(f"{parameter} must be True or False; got {value!r}.")
    for parameter, value in (("title", title), ("data_name", data_name)):
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise ResultError(f"{parameter} must be text that is not blank; got {value!r}.")
    if persons and all(is_bank(fit) for fit in fits.values() if isinstance(fit, Fit)):
        raise ResultError(
            "An item bank holds no persons to list.",
            Remedy("persons", False, "to report its items"),
        )


def _build_header_lines(subjects: list[Subject], data_name: str | None) -> list[str]:
    """Name the models, the data and the theta scale."""
    models = []
    for subject in subjects:
        name = name_model(subject.fit)
        is_named = name.casefold() in subject.name.casefold()
        models.append(subject.name + f" [{name}]" * (not is_named) if subject.name else name)
    extents = dict.fromkeys(describe_extent(subject.fit) for subject in subjects)
    lines = [
        f"Model{'s' * (len(models) > 1)}: {'; '.join(models)}",
        f"Data: {f'{data_name}, ' if data_name else ''}{'; '.join(extents)}",
    ]
    scales = {subject.name: describe_scale(subject.fit) for subject in subjects}
    if len(set(scales.values())) == 1:
        return lines + [f"Scale: {scale}" for scale in set(scales.values()) if scale]
    return lines + [f"Scale of {name}: {scale}" for name, scale in scales.items() if scale]


def _chapters(subjects: list[Subject], failed: list[str]) -> list[Chapter]:
    worst_first = sorted(subjects, key=lambda subject: subject.fit.converged)
    verdicts: list[Block] = [block for subject in worst_first for block in verdict(subject)]
    # The error itself may name persons, and without a fit nothing tells which words those are.
    verdicts += [Banner(f"{name}: Did not fit.", "bad", ["It is left out."]) for name in failed]
    opening = [Section("Convergence", [Part("", verdicts)])]
    if len(subjects) == 1:
        return [Chapter("", opening + _sections(subjects[0]))]
    # ArviZ takes a second to import, and only a comparison needs it.
    from irtformula.reporting.comparison import comparison

    chapters = [Chapter(x.name, _sections(x, subjects[:k])) for k, x in enumerate(subjects)]
    return [Chapter("", [*opening, comparison(subjects)]), *chapters]


def _sections(subject: Subject, earlier: Sequence[Subject] = ()) -> list[Section]:
    outline = {x: parts for x, parts in _OUTLINE.items() if x != "Persons" or subject.shows_persons}
    if twin := next((x for x in earlier if assumptions.are_alike(x.fit, subject.fit)), None):
        pointer = note(f"The responses are those of '{twin.name}', and are checked there.")
        outline[_WITHOUT_MODEL] = {"": lambda _: [pointer]}
    sections = [subject.section(title, parts) for title, parts in outline.items()]
    results = [result for section in sections for result in section.results]
    return _glance(subject, results) + sections


def _glance(subject: Subject, results: list[Result]) -> list[Section]:
    blocks: list[Block] = [Bullets([Paragraph(x.gist) for x in results])]
    if not subject.fit.converged:
        blocks.insert(
            0, Paragraph("The fit did not converge, so all this may be wrong.", "warning")
        )
    return [Section("At a glance", [Part("", blocks)])] if results else []
