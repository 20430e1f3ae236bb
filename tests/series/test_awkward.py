"""Series that are very short, free of noise, or have a wild value."""

import numpy as np
import pytest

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
