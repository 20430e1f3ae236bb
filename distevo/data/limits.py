"""Limits on the size of a data set: far above real use, and checked before memory is taken."""

from distevo.errors import InputError

MAX_CELLS = 500_000_000
"""Rows times encoded columns: 4 GB in float64."""
MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_FILE_BYTES = 4 * 2**30
"""After decompression."""


def check_size(name: str, rows: int, encoded_columns: int) -> None:
    """Refuse a table that is too large. A nominal column counts once for each of its categories."""
    if encoded_columns > MAX_COLUMNS or rows * encoded_columns > MAX_CELLS:
        raise InputError(
            f"{name}: {rows:,} rows x {encoded_columns:,} encoded columns is over the limit of "
            f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns. Use a sample of the rows, or fewer "
            "columns: each category counts as one, and `drop` leaves a column out."
        )


def check_classes(name: str, target: str, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(
            f"{name}: the target {target!r} has {classes:,} classes, over the limit of "
            f"{MAX_CLASSES:,}. Merge rare classes, or name another column with `target`."
        )


def check_bytes(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name}: its content is over the limit of {MAX_FILE_BYTES:,} bytes. "
            "Use a sample of the rows, or save it as Parquet."
        )
