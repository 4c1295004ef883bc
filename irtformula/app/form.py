"""The fields' values: the user's explicit choices, and guesses where there is none."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any

from irtformula.app.fields import FIELDS
from irtformula.data.answers import Answer, as_answer
from irtformula.data.tables import as_list
from irtformula.errors import DataError, Error, listing

_BRACKETED = re.compile(r"\[(.*)\]", re.DOTALL)
_COLUMN_CODE = re.compile(r"(.+):(?: |(?=-?\d))(.+)", re.DOTALL)
_QUOTED = re.compile(r"'(.*)'", re.DOTALL)


class StaleChoiceError(DataError):
    """Choices name columns that the present files lack."""


class Form:
    """One evaluation of the fields. It never changes `choices`, which are the user's alone."""

    def __init__(self, choices: Mapping[str, Any]) -> None:
        self._choices = choices
        self._options: dict[str, Mapping[str, str]] = {}
        self._guesses: dict[str, Any] = {}
        self.hidden: set[str] = set()
        self.stale: dict[str, list[str]] = {}
        """By field, the chosen values that `get` found not to be on offer."""

    def offer(
        self, name: str, options: Iterable[str] | Mapping[str, str], guess: Any = None
    ) -> None:
        """Set the options that depend on the data, and the value to use without a choice."""
        labels = options if isinstance(options, Mapping) else {each: each for each in options}
        self._options[name] = labels
        self.suggest(name, guess)

    def suggest(self, name: str, guess: Any) -> None:
        """Set the value to use without a choice. None leaves the field's default."""
        if guess is not None:
            self._guesses[name] = guess

    def is_chosen(self, name: str) -> bool:
        return name in self._choices

    def has_value(self, name: str) -> bool:
        return name in self._choices or name in self._guesses

    def get(self, name: str) -> Any:
        """Return the field's value, and record what is stale for `validate_choices`."""
        value, unavailable = self._resolve(name)
        if unavailable:
            self.stale[name] = unavailable
        return value

    def get_available(self, name: str) -> Any:
        """Return the value of a field that only selects what to display, less what is stale."""
        return self._resolve(name)[0]

    def validate_choices(self) -> None:
        """Refuse stale choices: ignoring a reversed item that was renamed would give wrong data."""
        if self.stale:
            found = [f"{listing(x)} under “{FIELDS[name].label}”" for name, x in self.stale.items()]
            raise StaleChoiceError(
                f"You chose {'; '.join(found)}, which the present data do not offer. Choose "
                "again, or upload the earlier file."
            )

    def describe_fields(self) -> dict[str, dict[str, Any]]:
        """Return each field's state for the browser. `options` is None while they are unknown."""
        states = {}
        for name, field in FIELDS.items():
            options = self._options.get(name)
            value = self._choices.get(name, self._guesses.get(name, field.get_default()))
            if field.kind in ("select", "radio") and options is not None:
                value = self.get_available(name) if self.has_value(name) else None
            states[name] = {
                "value": value,
                "options": None if options is None else list(options.items()),
                "hidden": name in self.hidden,
            }
        return states

    def _resolve(self, name: str) -> tuple[Any, list[str]]:
        field = FIELDS[name]
        fallback = self._guesses.get(name, field.get_default())
        options = self._options.get(name, field.options or None)
        value = self._choices.get(name, fallback)
        if name not in self._choices or options is None or field.accepts_text:
            return value, []
        if field.kind == "list":
            return [x for x in value if x in options], [x for x in value if x not in options]
        return (value, []) if value in options else (fallback, [value] if value else [])


def validate_value(name: str, value: Any) -> None:
    """Refuse a value from the browser or a stored file that its field cannot hold."""
    if name not in FIELDS:
        raise Error(f"There is no field '{name}'.")
    if FIELDS[name].kind == "list":
        is_valid = isinstance(value, list) and all(isinstance(each, str) for each in value)
    else:
        is_valid = isinstance(value, bool if FIELDS[name].kind == "checkbox" else str)
    if not is_valid:
        raise Error(f"The field '{name}' cannot hold {value!r}.")


def format_codes(codes: Mapping[str, Any]) -> list[str]:
    """Return a list entry for each code of each column, as in "age: -99"."""
    return [f"{name}: {code}" for name, values in codes.items() for code in as_list(values)]


def parse_codes(entries: Iterable[str]) -> tuple[list[str], dict[str, list[Answer]]]:
    """Invert `format_codes`. Return the entries that name no column first."""
    others: list[str] = []
    codes: dict[str, list[Answer]] = {}
    for entry in entries:
        if match := _COLUMN_CODE.fullmatch(entry):
            codes.setdefault(match[1].strip(), []).append(as_answer(match[2]))
        else:
            others.append(entry)
    return others, codes


def parse_list(text: str) -> list[str]:
    """Split typed text at commas. Double quotes protect a comma, and `[-9, '']` is understood."""
    text = text.strip()
    if bracketed := _BRACKETED.fullmatch(text):
        text = bracketed[1]
    values = [each.strip() for each in next(csv.reader([text], skipinitialspace=True), [])]
    return [quoted[1] if (quoted := _QUOTED.fullmatch(each)) else each for each in values]
