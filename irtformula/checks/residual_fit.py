"""Whether each item's and each person's responses are as the model expects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.observed import bind_checked_responses, build_observed, observe
from irtformula.checks.panel import chosen, mean_and_variance
from irtformula.checks.replication import Replication
from irtformula.checks.score_groups import ScoreGroups
from irtformula.checks.sheet import ratio
from irtformula.checks.significance import against_replicates, familywise_p, flag_rate
from irtformula.result import Fit

_HIGH_IS_BAD = {"infit": True, "outfit": True, "log_lik": False, "lz": False, "chi_square": True}


def item_fit(
    fit: Fit,
    responses: Any = None,
    *,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """By item: `infit`, `outfit`, `log_lik` and `lz` at the EAPs, and `chi_square` by score group.

    Each statistic `x` comes with the central range of its replicates, `x_rep_lower` to
    `x_rep_upper`, and `x_p`, the share of them that fit as badly or worse. `adjusted_p` covers
    both tails of infit and the upper one of the chi-square, over all items. An item is `flagged`
    if that is 1 - `prob` or less.

    Args:
        fit: A fit to binary or ordinal responses, or an item bank.
        responses: Responses to check in place of the fit's own, long or wide.
        coded: Whether `responses` are coded already, or raw answers that need the fit's coding.
        prob: The probability of the ranges, and of no false flag in the whole table.
        replicates: The number of replicated data sets. By default 500, or fewer for large data.
        seed: For the replicates.
    """
    observed = observe(fit, responses, coded=coded)
    replication = Replication(observed, replicates, prob, seed)
    statistics = _statistics(replication, observed.by_item, observed.row_weights)
    statistics["chi_square"] = ScoreGroups(observed, replication.scores).chi_squares()
    n = np.bincount(observed.item_codes, observed.row_weights > 0)
    table = _table(n, statistics, observed.items, prob)
    # The roots make the skewed statistics nearly normal, so that no item's tail drowns the rest.
    table["adjusted_p"] = familywise_p(
        (np.cbrt(statistics["infit"]), True), (np.cbrt(statistics["chi_square"]), False)
    )
    return table.assign(flagged=table["adjusted_p"] <= flag_rate(prob))


def person_fit(
    fit: Fit,
    responses: Any = None,
    *,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """By person: `infit`, `outfit`, `log_lik` and its standardised form `lz`, at the EAP.

    Ranges, p-values and arguments are as for `item_fit`. A person is `flagged` if `lz_p` is
    1 - `prob` or less, so up to that share of persons who follow the model are flagged too.
    A person without responses has `n` 0 and NaN statistics. Person weights do not enter.
    """
    bound, _ = bind_checked_responses(fit, responses, coded=coded)
    observed = build_observed(fit, bound, None, is_fitted=responses is None)
    replication = Replication(observed, replicates, prob, seed)
    statistics = _statistics(replication, observed.panel.by_person)
    table = _table(np.bincount(observed.panel.persons), statistics, observed.persons, prob)
    table = table.reindex(bound.all_persons).fillna({"n": 0}).astype({"n": int})
    return table.assign(flagged=table["lz_p"] <= flag_rate(prob))


def _statistics(
    replication: Replication,
    total: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray | float = 1.0,
) -> dict[str, np.ndarray]:
    """The statistics of each of the sums that `total` makes, in which rows have these `weights`."""
    n, pieces = total(np.ones((1, replication.observed.frame.size)))[0], []
    for scores, probabilities in replication.at_eap():
        mean, variance = mean_and_variance(probabilities)
        squares, logs = np.square(scores - mean), np.log(probabilities)
        log_lik, usual = total(chosen(logs, scores)), np.einsum("k...,k...", probabilities, logs)
        logs -= usual
        spread = total(weights * np.einsum("k...,k...,k...", probabilities, logs, logs))
        lz = ratio(log_lik - total(usual), np.sqrt(spread))
        infit, outfit = ratio(total(squares), total(variance)), ratio(total(squares / variance), n)
        pieces.append([infit, outfit, log_lik, lz])
    names = ("infit", "outfit", "log_lik", "lz")
    return dict(zip(names, np.concatenate(pieces, axis=1), strict=True))


def _table(
    n: np.ndarray, statistics: dict[str, np.ndarray], index: pd.Index, prob: float
) -> pd.DataFrame:
    columns = {"n": n.astype(int)}
    for name, values in statistics.items():
        columns |= against_replicates(name, values, prob, _HIGH_IS_BAD[name])
    return pd.DataFrame(columns, index)
