"""Gives new responses the coding of a fit, exactly once.

Unless the caller or the table's `attrs` say whether the responses are raw or coded, both readings
are computed. One is used if it alone is valid, if it reproduces the fit's own rows, or if the
items' correlations decide. Otherwise the responses are refused.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.answers import BLANK, Answer, Answers, as_answer
from irtformula.data.audit import Audit
from irtformula.data.coding import Coding
from irtformula.data.joining import Ids
from irtformula.data.keys import find_stray_answers
from irtformula.data.provenance import read_codings
from irtformula.data.tables import require_column, warn
from irtformula.errors import DataError, Remedy, listing
from irtformula.lowering.coding_evidence import (
    Cells,
    lookup_fitted_scores,
    matches_fitted_scores,
    measure_agreement,
)
from irtformula.lowering.lower import Lowered
from irtformula.lowering.provenance import get_codings

STATE_RAW = Remedy("coded", False, "if they are raw answers, like those of the calibration")
STATE_CODED = Remedy("coded", True, "if they are already coded")

_INVALID = -1
"""The position of a response that is not a category of the model."""
_MIN_CELLS_WITHOUT_OPTIONS = 30


@dataclass(frozen=True)
class _Reading:
    """The responses under one assumption: each cell's index into `values`."""

    codes: np.ndarray
    values: list[Answer]

    def to_series(self) -> pd.Series:
        values = [np.nan if x == BLANK else x for x in self.values]
        is_used = np.bincount(self.codes, minlength=len(values)) > 0
        if any(isinstance(x, str) and used for x, used in zip(values, is_used, strict=True)):
            return pd.Series(np.array(values, dtype=object)[self.codes])
        numbers = [np.nan if isinstance(x, str) else x for x in values]
        return pd.Series(np.array(numbers, dtype=float)[self.codes])

    def get_scores(self, categories: list[Answer]) -> np.ndarray:
        """As the model's `y`: positions among `categories`, or numbers if there are none."""
        positions = {x: index for index, x in enumerate(categories)} | {BLANK: np.nan}
        scores = [
            positions.get(x, _INVALID if categories or isinstance(x, str) else x)
            for x in self.values
        ]
        return np.array(scores, dtype=float)[self.codes]


def recode_table(lowered: Lowered, table: pd.DataFrame, coded: bool | None) -> pd.DataFrame:
    """A long table in the model's own columns, with its responses in the model's coding."""
    model = lowered.model
    validate_coded(lowered, coded)
    codings = get_codings(lowered.memory)
    needs_items = any(coding.key or coding.reverse for coding in codings)
    if not codings or model.response not in table or not (needs_items or model.item in table):
        return table
    require_column(table, str(model.item))
    persons = table.get(model.person, pd.Series(np.arange(len(table))))
    cells = Cells(encode_ids(persons), encode_ids(table[model.item]))
    recorded = read_codings(table, model.response)
    responses = recode_responses(lowered, table[model.response], cells, recorded, coded)
    return table.assign(**{model.response: responses.array})


def encode_ids(column: pd.Series) -> Ids:
    """The ids as text, in order of first appearance. A missing id is the empty text."""
    codes, labels = levels.as_levels(column)
    indices, used = pd.factorize(codes)
    return Ids(pd.Index(np.array([*labels, ""], dtype=object)[used], dtype=object), indices)


def validate_coded(lowered: Lowered, coded: Any) -> None:
    if not (coded is None or isinstance(coded, bool | np.bool_)):
        raise DataError(f"coded must be True, False or None; got {coded!r}.")
    if coded is not None and not coded and not get_codings(lowered.memory):
        raise DataError(
            "The responses are stated to be raw, but this fit stores no coding to apply: its table "
            "did not come straight from compose. Compose the new answers as the fitted ones were."
        )


