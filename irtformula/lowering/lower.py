"""From formula text and a table to the intermediate representation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.errors import DataError, StorageError, listing, suggestion
from irtformula.ir.distributions import Density
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.audit import audit
from irtformula.lowering.declarations import (
    CodesByColumn,
    apply_declarations,
    store_ranges,
    validate_missing_codes,
    validate_new_rows,
)
from irtformula.lowering.defaults import default_priors
from irtformula.lowering.duplicates import check_duplicates
from irtformula.lowering.identification import identify_model
from irtformula.lowering.person_weights import add_person_weights, validate_integrability
from irtformula.lowering.priors import assign_priors
from irtformula.lowering.provenance import mark_table, store_provenance
from irtformula.lowering.redundancy import find_redundancy
from irtformula.lowering.rows import complete_rows, select_columns
from irtformula.lowering.specification import Specification, column_names, specify
from irtformula.lowering.structure import lower_structure
from irtformula.lowering.table import Finding, Memory, Table
from irtformula.syntax.priors import Prior


@dataclass(frozen=True)
class Source:
    """What the user asked for, apart from the priors and the data."""

    formula: str
    family: str | None = None
    link: str | None = None
    person: str | None = "person"
    item: str | None = "item"
    categories: Sequence[Any] | None = None
    keep_unused_levels: bool = False
    person_weights: str | None = None
    """The name of the column of sampling weights."""
    missing_values: CodesByColumn | None = None
    valid_values: CodesByColumn | None = None


@dataclass(frozen=True)
class Bound:
    """Rows as a model sees them."""

    model: ModelIR
    """The same model, except that its factors also have any new levels, after the known ones."""
    frame: Frame
    rows: np.ndarray
    """The position in the user's table of each row of the frame."""


@dataclass(frozen=True)
class Lowered(Bound):
    source: Source
    spec: Specification
    data: pd.DataFrame
    """The columns that the model uses, with every row."""
    memory: Memory
    findings: tuple[Finding, ...]

    @property
    def person_weights(self) -> pd.Series | None:
        """Each person's normalised sampling weight, or None if the model has none.

        The index is `model.factors[model.person].labels`, so `frame.codes[model.person]` gives
        each row's position. Banks and rows from `bind` have no weights.
        """
        person = self.model.person
        if person is None or not self.frame.has_person_weights:
            return None
        labels = pd.Index(self.model.factors[person].labels, name=person)
        weights = self.frame.get_person_weights(self.frame.codes[person], len(labels))
        return pd.Series(weights, labels, name=self.source.person_weights)

    def bind(
        self, data: pd.DataFrame, *, response: bool = False, allow_new_levels: bool = False
    ) -> Bound:
        """Read other rows by the levels and transforms of this model, less any incomplete ones."""
        spec, model = _for_new_rows(self.spec, response), self.model
        if not response:
            data = data.assign(**{x: 1.0 for x in _find_pw_columns(spec) if x not in data})
        wanted = [spec.response] * response + spec.columns()
        used = [node.name for node in wanted]
        labels = [name for name in (model.person, model.item) if name and name not in used]
        table = select_columns(spec, data, wanted, labels)
        table = apply_declarations(spec, table, self.source.missing_values)
        validate_new_rows(table, self.memory, self.source.valid_values)
        # Labels that no term uses need not be there.
        table = table.assign(**{x: "" for x in labels if x not in table or table[x].isna().any()})
        table = complete_rows(table, used, None)[0]
        _require_rows(table, used)
        # Whatever these rows teach must not reach the next ones.
        memory = {kind: dict(known) for kind, known in self.memory.items()}
        reader = Table(table, memory, allow_new_levels=allow_new_levels)
        grown, frame = lower_structure(spec, reader, model.person, model.item, None)
        return Bound(replace(model, factors=grown.factors), frame, table.index.to_numpy())


def _for_new_rows(spec: Specification, response: bool) -> Specification:
    """New rows need no counts of thresholds, and weights only beside a response."""
    additions = {k: dict(v) for k, v in spec.additions.items() if response or k != "weights"}
    additions.get("thres", {}).pop("x", None)
    return replace(spec, additions=additions)


def _find_pw_columns(spec: Specification) -> list[str]:
    """The columns that serve only as `pw`, on which no prediction depends."""
    definitions = (spec.main, *spec.definitions.values())
    groups = (group for each in definitions if each.terms for group in each.terms.groups)
    written = {x.span for each in groups if each.weights for x in column_names(each.weights)}
    mentions = spec.columns()
    needed = {node.name for node in mentions if node.span not in written}
    return [node.name for node in mentions if node.name not in needed]


