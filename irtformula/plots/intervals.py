"""Items and persons as estimates with intervals."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtformula.data.tables import as_list
from irtformula.errors import ResultError, suggestion
from irtformula.measure import item_table
from irtformula.measure.metric import metric_of
from irtformula.measure.respondents import score_respondents
from irtformula.plots import style
from irtformula.result import Fit

_MEANINGS = {"a": "slope", "b": "difficulty", "c": "lower asymptote", "d": "upper asymptote"}


def items(
    fit: Fit,
    parameters: Any = None,
    *,
    form: str | None = None,
    sort: bool = True,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
    ax: Any = None,
) -> Figure:
    """A panel for each of the `parameters` of `irtformula.items`; one `ax` gets the location.

    The steps `b1`, `b2`, ... share the panel `b`. Items are in order of location unless not `sort`.
    """
    table = item_table.items(fit, form, at=at, prob=prob)
    families = parameter_families(table)
    location = next(x for x in families if x.startswith(("b", "easiness", "intercept")))
    if parameters is None:
        parameters = [location] if isinstance(ax, Axes) else [location, *families]
    chosen = list(dict.fromkeys(as_list(parameters)))
    known = families | {name: [name] for names in families.values() for name in names}
    for name in chosen:
        if name not in known:
            raise ResultError(f"The items have no '{name}'. {suggestion(str(name), list(known))}")
    if sort:
        table = table.iloc[np.argsort(table[known[chosen[0]]].mean(axis=1).to_numpy())]
    figure, panels = style.panels(ax, len(chosen), (3.4, _height(table)), sharey=True)
    for axes, name in zip(panels, chosen, strict=True):
        _draw(axes, table, known[name])
        axes.set_xlabel(style.text(describe(name)))
        if len(chosen) > 1:
            axes.locator_params("x", nbins=5)
    if ax is None:
        # Tick labels at the ends of neighbouring panels would read as one number.
        figure.set_layout_engine("constrained", wspace=0.08)
    _label(panels, table, "item")
    return figure


def persons(
    fit: Fit,
    responses: Any = None,
    *,
    coded: bool | None = None,
    trait: str | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The fitted persons, or those scored from `responses`, in order of theta.

    Several traits get a colour each, unless `trait` names one.
    """
    metric = metric_of(fit)
    names = metric.columns() if trait is None else [metric.columns()[metric.choose(trait)]]
    table = score_respondents(fit, responses, prob=prob, coded=coded)[0].sort_values(names[0])
    figure, axes = style.canvas(
        ax, (7.0, 5.0 if len(table) > style.MOST_LABELS else _height(table))
    )
    _draw(axes, table, names)
    axes.set_xlabel(f"{style.text(trait or 'theta')}, with {100 * prob:g}% intervals")
    _label([axes], table, "person")
    return figure


def ability_distribution(
    fit: Fit | pd.DataFrame,
    responses: Any = None,
    *,
    coded: bool | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A histogram of the persons' theta, with an outline for each of several traits.

    Takes a fit, or the table of `irtformula.persons` or `irtformula.score`.
    """
    if not isinstance(fit, pd.DataFrame):
        table, weights = score_respondents(fit, responses, coded=coded)
    elif responses is None and coded is None:
        table, weights = fit, np.ones(len(fit))
    else:
        raise ResultError("The persons have been scored, so responses would have no effect.")
    names = [name for name in table if f"{name}_sd" in table]
    values = table[names].to_numpy(dtype=float)
    if not np.isfinite(values).any():
        raise ResultError("There is no theta to draw. Pass a fit, or the table of persons().")
    bins = int(np.clip(np.sqrt(len(table)), 8, 45))
    edges = np.histogram_bin_edges(values[np.isfinite(values)], bins)
    counts = [np.histogram(x, edges, weights=weights)[0] for x in values.T]
    figure, axes = style.canvas(ax)
    shown = [
        axes.stairs(x, edges, fill=len(names) == 1, color=colour, lw=1.5)
        for x, colour in zip(counts, style.colours(len(names)), strict=True)
    ]
    if len(names) > 1:
        style.legend(axes, shown, names)
    axes.set(xlabel="theta", ylabel="persons" if (weights == 1).all() else "persons, weighted")
    return figure


def parameter_families(table: pd.DataFrame) -> dict[str, list[str]]:
    """An item table's parameters, with the steps of one kind together."""
    families: dict[str, list[str]] = {}
    for name in (name for name in table if f"{name}_sd" in table):
        steps = re.fullmatch(r"(a|b|easiness|intercept)\d+", name)
        families.setdefault(steps[1] if steps else name, []).append(name)
    return families


def describe(parameter: str) -> str:
    return f"{_MEANINGS[parameter]} {parameter}" if parameter in _MEANINGS else parameter


def _height(table: pd.DataFrame) -> float:
    return 1.6 + 0.17 * min(len(table), style.MOST_LABELS)


def _draw(ax: Axes, table: pd.DataFrame, names: list[str]) -> None:
    crowding, handles = len(table) / style.MOST_LABELS, []
    for position, (name, colour) in enumerate(zip(names, style.colours(len(names)), strict=True)):
        places = np.arange(len(table)) + 0.5 * (position - (len(names) - 1) / 2) / len(names)
        ax.hlines(
            places,
            table[f"{name}_lower"],
            table[f"{name}_upper"],
            colors=colour,
            linewidth=1.4 if crowding <= 1 else 0.6,
            alpha=float(np.clip(4 / crowding, 0.06, 0.6)),
        )
        size = float(np.clip(4.5 / np.sqrt(crowding), 1.2, 4.5))
        marker = style.MARKERS[position % len(style.MARKERS)]
        handles += ax.plot(table[name], places, marker, color=colour, markersize=size)
    if len(names) > 1:
        style.legend(ax, handles, names)
    ax.grid(axis="x", alpha=0.25)


def _label(panels: list[Axes], table: pd.DataFrame, noun: str) -> None:
    is_crowded = len(table) > style.MOST_LABELS
    for axes in panels:
        if is_crowded and noun == "person":
            axes.set_ylabel(f"rank among {len(table):,} persons")
        else:
            style.label_ticks(axes, "y", list(table.index))
            axes.set_ylabel(f"{len(table):,} items, some named" if is_crowded else noun)
        margin = max(0.6, 0.01 * len(table))
        axes.set_ylim(-margin, len(table) - 1 + margin)
        if not style.is_first_in_row(axes):
            axes.set_ylabel("")
