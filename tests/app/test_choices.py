"""From uploads and fields to the responses and the model."""

import ast
import re

import pandas as pd
import pyreadstat
import pytest
import simulated
from app.sample_files import ANSWERS, simulate_ratings, simulate_scores

import irtformula as irt
from irtformula.app import components, messages
from irtformula.app.fields import FIELDS, MODELS, READ_FIELDS
from irtformula.app.form import parse_list
from irtformula.app.guessing import guess_roles
from irtformula.app.steps import Step
from irtformula.app.uploads import store_upload
from irtformula.errors import Remedy

PYTHON_SYNTAX = re.compile(r"\w=|\[|\w\(\)")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a b.csv.gz", lambda table, path: table.to_csv(path, index=False, compression="gzip")),
        ("a.xlsx", lambda table, path: table.to_excel(path, index=False, engine="openpyxl")),
        ("a.parquet", lambda table, path: table.to_parquet(path)),
        ("a.sav", pyreadstat.write_sav),
    ],
)
def test_each_format_is_read_under_its_own_name(name, write, client, tmp_path):
    write(simulate_scores(), tmp_path / name)
    client.upload((tmp_path / name).read_bytes(), name=name)
    assert "120 persons and 6 items" in client.read_text("responses")


@pytest.mark.parametrize("name", ["../../a.csv", "..\\a.csv", "/somewhere/a.csv"])
def test_an_upload_stays_in_its_analysis(name, tmp_path):
    (source := tmp_path / "incoming").touch()
    upload = store_upload(name, source, tmp_path)
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / "uploads" / upload.digest / "a.csv"]


@pytest.mark.parametrize("pattern", ["i{}", "R43{}Q01", "Q2_{}"])
def test_covariates_beside_numbered_items_are_not_guessed_to_be_items(pattern):
    table = simulate_scores().assign(sex=lambda x: x["i1"], age=lambda x: x["person"] / 7)
    table.insert(1, "Q1", table["i2"])
    guess = guess_roles(table.rename(columns={f"i{k}": pattern.format(k) for k in range(1, 7)}))
    assert (guess.layout, guess.first, guess.last) == ("wide", pattern.format(1), pattern.format(6))


def test_a_long_table_is_recognised():
    guess = guess_roles(irt.datasets.lsat().set_axis(["Student_ID", "question", "y"], axis=1))
    roles = (guess.layout, guess.person, guess.item, guess.response)
    assert roles == ("long", "Student_ID", "question", "y")


def test_choices_survive_a_new_upload(client):
    ratings = simulate_ratings(item_count=9)
    client.upload(ratings)
    client.choose(reverse=["q3", "q5"], left_out=["q8"])
    expected = client.get_long_table()
    assert "q8" not in set(expected["item"])
    assert list(expected.query("item == 'q3'")["response"]) == list(3 - ratings["q3"])
    client.upload(ratings.assign(extra=1.5), name="more.csv")
    pd.testing.assert_frame_equal(client.get_long_table(), expected)


def test_a_choice_that_a_new_file_lacks_is_refused_until_it_is_cleared(client):
    client.upload(simulate_ratings())
    client.choose(reverse=["q1", "q3"])
    client.upload(simulate_ratings().rename(columns={"q3": "q33"}))
    assert "You chose 'q3' under “Reversed items”" in client.read_text("responses")
    client.click("responses", "Clear these choices")
    assert client.analysis.choices["reverse"] == ["q1"]
    assert "150 persons and 5 items" in client.read_text("responses")


def test_the_chosen_model_survives_editing_the_key(client):
    client.upload(simulate_ratings())
    assert "cumulative" in client.screen.draft.picked_formula
    client.choose(key="3, 3, 3, 3, 3", model="dichotom 2")
    expected = client.screen.draft.picked_formula
    for key in ("3, 3", "", "3, 3, 3, 3, 2"):
        client.render("model_status", page="model", key=key)
    assert client.screen.draft.picked_formula == expected and "logalpha" in expected


def test_one_stray_word_leaves_the_items_whole(client):
    table = simulate_scores(item_count=12)
    client.upload(table.astype({"i4": object}).assign(i4=lambda x: x["i4"].mask(x.index == 7, "-")))
    client.choose(first="i1", last="i12")
    assert not PYTHON_SYNTAX.search(client.read_text("responses"))
    client.click("responses", "Codes for no answer")
    assert len(client.get_long_table()) == 120 * 12 - 1
    client.upload(table)
    assert "120 persons and 12 items" in client.read_text("responses")


def test_a_chosen_range_beats_the_guess(client):
    client.upload(simulate_ratings())
    assert "5 items" in client.read_text("responses")
    assert "6 items" in client.read_text("responses", last="female")


@pytest.mark.parametrize("field", ["omitted", "blanks"])
def test_empty_cells_score_zero_when_they_are_wrong(client, field):
    table = simulate_scores().astype({"i2": "Int64"})
    table.loc[[0, 1, 2], "i2"] = None
    client.upload(table)
    assert len(client.get_long_table()) == 717
    client.choose(**{field: "wrong"})
    assert list(client.get_long_table().query("item == 'i2'")["response"][:3]) == [0, 0, 0]


