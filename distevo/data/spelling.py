"""How people write one name, category or number in several ways."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

SPREADSHEET_ERRORS = frozenset(
    " ".join(
        [
            "#DIV/0! #VALUE! #REF! #NUM! #NAME? #NULL! #N/A #SPILL! #CALC! #ERROR!",
            "Err:502 Err:503 Err:504",  # LibreOffice
            "#WERT! #BEZUG! #ZAHL! #NV",  # German
            "#VALEUR! #NOMBRE! #NOM? #NUL!",  # French
            "#¡DIV/0! #¡VALOR! #¡REF! #¡NUM! #¿NOMBRE? #¡NULO! #N/D",  # Spanish
            "#VALOR! #NÚM! #NOME? #NULO! #VALORE! #RIF! #NULLO!",  # Portuguese and Italian
            "#DEEL/0! #WAARDE! #VERW! #GETAL! #NAAM? #LEEG! #N/B",  # Dutch
            "#DIVISION/0! #VÄRDEFEL! #REFERENS! #OGILTIGT! #NAMN? #SAKNAS! #I/T",  # Nordic
            "#DZIEL/0! #ARG! #ADR! #LICZBA! #NAZWA? #N/D!",  # Polish
            "#ДЕЛ/0! #ЗНАЧ! #ССЫЛКА! #ЧИСЛО! #ИМЯ? #ПУСТО! #Н/Д",  # noqa: RUF001
        ]
    ).split()
)
"""What a spreadsheet exports for a formula that failed."""
BLANKS = SPREADSHEET_ERRORS | {"", "?", "<null>"}
"""Missing in every column."""
NA_WORDS = frozenset({"NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null"})
"""Missing unless they are meant as categories."""
NO_NUMBER = frozenset(word.lower() for word in BLANKS | NA_WORDS | {"none", "."})
"""Missing among numbers, in any letter case."""

TWO_WAY_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1.234 and 1,234: a little over one, or over a thousand."""

PERCENT = "%"

_INDIAN = r"[1-9]\d?(,\d\d)+,\d{3}"
_NUMBER = {
    mark: re.compile(rf"[-+]?(({whole})({fraction})?|[{mark}]\d+)([eE][-+]?\d+)?")
    for mark, whole, fraction in (
        (".", rf"\d+|[1-9]\d{{0,2}}([, ']\d{{3}})+|{_INDIAN}", r"\.\d*"),
        (",", r"\d+|[1-9]\d{0,2}([. ']\d{3})+", r",\d+"),
    )
}
# Codes that are also common words, such as ALL and TOP, would turn categories into amounts.
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|TWD|KRW|INR|PKR|BDT|LKR|IDR|MYR|THB|VND|PHP|"
    "SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|RSD|UAH|RUB|TRY|KZT|ILS|AED|SAR|QAR|KWD|EGP|MAD|ZAR|NGN|"
    "KES|GHS|BRL|MXN|ARS|CLP|COP|PEN|UYU"
)
_UNIT = (
    rf"%|(?:US|AU|CA|NZ|HK|MX|NT|[ACRS])?\$|[¢£¥฿\u20a0-\u20c0円元]|{_CURRENCY_CODES}"
    r"|eur|usd|gbp|chf|(?:[Kk]r|S?Fr|Rs|руб)\.?|zł|Kč|Rp"  # noqa: RUF001
)
_SUFFIX = rf"{_UNIT}|[Ee]uros?|Ft|lei|TL"  # Before a number they make a label, such as Euro 6.
_SAME_CURRENCY = {
    name: unit
    for unit, names in {
        "$": "USD usd US$",
        "€": "EUR eur Euro Euros euro euros",
        "£": "GBP gbp",
        "¥": "JPY",
        "₹": "INR Rs",
        "CHF": "chf Fr SFr",
        "kr": "Kr",
        "R$": "BRL",
        "zł": "PLN",
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<prefix>{_UNIT})? ?(?P<inner_sign>[-+(]?) ?"
    r"(?:(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<no_cents>[.,]--?)?|-)"
    rf" ?(?P<inner_end>[-)]?) ?(?P<suffix>{_SUFFIX})? ?(?P<end>[-)]?)"
)
_CLOCK = re.compile(
    r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])\.?[Mm]\.?)?"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")


def tidy(cell: str) -> str:
    """The cell without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", cell).translate(INVISIBLE).split())


def plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(TYPOGRAPHY)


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


class Amount(NamedTuple):
    """A number as a spreadsheet shows it."""

    values: dict[str, float]
    """Under each decimal mark that makes it a number. 12.5% is 0.125."""
    unit: str = ""
    """`PERCENT`, a currency, or nothing."""
    is_plain: bool = True
    """Whether it has neither a unit nor an accountant's sign, as (5.00) and 5.00- have."""

    def value(self, decimal: str | None = None) -> float:
        """`decimal` matters only if the cell can be read in two ways."""
        return self.values.get(decimal or ".", next(iter(self.values.values())))


def amount(cell: str) -> Amount | None:
    """A tidy cell as a plain number, a percentage or a currency amount, if it is one."""
    if values := readings(cell):
        return Amount(values)
    if not (parts := _AMOUNT.fullmatch(plain(cell))):
        return None
    names = (name.removesuffix(".") for name in parts.group("prefix", "suffix") if name)
    units = [_SAME_CURRENCY.get(name, name) for name in names]
    if len(units) == 2 and not (units[0] == "$" and units[1] != PERCENT):  # $5 CAD has one unit.
        return None
    unit, digits = units[-1] if units else "", parts["digits"]
    signs = "".join(parts.group("sign", "inner_sign", "inner_end", "end"))
    if digits is None:  # Accounting formats write zero as a dash beside the currency.
        is_zero = unit not in ("", PERCENT) and not signs
        return Amount(readings("0"), unit, False) if is_zero else None
    # EUR001 is an identifier, and 2- is a school grade.
    is_label = (parts["prefix"] or "").isalpha() and re.match(r"0\d", digits)
    if signs not in _SIGNS or is_label or (not unit and signs == "-" and digits.isdigit()):
        return None
    # An exponent gives the very float that a workbook stores, which dividing by 100 does not.
    values = readings(_SIGNS[signs] + digits + "e-2" * (unit == PERCENT))
    if parts["no_cents"]:
        values = {mark: value for mark, value in values.items() if mark == parts["no_cents"][0]}
    return Amount(values, unit, False) if values else None


def hours(cell: str) -> float | None:
    """A tidy cell such as 9:30, 9:30 PM or 36:00:15, which is a time of day or a duration."""
    if not (parts := _CLOCK.fullmatch(cell)):
        return None
    days, hour, minute, second = (float(part or 0) for part in parts.groups()[:4])
    if half := parts[5]:
        hour = hour % 12 + 12 * (half in "pP")
    return 24 * days + hour + minute / 60 + second / 3600


def decimal_mark(amounts: Iterable[Amount]) -> str | None:
    """The mark of the amounts that can be read in one way only, if they agree."""
    marks = {mark for each in amounts if len(each.values) == 1 for mark in each.values}
    return marks.pop() if len(marks) == 1 else None


def listing(names: Collection[str], most: int = 12) -> str:
    """Names for a message."""
    shown = ", ".join(map(repr, list(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
