"""Whether pairs of items are more or less alike than the abilities explain."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtformula.checks.observed import bind_checked_responses, build_observed
from irtformula.checks.pairs import Pairs, select_pairs
from irtformula.checks.panel import mean_and_variance
from irtformula.checks.replication import Replication
from irtformula.checks.sheet import ratio
from irtformula.checks.significance import against_replicates, familywise_p, flag_rate, holm
from irtformula.data.levels import label
from irtformula.data.tables import as_list
from irtformula.errors import ResultError, listing
from irtformula.result import Fit

MAX_SUMMARY_PAIR_COUNT = 12_500_000
MAX_TABLE_PAIR_COUNT = 1_200_000
MAX_TABLE_CELL_COUNT = 30_000_000
"""Pairs times the cells of one crosstab."""
MAX_REPLICATED_VALUE_COUNT = 64_000_000
"""Pairs times data sets."""


def local_dependence(
    fit: Fit,
    responses: Any = None,
    *,
    items: Iterable[Any] | None = None,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """A row per pair of items, `item_1` and `item_2`, that ten or more persons (`n`) answered.

    `q3` is the correlation of the residuals at the EAPs, and `adjusted_q3` that less the mean of
    all pairs. They and the `odds_ratio` have ranges and p-values as in `item_fit`, whose
    arguments these are: a small p means more association than in the replicates. `chi_square`
    tests the crosstab on `df` degrees of freedom, and `chi_square_holm` is Holm's adjustment of
    its p. `adjusted_p` is that of Q3 over all pairs; a pair is `flagged` if it is 1 - `prob` or
    less. `items` restricts the pairs to these items; the abilities still use all responses.
    """
    pairs = _build_pairs(fit, responses, items, coded, has_tables=True)
    observed, max_count = pairs.observed, MAX_REPLICATED_VALUE_COUNT // pairs.count - 1
    replication = Replication(observed, replicates, prob, seed, max_count)
    first, second = pairs.get_items()
    columns = {
        "item_1": observed.items[first],
        "item_2": observed.items[second],
        "n": pairs.count_persons(),
    }
    row_type, set_count = np.dtype((float, pairs.count)), replication.count + 1
    values = np.fromiter(_compute_q3(pairs, replication), row_type, set_count)
    columns |= against_replicates("q3", values, prob)
    adjusted_p = familywise_p((values, False))
    for row in values:
        row -= _compute_mean(row)
    columns |= against_replicates("adjusted_q3", values, prob)
    for row, scores in zip(values, replication.scores, strict=True):
        row[:] = pairs.compute_odds_ratios(scores)
    columns |= against_replicates("odds_ratio", values, prob)
    # Tables of the effective sample size give the first-order correction for person weights.
    tables = pairs.compute_observed_tables() / pairs.compute_design_effects()[:, None, None]
    columns |= _chi_squares(tables, pairs.compute_expected_tables(replication))
    table = pd.DataFrame(columns).assign(adjusted_p=adjusted_p)
    return table.assign(flagged=table["adjusted_p"] <= flag_rate(prob))


def global_fit(
    fit: Fit,
    responses: Any = None,
    *,
    items: Iterable[Any] | None = None,
    coded: bool | None = None,
    prob: float = 0.95,
    replicates: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The rows `srmsr`, `mad_aq3` and `max_aq3`, which sum up all pairs of items.

    SRMSR is the root mean square of the observed less the implied correlations. The others are
    the mean and the largest size of the adjusted Q3. The columns are `value`, `value_rep_lower`,
    `value_rep_upper`, `value_p` and `flagged`; the arguments are as for `local_dependence`.
    """
    pairs = _build_pairs(fit, responses, items, coded, has_tables=False)
    replication, values = Replication(pairs.observed, replicates, prob, seed), []
    all_scores, expected = replication.scores, pairs.compute_expected_correlations(replication)
    for scores, q3 in zip(all_scores, _compute_q3(pairs, replication), strict=True):
        srmsr = np.sqrt(_compute_mean(np.square(pairs.compute_correlations(scores) - expected)))
        sizes = np.abs(q3 - _compute_mean(q3))
        values.append([srmsr, _compute_mean(sizes), np.fmax.reduce(sizes)])
    table = pd.DataFrame(
        against_replicates("value", np.array(values), prob),
        pd.Index(["srmsr", "mad_aq3", "max_aq3"], name="statistic"),
    )
    return table.assign(flagged=table["value_p"] <= flag_rate(prob))


def _build_pairs(
    fit: Fit, responses: Any, items: Iterable[Any] | None, coded: bool | None, has_tables: bool
) -> Pairs:
    bound, weights = bind_checked_responses(fit, responses, coded=coded)
    max_pair_count = MAX_SUMMARY_PAIR_COUNT
    if has_tables:
        cell_count = len(fit.ir.categories) ** 2
        max_pair_count = min(MAX_TABLE_PAIR_COUNT, MAX_TABLE_CELL_COUNT // cell_count)
    is_selected = _select_items(bound.items, items)
    # This enforces the limit before the abilities are integrated, which takes far longer.
    select_pairs(bound.person, bound.item, is_selected, weights, max_pair_count)
    observed = build_observed(fit, bound, weights, is_fitted=responses is None)
    return Pairs(observed, observed.items.isin(bound.items[is_selected]), max_pair_count)


def _select_items(labels: pd.Index, items: Iterable[Any] | None) -> np.ndarray:
    if items is None:
        return np.ones(len(labels), dtype=bool)
    known, requested = labels.map(label), [label(item) for item in as_list(items)]
    if unknown := [item for item in requested if item not in known]:
        raise ResultError(f"items lists {listing(unknown)}, which the fit does not have.")
    if len(set(requested)) < 2:
        raise ResultError(f"items must list two or more items; got {requested}.")
    return known.isin(requested)


def _compute_q3(pairs: Pairs, replication: Replication) -> Iterator[np.ndarray]:
    """Yield the Q3 of all pairs for each data set."""
    for scores, probabilities in replication.at_eap():
        yield from map(pairs.compute_correlations, scores - mean_and_variance(probabilities)[0])


def _compute_mean(by_pair: np.ndarray) -> float:
    return float(ratio(np.nansum(by_pair), np.count_nonzero(~np.isnan(by_pair))))


def _chi_squares(observed: np.ndarray, expected: np.ndarray) -> dict[str, np.ndarray]:
    """Likelihood-ratio tests, against the expected tables scaled to the observed margins.

    So they test the association alone, whether or not the items were fitted to these responses.
    """
    rows, columns = observed.sum(axis=2), observed.sum(axis=1)
    by_column = np.ones_like(columns)
    for _ in range(50):
        by_row = rows / np.einsum("pij,pj->pi", expected, by_column)
        by_column = columns / np.einsum("pij,pi->pj", expected, by_row)
    fitted = expected * by_row[:, :, None] * by_column[:, None, :]
    value = 2 * special.kl_div(observed, fitted).sum(axis=(1, 2))
    df = ((rows > 0).sum(axis=1) - 1) * ((columns > 0).sum(axis=1) - 1)
    p = special.chdtrc(np.where(df > 0, df, np.nan), value.clip(0))
    return {"chi_square": value, "df": df, "chi_square_p": p, "chi_square_holm": holm(p)}
