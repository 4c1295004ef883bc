"""Cross-validation by fitting again: K-fold, and exact leave-one-out where smoothing fails."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from irtformula.batch.many import FIT_OPTIONS, fit_many
from irtformula.checks.elpd import KFold, Loo, standard_error, totals
from irtformula.checks.leave_one_out import quiet_loo
from irtformula.checks.pointwise import require_posterior, resolve_unit
from irtformula.checks.same_responses import Responses, matching_rows
from irtformula.checks.units import Units
from irtformula.data.tables import warn
from irtformula.errors import Error, Remedy, ResultError, SamplingError, listing
from irtformula.ir.model import Draws
from irtformula.model import Model, refuse_unknown
from irtformula.numeric.new_levels import draw_effects
from irtformula.numeric.trait import by_level
from irtformula.result import Fit

_INHERITED = ("chains", "draws", "warmup", "seed", "adapt_delta", "max_treedepth")


def kfold(
    fit: Fit, k: int = 10, by: str | None = None, *, seed: int = 0, **batch_options: Any
) -> KFold:
    """K-fold cross-validation: fit `k` times, each time without a share of the data.

    `by="response"` holds out single responses, spread over the persons. `by="person"` holds out
    whole persons and integrates their abilities out. `by="item"` holds out whole items, and draws
    their effects from the fitted distribution. Fits to the same responses get the same folds from
    the same `seed`. The sampler's settings are those of `fit`; these and `directory`, `executor`,
    `cores` and `progress` can be passed as for `fit_many`. The default of `by` is as for `loo`.
    """
    require_posterior(fit, "kfold")
    _validate_batch_options(batch_options)
    by = resolve_unit(fit, by)
    units = Units(fit, by)
    if not isinstance(k, int | np.integer) or not 2 <= k <= len(units.index):
        raise ResultError(
            f"k is a whole number from 2 to {len(units.index):,}, the number of {by}s, not {k!r}."
        )
    folds = units.folds(k, np.random.default_rng(seed))
    held_out = {f"fold {number + 1}": folds == number for number in range(k)}
    if by != "response":
        _warn_of_own_parameters(fit, units, held_out["fold 1"])
    left_out, converged = _cross_validate(fit, units, held_out, seed, batch_options)
    left_in = units.log_density(fit.values, fit.chains, np.ones(len(folds), dtype=bool))
    remarks = [f"{k} folds."] + ["Some of their fits did not converge."] * (not converged)
    fields = totals(fit, by, units.index, left_out, left_in, units.weights)
    return KFold(**fields, n_folds=k, warning=not converged, remarks=remarks)


def reloo(
    fit: Fit,
    result: Loo | None = None,
    *,
    by: str | None = None,
    most: int = 20,
    **batch_options: Any,
) -> Loo:
    """`loo`, with one exact refit for each response or person whose Pareto k is too high.

    Pass the `result` of `loo` if you have it; `by` is then its own. More than `most` refits are
    refused. Other options are as for `kfold`.
    """
    require_posterior(fit, "reloo")
    _validate_batch_options(batch_options)
    if not isinstance(most, int | np.integer) or most < 0:
        raise ResultError(f"most must be a non-negative integer; got {most!r}.")
    result = quiet_loo(fit, by) if result is None else result
    if not isinstance(result, Loo):
        raise ResultError("reloo takes a fit, and then the result of loo() on it.")
    if by not in (None, result.by):
        raise ResultError(f"by={by!r} contradicts the result, which is by {result.by}.")
    rows = matching_rows(result.responses, Responses.of(fit.lowered), ("the result", "the fit"))
    if (np.diff(rows) < 0).any():
        raise ResultError("The result has the rows in another order than the fit. Leave it out.")
    is_high = (result.pareto_k > result.good_k).to_numpy()
    if not is_high.any():
        return result
    if is_high.sum() > most:
        raise ResultError(
            f"{is_high.sum():,} {result.by}s have a high Pareto k, and each takes a fit. "
            "K-fold cross-validation takes 10.",
            Remedy("most", int(is_high.sum()), "to reloo to go ahead"),
        )
    units = Units(fit, result.by)
    held_out = {
        f"without {units.index.name} {units.index[place]}": np.arange(len(is_high)) == place
        for place in np.flatnonzero(is_high)
    }
    exact, converged = _cross_validate(fit, units, held_out, 0, batch_options)
    weights = 1.0 if result.weights is None else result.weights
    values = np.where(is_high, weights * exact, result.elpd_i)
    remarks = [f"Refits replaced {is_high.sum()} estimates with a high Pareto k, now set to 0."]
    return replace(
        result,
        elpd=float(values.sum()),
        se=standard_error(values, result.weights),
        p=result.p + result.elpd - float(values.sum()),
        elpd_i=result.elpd_i.copy(data=values),
        pareto_k=result.pareto_k.where(~is_high, 0.0),
        warning=not converged,
        remarks=remarks + ["Some of these fits did not converge."] * (not converged),
    )


def _validate_batch_options(options: Mapping[str, Any]) -> None:
    """Reject the options that `fit_many` does not have, or that would change the folds' model."""
    fit_options = [name for name in FIT_OPTIONS if name != "prior_only"]
    refuse_unknown(options, [*fit_options, "directory", "executor", "cores", "refit", "progress"])


