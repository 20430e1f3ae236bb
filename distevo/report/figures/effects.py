"""Figures of what a model does with its columns."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.explanation.effects import Effect, effect_of
from distevo.explanation.explained import ExplainedModel
from distevo.network.model import Model
from distevo.report.figures.style import (
    BLUE,
    FULL,
    GREY,
    HALF,
    STYLE,
    Styles,
    add_legend,
    canvas,
    label,
    styles_of,
)

MOST_PANELS, MOST_CLASSES = 12, 8
_PANELS_IN_A_ROW = 4
_MOST_LEVELS = 12
_STEPS = 1, 2, 5, 10


def score_name(model: Model, classes: Sequence[str | None], target: str) -> str:
    if model.target is not None:
        return f"ln({target})" if model.target.ratio else target
    if len(model.classes) == 2:
        return f"log-odds of {target} = {classes[0] or model.classes[1]}"
    return f"score of {classes[0]}" if len(classes) == 1 else "each class's score"


def effects(
    explained: ExplainedModel, target: str, columns: Sequence[str] | None, class_name: str | None
) -> Figure:
    """A panel for each of `columns`, by default the most important. Of many classes, all are drawn
    unless one is named."""
    model, explainer = explained.model, explained.explainer
    classes = model.classes if class_name is None and len(model.classes) > 2 else [class_name]
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{len(classes)} classes are too many to draw. Give a label.")
    read = [name for name in by_importance(explained).index if name in model.columns]
    if unread := [name for name in columns or () if name not in read]:
        raise InputError(f"the model does not read {listing(unread)}. It reads {listing(read)}.")
    columns, styles = columns or read[:MOST_PANELS], styles_of(map(str, classes))
    height = max(1, -(-len(columns) // _PANELS_IN_A_ROW))
    width = max(1, -(-len(columns) // height))
    with matplotlib.rc_context(STYLE):
        figure = Figure((HALF if width == 1 else FULL, 0.3 + 2.2 * height), layout="constrained")
        # The gap keeps a title from reading as the label of the axis above it.
        layout: Any = {"sharey": True, "squeeze": False, "gridspec_kw": {"hspace": 0.15}}
        panels = figure.subplots(height, width, **layout).ravel()
        for axes, name in zip(panels, columns, strict=False):
            column = model.columns.index(name)
            found = {str(each): effect_of(explainer, column, each) for each in classes}
            axes.axhline(0, color=GREY, linewidth=0.6)
            if levels := model.levels[column]:
                _draw_levels(axes, found, levels, styles)
            else:
                _draw_curves(axes, found, explainer.background.rows.values[column], styles)
            axes.set_title(label(name), size="medium", weight="bold")
        for axes in panels[len(columns) :]:
            axes.remove()
        figure.supylabel(f"effect on {label(score_name(model, classes, target))}", size="medium")
        if len(classes) > 1:
            add_legend(figure, {name: Line2D([], [], **style) for name, style in styles.items()})
    return figure


def _draw_points(
    axes: Axes, places: np.ndarray, effect: Effect, which: np.ndarray, style: dict[str, Any]
) -> None:
    axes.vlines(places, effect.low[which], effect.high[which], style["color"], alpha=0.3, lw=4)
    axes.plot(
        places, effect.mean[which], color=style["color"], marker=style["marker"], linestyle=""
    )


def _draw_levels(
    axes: Axes, found: dict[str, Effect], levels: Sequence[str], styles: Styles
) -> None:
    means = np.array([effect.mean for effect in found.values()])
    shown = np.argsort(-np.abs(means).max(axis=0), kind="stable")[:_MOST_LEVELS]
    shown = shown[np.argsort(means[0, shown], kind="stable")]
    places, names = np.arange(len(shown)), [label([*levels, "(missing)"][at], 18) for at in shown]
    for number, (name, effect) in enumerate(found.items()):
        shift = 0.5 * ((number + 0.5) / len(found) - 0.5)
        _draw_points(axes, places + shift, effect, shown, styles[name])
    is_slanted = len(names) * (2 + max(map(len, names))) > 28
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axes.set_xticks(places, names, size="small", **slant)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    if len(shown) < means.shape[1]:
        axes.set_xlabel(f"the strongest {len(shown)} of {means.shape[1]:,}", size="small")


def _draw_curves(axes: Axes, found: dict[str, Effect], seen: np.ndarray, styles: Styles) -> None:
    for name, effect in found.items():
        style = styles[name]
        axes.fill_between(
            effect.cells, effect.low, effect.high, color=style["color"], alpha=0.15, lw=0
        )
        axes.plot(effect.cells, effect.mean, color=style["color"], linestyle=style["linestyle"])
        if len(gap := np.flatnonzero(np.isnan(effect.cells))):
            low, high = effect.cells[0], effect.cells[-2]
            _draw_points(axes, np.array([high + 0.12 * (high - low)]), effect, gap, style)
    beneath = axes.get_xaxis_transform()
    axes.plot(seen, np.zeros(len(seen)), "k|", alpha=0.4, markersize=8, transform=beneath)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=_STEPS))
    if len(gap):
        axes.text(
            1, 1, "point: missing", size="small", ha="right", va="top", transform=axes.transAxes
        )


def by_importance(explained: ExplainedModel) -> pd.Series:
    shares = pd.Series(explained.importances, explained.features)
    return shares.sort_values(ascending=False, kind="stable")


def importances(shares: pd.Series) -> Figure:
    figure, axes = canvas(height=max(2.0, 0.8 + 0.2 * len(shares)), x="share of importance")
    axes.barh(range(len(shares)), shares, color=BLUE)
    axes.set_yticks(range(len(shares)), [*map(label, shares.index)])
    axes.set_ylim(len(shares) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=_STEPS))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
