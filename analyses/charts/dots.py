"""Dot charts: a row of marks for each task, claim or partner."""

from __future__ import annotations

from typing import Literal

import polars as pl

from .colours import BLUE
from .figure import LAYER_ZERO, THIS_LAYER
from .parts import (
    Panels,
    alt,
    highlight,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
    unless_unchosen,
)
from .series import series_legend, series_scale

IS_OWN = f"datum.series === '{THIS_LAYER}'"
WHOSE = f"{IS_OWN} || datum.series === '{LAYER_ZERO}' ? 'layer ' + datum.layer : datum.model"
DOT_HINTS = [
    (
        pl.col("low").is_not_null() & (pl.col("series") == THIS_LAYER),
        "A line through a circle is its 95% interval.",
    )
]


def dot_panels(
    columns: int,
    by: str = "task",
    floor: int | None = None,
    step: int = 19,
    scales: Literal["shared", "independent"] = "shared",
    domain: tuple[float, float] | None = None,
    band: str | None = None,
) -> Panels:
    """A panel for each measure that has a value. The notes say why the others have none."""
    width = 820 // columns
    panel = dots(by, names_axis(title=None, grid=True), floor, domain=domain, band=band)
    panel = panel.properties(width=width, height=alt.Step(step))
    chart = (
        panel_for_each("measure", panel, width, columns)
        .transform_joinaggregate(defined="valid(value)", groupby=["measure"])
        .transform_filter(alt.datum.defined > 0)
        .resolve_scale(x=scales)
        .resolve_axis(x="independent")
    )
    return narrowable(chart, 205, least=100, flattest=0.68)


def dots(
    by: str,
    names: alt.Axis,
    floor: int | None = None,
    legend: bool = True,
    domain: tuple[float, float] | None = None,
    band: str | None = None,
    test: str = "q",
) -> alt.LayerChart:
    """A row of marks for each value of `by`: one for each series, and the model's interval.

    An R² has no lower bound, and one far below 0 would flatten the rest. Hence `floor`.
    The series `band` is drawn behind the others, from its low to its high. `test` is the column
    of the p- or q-value that a tooltip gives.
    """
    drawn = {field: f"datum.{field}" for field in ("value", "low", "high")}
    axis = alt.Axis(title=None)
    if floor is not None:
        drawn = {
            k: f"isValid({value}) ? max({value}, {floor}) : null" for k, value in drawn.items()
        }
        axis.labelExpr = f"(datum.value === {floor} ? '≤ ' : '') + datum.label"
    # Invisible marks keep a row for everything, in order, even where its values are undefined.
    shown = marks().transform_filter(unless_unchosen("series"))
    every_row = shown.mark_rule(opacity=0).encode(y=alt.Y(f"{by}:N", sort=None, axis=names))
    rows = shown.transform_calculate(**{f"{field}_drawn": value for field, value in drawn.items()})
    rows = rows.encode(
        y=alt.Y(f"{by}:N", sort=None),
        opacity=highlight() if by in ("task", "term") else alt.value(1),
    )
    key = series_legend(symbolSize=80, clipHeight=12) if legend else None
    points = rows.mark_point(filled=True).encode(
        x=alt.X(
            "value_drawn:Q",
            scale=alt.Scale(padding=8, nice=False, domain=domain or alt.Undefined),
            axis=axis,
        ),
        color=alt.Color("series:N", scale=series_scale("color"), legend=key),
        shape=alt.Shape("series:N", scale=series_scale("shape"), legend=key),
        size=alt.value(alt.expr(f"({IS_OWN} ? 58 : 76) * (panel_width ? 0.7 : 1)")),
        tooltip=tooltip(
            by, "series", "model", "layer", "value:Q", "low:Q", "high:Q", f"{test}:Q", "averaged"
        ),
    )
    intervals = rows.mark_rule(color=BLUE, strokeWidth=1.8).encode(
        x="low_drawn:Q", x2="high_drawn:Q"
    )
    others, own = points.transform_filter(f"!({IS_OWN})"), points.transform_filter(IS_OWN)
    behind = []
    if band:
        # The stroke keeps a band in sight whose bounds nearly meet.
        stroke = alt.expr("scale('color', datum.series)")
        bars = rows.mark_bar(size=11, stroke=stroke, strokeWidth=4).encode(
            x="low_drawn:Q",
            x2="high_drawn:Q",
            color=alt.Color("series:N", scale=series_scale("color"), legend=key),
            tooltip=tooltip(by, "series", "low:Q", "high:Q"),
        )
        behind = [bars.transform_filter(f"datum.series === '{band}'")]
        others = others.transform_filter(f"datum.series !== '{band}'")
    return alt.LayerChart(
        layer=[every_row, *behind, others, intervals.transform_filter(IS_OWN), own]
    )
