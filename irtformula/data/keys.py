"""Scoring answers as right or wrong by a key."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import BLANK, Answer, Answers, as_answer, stray_codes
from irtformula.data.audit import Audit, counted
from irtformula.data.joining import keyed_table, label_text
from irtformula.data.nonresponse import Nonresponse
from irtformula.data.tables import as_list, require_column
from irtformula.errors import DataError, Remedy, listing

Key = dict[str, list[Answer]]


def read_key(key: Any, items: list[str], item: str, audit: Audit) -> Key:
    """The right answers of each keyed item, from a mapping, a table or a list in item order."""
    if key is None:
        return {}
    if isinstance(key, Mapping | pd.Series):
        pairs = list(key.items())
    elif isinstance(key, list | tuple | np.ndarray):
        if len(key) != len(items):
            raise DataError(f"The key has {len(key)} entries for {counted(len(items), 'item')}.")
        pairs = list(zip(items, key, strict=True))
    else:
        pairs = _key_rows(keyed_table(key, [item], "key"), item)
    names = pd.Index([label_text(name) for name, _ in pairs])
    if names.has_duplicates:
        raise DataError(
            f"The key lists {listing(names[names.duplicated()].unique())} more than once. "
            "For several right answers, pass a dict such as {'i1': ['A', 'C']}."
        )
    entries = dict(zip(names, (right for _, right in pairs), strict=True))
    absent = [name for name in items if name not in entries]
    if absent:
        raise DataError(
            f"The key has no entry for {listing(absent)}. Add them, with an empty key (None) for "
            "an item that is already scored."
        )
    if len(unused := names.difference(items, sort=False)):
        audit.note(f"The key's entries for {counted(len(unused), 'other item')} were not used.")
    rights = {name: [as_answer(right) for right in as_list(entries[name])] for name in items}
    return {name: right for name, right in rights.items() if right not in ([], [BLANK])}


def _key_rows(table: pd.DataFrame, item: str) -> list[tuple[Any, Any]]:
    require_column(table, item, "key")
    others = [name for name in table.columns if name != item]
    column = others[0] if len(others) == 1 else "key"
    require_column(table, column, "key")
    return list(zip(table[item], table[column], strict=True))


def score_by_key(answers: Answers, key: Key) -> np.ndarray:
    """A mask of the cells that hold a keyed answer. Letter case does not matter."""
    option_codes, options = pd.factorize(np.array([str(x).casefold() for x in answers.values]))
    indices = {option: index for index, option in enumerate(options)}
    keyed_pairs = [
        item * len(options) + indices[option]
        for item, name in enumerate(answers.items)
        for right in key.get(name, ())
        if (option := str(right).casefold()) in indices
    ]
    pairs = answers.item_indices.astype(np.int64) * len(options) + option_codes[answers.codes]
    return np.isin(pairs, keyed_pairs)


def audit_key(
    answers: Answers, is_answered: np.ndarray, key: Key, nonresponse: Nonresponse, audit: Audit
) -> None:
    """Record what the key scored in a wide table, and report keyed answers that cannot be right."""
    codes = set(nonresponse.all_codes) - {BLANK}
    if conflicting := [name for name, rights in key.items() if codes.intersection(rights)]:
        raise DataError(
            f"The keyed answer to {listing(conflicting)} is also a code for no answer. Correct "
            "the key or the codes."
        )
    unkeyed = [name for name in answers.items if name not in key]
    rest = f"; taken as already scored: {listing(unkeyed)}" if unkeyed else ""
    audit.note(f"Scored by key: {counted(len(key), 'item')}{rest}.")
    is_unchosen = is_answered.any(axis=0) & ~(score_by_key(answers, key) & is_answered).any(axis=0)
    unchosen = [x for x, flag in zip(answers.items, is_unchosen, strict=True) if flag and x in key]
    if unchosen:
        audit.warn(f"Nobody gave the keyed answer to {listing(unchosen)}. Check the key.")


def find_stray_answers(answers: Answers, cells: np.ndarray, key: Key) -> list[Answer]:
    """Answers of another kind than the key's. Scoring hides them, by turning them into a 0."""
    observed = answers.distinct(cells)
    kinds = {get_option_kind(right) for rights in key.values() for right in rights}
    foreign = [] if None in kinds else [x for x in observed if get_option_kind(x) not in kinds]
    return foreign or stray_codes(observed)


def warn_of_stray_codes(
    answers: Answers, cells: np.ndarray, key: Key, nonresponse: Nonresponse, audit: Audit
) -> None:
    if strays := find_stray_answers(answers, cells, key):
        options = sorted(answers.distinct(cells), key=str)
        audit.warn(
            f"{answers.locate(strays, cells)}, unlike the other answers, and it was scored by "
            "the key.",
            nonresponse.suggest_missing_codes(strays),
            Remedy("categories", options, "if these are all valid options"),
        )


def get_option_kind(answer: Answer) -> str | None:
    """Options are numbered or lettered. Where the key is free text, any answer may be meant."""
    if not isinstance(answer, str):
        return "number"
    return "letter" if len(answer) == 1 and answer.isalpha() else None
