"""Time irtformula on stanli and its peers on the same models, and print a Markdown table."""

import argparse
import math
import platform
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.cases import DEFAULT_FOLDER, SUBSAMPLE, Case, case_names, disagreements, load_case
from benchmarks.other_cases import OTHER_NAMES
from benchmarks.posterior import Run, median_speed
from benchmarks.run_brms import Brms
from benchmarks.run_irtformula import time_irtformula
from irtformula import Error
from irtformula.runner.flags import vector_instructions

PEERS = {"cmdstan": "CmdStan engine", "brms": "brms", "pymc": "PyMC"}
_BRMS_METHODS = {
    "run": "brms: whole calls of `brm` with 2 chains, through cmdstanr.",
    "gradient": "brms: not fitted here. Its recorded ESS per gradient is multiplied by the "
    "gradients per CPU second of its program, timed in this run.",
}


@dataclass
class Row:
    case: str
    runs: list[Run]
    verdict: str
    peer_speeds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def ratio(self, peer: str) -> float:
        return median_speed(self.runs) / self.peer_speeds[peer] if self.runs else math.nan

    def cells(self) -> list[str]:
        ours = [math.nan] * 3
        if self.runs:
            seconds = median(run.seconds for run in self.runs)
            ess = median(run.smallest_ess for run in self.runs)
            ours = [seconds, ess, median_speed(self.runs)]
        peers = [x for peer, speed in self.peer_speeds.items() for x in (speed, self.ratio(peer))]
        return [self.case, *map(_number, ours + peers), self.verdict, "; ".join(self.notes)]


def measure(case: Case, options: argparse.Namespace, brms: Brms | None) -> Row:
    seeds, brms_runs = range(1, options.seeds + 1), []
    # The further models have no recorded fit, so brms always runs, and is their reference.
    if brms and (options.brms == "run" or case.name in OTHER_NAMES):
        brms_runs = brms.time_fits(case, range(1, options.brms_seeds + 1), options.iterations)
        if case.name in OTHER_NAMES:
            case = replace(case, reference=brms_runs[0].summary)
    try:
        runs = time_irtformula(case, seeds, options.iterations, "stanli")
        row = Row(case.name, runs, _verdict(case, runs))
    except Error as error:
        row = Row(case.name, [], "failed: " + str(error).partition("\n")[0])

    if "cmdstan" in options.peers:
        runs = time_irtformula(case, seeds, options.iterations, "cmdstan")
        row.peer_speeds["cmdstan"] = median_speed(runs)
        row.notes.append(f"CmdStan: {_effort(runs)}, agrees: {_verdict(case, runs)}")

    if brms_runs:
        row.peer_speeds["brms"] = median_speed(brms_runs)
        row.notes.append(f"brms: {_effort(brms_runs)}")
    elif brms:
        row.peer_speeds["brms"] = brms.speed_from_gradient(case)

    if "pymc" in options.peers:
        from benchmarks.run_pymc import time_pymc

        row.peer_speeds["pymc"] = math.nan
        if by_metric := time_pymc(case, range(1, options.pymc_seeds + 1), options.iterations):
            metric, runs = max(by_metric.items(), key=lambda entry: median_speed(entry[1]))
            row.peer_speeds["pymc"] = median_speed(runs)
            row.notes.append(f"PyMC, {metric} metric: {_effort(runs)}")
    return row


def _verdict(case: Case, runs: list[Run]) -> str:
    problems = [
        f"seed {seed}: {', '.join(found)}"
        for seed, run in enumerate(runs, 1)
        if (found := disagreements(case, run.summary, run.divergent))
    ]
    return "; ".join(problems) or ("converged; no reference" if case.reference is None else "yes")


def _effort(runs: list[Run]) -> str:
    seconds = _number(median(run.seconds for run in runs))
    return f"{seconds} s, {median(run.divergent for run in runs):.1%} divergent"


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)


