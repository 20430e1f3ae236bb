"""Kept dates and time columns, which share one parser."""

from datetime import date

import pandas as pd
import pytest

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_features
from tests.reading.tables import cells, csv_of

QUARTERS = pd.date_range("1965-01-01", periods=40, freq="QS")


def days(moments):
    return list((pd.DatetimeIndex(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1))


def arff(pattern, words):
    rows = "".join(f'"{word}",{n * 7 % 11 + n / 8}\n' for n, word in enumerate(words))
    return f'@relation r\n@attribute when date "{pattern}"\n@attribute y real\n@data\n{rows}'


@pytest.mark.parametrize(
    "words",
    [
        *(QUARTERS.strftime(f) for f in ["%b-%y", "%Y%m%d", "%Y%m", "%m/%Y", "%a, %d %b %y"]),
        QUARTERS.to_period("Q").astype(str),
        [int(day) + 25569 for day in days(QUARTERS)],
    ],
    ids=lambda words: str(words[0]),
)
def test_kept_dates_take_every_spelling_of_a_time_column(read, predict, words):
    text = csv_of(date=words)
    assert cells(read(text, keep="date").features)["date"] == days(QUARTERS)
    for later in (words[1], "1965-04-01"):
        assert predict(text, csv_of(date=[later]), keep="date")["date"] == days(QUARTERS[1:2])
    assert predict(text, csv_of(date=[""]), keep="date")["date"] == [None]


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        ("yy-MM-dd", "%y-%m-%d"),
        ("dd/MM/yyyy", "%d/%m/%Y"),
        ("yyyy-dd-MM", "%Y-%d-%m"),
        ("ddMMyy", "%d%m%y"),
        ("yyDDD", "%y%j"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSZ", "%Y-%m-%dT%H:%M:%S.000+0000"),
        ("EEEE, MMMM d, ''yy h:mm a", "%A, %B %d, '%y %I:%M %p"),
    ],
)
def test_the_pattern_of_an_arff_file_is_obeyed(read, predict, pattern, form):
    words = QUARTERS.strftime(form)
    text, kept = arff(pattern, words), {"keep": "when", "task": "regression"}
    assert cells(read(text, **kept).features)["when"] == days(QUARTERS)
    assert predict(text, csv_of(when=words[1:2]), **kept)["when"] == days(QUARTERS[1:2])
    series = read(text).series
    assert series.calendar.name(series.end) == "1975-01-01"


def test_a_date_that_breaks_its_pattern_is_refused(read):
    with pytest.raises(InputError, match=r"line 6.*'15-13-01' is not a date.*'yy-MM-dd'"):
        read(arff("yy-MM-dd", ["15-01-13", "15-13-01"]), keep="when", task="regression")


@pytest.mark.parametrize(("known", "expected"), [("13/01/1970", 31), ("01/13/1970", 1)])
def test_training_settles_the_order_of_day_and_month(predict, known, expected):
    training = csv_of(day=[known, "05/05/1970"])
    assert predict(training, csv_of(day=["01/02/1970"]), keep="day")["day"] == [expected]


def test_dates_are_refused_in_a_kept_column_that_held_numbers(predict):
    with pytest.raises(InputError, match="'2024-01-31' is not a plain number"):
        predict(csv_of(when=[45000, 45001]), csv_of(when=["2024-01-31"]), keep="when")


def test_a_kept_date_is_never_swapped_to_fit(read):
    with pytest.raises(InputError, match="'01/13/1970' is not a date"):
        read(csv_of(day=["02/01/1970", "01/13/1970"]), keep="day", day_first=True)


def test_a_model_with_no_recorded_formats_reads_as_it_was_trained(write):
    year, columns = date.today().year + 40, {"due": None, "date": None}
    path = write(f"due,date\n13/01/{year % 100:02},20240131\n")
    table = read_features(path, columns, ReadOptions(keep=list(columns)), list(columns))
    assert cells(table) == {"due": days([f"{year}-01-13"]), "date": [20240131]}
