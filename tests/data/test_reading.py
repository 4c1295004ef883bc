import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from irtformula import DataError, DataWarning, read

pytestmark = pytest.mark.filterwarnings("error::irtformula.DataWarning")

CLEAN = """person,name,score,i1,i2
007,José,-1.16,1,0
012,Müller,0.671,0,
103,Ann,1250.5,1,1
104,Bo,2.25,0,1
"""
EXPECTED = pd.DataFrame(
    {
        "person": ["007", "012", "103", "104"],
        "name": ["José", "Müller", "Ann", "Bo"],
        "score": [-1.16, 0.671, 1250.5, 2.25],
        "i1": [1, 0, 1, 0],
        "i2": [0, np.nan, 1, 1],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read_text(tmp_path):
    def reader(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return reader


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n"),
    "invisible characters": CLEAN.replace("name", "\u200bname") + "\x1a",
    "padding": CLEAN.replace("Ann", "Ann\0"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Reading test, spring\n\n" + CLEAN,
    "padded title": "Reading test;;;;\nExported;today;;;\n;;;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("103", "\n,,,,\n  \n103") + ",,,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace("0,\n", "0,NA\n"),
    "dot": CLEAN.replace("0,\n", "0,.\n"),
    "spreadsheet error": CLEAN.replace("0,\n", "0,#N/A\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "whole numbers with a point": CLEAN.replace(",1,", ",1.0,"),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_files_as_people_save_them_give_the_clean_table(read_text, variant):
    pd.testing.assert_frame_equal(read_text(SAME_TABLE[variant]), EXPECTED)


def test_a_guessed_code_page_is_named_with_a_word_to_check(read_text):
    content = GERMAN.encode("cp1252")
    with pytest.warns(DataWarning, match="not Unicode.*'José'"):
        pd.testing.assert_frame_equal(read_text(content), EXPECTED)
    pd.testing.assert_frame_equal(read_text(content, encoding="cp1252"), EXPECTED)


def test_compressed_text_and_capital_extensions(read_text):
    pd.testing.assert_frame_equal(read_text(gzip.compress(CLEAN.encode()), "A.CSV.GZ"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Total,,1252.261,2,2\n", "Row 6 .'Total'."),
        (CLEAN + "Total correct,,,2,2\n", "'Total correct'"),
        (CLEAN + "% correct,,,50%,67%\n", "'% correct'"),
        (CLEAN + "Mean,,313.1,0.5,0.67\nSD,,625,0.58,0.58\nN,4,4,4,3\n", "'Mean', 'SD', 'N'"),
        (CLEAN + "Note: 1 = right, 0 = wrong\n", "Row 6 .* note"),
        (CLEAN.replace("103", "\ufeffperson,name,score,i1,i2\n103"), "'4' repeat the header"),
        (CLEAN + "\nSource: own survey\n", "Row 7 .* note"),
        (CLEAN.replace("103", "person,name,score,i1,i2\n103"), "'4' repeat the header"),
    ],
)
def test_rows_that_are_no_data_are_left_out_aloud(read_text, content, message):
    with pytest.warns(DataWarning, match=message):
        pd.testing.assert_frame_equal(read_text(content), EXPECTED)


@pytest.mark.parametrize(
    "ids",
    [
        ["NA", "null", "None"],
        ["1.1", "1.10", "1.2"],
        ["2E10", "3E1", "17"],
        ["12345678901234567891", "12345678901234567892", "1"],
        ["01", "1", "NA"],
        ["all", "sum", "total"],
    ],
)
def test_ids_keep_their_spelling(read_text, ids):
    table = read_text("item,y\n" + "".join(f"{label},1\n" for label in ids))
    assert list(table["item"]) == ids


def test_na_among_other_labels_is_missing_unless_told_otherwise(read_text):
    content = "person,country\n1,US\n2,NA\n3,None\n"
    with pytest.warns(DataWarning, match=r"text=\['country'\]"):
        assert list(read_text(content)["country"].isna()) == [False, True, False]
    assert list(read_text(content, text="country")["country"]) == ["US", "NA", "None"]
    assert read_text(content, missing="NA")["country"].isna().sum() == 1


def test_truth_values_become_booleans(read_text):
    table = read_text("a,b\nTRUE,True\nFALSE,NA\n")
    assert table["a"].dtype == bool
    assert table["b"].tolist() == [True, pd.NA]


def test_row_labels_under_an_empty_name_are_kept(read_text):
    table = read_text('"","i1","i2"\n"a",1,0\n"b",0,0\n')
    assert table.to_dict("list") == {"column_1": ["a", "b"], "i1": [1, 0], "i2": [0, 0]}


def test_row_numbers_that_r_leaves_out_of_the_header_shift_no_column(read_text):
    with pytest.warns(DataWarning, match="row label"):
        table = read_text('"i1"\t"i2"\n"1"\t0\t1\n"2"\t1\t1\n')
    assert table.to_dict("list") == {"column_1": [1, 2], "i1": [0, 1], "i2": [1, 1]}


def test_unusual_first_and_last_persons_are_data(read_text):
    assert len(read_text("person,i1,i2\nAnn,1,0\nBob,0,1\nCy,1,1\nSum,1,0\n")) == 4
    with pytest.warns(DataWarning, match="'i1' has 'x' in row 2"):
        assert len(read_text("person,i1,i2\n1,x,x\n2,0,1\n3,1,1\n4,1,0\n")) == 4


def test_names_and_levels_that_sound_like_statistics_are_data(read_text):
    times = "person,i1,i2\nAnn Lee,1.2,3.1\nBo Ek,2.5,1.7\nCy Fu,0.9,2.2\nDi Ho,1.4,2.8\n"
    assert len(read_text(times + "Max,4.1,0.7\n")) == 5
    assert len(read_text("person,age,y\nAnn,21,1\nBo,25,2\nCy,31,1\nDi,33,2\nMax,29,3\n")) == 5
    with pytest.raises(DataError, match=r"'Count to ten'.*keep_rows=\[6\]"):
        read_text(times + "Count to ten,4.1,0.7\n")
    assert len(read_text(times + "Count to ten,4.1,0.7\n", keep_rows=6)) == 5
    with pytest.warns(DataWarning, match="'Total'. was left out"):
        assert len(read_text("person,i1,i2\nAnn Lee,1,1\nBo Ek,0,1\nCy Fu,1,0\nTotal,2,2")) == 3
    long = "item,person,y\ni1,1,0\ni1,2,1\ncount,1,1\ncount,2,1\n"
    assert len(read_text(long, keep_rows=True)) == 4


@pytest.mark.parametrize(
    ("row", "text"),
    [(6, "Richtig,2,3"), (6, ",2,3"), (4, "Subtotal,1,1"), (2, "KEY,1,1"), (2, "Max points,1,1")],
)
def test_a_row_that_may_be_no_person_is_refused_until_skipped_or_kept(read_text, row, text):
    lines = ["person,i1,i2", "1,1,0", "2,0,1", "3,1,1", "4,0,1"]
    lines.insert(row - 1, text)
    with pytest.raises(DataError, match=rf"a key or a total.*skip=\[{row}\]"):
        read_text("\n".join(lines))
    assert len(read_text("\n".join(lines), keep_rows=row)) == 5
    assert read_text("\n".join(lines), skip=row)["person"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("code", ["-99", "-99.0", "-99.000"])
def test_a_missing_code_matches_by_value(read_text, code):
    content = f"person,age\n1,9.5\n2,{code}\n3,10\n"
    with pytest.warns(DataWarning, match=r"'age' has -99.*missing=\[-99\]"):
        read_text(content)
    assert read_text(content, missing=-99)["age"].isna().tolist() == [False, True, False]


def test_a_missing_code_blanks_no_id_unannounced(read_text):
    content = "person,y\n98,1\n99,0\n100,99\n"
    with pytest.warns(DataWarning, match="'person' had '99' in row 3"):
        read_text(content, missing=99)
    assert read_text(content, missing=99, text="person")["person"].notna().all()


def test_every_column_may_be_text(read_text):
    assert read_text(CLEAN, text=list(EXPECTED))["i1"].tolist() == ["1", "0", "1", "0"]


def test_one_endless_row_is_refused_before_the_rest_are_padded_to_it(read_text):
    content = "a,b\n" + "1,0\n" * 10_000 + "1," * 10_000
    with pytest.raises(DataError, match="Row 10002 has 10,001 fields"):
        read_text(content)
    assert read_text(content, skip=10_002).shape == (10_000, 2)


def test_an_ambiguous_number_is_settled_by_its_neighbours_or_refused(read_text):
    assert read_text("a;b\n1.250;0,5\n2.500;1\n")["a"].tolist() == [1250, 2500]
    assert read_text("a,b\n1.250,1\n2.500,1\n")["a"].tolist() == [1.25, 2.5]
    with pytest.raises(DataError, match=r"'1,250' in column 'a', row 2, could be 1250 or 1\.25"):
        read_text("a;b\n1,250;1\n2,500;1\n")
    assert read_text("a;b\n1,250;1\n2,500;1\n", decimal=",")["a"].tolist() == [1.25, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.25", "about 2"), "'score' has 'about 2' in row 5"),
        (CLEAN.replace("Bo,2.25,0", "Bo,2.25,-"), "'i1' has '-' in row 5"),
        (CLEAN.replace("Bo", "ann"), "'Ann' and 'ann'"),
        ("item,y\ni1,1\nI1,0\n", "'i1' and 'I1'"),
        ("present,y\n50%,1\n0,0\n75 %,1\n", "unit: 'present' has '50%' in row 2"),
        ("pay;y\n1.250,50\u00a0€;1\n900,00\u00a0€;0\n", "have a unit"),
        ("item,y\na b,1\na\u00a0b,0\n", "look alike"),
        (CLEAN.removesuffix(",0,1\n"), "Rows '5' have fewer fields"),
        (CLEAN.replace("José", '"José').replace("Ann", 'Ann"'), "quotation mark"),
        ('person,choice\n1,"1,3"\n2,2\n', "decimal comma"),
        ("person,y\n1.23457E+11,1\n1.23457E+11,0\n", "spreadsheet has rounded"),
        ("day,y\n2020-02-01,1\n01.02.2020,0\n", "dates in several ways"),
        ("a,a\n1,2\n", "repeated names.*'a_1', 'a_2'"),
        ("score\n1\n0\n", "only one column"),
        ("person,i1,i2,\n1,0,1,\n2,1,1,late\n", "'column_4'"),
    ],
)
def test_doubtful_content_is_named(read_text, content, message):
    with pytest.warns(DataWarning, match=message):
        read_text(content)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "data.csv: The file is empty"),
        ("a,b\n", {}, "no data below"),
        (CLEAN.replace("Ann", '"Ann'), {}, "row 4 does not end"),
        pytest.param(CLEAN.replace("Ann", '"Ann') + CLEAN * 2000, {}, "row 4 does not", id="long"),
        ("p1,i1,0\np1,i2,1\np2,i1,0\n", {}, "looks like data.*header=False"),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", {}, "Row 3 has more fields"),
        (CLEAN.replace("007", "Id,Name,Points,First,Second\n007"), {}, r"skip=\[2\]"),
        (CLEAN.replace("007", ",,-,-,-\n007"), {}, r"skip=\[2\]"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not utf-8"),
        (CLEAN, {"sheet": "A"}, "'sheet' cannot apply"),
        (CLEAN, {"text": "nme"}, "Did you mean 'name'"),
        (CLEAN, {"text": [["name"]]}, "has no column"),
        (CLEAN, {"skip": 0}, "counted from 1"),
        (CLEAN, {"name": "data.xlsx"}, "cannot be read as Excel"),
        (CLEAN, {"name": "data.sav"}, "cannot be read as SPSS"),
        (CLEAN, {"name": "data.parquet"}, "cannot be read as Parquet"),
        (CLEAN, {"name": "data.rds"}, "cannot be read as R"),
        (CLEAN, {"name": "data.json"}, "Save the data as"),
    ],
)
def test_bad_files_and_options_are_refused_by_cause(read_text, content, options, message):
    with pytest.raises(DataError, match=message):
        read_text(content, **options)


def test_skip_mends_a_second_header(read_text):
    content = CLEAN.replace("007", "Id,Name,Points,First,Second\n007")
    pd.testing.assert_frame_equal(read_text(content, skip=2), EXPECTED)


def test_a_misspelt_path_gets_the_nearest_file(tmp_path):
    (tmp_path / "answers.csv").touch()
    with pytest.raises(DataError, match=r"Did you mean 'answers\.csv'"):
        read(tmp_path / "answer.csv")


def test_workbooks_with_titles_and_several_sheets(tmp_path):
    body = EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()
    rows = [["Reading test"], [], list(EXPECTED), *body]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=rows)
    pd.testing.assert_frame_equal(read(path, sheet="Data"), EXPECTED)
    with pytest.warns(DataWarning, match="'Data', not 'Notes'"):
        pd.testing.assert_frame_equal(read(path), EXPECTED)
    with pytest.raises(DataError, match="Did you mean 'Data'"):
        read(path, sheet="data")


def test_workbook_numbers_and_numbers_stored_as_text_agree(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["id", 1, 2], [1, "1", 1.125], [2, 0, "2.125"]])
    assert read(path).to_dict("list") == {"id": [1, 2], "1": [1, 0], "2": [1.125, 2.125]}


def test_a_decimal_comma_applies_to_a_workbooks_text_and_not_to_its_numbers(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["a", "b"], [1.125, "0,5"], [2.125, 1.5]])
    assert read(path, decimal=",").to_dict("list") == {"a": [1.125, 2.125], "b": [0.5, 1.5]}


