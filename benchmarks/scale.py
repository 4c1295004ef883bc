"""Fit large data sets at default settings, and show how cost grows with the persons."""

import argparse
import itertools
import multiprocessing
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.special import expit

import irtformula as irt
from benchmarks.cases import DEFAULT_FOLDER
from irtformula.fitting.engines import BACKENDS, select_engine
from irtformula.fitting.settings import Settings
from irtformula.passes.pipeline import JOINT_PASSES, make_plan
from irtformula.runner.build import build

DATA = DEFAULT_FOLDER.parent / "data"
_ITEMS = 20
RASCH = "y ~ 1 + (1 | item) + (1 | person)"
TWO_PL = (
    "y ~ exp(logalpha) * eta; eta ~ 1 + (1 |i| item) + (1 | person); logalpha ~ 1 + (1 |i| item)"
)
SLOPE_INTERCEPT = """
y ~ beta + exp(logalpha) * theta
theta ~ 0 + (1 | person)
beta ~ 1 + (1 |i| item)
logalpha ~ 1 + (1 |i| item)
"""
ORDINAL = "y | thres(gr = item) ~ 1 + (1 | person); disc ~ 1 + (1 | item)"
TESTLET_3PL = """
y ~ gamma + (1 - gamma) * inv_logit(beta + exp(logalpha) * theta + specific)
nlf(gamma ~ inv_logit(logitgamma))
theta ~ 0 + (1 | person)
specific ~ 0 + (0 + testlet || person)
beta + logalpha + logitgamma ~ 1 + (1 | item)
family(bernoulli, link = identity)
"""


def _long(file: str, person: str, others: list[str]) -> pd.DataFrame:
    wide = pd.read_csv(DATA / file, index_col=person, low_memory=False).drop(columns=others)
    persons, items = np.nonzero(wide.notna().to_numpy())
    return pd.DataFrame(
        {
            "person": wide.index[persons],
            "item": pd.Categorical.from_codes(items, wide.columns).remove_unused_categories(),
            "y": wide.to_numpy()[persons, items].astype(np.int8),
        }
    )


def _simulated(formula: str, persons: int, slopes: float, joint: bool) -> irt.Model:
    rng = np.random.default_rng(1)
    easiness, slope = rng.normal(size=_ITEMS), np.exp(slopes * rng.normal(size=_ITEMS))
    person, item = np.divmod(np.arange(persons * _ITEMS), _ITEMS)
    chance = expit(slope[item] * rng.normal(size=persons)[person] + easiness[item])
    table = pd.DataFrame({"person": person, "item": item, "y": rng.random(len(item)) < chance})
    model = irt.Model(formula, table)
    if joint:
        model.plan = make_plan(model.lowered.model, model.lowered.frame, JOINT_PASSES)
    return model


def _simulated_testlets() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(100 * 270), 270)
    testlet = item * 36 // 270
    specific = rng.normal(size=(100, 36)) * rng.uniform(0.3, 0.9, 36)
    ability = np.exp(rng.normal(0.2, 0.3, 270))[item] * rng.normal(size=100)[person]
    known = expit(rng.normal(size=270)[item] + ability + specific[person, testlet])
    guess = expit(rng.normal(-1.7, 0.3, 270))[item]
    responses = rng.random(len(item)) < guess + (1 - guess) * known
    labels = pd.Categorical(testlet)
    return pd.DataFrame({"person": person, "item": item, "testlet": labels, "y": responses})


LARGE: dict[str, Callable[[], irt.Model]] = {
    "wordbank_full": lambda: irt.Model(
        TWO_PL, _long("wordbank_ws_full.csv.gz", "person_id", ["age", "sex", "production"])
    ),
    "pisa12_us_math": lambda: irt.Model(
        SLOPE_INTERCEPT, _long("pisa12_us_math.csv.gz", "person", [])
    ),
    "timss07_rus": lambda: irt.Model(ORDINAL, _long("timss07_rus.csv.gz", "person", []), "acat"),
    "assistments09": lambda: irt.Model(
        RASCH, pd.read_csv(DATA / "assistments09.csv.gz").rename(columns={"correct": "y"})
    ),
    "rse_full": lambda: irt.Model(
        ORDINAL, _long("rse_full.csv.gz", "person", ["gender", "age", "country"]), "cumulative"
    ),
    "simulated_testlets": lambda: irt.Model(TESTLET_3PL, _simulated_testlets()),
}
GROWTH: dict[str, Callable[[], irt.Model]] = {
    f"{name}_{persons}": partial(_simulated, formula, persons, slopes, joint)
    for name, formula, slopes, joint, fewest in [
        ("rasch", RASCH, 0.0, False, 500),
        ("2pl", SLOPE_INTERCEPT, 0.3, False, 200),
        ("joint_2pl", SLOPE_INTERCEPT, 0.3, True, 100),
    ]
    for persons in (fewest, 10 * fewest)
}
MODELS = LARGE | GROWTH


def _watch_memory(peak: list[int]) -> None:
    """The most that this process and its Stan processes hold at one time."""
    me = psutil.Process()
    while True:
        with suppress(psutil.Error):
            peak[0] = max(peak[0], sum(x.memory_info().rss for x in (me, *me.children(True))))
        time.sleep(0.2)


def measure(name: str, engine: str, options: argparse.Namespace) -> str:
    warnings.simplefilter("ignore")  # the table reports convergence
    if engine == "cmdstan":
        build(MODELS[name]().stan_code, progress=False)
    peak, process = [0], psutil.Process()
    threading.Thread(target=_watch_memory, args=(peak,), daemon=True).start()
    clock, before = time.perf_counter(), np.array(process.cpu_times()[:4])
    model = MODELS[name]()
    settings = {"chains": options.chains, "draws": options.draws, "cores": options.cores}
    fit = model.fit(seed=1, engine=engine, progress=False, **settings)
    spent, wall, memory = (
        np.array(process.cpu_times()[:4]) - before,
        time.perf_counter() - clock,
        peak[0],
    )
    summary = fit.summary(effects=True)
    if options.keep:
        fit.save(options.keep / f"{name}-{engine}.nc")
    cells = [
        name,
        f"{model.lowered.frame.size:,}",
        "marginal" if "N_pattern" in fit.stan_data else "joint",
        engine + " (auto)" * (select_engine(model.plan, Settings()) == engine),
        f"{wall:.0f}",
        f"{spent.sum():.1f}",
        f"{memory / 1e9:.2f}",
        f"{summary['ess_bulk'].min():,.0f}",
        f"{summary['r_hat'].max():.3f}",
        f"{fit.record.stats['diverging'].sum()}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--engines", nargs="+", choices=list(BACKENDS), default=list(BACKENDS))
    parser.add_argument("--cores", type=int)
    parser.add_argument("--keep", type=Path, help="a folder in which to save the fits")
    options = parser.parse_args()
    titles = "Data | Responses | Plan | Engine | Wall s | CPU s | Peak GB | ESS | R-hat | Divergent"
    print(f"| {titles} |\n|---|--:|---|---|{'--:|' * 6}")
    for name, engine in itertools.product(options.names, options.engines):
        # A process each, so that one fit's memory does not count against the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            row = pool.submit(measure, name, engine, options)
            print(row.result(), flush=True)


if __name__ == "__main__":
    main()
