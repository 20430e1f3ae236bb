"""Evolve small, readable neural networks on a laptop or an MPI cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distevo.errors import InputError

if TYPE_CHECKING:
    from distevo.estimators.forecaster import EvoNetForecaster
    from distevo.estimators.selector import SubsetSelector
    from distevo.estimators.tabular import EvoNetClassifier, EvoNetRegressor
    from distevo.report.document import Report
    from distevo.study.api import run
    from distevo.study.results import Study, load

__version__ = "0.2.0"
__all__ = [
    "EvoNetClassifier",
    "EvoNetForecaster",
    "EvoNetRegressor",
    "InputError",
    "Report",
    "Study",
    "SubsetSelector",
    "load",
    "run",
]

# Loaded on first use, so that the command line answers at once.
_HOMES = {
    "EvoNetClassifier": "estimators.tabular",
    "EvoNetForecaster": "estimators.forecaster",
    "EvoNetRegressor": "estimators.tabular",
    "Report": "report.document",
    "Study": "study.results",
    "SubsetSelector": "estimators.selector",
    "load": "study.results",
    "run": "study.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
