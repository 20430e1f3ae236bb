"""`auto` beside its peers, from the results of jobs/auto.toml.

distevo show results/auto.h5 --csv | python -m benchmarks.auto
"""

import sys

import pandas as pd

from benchmarks.paper_t import means
from benchmarks.tables import compare, markdown

if __name__ == "__main__":
    runs = pd.read_csv(sys.stdin)
    accuracy, log_loss = 100 * means(runs, "test_accuracy"), means(runs, "test_log_loss")
    by_method = runs.groupby("method")
    summary = {
        "test %": accuracy.mean(),
        "median connections": by_method["connections"].median(),
        "sets with less log loss than mlp": log_loss.lt(log_loss["mlp"], axis=0).sum(),
        "median CPU s": by_method["cpu_seconds"].median(),
        "most CPU s": by_method["cpu_seconds"].max(),
    }
    print(markdown(pd.DataFrame(summary), ".2f"))
    for other in accuracy.columns.drop("auto"):
        print(compare(accuracy, "auto", other))
    print(markdown(accuracy.assign(connections=means(runs, "connections")["auto"]), ".1f"))
