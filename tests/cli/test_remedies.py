"""Each remedy is an option or a key that exists, and following it resolves the message."""

import inspect
import io
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simulated
from faults import made_up_fit

import irtformula as irt
from irtformula.cli.options import DataOptions, ModelOptions, ReadingOptions, SamplerOptions
from irtformula.cli.remedies import word_as_key, word_as_option
from irtformula.cli.study import Study, word_for_study
from irtformula.cli.values import parse_value
from irtformula.errors import Remedy

ADVICE = re.compile(r"Pass (--[\w-]+(?: (?!to |if |for )(?:'[^']*'|\S*[^\s.]))?)")


@pytest.fixture
def fitted_models(monkeypatch):
    """The models that commands fit, with the options of each fit. Nothing is sampled."""
    calls = []

    def fit(model, **options):
        calls.append((model, options))
        return made_up_fit(model)

    monkeypatch.setattr(irt.Model, "fit", fit)
    return calls


def follow_advice(run, line):
    """Append the first option that each message advises. Returns the options that were added."""
    added = []
    for _ in range(6):
        result = run(" ".join([line, *added]))
        if not (advice := ADVICE.search(result.stderr)):
            assert result.exit_code == 0, result.stderr
            return added
        added.append(advice[1])
    raise AssertionError(f"{added} did not resolve: {result.stderr}")


def write_ages(path, header=True):
    persons = pd.read_csv("wide.csv", sep=";")["person"]
    ages = np.where(persons.index == 5, -99, 20 + persons.index % 30)
    pd.DataFrame({"person": persons, "age": ages}).to_csv(path, index=False, header=header)


def test_every_argument_has_an_option():
    def get_optional_names(function):
        parameters = inspect.signature(function).parameters.values()
        return {each.name for each in parameters if each.default is not each.empty}

    assert get_optional_names(ReadingOptions) == get_optional_names(irt.read)
    unmatched = get_optional_names(irt.compose) - get_optional_names(DataOptions)
    assert unmatched == {"person", "item", "response", "categories"}
    unmatched = get_optional_names(irt.Model) - get_optional_names(ModelOptions)
    assert unmatched == {"priors", "optimize"}
    unmatched = get_optional_names(irt.Model.fit) - get_optional_names(SamplerOptions)
    assert unmatched == {"inits", "file", "refit", "progress"}


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("categories", ["No, never", 'a "b"', "it's"]),
        ("omitted_codes", [""]),
        ("missing", ["-", {"age group": ["99", "-1"]}]),
        ("missing_values", {"age": ["-99"], "a=b": ["9"]}),
        ("separator", "\t"),
        ("separator", " "),
        ("keep_rows", True),
        ("keep", []),
    ],
)
def test_worded_values_parse_back(parameter, value):
    sentence = word_as_option(Remedy(parameter, value), [parameter])
    _, option, typed = shlex.split(sentence.removesuffix("."))
    assert option == f"--{parameter.replace('_', '-')}"
    assert parse_value(parameter, typed) == value
    key = word_as_key(Remedy(parameter, value), "here").removeprefix("Set ").removesuffix(" here.")
    assert tomllib.loads(key) == {parameter: value}


def test_flags_defaults_and_arguments_without_an_option():
    options = ["header", "coded", "plain", "overwrite", "sheet"]
    expected = {
        ("header", False): "Pass --no-header.",
        ("coded", False): "Pass --raw.",
        ("coded", True): "Pass --coded.",
        ("optimize", False): "Pass --plain.",
        ("refit", True): "Pass --overwrite.",
        ("sheet", None): "Leave out --sheet.",
        ("reloo", True): "In Python, pass reloo=True.",
    }
    assert {pair: word_as_option(Remedy(*pair), options) for pair in expected} == expected


def test_advice_for_each_table_names_its_own_option(run, fitted_models):
    write_ages("ages.csv")
    header, *rows = Path("wide.csv").read_text().splitlines()
    Path("wide.csv").write_text("\n".join([header, "Id" + ";Question" * 12, *rows]))
    line = "fit 'y ~ age + (1 | item) + (1 | person)' wide.csv --items i01:i12 -q"
    added = follow_advice(run, f"{line} --person-data ages.csv")
    assert added == ["--skip 2", "--person-data-missing -99"]
    model, _ = fitted_models[-1]
    assert model.lowered.frame.size == 12 * (len(rows) - 1)


