"""Headerless and fixed-width files, exports, R and SAS files, and size limits."""

import bz2
import gzip
import lzma
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from irtformula import DataError, DataWarning, read
from irtformula.data import compression
from irtformula.data.read_options import format_rows, format_widths, parse_rows
from irtformula.data.reading import EXTENSIONS, get_applicable_options

pytestmark = pytest.mark.filterwarnings("error::irtformula.DataWarning")

R_FILES = Path(__file__).parent / "r_files"
NAMES = ["Ann Lee", "Bo Ek", "Cy Fuller", "Di Ho", "Ed Gu", "Flo Iyer", "Gus Jo", "Hal Kim"]


@pytest.fixture
def write_text(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else "\n".join(content) + "\n")
        return path

    return write


def read_with_remedies(path, **options):
    """Apply the first remedy of each error and warning. Returns the table and the options."""
    for _ in range(4):
        try:
            return read(path, **options), options
        except (DataError, DataWarning) as diagnosis:
            options[diagnosis.remedies[0].parameter] = diagnosis.remedies[0].value
    raise AssertionError(f"The remedies {options} did not resolve {path.name}.")


def simulate_headerless_tables(row_count, seed):
    rng = np.random.default_rng(seed)
    binary = pd.DataFrame(rng.integers(0, 2, (row_count, 6)))
    ratings = pd.DataFrame(rng.integers(1, 6, (row_count, 4)))
    letters = pd.DataFrame(rng.choice(list("ABCD"), (row_count, 3)))
    serial = pd.Series(range(1001, 1001 + row_count))
    names = pd.Series([f"{NAMES[k % 8]}{'x' * (k // 8)}" for k in range(row_count)])
    sparse = binary.astype("Int64")
    sparse.iloc[0, 1:] = pd.NA
    blocks = [binary, ratings, letters, sparse, pd.DataFrame(rng.normal(size=(row_count, 3)))]
    for block in blocks:
        yield block
        for ids in (serial, "p" + serial.astype(str), names):
            yield pd.concat([ids, block], axis=1)


@pytest.mark.parametrize("row_count", [3, 40])
def test_headerless_file_never_loses_its_first_person_silently(tmp_path, row_count):
    path = tmp_path / "data.csv"
    for expected in simulate_headerless_tables(row_count, seed=row_count):
        expected.to_csv(path, header=False, index=False)
        with pytest.raises((DataError, DataWarning)) as caught:
            read(path)
        assert ("header", False) in [(x.parameter, x.value) for x in caught.value.remedies]
        assert row_count < 10 or caught.type is DataError
        assert read(path, header=False).shape == expected.shape


def test_tables_with_a_header_are_read_without_options(tmp_path):
    path = tmp_path / "data.csv"
    for table in simulate_headerless_tables(40, seed=1):
        table.columns = [f"Q{k}" for k in range(table.shape[1])]
        table.to_csv(path, index=False)
        assert read(path).shape == table.shape


def test_numbered_items_are_a_header_beside_an_id_or_outside_the_range_of_the_data(write_text):
    assert list(read(write_text("person,1,2,3\n7,1,2,3\n8,3,1,2\n"))) == ["person", "1", "2", "3"]
    path = write_text("1,2,3,4\n1,0,0,1\n0,1,1,1\n")
    with pytest.warns(DataWarning, match="may be data"):
        assert read(path).shape == (2, 4)
    assert read(path, header=True).shape == (2, 4)


def test_headerless_columns_keep_their_positions_and_take_names(write_text):
    path = write_text("a1,,0,1,\nb2,,1,1,\n")
    assert list(read(path, header=False)) == [f"column_{k}" for k in range(1, 5)]
    table = read(path, names=["person", "q09:q11"])
    assert table.count().to_dict() == {"person": 2, "q09": 0, "q10": 2, "q11": 2}
    assert list(read(write_text("x,y\n1,0\n"), header=True, names=["a", "b"])) == ["a", "b"]


def test_winsteps_control_file_with_data(write_text):
    control = ["&INST", 'TITLE = "Knox, cubes', "NI = 4", "ITEM1 = 9", "&END", "END NAMES"]
    path = write_text([*control, "Ann Lee 1011", "Bo      0 10", "Cy F    11"], "knox.txt")
    table = read(path, widths="7,-1,4x1", names=["person", "i1:i4"], skip="1:6")
    assert table["person"].tolist() == ["Ann Lee", "Bo", "Cy F"]
    expected = [[1, 0, 1, 1], [0, np.nan, 1, 0], [1, 1, np.nan, np.nan]]
    np.testing.assert_array_equal(table.iloc[:, 1:], expected)


