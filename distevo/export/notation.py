"""How a formula's parts are spelt and laid out."""

import textwrap
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

Side = list[list[str]]
"""An equation's right side: its parts, each in pieces between which a line may break."""
Equation = tuple[str, Side]
Table = Sequence[Sequence[str]]

_HEADINGS = "value", "trained from", "to", "if missing"
# Braces keep a character from starting a ligature or an option.
_LATEX_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "-[]*!?',"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def joined_lines(pieces: Sequence[str], width: int) -> list[str]:
    """As many pieces on each line as fit."""
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


class Notation:
    """Plain text."""

    times = "*"
    indent = "    "
    width = 80
    """The most characters of a right side that stand on one line."""

    def name(self, text: str, quoted: bool) -> str:
        escaped = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
        return f'"{escaped}"' if quoted else escaped

    def inline(self, formula: str) -> str:
        """For a sentence."""
        return formula

    def symbol(self, letter: str, number: int | str) -> str:
        return f"{letter}{number}"

    def number(self, value: Decimal) -> str:
        if not value:
            return "0"
        is_moderate = value.adjusted() >= -4 and (
            value.adjusted() < max(6, len(value.as_tuple().digits) + 2)
        )
        return f"{value:f}" if is_moderate else f"{value:e}".replace("e+", "e")

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def clip(self, value: str, low: str | None, high: str | None) -> str:
        """As NumPy writes it, where None is no bound."""
        return self.call("clip", f"{value}, {low}, {high}")

    def power(self, base: str, exponent: Decimal | str) -> str:
        return f"{base}^{exponent if isinstance(exponent, str) else self.number(exponent)}"

    def exact_power(self, base: str, exponent: Fraction | Decimal) -> str:
        """As a scientist would write it."""
        if exponent == 1:
            return base
        if exponent == Fraction(1, 2):
            return self.call("sqrt", base)
        if isinstance(exponent, Fraction) and exponent.denominator > 1:
            return self.power(base, f"({exponent})")
        return self.power(base, Decimal(str(exponent)))

    def ratio(self, value: str, divisor: Decimal) -> str:
        number = self.number(divisor)
        return f"({value} / ({number}))" if self.times in number else f"({value} / {number})"

    def switched(self, factor: str, conditions: Sequence[str]) -> str:
        """`factor` where all the conditions hold, and else 1."""
        exponent = f" {self.times} ".join(conditions)
        return f"{factor}^({exponent})" if len(conditions) > 1 else f"{factor}^{exponent}"

    def lines(self, right: Side) -> list[str]:
        """A side that is too long for one line gets a line for each of its parts."""
        pieces = [piece for part in right for piece in part]
        if len(whole := joined_lines(pieces, self.width)) == 1:
            return whole
        indent = self.indent * (len(right) > 1)
        parts = (joined_lines(part, self.width) for part in right)
        return [line for first, *rest in parts for line in (first, *(indent + r for r in rest))]

    def _table(self, table: Table) -> str:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for name, *rest in table)
        return "\n".join("  ".join(cells).rstrip() for cells in rows)

    def page(
        self, equations: Sequence[Equation], lookups: Sequence[Table], remark: str, ranges: Table
    ) -> str:
        lines = [f"{left} = " + "\n    ".join(self.lines(right)) for left, right in equations]
        notes = [textwrap.fill(remark, self.width)]
        notes += [self._table([_HEADINGS, *ranges])] if ranges else []
        return "\n\n".join(["\n".join(lines), *map(self._table, lookups), "\n".join(notes)]) + "\n"


class Latex(Notation):
    """For a document that loads amsmath."""

    times = r"\cdot"
    indent = r"\qquad "
    width = 110

    def name(self, text: str, quoted: bool) -> str:
        escaped = latex_text(text)
        return rf"\text{{``{escaped}''}}" if quoted else rf"\text{{{escaped}}}"

    def inline(self, formula: str) -> str:
        return f"${formula}$"

    def symbol(self, letter: str, number: int | str) -> str:
        return f"{letter}_{{{number}}}" if number else letter

    def number(self, value: Decimal) -> str:
        mantissa, _, exponent = super().number(value).partition("e")
        return rf"{mantissa} \cdot 10^{{{exponent}}}" if exponent else mantissa

    def call(self, function: str, argument: str) -> str:
        if function == "sqrt":
            return rf"\sqrt{{{argument}}}"
        is_known = function in ("exp", "ln", "max")
        operator = rf"\{function}" if is_known else rf"\operatorname{{{function}}}"
        return f"{operator}({argument})"

    def clip(self, value: str, low: str | None, high: str | None) -> str:
        return super().clip(value, low or r"-\infty", high or r"\infty")

    def power(self, base: str, exponent: Decimal | str) -> str:
        return f"{base}^{{{super().power('', exponent)[1:].strip('()')}}}"

    def switched(self, factor: str, conditions: Sequence[str]) -> str:
        base = f"({factor})" if "10^{" in factor else factor
        return f"{base}^{{{f' {self.times} '.join(conditions)}}}"

    def _table(self, table: Table) -> str:
        rows = ([cell and f"${cell}$" for cell in row] for row in table)
        body = " \\\\\n".join(map(" & ".join, rows))
        return f"\\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}\n{body}\n\\end{{tabular}}"

    def page(
        self, equations: Sequence[Equation], lookups: Sequence[Table], remark: str, ranges: Table
    ) -> str:
        onward = " \\\\\n  &\\quad {} "
        body = [f"{left} &= {onward.join(self.lines(right))}" for left, right in equations]
        parts = ["\n".join([r"\begin{align*}", " \\\\\n".join(body), r"\end{align*}"])]
        parts += [*map(self._table, lookups), remark]
        if ranges:
            parts.append(self._table([[self.name(each, False) for each in _HEADINGS], *ranges]))
        return "\n\n".join(parts) + "\n"
