"""Warm-up of the main chains in tuned coordinates. It runs in stanli under either engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from irtformula.fitting.inits import in_raw_terms
from irtformula.fitting.pilot import AdaptationState, Pilot
from irtformula.fitting.settings import MAX_SEED, Settings
from irtformula.fitting.step_size import choose_step
from irtformula.runner.backend import MAX_STEP_ADAPTATION, NutsSettings, RunOptions

_DISPERSION = 1.5
"""The sd of the initial points, in posterior sds."""
_MIN_DISPERSED_WARMUP = 20
_MAX_SUBCHAINS = 4
_MIN_SUBCHAIN_DRAWS = 200
_LONG_CHAIN_SECONDS = 10.0


@dataclass(frozen=True)
class Attempt:
    """The settings that the fit chooses, and raises if the chains do not converge."""

    warmup: int
    adapt_delta: float
    thin: int = 1
    step_size: float | None = None
    """If given, warm-up calibrates it by the acceptance rate, without dual averaging."""
    subchain_count: int = 1
    """Each chain is this many shorter ones end to end, which can then run in parallel."""


def count_subchains(draws: int, seconds_per_draw: float) -> int:
    """The count never depends on the cores, so neither do the draws."""
    count = max(1, min(_MAX_SUBCHAINS, draws // _MIN_SUBCHAIN_DRAWS))
    return count if draws * seconds_per_draw > _LONG_CHAIN_SECONDS else 1


def warm_up(
    pilot: Pilot,
    state: AdaptationState,
    attempt: Attempt,
    settings: Settings,
    options: RunOptions,
    rng: np.random.Generator,
) -> NutsSettings:
    """Return settings that continue the warmed-up chains, with an entry for each subchain."""
    backend, chains = pilot.load(state.plan), range(settings.chains)
    options = replace(options, variables=())

    def run_chains(nuts: NutsSettings, warmup: int, draws: int) -> tuple[dict, dict]:
        nuts = replace(nuts, seed=int(rng.integers(MAX_SEED)), warmup=warmup, draws=draws)
        run = backend.sample(nuts, replace(options, variables=backend.parameters))
        return run.variables, run.stats

    def select_draw(variables: Mapping[str, np.ndarray], chain: int, draw: int) -> dict:
        return {name: values[chain, draw] for name, values in variables.items()}

    is_dispersed = attempt.warmup >= _MIN_DISPERSED_WARMUP
    inits = pilot.draw_initial_values(state, settings.chains, _DISPERSION * is_dispersed)
    for chain in chains:
        if isinstance(given := settings.inits_of(chain), Mapping):
            inits[chain] |= in_raw_terms(state.plan, given)
    step_sizes = [attempt.step_size or state.step_size for _ in chains]
    nuts = NutsSettings(
        seed=int(rng.integers(MAX_SEED)),
        inits=inits,
        warmup=0,
        draws=1,
        adapt_delta=attempt.adapt_delta,
        max_treedepth=settings.max_treedepth,
        inv_metric=state.inv_metric,
        step_sizes=step_sizes,
    )
    # Dual averaging brings a chain in from the tails, where a fixed step could be too large.
    adaptive_count = min(attempt.warmup // (4 if attempt.step_size else 1), MAX_STEP_ADAPTATION)
    if adaptive_count > 1:
        variables, stats = run_chains(nuts, adaptive_count - 1, 1)
        inits = [select_draw(variables, chain, -1) for chain in chains]
        step_sizes = step_sizes if attempt.step_size else stats["step_size"][:, -1].tolist()
        nuts = replace(nuts, inits=inits, step_sizes=step_sizes)
    if fixed_count := attempt.warmup - adaptive_count * (adaptive_count > 1):
        variables, stats = run_chains(nuts, 0, fixed_count)
        # The subchains of a chain start from its own late warm-up draws, so R-hat still applies.
        spacing = fixed_count // (attempt.subchain_count + 1)
        draws = [-1 - k * spacing for k in range(attempt.subchain_count)]
        inits = [select_draw(variables, chain, draw) for chain in chains for draw in draws]
        if attempt.step_size:
            step_size, _ = choose_step(attempt.step_size, stats["acceptance_rate"].mean())
            step_sizes = [step_size] * len(inits)
    draw_count = -(-settings.draws // attempt.subchain_count)
    return replace(nuts, inits=inits, step_sizes=step_sizes, draws=draw_count, thin=attempt.thin)
