"""`distevo merge`: joining shards, or studies that agree where they overlap, into one file."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from distevo.errors import InputError
from distevo.store.files import committed_files
from distevo.store.format import ORDER
from distevo.store.merge import Source, first_disagreement, index_runs
from distevo.store.reader import Reader
from distevo.store.writer import writing
from distevo.study.changes import (
    Description,
    Place,
    change_of_data,
    change_of_job,
    match_variants,
    relabel,
    stream_of,
)
from distevo.study.design import run_name
from distevo.study.resuming import check_one_job


class Joined(NamedTuple):
    n_stored: int
    n_runs: int
    n_failed: int


def _add_method(data: dict[str, Any], other: Description, label: str) -> str | None:
    """Add the variants that `data` lacks. Returns why the two are not one method, if so."""
    matches = list(match_variants(other, data, label))
    variants = data["methods"].setdefault(label, {})
    has_common = any(isinstance(found, Place) for _, found in matches)
    for place, found in matches:
        if isinstance(found, str) and variants and (place.config in variants or not has_common):
            return found
    for place, found in matches:
        if isinstance(found, str):
            variants[place.config] = other["methods"][label][place.config]
            streams = data.setdefault("streams", {}).setdefault(label, {})
            streams[place.config] = stream_of(other, label, place)
    return None


def _add_job(job: dict[str, Any], other: Description) -> str | None:
    """Add all that `job` lacks. Returns how the two disagree, if they do."""
    if change := change_of_job(other, job):
        return change
    job["repeats"] = max(job["repeats"], other["repeats"])
    for name, data in other["data"].items():
        job["data"].setdefault(name, copy.deepcopy(data))
        if change := change_of_data(name, other, job):
            return change
        for label in data["methods"]:
            if change := _add_method(job["data"][name], data, label):
                return f"it has the method {label!r} on {name!r}, {change}"
    job["runs"] = job["repeats"] * sum(
        data["folds"] * len(variants)
        for data in job["data"].values()
        for variants in data["methods"].values()
    )
    return None


def _joined_sources(readers: dict[Path, Reader]) -> tuple[dict[str, Any], list[Source]]:
    def refusal(path: Path, change: str) -> InputError:
        return InputError(
            f"{path} does not agree with the files before it: {change}. Nothing was written."
        )

    job, sources = copy.deepcopy(next(iter(readers.values())).header["job"]), []
    for path, reader in readers.items():
        check_one_job(reader, path)
        if change := _add_job(job, reader.header["job"]):
            raise refusal(path, change)
    for path, reader in readers.items():
        for file in reader.files:
            source, changes, _ = relabel(file, reader.header["job"], job)
            if changes:
                raise refusal(path, changes[0])
            sources.append(source)
    if run := first_disagreement(sources):
        dataset, label, config = (run[c].decode() for c in ("dataset", "method", "config"))
        name = run_name(dataset, label, config, run["repeat"], run["fold"])
        raise InputError(
            f"Two of the files have different results for {name}, as different CPU types or "
            "versions can give. Nothing was written."
        )
    return job, sources


def _check_output(output: Path, job: Description, sources: list[Source]) -> None:
    """An output is replaced only if none of its runs would be lost."""
    if not (files := committed_files(output.resolve())):
        return
    if files != [output.resolve()]:
        raise InputError(f"{output} is an unfinished study. Merge into another file.")
    with closing(Reader(output)) as reader:
        own, changes, _ = relabel(reader.files[0], reader.header["job"], job)
        has_more = len(index_runs([*sources, own]).row) > len(index_runs(sources).row)
        if changes or has_more or first_disagreement([*sources, own]):
            raise InputError(
                f"{output} has runs that the inputs lack. Nothing was written. Choose another "
                "output, or name it as an input too."
            )


def _open_failures(readers: Sequence[Reader], sources: list[Source]) -> list[dict[str, Any]]:
    """The failures of runs that none of the files has finished."""
    if not (failures := [each for reader in readers for each in reader.header["failures"]]):
        return []
    seen = set()
    for source in sources:
        columns = (source.column(f"runs/{name}")[:].tolist() for name in ("config", *ORDER))
        for config, name, label, repeat, fold, _ in zip(*columns, strict=True):
            seen.add(run_name(name.decode(), label.decode(), config.decode(), repeat, fold))
    runs: dict[str, list[str]] = {}
    for failure in failures:
        for run in (each for each in failure["runs"] if each not in seen):
            runs.setdefault(failure["traceback"], []).append(run)
            seen.add(run)
    return [{"traceback": text, "runs": names} for text, names in runs.items()]


def merge_studies(inputs: Sequence[Path], output: Path) -> Joined:
    """The inputs are left as they are."""
    with writing(output) as writer, ExitStack() as stack:
        readers = {path: stack.enter_context(closing(Reader(path))) for path in inputs}
        job, sources = _joined_sources(readers)
        _check_output(output, job, sources)
        environments = (each for r in readers.values() for each in r.header["environments"])
        distinct = list({str(each): each for each in environments}.values())
        failures = _open_failures(list(readers.values()), sources)
        writer.replace_output({"job": job, "environments": distinct, "failures": failures}, sources)
        n_failed = sum(len(failure["runs"]) for failure in failures)
        return Joined(len(index_runs(sources).row), job["runs"], n_failed)