def test_conquest_file_keeps_zeros_in_ids_and_not_in_numbers(write_text):
    path = write_text(["00109AB.", "00212CDA", "00309AAB"], "test.dat")
    table = read(path, widths=[3, 2, 1, 1, 1])
    assert table["column_1"].tolist() == ["001", "002", "003"]
    assert table["column_2"].tolist() == [9, 12, 9]
    assert table["column_5"].isna().tolist() == [True, False, False]


def test_mplus_file_in_free_and_fixed_format(write_text):
    lines = ["   1.000   0.000  21.500 ", "       *   1.000  -3.250", "   0.000   1.000   7.000"]
    path = write_text(lines, "mplus.dat")
    expected = [[1, 0, 21.5], [np.nan, 1, -3.25], [0, 1, 7]]
    np.testing.assert_array_equal(read_with_remedies(path)[0], expected)
    np.testing.assert_array_equal(read(path, widths=[8, 8, 8], missing="*"), expected)


def test_response_strings_are_split_by_the_remedy(write_text):
    table, options = read_with_remedies(write_text(["10110", "00111", "11010"], "a.dat"))
    assert options == {"widths": [1] * 5}
    assert table.sum(axis=1).tolist() == [3, 3, 3]


def make_qualtrics_rows(header_row_count, has_numbers):
    header = [
        ["StartDate", "Progress", "ResponseId", "Q1", "Q2"],
        ["Start Date", "Progress", "Response ID", "I like it, a lot", "Why?\nExplain"],
        [f'{{"ImportId":"{x}"}}' for x in ("startDate", "progress", "_recordId", "QID1", "QID2")],
    ]
    rows = [
        [f"2026-03-0{k + 1} 10:00:00", 100 - k % 2, f"R_{k}aZ"[::-1], ["Agree", "No"][k % 2], name]
        for k, name in enumerate(NAMES)
    ]
    frame = pd.DataFrame(header[:header_row_count] + rows)
    return frame if has_numbers else frame.drop(columns=1)


@pytest.mark.parametrize("header_row_count", [2, 3])
@pytest.mark.parametrize("has_numbers", [True, False])
@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx"])
def test_qualtrics_export(tmp_path, header_row_count, has_numbers, extension):
    rows, path = make_qualtrics_rows(header_row_count, has_numbers), tmp_path / f"a.{extension}"
    if extension == "xlsx":
        rows.to_excel(path, header=False, index=False)
    else:
        dialect = {"sep": "\t", "encoding": "utf-16"} if extension == "tsv" else {}
        rows.to_csv(path, header=False, index=False, **dialect)
    table, options = read_with_remedies(path)
    assert options == {"skip": list(range(2, header_row_count + 1))}
    assert table["Q2"].tolist() == NAMES


@pytest.mark.parametrize("posting_rows", [[], [",,,,Manual Posting,Manual Posting,"]])
@pytest.mark.parametrize("label", ["    Points Possible", "Mögliche Punkte"])
def test_canvas_gradebook(write_text, posting_rows, label):
    students = [
        f'"{name.replace(" ", ", ")}",{500 + k},s{k},Sec 1,{k % 3}.00,{k % 2}.00,{50 + k}.5'
        for k, name in enumerate(NAMES)
    ]
    header = "Student,ID,SIS User ID,Section,Quiz (11),Quiz (12),Current Score"
    path = write_text([header, *posting_rows, f"{label},,,,2.00,1.00,(read only)", *students])
    table, options = read_with_remedies(path)
    assert options == {"skip": list(range(2, 3 + len(posting_rows)))}
    assert table["Quiz (11)"].tolist() == [k % 3 for k in range(8)]
    assert table["Current Score"].dtype == float


def test_canvas_quiz_analysis_with_repeated_names(write_text):
    rows = [f"{x},{k},Paris,{k % 2}.0,Mars,{k // 4}.0,1" for k, x in enumerate(NAMES)]
    path = write_text(["name,id,71: Capital?,1.0,72: Planet?,1.0,attempt", *rows])
    with pytest.warns(DataWarning, match=r"'1\.0_4', '1\.0_6'"):
        table = read(path)
    assert table["1.0_4"].tolist() == [0, 1] * 4
    assert table["1.0_6"].tolist() == [0] * 4 + [1] * 4
    pd.testing.assert_frame_equal(read_with_remedies(path)[0], table)


