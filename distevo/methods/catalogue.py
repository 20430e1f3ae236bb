"""The methods, by the names that users give."""

from distevo.methods.base import Method
from distevo.methods.ea import Baseline
from distevo.methods.edd import Edd
from distevo.methods.tsea import Tsea
from distevo.methods.tseafs import Tseafs

METHODS: dict[str, type[Method]] = {"ea": Baseline, "edd": Edd, "tsea": Tsea, "tseafs": Tseafs}


def settings_of(method: type[Method]) -> set[str]:
    """The settings that `vary` can vary and a data set can override."""
    return set(method.model_fields) - set(Method.model_fields)
