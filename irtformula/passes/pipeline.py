"""The passes, in order."""

from collections.abc import Callable, Sequence

from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.passes.bend_scales import bend_scales
from irtformula.passes.centre_effects import centre_effects
from irtformula.passes.compute_at_grain import compute_at_grain
from irtformula.passes.follow_asymptotes import follow_asymptotes
from irtformula.passes.marginalise import apply_person_weights, marginalise
from irtformula.passes.nest_effects import nest_effects
from irtformula.passes.plan import Plan
from irtformula.passes.stretch_ridges import stretch_ridges
from irtformula.passes.sweep_means import sweep_means
from irtformula.passes.use_matrices import use_matrices
from irtformula.passes.whiten_coefficients import whiten_coefficients

Pass = Callable[[Plan], Plan]

PASSES: tuple[Pass, ...] = (
    # First, because the others skip the effects that it removes.
    marginalise,
    # These two make a gradient cheaper; the second improves on the first where it applies.
    compute_at_grain,
    use_matrices,
    # The rest change coordinates, so that a draw takes fewer gradients.
    nest_effects,
    centre_effects,
    follow_asymptotes,
    sweep_means,
    whiten_coefficients,
    stretch_ridges,
    bend_scales,
)
JOINT_PASSES = PASSES[1:]


def make_plan(
    model: ModelIR, frame: Frame, passes: Sequence[Pass] = PASSES, prior_only: bool = False
) -> Plan:
    plan = apply_person_weights(Plan(model, frame, prior_only))
    for optimise in passes:
        plan = optimise(plan)
    return plan
