"""Searches for separate modes of the posterior, which chains that share tuning would all miss.

Tuned coordinates are centred on one mode. So before any tuning, chains start from independent,
dispersed points. One that ends away from every known mode is tuned on its own, until it joins a
known mode or settles in a new one.
"""

from dataclasses import dataclass

import numpy as np

from irtformula.errors import listing
from irtformula.fitting.pilot import MAX_ROUNDS, AdaptationState, Pilot
from irtformula.fitting.verification import compute_log_likelihood, compute_log_prior
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import thin
from irtformula.passes.plan import Plan

_MAX_RMS_DISTANCE = 2.0
_DISTANCE_MARGIN = 1.5
"""Added to the expected maximum of as many standard normal values as there are parameters."""
_MIN_LOG_MASS_RATIO = 7.0
"""A mode with less than 0.1% of the largest one's mass is negligible."""
_MASS_DRAWS = 40


@dataclass(frozen=True)
class Mode:
    state: AdaptationState
    log_mass: float
    """A Laplace estimate, up to a constant that all modes share."""
    log_likelihood: float


@dataclass(frozen=True)
class ModeSearch:
    dominant: AdaptationState
    modes: tuple[Mode, ...] = ()
    """By decreasing mass; empty if there is only one."""

    def describe(self, draws: Draws) -> tuple[list[str], list[str]]:
        """Return notes on negligible modes, and problems for others, that `draws` did not visit."""
        notes: list[str] = []
        problems: list[str] = []
        for mode in self.modes[1:]:
            plan, best = mode.state.plan, self.modes[0]
            distances = _compute_distances(plan, draws, mode.state.run.variables)
            if not _is_separate(distances):
                continue
            difference = best.log_likelihood - mode.log_likelihood
            found = (
                f"another mode, whose log likelihood is {abs(difference):.0f} "
                f"{'lower' if difference > 0 else 'higher'} and which differs most in "
                f"{listing(_name_distant_parameters(plan, draws, distances), 6)}"
            )
            # The estimate's error grows with the root of the dimension.
            margin = _MIN_LOG_MASS_RATIO + 0.5 * np.sqrt(len(mode.state.variances))
            if best.log_mass - mode.log_mass > margin:
                notes.append(
                    f"The posterior has {found}. Its mass is negligible, so the chains sample the "
                    "dominant mode."
                )
            else:
                problems.append(
                    f"Chains from dispersed starting points reached {found}. Neither mode "
                    "dominates, and the draws cover only one. Check those items for reversed "
                    "coding or a second dimension, or separate the modes with priors."
                )
        return notes, problems


def search_modes(pilot: Pilot, plan: Plan) -> ModeSearch:
    """Tune the sampler for the mode of `plan` that has the most posterior mass."""
    first, *others = sorted(pilot.explore(plan), key=lambda x: -x.run.stats["lp"].mean())
    states = [pilot.tune(first)]

    def is_known(state: AdaptationState) -> bool:
        return not all(
            _is_separate(_compute_distances(plan, known.run.variables, state.run.variables))
            for known in states
        )

    for state in others:
        for round_index in range(MAX_ROUNDS):
            if is_known(state) or (round_index > 1 and pilot.has_settled(state)):
                break
            state = pilot.retune(state, state.run.variables)
        if not is_known(state) and not is_known(state := pilot.finish_tuning(state)):
            states.append(state)
    if len(states) == 1:
        return ModeSearch(states[0])
    modes = sorted(map(_measure_mode, states), key=lambda mode: -mode.log_mass)
    return ModeSearch(modes[0].state, tuple(modes))


def _measure_mode(state: AdaptationState) -> Mode:
    plan, output = state.plan, thin(state.run.variables, _MASS_DRAWS)
    log_likelihood = compute_log_likelihood(plan, output).mean()
    metric = state.inv_metric
    log_volume = 0.5 * (np.linalg.slogdet(metric)[1] if metric.ndim == 2 else np.log(metric).sum())
    if stretch := plan.stretch:
        # Stan omits the preconditioner's constant Jacobian. `local` is a permuted triangle.
        low_rank = np.eye(len(stretch.across)) + stretch.across @ stretch.along
        log_volume += np.log(np.abs(stretch.local.diagonal())).sum()
        log_volume += np.linalg.slogdet(low_rank)[1]
    log_mass = log_likelihood + compute_log_prior(plan, output).mean() + log_volume
    return Mode(state, float(log_mass), float(log_likelihood))


def _get_compared_vectors(plan: Plan, draws: Draws) -> list[str]:
    integrated = [block.name for block in plan.marginal.blocks] if plan.marginal else []
    return [x for x in plan.model.reported() if x in draws and x not in integrated]


def _compute_distances(plan: Plan, first: Draws, second: Draws) -> np.ndarray:
    """Return the difference of each parameter's two means, in pooled standard deviations."""
    distances = []
    for name in _get_compared_vectors(plan, first):
        one, other = (x[name].reshape(len(x[name]), -1) for x in (first, second))
        difference = np.abs(one.mean(axis=0) - other.mean(axis=0))
        # The floor gives a constant, which differs by rounding alone, a distance of zero.
        sd = np.sqrt(one.var(axis=0) + other.var(axis=0)) + 1e-7 * np.abs(one[0]) + 1e-300
        distances.append(difference / sd)
    return np.concatenate(distances)


def _is_separate(distances: np.ndarray) -> bool:
    limit = np.sqrt(2 * np.log(len(distances) + 10)) + _DISTANCE_MARGIN
    return bool(distances.max() > limit or np.square(distances).mean() > _MAX_RMS_DISTANCE**2)


def _name_distant_parameters(plan: Plan, draws: Draws, distances: np.ndarray) -> list[str]:
    """Persons' effects are left out: they follow from the items, and their labels are private."""
    model, persons = plan.model, plan.model.ability_factor
    private = [x.name for x in model.blocks if persons and persons.name == x.factor]
    names = [
        None if vector in private else name
        for vector in _get_compared_vectors(plan, draws)
        for name in model.names(vector)
    ]
    ranked = [(names[k], distances[k]) for k in np.argsort(-distances) if names[k]]
    return [str(name) for name, distance in ranked if distance >= ranked[0][1] / 3]
