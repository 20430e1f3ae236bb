"""Paper F's Table 1 and Figure 9, from the results of jobs/laser.toml.

python -m benchmarks.paper_f results/laser.h5 [FIGURE.png]
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean

import distevo
from benchmarks.tables import markdown

LEVELS = [f"laser-{k}" for k in range(11)]
PUBLISHED = pd.DataFrame(
    {
        "squared-weights": [6.9, 7.7, 8.9, 15.8, 23.0, 33.4, 46.2, 58.9, 74.1, 89.7, 107.3],
        "weights": [6.9, 7.7, 8.9, 16.6, 28.2, 37.9, 46.3, 58.9, 74.6, 90.3, 108.3],
        "backprop": [6.9, 7.7, 8.9, 15.8, 23.0, 33.4, 46.3, 59.7, 75.3, 89.8, 110.8],
    },
    LEVELS,
)


def medians(runs, column):
    return runs.pivot_table(index="dataset", columns="method", values=column, aggfunc="median").loc[
        LEVELS
    ]


def table_one(runs):
    errors, complexity, table = medians(runs, "test_rmse"), medians(runs, "complexity"), {}
    for method in errors:
        published = PUBLISHED.get(method, PUBLISHED["weights"])
        table |= {
            method: errors[method],
            f"{method}, paper": published,
            f"{method}, size": complexity[method],
        }
        print(f"{method}: {gmean(errors[method] / published):.3f} of the paper's error")
    print(markdown(pd.DataFrame(table), ".1f"))


def figure_nine(study, path):
    run = study.runs.query("dataset == 'laser-4' and method == 'squared-weights'").index[0]
    front, figure = study.front(run), Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots(
        subplot_kw={"xscale": "log", "xlabel": "Sum of squared weights", "ylabel": "RMSE"}
    )
    for part, colour in (("train", "#0072B2"), ("validation", "#E69F00"), ("test", "#009E73")):
        axes.plot(
            front["complexity"], np.sqrt(front[f"{part}_loss"]), ".", ms=2, color=colour, label=part
        )
    pick = front.loc[study.runs["model"][run]]
    axes.plot(
        pick["complexity"],
        np.sqrt(pick["validation_loss"]),
        "ko",
        mfc="none",
        ms=9,
        label="point p",
    )
    axes.set_xlim(left=1)
    axes.legend(markerscale=1.5)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    laser = distevo.load(sys.argv[1])
    table_one(laser.runs)
    if len(sys.argv) > 2:
        figure_nine(laser, sys.argv[2])
