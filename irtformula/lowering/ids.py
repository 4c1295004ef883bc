"""Numbers that only name items or persons, which must not get a slope."""

import re
from functools import partial

import numpy as np

from irtformula.errors import DataError
from irtformula.ir.frame import constant_within
from irtformula.lowering.terms import Terms
from irtformula.lowering.workspace import Workspace
from irtformula.syntax import nodes
from irtformula.syntax.nodes import Node

_NAMED_LIKE_AN_ID = re.compile(
    r"(?i)(item|question|task|person|subject|student|participant)([_.]?(id|no))?|(.*[_.])?id"
)


def refuse_ids_as_slopes(terms: Terms, space: Workspace) -> None:
    for part in (terms, *(group.terms for group in terms.groups)):
        alone = part is terms and not part.intercept and list(map(len, part.population)) == [1]
        for node in (node for term in part.population + part.stepwise for node in term):
            if isinstance(node, nodes.Name) and _is_id(node, space, alone):
                raise _refusal(node, f"Write factor({node.span.text}) for a coefficient per level")


def refuse_ids_in_arithmetic(node: Node, parameters: set[str], space: Workspace) -> None:
    if isinstance(node, nodes.Name) and node.name not in parameters and _is_id(node, space, False):
        raise _refusal(node, f"Use a parameter such as b ~ 0 + factor({node.span.text})")
    if not (isinstance(node, nodes.Call) and node.function == "I"):
        for child in node.children:
            refuse_ids_in_arithmetic(child, parameters, space)


def _refusal(node: nodes.Name, mend: str) -> DataError:
    return DataError(
        node.span.annotate(
            f"'{node.name}' is a numeric id, so it would get a single slope. {mend}, or write "
            f"I({node.span.text}) if you mean its value."
        )
    )


def _is_id(node: nodes.Name, space: Workspace, alone: bool) -> bool:
    """`alone` says that the column is the only term after `0 +`."""
    table = space.table
    if not table.holds_numbers(node.name):
        return False
    named = bool(_NAMED_LIKE_AN_ID.fullmatch(node.name))
    return node.name in space.factors or (
        (named or alone)
        and table.recall("ids", node.name, partial(_counts_things, node, space, named))
    )


def _counts_things(node: nodes.Name, space: Workspace, named: bool) -> bool:
    """Whether the values are whole and, unless the name says so, number the items one by one."""
    values = space.table.numbers(node)
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 3 or not np.array_equal(distinct, distinct.round()):
        return False
    if named:
        return True
    if distinct[0] not in (0, 1) or distinct[-1] - distinct[0] != len(distinct) - 1:
        return False
    if space.item and not constant_within(values, space.codes[space.item]):
        return False
    pairs = (other.astype(np.int64) * len(distinct) + codes for other in space.codes.values())
    return any(len(np.unique(pair)) == len(pair) for pair in pairs)
