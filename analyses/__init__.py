"""Measures of number geometry on plain arrays, and the charts of a warehouse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .differences import contrast  # noqa: F401
    from .frozen import readout  # noqa: F401
    from .measures import *  # noqa: F403
    from .notebook import chart, chart_data, chart_titles  # noqa: F401
    from .own import metric  # noqa: F401

# Imported on first use, so that the pipeline can read `settings` without loading the rest.
_MODULES = dict.fromkeys(["chart", "chart_data", "chart_titles"], ".notebook") | {
    "metric": ".own",
    "contrast": ".differences",
    "readout": ".frozen",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    measures = import_module(".measures", __name__)
    if name == "__all__":
        return [*_MODULES, *measures.__all__]
    if name not in measures.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(measures, name)


def __dir__() -> list[str]:
    return __getattr__("__all__")