def _print_heading(options: argparse.Namespace) -> None:
    settings = "default settings"
    if options.iterations:
        settings = f"{options.iterations} + {options.iterations} iterations (a trial only)"
    print(
        "Speed is the smallest bulk ESS over all `b_`, `sd_`, `cor_` and `r_` parameters per CPU "
        f"second, compiling excluded, at {settings}; the median of {options.seeds} seeds. "
        f"Machine: {platform.system()} {' '.join([platform.machine(), *vector_instructions()])}."
    )
    if "brms" in options.peers:
        seeds = f" Seeds: {options.brms_seeds}." if options.brms == "run" else ""
        print(_BRMS_METHODS[options.brms] + seeds)
    if "pymc" in options.peers:
        print("PyMC: 2 chains of centred models under nutpie, with the better of its two metrics.")
    peers = [title for peer in options.peers for title in (f"{PEERS[peer]} speed", "Ratio")]
    titles = ["Case", "CPU s", "ESS", "Speed", *peers, "Agrees with brms", "Peers"]
    print()
    _print_row(titles)
    _print_row(["---", *["--:"] * (len(titles) - 3), "---", "---"])


def _print_means(rows: list[Row], peers: list[str]) -> None:
    cells = []
    for peer in peers:
        ratios = [row.ratio(peer) for row in rows if not math.isnan(row.ratio(peer))]
        cells += ["", f"{_number(geometric_mean(ratios))} (of {len(ratios)})" if ratios else "-"]
    _print_row(["Geometric mean", "", "", "", *cells, "", ""])


def _install_pymc_and_restart() -> None:
    project = tomllib.loads((Path(__file__).resolve().parents[1] / "pyproject.toml").read_text())
    wanted = project["project"]["optional-dependencies"]["benchmark"]
    print(f"Installing the `benchmark` extra: {', '.join(wanted)}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "pip", "install", *wanted], stdout=sys.stderr, check=True)
    # pip may have replaced packages that this process has imported.
    sys.exit(subprocess.call([sys.executable, *sys.orig_argv[1:]]))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", help="names, or `others` for five further models")
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="the folder of cases")
    add("--peers", default=",".join(PEERS), help="some of cmdstan,brms,pymc, or none")
    add("--seeds", type=int, default=3, help="fits per case by irtformula (default: 3)")
    add("--pymc-seeds", type=int, default=1, help="fits per case and metric by PyMC (default: 1)")
    add(
        "--brms",
        choices=_BRMS_METHODS,
        default="gradient",
        help="fit with brms, or time its gradient",
    )
    add("--brms-seeds", type=int, default=1, help="fits per case by brms (default: 1)")
    add("--brms-prefix", type=Path, help="a conda environment with brms, cmdstanr and CmdStan")
    add("--iterations", type=int, help="warm-up and draws per chain, for a quick trial")
    options = parser.parse_args()

    stored = case_names(options.folder)
    if not stored:
        parser.error(f"there are no cases in {options.folder}; name their folder with --folder")
    known = [*stored, SUBSAMPLE, *OTHER_NAMES]
    chosen = OTHER_NAMES if options.cases == ["others"] else options.cases or [*stored, SUBSAMPLE]
    options.cases = ",".join(chosen).split(",")
    asked = set(options.peers.split(",")) - {"none", ""}
    for given, valid in ((options.cases, known), (asked, PEERS)):
        if unknown := set(given) - set(valid):
            parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(valid)}")
    options.peers = [peer for peer in PEERS if peer in asked]
    return options


def main() -> None:
    options = _options()
    if "pymc" in options.peers and not all(map(find_spec, ("pymc", "nutpie", "threadpoolctl"))):
        _install_pymc_and_restart()
    brms = Brms(options.brms_prefix) if "brms" in options.peers else None
    _print_heading(options)
    rows = []
    for name in options.cases:
        rows.append(measure(load_case(name, options.folder), options, brms))
        _print_row(rows[-1].cells())
    _print_means(rows, options.peers)


if __name__ == "__main__":
    main()
