"""From a wide table and keywords to a fit, in one call."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from irtformula.data.audit import Audit
from irtformula.data.composing import compose
from irtformula.data.joining import Ids, id_labels, joined_columns
from irtformula.data.reading import read
from irtformula.errors import DataError, FormulaError
from irtformula.keywords import build_formula
from irtformula.model import Model
from irtformula.result import Fit

_COLUMNS = ("person", "item", "response")


def fit_wide(wide: Any, items: str | Iterable[Any], **keywords: Any) -> Fit:
    """Compose a wide table, build a formula from keywords, and fit it.

    `wide` is a table or the path of a file, and `items` names its item columns. The keywords are
    those of `compose`, `build_formula`, `Model` and `Model.fit`. `fit.formula` has the text.
    """
    composing, building, fitting = (taken_by(x, keywords) for x in (compose, Model, Model.fit))
    if "family" in keywords or "link" in keywords:
        raise FormulaError(
            "Keywords choose the family, with response_type=. For another family or link, edit "
            "the text from build_formula() and pass it to fit()."
        )
    others = (composing | building | fitting).keys() - set(_COLUMNS)
    formula = build_formula(**{name: x for name, x in keywords.items() if name not in others})
    long = compose(read(wide) if isinstance(wide, str | os.PathLike) else wide, items, **composing)
    if keywords.get("q_matrix") is not None:
        long = join_loadings(long, keywords["q_matrix"], keywords.get("item", "item"))
    if keywords.get("key") is not None:
        building.pop("categories", None)  # they were the options, and the scores are 0 and 1
    return Model(formula, long, **building).fit(**fitting)


def taken_by(function: Callable[..., Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are optional arguments of the function."""
    parameters = inspect.signature(function).parameters.values()
    names = {each.name for each in parameters if each.default is not each.empty}
    return {name: value for name, value in keywords.items() if name in names}


def join_loadings(long: pd.DataFrame, q_matrix: Any, item: str) -> pd.DataFrame:
    indices, labels = pd.factorize(id_labels(long, item, "data"))
    ids = {item: Ids(pd.Index(labels), indices)}
    columns = joined_columns(q_matrix, ids, "q_matrix", Audit(), may_hold_more=True)
    for name in long.columns.intersection(list(columns)):
        if not (long[name] == columns[name]).all():
            raise DataError(f"The q_matrix and the data have different columns named '{name}'.")
    return long.assign(**columns)
