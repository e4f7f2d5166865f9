"""Dot charts: a row of marks for each task, claim or partner."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import polars as pl

from .colours import BLUE
from .figure import LAYER_ZERO, THIS_LAYER
from .panels import RepeatedPanel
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

_VALUES = ("value", "low", "high")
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
    defined = marks().transform_joinaggregate(defined="valid(value)", groupby=["measure"])
    chart = panel_for_each(
        "measure", panel, width, columns, rows=defined.transform_filter("datum.defined > 0")
    )
    chart = with_own_scales(chart, floor) if scales == "independent" else chart
    return narrowable(chart.resolve_axis(x="independent"), 205, least=100, flattest=0.68)


def with_own_scales(panels: RepeatedPanel, floor: int | None = None) -> RepeatedPanel:
    """Each measure gets a scale of its own, which is the same for all models."""
    return replace(panels, across_models=partial(_stretched, floor)).resolve_scale(x="independent")


def _stretched(floor: int | None, panels: RepeatedPanel) -> RepeatedPanel:
    """Invisible marks stretch each of a measure's panels to the values of all models."""
    ends: dict[str, Any] = {f"{op}_{c}": f"{op}({c})" for op in ("min", "max") for c in _VALUES}
    invisible = (
        marks()
        .transform_sample(1)
        .transform_fold(list(ends), as_=["end", "value"])
        .transform_calculate(value_drawn=_at_least(floor, "value"))
        .mark_point(opacity=0, size=0)
        .encode(x="value_drawn:Q")
    )
    rows = panels.rows.transform_joinaggregate(groupby=["measure"], **ends)
    return replace(panels, panel=panels.panel + invisible, rows=rows)


def _at_least(floor: int | None, column: str) -> str:
    value = f"datum.{column}"
    return value if floor is None else f"isValid({value}) ? max({value}, {floor}) : null"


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
    axis = alt.Axis(title=None)
    if floor is not None:
        axis.labelExpr = f"(datum.value === {floor} ? '≤ ' : '') + datum.label"
    # Invisible marks keep a row for everything, in order, even where its values are undefined.
    shown = marks().transform_filter(unless_unchosen("series"))
    every_row = shown.mark_rule(opacity=0).encode(y=alt.Y(f"{by}:N", sort=None, axis=names))
    rows = shown.transform_calculate(**{f"{c}_drawn": _at_least(floor, c) for c in _VALUES})
    rows = rows.encode(
        y=alt.Y(f"{by}:N", sort=None),
        opacity=highlight() if by in ("task", "term") else alt.OpacityValue(1),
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
        size=alt.SizeValue(alt.expr(f"({IS_OWN} ? 58 : 76) * (panel_width ? 0.7 : 1)")),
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
