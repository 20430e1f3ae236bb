"""The options `weight` and `exposure`."""

import pytest

from distevo.errors import InputError
from distevo.reading import ReadOptions, read_dataset
from tests.reading.tables import cells, csv_of, labels

WEIGHTED = "kind,y,w\np,a,1\nq,b,3\nr,c,0\np,,\n"
EXPOSED = "years,x,y\n0.5,1,0\n2,2,1\n0,3,0\n1,4,1\n"


def test_weights_are_no_feature_and_rows_of_weight_zero_leave_no_trace(read):
    data = read(WEIGHTED, weight="W")
    assert (data.target, data.classes, data.weights.tolist()) == ("y", ("a", "b"), [1, 3])
    assert (data.features.names, data.features.levels) == (("kind",), (("p", "q"),))
    assert read(WEIGHTED.replace("3", "1"), weight="w").weights is None


@pytest.mark.parametrize("role", ["weight", "exposure"])
@pytest.mark.parametrize(
    ("cell", "message"), [("", "missing"), (-1, "negative"), ("inf", "finite"), ("a", "number")]
)
def test_a_faulty_cell_is_named(read, role, cell, message):
    with pytest.raises(InputError, match=f"line 3, column 'w': .*{message}"):
        read(csv_of(w=[1, cell, 2], classes=[0, 1, 2]), **{role: "w"})


@pytest.mark.parametrize(
    ("test", "weights"), [("kind,y\np,a\nq,b\n", [2, 2]), ("kind,y,w\np,a,5\nz,d,0\n", [5])]
)
def test_a_test_file_may_have_weights(write, test, weights):
    data = read_dataset(write(WEIGHTED), ReadOptions(weight="w"), write(test, "test.csv"))
    assert (data.weights.tolist(), data.n_given_test) == ([1, 3, *weights], len(weights))
    assert set(labels(data)) == set(data.classes)


def test_an_exposure_is_the_last_feature_of_a_regression(read):
    data = read(EXPOSED, exposure="Years")
    assert (data.exposure, data.classes, data.labels.tolist()) == ("years", (), [0, 1, 1])
    assert list(cells(data.features).items()) == [("x", [1, 2, 4]), ("years", [0.5, 2, 1])]


def test_a_later_file_needs_its_exposures(predict):
    assert predict(EXPOSED, "x,YEARS\n1,0\n", exposure="years") == {"x": [1], "years": [0]}
    headerless = EXPOSED.partition("\n")[2]
    assert predict(headerless, "9,1\n", exposure="x1") == {"x2": [1], "x1": [9]}
    for cell, message in [("", "missing"), ("-1", "negative")]:
        with pytest.raises(InputError, match=f"line 3, column 'years': .*{message}"):
            predict(EXPOSED, f"x,years\n1,1\n1,{cell}\n", exposure="years")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (EXPOSED + "0,5,2\n", {"exposure": "years"}, "line 6.*target is not 0"),
        (EXPOSED, {"exposure": "years", "task": "classification"}, "only a regression"),
        (WEIGHTED, {"exposure": "w"}, "only a regression"),
        (EXPOSED, {"exposure": "years", "lags": 1}, "series, which can have no `exposure`"),
        ("w,y\n1,1.5\n2,2.5\n", {"weight": "w"}, "series, which can have no `weight`"),
        (WEIGHTED, {"weight": "w", "target": "w"}, "take it from `weight`"),
        (WEIGHTED, {"weight": "w", "keep": "w"}, "under `weight` and `keep`"),
        (csv_of(w=[0, 0]), {"weight": "w"}, "every row's weight is 0"),
    ],
)
def test_what_cannot_be_weighted_is_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
