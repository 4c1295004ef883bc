"""Installing and timing brms, with its cmdstanr backend and stock compiler flags."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.cases import Case
from benchmarks.posterior import PEER_CHAINS, Run, cpu_seconds, summarize
from irtformula.runner import conda, toolchain
from irtformula.runner.cache import cache_directory
from irtformula.runner.processes import Workspace

_PACKAGES = ("r-brms", "r-cmdstanr", "r-jsonlite", "r-mirt", f"cmdstan={toolchain.CMDSTAN_VERSION}")
_DEFAULT_ITERATIONS = 1000
_GRADIENT_SECONDS = 3
_TREE_DEPTH = 6


class Brms:
    def __init__(self, prefix: Path | None = None) -> None:
        """Use the conda environment at `prefix`, or else install one into the cache."""
        self._home = cache_directory() / "benchmarks"
        if prefix is None:
            prefix = self._home / "brms"
            conda.install_packages("R and brms", _PACKAGES, prefix)
        self._toolchain = toolchain.in_conda_prefix(prefix.resolve())
        self.rscript = self._toolchain.locate("Rscript")

    def time_fits(self, case: Case, seeds: range, iterations: int | None) -> list[Run]:
        """Time whole calls of `brm`."""
        iterations = iterations or _DEFAULT_ITERATIONS
        with Workspace() as workspace:
            result = self._call(
                workspace,
                case,
                self._home / "brms-programs",
                task="fit",
                seeds=[*seeds],
                iterations=iterations,
            )
            runs = []
            for run in result["runs"]:
                draws = pd.read_csv(workspace.folder / run["draws"])
                summary = summarize(draws.rename(columns={".chain": "chain", ".iteration": "draw"}))
                runs.append(Run(summary, run["divergent"], run["seconds"]))
        return runs

    def speed_from_gradient(self, case: Case) -> float:
        """The recorded ESS per gradient, times the gradients per CPU second measured now."""
        if case.cost is None:
            return math.nan
        _, gradient_seconds = self._time_program(case, self._home / "brms-programs")
        return case.cost["min_ess_bulk"] / case.cost["gradients"] / gradient_seconds

    def estimate_time_to_answer(self, case: Case) -> float:
        """A new compile, plus the recorded gradients of four chains at the speed measured now."""
        assert case.cost is not None
        with Workspace() as programs:
            compile_seconds, gradient_seconds = self._time_program(case, programs.folder)
            # The throughput benchmark excludes compiling, and can reuse the program.
            shutil.copytree(programs.folder, self._home / "brms-programs", dirs_exist_ok=True)
        return compile_seconds + gradient_seconds * case.cost["gradients"] * 4 / case.cost["chains"]

    def _time_program(self, case: Case, programs: Path) -> tuple[float, float]:
        """Return the CPU seconds until brms has its executable, and those of one gradient."""
        with Workspace() as workspace:
            start = cpu_seconds()
            executable = self._call(workspace, case, programs, task="compile")["executable"]
            compile_seconds = cpu_seconds() - start

            def time_draws(draws: int) -> float:
                # Tiny steps make every trajectory run to its full length.
                arguments = (
                    f"sample num_warmup=0 num_samples={draws} adapt engaged=0 algorithm=hmc "
                    f"engine=nuts max_depth={_TREE_DEPTH} stepsize=1e-6 init=1 random seed=1 "
                    "data file=stan_data.json"
                )
                start = cpu_seconds()
                if (outcome := workspace.run([executable, *arguments.split()])).status:
                    raise RuntimeError(f"brms's program failed:\n{outcome.output[-2000:]}")
                return cpu_seconds() - start

            trial_seconds = time_draws(4)
            extra_draws = math.ceil(4 * _GRADIENT_SECONDS / trial_seconds)
            seconds = time_draws(4 + extra_draws) - trial_seconds
        return compile_seconds, seconds / (extra_draws * (2**_TREE_DEPTH - 1))

    def _call(
        self, workspace: Workspace, case: Case, programs: Path, **task: Any
    ) -> dict[str, Any]:
        programs.mkdir(parents=True, exist_ok=True)
        model = {key: getattr(case, key) for key in ("formula", "family", "link", "priors")}
        job = model | task | {"programs": str(programs), "chains": PEER_CHAINS}
        (workspace.folder / "job.json").write_text(json.dumps(job))
        rescaled = {name: case.data[name] * by for name, by in case.rescaled_for_brms.items()}
        case.data.assign(**rescaled).to_csv(workspace.folder / "data.csv", index=False)
        outcome = workspace.run(
            [self.rscript, Path(__file__).resolve().with_suffix(".R")],
            environment=self._toolchain.environment() | {"CMDSTAN": str(self._toolchain.cmdstan)},
        )
        if outcome.status:
            raise RuntimeError(f"brms failed on {case.name}:\n{outcome.output[-2000:]}")
        return json.loads((workspace.folder / "result.json").read_text(encoding="utf-8"))
