"""Every built-in metric, record and figure. Nothing else lists them."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from . import causal, claims, metrics
from .charts.figure import Figure
from .charts.profiles import PROFILES
from .comparison.atlas import ATLAS
from .comparison.depths import DEPTHS
from .comparison.training import TRAINING
from .declaration import Metric, Record

_SECTIONS = ("paper", "layers", "codes", "controls", "causal", "models")
_DECLARED = [
    value
    for package in (metrics, claims, causal)
    for module in iter_modules(package.__path__)
    for value in vars(import_module(f"{package.__name__}.{module.name}")).values()
]

METRICS = {value.name: value for value in _DECLARED if isinstance(value, Metric)}
RECORDS = {value.name: value for value in _DECLARED if isinstance(value, Record)}


def figures_with(more: Iterable[Figure]) -> dict[str, Figure]:
    """The built-in figures and these, in the order of the report."""
    declared = [f for source in (*METRICS.values(), *RECORDS.values()) for f in source.figures]
    figures = [PROFILES, ATLAS, DEPTHS, TRAINING, *declared, *more]
    figures.sort(key=lambda figure: (_SECTIONS.index(figure.section), figure.place))
    return {figure.name: figure for figure in figures}


FIGURES = figures_with([])
