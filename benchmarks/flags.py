"""How often each check raises a flag, on simulated data that follow the model and that do not."""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtformula as irt

ITEMS, REPLICATES, MISSING = 12, 99, 0.1
NAMES = np.array([f"i{number:02}" for number in range(ITEMS)])
PLANTED = NAMES[[3, 5, 6, 8]]
"""The items that a fault is planted in: the first, or the first few."""
FORMULAS = {
    "bernoulli": "y ~ beta + exp(loga) * theta; theta ~ 0 + (1 | person); beta + loga ~ 0 + item",
    "cumulative": "y | thres(gr = item) ~ 1 + (1 | person); disc ~ 0 + item",
}
HIERARCHICAL = """
y ~ beta + exp(logalpha) * theta
theta ~ 0 + (1 | person)
beta ~ 1 + (1 |i| item)
logalpha ~ 1 + (1 |i| item)
"""
RASCH = "y ~ 0 + item + (1 | person)"


@dataclass(frozen=True)
class Design:
    """By default, data that follow the model."""

    family: str = "bernoulli"
    calibration: str = "ml"
    """`known` item parameters, `ml`, `rasch` (by ml, with equal true slopes) or `nuts`."""
    persons: int = 500
    slope: float = 1.0
    """Multiplies the first planted item's slope, for everybody."""
    dip: float = 0.0
    """The logits that it loses around theta = 0.5."""
    drift: float = 0.0
    testlet: float = 0.0
    guessers: int = 0
    skewed: bool = False


def simulate(design: Design, rng: np.random.Generator) -> tuple[irt.Fit, pd.DataFrame]:
    """A fit and its responses."""
    a = np.exp(0.3 + 0.25 * rng.normal(size=ITEMS) * (design.calibration != "rasch"))
    b, steps = np.linspace(-1.5, 1.5, ITEMS), [0] if design.family == "bernoulli" else [-1, 0, 1]
    theta = rng.normal(size=(design.persons, 1))
    if design.skewed:
        theta = rng.exponential(size=theta.shape) - 1
    first, pair = (np.isin(NAMES, PLANTED[:n]) for n in (1, 2))
    logits = a * design.slope**first * (theta - b)
    logits += first * (design.drift - design.dip * np.exp(-2 * (theta - 0.5) ** 2))
    logits += design.testlet * pair * rng.normal(size=theta.shape)
    latent = logits + rng.logistic(size=logits.shape)
    scores = sum(latent > a * step for step in steps)
    scores[: design.guessers] = rng.integers(len(steps) + 1, size=(design.guessers, ITEMS))
    person, item = np.nonzero(rng.random(scores.shape) > MISSING)
    data = pd.DataFrame({"person": person, "item": NAMES[item], "y": scores[person, item]})
    if design.calibration == "known":
        places = {"b": b} if len(steps) == 1 else {f"b{k + 1}": b + x for k, x in enumerate(steps)}
        bank = irt.from_items(pd.DataFrame({"item": NAMES, "a": a, **places}), design.family)
        return bank, data.rename(columns={"y": "response"})
    if design.calibration == "nuts":
        seed = int(rng.integers(2**31))
        return irt.fit(HIERARCHICAL, data, chains=1, draws=500, seed=seed, progress=False), data
    formula = RASCH if design.calibration == "rasch" else FORMULAS[design.family]
    return irt.Model(formula, data, design.family).maximize(progress=False), data


Outcomes = Iterator[tuple[str, float]]
Measure = Callable[[Design, irt.Fit, pd.DataFrame], Outcomes]


def _checked(check: Callable[..., pd.DataFrame], fit: irt.Fit, data: pd.DataFrame, **options):
    responses = data if "response" in data else None
    return check(fit, responses=responses, replicates=REPLICATES, seed=len(data), **options)


def items(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    flagged = _checked(irt.item_fit, fit, data)["flagged"]
    is_planted = design.dip or design.slope != 1
    yield "item_fit", flagged[PLANTED[0]] if is_planted else flagged.any()


def persons(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    flagged = _checked(irt.person_fit, fit, data)["flagged"]
    yield "person_fit", flagged[flagged.index < (design.guessers or design.persons)].mean()


def pairs(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    table = _checked(irt.local_dependence, fit, data)
    if design.testlet:
        table = table[table[["item_1", "item_2"]].isin(PLANTED[:2]).all(axis=1)]
    yield "local_dependence", table["flagged"].any()
    yield "chi_square_holm", (table["chi_square_holm"] <= 0.05).any()
    yield from _checked(irt.global_fit, fit, data)["flagged"].items()


def q3(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    yield "local_dependence", _checked(irt.local_dependence, fit, data)["flagged"].any()


def scores(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    yield "score distribution", _checked(irt.predictive_check, fit, data).attrs["p"] <= 0.05


def means(design: Design, fit: irt.Fit, data: pd.DataFrame) -> Outcomes:
    flagged = _checked(irt.predictive_check, fit, data, by="item")["flagged"]
    yield "item means", flagged[PLANTED[0]] if design.drift else flagged.any()


FIT = (items, persons, pairs, scores, means)
STUDIES: dict[str, tuple[Design, tuple[Measure, ...], int]] = {
    "no fault, known items": (Design(calibration="known"), FIT, 100),
    "no fault, ml": (Design(), FIT, 60),
    "no fault, graded, known items": (Design("cumulative", "known"), FIT, 20),
    "no fault, nuts": (Design(calibration="nuts"), FIT, 12),
    "half the slope, Rasch model": (Design(calibration="rasch", slope=0.5), (items,), 30),
    "a dip of 2 logits, 1,000 persons": (Design(persons=1000, dip=2), (items,), 30),
    "a testlet with sd 1.5": (Design(testlet=1.5), (pairs,), 30),
    "25 persons answer at random": (Design(guessers=25), (persons,), 15),
    "exponential abilities, Rasch model": (Design(calibration="rasch", skewed=True), (scores,), 30),
    "a drift of 0.5, known items": (Design(calibration="known", drift=0.5), (means,), 40),
    "no fault, ml, more data sets for Q3": (Design(), (q3,), 600),
}


def run(name: str, scale: float = 1.0, only: str = "") -> dict[str, float]:
    """The rate of each outcome of one study, over its own seeded data sets."""
    design, measures, runs = STUDIES[name]
    rng, outcomes = np.random.default_rng(list(STUDIES).index(name)), defaultdict(list)
    for _ in range(max(1, round(scale * runs))):
        fit, data = simulate(design, rng)
        for measure in (each for each in measures if only in ("", each.__name__)):
            for outcome, value in measure(design, fit, data):
                outcomes[outcome].append(value)
    return {outcome: float(np.mean(values)) for outcome, values in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="words in the names of the studies to run")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the data sets")
    parser.add_argument("--only", default="", help="one measure, such as items or pairs")
    options = parser.parse_args()
    for name, (_, _, runs) in STUDIES.items():
        if options.studies and not any(word in name for word in options.studies):
            continue
        start = time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            rates = run(name, options.scale, options.only)
        seconds, count = time.process_time() - start, max(1, round(options.scale * runs))
        print(f"{name}: {count} data sets, {len(caught)} warnings, {seconds:.0f} CPU s")
        print(
            *(f"  {outcome:26}{rate:.3f}" for outcome, rate in rates.items()), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
