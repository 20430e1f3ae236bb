"""The tables of a run's record. A results file has the same ones; docs/results.md explains them."""

from collections.abc import Sequence
from math import nan
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.arrays import Int8s, Int32s, Int64s, Reals, Texts
from distevo.data.encoding import Encoding
from distevo.data.target import TargetScale

ABSENT = -1
"""In a whole-number column of `runs`: it does not apply to this run."""

Int32 = Annotated[int, "int32"]

_NO_ROWS: Any = np.zeros(0, np.int32)


class Identity(NamedTuple):
    """The columns of `runs` that say which run it is."""

    dataset: str
    method: str
    config: str
    repeat: Int32
    fold: Int32
    variant: Int32
    split_seed: int


class Summary(NamedTuple):
    """The other columns of `runs`, most of which describe the network that the run picked."""

    train_loss: float = nan
    validation_loss: float = nan
    test_accuracy: float = nan
    test_balanced_accuracy: float = nan
    test_log_loss: float = nan
    test_auc: float = nan
    test_rmse: float = nan
    test_mae: float = nan
    test_r2: float = nan
    persistence_rmse: float = nan
    seasonal_naive_rmse: float = nan
    autoregression_rmse: float = nan
    coverage: float = nan
    test_mase: float = nan
    seasonal_naive_mase: float = nan
    connections: Int32 = ABSENT
    hidden: Int32 = ABSENT
    inputs_used: Int32 = ABSENT
    features: Int32 = ABSENT
    complexity: float = nan
    generations: Int32 = ABSENT
    evaluations: int = ABSENT
    cpu_seconds: float = nan
    model: Int32 = ABSENT
    loss: str = ""


class Front(NamedTuple):
    train_loss: Reals = _NO_ROWS
    validation_loss: Reals = _NO_ROWS
    test_loss: Reals = _NO_ROWS
    complexity: Reals = _NO_ROWS
    connections: Int32s = _NO_ROWS
    hidden: Int32s = _NO_ROWS
    inputs_used: Int32s = _NO_ROWS
    links: Int32s = _NO_ROWS
    tolerance: Reals = _NO_ROWS


class Units(NamedTuple):
    kind: Int8s = _NO_ROWS
    limit: Reals = _NO_ROWS
    peak: Reals = _NO_ROWS


class Links(NamedTuple):
    source: Int32s = _NO_ROWS
    target: Int32s = _NO_ROWS
    weight: Reals = _NO_ROWS


class Classes(NamedTuple):
    label: Int32s = _NO_ROWS


class Selected(NamedTuple):
    column: Int32s = _NO_ROWS


class History(NamedTuple):
    stage: Texts
    generation: Int32s
    evaluations: Int64s
    best_loss: Reals
    best_complexity: Reals
    mean_connections: Reals
    mean_fitness: Reals
    alpha1: Reals
    alpha2: Reals

    @classmethod
    def of(cls, stage: str, generation: NDArray[Any], **columns: NDArray[Any]) -> "History":
        """A column that is not given is NaN."""
        unused = dict.fromkeys(cls._fields[2:], np.full(len(generation), nan))
        given = {name: column.copy() for name, column in columns.items()}
        return cls(np.full(len(generation), stage.encode()), generation, **unused | given)

    @classmethod
    def joined(cls, histories: Sequence["History"]) -> "History":
        return cls._make(map(np.concatenate, zip(*histories, strict=True)))


class Validation(NamedTuple):
    row: Int32s = _NO_ROWS


class Tested(NamedTuple):
    row: Int32s = _NO_ROWS
    label: Reals = _NO_ROWS
    predicted: Reals = _NO_ROWS


class Probabilities(NamedTuple):
    value: Reals = _NO_ROWS


class SyntheticRows(NamedTuple):
    """Made-up rows that are distributed like the training rows, column after column."""

    column: Int32s = _NO_ROWS
    value: Reals = _NO_ROWS


class InputMeans(NamedTuple):
    input: Int32s = _NO_ROWS
    value: Reals = _NO_ROWS


class Noise(NamedTuple):
    """The logarithm of a regression's scale of error is a sum of `weight` times an input that is
    clipped to [low, high]. The input `ABSENT` is the prediction, to the errors' `power`."""

    input: Int32s = _NO_ROWS
    low: Reals = _NO_ROWS
    high: Reals = _NO_ROWS
    weight: Reals = _NO_ROWS


