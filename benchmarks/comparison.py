"""Cross-validation against references, and the cost of each comparison function.

    python -m benchmarks.comparison references|ranking|covariate --fits DIR
    python -m benchmarks.comparison times --fits DIR [--persons 10000 --items 100]

Fits are kept in DIR and reused. Times are CPU seconds, and memory is the peak of the whole process.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import irtformula as irt
from benchmarks.cases import Case, case_names, load_case

# Buerkner (2020), doi:10.3390/jintelligence8010005, from the analysis in the paper's repository.
PUBLISHED = {"4PL": 0.0, "3PL": -3.1, "3PL fixed": -19.5, "2PL": -44.0, "1PL": -110.3}
CURVE = "inv_logit(beta + exp(logalpha) * theta)"
RASCH = "y ~ age + (1 | item) + (1 | person)"
FIXED_RASCH = "y ~ 0 + item + (1 | person)"
FIXED_2PL = "y ~ beta + exp(la) * theta; theta ~ 0 + (1 | person); beta + la ~ 0 + item"


def fitted(name: str, model: Any, folder: Path) -> Any:
    path = folder / f"{name}.nc"
    # A stated warm-up makes one attempt. The 4PL's second and third take many minutes.
    options = {"seed": 1, "warmup": 60, "progress": False}
    return irt.load(path) if path.exists() else model.fit(file=path, **options)


def matrices_cases() -> dict[str, Case]:
    """The five published models of the SPM-LS data, with the persons' sd fixed where it is free."""
    two, three = load_case("spm_2pl"), load_case("spm_3pl")
    rasch_priors = [
        {"prior": "normal(0, 2)", "class": "Intercept"},
        {"prior": "normal(0, 3)", "class": "sd"},
    ]
    slipping = [x | {"nlpar": "logitpsi"} for x in three.priors if x["nlpar"] == "logitgamma"]
    four = [
        f"y ~ gamma + (1 - gamma - inv_logit(logitpsi)) * {CURVE}",
        "logitpsi ~ 1 + (1 |i| item)",
        *three.formula[1:],
    ]
    return {
        "1PL": replace(
            two, name="spm_1pl", formula=["y ~ (1 | item) + (1 | person)"], priors=rasch_priors
        ),
        "2PL": two,
        "3PL fixed": replace(
            three,
            name="spm_3pl_fixed",
            formula=[
                f"y ~ 0.125 + 0.875 * {CURVE}",
                *(x for x in three.formula if "gamma" not in x),
            ],
            priors=[x for x in three.priors if x["nlpar"] != "logitgamma"],
        ),
        "3PL": three,
        "4PL": replace(three, name="spm_4pl", formula=four, priors=three.priors + slipping),
    }


def references(folder: Path) -> None:
    for case in map(load_case, case_names()):
        assert case.cost is not None
        elpd = irt.loo(fitted(case.name, case.model(), folder)).elpd
        print(f"{case.name:28} elpd {elpd:8.1f}, brms {case.cost['elpd_loo']:8.1f}")


def ranking(folder: Path) -> None:
    fits = {name: fitted(x.name, x.model(), folder) for name, x in matrices_cases().items()}
    table = irt.compare(fits)[["elpd_diff", "dse"]]
    converged = pd.Series({name: fit.converged for name, fit in fits.items()})
    print(table.assign(published=pd.Series(PUBLISHED), converged=converged).round(1))


def covariate(folder: Path) -> None:
    plain = load_case("wordbank_1pl")
    with_age = replace(plain, name="wordbank_age", formula=[RASCH])
    fits = {case.name: fitted(case.name, case.model(), folder) for case in (plain, with_age)}
    for by in ("response", "person"):
        print(irt.compare(fits, by)[["elpd", "elpd_diff", "dse", "by"]].round(1))
    start = cpu_seconds()
    folds = irt.kfold(fits[with_age.name], by="person", cores=1, progress=False)
    print(f"10 folds took {cpu_seconds() - start:.0f} s")
    table = irt.compare({"kfold": folds, "loo": fits[with_age.name]})
    print(table[["elpd", "elpd_diff", "dse", "by"]].round(1))


def simulated(persons: int, items: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(persons * items), items)
    age = rng.normal(size=persons)
    theta, slopes = 0.3 * age + rng.normal(size=persons), rng.lognormal(0, 0.3, items)
    chance = expit(slopes[item] * (theta[person] - rng.normal(size=items)[item]))
    labels = {"person": pd.Categorical(person), "item": pd.Categorical(item)}
    return pd.DataFrame({**labels, "age": age[person], "y": (rng.random(len(item)) < chance) * 1})


def times(folder: Path, persons: int, items: int, only: list[str] | None) -> None:
    data = simulated(persons, items)
    model = irt.Model(RASCH, data, priors=[irt.prior("normal(0, 1)")])
    fit, peaks = fitted(f"simulated_{persons}x{items}", model, folder), {}
    steps: dict[str, Callable[[], Any]] = {
        "loo": lambda: irt.loo(fit),
        "waic": lambda: irt.waic(fit),
        "loo-person": lambda: irt.loo(fit, "person"),
        "bayes_factor": lambda: irt.bayes_factor(fit, "b_age"),
        "sensitivity": lambda: irt.sensitivity(fit),
        "maximize-1pl": lambda: peaks.update(one=irt.Model(FIXED_RASCH, data).maximize()),
        "maximize-2pl": lambda: peaks.update(two=irt.Model(FIXED_2PL, data).maximize()),
        "likelihood-ratio": lambda: irt.compare(peaks),
        "kfold": lambda: irt.kfold(fit, by="person", cores=1, progress=False),
    }
    _ = irt.compare, irt.sensitivity, irt.bayes_factor, irt.kfold  # imports are not timed
    for name in only or steps:
        start = cpu_seconds()
        steps[name]()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{name:18} {cpu_seconds() - start:8.2f} s, peak so far {peak:.2f} GB", flush=True)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parts = {"references": references, "ranking": ranking, "covariate": covariate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*parts, "times"])
    parser.add_argument("--fits", type=Path, required=True)
    parser.add_argument("--persons", type=int, default=500)
    parser.add_argument("--items", type=int, default=12)
    parser.add_argument("--only", nargs="+", help="the steps to time")
    options = parser.parse_args()
    options.fits.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", irt.DataWarning)
    if options.part in parts:
        parts[options.part](options.fits)
    else:
        times(options.fits, options.persons, options.items, options.only)


if __name__ == "__main__":
    main()
