"""How a shared formula's inputs are computed, and what becomes of its result, in words."""

from collections.abc import Collection

from distevo.forecasting import outlook
from distevo.forecasting.panel import Panel
from distevo.forecasting.series import Series
from distevo.forecasting.smoothing import DAMPING, RATES, TREND_RATE


def _inputs(series: Series) -> dict[str, str]:
    places = ("last", "second last", "third last")
    distances = {
        **{
            name: f"the {place} adjusted value, minus the level"
            for name, place in zip(outlook.LAST_VALUES, places, strict=True)
        },
        "fading_last_value": f"the last adjusted value less the level, times {outlook.FADING}^step",
        **{
            name: f"the adjusted values smoothed at the rate {rate}, minus the level"
            for name, rate in outlook.LEVEL_RATES.items()
        },
        "trend": "the trend",
        "drift": "the least-squares slope of the adjusted values, times the step",
        "recent_drift": (
            "the least-squares slope of the adjusted values, with weights that halve every "
            f"{outlook.half_life(series)} steps back, times the step"
        ),
    }
    effects = {
        "seasonal_effect": "what the seasonal indices add to the level and the trend",
        "seasonal_surprise": "what the seasonal indices missed one cycle before",
        "input_effect": "the effect of the outside inputs",
    }
    return (
        {name: f"{text}; times the seasonal factor, in spreads" for name, text in distances.items()}
        | {name: f"{text}, in spreads" for name, text in effects.items()}
        | {
            "step": f"how many steps ahead, up to {outlook.span_of(series)}",
            "smoothing_rate": "the weighted mean of the models' rates",
        }
    )


def explanation(target: str, columns: Collection[str], series: Series) -> list[str]:
    """Paragraphs to go with the shared formula, which reads `columns`."""
    seasonal, has_inputs = bool(series.seasons), bool(series.input_lags)
    trended = "(level + trend) * seasonal factor + seasonal offset" if seasonal else "level + trend"
    removed = ["outliers", *["seasons"] * seasonal, *["the effect of outside inputs"] * has_inputs]
    cycles = " and then ".join(map(str, series.seasons))
    lines = [
        f"{target} = smoothed + spread * {outlook.CORRECTION}",
        f"smoothed = {trended}{' + effect of outside inputs' * has_inputs}",
        f"adjusted values: a series' last {Panel.of(series).memory:,} values, without "
        f"{' or '.join(removed)}.",
        f"level, trend: a mean of exponential smoothing of the adjusted values at the rates "
        f"{', '.join(map(str, RATES))}; each with no trend, with the least-squares drift, "
        f"with the least-squares growth rate, and with a "
        f"local trend of rate {TREND_RATE} damped by {DAMPING}; weighted by their errors.",
    ]
    if seasonal:
        lines.append(
            f"seasonal factor, offset: the mean deviations from a centred moving average of "
            f"{cycles} steps, shrunk as far as the other cycles fail to predict each."
        )
    if has_inputs:
        lines.append(
            "effect of outside inputs: the significant terms of a regression of changes on changes."
        )
    lines.append("spread: the standard deviation of the smoothed forecast's error at that step.")
    lines += [f"{name}: {text}." for name, text in _inputs(series).items() if name in columns]
    lines.append(
        f"Whatever is in spreads is held within {outlook.FARTHEST:g} of zero, and the forecast "
        "within the series' floor and ceiling. `distevo forecast --inputs` writes all of these."
    )
    return lines
