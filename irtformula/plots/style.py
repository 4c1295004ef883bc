"""What all figures share: colours that colour-blind readers can tell apart, and plain labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irtformula.errors import ResultError

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MAIN, ACCENT = COLOURS[:2]
MARKERS = "osD^vP"
GREY = "#767676"
SEQUENTIAL, DIVERGING = "viridis", "PuOr_r"
BAND = 0.2
"""The opacity of a credible band."""
MOST_LABELS = 40
_LONGEST = 28


def text(value: object, longest: int = _LONGEST) -> str:
    """A user's label, shortened, and safe from being read as mathematics."""
    label = " ".join(str(value).split())
    if len(label) > longest:
        label = f"{label[: longest - 9]}…{label[-8:]}"
    return label.replace("$", r"\$")


def colours(count: int) -> list[Any]:
    """Distinct colours for a few things, and an even ramp for many."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(colormaps[SEQUENTIAL](np.linspace(0, 0.9, count)))


def new_figure(size: tuple[float, float]) -> Figure:
    """A figure that pyplot does not track, so that none is left open. Notebooks still show it."""
    return _Figure(figsize=size, layout="constrained")


def canvas(ax: Axes | None, size: tuple[float, float] = (7.0, 4.5)) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or new ones."""
    if ax is None:
        ax = new_figure(size).add_subplot()
    elif not isinstance(ax, Axes):
        raise ResultError(f"ax is one matplotlib Axes, not a {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure.figure, ax


def panels(
    ax: Any, count: int, size: tuple[float, float] = (3.2, 2.6), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` axes: the user's list, a grid in place of the user's one, or a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        axes = list(np.ravel(ax))
        if len(axes) < count:
            raise ResultError(f"This plot has {count} panels, but ax holds {len(axes)}.")
    elif count == 1:
        axes = [canvas(ax, (7.0, max(4.5, size[1] + 0.6)))[1]]
    else:
        columns = count if count <= 3 else min(4, int(np.ceil(np.sqrt(count))))
        rows = -(-count // columns)
        if ax is None:
            figure = new_figure((size[0] * columns + 1, size[1] * rows + 0.6))
            grid: Any = figure.add_gridspec(rows, columns)
        else:
            place = ax.get_subplotspec()
            if place is None:
                raise ResultError(f"This plot has {count} panels. Pass a list of as many axes.")
            grid = place.subgridspec(rows, columns)
            ax.set_axis_off()
        axes = list(np.ravel(grid.subplots(**shared)))
        for position in range(count, len(axes)):
            axes[position].remove()
            axes[position - columns].tick_params(labelbottom=True)
    figures = [canvas(each)[0] for each in axes[:count]]
    return figures[0], axes[:count]


def is_first_in_row(ax: Axes) -> bool:
    place = ax.get_subplotspec()
    return place is None or place.is_first_col()


def top_right(axes: list[Axes]) -> Axes:
    """The panel that a legend for all of them stands beside."""
    return max(axes, key=lambda ax: (round(ax.get_position().x1, 3), ax.get_position().y1))


def label_panels(axes: list[Axes], across: str, up: str) -> None:
    """Name the axes at the left and the bottom of a grid of panels."""
    lowest = {round(ax.get_position().x0, 3): ax for ax in axes}
    for ax in axes:
        ax.set(xlabel=across * (ax in lowest.values()), ylabel=up * is_first_in_row(ax))


def band(ax: Axes, x: Any, table: Any, name: str, colour: Any, filled: bool = True) -> Line2D:
    """A quantity's mean as a line, over its credible band."""
    if filled:
        ends = table[f"{name}_lower"], table[f"{name}_upper"]
        ax.fill_between(x, *ends, color=colour, alpha=BAND, linewidth=0)
    return ax.plot(x, table[name], color=colour)[0]


def label_ticks(ax: Axes, axis: str, labels: Sequence[object], most: int = MOST_LABELS) -> None:
    """Name the positions 0, 1, ... along "x" or "y"; of very many, an evenly spaced few."""
    places = range(0, len(labels), -(-len(labels) // most))
    which = ax.xaxis if axis == "x" else ax.yaxis
    which.set_ticks(places, [text(labels[place]) for place in places])
    ax.tick_params(axis, labelsize=8 if len(places) > 15 else 10)  # type: ignore[arg-type]


def legend(ax: Axes, handles: Iterable[Any], labels: Iterable[object], title: object = "") -> None:
    """Beside the axes. Labels are passed here, because matplotlib hides those that start with _."""
    ax.legend(
        list(handles),
        [text(label) for label in labels],
        title=text(title) or None,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize=9,
    )


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        from io import BytesIO

        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
