"""The likelihood with the ability integrated out, and its exact gradient, at one point.

`numeric.quadrature` serves thousands of draws from dense counts. A search needs one point with its
gradient, for any model with one ability, even where every response has a cell of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from irtformula.errors import ModelError, listing
from irtformula.fitting.maximize.gradient import Differentiator
from irtformula.ir import expressions as ir
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.axes import Axes, group_rows, into_cells, leaf_keys, row_keys
from irtformula.numeric.evaluate import Evaluator, chunks
from irtformula.numeric.quadrature import exponentiate
from irtformula.numeric.trait import Trait, by_level, find_trait

TOLERANCE = 0.001
"""The largest error in the log likelihood, summed over persons without regard to sign."""
MAX_NODES = 1_500
_DENSE_SHARE = 0.1


@dataclass(frozen=True)
class Nodes:
    """An even grid, in standard deviations of all abilities about their mean."""

    step: float = 0.2
    reach: float = 6.0

    @property
    def values(self) -> np.ndarray:
        half = round(self.reach / self.step)
        return self.step * np.arange(-half, half + 1)


@dataclass(frozen=True)
class Evaluation:
    by_person: np.ndarray
    gradient: Callable[[np.ndarray], Draws]
    """Of the sum over persons, each with the weight given."""
    effects: Callable[[], np.ndarray]
    """Two rows: the mean and standard deviation of each person's effect, given the responses."""


