import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from distevo import EvoNetForecaster, InputError

TINY = {"method": "ea", "population": 100, "gen": 60, "random_state": 0}


def test_an_array_gives_an_array():
    wave = 5 + np.sin(np.arange(212) * np.pi / 6)
    model = clone(EvoNetForecaster(**TINY, lags=[6, 12])).fit(wave[:200])
    forecasts = pickle.loads(pickle.dumps(model)).predict(12)
    assert isinstance(forecasts, np.ndarray)
    assert forecasts == pytest.approx(wave[200:], abs=0.15)
    assert "y[t] = " in model.formula()


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=63, freq="ME"),
        pd.period_range("2020Q1", periods=63, freq="Q"),
        pd.date_range("2020-03-01", periods=63, freq="D", tz="Europe/Paris"),
        pd.date_range("2020-03-28", periods=63, freq="h", tz="Europe/Paris"),
        pd.RangeIndex(1900, 1963),
    ],
    ids=["months", "periods", "local days", "local hours", "years"],
)
def test_forecasts_go_on_with_the_index(sales, index):
    series = pd.Series(sales["sold"].to_numpy()[:60], index[:60])
    table = EvoNetForecaster(**TINY | {"gen": 5}, lags=2).fit(series).predict_interval(3)
    assert table.index.tolist() == index[60:].tolist()
    assert ((table["lower"] < table["forecast"]) & (table["forecast"] < table["upper"])).all()


def test_an_input_known_in_advance(sales):
    past, future = sales[:90], sales[90:]
    model = EvoNetForecaster(**TINY, lags=1, known=["offer"]).fit(past["sold"], past[["offer"]])
    # So short a search gives 2 to 4 by seed. One step of the offer is worth 10.
    assert (model.predict(6, future[["offer"]]) - future["sold"]).abs().mean() < 5
    with pytest.raises(InputError, match="'offer' is known in advance"):
        model.predict(6)
    with pytest.raises(InputError, match="'sold', which was no outside input"):
        model.predict(6, future)


def test_a_lagged_input_follows_its_given_future_or_stays(sales):
    offers, sold = sales["offer"].to_numpy()[1:], sales["sold"].to_numpy()[:-1]
    model = EvoNetForecaster(**TINY, lags=1).fit(sold[:85], offers[:85])
    assert np.abs(model.predict(10, offers[85:]) - sold[85:]).mean() < 3
    assert np.array_equal(model.predict(10), model.predict(10, np.full(10, offers[84])))


@pytest.mark.parametrize(
    ("series", "X", "settings", "message"),
    [
        (np.ones((30, 2)), None, {}, "shape"),
        (["a"] * 30, None, {}, "must be numbers"),
        ([*range(29), np.inf], None, {}, "infinity"),
        (range(30), np.ones((29, 1)), {}, "29 rows"),
        (range(30), pd.DataFrame({"y": range(30)}), {}, "different names"),
        (range(30), None, {"lags": 0}, "`lags` is 0"),
        (range(30), None, {"lags": 29}, "too few"),
    ],
)
def test_bad_series_are_refused(series, X, settings, message):
    with pytest.raises(InputError, match=message):
        EvoNetForecaster(**TINY, **settings).fit(series, X)


DAYS = pd.date_range("2024-01-01", periods=144)
WEEKLY = pd.Series(
    100 + 20 * (DAYS.day_of_week > 4) + np.random.default_rng(0).normal(size=144), DAYS
)


def quick(**settings):
    return EvoNetForecaster(effort=0.05, random_state=0, **settings)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%m/%d/%Y"])
def test_dates_that_were_left_as_text_are_times(form):
    newest_first = WEEKLY.set_axis(DAYS.strftime(form))[::-1]
    assert quick().fit(newest_first).predict(3).equals(quick().fit(WEEKLY).predict(3))


def test_the_row_numbers_of_a_sorted_frame_are_no_times():
    frame = pd.DataFrame({"day": DAYS[:30][::-1], "y": np.arange(30.0)[::-1]}).sort_values("day")
    assert quick().fit(frame["y"]).predict(1).item() == pytest.approx(30)


def test_a_year_and_a_month_are_not_taken_for_many_series():
    by_month = WEEKLY.groupby([DAYS.year.rename("year"), DAYS.month.rename("month")]).sum()
    with pytest.raises(ValueError, match="parts of one time"):
        quick().fit(by_month)


def test_outside_inputs_are_matched_by_date():
    X = pd.DataFrame({"offer": np.r_[np.random.default_rng(1).random(141) < 0.3, 1, 0, 0]}, DAYS)
    sales = (WEEKLY + 50 * X["offer"]).rename("sales")
    model = quick(known=["offer"]).fit(sales[:141], X[:141][::-1])
    for future in (X, X[141:][::-1], X[141:].reset_index(drop=True)):
        np.testing.assert_allclose(model.predict(3, future), sales[141:], atol=4)


@pytest.mark.parametrize("lags", [None, 1])
def test_an_input_that_follows_the_calendar_goes_on_doing_so(lags):
    X = pd.DataFrame({"day": DAYS.day_name()}, DAYS)
    forecasts = quick(lags=lags).fit(WEEKLY[:137], X[:137]).predict(7)
    np.testing.assert_allclose(forecasts, WEEKLY[137:], atol=5)


def test_a_cyclic_input_does_not_flatten_the_season():
    random, wave = np.random.default_rng(0), np.sin(np.arange(301) * np.pi / 6)
    heat = wave + random.normal(0, 0.05, 301)
    load = 50 + 20 * heat[:-1] + random.normal(0, 0.2, 300)
    forecasts = quick(season=12).fit(load[:60], heat[1:61]).predict(12)
    np.testing.assert_allclose(forecasts, load[60:72], atol=4)