class ErrorQuantiles(NamedTuple):
    """For some predictions, and for each of those the levels: an interval's ends, as errors in
    units of the `Noise`."""

    prediction: Reals = _NO_ROWS
    lower: Reals = _NO_ROWS
    upper: Reals = _NO_ROWS
    power: Reals = _NO_ROWS
    """Targets and predictions are raised to it first. 0 stands for the logarithm."""
    model: Int32s = _NO_ROWS
    """The member of the front whose errors they are."""


class BaselineScores(NamedTuple):
    model: Texts = _NO_ROWS
    score: Texts = _NO_ROWS
    """The name of a column of `runs`."""
    value: Reals = _NO_ROWS


class Coverage(NamedTuple):
    """For each level of prediction interval and each fifth of the test rows by prediction."""

    share: Reals = _NO_ROWS
    width: Reals = _NO_ROWS


class Reliance(NamedTuple):
    """For each column, fold by fold: the share by which shuffling it raises the held-out loss."""

    column: Int32s = _NO_ROWS
    rise: Reals = _NO_ROWS


class Intervals(NamedTuple):
    level: Reals = _NO_ROWS
    width: Reals = _NO_ROWS
    step: Int32s = _NO_ROWS


class ForecastBounds(NamedTuple):
    """Where forecasts may go. A network that is fed its own output can otherwise run away."""

    drift: float
    """The mean change in a step, or 0 if levels are learnt. For ratios, this is a logarithm."""
    swing: float
    """The range of the training values around that trend, in the same units."""
    low: float
    high: float
    """The extremes of the training values."""


class Horizons(NamedTuple):
    step: Int32s
    rmse: Reals
    persistence_rmse: Reals
    seasonal_naive_rmse: Reals
    autoregression_rmse: Reals
    coverage: Reals


class Members(NamedTuple):
    """The series that `auto` forecasts, in the order of their names."""

    length: Int32s = _NO_ROWS
    """How many of its steps `Past` holds."""
    name: Texts = np.zeros(0, "S1")
    place: Int32s = _NO_ROWS
    """Its place in the order of the file."""
    start: Int64s = _NO_ROWS
    shift: Reals = _NO_ROWS
    """Its first step on the calendar, and how many units its times lie off that."""
    mase: Reals = _NO_ROWS
    seasonal_naive_mase: Reals = _NO_ROWS
    coverage: Reals = _NO_ROWS


class Past(NamedTuple):
    value: Reals = _NO_ROWS
    """For each variable in turn, the last steps of each series in turn."""


class Formulas(NamedTuple):
    """The series that have a network of their own."""

    series: Int32s = _NO_ROWS
    record: Texts = np.zeros(0, "S1")
    """The tables of that one network, as JSON."""


class Timings(NamedTuple):
    stage: Texts
    worker: Texts
    start_seconds: Reals
    wall_seconds: Reals
    cpu_seconds: Reals


class Record(NamedTuple):
    """A run's result. The runtime adds its `Identity`, its timings and its CPU time."""

    runs: Summary = Summary()
    archive: Front = Front()
    units: Units = Units()
    links: Links = Links()
    inputs: Encoding | None = None
    classes: Classes = Classes()
    target: TargetScale | None = None
    selected: Selected = Selected()
    history: History | None = None
    validation: Validation = Validation()
    test: Tested = Tested()
    probabilities: Probabilities = Probabilities()
    background: SyntheticRows = SyntheticRows()
    means: InputMeans = InputMeans()
    noise: Noise = Noise()
    errors: ErrorQuantiles = ErrorQuantiles()
    baselines: BaselineScores = BaselineScores()
    coverage: Coverage = Coverage()
    reliance: Reliance = Reliance()
    intervals: Intervals = Intervals()
    corridor: ForecastBounds | None = None
    horizons: Horizons | None = None
    series: Members = Members()
    past: Past = Past()
    formulas: Formulas = Formulas()
    timings: Timings | None = None

    def with_final_history(self, evaluations: int, generations: int) -> "Record":
        """With a history of one row: the best of its front."""
        history = History.of(
            "main",
            np.array([generations]),
            evaluations=np.array([evaluations]),
            best_loss=self.archive.train_loss[-1:],
            best_complexity=self.archive.complexity[-1:],
        )
        return self.with_history(history, generations)

    def with_history(self, history: History, generations: int) -> "Record":
        totals = self.runs._replace(
            generations=generations, evaluations=int(history.evaluations[-1])
        )
        return self._replace(runs=totals, history=history)

    def picking(self, member: int) -> "Record":
        """With this member of the front as the run's model."""
        shared = (name for name in Front._fields if name in Summary._fields)
        columns = {name: getattr(self.archive, name)[member].item() for name in shared}
        return self._replace(runs=self.runs._replace(model=member, **columns))
