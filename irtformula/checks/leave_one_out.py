"""Predictive accuracy from one fit: leave-one-out cross-validation and WAIC."""

import numpy as np
import pandas as pd
import xarray as xr

from irtformula.checks import importance
from irtformula.checks.elpd import Elpd, Loo, totals
from irtformula.checks.pointwise import pointwise, require_posterior, resolve_unit, thinned
from irtformula.data.tables import warn
from irtformula.errors import DataWarning, Remedy, ResultError
from irtformula.result import Fit

_MOST_WAIC_VARIANCE = 0.4


def loo(
    fit: Fit,
    by: str | None = None,
    *,
    draws: int | None = None,
    reloo: bool = False,
    progress: bool | None = None,
) -> Loo:
    """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

    `by="response"` asks how well the model predicts another response of the same persons.
    `by="person"` asks about new persons, with the abilities integrated out: use it to judge person
    covariates, which the persons' own effects otherwise absorb. Left open, `progress` shows a bar
    only where the wait is long. See `pareto_table` and `reloo` if it warns. The default of `by`
    is `response`, or `person` for a fit with person weights.

    `draws` is how many draws to use. The default is all, or as few as 400 where integrating out
    several effects of each person is costly. `reloo=True` passes the result through `reloo`.
    """
    return warned(quiet_loo(fit, by, draws, progress, reloo))


def waic(
    fit: Fit, by: str | None = None, *, draws: int | None = None, progress: bool | None = None
) -> Elpd:
    """The widely applicable information criterion, on the scale of `loo` and with its arguments."""
    return warned(quiet_waic(fit, by, draws, progress))


def warned[Result: Elpd](result: Result, prefix: str = "") -> Result:
    if result.warning:
        remedies = []
        if isinstance(result, Loo) and (result.pareto_k > result.good_k).any():
            remedies.append(Remedy("reloo", True, "to refit the model without each of them"))
        warn(DataWarning(prefix + " ".join(result.remarks), *remedies))
    return result


def quiet_loo(
    fit: Fit,
    by: str | None,
    draws: int | None = None,
    progress: bool | None = None,
    reloo: bool = False,
) -> Loo:
    require_posterior(fit, "loo")
    by, full_fit = resolve_unit(fit, by), fit
    fit = thinned(fit, by, draws)
    values = pointwise(fit, by, progress)
    left_out, left_in, pareto_k = np.hstack(
        [importance.leave_one_out(*x) for x in values.iterate_weighted()]
    )
    fields = totals(fit, by, values.units, left_out, left_in, values.weights)
    high = int((pareto_k > fields["good_k"]).sum())
    remark = f"Every Pareto k is at most {fields['good_k']:.2f}, so the estimate is reliable."
    if high:
        remark = (
            f"Pareto k is above {fields['good_k']:.2f} for {high:,} of {len(pareto_k):,} {by}s."
        )
        remark += " Their estimates are unreliable."
    shapes = xr.DataArray(pareto_k, [values.units], name="pareto_k")
    result = Loo(**fields, pareto_k=shapes, warning=bool(high), remarks=[remark])
    if not reloo:
        return result
    # The refitting module imports this one.
    from irtformula.checks import refitting

    return refitting.reloo(full_fit, result, progress=progress is not False)


def quiet_waic(fit: Fit, by: str | None, draws: int | None, progress: bool | None) -> Elpd:
    require_posterior(fit, "waic")
    by = resolve_unit(fit, by)
    fit = thinned(fit, by, draws)
    values = pointwise(fit, by, progress)
    left_in, variances = np.hstack(
        [[importance.log_mean_exp(x), x.var(axis=1, ddof=1)] for x in values.pieces]
    )
    remarks, weights = [], 1.0 if values.weights is None else values.weights
    if high := int((weights**2 * variances > _MOST_WAIC_VARIANCE).sum()):
        remarks.append(
            f"The log likelihood has a variance above {_MOST_WAIC_VARIANCE} for {high:,} of "
            f"{len(variances):,} {by}s, where WAIC is too optimistic. Leave-one-out "
            "cross-validation is more reliable."
        )
    fields = totals(fit, by, values.units, left_in - weights * variances, left_in, values.weights)
    return Elpd(**fields, warning=bool(high), remarks=remarks)


def pareto_table(result: Loo | Fit, by: str | None = None) -> pd.DataFrame:
    """Where `loo` is unreliable: the responses or persons with a high Pareto k, worst first.

    `by="item"` or `by="person"` counts the responses of a response-level result instead: `high`
    of `responses`, and the largest `pareto_k`.
    """
    result = loo(result) if isinstance(result, Fit) else result
    if not isinstance(result, Loo):
        raise ResultError("pareto_table takes a fit or the result of loo().")
    table = pd.DataFrame({x: result[x].to_series() for x in ("pareto_k", "elpd_i")})
    labels = result.responses.labels if result.by == "response" else []
    table = result.responses.table[labels].join(table) if labels else table
    is_high = table["pareto_k"] > result.good_k
    if by in (None, result.by):
        return table[is_high].sort_values("pareto_k", ascending=False)
    if by not in labels:
        choices = " or ".join(repr(x) for x in (result.by, *labels))
        raise ResultError(f"For this result by is {choices}, not {by!r}.")
    groups = table.assign(high=is_high).groupby(by, observed=True)
    counts = groups.agg(
        responses=("high", "size"), high=("high", "sum"), pareto_k=("pareto_k", "max")
    )
    return counts[counts["high"] > 0].sort_values(["high", "pareto_k"], ascending=False)
