import logging

import numpy as np
import pandas as pd
import pytest

from distevo.errors import InputError
from distevo.forecasting.prediction import time_column
from distevo.reading import ReadOptions, read_dataset
from distevo.reading.series import read_later, read_later_panel

Y = [round(50 + 10 * np.sin(n), 2) for n in range(40)]
MONTHS = pd.date_range("1998-01-01", periods=40, freq="MS")
DAYS = pd.date_range("2024-03-01", periods=40)
HOURS = pd.date_range("2024-03-01", periods=40, freq="h")
QUARTERS = pd.date_range("2000", periods=40, freq="QS")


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


@pytest.mark.parametrize(
    ("name", "times", "following"),
    [
        *(("x", MONTHS.strftime(form), "2001-05-01") for form in ["%Y %b", "%YM%m", "%m/%Y"]),
        *(("when", MONTHS.strftime(form), "2001-05-01") for form in ["%d/%m/%Y", "%m/%d/%Y"]),
        ("Monat", MONTHS.strftime("%m.%Y"), "2001-05-01"),
        ("ds", DAYS.strftime("%Y%m%d"), "2024-04-10"),
        ("x", [f"Q{q.quarter}-{q:%y}" for q in QUARTERS], "2010-01-01"),
        ("season", [f"{n}-{(n + 1) % 100:02}" for n in range(1980, 2020)], "2020"),
        ("year", [f"FY{n}" for n in range(1980, 2020)], "2020"),
        ("Jahr", range(1980, 2020), "2020"),
        ("timestamp", HOURS.as_unit("s").asi8, "2024-03-02 16:00"),
        ("time", HOURS.as_unit("ms").asi8, "2024-03-02 16:00"),
    ],
)
def test_a_time_is_found_after_the_target_too(read, name, times, following):
    series = read(lines(y=Y, **{name: times})).series
    assert series.variables.values.tolist() == [Y]
    assert series.calendar.name(series.end) == following


def test_years_with_fractions_have_their_season(read):
    assert read(lines(time=np.round(1949 + np.arange(40) / 12, 3), y=Y)).series.season == 12


