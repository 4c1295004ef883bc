"""The estimates of several models against each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtformula.data import levels
from irtformula.errors import ResultError, suggestion
from irtformula.measure import item_table, person_table
from irtformula.plots import style
from irtformula.plots.intervals import describe
from irtformula.result import Fit

_MOST_NAMED = 12


def estimates(
    fits: Mapping[str, Fit], parameter: str = "b", *, prob: float = 0.95, ax: Axes | None = None
) -> Figure:
    """One parameter of the first fit along the axis, against that of each other fit.

    `parameter` is a column of `irtformula.items`, such as `a` or `b2`, or of `irtformula.persons`,
    such as `theta`. The fits are matched by label, and the line marks agreement.
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ResultError("Pass two or more fits by name, as in {'1PL': one, '2PL': two}.")
    (first, base), *others = ((x, _table(x, fit, parameter, prob)) for x, fit in fits.items())
    figure, axes = style.canvas(ax, (6.6, 5.0))
    handles, labels = [], []
    for position, ((name, table), colour) in enumerate(
        zip(others, style.colours(len(others)), strict=True)
    ):
        x, y = base.align(table, join="inner", axis=0)
        if x.empty:
            raise ResultError(f"'{first}' and '{name}' have no {base.index.name} in common.")
        handles.append(_scatter(axes, x, y, colour, style.MARKERS[position % len(style.MARKERS)]))
        varies = min(np.ptp(x["mean"]), np.ptp(y["mean"])) > 1e-9
        remark = f" (r = {x['mean'].corr(y['mean']):.3f})" if varies else ""
        labels.append(f"{name}{remark}")
        if position == 0 and len(x) <= _MOST_NAMED:
            _name(axes, x["mean"], y["mean"])
    limits = [*axes.get_xlim(), *axes.get_ylim()]
    ends = (min(limits), max(limits))
    axes.plot(ends, ends, color=style.GREY, linewidth=0.8, zorder=0)
    meaning = style.text(describe(parameter))
    other = style.text(others[0][0]) if len(others) == 1 else "other models"
    axes.set(xlim=ends, ylim=ends)
    axes.set(xlabel=f"{meaning}: {style.text(first)}", ylabel=f"{meaning}: {other}")
    style.legend(axes, handles, labels)
    return figure


def _table(name: str, fit: Fit, parameter: str, prob: float) -> pd.DataFrame:
    source = person_table.persons if str(parameter).startswith("theta") else item_table.items
    table = source(fit, prob=prob)
    known = [column for column in table if f"{column}_sd" in table]
    if parameter not in known:
        raise ResultError(f"'{name}' has no '{parameter}'. {suggestion(str(parameter), known)}")
    columns = {parameter: "mean", f"{parameter}_lower": "lower", f"{parameter}_upper": "upper"}
    return table[list(columns)].rename(columns=columns, index=levels.label).dropna(subset="mean")


def _scatter(ax: Axes, x: pd.DataFrame, y: pd.DataFrame, colour: Any, marker: str) -> Any:
    # The intervals of many estimates would hide the estimates.
    if len(x) <= style.MOST_LABELS:
        ax.hlines(y["mean"], x["lower"], x["upper"], colors=colour, linewidth=0.8, alpha=0.4)
        ax.vlines(x["mean"], y["lower"], y["upper"], colors=colour, linewidth=0.8, alpha=0.4)
    size = float(np.clip(40 / np.sqrt(len(x)), 2, 5))
    return ax.plot(x["mean"], y["mean"], marker, color=colour, markersize=size, alpha=0.75)[0]


def _name(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    """Label the points, except those whose label would run into an earlier one."""
    named = np.empty((0, 2))
    room = np.ptp([x, y]) * np.array([0.15, 0.04])
    for label, place in zip(x.index, zip(x, y, strict=True), strict=True):
        if not (np.abs(named - place) <= room).all(axis=1).any():
            ax.annotate(style.text(label, 16), place, (4, 4), textcoords="offset points", size=8)
            named = np.vstack([named, place])
