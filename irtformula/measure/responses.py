"""Long or wide responses, read by the items, codes and covariates of a fit or a bank."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.audit import Audit
from irtformula.data.identity import RowNumbering, find_id_columns, resolve_person_ids
from irtformula.data.joining import Ids
from irtformula.data.provenance import read_codings, read_person_record
from irtformula.data.tables import as_frame, as_list, require_column, warn
from irtformula.errors import DataError, ResultError, listing
from irtformula.ir.frame import WEIGHTS, Frame, constant_within, first_rows
from irtformula.lowering.coding_evidence import Cells, find_inverted_items, find_mirrored_items
from irtformula.lowering.declarations import apply_declarations
from irtformula.lowering.lower import Bound
from irtformula.lowering.provenance import MODEL_TABLE_KEY, get_codings, get_person_record
from irtformula.lowering.recoding import STATE_CODED, recode_responses, validate_coded
from irtformula.measure.layout import as_index, first_appearances
from irtformula.measure.metric import Metric, is_bank, metric_of
from irtformula.measure.occasions import refuse_pooling, split_occasions, suggest_by
from irtformula.measure.response_function import ResponseFunction, item_places
from irtformula.measure.roster import join_person_data, list_persons
from irtformula.result import Fit

_NAME = "table of responses"
_BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class Responses:
    """Responses as the model sees them. `frame.columns["y"]` holds their values or positions."""

    function: ResponseFunction
    persons: pd.Index
    """Those who answered, as they first appear."""
    item: np.ndarray
    """Each row's index among the items."""
    all_persons: pd.Index
    """Every person of the table, with or without responses."""

    @cached_property
    def items(self) -> pd.Index:
        """All items of the fit. Raises `ResultError` if the model has no item column."""
        metric = self.function.metric
        return as_index(metric.items[metric.item], "item")

    @property
    def frame(self) -> Frame:
        return self.function.frame

    @property
    def person(self) -> np.ndarray:
        """Each row's index among the persons."""
        return self.function.person


