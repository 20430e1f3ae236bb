"""`distevo fit`."""

import logging
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distevo.cli.arguments import Output, Workers
from distevo.cli.reading import DataSource, reads_data
from distevo.cli.run import carry_out
from distevo.errors import InputError
from distevo.runtime.process import stop_on_signals

if TYPE_CHECKING:
    from distevo.reading import ReadOptions
    from distevo.runtime.launch import OpenPool
    from distevo.study.results import Study
    from distevo.training.dataset import Dataset

_log = logging.getLogger(__name__)

_SCORES = {
    "test_accuracy": "accuracy {:.1%}",
    "test_balanced_accuracy": "balanced accuracy {:.1%}",
    "test_auc": "AUC {:.3f}",
    "test_rmse": "RMSE {:.4g}",
    "test_mae": "MAE {:.4g}",
    "test_r2": "R2 {:.3f}",
    "test_mase": "MASE {:.3f}",
    "seasonal_naive_mase": "MASE of seasonal naive {:.3f}",
    "persistence_rmse": "RMSE of persistence {:.4g}",
    "autoregression_rmse": "RMSE of linear autoregression {:.4g}",
}


@reads_data
def fit(
    data: DataSource,
    output: Output,
    options: "ReadOptions",
    method: Annotated[str | None, typer.Option(help="A method's name, as in a job file.")] = None,
    effort: Annotated[float | None, typer.Option(help="For auto: scales its work.")] = None,
    max_connections: Annotated[int | None, typer.Option(help="For auto: a limit on size.")] = None,
    ensemble: Annotated[bool, typer.Option("--ensemble", help="For auto: its teacher.")] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the split and the search.")] = 0,
    test_size: Annotated[
        float, typer.Option(help="The share or number of rows to hold out; 0 for none.")
    ] = 0.25,
    test: Annotated[Path | None, typer.Option(help="A file of rows to hold out instead.")] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Hold out each of so many folds in turn instead.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Fit one model: score it on held-out rows, refit it on all rows, and print its formula."""
    stop = stop_on_signals()

    from distevo.methods.catalogue import DEFAULT_METHOD
    from distevo.runtime.launch import launch
    from distevo.study.job import NOT_FILES
    from distevo.study.results import Study
    from distevo.study.single import method_with, refitting_design
    from distevo.study.validation import blaming
    from distevo.training.splits import Splitting

    def master(open_pool: "OpenPool") -> int:
        given = {"effort": effort, "max_connections": max_connections, "ensemble": ensemble or None}
        chosen = method_with(method or DEFAULT_METHOD, given | dict(map(_setting, settings or ())))
        with blaming("--test-size"):
            held_out = Splitting(test_size=int(test_size) if test_size % 1 == 0 else test_size)
        held_out = Splitting(split="kfold", folds=folds) if folds else held_out
        path = data if data.startswith(NOT_FILES) else Path(data)
        design = refitting_design(path, test, options, chosen, seed, held_out)
        _log.info("%s", _task(next(iter(design.cells.values())).dataset))
        if not (code := carry_out(design, output, open_pool, stop)):
            print(*_findings(Study(output)), sep="\n", end="")
        return code

    raise typer.Exit(launch(master, workers, stop) or 0)


def _setting(text: str) -> tuple[str, Any]:
    """The value is as in a job file, but a word needs no quotes."""
    key, is_pair, value = (part.strip() for part in text.partition("="))
    if not is_pair:
        raise InputError(f"--set {text}: give a key and a value, as in neu=3.")
    if value in ("True", "False"):
        return key, value == "True"
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError as error:
        if value.startswith(("{", "[")):
            raise InputError(
                f"--set {text}: write the value as in a job file, such as "
                """'{age = 1, "loan size" = -1}' or '[1, 2]'."""
            ) from error
        return key, value


def _task(dataset: "Dataset") -> str:
    if dataset.is_ordered:
        return f"Task: forecasting {dataset.target!r}."
    if dataset.classes:
        chosen = f"classification, as {dataset.target!r} has {len(dataset.classes)} classes"
        return f"Task: {chosen}; --task regression overrides that."
    chosen = f"regression, as {dataset.target!r} is read as a quantity"
    return f"Task: {chosen}; --task classification overrides that."


def _findings(study: "Study") -> Iterator[str]:
    from distevo.data.spelling import listing

    runs = study.runs
    for number, run in runs[runs["chosen"] & (runs["dataset"] != study.job["refit"])].iterrows():
        scores = run.dropna()
        shown = [form.format(scores[name]) for name, form in _SCORES.items() if name in scores]
        n_series = study.data_of(number).get("members")
        held = (
            f"the end of {n_series:,} series"
            if n_series
            else f"{len(study.predictions(number)):,} rows"
        )
        yield f"Held out, {held}: {', '.join(shown)}." if shown else "No value could be held out."
        if classes := study.data_of(number)["classes"]:
            tested = set(study.predictions(number)["label"])
            if absent := [name for name in classes if name not in tested]:
                yield f"These scores say nothing of {listing(absent)}, as no such row was held out."
    run, data = runs.loc[study.pick()], study.data_of()
    n_features = len(data["columns"]) - ("exposure" in data["reading"])
    rows, features = f"all {data['rows']:,} rows", f"of {n_features} features"
    if data["series"]:  # Its rows and columns are windows and lags, and not those of the file.
        rows = f"all {data['members']:,} series" if data.get("members") else "the whole series"
        features = "inputs"
    yield (
        f"Refitted on {rows}: {run['connections']} connections, "
        f"{run['inputs_used']} {features}; the loss is {run['loss']}.\n"
    )
    yield str(study.export("text"))
