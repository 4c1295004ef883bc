import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from irtformula import DataError
from irtformula.data.tables import as_frame

COLUMNS = {"person": ["007", "NA"], "y": [1, 0]}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_each_library_give_the_same_frame(make):
    assert as_frame(make(COLUMNS)).to_dict("list") == COLUMNS


@pytest.mark.parametrize(
    ("table", "mend"),
    [
        (COLUMNS, "pandas.DataFrame"),
        ("data.csv", "irtformula.read"),
        (pl.LazyFrame(COLUMNS), "collect"),
        (pl.Series([1]), "pandas.DataFrame"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "several columns named 'y'"),
    ],
)
def test_anything_else_is_refused_with_its_mend(table, mend):
    with pytest.raises(DataError, match=mend):
        as_frame(table)
