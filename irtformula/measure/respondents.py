"""EAP scores and sampling weights of the persons who answered, for population summaries."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.tables import as_frame
from irtformula.errors import DataError, ResultError, listing
from irtformula.measure.metric import is_bank, metric_of
from irtformula.measure.person_table import summarize_respondents
from irtformula.measure.response_function import choose_items, item_places
from irtformula.measure.responses import Sheet, read_responses, refuse_other_coding
from irtformula.measure.roster import join_person_data, list_persons
from irtformula.measure.scoring import score_sheet
from irtformula.result import Fit


def score_respondents(
    fit: Fit,
    responses: Any = None,
    *,
    items: Any = None,
    prob: float = 0.95,
    draws: int | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the scores of the persons with a response to `items`, and their sampling weights.

    They are the fitted persons, or those of `responses`, which `options` describe as in `score`.
    """
    metric = metric_of(fit)
    options = {name: value for name, value in options.items() if value is not None}
    if responses is None:
        if options:
            raise ResultError(f"{listing(options)} describes responses, and none were given.")
        if is_bank(fit):
            raise ResultError(
                "An item bank holds no persons or responses. Pass responses to score."
            )
        if items is None and draws is None:
            return summarize_respondents(fit, prob=prob), metric.person_weights
        fit = fit if items is None else _select_fitted_items(fit, items)
        scores = score_sheet(fit, read_responses(fit), "eap", prob, draws)
        return scores.iloc[list_persons(metric_of(fit))[1]], metric_of(fit).person_weights
    table = as_frame(responses, "table of responses")
    sheet = read_responses(fit, table, **options)
    scores = score_sheet(
        fit, sheet if items is None else _select_items(sheet, items), "eap", prob, draws
    )
    has_responses = scores["responses"].to_numpy() > 0
    weights = _read_weights(fit, table, scores.index, options)[has_responses]
    if not (np.isfinite(weights) & (weights >= 0)).all():
        name = fit.lowered.source.person_weights
        raise DataError(f"'{name}' must hold a finite, non-negative weight for each person.")
    return scores[has_responses], weights


def _select_fitted_items(fit: Fit, items: Any) -> Fit:
    """Return the fit with only its responses to `items`, and with the same reference person."""
    metric, lowered = metric_of(fit), fit.lowered
    labels = [levels.label(item) for item in choose_items(metric, items)[metric.item]]
    is_selected = np.isin(lowered.model.factors[metric.item].labels, labels)
    rows = np.flatnonzero(is_selected[lowered.frame.codes[metric.item]])
    memory = {**lowered.memory, "layout": asdict(metric.layout), "regressions": metric.learned}
    subset = replace(
        lowered, frame=lowered.frame.take(rows), rows=lowered.rows[rows], memory=memory
    )
    return Fit(subset, fit.values, fit.chains, fit.record)


def _select_items(sheet: Sheet, items: Any) -> Sheet:
    """Return the responses to `items`. Their coding is validated on all items first."""
    metric = sheet.metric
    labels = [levels.label(item) for item in choose_items(metric, items)[metric.item]]
    for _, batch in sheet.batches():
        refuse_other_coding(sheet, batch)
    rows = np.isin(sheet.item, item_places(metric, labels))
    subset = replace(sheet, person=sheet.person[rows], item=sheet.item[rows], rest=sheet.rest[rows])
    return replace(subset, is_coding_assumed=False)


def _read_weights(
    fit: Fit, table: pd.DataFrame, persons: pd.Index, options: dict[str, Any]
) -> np.ndarray:
    """Return the weight of each of `persons`, if the data have the fit's column of weights."""
    name, person = fit.lowered.source.person_weights, metric_of(fit).person
    person_data = options.get("person_data")
    if name is None or (name not in table and name not in getattr(person_data, "columns", ())):
        return np.ones(len(persons))
    id_column = next((x for x in (options.get("person"), person, "person") if x in table), None)
    if name not in table:
        table = join_person_data(fit, persons, person_data, columns=[name])
    elif id_column is not None:
        table = table[[id_column, name]].set_axis([person, name], axis=1)
        table = join_person_data(fit, persons, table, "table of responses")
    return pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
