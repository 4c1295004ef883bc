"""Every kind of pandas column, and awkward names and labels."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lowering.building import build, coefficients, mock_fit, rows, same_stan_data, warned

import irtformula as irt

FORMULA = "y ~ age + sex + late + (1 | item) + (1 | person)"
DICTIONARY = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
TEXT = [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"]
NUMBERS = [object, "Int64", "UInt8", "Float32", "int64[pyarrow]", "double[pyarrow]", "float32"]
BOOLEANS = [object, "boolean", "bool[pyarrow]", "category"]
RECASTS = [
    *[(name, dtype) for name in ("sex", "person") for dtype in TEXT],
    *[(name, dtype) for name in ("y", "age") for dtype in [*NUMBERS, "float16", "Sparse[float]"]],
    *[("late", dtype) for dtype in BOOLEANS],
    *[("y", dtype) for dtype in ("boolean", "bool[pyarrow]", "category")],
    ("item", DICTIONARY),
]


def table():
    return rows().assign(late=lambda data: data["x"] > 0)


@pytest.mark.parametrize(("name", "dtype"), RECASTS, ids=str)
def test_the_dtype_does_not_change_the_model(name, dtype):
    data = table()
    plain = build(FORMULA, data.drop(index=7))
    recast = data.assign(**{name: data[name].astype(dtype).where(data.index != 7)})
    model, warnings = warned(FORMULA, recast)
    assert "1 of 144 rows were dropped" in warnings
    assert model.parameter_names == plain.parameter_names
    assert same_stan_data(model, plain)
    json.dumps(model.lowered.memory)
    np.testing.assert_array_equal(
        mock_fit(plain).predict(recast.drop(index=7)), mock_fit(model).predict(data.drop(index=7))
    )


def test_decimals_are_numbers():
    data = table()
    decimals = data.assign(age=data["age"].map(Decimal))
    assert same_stan_data(build(FORMULA, decimals), build(FORMULA, data))


def test_arrow_nan_is_missing():
    ages = pa.array([np.nan, *rows()["age"].to_numpy(float)[1:]], from_pandas=False)
    data = table().assign(age=pd.arrays.ArrowExtensionArray(ages))
    assert "'age' in 1" in warned(FORMULA, data)[1]


@pytest.mark.parametrize("start", [2**60, 2**70])
def test_long_ids_stay_apart(start):
    data = rows().assign(
        person=pd.Series([None] + [start + k // 6 for k in range(1, 144)], dtype=object)
    )
    labels = build("y ~ (1 | person)", data).lowered.model.factors["person"].labels
    assert labels == tuple(str(start + k) for k in range(24))


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-01-01", periods=4),
        pd.date_range("2024-01-01", periods=4, tz="UTC"),
        pd.date_range("2024-01-01", periods=4).date,
        pd.period_range("2024", periods=4, freq="M"),
        pd.to_timedelta([1, 2, 3, 4], unit="s"),
    ],
    ids=["datetime", "zoned", "date", "period", "duration"],
)
def test_times_may_group_but_are_no_covariates(times):
    data = rows().assign(day=times[np.arange(144) % 4])
    assert len(build("y ~ (1 | day)", data).lowered.model.factors["day"].labels) == 4
    assert len(coefficients(build("y ~ factor(day)", data))) == 4
    for formula in ("y ~ day", "y ~ log(day)", "y ~ a * day; a ~ 1"):
        with pytest.raises(irt.DataError, match="dates or durations"):
            build(formula, data)
    with pytest.raises(irt.DataError, match="needs numbers"):
        build("day ~ x", data, "gaussian")


@pytest.mark.parametrize("value", [[1, 2], {"a": 1}, 1j])
def test_cells_hold_one_real_value(value):
    with pytest.raises(irt.DataError, match="one real number or one label"):
        build("y ~ odd", rows().assign(odd=[value] * 144))


@pytest.mark.parametrize(
    "formula", ["y ~ a * n; a ~ 1", "y ~ offset(n)", "y | weights(n) ~ 1", "y ~ scale(n)"]
)
@pytest.mark.parametrize("dtype", ["category", str])
def test_two_numerals_are_not_taken_for_off_and_on(formula, dtype):
    with pytest.raises(irt.DataError, match="cannot be used as a number"):
        build(formula, rows().assign(n=pd.Series([5, 10] * 72).astype(dtype)))


def test_two_labels_in_arithmetic_are_explained():
    assert "'sex' is 1 for 'm'" in build("y ~ a * sex; a ~ 1").explain()


def test_numbers_held_as_text_get_a_warning():
    assert "is text" in warned("y ~ age", rows().astype({"age": str}))[1]


@pytest.mark.parametrize("formula", ["y ~ log(n)", "y ~ a / n; a ~ 1", "y ~ a + log(n); a ~ 1"])
def test_undefined_values_are_refused_by_row(formula):
    with pytest.raises(irt.DataError, match="first in row 2"):
        build(formula, rows().assign(n=[2, 1, 0] * 48))


@pytest.mark.parametrize("name", ["my age", "âge", "年齢", "a`b", "2nd", "x__", "a\nb", "*/ x"])
def test_any_column_name_can_be_quoted(name):
    data = rows().rename(columns={"age": name})
    quoted = "`" + name.replace("`", "\\`") + "`"
    model = build(f"y ~ {quoted} + (1 | {quoted}:sex)", data)
    assert coefficients(model) == ["Intercept", name]
    assert model.stan_code.isascii()


def test_a_column_named_like_an_internal_one_keeps_its_own_grain():
    data = rows().assign(offset_1=lambda each: each["age"])
    model = build("y ~ offset_1 + offset(x) + (1 | person)", data)
    assert same_stan_data(model, build("y ~ age + offset(x) + (1 | person)", data))


def test_levels_sort_by_code_point_unless_declared():
    data = rows().assign(form=["b", "a", "B"] * 48)
    assert coefficients(build("y ~ 0 + form", data)) == ["formB", "forma", "formb"]
    data["form"] = pd.Categorical(data["form"], ["b", "B", "a"], ordered=True)
    assert coefficients(build("y ~ form", data)) == ["Intercept", "formB", "forma"]


def test_the_users_table_is_neither_changed_nor_followed():
    data = table()
    model = build(FORMULA, data)
    pd.testing.assert_frame_equal(data, table())
    data.loc[:, "age"] = 0
    assert same_stan_data(model, build(FORMULA, table()))
