"""Which spellings stand for one category. The exports are generated from these rules too."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from distevo.data.spelling import plain, tidy

UNSEEN = -1
"""The code of a word that is none of a column's levels."""
BOOLEANS = {"true": "1", "false": "0"}
NO_LETTER = r" -/:-@\[-`{-~"
"""For a character class: ASCII's space and punctuation. A full stop after those is kept."""
ENDING = rf"(?<=[0-9])[.,]0+$|(?<=[^{NO_LETTER}])\.$"
LEADING_ZEROS = r"^0+(?=[0-9]+$)"


def fold_letters(text: str) -> str:
    """Without letter case, ligatures and typographic forms. It maps each character by itself."""
    return unicodedata.normalize("NFKD", plain(text).casefold())


def fold(category: str) -> str:
    """What `Male`, `male` and `male.` have in common, or `1` and `1.0`."""
    return re.sub(ENDING, "", fold_letters(category))


def loose_key(category: str) -> str:
    """Also the same for `True` and `1`, and for a code that has lost its leading zeros."""
    folded = fold(tidy(category))
    return BOOLEANS.get(folded) or re.sub(LEADING_ZEROS, "", folded)


def loose_keys(levels: Sequence[str]) -> list[str | None]:
    """Each level's loose key, or None if another level has the same one and so the spelling must
    tell them apart."""
    keys = [*map(loose_key, levels)]
    uses = Counter(keys)
    return [key if uses[key] == 1 else None for key in keys]


def match_words(
    words: Sequence[str], levels: Sequence[str], missing: Collection[str]
) -> list[float]:
    """For each tidy word: its position in `levels`, NaN if it is `missing`, or else `UNSEEN`."""
    codes: dict[str, float] = dict.fromkeys(missing, math.nan)
    codes |= {level: place for place, level in enumerate(levels)}
    if strange := [word for word in words if word not in codes]:
        by_key = {key: place for place, key in enumerate(loose_keys(levels))}
        codes |= {word: by_key.get(loose_key(word), UNSEEN) for word in strange}
    return [codes[word] for word in words]
