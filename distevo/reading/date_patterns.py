"""Dates in a pattern of Java's SimpleDateFormat, which is how ARFF declares them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import product

# Java accepts a name in full or in short, whatever the number of letters.
_DIRECTIVES = {
    "y": ["%Y"],
    "yy": ["%y", "%Y"],
    "M": ["%m"],
    "MMM": ["%b", "%B"],
    "E": ["%a", "%A"],
    **{letter: [f"%{code}"] for letter, code in zip("dDHhmsSauzZX", "djHIMSfpuzzz", strict=True)},
}


@cache
def _formats(pattern: str) -> list[str]:
    """The formats of `strptime` that it stands for. There are none if a letter has no directive."""
    choices = []
    for token in re.finditer(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.", pattern):
        if letter := token[2]:
            key = token[0] if token[0] == "yy" else "MMM" if token[0][:3] == "MMM" else letter
            choices.append(_DIRECTIVES.get(key, []))
        else:
            text = token[0] if token[1] is None else token[1].replace("''", "'") or "'"
            choices.append([text.replace("%", "%%")])
    return ["".join(parts) for parts in product(*choices)]


def parse(word: str, pattern: str) -> tuple[datetime, bool] | None:
    """The date, and whether its year has two digits, if the word follows the pattern."""
    for form in _formats(pattern):
        zoned = re.sub(r"(GMT|UTC)(?=[-+])", "", word)
        text = re.sub("GMT|UTC", "Z", zoned) if "%z" in form else word
        with suppress(ValueError, re.error):
            return datetime.strptime(text, form), "%y" in form
    return None
