"""A job with its data read: the grid of data sets, methods and variants, and the runs of each."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.autoforecast.method import for_dataset
from distevo.errors import InputError
from distevo.methods.base import Method, Run
from distevo.reading import read_dataset
from distevo.runtime.messages import WholeRun
from distevo.runtime.scheduler import Graph
from distevo.store.format import Header
from distevo.study.changes import CellKey, Description, Place, match_variants, stream_of
from distevo.study.job import MAX_RUNS, Job, Source
from distevo.study.validation import blaming
from distevo.training.dataset import Dataset
from distevo.training.splits import Split, Splitting

MAX_TASK_BYTES = 4 * 2**30


class Shard(NamedTuple):
    """Share number `number`, from 0, of `n_shards`."""

    number: int
    n_shards: int

    @classmethod
    def checked(cls, number: int, n_shards: int) -> "Shard":
        if not 0 <= number < n_shards <= MAX_RUNS:
            raise InputError(
                f"There is no shard {number}/{n_shards}. Shards count from 0, so those of three "
                "are 0/3, 1/3 and 2/3."
            )
        return cls(number, n_shards)


def run_name(dataset: str, label: str, config: str, repeat: int, fold: int) -> str:
    return f"{dataset}, {label}, {config}, repeat {repeat}, fold {fold}"


@dataclass(eq=False)
class Cell:
    """One variant of one method on one data set. It has a run for each repeat and fold."""

    name: str
    label: str
    config: str
    variant: int
    stream: int
    """The number that the variant's random streams are derived from."""
    dataset: Dataset
    method: Method
    splitting: Splitting
    seed: int
    repeats: int
    is_reviewed: bool

    def __post_init__(self) -> None:
        self.is_wanted = np.ones((self.repeats, self.splitting.n_folds), bool)
        """The runs that are this shard's."""
        self.is_stored = np.zeros_like(self.is_wanted)
        """The runs that the output has."""

    @cached_property
    def cost(self) -> float:
        return self.method.cost(self.dataset)

    @property
    def is_to_do(self) -> NDArray[np.bool_]:
        return self.is_wanted & ~self.is_stored

    @property
    def n_to_do(self) -> int:
        return int(self.is_to_do.sum())

    @property
    def digest(self) -> str:
        """Stands for all that its results depend on, besides the repeat and the fold."""
        names = [self.name, self.label, self.stream, self.seed, self.dataset.digest]
        settings = self.method.settings, self.method.revision(self.dataset)
        described = json.dumps([*names, *settings, self.splitting.model_dump()])
        return hashlib.sha256(described.encode()).hexdigest()[:24]

    def graphs(self) -> Iterator[Graph]:
        digest = self.digest
        for repeat, fold in np.argwhere(self.is_to_do).tolist():
            split = Split(self.splitting, self.seed, repeat, fold, self.is_reviewed)
            identity = {
                "runs/dataset": self.name,
                "runs/method": self.label,
                "runs/config": self.config,
                "runs/variant": self.variant,
                "runs/repeat": repeat,
                "runs/fold": fold,
                "runs/split_seed": split.random_state,
            }
            run = Run(split, self.method.name, self.stream)
            name = run_name(self.name, self.label, self.config, repeat, fold)
            key, plan = f"{digest}-{repeat}-{fold}", self.method.plan(run)
            yield Graph(key, self.dataset, plan, identity, name, WholeRun(self.method, run))


