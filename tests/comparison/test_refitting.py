from dataclasses import replace

import numpy as np
import pytest
import simulated

import irtformula as irt
from irtformula.checks.units import Units

QUICK = {"chains": 2, "draws": 500, "progress": False, "cores": 1}

pytestmark = [
    pytest.mark.extended,
    pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning"),
]


def test_folds_of_persons_agree_with_loo_and_resume(rasch_fit, tmp_path):
    result = irt.kfold(rasch_fit, 4, "person", directory=tmp_path, **QUICK)
    smoothed = irt.loo(rasch_fit, "person")
    table = irt.compare({"kfold": result, "loo": smoothed})
    assert abs(table["elpd_diff"].min()) < 3 * table["dse"].max() < 10
    assert result.n_folds == 4 and result.elpd_i.dims == ("person",)
    assert irt.load(tmp_path / "fold 1.nc").lowered.frame.size == 2700
    assert irt.kfold(rasch_fit, 4, "person", directory=tmp_path, **QUICK).elpd == result.elpd


def test_new_items_are_harder_to_predict_than_new_responses(rasch_fit):
    by_response, by_item = (irt.kfold(rasch_fit, 4, by, **QUICK) for by in ("response", "item"))
    smoothed = irt.loo(rasch_fit)
    assert by_item.elpd < by_response.elpd < smoothed.elpd
    assert np.corrcoef(by_response.elpd_i, smoothed.elpd_i)[0, 1] > 0.9
    assert by_item.elpd_i["item"].to_numpy().tolist() == [f"i{k:02}" for k in range(1, 13)]


@pytest.mark.parametrize("by", ["response", "person", "item"])
def test_folds_ignore_the_order_of_rows(rasch_fit, by):
    def folds(data):
        units = Units(irt.Fit(irt.Model(simulated.RASCH, data).lowered, rasch_fit.values), by)
        return data.assign(fold=units.folds(4, np.random.default_rng(0))[units.of_row])

    data = folds(simulated.binary())
    assert folds(data.sample(frac=1, random_state=0)).sort_index().equals(data)
    assert data["fold"].value_counts().tolist() == [900] * 4
    assert set(data.groupby("person")["fold"].nunique()) == {1 if by == "person" else 4}


def test_persons_within_schools_are_held_out_as_loo_lists_them():
    data = simulated.binary(persons=20)
    data["school"] = np.where(data["sex"] == "m", "north", "south")
    fit = irt.from_parameters(irt.Model("y ~ (1 | item) + (1 | school/person)", data), seed=1)
    units, expected = Units(fit, "person"), fit.log_lik("person")[0, 0]
    assert units.index.tolist() == expected["person"].to_numpy().tolist()
    odd = np.arange(20) % 2 == 1
    np.testing.assert_allclose(units.log_density(fit.values, 1, odd), expected[odd], atol=0.005)


@pytest.mark.parametrize("by", ["response", "person"])
def test_a_refit_replaces_just_the_unreliable_estimate(rasch_fit, by):
    sound = irt.loo(rasch_fit, by)
    is_spoilt = np.arange(sound.n_data_points) == 40
    spoilt = replace(
        sound,
        pareto_k=sound.pareto_k.where(~is_spoilt, 2.0),
        elpd_i=sound.elpd_i.where(~is_spoilt, 0.0),
        warning=True,
    )
    mended = irt.reloo(rasch_fit, spoilt, progress=False, cores=1)
    assert (mended.elpd_i != sound.elpd_i).to_numpy().tolist() == is_spoilt.tolist()
    assert mended.elpd == pytest.approx(sound.elpd, abs=0.05)
    assert not mended.warning and irt.pareto_table(mended).empty
    with pytest.raises(irt.ResultError, match="Pass most=1"):
        irt.reloo(rasch_fit, spoilt, most=0)


def test_held_out_items_with_thresholds_of_their_own_are_warned_of(graded_fit):
    with pytest.warns(irt.DataWarning, match="Only held-out items inform 'b_Intercept"):
        result = irt.kfold(graded_fit, 2, "item", **QUICK)
    assert result.elpd < irt.loo(graded_fit).elpd


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 13, "by": "item"}, "from 2 to 12"), ({"k": 1}, "from 2"), ({"by": "sex"}, "by is")],
)
def test_wrong_folds_are_explained(rasch_fit, options, message):
    with pytest.raises(irt.ResultError, match=message):
        irt.kfold(rasch_fit, **options)
