"""Differential item functioning."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtformula.checks import differential
from irtformula.plots import check_parts as parts
from irtformula.plots import style

_EFFECTS = {
    "score_difference": "focal gain in expected score",
    "uniform": "uniform DIF, log odds",
    "nonuniform": "non-uniform DIF, relative slope",
}


def dif(fit: Any, group: Any = None, *, ax: Any = None, **options: Any) -> Figure:
    """Each item's effects with their intervals. One `ax` gets the effect on the score alone.

    Takes the arguments of `irtformula.dif`, or its result.
    """
    if group is not None or not isinstance(fit, pd.DataFrame):
        options["group"] = group
    table = parts.result_of(fit, "nonuniform", differential.dif, **options)
    focal, reference = table["group"].unique(), table.attrs.get("reference", "the reference")
    if len(focal) > 1:
        table = table.set_axis([f"{x}, {y}" for x, y in table["group"].items()])
    table, note = parts.worst(table, -table["p"])
    names = list(_EFFECTS)[: 1 if isinstance(ax, Axes) else None]
    figure, panels = style.panels(ax, len(names), (3.2, parts.height(table)), sharey=True)
    for axes, name in zip(panels, names, strict=True):
        parts.dots(axes, table, name, (f"{name}_lower", f"{name}_upper"))
        parts.zero_line(axes)
        axes.set_xlabel(_EFFECTS[name])
    versus = (
        f"{style.text(focal[0]) if len(focal) == 1 else 'Groups'} against {style.text(reference)}"
    )
    panels[0].set_title(f"{versus}\n{note}".strip(), fontsize=10)
    parts.key(panels[-1], "interval")
    return figure
