import numpy as np
import pandas as pd
import pytest

from irtformula import DataError, polyreformat

NA = np.nan


def long(responses, items="q1"):
    return pd.DataFrame({"person": range(len(responses)), "item": items, "response": responses})


def steps(table):
    return table.pivot(index="person", columns="polycategory", values="polyresponse")


def test_each_step_compares_two_adjacent_categories():
    table = polyreformat(long([0, 1, 2, 3]))
    assert list(steps(table)) == ["cat_1", "cat_2", "cat_3"]
    np.testing.assert_array_equal(steps(table), [[0, NA, NA], [1, 0, NA], [NA, 1, 0], [NA, NA, 1]])


def test_rows_come_by_step_then_item_then_original_order():
    table = polyreformat(long([0, 1, 2], ["q2", "q1", "q2"]))
    assert list(table["person"]) == [0, 2, 1, 0, 2, 1]
    assert list(table["polyitem"].cat.categories) == [
        "q2.cat_1",
        "q1.cat_1",
        "q2.cat_2",
        "q1.cat_2",
    ]


def test_two_categories_work_and_a_missing_response_makes_no_step():
    np.testing.assert_array_equal(steps(polyreformat(long([1, 2, NA]))), [[0], [1], [NA]])


def test_a_category_that_nobody_chose_keeps_its_steps():
    np.testing.assert_array_equal(steps(polyreformat(long([0, 2]))), [[0, NA], [NA, 1]])


def test_text_takes_its_order_from_categories_or_an_ordered_categorical():
    scale, answers = ["no", "perhaps", "yes"], ["yes", "no"]
    for table in (
        polyreformat(long(answers), categories=scale),
        polyreformat(long(pd.Categorical(answers, scale, ordered=True))),
    ):
        assert list(steps(table)) == ["cat_perhaps", "cat_yes"]
        np.testing.assert_array_equal(steps(table), [[NA, 1], [0, NA]])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (long(["low", "high"]), {}, "categories="),
        (long([0, 1, 99]), {}, "missing-value codes"),
        (long([0, 1, 2]), {"categories": [0, 1]}, "'2' are not among"),
        (long([0, 1]), {"response": "respons"}, "Did you mean 'response'"),
        (long([0, 1]).assign(polyitem=1), {}, "already has 'polyitem'"),
    ],
)
def test_mistakes_are_refused_by_cause(table, options, message):
    with pytest.raises(DataError, match=message):
        polyreformat(table, **options)
