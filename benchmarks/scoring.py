"""Times EAP scoring from an item bank against mirt's fscores, on the same simulated responses.

python -m benchmarks.scoring [--persons 100000] [--items 50] [--rscript Rscript]
"""

import argparse
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import irtformula as irt

LEAST_SPEEDUP = 2
MOST_GIGABYTES = 1

_MIRT = """
suppressMessages(library(mirt))
items <- read.csv("items.csv")
responses <- as.matrix(read.csv("responses.csv"))
few <- responses[1:1000, ]
values <- mirt(few, 1, pars = "values")
values$value[values$name == "a1"] <- items$a
values$value[values$name == "d"] <- -items$a * items$b
values$est <- FALSE
bank <- mirt(few, 1, pars = values, TOL = NaN, verbose = FALSE)
spent <- system.time(scores <- fscores(bank, method = "EAP", response.pattern = responses))
write.csv(scores[, c("F1", "SE_F1")], "scores.csv", row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]])
"""


def simulated_test(persons: int, items: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """2PL items, and wide responses to them."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "item": [f"i{number + 1}" for number in range(items)],
            "a": rng.lognormal(0.2, 0.3, items),
            "b": rng.normal(size=items),
        }
    )
    chances = expit(table["a"].to_numpy() * (rng.normal(size=(persons, 1)) - table["b"].to_numpy()))
    return table, pd.DataFrame(1 * (rng.random(chances.shape) < chances), columns=table["item"])


def run_mirt(rscript: str, table: pd.DataFrame, wide: pd.DataFrame) -> tuple[float, np.ndarray]:
    """CPU seconds in fscores alone, and its scores with their sds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "items.csv", index=False)
        wide.to_csv(folder / "responses.csv", index=False)
        (folder / "score.R").write_text(_MIRT, encoding="utf-8")
        done = subprocess.run(
            [rscript, "score.R"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        )
        return float(done.stdout.split()[-1]), pd.read_csv(folder / "scores.csv").to_numpy()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=50)
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    table, wide = simulated_test(options.persons, options.items)
    bank, score = irt.from_items(table), irt.score
    start = time.process_time()
    scores = score(bank, wide)
    seconds = time.process_time() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"irtformula: {seconds:.2f} CPU seconds; the whole process peaks at {gigabytes:.2f} GB")
    if shutil.which(options.rscript) is None:
        print(f"mirt: not run, because there is no {options.rscript}")
        return int(gigabytes > MOST_GIGABYTES)
    theirs, reference = run_mirt(options.rscript, table, wide)
    difference = np.abs(scores[["theta", "theta_sd"]].to_numpy() - reference).max()
    print(f"mirt: {theirs:.2f} CPU seconds, {theirs / seconds:.1f} times as long")
    print(f"largest difference in a score or its sd: {difference:.1g}")
    return int(gigabytes > MOST_GIGABYTES or theirs < LEAST_SPEEDUP * seconds)


if __name__ == "__main__":
    raise SystemExit(main())
