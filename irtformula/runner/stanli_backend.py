"""The embedded engine: stanli interprets the Stan program in this process.

All chains advance together in segments of draws. stanli runs a segment's chains in threads and
stops them on Ctrl-C, and each finished segment is a checkpoint. After warm-up a chain's state is
its position alone, so a segment resumes exactly where the previous one ended.
"""

import functools
import io
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from irtformula.errors import Remedy, SamplingError
from irtformula.runner.backend import (
    DEFAULT_RADIUS,
    Backend,
    InitialValues,
    NutsSettings,
    RunOptions,
)
from irtformula.runner.failures import diagnose_stan_output
from irtformula.runner.progress import IterationCounter
from irtformula.runner.samples import Samples, load_samples, rename_statistics, save_samples
from irtformula.runner.stan_files import to_json
from irtformula.runner.stanli_threads import create_model, stanli

_SEGMENT_DRAWS = 125
_PROGRESS_INTERVAL = 5
_INV_METRIC = "inv_metric"
_AFTER_PARAMETERS = re.compile(r"^(transformed parameters|model|generated quantities) \{", re.M)
_compiler_lock = threading.Lock()


class StanliBackend(Backend):
    engine = "stanli"

    def get_version(self) -> str:
        return stanli.__version__

    @functools.cached_property
    def _model(self) -> stanli.Model:
        return _load_model(self.code, self._data_json)

    def compute_log_density(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = self._model
        values, gradients = np.full(len(points), -np.inf), np.full(points.shape, np.nan)
        for index, point in enumerate(points):
            try:
                values[index], gradients[index] = model.log_prob_grad(point)
            except RuntimeError:
                continue
        return values, gradients

    def unconstrain(self, values: Mapping[str, Any]) -> np.ndarray:
        """Return the unconstrained point of one draw. Other variables in `values` are skipped."""
        parameters = {name: values.get(name, ()) for name in self.parameters}
        model = self._model
        try:
            return model.unconstrain(to_json(parameters).decode())
        except ValueError as error:
            raise SamplingError(
                "Stan cannot start from the given values. Check that `inits` have the right "
                f"shapes and respect the parameters' bounds.\nStan says: {error}"
            ) from None

    def _sample_parts(
        self, settings: NutsSettings, options: RunOptions
    ) -> Iterator[tuple[tuple[slice, slice], Samples]]:
        run_digest = self._compute_run_digest(settings, options) if options.checkpoint else ""
        previous = None
        for start in range(0, settings.draws, _SEGMENT_DRAWS):
            stop = min(start + _SEGMENT_DRAWS, settings.draws)
            path = options.checkpoint and options.checkpoint / f"{run_digest}-{start}.npz"
            if segment := path and load_samples(path):
                iteration_count = (stop - start) * settings.thin + settings.warmup * (start == 0)
                options.report_iterations(iteration_count * settings.chain_count)
            else:
                segment = self._sample_segment(settings, options, start, stop, previous)
                if path:
                    save_samples(segment, path)
            previous = segment
            stats = {name: x for name, x in segment.stats.items() if name != _INV_METRIC}
            yield np.s_[:, start:stop], Samples(segment.variables, stats)

    def _sample_segment(
        self,
        settings: NutsSettings,
        options: RunOptions,
        start: int,
        stop: int,
        previous: Samples | None,
    ) -> Samples:
        """Return the draws `start:stop`, with any adapted inverse metric."""
        chains, size = range(settings.chain_count), self._model.n_unconstrained
        seed = int(np.random.SeedSequence([settings.seed, start]).generate_state(1)[0])
        inv_metric = np.ones(size) if settings.inv_metric is None else settings.inv_metric
        inv_metrics = np.array([inv_metric] * settings.chain_count)
        if previous is None:
            warmup, step_sizes = (
                settings.warmup,
                np.array(settings.step_sizes or [1.0 for _ in chains]),
            )
            rng = np.random.default_rng(seed)
            points = [self._find_initial_point(inits, rng) for inits in settings.inits]
        else:
            warmup, step_sizes = 0, previous.stats["step_size"][:, -1]
            last = Samples(previous.variables, {})[:, -1]
            points = [self.unconstrain(last[chain].variables) for chain in chains]
            inv_metrics = previous.stats.get(_INV_METRIC, inv_metrics)
        # stanli takes one step size. Scaling a chain's inverse metric by c squared gives the same
        # trajectories as scaling its step size by c.
        factors = step_sizes / step_sizes[0]
        scaled_metrics = (inv_metrics.T * np.square(factors)).T
        iteration_count = warmup + (stop - start) * settings.thin
        with _track_progress(options, iteration_count * settings.chain_count) as refresh:
            fit = _call_sampler(
                self._model,
                chains=settings.chain_count,
                parallel_chains=min(options.cores, settings.chain_count),
                seed=seed,
                inits=np.array(points),
                warmup=warmup,
                adapt_engaged=warmup > 0,
                delta=settings.adapt_delta,
                samples=(stop - start) * settings.thin,
                thin=settings.thin,
                max_depth=settings.max_treedepth,
                metric="dense_e" if inv_metric.ndim == 2 else "diag_e",
                inv_metric=scaled_metrics,
                step_size=float(step_sizes[0]),
                refresh=refresh,
            )
        columns = np.moveaxis(fit.sampler_stats, -1, 0)
        stats = rename_statistics(dict(zip(stanli.SAMPLER_COLUMNS, columns, strict=True)))
        stats["step_size"] *= factors[:, None]
        if settings.inv_metric is None:
            stats[_INV_METRIC] = np.array(fit.inv_metric) / np.square(factors)[:, None]
        names = [x for x in fit.variables if options.variables is None or x in options.variables]
        return Samples({name: fit.draws(name) for name in names}, stats)

    def _find_initial_point(self, inits: InitialValues, rng: np.random.Generator) -> np.ndarray:
        """Like Stan, try random values for whatever `inits` leaves unspecified."""
        given = inits if isinstance(inits, Mapping) else {}
        if given and all(name in given for name, size in self.parameters.items() if size):
            return self.unconstrain(given)
        radius = DEFAULT_RADIUS if isinstance(inits, Mapping) else inits
        for attempt in range(100 if radius else 1):
            point = rng.uniform(-radius, radius, self._model.n_unconstrained)
            # Under a covariate with large values, a probit rounds to 0 or 1 except near the origin.
            point *= 0.8 ** max(0, attempt - 50)
            if given:
                point = self.unconstrain(self.constrain(point) | dict(given))
            value, gradient = self.compute_log_density(point[None])
            if np.isfinite(value).all() and np.isfinite(gradient).all():
                return point
        raise diagnose_stan_output("Initialization failed.")

    def constrain(self, point: np.ndarray) -> dict[str, np.ndarray]:
        """Return the parameters at an unconstrained `point`, even one that the model rejects."""
        # stanli has no such call, but a transition with a negligible step size returns its start.
        fit = self._parameters_only.sample(
            chains=1,
            inits=point,
            warmup=0,
            adapt_engaged=False,
            samples=1,
            step_size=1e-300,
            max_depth=1,
            refresh=0,
        )
        return {name: fit.draws(name)[0, 0] for name in fit.variables}

    @functools.cached_property
    def _parameters_only(self) -> stanli.Model:
        return _load_model(_AFTER_PARAMETERS.split(self.code)[0], self._data_json)


@functools.lru_cache(maxsize=32)
def _translate_program(code: str) -> str:
    with _compiler_lock:
        return stanli.stan_to_mir(code, fast_math=True)


def _load_model(code: str, data_json: bytes) -> stanli.Model:
    try:
        mir = _translate_program(code)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return create_model(mir=mir, data=data_json.decode(), fast_math=True)
    except RuntimeError as error:
        raise SamplingError(
            f"stanli cannot load the Stan program with its data: {str(error).strip()[:400]}",
            Remedy("optimize", False, "together with the engine cmdstan, which then runs alone"),
        ) from None


def _call_sampler(model: stanli.Model, **arguments: Any) -> stanli.Fit:
    try:
        return model.sample(**arguments)
    except (RuntimeError, ValueError) as error:
        raise diagnose_stan_output(str(error)) from None


class _ProgressStream(io.TextIOBase):
    """Reads stanli's progress lines, and forwards the output of every other thread."""

    def __init__(self, read_line: Callable[[str], None]) -> None:
        self._read_line, self._stdout = read_line, sys.stdout

    def write(self, text: str) -> int:
        if threading.current_thread() is not threading.main_thread():
            return self._stdout.write(text)
        self._read_line(text)
        return len(text)


@contextmanager
def _track_progress(options: RunOptions, total: int) -> Iterator[int]:
    """Report `total` iterations during the block, and yield stanli's `refresh` argument."""
    counter = IterationCounter(options.report_iterations)
    # stanli reports progress only by printing, and standard output is shared by all threads.
    if options.advance and threading.current_thread() is threading.main_thread():
        with redirect_stdout(_ProgressStream(counter.read_line)):
            yield _PROGRESS_INTERVAL
    else:
        yield 0
    options.report_iterations(total - counter.total)
