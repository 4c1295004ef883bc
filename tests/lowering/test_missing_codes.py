"""Conventional missing codes in the columns that a model uses."""

import numpy as np
import pytest
from lowering.building import build, mock_fit, rows

import irtformula as irt
from irtformula.data.missing_codes import find_missing_codes


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, -99], [-99]),
        ([0, 1, 9], [9]),
        ([1, 2, 7, 8, 9], [7, 8, 9]),
        ([1, 2, 3, 4, 5, 9, -8], [-8, 9]),
        ([18, 60, 77, 88, 998, 999], [998, 999]),
        ([16, 30, -1], [-1]),
        ([0, 52_000.5, 9_999_999], [9_999_999]),
        ([-2.5, 3.1, -999], [-999]),
        ([1, -99], [-99]),
        ([18, 60, 99], []),
        ([-1, 0, 1], []),
        ([3, 6, 9], []),
        ([9, 12, 15], []),
        ([7, 8, 9], []),
        ([97, 98, 99], []),
        ([0, 1, 2, 8], []),
        ([0, 1, 500], []),
        ([], []),
    ],
)
def test_codes_are_found_only_far_outside(values, expected):
    assert find_missing_codes(np.array(values, dtype=float)) == expected


def build_table(dtype=int):
    table = rows()
    female = np.where(table.index < 12, -99, table["sex"] == "f")
    return table.assign(female=female).astype({"female": dtype})


def get_remedies(formula, table, **options):
    with pytest.raises(irt.DataError, match="a conventional missing code") as caught:
        build(formula, table, **options)
    return [{remedy.parameter: remedy.value} for remedy in caught.value.remedies]


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        ("y ~ female + (1 | person)", int),
        ("y ~ scale(female) + (1 | person)", "Int64"),
        ("y ~ factor(female) + (1 | person)", float),
        ("y ~ female + (1 | person)", str),
        ("y ~ female + (1 | person)", "category"),
        ("y ~ (1 | gr(person, by = female))", int),
        ("y ~ b * female; b ~ 1", int),
        ("female ~ x; gaussian()", int),
        (irt.build_formula(response="y", uniform_dif="female"), int),
    ],
)
def test_both_remedies_work(formula, dtype):
    table = build_table(dtype)
    as_missing, as_valid = get_remedies(formula, table)
    assert as_missing == {"missing_values": {"female": [-99]}}
    expected = build(formula, table.iloc[12:])
    actual = build(formula, table, **as_missing)
    assert actual.parameter_names == expected.parameter_names
    assert list(actual.lowered.rows) == list(range(12, len(table)))
    assert build(formula, table, **as_valid).lowered.frame.size == len(table)
    assert (table["female"].astype(int) == -99).sum() == 12


def test_a_remedy_keeps_earlier_declarations():
    table = build_table()
    table.loc[138:, "age"] = 999
    as_missing, as_valid = get_remedies("y ~ female + age", table, missing_values={"female": -99})
    assert as_missing == {"missing_values": {"female": [-99], "age": [999]}}
    assert as_valid == {"valid_values": {"age": [999]}}


def test_unused_columns_and_person_ids_are_not_checked():
    table = build_table().assign(person=np.repeat([*range(23), 999], 6))
    assert build("y ~ x + (1 | person)", table).lowered.frame.size == len(table)


def test_new_rows_get_the_declarations_after_loading(tmp_path):
    table = build_table()
    model = build("y ~ female + age + (1 | item)", table, missing_values={"female": np.int64(-99)})
    mock_fit(model).save(tmp_path / "fit.nc")
    lowered = irt.load(tmp_path / "fit.nc").lowered
    assert list(lowered.bind(table).rows) == list(range(12, len(table)))
    with pytest.raises(irt.DataError, match="'age' has 999"):
        lowered.bind(table.assign(age=999))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing_values": [-99]}, "map column names"),
        ({"missing_values": {"femal": [-99]}}, "Did you mean 'female'"),
        ({"valid_values": {"female": ["none"]}}, "must list numbers"),
        ({"missing_values": {"female": -99}, "valid_values": {"female": -99}}, "both missing"),
    ],
)
def test_invalid_declarations_are_refused(options, message):
    with pytest.raises(irt.DataError, match=message):
        build("y ~ female", build_table(), **options)
