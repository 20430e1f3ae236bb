"""What the three EvoNet estimators share: their settings, their search and their exports."""

import html
import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import distevo
from distevo.export import Format, to_sympy
from distevo.methods.catalogue import DEFAULT_METHOD
from distevo.reading import ReadOptions
from distevo.study.results import exported
from distevo.study.single import Fit, method_with
from distevo.training.dataset import Dataset

_SEEDS = 2**31
_DERIVED = ("model_", "_columns", "_explained")
"""These follow from the fit, and are made again when a pickle is loaded."""


# A dataclass has the constructor that scikit-learn asks for: it stores arguments and checks none.
@dataclass(eq=False, repr=False, kw_only=True)
class MethodSettings:
    """Every method's settings, by the job file's names. None is the method's default."""

    effort: float | None = None
    max_connections: int | None = None
    ensemble: bool = False
    monotone_constraints: dict[Any, int] | None = None
    interactions: bool | None = None
    loss: Any = None
    link: str | None = None
    power: float | None = None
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
    """Python's own numbers and lists for NumPy's, which a parameter grid may hold."""
    if isinstance(value, dict):
        return {plain(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [*map(plain, value)]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


@dataclass(eq=False, repr=False)
class EvoNet(MethodSettings, BaseEstimator):
    method: str = DEFAULT_METHOD
    _: KW_ONLY
    n_jobs: int | None = None
    random_state: Any = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in super().__getstate__().items() if key not in _DERIVED}
        return state | {"_distevo_version": distevo.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("_distevo_version", "0.1.0")) != distevo.__version__:
            warnings.warn(
                f"This {type(self).__name__} was pickled by distevo {version}, and this is "
                f"{distevo.__version__}, so it may not work. `save` writes a file that every later "
                "release opens.",
                stacklevel=2,
            )
        super().__setstate__(state)
        if "_fit" in state:
            self._adopt(self._fit.upgraded())

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit that fails leaves nothing of itself, or of the fit before it."""
        self._forget()
        try:
            yield
        except BaseException:
            self._forget()
            raise

    def _forget(self) -> None:
        for name in [
            name for name in vars(self) if name.endswith("_") or name in ("_fit", *_DERIVED)
        ]:
            delattr(self, name)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(_SEEDS))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(_SEEDS))
        return secrets.randbelow(_SEEDS) if self.random_state is None else plain(self.random_state)

    def _settings(self, dataset: Dataset) -> dict[str, Any]:
        """The method's, as a job file would give them."""
        settings = {each.name: plain(getattr(self, each.name)) for each in fields(MethodSettings)}
        # Every method but one is a single network, and has no such setting.
        return settings | {"ensemble": settings["ensemble"] or None}

    def _search(self, dataset: Dataset, options: ReadOptions) -> Self:
        """`options` are how the commands should read a file for the saved model."""
        method = method_with(self.method, self._settings(dataset))
        seed, n_threads = self._seed(), effective_n_jobs(plain(self.n_jobs) or 1)
        return self._adopt(Fit.of(dataset, options, method, seed, n_threads))

    def _adopt(self, fit: Fit) -> Self:
        self._fit, self.model_, self.front_ = fit, fit.model(), fit.front()
        summary, self.seed_ = fit.tables.runs, fit.job["seed"]
        self.member_, self.n_connections_ = summary.model, summary.connections
        self.loss_, self.train_loss_ = summary.loss, summary.train_loss
        if self.model_.target is not None:
            self.link_ = "log" if self.model_.target.ratio else "identity"
        return self

    def _fitted(self) -> Fit:
        # scikit-learn's own test is slow beside one prediction.
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self._fit

    def select(self, member: int) -> Self:
        """Make the row `member` of `front_` the model that predicts, exports and is saved."""
        return self._adopt(self._fitted().choosing(member))

    def formula(self, digits: int | None = None) -> str:
        """The model for people to read, by default with the fewest digits that keep it right."""
        return Text(self.export("text", digits=digits))

    def export(self, format: Format = "text", **options: Any) -> str | bytes:
        """What `distevo export` writes. The `options` are its flags, such as `digits`."""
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
