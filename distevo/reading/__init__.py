"""Files to tables.

`sources` turns every format into a `Sheet` of uninterpreted cells, `schema` decides what each
column is, and `dataset` and `features` code the cells for training and for prediction.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distevo.reading.options import ReadOptions

if TYPE_CHECKING:
    from distevo.reading.dataset import read_dataset
    from distevo.reading.features import read_features

__all__ = ["ReadOptions", "read_dataset", "read_features"]

_LAZY = {"read_dataset": "dataset", "read_features": "features"}


def __getattr__(name: str) -> Any:
    # Checking a job file needs only the options, and should not wait for Arrow to load.
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
