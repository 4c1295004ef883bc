"""The item response function: what a model says of some rows, at any theta."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.tables import as_list
from irtformula.errors import DataError, ResultError, listing, suggestion
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.lower import Bound
from irtformula.measure.layout import as_index
from irtformula.measure.metric import Metric
from irtformula.measure.people import People
from irtformula.numeric import fisher, responses
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.latents import design_of, with_zero_effects


@dataclass(frozen=True)
class ResponseFunction:
    """`theta` broadcasts to (draws, persons, traits), and may have further leading axes.

    Results have shape (..., draws, rows). `draws` are `fit.values` or a part of them. Effects
    within a person, such as `(1 | person:testlet)`, and those of unseen groups are zero.
    """

    metric: Metric
    grown: ModelIR
    """The model with any levels that these rows add."""
    frame: Frame
    people: People
    person: np.ndarray
    """Each row's place among the people."""

    @property
    def model(self) -> ModelIR:
        return self.metric.latents.model

    def take(self, rows: np.ndarray) -> ResponseFunction:
        """For some of the rows. `theta` still has a place for each person."""
        return replace(self, frame=self.frame.take(rows), person=self.person[rows])

    def for_people(self, who: np.ndarray, person: np.ndarray) -> ResponseFunction:
        """For some of the people, with each row's place among those."""
        return replace(self, people=self.people.take(who), person=person)

    def shared(self, draws: Draws) -> Draws:
        """The draws that these rows need."""
        return with_zero_effects(self.grown, self.metric.latents.shared(draws))

    def given(self, theta: np.ndarray, draws: Draws) -> dict[Expr, np.ndarray]:
        """The values of the persons' effects at which their abilities are `theta`."""
        metric = self.metric
        if self.people.frames:
            theta = theta - self.people.means(draws)
        elif any(scale.origin for scale in metric.scales):
            theta = theta - metric.compute_reference_means(draws)
        effects = theta * metric.units(draws)
        if effects.shape[-2] > 1:
            effects = effects.take(self.person, axis=-2)
        nothing = np.zeros((*effects.shape[:-2], 1))
        given: dict[Expr, np.ndarray] = dict.fromkeys(metric.latents.effects, nothing)
        for effect, places, loadings in self._loadings:
            if effects.shape[-2] == 1 and len(places) > 1:
                given[effect] = effects[..., 0, places] @ loadings.T
            else:
                given[effect] = np.einsum("...k,...k->...", effects[..., places], loadings)
        return given

    def evaluator(self, theta: np.ndarray, draws: Draws) -> Evaluator:
        """For any expression of `model`."""
        return Evaluator(self.frame, self.shared(draws), self.model.steps, self.given(theta, draws))

    def probabilities(self, theta: np.ndarray, draws: Draws) -> np.ndarray:
        """With a last axis for the categories."""
        return responses.probabilities(*self._inputs(draws), self.given(theta, draws))

    def expected(self, theta: np.ndarray, draws: Draws) -> np.ndarray:
        return responses.expected(*self._inputs(draws), self.given(theta, draws))

    def log_likelihood(self, theta: np.ndarray, draws: Draws) -> np.ndarray:
        """Of the rows' own responses."""
        return responses.log_likelihood(*self._inputs(draws), self.given(theta, draws))

    def simulate(self, theta: np.ndarray, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """For a family with categories, their positions from 0."""
        return responses.simulate(*self._inputs(draws), rng, self.given(theta, draws))

    def sensitivity(
        self, theta: np.ndarray, draws: Draws, direction: np.ndarray
    ) -> fisher.Sensitivity:
        """The Fisher information along a direction among the traits."""
        return fisher.sensitivity(
            *self._inputs(draws), lambda step: self.given(theta + step * direction, draws)
        )

    def _inputs(self, draws: Draws) -> tuple[ModelIR, Frame, Draws]:
        return self.model, self.frame, self.shared(draws)

    @cached_property
    def _loadings(self) -> list[tuple[Expr, list[int], np.ndarray]]:
        """Each effect with traits in it, their places, and what they are multiplied by in each row.

        An effect without a design has one row for all.
        """
        latents, found = self.metric.latents, list[tuple[Expr, list[int], np.ndarray]]()
        places = {trait.ability: k for k, trait in enumerate(self.metric.traits)}
        for effect in latents.effects:
            abilities = latents.abilities_of(effect)
            if columns := [k for k, ability in enumerate(abilities) if ability in places]:
                design = design_of(effect, self.frame) if effect.design else np.ones((1, 1))
                found.append((effect, [places[abilities[k]] for k in columns], design[:, columns]))
        return found


def item_curves(
    metric: Metric, items: Any = None, at: Mapping[str, Any] | None = None
) -> tuple[pd.Index, ResponseFunction]:
    """Some items, or all, and their response function for the reference person or for `at`."""
    at = metric.layout.check(at)
    for name in (metric.person, metric.item):
        if name in at:
            raise ResultError(f"at cannot set '{name}'. It is for covariates and groups.")
    table = choose_items(metric, items).assign(**at)
    bound = metric.bind(table)
    refuse_unseen_groups(metric.lowered.model, bound, list(at))
    people = metric.people(table.iloc[:1])
    person = np.zeros(len(table), dtype=np.intp)
    function = ResponseFunction(metric, bound.model, bound.frame, people, person)
    return as_index(table[metric.item], "item"), function


def choose_items(metric: Metric, items: Any) -> pd.DataFrame:
    """Rows of the item table, in the order asked for."""
    if items is None:
        return metric.items
    wanted = [levels.label(item) for item in as_list(items)]
    if not wanted or len(set(wanted)) < len(wanted):
        raise ResultError("items lists one or more items, each once.")
    return metric.items.iloc[item_places(metric, wanted)].reset_index(drop=True)


def item_places(metric: Metric, labels: list[str]) -> np.ndarray:
    """The row of the item table for each label."""
    known = [levels.label(item) for item in metric.items[metric.item]]
    places = levels.recode(np.arange(len(labels)), labels, known)
    unknown = [label for label, place in zip(labels, places, strict=True) if place < 0]
    if unknown:
        raise DataError(
            f"The fit has no parameters for the items {listing(unknown)}. Correct their names or "
            f"leave them out. {suggestion(unknown[0], known)}"
        )
    return places


def refuse_unseen_groups(fitted: ModelIR, bound: Bound, stated: list[str]) -> None:
    """A misspelt group in the `stated` columns would otherwise count as a typical one."""
    for name, factor in bound.model.factors.items():
        known = fitted.factors[name].labels
        unseen = factor.labels[len(known) :]
        if unseen and name in stated:
            hint = suggestion(unseen[0], known)
            raise DataError(f"The fit has no effect for the {name} {listing(unseen)}. {hint}")