@pytest.mark.parametrize(
    ("times", "forms"),
    [
        (MONTHS, {"Year": "%Y", "Month": "%m"}),
        (MONTHS, {"order_month": "%B", "order_year": "%Y"}),
        (WEEKS, {"ISO year": "%G", "week of year": "%V"}),
        (DAYS, {"day": "%d", "month": "%b", "year": "%Y"}),
        (DAYS, {"YEAR": "%Y", "DOY": "%j"}),
        (QUARTERS.to_period(), {"Jahr": "%Y", "Quartal": "Q%q"}),
        (HOURS, {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"}),
        (HOURS, {"date": "%Y-%m-%d", "hour": "%H"}),
        (HOURS + pd.Timedelta(days=20), {"Date": "%d/%m/%Y", "Time": "%I:%M %p"}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_time_in_several_columns(read, tmp_path, times, forms):
    parts = {name: times.strftime(form) for name, form in forms.items()}
    header, *rows = lines(**parts, x=Y[::-1], y=Y)
    data = read([header, *rows[36::-1]])
    assert data.series.variables.values.tolist() == [Y[:37], Y[:2:-1]]
    following = times[37].start_time if isinstance(times, pd.PeriodIndex) else times[37]
    assert pd.Timestamp(data.series.calendar.name(37)) == following
    (later := tmp_path / "later.csv").write_text("\n".join([header, *rows[37:]]))
    joined, _ = read_later(later, data.series, ReadOptions(), data.ignored, {"x"})
    assert joined.variables.values[0].tolist() == Y


def test_a_year_may_stand_in_its_first_row_only(read):
    years = np.where(MONTHS.month == 1, MONTHS.strftime("%Y"), "")
    series = read(lines(year=years, month=MONTHS.month, y=Y)).series
    assert (series.variables.values.tolist(), series.calendar.name(40)) == ([Y], "2001-05-01")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"year": MONTHS.year, "month": [*MONTHS.month[1:], 13]}, "line 41.*'13' is no month"),
        (
            {"year": DAYS.year, "month": DAYS.month, "day": [*DAYS.day[:-1], 31]},
            "line 41.*'31' is beyond the end of its month",
        ),
    ],
)
def test_a_faulty_part_of_a_time_is_named(read, caplog, parts, message):
    assert not read(lines(**parts, y=Y)).is_ordered
    assert "give 'year' as `time`" in caplog.text
    with pytest.raises(InputError, match=message):
        read(lines(**parts, y=Y), time="year")


def test_a_column_that_divides_no_time_is_an_input(read):
    data = read(lines(date=DAYS.date, hour=np.arange(40) * 7 % 24, y=Y))
    assert (data.ignored, data.series.variables.names) == ({"date": "time"}, ("y", "hour"))


def test_a_duration_named_time_is_no_clock(read, caplog):
    races = read(
        lines(
            date=DAYS.date[np.arange(40) // 4],
            wind=Y,
            time=np.round(9.1 + np.arange(40) * 7 % 40 / 100, 2),
        )
    )
    assert (races.target, races.is_ordered) == ("time", False)
    assert not read(lines(time=np.cumsum([1, 5, 1, 9] * 10), x=Y[::-1], y=Y)).is_ordered
    assert "forecast" not in caplog.text


def test_stores_by_year_and_month(read, caplog):
    keys = {"store": np.repeat(["a", "b"], 40), "year": [*MONTHS.year] * 2}
    keys["month"] = [*MONTHS.month] * 2
    assert read(lines(**keys, y=Y * 2)).panel.counts.tolist() == [40, 40]
    with_feature = lines(**keys, x=Y[::-1] * 2, y=Y * 2)
    assert not read(with_feature).is_ordered
    assert "give 'store' as `by`" in caplog.text
    assert read(with_feature, by="store").panel.series.variables.names == ("y", "x")


@pytest.mark.parametrize(
    "columns",
    [
        {"year": range(1980, 2020), "y": Y},
        {"date": DAYS.date, "y": [0, 1, 2, 1] * 10},
        {"date": (DAYS[0] + pd.to_timedelta(np.cumsum([1, 3, 4, 3] * 10), "D")).date, "y": Y},
    ],
)
def test_a_table_that_may_be_a_series_is_pointed_out(read, caplog, columns):
    assert not read(lines(x=Y[::-1], **columns)).is_ordered
    assert "To forecast it, give" in caplog.text


@pytest.mark.parametrize("times", [MONTHS.strftime("%Y-%m"), range(1980, 2020)])
def test_a_column_for_each_time(read, tmp_path, times):
    rows = [["item", *times, "Total"], *([f"p{n}", *np.multiply(n, Y), 9] for n in (1, 2, 3))]
    data = read(text := [",".join(map(str, row)) for row in rows])
    assert (data.panel.series.by, len(data.panel)) == (("item",), 3)
    assert data.panel.member(1).variables.values.tolist() == [[2 * y for y in Y]]
    later, _ = read_later_panel(
        tmp_path / "data.csv", data.panel, ReadOptions(), data.ignored, set()
    )
    assert later.counts.tolist() == [40] * 3
    assert not read(text, target=str(times[-1]), task="regression").is_ordered
    with pytest.raises(InputError, match="row of totals"):
        read([*text, text[-1].replace("p3", "Total")])


def test_a_row_for_each_year_and_a_column_for_each_month(read):
    cells = np.reshape([*Y, *[""] * 8], (4, 12)).T
    months = dict(zip(MONTHS[:12].strftime("%b"), cells, strict=True))
    series = read(lines(Year=range(1998, 2002), **months)).series
    assert series.variables.values[0, : series.end].tolist() == Y
    assert series.calendar.name(series.end) == "2001-05-01"


def test_parquet_keeps_an_unnamed_index_of_dates(tmp_path):
    pd.DataFrame({"y": Y}, MONTHS).to_parquet(path := tmp_path / "y.parquet")
    assert read_dataset(path, ReadOptions()).series.calendar.name(40) == "2001-05-01"


def test_absent_rows_of_small_counts_may_mean_zero(read, caplog):
    days = DAYS.date[np.arange(40) % 5 > 0]
    read(lines(date=days, units=[1, 2] * 16))
    assert "if they mean zero" in caplog.text
    caplog.clear()
    read(lines(sku=np.repeat(["a", "b"], 32), date=[*days] * 2, units=[1, 2] * 32), by="sku")
    assert "14 values are missing. They count as unknown, so if" in caplog.text


def test_one_year_of_months_could_be_twelve_days(read):
    with pytest.raises(InputError, match="Set `day_first`"):
        read(lines(date=MONTHS[:12].strftime("%d/%m/%Y"), x=Y[12:24], y=Y[:12]))
