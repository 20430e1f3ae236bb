"""The settings of the baseline algorithm, under the papers' names."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Neu = Annotated[int, Field(ge=1, le=1000)]
Gen = Annotated[int, Field(ge=1, le=1_000_000)]
Alpha = Annotated[float, Field(gt=0, le=1000)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    unit: Literal["product", "sigmoid"] = "product"
    neu: Neu = 4
    """The most hidden units."""
    gen: Gen = 200
    """The most generations."""
    alpha1: Alpha = 0.5
    """The starting step for the weights into hidden units."""
    alpha2: Alpha = 1.0
    """The starting step for the weights into outputs."""
    population: int = Field(1000, ge=4, le=1_000_000)
    stall: int = Field(20, ge=0, le=1_000_000)
    """Generations without a gain before stopping; 0 never stops early."""
    steps: Literal["node", "network"] = "node"
    """Whether a parametric step moves one node's weights, or all."""
    acceptance: Literal["keel", "paper"] = "keel"
    """The rule for a parametric step that lost fitness."""
    refine: int = Field(0, ge=0, le=10_000)
    """L-BFGS steps for every network after each generation. The papers have none."""
