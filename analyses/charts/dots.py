"""A chart for each control table."""

from typing import Literal

import altair as alt

from ..claims.paper import ALPHA
from ..inference.outline import Outline
from .colours import BLUE, INK
from .parts import (
    Panels,
    claims_axis,
    highlight,
    key,
    lookup,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    readable_on,
    side_by_side,
    task_colour,
    task_dash,
    tooltip,
)
from .series import COLOURS, SHAPES, series_legend
from .subject import LAYER_ZERO, THIS_LAYER

Scales = Literal["shared", "independent"]

_OWN = alt.datum.series == THIS_LAYER
_TASK_AXIS = names_axis(title=None, grid=True)
_WHOSE = (
    f"datum.series === '{THIS_LAYER}' || datum.series === '{LAYER_ZERO}'"
    " ? 'layer ' + datum.layer : datum.model"
)


def compression(outline: Outline) -> Panels:
    return _panels(_dots("task", _TASK_AXIS), columns=3, scales="independent")


def held_out(outline: Outline) -> Panels:
    return _panels(_dots("task", _TASK_AXIS, floor=-1), columns=3)


def rdm_fits(outline: Outline) -> Panels:
    return _panels(_dots("task", _TASK_AXIS), columns=4)


def alignment(outline: Outline) -> Panels:
    return _panels(
        _dots("partner", names_axis(title=None, grid=True)),
        columns=3,
        step=28,
        scales="independent",
    )


def claims(outline: Outline) -> Panels:
    verdicts = (
        marks()
        .transform_filter(_OWN)
        .mark_text(align="left", x="width", dx=10, fontSize=12, fontWeight="bold")
        .encode(y=alt.Y("claim:N", sort=None), text="verdict:N")
    )
    panel = _dots("claim", claims_axis(grid=True), floor=-1) + verdicts
    return narrowable(
        panel_for_each("measure", panel.properties(width=520, height=alt.Step(38)), 520, 1), 180
    )


def _panels(
    dots: alt.LayerChart, columns: int, step: int = 19, scales: Scales = "shared"
) -> Panels:
    """A panel for each measure that has a value. The notes say why the others have none."""
    width = 820 // columns
    panel = dots.properties(width=width, height=alt.Step(step))
    return (
        panel_for_each("measure", panel, width, columns)
        .transform_joinaggregate(defined="valid(value)", groupby=["measure"])
        .transform_filter(alt.datum.defined > 0)
        .resolve_scale(x=scales)
        .resolve_axis(x="independent")
    )


def _dots(by: str, names: alt.Axis, floor: int | None = None) -> alt.LayerChart:
    """A row of marks for each value of `by`: one for each series, and the model's interval.

    An R² has no lower bound, and one far below 0 would flatten the rest. Hence `floor`.
    """
    drawn = {field: f"datum.{field}" for field in ("value", "low", "high")}
    axis = alt.Axis(title=None)
    if floor is not None:
        drawn = {
            k: f"isValid({value}) ? max({value}, {floor}) : null" for k, value in drawn.items()
        }
        axis.labelExpr = f"(datum.value === {floor} ? '≤ ' : '') + datum.label"
    # Invisible marks keep a row for everything, in order, even where its values are undefined.
    every_row = marks().mark_rule(opacity=0).encode(y=alt.Y(f"{by}:N", sort=None, axis=names))
    rows = marks().transform_calculate(
        **{f"{field}_drawn": value for field, value in drawn.items()}
    )
    rows = rows.encode(
        y=alt.Y(f"{by}:N", sort=None), opacity=highlight() if by == "task" else alt.value(1)
    )
    legend = series_legend(symbolSize=80)
    points = rows.mark_point(filled=True).encode(
        x=alt.X("value_drawn:Q", scale=alt.Scale(padding=8, nice=False), axis=axis),
        color=alt.Color("series:N", scale=COLOURS, legend=legend),
        shape=alt.Shape("series:N", scale=SHAPES, legend=legend),
        size=alt.when(_OWN).then(alt.value(58)).otherwise(alt.value(76)),
        tooltip=tooltip(
            by, "series", "model", "layer", "value:Q", "low:Q", "high:Q", "q:Q", "averaged"
        ),
    )
    intervals = rows.mark_rule(color=BLUE, strokeWidth=1.8).encode(
        x="low_drawn:Q", x2="high_drawn:Q"
    )
    others, own = points.transform_filter(~_OWN), points.transform_filter(_OWN)
    return alt.LayerChart(layer=[every_row, others, intervals.transform_filter(_OWN), own])


