"""Times every measurement function on saved fits, and notes the memory that each adds.

    python -m benchmarks.measurement FIT.nc [FIT.nc ...]
    python -m benchmarks.measurement --simulated 5492 680

`--simulated PERSONS ITEMS` stands in for a fit that takes long to sample: a 2PL with a person and
an item covariate, on simulated responses, whose 4,000 draws are the true values plus noise.
"""

import argparse
import io
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import irtformula as irt
from irtformula.measure.metric import metric_of

MOST_GIGABYTES = 2

_FORMULA = """
y ~ exp(logalpha) * eta
eta ~ 1 + age + frequency + (1 |i| item) + (1 | person)
logalpha ~ 1 + (1 |i| item)
"""
_TRUTH = {
    "b_eta_Intercept": -5.3,
    "b_eta_age": 0.22,
    "b_eta_frequency": 0.3,
    "b_logalpha_Intercept": 0.6,
    "sd_item__eta_Intercept": 0.8,
    "sd_item__logalpha_Intercept": 0.25,
}


def simulated_fit(persons: int, items: int, draws: int = 4_000) -> Any:
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(persons * items), items)
    data = pd.DataFrame(
        {
            "person": person,
            "item": pd.Categorical.from_codes(item, [f"word {k + 1}" for k in range(items)]),
            "age": rng.integers(16, 31, persons)[person],
            "frequency": rng.normal(size=items)[item],
            "y": rng.integers(0, 2, len(person)),
        }
    )
    truth = irt.from_parameters(irt.Model(_FORMULA, data), _TRUTH, seed=1)
    data = irt.simulate(truth, seed=1)
    values = dict(truth.values) | {"r_person": data["theta"].to_numpy()[None, ::items, None]}
    ages = data["age"].to_numpy()[None, ::items, None]
    values["r_person"] = values["r_person"] - _TRUTH["b_eta_age"] * (ages - ages.mean())
    noise = {"r_person": 2 / np.sqrt(items), "r_item": 2 / np.sqrt(persons)}
    values = {
        name: x + noise.get(name, 0.002) * rng.normal(size=(draws, *x.shape[1:]))
        for name, x in values.items()
    }
    return irt.Fit(irt.Model(_FORMULA, data).lowered, values, chains=4)


def tasks(fit: Any) -> dict[str, Callable[[], Any]]:
    layout, data = metric_of(fit).layout, fit.data
    covariate = next(iter(layout.of_persons), fit.ir.item)
    drawn = {
        "curves": lambda: irt.plots.curves(fit),
        "information": lambda: irt.plots.information(fit),
        "wright_map": lambda: irt.plots.wright_map(fit),
        "items": lambda: irt.plots.items(fit),
        "persons": lambda: irt.plots.persons(fit),
        "effects": lambda: irt.plots.effects(fit, covariate),
        "estimates": lambda: irt.plots.estimates({"one": fit, "same": fit}),
    }
    return {
        "items": lambda: irt.items(fit),
        "persons": lambda: irt.persons(fit),
        "score, eap": lambda: irt.score(fit, data),
        "score, map": lambda: irt.score(fit, data, "map"),
        "score, wle": lambda: irt.score(fit, data, "wle"),
        "plausible_values": lambda: irt.plausible_values(fit, data),
        "score_table": lambda: irt.score_table(fit),
        "reliability": lambda: irt.reliability(fit),
        "curves": lambda: irt.curves(fit),
        "information": lambda: irt.information(fit),
        "simulate": lambda: irt.simulate(fit),
        "item_bank": lambda: irt.item_bank(fit),
        "hypothesis": lambda: irt.hypothesis(fit, f"`{fit.parameter_names[0]}` > 0"),
        "conditional_effects": lambda: irt.conditional_effects(fit, covariate),
        "conditional_effects, integrated": lambda: irt.conditional_effects(
            fit, covariate, integrate=True
        ),
        "coef": lambda: irt.coef(fit),
        "ranef": lambda: irt.ranef(fit),
        **(
            {"explained_variance": lambda: irt.explained_variance(fit)} if layout.of_persons else {}
        ),
        **{f"plots.{x}": lambda y=y: y().savefig(io.BytesIO()) for x, y in drawn.items()},
    }


def cost(task: Callable[[], Any]) -> tuple[float, float]:
    """CPU seconds; and from a second, traced run, the most gigabytes allocated at one time."""
    start = time.process_time()
    task()
    seconds = time.process_time() - start
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fits", nargs="*")
    parser.add_argument("--simulated", nargs=2, type=int, metavar=("PERSONS", "ITEMS"))
    parser.add_argument("--only", nargs="*", help="the starts of the names to time")
    options, largest = parser.parse_args(), 0.0
    for name in [*options.fits, *[None] * bool(options.simulated)]:
        fit = irt.load(name) if name else simulated_fit(*options.simulated)
        print(f"{name or 'simulated'}: {fit.lowered.frame.size:,} responses")
        for label, task in tasks(fit).items():
            if label.startswith(tuple(options.only or [""])):
                seconds, gigabytes = cost(task)
                largest = max(largest, gigabytes)
                print(f"  {label:32} {seconds:7.2f} CPU s {gigabytes:6.2f} GB", flush=True)
    return int(largest > MOST_GIGABYTES)


if __name__ == "__main__":
    raise SystemExit(main())
