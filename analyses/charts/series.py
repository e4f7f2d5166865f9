"""How a model is told from what it is compared with, in every chart alike."""

from __future__ import annotations

from typing import Any

from .colours import BLUE, INK, MUTED, ORANGE, RED
from .figure import (
    CEILING,
    CHOSEN_TASK,
    EVEN_LINE,
    LAYER_ZERO,
    NOISE_CEILING,
    NULL_SERIES,
    PSEUDO_SERIES,
    THIS_LAYER,
    THIS_MODEL,
    THRESHOLD,
    TRAINED,
    TWIN,
)
from .parts import alt, held, lookup

_BAR = "M-0.17,-1.7H0.17V1.7H-0.17Z"
_SOLID, _DASHED, _DOTTED = [1, 0], [6, 3], [2, 3]

# Series -> its colour, shape and dash. No two that meet in a chart differ by colour alone.
_LOOKS = {
    THIS_MODEL: (BLUE, "circle", _SOLID),
    THIS_LAYER: (BLUE, "circle", _SOLID),
    LAYER_ZERO: ("#9aa0a8", "square", _SOLID),
    TWIN: (ORANGE, "triangle-up", _DASHED),
    TRAINED: ("#7c1d56", "triangle-down", _DASHED),
    PSEUDO_SERIES: ("#068949", "diamond", [8, 3, 2, 3]),
    NULL_SERIES: (INK, _BAR, _DOTTED),
    EVEN_LINE: (MUTED, _BAR, [10, 3]),
    CHOSEN_TASK: (RED, "cross", _SOLID),
    CEILING: (INK, _BAR, _DOTTED),
    THRESHOLD: (INK, _BAR, _DOTTED),
    NOISE_CEILING: ("#a9d3b5", "M-1.3,-1H1.3V1H-1.3Z", _SOLID),
}


def series_scale(channel: str) -> alt.Scale:
    part = ("color", "shape", "dash").index(channel)
    return lookup({series: look[part] for series, look in _LOOKS.items()})


def series_legend(**options: Any) -> alt.Legend:
    """A legend of those series only that the rows hold."""
    return alt.Legend(
        title=None, values=held("series", _LOOKS), orient="top", columnPadding=16, **options
    )
