"""Weka's ARFF, dense and sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from distevo.data.limits import check_size
from distevo.data.spelling import listing, tidy
from distevo.errors import InputError
from distevo.reading.sheet import Kind, Sheet, match_names, name_columns, text_columns

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*?)\s*,")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_COMMENT = re.compile(rf"({_QUOTED})|(?:^|\s)%.*")
_ATTRIBUTE = re.compile(
    rf"({_QUOTED}|.+?)"
    r"(?:\s*\{(.*)\}|(?:\s+|(?<=['\"]))(numeric|real|integer|string|date)\s*(\[.*|['\"].*|\S*))",
    re.IGNORECASE,
)
_KINDS: dict[str, Kind] = {"numeric": "numeric", "real": "numeric", "integer": "numeric"}
_KINDS["date"] = "date"


class _Malformed(Exception):
    """What is wrong with a line, and the remedy."""


@dataclass
class _Header:
    names: list[str] = field(default_factory=list)
    kinds: dict[str, Kind] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    date_patterns: dict[str, str] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=dict)
    """KEEL's `input` and `output` lists."""

    def declare(self, statement: str) -> None:
        keyword, rest = [*statement.split(maxsplit=1), ""][:2]
        keyword = keyword.lower().removesuffix("s")
        if keyword in ("@input", "@output"):
            self.roles[keyword[1:]] = self._declared([_unquote(name) for name in _split(rest)])
        elif keyword == "@attribute" and (attribute := _ATTRIBUTE.fullmatch(rest)):
            name = tidy(_unquote(attribute[1]))
            self.names.append(name)
            if attribute[2] is not None:
                self.kinds[name] = "nominal"
                self.levels[name] = [tidy(_unquote(level)) for level in _split(attribute[2])]
            elif kind := _KINDS.get(attribute[3].lower()):
                self.kinds[name] = kind
                if kind == "date" and attribute[4]:
                    self.date_patterns[name] = _unquote(attribute[4])
        elif keyword != "@relation":
            raise _Malformed(
                f"cannot read {statement[:60]!r}. Write `@attribute NAME TYPE` with the type "
                "numeric, string, date or {a, b}, and `@data` above the rows."
            )

    def _declared(self, names: list[str]) -> list[str]:
        found = match_names(names, self.names)
        if unknown := [name for name in names if name and name not in found]:
            raise _Malformed(f"no @attribute declares {listing(unknown)}. Correct the name.")
        return list(found.values())


def is_arff(text: str) -> bool:
    return bool(re.match(r"(?:\s|%.*+)*+@(relation|attribute)\b", text, re.IGNORECASE))


def read_arff(source: str, text: str) -> Sheet:
    header, statements = _Header(), _statements(text)
    lines, rows = [], []
    try:
        for line, statement in statements:  # noqa: B007 (the handler reports the line)
            if statement.lower() == "@data":
                break
            header.declare(statement)
        body = list(statements)
        check_size(source, len(body), len(header.names))
        # A sparse row omits zeros, and a nominal attribute's zero is its first level.
        zeros = [header.levels.get(name, ["0"])[0] for name in header.names]
        for line, statement in body:
            sparse = statement.startswith("{")
            rows.append(_sparse_row(statement, zeros) if sparse else _dense_row(statement, zeros))
            lines.append(line)
    except _Malformed as error:
        raise InputError(f"{source}, line {line}: {error}") from None

    outputs = header.roles.get("output", [])
    listed = {*header.roles.get("input", header.names), *outputs}
    return Sheet(
        source,
        name_columns(source, header.names, text_columns(rows, len(zeros))),
        np.array(lines, np.int64),
        kinds=header.kinds,
        date_patterns=header.date_patterns,
        levels=header.levels,
        targets=outputs,
        unused=set(header.names) - listed,
    )


def _statements(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if statement := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, statement


def _split(text: str) -> list[str]:
    if "'" in text or '"' in text:
        return _CELL.findall(text + ",")
    return [cell.strip() for cell in text.split(",")]


def _unquote(cell: str) -> str:
    if not cell.startswith(("'", '"')):
        return cell
    if not re.fullmatch(_QUOTED, cell):
        raise _Malformed(f"the quote in {cell[:60]} does not end with the cell. Close it.")
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], cell[1:-1])


def _value(cell: str) -> str:
    return "" if cell == "?" else _unquote(cell)


def _dense_row(statement: str, zeros: list[str]) -> list[str]:
    cells = _split(statement)
    if len(cells) == 1 < len(zeros):
        cells = _WORD.findall(statement)
    if len(cells) < len(zeros) or any(cells[len(zeros) :]):
        raise _Malformed(
            f"expected {len(zeros)} values, one for each @attribute, but found {len(cells)}. "
            "Write ? for a missing value, quote values that hold a comma, and remove row weights."
        )
    return [_value(cell) for cell in cells[: len(zeros)]]


def _sparse_row(statement: str, zeros: list[str]) -> list[str]:
    row = zeros.copy()
    for pair in filter(None, _split(statement[1:].removesuffix("}"))):
        entry = re.fullmatch(rf"(\d+)\s+({_QUOTED}|[^{{}}]+)", pair)
        if not entry or int(entry[1]) >= len(row) or not statement.endswith("}"):
            raise _Malformed(
                f"cannot read {pair[:60]!r}. Write a sparse row as {{INDEX VALUE, ...}}, with "
                f"indexes from 0 to {len(row) - 1} and no weight."
            )
        row[int(entry[1])] = _value(entry[2])
    return row
