"""Series that are very short, free of noise, have a wild value, or come in pieces."""

import numpy as np
import pandas as pd
import pytest

import distevo
from distevo import EvoNetForecaster
from tests.series.rig import series_of


def test_one_spike_does_not_make_forecasts_explode():
    for seed in range(4):
        values = 10 + np.random.default_rng(seed).normal(size=80)
        values[30] = 1e6
        model = EvoNetForecaster(effort=0.1, random_state=0).fit(values)
        assert model.predict(12) == pytest.approx(10, abs=4)
        assert np.max(model.predict_interval(1)) < 20


@pytest.mark.parametrize("values", [3 + 0.1 * np.arange(63), 1000 * 0.9 ** np.arange(63)])
def test_rounding_errors_are_not_learnt(values):
    model = EvoNetForecaster(effort=0.1, random_state=0).fit(values[:60])
    assert model.n_connections_ <= 1
    assert model.predict(3) == pytest.approx(values[60:])


def test_the_default_lags_leave_a_short_series_enough_rows():
    assert [series_of(np.sin(np.arange(n))).reach for n in (9, 10, 11, 12, 15)] == [1, 2, 3, 4, 5]


@pytest.fixture(scope="module", params=[["a"], ["a", "b"]], ids=["one", "many"])
def stored(request, tmp_path_factory):
    """A study of 48 months, and a way to write some of 60 to a file."""
    folder, months = tmp_path_factory.mktemp("stored"), pd.date_range("2020", periods=60, freq="MS")
    sales = (100 + 30 * np.sin(np.arange(60) * np.pi / 6) + np.sin(np.arange(60) ** 2)).round(2)

    def write(rows, scale=1):
        part = pd.DataFrame({"month": months, "sales": scale * sales})[rows]
        stores = pd.concat(dict.fromkeys(request.param, part), names=["store", None])
        stores.droplevel(1).to_csv(folder / "sales.csv", index=len(request.param) > 1)
        return folder / "sales.csv"

    job = f'[[data]]\npath = "{write(slice(48)).name}"\ntest_size = 0\n[[method]]\nname = "auto"\n'
    (folder / "job.toml").write_text(job)
    return distevo.run(folder / "job.toml", folder / "sales.h5", workers=1), write, sales


@pytest.mark.parametrize("first", [45, 50])
def test_recent_rows_extend_the_stored_series_over_an_overlap_or_a_gap(stored, first):
    study, write, sales = stored
    forecasts = study.forecast(8, write(slice(first, 52)))["forecast"]
    np.testing.assert_allclose(forecasts[:8], sales[52:], atol=3)


def test_rows_that_disagree_with_the_stored_series_replace_it(stored):
    study, write, sales = stored
    forecasts = study.forecast(8, write(slice(10, 52), scale=0.01))["forecast"]
    np.testing.assert_allclose(forecasts[:8], 0.01 * sales[52:], atol=0.03)
