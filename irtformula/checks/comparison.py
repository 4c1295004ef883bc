"""Several models of the same responses, in one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from irtformula.checks.elpd import QUESTIONS, SHORT_NAMES, Elpd, standard_error
from irtformula.checks.leave_one_out import quiet_loo, quiet_waic, warned
from irtformula.checks.likelihood_ratio import likelihood_table
from irtformula.checks.same_responses import Responses, matching_rows
from irtformula.data.tables import warn
from irtformula.errors import Error, ResultError, listing
from irtformula.measure.metric import is_estimate
from irtformula.result import Fit


def compare(
    fits: Mapping[str, Fit | Elpd | Error],
    by: str | None = None,
    *,
    method: str | None = None,
    draws: int | None = None,
    reloo: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Rank models of the same responses, best first.

    `fits` maps names to fits, or to results of `loo`, `waic` or `kfold`. `by` is `response` or
    `person`, and `method` is `loo` (the default) or `waic`. `elpd_diff` is the distance
    from the best model and `dse` its standard error; the `looic` columns are the same times -2.
    `weight` is the model's share in the best predictive mixture. Failures from `fit_many` are left
    out, with a warning. `draws`, `reloo` and the default of `by` are as for `loo`.

    Maximum likelihood fits are listed from the fewest parameters up, with `log_likelihood`, `aic`
    and `bic`. Each is tested `against` the largest of the others that is a special case of it:
    `chi_square`, `df` and `p_value`, which is too large if that case lies `on_boundary`.
    """
    entries = _usable(fits)
    responses = {
        name: x.responses if isinstance(x, Elpd) else Responses.of(x.lowered)
        for name, x in entries.items()
    }
    first = next(iter(entries))
    rows = {x: matching_rows(responses[first], responses[x], (first, x)) for x in entries}
    is_peak = [isinstance(x, Fit) and is_estimate(x) for x in entries.values()]
    if any(is_peak):
        if not all(is_peak):
            raise ResultError(
                "Maximum likelihood fits and posteriors are not on one scale. Use fit() for every "
                "model, or maximize() for every model."
            )
        if by not in (None, "person") or method or draws is not None or reloo:
            raise ResultError("Maximum likelihood fits are compared by person. Drop the options.")
        return likelihood_table(entries, rows)
    results = _results(entries, by, method, draws, reloo, progress)
    values = pd.DataFrame({x: _aligned(results[x], results[first], rows[x]) for x in results})
    if values.isna().any(axis=None):
        raise ResultError(
            "These models group the responses into different persons. Give each the same person=."
        )
    values = values.reindex(results[first].elpd_i.to_series().index)
    return _table(results, values, results[first].weights)


