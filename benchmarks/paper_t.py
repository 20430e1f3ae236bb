"""Paper T's claims, put to the results of jobs/edd-vs-tsea.toml or jobs/tseafs.toml.

distevo show results/edd-vs-tsea.h5 --csv | python -m benchmarks.paper_t
"""

import sys

import pandas as pd

from benchmarks.tables import compare, markdown


def means(runs, column):
    """Data sets by methods."""
    return runs.pivot_table(index="dataset", columns="method", values=column, sort=False)


def with_mean(table):
    return pd.concat([table, table.mean().to_frame("**mean**").T])


def distribution(runs):
    accuracy = 100 * means(runs[runs["chosen"]], "test_accuracy")
    thousands = means(runs, "evaluations").add_suffix(" k") / 1000
    print(markdown(with_mean(accuracy.round(1).join(thousands.round())), ".1f"))
    of_all = 100 * means(runs, "test_accuracy")
    for name, table in (("chosen variant", accuracy), ("mean of the variants", of_all)):
        for pair in (("edd", "eddsig"), ("tsea", "edd"), ("tseasig", "eddsig")):
            print(f"{name}: {compare(table, *pair)}")
    # One TSEA run stands for two EDD runs of the same gen and alpha2, with neu and neu + 1.
    gen = runs["config"].str.extract(r"gen=(\d+)")[0].astype(int)
    base = runs[gen == gen.groupby(runs["dataset"]).transform("min")]
    for column in ("evaluations", "cpu_seconds"):
        cost = means(base, column)
        for unit in ("", "sig"):
            share = (cost[f"tsea{unit}"] / cost[f"edd{unit}"]).median()
            print(f"{column}: tsea{unit} is {share:.2f} of one run, {share / 2:.2f} of a pair")
        print(f"{column}: eddsig is {(cost['eddsig'] / cost['edd']).median():.2f} of edd")


def selection(runs):
    accuracy, features = 100 * means(runs, "test_accuracy"), means(runs, "features")
    connections = means(runs, "connections")
    tables = [with_mean(table).round(1).astype(str) for table in (accuracy, features, connections)]
    print(markdown(tables[0] + " / " + tables[1] + " / " + tables[2], "s"))
    for method in accuracy.columns.drop("tsea"):
        dropped = 1 - features[method] / features["tsea"]
        print(
            f"{compare(accuracy, method, 'tsea')}; drops {dropped.mean():.0%} of the features, "
            f"over half on {(dropped > 0.5).sum()} sets; "
            f"{(connections[method] / connections['tsea']).mean():.0%} of the connections"
        )


if __name__ == "__main__":
    study = pd.read_csv(sys.stdin)
    (distribution if (study["method"] == "edd").any() else selection)(study)
