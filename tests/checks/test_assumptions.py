"""Checks that need no fit. The lavaan figures are from version 0.7.2, with `ordered=`."""

import numpy as np
import pandas as pd
import pytest
import simulated
from numpy.testing import assert_allclose
from scipy import optimize, stats

import irtformula as irt
from irtformula.checks import one_factor


def wide(long):
    return long.pivot(index="person", columns="item", values="y")


def gappy_ordinal():
    long = simulated.graded()
    return long[np.arange(len(long)) % 7 > 0]


@pytest.fixture
def dataclass(shared):
    return pd.read_csv(shared / "data" / "dataclass_simulated.csv")


def test_mokken_gives_the_published_figures(dataclass):
    table = irt.mokken(dataclass)
    assert_allclose(table["h"], [0.45, 0.62, 0.52, 0.55, 0.56], atol=0.005)
    assert table["comparisons"].tolist() == [10] * 5
    assert table["violations"].tolist() == [0, 0, 1, 0, 1]
    assert (table["crit"] > 0).tolist() == [False, False, True, False, True]


def test_one_factor_gives_the_published_figures(dataclass):
    result = irt.dimensionality(dataclass)
    assert_allclose(result.loadings, [0.607, 0.952, 0.613, 0.730, 0.806], atol=0.001)
    assert_allclose([result.chi_square, result.chi_square_scaled], [3.891, 7.034], atol=0.001)
    assert_allclose([result.cfi, result.tli, result.rmsea], [1, 1.001, 0], atol=0.001)
    scaled = result.indices["scaled"][["cfi", "tli", "rmsea"]]
    assert_allclose(scaled, [0.999, 0.998, 0.020], atol=0.001)
    assert (result.df, round(result.srmr, 3), result.dimensions) == (5, 0.021, 1)


def test_ordinal_items_with_gaps_match_lavaan():
    result = irt.dimensionality(gappy_ordinal(), response="y", replicates=10)
    loadings = [0.4634, 0.5472, 0.7329, 0.6062, 0.6951, 0.6275, 0.4597, 0.7627]
    assert_allclose(result.loadings, loadings, atol=1e-4)
    scaled = [34.2221, 0.0247, 0.9773, 0.9682, 0.0488, 0.0175, 0.0759]
    assert_allclose(result.indices["scaled"], scaled, atol=1e-3)
    assert_allclose([result.chi_square, result.srmr], [21.9326, 0.0612], atol=1e-3)
    assert_allclose(result.rmsea_interval, [0, 0.0542], atol=1e-4)


def test_an_empty_cell_is_treated_as_in_lavaan():
    table = wide(simulated.binary(persons=80, items=6, seed=3))
    table.loc[table["i06"] == 1, "i01"] = 1
    result = irt.dimensionality(table, replicates=10)
    assert_allclose(result.loadings, [0.1857, 0.6509, 0.8051, 0.3195, 0.7474, 0.9695], atol=1e-4)
    assert result.chi_square_scaled == pytest.approx(7.1361, abs=1e-3)


def test_a_tetrachoric_reproduces_its_table():
    table = wide(simulated.binary(items=4))
    rho = irt.dimensionality(table, replicates=10).correlations.loc["i01", "i04"]
    cuts = stats.norm.ppf(1 - table[["i01", "i04"]].mean())
    neither = ((table["i01"] == 0) & (table["i04"] == 0)).mean()
    exact = optimize.brentq(
        lambda r: stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(cuts) - neither, -0.9, 0.9
    )
    assert rho == pytest.approx(exact, abs=1e-4)


def test_two_traits_show_as_two_dimensions():
    long = simulated.binary(persons=1500, items=16, slopes=0, traits=2)
    result = irt.dimensionality(long, response="y", replicates=20)
    assert result.dimensions == 2
    assert result.indices.loc["p", "scaled"] < 1e-6


def test_booklets_do_not_show_as_dimensions():
    table = wide(simulated.binary(persons=1500, items=15)).astype(float)
    table.iloc[:750, 0::3], table.iloc[750:, 1::3] = np.nan, np.nan
    result = irt.dimensionality(table, replicates=20)
    assert (result.df, result.dimensions) == (105 - 25 - 15, 1)
    assert np.isnan(result.correlations.loc["i01", "i02"])


def test_sampling_persons_keeps_the_scaled_chi_square(monkeypatch):
    table = wide(simulated.binary(persons=1500, items=30, traits=2))
    exact = irt.dimensionality(table, replicates=10).chi_square_scaled
    monkeypatch.setattr(one_factor, "_MOST_VALUES", 435 * 500)
    sampled = irt.dimensionality(table, replicates=10).chi_square_scaled
    assert sampled != exact
    assert sampled == pytest.approx(exact, rel=0.05)


