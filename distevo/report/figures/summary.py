"""Figures of a whole study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from distevo.report.comparison import Across
from distevo.report.datasets import ACCURACY, Metric
from distevo.report.figures.style import BLUE, FULL, Styles, add_legend, canvas, label, thinned

_MOST_WITH_BARS = 8
_MOST_VECTORS = 1000


def scores(
    metric: Metric, mean: pd.DataFrame, sd: pd.DataFrame, styles: Styles
) -> tuple[Figure, str]:
    """The figure and its caption, from (data sets, methods)."""
    title, (n_sets, n_methods) = metric.title, mean.shape
    if metric is not ACCURACY and n_sets > 1:
        least = mean.min(axis=1).replace(0, np.nan)
        title, mean, sd = f"{title}, over the least", mean.div(least, axis=0), sd.div(least, axis=0)
    has_bars = n_sets <= _MOST_WITH_BARS
    figure, axes = canvas(FULL, 0.8 + n_sets * (0.2 + 0.1 * n_methods * has_bars), title)
    shifts, handles = np.linspace(-0.4, 0.4, n_methods + 2)[1:-1] * has_bars, {}
    for method, shift in zip(mean, shifts, strict=True):
        places, style = np.arange(n_sets) + shift, styles[method]
        (handles[method],) = axes.plot(mean[method], places, **style)
        handles[method].set_linestyle("")
        if has_bars:
            ends = mean[method] - sd[method], mean[method] + sd[method]
            axes.hlines(places, *ends, style["color"], linewidth=1)
    axes.hlines(
        np.arange(n_sets - 1) + 0.5, 0, 1, "0.9", lw=0.6, transform=axes.get_yaxis_transform()
    )
    axes.set_yticks(range(n_sets), list(map(label, mean.index)))
    axes.set_ylim(n_sets - 0.5, -0.5)
    add_legend(figure, handles)
    return figure, "Means over the splits" + (", with one SD each way." if has_bars else ".")


def critical_difference(comparison: Across) -> Figure:
    ranks, cliques = comparison.ranks, comparison.cliques()
    k, n_left = len(ranks), (len(ranks) + 1) // 2
    top = 0.8 + 0.5 * len(cliques)
    figure, axes = canvas(FULL, 0.9 + 0.22 * (top + n_left))
    for place, (method, rank) in enumerate(ranks.items()):
        is_left = place < n_left
        depth, edge = (top + place, 1) if is_left else (top + k - 1 - place, k)
        axes.plot([rank, rank, edge], [0, depth, depth], "0.3", linewidth=0.9, clip_on=False)
        side: Any = {
            "ha": "right" if is_left else "left",
            "va": "center",
            "textcoords": "offset points",
        }
        axes.annotate(
            f"{label(method)} ({rank:.2f})", (edge, depth), (-4 if is_left else 4, 0), **side
        )
    for row, ends in enumerate(cliques, 1):
        axes.plot(ranks.iloc[list(ends)], [0.5 * row] * 2, BLUE, linewidth=4, clip_on=False)
    ruler, depth = comparison.critical_difference, top + n_left
    axes.plot([1, 1 + ruler], [depth, depth], "k|-", linewidth=1, markersize=7, clip_on=False)
    axes.text(1 + ruler / 2, depth + 0.3, f"CD = {ruler:.2f}", ha="center", va="top")
    axes.set(xlim=(1, k), ylim=(depth + 1, 0), xticks=range(1, k + 1, 1 + k // 25), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def timeline(slices: pd.DataFrame, styles: Styles) -> Figure:
    # Shorter names first, so that rank 2 comes before rank 10.
    workers = sorted(slices["worker"].unique(), key=lambda name: (len(name), name))
    figure, axes = canvas(FULL, min(0.9 + 0.25 * len(workers), 7), "seconds")
    handles, rows = {}, {worker: row for row, worker in enumerate(workers)}
    is_crowded = len(slices) > _MOST_VECTORS
    for method, own in slices.groupby("method"):
        x = own[["start", "start", "end", "end"]].to_numpy()
        y = own["worker"].map(rows).to_numpy()[:, None] + [-0.4, 0.4, 0.4, -0.4]
        bars = PolyCollection(list(np.dstack([x, y])), facecolor=styles[method]["color"])
        bars.set(edgecolor="white", linewidth=0 if is_crowded else 0.3, rasterized=is_crowded)
        bars.set_snap(False)  # Otherwise a task shorter than a pixel would vanish.
        handles[method] = axes.add_collection(bars, autolim=False)
    axes.set_yticks(*thinned(workers, 24))
    axes.set(xlim=(0, slices["end"].max()), ylim=(len(workers) - 0.5, -0.5))
    add_legend(figure, {method: handles[method] for method in styles if method in handles})
    return figure
