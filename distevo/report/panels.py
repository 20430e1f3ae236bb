"""The part of a report about many series: how they fare overall, the worst, and plots of a few."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from distevo.forecasting.recursion import DEFAULT_LEVEL
from distevo.forecasting.series import TARGET
from distevo.report.elements import COUNT, Chart, Element, Table
from distevo.report.figures.style import FULL, RED, add_legend, label
from distevo.study.forecasts import Forecasting, overview

_WORST, _STEPS_SHOWN = 10, 72
_QUANTILES = {"best": 0.0, "median": 0.5, "9th decile": 0.9, "worst": 1.0}


def panel_elements(name: str, forecasting: Forecasting, is_tested: bool) -> Iterator[Element]:
    frame = overview(forecasting.scores(), _WORST)
    note = (
        f"On the {'test' if is_tested else 'last training'} values, up to "
        f"{forecasting.stored.series.horizon} steps ahead. MASE is the mean error over the series' "
        f"mean change in a season of training. The intervals should cover {DEFAULT_LEVEL:.0%}."
    )
    formats = dict(zip(frame, (".3f", ".3f", ".1f", COUNT), strict=True))
    yield Table(f"{name}-series", "All series, and the worst", note, frame, formats)
    note = (
        f"Series from the best to the worst MASE. The shading is the {DEFAULT_LEVEL:.0%} interval."
    )
    yield Chart(f"{name}-forecast", "Forecasts", note, _examples(forecasting))


def _examples(forecasting: Forecasting) -> Figure:
    panel = forecasting.stored
    mase, horizon = panel.members.mase, panel.series.horizon
    order = np.argsort(mase, kind="stable")[: np.isfinite(mase).sum() or None]
    shown = {order[round(q * (len(order) - 1))]: rank for rank, q in _QUANTILES.items()}
    found = forecasting.forecaster.from_origins(panel, panel.ends.take(list(shown)), horizon)
    figure, handles = Figure((FULL, 2.4 * -(-len(shown) // 2)), layout="constrained"), {}
    for place, (number, rank) in enumerate(shown.items()):
        series, steps = panel.member(number), np.arange(1, horizon + 1)
        axes = figure.add_subplot(-(-len(shown) // 2), 2, place + 1)
        past = series.variables.values[TARGET, : series.end][-_STEPS_SHOWN:]
        (handles["actual"],) = axes.plot(np.arange(1 - len(past), 1), past, "k", linewidth=1)
        values, lower, upper = (each[:, place] for each in found)
        (handles["forecast"],) = axes.plot(steps, values, ".-", color=RED, linewidth=1.2)
        axes.fill_between(steps, lower, upper, color=RED, alpha=0.2, lw=0)
        axes.set(
            title=f"{label(panel.name(number))} ({rank})",
            xlabel=f"steps from {label(series.calendar.name(series.end - 1))}",
            ylabel=label(series.variables.names[TARGET]),
        )
    add_legend(figure, handles)
    return figure
