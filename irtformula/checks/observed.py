"""The responses that a fit is checked against, person by person."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from irtformula.checks.panel import Panel
from irtformula.data import levels
from irtformula.data.tables import as_frame, warn
from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.ir.frame import WEIGHTS, Frame
from irtformula.ir.model import Draws, ModelIR, Support
from irtformula.lowering.person_weights import normalize_person_weights
from irtformula.measure.metric import metric_of
from irtformula.measure.responses import Responses, read_responses
from irtformula.numeric.adaptive import Integral
from irtformula.numeric.evaluate import count_draws
from irtformula.result import Fit

_EAPS: WeakKeyDictionary[Fit, dict[bytes, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Observed:
    model: ModelIR
    """With any levels that the responses add."""
    draws: Draws
    has_ability_draws: bool
    """Whether the draws hold the posterior of the abilities behind these very responses."""
    panel: Panel
    persons: pd.Index
    items: pd.Index
    item_codes: np.ndarray
    eaps: dict[bytes, np.ndarray]
    """Those of the last replicates, by a digest of their scores, for the fit's next check."""
    person_weights: np.ndarray | None = None
    """The sampling weight of each of `persons`, if they have any."""

    @property
    def frame(self) -> Frame:
        return self.panel.frame

    @property
    def categories(self) -> int:
        return len(self.model.categories)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The sampling weight of each row's person."""
        if self.person_weights is None:
            return np.ones(self.frame.size)
        return self.person_weights[self.panel.persons]

    def by_item(self, by_row: np.ndarray) -> np.ndarray:
        """Sums with the persons' weights, from (sets, rows) to (sets, items)."""
        weighted = by_row if self.person_weights is None else by_row * self.row_weights
        return np.array([np.bincount(self.item_codes, each, len(self.items)) for each in weighted])


def observe(
    fit: Fit, responses: Any = None, person_data: Any = None, coded: bool | None = None
) -> Observed:
    """The fit's own responses, or others, whose persons are scored afresh."""
    bound, weights = bind_checked_responses(fit, responses, person_data, coded)
    return build_observed(fit, bound, weights, is_fitted=responses is None)


def bind_checked_responses(
    fit: Fit, responses: Any = None, person_data: Any = None, coded: bool | None = None
) -> tuple[Responses, np.ndarray | None]:
    """Return the responses to check, and the sampling weights of their persons.

    Other responses than the fit's own have weights if they have the fit's weight column.
    """
    _ = metric_of(fit).item  # Raises if the model has no item column.
    if fit.ir.family.scale not in (Scale.BINARY, Scale.ORDINAL):
        raise ResultError(
            f"This check is for binary and ordinal responses, not {fit.ir.family.name} ones. "
            "Use fit.predict(kind='response') for a predictive check of your own."
        )
    sheet = read_responses(fit, responses, person_data=person_data, coded=coded)
    person_indices, bound = sheet.bind()
    if bound.frame.has_person_weights:
        return bound, bound.frame.get_person_weights(bound.person, len(bound.persons))
    name = fit.lowered.source.person_weights
    if name is None or responses is None or name not in (table := as_frame(responses)):
        return bound, None
    if sheet.is_wide:
        column, codes = table[name].iloc[person_indices], np.arange(len(person_indices))
    else:
        person = sheet.metric.person
        ids = table.reset_index(drop=person not in table.index.names or person in table)
        ids = ids[person if person in ids else "person"]
        codes = levels.recode(*levels.as_levels(ids), list(map(levels.label, bound.persons)))
        column, codes = table[name][codes >= 0], codes[codes >= 0]
    return bound, normalize_person_weights(levels.tidy(column), codes, list(bound.persons))


def build_observed(
    fit: Fit, bound: Responses, weights: np.ndarray | None, is_fitted: bool
) -> Observed:
    """Approximate each person's posterior. `is_fitted` says that `bound` is the fit's own data."""
    latents = metric_of(fit).latents
    function = bound.function
    frame, kept = _unweighted(bound.frame)
    who, persons = np.unique(bound.person[kept], return_inverse=True)
    which, items = np.unique(bound.item[kept], return_inverse=True)
    people, values = function.people.take(who), _central(fit.ir, latents.shared(fit.values))
    panel, order = Panel.of(
        Integral(
            latents,
            frame,
            persons,
            function.shared(values),
            lambda some, _: people.take(some).roots(values),
        )
    )
    return Observed(
        function.grown,
        fit.values,
        is_fitted and fit.record.method == "nuts" and count_draws(fit.values) > 1,
        panel,
        bound.persons[who],
        bound.items[which],
        items[order],
        _EAPS.setdefault(fit, {}) if is_fitted else {},
        None if weights is None else weights[who],
    )


def _unweighted(frame: Frame) -> tuple[Frame, np.ndarray | slice]:
    """The rows that have any weight, and which they are."""
    if WEIGHTS not in frame.columns:
        return frame, slice(None)
    kept = np.flatnonzero(frame.weights)
    if np.ptp(frame.weights[kept]) > 0:
        warn("This check ignores the weights: each response with a weight above 0 counts once.")
    return frame.take(kept).with_column(WEIGHTS, 1.0), kept


def _central(model: ModelIR, draws: Draws) -> Draws:
    """One draw from the middle of the posterior.

    Medians stay on the curved ridge between an sd and a slope, where means would not. Means keep
    a simplex or a correlation matrix valid.
    """
    joint = (Support.SIMPLEX, Support.CORRELATION)
    averaged = {name for name, each in model.parameters.items() if each.support in joint}
    return {
        name: (values.mean(axis=0) if name in averaged else np.median(values, axis=0))[None]
        for name, values in draws.items()
    }