def test_decimal_commas_in_a_workbooks_text_settle_its_thousands_points(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["a", "b"], ["6.519", "0,5"], ["12.000", "1,5"]])
    with pytest.warns(DataWarning, match="decimal comma"):
        assert read(path)["a"].tolist() == [6519, 12000]


def test_an_id_merged_down_several_rows_belongs_to_each(tmp_path):
    long = pd.DataFrame({"person": ["a", "a", "b", "b"], "item": [1, 2, 1, 2], "y": [0, 1, 1, 0]})
    long.set_index(["person", "item"]).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    pd.testing.assert_frame_equal(read(tmp_path / "a.xlsx"), long)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", lambda table, path: table.set_index("person").to_parquet(path)),
        ("a.sav", pyreadstat.write_sav),
        ("a.dta", pyreadstat.write_dta),
    ],
)
def test_binary_formats_give_the_clean_table(tmp_path, name, write):
    write(EXPECTED, str(tmp_path / name))
    pd.testing.assert_frame_equal(read(tmp_path / name), EXPECTED)


def test_spss_labels_and_missing_codes_on_request(tmp_path):
    path = str(tmp_path / "a.sav")
    pyreadstat.write_sav(
        pd.DataFrame({"school": [2.0, 1.0, 3.0], "i1": [1.0, 9.0, 0.0]}),
        path,
        variable_value_labels={"school": {1: "urban", 2: "rural"}, "i1": {0: "no", 1: "yes"}},
        missing_ranges={"i1": [9]},
    )
    assert read(path)["i1"].isna().tolist() == [False, True, False]
    table = read(path, labels="school", keep_missing_codes=True)
    assert table["i1"].tolist() == [1, 9, 0]
    assert list(table["school"].cat.categories) == ["urban", "rural", "3"]


def test_a_code_that_spss_does_not_declare_missing_is_named_and_can_be_blanked(tmp_path):
    path = str(tmp_path / "a.sav")
    table = {"person": [98, 99, 100], "age": [9.5, 99, 10], "class": ["a", "99", "?"]}
    pyreadstat.write_sav(pd.DataFrame(table), path)
    with pytest.warns(DataWarning, match=r"'age' has 99.*missing=\{'age': \[99\]\}"):
        read(path)
    assert read(path, missing=[99, "?"]).count().to_dict() == {"person": 3, "age": 2, "class": 1}


def test_every_shared_file_reads_as_pandas_reads_it(shared):
    for path in sorted((shared / "data").glob("*.csv")):
        plain = pd.read_csv(path, keep_default_na=False, na_values=[""])
        pd.testing.assert_frame_equal(read(path), plain, obj=path.name)
