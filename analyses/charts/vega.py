"""What every Vega-Lite specification has: its look, its dataset and its signals.

A chart is drawn once for a study, on a dataset named `rows` that is filled in later. The saved
figures, the report and `chart()` therefore show one and the same specification.

layout.py lays a chart out for less room. Marks learn of that from two signals: `panel_width`,
which is null in the figure as designed, and `narrow`, which is true where nothing can stand beside
a panel.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .colours import INK, MUTED

if TYPE_CHECKING:
    import altair as alt
else:

    class _Altair:
        """Loaded on first use: `status` reads the metrics' declarations, and must start quickly."""

        def __getattr__(self, name: str) -> Any:
            return getattr(import_module("altair"), name)

    alt = _Altair()

__all__ = ["FONT", "LOOK", "ROWS", "SMALL_FONT", "alt", "choices", "wrapped"]

ROWS = "rows"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
SMALL_FONT = 10  # no text is smaller, in any layout

# Where all values are one, Vega draws one tick and rounds its label to a whole number.
_TRUE_LABEL = (
    "datum.label && abs(toNumber(replace(datum.label, '−', '-')) - datum.value) > 1e-9"
    " ? format(datum.value, abs(datum.value) < 100 ? '.3~g' : '.2~f') : datum.label"
)
_LABELS = {"labelFontSize": 11.5, "labelColor": INK, "titleFontSize": 12, "titleColor": INK}
LOOK: dict[str, Any] = {
    "font": FONT,
    "padding": 8,
    "view": {"stroke": None},
    "mark": {"aria": False},  # thousands of spoken labels help nobody; the report has tables
    "text": {"fontSize": 11, "color": INK},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 16,
        "offset": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
        "subtitlePadding": 5,
    },
    "axis": {
        **_LABELS,
        "titleFontWeight": "normal",
        "aria": False,
        "titlePadding": 7,
        "domainColor": MUTED,
        "tickColor": MUTED,
        "gridColor": "#eceef1",
        "labelLimit": 0,
    },
    "axisQuantitative": {"tickCount": 5, "labelExpr": _TRUE_LABEL},
    "legend": {**_LABELS, "labelLimit": 0, "symbolLimit": 0, "symbolOpacity": 1, "rowPadding": 3},
    "header": {
        **_LABELS,
        "labelFontSize": 13,
        "labelFontWeight": "bold",
        "labelAnchor": "start",
        "labelPadding": 6,
    },
    "concat": {"spacing": 24},
    "facet": {"spacing": 24},
}


def choices(layer: int | None) -> list[dict[str, Any]]:
    """What is set from outside a chart: the task to pick out, the layer to mark, the layout."""
    lacks = f"indexof(pluck(data('{ROWS}'), 'task'), highlight) < 0"
    return [
        {"name": "highlight", "value": None},
        {"name": "marked_layer", "value": layer},
        {"name": "panel_width", "value": None},
        {"name": "narrow", "value": False},
        # A chart that lacks the chosen task stays as it is.
        {"name": "show_all", "expr": f"highlight === null || {lacks}"},
    ]


def wrapped(text: str, letters: str) -> str:
    """An expression for a text in lines of so many letters. Past three lines, its middle goes."""
    count = f"' + max(8, floor({letters})) + '"
    line = f"regexp('(.{{1,{count}}})(?: +|$)|(.{{4,{count}}}_|.{{{count}}})', 'g')"
    short = f"truncate('' + {text}, floor(3 * {letters}), 'center')"
    return f"split(trim(replace({short}, {line}, '$1$2\\n')), '\\n')"
