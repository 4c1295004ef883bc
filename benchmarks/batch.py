"""Time `fit_many` on simulated data sets of one formula, against the same fits one by one."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import irtformula as irt
from irtformula.cli.demo import FORMULA
from irtformula.runner.processes import available_cores

TARGET = 1.2


def simulated_two_pl(seed: int, persons: int, items: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(persons * items), items)
    theta, a, b = rng.normal(size=persons), rng.lognormal(0.2, 0.3, items), rng.normal(size=items)
    chance = expit(a[item] * (theta[person] - b[item]))
    return pd.DataFrame({"person": person, "item": item, "response": rng.binomial(1, chance)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--persons", type=int, default=500)
    parser.add_argument("--items", type=int, default=20)
    parser.add_argument("--cores", type=int, default=available_cores())
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the table counts the fits that converged

    def models() -> dict[int, irt.Model]:
        tables = (simulated_two_pl(x, options.persons, options.items) for x in range(options.sets))
        return dict(enumerate(irt.Model(FORMULA, table) for table in tables))

    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        models()[0].fit(seed=1, cores=1, progress=False)
        first = time.perf_counter() - start

        # Both sides save their fits, and neither times building the models.
        one_by_one, start = models(), time.perf_counter()
        for name, model in one_by_one.items():
            model.fit(seed=1, cores=1, progress=False, file=Path(scratch, "single", f"{name}.nc"))
        single = time.perf_counter() - start

        together, start = models(), time.perf_counter()
        batch = irt.fit_many(
            together, directory=Path(scratch, "batch"), cores=options.cores, seed=1, progress=False
        )
        parallel = time.perf_counter() - start

    if len(batch.fits) < options.sets:
        raise SystemExit(f"Some fits failed, so the times mean nothing.\n{batch}")
    rows = {
        "Simulated data sets": options.sets,
        "Persons by items": f"{options.persons} by {options.items}",
        "Converged": sum(fit.converged for fit in batch.fits.values()),
        "First fit": f"{first:.1f} s",
        "One by one on one core": f"{single:.1f} s",
        f"`fit_many` on {options.cores} cores": f"{parallel:.1f} s",
        "Ratio to a perfect split": f"{parallel * options.cores / single:.2f} (target {TARGET})",
    }
    print("| Measure | Value |\n|---|---|")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


if __name__ == "__main__":
    main()
