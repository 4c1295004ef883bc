"""Which value of a response is which category, and what the audit says of them."""

import numpy as np
import pandas as pd
import pytest
from lowering.building import build, coefficients, rows, warned

import irtformula as irt


def coded(values, family=None, left="y", **options):
    """The categories, and each value's position among them."""
    model = build(f"{left} ~ 1", pd.DataFrame({"y": values}), family, **options)
    return list(model.lowered.model.categories), model.lowered.frame.columns["y"].tolist()


@pytest.mark.parametrize(
    ("values", "positions"),
    [
        ([1.0, 0.0], [1, 0]),
        (["1", "0"], [1, 0]),
        ([True, True], [1, 1]),
        (pd.Categorical([1, 0], [1, 0]), [1, 0]),
        (pd.Categorical([True, False], [True, False]), [1, 0]),
        (pd.Categorical([1, 1], [1, 2]), [0, 0]),
        (pd.Categorical([0, 1], [0, 1, 9]), [0, 1]),
        (pd.Categorical(["right", "wrong"], ["wrong", "right"]), [1, 0]),
    ],
)
def test_binary_codes(values, positions):
    assert coded(values)[1] == positions


@pytest.mark.parametrize(
    ("values", "left", "categories"),
    [
        ([2, 4, 3], "y", [2, 3, 4]),
        ([-1.0, 0.0, 1.0], "y", [-1, 0, 1]),
        ([1, 2, 4], "y", [1, 2, 3, 4]),
        ([2, 3], "y | thres(3)", [1, 2, 3, 4]),
        ([0, 1], "y | thres(3)", [0, 1, 2, 3]),
        (pd.Categorical([3, 1, 2]), "y", [1, 2, 3]),
        (pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"], ordered=True), "y", ["lo", "mid", "hi"]),
    ],
)
def test_ordinal_scales(values, left, categories):
    found, positions = coded(values, "acat", left)
    assert found == categories
    assert [found[int(k)] for k in positions] == list(values)


@pytest.mark.parametrize(
    ("values", "family", "left", "message"),
    [
        ([0, 1, 9], "bernoulli", "y", "missing-value codes"),
        ([0.5, 1], "cumulative", "y", "whole numbers"),
        ([1, np.inf], "cumulative", "y", "whole numbers"),
        (["low", "high", "mid"], "cumulative", "y", "no order"),
        (pd.Categorical(["low", "high", "mid"]), "cumulative", "y", "no order"),
        ([2, 2], "cumulative", "y", "Declare the scale"),
        ([1, 2, 3, 4], "cumulative", "y | thres(2)", "outside the categories"),
        (range(300), "cumulative", "y", "limit"),
        (["a", "a"], "categorical", "y", "nothing varies"),
        (["a", ""], "categorical", "y", "empty text"),
        ([3, 6], "binomial", "y | trials(5)", "exceeds its trials"),
        ([1.5, 2], "binomial", "y | trials(5)", "whole numbers"),
        ([1, 0], "lognormal", "y", "above 0"),
        ([np.nan, np.nan], "gaussian", "y", "No row"),
    ],
)
def test_codes_that_could_be_misread_are_refused(values, family, left, message):
    with pytest.raises(irt.DataError, match=message):
        coded(values, family, left)


@pytest.mark.parametrize("categories", ["01", {0, 1}, [0, 0], [0, None], [[0], [1]], [0, 1, 2]])
def test_bad_category_lists_are_refused(categories):
    with pytest.raises(irt.DataError, match="categories"):
        coded([0, 1], categories=categories)


def thresholds_of(model, item):
    return sum(name.startswith(f"Intercept[{item},") for name in coefficients(model))


def test_binary_and_polytomous_items_share_a_test():
    data = rows().assign(top=np.tile([1, 3, 3, 2, 3, 3], 24))
    data["score"] = np.minimum(data["rating"] - 1, data["top"])
    for left in ("score | thres(gr = item)", "score | thres(top, item)"):
        model = build(f"{left} ~ (1 | person)", data, "acat")
        assert [thresholds_of(model, x) for x in ("i01", "i02", "i04")] == [1, 3, 2]


def test_the_audit_reports_repeats_and_disconnected_booklets():
    data = rows()
    apart = data[(data["sex"] == "f") == (data["domain"] == "words")]
    model, warnings = warned("y ~ (1 | item) + (1 | person)", pd.concat([apart, apart[:2]]))
    assert "disconnected: 2 booklets" in warnings
    assert "Repeated person-item pairs: 2" in model.explain()


def test_missing_labels_that_no_term_uses_are_announced():
    data = rows().assign(item=lambda each: each["item"].where(each.index > 0))
    model, warnings = warned("y ~ (1 | person)", data)
    assert model.lowered.frame.size == len(data)
    assert "'item' has missing labels" in warnings
