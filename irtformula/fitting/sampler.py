"""Runs a plan: tune, sample, check, and try again where other settings can pass a failed check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

import irtformula
from irtformula.data.tables import warn
from irtformula.errors import Remedy, SamplingError, ToolchainError
from irtformula.fitting.engines import load_program, select_engine
from irtformula.fitting.inits import check_inits, split_into_parts
from irtformula.fitting.modes import search_modes
from irtformula.fitting.pilot import LONG_ADAPTATION_DRAWS, AdaptationState, Pilot
from irtformula.fitting.settings import Resources, Settings
from irtformula.fitting.step_size import choose_step
from irtformula.fitting.verification import verify_log_likelihood
from irtformula.fitting.warmup import Attempt, count_subchains, warm_up
from irtformula.ir.model import Draws
from irtformula.numeric.grids import TOLERANCE, GridError
from irtformula.passes.costs import gradient_seconds
from irtformula.passes.marginalise import fit_grid
from irtformula.passes.pipeline import JOINT_PASSES, make_plan
from irtformula.passes.plan import Plan
from irtformula.posterior import convergence
from irtformula.posterior.convergence import Verdict
from irtformula.posterior.record import Record
from irtformula.runner.backend import DEFAULT_RADIUS, NutsSettings, RunOptions
from irtformula.runner.build import build
from irtformula.runner.processes import available_cores
from irtformula.runner.progress import announce, progress_bar
from irtformula.stan.program import Program, write_program

_TUNED_WARMUP, _PLAIN_WARMUP = 60, 1000
_DEFAULT_DELTA = 0.8
_MAX_GRIDS = 3
_MAX_RETRIES = 3
_MAX_THINNING = 6


@dataclass(frozen=True)
class _Result:
    plan: Plan
    program: Program
    attempt: Attempt
    draws: Draws
    """Without any abilities that were integrated out."""
    stats: dict[str, np.ndarray]
    verdict: Verdict
    engine_version: str


def sample(plan: Plan, settings: Settings, resources: Resources) -> tuple[Draws, Record]:
    # The matrices here are small, and idle BLAS threads would spin on the chains' cores.
    with threadpool_limits(1):
        try:
            return _Sampler(plan, settings, resources).sample()
        except GridError:
            if plan.frame.has_person_weights:
                raise SamplingError(
                    "Person weights need the abilities integrated out, and no quadrature grid "
                    "resolves their posteriors. Fit the model without person weights."
                ) from None
            joint = make_plan(plan.model, plan.frame, JOINT_PASSES, plan.prior_only).noting(
                "Abilities are sampled with the other parameters: no grid resolved them."
            )
            return _Sampler(joint, settings, resources).sample()


class _Sampler:
    def __init__(self, plan: Plan, settings: Settings, resources: Resources) -> None:
        self._plan, self._settings, self._resources = plan, settings, resources
        self._engine = select_engine(plan, settings)
        program = write_program(plan, self._engine)
        check_inits(settings, plan, program)
        if self._engine == "cmdstan":
            self._compile(program)
        self._rng = np.random.default_rng(settings.seed)
        cores = resources.cores or available_cores()
        self._options = RunOptions(cores, checkpoint=resources.checkpoint)
        self._pilot = Pilot(plan, program, settings, self._options, self._rng)

    def sample(self) -> tuple[Draws, Record]:
        if not self._settings.optimize:
            attempt = self._make_attempt(_PLAIN_WARMUP)
            return self._finish(self._run_on_verified_grid(self._plan, None, attempt))
        self._announce("Tuning the sampler with short pilot runs.")
        search = search_modes(self._pilot, self._plan)
        state = search.dominant
        result = self._run_on_verified_grid(state.plan, state, self._make_first_attempt(state))
        for _ in range(_MAX_RETRIES):
            attempt = self._escalate_attempt(result)
            if attempt == result.attempt:
                break
            self._announce(
                "The chains have not converged. Trying again with "
                f"adapt_delta={attempt.adapt_delta}, keeping 1 iteration in {attempt.thin}."
            )
            state = self._pilot.retune(replace(state, plan=result.plan), result.draws)
            state = self._pilot.run_final_adaptation(state, LONG_ADAPTATION_DRAWS)
            plan = replace(state.plan, notes=self._plan.notes)
            result = self._run_on_verified_grid(plan, state, attempt)
        return self._finish(result, *search.describe(result.draws))

    def _compile(self, program: Program) -> None:
        """Compile before tuning, so that a broken toolchain fails at once."""
        if self._settings.engine == "auto":
            self._announce(
                "This fit is long, so CmdStan is expected to finish sooner, compiling included. "
                "The engine stanli needs no compiler."
            )
        try:
            build(program.code, progress=self._resources.progress)
        except ToolchainError as error:
            remedy = Remedy("engine", "stanli", "to fit without a compiler")
            raise ToolchainError(error.cause, *error.remedies, remedy) from error

    def _make_attempt(self, default_warmup: int) -> Attempt:
        warmup = self._settings.warmup
        return Attempt(
            default_warmup if warmup is None else warmup,
            self._settings.adapt_delta or _DEFAULT_DELTA,
        )

    def _make_first_attempt(self, state: AdaptationState) -> Attempt:
        settings, stats = self._settings, state.run.stats
        attempt = self._make_attempt(_TUNED_WARMUP)
        # Large steps and short subchains suit only a posterior that the pilot crossed with ease.
        if settings.adapt_delta is not None or state.mixes_slowly or stats["diverging"].any():
            return attempt
        step_size, acceptance = choose_step(state.step_size, stats["acceptance_rate"].mean())
        attempt = replace(attempt, adapt_delta=acceptance, step_size=step_size)
        if settings.warmup is not None:
            return attempt
        seconds_per_draw = stats["n_steps"].mean() * gradient_seconds(state.plan)
        return replace(attempt, subchain_count=count_subchains(settings.draws, seconds_per_draw))

    def _run_on_verified_grid(
        self, plan: Plan, state: AdaptationState | None, attempt: Attempt
    ) -> _Result:
        for grid_count in range(1, _MAX_GRIDS + 1):
            result = self._run(plan, state, attempt)
            if plan.marginal is None or plan.prior_only:
                return result
            error = plan.marginal.error(result.draws)
            if error <= TOLERANCE:
                note = (
                    f"The grid has {plan.marginal.nodes} nodes. Against half the step and "
                    f"wider windows, the total log likelihood differs by {error:.1g}."
                )
                return replace(result, plan=plan.noting(note))
            self._announce("The quadrature grid proved too coarse. Sampling again on a finer one.")
            plan = fit_grid(plan, result.draws, tolerance=TOLERANCE / 30**grid_count, most=100)
        raise GridError

    def _run(self, plan: Plan, state: AdaptationState | None, attempt: Attempt) -> _Result:
        settings, model = self._settings, plan.model
        program = write_program(plan, self._engine)
        backend = load_program(program, self._engine)
        subchain_count = attempt.subchain_count
        draw_count = subchain_count * math.ceil(settings.draws / subchain_count)
        total = settings.chains * (attempt.warmup + draw_count * attempt.thin)
        is_shown = self._resources.progress
        with progress_bar("Sampling", total, is_shown) as advance:
            options = replace(self._options, advance=advance if is_shown else None)
            if state:
                state = replace(state, plan=plan)
                nuts = warm_up(self._pilot, state, attempt, settings, options, self._rng)
            else:
                nuts = self._make_untuned_settings(attempt)
            run = backend.sample(nuts, replace(options, variables=model.vectors))
        verify_log_likelihood(plan, run.probe, self._engine)

        def join_subchains(values: np.ndarray) -> np.ndarray:
            return values.reshape(settings.chains, -1, *values.shape[2:])[:, : settings.draws]

        stats = {name: join_subchains(values) for name, values in run.stats.items()}
        draws = plan.sampled(
            {name: join_subchains(x).reshape(-1, *x.shape[2:]) for name, x in run.variables.items()}
        )
        moved = [vector for vector in model.reported() if vector in draws]
        verdict = convergence.judge(
            model, draws, moved, stats, attempt.adapt_delta, settings.max_treedepth
        )
        return _Result(plan, program, attempt, draws, stats, verdict, backend.get_version())

    def _make_untuned_settings(self, attempt: Attempt) -> NutsSettings:
        settings = self._settings
        assert settings.seed is not None
        program = write_program(self._plan, self._engine)
        given = (
            split_into_parts(self._plan, program, settings.inits_of(chain))
            for chain in range(settings.chains)
        )
        return NutsSettings(
            seed=settings.seed,
            inits=[DEFAULT_RADIUS if inits is None else inits for inits in given],
            warmup=attempt.warmup,
            draws=settings.draws,
            adapt_delta=attempt.adapt_delta,
            max_treedepth=settings.max_treedepth,
        )

    def _escalate_attempt(self, result: _Result) -> Attempt:
        """Raise settings that the user left as None, if the chains are long enough to judge."""
        settings, verdict, attempt = self._settings, result.verdict, result.attempt
        if not verdict.problems or settings.draws < 1000 or settings.warmup is not None:
            return attempt
        # Divergences also spoil the mixing, so longer chains wait until they are gone.
        may_rise = settings.adapt_delta is None and attempt.adapt_delta < 0.99
        if verdict.divergent_share > convergence.MOST_DIVERGENT and may_rise:
            return Attempt(200, 0.95 if attempt.adapt_delta < 0.95 else 0.99, attempt.thin)
        required_ess = 2 * convergence.LEAST_ESS_PER_CHAIN * settings.chains
        if verdict.most_r_hat > convergence.MOST_R_HAT or verdict.least_ess < required_ess:
            factor = max(2, math.ceil(required_ess / max(verdict.least_ess, 1)))
            thin = min(_MAX_THINNING, attempt.thin * factor)
            if thin > attempt.thin:
                default = self._make_attempt(_TUNED_WARMUP) if attempt.step_size else attempt
                return replace(default, thin=thin)
        return attempt

    def _finish(
        self, result: _Result, notes: Sequence[str] = (), problems: Sequence[str] = ()
    ) -> tuple[Draws, Record]:
        plan, settings = result.plan, self._settings
        draws = plan.recover(result.draws, self._rng)
        mirrored = (
            []
            if plan.prior_only
            else convergence.mirrored_chains(plan.model, plan.frame, draws, settings.chains)
        )
        for note in notes:
            warn(note)
        facts = {
            "warmup": result.attempt.warmup,
            "adapt_delta": result.attempt.adapt_delta,
            "thin": result.attempt.thin,
            "legs": result.attempt.subchain_count,
            "irtformula": irtformula.__version__,
            "engine": self._engine,
            self._engine: result.engine_version,
        }
        return draws, Record(
            "nuts",
            settings.as_json(),
            result.program.code,
            result.program.data,
            result.stats,
            (*plan.notes, *notes),
            (*result.verdict.problems, *problems, *mirrored),
            facts,
        )

    def _announce(self, message: str) -> None:
        if self._resources.progress:
            announce(message)
