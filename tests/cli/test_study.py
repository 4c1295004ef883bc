from pathlib import Path

import pandas as pd
import pytest
import simulated
from faults import same_draws, short_chains

import irtformula as irt
from irtformula.cli.study import Study

STUDY = """
[fit]
seed = 1
chains = 2
draws = 40
cores = 1

[data]
long = "../long.csv"
wide = { file = "../wide.csv", items = "i01:i12" }

[models]
rasch = "../rasch.txt"
"""


@pytest.fixture
def study(run):
    Path("plans").mkdir()
    Path("plans/study.toml").write_text(STUDY)
    return Path("plans/study.toml")


@short_chains
def test_a_study_crosses_models_with_data_and_resumes(run, study):
    assert run(f"batch {study}").exit_code == 3
    folder = Path("plans/study-results")
    assert same_draws(*(irt.load(folder / f"rasch@{name}.nc") for name in ("long", "wide")))

    study.write_text(STUDY + 'aged = "y ~ age + (1 | person)"')
    result = run(f"batch {study} --quiet")
    assert result.exit_code == 2 and "Error in aged@wide: " in result.stderr
    status = pd.read_csv(folder / "status.csv", index_col="name")
    assert status["reused"].to_dict() == {
        "rasch@long": True,
        "aged@long": False,
        "rasch@wide": True,
        "aged@wide": False,
    }


@short_chains
@pytest.mark.filterwarnings("ignore:Pareto k")
def test_the_models_of_each_data_set_are_compared(run, study):
    tight = f'{{ formula = "{simulated.RASCH}", priors = "prior(student_t(99, 0, 0.02), sd)" }}'
    study.write_text(STUDY.replace('long = "../long.csv"', "") + f"tight = {tight}")
    result = run(f"batch {study} --out results --quiet")
    table = pd.read_csv("results/comparison.csv", index_col=["data", "model"])
    assert (
        table.index.tolist() == [("wide", "rasch"), ("wide", "tight")] and "tight" in result.stdout
    )
    expected = irt.loo(irt.load("results/rasch@wide.nc")).elpd
    assert table["elpd"].iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["status.csv", "comparison.csv"])
def test_a_table_that_no_batch_wrote_is_kept(name, run, study):
    Path(name).write_text("mine")
    result = run(f"batch {study} --out .")
    assert result.exit_code == 2 and "--overwrite" in result.stderr
    assert Path(name).read_text() == "mine"


def test_a_data_file_is_kept_even_with_overwrite(run, study):
    Path("long.csv").rename("comparison.csv")
    study.write_text(STUDY.replace("long.csv", "comparison.csv"))
    result = run(f"batch {study} --out . --overwrite")
    assert result.exit_code == 2 and "would replace the input comparison.csv" in result.stderr


def test_a_study_runs_on_a_dask_scheduler(run, study):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
        result = run(f"batch {study} --out results --scheduler {cluster.scheduler_address}")
        assert cluster.workers[0].state.executed_count == 2
    assert result.exit_code == 3 and len(list(Path("results").glob("*.nc"))) == 2


def test_the_study_in_the_manual_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    (tmp_path / "study.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert list(Study.read(tmp_path / "study.toml").models) == ["rasch", "age", "twopl"]


def test_keywords_priors_and_columns_reach_the_models(run, study):
    pd.read_csv("wide.csv", sep=";").rename(columns={"person": "id"}).to_csv(
        "plans/w.csv", index=False
    )
    study.write_text("""
    [data.spring]
    file = "w.csv"
    items = ["i01:i03", "i07"]
    person = "id"
    key = [1, 1, 0, 0]
    categories = [0, 1, 2]

    [models.two]
    keywords = { item_parameter_number = 2 }
    priors = ["prior(normal(0, 7), nlpar = logalpha)"]
    """)
    model = Study.read(study).build()["two@spring"]
    assert model.formula == irt.build_formula(item_parameter_number=2, person="id")
    assert "normal(0, 7)" in set(model.priors["prior"])
    assert "1,200 responses" in repr(model) and model.lowered.model.person == "id"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed = 1", "seed = ", "not valid TOML"),
        ("seed = 1", "sead = 1", "Did you mean 'seed'"),
        ("seed = 1", "seed = 'one'", "seed is a whole number"),
        ("[models]", "[model]", "Did you mean 'models'"),
        ('rasch = "../rasch.txt"', "", "no models"),
        ('"../rasch.txt"', "{ family = 'bernoulli' }", "either a formula or keywords"),
        ('"../rasch.txt"', "3", "formula must be text"),
        ('"../rasch.txt"', "{ keywords = { items = 2 } }", "items"),
        ('file = "../wide.csv", ', "", "names no file"),
        ("items =", "itmes =", "Did you mean 'items'"),
    ],
)
def test_a_faulty_study_is_refused_before_anything_is_written(old, new, message, run, study):
    study.write_text(STUDY.replace(old, new))
    result = run(f"batch {study}")
    assert result.exit_code == 2 and message in result.stderr
    assert list(study.parent.iterdir()) == [study]
