"""What SQL and a spreadsheet's formulas have in common: each computes a row's named columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

Cases = Sequence[tuple[str, str]]
"""Conditions, and the value for each. The first that holds decides."""


class Dialect(ABC):
    """Its methods take and give expressions. Both dialects spell arithmetic, comparisons, ABS, EXP,
    LN, LOWER, POWER and SIGN alike."""

    line_break: str
    """A space at which a long expression may go on in the next line."""
    replace_function: str

    def __init__(self) -> None:
        self._stored: dict[str, str] = {}

    def store(self, code: str, name: str = "") -> str:
        """A reference to a column that holds `code`. It is computed for every row, so unlike a
        branch of `choose` it must never fail."""
        if code not in self._stored:
            reference = self._add_column(code, name or f"v{len(self._stored) // 2 + 1}")
            self._stored |= {code: reference, reference: reference}
        return self._stored[code]

    def replaced(self, text: str, replacements: Mapping[str, str]) -> str:
        for count, (old, new) in enumerate(replacements.items(), start=1):
            text = f"{self.replace_function}({text}, {self.text(old)}, {self.text(new)})"
            # Parsers limit how deeply calls may nest.
            text = text if count % 10 else self.store(text)
        return text

    @abstractmethod
    def _add_column(self, code: str, name: str) -> str: ...

    @abstractmethod
    def number(self, value: float) -> str: ...

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def choose(self, cases: Cases, otherwise: str) -> str:
        """Only the value that is chosen is computed."""

    @abstractmethod
    def joined(self, word: Literal["AND", "OR"], *conditions: str) -> str: ...

    @abstractmethod
    def flag(self, condition: str) -> str:
        """1 if it holds, and else 0."""

    @abstractmethod
    def is_missing(self, number_cell: str) -> str: ...

    @abstractmethod
    def number_cell(
        self, column: str, name: str, words: Sequence[str], marks: Sequence[float], is_flag: bool
    ) -> str:
        """The stored number in one of the user's columns. `words`, in lower case, and `marks` are
        missing values. `is_flag` says that the column may well be a Boolean one."""

    @abstractmethod
    def text_cell(self, column: str) -> str:
        """One of the user's columns as text, which is empty for a missing cell."""

    @abstractmethod
    def trimmed(self, text: str, has_spaces: bool) -> str:
        """Without spaces at its ends and, if `has_spaces`, with single ones within."""

    @abstractmethod
    def without_zeros(self, text: str, side: Literal["left", "right"]) -> str: ...

    @abstractmethod
    def is_among(self, text: str, words: Sequence[str]) -> str: ...

    @abstractmethod
    def position(self, spellings: Mapping[str, Mapping[str, int]]) -> str:
        """For each of some texts, `spellings` has a position for some words. At most one position
        is found, and else the result is -1."""


def distinct_names(names: Iterable[str], longest: int) -> list[str]:
    """The names, with a number after any that repeats an earlier one in its first `longest` bytes,
    whatever the letter case."""

    def start(name: str, size: int) -> str:
        return name.encode()[:size].decode(errors="ignore")

    found: dict[str, str] = {}
    for name in names:
        distinct, number = name, 1
        while start(distinct, longest).lower() in found or not distinct:
            number += 1
            distinct = f"{start(name, longest - 1 - len(str(number)))}_{number}"
        found[start(distinct, longest).lower()] = distinct
    return list(found.values())
