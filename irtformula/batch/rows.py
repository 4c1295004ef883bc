"""Models of one table that use different rows of it, so that their fits cannot be compared."""

from collections.abc import Hashable, Iterator, Mapping
from functools import reduce

import numpy as np
import pandas as pd

from irtformula.data.audit import AUDIT_KEY
from irtformula.data.tables import warn
from irtformula.errors import DataError, DataWarning, Remedy, listing
from irtformula.model import Model
from irtformula.runner.cache import digest

Models = Mapping[Hashable, Model]


def warn_of_different_rows(models: Models) -> None:
    for group, common in _unequal_groups(models):
        counts = listing((f"{name}: {len(x.lowered.rows):,}" for name, x in group.items()), 6)
        cause = (
            f"Missing covariates give the models different rows ({counts}), so their fits cannot "
            "be compared."
        )
        purpose = f"to fit them on the {len(common):,} that they share"
        warn(DataWarning(cause, Remedy("common_rows", True, purpose)))


def on_common_rows(models: Models) -> dict[Hashable, Model]:
    narrowed = dict(models)
    for group, common in _unequal_groups(models):
        if not len(common):
            raise DataError(f"No row is complete for all of {listing(group)}. Fit them apart.")
        narrowed |= {name: _on_rows(model, common) for name, model in group.items()}
    return narrowed


def _unequal_groups(models: Models) -> Iterator[tuple[Models, np.ndarray]]:
    if all(len(model.lowered.rows) == len(model.lowered.data) for model in models.values()):
        return
    groups: dict[str, dict[Hashable, Model]] = {}
    for name, model in models.items():
        groups.setdefault(_table_key(model), {})[name] = model
    for group in groups.values():
        rows = [model.lowered.rows for model in group.values()]
        common = reduce(np.intersect1d, rows)
        if any(len(each) > len(common) for each in rows):
            yield group, common


def _table_key(model: Model) -> str:
    """Models share a table if their responses agree row by row."""
    responses = model.lowered.data[model.lowered.model.response]
    return digest(pd.util.hash_pandas_object(responses, index=False).to_numpy().tobytes())


def _on_rows(model: Model, rows: np.ndarray) -> Model:
    """Responses are blanked, not removed, so that results keep the rows' positions."""
    lowered = model.lowered
    if len(lowered.rows) == len(rows):
        return model
    data, response = lowered.data.copy(), lowered.model.response
    unshared = data.index.isin(np.setdiff1d(lowered.rows, rows))
    data[response] = data[response].mask(unshared)
    note = f"{unshared.sum():,} responses were set to missing, as another model lacks their rows."
    data.attrs[AUDIT_KEY] = (*model.data.attrs.get(AUDIT_KEY, ()), note)
    return model.update(data=data)
