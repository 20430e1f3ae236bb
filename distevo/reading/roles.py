"""The columns that the options name, under the file's own names."""

from dataclasses import dataclass
from typing import Self

from distevo.data.spelling import listing
from distevo.errors import InputError
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Kind, Sheet

_SINGLE = ("group", "time", "weight", "exposure")
_LISTS = ("drop", "keep", "nominal", "numeric", "inputs", "known", "by")
_CONFLICTS = [
    ("drop", "keep"),
    *(("by", other) for other in ("drop", "keep", "time")),
    ("nominal", "numeric"),
    *(("weight", other) for other in ("keep", "nominal", "group")),
    *(("exposure", other) for other in ("drop", "nominal", "group")),
]


@dataclass(frozen=True)
class Roles:
    columns: dict[str, set[str]]
    """The columns of each option. Those of `keep` include a series' `inputs` and `known`."""

    @classmethod
    def of(cls, sheet: Sheet, options: ReadOptions) -> Self:
        given = {key: [name] if (name := getattr(options, key)) else [] for key in _SINGLE}
        given |= {key: getattr(options, key) or [] for key in _LISTS}
        columns = {key: {sheet.find(name, key) for name in names} for key, names in given.items()}
        columns["keep"] |= columns["inputs"] | columns["known"]
        for first, second in _CONFLICTS:
            if both := sorted(columns[first] & columns[second]):
                raise InputError(
                    f"{sheet.source}: {listing(both)} is under `{first}` and `{second}`. Pick one."
                )
        return cls(columns)

    def under(self, *options: str) -> set[str]:
        return set().union(*(self.columns[option] for option in options))

    def one(self, option: str) -> str | None:
        return next(iter(self.columns[option]), None)

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kinds that the options settle."""
        numeric = self.under("numeric", "weight", "exposure")
        return {
            n: "numeric" if n in numeric else "nominal" for n in numeric | self.under("nominal")
        }

    @property
    def excluded(self) -> dict[str, str]:
        """The option that keeps each column from being an input or the target."""
        return {name: key for key in (*_SINGLE, "by", "drop") for name in self.columns[key]}
