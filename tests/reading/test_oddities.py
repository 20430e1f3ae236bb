import numpy as np
import pandas as pd
import pytest

RANDOM = np.random.default_rng(0)
AGES, SPENDING = RANDOM.integers(18, 90, 300), RANDOM.lognormal(3, 2, 300).round(2)


def with_first(values, *cells):
    return [*cells, *values[len(cells) :]]


@pytest.mark.parametrize(
    ("age", "spent", "warning"),
    [
        (with_first(AGES, -999, None), SPENDING, "column 'age': -999 is far from its other values"),
        (with_first(AGES, 999), SPENDING, "column 'age': 999 is far from its other values, 18 to"),
        (AGES, with_first(AGES + 0.5, 9999), "column 'spent': 9999 is far"),
        (AGES, with_first(AGES + 0.5, 1, 4e5, 7e5), "line 3, column 'spent': '400000.0' is over"),
        (with_first(AGES, 99), SPENDING, None),
        (with_first(AGES % 2, 99), np.where(AGES < 80, 0, SPENDING), None),
        (AGES, 10.0 ** (AGES / 8), None),
    ],
)
def test_only_marks_of_missing_cells_and_gross_outliers_are_warned_of(
    read, caplog, age, spent, warning
):
    read(pd.DataFrame({"age": age, "spent": spent}).to_csv(index=False), task="regression")
    warnings = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    assert [warning in each for each in warnings] == [True] * bool(warning)


def test_a_mark_that_is_listed_as_missing_is_not_warned_of(read, caplog):
    table = pd.DataFrame({"age": with_first(AGES, -999), "spent": SPENDING})
    read(table.to_csv(index=False), missing=["-999"])
    assert "is far" not in caplog.text