@pytest.mark.parametrize("label", ["Overall average", "Gesamtdurchschnitt", "Keskiarvo"])
@pytest.mark.parametrize("averages", ["1.25,0.50,0.75", "1.00,1.00,0.00"])
def test_moodle_grades(write_text, label, averages):
    rows = [
        f"{name.replace(' ', ',')},u{k}@example.org,Finished,{k % 3}.00,{k % 2}.00,"
        + ("-" if k == 3 else "1.00")
        for k, name in enumerate(NAMES)
    ]
    header = "Surname,First name,Email address,State,Grade/2.00,Q. 1 /1.00,Q. 2 /1.00"
    table, options = read_with_remedies(write_text([header, *rows, f"{label},,,,{averages}"]))
    assert options == {"skip": [10], "missing": ["-"]}
    assert table["Q. 1 /1.00"].tolist() == [0, 1] * 4


@pytest.mark.parametrize(
    "subheader", ["Student,Question,Points", ",,points", "Code,Frage,0 = wrong", ",,1"]
)
def test_second_header_of_a_long_table(write_text, subheader):
    rows = [f"p{person},i{item},{(person + item) % 2}" for person in range(5) for item in range(3)]
    table, options = read_with_remedies(write_text(["person,item,y", subheader, *rows]))
    assert (len(table), options) == (15, {"skip": [2]})


def test_group_row_above_the_header_is_the_one_to_skip(write_text):
    rows = ["Math,Math,Math,Math,Math", "person,a,b,c,d", *(f"{k},1,0,1,1" for k in range(5))]
    assert list(read_with_remedies(write_text(rows))[0]) == ["person", *"abcd"]


@pytest.mark.parametrize(
    ("header", "row"),
    [("Last, first;y", "Lee, A{k};{k}"), ("person;a,b;y", "p{k};0,5;{k}"), ("a;y", "{k},5;{k},0")],
)
@pytest.mark.parametrize("title", [[], ["Spring test"]])
def test_semicolon_file_with_as_many_commas_in_every_row(write_text, header, row, title):
    table, _ = read_with_remedies(
        write_text([*title, header, *(row.format(k=k) for k in range(6))])
    )
    assert list(table) == header.split(";")
    assert table["y"].tolist() == list(range(6))


def test_empty_rows_keep_the_positions_of_persons_without_ids(write_text):
    path = write_text(["i1,i2", "1,0", ",", "1,1", "", "0,0", "1,0", ",", ","])
    table, options = read_with_remedies(path)
    assert options == {"keep_rows": [3]}
    np.testing.assert_array_equal(table["i1"], [1, np.nan, 1, 0, 1])
    assert len(read(path, skip=3)) == 4


@pytest.mark.parametrize("extension", ["csv", "sav", "parquet"])
def test_missing_codes_of_one_column_leave_the_others(tmp_path, extension):
    frame, path = (
        pd.DataFrame({"age": [99, 7, -1], "sum": [99, -1, 3]}),
        tmp_path / f"a.{extension}",
    )
    writers = {
        "csv": lambda: frame.to_csv(path, index=False),
        "parquet": lambda: frame.to_parquet(path),
    }
    writers.get(extension, lambda: pyreadstat.write_sav(frame, str(path)))()
    assert read(path, missing={"age": 99}).count().tolist() == [2, 3]
    assert read(path, missing=[-1, {"age": [99]}]).count().tolist() == [1, 2]
    with pytest.raises(DataError, match="Did you mean 'age'"):
        read(path, missing={"ages": 99})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b\n1,0\n", {"header": None}),
        ("a,b\n1,0\n", {"header": 0}),
        ("a,b\n1,0\n", {"sheet": "A", "labels": True}),
        ("a,b\n1,0\n", {"skip": [9]}),
        ("a,b\n1,0\n0,1\n", {"skip": [2], "keep_rows": [2]}),
        ("a,b\n1,0\n", {"text": ["a", "c"]}),
        ("a,b\n1,0\n", {"decimal": ";"}),
        ("a,b\n1,0\n", {"separator": ""}),
        ("a,b\n1,0\n", {"encoding": "utf-9"}),
        ("a,b\n1,0\n", {"names": ["x"], "header": True}),
        ("a,b\n1,0\n0,1\n1,1\n0,0\n", {"header": False}),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", {}),
        ("1,2\n3,4,5\n5,6\n7,8\n", {"header": False}),
        ("a,b,c\n1,2,3\n3,4\n5,6,7\n", {}),
        ("a;b\n1,250;1\n2,500;1\n", {}),
        ("1011\n0011\n", {"widths": [1, 1]}),
        ("1011\n0011\n", {"widths": "6x1"}),
        ("1011\n0011\n", {"widths": "4x1", "separator": ","}),
        ("score\n1\n0\n", {}),
        ("title\nperson,y\nid,points\n1,0\n2,1\nperson,y\n3,1\nTotal,2\n", {"skip": 1}),
        ("person,country,age\n1,US,9.5\n2,NA,99\n3,us,10\n", {}),
        ("person,day,paid\n1.23457E+11,2020-02-01,5%\n1.23457E+11,01.02.2020,7%\n", {}),
        ('"i1" "i2"\n"1" 0 1\n"2" 1 1\n', {"separator": " "}),
    ],
)
def test_first_remedy_resolves_each_diagnosis(write_text, content, options):
    table, final_options = read_with_remedies(write_text(content), **options)
    assert len(table)
    assert repr(final_options) != repr(options)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_inapplicable_options_are_refused(tmp_path, extension):
    values = {"header": False, "names": ["a"], "widths": [1], "sheet": "", "separator": ";"}
    values |= {"decimal": ",", "encoding": "", "skip": 1, "keep_rows": True, "text": "a"}
    values |= {"missing": 0, "labels": True, "keep_missing_codes": True}
    assert values.keys() == read.__kwdefaults__.keys()
    path = tmp_path / f"a{extension}"
    path.touch()
    for name in values.keys() - get_applicable_options(path):
        with pytest.raises(DataError, match=f"'{name}' cannot apply"):
            read(path, **{name: values[name]})