def recode_responses(
    lowered: Lowered,
    responses: pd.Series,
    cells: Cells,
    recorded: list[Coding],
    coded: bool | None,
    row_indices: np.ndarray | None = None,
) -> pd.Series:
    """The responses in the model's coding, with NaN where a cell yields none.

    Args:
        lowered: The model.
        responses: A value per cell.
        cells: The person and item of each.
        recorded: The codings that `compose` has already applied to the table.
        coded: Whether the responses are already coded; None to infer it.
        row_indices: Each cell's row in the user's table, if the table is wide.
    """
    labels = list(cells.items.labels)
    present = [labels[k] for k in np.flatnonzero(np.bincount(cells.items.indices))]
    codings = _select_codings(get_codings(lowered.memory), present)
    if not codings or responses.empty:
        return responses
    coded = _reconcile_with_record(codings, _select_codings(recorded, present), present, coded)
    categories = [as_answer(x) for x in lowered.model.categories]
    partial = [coding.drop_transforms(categories) for coding in codings]
    if levels.holds_numbers(responses) and all(
        x.is_identity for x in (partial if coded else codings)
    ):
        return responses
    column = Answers.of(responses.to_frame())
    rows = np.arange(len(responses)) if row_indices is None else row_indices
    answers = Answers(
        column.codes[:, 0], column.values, labels, cells.items.indices, cells.persons.indices, rows
    )
    if coded is None:
        coded = _infer_coded(lowered, answers, cells, codings, partial, categories)
    if not coded:
        _warn_of_stray_answers(codings, answers)
    return _apply_codings(partial if coded else codings, answers).to_series()


def _select_codings(codings: list[Coding], items: list[str]) -> list[Coding]:
    present = set(items)
    return [coding for coding in codings if not present.isdisjoint(coding.items)]


def _reconcile_with_record(
    codings: list[Coding], recorded: list[Coding], items: list[str], coded: bool | None
) -> bool | None:
    """What the record of `compose` on the new table adds to the caller's statement."""
    expected, actual = (_list_transforms(x, items) for x in (codings, recorded))
    if coded is not None:
        if actual and not coded:
            raise DataError(
                "The responses are stated to be raw, but compose has already scored or reversed "
                f"{listing(actual)}. They would be coded twice.",
                STATE_CODED,
            )
        return bool(coded)
    if not recorded:
        return None
    conflicting = [
        item
        for item in items
        if expected.get(item) != actual.get(item) and (item in expected or actual[item] != ("key",))
    ]
    if conflicting and actual and expected:
        raise DataError(
            f"The items {listing(conflicting)} were composed with another key, reversal or range "
            "than in the fit. Give the raw table instead, or compose it as the fitted one was.",
            replace(STATE_CODED, purpose="if the difference is intended"),
        )
    rules = {(x.nonresponse.omitted, x.nonresponse.not_reached) for x in codings}
    if any(x.nonresponse.scores_as_wrong for x in codings) and any(
        x.has_dropped_cells and (x.nonresponse.omitted, x.nonresponse.not_reached) not in rules
        for x in recorded
    ):
        raise DataError(
            "The fit scores some unanswered items as wrong, but these responses were composed "
            "with other rules, which left cells out. Give the raw table instead.",
            replace(STATE_CODED, purpose="if the difference is intended"),
        )
    # A table that compose only reshaped is as raw, or as coded, as its wide table was.
    is_scored = actual or any(x.nonresponse.scores_as_wrong for x in recorded)
    return True if is_scored and (actual or not expected) else None


def _list_transforms(codings: list[Coding], items: list[str]) -> dict[str, tuple[Answer, ...]]:
    transforms = {x: y for coding in codings for x, y in coding.list_transforms().items()}
    return {item: transforms[item] for item in items if item in transforms}


def _select_cells(coding: Coding, answers: Answers) -> tuple[np.ndarray, Answers]:
    """The indices of the cells of the coding's items, and those cells in its item order."""
    items = pd.Index(coding.items, dtype=object).get_indexer(answers.items)[answers.item_indices]
    cells = np.flatnonzero(items >= 0)
    persons, rows = answers.person_indices[cells], answers.row_indices[cells]
    codes = answers.codes[cells]
    return cells, Answers(codes, answers.values, coding.items, items[cells], persons, rows)


def _apply_codings(codings: list[Coding], answers: Answers) -> _Reading:
    codes, values = answers.codes.copy(), list(answers.values)
    for coding in codings:
        cells, selected = _select_cells(coding, answers)
        is_answered, is_wrong = coding.nonresponse.classify(selected, Audit())
        if coding.is_key_withheld and (is_answered & selected.select_items(coding.key)).any():
            raise DataError(
                "The responses seem to be raw answers, but this item bank was made without its "
                "answer key. Score them by the key first, or make the bank with the key included.",
                STATE_CODED,
            )
        try:
            coding.validate_answers(selected, is_answered)
        except DataError as error:
            # The remedies are arguments of compose, which the caller cannot pass here.
            raise DataError(
                f"{error.cause} Empty the cells that are outside the categories of the fit."
            ) from None
        scores = coding.encode(selected, is_answered, is_wrong)
        indices, distinct = pd.factorize(
            np.where(is_answered | is_wrong, scores, np.nan), use_na_sentinel=False
        )
        codes[cells] = len(values) + indices
        values += map(as_answer, coding.label_ranks(distinct) if coding.is_text else distinct)
    return _Reading(codes, values)


