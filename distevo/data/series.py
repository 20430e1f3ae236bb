"""A lag of a series. Pickled forecasters name this module, so the class must stay here."""

from typing import NamedTuple


class Lag(NamedTuple):
    variable: int
    steps: int
    """0 is for a variable that is known in advance."""
