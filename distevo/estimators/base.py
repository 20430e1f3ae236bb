"""What the three EvoNet estimators share: their settings, their search and their exports."""

import html
import secrets
from dataclasses import KW_ONLY, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from distevo.export import Format, to_sympy
from distevo.methods.catalogue import DEFAULT_METHOD
from distevo.reading import ReadOptions
from distevo.study.results import exported
from distevo.study.single import Fit, method_with
from distevo.training.dataset import Dataset

_SEEDS = 2**31


# A dataclass has the constructor that scikit-learn asks for: it stores arguments and checks none.
@dataclass(eq=False, repr=False, kw_only=True)
class MethodSettings:
    """Every method's settings, by the job file's names. None is the method's default."""

    effort: float | None = None
    max_connections: int | None = None
    ensemble: bool = False
    loss: Any = None
    quantile: float | None = None
    huber: float | None = None
    validation: float | None = None
    unit: str | None = None
    neu: int | None = None
    gen: int | None = None
    population: int | None = None
    alpha1: float | None = None
    alpha2: float | None = None
    stall: int | None = None
    steps: str | None = None
    acceptance: str | None = None
    refine: int | None = None
    filter: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    complexity: str | None = None
    gamma: float | None = None
    p_mut: float | None = None
    p_w: float | None = None
    p_u: float | None = None
    p_cross: float | None = None
    islands: int | None = None
    rounds: int | None = None
    vary: dict[str, list[Any]] | None = None


class Text(str):
    """Text that a prompt or a notebook shows as it would be printed."""

    __repr__ = str.__str__


def plain(value: Any) -> Any:
    """Python's own numbers for NumPy's, which a parameter grid may hold."""
    return value.item() if isinstance(value, np.generic) else value


@dataclass(eq=False, repr=False)
class EvoNet(MethodSettings, BaseEstimator):
    method: str = DEFAULT_METHOD
    _: KW_ONLY
    n_jobs: int | None = None
    random_state: Any = None

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(_SEEDS))
        return secrets.randbelow(_SEEDS) if self.random_state is None else plain(self.random_state)

    def _search(self, dataset: Dataset, options: ReadOptions) -> Self:
        """`options` are how the commands should read a file for the saved model."""
        settings = {each.name: plain(getattr(self, each.name)) for each in fields(MethodSettings)}
        # Every method but one is a single network, and has no such setting.
        method = method_with(self.method, settings | {"ensemble": settings["ensemble"] or None})
        seed, n_threads = self._seed(), effective_n_jobs(self.n_jobs or 1)
        return self._adopt(Fit.of(dataset, options, method, seed, n_threads))

    def _adopt(self, fit: Fit) -> Self:
        self._fit, self.model_, self.front_ = fit, fit.model(), fit.front()
        self.member_, self.seed_ = fit.record["runs/model"], fit.job["seed"]
        self.n_connections_ = self.model_.n_connections
        self.train_loss_ = fit.record["runs/train_loss"]
        return self

    def _fitted(self) -> Fit:
        if not hasattr(self, "model_"):  # scikit-learn's own test is slow beside one prediction
            check_is_fitted(self, "model_")
        return self._fit

    def select(self, member: int) -> Self:
        """Make the row `member` of `front_` the model that predicts, exports and is saved."""
        return self._adopt(self._fitted().choosing(member))

    def formula(self, digits: int | None = None) -> str:
        """The model for people to read, by default with the fewest digits that keep it right."""
        return Text(self.export("text", digits=digits))

    def export(self, format: Format = "text", **options: Any) -> str | bytes:
        """What `distevo export` writes. The `options` are `digits` and `prefix`."""
        data = self._fitted().data
        return exported(self.model_, data, format, **options)

    def sympy(self, *, guards: bool = True) -> Any:
        """A SymPy expression, or a dict with one for each class's probability."""
        self._fitted()
        return to_sympy(self.model_, guards=guards)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a results file, for the commands and `distevo.load`."""
        self._fitted().save(Path(path))

    def _repr_html_inner(self) -> str:
        return super()._repr_html_inner() + self._formula_html()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] += self._formula_html()
        return bundle

    def _formula_html(self) -> str:
        return f"<pre>{html.escape(self.formula())}</pre>" if hasattr(self, "model_") else ""
