"""Figures of model comparisons, and of priors against posteriors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from irtformula.checks.comparison import compare
from irtformula.checks.elpd import QUESTIONS, Loo
from irtformula.checks.leave_one_out import loo
from irtformula.checks.pointwise import require_posterior
from irtformula.checks.power_scaling import sensitivity as sensitivity_table
from irtformula.checks.prior_density import Marginal, locate, prior_of
from irtformula.data.tables import as_list
from irtformula.errors import ResultError
from irtformula.plots import style
from irtformula.posterior.summary import interval
from irtformula.result import Fit

_MOST_PANELS = 12
_MOST_NAMED = 5


def comparison(
    fits: Mapping[str, Any] | pd.DataFrame,
    by: str | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """Each model's distance from the best: in elpd with an interval, or in AIC and BIC.

    Takes the table of `compare`, or what `compare` takes.
    """
    if isinstance(fits, pd.DataFrame) and by is not None and by not in set(fits.get("by", [])):
        raise ResultError(f"The comparison has been made, so by={by!r} would have no effect.")
    table = fits if isinstance(fits, pd.DataFrame) else compare(fits, by)
    if "aic" not in table and "elpd_diff" not in table:
        raise ResultError("This is not a table from compare(). Pass that, or a dict of fits.")
    figure, ax = style.canvas(ax, (7.5, 1.6 + 0.35 * len(table)))
    places = np.arange(len(table))
    if "aic" in table:
        marks = [
            ax.plot(table[name] - table[name].min(), places + shift, marker, color=colour)[0]
            for name, shift, marker, colour in (
                ("aic", -0.1, "o", style.MAIN),
                ("bic", 0.1, "s", style.ACCENT),
            )
        ]
        style.legend(ax, marks, ["AIC", "BIC"])
        ax.set_xlabel("Distance from the best model (less is better)")
    else:
        reach = stats.norm.ppf(interval(prob)[1]) * table["dse"]
        ax.errorbar(table["elpd_diff"], places, xerr=reach, fmt="o", color=style.MAIN, capsize=3)
        ax.set_xlabel(f"Difference in elpd from the best model, with {100 * prob:g}% interval")
        ax.set_title(QUESTIONS[table["by"].iloc[0]], fontsize=9)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    style.label_ticks(ax, "y", list(table.index))
    ax.set_ylim(len(table) - 0.5, -0.5)
    return figure


def pareto_k(result: Loo | Fit, by: str | None = None, ax: Axes | None = None) -> Figure:
    """The Pareto k of each response or person, with the worst named. Takes a fit or its `loo`."""
    result = result if isinstance(result, Loo) else loo(result, by)
    if by not in (None, result.by):
        raise ResultError(f"This result is by {result.by}, so by={by!r} would have no effect.")
    figure, ax = style.canvas(ax)
    values = result.pareto_k.to_numpy()
    shown = np.minimum(values, max(1.5, values[np.isfinite(values)].max(initial=0)))
    is_high = values > result.good_k
    for members, colour in ((~is_high, style.MAIN), (is_high, style.ACCENT)):
        ax.plot(np.flatnonzero(members), shown[members], ".", ms=4, color=colour, rasterized=True)
    ax.axhline(result.good_k, color=style.GREY, linestyle="--", linewidth=0.8)
    labels = result.responses.labels if result.by == "response" else []
    for place in np.argsort(-values)[: min(_MOST_NAMED, is_high.sum())]:
        parts = [result.responses.table[role].iloc[place] for role in labels]
        name = ", ".join(parts) or result.pareto_k.to_series().index[place]
        ax.annotate(
            style.text(name), (place, shown[place]), (3, 3), textcoords="offset points", fontsize=8
        )
    ax.set(xlabel=f"{result.by.capitalize()}s, in order", ylabel="Pareto k")
    return figure


def prior_posterior(
    fit: Fit, parameters: str | Sequence[str] | None = None, ax: Any = None
) -> Figure:
    """Each parameter's posterior under its prior, on one density scale.

    The default is the first twelve free parameters, standard deviations and correlations first.
    """
    require_posterior(fit, "prior_posterior")
    names = _leading_parameters(fit) if parameters is None else as_list(parameters)
    if not names:
        raise ResultError("There is no free parameter to draw. Name one of fit.parameter_names.")
    figure, axes = style.panels(ax, len(names))
    for name, each in zip(names, axes, strict=True):
        vector, place = locate(fit.ir, name)
        draws, prior = fit.values[vector][:, place], prior_of(fit.ir, name)
        if not np.ptp(draws):
            raise ResultError(f"'{name}' is a constant, and has no density. Leave it out.")
        each.hist(draws, 40, density=True, color=style.MAIN, alpha=0.6, label="Posterior")
        ends = np.quantile(draws, [0.001, 0.999]) + np.array([-4, 4]) * draws.std()
        if isinstance(prior, Marginal):
            low, high = ends.clip(prior.lower, prior.upper)
            values = np.linspace(low, high, 202)[1:-1]
            each.plot(values, prior.density(values), color=style.ACCENT, label="Prior")
        elif prior is not None:
            counts, edges = np.histogram(prior, 20, ends.tolist())
            heights = counts / len(prior) / np.diff(edges)
            each.stairs(heights, edges, baseline=None, color=style.ACCENT, label="Prior")
        each.set_title(style.text(name, 40) + " (flat prior)" * (prior is None), fontsize=9)
        each.set_yticks([])
    axes[0].legend(frameon=False, fontsize=8)
    return figure


def sensitivity(fit: Fit | pd.DataFrame, threshold: float = 0.05, ax: Axes | None = None) -> Figure:
    """Sensitivity to the prior against that to the likelihood. Takes a fit or its `sensitivity`."""
    table = fit if isinstance(fit, pd.DataFrame) else sensitivity_table(fit)
    if "prior" not in table or "likelihood" not in table:
        raise ResultError("This is not a table from sensitivity(). Pass that, or a fit.")
    figure, ax = style.canvas(ax)
    is_moved = table["prior"] >= threshold
    colours = np.where(is_moved, style.ACCENT, style.MAIN).tolist()
    ax.scatter(table["likelihood"], table["prior"], s=18, c=colours)
    for name, row in table[is_moved].nlargest(_MOST_NAMED, "prior").iterrows():
        place = (row["likelihood"], row["prior"])
        ax.annotate(style.text(name, 40), place, (3, 3), textcoords="offset points", fontsize=8)
    for line in (ax.axhline, ax.axvline):
        line(threshold, color=style.GREY, linestyle="--", linewidth=0.8)
    ax.set(xlabel="Sensitivity to the likelihood", ylabel="Sensitivity to the prior")
    return figure


def _leading_parameters(fit: Fit) -> list[str]:
    model = fit.ir
    centred = {each.centred for each in model.intercepts}
    names = [
        name
        for vector in model.reported(effects=False)
        if vector not in centred
        for name, spread in zip(
            model.names(vector), np.ptp(fit.values[vector], axis=0), strict=True
        )
        if spread
    ]
    return sorted(names, key=lambda name: not name.startswith(("sd_", "cor_")))[:_MOST_PANELS]
