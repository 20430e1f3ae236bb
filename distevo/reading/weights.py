"""The columns that say how much each row counts, and how much it was exposed."""

import logging

import numpy as np
from numpy.typing import NDArray

from distevo.data.table import Values
from distevo.errors import InputError
from distevo.reading.column import Column

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]


def non_negative(column: Column, role: str, rows: Mask | bool = True) -> Values:
    """The weights or exposures of a column, which each of `rows` must have."""
    if (words := column.text_rows).any():
        raise column.error(words, f"is not a number, as the {role} of a row must be. Correct it.")
    values = column.numbers()
    if (absent := np.isnan(values) & rows).any():
        raise column.error(
            absent, f"leaves the row's {role} missing. Fill it in, or delete the row."
        )
    if (negative := (values < 0) & rows).any():
        raise column.error(negative, f"is a negative {role}. Correct it, or delete the row.")
    return values


def weighted_rows(weight: Column) -> Mask:
    """The rows whose weight is not zero. The others are reported."""
    return _without(weight, weight.values == 0, "weight")


def exposed_rows(exposure: Column, targets: Values) -> Mask:
    """The rows that have a target and an exposure above zero."""
    labelled = ~np.isnan(targets)
    zero = (non_negative(exposure, "exposure", labelled) == 0) & labelled
    if (impossible := zero & (targets != 0)).any():
        raise exposure.error(
            impossible, "is no exposure, yet the row's target is not 0. Correct one of the two."
        )
    return _without(exposure, zero, "exposure", labelled)


def _without(column: Column, zero: Mask, role: str, rows: Mask | bool = True) -> Mask:
    if not (kept := ~zero & rows).any():
        raise InputError(f"{column.place}: every row's {role} is 0. Name another with `{role}`.")
    if zero.any():
        log.info(
            "%s: left out %d of %d rows, whose %s is 0.", column.place, zero.sum(), len(zero), role
        )
    return kept
