"""Which spellings stand for one category."""

import re

from distevo.data.spelling import plain


def fold(category: str) -> str:
    """What `Male`, `male` and `male.` have in common, or `1` and `1.0`."""
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", plain(category).casefold())
