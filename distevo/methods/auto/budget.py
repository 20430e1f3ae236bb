"""How much of each stage a run can afford, which follows from its effort and its rows."""

from typing import NamedTuple

from distevo.methods.auto.settings import AutoSettings

N_FAMILIES, N_INITIAL_NETWORKS = 16, 5
"""All that the teacher and the students have to choose from."""
_FEW_ROWS, _MANY_ROWS = 1000, 2500


class Budget(NamedTuple):
    n_families: int
    n_folds: int
    n_repeats: int
    """How often the teacher's cross-validation is repeated."""
    most_doublings: int
    """How often a family's width may be doubled."""
    n_initial: int
    """How many whole students are pruned."""
    n_children: int
    """How many each island breeds in each round."""


def budget_for(settings: AutoSettings, n_rows: int, has_classes: bool) -> Budget:
    """The teacher gets most where a student could learn least from the targets alone: where rows
    are few, and each says only its class."""
    is_small = n_rows * min(1, 1 / settings.effort) < _FEW_ROWS or settings.ensemble
    is_large = n_rows * min(1, 1 / settings.effort) >= _MANY_ROWS
    is_rich = has_classes or settings.ensemble
    families = (N_FAMILIES if is_rich else 10) if is_small else (8 if is_rich else 4)
    return Budget(
        n_families=max(3, settings.scaled(families, most=N_FAMILIES)),
        n_folds=5 if is_small else 2 if is_large else 3,
        n_repeats=settings.scaled(2 if is_rich and n_rows < _MANY_ROWS else 1, most=8),
        most_doublings=settings.scaled(2 if is_small else 1, most=2),
        n_initial=max(3, settings.scaled(4, most=N_INITIAL_NETWORKS)),
        n_children=settings.scaled(12 if has_classes else 8),
    )
