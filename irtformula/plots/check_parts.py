"""What the figures of checks share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from irtformula.data.levels import label
from irtformula.data.tables import as_list
from irtformula.errors import ResultError, listing, suggestion
from irtformula.plots import style

MOST_PANELS = 12
_MOST_NAMED = 6
_LABEL_SIZE = np.array([0.1, 0.04])
"""Roughly, as shares of the range of the points."""


def result_of(
    source: Any, column: str, check: Callable[..., pd.DataFrame], *arguments: Any, **options: Any
) -> pd.DataFrame:
    """A check's table, known by this column, as it is; or else the check run on the source."""
    if not (isinstance(source, pd.DataFrame) and column in source):
        return check(source, *arguments, **options)
    if unused := ["responses"] * any(x is not None for x in arguments) + list(options):
        raise ResultError(f"The check has been run, so {listing(unused)} would have no effect.")
    return source


def worst(table: pd.DataFrame, badness: pd.Series) -> tuple[pd.DataFrame, str]:
    """As many rows as can be labelled, worst first if any are left out, and a note that says so."""
    if len(table) <= style.MOST_LABELS:
        return table, ""
    is_flagged = table["flagged"] if "flagged" in table else np.zeros(len(table))
    order = np.lexsort((badness.fillna(-np.inf), is_flagged))[::-1][: style.MOST_LABELS]
    return table.iloc[order], f"The {style.MOST_LABELS} most suspect of {len(table):,}"


def height(table: pd.DataFrame) -> float:
    return 1.8 + 0.17 * len(table)


def dots(ax: Axes, table: pd.DataFrame, name: str, ends: tuple[str, str] | None = None) -> None:
    """A row for each row of the table: its value, marked if flagged, and any range in grey."""
    places = np.arange(len(table))
    if ends:
        ax.hlines(places, table[ends[0]], table[ends[1]], style.GREY, alpha=0.45, linewidth=3)
    points(ax, table[name], places, table.get("flagged", np.zeros(len(table), dtype=bool)))
    style.label_ticks(ax, "y", list(table.index))
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.locator_params("x", nbins=5)


def points(ax: Axes, x: Any, y: Any, flagged: Any) -> None:
    """Flagged points differ in shape as well as in colour."""
    x, y, flagged = np.asarray(x), np.asarray(y), np.asarray(flagged)
    size, alpha = (5, 1.0) if len(x) <= 100 else (2.5, 0.6)
    for which, marker, colour in ((~flagged, "o", style.MAIN), (flagged, "D", style.ACCENT)):
        ax.plot(x[which], y[which], marker, color=colour, markersize=size, alpha=alpha)


def key(ax: Axes, ranges: str = "") -> None:
    """The legend of `dots` and `points`."""
    marks = {"not flagged": Line2D([], [], marker="o", linestyle="", color=style.MAIN)}
    marks["flagged"] = Line2D([], [], marker="D", linestyle="", color=style.ACCENT)
    if ranges:
        marks[ranges] = Line2D([], [], color=style.GREY, alpha=0.45, linewidth=3)
    style.legend(ax, marks.values(), marks)


def name_points(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Label the first few rows, except where a label would lie on an earlier one."""
    room, taken = _LABEL_SIZE * ax.dataLim.size, np.empty((0, 2))
    for name, row in table.dropna(subset=[x, y]).head(_MOST_NAMED).iterrows():
        place = row[x], row[y]
        if not (np.abs(taken - place) <= room).all(axis=1).any():
            ax.annotate(style.text(name), place, (4, 3), textcoords="offset points", fontsize=8)
            taken = np.vstack([taken, place])


def zero_line(ax: Axes, at: float = 0.0) -> None:
    ax.axvline(at, color=style.GREY, linewidth=0.8, linestyle="--", zorder=0)


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def item_panels(
    table: pd.DataFrame, items: Any, badness: pd.Series
) -> list[tuple[Any, pd.DataFrame]]:
    """A long table's rows for each of these items; by default all, or the worst of many."""
    parts = {label(item): (item, rows) for item, rows in table.groupby("item", sort=False)}
    if items is None:
        items = badness.nlargest(MOST_PANELS).index if len(parts) > MOST_PANELS else list(parts)
    wanted = [label(item) for item in as_list(items)]
    for name in wanted:
        if name not in parts:
            raise ResultError(f"There is no item '{name}'. {suggestion(name, list(parts))}")
    if not wanted:
        raise ResultError("Name at least one item to draw.")
    return [parts[name] for name in wanted]
