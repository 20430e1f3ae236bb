"""A job with its data read: the grid of data sets, methods and variants, and the runs of each."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distevo.errors import InputError
from distevo.methods.base import Method, Run
from distevo.reading import read_dataset
from distevo.runtime.scheduler import Graph
from distevo.study.job import Job, Source
from distevo.study.validation import blaming
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting

MAX_TASK_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Cell:
    """One variant of one method on one data set. It has a run for each repeat and fold."""

    name: str
    label: str
    config: str
    variant: int
    dataset: Dataset
    method: Method
    splitting: Splitting
    seed: int
    is_stored: NDArray[np.bool_]
    """(repeats, folds): the runs that an earlier launch finished."""

    @cached_property
    def cost(self) -> float:
        return self.method.cost(self.dataset)

    @property
    def n_to_do(self) -> int:
        return int((~self.is_stored).sum())

    @cached_property
    def digest(self) -> str:
        """Stands for all that its results depend on, besides the repeat and the fold."""
        names = [self.name, self.label, self.variant, self.seed, self.dataset.digest]
        described = json.dumps([*names, self.method.settings, self.splitting.model_dump()])
        return hashlib.sha256(described.encode()).hexdigest()[:24]

    def graphs(self) -> Iterator[Graph]:
        for repeat, fold in np.ndindex(self.is_stored.shape):
            if self.is_stored[repeat, fold]:
                continue
            split = Split(self.splitting, self.seed, repeat, fold)
            identity = {
                "runs/dataset": self.name,
                "runs/method": self.label,
                "runs/config": self.config,
                "runs/variant": self.variant,
                "runs/repeat": repeat,
                "runs/fold": fold,
                "runs/split_seed": split.random_state,
            }
            plan = self.method.plan(Run(split, self.method.name, self.variant))
            name = f"{self.name}, {self.label}, {self.config}, repeat {repeat}, fold {fold}"
            yield Graph(f"{self.digest}-{repeat}-{fold}", self.dataset, plan, identity, name)


class Design:
    def __init__(self, job: Job, datasets: Mapping[str, Dataset]) -> None:
        self.cells: dict[tuple[str, str, int], Cell] = {}
        """By data set, method label and variant."""
        for name, source in job.sources.items():
            with blaming(str(source.path)):
                _check(source, datasets[name], job.seed)
            for label, variants in source.methods.items():
                for variant, (config, method) in enumerate(variants.items()):
                    stored = np.zeros((job.repeats, source.splitting.n_folds), bool)
                    rest = datasets[name], method, source.splitting, job.seed, stored
                    self.cells[name, label, variant] = Cell(name, label, config, variant, *rest)
        self.description: dict[str, Any] = {
            "seed": job.seed,
            "repeats": job.repeats,
            "runs": job.n_runs,
            "refit": job.refit,
            "data": {name: _describe(s, datasets[name]) for name, s in job.sources.items()},
        }
        """The resolved job, as it is stored."""

    def graphs(self) -> Iterator[Graph]:
        """The runs still to do, longest first, so that no long one is left to the end."""
        for cell in sorted(self.cells.values(), key=lambda cell: -cell.cost):
            yield from cell.graphs()

    def is_to_do(self, key: str) -> bool:
        """Whether the run with this key of a graph is part of the job, and not yet stored."""
        digest, repeat, fold = key.split("-")
        cell = self._by_digest.get(digest)
        is_planned = cell is not None and int(repeat) < len(cell.is_stored)
        return is_planned and cell is not None and not cell.is_stored[int(repeat), int(fold)]

    @cached_property
    def _by_digest(self) -> dict[str, Cell]:
        return {cell.digest: cell for cell in self.cells.values()}

    def minimal_methods(self) -> list[Method]:
        tiny = (cell.method.minimal() for cell in self.cells.values() if cell.n_to_do)
        return list({json.dumps(method.settings): method for method in tiny}.values())

    def conflict_with(self, stored: Mapping[str, Any]) -> str | None:
        """Why a stored job's results are not this job's. None if this one is it, or extends it."""
        job = self.description
        if bool(stored.get("refit")) != bool(job["refit"]):
            return f"it was {'' if stored.get('refit') else 'not '}written by `distevo fit`"
        if stored["seed"] != job["seed"]:
            return f"its `seed` is {stored['seed']}, not {job['seed']}"
        if stored["repeats"] > job["repeats"]:
            return f"it has {stored['repeats']} `repeats`, not {job['repeats']}"
        for name, old in stored["data"].items():
            if (new := job["data"].get(name)) is None:
                return f"it has the data set {name!r}"
            if old["digest"] != new["digest"]:
                return f"the data of {name!r} have changed, or are read in another way"
            if change := _change(old["splitting"], new["splitting"]):
                return f"on {name!r}, {change}"
            for label, variants in old["methods"].items():
                if change := _change_of_variants(variants, new["methods"].get(label)):
                    return f"it has the method {label!r} on {name!r}, {change}"
        return None


def read_design(job: Job) -> Design:
    datasets = {
        name: read_dataset(source.path, source.options, source.test, job.seed)
        for name, source in job.sources.items()
    }
    return Design(job, datasets)


def _check(source: Source, dataset: Dataset, seed: int) -> None:
    """Find what would fail every task, before any is sent."""
    if dataset.n_given_test and source.splitting.split == "kfold":
        raise InputError('it has a test file, so `split` cannot be "kfold". Remove one of the two.')
    for label, variants in source.methods.items():
        if (needed := max(m.memory(dataset) for m in variants.values())) > MAX_TASK_BYTES:
            raise InputError(
                f"the networks of {label!r} would take {needed / 2**30:,.1f} GB a task, over the "
                f"limit of {MAX_TASK_BYTES // 2**30} GB. Lower `population` or `neu`."
            )
        next(iter(variants.values())).check(dataset, Split(source.splitting, seed))


def _describe(source: Source, dataset: Dataset) -> dict[str, Any]:
    return dataset.description() | {
        "reading": source.options.model_dump(exclude_defaults=True) | dict(dataset.reading),
        "splitting": source.splitting.model_dump(),
        "folds": source.splitting.n_folds,
        "methods": {
            label: {
                config: method.settings | {"revision": method.revision(dataset)}
                for config, method in variants.items()
            }
            for label, variants in source.methods.items()
        },
    }


def _change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    for key, value in old.items():
        if json.dumps(new.get(key)) != json.dumps(value):
            return f"`{key}` is {value!r}, not {new.get(key)!r}"
    return None


def _change_of_variants(old: Mapping[str, Any], new: Mapping[str, Any] | None) -> str | None:
    if new is None:
        return "which this job lacks"
    if len(old) != len(new):
        return f"with {len(old)} variants, not {len(new)}"
    # Format 1 records no revisions, as all were the first.
    if any(
        a.get("revision", 1) != b["revision"]
        for a, b in zip(old.values(), new.values(), strict=True)
    ):
        return "whose algorithm has changed since the release that ran it"
    changes = filter(None, map(_change, old.values(), new.values()))
    return next((f"where {change}" for change in changes), None)
