"""The methods, by the names that users give."""

from distevo.methods.auto.method import Auto
from distevo.methods.backprop import Backprop
from distevo.methods.base import Method
from distevo.methods.baselines import BASELINES, Baseline
from distevo.methods.ea import EA
from distevo.methods.edd import Edd
from distevo.methods.mpann import Mpann
from distevo.methods.pareto import ParetoEs
from distevo.methods.tsea import Tsea
from distevo.methods.tseafs import Tseafs

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "ea": EA,
    "edd": Edd,
    "tsea": Tsea,
    "tseafs": Tseafs,
    "pareto-es": ParetoEs,
    "mpann": Mpann,
    "backprop": Backprop,
    **dict.fromkeys(BASELINES, Baseline),
}

DEFAULT_METHOD = "auto"
"""It is what `distevo fit` and the estimators use."""


def settings_of(method: type[Method]) -> set[str]:
    """The settings that `vary` can vary and a data set can override."""
    return set(method.model_fields) - set(Method.model_fields)