def lower(source: Source, data: pd.DataFrame, priors: Sequence[Prior] = ()) -> Lowered:
    """Build a model, choose its priors and check it."""
    lowered = _lower_structure(source, data, {})
    model, frame = lowered.model, lowered.frame
    assigned = assign_priors(model, [*lowered.spec.priors, *priors], default_priors(model, frame))
    model, findings = identify_model(replace(model, priors=assigned), frame, lowered.spec)
    validate_integrability(model, frame)
    used = lowered.data.iloc[lowered.rows]
    store_ranges(used, lowered.memory)
    store_provenance(model, data, lowered.data, lowered.memory)
    mark_table(lowered.data, lowered.memory)
    findings += check_duplicates(model, frame, data, used)
    findings += [*find_redundancy(model, frame), *audit(model, frame), *lowered.findings]
    return replace(lowered, model=model, findings=tuple(findings))


def restore(
    source: Source, data: pd.DataFrame, memory: Memory, priors: Mapping[str, Density]
) -> Lowered:
    """Build a model again as it was, from what it learned and its priors by brms's names."""
    lowered = _lower_structure(source, data, memory)
    mark_table(lowered.data, memory)
    slots = {name: each.slots for name, each in lowered.model.parameters.items()}
    missing = [slot.name for each in slots.values() for slot in each if slot.name not in priors]
    if missing:
        raise StorageError(f"The stored model has no priors for {listing(missing)}.")
    assigned = {name: tuple(priors[slot.name] for slot in each) for name, each in slots.items()}
    return replace(lowered, model=replace(lowered.model, priors=assigned))


def _lower_structure(source: Source, data: pd.DataFrame, memory: Memory) -> Lowered:
    spec = specify(source.formula, source.family, source.link)
    for role, name in (("person", source.person), ("item", source.item)):
        if not isinstance(name, str | None):
            raise DataError(f"{role} is the name of one column, or None, not {name!r}.")
        if name not in (None, role) and name not in map(str, data.columns):
            raise DataError(
                f"{role}='{name}' names no column. The data have {listing(data.columns, 12)}."
            )
        if name != role and name == spec.response.name:
            raise DataError(
                f"{role}='{name}' names the response. Name the column of {role} labels."
            )
    if source.person and source.person == source.item:
        raise DataError(f"person and item both name '{source.item}'. Set one of them to None.")
    wanted = spec.columns()
    for node in wanted:
        if node.name == spec.response.name and node.name not in _in_additions(spec):
            message = "The response cannot predict itself. Remove it here."
            raise DataError(node.span.annotate(message))
    # A stored item bank has no responses.
    has_responses = not memory or spec.response.name in data
    if has_responses:
        wanted.insert(0, spec.response)
    used = [node.name for node in wanted]
    weight_column = _get_weight_column(source, data) if has_responses else None
    optional = filter(None, (source.person, source.item, weight_column))
    selected = select_columns(spec, data, wanted, optional)
    selected = apply_declarations(spec, selected, source.missing_values)
    kept, findings = complete_rows(
        selected, used, source.person if source.person in selected else None
    )
    _require_rows(kept, used)
    if not memory:
        # Ids are labels, and a response in categories is validated against its own scale.
        exempt = {source.person, source.item, spec.family.has_categories and spec.response.name}
        checked = kept[[name for name in kept if name not in exempt]]
        validate_missing_codes(checked, source.missing_values, source.valid_values)
    person, item = (
        name if name in kept and name != spec.response.name and kept[name].notna().all() else None
        for name in (source.person, source.item)
    )
    findings += [
        Finding("data", f"'{name}' has missing labels, so measurement cannot use it.", warns=True)
        for name in (source.person, source.item)
        if name in kept and name not in (person, item, spec.response.name)
    ]
    table = Table(kept, memory, source.keep_unused_levels, findings=findings)
    model, frame = lower_structure(spec, table, person, item, source.categories)
    model = replace(model, formula=source.formula)
    if weight_column is not None:
        frame = add_person_weights(model, frame, kept[weight_column])
    return Lowered(
        model, frame, kept.index.to_numpy(), source, spec, selected, memory, tuple(table.findings)
    )


def _get_weight_column(source: Source, data: pd.DataFrame) -> str | None:
    name, columns = source.person_weights, list(map(str, data.columns))
    if not isinstance(name, str | None):
        raise DataError(
            f"person_weights must be the name of a column of the data; got {type(name).__name__}."
        )
    if name is not None and name not in columns:
        raise DataError(f"The data have no weight column '{name}'. {suggestion(name, columns)}")
    return name


def _in_additions(spec: Specification) -> set[str]:
    nodes = (node for given in spec.additions.values() for node in given.values())
    return {name.name for node in nodes for name in column_names(node)}


def _require_rows(table: pd.DataFrame, used: list[str]) -> None:
    if table.index.empty:
        raise DataError(
            f"No row has a value in each of {listing(dict.fromkeys(used))}. Check the data."
        )
