"""Test files and files to predict, matched against a training file."""

import pytest

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_dataset
from tests.reading.tables import CELLS, CLEAN, cells, csv_of, labels

CLASS_FIRST = "1,0.5,7,p\n2,1.5,8,q\n1,2.5,7,p\n2,3.5,8,q\n"


def test_a_test_file_is_matched_by_name_and_appended(write):
    test = write("CLASS;note;Count;colour;width\nno;hi;9;green;0,5\n;;1;red;1\n", "test.csv")
    data = read_dataset(write(CLEAN), ReadOptions(), test)
    added = {"width": 0.5, "colour": "green", "count": 9}
    assert cells(data.features) == {name: [*CELLS[name], added[name]] for name in CELLS}
    assert (labels(data)[-1], data.n_given_test) == ("no", 1)


def test_a_test_file_decides_no_kind(write):
    train = write(csv_of(a=["1", "2", "more"] * 2, b=[1, 2, 3] * 2))
    data = read_dataset(train, ReadOptions(), write(csv_of(a=["2.0"], b=[5]), "test.csv"))
    assert cells(data.features)["a"][-1] == "2"
    with pytest.raises(InputError, match=r"test\.csv, line 2, column 'b': 'many'"):
        read_dataset(train, ReadOptions(), write(csv_of(a=[2], b=["many"]), "test.csv"))


def test_a_test_file_with_other_labels_is_refused(write):
    test = write(CLEAN.replace("sí", "1").replace("no", "0"), "test.csv")
    with pytest.raises(InputError, match="not those of the training file"):
        read_dataset(write(CLEAN), ReadOptions(), test)


def test_every_row_is_predicted_in_order(predict):
    text = "class,Colour,extra,width,count\n,green,a,1,\n,,,,\nno,RED,b,?,\n,?,,?,\n,,,,\n"
    assert predict(CLEAN, text) == {
        "width": [1, None, None, None],
        "colour": [-1, None, "red", None],
        "count": [None] * 4,
    }


def test_only_needed_columns_are_required(predict):
    assert predict(CLEAN, "count\n4\n", ["count"]) == {"count": [4]}
    with pytest.raises(InputError, match=r"new\.csv: missing columns 'width', 'colour'"):
        predict(CLEAN, "count\n4\n")


def test_a_header_is_required_if_training_had_one(predict):
    with pytest.raises(InputError, match="no header was found"):
        predict(CLEAN, "1.5,red,3\n")


def test_numbers_as_names_are_recognised(predict):
    assert predict("400,410,class\n1,2,a\n3,4,b\n", "410,400\n5,6\n") == {"400": [6], "410": [5]}


def test_the_decimal_mark_of_training_is_not_forced_on_a_file(predict):
    table = predict("a;class\n1,234;x\n5;y\n", "a,b\n1.234,0.5\n", decimal=",")
    assert table == {"a": [1.234]}


@pytest.mark.parametrize("text", ["2,9.5,8,q", "?,9.5,8,q", "9.5,8,q", "x4,x2,x3\nq,9.5,8"])
def test_a_headerless_file_with_or_without_its_first_column_of_classes(predict, text):
    assert predict(CLASS_FIRST, text, target="x1") == {"x2": [9.5], "x3": [8], "x4": ["q"]}


@pytest.mark.parametrize("text", ["2,9.5,8,55", "9.5,8,55", "9.5,8"])
def test_ignored_columns_count_in_a_headerless_layout(predict, text):
    assert predict(CLASS_FIRST, text, target="x1", drop="x4") == {"x2": [9.5], "x3": [8]}


@pytest.mark.parametrize("text", ["9.5,8", "2,9.5,8,q,1", "9.5,8,q,"])
def test_an_unclear_headerless_layout_is_refused(predict, text):
    with pytest.raises(InputError, match="unclear which column is which"):
        predict(CLASS_FIRST, text, target="x1")


def test_one_headerless_row_of_words(predict):
    assert predict("p,u,a\nq,v,b\np,v,a\nq,u,b\n", "q,w\n") == {"x1": ["q"], "x2": [-1]}
