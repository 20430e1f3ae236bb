"""The networks of a run's record, and those of single series, which it holds as JSON."""

import json
from collections.abc import Mapping

import numpy as np

from distevo.arrays import flatten, unflatten
from distevo.data.target import NO_ANCHOR
from distevo.errors import InputError
from distevo.forecasting.outlook import all_columns
from distevo.forecasting.panel import Panel
from distevo.forecasting.series import Series
from distevo.network.model import Model
from distevo.records.networks import model_of, only_member
from distevo.records.schema import TABLES
from distevo.records.tables import Formulas, Record


def picked_model(record: Record, series: Series) -> Model:
    return model_of(record, record.runs.model, *all_columns(series), ()).pruned()


def packed(own: Mapping[int, Record]) -> Formulas:
    def text(record: Record) -> bytes:
        arrays = flatten(only_member(record, record.runs.model))
        stored = (name for name in arrays if not name.startswith("runs/"))
        return json.dumps({name: np.ravel(arrays[name]).tolist() for name in stored}).encode()

    texts = np.array([*map(text, own.values())], "S")
    return Formulas(np.array(list(own), np.int32), texts)


def _unpacked(text: str | bytes, series: Series) -> Record:
    try:
        columns = ((name, *name.split("/"), cells) for name, cells in json.loads(text).items())
        arrays = {name: np.array(cells, TABLES[t][c]) for name, t, c, cells in columns}
        record = unflatten(Record, arrays | {"runs/model": 0})
        # Compiled code checks no index, so these are checked here.
        assert record.inputs is not None
        read = np.r_[record.inputs.column, record.inputs.anchor]
        is_within = ((read >= NO_ANCHOR) & (read < len(series.lags))).all()
        if len({*map(np.shape, record.inputs)}) > 1 or not is_within:
            raise ValueError("its inputs do not fit the series")
        picked_model(record, series)
    except (ValueError, TypeError, LookupError, AssertionError, AttributeError) as error:
        raise InputError(f"a series' own formula is damaged: {error!r:.200}.") from error
    return record


def own_records(formulas: Formulas, panel: Panel) -> dict[bytes, Record]:
    """By the name of the series."""
    return {
        panel.members.name[number]: _unpacked(text, panel.series)
        for number, text in zip(*formulas, strict=True)
    }
