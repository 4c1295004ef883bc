import json
import os
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import shapes
import simulated
import xarray as xr
from faults import full_disk, made_up_fit, posix_only, same_draws

import irtformula as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtformula.DataWarning")

AWKWARD = [
    "Q 1",
    "Q1",
    "Q[1,2]",
    "a/b",
    "=1+1",
    "",
    " ",
    "naïve 日本",
    'say "x"\n',
    "NA",
    "\0",
    "007",
]


def assert_survives(fit, path):
    fit.save(path)
    loaded = irt.load(path)
    assert same_draws(loaded, fit)
    assert loaded.log_lik().identical(fit.log_lik())
    assert loaded.predict(kind="response", seed=1).identical(fit.predict(kind="response", seed=1))
    pd.testing.assert_frame_equal(loaded.priors, fit.priors)
    assert (loaded.explain(), repr(loaded)) == (fit.explain(), repr(fit))
    return loaded


def test_a_sampled_fit_comes_back_whole(two_pl_fit, tmp_path):
    loaded = assert_survives(two_pl_fit, tmp_path / "new folder" / "fit.nc")
    assert loaded.stan_code == two_pl_fit.stan_code
    np.testing.assert_equal(loaded.stan_data, two_pl_fit.stan_data)
    np.testing.assert_equal(dict(loaded.record.stats), dict(two_pl_fit.record.stats))
    assert loaded.record.settings == two_pl_fit.record.settings
    pd.testing.assert_frame_equal(loaded.data, two_pl_fit.data)


@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_every_shape_of_model_comes_back(name, tmp_path):
    assert_survives(made_up_fit(shapes.model(name, share=0.9)), tmp_path / "fit.nc")


@pytest.mark.parametrize(
    "labels",
    [
        AWKWARD,
        pd.Categorical(AWKWARD, categories=["unused", *AWKWARD[::-1]]),
        pd.Categorical(range(12), categories=range(12, -1, -1), ordered=True),
        np.arange(12, dtype=np.uint64) + np.uint64(2**63),
        pd.array([None, *range(2**60, 2**60 + 11)], dtype="Int64"),
        np.arange(12, dtype=np.float32) / 10,
        pd.date_range("2020-01-01", periods=12),
        [1, "one", 2.5, *"abcdefghi"],
    ],
    ids=["text", "categorical", "ordered", "unsigned", "long", "single", "dates", "mixed"],
)
def test_labels_keep_their_spelling_and_order(labels, tmp_path):
    data = simulated.binary(persons=5)
    data["item"] = pd.Series(labels).take(np.tile(np.arange(12), 5)).set_axis(data.index)
    data = data.rename(columns={"age": "age/years", "y": "score 1"})
    formula = "`score 1` ~ scale(`age/years`) + (1 | item) + (1 | person)"
    fit = made_up_fit(irt.Model(formula, data))
    loaded = assert_survives(fit, tmp_path / "fit.nc")
    assert loaded.predict(data).identical(fit.predict(data))


@pytest.mark.parametrize(
    ("codes", "categories"),
    [
        (["wrong", "right"], np.array(["wrong", "right"])),
        ([False, True], None),
        ([1, 2], range(1, 3)),
        (pd.Categorical([5, 3], categories=[5, 3]), None),
    ],
)
def test_the_response_keeps_its_codes(codes, categories, tmp_path):
    data = simulated.binary(persons=5)
    data["y"] = pd.Series(codes).take(data["y"]).set_axis(data.index)
    fit = made_up_fit(irt.Model(simulated.RASCH, data, categories=categories))
    loaded = assert_survives(fit, tmp_path / "fit.nc")
    assert loaded.ir.categories == tuple(codes)
    pd.testing.assert_series_equal(loaded.data["y"], data["y"])


def test_xarray_opens_the_file(rasch_fit, tmp_path):
    rasch_fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        names = json.loads(tree["model/description"].to_numpy().tobytes())["names"]["r_item"]
        values = tree["posterior/r_item"].to_numpy().reshape(4000, -1)
        assert tree["sample_stats/diverging"].dtype == bool
    np.testing.assert_array_equal(values, rasch_fit.draws()[names])


def test_a_new_process_needs_no_cmdstan(graded_fit, tmp_path):
    graded_fit.save(tmp_path / "fit.nc")
    script = (
        "import irtformula as irt; fit = irt.load('fit.nc'); repr(fit); "
        "print(float(fit.predict().mean()), float(fit.log_lik('person', draws=5).mean()))"
    )
    nowhere = {"CMDSTAN": str(tmp_path / "none"), "IRTFORMULA_CACHE": str(tmp_path / "cache")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere
    )
    expected = [graded_fit.predict().mean(), graded_fit.log_lik("person", draws=5).mean()]
    np.testing.assert_allclose(list(map(float, output.split())), expected, rtol=1e-12)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


@posix_only
def test_a_full_disk_leaves_the_earlier_file(rasch_fit, two_pl_fit, tmp_path):
    path = tmp_path / "fit.nc"
    rasch_fit.save(path)
    with full_disk(2_000_000), pytest.raises(irt.StorageError, match="Free some space"):
        two_pl_fit.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert same_draws(irt.load(path), rasch_fit)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(share, rasch_fit, tmp_path):
    path = tmp_path / "fit.nc"
    rasch_fit.save(path)
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(irt.StorageError, match="cut short"):
        irt.load(path)


def test_a_changed_draw_is_noticed(rasch_fit, tmp_path):
    path = tmp_path / "fit.nc"
    rasch_fit.save(path)
    content = bytearray(path.read_bytes())
    content[content.index(rasch_fit.draws()["r_person[p100,Intercept]"][7].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(irt.StorageError, match="damaged"):
        irt.load(path)


def test_other_files_are_refused_by_name(rasch_fit, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(irt.StorageError, match="There is no file"):
        irt.load(path)
    rasch_fit.idata.to_netcdf(str(path), engine="h5netcdf")
    with pytest.raises(irt.StorageError, match="not a fit saved by irtformula"):
        irt.load(path)
    rasch_fit.save(path)
    with pytest.raises(irt.StorageError, match=r"Did you mean .*fit\.nc"):
        irt.load(tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(irt.StorageError, match="Upgrade irtformula"):
        irt.load(path)
