import pytest

from irtformula.fitting.step_size import choose_step


@pytest.mark.parametrize(("pilot", "acceptance"), [(0.42, 0.86), (0.5, 0.8), (0.2, 0.87)])
def test_a_step_just_short_of_halving_the_trajectory_is_made_bolder(pilot, acceptance):
    step, target = choose_step(pilot, acceptance)
    assert min(abs(step * leaps - 3.45) for leaps in (7, 15)) < 1e-9
    assert 0.77 <= target < 0.86


@pytest.mark.parametrize(("pilot", "acceptance"), [(0.3, 0.86), (0.7, 0.8), (0.3, 0.95), (4, 1)])
def test_any_other_step_is_a_safe_one(pilot, acceptance):
    step, target = choose_step(pilot, acceptance)
    assert target >= 0.86 or 7 * step == pytest.approx(3.45)
    assert (step > pilot) == (acceptance > target)
