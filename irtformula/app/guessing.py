"""A first guess at the roles of a table's columns. Any explicit choice overrides it."""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from irtformula.data.answers import BLANK, as_answer
from irtformula.data.identity import find_id_columns, has_id_name

_PERSON = re.compile(
    r"(person|subject|student|participant|respondent|child|user|candidate|pupil|examinee)"
    r"[\W_]?(id|code|no|nr|number)?|id",
    re.IGNORECASE,
)
_ITEM = re.compile(r"(item|question|word)[\W_]?(id|code|name|no|nr)?", re.IGNORECASE)
_RESPONSE = re.compile(r"response|resp|y|score|correct|answer|value", re.IGNORECASE)
_MAX_CATEGORIES = 12
_MAX_ID_CANDIDATES = 6
_SAMPLE_ROW_COUNT = 2000


@dataclass(frozen=True)
class RoleGuess:
    """Column names. None leaves the choice to the user."""

    layout: str
    person: str | None
    id_candidates: list[str]
    """The columns that might identify the rows' persons, the likeliest first."""
    item: str | None
    response: str | None
    first: str | None
    last: str | None


def guess_roles(table: pd.DataFrame) -> RoleGuess:
    named_person, item, response = (
        next(filter(pattern.fullmatch, table.columns), None)
        for pattern in (_PERSON, _ITEM, _RESPONSE)
    )
    is_long = bool(item) and not (named_person and table[named_person].is_unique)
    sample = table.head(_SAMPLE_ROW_COUNT)
    items = _guess_items(sample.drop(columns=[named_person] if named_person else []))
    candidates = [] if is_long else find_id_columns(table, items)
    named = list(filter(has_id_name, candidates))
    person = named_person
    if "person" in table.columns:
        person = "person"
    elif len(named) == 1 and table[named[0]].is_unique and not table[named[0]].hasnans:
        person = named[0]
    elif len(named) > 1:
        person = None
    candidates = candidates[:_MAX_ID_CANDIDATES]
    first, last = (items[0], items[-1]) if items else (None, None)
    return RoleGuess("long" if is_long else "wide", person, candidates, item, response, first, last)


def _guess_items(table: pd.DataFrame) -> list[str]:
    """Return the longest run of similar columns with few values, less its unnumbered ends."""
    runs: list[list[str]] = [[]]
    previous: set[object] = set()
    for name, column in table.items():
        distinct = column.dropna().unique()
        if len(distinct) > _MAX_CATEGORIES:
            runs.append([])
            continue
        # One stray word turns a column of numbers into text, and must not end the run.
        features: set[object] = {answer for answer in map(as_answer, distinct) if answer != BLANK}
        features |= {
            ("is_text", column.dtype.kind not in "biuf"),
            ("name", _mask_digits(str(name))),
        }
        if not features & previous:
            runs.append([])
        runs[-1].append(str(name))
        previous = features
    return max(map(_trim_run, runs), key=len)


def _trim_run(run: list[str]) -> list[str]:
    counts = Counter(map(_mask_digits, run))
    min_count = 3 if max(counts.values(), default=0) >= 3 else 2
    indices = [k for k, name in enumerate(run) if counts[_mask_digits(name)] >= min_count]
    is_numbered = 2 * len(indices) > len(run) or len(indices) >= 5
    return run[indices[0] : indices[-1] + 1] if is_numbered else run


def _mask_digits(name: str) -> str:
    """`Q2_1` and `Q2_10` both give `Q#_#`. Text after the last digit is dropped."""
    return re.sub(r"(?<=#)[^#]*$", "", re.sub(r"\d+", "#", name))
