"""Item, category and information curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.measure import item_curves
from irtformula.measure.metric import is_bank, metric_of
from irtformula.measure.response_function import choose_items
from irtformula.measure.responses import bind_responses
from irtformula.measure.scoring import plausible_values
from irtformula.measure.tables import require_choice
from irtformula.numeric.responses import category_scores
from irtformula.plots import style
from irtformula.result import Fit

_MOST_PANELS = 16
_DRAWS = 400
_PLAUSIBLE_VALUES = 10
_LEAST_IN_BIN = 5


def curves(
    fit: Fit,
    items: Any = None,
    by: str | None = None,
    *,
    theta: Any = None,
    responses: Any = None,
    coded: bool | None = None,
    observed: bool = True,
    trait: str | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    ax: Any = None,
) -> Figure:
    """Each item's curve with its band, and the observed proportions as points.

    Up to 16 items get a panel each. More items, or several in one `ax`, share the axes and show
    their expected scores. `by` is `category`, `item` or `test`, as in `irtformula.curves`. Points
    group the persons by their plausible values. Several traits move together unless `trait` names
    one.
    """
    metric, scale = metric_of(fit), fit.ir.family.scale
    labels = list(choose_items(metric, items)[metric.item])
    overlaid = len(labels) > (1 if isinstance(ax, Axes) else _MOST_PANELS)
    has_several = scale is Scale.NOMINAL or (scale is Scale.ORDINAL and not overlaid)
    by = by or ("category" if has_several else "item")
    require_choice(by, "by", ("category", "item", "test"))
    x, grid = _theta(fit, theta, trait)
    many = len(labels) > _MOST_PANELS
    if by == "category" and many:
        labels = labels[:_MOST_PANELS]
    options: dict[str, Any] = {
        "trait": trait,
        "at": at,
        "prob": prob,
        "draws": 100 if many else _DRAWS,
    }
    shows_points = observed and len(metric.traits) == 1 and by != "test"
    shows_points &= not (by == "item" and overlaid and len(labels) > len(style.COLOURS))
    if responses is not None and not shows_points:
        raise ResultError(
            "responses would have no effect: observed points are drawn for one trait, in a panel "
            f"per item or for up to {len(style.COLOURS)} items in one, and not for the total."
        )
    if coded is not None and responses is None:
        raise ResultError("coded describes responses, and none were given.")
    table = item_curves.curves(fit, grid, by, items=labels, **options)
    across = "theta" if len(metric.traits) == 1 else style.text(trait or "theta, all traits alike")
    up = "probability" if by == "category" or scale is Scale.BINARY else "expected score"
    if by == "test":
        figure, axes = style.canvas(ax)
        style.band(axes, x, table, "expected", style.MAIN)
        axes.set(xlabel=across, ylabel=f"expected score on {len(labels):,} items")
        return figure
    has_data = responses is not None or not is_bank(fit)
    points = _observed(fit, responses, coded, labels) if shows_points and has_data else None
    if by == "item" and overlaid:
        figure, axes = style.canvas(ax)
        _overlay(axes, x, table, "expected")
        if points is not None:
            for label, colour in zip(labels, style.COLOURS, strict=False):
                _points(axes, points[points["item"] == label], "value", colour)
        axes.set(xlabel=across, ylabel=up)
        return figure
    figure, panels = style.panels(ax, len(labels), sharex=True, sharey=True)
    categories = list(fit.ir.categories) if by == "category" else []
    colours = style.colours(len(categories))
    for axes, label in zip(panels, labels, strict=True):
        own = table[table["item"] == label]
        seen = None if points is None else points[points["item"] == label]
        if by == "item":
            style.band(axes, x, own, "expected", style.MAIN)
            _points(axes, seen, "value", "black")
        for position, (category, colour) in enumerate(zip(categories, colours, strict=True)):
            if (own["category"] == category).any():
                style.band(axes, x, own[own["category"] == category], "probability", colour)
                _points(axes, seen, position, colour)
        axes.set_title(style.text(label), fontsize=10)
        axes.set(ylim=(-0.03, 1.03) if up == "probability" else None)
    style.label_panels(panels, across, up)
    if categories:
        handles = [Line2D([], [], color=colour) for colour in colours]
        style.legend(style.top_right(panels), handles, categories, fit.ir.response)
    if many and ax is None:
        figure.suptitle(f"The first {len(labels)} items. Choose others with items=.", fontsize=10)
    return figure


def information(
    fit: Fit,
    items: Any = None,
    by: str = "test",
    *,
    theta: Any = None,
    trait: str | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The test information and its standard error, or with `by="item"` each item's information.

    Several traits get a curve each, unless `trait` names one.
    """
    metric = metric_of(fit)
    x = _theta(fit, theta, trait)[0]
    many = len(choose_items(metric, items)) > 100
    options: dict[str, Any] = {
        "items": items,
        "at": at,
        "prob": prob,
        "draws": 100 if many else _DRAWS,
    }
    is_single = trait is not None or len(metric.traits) == 1 or by == "item"
    traits: list[Any] = [trait] if is_single else [each.name for each in metric.traits]
    tables = [item_curves.information(fit, x, by, trait=each, **options) for each in traits]
    figure, axes = style.canvas(ax)
    axes.set(xlabel=style.text(trait or "theta"), ylabel="information")
    if by == "item":
        _overlay(axes, x, tables[0], "information")
    elif not is_single:
        pairs = zip(tables, style.colours(len(tables)), strict=True)
        lines = [style.band(axes, x, table, "information", colour) for table, colour in pairs]
        style.legend(axes, lines, traits, "trait")
    else:
        style.band(axes, x, tables[0], "information", style.MAIN)
        axes.set_ylabel("information (solid)", color=style.MAIN)
        errors = axes.twinx()
        style.band(errors, x, tables[0], "se", style.ACCENT).set_linestyle("--")
        errors.set_ylabel("standard error (dashed)", color=style.ACCENT)
        finite = tables[0]["se"][np.isfinite(tables[0]["se"])]
        errors.set_ylim(0, min(1.05 * finite.max(), 6 * finite.min()) if len(finite) else 1)
        errors.spines["top"].set_visible(False)
    # A fixed limit would cut off a taller curve that is drawn later on shared axes.
    axes.update_datalim([(x[0], 0)])
    for artist in (*axes.lines, *axes.collections):
        artist.sticky_edges.y.append(0)
    axes.autoscale_view()
    return figure


