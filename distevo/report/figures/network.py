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
from distevo.export.formula import derived_inputs
from distevo.export.notation import joined_lines
from distevo.report.figures.style import BLUE, HALF, RED, canvas, label

_MOST_INPUTS = 24
_LONGEST_INPUT, _LONGEST_OUTPUT = 36, 18
"""The most characters on a line of a name."""


def draw(model: Description) -> tuple[Figure, str]:
    """The figure and its caption."""
    n_units, sign = len(model.hidden), -1 if len(model.classes) == 2 else 1
    to_units, to_outputs = model.hidden[:, 1:], sign * model.output[:, 1:]
    strength = np.abs(np.vstack([to_units, to_outputs[:, n_units:]])).sum(axis=0)
    n_linked = int(model.is_linked.sum())
    shown = np.sort(np.argsort(-strength, kind="stable")[: min(n_linked, _MOST_INPUTS)])
    derived = derived_inputs(model)
    names = [
        _lines(derived.get(i) or [_input_name(model, model.inputs[i])]) for i in shown.tolist()
    ]
    heights = np.array([0.06 + 0.13 * len(lines) for lines in names])
    inputs = _layer(0, heights)
    units, outputs = _layer(0.55, np.ones(n_units)), _layer(1, np.ones(len(to_outputs)))
    tallest = max(heights.sum(), 0.36 * n_units, 0.22 * len(outputs))
    figure, axes = canvas(HALF, max(2.4, 0.3 + tallest))
    weights = np.zeros((n_units + len(outputs), n_units + len(inputs)))
    weights[:n_units, n_units:] = to_units[:, shown]
    weights[n_units:] = to_outputs[:, np.r_[:n_units, n_units + shown]]
    _link(axes, np.vstack([units, inputs]), np.vstack([units, outputs]), weights)
    _name(axes, inputs, ["\n".join(lines) for lines in names], side=-1)
    _name(axes, outputs, [label(name, _LONGEST_OUTPUT) for name in _output_names(model)], side=1)
    for number, (place, kind) in enumerate(zip(units, model.kinds, strict=True), 1):
        axes.plot(*place, "o" if kind.is_bounded else "s", markersize=20, color="k", mfc="w")
        axes.annotate(f"h{number}", place, ha="center", va="center", size=8)
    axes.set(xlim=(-0.03, 1.03), ylim=(1, 0))
    axes.set_axis_off()
    note = (
        "Squares are product units and circles sigmoid ones. Solid blue links are positive, dashed "
        "orange ones negative, and wider ones stronger."
    )
    partly = f" Of {n_linked:,} inputs, the strongest {len(shown)} are drawn."
    return figure, note + partly * (len(shown) < n_linked)


def _layer(x: float, heights: Values) -> Values:
    middles = (heights.cumsum() - heights / 2) / heights.sum()
    return np.column_stack([np.full(len(heights), x), middles])


def _lines(factors: list[str]) -> list[str]:
    return [label(line, _LONGEST_INPUT) for line in joined_lines(factors, _LONGEST_INPUT)]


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
        axes.annotate(name, place, (6 * side, 0), textcoords="offset points", **beside)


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