def test_text_forms_of_rows_and_widths():
    assert parse_rows("1:3, 5,7-8") == [1, 2, 3, 5, 7, 8]
    assert format_rows([1, 2, 3, 5, 7, 8]) == "1:3,5,7,8"
    assert format_widths([5, -1, 1, 1, 1]) == "5,-1,3x1"
    with pytest.raises(DataError, match="1,000,000 entries"):
        parse_rows("1:99999999999")


@pytest.mark.parametrize("name", ["frame", "tibble", "data_table", "version2"])
def test_r_data_frame(name):
    table = read(R_FILES / f"{name}.rds")
    expected = {
        "person": ["007", "012", "José", None],
        "group": pd.Categorical(["b", "a", None, "b"], ["b", "a"]),
        "rating": pd.Categorical(["low", "high", "low", "mid"], ["low", "mid", "high"], True),
        "age": [9.5, np.nan, 10, 11.25],
        "serial": [1, 2, 3, 4],
        "i1": [1, 0, np.nan, 1],
        "passed": pd.array([True, None, False, True], "boolean"),
    }
    assert table.pop("day").tolist() == list(pd.date_range("2020-02-01", periods=4))
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_r_workspace_with_several_tables_a_function_and_a_model():
    path = R_FILES / "workspace.RData"
    assert read_with_remedies(path)[1] == {"sheet": "responses"}
    expected = {"row_name": ["x", "y", "z"], "i1": [1, 0, np.nan], "i2": [0, 1, 1]}
    pd.testing.assert_frame_equal(read(path, sheet="study$scores"), pd.DataFrame(expected))
    letters = read(path, sheet="options").to_dict("list")
    assert letters == {"column_1": ["A", "B"], "column_2": ["C", "D"]}
    assert read_with_remedies(path, sheet="option")[1] == {"sheet": "options"}


def test_r_value_labels_missing_codes_and_repeated_names():
    path = R_FILES / "labelled.rds"
    np.testing.assert_array_equal(read(path)["school"], [2, 1, np.nan])
    labels = read(path, labels=True, keep_missing_codes=True)["school"]
    assert labels.tolist() == ["rural", "urban", "9"]
    assert read(R_FILES / "repeated_names.rds").to_dict("list") == {"a_1": [1, 2], "a_2": [3, 4]}
    with pytest.raises(DataError, match="no data frame or matrix"):
        read(R_FILES / "vector.rds")


def test_sas_transport_file(tmp_path):
    expected = pd.DataFrame({"person": ["007", "b"], "i1": [0, 1], "age": [9.5, np.nan]})
    pyreadstat.write_xport(expected, str(tmp_path / "a.xpt"))
    pd.testing.assert_frame_equal(read(tmp_path / "a.xpt"), expected)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv", "a.RData"])
def test_oversized_stream_is_refused_without_its_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr(compression, "MAX_EXPANDED_BYTES", 30_000_000)
    compress = {"bz2": bz2.compress, "xz": lzma.compress}.get(name.split(".")[-1], gzip.compress)
    (tmp_path / name).write_bytes(compress(b"0" * 1_000_000) * 7000)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="more than 30 MB, the limit"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_oversized_workbooks_and_r_sequences_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="2,000,000,000 cells"):
        read(R_FILES / "long_sequence.rds")
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(DataError, match="16,384,000,000 cells"):
        read(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)
    monkeypatch.setattr(compression, "MAX_EXPANDED_BYTES", 1_000_000)
    with pytest.raises(DataError, match="more than 1 MB"):
        read(path)
