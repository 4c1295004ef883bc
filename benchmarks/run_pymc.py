"""Timing the PyMC models under nutpie."""

from typing import Any

import nutpie
import pandas as pd
import pymc as pm
from threadpoolctl import threadpool_limits

from benchmarks.cases import Case
from benchmarks.posterior import PEER_CHAINS, Run, cpu_seconds, divergent_share, summarize
from benchmarks.pymc_models import BUILDERS


def time_pymc(case: Case, seeds: range, iterations: int | None) -> dict[str, list[Run]]:
    """Runs under each of nutpie's metrics; none if the case has no PyMC model."""
    if case.name not in BUILDERS:
        return {}
    matrix = case.data.pivot(index="person", columns="item", values="y")
    if matrix.isna().any(axis=None):
        raise ValueError(f"The PyMC models need complete data, which {case.name} does not have.")
    with pm.Model() as model:
        parameters = BUILDERS[case.name](matrix.to_numpy(int))
        stored = {
            pattern: pm.Deterministic(f"reported_{number}", value).name
            for number, (pattern, value) in enumerate(parameters.items())
        }
    compiled = nutpie.compile_pymc_model(model)
    settings = {} if iterations is None else {"tune": iterations, "draws": iterations}

    def run(seed: int, metric: str) -> Run:
        start = cpu_seconds()
        trace = nutpie.sample(
            compiled,
            chains=PEER_CHAINS,
            seed=seed,
            adaptation="low_rank" if metric == "low-rank" else "diag",
            save_warmup=False,
            progress_bar=False,
            **settings,
        )
        seconds = cpu_seconds() - start
        draws = _named_draws(trace.posterior, stored, matrix)
        return Run(summarize(draws), divergent_share(trace), seconds)

    # Idle BLAS threads would be charged to PyMC.
    with threadpool_limits(1):
        nutpie.sample(compiled, chains=1, tune=20, draws=5, progress_bar=False)  # imports
        return {
            metric: [run(seed, metric) for seed in seeds] for metric in ("diagonal", "low-rank")
        }


def _named_draws(posterior: Any, stored: dict[str, str], matrix: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for pattern, name in stored.items():
        values = posterior[name].to_numpy()
        if values.ndim == 2:
            columns[pattern] = values.ravel()
            continue
        labels = matrix.columns if "{item}" in pattern else matrix.index
        for position, label in enumerate(labels):
            columns[pattern.format(item=label, person=label)] = values[..., position].ravel()
    numbers = [posterior.indexes["chain"], posterior.indexes["draw"]]
    index = pd.MultiIndex.from_product(numbers, names=["chain", "draw"])
    return pd.DataFrame(columns, index=index).reset_index()
