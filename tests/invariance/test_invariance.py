"""No public result changes under a transformation that leaves the responses what they are."""

import functools
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from invariance.calls import CALLS, INAPPLICABLE, REPLICATE_COUNT, compute_tables
from invariance.studies import (
    COMBINED_TRANSFORMATIONS,
    FIT_TRANSFORMATIONS,
    RESPONSE_TRANSFORMATIONS,
    transform_study,
)

import irtformula as irt

pytestmark = pytest.mark.filterwarnings(
    "ignore::irtformula.DataWarning", "ignore::irtformula.ConvergenceWarning"
)
TOLERANCE = 1e-3
"""Absolute and relative. Each transformed data set is maximised anew."""
OTHER_SEEDS = (1, 2, 3)
MAX_NOISE_RATIO = 3
CASES = [
    pytest.param(
        name,
        transformation,
        marks=() if transformation in COMBINED_TRANSFORMATIONS else pytest.mark.slow,
    )
    for name, call in CALLS.items()
    for transformation in FIT_TRANSFORMATIONS | RESPONSE_TRANSFORMATIONS
    if call.takes_responses or transformation in FIT_TRANSFORMATIONS
]


@pytest.fixture(scope="module")
def get_transformed(study, tmp_path_factory):
    return functools.cache(
        lambda name: transform_study(study, name, tmp_path_factory.mktemp("fits"))
    )


def compute_distance(first, second):
    """Return the root mean square difference."""
    return np.sqrt(np.nanmean(np.square(np.asarray(first, float) - np.asarray(second, float))))


def assert_within_monte_carlo_error(actual, expected, others):
    """`others` are `expected` under other seeds."""
    assert actual.isna().equals(expected.isna())
    noise = np.sqrt(np.mean([compute_distance(x, expected) ** 2 for x in others]))
    # A flag or a p-value is discrete, so that a few seeds can agree by chance.
    is_flag = pd.api.types.is_bool_dtype(expected)
    resolution = len(expected) ** -0.5 if is_flag else 2 / REPLICATE_COUNT * expected.abs().max()
    assert compute_distance(actual, expected) <= MAX_NOISE_RATIO * noise + resolution, actual.name


@pytest.mark.parametrize(("name", "transformation"), CASES)
def test_result_is_invariant(study, get_transformed, name, transformation):
    transformed = get_transformed(transformation)
    actual, expected = compute_tables(name, transformed), compute_tables(name, study)
    assert actual.keys() == expected.keys()
    pattern = CALLS[name].random_columns if transformed.is_reordered else "^$"
    for key, table in expected.items():
        assert len(table)
        random = [column for column in table if re.search(pattern, str(column))]
        pd.testing.assert_frame_equal(
            actual[key].drop(columns=random),
            table.drop(columns=random),
            rtol=TOLERANCE,
            atol=TOLERANCE,
            obj=key,
        )
        for column in random:
            others = [compute_tables(name, study, seed)[key][column] for seed in OTHER_SEEDS]
            assert_within_monte_carlo_error(actual[key][column], table[column], others)


def test_every_public_function_is_covered_or_inapplicable():
    public = {name: getattr(irt, name) for name in irt.__all__}
    functions = {
        name for name, value in public.items() if callable(value) and not inspect.isclass(value)
    }
    covered = {name.split()[0] for name in CALLS}
    assert covered.isdisjoint(INAPPLICABLE)
    assert functions == covered | set(INAPPLICABLE)
