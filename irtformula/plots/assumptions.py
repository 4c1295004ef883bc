"""Figures of the checks that need no fit.

Each takes the responses and the options of its check, or the check's result.
"""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from irtformula.checks import classical, factor_structure, scalability
from irtformula.plots import check_parts as parts
from irtformula.plots import style

_MOST_COMPONENTS = 15
_WEAKEST_SCALE = 0.3


def item_statistics(responses: Any, *, ax: Axes | None = None, **options: Any) -> Figure:
    """Each item's mean score against its item-rest correlation, with the weakest items named."""
    table = parts.result_of(responses, "item_rest", classical.item_statistics, **options)
    figure, ax = style.canvas(ax)
    parts.points(ax, table["mean"], table["item_rest"], [False] * len(table))
    parts.name_points(ax, table.sort_values("item_rest"), "mean", "item_rest")
    ax.margins(0.1)
    ax.set(xlabel="mean score", ylabel="correlation with the rest score")
    return figure


def score_distribution(responses: Any, *, ax: Axes | None = None, **options: Any) -> Figure:
    """The number of persons at each total score."""
    table = parts.result_of(responses, "cumulative", classical.score_distribution, **options)
    figure, ax = style.canvas(ax)
    edges = [*(table.index - 0.5), table.index[-1] + 0.5]
    shown = [ax.stairs(table["count"], edges, fill=True, color=style.MAIN)]
    if (table["complete"] < table["count"]).any():
        shown[0].set_alpha(0.4)
        shown.append(ax.stairs(table["complete"], edges, fill=True, color=style.MAIN))
        style.legend(ax, shown, ["with missing responses", "complete"])
    parts.whole_ticks(ax)
    ax.set(xlabel="total score", ylabel="persons")
    return figure


def mokken(responses: Any, *, ax: Axes | None = None, **options: Any) -> Figure:
    """Each item's H beside the usual minimum. A significant violation of monotonicity is marked."""
    table = parts.result_of(responses, "crit", scalability.mokken, **options)
    table, note = parts.worst(table.assign(flagged=table["significant"] > 0), -table["h"])
    figure, ax = style.canvas(ax, (7.0, parts.height(table)))
    parts.dots(ax, table, "h")
    parts.zero_line(ax, _WEAKEST_SCALE)
    style.legend(ax, ax.lines[:2], ["no significant violation", "significant violation"])
    ax.set(xlabel="scalability H", title=note)
    return figure


def monotonicity(responses: Any, show: Any = None, *, ax: Any = None, **options: Any) -> Figure:
    """The share that passed each step, by rest score, with a panel for each item in `show`.

    By default these are all items, or the twelve whose mean score drops furthest.
    """
    table = parts.result_of(responses, "rest_score", scalability.rest_score_groups, **options)
    drops = table.groupby("item")["mean"].cummax() - table["mean"]
    items = parts.item_panels(table, show, drops.groupby(table["item"]).max())
    figure, panels = style.panels(ax, len(items), (2.6, 2.1), sharey=True)
    steps = [name for name in table if name.startswith("at_least_")]
    for axes, (item, rows) in zip(panels, items, strict=True):
        for step, colour in zip(steps, style.colours(len(steps)), strict=True):
            axes.plot(rows["rest_score"], rows[step], "o-", color=colour, markersize=3)
        axes.set(ylim=(-0.03, 1.03), title=style.text(item))
    style.label_panels(panels, "rest score", "share of persons")
    if len(steps) > 1:
        names = [step.replace("_", " ") for step in steps]
        style.legend(style.top_right(panels), panels[0].lines[-len(steps) :], names, "score")
    return figure


def dimensionality(responses: Any, *, ax: Any = None, **options: Any) -> Figure:
    """The parallel analysis, and the loadings on one factor. One `ax` gets the former alone."""
    result = responses
    if not isinstance(result, factor_structure.Dimensionality):
        result = factor_structure.dimensionality(responses, **options)
    loadings, note = parts.worst(result.loadings.to_frame("loading"), -result.loadings)
    size = 4.2, max(3.0, parts.height(loadings))
    figure, (scree, *others) = style.panels(ax, 1 if isinstance(ax, Axes) else 2, size)
    shown = result.parallel.head(max(_MOST_COMPONENTS, result.dimensions + 3))
    scree.plot(shown["eigenvalue"], "o-", color=style.MAIN, markersize=4, label="observed")
    scree.plot(shown["random_upper"], "--", color=style.GREY, label="shuffled, 95th percentile")
    if shown["eigenvalue"].max() > 20 * shown["eigenvalue"].min() > 0:
        scree.set_yscale("log")
        scree.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}")
        scree.minorticks_off()
    scree.legend(frameon=False, fontsize=9)
    parts.whole_ticks(scree)
    scree.set(xlabel="component", ylabel="eigenvalue", title=f"Dimensions: {result.dimensions}")
    for axes in others:
        parts.dots(axes, loadings, "loading")
        parts.zero_line(axes)
        axes.set(xlabel="loading on one factor", title=note)
    return figure
