"""The checks keep every person, and give new responses the fit's coding."""

import numpy as np
import pandas as pd
import pytest

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def wide():
    """Raw responses with q1 reversed, in which the third person answered nothing."""
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(200, 1)) * [1, -1, 1, 1, 1]
    table = pd.DataFrame(1.0 * (logits > rng.logistic(size=logits.shape))).add_prefix("q")
    table.iloc[2] = np.nan
    return table


@pytest.fixture(scope="module")
def fit(wide):
    long = irt.compose(wide, "q0:q4", reverse=["q1"])
    return irt.Model("response ~ 0 + item + (1 | person)", long).maximize()


def test_person_fit_has_a_row_for_a_person_without_responses(wide, fit):
    for table in (irt.person_fit(fit, replicates=20), irt.person_fit(fit, wide, replicates=20)):
        assert list(table.index) == list(range(1, 201))
        assert table.loc[3, ["n", "flagged"]].tolist() == [0, False]
        assert table["lz"].isna().tolist() == [index == 2 for index in range(200)]
    assert irt.plots.person_fit(table).axes


@pytest.mark.parametrize(
    "check",
    [irt.item_fit, irt.score_groups, irt.local_dependence, irt.global_fit, irt.predictive_check],
)
def test_raw_and_coded_responses_give_the_same_check(wide, fit, check):
    expected = check(fit, replicates=20)
    pd.testing.assert_frame_equal(check(fit, wide, coded=False, replicates=20), expected)
    coded = wide.assign(q1=1 - wide["q1"])
    pd.testing.assert_frame_equal(check(fit, coded, coded=True, replicates=20), expected)


def test_a_seed_gives_the_same_checks_for_shuffled_rows(wide, fit):
    shuffled = irt.compose(wide, "q0:q4", reverse=["q1"]).sample(frac=1, random_state=0)
    other = irt.Model("response ~ 0 + item + (1 | person)", shuffled).maximize()
    for check in (irt.item_fit, irt.person_fit, irt.global_fit, irt.predictive_check):
        expected, actual = (check(x, replicates=20).query("index != 3") for x in (fit, other))
        pd.testing.assert_frame_equal(actual, expected, check_like=True, atol=1e-4)
    expected, actual = (np.sort(irt.local_dependence(x)["chi_square"]) for x in (fit, other))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    expected, actual = (irt.dimensionality(x, replicates=10) for x in (wide, wide.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(actual.parallel, expected.parallel, atol=1e-4)
