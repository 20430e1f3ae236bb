"""Sources whose columns have types: Parquet, and scikit-learn's bundled and OpenML sets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from distevo.data.limits import check_size
from distevo.data.spelling import listing, tidy
from distevo.errors import InputError
from distevo.reading.sheet import Kind, Sheet, name_columns

BUNDLED = ("iris", "wine", "breast_cancer", "digits", "diabetes")


def read_parquet(source: str, content: bytes) -> Sheet:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        check_size(source, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source}: not readable as Parquet ({error}). Save it again.") from None
    # pandas stores an unnamed index under a name of this form. Only one of dates says anything.
    index = [
        field.name
        for field in table.schema
        if field.name.startswith("__index_level_") and not pa.types.is_temporal(field.type)
    ]
    return _from_arrow(source, table.drop_columns(index))


def read_bundled(source: str, name: str) -> Sheet:
    from sklearn import datasets

    if name not in BUNDLED:
        raise InputError(f"{source}: no such bundled data set. Choose from {listing(BUNDLED)}.")
    bunch = getattr(datasets, f"load_{name}")()
    target, labels = "target", bunch.target
    if "target_names" in bunch:
        target, labels = "class", bunch.target_names.astype(str)[labels]
    table = pa.table([*bunch.data.T, labels], names=[*map(str, bunch.feature_names), target])
    return _from_arrow(source, table, [target])


def read_openml(source: str, number: str) -> Sheet:
    from sklearn import datasets

    if not number.isdecimal():
        raise InputError(f"{source}: give the data set's number on OpenML, as in openml:37.")
    try:
        bunch = datasets.fetch_openml(data_id=int(number), as_frame=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source}: could not fetch it from OpenML ({error}). Check the number and the "
            "network, or download the ARFF file and give its path."
        ) from None
    table = pa.Table.from_pandas(bunch.frame, preserve_index=False)
    return _from_arrow(source, table, bunch.target_names)


def _from_arrow(source: str, table: pa.Table, targets: Sequence[str] = ()) -> Sheet:
    cells = name_columns(source, table.column_names, table.columns)
    sheet = Sheet(source, {}, 1 + np.arange(table.num_rows), "row", targets=[*map(tidy, targets)])
    kinds: dict[str, Kind] = {}
    levels, unused = {}, set()
    for name, column in cells.items():
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            kinds[name] = "numeric"
            continue
        try:
            cells[name] = column.cast(pa.string())
        except pa.ArrowException:  # Lists, structures and raw bytes have no text.
            cells[name] = pa.chunked_array([pa.nulls(len(column), pa.string())])
            unused.add(name)
        if pa.types.is_dictionary(column.type):
            kinds[name] = "nominal"
            levels[name] = [tidy(level) for level in cells[name].drop_null().unique().to_pylist()]
    return replace(sheet, cells=cells, kinds=kinds, levels=levels, unused=unused)
