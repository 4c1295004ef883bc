"""The `Backend` contract, on both engines."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from irtformula import SamplingError
from irtformula.runner.backend import NutsSettings, RunOptions

SHORT = NutsSettings(seed=1, inits=[2.0], warmup=150, draws=50)
THREE = replace(SHORT, inits=[2.0] * 3, draws=300)


@pytest.fixture
def run(load_tiny, engine):
    def run(settings, data=None, **options):
        return load_tiny(engine, **data or {}).sample(settings, RunOptions(**options))

    return run


def assert_same(first, second):
    assert_equal(asdict(first), asdict(second))


def test_draws_have_stans_shapes_and_the_known_posterior(run, tiny_data):
    samples = run(replace(SHORT, draws=2000))
    chain = samples[0]
    assert_allclose(chain.variables["location"].mean(0), tiny_data["centre"], atol=0.15)
    assert_allclose(chain.variables["location"].std(0), 1, atol=0.1)
    assert chain.variables["scale"].shape == (2000,)
    assert_array_equal(chain.variables["counts_seen"][0], tiny_data["counts"])
    assert (chain.variables["ceiling_seen"] == np.inf).all()
    assert {name: values.dtype.kind for name, values in chain.stats.items()} == {
        **dict.fromkeys(["lp", "acceptance_rate", "step_size", "energy"], "f"),
        **{"tree_depth": "i", "n_steps": "i", "diverging": "b"},
    }
    assert np.ptp(chain.stats["step_size"]) < 1e-12


def test_variables_are_selected_and_the_probe_keeps_the_parameters(run):
    whole, part = run(SHORT), run(SHORT, variables={"scale"})
    assert_equal(part.variables, {"scale": whole.variables["scale"]})
    assert_array_equal(part.probe.variables["location"][0, 0], whole.variables["location"][0, 0])


def test_draws_depend_on_seed_and_chain_but_not_on_cores_or_progress(run):
    serial, counts = run(THREE, cores=1), []
    assert_same(serial, run(THREE, cores=3, advance=counts.append))
    assert sum(counts) == 3 * 450 and len(counts) > 30
    last = [*serial.stats["lp"][:, -1], *run(replace(THREE, seed=2)).stats["lp"][:, -1]]
    assert len(set(last)) == 6


def test_draws_do_not_depend_on_memory_alignment(run, tmp_path, monkeypatch):
    # Longer paths shift CmdStan's later allocations.
    data = {"N": 3001, "padding": np.linspace(-1, 1, 3001)}
    results = set()
    for length in range(1, 100, 16):
        directory = tmp_path / ("x" * length)
        directory.mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(directory))
        results.add(run(SHORT, data).variables["scale"].tobytes())
    assert len(results) == 1


def test_threads_share_nothing_and_leave_nothing(run, scratch, capsys):
    before, runs = (os.getcwd(), dict(os.environ)), [replace(SHORT, seed=x) for x in (1, 2, 3)]
    with ThreadPoolExecutor(3) as pool:
        for settings, threaded in zip(runs, pool.map(run, runs), strict=True):
            assert_same(threaded, run(settings, advance=lambda count: None))
    assert (os.getcwd(), dict(os.environ)) == before
    assert not any(scratch.iterdir())
    assert capsys.readouterr() == ("", "")


def test_a_comma_in_the_temporary_directory_is_harmless(run, tmp_path, monkeypatch):
    expected, directory = run(SHORT), tmp_path / "Smith, Zoë"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    assert_same(run(SHORT, checkpoint=directory), expected)


@pytest.mark.parametrize("metric", [np.arange(1, 8) / 3, np.eye(7) + 1 / 3], ids=["diag", "dense"])
def test_each_chain_keeps_its_own_step_size_without_warm_up(run, metric):
    fixed = replace(THREE, warmup=0, inv_metric=metric, step_sizes=[0.4, 0.05, 0.4])
    stats = run(fixed).stats
    assert_allclose(stats["step_size"], np.repeat([[0.4], [0.05], [0.4]], 300, axis=1))
    first, second, third = stats["n_steps"].mean(axis=1)
    assert second > 4 * max(first, third)


def test_an_adapted_metric_lasts_for_the_whole_run(run):
    # The scale's posterior is narrow, so a unit metric would need long trajectories.
    data = {"N": 1, "padding": [1000.0]}
    steps = run(replace(SHORT, warmup=500, draws=400, inits=[{"scale": 1e-3}]), data).stats[
        "n_steps"
    ]
    assert steps[0, 300:].mean() == pytest.approx(steps[0, :100].mean(), rel=0.3)


@pytest.mark.parametrize(
    ("inits", "scale"), [({"scale": 7.0, "spare": np.empty(0)}, 7.0), (0.0, 1.0)]
)
def test_a_chain_starts_at_its_inits(run, inits, scale):
    still = replace(SHORT, warmup=0, draws=1, step_sizes=[1e-9], max_treedepth=1, inits=[inits])
    assert_allclose(run(still).variables["scale"], [[scale]], rtol=1e-6)


def test_log_density_is_exact_and_skips_rejected_points(load_tiny, engine, tiny_data):
    points = np.random.default_rng(1).normal(size=(6, 7))
    rejected = [0, 3, 5]
    points[rejected, 0] = 20
    residuals, log_scale = points[:, :6] - tiny_data["centre"].ravel("F"), points[:, 6]
    values = -0.5 * (residuals**2).sum(1) - np.exp(log_scale) + log_scale
    gradients = np.column_stack([-residuals, 1 - np.exp(log_scale)])
    values[rejected], gradients[rejected] = -np.inf, np.nan
    actual = load_tiny(engine, ceiling=10.0).compute_log_density(points)
    assert_allclose(actual[0], values, rtol=1e-13)
    assert_allclose(actual[1], gradients, rtol=1e-13)


def test_constrain_inverts_unconstrain_even_at_a_rejected_point(load_tiny):
    backend, point = load_tiny("stanli", ceiling=-9.0), np.linspace(-1, 2, 7)
    values = backend.constrain(point)
    assert values["scale"] == pytest.approx(np.exp(2))
    assert_allclose(backend.unconstrain(values), point, atol=1e-14)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"ceiling": -np.inf}, {}, r"(?s)no starting point.*`inits`"),
        ({"N": 2}, {}, r"(?s)data.*padding"),
        ({}, {"inv_metric": np.ones(3), "warmup": 0}, "inverse metric"),
        ({}, {"inits": [{"scale": -1.0}]}, r"(?s)`inits`.*-1"),
    ],
)
def test_failures_name_their_cause(run, scratch, data, settings, message):
    with pytest.raises(SamplingError, match=message) as raised:
        run(replace(SHORT, **settings), data)
    assert str(raised.value).count("\n") <= 1
    assert not any(scratch.iterdir())


def test_a_failed_chain_stops_the_others(run):
    with pytest.raises(SamplingError, match="`inits`"):
        run(replace(SHORT, warmup=10**9, inits=[2.0, {"scale": -1.0}]), cores=2)


def test_a_checkpoint_repeats_only_missing_and_damaged_parts(run, tmp_path):
    directory = tmp_path / "my chains"
    expected = run(THREE, checkpoint=directory)
    intact, damaged, missing = sorted(directory.iterdir())
    modified = intact.stat().st_mtime_ns
    damaged.write_bytes(damaged.read_bytes()[:500])
    missing.unlink()
    assert_same(run(THREE, checkpoint=directory), expected)
    assert intact.stat().st_mtime_ns == modified and missing.exists()


def test_a_checkpoint_is_not_reused_after_any_change(run, tmp_path):
    for changes in ({}, {"seed": 2}, {"inits": [{"scale": 1.0}]}, {"inits": [{"scale": 2.0}]}):
        run(replace(SHORT, **changes), checkpoint=tmp_path)
    run(SHORT, {"ceiling": 99.0}, checkpoint=tmp_path)
    run(SHORT, variables=["scale"], checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 6
