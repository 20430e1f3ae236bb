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


def draw_front(study, level, axes):
    run = study.runs.query(f"dataset == 'laser-{level}' and method == 'squared-weights'").index[0]
    front = study.front(run).query("complexity >= 1")
    errors = np.sqrt(front.filter(like="_loss"))
    for part, colour in (("train", "#0072B2"), ("validation", "#E69F00"), ("test", "#009E73")):
        axes.plot(front["complexity"], errors[f"{part}_loss"], color=colour, label=part)
    pick = study.runs["model"][run]
    axes.plot(front["complexity"][pick], errors["validation_loss"][pick], "ko", label="point p")
    axes.set(xscale="log", xlabel="Sum of squared weights", ylabel="RMSE", title=f"k = {level}")


def figure_nine(study, path):
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for level, axes in zip((4, 7), figure.subplots(1, 2), strict=True):
        draw_front(study, level, axes)
    axes.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    laser = distevo.load(sys.argv[1])
    table_one(laser.runs)
    if len(sys.argv) > 2:
        figure_nine(laser, sys.argv[2])
