"""What all charts share: their look, their encodings and the way that they get their rows.

A chart is drawn once for a study, on a dataset named `rows` that is filled in later. The saved
figures, the report and `chart()` therefore show one and the same specification.

Its `usermeta` says how it may be laid out for less room (see `narrowable`), and layout.py does
that. Marks learn of it from two signals: `panel_width`, which is null in the figure as designed,
and `narrow`, which is true where nothing can stand beside a panel. In the report, `usermeta.phone`
lists the paths to set, and their values, for the layout on a phone. `usermeta.abreast` counts the
models that have a column each.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..inference.outline import Outline
from .colours import FAINT, INK, MUTED, format_shapes, task_colours, task_dashes
from .figure import CHOSEN_TASK

if TYPE_CHECKING:
    import altair as alt

    Panels = alt.ConcatChart | alt.FacetChart
else:

    class _Altair:
        """Loaded on first use: `status` reads the metrics' declarations, and must start quickly."""

        def __getattr__(self, name: str) -> Any:
            return getattr(import_module("altair"), name)

    alt, Panels = _Altair(), Any

ROWS = "rows"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
SMALL_FONT = 10  # no text is smaller, in any layout
_APART = "\x1f"  # joins names, which may hold any sign that prints
# Cutting the middle keeps long names apart, which mostly differ at the end.
SHORT_LABEL = "truncate('' + datum.label, 32, 'center')"

