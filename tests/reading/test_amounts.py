"""Percentages, currency amounts and the error values of spreadsheets."""

import io

import pandas as pd
import pytest

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_features
from tests.reading.tables import cells, csv_of, labels


@pytest.mark.parametrize(
    "column",
    [
        {"12.5%": 0.125, "12.3 %": 0.123, "-4%": -0.04, "(2.5%)": -0.025, "0": 0, "NA": None},
        {"12,5\u00a0%": 0.125, "1,234%": 0.01234, "%7": 0.07},
        {"$1,200.00": 1200, "-$5": -5, "$-6": -6, "($5.00)": -5, "$ (7.50)": -7.5, "$.50": 0.5},
        {"$1,200": 1200, " $ -   ": 0, "-": 0, "30": 30, "(4)": -4, "USD 2": 2},
        {"$1,200": 1200, "$3,400": 3400},
        {"1.200,00 €": 1200, "1.300 €": 1300, "5,50- €": -5.5, "- €": 0, "12,- €": 12},
        {"1.200 €": 1200, "950 €": 950, "EUR 12": 12, "\u22123\u202f000 €": -3000},
        {"1,459 €": 1.459, "1,5 €": 1.5},
        {"CHF 1'200": 1200, "CHF 1\u2019200.50": 1200.5, "Fr. 12.\u2013": 12},
        {"R$ 1.234,56": 1234.56, "R$ 7": 7},
        {"₹1,23,456.00": 123456, "Rs. 5": 5},
        {"12 kr.": 12, "kr 1 200,50": 1200.5},
        {"1,200.00": 1200, "(300.00)": -300, "-": 0, "4.50-": -4.5},
    ],
    ids=lambda column: next(iter(column)),
)
def test_amounts_are_numbers_in_training_and_later_files(read, predict, column):
    text = csv_of(a=list(column))
    assert cells(read(text).features)["a"] == [*column.values()]
    for cell, value in column.items():
        assert predict(text, csv_of(a=[cell]))["a"] == [value]


def test_amounts_are_targets_and_no_identifiers(read):
    data = read("share,price\n" + "".join(f"{n}%,${n + 100}\n" for n in range(1, 120)))
    assert (data.features.values[0, 6], data.labels[:2].tolist()) == (0.07, [101, 102])


@pytest.mark.parametrize(
    ("form", "second"), [("{},5", 2.5), ("{},5 %", 0.025), ("CHF {}", 2), ("${},000.00", 2000)]
)
def test_a_file_of_one_column_needs_no_quotes(read, form, second):
    data = read("net sales\n" + "".join(form.format(n % 9 + 1) + "\n" for n in range(40)))
    assert (data.target, data.series.variables.values[0, 1]) == ("net sales", second)


def test_a_first_row_of_amounts_is_data_but_percentiles_are_names(read):
    assert cells(read("$5,10%,a\n$6,20%,b\n").features) == {"x1": [5, 6], "x2": [0.1, 0.2]}
    assert read("5%,95%,y\n1,2,a\n3,4,b\n").features.names == ("5%", "95%")


def test_amounts_show_the_decimal_mark_of_plain_numbers(read, predict):
    text = "n;price;class\n" + "".join(f"1.{n}00;{n},50 €;{'ab'[n % 2]}\n" for n in range(10))
    assert cells(read(text).features)["n"][:2] == [1000, 1100]
    assert predict(text, "n;price\n2.500;1.200 €\n") == {"n": [2500], "price": [1200]}


@pytest.mark.parametrize(
    "column", [["$0-$10", "$10-$20"], ["EUR001", "EUR002"], ["(1)", "(2)"], ["Euro 5", "Euro 6"]]
)
def test_labels_that_resemble_amounts_are_categories(read, column):
    assert cells(read(csv_of(a=column)).features)["a"] == column


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["$5", "$6", "7 €"], r"line 4, column 'a': '7 €' is not in \$"),
        (["5%", "$6"], r"line 3, column 'a': '\$6' is not in %"),
        (["5%", "0.3"], "line 3, column 'a': '0.3' has no percent sign"),
        (["1.200 €", "3.400 €"], "line 2.*Set `decimal`"),
    ],
)
def test_ambiguous_amounts_are_refused(read, column, message):
    with pytest.raises(InputError, match=message):
        read(csv_of(x=[1] * len(column), a=column))


def test_a_later_file_keeps_the_unit_of_training(predict):
    training = csv_of(rate=["5%", "30%"], price=["$1", "$2"])
    assert predict(training, "x,rate,price\n0,0.125,3\n")["rate"] == [0.125]
    with pytest.raises(InputError, match=r"'12\.5' is in a column of percentages"):
        predict(training, "x,rate,price\n0,12.5,3\n")
    with pytest.raises(InputError, match=r"'€3' is not in \$, as the training column was"):
        predict(training, "x,rate,price\n0,1%,€3\n")


def test_stored_levels_decide_how_a_later_file_is_read(write):
    columns = {"rate": ("12.5%", "5%"), "note": ("#REF!", "ok"), "zip": None}
    path = write("rate,note,zip\n5%,#REF!,01234\n")
    table = read_features(path, columns, ReadOptions(), list(columns))
    assert cells(table) == {"rate": ["5%"], "note": ["#REF!"], "zip": [1234]}


def test_a_csv_file_and_its_workbook_agree(read):
    rates, book = [n / 1000 for n in range(1, 300)], io.BytesIO()
    classes = ["ab"[n % 2] for n in range(len(rates))]
    pd.DataFrame({"x": ["#DIV/0!", *rates[1:]], "class": classes}).to_excel(book, index=False)
    text = csv_of(x=["#DIV/0!", *(f"{rate:.1%}" for rate in rates[1:])])
    assert read(text).digest == read(book.getvalue()).digest


@pytest.mark.parametrize("options", [{}, {"missing": []}])
@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#WERT!", "#¡VALOR!", "#ЗНАЧ!"])
def test_error_values_are_missing(read, error, options):
    data = read(
        csv_of(a=[error, 2, 3] * 3, b=["p", error, "q"] * 3, classes=["u", "v", error] * 3),
        **options,
    )
    assert (cells(data.features)["a"], cells(data.features)["b"]) == (
        [None, 2] * 3,
        ["p", None] * 3,
    )
    assert labels(data) == ["u", "v"] * 3
