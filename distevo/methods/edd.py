"""Experimental design distribution: the baseline in a grid of variants (paper T, section 2.2)."""

import math
from typing import Any

from distevo.methods.ea import EA


class Edd(EA):
    @property
    def grid(self) -> dict[str, list[Any]]:
        if self.vary is not None:
            return self.vary
        return {
            "neu": [self.neu, self.neu + 1],
            "gen": [self.gen, math.ceil(1.5 * self.gen)],
            "alpha2": [self.alpha2, 1.5 * self.alpha2],
        }
