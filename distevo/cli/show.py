"""`distevo show` and `distevo status`."""

import logging
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distevo.cli.arguments import Results, Verbatim
from distevo.cli.tables import write_csv, write_table

if TYPE_CHECKING:
    from distevo.study.results import Study

_log = logging.getLogger(__name__)

_WORST_SERIES = 5


def show(
    results: Results,
    csv: Annotated[bool, typer.Option("--csv", help="CSV, with a row for each run.")] = False,
    run: Annotated[int | None, typer.Option(help="List this run's front instead.")] = None,
    series: Annotated[
        bool, typer.Option("--series", help="CSV, with a row for each series.")
    ] = False,
    verbatim: Verbatim = False,
) -> None:
    """Summarise a study: accuracy, size and cost for each data set and method."""
    from distevo.study.results import Study

    study = Study(results)
    if not study.is_complete:
        _log.warning("Partial: %d of %d runs are saved.", len(study.runs), study.job["runs"])
    if series:
        run = _scored_run(study, study.runs["dataset"][study.pick()]) if run is None else run
        write_csv(study.series_scores(run).reset_index(allow_duplicates=True), verbatim)
    elif run is not None:
        front = study.front(run).reset_index()
        if csv:
            write_csv(front, verbatim)
        else:
            write_table(front, dict.fromkeys(front.columns, "{:.5g}".format))
    elif csv:
        write_csv(study.runs.assign(run=study.runs.index), verbatim)
    else:
        _summarise(study)


def _summarise(study: "Study") -> None:
    percent, tenths, digits = (lambda p: f"{100 * p:.1f}"), "{:.1f}".format, "{:.4g}".format
    columns: dict[str, tuple[str, Any]] = {
        "dataset": ("dataset", str),
        "method": ("method", str),
        "splits": ("splits", "{:,}".format),
        "test_accuracy": ("test %", percent),
        "test_accuracy_sd": ("SD", percent),
        "test_rmse": ("test RMSE", digits),
        "test_rmse_sd": ("SD ", digits),
        "persistence_rmse": ("persistence", digits),
        "seasonal_naive_rmse": ("seasonal naive", digits),
        "autoregression_rmse": ("linear AR", digits),
        "test_mase": ("MASE", digits),
        "seasonal_naive_mase": ("naive MASE", digits),
        "coverage": ("90% cover", percent),
        "train_loss": ("train loss", digits),
        "connections": ("connections", tenths),
        "inputs_used": ("inputs", tenths),
        "evaluations": ("evaluations", "{:,.0f}".format),
        "cpu_seconds": ("CPU s", "{:.2f}".format),
    }
    summary = study.summary().reset_index()
    columns = {name: column for name, column in columns.items() if name in summary}
    titles = {name: title for name, (title, _) in columns.items()}
    write_table(summary.rename(columns=titles), dict(columns.values()))
    if not study.runs["chosen"].all():
        print(
            "\nOn each split, a method's variant is chosen without test data."
            "\nEvaluations and CPU are for all its variants together."
        )
    for name, data in study.job["data"].items():
        is_repeat = name == study.job.get("refit") and len(study.job["data"]) > 1
        if data.get("members") and not is_repeat and (study.runs["dataset"] == name).any():
            _list_series(study, name)


def _scored_run(study: "Study", dataset: str) -> int:
    """The first run on a data set or, for the refit of `distevo fit`, the one that was tested."""
    runs = study.runs[study.runs["chosen"]]
    is_own = runs["dataset"] == dataset
    has_test = dataset == study.job.get("refit") and not is_own.all()
    return int((~is_own if has_test else is_own).idxmax())


def _list_series(study: "Study", dataset: str) -> None:
    from distevo.export.notation import printable
    from distevo.study.forecasts import overview

    run = _scored_run(study, dataset)
    part = "test" if len(study.horizons(run)) else "last training"
    print(f"\n{dataset}, run {run}: all series and the worst, on their {part} values.\n")
    table = overview(study.series_scores(run), _WORST_SERIES).rename(index=printable).reset_index()
    forms = (str, "{:.3f}".format, "{:.3f}".format, "{:.1f}".format, "{:,.0f}".format)
    write_table(table, dict(zip(table, forms, strict=True)))


def status(results: Results) -> None:
    """Say how far a running or stopped study has come, and why any run failed."""
    from distevo.store.lock import is_held
    from distevo.study.results import Study

    is_running = is_held(results.resolve())
    study = Study(results)
    n_failed = sum(len(failure["runs"]) for failure in study.failures)
    n_saved, shard = len(study.runs), study.shard
    n_runs = study.job["runs"] if shard is None else shard["runs"]
    if is_running:
        state = "Running"
    elif study.is_merged and n_saved + n_failed >= n_runs:
        state = "Failed" if n_failed else "Finished"
    else:
        state = "Stopped"
    share = "" if shard is None else f" of shard {shard['index']}/{shard['count']}"
    print(
        f"{state}: {n_saved} of {n_runs} runs{share} are saved, {n_failed} failed; "
        f"they took {study.runs['cpu_seconds'].sum() / 3600:.3g} core hours."
    )
    if not study.is_merged:
        print(f"Until `distevo run` ends, {results} needs its folder {results.name}.parts.")
    print()
    write_table(
        study.progress(), {"dataset": str, "method": str, "finished": format, "runs": format}
    )
    _list_slices(results, is_running)
    for failure in study.failures:
        first, *others = failure["runs"]
        print(f"\n{first}{f', and {len(others)} more' if others else ''}:\n{failure['traceback']}")


def _list_slices(results: Path, is_running: bool) -> None:
    import pandas as pd

    from distevo.runtime.suspects import SliceId
    from distevo.store.activity import read_activity

    rows = []
    for worker, held in sorted(read_activity(results).workers.items(), key=lambda w: w[1].since):
        first, n_others = SliceId(*held.slices[0]), len(held.slices) - 1
        task = first.stage + (f", and {n_others} more" if n_others else "")
        elapsed = timedelta(seconds=round(max(0, time.time() - held.since)))
        slice_number = first.number + 1
        rows.append({"worker": worker, "run": first.run, "task": task, "slice": slice_number})
        rows[-1] |= {"for": elapsed} if is_running else {}
    if rows:
        print("\nRunning now:\n" if is_running else "\nIn flight when the last launch ended:\n")
        write_table(pd.DataFrame(rows, dtype=object), dict.fromkeys(rows[0], str))
