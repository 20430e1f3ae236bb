"""How a formula's parts are spelt and laid out."""

import textwrap
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

Equation = tuple[str, list[str]]
"""A left side, and the pieces of the right side."""
Row = tuple[str, str, str, str]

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
    step_remark = "(a > b)"
    width = 80
    """The most characters of a right side that stand on one line."""

    def name(self, text: str, quoted: bool) -> str:
        escaped = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
        return f'"{escaped}"' if quoted else escaped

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

    def lines(self, pieces: Sequence[str]) -> list[str]:
        return joined_lines(pieces, self.width)

    def page(self, remark: str, equations: Sequence[Equation], ranges: Sequence[Row]) -> str:
        lines = [f"{left} = " + "\n    ".join(self.lines(right)) for left, right in equations]
        lines += ["", textwrap.fill(remark, self.width)]
        table = [_HEADINGS, *ranges] if ranges else []
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for value, *numbers in table:
            cells = [value.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines) + "\n"


class Latex(Notation):
    """For a document that loads amsmath."""

    times = r"\cdot"
    step_remark = "$(a > b)$"
    width = 110

    def name(self, text: str, quoted: bool) -> str:
        escaped = latex_text(text)
        return rf"\text{{``{escaped}''}}" if quoted else rf"\text{{{escaped}}}"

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

    def page(self, remark: str, equations: Sequence[Equation], ranges: Sequence[Row]) -> str:
        onward = " \\\\\n  &\\quad {} "
        body = [f"{left} &= {onward.join(self.lines(right))}" for left, right in equations]
        lines = [r"\begin{align*}", " \\\\\n".join(body), r"\end{align*}", remark]
        if ranges:
            rows = [_HEADINGS, *([cell and f"${cell}$" for cell in row] for row in ranges)]
            lines += ["", r"\begin{tabular}{lrrr}", " \\\\\n".join(map(" & ".join, rows))]
            lines.append(r"\end{tabular}")
        return "\n".join(lines) + "\n"
