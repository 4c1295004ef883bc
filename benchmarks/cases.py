"""The benchmark's models and data, and the standard for agreeing with brms."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import irtformula as irt
from benchmarks.other_cases import OTHER_NAMES, other_case
from benchmarks.posterior import POPULATION, divergent_share, summarize

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "cases"
SUBSAMPLE = "wordbank_1000x100"

MOST_MONTE_CARLO_ERRORS = 5
MOST_SD_DIFFERENCE = 0.25
MOST_RHAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT_SHARE = 0.001


@dataclass(frozen=True)
class Case:
    name: str
    formula: list[str]
    family: str
    link: str
    priors: list[dict[str, str]]
    """Arguments of brms's `set_prior`."""
    data: pd.DataFrame
    reference: pd.DataFrame | None = None
    """brms's posterior summary, by parameter."""
    cost: dict[str, float] | None = None
    """What brms spent, at default settings."""
    rescaled_for_brms: dict[str, float] = field(default_factory=dict)
    """Factors on columns, without which brms does not finish."""

    def model(self, **options: Any) -> Any:
        """The case as an `irtformula.Model`."""
        priors = []
        for stated in self.priors:
            where = {"class_" if key == "class" else key: value for key, value in stated.items()}
            priors.append(irt.prior(where.pop("prior"), **where))
        return irt.Model(self.formula, self.data, self.family, self.link, priors, **options)


def case_names(folder: Path = DEFAULT_FOLDER) -> list[str]:
    """The cases that have a reference posterior; none if the folder is absent."""
    return sorted(path.name.removesuffix(".brms.csv") for path in folder.glob("*.brms.csv"))


def load_case(name: str, folder: Path = DEFAULT_FOLDER) -> Case:
    if name == SUBSAMPLE:
        data = _wordbank_subsample(folder.parent / "data" / "wordbank_ws_full.csv.gz")
        same_model = load_case("wordbank_2pl", folder)
        return replace(same_model, name=name, data=data, reference=None, cost=None)
    if name in OTHER_NAMES:
        return Case(name, **other_case(name, folder.parent / "data"))
    stated = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    del stated["id"]
    return Case(
        name=name,
        data=pd.read_csv(folder / f"{name}.csv.gz"),
        reference=pd.read_csv(folder / f"{name}.brms.csv", index_col="variable"),
        cost=json.loads((folder / f"{name}.cost.json").read_text(encoding="utf-8")),
        **stated,
    )


def _wordbank_subsample(path: Path) -> pd.DataFrame:
    wide = pd.read_csv(path, index_col="person_id", low_memory=False)
    words = wide.drop(columns=["age", "sex", "production"])
    chosen = words.sample(1000, random_state=1).sample(100, axis=1, random_state=1)
    return chosen.rename_axis(index="person", columns="item").stack().reset_index(name="y")


def disagreements(case: Case, summary: pd.DataFrame, divergent: float) -> list[str]:
    """Each way in which a fit misses the standard, with its worst parameter.

    Means and sds must match brms's for all parameters, group effects included. R-hat and ESS
    are judged on the `b_`, `sd_` and `cor_` parameters.
    """
    population = summary[summary.index.str.startswith(POPULATION)]
    problems = [
        *_exceeding(population["rhat"], MOST_RHAT, "R-hat {:.3f}"),
        *_exceeding(population["ess_bulk"], LEAST_ESS, "bulk ESS {:.0f}", sign=-1),
    ]
    if not np.isfinite(summary["mean"]).all():
        problems.append("some draws are not finite")
    if divergent > MOST_DIVERGENT_SHARE:
        problems.append(f"{divergent:.2%} of transitions diverge")
    if case.reference is None:
        return problems

    # brms writes a dot for white space in a label.
    ours = summary.rename(index=lambda name: re.sub(r"\s", ".", name))
    missing = case.reference.index.difference(ours.index)
    if len(missing):
        problems.append(f"{len(missing)} parameters are missing, such as {missing[0]}")
    ours, theirs = ours.align(case.reference, join="inner", axis=0)
    # The floor lets a constant match itself and nothing else.
    errors = np.hypot(ours["mcse_mean"].fillna(0), theirs["mcse_mean"].fillna(0)).clip(lower=1e-9)
    distances = (ours["mean"] - theirs["mean"]).abs() / errors
    sd_differences = (ours["sd"] / theirs["sd"] - 1).abs()
    return [
        *problems,
        *_exceeding(distances, MOST_MONTE_CARLO_ERRORS, "mean off by {:.1f} Monte Carlo errors"),
        *_exceeding(sd_differences, MOST_SD_DIFFERENCE, "sd off by {:.0%}"),
    ]


def fit_disagreements(case: Case, fit: Any) -> list[str]:
    """`disagreements` for an `irtformula.Fit`."""
    return disagreements(case, summarize(fit.draws()), divergent_share(fit.idata))


def _exceeding(values: pd.Series, limit: float, wording: str, sign: int = 1) -> list[str]:
    beyond = values[sign * values > sign * limit]
    if beyond.empty:
        return []
    worst = (sign * beyond).idxmax()
    others = f" and {len(beyond) - 1} more" if len(beyond) > 1 else ""
    return [f"{wording.format(beyond[worst])} for {worst}{others}"]
