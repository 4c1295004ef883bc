"""Step sizes from the acceptance rate of a run with a fixed step size.

Stan's dual averaging oscillates so widely in a short warm-up that it ends well below the step size
for `adapt_delta`. These functions use instead that the rejection rate grows with the step squared.
"""

import math

_DEFAULT_ACCEPTANCE = 0.86
"""About what Stan's own warm-up reaches when it aims for 0.8."""
_MIN_ACCEPTANCE = 0.77
_U_TURN_TIME = 3.45
"""In well tuned coordinates a trajectory turns back after about this integration time."""


def rescale_step(step_size: float, acceptance: float, target: float) -> float:
    """Return the step size for the acceptance rate `target`, given that of `step_size`."""
    return step_size * math.sqrt((1 - target) / min(max(1 - acceptance, 0.05), 0.6))


def choose_step(step_size: float, acceptance: float) -> tuple[float, float]:
    """Return an efficient step size and its expected acceptance rate.

    Trajectories double until they turn, so their cost halves at certain step sizes. A larger step
    is worth its risk of divergences only if it passes one of those.
    """
    default = rescale_step(step_size, acceptance, _DEFAULT_ACCEPTANCE)
    doublings = max(1, math.floor(math.log2(_U_TURN_TIME / default + 1)))
    larger = max(default, _U_TURN_TIME / (2**doublings - 1))
    chosen = larger if larger <= rescale_step(step_size, acceptance, _MIN_ACCEPTANCE) else default
    return chosen, round(float(1 - (1 - _DEFAULT_ACCEPTANCE) * (chosen / default) ** 2), 2)