@dataclass(frozen=True)
class Sheet:
    """Responses in the model's own columns, checked but not yet bound."""

    metric: Metric
    persons: pd.DataFrame
    """A row for everybody in the user's table, with their covariates."""
    person: np.ndarray
    item: np.ndarray
    rest: pd.DataFrame
    """The response, and the covariates that come with it."""
    is_fitted: bool = False
    numbering: RowNumbering | None = None
    """That of the wide table, if the ids are its row numbers."""
    occasions: pd.MultiIndex | None = None
    """The labels of `persons`, if each is one occasion of a person."""
    is_wide: bool = False
    """Whether `persons` are the rows of a wide table."""
    is_coding_assumed: bool = False
    """Whether neither the caller nor the table stated that the responses have the fit's coding."""

    @property
    def index(self) -> pd.Index:
        if self.occasions is not None:
            return self.occasions
        return as_index(self.persons[self.metric.person], "person")

    def count_responses(self) -> np.ndarray:
        return np.bincount(self.person, minlength=len(self.persons))

    def bind(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, Responses]:
        """Some rows or all, and the indices in `persons` of those who gave them."""
        metric, chosen = self.metric, slice(None) if rows is None else rows
        person, who = pd.factorize(self.person[chosen])
        persons, item = self.persons.iloc[who], self.item[chosen]
        if self.is_fitted:
            frame = metric.lowered.frame
            bound = Bound(metric.lowered.model, frame if rows is None else frame.take(rows), who)
        else:
            columns = _repeated(persons, person) | _repeated(metric.items, item)
            columns |= {name: column.array[chosen] for name, column in self.rest.items()}
            bound = _unweighted(
                metric.bind(pd.DataFrame(columns, copy=False), True), metric, columns
            )
        function = ResponseFunction(
            metric, bound.model, bound.frame, metric.people(persons), person
        )
        index = self.index
        return who, Responses(function, index[who], item, index)

    def batches(self) -> Iterator[tuple[np.ndarray, Responses]]:
        """Whole persons for scoring, in batches that keep the memory small."""
        if not len(self.person):
            return
        selections: Iterable[np.ndarray | None] = [None]
        if len(self.person) > _BATCH_ROWS:
            numbers = (np.cumsum(np.bincount(self.person)) // _BATCH_ROWS)[self.person]
            selections = (np.flatnonzero(numbers == x) for x in pd.unique(numbers))
        for index, rows in enumerate(selections):
            who, batch = self.bind(rows)
            if index == 0:
                refuse_other_coding(self, batch)
            yield who, batch


def bind_responses(fit: Fit, responses: Any = None, **options: Any) -> Responses:
    """The fit's own responses, or others. Takes the options of `read_responses`."""
    return read_responses(fit, responses, **options).bind()[1]


def read_responses(
    fit: Fit,
    responses: Any = None,
    *,
    person: str | None = None,
    item: str | None = None,
    response: str | None = None,
    person_data: Any = None,
    coded: bool | None = None,
    by: Any = None,
    pool_occasions: bool | None = None,
    extra_columns: Any = (),
) -> Sheet:
    """Read responses in the fit's coding. The arguments are those of `score`.

    `pool_occasions` is None for a caller that has neither it nor `by`. `extra_columns` are
    columns of a wide table that the caller uses, and that are therefore no items.
    """
    metric = metric_of(fit)
    if responses is None:
        if is_bank(fit):
            raise ResultError("An item bank holds no responses. Pass them as responses=.")
        options = {"person": person, "item": item, "response": response, "by": by, "coded": coded}
        options |= {"person_data": person_data, "pool_occasions": pool_occasions or None}
        if given := [name for name, value in options.items() if value is not None]:
            raise DataError(
                f"{listing(given)} can only describe a table of responses, and none was given."
            )
        return _read_fitted(metric)
    validate_coded(fit.lowered, coded)
    table = _renamed(metric, as_frame(responses, _NAME), person, item, response)
    is_long, by = metric.item in table, [] if by is None else as_list(by)
    if is_long:
        table = table.reset_index(metric.person) if _is_in_index(table, metric.person) else table
        for name in (metric.person, fit.ir.response):
            require_column(table, name, _NAME)
        record = read_person_record(table, metric.person)
        numbering = record.numbering
    else:
        columns = _find_item_columns(metric, table, [*by, *as_list(extra_columns)])
        known = [*columns, *metric.layout.reference]
        table, numbering = resolve_person_ids(table, metric.person, known, Audit(), _NAME)
    for name in [metric.person, metric.item][: 1 + is_long]:
        if table[name].isna().any():
            raise DataError(f"Some rows have no '{name}'. Fill it in, or remove those rows.")
    occasions = None
    if by:
        table, occasions = split_occasions(table, metric.person, by)
    sheet = _long(metric, table) if is_long else _wide(metric, table, columns, pool_occasions)
    sheet = _recode(sheet, table, coded, is_long)
    if is_long and not pool_occasions:
        refuse_pooling(metric, table, is_scoring=pool_occasions is not None)
    if is_long and not by:
        persons, indices = record.insert_nonrespondents(sheet.persons)
        sheet = replace(sheet, persons=persons, person=indices[sheet.person])
    sheet = replace(sheet, numbering=numbering, occasions=occasions, is_wide=not is_long)
    if person_data is not None:
        sheet = _with_person_data(fit, sheet, person_data)
    return _complete(sheet, is_scoring=pool_occasions is not None)


def refuse_other_coding(sheet: Sheet, batch: Responses) -> None:
    """Refuse responses in which some items run the other way than in the fit.

    This covers a reversal that the fit does not store, because it was not made by `compose` or
    because the table lost its `attrs`.
    """
    if not sheet.is_coding_assumed:
        return
    lowered, function = sheet.metric.lowered, batch.function
    cells = Cells(_as_ids(batch.persons, batch.person), _as_ids(batch.items, batch.item))
    inverted = find_mirrored_items(lowered, cells, batch.frame.columns["y"])
    inverted = inverted or find_inverted_items(lowered, function.grown, batch.frame)
    if inverted:
        raise DataError(
            f"The items {listing(inverted)} run opposite to the other items, unlike in the "
            "calibration. One of the two sets was probably reversed or keyed differently before "
            "fitting. Code these responses as the fitted ones were.",
            replace(STATE_CODED, purpose="to score them as they are"),
        )


def _as_ids(labels: Any, indices: np.ndarray) -> Ids:
    return Ids(pd.Index([levels.label(x) for x in labels], dtype=object), indices)


def _is_in_index(table: pd.DataFrame, name: str) -> bool:
    return name in table.index.names and name not in table


def _read_fitted(metric: Metric) -> Sheet:
    lowered, (persons, indices) = metric.lowered, list_persons(metric)
    codes, item_column = lowered.frame.codes, lowered.model.item
    person = indices[pd.factorize(codes[metric.person])[0]]
    item = pd.factorize(codes[item_column])[0] if item_column else np.zeros_like(person)
    numbering = get_person_record(lowered.memory, metric.person).numbering
    persons = _mask_missing_values(metric, persons)
    return Sheet(metric, persons, person, item, pd.DataFrame(), True, numbering)


def _recode(sheet: Sheet, table: pd.DataFrame, coded: bool | None, is_long: bool) -> Sheet:
    metric, response = sheet.metric, sheet.metric.lowered.model.response
    cells = Cells(
        _as_ids(sheet.persons[metric.person], sheet.person),
        _as_ids(metric.items[metric.item], sheet.item),
    )
    recorded, rows = read_codings(table, response), None if is_long else sheet.person
    values = recode_responses(metric.lowered, sheet.rest[response], cells, recorded, coded, rows)
    return replace(
        sheet,
        rest=sheet.rest.assign(**{response: values.array}),
        is_coding_assumed=coded is None and MODEL_TABLE_KEY not in table.attrs,
    )


def _mask_missing_values(metric: Metric, table: pd.DataFrame) -> pd.DataFrame:
    lowered = metric.lowered
    codes = lowered.source.missing_values
    return apply_declarations(lowered.spec, table, codes) if codes else table


def _renamed(
    metric: Metric, table: pd.DataFrame, person: str | None, item: str | None, response: str | None
) -> pd.DataFrame:
    own = (metric.person, metric.item, metric.lowered.model.response)
    roles = {"person": person, "item": item, "response": response}
    names = {}
    for (role, given), name in zip(roles.items(), own, strict=True):
        if given is not None:
            table = table.reset_index(given) if _is_in_index(table, given) else table
            require_column(table, given, _NAME)
        is_free = role in table and role not in metric.layout.reference
        names[given or (role if is_free and name not in table else name)] = name
    replaced = [name for name in own if name in table and name not in names]
    return table.drop(columns=replaced).rename(columns=names)


def _with_person_data(fit: Fit, sheet: Sheet, person_data: Any) -> Sheet:
    metric, ids = sheet.metric, sheet.index.get_level_values(0)
    table = as_frame(person_data, "person_data")
    names = [name for name in metric.layout.of_persons if name in table]
    if not names:
        used = listing(metric.layout.of_persons) or "none"
        raise DataError(
            f"person_data has no covariate that the model uses (it uses {used}). Leave it out, or "
            "correct the column names."
        )
    joined = join_person_data(fit, ids.unique(), table, numbering=sheet.numbering, columns=names)
    joined, persons = joined.reindex(ids), sheet.persons.reset_index(drop=True)
    for name in names:
        column = joined[name].reset_index(drop=True)
        persons[name] = merge_sources(name, persons[name], column) if name in persons else column
    return replace(sheet, persons=persons)


def merge_sources(name: str, own: pd.Series, joined: pd.Series) -> pd.Series:
    """A column by person that both the responses and `person_data` have, if they agree."""
    is_known = own.notna() & joined.notna()
    first, second = (x[is_known].astype(object).map(levels.label) for x in (own, joined))
    if (first != second).any():
        raise DataError(
            f"'{name}' differs between the responses and person_data for "
            f"{(first != second).sum():,} persons. Correct the ids, or drop one of the columns."
        )
    if not own.hasnans:
        return own
    return levels.tidy(own.astype(object).where(own.notna(), joined.astype(object)))


def _long(metric: Metric, table: pd.DataFrame) -> Sheet:
    layout, response = metric.layout, metric.lowered.model.response
    person = pd.factorize(levels.as_levels(table[metric.person])[0])[0]
    codes, labels = levels.as_levels(table[metric.item])
    used = levels.used_labels(codes, labels)
    item = item_places(metric, used)[levels.recode(codes, labels, used)]
    answered = table[response].notna().to_numpy()
    fixed = [(x, person, metric.person) for x in layout.of_persons]
    fixed += [(x, item, metric.item) for x in layout.of_items]
    for name, within, owner in fixed if answered.any() else ():
        if name in table and name not in layout.weights:
            values = pd.factorize(table[name])[0][answered]
            if not constant_within(values, within[answered]):
                raise DataError(
                    f"In the fit '{name}' had one value for each {owner}, and here it has several. "
                    f"Give each {owner} one value."
                )
    first = first_appearances(person)
    first[person[answered]] = np.flatnonzero(answered)
    theirs = [metric.person, *(name for name in layout.of_persons if name in table)]
    others = [x for x in layout.reference if x in table and x not in (*theirs, metric.item)]
    return Sheet(metric, table[theirs].iloc[first], person, item, table[[response, *others]])


def _find_item_columns(metric: Metric, table: pd.DataFrame, excluded: list[Any]) -> list[Any]:
    """The columns of a wide table that are items of the fit, or that look like misspelt ones."""
    model, codings = metric.lowered.model, get_codings(metric.lowered.memory)
    known = {levels.label(item) for item in metric.items[metric.item]}
    others = [x for x in table if x not in (*metric.layout.reference, metric.person, *excluded)]
    if not known & set(map(levels.label, others)):
        raise DataError(
            f"The responses have neither the columns '{metric.item}' and '{model.response}' nor a "
            f"column for any item, such as {listing(sorted(known), 3)}. They have "
            f"{listing(table.columns)}. Name the columns with person=, item= and response=."
        )
    codes = set(map(levels.label, model.categories))
    codes |= {"0", "1", "TRUE", "FALSE"} if codes in ({"0", "1"}, {"TRUE", "FALSE"}) else set()
    for coding in codings if codes else ():
        codes |= set(map(levels.label, [*coding.options, *coding.nonresponse.all_codes]))
    unknown = [x for x in others if levels.label(x) not in known]
    non_items = {metric.lowered.source.person_weights, *find_id_columns(table[unknown])}
    non_items |= {name for coding in codings for name in coding.other_columns}
    absent = set(map(_fold_name, known - set(map(levels.label, others))))

    def may_be_item(name: Any) -> bool:
        seen = set(levels.used_labels(*levels.as_levels(table[name])))
        if not seen or levels.label(name) in non_items:
            return False
        is_valid = seen <= codes if codes else levels.holds_numbers(table[name])
        return is_valid or _fold_name(levels.label(name)) in absent

    # A misspelt item must not pass for a column that does not matter.
    return [x for x in others if levels.label(x) in known or may_be_item(x)]


def _fold_name(name: str) -> str:
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name.casefold())


