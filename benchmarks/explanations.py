"""The coverage of prediction intervals, what they and the background add to a fit, and the speed of
`explain`.

python -m benchmarks.explanations DIR [--splits 0,1,2]

DIR holds CSV files whose last column is `target` for a regression. Times are CPU, on one thread.
"""

import argparse
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from distevo import EvoNetClassifier, EvoNetRegressor
from distevo.explanation.terms import Terms
from distevo.methods.auto import selection

ROWS = 100_000


def seconds(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def measure(path, split, method):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X, y, is_regression = table.iloc[:, :-1], table.iloc[:, -1], table.columns[-1] == "target"
    strata = None if is_regression else y
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.25, random_state=split, stratify=strata
    )
    model = (EvoNetRegressor if is_regression else EvoNetClassifier)(method, random_state=split)
    added, make_explainable = [], selection.make_explainable

    def timed(*arguments):
        record, spent = seconds(make_explainable, *arguments)
        added.append(spent)
        return record

    with mock.patch.object(selection, "make_explainable", timed):
        _, whole = seconds(model.fit, X, y)
    found = {"table": path.stem, "% of the fit": 100 * sum(added) / whole}
    terms, label = Terms(model.model_), None if is_regression else model.classes_[-1]
    is_additive = not terms.units and all(len(columns) == 1 for columns in terms.skips)
    rows = X_test.sample(ROWS if is_additive else ROWS // 100, replace=True, random_state=0)
    _, spent = seconds(model.explain, rows, label)
    found["additive, µs a row" if is_additive else "others, µs a row"] = 1e6 * spent / len(rows)
    if is_regression:
        ends = model.predict_interval(X_test, 0.9).sort_values("prediction")
        is_covered = 100 * y_test[ends.index].between(ends["lower"], ends["upper"]).to_numpy()
        lowest, *_, highest = map(np.mean, np.array_split(is_covered, 5))
        found |= {"covered %": is_covered.mean(), "lowest fifth": lowest, "highest fifth": highest}
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", default="0,1,2")
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    paths, splits = sorted(given.folder.glob("*.csv")), [*map(int, given.splits.split(","))]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        measure(paths[0], 0, given.method)  # This loads the compiled code.
        runs = [measure(path, split, given.method) for path in paths for split in splits]
    means = pd.DataFrame(runs).groupby("table").mean()
    print(markdown(pd.concat([means, means.agg(["mean", "median", "min", "max"])]), ".1f"))
