"""A fit without its responses and persons."""

import copy
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from irtformula.data.levels import label
from irtformula.errors import ResultError
from irtformula.lowering.coding_evidence import DIRECTIONS, compute_item_directions
from irtformula.lowering.lower import restore
from irtformula.lowering.provenance import CODING, PERSONS, get_codings
from irtformula.measure.layout import TYPICAL
from irtformula.measure.metric import BANK, metric_of
from irtformula.measure.occasions import REPEATS, has_pooled_repeats
from irtformula.numeric.evaluate import count_draws
from irtformula.posterior.priors import named_priors
from irtformula.posterior.record import Record
from irtformula.result import Fit

NOBODY = "(nobody)"
"""Stands in a bank's table for every person, and for every group of persons."""

_UNCONVERGED = "This item bank comes from a fit whose draws may not represent the posterior."


def item_bank(fit: Fit, *, include_key: bool = False) -> Fit:
    """The fit with its item and population draws only, and so safe to share.

    Responses, persons and their groups, such as schools, are gone. Of the persons' covariates it
    keeps what scoring needs: means, level names, and the constants of transforms. It keeps the
    response coding of `compose`, but the answer key only with `include_key`; without the key it
    scores only responses that are already marked right or wrong.
    """
    metric, model = metric_of(fit), fit.ir
    layout = metric.layout
    private = {metric.person, *metric.person_groups}
    dropped = {name for name, factor in model.factors.items() if private & set(factor.columns)}
    memory = copy.deepcopy(fit.lowered.memory)
    if metric.person in memory.get("levels", {}):
        raise ResultError(
            f"'{metric.person}' has a coefficient for each person, so the model cannot do without "
            f"them. Keep only its group term, (1 | {metric.person})."
        )
    memory["groups"] = {x: keys for x, keys in memory["groups"].items() if x not in dropped}
    memory.pop(PERSONS, None)
    codings = get_codings(memory)
    if include_key and not any(x.key and not x.is_key_withheld for x in codings):
        raise ResultError("include_key is set, but this fit stores no answer key. Leave it out.")
    if codings:
        memory[CODING] = {"parts": [asdict(coding.redact(include_key)) for coding in codings]}
    memory[DIRECTIONS] = compute_item_directions(fit.lowered)
    memory[REPEATS] = {"is_pooled": has_pooled_repeats(metric)}
    memory["layout"], memory["regressions"] = asdict(layout), metric.learned
    skeleton = layout.complete(metric.items).assign(**dict.fromkeys(private, NOBODY))
    for name, column in skeleton.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            skeleton[name] = column.cat.remove_unused_categories()
    for name, factor in model.factors.items():
        if name not in dropped:
            skeleton = _with_known_levels(skeleton, factor.columns, memory["groups"][name])
    lowered = restore(fit.lowered.source, skeleton, memory, named_priors(model))
    values = dict(fit.values)
    for block in model.blocks:
        if block.factor in dropped:
            values[block.name] = np.zeros((count_draws(values), *lowered.model.shape(block.name)))
    # The covariance of point estimates gives the bank's tables their standard errors.
    vectors = set(model.vectors) - {x.name for x in model.blocks if x.factor in dropped}
    names = {name for vector in vectors for name in model.names(vector)}
    deviations, limits = (
        None if table is None else table[[name for name in table if name in names]]
        for table in (fit.record.deviations, fit.record.limits)
    )
    problems = (_UNCONVERGED,) * bool(fit.record.problems)
    record = Record(BANK, problems=problems, deviations=deviations, limits=limits)
    return Fit(replace(lowered, findings=()), values, fit.chains, record)


def _with_known_levels(
    skeleton: pd.DataFrame, columns: tuple[str, ...], keys: list[list[str]]
) -> pd.DataFrame:
    """Fill in a group that stays, such as a rater, with the first level that suits each row."""
    open_ = [name for name in columns if (skeleton[name] == TYPICAL).all()]
    if not open_:
        return skeleton
    fixed = [k for k, name in enumerate(columns) if name not in open_]
    suited = {tuple(key[k] for k in fixed): key for key in reversed(keys)}
    rows = skeleton[list(columns)].to_numpy()
    chosen = [suited.get(tuple(label(row[k]) for k in fixed), keys[0]) for row in rows]
    return skeleton.assign(**{x: [key[columns.index(x)] for key in chosen] for x in open_})
