from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from distevo.data.filters import FilterName
from distevo.estimators.selector import SubsetSelector

CLASSES = np.tile(["no", "yes"], 30)
IS_YES = CLASSES == "yes"


@parametrize_with_checks([SubsetSelector(name) for name in get_args(FilterName)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_iris_keeps_the_petals():
    selector = SubsetSelector().fit(*load_iris(return_X_y=True, as_frame=True))
    assert selector.get_feature_names_out().tolist() == ["petal length (cm)", "petal width (cm)"]


@pytest.mark.parametrize(
    "signal",
    [
        pd.Series(np.where(IS_YES, "red", "blue")),
        pd.Series(np.where(IS_YES, "red", "blue"), dtype=object),
        pd.Series(np.where(IS_YES, "red", "blue"), dtype="category"),
        pd.Series(IS_YES, dtype="boolean"),
        pd.Series(IS_YES, dtype="Int64"),
        pd.Series(IS_YES, dtype="Float32"),
        pd.Series(pd.to_datetime(np.where(IS_YES, "2020-01-01", "2021-01-01"))),
    ],
    ids=lambda signal: str(signal.dtype),
)
def test_every_kind_of_column_with_missing_cells(signal):
    noise = {"count": pd.array(range(60), "Int64"), "site": pd.Categorical(list("aabb") * 15)}
    frame = pd.DataFrame({**noise, "signal": signal.mask(signal.index < 4)})
    selector = SubsetSelector("fcbf").fit(frame, CLASSES)
    assert selector.transform(frame)[4:, 0].tolist() == signal[4:].tolist()
    kept = selector.set_output(transform="pandas").transform(frame)
    pd.testing.assert_frame_equal(kept, frame[["signal"]])


def test_numbers_are_nominal_only_when_categorical():
    frame = pd.DataFrame({"weak": IS_YES | (np.arange(60) < 20), "code": np.arange(60) % 30})
    selector = SubsetSelector("cns")
    assert selector.fit(frame, CLASSES).support_.tolist() == [True, False]
    assert selector.fit(frame.to_numpy(object), CLASSES).support_.tolist() == [True, False]
    frame["code"] = frame["code"].astype("category")
    assert selector.fit(frame, CLASSES).support_.tolist() == [False, True]


def test_an_array_of_words_and_numbers():
    X = np.column_stack([np.arange(60), np.where(IS_YES, "red", None)])
    assert SubsetSelector("cns").fit(X, CLASSES).get_support(indices=True).tolist() == [1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 60), "continuous"),
        (["a"] * 60, "one class"),
        ([None, *CLASSES[1:]], "missing classes"),
        (CLASSES[1:], "inconsistent numbers"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        SubsetSelector().fit(np.eye(60), y)