def test_missing_code_of_a_covariate_in_a_long_table(run, fitted_models):
    long = pd.read_csv("long.csv")
    long["female"] = np.where(long.index < 12, -99, long.index // 12 % 2)
    long.assign(w=1 + long.index // 12 % 3).to_csv("long.csv", index=False)
    line = "fit 'y ~ female + (1 | item) + (1 | person)' long.csv -q --person-weights w"
    assert follow_advice(run, f"{line} --engine stanli") == ["--missing-values female=-99"]
    model, options = fitted_models[-1]
    assert model.lowered.frame.size == len(long) - 12 and options["engine"] == "stanli"
    assert model.lowered.person_weights.max() == pytest.approx(1.5, abs=0.01)


def test_fixed_width_responses_with_a_headerless_key_and_person_table(run, fitted_models):
    wide = pd.read_csv("wide.csv", sep=";", index_col="person")
    lines = [f"{person} {''.join('BA'[y] for y in row)}" for person, row in wide.iterrows()]
    Path("test.dat").write_text("\n".join(["&INST", "&END", *lines]))
    Path("key.txt").write_text("".join(f"{item},A\n" for item in wide))
    write_ages("ages.csv", header=False)
    result = run(
        "fit rasch.txt test.dat --widths 4,-1,12x1 --names person,i01:i12 --skip 1:2 "
        "--items i01:i12 --key key.txt --key-names item,key --person-data ages.csv "
        "--person-data-no-header --person-data-names person,age --person-data-missing age=-99"
    )
    assert result.exit_code == 0, result.stderr
    data = fitted_models[0][0].data
    np.testing.assert_array_equal(data["y"], wide.to_numpy().ravel())
    assert data["age"].isna().sum() == 12


def test_reading_options_without_their_table_are_refused(run):
    result = run("code rasch.txt wide.csv --items i01:i12 --item-data-skip 2")
    assert result.exit_code == 2 and "--item-data-skip applies to the file of" in result.stderr


def test_score_follows_the_coding_of_the_fit_and_scores_occasions(run):
    wide = pd.read_csv("wide.csv", sep=";")
    long = irt.compose(wide, "i01:i12", response="y", reverse=["i01", "i02"])
    with pytest.warns(irt.DataWarning):  # the reversed items run against the others
        fit = made_up_fit(irt.Model(simulated.RASCH, long))
    fit.save("fit.nc")

    def get_thetas(arguments):
        result = run(f"score fit.nc {arguments} --method wle")
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout))["theta"]

    np.testing.assert_allclose(get_thetas("wide.csv --raw"), irt.score(fit, method="wle")["theta"])
    expected = irt.score(fit, wide, "wle", coded=True)["theta"]
    np.testing.assert_allclose(get_thetas("wide.csv --coded"), expected)
    first = pd.read_csv("long.csv").head(24)
    pd.concat([first.assign(wave=1), first.assign(wave=2)]).to_csv("waves.csv", index=False)
    assert follow_advice(run, "score fit.nc waves.csv --coded") == ["--by wave"]
    assert len(get_thetas("waves.csv --coded --by wave")) == 4
    assert len(get_thetas("waves.csv --coded --pool-occasions")) == 2


def test_study_words_remedies_as_keys_that_work(run):
    write_ages("ages.csv")
    Path("ages.csv").write_text(Path("ages.csv").read_text().replace("age\n", "age\nId,Years\n"))
    study = """
    [models]
    aged = "y ~ age + (1 | item) + (1 | person)"
    [data.spring]
    file = "wide.csv"
    items = "i01:i12"
    """
    key = 'person_data = "ages.csv"'
    for _ in range(2):
        Path("study.toml").write_text(study + key)
        result = run("batch study.toml")
        key = re.search(r"Set (.*?) in \[data\.spring\]", result.stderr)[1]
    assert key == 'person_data = { file = "ages.csv", skip = [2], missing = [-99] }'
    Path("study.toml").write_text(study + key)
    with pytest.warns(irt.DataWarning):
        assert Study.read(Path("study.toml")).build()["aged@spring"].data["age"].min() == 20


def test_study_words_the_unit_of_comparison_as_its_key():
    error = irt.ResultError("Cause.", Remedy("by", "person"))
    word_for_study(error)
    assert str(error) == 'Cause. Set compare = "person" at the top of the study.'


def test_study_reads_and_joins_a_q_matrix_and_takes_an_engine(run):
    rows = (f"i{k:02},{int(k % 3 != 1)},{int(k % 3 != 0)}\n" for k in range(1, 13))
    Path("q.txt").write_text("".join(rows))
    Path("study.toml").write_text("""
    fit = { engine = "cmdstan" }
    data = { spring = "long.csv" }
    [models.two.keywords]
    response = "y"
    item_parameter_number = 2
    signed_slopes = true
    q_matrix = { file = "q.txt", names = ["item", "first", "second"] }
    """)
    model = Study.read(Path("study.toml")).build()["two@spring"]
    assert model.data.groupby("item")["first"].first().tolist() == [0, 1, 1] * 4
    result = run("batch study.toml")
    assert result.exit_code == 1 and "There is no CmdStan" in result.stderr
    assert "got 'fast'" in run("batch study.toml --engine fast").stderr