def _infer_coded(
    lowered: Lowered,
    answers: Answers,
    cells: Cells,
    codings: list[Coding],
    partial: list[Coding],
    categories: list[Answer],
) -> bool:
    """Whether the responses are already coded. `partial` are the codings for that reading."""
    raw, coded = (_try_reading(x, answers, categories) for x in (codings, partial))
    if any(_holds_scores(coding, answers, categories) for coding in codings):
        if coded is not None:
            return True
        raise DataError(
            "The keyed items hold 0 or 1 where the calibration had no such option, beside other "
            "answers. They are neither raw answers nor scores; empty any codes for no answer.",
            STATE_RAW,
        )
    if coded is not None and (withheld := _find_unscorable_items(codings, answers)):
        raise DataError(
            f"The responses to {listing(withheld)} could be options as well as scores, and this "
            "item bank was made without its answer key. Score raw answers by the key first.",
            STATE_CODED,
        )
    if raw is None or coded is None:
        return coded is not None
    is_different = (raw != coded) & ~(np.isnan(raw) & np.isnan(coded))
    if not is_different.any():
        return False
    shared, fitted = lookup_fitted_scores(lowered, cells)
    is_raw, is_coded = (matches_fitted_scores(x[shared], fitted) for x in (raw, coded))
    if is_raw != is_coded:
        return is_coded
    is_different &= ~answers.among([BLANK])
    if not is_different.any():
        return False  # Only the rule for empty cells is at stake, and it is the fit's.
    is_changed = np.bincount(cells.items.indices, is_different, len(cells.items.labels)) > 0
    for_raw, for_coded = (measure_agreement(lowered, cells, x, is_changed) for x in (raw, coded))
    if for_raw * for_coded < 0:
        return for_coded > 0
    raise DataError(
        f"The fit scored or reversed the items {listing(cells.items.labels[is_changed])}, and "
        "these responses are valid both before and after that coding. State which they are.",
        STATE_RAW,
        STATE_CODED,
    )


def _try_reading(
    codings: list[Coding], answers: Answers, categories: list[Answer]
) -> np.ndarray | None:
    """The model's `y` under these codings, or None if they give no valid responses."""
    try:
        scores = _apply_codings(codings, answers).get_scores(categories)
    except DataError:
        return None
    return None if categories and (scores == _INVALID).any() else scores


def _holds_scores(coding: Coding, answers: Answers, categories: list[Answer]) -> bool:
    """Whether the keyed items hold scores that cannot be the calibration's options."""
    cells = answers.select_items(coding.key) & ~answers.among([BLANK])
    observed, options = set(answers.distinct(cells)), set(coding.options)
    rights = {right for rights in coding.key.values() for right in rights}
    is_free_text = any(len(str(right)) > 1 for right in rights)
    if observed & {0, 1} - options - rights - set(coding.nonresponse.all_codes):
        return not is_free_text or observed <= {0, 1}
    # Options 0, 1, 2 and 3, say: so many answers would include one above 1.
    is_many = cells.sum() >= _MIN_CELLS_WITHOUT_OPTIONS
    return bool(is_many and observed <= {0, 1} and len(options - set(categories)) > 1)


def _find_unscorable_items(codings: list[Coding], answers: Answers) -> list[str]:
    """The items with a withheld key, if all their answers are among the calibration's options."""
    for coding in (x for x in codings if x.is_key_withheld):
        cells = answers.select_items(coding.key) & ~answers.among([BLANK])
        observed = set(answers.distinct(cells))
        if observed and observed <= {*coding.options, *coding.nonresponse.all_codes}:
            return [answers.items[k] for k in np.unique(answers.item_indices[cells])]
    return []


def _warn_of_stray_answers(codings: list[Coding], answers: Answers) -> None:
    for coding in codings:
        if coding.key and not coding.has_declared_options and not coding.is_key_withheld:
            cells = answers.select_items(coding.key) & ~answers.among(coding.nonresponse.all_codes)
            if strays := find_stray_answers(answers, cells, coding.key):
                warn(
                    f"{answers.locate(strays, cells)}, unlike the other answers, and it was scored "
                    "by the key. Empty such cells if they stand for no answer."
                )