class MarginalLikelihood:
    def __init__(self, model: ModelIR, frame: Frame) -> None:
        self.model, self.trait = model, _only_trait(model, frame)
        trait, factor = self.trait, self.trait.block.factor if self.trait else model.person
        grain = model.factors[factor].grain if factor else frozenset()
        frame = trait.frame if trait else frame
        log_density = trait.log_density if trait else into_cells(model.log_density, grain, False)
        axes = Axes(model, frame, log_density, grain)
        self.persons = axes.factor(factor) if factor else axes.rows
        """Where the data name no persons, each response counts as one."""
        self.has_person_weights = frame.has_person_weights
        self.weights = frame.get_person_weights(self.persons.codes, self.persons.size)
        """Sampling weights by person. An evaluation's `by_person` does not include them."""
        counts = sparse.csr_array(
            (frame.weights, (self.persons.codes, axes.outcomes.codes)),
            (self.persons.size, axes.outcomes.size),
        )
        mean = trait.mean if trait else ir.ZERO
        by = by_level(model, frame, trait.block) if trait else np.zeros(self.persons.size, int)
        keys = [x[self.persons.first] for y in ir.find(mean, ir.Leaf) for x in leaf_keys(y, frame)]
        # Persons of one population share a prior, and those of one pattern a posterior.
        populations = group_rows("population", [by, *keys], self.persons.size)
        self._patterns = group_rows("pattern", [populations.codes, *row_keys(counts)], len(by))
        self._population = populations.codes[self._patterns.first]
        self._shares = np.bincount(populations.codes) / len(by)
        self._by = by[populations.first]
        self._population_frame = frame.take(self.persons.first[populations.first])
        self._mean = Differentiator(mean, model.steps)
        self._density = Differentiator(log_density, model.steps)
        counts = counts[self._patterns.first].tocsc()
        is_dense = counts.nnz > _DENSE_SHARE * counts.shape[0] * counts.shape[1]
        self._parts = [
            (
                frame.take(axes.outcomes.first[x]),
                counts[:, x].toarray() if is_dense else counts[:, x],
            )
            for x in chunks(counts.shape[1], 200)
        ]

    def __call__(self, draw: Draws, nodes: Nodes) -> Evaluation:
        with np.errstate(all="ignore"):
            return self._evaluate(draw, nodes.values if self.trait else np.zeros(1))

    def refined(self, draw: Draws, nodes: Nodes) -> tuple[Nodes, float]:
        """These nodes, or finer and wider ones where they do not suffice, and the error left."""
        while True:
            finer, wider = (
                replace(nodes, step=nodes.step / 2),
                replace(nodes, reach=nodes.reach + 2),
            )
            values = self(draw, nodes).by_person
            weights = np.maximum(self.weights, 1)
            errors = [np.abs(self(draw, x).by_person - values) @ weights for x in (finer, wider)]
            if not sum(errors) > TOLERANCE or len(nodes.values) > MAX_NODES:
                return nodes, float(sum(errors))
            nodes = replace(nodes, step=0.7 * nodes.step) if errors[0] > errors[1] else wider

    def _evaluate(self, draw: Draws, units: np.ndarray) -> Evaluation:
        means = Evaluator(self._population_frame, draw)
        mean = means.full(self._mean.root)[0]
        sd = draw[self.trait.block.sd][0, self._by] if self.trait else np.ones(1)
        centre = self._shares @ mean
        spread = np.sqrt(self._shares @ (np.square(mean - centre) + np.square(sd)))
        ability = centre + spread * units
        standard = (ability[:, None] - mean) / sd
        # Weights that sum to 1 keep the search from a population narrower than the grid's step.
        log_prior = log_softmax(-0.5 * np.square(standard), axis=0)

        def evaluator(frame: Frame) -> Evaluator:
            return Evaluator(frame, draw, self.model.steps, {ir.ABILITY: ability[:, None, None]})

        def table(values: Evaluator, frame: Frame) -> np.ndarray:
            return np.broadcast_to(values(self._density.root), (len(units), 1, frame.size))[:, 0]

        posterior = log_prior[:, self._population]
        for frame, counts in self._parts:
            last = evaluator(frame)
            posterior += table(last, frame) @ counts.T
        peak, total = exponentiate(posterior), posterior.sum(axis=0)
        posterior /= total

        @np.errstate(all="ignore")
        def gradient(weights: np.ndarray) -> Draws:
            result = {name: np.zeros(values.shape[1]) for name, values in draw.items()}
            weighted = posterior * np.bincount(self._patterns.codes, weights)
            of_ability = np.zeros(len(units))
            for frame, counts in self._parts:
                # Only one part's values are kept, which bounds the memory.
                values = last if frame is self._parts[-1][0] else evaluator(frame)
                expected = (weighted @ counts)[:, None]
                of_ability += self._density.add_gradient(values, frame, expected, result)
            if not self.trait:
                return result
            members = weighted @ _indicators(self._population)
            pull = (np.exp(log_prior) * members.sum(axis=0) - members) * standard / sd
            of_ability += pull.sum(axis=1)
            stretch = of_ability @ units / spread
            of_mean = self._shares * (of_ability.sum() + stretch * (mean - centre)) - pull.sum(0)
            of_sd = self._shares * stretch * sd - (pull * standard).sum(axis=0)
            np.add.at(result[self.trait.block.sd], self._by, of_sd)
            self._mean.add_gradient(means, self._population_frame, of_mean[None], result)
            return result

        def effects() -> np.ndarray:
            deviations = ability[:, None] - mean[self._population]
            first = (posterior * deviations).sum(axis=0)
            second = (posterior * np.square(deviations - first)).sum(axis=0)
            return np.stack([first, np.sqrt(second)])[:, self._patterns.codes]

        return Evaluation((peak + np.log(total))[self._patterns.codes], gradient, effects)


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _only_trait(model: ModelIR, frame: Frame) -> Trait | None:
    """None for a model without group effects. Refuses effects that cannot be integrated out."""
    trait, persons = find_trait(model, frame), model.ability_factor
    others = [x.factor for x in model.blocks if not persons or x.factor != persons.name]
    if others:
        raise ModelError(
            "Maximum likelihood integrates out one ability per person, and cannot integrate out "
            f"the effects of {listing(dict.fromkeys(others))} too. Make them fixed, as in "
            f"'0 + {others[0]}' for '1 + (1 | {others[0]})', or use fit()."
        )
    if persons and trait is None:
        raise ModelError(
            "Maximum likelihood integrates out one ability per person: a single, unweighted effect "
            f"with an sd above 0. The effects of '{persons.name}' cannot be integrated out. Keep "
            "one of them, or use fit()."
        )
    if persons and frame.has_person_weights and not model.has_person_abilities:
        raise ModelError(
            f"Maximum likelihood integrates over '{persons.name}', which groups several persons, "
            "so no person has a likelihood of their own for a sampling weight to multiply. Make "
            "these effects fixed, or use fit()."
        )
    return trait