def test_items_not_reached_can_differ_from_skipped_ones(client):
    client.upload("person,i1,i2,i3\n1,,1,\n2,1,0,1\n3,0,1,0\n")
    client.choose(omitted="wrong", not_reached="missing")
    assert list(client.get_long_table().query("person == 1")["response"]) == [0, 1]
    client.choose(omitted="missing", not_reached="wrong")
    assert list(client.get_long_table().query("person == 1")["response"]) == [1, 0]


@pytest.mark.parametrize("text", ["-9", "[-9]", "['-9']", " -9, "])
def test_a_typed_missing_code_takes_effect(client, text):
    client.upload(simulate_ratings().assign(q1=lambda x: x["q1"].mask(x.index < 4, -9)))
    client.actions.add_typed_values("missing_codes", text)
    responses = client.get_long_table()["response"]
    assert (len(responses), responses.min()) == (746, 0)


def test_typed_lists_take_commas_quotes_and_brackets():
    assert parse_list("[N, Y]") == ["N", "Y"]
    assert parse_list('"No, never", Often') == ["No, never", "Often"]
    assert parse_list(" ") == []


def test_answers_with_commas_are_put_in_order_by_buttons(client):
    ratings = simulate_ratings().drop(columns="female").set_index("person")
    client.upload(ratings.map(ANSWERS.__getitem__).reset_index())
    for answer in (ANSWERS[1], ANSWERS[0], *ANSWERS[2:]):
        client.click("responses", answer)
    client.actions.move_value_up("categories", ANSWERS[0])
    assert list(client.get_long_table()["response"].cat.codes) == list(ratings.to_numpy().ravel())


def test_a_missing_code_in_a_person_table_can_be_declared_in_two_ways(client):
    table = simulate_scores()
    client.upload(table)
    ages = table[["person"]].assign(age=[-99, *(20 + k % 30 for k in range(119))])
    client.upload(ages, "person_data", "ages.csv")
    client.choose(page="model", person_covariables_common=["age"])
    assert "ready to fit" not in client.read_text("model_status")
    client.click("model_status", "mean missing")
    assert "'age' in 6" in client.read_text("model_status")
    client.choose(missing_values=None, page="data")
    client.click("side_tables", "Values that mean missing")
    assert client.analysis.choices["person_data.missing"] == ["-99"]
    assert client.get_long_table()["age"].min() == 20


def test_each_table_has_its_own_reading_options(client):
    client.upload("id;q1;q2;q3\n1;A;B;C\n2;B;C;C\n3;A;9;C\n")
    client.upload("q1,A\nq2,C\n", "key")
    client.upload("name|words\nq1|5\nq2|99\n", "item_data")
    client.choose(key__names="name, key", item_data__missing=["words: 99"], left_out=["q3"])
    client.choose(missing_codes=["9"], item_data__separator="|")
    long = client.get_long_table()
    assert list(long["response"]) == [1, 0, 0, 1, 1]
    assert list(long["words"].isna()) == list(long["name"] == "q2")


def test_a_fixed_width_file_is_read_by_the_typed_widths(client):
    rows = simulate_scores().astype(str).agg("".join, axis=1)
    client.upload("\n".join(rows), name="data.dat")
    client.choose(responses__widths="3, 6x1", responses__names="person, i1:i6")
    expected = simulate_scores().drop(columns="person").to_numpy().ravel()
    assert list(client.get_long_table()["response"]) == list(expected)


def test_a_file_without_a_header_is_mended_by_its_button(client):
    client.upload(simulate_scores().to_csv(index=False, header=False))
    assert not PYTHON_SYNTAX.search(client.read_text("table"))
    client.click("table", "no header")
    assert "rows of 120" in client.read_text("table")


@pytest.mark.parametrize("name", ["name", "Student Number", "candidate", "IDSTUD"])
def test_an_id_column_is_recognised_by_its_name(client, name):
    client.upload(simulate_scores().rename(columns={"person": name}))
    assert list(client.get_long_table()[name].unique()) == list(range(101, 221))


def test_the_app_asks_when_the_id_column_is_unclear(client):
    client.upload(simulate_scores().rename(columns={"person": "Matrikel"}))
    assert "Which column identifies the persons?" in client.read_text("model_status", page="model")
    client.click("model_status", "Matrikel")
    assert client.get_long_table()["Matrikel"].min() == 101


