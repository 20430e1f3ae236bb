"""Choosing among runs without their test results."""

import pandas as pd

_OF_MEANS = r"cross-entropy$|mse( of logarithms)?$|poisson$|gamma$|tweedie [\d.]+$"
"""The names of the losses whose models predict a probability or a mean, as users expect."""


def selection_loss(runs: pd.DataFrame) -> pd.Series:
    """Validation loss, or training loss where a run has none."""
    losses = runs.reindex(columns=["validation_loss", "train_loss"])
    return losses["validation_loss"].fillna(losses["train_loss"]).fillna(float("inf"))


def predicts_means(runs: pd.DataFrame) -> pd.Series:
    return runs["loss"].str.match(_OF_MEANS)


def comparable_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The first run, and those whose `selection_loss` measures the same thing. Runs that predict
    means count as coming first."""
    is_validated = runs.reindex(columns=["validation_loss"])["validation_loss"].notna()
    first = predicts_means(runs).idxmax()
    return runs[(runs["loss"] == runs["loss"][first]) & (is_validated == is_validated[first])]


def best_run(runs: pd.DataFrame) -> int:
    """The index of the run with the least loss among the `comparable_runs`."""
    return int(selection_loss(comparable_runs(runs)).idxmin())
