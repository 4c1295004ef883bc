"""Compiled programs against stanli, which shares none of `stanc --O1`'s memory layout."""

import pytest
import shapes
from engines import assert_engines_agree, select_for_today

from irtformula.passes.pipeline import JOINT_PASSES, PASSES, make_plan
from irtformula.runner.cmdstan_backend import CmdStanBackend
from irtformula.runner.stanli_backend import StanliBackend

KINDS = {
    "plain": ((), 1.0),
    "rows": ((JOINT_PASSES[0], *JOINT_PASSES[2:]), 1.0),
    "matrix": (JOINT_PASSES, 0.9),
    "marginal": (PASSES, 1.0),
    "booklets": (PASSES, 0.9),
}
CASES = [(name, kind) for name in shapes.FORMULAS for kind in KINDS]
TODAY = select_for_today(CASES)


def make_case_plan(name, kind):
    passes, proportion = KINDS[kind]
    lowered = shapes.model(name, proportion).lowered
    return make_plan(lowered.model, lowered.frame, passes)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param(*x, marks=pytest.mark.cmdstan if x == TODAY else pytest.mark.slow)
        for x in CASES
    ],
)
def test_density_and_gradient(name, kind):
    assert_engines_agree(make_case_plan(name, kind), CmdStanBackend)


@pytest.mark.parametrize("kind", ["rows", "matrix", "booklets"])
@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_both_lowerings_have_one_log_density_and_gradient(name, kind):
    assert_engines_agree(make_case_plan(name, kind), StanliBackend)
