"""Figures of the checks against replicated data.

Each takes a fit with the arguments of its check, or the check's result.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtformula.checks import dependence as pairs
from irtformula.checks import residual_fit
from irtformula.checks import score_groups as groups
from irtformula.checks.predictive import predictive_check
from irtformula.measure.tables import require_choice
from irtformula.plots import check_parts as parts
from irtformula.plots import style

_EXPECTED = "expected_lower", "expected_upper"
_RANGE = "range of replicates"
_PAIR_STATISTICS = ("adjusted_q3", "q3", "odds_ratio")


def predictive(
    fit: Any,
    responses: Any = None,
    by: str | None = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The score distribution, or with `by="item"` the item means, over those of the replicates."""
    options |= {} if by is None else {"by": by}
    table = parts.result_of(fit, "expected_lower", predictive_check, responses, **options)
    if table.index.name == "item":
        table, note = parts.worst(table, _distance(table, "observed", *_EXPECTED))
        figure, ax = style.canvas(ax, (7.0, parts.height(table)))
        parts.dots(ax, table, "observed", _EXPECTED)
        parts.key(ax, _RANGE)
        ax.set(xlabel="mean score", title=note)
        return figure
    figure, ax = style.canvas(ax)
    _over_band(ax, table.index, table)
    style.legend(ax, ax.lines[:-3:-1], ["observed", "replicates, with range"])
    parts.whole_ticks(ax)
    ax.set(xlabel="total score", ylabel="persons", ylim=(0, None))
    if "p" in table.attrs:
        ax.set_title(f"p = {table.attrs['p']:.2g}")
    return figure


def item_fit(fit: Any, responses: Any = None, *, ax: Any = None, **options: Any) -> Figure:
    """Infit, outfit and chi-square over the replicates' ranges. One `ax` gets infit alone."""
    table = parts.result_of(fit, "infit", residual_fit.item_fit, responses, **options)
    names = ["infit"] if isinstance(ax, Axes) else ["infit", "outfit", "chi_square"]
    distances = [_distance(table, name, *_ends(name)) for name in ("infit", "chi_square")]
    table, note = parts.worst(table, np.fmax(*distances))
    figure, panels = style.panels(ax, len(names), (3.0, parts.height(table)), sharey=True)
    for axes, name in zip(panels, names, strict=True):
        parts.dots(axes, table, name, _ends(name))
        axes.set_xlabel(name.replace("_", "-"))
    panels[0].set_title(note)
    parts.key(panels[-1], _RANGE)
    return figure


