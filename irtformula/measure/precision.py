"""How well a test measures: reliability, and what each raw score says of theta."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.ir.model import Draws
from irtformula.measure.item_curves import total_information
from irtformula.measure.metric import Metric, is_bank, metric_of
from irtformula.measure.posteriors import grid_summary
from irtformula.measure.respondents import score_respondents
from irtformula.measure.response_function import ResponseFunction, choose_items, item_curves
from irtformula.measure.scoring import score
from irtformula.measure.simulation import simulate
from irtformula.measure.tables import (
    affordable,
    compute_weighted_variance,
    describe_draws,
    named_columns,
)
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import count_draws, take_draws, thin
from irtformula.numeric.responses import category_scores
from irtformula.posterior.summary import interval
from irtformula.result import Fit

_DEVIATES = np.linspace(-5, 5, 101)
_MOST_PERSONS = 200
_SIMULATED_RESPONSES = 500_000
_MARGINAL_EFFORT = 100_000
_DELTA_EFFORT = 300_000
"""Parameters times items beyond which the marginal reliability has no standard error."""
_TABLE_EFFORT = 500_000_000


def reliability(
    fit: Fit,
    responses: Any = None,
    *,
    items: Any = None,
    prob: float = 0.95,
    draws: int | None = None,
    person: str | None = None,
    item: str | None = None,
    response: str | None = None,
    person_data: Any = None,
    coded: bool | None = None,
) -> pd.DataFrame:
    """The proportion of the variance of theta that the test, or the subtest `items`, recovers.

    The row `eap` is var(EAP) / (var(EAP) + mean posterior variance), over the fitted persons or
    over `responses`; a bank without responses simulates them. The row `marginal` follows from the
    test information, for a person who answers every item; it needs a model with one effect per
    person. Persons count by their sampling weights. The other arguments are those of `score`.
    """
    metric = metric_of(fit)
    interval(prob)
    options = {"person": person, "item": item, "response": response, "person_data": person_data}
    options |= {"coded": coded}
    if responses is None and is_bank(fit) and all(x is None for x in options.values()):
        count = _SIMULATED_RESPONSES // len(choose_items(metric, items))
        count = int(np.clip(count, 2_000, 20_000)) if _has_one_effect(metric) else 2_000
        simulated = simulate(fit, persons=count, items=items, seed=0)
        scores, weights = score(fit, simulated, draws=draws or 40), np.ones(count)
    else:
        # The single draw of given parameters holds true abilities, which are not scores.
        count_to_score = 1 if draws is None and count_draws(fit.values) == 1 else draws
        scores, weights = score_respondents(
            fit, responses, items=items, draws=count_to_score, **options
        )
    if np.count_nonzero(weights) < 2:
        raise ResultError("Reliability compares persons, so it needs the responses of several.")
    rows: dict[str, dict[str, Any]] = {"eap": {}}
    for name, theta in zip(metric.columns("reliability"), metric.columns(), strict=True):
        between = compute_weighted_variance(scores[theta].to_numpy(), weights)
        within = np.average(np.square(scores[f"{theta}_sd"]), weights=weights)
        rows["eap"][name] = float(between / (between + within))
    if _has_one_effect(metric):
        summary = named_columns("reliability", _summarize_marginal(fit, items, draws, prob))
        rows["marginal"] = {name: value[0] for name, value in summary.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("kind")


def score_table(
    fit: Fit,
    items: Any = None,
    *,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    draws: int | None = None,
) -> pd.DataFrame:
    """For each raw `score` on these items, the posterior of theta and the `share` who get it.

    The raw score adds up the responses' codes, or their positions from 0 if the codes are not
    numbers. The table is for the reference person, or for one with the covariates `at`.
    """
    metric = metric_of(fit)
    if not _has_one_effect(metric):
        raise ResultError("A raw score stands for one trait, and the model has several effects.")
    points = category_scores(fit.ir)
    if fit.ir.family.scale not in (Scale.BINARY, Scale.ORDINAL) or (points % 1).any():
        raise ResultError("Raw scores need binary or ordered responses, coded as whole numbers.")
    labels, function = item_curves(metric, items, at)
    shared, gains = function.shared(fit.values), (points - points.min()).astype(int)
    nodes = _table_nodes(function, thin(shared, 10))
    work = len(labels) ** 2 * gains.max() * len(gains) * len(nodes) + 1e6
    some = affordable(shared, draws, work / _TABLE_EFFORT, least=10)
    mass, share = np.zeros(()), np.zeros(())
    for draw in (take_draws(some, slice(k, k + 1)) for k in range(count_draws(some))):
        chances = function.probabilities(nodes[:, None, None, None], draw)[:, 0]
        deviates = (nodes - function.people.means(draw).item()) / function.people.sds(draw).item()
        prior = np.exp(-0.5 * np.square(deviates))
        joint = _sum_scores(chances, gains) * (prior / prior.sum())
        totals = joint.sum(axis=1)
        mass, share = mass + joint / np.where(totals > 0, totals, 1)[:, None], share + totals
    possible = np.flatnonzero(share)
    columns = named_columns("theta", grid_summary(nodes, mass[possible].T, prob))
    index = pd.Index(possible + int(points.min()) * len(labels), name="score")
    return pd.DataFrame(columns | {"share": share[possible] / count_draws(some)}, index)


def _has_one_effect(metric: Metric) -> bool:
    return metric.latents.size == 1 and not metric.latents.inner


def _summarize_marginal(fit: Fit, items: Any, draw_count: int | None, prob: float) -> np.ndarray:
    metric, uncertainty = metric_of(fit), Uncertainty(fit)
    labels, function = item_curves(metric, items)
    values = metric.latents.shared(fit.values)
    if uncertainty.uses_delta_method and uncertainty.draw_count * len(labels) > _DELTA_EFFORT:
        return describe_draws(_compute_marginal(function, values)[:, None], prob)
    affordable_count = int(np.clip(_MARGINAL_EFFORT / len(labels), 100, 1_000))
    draws = uncertainty.select_draws(values, affordable_count if draw_count is None else draw_count)
    return uncertainty.summarize(_compute_marginal(function, draws)[:, None], prob, (0, 1))


def _compute_marginal(function: ResponseFunction, draws: Draws) -> np.ndarray:
    """By draw: one less the mean error variance over the variance of theta."""
    metric = function.metric
    people, proportions = metric.people(metric.persons), metric.person_weights
    proportions = proportions / proportions.sum()
    order = np.argsort(people.means(metric.draw_subset).mean(axis=0)[:, 0], kind="stable")
    means = people.means(draws)[:, :, 0]
    variance = np.square(means - (means @ proportions)[:, None]) @ proportions
    # Persons at even weighted quantiles of their expected theta stand for all.
    count = len(order) if len(order) < _MOST_PERSONS and np.ptp(proportions) == 0 else _MOST_PERSONS
    count = count if people.frames else 1
    quantiles = (np.arange(count) + 0.5) / count
    people = people.take(order[np.searchsorted(np.cumsum(proportions[order]), quantiles)])
    means, sds = people.means(draws), people.sds(draws)
    nodes = np.linspace(np.nanmin(means - 5 * sds), np.nanmax(means + 5 * sds), len(_DEVIATES))
    weights = np.exp(-0.5 * np.square(_DEVIATES))
    errors = [
        (1 / (np.interp(mean + sd * _DEVIATES, nodes, information) + sd**-2)).mean(axis=0)
        for mean, sd, information in zip(
            means, sds, total_information(function, nodes, draws), strict=True
        )
    ]
    variance = variance + np.square(sds).mean(axis=(1, 2))
    return 1 - np.average(errors, axis=1, weights=weights) / variance


def _table_nodes(function: ResponseFunction, draws: Draws) -> np.ndarray:
    """An even grid that covers the prior and resolves the narrowest posterior."""
    mean, sd = function.people.means(draws).mean(), function.people.sds(draws).mean()
    most = total_information(function, mean + sd * _DEVIATES, draws).max()
    return np.arange(mean - 8 * sd, mean + 8 * sd, min(0.1 * sd, 0.7 / np.sqrt(most + sd**-2)))


def _sum_scores(chances: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Lord and Wingersky's recursion: from (nodes, items, categories) to (scores, nodes)."""
    total = np.ones((1, len(chances)))
    for item in chances.transpose(1, 2, 0):
        grown = np.zeros((len(total) + gains.max(), len(chances)))
        for gain, chance in zip(gains, item, strict=True):
            grown[gain : gain + len(total)] += total * chance
        # Values this small would turn subnormal, and so very slow.
        grown[grown < 1e-250] = 0
        total = grown
    return total