def variance(outline: Outline) -> Panels:
    colours = {"number": "#16297a", "number × task": "#5aa2f0", "task": "#f5a623"}
    colours |= {"sentence frame": "#7fd08a", "residual": "#dfe2e6"}
    bars = (
        marks()
        .transform_window(stop="sum(value)", groupby=["model", "layer"])
        .transform_calculate(
            start="datum.stop - datum.value", middle="datum.stop - datum.value / 2"
        )
        .encode(tooltip=tooltip("model", "layer", "source", "value:Q", "interaction_f:Q"))
    )
    x_axis = alt.Axis(title="Share of variance", format="%", grid=False)
    legend = key(None, orient="top", symbolType="square", symbolSize=150)
    ink = alt.expr(readable_on("scale('color', datum.source)"))
    ratio = "isValid(datum.interaction_f) ? 'F = ' + format(datum.interaction_f, '.3~r') : ''"
    panel = (
        alt.layer(
            bars.mark_bar(stroke="white", strokeWidth=1).encode(
                x=alt.X("start:Q", scale=alt.Scale(domain=[0, 1]), axis=x_axis),
                x2="stop:Q",
                color=alt.Color("source:N", scale=lookup(colours), legend=legend),
            ),
            bars.transform_filter(alt.datum.value > 0.045)
            .mark_text(color=ink)
            .encode(x="middle:Q", text=alt.Text("value:Q", format=".0%")),
            marks()
            .transform_filter(alt.datum.source == "number")
            .transform_calculate(ratio=ratio)
            .mark_text(align="left", x="width", dx=8, fontSize=12)
            .encode(text="ratio:N"),
        )
        .transform_calculate(whose=_WHOSE)
        .encode(y=alt.Y("whose:N", sort=None, axis=names_axis(title=None)))
    )
    return narrowable(side_by_side([panel.properties(width=600, height=alt.Step(40))], 600, 1), 280)


def periodicity(outline: Outline) -> Panels:
    ticks = [2, 2.5, 3, 4, 5, 10, 20, 50, 100, 200, 500, 1000]
    x_axis = alt.Axis(
        title="Period (log scale)", values=ticks, tickCount=len(ticks), labelExpr="datum.value"
    )
    shares = marks().encode(
        y=alt.Y("value:Q", axis=alt.Axis(title="Share of detrended variance", format="%")),
        color=task_colour(outline, key("Task")),
        opacity=highlight(0.85),
        tooltip=tooltip("task", "model", "layer", "period:Q", "value:Q", "null:Q", "q:Q"),
    )
    panel = alt.layer(
        shares.mark_line(strokeWidth=1.1).encode(strokeDash=task_dash(outline)),
        shares.transform_filter(f"isValid(datum.q) && datum.q <= {ALPHA}").mark_circle(size=32),
        marks()
        .transform_filter("show_all || datum.task === highlight")
        .mark_line(color=INK, strokeDash=[2, 3], strokeWidth=1)
        .encode(y="null:Q", detail="task:N"),
    ).encode(x=alt.X("period:Q", scale=alt.Scale(type="log", nice=False, padding=10), axis=x_axis))
    chart = panel_for_each("whose", panel.properties(width=400, height=220), 400, 2)
    return chart.transform_calculate(whose=_WHOSE).resolve_axis(x="independent")
