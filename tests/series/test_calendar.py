import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distevo.errors import InputError
from distevo.forecasting.dataset import SeriesDataset
from tests.series.rig import series_of

SEASONS = {
    "250ms": 240, "s": 60, "15min": 96, "h": 24, "36h": None, "D": 7, "B": 5, "W": 52, "28D": None,
    "MS": 12, "ME": 12, "BME": 12, "BMS": 12, "QS": 4, "QE": 4, "YS": None, "YE": None,
    pd.DateOffset(months=1): 12,
}  # fmt: skip
DAYS = np.arange("2020-01-01", "2020-03-01", dtype="M8[D]")


@pytest.mark.parametrize("frequency", SEASONS, ids=str)
def test_dates_go_on_as_in_pandas(frequency):
    dates = pd.date_range("1961-03-15 09:00", periods=70, freq=frequency).to_numpy()
    rows = np.delete(np.arange(50), [7, 20, 21])
    series = series_of(rows, dates[rows], lags=2)
    assert (series.calendar.times(np.arange(70)) == dates).all()
    assert series.season == SEASONS[frequency]


@settings(max_examples=60)
@given(
    frequency=st.sampled_from(list(SEASONS)),
    gaps=st.sets(st.integers(1, 58), max_size=20),
    repeats=st.lists(st.integers(0, 39), max_size=5),
    random=st.randoms(use_true_random=True),
)
def test_windows_stay_aligned_under_gaps_shuffles_and_repeats(frequency, gaps, repeats, random):
    present = [step for step in range(60) if step not in gaps]
    rows = present + [present[n] for n in repeats]
    random.shuffle(rows)
    dates, rows = pd.date_range("2001-01-15", periods=60, freq=frequency).to_numpy(), np.array(rows)
    others = {"x": 100 + rows, "k": 200 + rows}
    data = SeriesDataset.of(series_of(rows, dates[rows], others, lags=[1, 7], known="k"))

    def latest(step):
        return max(earlier for earlier in present if earlier <= step)

    steps = [step for step in present if step >= 7]
    assert data.labels.tolist() == steps
    assert data.features.names == ("y[t-1]", "y[t-7]", "x[t-1]", "k[t]")
    windows = [[latest(t - 1), latest(t - 7), 100 + latest(t - 1), 200 + t] for t in steps]
    assert data.features.values.T.tolist() == windows


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("2220-01-01", "row 31: 2220-01-01 is .* over the limit of 10 steps for each row"),
        ("1900-01-01", "row 31: 1900-01-01 is .* over the limit"),
        ("2020-01-05", "row 31: 2020-01-05 already has other values, at row 5"),
        ("NaT", "row 31: the row has no time"),
    ],
)
def test_a_faulty_date_is_named(time, message):
    times = DAYS.copy()
    times[30] = time
    with pytest.raises(InputError, match=message):
        series_of(np.arange(60), times)


def test_a_time_off_the_grid_is_rounded_only_if_it_is_close(caplog):
    times = 10.0 * np.arange(40)
    times[9] = 91
    assert series_of(np.arange(40), times).variables.values[0].tolist() == list(range(40))
    assert "row 10: 91 is rounded" in caplog.text
    times[9] = 95
    with pytest.raises(InputError, match="row 10: 95 does not fit the series' steps of 10"):
        series_of(np.arange(40), times)


def test_rounded_decimal_years_are_steps():
    series = series_of(np.arange(120), np.round(1949 + np.arange(120) / 12, 3))
    assert series.variables.n_rows == 120
    assert series.calendar.times(np.array([120])) == pytest.approx(1959, abs=1e-3)
