"""New responses get the coding of the fit exactly once, or are refused. Data are simulated."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import irtformula as irt
from irtformula.errors import Remedy

ITEMS = [f"q{k}" for k in range(1, 7)]
REVERSED = ["q2", "q4", "q5"]
RATING = "response | thres(gr = item) ~ 1 + (1 | person)"
RASCH = "response ~ 0 + item + (1 | person)"
KEY = list("ABCDAB")


def simulate_ratings(seed, person_count=150, mean=0.0):
    """Return the raw ratings from 1 to 4, and the same with `REVERSED` reversed."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(mean, 2, (person_count, 1)) + rng.logistic(size=(person_count, 6))
    coded = pd.DataFrame(1 + np.searchsorted([-2, 0, 2], latent), columns=ITEMS)
    coded.insert(0, "person", [f"s{seed}-{k}" for k in range(person_count)])
    return coded.assign(**{name: 5 - coded[name] for name in REVERSED}), coded


def simulate_choices(seed, key=KEY, options="ABCD"):
    """Return the chosen options, and their scores."""
    rng = np.random.default_rng(seed)
    is_right = rng.normal(0, 2, (150, 1)) > rng.logistic(size=(150, 6))
    wrong = [rng.choice([x for x in options if x != right], 150) for right in key]
    raw = pd.DataFrame(np.where(is_right, key, np.transpose(wrong)), columns=ITEMS)
    ids = [f"s{seed}-{k}" for k in range(150)]
    return raw.assign(person=ids), pd.DataFrame(1 * is_right, columns=ITEMS).assign(person=ids)


def melt(wide):
    return wide.melt("person", var_name="item", value_name="response")


def fit_ratings(long):
    return irt.Model(RATING, long, "cumulative").maximize()


@pytest.fixture(scope="module")
def rating_fit():
    long = irt.compose(simulate_ratings(1)[0], ITEMS, reverse=REVERSED, missing_codes=9)
    return fit_ratings(long)


@pytest.fixture(scope="module")
def uncoded_fit():
    """The same fit, from responses that were reversed by hand."""
    return fit_ratings(melt(simulate_ratings(1)[1]))


@pytest.fixture(scope="module")
def keyed_fit():
    long = irt.compose(simulate_choices(1)[0], ITEMS, key=KEY, blanks="wrong", missing_codes="*")
    return irt.Model(RASCH, long).maximize()


def assert_same_scores(actual, expected):
    assert_frame_equal(actual, expected, atol=2e-3)


@pytest.mark.parametrize("mean", [0, -3])
def test_every_layout_of_a_new_cohort_gives_the_same_scores(rating_fit, uncoded_fit, mean):
    raw, coded = simulate_ratings(2, mean=mean)
    expected = irt.score(uncoded_fit, coded)
    composed = irt.compose(raw, ITEMS, reverse=REVERSED, categories=range(1, 5))
    for table in (
        raw,
        coded,
        melt(raw),
        melt(coded),
        composed,
        irt.compose(raw, ITEMS),
        irt.compose(coded, ITEMS),
        composed.merge(raw[["person"]]),
        pd.read_csv(io.StringIO(composed.to_csv(index=False))),
    ):
        assert_same_scores(irt.score(rating_fit, table), expected)


def test_saved_fits_and_banks_keep_the_coding(rating_fit, tmp_path):
    raw, coded = simulate_ratings(2)
    expected = irt.score(rating_fit, coded, coded=True)
    for source in (rating_fit, irt.item_bank(rating_fit)):
        source.save(tmp_path / "fit.nc")
        loaded = irt.load(tmp_path / "fit.nc")
        assert_same_scores(irt.score(loaded, raw), expected)
        assert_same_scores(irt.score(loaded, raw[:1], coded=False), expected[:1])


def test_few_new_persons_are_refused_until_their_coding_is_stated(rating_fit):
    raw, coded = (table[:3] for table in simulate_ratings(2))
    for table in (raw, coded, melt(raw)):
        with pytest.raises(irt.DataError, match="valid both before and after") as caught:
            irt.score(rating_fit, table)
        assert [(x.parameter, x.value) for x in caught.value.remedies] == [
            ("coded", False),
            ("coded", True),
        ]
    expected = irt.score(rating_fit, coded, coded=True)
    assert_frame_equal(irt.score(rating_fit, raw, coded=False), expected)
    assert_frame_equal(irt.score(rating_fit, irt.attach_coding(coded, rating_fit.data)), expected)


