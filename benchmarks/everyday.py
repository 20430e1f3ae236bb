"""`auto` beside its peers on everyday tables, as tables and as the README's picture.

    python -m benchmarks.everyday PICTURE.svg FITS.csv...

Each row of the files is a fit: its dataset, measure, learner, seed, error, size and cpu_seconds.
A later file's fit replaces an earlier one's. Times can be compared only within one file.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import gmean

from benchmarks.tables import markdown
from distevo.report.figures.style import BLUE, GREY, RED, STYLE

NAMES = {
    "auto": "distevo",
    "ebm": "EBM",
    "catboost": "CatBoost",
    "lightgbm": "LightGBM",
    "operon": "Operon",
    "linear": "Linear",
}
TITLES = {
    "rmse": "regressions: RMSE over EBM's",
    "log_loss": "classifications: log loss over EBM's",
}


def draw(axes, errors, sizes):
    """The boosted trees report no size, and so are lines."""
    for name, error in errors.dropna().items():
        if pd.isna(sizes[name]):
            axes.axhline(error, color=GREY, linewidth=1, linestyle="--")
            axes.annotate(name, (700, error), va="bottom", ha="center", color="#555555")
        else:
            colour = RED if name == NAMES["auto"] else BLUE
            axes.plot(sizes[name], error, "o", color=colour, markersize=7)
            axes.annotate(name, (sizes[name], error), (0, 7), "data", "offset points", ha="center")
    axes.set(xscale="log", xlim=(8, 150_000), xlabel="Median parameters")
    axes.margins(y=0.12)


if __name__ == "__main__":
    picture, *paths = sys.argv[1:]
    fits = pd.concat(map(pd.read_csv, paths))
    fits = fits.drop_duplicates(["dataset", "learner", "seed"], keep="last")
    fits = fits.assign(learner=fits["learner"].map(NAMES)).dropna(subset="learner")
    errors, seconds, sizes = (
        fits.pivot_table(values, ["measure", "dataset"], "learner", how).reindex(
            columns=NAMES.values()
        )
        for values, how in (("error", gmean), ("cpu_seconds", "mean"), ("size", "median"))
    )
    relative = errors.div(errors["EBM"], axis=0)
    overall, times = (
        relative.groupby("measure").agg(gmean),
        seconds["distevo"] / seconds["CatBoost"],
    )
    print(markdown(overall, ".3f"), fits.groupby("learner")["size"].median(), sep="\n")
    print(f"CPU over CatBoost's: {gmean(times):.2f}, and at most {times.max():.2f}")
    by_set = relative[["distevo", "CatBoost", "Linear"]].assign(size=sizes["distevo"], CPU=times)
    print(markdown(by_set.droplevel("measure"), ".3g"))
    with plt.rc_context(STYLE | {"svg.hashsalt": "distevo"}):
        figure, panels = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
        for axes, (measure, title) in zip(panels, TITLES.items(), strict=True):
            medians = fits[fits["measure"] == measure].groupby("learner")["size"].median()
            draw(axes, overall.loc[measure], medians)
            axes.set_title(f"{len(errors.loc[measure])} {title}")
        figure.savefig(picture, metadata={"Date": None})
