"""The checks that need only the responses."""

from collections.abc import Iterator
from typing import Any

from irtformula import plots
from irtformula.checks import classical, factor_structure, scalability
from irtformula.data.audit import counted
from irtformula.data.tables import warn
from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.measure.metric import is_bank
from irtformula.reporting import tables
from irtformula.reporting.blocks import Block, Table
from irtformula.reporting.pictures import picture
from irtformula.reporting.samples import MOST_RESPONSES, WEIGHT_COLUMN, Sample, sample
from irtformula.reporting.subject import Subject
from irtformula.reporting.tables import number
from irtformula.result import Fit

_WEAKEST = 15
_MOST_FACTORED_STEPS = 200
"""Items times thresholds."""


def item_statistics(subject: Subject) -> Iterator[Block]:
    some = _sample(subject, tables.MOST_ROWS)
    scores, options = some.scores, _build_check_options(subject)
    table = classical.item_statistics(scores, **options)
    mokken = scalability.mokken(scores, **options)
    alpha, h = (number(x) or "undefined" for x in (table.attrs["alpha"], mokken.attrs["h"]))
    yield from some.result(
        f"Cronbach's alpha is {alpha}, and Loevinger's H is {h}.",
        "An H below 0.3 is weak.",
    )
    shown, cut = table.join(mokken), ""
    if len(shown) > tables.SHORT_TEST:
        ranked = shown.sort_values("item_rest", kind="stable")
        shown, cut = tables.first_rows(ranked, _WEAKEST, "weakest")
    columns = [
        tables.words("Item", shown.index),
        tables.numbers("n", shown["n"], 0),
        tables.numbers("Mean", shown["mean"]),
        tables.numbers("SD", shown["sd"]),
        tables.numbers("Item-rest r", shown["item_rest"]),
        tables.numbers("Alpha without", shown["alpha_if_deleted"]),
        tables.numbers("H", shown["h"]),
        tables.numbers("Violations", shown["significant"], 0),
    ]
    caption = (
        "Classical and Mokken statistics. Scores count from 0. Violations are significant drops "
        f"of the item's score as the rest score rises.{cut}"
    )
    yield Table(caption, columns)
    if cut:
        yield picture(plots.item_statistics(table), "The items, with the weakest named.")


def dimensionality(subject: Subject) -> Iterator[Block]:
    items = _MOST_FACTORED_STEPS // max(1, min(subject.fit.ir.steps, 4))
    some = _sample(subject, items)
    result = factor_structure.dimensionality(some.scores, **_build_check_options(subject))
    yield from some.result(
        f"Parallel analysis finds {counted(result.dimensions, 'dimension')}.",
        "It counts the eigenvalues of the polychoric correlations that exceed those of shuffled "
        "responses. Where many pairs of items have too few persons in common, it favours one.",
    )
    scaled = result.indices["scaled"]
    ends = ", ".join(number(scaled[f"rmsea_{end}"], 3) for end in ("lower", "upper"))
    figures = {
        "Chi-square": number(scaled["chi_square"], 1),
        "df": number(result.df, 0),
        "p": tables.p_value(scaled["p"]),
        "CFI": number(scaled["cfi"], 3),
        "TLI": number(scaled["tli"], 3),
        "RMSEA": number(scaled["rmsea"], 3),
        "90% interval": f"[{ends}]" if result.df else "",
        "SRMR": number(result.srmr, 3),
    }
    caption = "One factor, by diagonally weighted least squares with the scaled and shifted test."
    yield tables.one_row(caption, figures)
    caption = "Eigenvalues beside those of shuffled responses, and the loadings on one factor."
    yield picture(plots.dimensionality(result), caption)


def are_alike(first: Fit, second: Fit) -> bool:
    """Whether these checks would say the same of both fits."""
    if any(is_bank(x) or not (x.ir.person and x.ir.item) for x in (first, second)):
        return False
    is_one_scale = first.ir.family.scale is second.ir.family.scale
    return is_one_scale and sample(first).scores.equals(sample(second).scores)


def _sample(subject: Subject, items: int) -> Sample:
    subject.require_responses()
    family = subject.fit.ir.family
    if family.scale not in (Scale.BINARY, Scale.ORDINAL):
        raise ResultError(
            f"This check is for binary and ordinal responses, not {family.name} ones."
        )
    some = sample(subject.fit, subject.limit(MOST_RESPONSES), subject.limit(items))
    if some.scores.duplicated(["person", "item"]).any():
        raise ResultError("This check needs one response for each person and item, not repeats.")
    if subject.fit.ir.weighted:
        warn("This check ignores the weights: each response counts once.")
    return some


def _build_check_options(subject: Subject) -> dict[str, Any]:
    """Return the keyword arguments that describe `Sample.scores`."""
    return {
        "categories": list(range(len(subject.fit.ir.categories))),
        "person_weights": WEIGHT_COLUMN if subject.fit.lowered.frame.has_person_weights else None,
    }
