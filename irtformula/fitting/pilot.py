"""Short runs that tune a plan's data, and find a metric and initial values for the main chains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from irtformula.fitting import geometry
from irtformula.fitting.engines import load_in_process
from irtformula.fitting.inits import in_raw_terms
from irtformula.fitting.settings import MAX_SEED, Settings
from irtformula.fitting.step_size import rescale_step
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import thin
from irtformula.numeric.grids import GridError
from irtformula.passes.bend_scales import best_knees, rebend
from irtformula.passes.centre_effects import recentre
from irtformula.passes.follow_asymptotes import refit_shear
from irtformula.passes.marginalise import coarsen_grid, fit_grid
from irtformula.passes.plan import Plan, Stretch
from irtformula.passes.stretch_ridges import identity_map, local_groups
from irtformula.runner.backend import InitialValues, NutsSettings, RunOptions
from irtformula.runner.samples import Samples
from irtformula.runner.stanli_backend import StanliBackend
from irtformula.stan.program import Program
from irtformula.stan.vectors import raw_name

LONG_ADAPTATION_DRAWS = 300
MAX_ROUNDS = 5
_EXPLORING_CHAINS = 4
_EXPLORING_RADIUS = 1.0
_MAX_DENSE_DIMENSION = 250
"""The largest dimension at which a dense metric pays."""
_MAX_SETTLED_MEAN = 0.6
"""Well centred effects have raw values whose means are nearer to zero than this."""
_MAX_AUTOCORRELATION = 0.7
_PILOT_GRID_ERROR = 0.02
_MAX_LOSS_PER_RESPONSE = 20.0
"""Of log density, between the origin and a point at the exploring radius."""


@dataclass(frozen=True)
class PilotRun:
    """One chain. Every array has the draws on its first axis."""

    variables: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    positions: np.ndarray
    """The draws on the unconstrained scale."""
    gradients: np.ndarray | None = None


@dataclass(frozen=True)
class AdaptationState:
    plan: Plan
    inv_metric: np.ndarray
    run: PilotRun
    """The latest run, in the plan's own coordinates."""

    @property
    def step_size(self) -> float:
        return float(self.run.stats["step_size"][-1])

    @property
    def variances(self) -> np.ndarray:
        return self.inv_metric if self.inv_metric.ndim == 1 else self.inv_metric.diagonal()

    @property
    def mixes_slowly(self) -> bool:
        centred = self.run.positions - self.run.positions.mean(axis=0)
        with_next = (centred[1:] * centred[:-1]).sum(axis=0)
        return bool((with_next > _MAX_AUTOCORRELATION * np.square(centred).sum(axis=0)).any())


@dataclass(frozen=True)
class _RunLength:
    warmup: int
    draws: int
    treedepth: int