# Where all values are one, Vega draws one tick and rounds its label to a whole number.
_TRUE_LABEL = (
    "datum.label && abs(toNumber(replace(datum.label, '−', '-')) - datum.value) > 1e-9"
    " ? format(datum.value, abs(datum.value) < 100 ? '.3~g' : '.2~f') : datum.label"
)
_LABELS = {"labelFontSize": 11.5, "labelColor": INK, "titleFontSize": 12, "titleColor": INK}
_LOOK = {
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


def marks(part: str | None = None) -> alt.Chart:
    """A chart of the rows, or of those whose `part` column has this value."""
    chart = alt.Chart()
    return chart.transform_filter(alt.datum.part == part) if part else chart


def side_by_side(panels: Sequence[Any], width: int, columns: int) -> alt.ConcatChart:
    """Panels that differ from each other. `width` lets the report wrap them on a small screen."""
    return _finished(alt.concat(*panels, data=alt.NamedData(ROWS), columns=columns), width)


def panel_for_each(
    field: str, panel: alt.LayerChart | alt.FacetChart, width: int, columns: int
) -> alt.FacetChart:
    """The same panel for each value of a column, in the order of the rows."""
    assert isinstance(panel, alt.LayerChart)  # Altair types a sum of layers as either
    letters = f"(panel_width ? panel_width / 5.6 : {width / 6.4:.0f})"
    header = alt.Header(title=None, labelExpr=wrapped("datum.label", letters))
    facet = alt.Facet(f"{field}:N", header=header, sort=alt.EncodingSortField("place", op="min"))
    panels = panel.facet(facet, data=alt.NamedData(ROWS), columns=columns)
    return _finished(panels.transform_window(place="row_number()"), width)


def _finished(chart: Any, width: int) -> Any:
    chart.config = _LOOK
    chart.usermeta = {"panelWidth": width}
    chart.params = [alt.VariableParameter(**choice) for choice in choices(None)]
    return chart


def boxed(chart: Panels) -> Panels:
    """Panels without axes need an edge."""
    chart.config = {**_LOOK, "view": {"stroke": "#e3e5e9"}}
    return chart


def narrowable(
    chart: Panels, phone_width: float, least: float | None = None, flattest: float = 1
) -> Panels:
    """Say how the panels give way where room is short.

    On a phone they are `phone_width` wide, which with their axes should come to 330. In print they
    are no narrower than `least`; where the width is a step, that is the least width of one cell.
    Narrowed panels are flattened too, to no less than the share `flattest`; 0 keeps their shape.
    """
    chart.usermeta = {**chart["usermeta"], "phoneWidth": phone_width, "flattest": flattest}
    chart.usermeta |= {"leastWidth": least} if least else {}
    return chart


def wrapped(text: str, letters: str) -> str:
    """An expression for a text in lines of so many letters. Past three lines, its middle goes."""
    count = f"' + max(8, floor({letters})) + '"
    line = f"regexp('(.{{1,{count}}})(?: +|$)|(.{{4,{count}}}_|.{{{count}}})', 'g')"
    short = f"truncate('' + {text}, floor(3 * {letters}), 'center')"
    return f"split(trim(replace({short}, {line}, '$1$2\\n')), '\\n')"


def with_cell_width(cells: alt.Chart, field: str, step: int) -> alt.Chart:
    """Adds the column `cell`, for a panel that has a step for each value of `field`."""
    return cells.transform_joinaggregate(
        cells=f"distinct({field})", groupby=[]
    ).transform_calculate(cell=f"panel_width ? panel_width / datum.cells : {step}")


def cell_text(cell: str) -> str:
    """An expression for `datum.value` in a cell this wide: in full, without its 0, or left out."""
    digits = "abs(datum.value) < 0.995 || (datum.value > 0 && datum.value < 9.9) ? '.2f'"
    full = f"format(datum.value, {digits} : abs(datum.value) < 9.95 ? '.1f' : '.1s')"
    short = f"replace(replace({full}, regexp('^(−?)0[.]'), '$1.'), regexp('([0-9][.].)0$'), '$1')"
    fitting = f"{cell} >= 27 ? {full} : {cell} >= 16.5 ? {short} : ''"
    return f"isValid(datum.value) ? ({fitting}) : '–'"


def within(low: float, high: float) -> dict[str, str]:
    """A ratio can be of any size, and must not flatten the others."""
    return {
        f"{field}_drawn": f"isValid(datum.{field}) ? clamp(datum.{field}, {low}, {high}) : null"
        for field in ("value", "low", "high")
    }


def edge_labels(low: float, high: float) -> str:
    """An expression for the labels of an axis whose values are drawn `within` these bounds."""
    return f"(datum.value <= {low} ? '≤ ' : datum.value >= {high} ? '≥ ' : '') + datum.label"


def layers_axis(**options: Any) -> alt.Axis:
    """For a cell at each layer."""
    return alt.Axis(
        title="Layer",
        labelAngle=0,
        ticks=False,
        domain=False,
        labelOverlap="parity",
        labelSeparation=3,
        **options,
    )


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


def heading(text: str) -> alt.Title:
    return alt.Title(text, fontSize=13, offset=8, frame="group")


def highlight(opacity: float = 1, fields: Iterable[str] = ("task",)) -> dict[str, Any]:
    """An opacity that fades the marks of all but the chosen task."""
    tests = ["show_all", *(f"datum.{field} === highlight" for field in fields)]
    return {"condition": {"test": " || ".join(tests), "value": opacity}, "value": 0.14 * opacity}


def unless_unchosen(field: str) -> str:
    """A filter that drops the rows of single tasks, which `field` tells, but the chosen one's."""
    return f"datum.{field} !== '{CHOSEN_TASK}' || datum.task === highlight"


def task_legend(outline: Outline, **options: Any) -> alt.Legend:
    """Of the tasks that the rows hold. It fades as their marks do."""
    faded = alt.expr("show_all || datum.value === highlight ? 1 : 0.35")
    tasks = held("task", outline.tasks)
    return key("Task", values=tasks, labelOpacity=faded, symbolOpacity=faded, **options)


def tooltip(*fields: str) -> list[alt.Tooltip]:
    """Tooltip lines. A field that ends in `:Q` is a measured value, shown to four digits."""
    return [
        alt.Tooltip(field, format=".4~g") if field.endswith(":Q") else alt.Tooltip(f"{field}:N")
        for field in fields
    ]


def named(outline: Outline) -> list[str]:
    """The column of the numbers' names, for a tooltip, in a study that has any."""
    return ["number_name"] if outline.names else []


def lookup(values: Mapping[str, Any]) -> alt.Scale:
    return alt.Scale(domain=list(values), range=list(values.values()))


def task_colour(outline: Outline, legend: alt.Legend | None = None) -> alt.Color:
    return alt.Color("task:N", scale=lookup(task_colours(outline.categories)), legend=legend)


def task_dash(outline: Outline) -> alt.StrokeDash:
    dashes = task_dashes(task_colours(outline.categories))
    return alt.StrokeDash("task:N", scale=lookup(dashes), legend=None)


def format_shape(outline: Outline) -> alt.Shape:
    shapes = dict(zip(outline.formats, format_shapes(len(outline.formats)), strict=True))
    legend = key("Format", symbolFillColor=FAINT, symbolStrokeColor=MUTED, symbolSize=110)
    return alt.Shape("format:N", scale=lookup(shapes), legend=legend)


def key(title: str | None, **options: Any) -> alt.Legend:
    return alt.Legend(title=title, labelExpr=SHORT_LABEL, **options)


def held(field: str, names: Iterable[str]) -> Any:
    """An expression for those of these names that the rows hold, for a legend."""
    return held_in(dict.fromkeys(names, field))


def held_in(fields: Mapping[str, str]) -> Any:
    """The same, where each name has a field of its own."""
    # Vega fails on a string such as "constructor", so no name stands alone.
    found = [
        f"(indexof(pluck(data('{ROWS}'), '{field}'), slice({json.dumps(_APART + name)}, 1)) < 0"
        f"{' || show_all' * (name == CHOSEN_TASK)} ? '' : {json.dumps(_APART + name)})"
        for name, field in fields.items()
    ]
    return alt.expr(f"split(slice({' + '.join(found)}, 1), {json.dumps(_APART)})")


def names_axis(**options: Any) -> alt.Axis:
    return alt.Axis(labelExpr=SHORT_LABEL, ticks=False, domain=False, labelPadding=6, **options)


def claims_axis(**options: Any) -> alt.Axis:
    """A claim is a sentence, so it is broken into two lines near its middle."""
    space = "lastindexof(slice(datum.label, 0, max(14, length(datum.label) * 0.62)), ' ')"
    lines = f"[slice(datum.label, 0, {space}), slice(datum.label, {space} + 1)]"
    axis = names_axis(
        title=None, labelLineHeight=alt.expr("panel_width ? 10.5 : 12"), labelOffset=-5, **options
    )
    axis.labelExpr = lines
    return axis


def readable_on(colour: str) -> str:
    """An expression for the colour of text on a fill, given an expression for the fill."""
    return f"luminance({colour}) > 0.22 ? '{INK}' : 'white'"