def test_the_fitted_persons_are_recognised_in_either_coding(rating_fit):
    for table in simulate_ratings(1):
        assert_same_scores(irt.score(rating_fit, table[:5]), irt.score(rating_fit)[:5])
    assert_same_scores(irt.score(rating_fit, rating_fit.data[:6]), irt.score(rating_fit)[:1])


def test_a_fully_reversed_scale_is_never_guessed():
    fit = fit_ratings(irt.compose(simulate_ratings(1)[1], ITEMS, reverse=ITEMS))
    with pytest.raises(irt.DataError, match="valid both"):
        irt.score(fit, simulate_ratings(2, mean=2)[1])


def test_a_composed_table_is_never_coded_twice_or_differently(rating_fit):
    raw = simulate_ratings(2)[0]
    with pytest.raises(irt.DataError, match="coded twice"):
        irt.score(rating_fit, irt.compose(raw, ITEMS, reverse=REVERSED), coded=False)
    with pytest.raises(irt.DataError, match="'q5' were composed with another"):
        irt.score(rating_fit, irt.compose(raw, ITEMS, reverse=REVERSED[:2]))
    with pytest.raises(irt.DataError, match="another key, reversal or range"):
        irt.score(rating_fit, irt.compose(raw, ITEMS, reverse=REVERSED, categories=range(1, 6)))


def test_missing_codes_apply_to_raw_and_to_coded_responses(rating_fit):
    raw, coded = simulate_ratings(2)
    expected = irt.score(rating_fit, coded.assign(q2=np.nan), coded=True)
    for table in (raw, coded):
        assert_same_scores(irt.score(rating_fit, table.assign(q2=9)), expected)


def test_other_functions_apply_the_coding(rating_fit):
    raw, coded = simulate_ratings(2)
    for compute in (
        lambda table: irt.plausible_values(rating_fit, table, seed=1),
        lambda table: irt.item_fit(rating_fit, table, replicates=40),
        lambda table: rating_fit.log_lik("person", melt(table)),
    ):
        assert compute(raw).equals(compute(coded))


def test_a_reversal_that_the_fit_lacks_is_refused_until_it_is_attached(uncoded_fit, rating_fit):
    raw, new = simulate_ratings(1)[0], simulate_ratings(2)[0]
    for fit, table in (
        (uncoded_fit, raw[:8]),
        (uncoded_fit, new),
        (irt.item_bank(uncoded_fit), new),
    ):
        with pytest.raises(irt.DataError, match="run opposite"):
            irt.score(fit, table)
    with pytest.raises(irt.DataError, match="stores no coding"):
        irt.score(uncoded_fit, new, coded=False)
    parts = [
        irt.compose(raw, x, reverse=sorted({*x} & {*REVERSED}), keep=[])
        for x in (ITEMS[:3], ITEMS[3:])
    ]
    attached = fit_ratings(irt.attach_coding(pd.concat(parts), *parts))
    assert_same_scores(irt.score(attached, new), irt.score(rating_fit, new))
    with pytest.raises(irt.DataError, match="code the items 'q2' differently"):
        irt.attach_coding(parts[0], parts[0], irt.compose(raw, ITEMS[:3]))


def test_a_key_and_the_rule_for_blanks_apply_to_one_new_person(keyed_fit):
    answers = pd.DataFrame([["a", "B", None, "*", "C", "B"]], columns=ITEMS)
    scores = pd.DataFrame([[1, 1, 0, None, 0, 1]], columns=ITEMS)
    assert_frame_equal(irt.score(keyed_fit, answers), irt.score(keyed_fit, scores))
    assert irt.score(keyed_fit, answers)["responses"].tolist() == [5]
    with pytest.raises(irt.DataError, match="'Q_1'"):
        irt.score(keyed_fit, answers.rename(columns={"q1": "Q_1"}))
    with pytest.raises(irt.DataError, match="other rules"):
        irt.score(
            keyed_fit,
            irt.compose(
                answers.iloc[[0, 0]].reset_index(drop=True), ITEMS, key=KEY, missing_codes="*"
            ),
        )


