"""How the columns of a table become a network's inputs: imputation, indicators and scaling."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import kernel
from distevo.data.table import Table

NUMERIC = -1
"""The level of an input that reads a numeric column."""

_RANGES = {"product": (1.0, 2.0), "sigmoid": (0.1, 0.9)}


class Encoding(NamedTuple):
    """An entry for each input. Its raw value is the cell, or 1 or 0 as the cell is `level` or not,
    or `fill` for a missing cell. That is clipped to [low, high], the training range, and becomes
    `(raw - low) * scale + offset`, or the logarithm of this."""

    column: NDArray[np.int64]
    level: NDArray[np.int64]
    fill: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    scale: NDArray[np.float64]
    offset: NDArray[np.float64]
    log: NDArray[np.bool_]


def fit_encoding(
    table: Table,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    unit: Literal["product", "sigmoid"],
) -> Encoding:
    """Encode `columns` from what `rows` hold. One that does not vary there gives no input."""
    inputs: list[tuple[Any, ...]] = []
    for column in columns:
        cells = table.values[column, rows]
        cells = cells[~np.isnan(cells)]
        if len(cells) == 0 or (low := cells.min()) == (high := cells.max()):
            continue
        if table.levels[column] is None:
            inputs.append((column, NUMERIC, cells.sum() / len(cells), low, high))
        else:
            counts = np.bincount(cells.astype(np.intp))
            levels, mode = np.flatnonzero(counts), counts.argmax()
            if len(levels) == 2:  # one indicator says it all
                levels = levels[levels != mode]
            inputs += [(column, level, level == mode, 0, 1) for level in levels]
    source, level, fill, low, high = np.array(inputs, np.float64).reshape(-1, 5).T.copy()
    start, end = _RANGES[unit]
    return Encoding(
        source.astype(np.int64),
        level.astype(np.int64),
        fill,
        low,
        high,
        scale=(end - start) / (high - low),
        offset=np.full(len(inputs), start),
        log=np.full(len(inputs), unit == "product"),
    )


@kernel
def encode(
    encoding: Encoding, values: NDArray[np.float64], rows: NDArray[np.intp], tiles: NDArray[Any]
) -> None:
    """Write the inputs of `rows` into `tiles`, of shape (tiles, inputs, rows in a tile)."""
    width = tiles.shape[2]
    for index in range(len(encoding.column)):
        cells, level = values[encoding.column[index]], encoding.level[index]
        low, high = encoding.low[index], encoding.high[index]
        for tile in range(len(tiles)):
            for lane, row in enumerate(rows[tile * width : (tile + 1) * width]):
                if math.isnan(cells[row]):
                    raw = encoding.fill[index]
                else:
                    raw = cells[row] if level == NUMERIC else np.float64(cells[row] == level)
                scaled = (min(max(raw, low), high) - low) * encoding.scale[index]
                scaled += encoding.offset[index]
                tiles[tile, index, lane] = math.log(scaled) if encoding.log[index] else scaled
