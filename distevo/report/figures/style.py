"""What all figures share: colours, frames, safe text and saving."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distevo.export.notation import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, with wine for their yellow.
BLUE, RED, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"
_COLOURS = BLUE, RED, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255"
_MARKERS, _DASHES = "os^DvP*X<>h", ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

HALF, FULL = 5.0, 10.0
"""Widths, in inches."""
_LONGEST_LABEL = 30
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "distevo", "pdf.fonttype": 42}
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.w_pad": 0.1,  # A viewer's font may be wider.
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4.5,
    "text.usetex": False,
    "text.parse_math": True,
}

Styles = Mapping[str, dict[str, Any]]
"""A colour, a marker and a dash for each name, so that colour is never the only sign."""


def styles_of(names: Iterable[str]) -> Styles:
    styles = zip(names, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return {name: {"color": c, "marker": m, "linestyle": d} for name, c, m, d in styles}


def label(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, short enough to fit and never read as mathematics."""
    shown = printable(str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}…{shown[1 - longest // 2 :]}"
    return shown.replace("$", r"\$")


def canvas(
    width: float = HALF, height: float = 3.4, x: str = "", y: str = ""
) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=x, ylabel=y)


def add_legend(figure: Figure, handles: Mapping[str, Artist]) -> None:
    """Put it above the plot, where it hides nothing. The figure grows to make room."""
    labels = list(map(label, handles))
    n_columns = max(1, int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, labels)))))
    figure.set_figheight(figure.get_figheight() + 0.18 * -(-len(labels) // n_columns))
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=n_columns)


def thinned(names: Sequence[str], most: int) -> tuple[range, list[str]]:
    """The places and labels of at most so many ticks."""
    places = range(0, len(names), -(-len(names) // most))
    return places, [label(names[place]) for place in places]


def rendered(figure: Figure, format: str) -> bytes:
    """The figure as "svg" or "pdf", with text kept as text and no date."""
    stream, undated = io.BytesIO(), {"Date" if format == "svg" else "CreationDate": None}
    with matplotlib.rc_context(STYLE | _SAVING), warnings.catch_warnings():
        if format == "svg":  # The viewer of an SVG finds the fonts itself.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format=format, dpi=200, metadata=undated)
    return stream.getvalue()
