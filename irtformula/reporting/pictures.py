"""Figures as SVG inside the page, with their labels as text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from irtformula.reporting.blocks import Picture

_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    # Ids are hashes of what they name, so figures that share an id share its meaning.
    "svg.hashsalt": "irtformula",
    # Matplotlib measures with the first. A browser without it finds the like-sized second.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 10,
}
_WIDEST = 9.5
"""Inches. A wider figure would shrink on paper until its labels could not be read."""
_MOST_VECTORS = 200
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@contextmanager
def own_style() -> Iterator[None]:
    """Keep the user's matplotlib settings out of the page."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def picture(figure: Figure, caption: str, height: float | None = None) -> Picture:
    """`height` is in inches, in place of the figure's own."""
    width, own = figure.get_size_inches()
    scale = min(1, _WIDEST / width)
    figure.set_size_inches(width * scale, height or own * (scale if own > 6 else 1))
    for axes in figure.axes:
        for collection in axes.collections:
            if len(collection.get_paths()) > _MOST_VECTORS:
                collection.set_rasterized(True)
        for line in axes.lines:
            line.set_rasterized(np.size(line.get_xdata()) > _MOST_VECTORS)
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=150, metadata=_NO_METADATA)
    # Matplotlib escapes the labels, so every "<" here starts one of its own tags.
    body = text.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"<style.*?</style>", "", body))
    across, down = 72 * figure.get_size_inches()
    share = 100 * figure.get_figwidth() / _WIDEST
    root = f'<svg viewBox="0 0 {across:.0f} {down:.0f}" style="width: {share:.0f}%">'
    return Picture(caption, Markup(root + re.sub(r"\s*\n\s*", " ", body)))
