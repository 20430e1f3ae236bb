"""How one resolved job differs from another, and where its runs belong in the other."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from distevo.methods.catalogue import METHODS
from distevo.store.merge import DROPPED, ResultsFile, Source

Description = Mapping[str, Any]
"""A resolved job, as a header holds it."""

CellKey = tuple[str, str, int]
"""A data set, a method's label and a variant's number."""


class Place(NamedTuple):
    """A variant's number and name in a job."""

    variant: int
    config: str


@cache
def _defaults(name: str) -> dict[str, Any]:
    # Format 1 records no revisions, as all were the first.
    return (METHODS[name](name=name).settings if name in METHODS else {}) | {"revision": 1}


def _completed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A setting that an earlier release lacked had its default there."""
    return _defaults(settings["name"]) | dict(settings)


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    for key, value in old.items():
        if json.dumps(new.get(key)) != json.dumps(value):
            return f"`{key}` is {value!r}, not {new.get(key)!r}"
    return None


def stream_of(data: Mapping[str, Any], label: str, place: Place) -> int:
    """The number of a variant's random streams. In format 1 it was the variant's own."""
    return data.get("streams", {}).get(label, {}).get(place.config, place.variant)


def change_of_job(old: Description, new: Description) -> str | None:
    if bool(old.get("refit")) != bool(new.get("refit")):
        return f"it was {'' if old.get('refit') else 'not '}written by `distevo fit`"
    return f"its `seed` is {old['seed']}, not {new['seed']}" if old["seed"] != new["seed"] else None


def change_of_data(name: str, old: Description, new: Description) -> str | None:
    if name not in new["data"]:
        return f"it has the data set {name!r}"
    before, after = old["data"][name], new["data"][name]
    if before["digest"] != after["digest"]:
        return f"the data of {name!r} have changed, or are read in another way"
    change = _difference(before["splitting"], after["splitting"])
    return change and f"on {name!r}, {change}"


def match_variants(
    old: Mapping[str, Any], new: Mapping[str, Any], label: str
) -> Iterator[tuple[Place, Place | str]]:
    """For each variant of a method on a data set: the new one with the same settings, or why there
    is none."""
    variants = {config: _completed(each) for config, each in new["methods"].get(label, {}).items()}
    places = {
        json.dumps(settings, sort_keys=True): Place(number, config)
        for number, (config, settings) in enumerate(variants.items())
    }
    for number, (config, stored) in enumerate(old["methods"][label].items()):
        settings, place = _completed(stored), Place(number, config)
        if (found := places.get(json.dumps(settings, sort_keys=True))) is not None:
            yield place, found
        elif not variants:
            yield place, "which this job lacks"
        elif config not in variants and len(variants) != len(old["methods"][label]):
            yield place, f"with the variant {config}, which this job lacks"
        else:
            nearest = variants.get(config) or list(variants.values())[number]
            is_revised = nearest["revision"] != settings["revision"]
            revised = "whose algorithm has changed since the release that ran it"
            yield place, revised if is_revised else f"where {_difference(settings, nearest)}"


def match_cells(old: Description, new: Description) -> dict[CellKey, Place | str]:
    """For each variant of each method and data set of `old`: its place in `new`, or why its runs
    are not runs of `new`."""
    matches: dict[CellKey, Place | str] = {}
    for name, data in old["data"].items():
        change = change_of_job(old, new) or change_of_data(name, old, new)
        for label, variants in data["methods"].items():
            if change:
                matches |= {(name, label, number): change for number in range(len(variants))}
                continue
            for place, found in match_variants(data, after := new["data"][name], label):
                if isinstance(found, Place) and (
                    stream_of(data, label, place) != stream_of(after, label, found)
                ):
                    found = "whose variants draw other random numbers than this job's"
                if isinstance(found, str):
                    found = f"it has the method {label!r} on {name!r}, {found}"
                matches[name, label, place.variant] = found
    return matches


class Relabelled(NamedTuple):
    """A file's runs as runs of another job."""

    source: Source
    changes: list[str]
    """For each run that is dropped, the reason."""
    is_renumbered: bool
    """Whether a run that is kept has another number or name for its variant."""


def relabel(file: ResultsFile, old: Description, new: Description) -> Relabelled:
    matches, runs = match_cells(old, new), file["runs"]
    names, labels = (np.char.decode(runs[c][:], "utf-8").tolist() for c in ("dataset", "method"))
    before, configs = runs["variant"][:], runs["config"][:].tolist()
    variants, changes, is_renamed = np.full_like(before, DROPPED), [], False
    keys = zip(names, labels, before.tolist(), strict=True)
    for row, (key, repeat) in enumerate(zip(keys, runs["repeat"][:].tolist(), strict=True)):
        if isinstance(found := matches[key], str):
            changes.append(found)
        elif repeat >= new["repeats"]:
            changes.append(f"it has {old['repeats']} `repeats`, not {new['repeats']}")
        else:
            is_renamed |= configs[row] != found.config.encode()
            variants[row], configs[row] = found.variant, found.config.encode()
    is_moved = bool(((variants != before) & (variants != DROPPED)).any())
    replaced = {"runs/variant": variants, "runs/config": np.array(configs, "S")}
    return Relabelled(Source(file, replaced), changes, is_moved or is_renamed)
