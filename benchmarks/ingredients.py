"""What each ingredient of `auto` is worth: the same runs with one of them taken out.

python -m benchmarks.ingredients DATA_DIR [SPLITS]

DATA_DIR holds the folders classification and series. The splits are numbered from 100,
apart from those of the reported figures.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from distevo.arrays import columns_of
from distevo.methods.auto import distillation, method, space
from distevo.methods.base import Run
from distevo.methods.following import followed
from distevo.reading import ReadOptions, read_dataset
from distevo.training.splits import Split, Splitting

WITHOUT = {
    "nothing": [],
    "logarithms of the inputs": [(space, "_logarithm", lambda *_: None)],
    "terms": [(space, "MOST_OUTPUTS", 0)],
    "the teacher: students learn from the labels": [
        (distillation, "_TRUST_IN_LABELS", 1.0),
        (distillation, "LEAST_ROWS", 0),
    ],
    "synthetic rows": [(distillation, "LEAST_ROWS", 0)],
    "evolution after the first pruning": [(method, "_ROUNDS", 0)],
}


def perform(dataset, split):
    return followed(method.Auto(name="auto").plan(Run(split, "auto", 0)), dataset)


def measure(dataset, split):
    """A row for each ingredient."""
    for name, changes in WITHOUT.items():
        with ExitStack() as stack:
            for change in changes:
                stack.enter_context(patch.object(*change))
            yield {"without": name, **columns_of("runs", perform(dataset, split))}


def summarise(datasets, splitting, n_splits, **columns):
    splits = [Split(splitting, 100, repeat) for repeat in range(n_splits)]
    rows = [row for dataset in datasets for split in splits for row in measure(dataset, split)]
    print(
        markdown(pd.DataFrame(rows).groupby("without", sort=False).agg(columns), ".4g"), flush=True
    )


if __name__ == "__main__":
    folder, n_splits = Path(sys.argv[1]), int([*sys.argv, 2][2])
    laser = read_dataset(folder / "series" / "santafe-laser.csv", ReadOptions(lags=40))
    files = sorted(folder.glob("classification/*.csv"))
    tables = [read_dataset(path, ReadOptions(target="class")) for path in files]
    with threadpool_limits(1):
        summarise([laser], Splitting(test_size=9093), 5, test_rmse="median", connections="median")
        scores = {"test_accuracy": "mean", "test_log_loss": "mean", "connections": "median"}
        summarise(tables, Splitting(), n_splits, **scores)
