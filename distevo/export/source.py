"""Source code: a Python module and a C99 file. Users' text enters only as string literals."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version

import jinja2

from distevo.data.categories import BOOLEANS, ENDING, LEADING_ZEROS, loose_key, loose_keys
from distevo.data.spelling import INVISIBLE, NO_NUMBER, TYPOGRAPHY
from distevo.errors import InputError
from distevo.export.description import Description
from distevo.export.program import Call, Expression, Sum, program_of
from distevo.export.spellings import blanks, foldings

_OPERATORS = {"minus": " - ", "times": " * "}
_SPARE_BYTES = 64
"""In C, a cell may be this much longer than any category, for zeros that do not count."""
_MOST_TERMS = 100
"""Longer sums are cut into parts, as a compiler recurses once for each term."""


def _code(expression: Expression) -> str:
    """An expression that reads the same in Python and C."""
    match expression:
        case Call(function, arguments) if function in _OPERATORS:
            return _OPERATORS[function].join(map(_operand, arguments))
        case Call(function, arguments):
            return f"{function}({', '.join(map(_code, arguments))})"
        case Sum(bias, terms) if len(terms) > _MOST_TERMS:
            parts = (terms[at : at + _MOST_TERMS] for at in range(0, len(terms), _MOST_TERMS))
            return _code(Sum(bias, tuple((1.0, Sum(0.0, part)) for part in parts)))
        case Sum(bias, terms):
            products = [_operand(x) if w == 1 else f"{w!r}*{_operand(x)}" for w, x in terms]
            return " + ".join([repr(bias)] * (bias != 0 or not terms) + products).replace(
                "+ -", "- "
            )
    return str(expression)


def _operand(expression: Expression) -> str:
    is_infix = isinstance(expression, Sum) or getattr(expression, "function", "") in _OPERATORS
    return f"({_code(expression)})" if is_infix else _code(expression)


def _wrapped(code: str, brackets: str = "{}") -> str:
    lines = textwrap.wrap(code, 80, break_long_words=False, break_on_hyphens=False)
    return code if len(lines) == 1 else brackets.format("\n        ".join(lines))


def _c_string(text: str) -> str:
    """A literal that is also safe in a comment: it has no `*`, and no `?` to start a trigraph."""
    escaped = re.sub(rb'[^ -~]|["\\*?]', lambda found: b"\\%03o" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _c_key(key: str | None) -> str:
    """A key that no cell can have, if there is none, as UTF-8 never holds this byte."""
    return '"\\377"' if key is None else _c_string(key)


def _c_pairs(replacements: Mapping[str, str]) -> str:
    pairs = [f"{_c_string(old)},{_c_string(new)}," for old, new in replacements.items()]
    rows = [" ".join(pairs[start : start + 4]) for start in range(0, len(pairs), 4)]
    return "\n        ".join([*rows, "0"])


def _c_fields(columns: Iterable[str]) -> list[str]:
    """Distinct identifiers. The prefix keeps them clear of keywords and macros."""
    fields: dict[str, None] = {}
    for column in columns:
        letters = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
        field = "_".join(["in", *re.findall("[A-Za-z0-9]+", letters[:50])])
        while field in fields or field == "in":
            field += f"_{len(fields) + 1}"
        fields[field] = None
    return list(fields)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("distevo.export", "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"code": _code, "wrapped": _wrapped, "py": ascii, "c": _c_string}
    environment.filters |= {"c_key": _c_key, "c_pairs": _c_pairs}
    environment.globals |= {
        "zip": zip,
        "blanks": blanks,
        "loose_keys": loose_keys,
        "version": version("distevo"),
    }
    return environment


def _render(template: str, model: Description, **more: object) -> str:
    return (
        _templates().get_template(template).render(model=model, program=program_of(model), **more)
    )


def python_source(model: Description) -> str:
    return _render(
        "python.jinja",
        model,
        no_number=sorted(NO_NUMBER),
        booleans=BOOLEANS,
        invisible=INVISIBLE,
        typography=TYPOGRAPHY,
        ending=ENDING,
        leading_zeros=LEADING_ZEROS,
    )


def c_source(model: Description, prefix: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"the prefix {prefix!r} is no C identifier. Use letters, digits and _.")
    words = [word for levels in model.columns.values() for word in levels or ()]
    keys = [*map(loose_key, words)]
    longest = _SPARE_BYTES + max(
        len(word.encode()) for word in [*words, *keys, *model.missing_words]
    )
    tables = {"foldings": foldings(keys) if keys else {}, "longest": longest}
    return _render("c.jinja", model, prefix=prefix, fields=_c_fields(model.columns), **tables)
