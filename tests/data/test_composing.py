import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from irtformula import DataError, DataWarning, compose, read
from irtformula.data import composing

pytestmark = pytest.mark.filterwarnings("error::irtformula.DataWarning")

WIDE = pd.DataFrame(
    {"person": ["p2", "NA", "007"], "age": [9, 8, 7], "i2": [1, 0, 1], "i10": [0, np.nan, 1]},
    index=[5, 5, 3],
)
ITEMS = ["i2", "i10"]


def answers(*rows):
    return pd.DataFrame(rows).rename(columns=lambda place: f"i{place + 1}")


def scored(table, **options):
    long = compose(table, list(table), **options)
    return [list(group["response"]) for _, group in long.groupby("person")]


def audit(long):
    return " ".join(long.attrs["irtformula_audit"])


def test_rows_come_person_by_person_with_labels_and_item_order_intact():
    long = compose(WIDE, "i2:i10")
    assert long.to_dict("list") == {
        "person": ["p2", "p2", "NA", "007", "007"],
        "item": ["i2", "i10", "i2", "i2", "i10"],
        "response": [1, 0, 0, 1, 1],
        "age": [9, 9, 8, 7, 7],
    }
    assert list(long["item"].cat.categories) == ITEMS
    assert long["response"].dtype == np.int64
    assert "not administered: 1 cell," in audit(long)


@pytest.mark.parametrize("table", [WIDE.set_index("person"), pl.from_pandas(WIDE)])
def test_ids_in_the_index_and_polars_tables_work_alike(table):
    pd.testing.assert_frame_equal(compose(table, ITEMS), compose(WIDE, ITEMS))


def test_the_wide_table_is_left_as_it_was():
    before = WIDE.copy()
    compose(WIDE, ITEMS, reverse="i2", categories=[0, 1])
    pd.testing.assert_frame_equal(WIDE, before)
    assert not WIDE.attrs


def test_a_table_without_ids_gets_row_numbers():
    long = compose(pd.DataFrame(np.eye(2, dtype=bool)), [0, 1], response="y", item="task")
    assert long.to_dict("list") == {
        "person": [1, 1, 2, 2],
        "task": ["0", "1", "0", "1"],
        "y": [1, 0, 0, 1],
    }
    with pytest.warns(DataWarning, match="If 'ID' holds the ids"):
        compose(WIDE.rename(columns={"person": "ID"}), ITEMS)
    with pytest.warns(DataWarning, match="If 'person' holds the ids"):
        compose(WIDE, ITEMS, person="id")


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("a:b", ["a:b"]),
        ("a:b:d", ["a:b", "c, e", "d"]),
        ("d, a:b", ["d", "a:b"]),
        ("c, e", ["c, e"]),
        (["f", "c, e:d"], ["f", "c, e", "d"]),
    ],
)
def test_ranges_and_awkward_names(items, expected):
    table = pd.DataFrame([[1, 0, 1, 0]], columns=["a:b", "c, e", "d", "f"])
    assert list(compose(table, items)["item"]) == expected


def test_a_range_that_disagrees_with_the_numbering_is_reported():
    table = pd.DataFrame([[1, 0, 1, 1]], columns=["i1", "total", "i3", "i2"])
    with pytest.raises(DataError, match="would leave out 'i2'"):
        compose(table, "i1:i3")
    with pytest.warns(DataWarning, match="also takes 'total'"):
        compose(table, "i1:i2")


def test_side_tables_join_by_label_not_by_position():
    long = compose(
        WIDE.assign(person=[7, 8, 9]),
        ITEMS,
        person_data=pd.DataFrame({"person": ["9", "7", "8"], "sex": ["f", "m", "x"]}),
        item_data=pd.DataFrame({"item": ["i10", "i2", "spare"], "length": [10, 2, 0]}),
        situation_data=pd.DataFrame(
            [(float(p), i, f"{p}{i}") for i in ITEMS for p in (9, 8, 7)],
            columns=["person", "item", "cell"],
        ),
    )
    assert list(long["sex"]) == ["m", "m", "x", "f", "f"]
    assert list(long["length"]) == [2, 10, 2, 2, 10]
    assert list(long["cell"]) == ["7i2", "7i10", "8i2", "9i2", "9i10"]
    assert "'spare'" in audit(long)


def test_unmatched_keys_are_reported_on_both_sides_and_lose_no_row():
    persons = pd.DataFrame({"person": ["p2", "NA", "7"], "iq": [1, 2, 3]})
    with pytest.warns(DataWarning) as caught:
        long = compose(WIDE, ITEMS, person_data=persons)
    assert "no row for person '007'" in str(caught[0].message)
    assert "lack: '7'" in str(caught[1].message)
    assert caught[0].filename == __file__
    assert long["iq"].isna().tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    "key",
    [
        {"i2": "c", "i1": 2.0},
        ["2", "C"],
        pd.Series({"i2": "C", "i1": 2}),
        pd.DataFrame({"item": ["i2", "i1"], "key": ["C", "2"], "topic": ["a", "b"]}),
    ],
)
def test_a_key_in_any_form_scores_answers_and_leaves_blanks_out(key):
    table = answers([2, " c"], [1, "A"], [np.nan, "C"])
    assert scored(table, key=key) == [[1, 1], [0, 0], [1]]