def _theta(fit: Fit, theta: Any, trait: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The horizontal axis, and the abilities at its points. By default it covers the persons."""
    metric = metric_of(fit)
    if theta is None:
        shown = slice(None) if trait is None else [metric.choose(trait)]
        centre, unit = item_curves.locate_theta(metric)[:, shown]
        means = metric.people(metric.persons).means(metric.draw_subset).mean(axis=0)[:, shown]
        means = means if metric.has_population else centre
        lower = min((centre - 4 * unit).min(), (means - 3 * unit).min())
        theta = np.linspace(lower, max((centre + 4 * unit).max(), (means + 3 * unit).max()), 81)
    x = item_curves.read_theta(metric, np.ravel(theta), metric.traits[0].name)[:, 0]
    return x, x if trait else np.repeat(x[:, None], len(metric.traits), axis=1)


def _overlay(ax: Axes, x: np.ndarray, table: pd.DataFrame, column: str) -> None:
    groups = dict(list(table.groupby("item", sort=False)))
    if len(groups) <= _MOST_PANELS:
        lines = []
        for position, rows in enumerate(groups.values()):
            turn, place = divmod(position, len(style.COLOURS))
            has_band = len(groups) <= len(style.COLOURS)
            lines.append(style.band(ax, x, rows, column, style.COLOURS[place], has_band))
            lines[-1].set_linestyle(("-", "--", ":")[turn])
        style.legend(ax, lines, groups, "item")
        return
    values = table[column].to_numpy().reshape(len(groups), len(x))
    ranks = (values @ (x - x.mean()) / np.abs(values).sum(axis=1).clip(1e-300)).argsort().argsort()
    ax.add_collection(
        LineCollection(
            [np.column_stack([x, row]) for row in values],
            colors=colormaps[style.SEQUENTIAL](0.9 * ranks / len(ranks)),
            linewidths=0.8,
            alpha=float(np.clip(8 / np.sqrt(len(ranks)), 0.25, 0.9)),
        )
    )
    ax.autoscale_view()
    ax.set_title(f"{len(groups):,} items, a line each", fontsize=10)


def _observed(fit: Fit, responses: Any, coded: bool | None, labels: list[Any]) -> pd.DataFrame:
    """By item and range of theta: the mean theta, the mean response and each category's share.

    Under the model these lie on the curves. Grouping by point estimates would flatten or steepen
    them, because those are shrunken and depend on the item itself.
    """
    bound = bind_responses(fit, responses, coded=coded)
    values = plausible_values(fit, responses, _PLAUSIBLE_VALUES, seed=0, coded=coded)
    theta = values.pivot(index="person", columns="draw", values="theta").loc[bound.persons]
    rows = np.flatnonzero(bound.items.isin(labels)[bound.item])
    x, y = theta.to_numpy()[bound.person[rows]].ravel(), bound.frame.columns["y"][rows]
    y = np.repeat(y, _PLAUSIBLE_VALUES)
    bins = int(np.clip(len(bound.persons) ** (1 / 3), 3, 12))
    table = pd.DataFrame({"theta": x, "value": y})
    if fit.ir.categories:
        table["value"] = category_scores(fit.ir)[y.astype(int)]
        for position in range(len(fit.ir.categories)):
            table[position] = y == position
    edges = np.quantile(theta, np.linspace(0, 1, bins + 1)[1:-1])
    keys = [np.repeat(bound.item[rows], _PLAUSIBLE_VALUES), np.digitize(x, edges)]
    weights = bound.frame.get_person_weights(bound.person, len(bound.persons))[bound.person[rows]]
    weights = pd.Series(np.repeat(weights, _PLAUSIBLE_VALUES))
    means = table.mul(weights, axis=0).groupby(keys).sum().div(weights.groupby(keys).sum(), axis=0)
    means = means[(weights > 0).groupby(keys).sum() >= _LEAST_IN_BIN * _PLAUSIBLE_VALUES]
    return means.assign(item=bound.items[means.index.get_level_values(0)])


def _points(ax: Axes, points: pd.DataFrame | None, column: Any, colour: Any) -> None:
    if points is not None:
        ax.plot(points["theta"], points[column], "o", color=colour, markersize=3.5)
