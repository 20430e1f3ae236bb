"""Figures of how well a model predicts held-out rows."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.metrics import roc_curve

from distevo.data.table import Values
from distevo.report.figures.models import MOST_VECTORS, fit_scale
from distevo.report.figures.style import BLUE, GREY, RED, add_legend, canvas, label, styles_of

Chances = Mapping[str, tuple[NDArray[np.bool_], Values]]
"""For some classes: which rows are of it, and each row's probability of it."""

_POINTS_ON_A_CURVE = 400
_MOST_BINS, _ROWS_IN_A_BIN = 10, 40


def _bins(values: Values, weights: Values | None = None) -> list[NDArray[np.intp]]:
    """Groups of rows with like values, and with equal sums of any `weights`."""
    count = np.clip(len(values) // _ROWS_IN_A_BIN, 3, _MOST_BINS)
    order = np.argsort(values, kind="stable")
    sums = np.cumsum(np.ones(len(values)) if weights is None else weights[order])
    cuts = sums.searchsorted(np.arange(1, count) / count * sums[-1], "right")
    return [each for each in np.split(order, cuts) if len(each)]


def roc(chances: Chances) -> Figure:
    figure, axes = canvas(x="false positive rate", y="true positive rate (recall)")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    styles, handles = styles_of(chances), {}
    for name, (is_member, probabilities) in chances.items():
        false, true, _ = roc_curve(is_member, probabilities)
        shown = np.unique(np.linspace(0, len(true) - 1, _POINTS_ON_A_CURVE).astype(int))
        (handles[name],) = axes.plot(false[shown], true[shown], **{**styles[name], "marker": ""})
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, handles)
    return figure


def calibration(chances: Chances) -> Figure:
    """The bars are Jeffreys' 95% intervals."""
    figure, axes = canvas(x="mean predicted probability", y="observed share")
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    styles, handles = styles_of(chances), {}
    for name, (is_member, probabilities) in chances.items():
        # Groups of equal size would crowd near 0 when a class is rare.
        bins = _bins(probabilities, np.sqrt(probabilities * (1 - probabilities)))
        predicted, members, rows = np.transpose(
            [(probabilities[b].mean(), is_member[b].sum(), len(b)) for b in bins]
        )
        low, high = beta.interval(0.95, members + 0.5, rows - members + 0.5)
        axes.vlines(predicted, low, high, styles[name]["color"], alpha=0.4)
        (handles[name],) = axes.plot(predicted, members / rows, **styles[name])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, handles)
    return figure


def residuals(actual: Values, predicted: Values, target: str, as_ratios: bool) -> Figure:
    errors = actual / predicted if as_ratios else actual - predicted
    figure, axes = canvas(
        x=f"predicted {label(target)}", y=f"actual {'/' if as_ratios else '-'} predicted"
    )
    axes.axhline(int(as_ratios), color=GREY, linewidth=1)
    is_many = len(actual) > MOST_VECTORS
    axes.plot(predicted, errors, ".", color=BLUE, alpha=0.2 if is_many else 0.5, rasterized=is_many)
    bins = _bins(predicted)
    centres = [np.median(predicted[each]) for each in bins]
    low, median, high = np.transpose([np.quantile(errors[b], [0.05, 0.5, 0.95]) for b in bins])
    handles = {"median": axes.plot(centres, median, color=RED)[0]}
    handles["5% and 95%"] = axes.plot(centres, low, "--", centres, high, "--", color=RED)[0]
    fit_scale(axes, "x", predicted, whole=False)
    fit_scale(axes, "y", errors)
    add_legend(figure, handles)
    return figure
