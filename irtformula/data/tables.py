"""Users' tables as pandas frames."""

import sys
import warnings
from typing import Any

import pandas as pd

from irtformula.errors import DataError, DataWarning, listing, suggestion


def as_frame(table: Any, name: str = "data") -> pd.DataFrame:
    """A pandas frame as it is, or a Polars or Arrow table converted to one.

    `name` is what error messages call the table.
    """
    frame = table if isinstance(table, pd.DataFrame) else _converted(table, name)
    repeated = frame.columns[frame.columns.duplicated()].unique()
    if len(repeated):
        raise DataError(
            f"The {name} has several columns named {listing(repeated)}. Rename or remove them."
        )
    return frame


def require_column(frame: pd.DataFrame, column: str, name: str = "data") -> None:
    """Refuse a frame that lacks `column`, offering the nearest name."""
    if column not in frame.columns:
        hint = suggestion(str(column), [str(present) for present in frame.columns])
        raise DataError(f"The {name} has no column '{column}'. {hint}".strip())


def warn(message: str | Warning, category: type[Warning] = DataWarning) -> None:
    """Issue a warning that points at the user's own line of code.

    A warning with remedies is passed as an instance, and then `category` is not used.
    """
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("irtformula."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def as_list(values: Any) -> list[Any]:
    """An argument that may be one value or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _converted(table: Any, name: str) -> pd.DataFrame:
    kind = type(table)
    if kind.__module__.partition(".")[0] in ("polars", "pyarrow") and hasattr(table, "to_pandas"):
        frame = table.to_pandas()
        if isinstance(frame, pd.DataFrame):
            return frame
    if kind.__name__ == "LazyFrame":
        mend = "Call .collect() on it first."
    elif isinstance(table, str) or hasattr(table, "__fspath__"):
        mend = "Read the file first, with irtformula.read(path)."
    else:
        mend = "Wrap it in pandas.DataFrame(...)."
    raise DataError(
        f"The {name} must be a pandas, Polars or Arrow table, not a {kind.__name__}. {mend}"
    )
