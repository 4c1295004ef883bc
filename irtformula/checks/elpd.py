"""An expected log predictive density, as ArviZ's result type, with the question that it answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import utils

from irtformula.checks.importance import good_k
from irtformula.checks.same_responses import Responses
from irtformula.numeric.evaluate import count_draws
from irtformula.result import Fit

QUESTIONS = {
    "response": "How well does the model predict another response of these persons to these items?",
    "person": "How well does the model predict all the responses of a new person?",
    "item": "How well does the model predict each response of these persons to a new item?",
}
SHORT_NAMES = {"loo": "loo", "waic": "waic", "loo_kfold": "kfold"}

# ArviZ has a class for each method from 1.0 on, and one for all before.
_ArvizLoo: Any = getattr(utils, "ELPDDataLOO", utils.ELPDData)
_ArvizKFold: Any = getattr(utils, "ELPDDataLOOKFold", utils.ELPDData)


@dataclass(kw_only=True, repr=False, eq=False)
class Elpd(utils.ELPDData):
    """`elpd` and its `se`, the effective number of parameters `p`, and `elpd_i` by unit."""

    kind: str = "waic"
    by: str
    responses: Responses
    remarks: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None
    """The sampling weight of each unit, by which `elpd_i` is already multiplied."""

    @property
    def question(self) -> str:
        return QUESTIONS[self.by]

    def __str__(self) -> str:
        name = SHORT_NAMES[self.kind]
        rows = {
            f"elpd_{name}": (self.elpd, self.se),
            f"p_{name}": (self.p, np.nan),
            f"{name.removesuffix('ic')}ic": (-2 * self.elpd, 2 * self.se),
        }
        table = pd.DataFrame(rows, ["Estimate", "SE"]).T
        lines = [
            self.question,
            f"From {self.n_samples:,} draws and {self.n_data_points:,} {self.by}s.",
            "",
            table.to_string(float_format="{:.1f}".format, na_rep=""),
        ]
        return "\n".join(lines + [""] * bool(self.remarks) + self.remarks)

    __repr__ = __str__


@dataclass(kw_only=True, repr=False, eq=False)
class Loo(Elpd, _ArvizLoo):
    """Also `pareto_k` by unit, and `good_k`, above which a unit's estimate is unreliable."""

    kind: str = "loo"


@dataclass(kw_only=True, repr=False, eq=False)
class KFold(Elpd, _ArvizKFold):
    kind: str = "loo_kfold"
    n_folds: int


def totals(
    fit: Fit,
    by: str,
    units: pd.Index,
    left_out: np.ndarray,
    left_in: np.ndarray,
    weights: np.ndarray | None = None,
) -> dict[str, Any]:
    """The fields that every result has, from each unit's log predictive density."""
    draws = count_draws(fit.values)
    if weights is not None:
        left_out, left_in = weights * left_out, weights * left_in
    return {
        "elpd": float(left_out.sum()),
        "se": standard_error(left_out, weights),
        "p": float((left_in - left_out).sum()),
        "n_samples": draws,
        "n_data_points": len(units),
        "scale": "log",
        "good_k": good_k(draws),
        "elpd_i": xr.DataArray(left_out, [units], name="elpd_i"),
        "by": by,
        "weights": weights,
        "responses": Responses.of(fit.lowered),
    }


def standard_error(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Of the sum of `values`, which include the `weights`; the sum of the weights is fixed."""
    if weights is not None:
        values = (values - weights * values.sum() / weights.sum())[weights > 0]
    return float(np.sqrt(len(values) * values.var(ddof=1)))
