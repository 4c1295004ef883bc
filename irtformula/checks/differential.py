"""Differential item functioning: items that treat equally able persons differently by group."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.dif_curves import CurveEvaluator
from irtformula.checks.dif_design import count_parameters
from irtformula.checks.dif_effects import compute_impact, summarize_effects
from irtformula.checks.dif_estimation import compare_groups
from irtformula.checks.dif_model import GroupLikelihood
from irtformula.checks.dif_population import Population
from irtformula.checks.grouping import observe_groups
from irtformula.checks.observed import Observed
from irtformula.checks.significance import false_discovery, flag_rate
from irtformula.data.levels import label
from irtformula.data.tables import as_list, warn
from irtformula.errors import ConvergenceWarning, DataError, ResultError, suggestion
from irtformula.measure.metric import is_bank, metric_of
from irtformula.measure.tables import SUFFIXES
from irtformula.posterior.memory import require_memory
from irtformula.result import Fit

MAX_PARAMETER_COUNT = 10_000
"""Of the two-group model, whose information matrix is dense. A binary item has five."""
_MIN_COMMON_ITEM_COUNT = 3
_EFFECTS = ("uniform", "nonuniform", "score_difference", "absolute_difference")
_ESTIMATE_COLUMNS = [name + suffix for name in _EFFECTS for suffix in SUFFIXES]


def dif(
    fit: Fit,
    group: Any,
    responses: Any = None,
    *,
    person_data: Any = None,
    reference: Any = None,
    anchors: Iterable[Any] | None = None,
    coded: bool | None = None,
    prob: float = 0.95,
    seed: int | None = 0,
) -> pd.DataFrame:
    """By item: how its curve in each focal `group` differs from the reference group's.

    Each pair of groups is fitted by marginal maximum likelihood, with its own mean and sd of every
    trait in each group, and with the fit's person weights. Nothing is sampled again.

    `uniform` is the focal group's advantage in log odds per score point, and `nonuniform` its
    relative gain in slope. `score_difference` is the focal persons' mean gain in expected score,
    and `absolute_difference` the mean size of their gain or loss. Each has an sd and an interval.
    `chi_square` tests the slope and all thresholds on `df` degrees of freedom; `adjusted_p` is
    Benjamini and Hochberg's, and an item is `flagged` if that is 1 - `prob` or less.
    `attrs["impact"]` holds the true differences, and `attrs["impact_sd"]` their standard errors.
    A group that cannot be compared with the reference gets NaN and a warning.

    Args:
        fit: A fit to binary or ordinal responses, or an item bank. It need not know the groups.
        group: A column of the fit's data, of `responses` or of `person_data`; or a Series or dict
            by person. Each group but the reference gets its own rows.
        responses: Responses to use in place of the fit's own, long or wide.
        person_data: A table with the persons' ids and `group`. A long table will do.
        reference: The group to compare with; by default the first level.
        anchors: Items known to be free of DIF. By default they are found, assuming that more
            than half of the items are.
        coded: Whether `responses` already have the fit's coding, as for `score`.
        prob: The probability of the intervals; 1 - `prob` is the false discovery rate.
        seed: For the effects on the score scale, which are summaries of normal draws.
    """
    rate, metric = flag_rate(prob), metric_of(fit)
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise ResultError(f"seed must be a non-negative integer or None; got {seed!r}.")
    if responses is None and not is_bank(fit):
        _validate_size(np.ones(len(fit.ir.factors[metric.item].labels), dtype=int))
    observed, members, names = observe_groups(
        fit, group, responses, person_data, reference, coded=coded
    )
    is_named = None if anchors is None else _resolve_anchors(observed.items, anchors)
    step_counts = np.zeros(len(observed.items), dtype=int)
    by_row = CurveEvaluator(observed.panel.latents.model).get_step_counts(observed.panel)
    np.maximum.at(step_counts, observed.item_codes, by_row)
    _validate_size(step_counts)
    if observed.person_weights is not None:
        members = np.where(observed.person_weights > 0, members, -1)
    rows = [np.flatnonzero(members[observed.panel.persons] == code) for code in range(len(names))]
    counts = [np.bincount(observed.item_codes[x], minlength=len(step_counts)) for x in rows]
    obstacles = {
        code: _explain_incomparability(
            counts[0] * counts[code] > 0, is_named, names[0], names[code]
        )
        for code in range(1, len(names))
    }
    if all(obstacles.values()):
        raise DataError(obstacles[1])
    population = Population(observed.panel)
    keys = [name + suffix for name in metric.columns() for suffix in ("", "_sd_ratio")]
    tables, impact, impact_sd = [], {}, {}
    for code, obstacle in obstacles.items():
        name, is_answered = names[code], counts[0] + counts[code] > 0
        columns: dict[str, np.ndarray] = {}
        values = errors = np.full(len(keys), np.nan)
        if obstacle:
            warn(f"The group '{name}' is not compared, and its estimates are NaN. {obstacle}")
        else:
            base, focal = (
                _build_group(observed, rows[each], is_answered, step_counts, population)
                for each in (0, code)
            )
            comparison = compare_groups(
                base,
                focal,
                None if is_named is None else is_named[is_answered],
                is_weighted=observed.person_weights is not None,
            )
            if not comparison.has_converged:
                warn(
                    f"The DIF estimates of the group '{name}' did not converge. The groups may be "
                    "too small.",
                    ConvergenceWarning,
                )
            columns = summarize_effects(comparison, base, focal, prob, np.random.default_rng(seed))
            values, errors = compute_impact(comparison, population, metric)
        table = pd.DataFrame(columns, np.flatnonzero(is_answered)).reindex(
            range(len(is_answered)), columns=[*_ESTIMATE_COLUMNS, "anchor", "chi_square", "df", "p"]
        )
        sizes = pd.DataFrame({"group": name, "n_reference": counts[0], "n_focal": counts[code]})
        tables.append(sizes.join(table.assign(anchor=table["anchor"].eq(True))))
        impact[name], impact_sd[name] = (
            dict(zip(keys, each.tolist(), strict=True)) for each in (values, errors)
        )
    table = pd.concat(each.set_axis(observed.items) for each in tables)
    table["adjusted_p"] = false_discovery(table["p"].to_numpy())
    table["flagged"] = table["adjusted_p"] <= rate
    table.attrs.update(reference=names[0], impact=impact, impact_sd=impact_sd)
    return table


def _validate_size(step_counts: np.ndarray) -> None:
    count, hint = count_parameters(step_counts), "Pass the responses to fewer items at a time."
    if count > MAX_PARAMETER_COUNT:
        raise ResultError(
            f"DIF in {len(step_counts):,} items needs {count:,} or more parameters, and the limit "
            f"is {MAX_PARAMETER_COUNT:,}, or {MAX_PARAMETER_COUNT // 5:,} binary items. {hint}"
        )
    require_memory((count, count), hint, copies=4)


def _build_group(
    observed: Observed,
    rows: np.ndarray,
    is_included: np.ndarray,
    step_counts: np.ndarray,
    population: Population,
) -> GroupLikelihood:
    """Return the likelihood of these `rows`, with the included items numbered from 0."""
    panel, items = observed.panel.take(rows), is_included.cumsum()[observed.item_codes[rows]] - 1
    weights = observed.row_weights[rows][panel.starts]
    return GroupLikelihood(panel, items, weights, step_counts[is_included], population)


def _resolve_anchors(items: pd.Index, anchors: Iterable[Any]) -> np.ndarray:
    labels, requested = [label(item) for item in items], [label(x) for x in as_list(anchors)]
    for name in requested:
        if name not in labels:
            raise DataError(f"The anchor '{name}' is not an item. {suggestion(name, labels)}")
    return np.isin(labels, requested)


def _explain_incomparability(
    is_common: np.ndarray, anchors: np.ndarray | None, reference: Any, focal: Any
) -> str:
    """Return why the common items cannot link two groups, or an empty string if they can."""
    both = f"both '{reference}' and '{focal}'"
    if anchors is not None and not (anchors & is_common).any():
        return f"No anchor was answered in {both}. Name one that was, or name no anchors."
    if anchors is None and is_common.sum() < _MIN_COMMON_ITEM_COUNT:
        return (
            f"Finding anchors needs {_MIN_COMMON_ITEM_COUNT} items that were answered in {both}, "
            f"and there are {is_common.sum()}. Name an anchor, or choose another reference group."
        )
    return ""