def _wide(
    metric: Metric, table: pd.DataFrame, columns: list[Any], pool_occasions: bool | None
) -> Sheet:
    model = metric.lowered.model
    indices = item_places(metric, [levels.label(name) for name in columns])
    ids = table[metric.person]
    if len(repeated := ids[ids.duplicated()].unique()):
        can_split = pool_occasions is not None
        unused = [x for x in table if x not in (*columns, metric.person)] if can_split else []
        candidates = [x for x in unused if not table.duplicated([metric.person, x]).any()]
        candidates.sort(key=lambda x: table[x].nunique())
        raise DataError(
            f"The persons {listing(repeated)} have several rows in a wide table. Give each row its "
            "own id; to pool a person's rows, pass a long table.",
            *map(suggest_by, candidates[:1]),
        )
    person = np.repeat(np.arange(len(table), dtype=np.int32), len(columns))
    theirs = [x for x in (metric.person, *metric.layout.of_persons) if x in table]
    rest = {model.response: levels.tidy(pd.Series(table[columns].to_numpy().ravel())).array}
    others = [x for x in metric.layout.reference if x in table and x not in theirs]
    rest |= _repeated(table[others], person)
    return Sheet(
        metric, table[theirs], person, np.tile(indices, len(table)), pd.DataFrame(rest, copy=False)
    )


