"""The effects of covariates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtformula.data import levels
from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.measure.conditional import conditional_effects
from irtformula.measure.layout import find_layout
from irtformula.plots import style
from irtformula.result import Fit

_MOST_PANELS = 16
_MOST_LINES = 20


def effects(
    fit: Fit, effects: str | Sequence[str] | Mapping[str, Any], *, ax: Any = None, **options: Any
) -> Figure:
    """`irtformula.conditional_effects`, whose options it takes.

    The first predictor runs along the axis, the second has colours and the third panels. Category
    probabilities take the colours, and then the second predictor has the panels.
    """
    table = conditional_effects(fit, effects, **options)
    names = list(table.columns[:-4])
    has_categories = (
        names[-1] == "category" and "category" not in find_layout(fit.lowered).reference
    )
    if has_categories:
        names.insert(1, names.pop())
    across, coloured, split = names[0], names[1:2], names[2:]
    parts = list(table.groupby(split, sort=False)) if split else [((), table)]
    count = table[coloured[0]].nunique() if coloured else 1
    if len(parts) > _MOST_PANELS or count > _MOST_LINES:
        raise ResultError(
            f"That would take {len(parts):,} panels of {count:,} lines. Put the predictor with the "
            "most levels first, or choose values: effects={name: [...]}."
        )
    is_line = across in find_layout(fit.lowered).continuous
    figure, panels = style.panels(ax, len(parts), (3.6, 3.2), sharex=True, sharey=True)
    for axes, (key, part) in zip(panels, parts, strict=True):
        lines = dict(list(part.groupby(coloured[0], sort=False))) if coloured else {"": part}
        handles = [
            style.band(axes, rows[across], rows, "estimate", colour)
            if is_line
            else _points(axes, rows, across, colour, position, count)
            for position, (rows, colour) in enumerate(
                zip(lines.values(), style.colours(count), strict=True)
            )
        ]
        title = ", ".join(f"{x} = {_shown(y)}" for x, y in zip(split, key, strict=True))
        axes.set_title(style.text(title, 40), fontsize=10)
    if coloured:
        style.legend(style.top_right(panels), handles, map(_shown, lines), coloured[0])
    style.label_panels(panels, style.text(across), _meaning(fit, has_categories, options))
    return figure


def _points(
    ax: Axes, rows: pd.DataFrame, across: str, colour: Any, position: int, count: int
) -> Any:
    places = np.arange(len(rows)) + 0.6 * (position - (count - 1) / 2) / count
    is_crowded = len(rows) > style.MOST_LABELS
    ends = rows["estimate_lower"], rows["estimate_upper"]
    ax.vlines(places, *ends, colors=colour, linewidth=0.5 if is_crowded else 1.5)
    style.label_ticks(ax, "x", list(map(_shown, rows[across])))
    ax.tick_params("x", labelrotation=90 if len(rows) > 6 else 0)
    ax.set_xlim(-0.6, len(rows) - 0.4)
    marker = style.MARKERS[position % len(style.MARKERS)]
    return ax.plot(places, rows["estimate"], marker, c=colour, ms=2 if is_crowded else 6)[0]


def _shown(value: Any) -> str:
    is_fraction = isinstance(value, float) and not value.is_integer()
    return f"{value:.4g}" if is_fraction else levels.label(value)


def _meaning(fit: Fit, has_categories: bool, options: dict[str, Any]) -> str:
    response = style.text(fit.ir.response)
    if options.get("kind") == "linear":
        return style.text(options.get("predictor") or "linear predictor")
    if has_categories:
        return "probability"
    if fit.ir.family.scale is Scale.BINARY:
        return f"P({response} = {style.text(fit.ir.categories[1])})"
    return f"expected {response}"
