"""The report's plots, each as the address of an SVG image that holds it whole.

Only numbers and our own words go in. Users' names are set around them by the page, so that none is read as
mathematics or needs a glyph that matplotlib lacks.
"""

import base64
import io
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

COLOURS = ("#0b62a4", "#d55e00", "#00875f", "#a2478c", "#555555")  # by score
DASHES = ("solid", "dashed", "dotted", "dashdot", (0, (8, 2)))  # for a page printed in grey

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "riskmin",  # or ids would differ from one report to the next
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
}
_GUIDE = {"color": "#999999", "linewidth": 0.8, "zorder": 0}
_LOCK = threading.Lock()  # matplotlib's style and fonts belong to the whole process


def _image(draw: Callable[[Any], object], inches: tuple[float, float], margins: tuple[float, float]) -> str:
    """The margins are the left and lower ones, as shares. Fitting them would double the time."""
    with _LOCK:
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", _STYLE]):
            figure, file, (left, bottom) = Figure(inches), io.BytesIO(), margins
            draw(figure.add_axes((left, bottom, 0.94 - left, 0.96 - bottom)))
            figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def against_diagonal(x: Sequence[float], y: Sequence[float], across: str, up: str, marker: str = "") -> str:
    def draw(axes: Any) -> None:
        axes.plot([0, 1], [0, 1], linestyle="dashed", **_GUIDE)
        axes.plot(x, y, color=COLOURS[0], marker=marker, markersize=4, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)

    return _image(draw, (2.7, 2.6), (0.18, 0.17))


def curves(x: np.ndarray, by_score: np.ndarray, ends: tuple[float, float]) -> str:
    """`x` may be dates. `ends` are the vertical axis's, which several plots share."""

    def draw(axes: Any) -> None:
        axes.axhline(0, **_GUIDE)
        for effect, colour, dashes in zip(by_score.T, COLOURS, DASHES, strict=False):
            axes.plot(x, effect, color=colour, linestyle=dashes, marker="o" * (len(x) == 1))
        room = 0.05 * (ends[1] - ends[0]) or 1.0
        axes.set_ylim(ends[0] - room, ends[1] + room)
        if x.dtype.kind == "M":
            axes.xaxis.get_major_locator().minticks = 2
            axes.xaxis.get_major_locator().maxticks = dict.fromkeys(range(7), 5)
        else:
            axes.locator_params("x", nbins=3 if np.abs(x).max(initial=0) >= 1e4 else 4)

    return _image(draw, (2.5, 1.75), (0.2, 0.24))


def pixels(sizes: np.ndarray) -> str:
    def draw(axes: Any) -> None:
        axes.imshow(sizes, cmap="Blues", vmin=0, interpolation="nearest")

    return _image(draw, (2.7, 2.6), (0.12, 0.1))
