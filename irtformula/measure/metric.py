"""The scale that every measurement shares.

Theta is a person's effect plus the terms of the latent regression. By default it is measured from
the reference person and divided by the effect's standard deviation. Where the user's constants set
the origin or the unit, it keeps those of the formula.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from irtformula.errors import Remedy, ResultError, listing, suggestion
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Coefficient, Draws, ModelIR
from irtformula.lowering.lower import Bound, Lowered
from irtformula.measure.layout import find_layout, one_row_each
from irtformula.measure.people import People
from irtformula.measure.regression import find_regressions
from irtformula.measure.theta_scale import TraitScale, find_trait_scales
from irtformula.numeric.evaluate import count_draws, thin
from irtformula.numeric.latents import find_latents
from irtformula.posterior.estimates import MAXIMUM_LIKELIHOOD
from irtformula.result import Fit

BANK = "bank"
"""The `record.method` of a fit without responses and persons."""
GIVEN = "given"
"""The `record.method` of a fit whose parameter values the user stated."""
POPULATION = "population"
"""The key under which a bank from an item table records that it has no population."""


@dataclass(frozen=True)
class Trait:
    name: str
    block: Block
    index: int
    """Its place in the block."""
    ability: int
    """Its place among all abilities, of which some may have no spread and so be no traits."""


class Metric:
    def __init__(self, lowered: Lowered, values: Draws) -> None:
        model, latents = lowered.model, find_latents(lowered.model)
        if model.person is None:
            raise ResultError(
                "The model does not know which column holds the persons. Name it with "
                "Model(..., person=), and give every row a person."
            )
        if latents is None or not has_abilities(model):
            raise ResultError(
                f"The model has no ability, because no term varies by '{model.person}'. Add one, "
                f"such as (1 | {model.person})."
            )
        self.lowered, self.latents, self.person = lowered, latents, model.person
        self.draw_subset = thin(latents.shared(values), 20)
        """A few draws of the item and population parameters, for choosing grids."""
        self.layout = find_layout(lowered)
        self.regressions, self.learned = find_regressions(lowered, latents, self.layout)
        found = [(block, k) for block in latents.own for k in _spreading(model, block)]
        names = _names([block.coefficients[k] for block, k in found])
        self.traits = [
            Trait(name, block, k, latents.first_ability(block) + k)
            for name, (block, k) in zip(names, found, strict=True)
        ]

    @property
    def item(self) -> str:
        if self.lowered.model.item is None:
            raise ResultError(
                "The model does not know which column holds the items. Name it with "
                "Model(..., item=), and give every row an item."
            )
        return self.lowered.model.item

    @cached_property
    def items(self) -> pd.DataFrame:
        """A row per item, with its covariates."""
        return one_row_each(self.lowered, self.item, self.layout.of_items)

    @cached_property
    def persons(self) -> pd.DataFrame:
        """A row per fitted person, with their covariates."""
        return one_row_each(self.lowered, self.person, self.layout.of_persons)

    @cached_property
    def person_weights(self) -> np.ndarray:
        """The sampling weight of each row of `persons`; ones for an unweighted fit."""
        codes, levels = pd.factorize(self.lowered.frame.codes[self.person])
        return self.lowered.frame.get_person_weights(codes, len(levels))

    @cached_property
    def person_groups(self) -> list[str]:
        """Columns that only put persons into groups with effects of their own, such as schools."""
        theirs = {self.person, *self.layout.of_persons}
        factors = self.lowered.model.factors.values()
        columns = {name for x in factors if set(x.columns) <= theirs for name in x.columns}
        return [x for x in self.layout.of_persons if x in columns and x in self.layout.groupings]

    def columns(self, stem: str = "theta") -> list[str]:
        """The name of a quantity for each trait: `theta`, or `theta_words` and `theta_numbers`."""
        if len(self.traits) == 1:
            return [stem]
        return [x.name if x.name.startswith(stem) else f"{stem}_{x.name}" for x in self.traits]

    def choose(self, trait: str | None) -> int:
        """The position of the trait that the user names."""
        names = [each.name for each in self.traits]
        if trait is None and len(names) == 1:
            return 0
        for choices in (names, self.columns()):
            if trait in choices:
                return choices.index(trait)
        if trait is None:
            raise ResultError(
                f"The model has several traits: {listing(names, 12)}.",
                Remedy("trait", names[0], "to choose the first"),
            )
        raise ResultError(f"There is no trait '{trait}'. {suggestion(str(trait), names)}")

    def units(self, draws: Draws) -> np.ndarray:
        """One unit of theta in the formula's units, with shape (draws, 1, traits).

        It is 1 on an anchored scale, and otherwise the residual sd in the first `by` group.
        """
        has_model_unit = [scale.has_model_unit for scale in self.scales]
        return np.where(has_model_unit, 1.0, self._get_residual_sds(draws))

    def compute_reference_means(self, draws: Draws) -> np.ndarray:
        """The reference person's expected theta, with shape (draws, 1, traits).

        It is 0 unless constants set the origin, in which case the unit is the formula's too.
        """
        means = np.zeros((count_draws(draws), 1, len(self.traits)))
        for index, scale in enumerate(self.scales):
            if scale.origin:
                means[:, :, index] = scale.origin.evaluate(draws)
        return means

    @cached_property
    def scales(self) -> list[TraitScale]:
        return find_trait_scales(self, thin(self.draw_subset, 1))

    @cached_property
    def reference_moments(self) -> np.ndarray:
        """The approximate mean and sd of the reference person's theta, with shape (2, traits).

        They are exactly 0 and 1 on the default scale. Grids over theta are placed by them.
        """
        draws = self.draw_subset
        sds = self._get_residual_sds(draws) / self.units(draws)
        sds = np.where(sds > 0, sds, 1.0)
        return np.median([self.compute_reference_means(draws), sds], axis=1)[:, 0]

    def _get_residual_sds(self, draws: Draws) -> np.ndarray:
        return np.stack([draws[x.block.sd][:, x.index] for x in self.traits], axis=1)[:, None]

    @cached_property
    def has_only_constants(self) -> bool:
        """Whether no parameter is estimated, as in a bank from an item table."""
        return all(x.is_constant for each in self.lowered.model.priors.values() for x in each)

    @property
    def has_population(self) -> bool:
        """False for a bank whose items are far from N(0, 1) and that was given no population."""
        return not self.lowered.memory.get(POPULATION, {}).get("is_unknown")

    def require_population(self) -> None:
        if not self.has_population:
            raise ResultError(
                "This result needs the population's distribution of theta, and the item bank has "
                "none: its difficulties are far from the default of mean 0 and sd 1. Build the "
                "bank with the population's mean and sd, or score by a method without a prior.",
                Remedy("method", "wle", "when scoring"),
            )

    def bind(self, table: pd.DataFrame, response: bool = False) -> Bound:
        """Rows, with the reference value in each column that they lack."""
        return self.lowered.bind(
            self.layout.complete(table), response=response, allow_new_levels=True
        )

    def people(self, table: pd.DataFrame) -> People:
        """For a table with a row per person. It needs only their covariates."""
        if not self.layout.of_persons:
            return People(self, self.lowered.model, Frame(len(table)), [])
        table = table[[x for x in (self.person, *self.layout.of_persons) if x in table]]
        bound = self.bind(table.assign(**self._any_context))
        frames = []
        for regression in self.regressions:
            frame = bound.frame
            if regression.specific:
                frame = self.bind(table.assign(**regression.probe)).frame
                designs = {
                    leaf.design: frame.designs[leaf.design] @ sparse.diags_array(factors)
                    for leaf, factors in regression.specific.items()
                    if leaf.design
                }
                frame = replace(frame, designs={**frame.designs, **designs})
            frames.append(frame)
        return People(self, bound.model, bound.frame, frames)

    @cached_property
    def reference(self) -> People:
        return self.people(pd.DataFrame(index=[0]))

    @property
    def _any_context(self) -> Mapping[str, Any]:
        return self.regressions[self.traits[0].ability].probe


_METRICS: WeakKeyDictionary[Fit, Metric] = WeakKeyDictionary()


def metric_of(fit: Fit) -> Metric:
    require_fit(fit)
    if fit not in _METRICS:
        _METRICS[fit] = Metric(fit.lowered, fit.values)
    return _METRICS[fit]


def require_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise ResultError(
            f"This needs a Fit, not a {type(fit).__name__}. Get one from model.fit(), "
            "irtformula.load() or irtformula.from_items()."
        )


def is_bank(fit: Fit) -> bool:
    return fit.record.method == BANK


def is_estimate(fit: Fit) -> bool:
    """Whether the fit is one maximum likelihood estimate, in place of draws."""
    return fit.record.method == MAXIMUM_LIKELIHOOD


def has_abilities(model: ModelIR) -> bool:
    """Whether the model has a column of persons, and an effect for each of them."""
    latents = find_latents(model)
    if latents is None or latents.persons.name != model.person:
        return False
    return any(_spreading(model, block) for block in latents.own)


def _spreading(model: ModelIR, block: Block) -> list[int]:
    """The coefficients whose sd is not fixed at zero."""
    priors = model.priors[block.sd][: len(block.coefficients)]
    return [k for k, prior in enumerate(priors) if prior.centre or not prior.is_constant]


def _names(coefficients: list[Coefficient]) -> list[str]:
    """The shortest names that tell the traits apart."""
    short = [
        x.predictor if x.name == "Intercept" and x.predictor != "mu" else x.name
        for x in coefficients
    ]
    counts = Counter(short)
    return [
        name if counts[name] == 1 else f"{x.predictor}_{x.name}"
        for name, x in zip(short, coefficients, strict=True)
    ]
