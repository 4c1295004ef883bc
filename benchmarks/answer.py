"""Time to answer: CPU seconds of a fresh process, from import to the item table, with compiling."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from benchmarks.cases import Case, case_names, load_case
from benchmarks.posterior import cpu_seconds
from benchmarks.run_brms import Brms
from irtformula.runner import build, toolchain
from irtformula.runner.cache import cache_directory

ROOT = Path(__file__).resolve().parents[1]
PYMC_CASES = ("spm_2pl", "spm_3pl", "rse_graded", "wordbank_2pl")
MIRT_ITEM_TYPES = {
    "rse_graded": "graded",
    "spm_2pl": "2PL",
    "spm_3pl": "3PL",
    "verbagg_2pl": "2PL",
    "wordbank_1pl": "Rasch",
    "wordbank_2pl": "2PL",
}
"""The cases that `mirt()` fits with the same response function and no covariates."""

_IRTFORMULA_SCRIPT = """
import json, sys
import irtformula as irt, pandas as pd
case = json.load(open("case.json"))
priors = [irt.prior(each.pop("prior"), **each) for each in case["priors"]]
model = irt.Model(case["formula"], pd.read_csv("data.csv"), case["family"], case["link"], priors)
fit = model.fit(seed=1, engine=sys.argv[1], progress=False)
print(irt.items(fit))
sys.exit(not fit.converged)
"""
_PYMC_SCRIPT = """
import sys
import nutpie, pandas as pd, pymc as pm
from benchmarks.pymc_models import BUILDERS
responses = pd.read_csv("data.csv").pivot(index="person", columns="item", values="y")
with pm.Model() as model:
    BUILDERS[sys.argv[1]](responses.to_numpy(int))
trace = nutpie.sample(nutpie.compile_pymc_model(model), chains=4, seed=1, progress_bar=False)
print(trace.posterior.mean(["chain", "draw"]))
"""
_MIRT_SCRIPT = """
library(mirt)
long <- read.csv("data.csv")
wide <- tapply(long$y, long[c("person", "item")], identity)
fit <- mirt(wide, 1, itemtype = commandArgs(TRUE)[1], SE = TRUE, verbose = FALSE)
print(coef(fit, IRTpars = TRUE, printSE = TRUE))
"""


def time_process(command: list[str], directory: Path, **variables: str) -> float:
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment = os.environ | threads | {"PYTHONPATH": str(ROOT)} | variables
    start = cpu_seconds()
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr[-2000:]}")
    return cpu_seconds() - start


def time_stanli(case: Case, directory: Path, brms: Brms) -> float:
    return time_process([sys.executable, "-c", _IRTFORMULA_SCRIPT, "stanli"], directory)


def time_cmdstan(case: Case, directory: Path, brms: Brms) -> float:
    """CmdStan is installed and prepared, but has never compiled the program."""
    build.prepare()
    cache = directory / "cache"
    cache.mkdir()
    (cache / "runtimes").symlink_to(cache_directory() / "runtimes")
    seconds = time_process(
        [sys.executable, "-c", _IRTFORMULA_SCRIPT, "cmdstan"],
        directory,
        IRTFORMULA_CACHE=str(cache),
        CMDSTAN=str(toolchain.require().cmdstan),
    )
    # The other benchmarks exclude compiling, and can reuse these programs.
    shutil.copytree(cache / "programs", cache_directory() / "programs", dirs_exist_ok=True)
    return seconds


def time_brms(case: Case, directory: Path, brms: Brms) -> float:
    return brms.estimate_time_to_answer(case)


def time_pymc(case: Case, directory: Path, brms: Brms) -> float:
    if case.name not in PYMC_CASES:
        return math.nan
    flags = f"base_compiledir={directory / 'pytensor'}"
    return time_process(
        [sys.executable, "-c", _PYMC_SCRIPT, case.name], directory, PYTENSOR_FLAGS=flags
    )


def time_mirt(case: Case, directory: Path, brms: Brms) -> float:
    if case.name not in MIRT_ITEM_TYPES:
        return math.nan
    (directory / "mirt.R").write_text(_MIRT_SCRIPT)
    return time_process([brms.rscript, "mirt.R", MIRT_ITEM_TYPES[case.name]], directory)


PROGRAMS: dict[str, Callable[[Case, Path, Brms], float]] = {
    "stanli": time_stanli,
    "cmdstan": time_cmdstan,
    "brms": time_brms,
    "pymc": time_pymc,
    "mirt": time_mirt,
}


def measure_case(case: Case, programs: list[str], brms: Brms) -> dict[str, float]:
    priors = [{"class_" if k == "class" else k: v for k, v in x.items()} for x in case.priors]
    model = {"formula": case.formula, "family": case.family, "link": case.link, "priors": priors}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "case.json").write_text(json.dumps(model))
        case.data.to_csv(directory / "data.csv", index=False)
        return {program: PROGRAMS[program](case, directory, brms) for program in programs}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answer", description=__doc__)
    peers = list(PROGRAMS)[1:]
    parser.add_argument("--cases", nargs="+", choices=case_names(), default=case_names())
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--brms-prefix", type=Path, help="a conda environment with the R peers")
    options = parser.parse_args()
    brms, programs, rows = Brms(options.brms_prefix), ["stanli", *options.peers], []
    print(f"| Case | {' | '.join(programs)} |\n|---|{'--:|' * len(programs)}")
    for name in options.cases:
        rows.append(measure_case(load_case(name), programs, brms))
        cells = ("" if math.isnan(x) else f"{x:.1f}" for x in rows[-1].values())
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    ratios = ([x[peer] / x["stanli"] for x in rows if not math.isnan(x[peer])] for peer in programs)
    cells = (f"{geometric_mean(each):.2f}" if each else "" for each in ratios)
    print(f"| Ratio to stanli, geometric mean | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
