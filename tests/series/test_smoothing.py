"""One series under `auto`, and the parts of its smoothed forecast."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distevo import EvoNetForecaster, InputError
from distevo.forecasting.outlook import outlooks
from distevo.forecasting.panel import Origins, Panel
from distevo.forecasting.smoothing import RATES, smooth
from tests.series.rig import reverting, series_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fitted(values, frequency=None, X=None, **settings):
    if frequency:
        values = pd.Series(values, pd.date_range("2021-01-04", periods=len(values), freq=frequency))
    return EvoNetForecaster(random_state=0, **{"effort": 0.1} | settings).fit(values, X)


def smoothed(values, horizon, frequency=None, **options):
    """The smoothed forecast, with no search."""
    times = frequency and pd.date_range("2021-01-04", periods=len(values), freq=frequency).values
    panel = Panel.of(series_of(values, times, **options))
    return next(outlooks(panel, panel.ends, horizon))[1].corrected(None)[:, 0]


def noise(n, sd=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, sd, n)


def rmse(found, wanted):
    return np.sqrt(np.mean(np.square(np.asarray(found) - wanted)))


def test_the_levels_are_exponential_smoothing_as_pandas_has_it():
    values = noise(600).cumsum() / 30
    levels = [pd.Series(values).ewm(alpha=rate, adjust=False).mean().iloc[-1] for rate in RATES]
    assert smooth(values[:, None], 1).levels[:, 0] == pytest.approx(levels, abs=1e-7)


@pytest.mark.parametrize(
    ("frequency", "periods", "n_values"),
    [
        ("QS", [4], 7),
        ("MS", [12], 18),
        ("D", [7], 12),
        ("W", [52], 90),
        ("D", [7, 365], 800),
        ("h", [24, 168], 260),
        ("30min", [48, 336], 700),
    ],
)
def test_every_season_of_the_calendar_is_followed(frequency, periods, n_values):
    steps = np.arange(n_values + (horizon := periods[-1]))
    truth = 200 + sum(40 * np.sin(2 * np.pi * steps / period + 1) for period in periods)
    found = smoothed(truth[:n_values] + noise(n_values, 2), horizon, frequency)
    assert rmse(found, truth[n_values:]) < 9


def test_no_season_is_made_of_noise():
    spreads = [np.ptp(smoothed(100 + noise(48, seed=seed), 12, "MS")) for seed in range(20)]
    assert np.median(spreads) < 0.4


@pytest.mark.parametrize("place", [0, 17, 57, 59])
@pytest.mark.parametrize("value", [1e7, -3e4, 900])
def test_one_outlier_changes_little(place, value):
    values = 100 + 20 * np.sin(np.arange(60) * np.pi / 6) + noise(60, 2)
    clean = smoothed(values, 12, "MS")
    values[place] = value
    assert rmse(smoothed(values, 12, "MS"), clean) < 2


def test_a_yearly_peak_is_no_outlier():
    values = 100 + noise(156) + 900 * (np.arange(156) % 52 == 5)
    assert smoothed(values, 6, "W")[5] == pytest.approx(1000, rel=0.05)


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        (np.minimum(0.93 + noise(90, 0.04), 0.999), 0, 1),
        (np.minimum(240 + noise(90, 25), 250), 0, 250),
        (np.maximum(22 + noise(90, 8), 20), 20, np.inf),
        (np.minimum(noise(90) - 0.5, 0), -np.inf, 0),
        (np.maximum(60 - np.arange(58) + noise(58), 0.5), 0, np.inf),
    ],
)
def test_bounds_that_the_values_never_cross_are_kept(values, low, high):
    table = fitted(values).predict_interval(30, level=0.99).to_numpy()
    assert low <= table.min() < table.max() <= high


@pytest.mark.parametrize(
    ("values", "level"),
    [([5], 5), ([0] * 40, 0), ([-3.5] * 4, -3.5), ([4, 6], 6), ([np.nan] * 20 + [8, np.nan, 8], 8)],
)
def test_a_few_values_get_a_forecast(values, level):
    table = fitted(np.array(values, float), "MS").predict_interval(2)
    assert table["forecast"].to_numpy() == pytest.approx(level, rel=0.5)
    assert (table["lower"] <= table["forecast"]).all() & (table["forecast"] <= table["upper"]).all()


def test_the_papers_methods_say_that_they_need_more():
    with pytest.raises(InputError, match="5 values are too few"):
        EvoNetForecaster("tsea").fit(noise(5))


@settings(max_examples=40, deadline=None)
@given(
    values=st.lists(
        st.sampled_from([0.0, 1.0, np.nan]) | st.floats(-1e30, 1e30), min_size=1, max_size=40
    ).filter(lambda values: not np.isnan(values).all()),
    season=st.integers(1, 12),
)
def test_any_values_get_a_finite_outlook(values, season):
    panel = Panel.of(series_of(values, season=season, others={"x": np.arange(len(values)) % 3}))
    outlook = next(outlooks(panel, panel.ends, 5))[1]
    assert np.isfinite([outlook.corrected(None), outlook.spread]).all()
    assert np.isfinite(outlook.inputs.values[1:]).all()


def test_nothing_from_the_origin_on_changes_an_outlook():
    values, origins = 50 + reverting(160), Origins(np.zeros(2, int), np.array([100, 150]))
    others = {"x": noise(160, seed=1)}

    def outlook(changed_from):
        jolts = 1e4 * noise(160, seed=2) * (np.arange(160) >= changed_from)
        series = series_of(values + jolts, others={"x": others["x"] + jolts}, season=12)
        found = next(outlooks(Panel.of(series), origins, 16))[1]
        return np.r_[found.corrected(None)[:, 0], found.spread[:, 0], *found.inputs.values[:, ::2]]

    assert (outlook(100) == outlook(160)).all()
    assert (outlook(99) != outlook(160)).any()


def test_days_that_are_always_zero_are_forecast_as_zero():
    values = (100 + noise(70, 5)) * (np.arange(70) % 7 != 6)
    table = fitted(values, "D").predict_interval(7)
    assert (table.iloc[6] == 0).all()
    assert table["forecast"].iloc[:6].to_numpy() == pytest.approx(100, abs=6)


@pytest.mark.parametrize(
    ("frequency", "is_open", "seasons"),
    [
        ("D", "day_of_week < 6", (6, 313)),
        ("h", "7 <= hour <= 17", (11, 77)),
        ("h", "9 <= hour <= 16 and day_of_week < 5", (8, 40)),
        ("h", "9 <= hour <= 16 - 4 * (day_of_week == 5) and day_of_week < 6", (44,)),
    ],
)
def test_closed_hours_and_days_are_no_steps(frequency, is_open, seasons):
    times = pd.date_range("2024-03-06 11:00", "2024-04-20", freq=frequency)
    times = times[[eval(is_open, {"hour": t.hour, "day_of_week": t.day_of_week}) for t in times]]
    series = pd.Series(50 + times.hour + noise(len(times), 0.1), times)
    assert series_of(series, times.values).seasons == seasons
    found = fitted(series[:-13]).predict(13)
    assert found.index.tolist() == times[-13:].tolist()
    assert rmse(found, series[-13:]) < 0.3


@pytest.mark.parametrize("end", ["2023-03-25", "2023-04-05", "2023-10-28", "2023-11-04"])
@pytest.mark.parametrize("clock", ["Europe/Paris", "UTC"])
def test_a_daily_cycle_keeps_to_its_clock_over_daylight_saving(end, clock):
    times = pd.date_range(end=f"{end} 12:00", periods=300, freq="h", tz="Europe/Paris")
    times = times.append(pd.date_range(times[-1], periods=49, freq="h")[1:])
    series = pd.Series(100 + 40 * np.sin(times.tz_convert(clock).hour * np.pi / 12), times)
    found = fitted(series[:300] + noise(300, 0.5)).predict(48)
    assert found.index.tolist() == times[300:].tolist()
    has_seen_change = len({time.utcoffset() for time in times[:300]}) > 1
    assert (rmse(found, series[300:]) < 1.5) == (has_seen_change or clock != "UTC")


def test_an_input_with_future_values_is_known(caplog):
    offer = np.r_[np.random.default_rng(0).random(36) < 0.2, 0, 1, 0].astype(float)
    truth = 100 + 2 * np.arange(39) + 60 * offer
    sales = np.r_[truth[:36] + noise(36, 2), [np.nan] * 3]
    model = fitted(sales, X=pd.DataFrame({"offer": offer}))
    assert model.predict(3) == pytest.approx(truth[36:], abs=6)
    assert np.isfinite(model.predict(5)).all()
    assert "given for only 3 of the 5 steps" in caplog.text


def test_a_network_of_lags_is_chosen_only_where_it_wins():
    chaos = [0.3]
    while len(chaos) < 123:
        chaos.append(3.8 * chaos[-1] * (1 - chaos[-1]))
    model = fitted(np.array(chaos[:120]), effort=0.3)
    assert "y[t-1]" in model.formula()
    assert model.predict(3) == pytest.approx(chaos[120:], abs=0.03)
    walk = fitted(noise(120).cumsum())
    assert walk.n_connections_ == 0
    assert "level + trend" in walk.formula()


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum])
@pytest.mark.slow
def test_intervals_cover_about_what_they_promise(shape):
    covered = []
    for seed in range(25):
        values = shape(noise(92, seed=seed))
        table = fitted(values[:80]).predict_interval(12)
        covered.append((table["lower"] <= values[80:]) & (values[80:] <= table["upper"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)
