"""A network as a diagram, with the names that its formula uses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from distevo.data.encoding import MISSING, NUMERIC
from distevo.data.table import Values
from distevo.data.target import NO_ANCHOR
from distevo.export.description import Description
from distevo.report.figures.style import BLUE, HALF, RED, canvas, label

_MOST_INPUTS = 24


def draw(model: Description) -> tuple[Figure, str]:
    """The figure and its caption."""
    n_units, sign = len(model.hidden), -1 if len(model.classes) == 2 else 1
    to_units, to_outputs = model.hidden[:, 1:], sign * model.output[:, 1:]
    strength = np.abs(np.vstack([to_units, to_outputs[:, n_units:]])).sum(axis=0)
    shown = np.sort(np.argsort(-strength, kind="stable")[:_MOST_INPUTS])
    inputs, units, outputs = map(_layer, (0, 0.55, 1), (len(shown), n_units, len(to_outputs)))
    tallest = max(0.19 * len(inputs), 0.36 * n_units, 0.22 * len(outputs))
    figure, axes = canvas(HALF, max(2.4, 0.3 + tallest))
    weights = np.zeros((n_units + len(outputs), n_units + len(inputs)))
    weights[:n_units, n_units:] = to_units[:, shown]
    weights[n_units:] = to_outputs[:, np.r_[:n_units, n_units + shown]]
    _link(axes, np.vstack([units, inputs]), np.vstack([units, outputs]), weights)
    _name(axes, inputs, [_input_name(model, model.inputs[index]) for index in shown], side=-1)
    _name(axes, outputs, _output_names(model), side=1)
    for number, (place, kind) in enumerate(zip(units, model.kinds, strict=True), 1):
        axes.plot(*place, "o" if kind.is_bounded else "s", markersize=20, color="k", mfc="w")
        axes.annotate(f"h{number}", place, ha="center", va="center", size=8)
    axes.set(xlim=(-0.03, 1.03), ylim=(1, 0))
    axes.set_axis_off()
    note = (
        "Squares are product units and circles sigmoid ones. Solid blue links are positive, dashed "
        "orange ones negative, and wider ones stronger."
    )
    partly = f" Of {len(strength):,} inputs, the strongest {len(shown)} are drawn."
    return figure, note + partly * (len(shown) < len(strength))


def _layer(x: float, n_nodes: int) -> Values:
    return np.column_stack([np.full(n_nodes, x), (np.arange(n_nodes) + 0.5) / max(n_nodes, 1)])


def _link(axes: Axes, sources: Values, targets: Values, weights: Values) -> None:
    sizes = np.sqrt(np.abs(weights) / (np.abs(weights).max(initial=0) or 1))
    for is_drawn, colour, dash in ((weights > 0, BLUE, "-"), (weights < 0, RED, "--")):
        target, source = np.nonzero(is_drawn)
        if len(target):
            ends = list(np.stack([sources[source], targets[target]], axis=1))
            widths = 0.3 + 1.9 * sizes[is_drawn]
            axes.add_collection(LineCollection(ends, color=colour, ls=dash, lw=widths, alpha=0.8))


def _name(axes: Axes, places: Values, names: list[str], side: int) -> None:
    axes.plot(*places.T, "ko")
    beside: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "size": 8}
    for place, name in zip(places, names, strict=True):
        shown = label(name, 18 if side > 0 else 28)
        axes.annotate(shown, place, (6 * side, 0), textcoords="offset points", **beside)


def _input_name(model: Description, entry: Any) -> str:
    names, levels = list(model.columns), list(model.columns.values())[entry.column]
    if entry.level == MISSING:
        return f"{names[entry.column]} is missing"
    if levels is not None and entry.level != NUMERIC:
        return f"{names[entry.column]} = {levels[entry.level]}"
    if entry.anchor == NO_ANCHOR:
        return names[entry.column]
    return f"{names[entry.column]} {'/' if entry.ratio else '-'} {names[entry.anchor]}"


def _output_names(model: Description) -> list[str]:
    """The last of several classes has no output. Of two, the formula gives the second's."""
    if len(model.classes) == 2:
        return [f"P({model.classes[1]})"]
    return [f"f{n}: {name}" for n, name in enumerate(model.classes[:-1], 1)] or [model.target]
