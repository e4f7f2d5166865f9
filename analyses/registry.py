"""Every built-in metric, record and figure. Nothing else lists them."""

from collections.abc import Iterable
from typing import Any

from .charts.figure import Figure
from .declaration import Metric, Record
from .discovery import by_name, declared_in

_SECTIONS = ("paper", "layers", "codes", "controls", "causal", "models")
_PACKAGES = ("charts", "metrics", "claims", "causal", "behaviour", "comparison", "tracing")


def _declared(kind: type) -> list[Any]:
    return [value for name in _PACKAGES for value in declared_in(f"{__package__}.{name}", kind)]


METRICS: dict[str, Metric] = by_name(_declared(Metric))
RECORDS: dict[str, Record] = by_name(_declared(Record))
_OF_TABLES = [f for source in (*METRICS.values(), *RECORDS.values()) for f in source.figures]
_BUILT_IN: dict[str, Figure] = by_name([*_OF_TABLES, *_declared(Figure)])


def figures_with(more: Iterable[Figure]) -> dict[str, Figure]:
    """The built-in figures and these, in the order of the report."""
    figures = [*_BUILT_IN.values(), *more]
    figures.sort(key=lambda figure: (_SECTIONS.index(figure.section), figure.place))
    return {figure.name: figure for figure in figures}


FIGURES = figures_with([])
