"""Which columns describe items and which persons, and the reference value of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.errors import ResultError, suggestion
from irtformula.ir.frame import PERSON_WEIGHTS, constant_within
from irtformula.lowering.lower import Lowered
from irtformula.lowering.specification import Specification, column_names
from irtformula.lowering.terms import GroupTerm
from irtformula.syntax import nodes

TYPICAL = "(typical)"
"""The label of a group that no fit has seen, and whose effects are therefore zero."""

_AS_LEVELS = ("factor", "as.factor", "mo")


@dataclass(frozen=True)
class Layout:
    """Plain JSON, so that an item bank can keep it in place of the data."""

    of_items: list[str]
    of_persons: list[str]
    """Neither list holds the column of labels itself."""
    groupings: list[str]
    """Columns that do nothing but group."""
    weights: list[str]
    """Columns that matter in fitting alone."""
    continuous: list[str]
    """Numbers that the model takes as such, and not as levels or counts."""
    reference: dict[str, Any]
    """For each column its mean or its reference level."""

    def check(self, at: Mapping[str, Any] | None) -> dict[str, Any]:
        """The user's `at`, as single values of the model's columns."""
        if at is not None and not isinstance(at, Mapping):
            raise ResultError("at is a dict of column to value, such as at={'age': 12}.")
        for name, value in (at or {}).items():
            if name not in self.reference:
                hint = suggestion(str(name), list(self.reference))
                raise ResultError(f"at names '{name}', which the model does not use. {hint}")
            if not pd.api.types.is_scalar(value) or pd.isna(value):
                raise ResultError(f"at gives '{name}' one value, not {value!r}.")
        return dict(at or {})

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with the reference value in each column that it lacks."""
        return table.assign(**{x: value for x, value in self.reference.items() if x not in table})


def find_layout(lowered: Lowered) -> Layout:
    if "layout" in lowered.memory:
        return Layout(**lowered.memory["layout"])
    model, spec = lowered.model, lowered.spec
    mentions = spec.columns()
    groups = list(_group_terms(spec))
    grouping = {id(node) for group in groups for node in group.columns}
    fitting = [group.weights for group in groups]
    fitting += [spec.additions.get(name, {}).get("x") for name in ("weights", "thres")]
    weighting = {id(name) for node in fitting if node for name in column_names(node)}
    names = [name for name in lowered.data if name != model.response]

    def only_as(role: set[int], name: str) -> bool:
        return all(id(node) in role for node in mentions if node.name == name)

    labels = [name for name in (model.person, model.item) if name]
    names = [x for x in names if x in labels or any(node.name == x for node in mentions)]
    groupings = [name for name in names if only_as(grouping, name)]
    sides: dict[str | None, list[str]] = {model.item: [], model.person: [], "": []}
    continuous = [name for name in names if name not in labels and _is_continuous(lowered, name)]
    reference: dict[str, Any] = {}
    for name in names:
        column, side = lowered.data[name].iloc[lowered.rows], ""
        if name not in labels:
            codes = pd.factorize(column)[0]
            side = next(
                (x for x in reversed(labels) if constant_within(codes, lowered.frame.codes[x])), ""
            )
            sides[side].append(name)
        rows = first_appearances(lowered.frame.codes[side]) if side else slice(None)
        column = column.iloc[rows]
        if name in continuous:
            weights = None if side == model.item else lowered.frame.columns.get(PERSON_WEIGHTS)
            weights = None if weights is None else weights[rows]
            reference[name] = float(np.average(column.to_numpy(dtype=float), weights=weights))
        else:
            reference[name] = TYPICAL if name in groupings else _reference(lowered, name, column)
    return Layout(
        sides[model.item] if model.item else [],
        sides[model.person] if model.person else [],
        groupings,
        [name for name in names if name not in labels and only_as(weighting, name)],
        continuous,
        reference,
    )


def first_appearances(codes: np.ndarray) -> np.ndarray:
    """The first row of each level, in the order of the rows."""
    return np.flatnonzero(~pd.Series(codes).duplicated().to_numpy())


def one_row_each(lowered: Lowered, factor: str, columns: list[str]) -> pd.DataFrame:
    """The labels of the items or persons, as they first appear, with these columns of theirs."""
    rows = lowered.rows[first_appearances(lowered.frame.codes[factor])]
    return lowered.data[[factor, *columns]].iloc[rows].reset_index(drop=True)


def as_index(labels: pd.Series, name: str) -> pd.Index:
    """Labels as the user gave them, so that a result joins with the user's tables."""
    return pd.Index(np.asarray(labels), name=name)


def plain(value: Any) -> Any:
    """A cell as JSON holds it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float) else levels.label(value)


def _group_terms(spec: Specification) -> Iterator[GroupTerm]:
    for definition in (spec.main, *spec.definitions.values()):
        yield from definition.terms.groups if definition.terms else ()


def _as_levels(spec: Specification, name: str) -> list[nodes.Call]:
    """The calls that turn a column into levels."""
    return [
        node
        for definition in (spec.main, *spec.definitions.values())
        for node in definition.formula.right.walk()
        if isinstance(node, nodes.Call)
        and node.function in _AS_LEVELS
        and any(each.name == name for each in column_names(node))
    ]


def _is_count(spec: Specification, name: str) -> bool:
    counts = (spec.additions.get(key, {}).get("x") for key in ("trials", "thres"))
    return any(each.name == name for node in counts if node for each in column_names(node))


def _is_continuous(lowered: Lowered, name: str) -> bool:
    return levels.holds_numbers(lowered.data[name]) and not (
        _as_levels(lowered.spec, name)
        or _is_count(lowered.spec, name)
        or name in lowered.memory.get("levels", {})
        or any(name in factor.columns for factor in lowered.model.factors.values())
    )


def _reference(lowered: Lowered, name: str, column: pd.Series) -> Any:
    """The median of a count, or else the reference level."""
    if _is_count(lowered.spec, name):
        return plain(column.quantile(0.5, "lower"))
    codes, labels = levels.as_levels(column)
    used, known = levels.used_labels(codes, labels), lowered.memory.get("levels", {})
    keys = (name, *map(nodes.unparse, _as_levels(lowered.spec, name)))
    first = next((x for key in keys for x in known.get(key, []) if x in used), used[0])
    return plain(column.iloc[int(np.argmax(codes == labels.index(first)))])
