"""Figures of the searches and models of one data set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from distevo.data.table import Values
from distevo.report.figures.style import (
    BLUE,
    GREY,
    HALF,
    RED,
    Styles,
    add_legend,
    canvas,
    label,
    styles_of,
    thinned,
)

_STEPS = 1, 2, 5, 10
_MOST_MARKERS = 60
_MOST_NUMBERED = 14
MOST_VECTORS = 1000


def fit_scale(axes: Axes, which: str, values: Any, whole: bool = True) -> None:
    """Logarithmic if the values span enough for that. Ticks along x are `whole` numbers."""
    values, axis = np.asarray(values)[np.isfinite(values)], getattr(axes, f"{which}axis")
    if len(values) and 0 < 30 * values.min() < values.max():
        axes.set(**{f"{which}scale": "log"})
        few = values.max() < 300 * values.min()
        axis.set_major_locator(LogLocator(subs=(1, 3) if few else (1,), numticks=7))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(
            MaxNLocator(6, steps=_STEPS, integer=whole and which == "x", min_n_ticks=1)
        )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def convergence(bands: Mapping[str, tuple[Values, Values]], styles: Styles) -> Figure:
    figure, axes = canvas(x="evaluations", y="training loss")
    handles = {}
    for method, (counts, (low, median, high)) in bands.items():
        (handles[method],) = axes.plot(counts, median, markevery=[-1], **styles[method])
        axes.fill_between(counts, low, high, color=styles[method]["color"], alpha=0.15, linewidth=0)
    fit_scale(axes, "x", np.concatenate([counts for counts, _ in bands.values()]))
    fit_scale(axes, "y", np.concatenate([quartiles[1] for _, quartiles in bands.values()]))
    add_legend(figure, handles)
    return figure


def front(members: pd.DataFrame, pick: int) -> Figure:
    figure, axes = canvas(x="complexity", y="loss")
    names = {"train_loss": "training", "validation_loss": "validation", "test_loss": "test"}
    losses, handles = members[[column for column in names if column in members]], {}
    sparse: Any = {"marker": "", "linewidth": 1} if len(members) > _MOST_MARKERS else {}
    for column in losses:
        style = styles_of(names)[column] | sparse
        (handles[names[column]],) = axes.plot(members["complexity"], losses[column], **style)
    handles["the pick"] = axes.axvline(members["complexity"][pick], color=GREY, zorder=0)
    fit_scale(axes, "x", members["complexity"])
    fit_scale(axes, "y", losses.to_numpy())
    add_legend(figure, handles)
    return figure


def heatmap(counts: pd.DataFrame, most: float | None = None, x: str = "", y: str = "") -> Figure:
    """Cells are numbered, or where they are too many for that, explained by a scale."""
    values = counts.to_numpy()
    most, (places, names) = most or values.max(), thinned(list(counts.columns), 20)
    is_slanted = len(names) * (2 + max(map(len, names))) > 40
    height = min(max(1.0 + 0.22 * len(values), 2.4), 4.2) + 0.04 * max(map(len, names)) * is_slanted
    figure, axes = canvas(HALF, height, x, y)
    image = axes.imshow(values, "Blues", vmin=0, vmax=most, aspect="auto", interpolation="none")
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axes.set_xticks(places, names, **slant)
    axes.set_yticks(*thinned(list(counts.index), 20))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if max(values.shape) > _MOST_NUMBERED:
        figure.colorbar(image)
        return figure
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
    for (row, column), value in np.ndenumerate(values):
        axes.text(column, row, f"{value:.0f}", color="w" if value > 0.6 * most else "k", **centred)
    return figure


def agreement(actual: pd.Series, predicted: pd.Series) -> Figure:
    figure, axes = canvas(x="true", y="predicted")
    axes.axline((actual.mean(), actual.mean()), slope=1, color=GREY, linewidth=1)
    axes.plot(actual, predicted, ".", color=BLUE, alpha=0.6, rasterized=len(actual) > MOST_VECTORS)
    return figure


def forecast(past: pd.DataFrame, ahead: pd.DataFrame | None, target: str, end: str) -> Figure:
    """`past` is indexed by steps up to 0, and has `label`, and if tested, `predicted` with its
    `lower` and `upper`."""
    figure, axes = canvas(x=f"steps from the last value ({label(end)})", y=label(target))
    handles = {"actual": axes.plot(past["label"], "k", linewidth=1, zorder=3)[0]}
    lines = [("one step ahead", past, "predicted", BLUE, "--")] if "predicted" in past else []
    if ahead is not None:
        lines.append(("forecast", ahead.set_axis(ahead.index + 1), "forecast", RED, ".-"))
    for name, rows, column, colour, dash in lines:
        (handles[name],) = axes.plot(rows[column], dash, color=colour, linewidth=1.2)
        axes.fill_between(rows.index, rows["lower"], rows["upper"], color=colour, alpha=0.2, lw=0)
    add_legend(figure, handles)
    return figure


def horizons(errors: pd.DataFrame) -> Figure:
    figure, axes = canvas(x="steps ahead", y="test RMSE")
    spacing, styles = 1 + len(errors) // 25, styles_of(errors)
    handles = {
        name: axes.plot(errors[name], markevery=spacing, **styles[name])[0] for name in errors
    }
    fit_scale(axes, "y", errors.to_numpy())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure, handles)
    return figure