def person_fit(
    fit: Any, responses: Any = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Each person's infit against lz, with the least likely of the flagged persons named."""
    table = parts.result_of(fit, "lz", residual_fit.person_fit, responses, **options)
    figure, ax = style.canvas(ax)
    parts.points(ax, table["lz"], table["infit"], table["flagged"])
    parts.name_points(ax, table[table["flagged"]].sort_values("lz").head(3), "lz", "infit")
    parts.key(ax)
    title = f"{table['flagged'].sum():,} of {len(table):,} persons flagged"
    ax.set(xlabel="standardised log likelihood, lz", ylabel="infit", title=title)
    return figure


def score_groups(
    fit: Any, responses: Any = None, show: Any = None, *, ax: Any = None, **options: Any
) -> Figure:
    """Observed and replicated mean scores by rest-score group, a panel for each item in `show`.

    By default these are all items, or the twelve that stray furthest.
    """
    table = parts.result_of(fit, "expected_lower", groups.score_groups, responses, **options)
    strays = (table["n"] * (table["observed"] - table["expected"]) ** 2).groupby(table["item"])
    items = parts.item_panels(table, show, strays.sum())
    figure, panels = style.panels(ax, len(items), (2.6, 2.1), sharey=True)
    for axes, (item, rows) in zip(panels, items, strict=True):
        _over_band(axes, rows["group"], rows)
        parts.whole_ticks(axes)
        axes.set_title(style.text(item))
    style.label_panels(panels, "rest-score group", "mean score")
    names = ["observed", "replicates, with range"]
    style.legend(style.top_right(panels), panels[0].lines[:-3:-1], names)
    return figure


def dependence(
    fit: Any,
    responses: Any = None,
    statistic: str = "adjusted_q3",
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """A heat map of `adjusted_q3`, `q3` or `odds_ratio`, with a dot on each flagged pair.

    Odds ratios are shown relative to the middle of their replicates. Of many items, those in the
    most suspect pairs are shown.
    """
    require_choice(statistic, "statistic", _PAIR_STATISTICS)
    table = parts.result_of(fit, "q3", pairs.local_dependence, responses, **options)
    items, values = (
        pd.Index(pd.concat([table["item_1"], table["item_2"]]).unique()),
        table[statistic],
    )
    title, name = "", statistic.replace("_", " ").replace("q3", "Q3")
    if statistic == "odds_ratio":
        values = np.log(values) - np.log(table[list(_ends(statistic))]).mean(axis=1)
        name = "log odds ratio, less the replicates'"
    if len(items) > style.MOST_LABELS:
        ranked = table.sort_values(["flagged", "q3"], ascending=False)[["item_1", "item_2"]]
        title = f"The {style.MOST_LABELS} items in the most suspect pairs, of {len(items):,}"
        items = items[items.isin(pd.unique(ranked.to_numpy().ravel())[: style.MOST_LABELS])]
    places = np.array([items.get_indexer(table[column]) for column in ("item_1", "item_2")])
    shown = (places >= 0).all(axis=0)
    first, second = places[:, shown]
    matrix = np.full((len(items), len(items)), np.nan)
    matrix[first, second] = matrix[second, first] = values[shown]
    side = 4.0 + 0.11 * len(items)
    figure, ax = style.canvas(ax, (side + 1, side))
    reach = np.fmax.reduce(np.abs(matrix), axis=None, initial=0.01)
    ax.set_facecolor("#DDDDDD")
    image = ax.imshow(matrix, cmap=style.DIVERGING, vmin=-reach, vmax=reach)
    marks = places[:, shown & table["flagged"].to_numpy()]
    size = min(12, 220 / len(items))
    ax.plot(marks.ravel(), marks[::-1].ravel(), "o", color="black", mfc="white", ms=size)
    figure.colorbar(image, ax=ax, label=name, shrink=0.7)
    for axis in "xy":
        style.label_ticks(ax, axis, list(items))
    ax.tick_params("x", labelrotation=90)
    count = f"{table['flagged'].sum():,} of {len(table):,} pairs flagged (dots)"
    ax.set_title(f"{title}\n{count}".strip(), fontsize=10)
    return figure


def global_fit(
    fit: Any, responses: Any = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """SRMSR and the adjusted Q3's mean and largest size, over the replicates' ranges."""
    table = parts.result_of(fit, "value_p", pairs.global_fit, responses, **options)
    figure, ax = style.canvas(ax, (7.0, parts.height(table)))
    parts.dots(ax, table, "value", _ends("value"))
    parts.key(ax, _RANGE)
    ax.set_xlim(left=0)
    return figure


def _ends(name: str) -> tuple[str, str]:
    return f"{name}_rep_lower", f"{name}_rep_upper"


def _distance(table: pd.DataFrame, name: str, lower: str, upper: str) -> pd.Series:
    """From the middle of a range, in its widths."""
    return (table[name] - (table[lower] + table[upper]) / 2).abs() / (table[upper] - table[lower])


def _over_band(ax: Axes, x: Any, table: pd.DataFrame) -> None:
    style.band(ax, x, table, "expected", style.GREY)
    ax.plot(x, table["observed"], "o", color=style.MAIN, markersize=5 if len(x) <= 30 else 3)
