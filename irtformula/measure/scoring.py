"""Scores and plausible values for any persons, without refitting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.tables import warn
from irtformula.errors import DataError, DataWarning, Remedy, listing
from irtformula.measure.abilities import theta_draws
from irtformula.measure.estimates import estimate
from irtformula.measure.metric import is_estimate, metric_of
from irtformula.measure.people import People
from irtformula.measure.posteriors import Adaptive, Posteriors
from irtformula.measure.responses import Sheet, read_responses
from irtformula.measure.roster import list_persons
from irtformula.measure.tables import affordable, require_choice, trait_columns, whole_number
from irtformula.numeric.evaluate import count_draws, take_draws, thin
from irtformula.posterior.summary import describe_normal, interval
from irtformula.result import Fit

METHODS = ("eap", "map", "wle", "ml")
_GRID_EFFORT = 40_000_000
_ADAPTIVE_EFFORT = 2_000_000
"""Response-draw pairs beyond which each engine thins the draws."""


def score(
    fit: Fit,
    responses: Any = None,
    method: str = "eap",
    *,
    prob: float = 0.95,
    draws: int | None = None,
    person: str | None = None,
    item: str | None = None,
    response: str | None = None,
    person_data: Any = None,
    coded: bool | None = None,
    by: str | list[str] | None = None,
    pool_occasions: bool = False,
) -> pd.DataFrame:
    """Each person's `theta`, its sd and interval, and the number of `responses` behind it.

    Args:
        fit: A fit or an item bank.
        responses: A long table, or a wide one with a column per item, on any of the items. By
            default, the fit's own.
        method: `eap`, the posterior mean, carries the items' uncertainty. `map` is the posterior
            mode, `wle` Warm's weighted likelihood estimate, and `ml` the maximum of the
            likelihood, which is infinite for a perfect score. These three take the items as known.
        draws: How many draws of the item parameters to use; by default as many as are cheap.
        person: The id column of `responses`, where it differs from the fit's.
        item: Likewise its item column.
        response: Likewise its response column.
        person_data: The persons' covariates, if the model has any and `responses` lacks them.
        coded: False for raw answers, which get the key, reversal and missing codes that `compose`
            applied to the fitted table; True for responses that are already coded. By default it
            is inferred, and responses that could be either are refused.
        by: Columns that identify the occasion, for a score per person and occasion.
        pool_occasions: Give one score for all responses of a person in a long table, even if
            they repeat items or come from several occasions.
    """
    require_choice(method, "method", METHODS)
    interval(prob)
    sheet = read_responses(
        fit,
        responses,
        person=person,
        item=item,
        response=response,
        person_data=person_data,
        coded=coded,
        by=by,
        pool_occasions=bool(pool_occasions),
    )
    scores = score_sheet(fit, sheet, method, prob, draws)
    warn_of_nonrespondents(sheet, "their prior" if method in ("eap", "map") else "NaN")
    is_unbounded = np.isinf(scores[sheet.metric.columns()]).any(axis=1).to_numpy()
    if is_unbounded.any():
        cause = (
            "The likelihood has no finite maximum for the persons "
            f"{listing(scores.index[is_unbounded], 5)}, as with a perfect or a zero score, so "
            "their theta is infinite."
        )
        warn(DataWarning(cause, Remedy("method", "wle", "for finite scores")))
    return scores


def score_sheet(
    fit: Fit, sheet: Sheet, method: str, prob: float, draws: int | None = None
) -> pd.DataFrame:
    """The table of `score`, without its warnings."""
    metric = sheet.metric
    shared = metric.latents.shared(fit.values)
    table = np.full((4, len(sheet.persons), len(metric.traits)), np.nan)
    if method in ("eap", "map"):
        table = describe_prior(fit, sheet, prob)
    for who, batch in sheet.batches():
        posteriors = Posteriors(batch, shared)
        effort = _ADAPTIVE_EFFORT if isinstance(posteriors.engine, Adaptive) else _GRID_EFFORT
        subset = affordable(posteriors.draws, draws, len(sheet.person) / effort, least=100)
        if method == "eap":
            table[:, who] = posteriors.engine.summary(subset, prob)
        elif method == "map" and (metric.latents.size > 1 or metric.latents.inner):
            mode, sd = Adaptive(batch.function).modes(subset)
            table[:, who] = describe_normal(mode, sd, prob)
        else:
            theta, sd = estimate(posteriors, method, draws)
            table[:, who] = describe_normal(theta, sd, prob)
    columns = trait_columns(metric.columns(), table) | {"responses": sheet.count_responses()}
    return pd.DataFrame(columns, sheet.index)


def plausible_values(
    fit: Fit,
    responses: Any = None,
    n: int = 5,
    *,
    seed: int | None = None,
    person: str | None = None,
    item: str | None = None,
    response: str | None = None,
    person_data: Any = None,
    coded: bool | None = None,
    by: str | list[str] | None = None,
    pool_occasions: bool = False,
) -> pd.DataFrame:
    """`n` random values of each person's theta, in a long table: `person`, `draw` and `theta`.

    All persons of one `draw` share one draw of the item parameters. Analyse each draw alone and
    pool the results. Without `responses` they are for the persons of the fitted table. The other
    arguments are those of `score`.
    """
    metric, rng, n = metric_of(fit), np.random.default_rng(seed), whole_number(n, "n")
    sheet = read_responses(
        fit,
        responses,
        person=person,
        item=item,
        response=response,
        person_data=person_data,
        coded=coded,
        by=by,
        pool_occasions=bool(pool_occasions),
    )
    total = count_draws(fit.values)
    chosen = take_draws(fit.values, rng.choice(total, n, replace=n > total))
    shared = metric.latents.shared(chosen)
    theta = np.full((n, len(sheet.persons), len(metric.traits)), np.nan)
    if responses is None and n <= total and not is_estimate(fit):
        theta[:, list_persons(metric)[1]] = theta_draws(fit, chosen)
    else:
        for who, batch in sheet.batches():
            posteriors = Posteriors(batch, shared)
            theta[:, who] = posteriors.engine.sample(posteriors.draws, rng)
    for who, people in _iterate_priors(sheet):
        theta[:, who] = people.sample(shared, rng)
    warn_of_nonrespondents(sheet, "values from their prior")
    keys = sheet.index.repeat(n).to_frame(index=False)
    values = theta.swapaxes(0, 1).reshape(-1, len(metric.traits))
    draws = np.tile(range(n), len(sheet.persons))
    return keys.assign(draw=draws, **dict(zip(metric.columns(), values.T, strict=True)))


def warn_of_nonrespondents(sheet: Sheet, outcome: str) -> None:
    if len(labels := sheet.index[_find_nonrespondents(sheet)]):
        warn(f"The persons {listing(labels, 5)} have no responses, and get {outcome}.")


def describe_prior(fit: Fit, sheet: Sheet, prob: float) -> np.ndarray:
    """Mean, sd and interval, shape (4, persons, traits): the prior without responses, else NaN."""
    metric = sheet.metric
    table = np.full((4, len(sheet.persons), len(metric.traits)), np.nan)
    for who, people in _iterate_priors(sheet):
        draws = thin(metric.latents.shared(fit.values), 400)
        means = people.means(draws)
        variance = np.square(people.sds(draws)).mean(axis=0) + means.var(axis=0)
        table[:, who] = describe_normal(means.mean(axis=0), np.sqrt(variance), prob)
    return table


def _find_nonrespondents(sheet: Sheet) -> np.ndarray:
    """The indices of the persons who have their covariates but no response."""
    has_covariates = sheet.persons.notna().to_numpy().all(axis=1)
    return np.flatnonzero((sheet.count_responses() == 0) & has_covariates)


def _iterate_priors(sheet: Sheet) -> Iterator[tuple[np.ndarray, People]]:
    """Indices and priors of the persons without responses, where the prior is defined."""
    pending = [_find_nonrespondents(sheet)]
    while pending:
        who = pending.pop()
        if not len(who):
            continue
        try:
            people = sheet.metric.people(sheet.persons.iloc[who])
        except DataError:
            # A covariate level that no respondent has defines no prior. Bisect to find those.
            pending += np.array_split(who, 2) if len(who) > 1 else []
        else:
            yield who, people
