"""Which group each person belongs to, from wherever the user keeps that."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.checks.observed import Observed, bind_checked_responses, build_observed
from irtformula.data import levels
from irtformula.data.tables import as_frame, warn
from irtformula.errors import DataError, listing, suggestion
from irtformula.ir.frame import first_rows
from irtformula.measure.layout import plain
from irtformula.measure.metric import metric_of
from irtformula.measure.responses import Sheet, merge_sources, read_responses
from irtformula.measure.roster import join_person_data
from irtformula.result import Fit

_SMALLEST_GROUP = 10


def observe_groups(
    fit: Fit,
    group: Any,
    responses: Any,
    person_data: Any,
    reference: Any,
    *,
    coded: bool | None = None,
) -> tuple[Observed, np.ndarray, list[Any]]:
    """The responses, each person's group (-1 if unknown), and the groups with the reference first.

    Where the model uses the group column, everybody is given the largest group's curves and
    prior. The differences that the formula models are then estimated afresh, and so reported.
    """
    metric, is_fitted = metric_of(fit), responses is None
    if not isinstance(group, str | Mapping | pd.Series):
        raise DataError("group is the name of a column, or a Series or dict by person.")
    column = group if isinstance(group, str) else None
    responses = None if is_fitted else as_frame(responses, "table of responses")
    person_data = None if person_data is None else as_frame(person_data, "person_data")
    covariates = []
    if person_data is not None and not is_fitted:
        covariates = [x for x in metric.layout.of_persons if x in person_data]
    sheet = read_responses(
        fit,
        responses,
        person_data=person_data if covariates else None,
        coded=coded,
        extra_columns=[column],
    )
    table = fit.lowered.data.iloc[fit.lowered.rows] if is_fitted else responses
    by_person = _read_groups(fit, sheet, group, table, person_data)
    codes, labels = levels.as_levels(by_person.where(sheet.count_responses() > 0))
    order = _reference_first(levels.used_labels(codes, labels), reference)
    if person_data is not None and not covariates and column not in person_data:
        raise DataError(
            "person_data holds neither the groups nor a covariate that the responses need. Leave "
            "it out, or correct the column names."
        )
    codes = levels.recode(codes, labels, order)
    known = np.flatnonzero(codes >= 0)
    names = [plain(by_person.iloc[row]) for row in known[first_rows(codes[known], len(order))]]
    if column in metric.layout.reference:
        sizes = np.bincount(codes[known])
        # Ties go by label, so that the choice does not depend on the reference.
        largest = min(range(len(names)), key=lambda code: (-sizes[code], order[code]))
        responses, coded = table.assign(**{column: names[largest]}), True if is_fitted else coded
    elif not is_fitted:
        # In a wide table, a column of 0 and 1 would pass for an unknown item.
        responses = table.drop(columns=[column], errors="ignore")
    others = [name for name in covariates if name != column]
    joined = None
    if others:
        joined = join_person_data(
            fit, sheet.index, person_data, numbering=sheet.numbering, columns=others
        ).rename_axis(metric.person)
    bound, weights = bind_checked_responses(fit, responses, joined, coded)
    if is_fitted and weights is None and (fitted := fit.lowered.person_weights) is not None:
        weights = fitted.loc[[levels.label(x) for x in bound.persons]].to_numpy()
    observed = build_observed(fit, bound, weights, is_fitted=responses is None)
    return observed, *_with_members(codes[sheet.index.get_indexer(observed.persons)], names)


def _read_groups(
    fit: Fit, sheet: Sheet, group: Any, table: pd.DataFrame, person_data: pd.DataFrame | None
) -> pd.Series:
    """The group of each person of the sheet, or NaN."""

    def join(source: Any, name: str, columns: list[str] | None) -> pd.Series:
        joined = join_person_data(fit, sheet.index, source, name, sheet.numbering, columns)
        return levels.tidy(joined.iloc[:, 0]).reset_index(drop=True)

    if not isinstance(group, str):
        return join(group, "group", None)
    own = None
    if group in table and not sheet.is_wide:
        own = join(table, "table of responses", [group])
    elif group in table:
        own = levels.tidy(table[group]).reset_index(drop=True)
    if person_data is not None and group in person_data:
        joined = join(person_data, "person_data", [group])
        return joined if own is None else merge_sources(group, own, joined)
    if own is None:
        raise DataError(
            f"There is no column '{group}'. A fit keeps only the columns that its model uses: "
            f"pass a table with '{sheet.metric.person}' and '{group}' as person_data=."
        )
    return own


def _reference_first(labels: list[str], reference: Any) -> list[str]:
    if len(labels) < 2:
        raise DataError(
            f"DIF needs two or more groups, but there is only {listing(labels) or 'none'}."
        )
    first = labels[0] if reference is None else levels.label(reference)
    if first not in labels:
        raise DataError(f"The reference '{first}' is not a group. {suggestion(first, labels)}")
    return [first, *(each for each in labels if each != first)]


def _with_members(members: np.ndarray, names: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Without the groups that are too small to compare."""
    if (members < 0).all():
        raise DataError("No person of the responses has a group. Check that the ids match.")
    if (members < 0).any():
        warn(f"{(members < 0).sum():,} persons have no group, and are left out.")
    sizes = np.bincount(members[members >= 0], minlength=len(names))
    kept = np.flatnonzero(sizes >= _SMALLEST_GROUP)
    small = listing(name for name, size in zip(names, sizes, strict=True) if size < _SMALLEST_GROUP)
    problem = f"The groups {small} have fewer than {_SMALLEST_GROUP} persons"
    if len(kept) < 2 or kept[0] != 0:
        raise DataError(
            f"{problem}. Merge groups, cut a continuous column into bands, or choose another "
            "reference group."
        )
    if small:
        warn(f"{problem}, and are left out.")
    return levels.recode(members, [*range(len(names))], [*kept]), [names[code] for code in kept]