def test_a_key_may_accept_several_answers_or_leave_an_item_as_scored():
    table = answers(["A", 2], ["B", 0], ["C", 1])
    assert scored(table, key={"i1": ["A", "C"], "i2": None}) == [[1, 2], [0, 0], [1, 1]]


def test_reversal_uses_the_scale_and_not_the_items_own_range():
    table = answers([1, 4], [5, 5])
    assert scored(table, reverse="i2", categories=range(1, 8)) == [[1, 4], [5, 3]]
    with pytest.warns(DataWarning, match="1 to 5, was taken from all items"):
        assert scored(table, reverse="i2") == [[1, 2], [5, 1]]
    assert scored(table, reverse="i1") == [[5, 4], [1, 5]]


def test_a_key_ignores_case_among_declared_options_and_takes_any_answer_to_a_word():
    table = answers(["a", "B"], ["b", "A"])
    assert scored(table, key=["A", "B"], categories=["A", "B"]) == [[1, 1], [0, 0]]
    assert scored(answers(["cat", "ox"], ["a", 4]), key=["cat", "ox"]) == [[1, 1], [0, 0]]


def test_a_nine_among_counts_or_on_a_declared_scale_is_an_answer():
    assert scored(answers([0, 9], [25, 3])) == [[0, 9], [25, 3]]
    assert scored(answers([1, 9], [2, 1]), categories=range(1, 10)) == [[1, 9], [2, 1]]


def test_text_scales_keep_their_order_through_reversal():
    scale = ["never", "sometimes", "always"]
    table = answers(["never", "never"], ["sometimes", "sometimes"])
    declared = compose(table, "i1:i2", reverse="i2", categories=scale)
    assert list(declared["response"]) == ["never", "always", "sometimes", "sometimes"]
    assert declared["response"].dtype == pd.CategoricalDtype(scale, ordered=True)
    typed = table.astype(declared["response"].dtype)
    pd.testing.assert_frame_equal(compose(typed, "i1:i2", reverse="i2"), declared)


def test_text_answers_get_no_order_that_nobody_declared():
    long = compose(answers(["right", "wrong"]), "i1:i2")
    assert not isinstance(long["response"].dtype, pd.CategoricalDtype)


def test_each_kind_of_gap_follows_its_rule_and_is_counted():
    table = answers([1, 9, 7, 8], [6, 0, 1, 1], [1, 1, 0, np.nan])
    options = {
        "missing_codes": 6,
        "not_administered_codes": [7],
        "not_reached_codes": "8",
        "omitted_codes": [9.0],
    }
    assert scored(table, **options, omitted="wrong", not_reached="missing")[0] == [1, 0]
    assert scored(table, **options, omitted="wrong", not_reached="wrong")[0] == [1, 0, 0]
    long = compose(table, "i1:i4", **options, omitted="missing", not_reached="wrong")
    assert long.attrs["irtformula_audit"][:6] == [
        "Composed 8 responses from a wide table of 3 rows and 4 items.",
        "There is no column 'person', so persons are numbered by row, from 1.",
        "Empty, taken as not administered: 1 cell, left out.",
        "Not administered (coded '7'): 1 cell, left out.",
        "Missing (coded '6'): 1 cell, left out.",
        "Omitted: 1 cell, left out.",
    ]


def test_trailing_omissions_are_not_reached_even_across_other_booklets_items():
    table = answers([None, 1, None, 7, None], [1, 1, 1, 1, 1])
    options = {"omitted_codes": "", "not_administered_codes": 7, "omitted": "wrong"}
    assert scored(table, **options, not_reached="missing")[0] == [0, 1]
    assert scored(table, **options)[0] == [0, 1, 0, 0]


