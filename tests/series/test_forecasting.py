import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from distevo.arrays import unflatten
from distevo.forecasting.assessment import assess_forecasts
from distevo.forecasting.dataset import SeriesDataset
from distevo.forecasting.prediction import forecast_table
from distevo.forecasting.recursion import forecast, widths_at
from distevo.forecasting.trend import choose_anchoring
from distevo.records.tables import Record
from distevo.training.dataset import Trial
from tests.series.rig import SMALL, fit, reverting, series_of

T = np.arange(160)
CYCLE = np.sin(T * np.pi / 6) + 0.4 * np.cos(T * np.pi / 3)
GROWING = 100 * np.exp(0.01 * T + 0.2 * CYCLE + 0.01 * reverting(160))


@pytest.mark.parametrize("method", SMALL)
def test_test_rows_change_no_model_pick_or_interval(method):
    changed = np.where(T < 124, GROWING, -GROWING[::-1])
    first, second = (fit(series_of(y, others={"x": y**2}), method)[0] for y in (GROWING, changed))
    assert first["test/row"][0] + 12 <= 124
    assert first["runs/test_rmse"] != second["runs/test_rmse"]
    tables = ("links/", "inputs/", "target/", "intervals/", "corridor/", "runs/model")
    for name in [name for name in first if name.startswith(tables)]:
        np.testing.assert_array_equal(first[name], second[name], name)


def test_nothing_after_the_origin_changes_a_forecast():
    x = reverting(160, seed=1)
    y = reverting(160) + 3 * np.roll(x, 1)
    y[98:100] = np.nan  # a gap just before the origin must not be filled from after it
    record, model = fit(series_of(y, others={"x": x}))
    assert "x[t-1]" in model.columns

    def sixteen_steps(changed_from):
        shift = 5.0 * (changed_from <= T)
        series = series_of(y + shift, others={"x": x + shift})
        return forecast(model, series, np.array([100]), 16, unflatten(Record, record).corridor)

    assert (sixteen_steps(100) == sixteen_steps(160)).all()
    assert (sixteen_steps(97) != sixteen_steps(160)).any()


def test_baselines_match_plain_references():
    y = reverting(203)
    record = fit(series_of(y, lags=3, season=4, horizon=6))[0]
    linear = LinearRegression().fit([y[t - 3 : t] for t in range(3, 153)], y[3:153])
    rules = {
        "persistence": lambda past: past[-1],
        "seasonal_naive": lambda past: past[-4],
        "autoregression": lambda past: linear.coef_ @ past[-3:] + linear.intercept_,
    }
    for name, rule in rules.items():
        errors = [[] for _ in range(6)]
        for origin in range(153, 203):
            past = list(y[:origin])
            for step, actual in enumerate(y[origin : origin + 6]):
                past.append(rule(past))
                errors[step].append((past[-1] - actual) ** 2)
        assert record[f"horizons/{name}_rmse"] == pytest.approx([np.mean(e) ** 0.5 for e in errors])


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum])
def test_intervals_cover_what_they_promise(shape):
    records = [fit(series_of(shape(reverting(1500, seed)), lags=3))[0] for seed in range(6)]
    coverage = np.mean([record["horizons/coverage"] for record in records], axis=0)
    assert coverage == pytest.approx(0.9, abs=0.045)


def test_any_level_lies_between_the_calibrated_ones():
    intervals = unflatten(Record, fit(series_of(reverting(400)))[0]).intervals
    assert (widths_at(intervals, 0.8) == intervals.width[intervals.level == 0.8]).all()
    assert (np.diff([widths_at(intervals, p) for p in (0.8, 0.85, 0.9)], axis=0) > 0).all()


@pytest.mark.parametrize("method", SMALL)
def test_a_growing_series_is_followed_and_does_not_run_away(method):
    record, model = fit(series := series_of(GROWING, season=12), method)
    assert model.target.ratio
    assert record["runs/test_rmse"] < record["runs/persistence_rmse"]
    forecasts = forecast_table(model, series, unflatten(Record, record), 200)["forecast"]
    assert forecasts.between(0.5 * GROWING[-1], 2 * GROWING[-1] * np.exp(0.011 * 200)).all()


@pytest.mark.parametrize(
    ("shape", "anchored", "ratio"),
    [
        (lambda noise: 50 + 5 * CYCLE + noise, False, False),
        (lambda noise: 100 + T + 20 * CYCLE + 3 * noise, True, False),
        (lambda noise: 100 + T + 3 * noise, True, False),
        (lambda noise: (100 + T) * (1 + 0.2 * CYCLE + 0.02 * noise), True, True),
        (lambda noise: np.exp(0.006 * T) * (1 + 0.2 * CYCLE + 0.02 * noise), True, True),
        (lambda noise: np.exp(0.02 * (T + noise.cumsum())), True, True),
    ],
)
def test_levels_changes_or_rates_are_learnt_as_the_series_asks(shape, anchored, ratio):
    choices = []
    for seed in range(20):
        series = series_of(shape(np.random.default_rng(seed).normal(size=160)), lags=3)
        data = SeriesDataset.of(series)
        choice = choose_anchoring("auto", "auto", data.features.values, data.labels, series.times)
        choices.append((choice.anchor >= 0, choice.ratio))
    assert choices.count((anchored, ratio)) >= 18


@pytest.mark.parametrize("lags", [1, 3, [4, 5]])
@pytest.mark.parametrize(("start", "floor"), [(165.0, 0), (15.0, -np.inf)])
def test_a_falling_straight_line_passes_zero_only_if_it_did_in_training(lags, start, floor):
    record, model = fit(series := series_of(start - T, lags=lags))
    table = forecast_table(model, series, unflatten(Record, record), 20)
    expected = np.maximum(start - 160 - np.arange(20), floor)
    assert table["forecast"].to_numpy() == pytest.approx(expected, abs=0.2)
    assert (table["lower"] >= floor).all()


def test_without_held_out_rows_there_are_no_intervals(caplog):
    record, model = fit(series := series_of(GROWING), "ea", validation=0.0)
    table = forecast_table(model, series, unflatten(Record, record), 3)
    assert table.notna().all().tolist() == [True, True, False, False]
    assert "no intervals" in caplog.text


def test_a_trial_of_changes_calibrates_a_model_of_growth_rates():
    series = series_of(GROWING, season=12)
    record, rates = fit(series)
    changes, rows = fit(series_of(GROWING, season=12, trend="additive"))[1], np.arange(135)
    trials = Trial(rates, rows[:100]), [Trial(changes, rows[100:])]
    widths = widths_at(assess_forecasts(unflatten(Record, record), series, *trials).intervals, 0.9)
    assert 0.01 < widths[0] < 0.2
