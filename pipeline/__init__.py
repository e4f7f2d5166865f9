"""From a study to stored vectors, and from those to tables, figures and a report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .messages import InputError
    from .runs.analyze import analyze
    from .runs.ask import ask, intervene
    from .runs.extract import extract
    from .runs.run import run
    from .runs.trace import trace
    from .store.warehouse import Warehouse
    from .study.study import Study

__all__ = [
    "InputError",
    "Study",
    "Warehouse",
    "analyze",
    "ask",
    "extract",
    "intervene",
    "run",
    "trace",
]

# Imported on first use, so that each command loads only the libraries that it needs.
_MODULES = {
    "InputError": ".messages",
    "Study": ".study.study",
    "Warehouse": ".store.warehouse",
    "analyze": ".runs.analyze",
    "ask": ".runs.ask",
    "extract": ".runs.extract",
    "intervene": ".runs.ask",
    "run": ".runs.run",
    "trace": ".runs.trace",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
