"""Tables of categories, products of factors, and saturations."""

import re
from dataclasses import replace

import numpy as np
import pytest

from distevo.data.encoding import STEP, fit_encoding, join_encodings
from distevo.data.table import Table
from distevo.data.target import TargetScale
from distevo.export import export
from distevo.network.model import Model
from distevo.network.networks import empty_networks
from distevo.network.units import SIGMOID
from tests.export.models import ROWS, trying_rows
from tests.export.reading import as_text, assert_formula_is_the_model

HOMES = ("anything else", "missing", "other", "owner", "parents", "rent")
TABLE = Table(
    ("S", "home", "sex"),
    (None, HOMES, ("F", "M")),
    np.array([np.geomspace(0.1, 50, 60), np.minimum(ROWS % 7, 5), ROWS % 3 > 0]),
)


def factor(name):
    """The entry for a category, or for "S", "ln S" or "S > 2", without any scaling."""
    plain = fit_encoding(TABLE, ROWS, np.ones(len(ROWS)), np.arange(3), "standard")
    entry = plain.take([1 + (*HOMES, "F").index(name) if "S" not in name else 0])
    entry.origin[:], entry.scale[:], entry.log[:] = 0, 1, name == "ln S"
    if name == "S > 2":
        entry.shape[:], entry.knot[:] = STEP, 2
    return entry


def model_of(constant, weights, unit=None, **target):
    """`weights` has each term's, by its factors joined with " * ". With `unit`, which is a constant
    and a weight of the output, they are those of a sigmoid unit."""
    terms = [join_encodings(*map(factor, name.split(" * "))) for name in weights]
    for term in terms:
        term.times[1:] = True
    encoding, n_units = join_encodings(*terms), int(unit is not None)
    network = empty_networks(1, len(encoding.column), n_units, 1, skips=True).astype(np.float64)
    node = network.hidden if unit else network.output
    node[0, 0, np.cumsum([0, *(len(term.column) for term in terms)])] = constant, *weights.values()
    if unit:
        network.kinds[:], network.output[0, 0, :2] = SIGMOID, unit
    limits, scale = np.full(n_units, np.inf), TargetScale(0.0, 1.0, **target)
    return Model(TABLE.names, TABLE.levels, encoding, network, limits, np.ones(n_units), (), scale)


def printed(model):
    """The text, once it is known to be the model and to say what the LaTeX says."""
    text = export(model)
    assert_formula_is_the_model(text, model, TABLE)
    odd = trying_rows(TABLE)
    odd.values[0] = TABLE.values[0, :24]
    assert_formula_is_the_model(text, model, odd)
    assert as_text(export(model, "latex")) == re.sub(r"\n +", " ", text.partition("\n\n")[0])
    return text


def test_a_category_is_one_table_in_which_like_levels_share_a_row():
    model = model_of(10, {"other": 2.0001, "S": 1, "owner": -1, "parents": 2, "missing": 3})
    assert printed(model).startswith(
        """y = 10.00 + S + effect(home)

home                                             effect
"missing"                                          3.00
"other", "parents"                                 2.00
"owner"                                           -1.00
"anything else", "rent", missing, anything else       0

"""
    )


def test_the_table_has_a_column_for_each_place_of_the_category():
    weights = {"rent": 1, "owner": 2, "S > 2 * owner": 3, "parents * S > 2": 4, "F * owner": 5}
    equation, table, _ = printed(model_of(10, weights)).split("\n\n")
    assert " ".join(equation.split()) == (
        "y = 10.00 + effect1(home) + effect2(home) * (S > 2) "
        '+ 5.00 * [home = "owner"] * [sex = "F"]'
    )
    assert re.match(
        r'home +effect1 +effect2\n"owner" +2.00 +3.00\n"rent", missing +1.00 +0\n', table
    )


def test_what_a_missing_cell_counts_as_is_never_called_other():
    text = printed(model_of(10, {"other": 1, "F": 2}))
    assert re.search(r'(?m)^home +no match\nsex +"M"$', text)


def test_under_a_log_link_it_is_a_product_of_factors():
    weights = {"F": np.log(1.25), "S": 0.02, "ln S": 0.5, "S > 2 * F": np.log(0.8)}
    weights |= {"owner": np.log(2), "other": np.log(2)}
    equation, table, _ = printed(model_of(np.log(30), weights, ratio=True)).split("\n\n")
    assert equation.splitlines() == [
        "y = 30.0",
        "    * S^0.50 * exp(0.0200 * S)",
        "    * factor(home)",
        '    * 1.250^[sex = "F"]',
        '    * 0.800^((S > 2) * [sex = "F"])',
    ]
    assert re.fullmatch(r'(?s)home +factor\n"other", "owner" +2.000\n.* 1\n +anything else', table)


@pytest.mark.parametrize("weight", [1e-7, -1e-7, 30, -30])
def test_no_factor_is_rounded_away(weight):
    factor = re.search(r"(\S+)\^\[", printed(model_of(0, {"F": weight}, ratio=True)))[1]
    assert np.log(float(factor)) == pytest.approx(weight, rel=0.01)


@pytest.mark.parametrize(
    ("exponent", "unit", "expected"),
    [
        (1, (0, 10), "h1 = S / (S + 2.50)\ny = 10.0 * h1\n"),
        (2, (0, 10), "h1 = S^2.00 / (S^2.00 + 2.50)\ny = 10.0 * h1\n"),
        (-1, (0, 10), "h1 = 2.50 / (2.50 + S)\ny = 10.0 * h1\n"),
        (-1, (10, -10), "h1 = S / (S + 2.50)\ny = 10.0 * h1\n"),
        (9, (1, 10), "h1 = sigmoid(-0.92 + 9.00 * ln(S))\n"),
    ],
)
def test_the_sigmoid_of_a_logarithm_is_a_saturation(exponent, unit, expected):
    model = model_of(-np.sign(exponent) * np.log(2.5), {"ln S": exponent}, unit)
    assert printed(replace(model, tolerance=0.1)).startswith(expected)


def test_a_probability_can_be_a_saturation():
    model = replace(model_of(np.log(2.5), {"ln S": -1}), classes=("no", "yes"), target=None)
    assert printed(model).startswith('P("yes") = S / (S + 2.50)\n')


def test_the_bounds_of_a_prediction_have_their_own_line():
    assert printed(model_of(-1, {"S": 2}, low=0.0)).startswith(
        "y = -1.00 + 2.00 * S\ny = clip(y, 0, None)\n"
    )
