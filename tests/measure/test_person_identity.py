"""Every function resolves persons alike, keeps them all, and keeps occasions apart."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import irtformula as irt
from irtformula.checks.grouping import observe_groups
from irtformula.data.identity import find_id_columns
from irtformula.measure import person_table
from irtformula.measure.abilities import theta_draws

pytestmark = pytest.mark.filterwarnings("ignore:.*no responses?:irtformula.DataWarning")

ITEMS = [f"q{k}" for k in range(1, 7)]
RASCH = "response ~ 0 + item + (1 | person)"
REGRESSION = RASCH + " + age"
BANK = irt.from_items(pd.DataFrame({"item": ITEMS, "a": 1.5, "b": np.linspace(-1, 1, 6)}))


def simulate_wide(seed=1, person_count=80):
    rng = np.random.default_rng(seed)
    age = rng.normal(size=person_count)
    logits = (age + rng.normal(0, 1.5, person_count))[:, None] - np.linspace(-1, 1, 6)
    wide = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape)), columns=ITEMS)
    return wide.assign(age=age, focal=rng.integers(0, 2, person_count))


WIDE = simulate_wide()
SHUFFLED = WIDE.sample(frac=1, random_state=1)


@pytest.fixture(scope="module")
def numbered_fit():
    return irt.Model(REGRESSION, irt.compose(WIDE, ITEMS)).maximize()


def get_groups(fit, group, person_data=None, responses=None):
    _, members, names = observe_groups(fit, group, responses, person_data, None)
    return np.array(names)[members].tolist()


@pytest.mark.parametrize(
    "table",
    [WIDE, SHUFFLED, WIDE.rename(index="p{}".format), WIDE.rename_axis("pupil").iloc[::-1]],
)
def test_score_and_compose_give_a_table_the_same_ids(table):
    expected = irt.compose(table, ITEMS)["person"].unique().tolist()
    assert irt.score(BANK, table[ITEMS]).index.tolist() == expected
    assert irt.plausible_values(BANK, table[ITEMS], n=1)["person"].tolist() == expected


def test_tables_without_ids_are_joined_by_row_number(numbered_fit):
    expected = WIDE["focal"].tolist()
    assert get_groups(numbered_fit, "focal", WIDE) == expected
    assert get_groups(numbered_fit, "focal", WIDE[["focal"]]) == expected
    assert get_groups(numbered_fit, WIDE["focal"]) == expected
    assert get_groups(numbered_fit, dict(enumerate(expected, 1))) == expected
    assert get_groups(numbered_fit, "focal", responses=WIDE) == expected
    assert get_groups(numbered_fit, "focal", WIDE, responses=WIDE[ITEMS]) == expected
    scores = irt.score(numbered_fit, WIDE[ITEMS], person_data=WIDE[["age"]])
    assert_frame_equal(scores, irt.score(numbered_fit))
    joined = irt.compose(WIDE[ITEMS], ITEMS, person_data=WIDE[["age", "focal"]])
    assert_frame_equal(joined, irt.compose(WIDE, ITEMS))


def test_a_filtered_table_is_recognised_after_saving(tmp_path):
    subset = WIDE.iloc[1:]
    irt.Model(RASCH, irt.compose(subset, ITEMS)).maximize().save(tmp_path / "fit.nc")
    fit = irt.load(tmp_path / "fit.nc")
    assert get_groups(fit, subset["focal"]) == subset["focal"].tolist()
    with pytest.raises(irt.DataError, match="80 rows and the wide table has 79"):
        get_groups(fit, "focal", WIDE)


@pytest.mark.parametrize(
    ("person_data", "cause"),
    [
        (SHUFFLED, "another row order"),
        (SHUFFLED.reset_index(drop=True), "another row order"),
        (SHUFFLED[["focal"]] + 1, "index differs"),
        (WIDE[:60], "60 rows"),
        (WIDE.assign(person=range(80)), "other ids"),
        (WIDE.assign(person=SHUFFLED.index + 1), "other ids"),
        (WIDE[["focal"]].add(1).assign(IDSTUD=range(500, 580)), "ids of its own"),
    ],
)
def test_a_join_that_has_two_readings_is_refused(numbered_fit, person_data, cause):
    with pytest.raises(irt.DataError, match=cause):
        get_groups(numbered_fit, "focal", person_data)


def test_real_ids_are_never_joined_to_an_index_of_positions():
    fit = irt.Model(RASCH, irt.compose(WIDE.assign(person=SHUFFLED.index + 1), ITEMS)).maximize()
    for group in (WIDE["focal"], SHUFFLED["focal"], WIDE["focal"][1:]):
        with pytest.raises(irt.DataError, match="cannot be joined by row number"):
            get_groups(fit, group)
    by_id = pd.Series(WIDE["focal"].to_numpy(), SHUFFLED.index + 1).sort_index()
    assert get_groups(fit, by_id) == WIDE["focal"].tolist()


@pytest.mark.parametrize("name", ["student_id", "IDSTUD", "Student Number", "name", "Kennung"])
def test_an_id_column_is_no_item(name):
    table = WIDE[ITEMS].assign(**{name: range(1, 81)})
    assert find_id_columns(table) == [name]
    assert_frame_equal(irt.item_statistics(table), irt.item_statistics(WIDE[ITEMS]))
    with pytest.warns(irt.DataWarning, match=f"If '{name}' holds the ids"):
        assert_frame_equal(irt.score(BANK, table), irt.score(BANK, WIDE[ITEMS]))


def test_an_item_may_have_the_name_of_an_id_but_not_its_values():
    assert len(irt.item_statistics(WIDE[ITEMS].rename(columns={"q1": "name"}))) == 6
    with pytest.raises(irt.DataError, match="'student' is among the items"):
        irt.compose(WIDE.assign(student=range(80)), [*ITEMS, "student"])
    for column in ({"student_id": np.arange(80) // 2}, {"grade": 2 + WIDE["focal"]}):
        with pytest.raises(irt.DataError, match="probably no items"):
            irt.item_statistics(WIDE[ITEMS].assign(**column))


def test_occasions_are_scored_apart_or_refused():
    waves = [
        simulate_wide(seed, 5)[ITEMS].assign(person=list("abcde"), wave=seed) for seed in (1, 2)
    ]
    wide = pd.concat(waves)
    long = irt.compose(wide, ITEMS, repeated_persons=True)
    disjoint = long[long["item"].isin(ITEMS[:3]) == (long["wave"] == 1)]
    for table in (wide, long, disjoint):
        with pytest.raises(irt.DataError) as caught:
            irt.score(BANK, table)
        assert (caught.value.remedies[0].parameter, caught.value.remedies[0].value) == (
            "by",
            "wave",
        )
    for table in (wide, long):
        actual = irt.score(BANK, table, by="wave")
        for number, wave in enumerate(waves, 1):
            expected = irt.score(BANK, wave.drop(columns="wave"))
            assert_frame_equal(actual.xs(number, level="wave"), expected, atol=2e-3)
    assert list(irt.plausible_values(BANK, long, by="wave")) == ["person", "wave", "draw", "theta"]
    assert irt.score(BANK, long, pool_occasions=True)["responses"].tolist() == [12] * 5
    with pytest.raises(irt.DataError, match="more than once"):
        irt.item_fit(BANK, long)


def test_copied_rows_are_refused_and_real_repeats_are_fitted():
    long = irt.compose(WIDE[ITEMS], ITEMS)
    for copy in (long, long[:60], long[::-1]):
        with pytest.raises(irt.DataError, match="exact duplicate"):
            irt.Model(RASCH, pd.concat([long, copy]))
    unnamed = pd.concat([long, long]).rename(columns={"person": "pupil"})
    with pytest.raises(irt.DataError, match="exact duplicate"):
        irt.Model("response ~ 0 + item + (1 | pupil)", unnamed)
    retest = pd.concat([long, irt.compose(simulate_wide(2)[ITEMS], ITEMS)])
    with pytest.warns(irt.DataWarning, match="one ability for all of them"):
        fit = irt.Model(RASCH, retest).maximize()
    assert (irt.score(irt.item_bank(fit), retest)["responses"] == 12).all()
    with pytest.raises(irt.DataError, match="exact duplicate"):
        irt.Model(RASCH, pd.concat([retest, retest]))


def test_the_repeats_of_a_tutoring_log_are_no_copies(shared):
    log = pd.read_csv(shared / "data/assistments09.csv.gz")
    formula = "correct ~ 1 + (1 | item) + (1 | person)"
    assert irt.Model(formula, log).lowered.frame.size == len(log)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_persons_without_responses_keep_their_rows(is_sampled, tmp_path):
    wide = WIDE.astype(float).assign(person=[f"p{k}" for k in range(80, 0, -1)])
    wide.loc[[0, 7, 79], ITEMS], wide.loc[[7, 9], "age"] = np.nan, np.nan
    with pytest.warns(irt.DataWarning, match="dropped for missing values"):
        model = irt.Model(REGRESSION, irt.compose(wide, ITEMS))
    fit = model.fit(chains=2, draws=400, seed=1, progress=False) if is_sampled else model.maximize()
    fit.save(tmp_path / "fit.nc")
    fit, ids = irt.load(tmp_path / "fit.nc"), wide["person"].tolist()
    table = irt.persons(fit)
    assert table.index.tolist() == irt.person_fit(fit, replicates=40).index.tolist() == ids
    assert np.flatnonzero(table["theta"].isna()).tolist() == [7, 9]
    with pytest.warns(irt.DataWarning, match="lack of 'age'"):
        assert_frame_equal(irt.score(fit, wide).drop(columns="responses"), table, atol=2e-3)
    assert_frame_equal(irt.score(fit).drop(columns="responses"), table)
    values = irt.plausible_values(fit, n=200, seed=1).groupby("person", sort=False)["theta"]
    assert_allclose(values.mean(), table["theta"], atol=0.3)
    assert np.isfinite(irt.reliability(fit)["reliability"]).all()
    assert "p80" not in str(irt.item_bank(fit).lowered.memory)


def test_a_selection_or_an_edit_gives_no_stale_rows():
    wide = WIDE.astype(float)
    wide.loc[3, ITEMS] = np.nan
    long = irt.compose(wide, ITEMS)
    assert irt.score(BANK, long).loc[4, "responses"] == 0
    assert 4 not in irt.score(BANK, long[long["focal"] == 0]).index
    edited = irt.Model(REGRESSION, long.assign(age=long["age"] + 10)).maximize()
    assert np.isnan(irt.persons(edited).loc[4, "theta"])
    assert_allclose(irt.score(BANK, wide[ITEMS][3:4]).iloc[0, :2], [0, 1])


def test_equal_patterns_get_equal_scores_that_agree_with_the_draws(rasch_fit):
    table, draws = irt.persons(rasch_fit), theta_draws(rasch_fit)[..., 0]
    totals = rasch_fit.data.groupby("person", sort=False)["y"].sum()
    assert table["theta"].groupby(totals).agg(np.ptp).max() < 1e-8
    assert_allclose(table[["theta", "theta_sd"]].T, [draws.mean(0), draws.std(0)], atol=0.06)


def test_pooled_draws_replace_a_slow_integral(two_trait_fit, monkeypatch):
    expected = irt.persons(two_trait_fit)
    monkeypatch.setattr(person_table, "_MAX_ROW_NODE_COUNT", 0)
    actual = irt.persons(two_trait_fit)
    patterns = two_trait_fit.data.groupby("person", sort=False)["y"].agg(tuple)
    assert patterns.duplicated().any()
    for table in (actual, expected):
        assert table.groupby(patterns).agg(np.ptp).max(axis=None) < 1e-6
    means_and_sds = [x for x in actual if not x.endswith(("lower", "upper"))]
    assert_allclose(actual[means_and_sds], expected[means_and_sds], atol=0.1)


@pytest.mark.parametrize(
    ("responses", "options", "cause"),
    [
        (None, {"person_data": WIDE}, "none was given"),
        (None, {"item": "task"}, "none was given"),
        (None, {"coded": True}, "none was given"),
        (WIDE, {"person_data": WIDE[["focal"]]}, "no covariate that the model uses"),
        (WIDE, {"person_data": WIDE[["age"]] + 1}, "'age' differs"),
        (WIDE, {"coded": "raw"}, "coded must be"),
    ],
)
def test_no_argument_is_ignored(numbered_fit, responses, options, cause):
    for function in (irt.score, irt.plausible_values):
        with pytest.raises(irt.DataError, match=cause):
            function(numbered_fit, responses, **options)
