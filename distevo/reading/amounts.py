"""The decimal mark of a column whose percentages or currency amounts do not show one."""

from collections.abc import Collection

from distevo.data.spelling import PERCENT, Amount
from distevo.reading.options import ColumnFormat

_WRITTEN_WITH_POINTS = ("$", "£", "¥", "₹")


def is_currency(unit: str | None) -> bool:
    return bool(unit) and unit != PERCENT


def is_two_way(amount: Amount) -> bool:
    """Whether its value depends on the decimal mark, as that of $1,200 does."""
    return len(set(amount.values.values())) > 1


def mark_for_thousands(amount: Amount) -> str:
    """The decimal mark under which the separator of a two-way amount groups thousands."""
    return max(amount.values, key=lambda mark: abs(amount.values[mark]))


def likely_decimal(
    amounts: Collection[Amount], unit: str, in_file: str | None, trained: ColumnFormat | None
) -> str | None:
    """`in_file` is the mark that the other columns show."""
    marks = {mark_for_thousands(each) for each in amounts if is_two_way(each)}
    if len(marks) != 1:
        return None if marks else in_file
    (grouping,) = marks
    if trained and trained.decimal and trained.largest is not None:
        if in_file in (None, trained.decimal):
            return trained.decimal
        # The files disagree, so the reading that is nearer to the training values is taken.
        has_thousands = trained.largest >= (1.5 if unit == PERCENT else 150)
        return grouping if has_thousands else ".,".replace(grouping, "")
    if unit == PERCENT:
        return in_file
    # A column has one number of decimals, so 950 € shows that 1.200 € has none.
    if any(10 <= abs(each.value()) < 1000 for each in amounts if not is_two_way(each)):
        return grouping
    return in_file or ("." if grouping == "." and unit in _WRITTEN_WITH_POINTS else None)