def test_a_reversed_item_shows_in_every_check():
    table = wide(simulated.binary(persons=800))
    table["i06"] = 1 - table["i06"]
    scale, loadings = irt.mokken(table), irt.dimensionality(table, replicates=10).loadings
    assert scale["crit"].idxmax() == scale["h"].idxmin() == "i06"
    assert scale.loc["i06", "significant"] > 0
    assert loadings.index[loadings < 0].tolist() == ["i06"]
    assert irt.item_statistics(table)["item_rest"].idxmin() == "i06"


def test_ordinal_h_is_the_covariance_over_that_of_sorted_scores():
    table = wide(simulated.graded())
    covariance, largest = (np.cov(x, rowvar=False) for x in (table, np.sort(table, axis=0)))
    apart = 1 - np.eye(8)
    scale = irt.mokken(table)
    assert_allclose(scale["h"], (covariance * apart).sum(0) / (largest * apart).sum(0))
    assert scale.attrs["h"] == pytest.approx((covariance * apart).sum() / (largest * apart).sum())


def test_rest_score_groups_hold_everyone_once():
    long = gappy_ordinal()
    groups = irt.rest_score_groups(long, response="y", min_size=60)
    assert groups["n"].min() >= 60
    assert groups.groupby("item")["n"].sum().equals(long.groupby("item").size().rename("n"))


def test_too_few_persons_for_two_groups_give_no_crit():
    assert irt.mokken(simulated.binary(persons=60), response="y")["crit"].isna().all()


def test_classical_statistics_follow_their_definitions():
    table = wide(simulated.graded()) - 1
    result, total = irt.item_statistics(table + 1), table.sum(axis=1)

    def alpha(x):
        return x.shape[1] / (x.shape[1] - 1) * (1 - x.var().sum() / x.sum(axis=1).var())

    assert_allclose(result[["mean", "sd"]], table.agg(["mean", "std"]).T)
    assert_allclose(result["item_rest"], [table[x].corr(total - table[x]) for x in table])
    assert_allclose(result["alpha_if_deleted"], [alpha(table.drop(columns=x)) for x in table])
    assert result.attrs["alpha"] == pytest.approx(alpha(table))
    counts = irt.score_distribution(table)["count"]
    assert counts[counts > 0].to_dict() == total.value_counts().to_dict()


def test_easy_and_hard_booklets_leave_item_rest_correlations_alone():
    table = wide(simulated.binary(persons=3000, items=21, slopes=0)).astype(float)
    complete = irt.item_statistics(table).loc["i11", "item_rest"]
    table.iloc[:1500, :8], table.iloc[1500:, 13:] = np.nan, np.nan
    assert irt.item_statistics(table).loc["i11", "item_rest"] == pytest.approx(complete, abs=0.05)


def test_long_wide_and_labelled_tables_agree():
    long = gappy_ordinal()
    expected = irt.mokken(long.sample(frac=1, random_state=0), response="y")
    words = ["never", "rarely", "often", "always"]
    labelled = wide(long.assign(y=np.array(words)[long["y"] - 1]))
    pd.testing.assert_frame_equal(irt.mokken(wide(long)), expected)
    pd.testing.assert_frame_equal(irt.mokken(labelled, categories=words), expected)


def test_a_constant_item_is_left_out_with_a_warning():
    table = wide(simulated.binary(items=5)).assign(easy=1)
    with pytest.warns(irt.DataWarning, match="Left out 'easy'"):
        assert "easy" not in irt.dimensionality(table, replicates=10).loadings
    assert np.isnan(irt.mokken(table).loc["easy", "h"])


def test_three_items_have_loadings_but_no_test():
    result = irt.dimensionality(simulated.binary(items=3), response="y", replicates=10)
    assert result.df == 0
    assert result.srmr < 1e-6
    assert np.isnan([result.cfi, result.tli, result.rmsea]).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x, {}, "no column 'response'"),
        (lambda x: pd.concat([x, x.head(1)]), {"response": "y"}, "'p001' answers item 'i01' more"),
        (lambda x: wide(x).assign(age=30), {}, "items="),
        (lambda x: wide(x).iloc[:, :2], {}, "three or more items"),
        (lambda x: x.assign(y=x["y"].replace({0: -9})), {"response": "y"}, "wide gap"),
        (wide, {"replicates": 1}, "replicates"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(irt.Error, match=message):
        irt.dimensionality(change(simulated.binary(items=4)), **options)
