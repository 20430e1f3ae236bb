"""The kinds of hidden unit: each one's activation, derivative and printed form."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from distevo.compiled import inline
from distevo.network.lanes import Lanes, exp, maximum, minimum

OFF, PRODUCT, SIGMOID = 0, 1, 2
"""The codes that networks and results files hold. A unit that is `OFF` has no effect."""

EXPONENT_LIMIT = 60.0
"""A unit's weighted sum is clamped to this size, so that every output is finite in float32."""


class UnitKind(NamedTuple):
    name: str
    function: Literal["exp", "sigmoid"]
    """What formulas and programs call its activation."""
    activation: Callable[[Any], Any]
    """The same function for NumPy arrays."""
    has_bias: bool
    is_bounded: bool
    initial_spread: float
    """The standard deviation of its weighted sum when `auto` draws a new one."""


UNITS = {
    # Its inputs are logarithms, so exp(w . z) is a product of powers. A bias would only repeat
    # the unit's outgoing weight.
    PRODUCT: UnitKind("product", "exp", np.exp, False, False, 0.3),
    SIGMOID: UnitKind("sigmoid", "sigmoid", lambda a: 1 / (1 + np.exp(-a)), True, True, 1.5),
}
CODES = {kind.name: code for code, kind in UNITS.items()}
HAS_BIAS = np.array([False, *(kind.has_bias for kind in UNITS.values())])
"""By code, for compiled functions."""


def activation(kind: int, weighted: Any) -> Any:
    return UNITS[kind].activation(np.clip(weighted, -EXPONENT_LIMIT, EXPONENT_LIMIT))


@inline
def activate(kind: int, weighted: Lanes) -> Lanes:
    power = exp(minimum(maximum(weighted, -EXPONENT_LIMIT), EXPONENT_LIMIT))
    return power if kind == PRODUCT else power / (power + 1.0)


def backpropagate(kind: int, gradient: Any, activated: Any) -> Any:
    """The gradient in a unit's weighted sum, from that in its activation."""
    gradient = gradient * activated
    return gradient if kind == PRODUCT else gradient * (1.0 - activated)


backpropagate_lanes = inline(backpropagate)
