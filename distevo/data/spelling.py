"""How people write one name, category or number in several ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

BLANKS = frozenset({"", "?", "<null>"})
"""Missing in every column."""
NA_WORDS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
"""Missing unless they are meant as categories."""
NO_NUMBER = frozenset(word.lower() for word in BLANKS | NA_WORDS | {"none", "."})
"""Missing among numbers, in any letter case."""

TWO_WAY_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1.234 and 1,234: a little over one, or over a thousand."""

_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)({fraction})?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, fraction, groups in ((".", r"\.\d*", ", '"), (",", r",\d+", ". '"))
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")


def tidy(cell: str) -> str:
    """The cell without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)


def fold_name(name: str) -> str:
    """What `PetalWidth`, `petal_width` and R's `Petal.Width` have in common."""
    return re.sub(r"[\s_]|[.-](?=[^\W\d])", "", plain(tidy(name)).casefold())


def readings(cell: str) -> dict[str, float]:
    """The value of a tidy cell under each decimal mark that makes it a number."""
    cell = plain(cell)
    return {
        mark: float(cell.translate(_TO_PYTHON[mark]))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(cell)
    }


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the cells that can be read in one way only, if they agree."""
    marks = Counter(next(iter(ways)) for cell in cells if len(ways := readings(cell)) == 1)
    return next(iter(marks)) if len(marks) == 1 else None


def listing(names: Collection[str], most: int = 12) -> str:
    """Names for a message."""
    shown = ", ".join(map(repr, list(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
