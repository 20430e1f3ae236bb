import logging

import numpy as np
import pandas as pd
import pytest

from distevo.errors import InputError
from distevo.forecasting.prediction import time_column
from distevo.reading import ReadOptions, read_dataset

Y = [round(50 + 10 * np.sin(n), 2) for n in range(40)]
MONTHS = pd.date_range("1998-01-01", periods=40, freq="MS")
DAYS = pd.date_range("2024-03-01", periods=40)


def lines(**columns):
    return [",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]]


def test_a_continuous_target_is_a_regression(read, caplog):
    caplog.set_level(logging.INFO, "distevo")
    data = read(lines(x=Y[::-1], y=Y))
    assert (data.classes, data.is_ordered, data.labels.tolist()) == ((), False, Y)
    assert "taken to be a regression" in caplog.text
    assert read_dataset("sklearn:diabetes", ReadOptions()).labels[:2].tolist() == [151, 75]


def test_task_overrides_the_guess(read):
    text = lines(x=Y, y=[3, 5, 9, 5] * 10)
    assert read(text).classes == ("3", "5", "9")
    assert read(text, task="regression").labels[:3].tolist() == [3, 5, 9]
    with pytest.raises(InputError, match="'yes' is not a plain number"):
        read(lines(x=Y, y=["yes", "no"] * 20), task="regression")


def test_a_regression_takes_a_test_file(tmp_path):
    for name, rows in [("train", slice(30)), ("test", slice(30, 40))]:
        (tmp_path / name).write_text("\n".join(lines(x=Y[::-1][rows], y=Y[rows])))
    data = read_dataset(tmp_path / "train", ReadOptions(), tmp_path / "test")
    assert (data.labels.tolist(), data.n_given_test) == (Y, 10)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        *((MONTHS.strftime(form), "2001-05-01") for form in ["%Y-%m", "%Y%m", "%b-%y", "%B %Y"]),
        *((MONTHS.strftime(form), "2001-05-01") for form in ["%YM%m", "%m/%Y"]),
        *((DAYS.strftime(form), "2024-04-10") for form in ["%d/%m/%Y", "%m/%d/%y", "%Y%m%d"]),
        (DAYS.tz_localize("Europe/Madrid"), "2024-04-10"),
        (pd.period_range("2000Q1", periods=40, freq="Q"), "2010-01-01"),
        (range(45352, 45392), "2024-04-10"),
        (range(1900, 2100, 5), "2100"),
    ],
    ids=lambda value: str(value[0]),
)
def test_times_as_people_write_them(read, times, following):
    series = read(lines(date=times[::-1], y=Y[::-1])).series
    assert series.variables.values.tolist() == [Y]
    assert series.calendar.name(series.end) == following


def test_an_empty_line_in_one_column_is_a_missing_value(read):
    values = read(["y", *map(str, Y[:20]), "", *map(str, Y[21:])]).series.variables.values
    np.testing.assert_array_equal(values, [[*Y[:20], np.nan, *Y[21:]]])
    double_spaced = read(["y", *(f"\n{y}" for y in Y)])
    assert double_spaced.series.variables.values.tolist() == [Y]


def test_among_several_columns_an_empty_row_is_a_step_and_a_blank_line_is_not(read):
    text = lines(x=Y[::-1], y=Y)
    series = read([*text[:11], "", *text[11:21], ",", *text[22:]], lags=1).series
    np.testing.assert_array_equal(series.variables.values[0], [*Y[:20], np.nan, *Y[21:]])


def test_outside_inputs_are_lagged_unless_known(read):
    text = lines(date=DAYS.date, Part=Y[::-1], open=["yes", "no"] * 20, other=Y, y=Y)
    assert read(text).features.names[-3:] == ("Part[t-1]", "open[t-1]", "other[t-1]")
    data = read(text, lags=1, inputs="part", input_lags=[2, 3], known="Open")
    assert data.features.names == ("y[t-1]", "Part[t-2]", "Part[t-3]", "open[t]")
    assert data.ignored == {"date": "time", "other": "not under inputs"}
    assert read(text, task="regression").features.names == ("Part", "open", "other")


def test_dated_records_are_no_series(read):
    assert not read(lines(date=DAYS.date[np.arange(40) // 4], x=Y[::-1], y=Y)).is_ordered
    assert read(lines(date=DAYS.date, x=Y, y=[0, 1] * 20)).classes == ("0", "1")


def test_noise_follows_the_seed(read):
    first, again, other = (read(lines(y=Y * 20), seed, noise=3) for seed in (1, 1, 2))
    assert first.digest == again.digest != other.digest
    assert np.std(first.series.variables.values - Y * 20) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": DAYS.date, "b": DAYS.date}, {}, "the time could be 'a', 'b'"),
        ({"date": MONTHS.strftime("%d/%m/%Y")}, {}, "Set `day_first`"),
        ({"month": [f"{n // 12 + 1}-{n % 12 + 1:02}" for n in range(40)]}, {}, "is not a date"),
        ({"date": [f"Jan-{n}" for n in range(20, 60)]}, {}, "century"),
        ({"date": DAYS.strftime("%m/%d/%Y")}, {"day_first": True}, "'03/13/2024' is not a date"),
        ({}, {"lags": 39}, "40 values are too few"),
        ({}, {"known": "y"}, "'y' is not an outside input"),
        ({}, {"lags": 2, "task": "classification"}, "a series has no classes"),
    ],
)
def test_faults_are_named(read, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(lines(**columns, y=Y), **options)


@pytest.mark.parametrize("lags", [0, [], [0, 1], 1.5, True, "3", 10**9])
def test_bad_lags_are_refused(lags):
    with pytest.raises(ValueError, match="steps back"):
        ReadOptions(lags=lags)


def test_bike_sharing_does_not_leak_its_count(shared):
    data = read_dataset(shared / "data/series/bike-sharing-daily.csv", ReadOptions())
    columns = dict(zip(data.features.names, data.features.values, strict=True))
    assert (columns["casual[t-1]"] + columns["registered[t-1]"] == columns["cnt[t-1]"]).all()
    assert not any(name.endswith("[t]") for name in columns)


WEEKS = pd.date_range("2020-10-05", periods=40, freq="W-MON")


@pytest.mark.parametrize(
    ("name", "form"),
    [("week", "%G%V"), ("yearweek", "%G%V"), ("period", "%G-%V"), ("x", "%G-W%V"), ("x", "%GW%V")],
)
def test_iso_weeks_go_on_over_a_year_of_53(read, name, form):
    series = read(lines(**{name: WEEKS.strftime(form)}, y=Y)).series
    assert series.variables.values.tolist() == [Y]
    assert (series.calendar.name(series.end), series.season) == ("2021-07-12", 52)


def test_an_hour_may_repeat_only_when_clocks_go_back(read):
    hours = pd.date_range("2024-10-26", periods=40, freq="h", tz="CET")
    for times, following in [(hours, "14:00:00+00:00"), (hours.tz_localize(None), "15:00:00")]:
        series = read(lines(time=times, y=Y)).series
        assert str(time_column(series.calendar, np.array([series.end]))[0]).endswith(following)
    with pytest.raises(InputError, match="already has other values"):
        read(lines(time=hours.tz_localize(None) + pd.Timedelta(days=2), y=Y))
