"""False-alarm rates and power of `dif`, on simulated data that follow the model and that do not."""

import argparse
import time
import warnings
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtformula as irt

ITEM_COUNT, MISSING_RATE = 12, 0.1
ITEM_LABELS = np.array([f"i{index:02}" for index in range(ITEM_COUNT)])
BIASED_ITEMS = [3, 5, 6, 8]
TWO_PL = "y ~ beta + exp(loga) * theta; theta ~ 0 + (1 | person); beta + loga ~ 0 + item"
GRADED = "y | thres(gr = item) ~ 1 + (1 | person); disc ~ 0 + item"


@dataclass(frozen=True)
class Condition:
    """By default, two groups of 500 with equal abilities answer 2PL items without DIF."""

    is_graded: bool = False
    group_size: int = 500
    impact: float = 0.0
    sd_ratio: float = 1.0
    guessing: float = 0.0
    nuisance_loading: float = 0.0
    """Of every second item, on an independent trait on which the groups do not differ."""
    trait_correlation: float = 1.0
    """Between the traits of the odd and the even items. The impact applies to both."""
    is_weighted: bool = False
    """Whether the focal group's able persons are oversampled 4 to 1, and weighted."""
    biased_count: int = 0
    shift: float = 0.0
    slope_ratio: float = 1.0


CONDITIONS = {
    "2PL": Condition(),
    "2PL, impact": Condition(impact=1),
    "graded, impact": Condition(is_graded=True, impact=1),
    "groups of 100, impact": Condition(group_size=100, impact=1, sd_ratio=1.5),
    "weights, impact": Condition(is_weighted=True, impact=1),
    "guessing": Condition(guessing=0.25),
    "guessing, impact": Condition(guessing=0.25, impact=1),
    "two traits": Condition(trait_correlation=0.5),
    "two traits, impact": Condition(trait_correlation=0.5, impact=1),
    "nuisance trait": Condition(nuisance_loading=1),
    "nuisance trait, impact": Condition(nuisance_loading=1, impact=1),
    "graded, nuisance trait": Condition(is_graded=True, nuisance_loading=1),
    "graded, nuisance trait, impact": Condition(is_graded=True, nuisance_loading=1, impact=1),
    "one item shifted": Condition(impact=1, biased_count=1, shift=0.8),
    "four items shifted": Condition(impact=1, biased_count=4, shift=0.8),
    "one slope halved": Condition(impact=1, biased_count=1, slope_ratio=0.5),
}


def simulate_fit(condition: Condition, rng: np.random.Generator) -> tuple[irt.Fit, pd.Series]:
    """Return a fit of one trait without the groups, and each person's group."""
    person_count = 2 * condition.group_size
    slopes = np.exp(0.3 + 0.25 * rng.normal(size=ITEM_COUNT))
    difficulties, is_odd = np.linspace(-1.5, 1.5, ITEM_COUNT), np.arange(ITEM_COUNT) % 2
    is_focal = np.arange(person_count)[:, None] % 2
    first, second, nuisance = rng.normal(size=(3, person_count, 1))
    weights = np.ones(person_count)
    if condition.is_weighted:
        is_able = rng.random(first.shape) < 0.8
        first = np.where(is_focal, np.abs(first) * (2 * is_able - 1), first)
        weights = np.where(is_focal & ~is_able, 4.0, 1.0)[:, 0]
    correlation = condition.trait_correlation
    theta = np.where(is_odd, correlation * first + np.sqrt(1 - correlation**2) * second, first)
    theta = theta * condition.sd_ratio**is_focal + condition.impact * (is_focal - 0.5)
    has_dif = is_focal * np.isin(np.arange(ITEM_COUNT), BIASED_ITEMS[: condition.biased_count])
    logits = slopes * condition.slope_ratio**has_dif * (theta - difficulties)
    logits += condition.shift * has_dif + condition.nuisance_loading * is_odd * nuisance
    latent = logits + rng.logistic(size=logits.shape)
    scores = sum(latent > slopes * step for step in ([-1, 0, 1] if condition.is_graded else [0]))
    scores = np.maximum(scores, rng.random(logits.shape) < condition.guessing)
    person, item = np.nonzero(rng.random(logits.shape) > MISSING_RATE)
    data = pd.DataFrame({"person": person, "item": ITEM_LABELS[item]})
    data = data.assign(y=scores[person, item], weight=weights[person])
    formula, family = (GRADED, "cumulative") if condition.is_graded else (TWO_PL, "bernoulli")
    model = irt.Model(
        formula, data, family, person_weights="weight" if condition.is_weighted else None
    )
    return model.maximize(progress=False), pd.Series(is_focal[:, 0])


def summarize_flags(condition: Condition, table: pd.DataFrame) -> dict[str, float]:
    is_biased = table.index.isin(ITEM_LABELS[BIASED_ITEMS[: condition.biased_count]])
    return {
        "any fair item flagged": table["flagged"][~is_biased].any(),
        "fair items flagged": table["flagged"][~is_biased].mean(),
        "fair items with p < 0.05": (table["p"][~is_biased] < 0.05).mean(),
        "biased items flagged": table["flagged"][is_biased].mean(),
    }


def measure_rates(name: str, replication_count: int) -> pd.Series:
    condition, rng = CONDITIONS[name], np.random.default_rng(zlib.crc32(name.encode()))
    tables = (irt.dif(*simulate_fit(condition, rng)) for _ in range(replication_count))
    return pd.DataFrame(summarize_flags(condition, table) for table in tables).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conditions", nargs="*", choices=CONDITIONS, help="by default, all")
    parser.add_argument("--replications", type=int, default=100, help="data sets per condition")
    options = parser.parse_args()
    for name in options.conditions or CONDITIONS:
        start = time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            rates = measure_rates(name, options.replications)
        seconds = time.process_time() - start
        print(f"{name}: {options.replications} data sets, {len(caught)} warnings, {seconds:.0f} s")
        print(
            *(f"  {key:26}{rate:.3f}" for key, rate in rates.dropna().items()), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