def test_items_are_reshaped_to_pseudo_items(client):
    client.upload(pd.DataFrame({"q1": [1, 2, 3], "q2": [1, 3, 2]}))
    client.choose(pseudo_items=True, person="")
    assert "3 persons and 4 items" in client.read_text("responses")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"layout": "long", "item": "i1", "response": "i1"}, "three different columns"),
        ({"layout": "long"}, "Choose a column under “Item”"),
        ({"responses__skip": "two"}, "'two' is not a row number"),
        ({"seed": ""}, "seed"),
        ({"draws": "many"}, "“Draws per chain” must be a whole number"),
        ({"mode": "type", "formula": " "}, "Type a formula"),
    ],
)
def test_incomplete_choices_are_named(client, choices, message):
    client.upload(simulate_scores())
    assert message in client.read_text("model_status", page="model", **choices)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_on_offer_builds(client, model):
    table = simulated.binary(40) if model.startswith("dichotom") else simulated.graded(40)
    client.upload(table.rename(columns={"age": "age(years)"}))
    client.choose(page="model", model=model, person_covariables_common=["age(years)"])
    titles = [summary.text for summary in client.render("model_details").all("summary")]
    assert titles[-2:] == ["The plain Stan program", "The optimised Stan program"]
    assert "age(years)" in client.screen.draft.model.explanation


def test_a_covariate_of_codes_can_be_declared_groups(client):
    client.upload(simulate_scores().assign(**{"school code": lambda x: x["person"] % 3 + 1}))
    client.choose(person_covariables_common=["school code"], factors=["school code"])
    assert client.screen.draft.model.priors["coef"].str.contains("school").sum() == 2


@pytest.mark.parametrize(
    ("formula", "underlined"),
    [
        ("response ~ 1 + (1 | itme)", "itme"),
        ("response ~ theta + b\nthta ~ 0 + (1 | person)\nb ~ 0 + item", "thta"),
        ("response ~ inv_logit(theta)\ntheta ~ 1 + (1 | person)", "inv_logit"),
    ],
)
def test_a_formula_error_points_at_its_cause(client, formula, underlined):
    client.upload(simulate_scores())
    status = client.render("model_status", page="model", mode="type", formula=formula)
    line, carets = status.all("pre")[0].text.splitlines()
    assert line[carets.index("^") : len(carets)].startswith(underlined)
    assert "link=" not in status.text


def test_a_group_term_without_its_bar_says_so(client):
    client.upload(simulate_scores())
    client.choose(page="model", mode="type", formula="response ~ 1 + (1 item)")
    assert "|" in client.render("model_status").all("div")[1].text


def test_each_option_of_read_has_a_field():
    assert set(READ_FIELDS) == set(irt.read.__kwdefaults__)


@pytest.mark.parametrize(
    ("remedy", "expected"),
    [
        (Remedy("skip", [1], "to leave it out"), "Set “Rows to leave out” to 1 to leave it out."),
        (Remedy("separator", "\t"), r"Set “Separator” to \t."),
        (Remedy("widths", None), "Clear “Field widths of a fixed-width file”."),
        (Remedy("missing", ["-", {"age": [99]}]), "Set “Values that mean missing” to -, age: 99."),
        (Remedy("categories", ["N", "Y"]), "Fill in “Answers, lowest first”."),
        (Remedy("repeated_persons", True), "Tick “A person may have several rows”."),
    ],
)
def test_a_remedy_is_worded_in_terms_of_its_field(remedy, expected):
    assert f"<span>{expected}</span>" in str(messages.render_error(irt.DataError("Why.", remedy)))
    assert messages.translate_remedy(remedy).name in FIELDS


def test_advice_inside_a_message_names_the_field():
    text = str(messages.render_warnings(["Try adapt_delta=0.99, or draws=2000."]))
    assert "Try “Target acceptance rate” 0.99, or “Draws per chain” 2000." in text


@pytest.mark.parametrize(
    "choices",
    [
        {"item_covariables_intercept": ["domain"], "method": "maximum_likelihood"},
        {"signed_slopes": True},
        {"regular_dimensions": ["domain"], "testlet": ["sex"]},
    ],
)
def test_picked_options_that_conflict_are_named_by_their_labels(client, choices):
    client.upload(simulated.binary(40).assign(sex=lambda x: x["item"]))
    status = client.render("model_status", page="model", **choices)
    (alert,) = [x for x in status.all("div") if x.attributes.get("role") == "alert"]
    assert "“" in alert.text and not re.search("[=_]", alert.text)


def test_a_warning_about_the_data_is_repeated_beside_the_fit_button(client):
    client.upload(simulate_scores().set_index("person").replace({0: "B", 1: "A"}).reset_index())
    status = client.read_text("model_status", page="model", key="A, A, A, A, A, C")
    assert "Nobody gave the keyed answer to 'i6'" in status and "ready to fit" not in status


@pytest.mark.parametrize("text", ['"""); import os  # \\', "it's\r\n\u2028{x}", "", "é" * 200])
def test_text_stays_text_in_the_script(text):
    (statement,) = ast.parse(Step("x", "irt.f", (text,), {"y": [text] * 9}).format_source()).body
    assert ast.literal_eval(statement.value.args[0]) == text
    assert ast.literal_eval(statement.value.keywords[0].value) == [text] * 9


def test_text_stays_text_on_the_page():
    table = components.render_table(pd.DataFrame({"<i>": ["<b>"]}), is_sortable=True)
    error = messages.render_error(irt.Error("<b>\n<i>\n^^^", Remedy("person", '"><i>')))
    for html in map(str, (table, error, messages.render_warnings(["<b>"]))):
        assert "&lt;b&gt;" in html and "<i>" not in html and "<b>" not in html
