"""Cells without an answer: why there is none, and whether that counts as wrong."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.answers import BLANK, Answer, Answers, as_answer
from irtformula.data.audit import Audit, counted
from irtformula.data.tables import as_list
from irtformula.errors import DataError, Remedy, listing

_MISSING, _NOT_ADMINISTERED = "missing_codes", "not_administered_codes"
_OMITTED, _NOT_REACHED = "omitted_codes", "not_reached_codes"
_OUTCOMES = {"wrong": "scored as wrong", "missing": "left out"}
_MAX_SUGGESTED_CODES = 20
_LITERAL_SYNTAX = re.compile(r"""[\[({].+[\])}]|(['"]).*\1""")
_NUMBER = re.compile(r"[-−–]?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Nonresponse:
    """The codes for each kind of gap, by argument name, and the rules for the two that need one."""

    codes: dict[str, list[Answer]]
    omitted: str | None
    not_reached: str | None

    @classmethod
    def declared(
        cls, omitted: str | None, not_reached: str | None, blanks: str | None = None, **given: Any
    ) -> Nonresponse:
        """Check that codes and rules are complete and do not contradict each other."""
        codes = {kind: _parse_codes(kind, values) for kind, values in given.items()}
        if blanks not in (None, *_OUTCOMES):
            raise DataError(f"blanks must be 'wrong' or 'missing'; got {blanks!r}.")
        blank_rules = {
            {_OMITTED: omitted, _NOT_REACHED: not_reached}.get(kind, "missing")
            for kind, values in codes.items()
            if BLANK in values
        }
        if blanks and (blank_rules - {blanks} or (blanks, omitted) == ("wrong", "missing")):
            raise DataError(
                f"Empty cells cannot count as {blanks} under the given rules for omitted items "
                "and missing codes. Remove one of the two."
            )
        if blanks == "wrong" and not blank_rules:
            _check_rule("omitted", omitted, codes[_OMITTED], True)
            codes[_OMITTED].append(BLANK)
            omitted = "wrong"
        kinds: dict[Answer, str] = {}
        for kind, values in codes.items():
            for value in values:
                if kinds.setdefault(value, kind) != kind:
                    raise DataError(f"'{value}' is in both {kinds[value]} and {kind}. Keep one.")
        _check_rule("omitted", omitted, codes[_OMITTED], bool(codes[_OMITTED]))
        _check_rule(
            "not_reached",
            not_reached,
            codes[_NOT_REACHED],
            bool(codes[_NOT_REACHED] or codes[_OMITTED]),
        )
        return cls(codes, omitted, not_reached)

    @property
    def all_codes(self) -> list[Answer]:
        """Everything that is not an answer."""
        return [BLANK, *(code for codes in self.codes.values() for code in codes)]

    @property
    def scores_as_wrong(self) -> bool:
        return "wrong" in (self.omitted, self.not_reached)

    def suggest_missing_codes(self, codes: Sequence[Answer]) -> Remedy:
        value = [*self.codes[_MISSING], *codes[:_MAX_SUGGESTED_CODES]]
        return Remedy(_MISSING, value, "if that stands for no answer")

    def validate_codes(self, answers: Answers) -> None:
        """Refuse a code that is absent and is a list or a number typed as text, such as "[-9]"."""
        for kind, codes in self.codes.items():
            for code in codes:
                if not isinstance(code, str) or code in answers.values:
                    continue
                numbers = [re.sub("[−–]", "-", x) for x in _NUMBER.findall(code)]
                if _LITERAL_SYNTAX.fullmatch(code) or (numbers and not re.search("[a-zA-Z]", code)):
                    parts = numbers or [x.strip(" '\"") for x in code.strip("[](){}").split(",")]
                    value = [x for x in codes if x != code] + [as_answer(x) for x in parts]
                    raise DataError(
                        f"The code {code!r} is text that no cell holds, so it would have no "
                        "effect. Give each code alone, without brackets or quotes.",
                        Remedy(kind, value),
                    )

    def classify(self, answers: Answers, audit: Audit) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the cells that were answered, and of the gaps to score as wrong."""
        cells = {kind: answers.among(codes) for kind, codes in self.codes.items()}
        answered = ~answers.among(self.all_codes)
        omitted, not_reached = cells[_OMITTED], cells[_NOT_REACHED]
        if self.not_reached and not self.codes[_NOT_REACHED]:
            # An unusable answer still shows that the person got that far.
            worked_on = answered | cells[_MISSING]
            persons, items = np.broadcast_arrays(answers.person_indices, answers.item_indices)
            last_items = np.full(answers.person_indices.max() + 1, -1)
            np.maximum.at(last_items, persons[worked_on], items[worked_on])
            reached = answers.item_indices <= last_items[answers.person_indices]
            omitted, not_reached = omitted & reached, omitted & ~reached

        undeclared = ~np.logical_or.reduce([answered, *cells.values()])
        if undeclared.any():
            audit.note(f"Empty, taken as not administered: {_count(undeclared)}, left out.")
        for kind, title in ((_NOT_ADMINISTERED, "Not administered"), (_MISSING, "Missing")):
            if self.codes[kind]:
                codes = listing(self.codes[kind])
                audit.note(f"{title} (coded {codes}): {_count(cells[kind])}, left out.")
        wrong = np.zeros_like(answered)
        for title, gaps, rule in (
            ("Omitted", omitted, self.omitted),
            ("Not reached", not_reached, self.not_reached),
        ):
            if rule:
                audit.note(f"{title}: {_count(gaps)}, {_OUTCOMES[rule]}.")
            if rule == "wrong":
                wrong |= gaps
        return answered, wrong


def _parse_codes(kind: str, values: Any) -> list[Answer]:
    codes = [] if values is None else as_list(values)
    if isinstance(values, Mapping) or not all(map(pd.api.types.is_scalar, codes)):
        raise DataError(f"{kind} must be one code or a list of codes for all items; got {values}.")
    return [as_answer(code) for code in codes]


def _check_rule(name: str, rule: str | None, codes: list[Answer], recognisable: bool) -> None:
    choices = (Remedy(name, "wrong", "to score them"), Remedy(name, "missing", "to leave them out"))
    title = name.replace("_", " ")
    if rule is None:
        if codes:
            raise DataError(f"The code {listing(codes)} for {title} items needs a rule.", *choices)
    elif not isinstance(rule, str) or rule not in _OUTCOMES:
        raise DataError(f"{name} is a rule, 'wrong' or 'missing'; got {rule!r}.", *choices)
    elif not recognisable:
        raise DataError(
            f"The rule for {title} items needs to know which cells those are. Give their codes.",
            Remedy("blanks", "wrong", "to score empty cells as wrong"),
        )


def _count(cells: np.ndarray) -> str:
    return counted(int(cells.sum()), "cell")
