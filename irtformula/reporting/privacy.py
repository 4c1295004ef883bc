"""Keeps the labels of persons out of messages and parameter names.

Persons who were left out are not in the fit, so no list of labels could be complete. Instead, what
a message quotes is withheld unless it is known to be no person. A reworded message hides more.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from irtformula.lowering.lower import Lowered
from irtformula.lowering.specification import column_names

WITHHELD = "(labels withheld)"
_MOST_LEVELS = 12
"""Of a factor that is not taken for the persons, where the model names no column for them."""
_ABOUT_ITEMS_OR_CODES = (
    "Categories of ",
    "No response in ",
    "Items that everybody ",
    "The design is disconnected",
    "Reversed over ",
    "Scored by key: ",
    "Nobody gave the keyed answer ",
    r"(Not administered|Missing) \(coded ",
    "Item '",
    "The loadings of ",
    r"Left out '.*': the responses do not vary",
)
_OWN_WORDS = ("person", "item", "response", "category", "intercept", "0 +", "age + (1 | person)")
"""What our own advice quotes."""
_OPENING, _CLOSING = r"(?<!\w)'", r"'(?![\w'])"


class Privacy:
    """With `shows_persons`, it changes nothing."""

    def __init__(self, lowered: Lowered, shows_persons: bool) -> None:
        self._lowered, self._model, self._is_open = lowered, lowered.model, shows_persons

    def message(self, text: str, harmless: Iterable[str] = ()) -> str:
        """A sentence of the audit, a warning or an error, without any person.

        `harmless` are further names that it may quote.
        """
        if self._is_open:
            return text
        text = re.sub(r" in data row \d+", "", text)
        if self._is_about_others.match(text):
            return text
        for name, words in self._aliases.items():
            text = text.replace(f"'{name}'", words)
        text = re.sub(r"(r_[^\s\[]+\[…\]|a person's coefficient)(, \1)+", r"\1", text)
        return _withhold_quotes(text, self._names.union(harmless))

    @cached_property
    def columns(self) -> set[str]:
        """Those that give each level a coefficient, and whose levels may be persons."""
        if self._is_open:
            return set()
        return set(filter(self._identifies, {*self._levels, *self._threshold_groups}))

    @cached_property
    def parameters(self) -> set[str]:
        """The names that hold a person's label, other than those of the persons' group effects."""
        model, found = self._model, set()
        for column in self.columns.intersection(self._levels):
            stem = r"\W*".join(re.findall(r"\w+", column))
            labels = "|".join(map(re.escape, self._levels[column]))
            coded = re.compile(rf"{stem}[^\[]*?(?:{labels})", re.DOTALL)
            found |= set(filter(coded.search, model.parameter_names()))
        if self.columns & self._threshold_groups:
            thresholds = model.intercepts[0]
            for vector in filter(None, (thresholds.name, thresholds.centred, thresholds.spacing)):
                found |= set(model.names(vector))
        return found

    def _identifies(self, column: str) -> bool:
        data, person, item = self._lowered.data, self._model.person, self._model.item
        if column == item:
            return False
        if person:
            # A name beside the id, or an id pasted to a testlet, is as telling as the id.
            return data[person].groupby(data[column], observed=True).nunique().max() == 1
        meets_items_once = item is not None and not data.duplicated([column, item]).any()
        return meets_items_once or data[column].nunique() > _MOST_LEVELS

    @cached_property
    def _levels(self) -> dict[str, list[str]]:
        """By column, the labels that it has in the names of parameters."""
        found: dict[str, list[str]] = {}
        for term, labels in self._lowered.memory.get("levels", {}).items():
            for column in self._lowered.data:
                if re.search(rf"(?<![\w.]){re.escape(column)}(?![\w.])", term):
                    found.setdefault(column, []).extend(labels)
        return found

    @cached_property
    def _threshold_groups(self) -> set[str]:
        grouping = self._lowered.spec.additions.get("thres", {}).get("gr")
        return set() if grouping is None else {x.name for x in column_names(grouping)}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """Words for each parameter that may belong to a person, the longest names first."""
        model, aliases = self._model, dict.fromkeys(self.parameters, "a person's coefficient")
        of_items = model.factors[model.item].grain if model.item else frozenset()
        for block in model.blocks:
            if not model.factors[block.factor].grain <= of_items:
                aliases |= {x: f"{x.partition('[')[0]}[…]" for x in model.names(block.name)}
        return dict(sorted(aliases.items(), key=lambda pair: (-len(pair[0]), pair[0])))

    @cached_property
    def _names(self) -> set[str]:
        """What any message may quote. Items are not among them: a person may be called the same."""
        model = self._model
        parameters = set(model.parameter_names()).difference(self._aliases)
        return {*self._lowered.data, *model.factors, *model.predictors, *parameters, *_OWN_WORDS}

    @cached_property
    def _is_about_others(self) -> re.Pattern[str]:
        """The openings of messages that quote only items, codes or the levels of covariates."""
        item = rf"(item|{re.escape(self._model.item or 'item')})"
        openings = [
            *_ABOUT_ITEMS_OR_CODES,
            rf"Left out [\d,]+ {item}s? with no response: ",
            rf"The [^']* has (no row for {item}|[\d,]+ {item} ids? that the responses lack:) '",
        ]
        if not self.columns & self._threshold_groups:
            openings.append("Empty categories")
        for column in map(re.escape, self._levels.keys() - self.columns):
            openings.append(rf"(In arithmetic, )?'{column}' (is 1 for|is text|has no rows with)")
        return re.compile("|".join(openings))


def _withhold_quotes(text: str, names: set[str]) -> str:
    """A label may hold quotes itself, so the first unknown one takes all up to the last quote."""
    ends, done = [found.end() for found in re.finditer(_CLOSING, text)], 0
    for start in (found.start() for found in re.finditer(_OPENING, text)):
        if start < done:
            continue
        done = next((x for x in ends if x > start + 1 and text[start + 1 : x - 1] in names), 0)
        if not done:
            rest = re.sub(r"^ and [\d,]+ more", "", text[text.rindex("'") + 1 :])
            return text[:start] + WITHHELD + rest
    return text
