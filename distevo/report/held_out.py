"""How the models of `distevo fit` did on the rows that were held out from them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from distevo.explanation.intervals import LEVELS
from distevo.methods.review import N_GROUPS
from distevo.report.datasets import majority_beside_rare
from distevo.report.elements import COUNT, Chart, Element, Table, number
from distevo.report.figures import quality
from distevo.report.figures.effects import MOST_CLASSES
from distevo.report.verdict import joined, rare_class_warning
from distevo.study.choice import predicts_means
from distevo.study.results import Study

OURS = "this method"
_SCORES = {
    "test_log_loss": ("log loss", 1, ".4g"),
    "test_auc": ("AUC", 1, ".3f"),
    "test_balanced_accuracy": ("balanced accuracy (%)", 100, ".1f"),
    "test_accuracy": ("accuracy (%)", 100, ".1f"),
    "test_rmse": ("RMSE", 1, ".4g"),
    "test_mae": ("MAE", 1, ".4g"),
    "test_r2": ("R2", 1, "z.3f"),
}
_THRESHOLDS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95
_THRESHOLDS_OF_MANY = 0.1, 0.25, 0.5, 0.75, 0.9


class HeldOut:
    """`runs` are those that were tested: one, or one for each fold."""

    def __init__(self, study: Study, runs: Sequence[int]) -> None:
        self._study, self._runs, self._data = study, runs, study.data_of(runs[0])
        self._test = pd.concat(map(study.predictions, runs))
        self._reviews = [*map(study.review, runs)]
        self._basis = f"{len(self._test):,} held-out rows"
        self._basis += f" in {len(runs)} folds" * (len(runs) > 1)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for the method and for each baseline, with the mean over the folds."""
        ours = self._study.runs.loc[list(self._runs)].reindex(columns=list(_SCORES)).mean()
        stored = pd.concat(pd.DataFrame(each.baselines._asdict()) for each in self._reviews)
        others = (
            stored.groupby(["model", "score"])["value"]
            .mean()
            .unstack()
            .loc[stored["model"].unique()]
        )
        scores = pd.concat([ours.dropna().to_frame(OURS).T, *([others] if len(others) else [])])
        return scores.rename_axis("model")

    def findings(self) -> Iterator[str]:
        names = ("test_log_loss", "test_auc") if self._data["classes"] else ("test_rmse", "test_r2")
        for place, name in enumerate(self.scores.columns.intersection(names)):
            title, _, form = _SCORES[name]
            ours, *others = (number(value, form) for value in self.scores[name])
            models = (m if m == "constant" else f"{m} model" for m in self.scores.index[1:])
            against = [f"{value} for a {m}" for m, value in zip(models, others, strict=True)]
            start = "Its" if place else f"On {self._basis}, the method's"
            yield f"{start} {title} is {ours}{f', against {joined(against)}' if against else ''}."
        if self._data["classes"]:
            ours = self.scores.loc[OURS]
            if majority := majority_beside_rare(self._test["label"], self._data["classes"]):
                yield (
                    f"{rare_class_warning(majority)} The method gives {ours['test_accuracy']:.1%}, "
                    f"and its balanced accuracy is {ours['test_balanced_accuracy']:.1%}."
                )
            else:
                yield f"Its accuracy is {ours['test_accuracy']:.1%}."
            return
        if not predicts_means(runs := self._study.runs.loc[list(self._runs)]).all():
            yield f"Its loss is {runs['loss'].iloc[0]}, so it does not aim at the least RMSE."
        if self._coverage is not None:
            share = self._coverage[0][LEVELS.index(0.9)].mean()
            yield f"Its 90% intervals held {share:.1%} of those rows."

    def score_table(self) -> Table:
        frame = self.scores * [_SCORES[name][1] for name in self.scores]
        frame.columns = [_SCORES[name][0] for name in self.scores]
        note = (
            f"On {self._basis}, by models that were fitted without them. A linear model has every "
            "column and a ridge penalty."
        )
        formats = {title: form for title, _, form in _SCORES.values()}
        return Table("model-scores", "Beside simple models", note, frame, formats)

    def elements(self) -> Iterator[Element]:
        return self._of_classes() if self._data["classes"] else self._of_numbers()

    def _of_classes(self) -> Iterator[Element]:
        counts = self._test["label"].value_counts()
        if len(counts) < 2:
            return
        is_binary = len(self._data["classes"]) == 2
        # Of two classes, the rarer is usually the one that is looked for.
        names = counts.index[1:] if is_binary else counts.index[:MOST_CLASSES]
        chances = {
            name: ((self._test["label"] == name).to_numpy(), self._test[f"p({name})"].to_numpy())
            for name in self._data["classes"]
            if name in names
        }
        which = "The rarer class" if is_binary else "Each class against the rest"
        which += f", for the {len(names)} commonest" * (not is_binary and len(names) < len(counts))
        yield Chart("model-roc", "ROC", f"{which}. The diagonal is chance.", quality.roc(chances))
        note = "Groups of rows of like probability, with 95% intervals. The diagonal is perfect."
        yield Chart("model-calibration", "Calibration", note, quality.calibration(chances))
        frame = _thresholds(chances, _THRESHOLDS if is_binary else _THRESHOLDS_OF_MANY)
        note = (
            "What follows from flagging the rows whose probability of a class reaches a threshold."
        )
        formats = dict.fromkeys(frame, ".1f") | {"rows flagged": COUNT}
        yield Table("model-thresholds", "Thresholds", note, frame, formats)

    @cached_property
    def _coverage(self) -> np.ndarray | None:
        """The shares covered and the widths, each (levels, groups)."""
        found = [each.coverage for each in self._reviews if len(each.coverage.share)]
        return np.mean(found, axis=0).reshape(2, len(LEVELS), -1) if found else None

    def _of_numbers(self) -> Iterator[Element]:
        actual, predicted = (self._test[name].to_numpy() for name in ("label", "predicted"))
        target = self._study.model(self._runs[0]).target
        as_ratios = bool(target and target.ratio and min(actual.min(), predicted.min()) > 0)
        figure = quality.residuals(actual, predicted, self._data["target"], as_ratios)
        note = "A median that strays from the grey line shows a bias."
        yield Chart("model-residuals", "Residuals", note, figure)
        if self._coverage is None:
            return
        levels = pd.Index([f"{level:.0%}" for level in LEVELS], name="interval")
        groups = ["lowest fifth", *map(str, range(2, N_GROUPS)), "highest fifth"]
        shares, widths = (pd.DataFrame(each, levels, groups) for each in self._coverage)
        shares.insert(0, "all rows", shares.mean(axis=1))
        note = "How often the prediction intervals held the target, by the size of the prediction."
        yield Table("model-coverage", "Interval coverage (%)", note, 100 * shares, ".1f")
        note = "The median of the upper end less the lower, in the same groups."
        yield Table("model-widths", "Interval width", note, widths, ".3g")


def _thresholds(chances: quality.Chances, thresholds: Sequence[float]) -> pd.DataFrame:
    rows = {}
    for name, (is_member, probabilities) in chances.items():
        for threshold in thresholds:
            n_flagged = (is_flagged := probabilities >= threshold).sum()
            rows[name, f"{threshold:g}"] = {
                "rows flagged": n_flagged,
                "precision (%)": 100 * is_member[is_flagged].mean() if n_flagged else np.nan,
                "recall (%)": 100 * is_flagged[is_member].mean(),
                "false positive rate (%)": 100 * is_flagged[~is_member].mean(),
                "accuracy (%)": 100 * (is_flagged == is_member).mean(),
            }
            if n_flagged == 0:
                break
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["class", "threshold"])
