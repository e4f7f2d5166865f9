"""The figure `behaviour_states`: by layer, how well the states predict the margins."""

from __future__ import annotations

import json

import polars as pl

from ..charts.colours import MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    highlight,
    key,
    legend_in_columns,
    lookup,
    marks,
    narrowable,
    over_layers,
    panel_for_each,
    task_colour,
    task_legend,
    tooltip,
)
from ..inference.outline import Outline

_WIDTH = 290
_LINES = {
    "plain_r": ("plain", [6, 3]),
    "r": ("beyond distance and ratio", [1, 0]),
    "null_r": ("its null", [1.5, 2.5]),
}


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.tables["behaviour_states"].filter(model=subject.model.name)
    return rows.drop("n_pairs", "draws")


def _draw(outline: Outline) -> Panels:
    axis = alt.Axis(title="Correlation with the margin")
    every = marks().encode(
        x=over_layers(alt.Scale(padding=8, nice=False, zero=False)),
        y=alt.Y("r:Q", scale=alt.Scale(domain=[-1, 1]), axis=axis),
        color=task_colour(outline, task_legend(outline, orient="top", titleOrient="left")),
        opacity=highlight(),
        tooltip=tooltip("task", "layer", "plain_r:Q", "r:Q", "r_low:Q", "r_high:Q", "p_layers:Q"),
    )
    legend = key(None, orient="top", symbolType="stroke", symbolStrokeColor=MUTED, symbolSize=400)
    legend.columnPadding = 16
    dashes = lookup(dict(_LINES.values()))
    lines = (
        every.transform_fold(list(_LINES), as_=["column", "r"])
        .transform_calculate(
            line=f"{json.dumps({c: n for c, (n, _) in _LINES.items()})}[datum.column]"
        )
        .mark_line(strokeWidth=1.6)
        .encode(strokeDash=alt.StrokeDash("line:N", scale=dashes, legend=legend))
    )
    # The bands of many tasks would hide all else.
    band = (
        every.transform_joinaggregate(tasks="distinct(task)", groupby=[])
        .transform_filter("datum.tasks <= 2 || datum.task === highlight")
        .mark_area()
        .encode(y="r_low:Q", y2="r_high:Q", opacity=highlight(0.08))
    )
    zero = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED)
    dots = every.mark_circle().encode(size=alt.SizeValue(alt.expr("datum.found ? 110 : 14")))
    alone = every.mark_point(size=10, strokeWidth=1).encode(y="plain_r:Q")
    panel = alt.layer(dots, zero.encode(y=alt.YDatum(0)), band, lines, alone)
    chart = panel_for_each("question", panel.properties(width=_WIDTH, height=220), _WIDTH, 3)
    return legend_in_columns(narrowable(chart.resolve_axis(x="independent"), 270, 150, 0.65), 3)


STATES_FIGURE = Figure(
    "behaviour_states",
    title="Do the states predict the comparison?",
    reading="Pairs whose states lie far apart may be compared with more confidence, but so may any "
    "pair of distant numbers. The solid line keeps only what distance, ratio and single numbers "
    "cannot explain.",
    reads=("behaviour_states",),
    rows=_rows,
    draw=_draw,
    section="causal",
    place=1,
    needs="It needs a comparison, and the vectors of a magnitude task in its format.",
    by=("format",),
    measure="plain_r",
    key="Each line correlates the distance between two numbers' states with their margin. A band "
    "is a 95% interval. Large points lie clearly above the null, corrected for layers and tasks.",
    follows_task=True,
    optional=True,
)