class Design:
    def __init__(
        self, job: Job, datasets: Mapping[str, Dataset], shard: Shard | None = None
    ) -> None:
        self.description: dict[str, Any] = {
            "seed": job.seed,
            "repeats": job.repeats,
            "runs": job.n_runs,
            "refit": job.refit,
            "data": {name: _describe(s, datasets[name]) for name, s in job.sources.items()},
        }
        """The resolved job, as it is stored."""
        self.cells: dict[CellKey, Cell] = {}
        for name, source in job.sources.items():
            with blaming(str(source.path)):
                _check(source, datasets[name], job.seed)
            for label, variants in source.methods.items():
                streams = self.description["data"][name]["streams"][label]
                for variant, (config, given) in enumerate(variants.items()):
                    method = for_dataset(given, datasets[name], source.options)
                    rest = datasets[name], method, source.splitting, job.seed, job.repeats
                    cell = Cell(
                        name, label, config, variant, streams[config], *rest, bool(job.refit)
                    )
                    self.cells[name, label, variant] = cell
        self._shard = shard
        if shard is not None:
            self._deal_runs(shard)

    @property
    def n_wanted(self) -> int:
        return sum(int(cell.is_wanted.sum()) for cell in self.cells.values())

    def header(self, environments: list[dict[str, str]]) -> Header:
        header = {"job": self.description, "environments": environments}
        if self._shard is not None:
            index, count = self._shard
            header["shard"] = {"index": index, "count": count, "runs": self.n_wanted}
        return header

    def graphs(self) -> Iterator[Graph]:
        """The runs still to do, longest first, so that no long one is left to the end."""
        for cell in longest_first(self.cells.values()):
            yield from cell.graphs()

    def to_do_among(self, keys: Iterable[str]) -> Iterator[str]:
        """Those keys of graphs whose runs are in the job, and not yet stored."""
        masks = {cell.digest: cell.is_to_do for cell in self.cells.values()}
        for key in keys:
            digest, repeat, fold = key.split("-")
            if int(repeat) < len(masks.get(digest, ())) and masks[digest][int(repeat), int(fold)]:
                yield key

    def minimal_methods(self) -> list[Method]:
        tiny = (cell.method.minimal() for cell in self.cells.values() if cell.n_to_do)
        return list({json.dumps(method.settings): method for method in tiny}.values())

    def keep_old_streams(self, stored: Description) -> None:
        """In a study begun in format 1, each variant keeps the random streams that it had."""
        for name, old in stored["data"].items():
            is_old = "streams" not in old or old.get("has_old_streams")
            new = self.description["data"].get(name)
            for label in old["methods"] if is_old and new else ():
                for place, found in match_variants(old, new, label):
                    if isinstance(found, Place):
                        cell = self.cells[name, label, found.variant]
                        if cell.stream != (stream := stream_of(old, label, place)):
                            cell.stream = new["streams"][label][found.config] = stream
                            new["has_old_streams"] = True

    def _deal_runs(self, shard: Shard) -> None:
        """Runs are dealt in turn, longest first, so that all shards cost about the same."""
        n_dealt = 0
        for cell in longest_first(self.cells.values()):
            numbers = n_dealt + np.arange(cell.is_wanted.size).reshape(cell.is_wanted.shape)
            cell.is_wanted = numbers % shard.n_shards == shard.number
            n_dealt += numbers.size


def longest_first(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: (-cell.cost, cell.name, cell.label, cell.variant))


def read_design(job: Job, shard: Shard | None = None) -> Design:
    datasets = {
        name: read_dataset(source.path, source.options, source.test, job.seed)
        for name, source in job.sources.items()
    }
    return Design(job, datasets, shard)


def _check(source: Source, dataset: Dataset, seed: int) -> None:
    """Find what would fail every task, before any is sent."""
    if dataset.n_given_test and source.splitting.split == "kfold":
        raise InputError('it has a test file, so `split` cannot be "kfold". Remove one of the two.')
    for label, variants in source.methods.items():
        methods = [for_dataset(method, dataset, source.options) for method in variants.values()]
        if (needed := max(method.memory(dataset) for method in methods)) > MAX_TASK_BYTES:
            raise InputError(
                f"the networks of {label!r} would take {needed / 2**30:,.1f} GB a task, over the "
                f"limit of {MAX_TASK_BYTES // 2**30} GB. Lower `population` or `neu`."
            )
        methods[0].check(dataset, Split(source.splitting, seed))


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
        # The variants that `vary` lists share their streams, so a new value moves no other's.
        "streams": {
            label: {
                config: number if label in source.built_in_grids else 0
                for number, config in enumerate(variants)
            }
            for label, variants in source.methods.items()
        },
    }
