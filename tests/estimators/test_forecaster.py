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