def test_wrong_is_the_lowest_score_after_reversal():
    table = answers([9, 9], [2, 3])
    options = {"omitted_codes": 9, "omitted": "wrong", "categories": [1, 2, 3]}
    assert scored(table, **options, reverse="i2") == [[1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (answers([1, 0], [None, None]), {}, "1 person with no response: '2'"),
        (answers([1, None], [0, None]), {}, "1 item with no response: 'i2'"),
        (answers([1, 0], [0, -9]), {}, "'i2' has '-9' in data row 2"),
        (answers([1, 5], [9, 2]), {}, "'i1' has '9' in data row 2"),
        (answers(["A", "B"]), {"key": ["A", 2]}, "Nobody gave the keyed answer to 'i2'"),
        (answers(["A", "B"], ["-", "C"]), {"key": ["A", "B"]}, "'i1' has '-' in data row 2"),
        (answers(["A", "B"], ["C", 9]), {"key": ["A", "B"]}, "'i2' has '9' in data row 2"),
        (answers([1, 2], ["x", 2]), {"key": [1, 2]}, "'i1' has 'x' in data row 2"),
        (answers([1, 2], [99, 2]), {"key": [1, 2]}, "'i1' has '99' in data row 2"),
    ],
)
def test_doubtful_results_are_warned_of_and_audited(table, options, message):
    with pytest.warns(DataWarning, match=message):
        assert message in audit(compose(table, list(table), **options))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (WIDE, {"items": "i2:i11"}, "Did you mean 'i10'"),
        (WIDE, {"items": "i2-i10"}, "write 'i2:i10'"),
        (WIDE, {"items": "i10:i2"}, "Write 'i2:i10'"),
        (WIDE, {"items": ["i2", "i2:i10"]}, "'i2' more than once"),
        (WIDE, {"items": "person:i10"}, "both an item and"),
        (WIDE, {"items": []}, "nothing to compose"),
        (WIDE, {"person": "persn"}, "If 'person' holds the ids"),
        (WIDE, {"response": "age"}, "'age' would come from both"),
        (WIDE.assign(person=[1, 1, 2]), {}, "several rows for person '1'"),
        (WIDE.assign(person=["a", None, "b"]), {}, "no 'person' in data rows '2'"),
        (WIDE, {"person_data": WIDE[["person", "age"]]}, "'age' would come from both"),
        (WIDE, {"item_data": pd.DataFrame({"item": ["i2", "i2"]})}, "several rows for item 'i2'"),
        (WIDE, {"item_data": pd.DataFrame({"item": ["I2"]})}, "No item of the responses"),
        (WIDE, {"item_data": pd.DataFrame({"items": ["i2"]})}, "item_data has no column 'item'"),
        (WIDE[ITEMS], {"person_data": WIDE[["person"]]}, "joined on it"),
        (WIDE, {"key": {"i2": 1}}, "no entry for 'i10'"),
        (WIDE, {"key": [1]}, "1 entries for 2 items"),
        (WIDE, {"key": [1, 1], "reverse": "i2"}, "both scored by key and reversed"),
        (WIDE, {"reverse": "age"}, "reverse names 'age'"),
        (WIDE, {"categories": [1, 2]}, "'i10' has '0' in data row 1"),
        (WIDE, {"omitted_codes": 9}, "needs a rule"),
        (WIDE, {"omitted": "wrong"}, "which cells"),
        (WIDE, {"omitted": 9}, "is a rule"),
        (WIDE, {"missing_codes": 9, "not_administered_codes": 9}, "in both"),
        (WIDE, {"missing_codes": [0, 1]}, "hold no answers"),
        (WIDE.assign(i2=[1, "x", 0]), {}, "'i2' has 'x' in data row 2"),
        (WIDE.assign(i2=[1, 99, 0]), {"reverse": "i10"}, "range to reverse over is unclear"),
        (WIDE.assign(i2="a", i10="b"), {"reverse": "i2"}, "no order"),
        (WIDE.assign(i2=2, i10=9), {"omitted_codes": 9, "omitted": "wrong"}, "which score"),
    ],
)
def test_mistakes_are_refused_by_cause(table, options, message):
    with pytest.raises(DataError, match=message):
        compose(table, **{"items": ITEMS, **options})


def test_repeated_persons_on_request_share_their_person_data():
    persons = pd.DataFrame({"person": [2, 1], "iq": [20, 10]})
    table = WIDE.assign(person=[1, 2, 1])
    long = compose(table, ITEMS, repeated_persons=True, person_data=persons)
    assert list(long["iq"]) == [10, 10, 20, 10, 10]


def test_too_many_carried_columns_are_refused_until_chosen(monkeypatch):
    monkeypatch.setattr(composing, "_MOST_CARRIED_CELLS", 4)
    with pytest.raises(DataError, match="keep="):
        compose(WIDE, ITEMS)
    assert list(compose(WIDE, ITEMS, keep=[])) == ["person", "item", "response"]


def test_the_spm_key_reproduces_the_published_scores(shared):
    raw, key, marked = (read(shared / f"data/spm_ls{part}.csv") for part in ("_raw", "_key", ""))
    long = compose(raw, "i1:i12", key=key)
    pd.testing.assert_frame_equal(long, compose(marked, "i1:i12"))


def test_all_of_wordbank_composes_within_a_gigabyte(shared):
    wide = read(shared / "data/wordbank_ws_full.csv.gz")
    words, item_data = list(wide.columns[4:]), read(shared / "data/wordbank_ws_items.csv")
    tracemalloc.start()
    long = compose(wide, f"{words[0]}:{words[-1]}", person="person_id", item_data=item_data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 800e6
    assert list(long["item"].cat.categories) == words
    assert "person" in words
    assert long["lexical_class"].notna().all()
    totals = long.groupby("person_id", sort=False)["response"].sum()
    assert totals.tolist() == wide["production"].tolist()
