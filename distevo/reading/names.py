"""What the name of a column suggests that it holds."""

import re

from distevo.data.spelling import fold_name


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ID_WORDS = _set("id uid uuid identifier")
SERIAL_WORDS = _set("no nr number code index key row")
TIME_NAMES = _set("date datetime timestamp time t step period year quarter month week day")

_CODES = ID_WORDS | _set("code zip zipcode postcode postal plz fips icd icd9 sku")
_CLASSES = _CODES | _set(
    "class label category type kind group cluster segment species digit letter grade rating stars "
    "quality stage level rank tier status state severity diagnosis"
)
_COUNTS = _set(
    "count counts cnt freq frequency qty quantity total visits claims cases events incidents "
    "accidents crashes injuries deaths births children kids defects errors failures faults calls "
    "complaints orders purchases sales sold units items clicks views goals arrivals admissions "
    "bookings rentals trips customers visitors passengers awards citations"
)
_NUMBER_OF = _set("n nb num number count no nr anzahl")
_MEASURES = _set(
    "hour hr hh minute min second sec mm dd yy yr mo mon mnth dow doy weekday age duration amount "
    "price cost salary income weight height length width depth distance speed temp temperature "
    "pressure score value stunde monat tag jahr heure mois jour hora mes dia"
)


def words(name: str) -> list[str]:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).lower().split() or [""]


def is_time(name: str) -> bool:
    return fold_name(name).endswith("date") or not TIME_NAMES.isdisjoint(words(name))


def is_code(name: str) -> bool:
    return words(name)[-1] in _CODES


def is_class(name: str) -> bool:
    """The last word decides, so `claim_type` names classes and `type_count` does not."""
    return words(name)[-1] in _CLASSES


def is_count(name: str) -> bool:
    first, *rest = words(name)
    # `no_show` is no count, but `no_of_shows` is.
    is_number_of = first in _NUMBER_OF and bool(rest) and (first != "no" or rest[0] == "of")
    head = re.split(r" (?:per|in|last) ", " ".join([first, *rest]))[0].split(" ")[-1]
    return is_number_of or head in _COUNTS


def is_quantity(name: str) -> bool:
    """Whether it names a count, a measurement or a part of a date or time."""
    singular = {form for word in words(name) for form in (word, word.removesuffix("s"))}
    is_measured = not singular.isdisjoint(_MEASURES | TIME_NAMES) and not is_class(name)
    return is_measured or is_count(name)
