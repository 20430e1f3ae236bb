"""Checking users' settings, with messages that name the key and the remedy."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from distevo.errors import InputError


def choices(word: Any, known: Collection[str]) -> str:
    """Advice for someone who typed `word` where one of `known` belongs."""
    if close := difflib.get_close_matches(str(word).lower(), known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from {', '.join(sorted(known))}."


def check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"unknown key `{key}`. {choices(key, known)}")


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn a failed check into an `InputError` that starts with `place`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        key = next(iter(problem["loc"]), None)
        if problem["type"] == "missing":
            raise InputError(f"{place}: the key `{key}` is missing. Add it.") from error
        advice = problem["msg"].replace("Input should", "It should").removeprefix("Value error, ")
        subject = f"`{key}` is {problem['input']!r}. " if key else ""
        raise InputError(f"{place}: {subject}{advice[0].upper()}{advice[1:]}.") from error
