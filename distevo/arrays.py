"""Typed states and records as flat arrays, the one form that is sent, checkpointed and stored."""

from collections.abc import Mapping
from functools import cache
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, Any]
"""Arrays and numbers by their path, such as `archive/train_loss`."""

Checkpoint = dict[str, Arrays]
"""How far a run has come. It holds the latest `milestone` with the `timings` up to that, and for
each task since then its `state STAGE` or its `result STAGE`."""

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


class _Field(NamedTuple):
    name: str
    path: str
    default: Any
    tree: Any
    """The type of the tree or, for a list, of the trees that it holds. It is None for a leaf."""
    is_list: bool
    is_optional: bool
    is_scalar: bool


@cache
def _fields(kind: Any, prefix: str) -> tuple[_Field, ...]:
    """This is worked out once, as a master converts thousands of records a second."""
    fields = []
    for name, hint in get_type_hints(kind).items():
        is_optional = NoneType in get_args(hint)
        hint = get_args(hint)[0] if is_optional else hint
        is_list = get_origin(hint) is list
        tree = get_args(hint)[0] if is_list else hint if hasattr(hint, "_fields") else None
        default = kind._field_defaults.get(name)
        fields.append(
            _Field(name, prefix + name, default, tree, is_list, is_optional, hint in _SCALARS)
        )
    return tuple(fields)


def flatten(tree: tuple[Any, ...], prefix: str = "") -> Arrays:
    """Tables and columns that were left at their empty default are left out."""
    arrays: Arrays = {}
    for field, value in zip(_fields(type(tree), prefix), tree, strict=True):
        if value is None or (value is field.default and not field.is_scalar):
            continue
        if field.tree is None:
            arrays[field.path] = value
        elif field.is_list:
            for index, item in enumerate(value):
                arrays |= flatten(item, f"{field.path}/{index}/")
        else:
            arrays |= flatten(value, f"{field.path}/")
    return arrays


def unflatten(kind: type[Tree], arrays: Mapping[str, Any], prefix: str = "") -> Tree:
    """The inverse of `flatten`. Arrays that `kind` has no field for are passed over."""
    fields: dict[str, Any] = {}
    for name, path, _, tree, is_list, is_optional, is_scalar in _fields(kind, prefix):
        if tree is None:
            if path in arrays:
                value = arrays[path]
                fields[name] = (
                    _scalar(value) if is_scalar and type(value) not in _SCALARS else value
                )
        elif is_list:
            items: list[Any] = []
            while _holds(tree, arrays, item := f"{path}/{len(items)}/"):
                items.append(unflatten(tree, arrays, item))
            fields[name] = items
        elif is_optional and not _holds(tree, arrays, f"{path}/"):
            fields[name] = None
        else:
            fields[name] = unflatten(tree, arrays, f"{path}/")
    return kind(**fields)


def _scalar(value: Any) -> Any:
    """A file gives a number back as an array, and text as bytes."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return value.decode() if isinstance(value, bytes) else value


def _holds(kind: type, arrays: Mapping[str, Any], prefix: str) -> bool:
    """Whether there is any value of a tree of this kind under `prefix`."""
    for field in _fields(kind, prefix):
        if field.tree is None:
            if field.path in arrays and np.size(arrays[field.path]):
                return True
        elif _holds(field.tree, arrays, f"{field.path}/{'0/' if field.is_list else ''}"):
            return True
    return False


def columns_of(table: str, arrays: Mapping[str, Any]) -> Arrays:
    prefix = f"{table}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def named(table: str, columns: Mapping[str, Any]) -> Arrays:
    return {f"{table}/{name}": values for name, values in columns.items()}