class Pilot:
    def __init__(
        self,
        plan: Plan,
        program: Program,
        settings: Settings,
        options: RunOptions,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._options, self._rng = settings, options, rng
        self._loaded: tuple[Plan, StanliBackend] | None = None
        self._owners = np.repeat(list(program.sampled), list(program.sampled.values()))
        self._size = len(self._owners)
        stretch = identity_map(plan)
        self._raw = slice(0, len(stretch.origin))
        self._effects = [stretch.parts[block.name] for block in plan.sampled_blocks]
        self._is_effect = np.zeros(self._size, dtype=bool)
        for part in self._effects:
            self._is_effect[part] = True

    def load(self, plan: Plan) -> StanliBackend:
        if self._loaded is None or plan is not self._loaded[0]:
            self._loaded = plan, load_in_process(plan)
        return self._loaded[1]

    def explore(self, plan: Plan) -> list[AdaptationState]:
        """Run short chains from independent, dispersed points, in untuned coordinates."""
        plan = coarsen_grid(plan)
        point = self._rng.uniform(-1, 1, self._size) * np.where(self._is_effect, 1, 0.1)
        at_zero, nearby = self._evaluate_log_density(plan, np.array([0 * point, point]))
        if plan.marginal and at_zero == -np.inf:
            raise GridError  # the likelihood overflows at the far nodes
        # A parameter that multiplies a huge column has no gradient to follow, except near zero.
        is_steep = nearby < at_zero - _MAX_LOSS_PER_RESPONSE * plan.frame.size
        radius = 0.0 if is_steep else _EXPLORING_RADIUS
        curvature = self._make_curvature(plan, point * (not is_steep))
        scales = geometry.balanced_scales(curvature, np.ones(self._size), self._rng, 3)
        chain_count = self._settings.chains
        chains = range(max(chain_count, _EXPLORING_CHAINS))
        given = [self._settings.inits_of(chain % chain_count) for chain in chains]
        inits = [radius if each is None else in_raw_terms(plan, each) for each in given]
        return self._run(plan, np.square(scales), 0.1, inits, _RunLength(35, 15, 5))

    def tune(self, state: AdaptationState) -> AdaptationState:
        for round_index in range(MAX_ROUNDS):
            state = self.retune(state, state.run.variables)
            if round_index and self.has_settled(state):
                break
        return self.finish_tuning(state)

    def has_settled(self, state: AdaptationState) -> bool:
        squares = np.square(state.run.positions.mean(axis=0))
        return all(squares[part].mean() < _MAX_SETTLED_MEAN**2 for part in self._effects)

    def finish_tuning(self, state: AdaptationState) -> AdaptationState:
        state = self.run_final_adaptation(state, max(100, self._settings.warmup or 0))
        # A dense metric needs many effective draws.
        if state.inv_metric.ndim == 2 and state.mixes_slowly:
            return self.run_final_adaptation(state, LONG_ADAPTATION_DRAWS)
        return state

    def retune(self, state: AdaptationState, output: Draws) -> AdaptationState:
        """Derive new coordinates from the draws `output`, and make a short run in them."""
        plan, output = state.plan, thin(output, 40)
        point, scales = state.run.positions.mean(axis=0), np.sqrt(state.variances)
        plan = fit_grid(plan, plan.sampled(output), tolerance=_PILOT_GRID_ERROR)
        if plan.centring or plan.shear:
            draws = plan.recover(output, self._rng)
            plan = refit_shear(recentre(plan, draws), draws)
        if plan.stretch:
            point[self._raw] = plan.stretch(point[self._raw])
            scales[self._raw] *= plan.stretch.local.diagonal()
            plan = replace(plan, stretch=identity_map(plan))
        point[self._is_effect], scales[self._is_effect] = 0, 1
        curvature = self._make_curvature(plan, point)
        scales = geometry.balanced_scales(curvature, np.minimum(scales, 1), self._rng, 2)
        scales[self._is_effect] = 1
        inits = self._get_parameters(state.run, -1)
        if plan.stretch:
            stretch = self._stretch(plan, plan.stretch, curvature, point, scales)
            # The loaded plan has the identity map, so the start is tried through the new one.
            raw, start = self._rng.normal(size=self._raw.stop), state.run.positions[-1:].copy()
            start[0, self._raw] = stretch(raw)
            inits["raw"] = raw * np.isfinite(self._evaluate_log_density(plan, start))
            plan, scales[self._raw] = replace(plan, stretch=stretch), 1
        return self._run(plan, np.square(scales), 0.3, [inits], _RunLength(25, 35, 6))[0]

    def run_final_adaptation(self, state: AdaptationState, draw_count: int) -> AdaptationState:
        """Return `state` with the inverse metric, grid and softplus scales of a longer run."""
        plan, runs = state.plan, [self._add_gradients(state.plan, state.run)]
        inv_metric, step_size = _estimate_inv_metric(runs, state.variances), state.step_size
        for count in (25, draw_count):
            inits = [self._get_parameters(state.run, -1)]
            (state,) = self._run(plan, inv_metric, step_size, inits, _RunLength(0, count, 8))
            runs.append(self._add_gradients(plan, state.run))
            step_size = rescale_step(step_size, state.run.stats["acceptance_rate"].mean(), 0.84)
        plan = fit_grid(plan, plan.sampled(state.run.variables), most=100)
        plan, runs, guess = _select_softplus_scales(plan, runs, state.variances, self._owners)
        return AdaptationState(plan, _estimate_inv_metric(runs, guess), runs[-1])

    def draw_initial_values(
        self, state: AdaptationState, chain_count: int, dispersion: float
    ) -> list[dict[str, Any]]:
        """Return independent points whose sd is `dispersion` times the posterior's.

        With a dispersion of 0, or where a formula rules a point out, a pilot draw is used.
        """
        positions, metric = state.run.positions, state.inv_metric
        draws = -1 - np.arange(chain_count) * len(positions) // chain_count
        inits = [self._get_parameters(state.run, int(draw)) for draw in draws]
        if not dispersion:
            return inits
        noise = dispersion * self._rng.normal(size=(chain_count, self._size))
        noise = (
            noise * np.sqrt(metric) if metric.ndim == 1 else noise @ np.linalg.cholesky(metric).T
        )
        points, backend = positions.mean(axis=0) + noise, self.load(state.plan)
        for chain in np.flatnonzero(np.isfinite(self._evaluate_log_density(state.plan, points))):
            inits[chain] = backend.constrain(points[chain])
        return inits

    def _evaluate_log_density(self, plan: Plan, points: np.ndarray) -> np.ndarray:
        """A formula can rule points out, as cs() does those with disordered thresholds."""
        values, gradients = self.load(plan).compute_log_density(points)
        return np.where(np.isfinite(values + gradients.sum(axis=1)), values, -np.inf)

    def _run(
        self,
        plan: Plan,
        inv_metric: np.ndarray,
        step_size: float,
        inits: Sequence[InitialValues],
        length: _RunLength,
    ) -> list[AdaptationState]:
        settings = NutsSettings(
            seed=int(self._rng.integers(MAX_SEED)),
            inits=inits,
            warmup=length.warmup,
            draws=length.draws,
            max_treedepth=min(length.treedepth, self._settings.max_treedepth),
            inv_metric=inv_metric,
            step_sizes=[step_size] * len(inits),
        )
        backend = self.load(plan)
        samples = backend.sample(settings, self._options)

        def make_state(chain: Samples) -> AdaptationState:
            positions = [backend.unconstrain(chain[k].variables) for k in range(length.draws)]
            run = PilotRun(chain.variables, chain.stats, np.array(positions))
            return AdaptationState(plan, inv_metric, run)

        return [make_state(samples[chain]) for chain in range(len(inits))]

    def _add_gradients(self, plan: Plan, run: PilotRun) -> PilotRun:
        if run.gradients is not None:
            return run
        return replace(run, gradients=self.load(plan).compute_log_density(run.positions)[1])

    def _get_parameters(self, run: PilotRun, draw: int) -> dict[str, Any]:
        return {name: x[draw] for name, x in run.variables.items() if name in self._owners}

    def _make_curvature(self, plan: Plan, point: np.ndarray) -> geometry.Curvature:
        backend = self.load(plan)
        return geometry.curvature_at(lambda at: backend.compute_log_density(at)[1], point)

    def _stretch(
        self,
        plan: Plan,
        identity: Stretch,
        curvature: geometry.Curvature,
        point: np.ndarray,
        scales: np.ndarray,
    ) -> Stretch:
        size, local = self._raw.stop, sparse.diags_array(scales[self._raw], format="csr")

        def mapped(directions: np.ndarray) -> np.ndarray:
            """The curvature in the coordinates that `local` gives so far."""
            full = np.zeros((len(directions), self._size))
            full[:, :size] = directions @ local.T
            return curvature(full)[:, :size] @ local

        # Below this size the dense metric does the same, and better.
        if self._size > _MAX_DENSE_DIMENSION:
            local = local @ geometry.local_whitening(
                mapped, local_groups(plan, identity), size, self._rng
            )
        shifts = np.zeros((len(identity.parts), size))
        for row, part in zip(shifts, identity.parts.values(), strict=True):
            row[part] = 1
        found, stretches = geometry.find_ridges(mapped, shifts, self._rng)
        return Stretch(identity.parts, point[:size], local, found.T * (stretches - 1), found)


def _select_softplus_scales(
    plan: Plan, runs: list[PilotRun], guess: np.ndarray, owners: np.ndarray
) -> tuple[Plan, list[PilotRun], np.ndarray]:
    """Return the plan with the best scales for its sds, and `runs` and `guess` on those."""
    (positions, gradients), guess, knees = _pool_runs(runs), guess.copy(), {}
    for name, old in plan.knees.items():
        at = owners == raw_name(name)
        raw, slopes = positions[:, at], gradients[:, at]
        knees[name] = best_knees(raw, slopes, old)
        positions[:, at], gradients[:, at] = rebend(raw, slopes, old, knees[name])
        guess[at] *= (positions[:, at].var(axis=0) + 1e-12) / (raw.var(axis=0) + 1e-12)
    ends, converted = np.cumsum([len(run.positions) for run in runs])[:-1], []
    for run, own, slopes in zip(
        runs, np.split(positions, ends), np.split(gradients, ends), strict=True
    ):
        raws = {raw_name(name): own[:, owners == raw_name(name)] for name in knees}
        converted.append(PilotRun(run.variables | raws, run.stats, own, slopes))
    return replace(plan, knees=knees), converted, guess


def _pool_runs(runs: list[PilotRun]) -> tuple[np.ndarray, np.ndarray]:
    positions = np.vstack([run.positions for run in runs])
    return positions, np.vstack([np.asarray(run.gradients) for run in runs])


def _estimate_inv_metric(runs: list[PilotRun], guess: np.ndarray) -> np.ndarray:
    positions, gradients = _pool_runs(runs)
    diagonal = geometry.diagonal_metric(positions, gradients, guess)
    if len(diagonal) > _MAX_DENSE_DIMENSION:
        return diagonal
    return geometry.dense_metric(positions, gradients, diagonal)
