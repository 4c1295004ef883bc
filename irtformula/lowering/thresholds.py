"""The thresholds of an ordinal response: how many each group has, and their parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from irtformula.data import levels
from irtformula.errors import DataError, Remedy, listing
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.frame import constant_within
from irtformula.ir.model import Intercepts, Slot, Support
from irtformula.lowering.response import whole_numbers
from irtformula.lowering.specification import Specification
from irtformula.lowering.workspace import Workspace
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse


@dataclass(frozen=True)
class Thresholds:
    factor: str | None
    counts: tuple[int, ...]
    value: Expr
    steps: Expr


def threshold_group(spec: Specification) -> str | None:
    node = spec.additions.get("thres", {}).get("gr")
    if node is not None and not isinstance(node, nodes.Name):
        raise refuse(node, "gr names one column, as in thres(gr = item).")
    return node.name if node else None


def lower_thresholds(
    spec: Specification, space: Workspace, categories: list[Any], declared: bool
) -> Thresholds:
    factor = threshold_group(spec)
    codes = space.codes[factor] if factor else np.zeros(space.table.size, dtype=int)
    counts = np.array(
        space.table.recall(
            "response",
            "thresholds",
            lambda: _count_thresholds(spec, space, len(categories), declared),
        )
    )
    beyond = space.columns.get("y", 0) > counts[codes]
    if beyond.any():
        groups = (
            levels.used_labels(codes[beyond], list(space.factors[factor].labels)) if factor else []
        )
        whose = f" of {listing(groups)}" if groups else ""
        cause = f"Some responses lie above the top category{whose}."
        if "x" in spec.additions.get("thres", {}):
            raise DataError(f"{cause} Raise the number in thres().")
        purpose = "to the model, to give every item the whole scale"
        raise DataError(cause, Remedy("categories", list(categories), purpose))
    grain = space.factors[factor].grain if factor else frozenset()
    first = space.add_data("first", (np.cumsum(counts) - counts)[codes], grain)
    steps = space.add_data("steps", counts[codes], grain)
    index = first + ir.call("fmin", ir.STEP, steps) - 1
    value = ir.Lookup(grain | {Varies.STEP}, "b_Intercept", index)
    return Thresholds(factor, tuple(counts.tolist()), value, steps)


def _count_thresholds(
    spec: Specification, space: Workspace, categories: int, declared: bool
) -> list[int]:
    factor, stated = threshold_group(spec), spec.additions.get("thres", {}).get("x")
    codes = space.codes[factor] if factor else np.zeros(space.table.size, dtype=int)
    counts = np.full(len(space.factors[factor].labels) if factor else 1, categories - 1)
    if stated:
        values = whole_numbers(stated, space)
        if not constant_within(values, codes) or not 1 <= values.min() <= values.max() < categories:
            raise space.table.refuse(
                stated,
                f"Give each group one number of thresholds, from 1 to {categories - 1}, as in "
                "thres(n, gr = item).",
            )
        counts[codes] = values
    elif factor and not declared:
        counts[:] = 1
        np.maximum.at(counts, codes, space.columns["y"].astype(int))
    return counts.tolist()


def add_threshold_parameters(
    spec: Specification,
    space: Workspace,
    thresholds: Thresholds,
    coefficients: str | None,
    means: list[float],
) -> None:
    """Thresholds shift against centred covariates, unless they are grouped."""
    groups = space.factors[thresholds.factor].labels if thresholds.factor else ("",)
    places = [
        (group, str(k + 1))
        for group, n in zip(groups, thresholds.counts, strict=True)
        for k in range(n)
    ]
    labels = [f"[{group},{k}]" if thresholds.factor else f"[{k}]" for group, k in places]
    ordered, spacing = spec.family.ordered_thresholds, None
    if spec.choice.threshold == "equidistant":
        suffixes = [f"_{k + 1}" for k in range(len(groups))] if thresholds.factor else [""]
        pairs = list(zip(groups, suffixes, strict=True))
        firsts = [Slot(f"first_Intercept{end}", "Intercept", group=group) for group, end in pairs]
        space.add_parameter("Intercept", firsts, reported=False)
        deltas = [Slot(f"delta{end}", "delta", group=group) for group, end in pairs]
        spacing = space.add_parameter(
            "delta", deltas, Support.POSITIVE if ordered else Support.REAL
        )
    else:
        slots = [
            Slot(f"Intercept{x}", "Intercept", k, group)
            for x, (group, k) in zip(labels, places, strict=True)
        ]
        support = Support.ORDERED if ordered else Support.REAL
        space.add_parameter("Intercept", slots, support, reported=not thresholds.factor)
    names = tuple(f"b_Intercept{label}" for label in labels)
    if thresholds.factor:
        coefficients, means = None, []
    space.intercepts.insert(
        0,
        Intercepts(
            "b_Intercept",
            names,
            "Intercept",
            coefficients,
            tuple(means),
            1,
            spacing,
            thresholds.counts,
        ),
    )