def _complete(sheet: Sheet, is_scoring: bool) -> Sheet:
    """Without the rows that lack a response or a covariate."""
    metric, layout = sheet.metric, sheet.metric.layout
    optional = {metric.item, *layout.of_items, *layout.weights, *metric.person_groups}
    present = {*sheet.persons, *sheet.rest}
    absent = [name for name in layout.reference if name not in optional | present]
    if absent:
        raise DataError(
            f"The model uses {listing(absent)}, which the responses lack. Add these columns, or "
            "give the persons' covariates as person data."
        )
    persons, rest = (_mask_missing_values(metric, x) for x in (sheet.persons, sheet.rest))
    sheet = replace(sheet, persons=persons, rest=rest)
    answered = sheet.rest.iloc[:, 0].notna().to_numpy()
    kept = sheet.rest.notna().to_numpy().all(axis=1)
    kept &= sheet.persons.notna().to_numpy().all(axis=1)[sheet.person]
    # A table in which nobody answered is valid for scoring: each person gets the prior.
    if not kept.any() and (answered.any() or not len(kept) or not is_scoring):
        raise DataError("No row has a response and all the model's covariates. Check the table.")
    if (answered > kept).any():
        lacking = [
            x for part in (sheet.persons, sheet.rest.iloc[:, 1:]) for x in part if part[x].hasnans
        ]
        warn(f"{(answered > kept).sum():,} responses were left out for lack of {listing(lacking)}.")
    if kept.all():
        return sheet
    return replace(sheet, person=sheet.person[kept], item=sheet.item[kept], rest=sheet.rest[kept])


def _repeated(table: pd.DataFrame, rows: np.ndarray) -> dict[str, Any]:
    """Columns at these rows. Text goes as codes, because millions of strings are slow."""
    return {
        str(name): (column.array if pd.api.types.is_numeric_dtype(column) else _coded(column)).take(
            rows
        )
        for name, column in ((name, levels.tidy(each)) for name, each in table.items())
    }


def _coded(column: pd.Series) -> pd.Categorical:
    return pd.Categorical.from_codes(*levels.as_levels(column))


def _unweighted(bound: Bound, metric: Metric, given: dict[str, Any]) -> Bound:
    """Responses that come without weights count once each."""
    if WEIGHTS in bound.frame.columns and any(x not in given for x in metric.layout.weights):
        return replace(bound, frame=bound.frame.with_column(WEIGHTS, 1.0))
    return bound


def first_rows_of_persons(responses: Responses) -> np.ndarray:
    return first_rows(responses.person, len(responses.persons))