@pytest.mark.parametrize("options", [(1, 2, 3, 4), (0, 1, 2, 3), (0, 1)])
def test_numeric_options_are_told_from_scores(options):
    key = [options[k % len(options)] for k in range(6)]
    long = irt.compose(simulate_choices(1, key, options)[0], ITEMS, key=key)
    fit, (raw, scores) = irt.Model(RASCH, long).maximize(), simulate_choices(2, key, options)
    expected = irt.score(fit, scores, coded=True)
    assert_frame_equal(irt.score(fit, raw), expected)
    assert_frame_equal(irt.score(fit, scores), expected)
    with pytest.raises(irt.DataError, match="without its answer key"):
        irt.score(irt.item_bank(fit), raw)


def test_a_bank_holds_the_key_only_on_request(keyed_fit, tmp_path):
    raw, scores = simulate_choices(2)
    expected = irt.score(keyed_fit, raw)
    for include_key in (True, False):
        irt.item_bank(keyed_fit, include_key=include_key).save(tmp_path / "bank.nc")
        bank = irt.load(tmp_path / "bank.nc")
        assert ("'q4': ['D']" in str(bank.lowered.memory)) == include_key
        assert_same_scores(irt.score(bank, scores), expected)
        assert_same_scores(irt.score(bank, irt.compose(raw, ITEMS, key=KEY)), expected)
    with pytest.raises(irt.DataError, match="without its answer key"):
        irt.score(bank, raw)
    assert_same_scores(irt.score(irt.item_bank(keyed_fit, include_key=True), raw), expected)


def test_text_scales_and_items_not_reached_follow_the_order_of_the_fit():
    scale = ["no, never", "rarely", "often", "yes, always"]
    options = {
        "reverse": REVERSED,
        "categories": scale,
        "blanks": "wrong",
        "not_reached": "missing",
    }
    raw, new = (simulate_ratings(seed)[0].replace(dict(enumerate(scale, 1))) for seed in (1, 2))
    fit = fit_ratings(irt.compose(raw, ITEMS, **options))
    new.loc[0, ["q2", "q5", "q6"]] = None
    expected = irt.score(fit, irt.compose(new, ITEMS, **options))
    assert expected["responses"].iloc[0] == 4
    assert_frame_equal(irt.score(fit, new[new.columns[::-1]]), expected)
    assert_same_scores(irt.score(fit, melt(new[new.columns[::-1]])), expected)


def test_blanks_equal_the_empty_omitted_code():
    table = pd.DataFrame({"i1": [1, None, 9], "i2": [None, 0, 1]})
    actual = irt.compose(table, "i1:i2", blanks="wrong", omitted_codes=9, omitted="wrong")
    assert actual["response"].tolist() == [1, 0, 0, 0, 0, 1]
    with pytest.raises(irt.DataError, match="Empty cells cannot count as wrong"):
        irt.compose(table, "i1:i2", blanks="wrong", missing_codes=["", 9])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([0, 1, -9], {"missing_codes": "[-9]"}, ("missing_codes", [-9])),
        ([0, 1, -9], {"missing_codes": ["8, -9"]}, ("missing_codes", [8, -9])),
        ([0, 1, "-"], {"missing_codes": 9}, ("missing_codes", [9, "-"])),
        (["no, thanks", "yes", "yes"], {"reverse": "i1"}, ("categories", ["no, thanks", "yes"])),
        ([0, 1, 1], {"omitted": "wrong"}, ("blanks", "wrong")),
    ],
)
def test_remedies_hold_the_observed_values(cells, options, expected):
    with pytest.raises(irt.DataError) as caught:
        irt.compose(pd.DataFrame({"i1": cells}), ["i1"], **options)
    remedy = caught.value.remedies[0]
    assert isinstance(remedy, Remedy) and (remedy.parameter, remedy.value) == expected


def test_a_declared_order_of_numbers_reaches_the_model():
    coded = simulate_ratings(1)[1]
    forward, backward = (
        irt.persons(fit_ratings(irt.compose(coded, ITEMS, categories=x)))["theta"]
        for x in ([1, 2, 3, 4], [4, 3, 2, 1])
    )
    assert_allclose(backward, -forward, atol=2e-3)


def test_real_answers_are_scored_as_their_published_scores(shared):
    raw, key, scored = (irt.read(shared / f"data/spm_ls{x}.csv") for x in ("_raw", "_key", ""))
    fit = irt.Model(RASCH, irt.compose(raw[:300], "i1:i12", key=key)).maximize()
    assert_frame_equal(irt.score(fit, raw[300:]), irt.score(fit, scored[300:]))
