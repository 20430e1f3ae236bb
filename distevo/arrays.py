"""Typed states and records as flat arrays, the one form that is sent, checkpointed and stored."""

from collections.abc import Mapping
from functools import cache
from itertools import count, takewhile
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, Any]
"""Arrays and numbers by their path, such as `archive/train_loss`."""

Tree = TypeVar("Tree", bound=tuple[Any, ...])
"""A named tuple of arrays, numbers, text, None, other trees and lists of trees."""

# The columns of stored tables name the type that they have in a results file.
Flags = Annotated[NDArray[np.bool_], "bool"]
Int8s = Annotated[NDArray[Any], "int8"]
Int32s = Annotated[NDArray[Any], "int32"]
Int64s = Annotated[NDArray[Any], "int64"]
Reals = Annotated[NDArray[Any], "float64"]
Texts = Annotated[NDArray[Any], "S"]

_SCALARS = (bool, int, float, str)


def flatten(tree: tuple[Any, ...], prefix: str = "") -> Arrays:
    """Tables and columns that were left at their empty default are left out."""
    arrays: Arrays = {}
    defaults = tree._field_defaults  # type: ignore[attr-defined]
    for name, value in zip(tree._fields, tree, strict=True):  # type: ignore[attr-defined]
        if value is None or (value is defaults.get(name) and not isinstance(value, _SCALARS)):
            continue
        if isinstance(value, tuple):
            arrays |= flatten(value, f"{prefix}{name}/")
        elif isinstance(value, list):
            for index, item in enumerate(value):
                arrays |= flatten(item, f"{prefix}{name}/{index}/")
        else:
            arrays[prefix + name] = value
    return arrays


def unflatten(kind: type[Tree], arrays: Mapping[str, Any], prefix: str = "") -> Tree:
    """The inverse of `flatten`. Arrays that `kind` has no field for are passed over."""
    fields: dict[str, Any] = {}
    for name, (hint, is_optional) in _hints(kind).items():
        path = prefix + name
        if get_origin(hint) is list:
            paths = (f"{path}/{index}/" for index in count())
            present = takewhile(lambda each: _holds(arrays, each), paths)
            fields[name] = [unflatten(get_args(hint)[0], arrays, each) for each in present]
        elif hasattr(hint, "_fields"):
            is_absent = is_optional and not _holds(arrays, f"{path}/")
            fields[name] = None if is_absent else unflatten(hint, arrays, f"{path}/")
        elif path in arrays:
            fields[name] = _scalar(arrays[path]) if hint in _SCALARS else arrays[path]
    return kind(**fields)


def _scalar(value: Any) -> Any:
    """A file gives a number back as an array, and text as bytes."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return value.decode() if isinstance(value, bytes) else value


def _holds(arrays: Mapping[str, Any], prefix: str) -> bool:
    return any(path.startswith(prefix) and np.size(arrays[path]) for path in arrays)


@cache
def _hints(kind: type) -> dict[str, tuple[Any, bool]]:
    """Each field's type, and whether it may be None."""
    return {
        name: (get_args(hint)[0], True) if NoneType in get_args(hint) else (hint, False)
        for name, hint in get_type_hints(kind).items()
    }


def columns_of(table: str, arrays: Mapping[str, Any]) -> Arrays:
    prefix = f"{table}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def named(table: str, columns: Mapping[str, Any]) -> Arrays:
    return {f"{table}/{name}": values for name, values in columns.items()}
