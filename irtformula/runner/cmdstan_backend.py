"""The compiled engine: CmdStan, through cmdstanpy.

`CmdStanModel.sample` leaves Stan running when Python alone is signalled. It therefore runs in a
worker process, `cmdstan_worker`, whose process group ends with this process.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from irtformula.runner import toolchain
from irtformula.runner.backend import Backend, NutsSettings, RunOptions
from irtformula.runner.build import build
from irtformula.runner.failures import diagnose_stan_process, make_disk_error
from irtformula.runner.processes import Outcome, Workspace
from irtformula.runner.progress import IterationCounter
from irtformula.runner.samples import Samples, load_samples
from irtformula.runner.stan_files import to_json

_SIGNIFICANT_FIGURES = 10
_PROGRESS_REPORTS = 100
_MEMORY_PER_DATA_BYTE = 30
# Without these, glibc hands large temporaries back to the kernel after every gradient.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class CmdStanBackend(Backend):
    engine = "cmdstan"

    def get_version(self) -> str:
        return ".".join(map(str, toolchain.require().version))

    @cached_property
    def executable(self) -> Path:
        return build(self.code, progress=False)

    def compute_log_density(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # cmdstanpy's log_prob takes one constrained point, so this calls the executable.
        values, gradients = np.full(len(points), -np.inf), np.full(points.shape, np.nan)
        with self._open_workspace() as workspace:
            for index, point in enumerate(points):
                (workspace.folder / "point.json").write_bytes(to_json({"params_r": point}))
                command = [
                    *(str(self.executable), "log_prob", "unconstrained_params=point.json"),
                    *("data", "file=data.json", "output", "file=density.csv", "sig_figs=17"),
                ]
                outcome = _run_process(workspace, command)
                if "Error during log_prob calculation" in outcome.output:
                    continue
                if outcome.status:
                    raise diagnose_stan_process(outcome)
                row = (workspace.folder / "density.csv").read_text().splitlines()[-1]
                values[index], *gradients[index] = map(float, row.split(","))
        return values, gradients

    def _sample_parts(
        self, settings: NutsSettings, options: RunOptions
    ) -> Iterator[tuple[tuple[slice, slice], Samples]]:
        run_digest = self._compute_run_digest(settings, options)
        iteration_count = settings.warmup + settings.draws * settings.thin
        with self._open_workspace() as workspace:
            directory = (options.checkpoint or workspace.folder).absolute()
            paths = [directory / f"{run_digest}-{x}.npz" for x in range(settings.chain_count)]
            pending = [chain for chain, path in enumerate(paths) if not load_samples(path)]
            options.report_iterations(iteration_count * (len(paths) - len(pending)))
            memory_limit = psutil.virtual_memory().available // (
                _MEMORY_PER_DATA_BYTE * len(self._data_json)
            )
            job = {
                "executable": str(self.executable),
                "parallel_chains": max(1, min(options.cores, memory_limit)),
                "variables": None if options.variables is None else list(options.variables),
                "chains": {
                    str(paths[chain]): _write_chain_inputs(settings, chain, workspace.folder)
                    for chain in pending
                },
            }
            if pending:
                (workspace.folder / "job.json").write_text(json.dumps(job))
                command = [sys.executable, "-m", "irtformula.runner.cmdstan_worker"]
                counter = IterationCounter(options.report_iterations)
                outcome = _run_process(workspace, command, counter.read_line)
                if outcome.status:
                    raise diagnose_stan_process(outcome)
            for chain, path in enumerate(paths):
                if not (samples := load_samples(path)):
                    raise OSError(f"{path.name} is damaged")
                yield np.s_[chain : chain + 1, :], samples

    @contextmanager
    def _open_workspace(self) -> Iterator[Workspace]:
        """Yield a temporary directory that holds the data."""
        try:
            with Workspace(toolchain.get_temporary_root()) as workspace:
                (workspace.folder / "data.json").write_bytes(self._data_json)
                yield workspace
        except OSError as error:
            raise make_disk_error(error) from error


def _write_chain_inputs(settings: NutsSettings, chain: int, directory: Path) -> dict[str, Any]:
    """Return the arguments of `CmdStanModel.sample`, with arrays as files in `directory`."""

    def write_json(stem: str, values: Mapping[str, Any]) -> str:
        path = directory / f"{stem}-{chain}.json"
        path.write_bytes(to_json(values))
        return str(path)

    inits, iteration_count = settings.inits[chain], settings.draws * settings.thin
    arguments = {
        "data": str(directory / "data.json"),
        "output_dir": str(directory / f"chain-{chain}"),
        "seed": settings.seed,
        "chain_ids": [chain + 1],
        "inits": write_json("inits", inits) if isinstance(inits, Mapping) else inits,
        "iter_warmup": settings.warmup,
        "iter_sampling": iteration_count,
        "thin": settings.thin,
        "max_treedepth": settings.max_treedepth,
        "adapt_engaged": settings.warmup > 0,
        "adapt_delta": settings.adapt_delta if settings.warmup else None,
        "step_size": settings.step_sizes and settings.step_sizes[chain],
        "sig_figs": _SIGNIFICANT_FIGURES,
        "refresh": max(1, (settings.warmup + iteration_count) // _PROGRESS_REPORTS),
    }
    if settings.inv_metric is not None:
        arguments["inv_metric"] = write_json("metric", {"inv_metric": settings.inv_metric})
        arguments["metric"] = "dense_e" if settings.inv_metric.ndim == 2 else "diag_e"
    return arguments


def _run_process(
    workspace: Workspace, command: Sequence[str], read_line: Callable[[str], None] | None = None
) -> Outcome:
    # Windows finds Stan's shared libraries through the toolchain's PATH.
    found = toolchain.require()
    environment = found.environment() if sys.platform == "win32" else dict(os.environ)
    environment |= {
        "CMDSTAN": str(found.cmdstan),
        "TMPDIR": str(workspace.folder),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUNBUFFERED": "1",
    }
    return workspace.run(command, environment=_ALLOCATOR | environment, on_line=read_line)
