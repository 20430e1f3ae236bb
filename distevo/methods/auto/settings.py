"""The settings of `auto`, and the budgets that follow from them and the size of the data."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from distevo.training.objective import Objective

_INPUTS, _MOST_INPUTS = 320, 2000
_CELLS = 1_500_000
"""Rows times the work in a row that the search looks at, for an effort of 1."""


class AutoSettings(Objective):
    effort: float = Field(1.0, ge=0.01, le=100)
    max_connections: int | None = Field(None, ge=1)
    ensemble: bool = False
    monotone_constraints: dict[str, Literal[1, 0, -1]] | None = None
    interactions: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.ensemble and self.max_connections is not None:
            raise ValueError(
                "an `ensemble` cannot keep to `max_connections`. Choose one of the two"
            )
        if self.validation:
            raise ValueError("`auto` cross-validates, and needs no `validation`. Remove it")
        return self

    def scaled(self, amount: float, most: float = math.inf) -> int:
        return int(min(most, max(1, round(amount * self.effort))))

    @property
    def most_inputs(self) -> int:
        """A category counts once for each level."""
        return max(_INPUTS, self.scaled(_INPUTS, most=_MOST_INPUTS))

    def most_rows(self, n_inputs: int, n_outputs: int) -> int:
        return max(
            200, self.scaled(_CELLS / (min(n_inputs, self.most_inputs) + 4 * n_outputs + 16))
        )
