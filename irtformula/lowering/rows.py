"""Which columns and rows a model uses."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from irtformula.data.levels import tidy
from irtformula.errors import DataError, listing, suggestion
from irtformula.lowering.specification import Specification
from irtformula.lowering.table import Finding
from irtformula.syntax import nodes


def select_columns(
    spec: Specification, data: pd.DataFrame, wanted: Iterable[nodes.Name], optional: Iterable[str]
) -> pd.DataFrame:
    """A copy of these columns, indexed by the position of each row."""
    present = {str(name): name for name in data.columns}
    names = []
    for node in wanted:
        if node.name not in present:
            raise DataError(node.span.annotate(_missing_column(spec, node.name, list(present))))
        names.append(node.name)
    names += [name for name in optional if name in present]
    columns = {name: tidy(data[present[name]]).reset_index(drop=True) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(data)), copy=True)


def _missing_column(spec: Specification, name: str, present: list[str]) -> str:
    if name in spec.definitions and not spec.is_dpar(name):
        return f"'{name}' is a parameter, not a column. Wrap this formula in nlf(...)."
    if spec.is_dpar(name):
        return f"'{name}' is a parameter of {spec.family.name}, not a column. Choose another name."
    hint = suggestion(name, [*present, *filter(spec.is_nlpar, spec.definitions)])
    return f"The data have no column '{name}', and no formula defines it. {hint}"


def complete_rows(
    data: pd.DataFrame, used: Iterable[str], person: str | None
) -> tuple[pd.DataFrame, list[Finding]]:
    """The rows that have every used column, and an account of the others."""
    missing = {name: data[name].isna().to_numpy() for name in dict.fromkeys(used)}
    dropped = np.logical_or.reduce([np.zeros(len(data), dtype=bool), *missing.values()])
    if not dropped.any():
        return data, []
    kept = data[~dropped]
    counts = ", ".join(
        f"'{name}' in {mask.sum():,}" for name, mask in missing.items() if mask.any()
    )
    text = f"{dropped.sum():,} of {len(data):,} rows were dropped for missing values: {counts}."
    if person:
        lost = data[person][dropped & ~data[person].isin(kept[person].unique())].dropna().unique()
        if len(lost):
            text += f" That removes {len(lost):,} whole persons: {listing(lost, 5)}."
    return kept, [Finding("data", text, warns=True)]
