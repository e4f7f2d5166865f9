"""The pieces that figures are built from: marks, panels, axes, legends and tooltips.

Give `encode` a channel's own class, such as `alt.SizeValue`. For a plain dictionary, which is what
`alt.value` and `alt.when` make, Altair searches its whole schema.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..inference.outline import Outline
from .colours import FAINT, INK, MUTED, format_shapes, task_colours, task_dashes
from .figure import CHOSEN_TASK
from .panels import DifferentPanels, Panels, RepeatedPanel
from .vega import ROWS, alt

_APART = "\x1f"  # joins names, which may hold any sign that prints
# Cutting the middle keeps long names apart, which mostly differ at the end.
SHORT_LABEL = "truncate('' + datum.label, 32, 'center')"
AT_MOST_ZERO = "datum.value ? datum.label : '≤ 0'"  # labels for a scale that is clamped at 0


def marks(part: str | None = None) -> alt.Chart:
    """A chart of the rows, or of those whose `part` column has this value."""
    chart = alt.Chart()
    return chart.transform_filter(alt.datum.part == part) if part else chart


def side_by_side(panels: Sequence[Any], width: int, columns: int) -> Panels:
    """Panels that differ from each other. `width` lets the report wrap them on a small screen."""
    return DifferentPanels(width, columns, panels=panels)


def panel_for_each(field: str, panel: Any, width: int, columns: int, **more: Any) -> RepeatedPanel:
    """The same panel for each value of a column, in the order of the rows."""
    return RepeatedPanel(width, columns, column=field, panel=panel, **more)


def boxed(panels: Panels) -> Panels:
    """Panels without axes need an edge."""
    return replace(panels, look=panels.look | {"view": {"stroke": "#e3e5e9"}})


def legend_in_columns(panels: Panels, columns: int) -> Panels:
    """Set in the configuration, where a narrower layout can change it."""
    return replace(
        panels, look=panels.look | {"legend": panels.look["legend"] | {"columns": columns}}
    )


def narrowable(
    panels: Panels, phone_width: float, least: float | None = None, flattest: float = 1
) -> Panels:
    """Say how the panels give way where room is short.

    On a phone they are `phone_width` wide, which with their axes should come to 330. In print they
    are no narrower than `least`; where the width is a step, that is the least width of one cell.
    Narrowed panels are flattened too, to no less than the share `flattest`; 0 keeps their shape.
    """
    room = {"phoneWidth": phone_width, "flattest": flattest}
    return replace(panels, room=room | ({"leastWidth": least} if least else {}))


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


def over_layers(scale: alt.Scale) -> alt.X:
    """For a line through the layers."""
    axis = alt.Axis(title="Layer", format="d", tickMinStep=1, tickCount=7, grid=False)
    return alt.X("layer:Q", scale=scale, axis=axis)


def gradient(title: str | None, **options: Any) -> alt.Legend:
    return alt.Legend(title=title, gradientLength=150, gradientThickness=10, **options)


def heading(text: str) -> alt.Title:
    return alt.Title(text, fontSize=13, offset=8, frame="group")


def highlight(opacity: float = 1, fields: Iterable[str] = ("task",)) -> alt.OpacityValue:
    """An opacity that fades the marks of all but the chosen task."""
    tests = ["show_all", *(f"datum.{field} === highlight" for field in fields)]
    return alt.OpacityValue(
        0.14 * opacity, condition={"test": " || ".join(tests), "value": opacity}
    )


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


# For the text in a cell that is coloured by its `value`, and white without one.
CELL_INK = readable_on("(isValid(datum.value) ? scale('color', datum.value) : 'white')")
