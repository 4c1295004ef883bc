"""Runs the chains in `job.json` with cmdstanpy, and saves each as soon as it finishes."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from cmdstanpy import CmdStanModel

from irtformula.runner.samples import Samples, rename_statistics, save_samples


def run_job(job: dict[str, Any]) -> None:
    model = CmdStanModel(exe_file=job["executable"])

    def run_chain(path: str, arguments: dict[str, Any]) -> None:
        fit = model.sample(chains=1, show_console=True, **arguments)
        names = [x for x in fit.metadata.stan_vars if x in (job["variables"] or [x])]
        variables = {name: fit.stan_variable(name)[None] for name in names}
        stats = rename_statistics({name: x.T for name, x in fit.method_variables().items()})
        save_samples(Samples(variables, stats), Path(path))
        shutil.rmtree(arguments["output_dir"])

    pool = ThreadPoolExecutor(job["parallel_chains"])
    for future in as_completed(pool.submit(run_chain, *chain) for chain in job["chains"].items()):
        if error := future.exception():
            print(f"{type(error).__name__}: {str(error).partition('Command and output')[0]}")
            # A normal exit would wait for the other chains, which the parent process ends.
            os._exit(1)


if __name__ == "__main__":
    run_job(json.loads(Path("job.json").read_text()))
