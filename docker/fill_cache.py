"""Compile every method's kernels into Numba's cache, with each choice of unit, filter and so on."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from distevo.methods.base import Method
from distevo.methods.catalogue import METHODS
from distevo.runtime.warmup import warm_up


def minimal_methods() -> Iterator[Method]:
    for name, method in METHODS.items():
        default = method(name=name)
        yield default.minimal()
        for setting, field in method.model_fields.items():
            if get_origin(field.annotation) is Literal:
                for choice in get_args(field.annotation):
                    yield default.changed(**{setting: choice}).minimal()


if __name__ == "__main__":
    warm_up(list(minimal_methods()))
