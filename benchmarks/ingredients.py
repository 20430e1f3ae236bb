"""What each ingredient of `auto` is worth: the same runs with one of them taken out.

python -m benchmarks.ingredients DATA_DIR [SPLITS]

The splits are numbered from 100, apart from those of the reported figures.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from distevo.data.reading import ReadOptions, read_dataset
from distevo.data.splits import Split, Splitting
from distevo.methods.auto import inputs, lessons, method
from distevo.methods.auto.committee import FAMILIES, Tune
from distevo.methods.base import Run
from distevo.network.networks import PRODUCT


def only(keep):
    return method.Auto, "_families", [n for n, family in enumerate(FAMILIES) if keep(family)]


WITHOUT = {
    "nothing": [],
    "logarithms of the inputs": [(inputs, "_logarithm", lambda cells: None)],
    "the committee: small networks learn from the labels": [
        (lessons, "_TRUST_IN_LABELS", 1.0),
        (lessons, "_LEAST_ROWS", 0),
    ],
    "made-up rows": [(lessons, "_LEAST_ROWS", 0)],
    "the narrow families": [only(lambda family: not family.fan_in)],
    "the product families": [only(lambda family: family.kind != PRODUCT)],
    "evolution after the first pruning": [(method, "_ROUNDS", 0)],
}


def perform(dataset, split, tuned):
    """A run's record. `tuned` keeps the first stage's results, which most of the runs share."""

    def work(task):
        key = task.stage, inputs._logarithm
        if not isinstance(task, Tune) or key not in tuned:
            tuned[key] = task.work(dataset, None, lambda: False)[1]
        return tuned[key]

    plan, results = method.Auto(name="auto").plan(Run(split, "auto", 0)), None
    try:
        while True:
            results = list(map(work, plan.send(results)))
    except StopIteration as end:
        return end.value


def measure(path, repeat):
    dataset, tuned = read_dataset(path, ReadOptions(target="class")), {}
    for name, changes in WITHOUT.items():
        with ExitStack() as stack:
            for change in changes:
                stack.enter_context(patch.object(*change))
            record = perform(dataset, Split(Splitting(), 100, repeat), tuned)
        yield (
            name,
            100 * record["runs/test_accuracy"],
            record["runs/test_log_loss"],
            record["runs/connections"],
        )


if __name__ == "__main__":
    files, n_splits = sorted(Path(sys.argv[1]).glob("*.csv")), int([*sys.argv, 3][2])
    with threadpool_limits(1):
        rows = [row for path in files for r in range(n_splits) for row in measure(path, r)]
    runs = pd.DataFrame(rows, columns=["without", "test %", "log loss", "connections"])
    summary = {"test %": "mean", "log loss": "mean", "connections": "median"}
    print(markdown(runs.groupby("without", sort=False).agg(summary), ".4g"))
