"""The left side of the main formula: the response, its trials and its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from irtformula.data import levels, responses
from irtformula.errors import DataError, listing, suggestion
from irtformula.ir import expressions as ir
from irtformula.ir.families import Scale
from irtformula.ir.frame import WEIGHTS
from irtformula.lowering.specification import Specification
from irtformula.lowering.variables import numbers
from irtformula.lowering.workspace import Workspace
from irtformula.syntax import arguments, nodes
from irtformula.syntax.arguments import refuse

MAX_NOMINAL = 50


def lower_response(
    spec: Specification, space: Workspace, declared: Sequence[Any] | None
) -> list[Any]:
    """Add the response, if the data have one, its trials and weights. Gives the categories."""
    table, name = space.table, spec.response.name
    categories = table.recall("response", "categories", lambda: _categories(spec, space, declared))
    if "trials" in spec.additions:
        space.add_data(
            "trials", whole_numbers(spec.additions["trials"]["x"], space), ir.TRIALS.grain
        )
    if name not in table.data:
        return categories
    if spec.family.has_categories:
        values = responses.category_positions(table.data[name], categories)
    else:
        values = _measurements(spec, space)
    space.add_data("y", values, ir.RESPONSE.grain)
    if "weights" in spec.additions:
        given = spec.additions["weights"]
        weights = numbers(given["x"], table)
        if (weights < 0).any() or not weights.any():
            raise table.refuse(given["x"], "Weights must be 0 or more, and not all 0.")
        if arguments.flag(given.get("scale"), False):
            weights = weights / table.recall(
                "response", "mean weight", lambda: float(weights.mean())
            )
        space.columns[WEIGHTS] = weights
    return categories


def _categories(spec: Specification, space: Workspace, declared: Sequence[Any] | None) -> list[Any]:
    scale, column = spec.family.scale, space.table.data[spec.response.name]
    if declared is not None:
        categories = responses.declared_categories(declared)
        if not spec.family.has_categories or (scale is Scale.BINARY and len(categories) != 2):
            mend = "[failure, success]" if scale is Scale.BINARY else "None"
            raise DataError(f"For {spec.family.name}, categories must be {mend}.")
        return categories
    if scale is Scale.BINARY:
        return responses.binary_categories(column)
    if scale is Scale.ORDINAL:
        stated = spec.additions.get("thres", {}).get("x")
        most = int(whole_numbers(stated, space).max()) if stated else None
        if stated and most and most >= responses.MAX_CATEGORIES:
            raise refuse(stated, f"The limit is {responses.MAX_CATEGORIES - 1} thresholds.")
        return responses.ordinal_categories(column, most)
    return responses.nominal_categories(column) if scale is Scale.NOMINAL else []


def whole_numbers(node: nodes.Node, space: Workspace) -> np.ndarray:
    values = numbers(node, space.table)
    if (values < 0).any() or not np.array_equal(values, values.round()):
        raise space.table.refuse(node, f"{node.span.text} must hold whole numbers, 0 or more.")
    return values


def _measurements(spec: Specification, space: Workspace) -> np.ndarray:
    table, node = space.table, spec.response
    column = table.data[node.name]
    if not levels.holds_numbers(column) and not levels.holds_booleans(column):
        raise table.refuse(
            node,
            f"{spec.family.name} needs numbers, but '{node.name}' is {column.dtype}. Convert it.",
        )
    if spec.family.scale is Scale.COUNT:
        values = whole_numbers(node, space)
        excess = (values > space.columns["trials"]).sum()
        if excess:
            raise table.refuse(
                node, f"'{node.name}' exceeds its trials in {excess:,} rows. Correct them."
            )
        return values
    values = table.numbers(node)
    if spec.family.scale is Scale.POSITIVE and (values <= 0).any():
        raise table.refuse(
            node,
            f"{spec.family.name} needs values above 0, but {(values <= 0).sum():,} rows have "
            "0 or less. Set missing-value codes to NaN.",
        )
    return values


def nominal_names(spec: Specification, categories: list[Any]) -> list[str | None]:
    """The predictor of each category, and None for the reference."""
    labels = [levels.label(value) for value in categories]
    reference = spec.choice.refcat or labels[0]
    if len(labels) > MAX_NOMINAL:
        raise DataError(
            f"'{spec.response.name}' has {len(labels)} unordered categories; the limit is "
            f"{MAX_NOMINAL}. Merge the rare ones."
        )
    if "" in labels:
        raise DataError(f"'{spec.response.name}' holds empty text. Set it to NaN, or name it.")
    if reference not in [*labels, "NA"]:
        raise DataError(f"refcat '{reference}' is not a category. {suggestion(reference, labels)}")
    names = [None if each == reference else f"mu{each}" for each in labels]
    for name, definition in spec.definitions.items():
        if spec.is_dpar(name) and name not in names:
            raise refuse(
                definition.formula.left,
                f"'{name}' is not one of {listing(filter(None, names))}. Under categorical, names "
                "that start with 'mu' belong to the categories.",
            )
    return names