def _cross_validate(
    fit: Fit, units: Units, held_out: Mapping[str, np.ndarray], seed: int, options: dict[str, Any]
) -> tuple[np.ndarray, bool]:
    """Each held-out unit's log predictive density, and whether all fits converged."""
    settings = {x: fit.record.settings[x] for x in _INHERITED if x in fit.record.settings}
    models = {name: _Without(fit, each[units.of_row]) for name, each in held_out.items()}
    refits, rng = fit_many(models, **settings | options), np.random.default_rng(seed)
    values = np.full(len(units.index), np.nan)
    for name, members in held_out.items():
        refit = refits[name]
        if isinstance(refit, Error):
            raise SamplingError(f"The fit '{name}' failed. {refit}") from refit
        draws = _with_unseen_levels(fit, refit, rng)
        values[members] = units.log_density(draws, refit.chains, members)
    return values, all(isinstance(x, Fit) and x.converged for x in refits.values())


class _Without(Model):
    """A fit's model less some responses. Levels, transforms and priors stay as they were."""

    def __init__(self, fit: Fit, is_held_out: np.ndarray) -> None:
        whole, kept = fit.lowered, np.flatnonzero(~is_held_out)
        data, response = whole.data.copy(), fit.ir.response
        data[response] = data[response].mask(data.index.isin(whole.rows[is_held_out]))
        self.lowered = replace(
            whole, frame=whole.frame.take(kept), rows=whole.rows[kept], data=data
        )
        self.optimize = fit.record.settings.get("optimize", True)
        self._table, self._priors = data, ()


def _with_unseen_levels(fit: Fit, refit: Fit, rng: np.random.Generator) -> Draws:
    """A refit cannot know the `by` group of a level without rows, so its effects are drawn anew."""
    draws = dict(refit.values)
    for block in fit.ir.blocks:
        groups = by_level(fit.ir, fit.lowered.frame, block)
        unseen = np.bincount(refit.lowered.frame.codes[block.factor], minlength=len(groups)) == 0
        if unseen.any():
            draws[block.name] = draws[block.name].copy()
            draws[block.name][:, unseen] = draw_effects(block, draws, groups[unseen], rng)
    return draws


def _warn_of_own_parameters(fit: Fit, units: Units, members: np.ndarray) -> None:
    model, frame = fit.ir, fit.lowered.frame
    training = frame.take(np.flatnonzero(~members[units.of_row]))
    idle: list[str] = []
    for each in model.predictors.values():
        if each.design and each.coefficients:
            before, after = (
                x.designs[each.design].count_nonzero(axis=0) for x in (frame, training)
            )
            is_idle = (before > 0) & (after == 0) & ~model.is_constant(each.coefficients)
            idle += np.array(model.names(each.coefficients))[is_idle].tolist()
    if model.steps:
        firsts = np.setdiff1d(frame.columns["first"], training.columns["first"]).astype(int)
        idle += [model.intercepts[0].names[first] for first in firsts]
    if idle:
        warn(
            f"Only held-out {units.by}s inform {listing(idle, 4)}, which leaves them to their "
            f"priors. To learn about new {units.by}s from the others, write (1 | {units.by})."
        )
