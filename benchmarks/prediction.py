"""Time `predict_proba` beside scikit-learn's default MLPClassifier with its scaler.

python -m benchmarks.prediction [--rows N] [--columns N] [--classes N] [--method NAME]

The data are synthetic. Each figure is the least CPU time of several calls, on one thread.
"""

import argparse
import time
import timeit
import warnings
from functools import partial

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from distevo import EvoNetClassifier
from distevo.methods.catalogue import DEFAULT_METHOD

TRAINING_ROWS = 600


def milliseconds(model, X):
    calls = 200 if len(X) == 1 else 1
    timer = timeit.Timer(partial(model.predict_proba, X), timer=time.process_time)
    return 1000 * min(timer.repeat(3, calls)) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=8)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--method", default=DEFAULT_METHOD)
    options = parser.parse_args()
    shape = {"n_informative": options.columns, "n_redundant": 0, "n_classes": options.classes}
    array, y = make_classification(options.rows, options.columns, **shape, random_state=0)
    frame = pd.DataFrame(array).add_prefix("x")
    for name, X in (("array", array), ("frame", frame)):
        ours = EvoNetClassifier(options.method, random_state=0)
        theirs = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
        with warnings.catch_warnings(action="ignore"):  # the MLP may not converge
            models = [model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]) for model in (ours, theirs)]
        print(f"{name}: {ours.n_connections_} connections, {len(ours.model_.columns)} columns used")
        for rows in (X, X[:1]):
            own, mlp = (milliseconds(model, rows) for model in models)
            print(f"  {len(rows):9,} rows: {own:8.3f} ms, MLP {mlp:8.3f} ms, {mlp / own:4.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
