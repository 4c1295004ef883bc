"""Sparse design matrices, with R's contrasts and brms's column names."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from irtformula.lowering.table import Table
from irtformula.lowering.terms import Term, is_monotonic
from irtformula.lowering.variables import Variable, read_variable, variable_name
from irtformula.syntax.nodes import Node

MAX_COLUMNS = 200_000
MAX_ENTRIES = 400_000_000
_MANY_LEVELS = 30


@dataclass(frozen=True)
class Columns:
    """The columns of one term. A monotonic variable shows in the names alone."""

    term: Term
    names: list[str]
    matrix: sparse.csr_array
    inputs: list[np.ndarray]
    has_many_levels: bool = False


def build_design(terms: list[Term], table: Table, contrast_first: bool) -> list[Columns]:
    """The columns of each term, without an intercept.

    Unless `contrast_first`, the first factor keeps all its levels, as in R without an intercept.
    """
    mentioned = dict.fromkeys(node for term in terms for node in term)
    variables = {node: read_variable(node, table) for node in mentioned if not is_monotonic(node)}
    skips = _reference_levels(terms, variables, contrast_first, table)
    used = [
        [(variables[node], skipped.get(node, 0)) for node in term if node in variables]
        for term, skipped in zip(terms, skips, strict=True)
    ]
    _refuse_too_large(terms, used, table)
    design: list[Columns] = []
    taken: set[str] = set()
    for term, skipped, parts in zip(terms, skips, used, strict=True):
        names = _names(term, variables, skipped, "{}{}")
        if len(set(names) - taken) < len(names):
            names = _names(term, variables, skipped, "{}[{}]")
        taken.update(names)
        many = any(each.is_factor and len(each.suffixes) > _MANY_LEVELS for each, _ in parts)
        inputs = [each.values for each, _ in parts]
        design.append(Columns(term, names, _cross(parts, table.size), inputs, many))
    return design


def _reference_levels(
    terms: list[Term], variables: dict[Node, Variable], contrast_first: bool, table: Table
) -> list[dict[Node, int]]:
    """For each term, how many levels each of its factors leaves out: 0 or 1."""
    skips = []
    earlier: dict[Node, set[int]] = {node: set() for term in terms for node in term}
    for position, term in enumerate(terms):
        skipped = {}
        for node in (x for x in term if x in variables and variables[x].is_factor):
            # A factor gets contrasts if an earlier term holds all that it is crossed with.
            holders = [earlier[other] for other in term if other != node]
            has_margin = not holders or bool(set.intersection(*holders))
            skipped[node] = int(has_margin and contrast_first)
            contrast_first = True
            if skipped[node] and len(variables[node].suffixes) < 2:
                raise table.refuse(node, f"{node.span.text} has one level. Remove the term.")
        skips.append(skipped)
        for node in term:
            earlier[node].add(position)
    return skips


def _refuse_too_large(
    terms: list[Term], used: list[list[tuple[Variable, int]]], table: Table
) -> None:
    width = entries = 0
    for term, parts in zip(terms, used, strict=True):
        width += math.prod(len(each.suffixes) - skip for each, skip in parts)
        entries += table.size * math.prod(len(x.suffixes) for x, _ in parts if not x.is_factor)
        if width > MAX_COLUMNS or entries > MAX_ENTRIES:
            raise table.refuse(
                term[0],
                f"The terms expand past the limit of {MAX_COLUMNS:,} columns or {MAX_ENTRIES:,} "
                "values. Cross fewer factors, or use a group term such as (1 | a:b).",
            )


def intercept_columns(size: int) -> Columns:
    return Columns((), ["Intercept"], _cross([], size), [])


def side_by_side(
    design: list[Columns], size: int, keep: list[bool] | None = None
) -> sparse.csr_array:
    """One matrix, with zeros for the terms that are not kept."""
    blocks = [
        columns.matrix if keep is None or keep[position] else sparse.csr_array(columns.matrix.shape)
        for position, columns in enumerate(design)
    ]
    if len(blocks) == 1:
        return blocks[0]
    return sparse.hstack(blocks, format="csr") if blocks else sparse.csr_array((size, 0))


def _names(
    term: Term, variables: dict[Node, Variable], skipped: dict[Node, int], form: str
) -> list[str]:
    parts = [
        [
            form.format(variables[node].name, x)
            for x in variables[node].suffixes[skipped.get(node, 0) :]
        ]
        if node in variables
        else [variable_name(node)]
        for node in term
    ]
    # The first variable changes fastest.
    return [":".join(reversed(combination)) for combination in product(*reversed(parts))]


def _cross(variables: list[tuple[Variable, int]], size: int) -> sparse.csr_array:
    """The row-wise product, without ever making a dense matrix of dummies."""
    indices, values, width = np.zeros((size, 1), dtype=np.int32), np.ones((size, 1)), 1
    for variable, skipped in variables:
        if variable.is_factor:
            level = variable.values[:, None] - skipped
            indices, values = indices + width * level.clip(0), values * (level >= 0)
        else:
            offsets = width * np.arange(len(variable.suffixes), dtype=np.int32)
            indices = (offsets[:, None] + indices[:, None, :]).reshape(size, -1)
            values = (variable.values[:, :, None] * values[:, None, :]).reshape(size, -1)
        width *= len(variable.suffixes) - skipped
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    matrix = sparse.csr_array((values.ravel(), indices.ravel(), starts), shape=(size, width))
    matrix.eliminate_zeros()
    return matrix
