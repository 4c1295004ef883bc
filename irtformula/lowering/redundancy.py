"""Coefficients that only their priors tell apart. Such models are legal, and get a warning."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from irtformula.errors import listing
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.sensitivity import free_columns, jacobian, ordinary_draw
from irtformula.lowering.table import Finding
from irtformula.numeric.probes import probe_rows
from irtformula.numeric.spans import null_space


def find_redundancy(model: ModelIR, frame: Frame) -> list[Finding]:
    return [*_bounded_coefficients(model), *_crossing_thresholds(model), *_collinear(model, frame)]


def _crossing_thresholds(model: ModelIR) -> Iterator[Finding]:
    if not model.family.ordered_thresholds:
        return
    parts = ir.find(model.inputs["threshold"], ir.Leaf)
    if any(isinstance(x, ir.Population | ir.Effect) and Varies.STEP in x.grain for x in parts):
        yield Finding(
            "identification",
            "Under cumulative, cs() can put the thresholds out of order and so make probabilities "
            "negative. If sampling fails, use acat or sratio, or thres(gr = item).",
            warns=True,
        )


def _bounded_coefficients(model: ModelIR) -> Iterator[Finding]:
    for each in model.predictors.values():
        densities = model.priors[each.coefficients] if each.coefficients and each.is_nlpar else ()
        if not any(density.is_bounded for density in densities):
            continue
        slots = model.parameters[str(each.coefficients)].slots
        has_slopes = len(slots) > 1 and any(slot.coef == "Intercept" for slot in slots)
        if has_slopes or any(ir.find(each.value, ir.Effect)):
            yield Finding(
                "identification",
                f"The bounds on '{each.name}' act on each of its coefficients, slopes included, "
                f"and do not keep '{each.name}' itself within them. For a positive value write "
                f"exp({each.name}) and drop the bounds.",
                warns=True,
            )


def _collinear(model: ModelIR, frame: Frame) -> Iterator[Finding]:
    """Directions in which the population-level coefficients leave every prediction unchanged."""
    rows = probe_rows(model, frame)
    names, idle, null = _null_directions(model, rows)
    # Some rows can show a redundancy that the others remove.
    if null is not None and null.size and rows.size < frame.size:
        names, idle, null = _null_directions(model, frame)
    if idle:
        text = f"No row informs {listing(idle)}: only the prior does."
        yield Finding("identification", text, warns=True)
    if null is None:
        yield Finding("identification", "The design is too large to check for collinear columns.")
    elif null.size:
        weights = np.square(null).sum(axis=1)
        order = np.argsort(-weights.round(6), kind="stable")
        involved = [names[k] for k in order if weights[k] > 1e-8]
        yield Finding(
            "identification",
            f"{listing(involved, 6)} are redundant: they can offset each other exactly (collinear "
            "columns, a covariate absorbed by fixed items, two intercepts for one location, or an "
            "item with fewer responses than coefficients), so only their priors tell them apart. "
            f"Remove '{involved[0]}' from its formula ('0 +' removes an intercept) or fix it with "
            "constant(0).",
            warns=True,
        )


def _null_directions(
    model: ModelIR, frame: Frame
) -> tuple[list[str], list[str], np.ndarray | None]:
    """The free coefficients, those that no row uses, and the directions that change nothing."""
    names: list[str] = []
    idle: list[str] = []
    parts: list[tuple[Expr, sparse.csr_array]] = []
    for value, labels, design in list_free_designs(model, frame):
        names += labels
        idle += [labels[k] for k in np.flatnonzero(design.count_nonzero(axis=0) == 0)]
        parts.append((value, design))
    if len(names) < 2:
        return names, idle, np.zeros((len(names), 0))
    return names, idle, null_space(jacobian(model, frame, ordinary_draw(model, frame), parts))


def list_free_designs(
    model: ModelIR, frame: Frame
) -> list[tuple[Expr, list[str], sparse.csr_array]]:
    """Return the value of each predictor, with the names and design of its free coefficients."""
    designs: list[tuple[Expr, list[str], sparse.csr_array]] = []
    for predictor in model.predictors.values():
        columns = [free_columns(model, frame, predictor)]
        if predictor.name == "mu" and model.steps:
            columns += _shifts_of_thresholds(model, frame)
        if labels := [name for each, _ in columns for name in each]:
            design = sparse.hstack([each for _, each in columns], format="csr")
            designs.append((predictor.value, labels, design))
    return designs


def _shifts_of_thresholds(
    model: ModelIR, frame: Frame
) -> Iterator[tuple[list[str], sparse.csr_array]]:
    """Values of every step that move together as one coefficient would, unless one is fixed."""
    thresholds = model.intercepts[0]
    firsts = np.cumsum(thresholds.counts) - thresholds.counts
    fixed = model.is_constant(thresholds.centred)
    free = firsts[~(fixed if thresholds.spacing else np.logical_or.reduceat(fixed, firsts))]
    places = (np.arange(frame.size), frame.columns["first"].astype(int))
    groups = sparse.csr_array((np.ones(frame.size), places), (frame.size, len(thresholds.names)))
    yield [thresholds.names[k] for k in free], groups[:, free]
    if "bcs" in model.parameters:
        free = np.flatnonzero(~model.is_constant("bcs").reshape(model.steps, -1).any(axis=0))
        yield [model.parameters["bcs"].slots[k].name for k in free], frame.designs["Xcs"][:, free]