def _usable(fits: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(fits, Mapping):
        raise ResultError("compare takes a dict of names and fits: compare({'1PL': a, '2PL': b}).")
    entries = {name: x for name, x in fits.items() if not isinstance(x, Error)}
    for name, entry in entries.items():
        if not isinstance(entry, Fit | Elpd):
            raise ResultError(
                f"'{name}' is a {type(entry).__name__}. Pass a fit or a result of loo()."
            )
        if isinstance(entry, Fit) and "y" not in entry.lowered.frame.columns:
            raise ResultError(f"'{name}' is an item bank, which holds no responses to compare on.")
    if not entries:
        raise ResultError("There is no fit to compare.")
    if failed := [name for name in fits if name not in entries]:
        warn(f"The comparison leaves out {listing(failed)}, which did not fit.")
    return entries


def _results(
    entries: dict[str, Any],
    by: str | None,
    method: str | None,
    draws: int | None,
    reloo: bool,
    progress: bool | None,
) -> dict[str, Elpd]:
    """Fits follow the results beside them, so that all answer one question in one way."""
    given = [x for x in entries.values() if isinstance(x, Elpd)]
    questions = {x.by for x in given} | ({by} if by else set())
    if len(questions) > 1:
        raise ResultError(
            f"Results by {' and by '.join(sorted(questions))} answer different questions. Use one."
        )
    if method not in (None, "loo", "waic"):
        raise ResultError(
            f"method is 'loo' or 'waic', not {method!r}. For K-fold, pass the results of kfold()."
        )
    uses_waic = {x.kind == "waic" for x in given} | ({method == "waic"} if method else set())
    if len(uses_waic) > 1:
        raise ResultError("WAIC cannot be ranked against cross-validation. Use one method.")
    if len(given) == len(entries) and (draws is not None or reloo):
        raise ResultError("draws and reloo apply to fits, and every entry is a result already.")
    if reloo and any(uses_waic):
        raise ResultError("reloo applies to leave-one-out cross-validation, not to WAIC.")
    by = next(iter(questions), None)

    def estimate(fit: Fit) -> Elpd:
        if any(uses_waic):
            return quiet_waic(fit, by, draws, progress)
        return quiet_loo(fit, by, draws, progress, reloo)

    results = {}
    for name, entry in entries.items():
        try:
            results[name] = (
                entry if isinstance(entry, Elpd) else warned(estimate(entry), f"'{name}': ")
            )
        except ResultError as error:
            raise ResultError(f"'{name}': {error.cause}", *error.remedies) from None
    return results


def _aligned(result: Elpd, first: Elpd, rows: np.ndarray) -> pd.Series:
    values = result.elpd_i.to_series()
    if result.by != "response":
        return values
    return values.iloc[rows].set_axis(first.responses.table.index)


def _table(
    results: dict[str, Elpd], values: pd.DataFrame, weights: np.ndarray | None
) -> pd.DataFrame:
    """`weights` are the sampling weights of the rows of `values`, which include them."""
    names = sorted(results, key=lambda name: -results[name].elpd)
    best, differences = results[names[0]], values.sub(values[names[0]], axis=0)
    table = pd.DataFrame(
        {
            "rank": range(len(names)),
            "elpd": [results[name].elpd for name in names],
            "se": [results[name].se for name in names],
            "p": [results[name].p for name in names],
            "elpd_diff": [results[name].elpd - best.elpd for name in names],
            "dse": [standard_error(differences[name].to_numpy(), weights) for name in names],
        },
        pd.Index(names, name="model", tupleize_cols=False),
    )
    criterion = "waic" if best.kind == "waic" else "looic"
    table[criterion] = -2 * table["elpd"]
    table[f"{criterion}_diff"] = 2 * table["elpd_diff"].abs()
    table[f"{criterion}_dse"] = 2 * table["dse"]
    table["weight"] = _compute_stacking_weights(values[names].to_numpy(), weights)
    table["warning"] = [results[name].warning for name in names]
    table["method"] = [SHORT_NAMES[results[name].kind] for name in names]
    table["by"] = best.by
    table.attrs["question"] = QUESTIONS[best.by]
    return table


def _compute_stacking_weights(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the mixture of the columns' predictive densities with the highest log score."""
    weights = np.ones(len(values)) if weights is None else weights
    values, weights = values[weights > 0] / weights[weights > 0, None], weights[weights > 0]
    # The mixture ignores what all models share, and a long test's density would underflow with it.
    densities = np.exp(np.maximum(values - values.max(axis=1, keepdims=True), -300))
    model_count, weights = values.shape[1], weights / weights.sum()

    def compute_loss(mixture: np.ndarray) -> tuple[float, np.ndarray]:
        # At the minimum, the last term makes the mixture sum to 1 with no constraint.
        mixed = densities @ mixture
        return mixture.sum() - weights @ np.log(mixed), 1 - (weights / mixed) @ densities

    mixture = optimize.minimize(
        compute_loss,
        np.full(model_count, 1 / model_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-12, None)] * model_count,
        options={"ftol": 0, "gtol": 1e-11},
    ).x
    return np.asarray(mixture / mixture.sum()).round(6)
