"""The job file: read and checked, but with no data opened yet. docs/job-file.md lists its keys."""

import glob
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from distevo.errors import InputError
from distevo.methods.base import Method
from distevo.methods.catalogue import METHODS, settings_of
from distevo.reading import ReadOptions
from distevo.study.validation import blaming, check_keys, choices
from distevo.training.objective import Objective
from distevo.training.splits import Splitting
from distevo.training.user_loss import UserFunction

MAX_RUNS = 1_000_000
MAX_VARIANTS = 10_000
NOT_FILES = ("sklearn:", "openml:")

_SETTINGS = set().union(*map(settings_of, METHODS.values()))


class Repetition(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    seed: int = Field(0, ge=0, le=2**32 - 1 - MAX_RUNS)
    repeats: int = Field(1, ge=1)


class _Location(BaseModel):
    model_config = ConfigDict(strict=True)

    path: str = Field(min_length=1)
    name: str | None = Field(None, min_length=1)
    test: str | None = None


@dataclass(frozen=True)
class Source:
    """One data set, and what to run on it."""

    path: str | Path
    test: Path | None
    options: ReadOptions
    splitting: Splitting
    methods: dict[str, dict[str, Method]]
    """The variants, by method label and then by configuration."""
    built_in_grids: frozenset[str] = frozenset()
    """The labels of the methods that have no `vary`, and so only the variants of their own."""


@dataclass(frozen=True)
class Job:
    seed: int
    repeats: int
    sources: dict[str, Source]
    refit: str | None = None
    """For `distevo fit`: the source that trains on all rows, whose model is the file's default."""

    @property
    def n_runs(self) -> int:
        return self.repeats * sum(
            source.splitting.n_folds * len(variants)
            for source in self.sources.values()
            for variants in source.methods.values()
        )


def read_job(path: Path, data_dir: Path | None = None) -> Job:
    with blaming(str(path)):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{error.strerror}. Give the path of a job file.") from error
        except ValueError as error:
            raise InputError(f"{error}. A job file is TOML, saved as UTF-8.") from error
        return parse_job(document, [path.parent] if data_dir is None else [data_dir, path.parent])


def parse_job(document: Mapping[str, Any], folders: list[Path]) -> Job:
    """A job from the tables of its file. Data files are looked for in `folders`, in order."""
    check_keys(document, {*Repetition.model_fields, *Splitting.model_fields, "data", "method"})
    repetition = Repetition(**_keys_of(Repetition, document))
    splitting = Splitting(**_keys_of(Splitting, document))
    methods: dict[str, Method] = {}
    for place, table in _tables(document, "method"):
        with blaming(place):
            for label, method in _parse_method(with_user_loss(table, folders)):
                methods[_unused_label(label, method, methods)] = method
    sources: dict[str, Source] = {}
    for place, table in _tables(document, "data"):
        with blaming(place):
            for name, source in _parse_data(
                with_user_loss(table, folders), folders, splitting, methods
            ):
                if name in sources:
                    raise InputError(f"two data sets are called {name!r}. Give one a `name`.")
                sources[name] = source
    job = Job(repetition.seed, repetition.repeats, sources)
    if job.n_runs > MAX_RUNS:
        raise InputError(
            f"its {job.n_runs:,} runs are over the limit of {MAX_RUNS:,}. "
            "Lower `repeats`, or divide the study into several."
        )
    return job


def _keys_of(model: type[BaseModel], table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in model.model_fields}


def _tables(document: Mapping[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    tables = document.get(key)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"it needs at least one [[{key}]] table, in double brackets.")
    for number, table in enumerate(tables, start=1):
        place = f"[[{key}]] number {number}"
        if misplaced := table.keys() & Repetition.model_fields.keys():
            raise InputError(f"{place}: `{min(misplaced)}` belongs above the first table.")
        yield place, table


def with_user_loss(table: dict[str, Any], folders: list[Path]) -> dict[str, Any]:
    if isinstance(loss := table.get("loss"), str) and ":" in loss:
        return table | {"loss": UserFunction(loss, folders)}
    return table


def make_method(table: Mapping[str, Any]) -> Method:
    """A method from its name and settings, with every variant checked."""
    if not isinstance(name := table.get("name"), str) or name not in METHODS:
        problem = (
            "the key `name` is missing" if name is None else f"no method has the `name` {name!r}"
        )
        raise InputError(f"{problem}. {choices(name, METHODS)}")
    check_keys(table, METHODS[name].model_fields)
    method = METHODS[name](**table)
    with blaming("`vary`"):
        check_keys(method.grid, settings_of(type(method)))
        if fixed := method.grid.keys() & {*Objective.model_fields, "complexity"}:
            raise InputError(
                f"variants are compared by their losses, so they must agree in `{min(fixed)}`. "
                "Give each value a [[method]] table of its own."
            )
        if not 0 < (count := math.prod(map(len, method.grid.values()))) <= MAX_VARIANTS:
            raise InputError(f"it gives {count:,} variants. Give from 1 to {MAX_VARIANTS:,}.")
        method.variants()
    return method


def _parse_method(table: dict[str, Any]) -> Iterator[tuple[str, Method]]:
    # Filters are compared with each other, so each is a method and not a variant to choose among.
    filters = table.get("filter")
    for name in filters if isinstance(filters, list) and filters else [None]:
        method = make_method(table if name is None else table | {"filter": name})
        label = method.label or method.default_label
        yield (label if name is None else f"{label}-{name}"), method


def _unused_label(label: str, method: Method, taken: Mapping[str, Method]) -> str:
    if label in taken and method.label is not None:
        raise InputError(f"two methods have the `label` {label!r}. Change one.")
    numbered = [label, *(f"{label}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in numbered if candidate not in taken)


def _parse_data(
    table: dict[str, Any], folders: list[Path], splitting: Splitting, methods: dict[str, Method]
) -> Iterator[tuple[str, Source]]:
    models = _Location, ReadOptions, Splitting
    check_keys(table, _SETTINGS.union(*(model.model_fields for model in models)))
    location = _Location(**_keys_of(_Location, table))
    options = ReadOptions(**_keys_of(ReadOptions, table))
    splitting = Splitting(**splitting.model_dump() | _keys_of(Splitting, table))
    overrides = {key: table[key] for key in table.keys() & _SETTINGS}
    if unused := overrides.keys() - set().union(*(settings_of(type(m)) for m in methods.values())):
        raise InputError(f"no method of this job has the setting `{min(unused)}`. Remove it.")
    variants = {
        label: method.changed(**_keys_of(type(method), overrides)).variants()
        for label, method in methods.items()
    }
    built_in = frozenset(label for label, method in methods.items() if method.vary is None)
    is_file = not location.path.startswith(NOT_FILES)
    paths: Sequence[str | Path] = (
        _find(location.path, "path", folders) if is_file else [location.path]
    )
    tests = [] if location.test is None else _find(location.test, "test", folders)
    if len(tests) > 1 or (len(paths) > 1 and (tests or location.name)):
        raise InputError("`name` and `test` are for one file each. Give each file its own table.")
    for path in paths:
        yield (
            location.name or name_of(path),
            Source(path, next(iter(tests), None), options, splitting, variants, built_in),
        )


def name_of(path: str | Path) -> str:
    """A data set's default name. A string is `sklearn:NAME` or `openml:ID`."""
    if isinstance(path, str):
        return path.removeprefix("sklearn:")
    return Path(path.name.removesuffix(".gz")).stem


def _find(pattern: str, key: str, folders: list[Path]) -> list[Path]:
    path = Path(pattern).expanduser()
    for folder in folders:
        if (folder / path).is_file():
            return [folder / path]
        matches = glob.glob(str(path), root_dir=folder, recursive=True)  # noqa: PTH207, absolute too
        # A KEEL test fold is read along with its training fold.
        partners = {match.replace("tra.dat", "tst.dat") for match in matches if "tra.dat" in match}
        if found := [folder / m for m in sorted(set(matches) - partners) if (folder / m).is_file()]:
            return found
    raise InputError(
        f"`{key}` is {pattern!r}, but there is no such file in {' or '.join(map(str, folders))}. "
        "Correct it, or name its folder with --data-dir."
    )
