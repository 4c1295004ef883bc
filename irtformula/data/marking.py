"""Infer a `Coding` from the arguments of `compose` and the answers, and report on the result."""

import numpy as np
import pandas as pd

from irtformula.data.answers import Answer, Answers, stray_codes
from irtformula.data.audit import Audit
from irtformula.data.coding import Coding, suggest_categories
from irtformula.data.keys import Key, audit_key, get_option_kind, warn_of_stray_codes
from irtformula.data.missing_codes import find_missing_codes
from irtformula.data.nonresponse import Nonresponse
from irtformula.errors import DataError, listing


def infer_coding(
    answers: Answers,
    is_answered: np.ndarray,
    is_wrong: np.ndarray,
    *,
    nonresponse: Nonresponse,
    key: Key,
    reverse: list[str],
    categories: list[Answer] | None,
    audit: Audit,
) -> Coding:
    """Validate the answers against the arguments. With a key, `categories` are its options."""
    conflicting = [name for name in reverse if name in key]
    if conflicting:
        raise DataError(
            f"{listing(conflicting)} cannot be both scored by key and reversed. Choose one."
        )
    is_keyed = answers.select_items(key)
    keyed, unkeyed = is_answered & is_keyed, is_answered & ~is_keyed
    declared_options, declared_levels = (categories, None) if key else (None, categories)
    levels = declared_levels or _find_levels(answers, unkeyed, nonresponse)
    is_text = any(isinstance(level, str) for level in levels)
    if is_text and key:
        raise DataError(f"{answers.locate(levels, unkeyed)}, but no key. Give the item a key.")
    if is_text and not declared_levels and (reverse or is_wrong.any()):
        raise DataError(
            "Text answers have no order, so none is the reverse of another or the wrong one. "
            "Order them, or give a key.",
            suggest_categories(levels),
        )
    coding = Coding(
        answers.items,
        nonresponse,
        key,
        declared_options or [x for x in answers.distinct(keyed) if get_option_kind(x)],
        declared_options is not None,
        reverse,
        levels if declared_levels or is_text else list(dict.fromkeys(levels[:1] + levels[-1:])),
        declared_levels is not None,
    )
    coding.validate_answers(answers, is_answered)
    if key:
        if categories is None:
            warn_of_stray_codes(answers, keyed, key, nonresponse, audit)
        audit_key(answers, is_answered, key, nonresponse, audit)
    if reverse:
        if not declared_levels:
            _validate_inferred_range(levels, answers, unkeyed, coding, audit)
        names = listing(reverse, most=len(reverse))
        audit.note(f"Reversed over '{levels[0]}' to '{levels[-1]}': {names}.")
    if (
        not declared_levels
        and not is_text
        and (codes := find_missing_codes(np.array(levels, float)))
    ):
        audit.warn(
            f"{answers.locate(codes, unkeyed)}, far from the other answers.",
            nonresponse.suggest_missing_codes(codes),
            suggest_categories(levels),
        )
    return coding


def encode_responses(
    coding: Coding, answers: Answers, is_answered: np.ndarray, is_wrong: np.ndarray
) -> np.ndarray | pd.Categorical:
    """The response column for the cells that are answered or wrong, person by person."""
    scores = coding.encode(answers, is_answered, is_wrong)[is_answered | is_wrong]
    if coding.is_text:
        labelled = coding.label_ranks(scores)
        # A Categorical would claim an order, and so a "success", that nobody declared.
        return labelled if coding.has_declared_levels else np.asarray(labelled)
    is_whole = all(isinstance(x, int) and abs(x) < 2**53 for x in coding.levels)
    responses = scores.astype(np.int64) if is_whole and not (scores % 1).any() else scores
    if coding.levels != sorted(coding.levels):
        # Plain numbers would be ordered by value, not as declared.
        return pd.Categorical(responses, coding.levels, ordered=True)
    return responses


def _find_levels(answers: Answers, cells: np.ndarray, nonresponse: Nonresponse) -> list[Answer]:
    observed = answers.distinct(cells)
    words = [value for value in observed if isinstance(value, str)]
    if words and len(words) < len(observed):
        raise DataError(
            f"{answers.locate(words, cells)}, among answers that are numbers. If that column is "
            "no item, take it out of the items.",
            nonresponse.suggest_missing_codes(words),
        )
    return sorted(observed)


def _validate_inferred_range(
    levels: list[Answer], answers: Answers, cells: np.ndarray, coding: Coding, audit: Audit
) -> None:
    """With no declared range, all items together define it: never one item alone."""
    if not levels:
        raise DataError("There are no answers to reverse.")
    if strays := stray_codes(levels):
        raise DataError(
            f"{answers.locate(strays, cells)}, far from the other answers, so the range to "
            "reverse over is unclear.",
            coding.nonresponse.suggest_missing_codes(strays),
            suggest_categories(levels),
        )
    spans_range = np.logical_and.reduce(
        [(answers.among([end]) & cells).any(axis=0) for end in (levels[0], levels[-1])]
    )
    if not spans_range[np.isin(answers.items, coding.reverse)].all():
        audit.warn(
            f"The range for reversing, {levels[0]:g} to {levels[-1]:g}, was taken from all items "
            "together, and not every reversed item spans it.",
            suggest_categories(levels),
        )
