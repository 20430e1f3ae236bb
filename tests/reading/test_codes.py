"""Numbers that are codes, counts or classes, and columns of tick boxes."""

import numpy as np
import pytest

from distevo.reading import ReadOptions, read_dataset
from tests.reading.tables import cells, csv_of


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("area", ["01234", "98765", "10115"]),
        ("region", ["01", "02", "12"]),
        ("month_code", ["01", "02", "12"]),
        ("branch", ["007", "07", "7", "7", "7", "7", "7", "7"]),
        ("department", ["01", "2A", *map(str, range(10, 25))]),
        ("icd9", ["008.45", "250.0", "250.00"]),
    ],
)
def test_leading_zeros_make_codes(read, name, column):
    assert cells(read(csv_of(**{name: column * 3})).features)[name] == column * 3


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Month", ["01", "02", "12"]),
        ("dep_time", ["0830", "1745"]),
        ("hours worked", ["08", "10"]),
        ("a", ["007.5", "012.0"]),
        ("a", ["-05", "003"]),
        ("a", [*"123456789", "07", *map(str, range(20, 50))]),
    ],
)
def test_padded_quantities_are_numbers(read, name, column):
    assert cells(read(csv_of(**{name: column * 2})).features)[name] == [*map(float, column * 2)]


def test_numeric_overrides_leading_zeros(read):
    column = [f"{7 * n:04}" for n in range(30)]
    assert read(csv_of(a=column)).ignored == {"a": "identifier"}
    assert cells(read(csv_of(a=column), numeric="a").features)["a"][:3] == [0, 7, 14]


@pytest.mark.parametrize("last", ["01234", '"01234"', " 01234"])
def test_a_leading_zero_is_found_far_down_a_file(read, last):
    data = read(csv_of(area=[10115, 20095] * 10_000 + [last]))
    assert data.features.levels[1] == ("01234", "10115", "20095")


def test_a_later_file_may_have_lost_its_zeros(predict):
    training = csv_of(area=["01234", "98765", "007", "07"] * 2)
    assert predict(training, csv_of(area=[1234, 98765, 7]))["area"] == ["01234", "98765", -1]


def test_padded_targets_and_steps(read):
    assert read(csv_of(classes=["01", "1", "02"] * 2)).classes == ("01", "1", "02")
    rows = "".join(f"{n:03},{n * 37 % 101:04}\n" for n in range(1, 41))
    assert read("n,y\n" + rows).series.variables.values[0, :2].tolist() == [37, 74]


def is_regression(read, values, name="y", **options):
    rows = "".join(f"{n / 8},{value}\n" for n, value in enumerate(values))
    return not read(f"x,{name}\n{rows}", **options).classes


@pytest.mark.parametrize("mean", [0.3, 1, 2.5, 5, 12, 300])
def test_counts_are_not_classes(read, mean):
    rng = np.random.default_rng(0)
    plain = rng.poisson(mean, 500)
    overdispersed = rng.poisson(mean * rng.gamma(1, 1, 500))
    for counts in (plain, overdispersed, plain * (rng.random(500) < 0.5)):
        assert is_regression(read, counts)


@pytest.mark.parametrize(
    ("first", "frequencies"),
    [
        (0, [20] * 26),
        (1, [3] * 26),
        (0, [4] * 10),
        (3, [10, 53, 681, 638, 199, 18]),
        (1, [400, 200, 50, 20, 5]),
        (0, [800, 150, 50]),
        (0, [900, 80, 20]),
        (0, [164, 55, 36, 35, 13]),
        (0, [90, 4, 200, 31, 8, 150, 60, 3]),
    ],
)
def test_numbered_classes_are_not_counts(read, first, frequencies):
    assert not is_regression(read, first + np.repeat(range(len(frequencies)), frequencies))


def test_the_name_and_the_task_outweigh_the_frequencies(read):
    even, counts = [0, 1, 2, 3] * 10, np.random.default_rng(0).poisson(2, 300)
    for name in ("n_rooms", "claimCount", "visits per year", "Number of pets"):
        assert is_regression(read, even, name)
    for name in ("class", "claim_type", "Rating"):
        assert not is_regression(read, counts, name)
    assert not is_regression(read, counts, "visits", task="classification")
    assert not is_regression(read, [0, 1] * 9, "claims")


def test_the_public_classifications_have_classes(shared):
    paths = sorted((shared / "data/classification").glob("*.csv"))
    assert all(read_dataset(path, ReadOptions()).classes for path in paths)
    assert paths


@pytest.mark.parametrize(("tick", "value"), [("yes", "yes"), ("x", "x"), (1, 1)])
def test_a_tick_box_is_a_feature(read, predict, tick, value):
    text = csv_of(done=["", "", "", tick] * 80)
    assert cells(read(text).features)["done"] == [None, None, None, value] * 80
    assert predict(text, "x,done\n1,\n2,\n")["done"] == [None, None]


def test_a_numeric_column_accepts_truth_values_later(predict):
    found = predict(csv_of(a=[0, 1]), csv_of(a=["TRUE", "false", "True", 1, ""]))
    assert found["a"] == [1, 0, 1, 1, None]
