"""Maximum likelihood fits side by side: AIC, BIC, and likelihood-ratio tests of nested ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc
from threadpoolctl import threadpool_limits

from irtformula.data.tables import warn
from irtformula.errors import ConvergenceWarning, ResultError
from irtformula.fitting.maximize.search import Surface
from irtformula.posterior.estimates import criteria
from irtformula.result import Fit

_SAME = 1e-7
"""The mean squared difference in a person's log likelihood below which two models agree."""
_ROUNDING = 0.01


def likelihood_table(fits: Mapping[str, Fit], rows: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """`rows` lists each fit's responses in one shared order."""
    table = pd.DataFrame(
        [criteria(fit.record) for fit in fits.values()],
        pd.Index(list(fits), name="model", tupleize_cols=False),
    ).sort_values("parameters", kind="stable")
    if len({fit.record.facts["persons"] for fit in fits.values()}) > 1:
        raise ResultError(
            "These models group the responses into different persons. Give each the same person=."
        )
    with threadpool_limits(1):
        tests = [_test(name, table, fits, rows) for name in table.index]
    columns = ["against", "chi_square", "df", "p_value", "on_boundary"]
    tested = pd.DataFrame(tests, table.index, columns)
    tested["warning"] = [not fits[name].converged for name in table.index]
    return table.join(
        tested.astype(
            {"chi_square": float, "df": "Int64", "p_value": float, "on_boundary": "boolean"}
        )
    )


def _test(
    name: str, table: pd.DataFrame, fits: Mapping[str, Fit], rows: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """Against the largest of the models that this one contains."""
    gains = table.loc[name] - table[table["parameters"] < table.at[name, "parameters"]]
    for other in gains.sort_values(["parameters", "log_likelihood"]).index:
        is_nested, on_boundary = _nesting(fits[other], fits[name], rows[other], rows[name])
        if not is_nested:
            continue
        statistic, df = 2 * gains.at[other, "log_likelihood"], gains.at[other, "parameters"]
        if statistic < -_ROUNDING:
            warn(
                f"'{name}' contains '{other}' and yet fits worse, so its search found a lesser "
                "peak. Move its starting values, which are its priors' centres.",
                ConvergenceWarning,
            )
            return {"against": other}
        design_effect = _compute_design_effect(fits[other], fits[name], df)
        if not design_effect > 0:
            warn(
                f"The design effect of the parameters that '{name}' adds to '{other}' is estimated "
                f"as {design_effect:.2g}, so there is no valid test. Use their standard errors."
            )
            return {"against": other}
        statistic /= design_effect
        return {
            "against": other,
            "chi_square": max(statistic, 0),
            "df": int(df),
            "p_value": chdtrc(df, max(statistic, 0)),
            "on_boundary": on_boundary,
        }
    return {}


def _compute_design_effect(small: Fit, large: Fit, df: float) -> float:
    """Return the mean of the weighted statistic per degree of freedom under the small model.

    Dividing by it is the scaled difference test of Satorra and Bentler. It is 1 without weights.
    """
    small_count, large_count = (
        facts.get("effective_parameters", facts["parameters"])
        for facts in (small.record.facts, large.record.facts)
    )
    return float((large_count - small_count) / df)


def _nesting(
    small: Fit, large: Fit, small_rows: np.ndarray, large_rows: np.ndarray
) -> tuple[bool, bool]:
    """Whether the large model can mimic the small one, and only at the edge of its range.

    Formulas do not show this: a Rasch model's sd is a 2PL's common slope. So the large model is
    made to reproduce every person's log likelihood under the small one, at an arbitrary point.
    """
    inner, outer = _surface(small), _surface(large)
    point = inner.scattered(0.2)
    inner.refine(point)
    persons = outer.likelihood.persons
    same = np.zeros(persons.size, dtype=int)
    same[persons.codes[large_rows]] = inner.likelihood.persons.codes[small_rows]
    target = inner(point).by_person[same] * (np.bincount(persons.codes, minlength=len(same)) > 0)

    def distance(by_person: np.ndarray) -> tuple[float, np.ndarray]:
        differences = by_person - target
        return float(np.mean(np.square(differences))), 2 * differences / len(differences)

    found = outer.minimize(outer.scattered(0.05), distance, _SAME / 100)
    if not distance(outer(found).by_person)[0] < _SAME:
        return False, False
    lower, upper = outer.coordinates.bounds
    at_bound = np.minimum(found - lower, upper - found) < 0.01
    return True, bool((at_bound | outer.faded(found)).any())


def _surface(fit: Fit) -> Surface:
    model, stored = fit.ir, fit.record.facts["start"]
    start = {x: np.array([[stored[name] for name in model.names(x)]]) for x in model.parameters}
    return Surface(model, fit.lowered.frame, start)
