"""Checks of many items compute in blocks, or are refused against a stated limit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import irtformula as irt
from irtformula.checks import pair_sums


def build_bank(item_count):
    return irt.from_items(pd.DataFrame({"item": range(item_count), "a": 1.0, "b": 0.0}))


def simulate_log(person_count, item_count, length):
    """Return long responses in which each person answers `length` consecutive items."""
    rng = np.random.default_rng(0)
    starts = rng.integers(item_count, size=(person_count, 1))
    is_correct = rng.normal(size=(person_count, 1)) > rng.logistic(size=(person_count, length))
    persons = np.repeat(np.arange(person_count), length)
    items = (starts + np.arange(length)).ravel() % item_count
    return pd.DataFrame({"person": persons, "item": items, "response": 1 * is_correct.ravel()})


def test_results_do_not_depend_on_block_size_or_sparse_storage(monkeypatch):
    log, bank = simulate_log(200, 30, 8), build_bank(30)

    def run_checks():
        pairs = [
            check(bank, log, replicates=20) for check in (irt.local_dependence, irt.global_fit)
        ]
        return [irt.item_statistics(log), irt.mokken(log), *pairs]

    expected = run_checks()
    monkeypatch.setattr(pair_sums, "_BLOCK_SIZE", 100)
    monkeypatch.setattr(pair_sums, "_MIN_DENSE_PROPORTION", 1)
    for actual, table in zip(run_checks(), expected, strict=True):
        pd.testing.assert_frame_equal(actual, table, atol=1e-4)


def test_alpha_with_gaps_follows_the_pairwise_covariances():
    log = simulate_log(200, 30, 8)
    covariance = log.pivot(index="person", columns="item", values="response").cov().to_numpy()
    covariance = np.nan_to_num(covariance, nan=np.nanmean(covariance[np.triu_indices(30, 1)]))
    expected = 30 / 29 * (1 - covariance.trace() / covariance.sum())
    assert irt.item_statistics(log).attrs["alpha"] == pytest.approx(expected)


def test_memory_stays_below_one_matrix_of_items_by_items():
    log = simulate_log(2000, 5000, 20)
    tracemalloc.start()
    try:
        tables = [check(log) for check in (irt.item_statistics, irt.score_distribution)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tables[0]["n"].sum() == len(log)
    assert peak < 8 * 5000**2 / 2


def test_limits_are_stated_and_a_selection_of_items_works():
    log, bank = simulate_log(12, 2500, 2500), build_bank(2500)
    with pytest.raises(irt.DataError, match="limited to 2,000 items"):
        irt.dimensionality(log)
    with pytest.raises(irt.ResultError, match="limited to 1,200,000 pairs"):
        irt.local_dependence(bank, log)
    pairs = irt.local_dependence(bank, log, items=[3, 1, 2000], replicates=20)
    assert pairs[["item_1", "item_2"]].to_numpy().tolist() == [[1, 3], [1, 2000], [3, 2000]]
    with pytest.raises(irt.ResultError, match="limited to 66,666 replicates"):
        irt.item_fit(bank, log, replicates=10**9)
    with pytest.raises(irt.ResultError, match="'x', which the fit does not have"):
        irt.global_fit(bank, log, items=[1, "x"])
