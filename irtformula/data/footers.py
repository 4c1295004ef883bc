"""Rows that are no data: totals, notes and the key. Only the plain cases are left out."""

from functools import cache

import numpy as np
import pandas as pd

from irtformula.data.read_options import ReadOptions
from irtformula.data.vocabulary import EMPTY, CellDictionary, is_id_name
from irtformula.errors import listing

_SUMMARY = (
    r"(?i)(grand |overall |group |class |sub-?)?"
    r"(totals?|sums?|means?|averages?|avg|median|std|stdev|variance|count"
    r"|p[- ]values?|(%|percent|proportion) ?correct|summe|gesamt|mittelwert|moyenne)([ .:].*)?"
)
_SUMMARY_OR_NAME = r"(?i)(n|sd|min(imum)?|max(imum)?)[.:]?"
_KEY = r"(?i)(answer |scoring )?key:?|correct( answers?)?:?|points possible"
_MARKED_NOTE = r"(?s)(#|```|\*|\pL[\pL ]*:(\s|$)).*"
_PERCENTAGE = r"[\d.,]+ ?%"
_MIN_DATA_ROWS = 2
_MIN_COMPARED_ROWS = 4
_MAX_EDGE_ROWS = 3
_MAX_LABEL_LENGTH = 40
_MIN_IDENTIFIER_LENGTH = 3


def drop_footer(
    body: pd.DataFrame, dictionary: CellDictionary, options: ReadOptions
) -> pd.DataFrame:
    if body.shape[1] < 2:
        return body
    cells = body.to_numpy()
    columns, labels = _get_labels(cells)
    is_summary = dictionary.matching(f"{_SUMMARY}|{_SUMMARY_OR_NAME}")
    is_marked, is_prose = map(dictionary.matching, (_MARKED_NOTE, "(?s).* .*"))
    is_figure, is_name = _find_figures(dictionary), _find_names(dictionary)
    words = (dictionary.is_word & ~is_figure)[cells].sum(axis=1)
    # A label that recurs is a level, such as an item called "count" in a long table.
    like_total = is_summary[labels] & (words == 1) & (np.bincount(labels)[labels] == 1)
    is_lone = (cells != EMPTY).sum(axis=1) == 1
    like_note = (is_marked[labels] & ~is_figure[cells].any(axis=1)) | (is_prose[labels] & is_lone)
    like_data = ~(dictionary.is_word[labels] & (like_total | like_note))
    like_data |= options.is_kept(body.index)
    start = max(_MIN_DATA_ROWS, int(np.flatnonzero(like_data).max(initial=0)) + 1)

    @cache
    def above(column: int) -> tuple[set[int], bool, bool, bool]:
        """The column's cells in the data, and whether any is a name, prose or like a note."""
        seen = pd.unique(cells[:start, column])
        return set(seen), is_name[seen].any(), is_prose[seen].any(), is_marked[seen].any()

    def is_footer(row: int) -> bool:
        label = labels[row]
        seen, has_names, has_prose, has_marks = above(columns[row])
        if label in seen:
            return False
        # Among names or words, "Sum" may be one more; a real total has values unlike the answers.
        if like_total[row] and (
            not has_names or _are_foreign(cells[[row]], cells[:start], is_figure, min_count=2)[0]
        ):
            return True
        # A row without figures may be a person who answered nothing, unless it is unlike the rest.
        return like_note[row] and not (has_marks if is_marked[label] else has_prose)

    end = len(cells)
    while end > start and is_footer(end - 1):
        end -= 1
    if end < len(cells):
        rows = body.index[end:]
        options.warn(
            f"{list_rows(body.iloc[end:], dictionary)} {'was' if len(rows) == 1 else 'were'} left "
            "out as a note or a total.",
            options.make_remedy("skip", rows, "to confirm that"),
            options.make_remedy("keep_rows", rows, "if that is data"),
        )
    return body.iloc[:end]


