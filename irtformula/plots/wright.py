"""Persons and items on one scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from irtformula.errors import ResultError
from irtformula.measure.item_table import item_draws, summarize_difficulties
from irtformula.measure.metric import is_bank, metric_of
from irtformula.measure.respondents import score_respondents
from irtformula.measure.response_function import item_curves
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import chunks, count_draws
from irtformula.plots import style
from irtformula.result import Fit

_PERSON_WIDTH = 0.45
_BEYOND = 5
"""Items further than this many sds outside the persons' range are drawn at the edge."""


def wright_map(
    fit: Fit,
    responses: Any = None,
    *,
    coded: bool | None = None,
    trait: str | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The persons' theta on the left and the items' difficulties on the right.

    Up to 40 items are named; more are counted. A bank without `responses` shows its population.
    With several traits it shows `trait`, by default the first, and the items that load on it.
    """
    metric = metric_of(fit)
    position = 0 if trait is None else metric.choose(trait)
    name, places = metric.columns()[position], _difficulties(fit, position, at)
    mean, sd = metric.reference_moments[:, position]
    if is_bank(fit) and responses is None and coded is None:
        metric.require_population()
        theta, whose = mean + sd * ndtri((np.arange(5_000) + 0.5) / 5_000), "population"
        weights = np.ones(len(theta))
    else:
        scores, weights = score_respondents(fit, responses, coded=coded)
        theta, whose = scores[name].to_numpy(), f"{len(scores):,} persons"
    shown = places.clip(theta.min() - _BEYOND * sd, theta.max() + _BEYOND * sd)
    values = shown.to_numpy()[shown.notna().to_numpy()]
    low, high = min(theta.min(), values.min()), max(theta.max(), values.max())
    edges = np.linspace(
        low - 0.01 * sd, high + 0.01 * sd, int(np.clip(1.5 * np.sqrt(len(theta)), 12, 45))
    )
    figure, axes = style.canvas(ax, (8.0, 5.5))
    _bars(axes, edges, np.histogram(theta, edges, weights=weights)[0], -_PERSON_WIDTH, style.GREY)
    if len(places) <= style.MOST_LABELS:
        _named(axes, shown)
    else:
        counts = np.histogram(values, edges)[0]
        _bars(axes, edges, counts, 0.95, style.MAIN)
        axes.set_xticks([0, 0.95], ["0", f"{counts.max():,}"])
        axes.set_xlabel("steps in each bar" if places.shape[1] > 1 else "items in each bar")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(xlim=(-1.05 * _PERSON_WIDTH, 1), ylabel=f"{style.text(name)} and difficulty")
    moved = int(((shown != places) & places.notna()).any(axis=1).sum())
    axes.set_title(whose, loc="left", fontsize=10)
    note = f" ({moved:,} further out than shown)" if moved else ""
    axes.set_title(f"{len(places):,} items{note}", loc="right", fontsize=10)
    return figure


def _difficulties(fit: Fit, position: int, at: Mapping[str, Any] | None) -> pd.DataFrame:
    """A column per step, with any other traits at their mean. Items are in order of difficulty."""
    metric = metric_of(fit)
    labels, function = item_curves(metric, at=at)
    uncertainty, parts = Uncertainty(fit), []
    draws = uncertainty.select_draws(metric.latents.shared(fit.values), 1_000)
    slope_names = metric.columns("a")
    for part in chunks(len(labels), count_draws(draws)):
        subset = function.take(np.arange(part.start, part.stop))
        if len(metric.traits) == 1:
            found = item_draws(subset, draws, "difficulty")
            steps = {name: x for name, x in found.items() if name.startswith("b")}
            slopes = {name: found["a" if "a" in found else f"a{name[1:]}"] for name in steps}
        else:
            found = item_draws(subset, draws, "intercept")
            if slope_names[position] not in found or fit.ir.family.auxiliaries.keys() - {"disc"}:
                raise ResultError("These items have no difficulties. Use plots.items() instead.")
            means = enumerate(zip(slope_names, metric.reference_moments[0], strict=True))
            others = sum(found[name] * mean for k, (name, mean) in means if k != position)
            slope = np.where(
                found[slope_names[position]] == 0, np.nan, found[slope_names[position]]
            )
            steps = {
                name.replace("intercept", "b"): -(x + others) / slope
                for name, x in found.items()
                if name.startswith("intercept")
            }
            slopes = dict.fromkeys(steps, slope)
        summaries = {
            name: summarize_difficulties(metric, uncertainty, x, slopes[name], 0.95, position)[0]
            for name, x in steps.items()
        }
        parts.append(pd.DataFrame({name: x[0] for name, x in summaries.items()}, labels[part]))
    table = pd.concat(parts)
    table = table.dropna(how="all")
    if table.empty:
        raise ResultError("No item measures this trait at the reference. Choose another, or at=.")
    return table.iloc[np.argsort(table.mean(axis=1).to_numpy())]


def _bars(ax: Axes, edges: np.ndarray, counts: np.ndarray, longest: float, colour: str) -> None:
    lengths = longest * counts / counts.max()
    ax.barh(edges[:-1], lengths, 0.92 * np.diff(edges), align="edge", color=colour)


def _named(ax: Axes, places: pd.DataFrame) -> None:
    x, handles = (np.arange(len(places)) + 0.7) / (len(places) + 0.4), []
    ax.vlines(x, places.min(axis=1), places.max(axis=1), colors=style.GREY, linewidth=0.8)
    for position, (name, colour) in enumerate(
        zip(places, style.colours(places.shape[1]), strict=True)
    ):
        handles += ax.plot(x, places[name], style.MARKERS[position % len(style.MARKERS)], c=colour)
    ax.set_xticks(x, [style.text(label, 20) for label in places.index], rotation=90, fontsize=8)
    ax.grid(axis="x", alpha=0.2)
    ax.set_xlabel("item")
    if len(handles) > 1:
        style.legend(ax, handles, places.columns, "step")
