"""Worker tasks before a fit. Each executes steps, and returns only what the pages show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from irtformula.app.guessing import RoleGuess, guess_roles
from irtformula.app.steps import Message, Step, StepExecutor
from irtformula.data.answers import Answer, as_answer
from irtformula.data.audit import AUDIT_KEY
from irtformula.data.tables import require_column
from irtformula.errors import DataError, listing

PREVIEW_ROW_COUNT, PREVIEW_COLUMN_COUNT = 8, 40
MAX_OFFERED_VALUES = 100


@dataclass(frozen=True)
class Preview:
    corner: pd.DataFrame
    row_count: int
    columns: list[str]
    warnings: list[Message]


@dataclass(frozen=True)
class TableSummary:
    preview: Preview
    guess: RoleGuess
    possible_codes: list[str]
    """Values that might mean missing: each numeric column's extremes, and common answers."""


@dataclass(frozen=True)
class ResponseSummary:
    preview: Preview
    counts: dict[str, int]
    """The number of distinct values in the person, item and response columns."""
    values: list[Answer]
    """The first distinct responses, in order."""
    is_unordered_text: bool
    audit: list[str]


@dataclass(frozen=True)
class ModelSummary:
    explanation: str
    priors: pd.DataFrame
    plain_stan_code: str
    stan_code: str
    warnings: list[Message]


def read_table(executor: StepExecutor, step: Step) -> TableSummary:
    table = executor.execute([step])
    if unnamed := [name for name in table.columns if not isinstance(name, str)]:
        raise DataError(f"The names of the columns {listing(unnamed)} are not text. Rename them.")
    preview = _build_preview(table, executor.get_warnings([step]))
    return TableSummary(preview, guess_roles(table), _list_possible_codes(table))


def count_answers(executor: StepExecutor, step: Step, columns: Sequence[str]) -> dict[Answer, int]:
    """Count the commonest answers in `columns`, numbers first. An empty cell is ""."""
    table = executor.execute([step])
    counts: Counter[Answer] = Counter()
    for name in columns:
        column_counts = table[name].value_counts(dropna=False).head(MAX_OFFERED_VALUES)
        for value, count in column_counts[column_counts > 0].items():
            counts[as_answer(value)] += int(count)
    commonest = dict(counts.most_common(MAX_OFFERED_VALUES))
    return {answer: commonest[answer] for answer in sorted(commonest, key=_get_sort_key)}


def summarize_responses(
    executor: StepExecutor, steps: Sequence[Step], roles: dict[str, str]
) -> ResponseSummary:
    long = executor.execute(steps)
    for name in roles.values():
        require_column(long, name)
    responses = long[roles["response"]].dropna()
    distinct = responses.drop_duplicates().sort_values().head(MAX_OFFERED_VALUES)
    values = [as_answer(value) for value in distinct]
    is_categorical = isinstance(responses.dtype, pd.CategoricalDtype)
    return ResponseSummary(
        _build_preview(long, executor.get_warnings(x for x in steps if not x.role)),
        {role: long[name].nunique() for role, name in roles.items()},
        values,
        not is_categorical and any(isinstance(value, str) for value in values),
        list(long.attrs.get(AUDIT_KEY, ())),
    )


def check_model(executor: StepExecutor, steps: Sequence[Step]) -> ModelSummary:
    model = executor.execute(steps)
    warnings = executor.get_warnings(steps[-1:])
    plain_step = Step("plain_model", "model.update", (), {"optimize": False})
    plain_code = executor.execute([*steps, plain_step]).stan_code
    return ModelSummary(model.explain(), model.priors, plain_code, model.stan_code, warnings)


def _build_preview(table: pd.DataFrame, warnings: list[Message]) -> Preview:
    corner = table.iloc[:PREVIEW_ROW_COUNT, :PREVIEW_COLUMN_COUNT].astype(object)
    return Preview(corner, len(table), list(table.columns), warnings)


def _list_possible_codes(table: pd.DataFrame) -> list[str]:
    values: dict[Answer, None] = {}
    for _, column in table.items():
        if column.dtype.kind in "iuf":
            values |= dict.fromkeys(map(as_answer, (column.min(), column.max())))
        elif len(distinct := column.head(2000).dropna().unique()) <= 12:
            values |= dict.fromkeys(map(as_answer, distinct))
        if len(values) >= MAX_OFFERED_VALUES:
            break
    return [str(value) for value in sorted(values, key=_get_sort_key) if value != ""]


def _get_sort_key(answer: Answer) -> tuple[bool, Answer]:
    return isinstance(answer, str), answer