def find_summaries(body: pd.DataFrame, dictionary: CellDictionary) -> np.ndarray:
    """Which rows may be a subtotal, a key, or a total without a known label."""
    cells = body.to_numpy()
    labels = _get_labels(cells)[1]
    is_labelled = dictionary.matching(f"{_SUMMARY}|{_KEY}")[labels]
    others, is_figure, is_name = (
        cells[~is_labelled],
        _find_figures(dictionary),
        _find_names(dictionary),
    )
    if len(others) < _MIN_DATA_ROWS:
        return np.zeros(len(body), dtype=bool)
    is_suspect = is_labelled.copy()
    if is_labelled.any() and is_name[labels[~is_labelled]].any():
        is_suspect[is_labelled] = _are_foreign(cells[is_labelled], others, is_figure, measured=True)
        is_suspect &= ~dictionary.matching(r"\p{Ll}.*")[labels]
    if len(others) > _MIN_COMPARED_ROWS and not is_labelled[-1]:
        is_suspect[-1] = _are_foreign(others[-1:], others[:-1], is_figure, min_count=2)[0]
    if len(others) > _MIN_COMPARED_ROWS and is_id_name(body.columns[0]):
        # The key or the most points, under any label, often stand above the first person.
        is_suspect[0] |= is_name[cells[0, 0]] and not is_name[cells[1:, 0]].any()
    return is_suspect | _find_rows_without_id(body, dictionary)


def is_identifier(column: np.ndarray, dictionary: CellDictionary) -> bool:
    """Whether the cells are distinct names, addresses or serial numbers."""
    if len(column) < _MIN_COMPARED_ROWS or len(pd.unique(column)) < len(column):
        return False
    texts = dictionary.texts[column]
    if dictionary.is_word[column].all():
        return max(map(len, texts)) >= _MIN_IDENTIFIER_LENGTH
    return all(text.isdigit() for text in texts)


def list_rows(rows: pd.DataFrame, dictionary: CellDictionary) -> str:
    """Row numbers with the start of each row's first value, as the subject of a sentence."""
    texts = dictionary.texts[_get_labels(rows.to_numpy())[1]]
    labels = [x if len(x) <= _MAX_LABEL_LENGTH else f"{x[:_MAX_LABEL_LENGTH]}..." for x in texts]
    if len(rows) == 1:
        return f"Row {rows.index[0]} ('{labels[0]}')"
    return f"Rows {listing(rows.index)} ({listing(labels)})"


def _find_rows_without_id(body: pd.DataFrame, dictionary: CellDictionary) -> np.ndarray:
    """The first and last rows that lack an id or a name which every other row has.

    Gradebooks write maximum points and averages so, in any language.
    """
    cells = body.to_numpy()
    lacks_id = np.zeros(len(cells), dtype=bool)
    for index in np.flatnonzero((cells[[0, -1]] == EMPTY).any(axis=0)):
        is_empty = cells[:, index] == EMPTY
        filled = np.flatnonzero(~is_empty)
        if is_empty.sum() > min(_MAX_EDGE_ROWS, len(filled) - 1) or (np.diff(filled) > 1).any():
            continue
        values = cells[filled, index]
        is_name = dictionary.is_word[values].all() and is_identifier(values, dictionary)
        if is_name or is_id_name(body.columns[index]):
            lacks_id |= is_empty
    return lacks_id


def _are_foreign(
    rows: np.ndarray,
    others: np.ndarray,
    is_figure: np.ndarray,
    *,
    measured: bool = False,
    min_count: int = 1,
) -> np.ndarray:
    """Whether most of a row's figures, and at least `min_count`, occur in no other row.

    Unless `measured`, columns of many values do not count: there, every row has its own.
    """
    judged, unseen = is_figure[rows], np.zeros(rows.shape, dtype=bool)
    for index, column in enumerate(others.T):
        filled = column[column != EMPTY]
        seen = pd.unique(filled)
        judged[:, index] &= measured or 0 < len(seen) <= max(2, len(filled) / 2)
        unseen[:, index] = ~np.isin(rows[:, index], seen, kind="table")
    return (unseen & judged).sum(axis=1) > np.maximum(min_count - 1, judged.sum(axis=1) / 2)


def _get_labels(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column of each row's first filled cell, and that cell."""
    columns = (cells != EMPTY).argmax(axis=1)
    return columns, cells[np.arange(len(cells)), columns]


def _find_figures(dictionary: CellDictionary) -> np.ndarray:
    return dictionary.is_number | dictionary.matching(_PERCENTAGE)


def _find_names(dictionary: CellDictionary) -> np.ndarray:
    """Words without a digit, which stand out among ids such as 7 and p07."""
    return dictionary.is_word & dictionary.matching(r"\D+")
