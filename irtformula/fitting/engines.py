"""Selects an engine, and loads a plan into it."""

from irtformula.fitting.settings import Settings
from irtformula.passes.costs import gradient_seconds
from irtformula.passes.plan import Plan
from irtformula.passes.stretch_ridges import identity_map
from irtformula.runner.backend import Backend
from irtformula.runner.cmdstan_backend import CmdStanBackend
from irtformula.runner.stanli_backend import StanliBackend
from irtformula.stan.program import Program, write_program

BACKENDS: dict[str, type[Backend]] = {x.engine: x for x in (StanliBackend, CmdStanBackend)}
_CMDSTAN_SAVING = 1.2
"""stanli's time for a gradient less CmdStan's, as a multiple of `gradient_seconds`."""
_MIN_SAVING_SECONDS = 120.0
"""More than the 80 s of compiling, since that uses one core and the chains use several."""
_LARGE_DIMENSION = 250


def select_engine(plan: Plan, settings: Settings) -> str:
    """Resolve `engine="auto"` from the model, the data and the settings alone."""
    if settings.engine != "auto":
        return settings.engine
    # The plain program has none of the matrix kernels in which compiled code gains.
    if not settings.optimize or plan.prior_only:
        return "stanli"
    gradient_count = settings.chains * settings.draws * _estimate_leapfrog_count(plan)
    saving = _CMDSTAN_SAVING * gradient_seconds(plan) * gradient_count
    return "cmdstan" if saving > _MIN_SAVING_SECONDS else "stanli"


def _estimate_leapfrog_count(plan: Plan) -> int:
    """Return the typical length of a tuned trajectory. Each difficulty doubles it."""
    is_large = len(identity_map(plan).origin) > _LARGE_DIMENSION
    return 8 * 2 ** sum([is_large, plan.marginal is None, plan.shear is not None])


def load_program(program: Program, engine: str) -> Backend:
    return BACKENDS[engine](program.code, program.data, program.sampled)


def load_in_process(plan: Plan) -> StanliBackend:
    """Tuning runs in stanli under either engine, since it needs many cheap calls."""
    program = write_program(plan, "stanli")
    return StanliBackend(program.code, program.data, program.sampled)
