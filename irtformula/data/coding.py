"""How `compose` turned answers into responses, in a form that applies to new answers too."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import BLANK, Answer, Answers
from irtformula.data.keys import Key, score_by_key
from irtformula.data.nonresponse import Nonresponse
from irtformula.errors import DataError, Remedy, listing


@dataclass(frozen=True)
class Coding:
    """The coding of one call of `compose`. `dataclasses.asdict` gives plain JSON."""

    items: list[str]
    """In test order, which defines the items not reached."""
    nonresponse: Nonresponse
    key: Key
    """An item with an empty list was scored by a key that is withheld."""
    options: list[Answer]
    """The keyed items' declared options, or else the observed numbers and letters."""
    has_declared_options: bool
    reverse: list[str]
    levels: list[Answer]
    """The scale of the items without a key. Of undeclared numbers, only the two ends."""
    has_declared_levels: bool
    response: str = "response"
    other_columns: tuple[str, ...] = ()
    """The columns of the wide table that were not items."""
    has_dropped_cells: bool = False

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Coding:
        converted: dict[str, Any] = {
            "nonresponse": Nonresponse(**fields["nonresponse"]),
            "other_columns": tuple(fields["other_columns"]),
        }
        return cls(**fields | converted)

    @property
    def is_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    @property
    def is_key_withheld(self) -> bool:
        return not all(self.key.values())

    @property
    def is_identity(self) -> bool:
        """Whether it leaves every number as it is."""
        return not (self.key or self.reverse or any(self.nonresponse.codes.values()))

    def list_transforms(self) -> dict[str, tuple[Answer, ...]]:
        """By item, the transform that changes its answers; items without one are absent."""
        ends = (*self.levels[:1], *self.levels[-1:])
        return dict.fromkeys(self.key, ("key",)) | dict.fromkeys(self.reverse, ("reverse", *ends))

    def redact(self, include_key: bool) -> Coding:
        """The coding for an item bank, which must not hold the extremes of continuous responses."""
        needs_levels = self.reverse or self.has_declared_levels or self.nonresponse.scores_as_wrong
        return replace(
            self,
            key=self.key if include_key else {item: [] for item in self.key},
            levels=self.levels if needs_levels or self.is_text else [],
        )

    def drop_transforms(self, categories: Collection[Answer]) -> Coding:
        """The coding for coded responses: only the codes that are not in `categories` apply."""
        codes = {
            kind: [code for code in values if code != BLANK and code not in categories]
            for kind, values in self.nonresponse.codes.items()
        }
        return replace(
            self,
            nonresponse=replace(self.nonresponse, codes=codes),
            key={},
            reverse=[],
            levels=self.levels or [0, 1],
            has_declared_options=False,
        )

    def encode(self, answers: Answers, is_answered: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
        """The score of each cell, or for a text scale its rank. Other cells are undefined."""
        is_keyed = answers.select_items(self.key)
        if self.is_text:
            scale: list[Any] = list(range(len(self.levels)))
            ranks = dict(zip(self.levels, scale, strict=True))
            numbers = [ranks.get(value, np.nan) for value in answers.values]
        else:
            scale = self.levels
            numbers = [np.nan if isinstance(value, str) else value for value in answers.values]
        scores = np.array(numbers, dtype=float)[answers.codes]
        if self.key:
            scores[is_keyed] = score_by_key(answers, self.key)[is_keyed]
        if self.reverse:
            is_reversed = answers.select_items(self.reverse)
            scores[is_reversed] = self._mirror(scores[is_reversed], np.array(scale, dtype=float))
        scores[is_wrong & is_keyed] = 0
        if (is_wrong & ~is_keyed).any():
            scores[is_wrong & ~is_keyed] = self._get_lowest_score(scale)
        return scores

    def label_ranks(self, ranks: np.ndarray) -> pd.Categorical:
        """The text responses for the result of `encode`; NaN stays missing."""
        codes = np.nan_to_num(ranks, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, [str(x) for x in self.levels], ordered=True)

    def validate_answers(self, answers: Answers, is_answered: np.ndarray) -> None:
        """Refuse answers outside the declared options, or outside the scale."""
        is_keyed = answers.select_items(self.key)
        if self.has_declared_options:
            options = {str(option).casefold() for option in self.options}
            observed = answers.distinct(is_answered & is_keyed)
            invalid = [x for x in observed if str(x).casefold() not in options]
            self._refuse_answers(answers, is_answered & is_keyed, invalid, self.options)
        observed = answers.distinct(is_answered & ~is_keyed)
        if self.has_declared_levels or self.is_text:
            invalid = [x for x in observed if x not in self.levels]
        else:
            invalid = [x for x in observed if isinstance(x, str)]
        self._refuse_answers(answers, is_answered & ~is_keyed, invalid, self.levels)

    def _refuse_answers(
        self, answers: Answers, cells: np.ndarray, invalid: list[Answer], valid: list[Answer]
    ) -> None:
        if invalid:
            raise DataError(
                f"{answers.locate(invalid, cells)}, which is not among the categories "
                f"{listing(valid)}.",
                self.nonresponse.suggest_missing_codes(invalid),
                Remedy("categories", [*valid, *invalid], "in order, to list every valid answer"),
            )

    def _mirror(self, scores: np.ndarray, scale: np.ndarray) -> np.ndarray:
        if not self.has_declared_levels:
            return scale[0] + scale[-1] - scores
        order = np.argsort(scale)
        ranks = order[np.searchsorted(scale, scores, sorter=order).clip(max=len(scale) - 1)]
        return scale[::-1][ranks]

    def _get_lowest_score(self, scale: list[Any]) -> float:
        if self.has_declared_levels:
            return float(scale[0])
        if not self.is_text and (set(scale) <= {0, 1} or scale[0] == 0):
            return 0
        is_whole = all(isinstance(x, int) for x in self.levels) and scale[-1] - scale[0] < 100
        levels = list(range(scale[0], scale[-1] + 1)) if is_whole else self.levels
        raise DataError(
            f"The answers start at '{self.levels[0]}', so it is unclear which score is 'wrong'.",
            suggest_categories(levels),
        )


def suggest_categories(observed: list[Any]) -> Remedy:
    """The remedy for an undeclared scale. The user must check the order of `observed`."""
    purpose = "once you have put every valid answer in order, from lowest to highest"
    return Remedy("categories", observed, purpose)
