"""Each task's numbers where they lie, joined in order: a line, an arc, a circle or a coil."""

from __future__ import annotations

import numpy as np
import polars as pl

from ..inference.outline import Outline, numeral
from ..inference.rows import NOTE_SEPARATOR
from .centroids import evenly
from .colours import FAINT, MUTED
from .figure import Figure, Subject
from .labels import LABELS, SMALL_SHARE, both_sides, by_importance, labels_beside
from .parts import (
    Panels,
    alt,
    boxed,
    highlight,
    marks,
    named,
    narrowable,
    panel_for_each,
    tooltip,
)
from .vega import wrapped

MOST_DRAWN = 200  # numbers of one task
_MOST_LABELS = 40
_LEAST_FILL = 0.56


def _layout(outline: Outline) -> tuple[int, int, float]:
    """A panel's side, the panels in a row and the size of the font. Fewer tasks get more room."""
    if len(outline.tasks) <= 2 or (len(outline.tasks) == 4 and len(outline.numbers) > 12):
        return 420, 2, 13
    return (280, 3, 11) if len(outline.tasks) <= 6 or len(outline.numbers) > 12 else (200, 4, 11)


def _least(side: int) -> float:
    """Two panels fit a column of a manuscript."""
    return min(SMALL_SHARE * side, 150)


def _rows(subject: Subject) -> pl.DataFrame:
    outline = subject.outline
    rows = subject.own("number_line").sort("layer", "format", outline.place(), "number")
    side, _, font = _layout(outline)
    runs = rows.select(pl.struct("layer", "format", "task").rle_id()).to_series().to_numpy()
    numbers, points = rows["number"].to_numpy(), rows.select("axis_1", "axis_2").to_numpy()
    labels = [name or numeral(n) for n, name in rows.select("number", "number_name").rows()]
    kept, sides, thinned, fills = [], [], [], []
    for whole in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(runs)) + 1):
        places = whole[evenly(len(whole), MOST_DRAWN)]
        kept += places.tolist()
        thinned += [len(places) < len(whole)] * len(places)
        longest = max((len(labels[place]) for place in places), default=0)
        fill = round(max(_LEAST_FILL, 1 - 2 * (0.56 * font * longest + 10) / side), 2)
        fills += [fill] * len(places)
        if not len(places) or np.isnan(points[places]).any():
            sides.append(dict.fromkeys(LABELS, [None] * len(places)))
            continue
        pixels = points[places] * side * fill / np.ptp(points[places], axis=0).max()
        order = by_importance(numbers[places])[:_MOST_LABELS]
        share = _least(side) / side
        shrunk = share * max(_LEAST_FILL, 1 - (1 - fill) / share) / fill
        sides.append(both_sides(pixels, [labels[place] for place in places], order, font, shrunk))
    thinning = f"{MOST_DRAWN} evenly spread numbers are drawn, which can hide a short period"
    notes = "note", pl.when(pl.Series(thinned, dtype=pl.Boolean)).then(pl.lit(thinning))
    rows = rows[kept].with_columns(
        *pl.DataFrame(
            {name: [v for panel in sides for v in panel[name]] for name in LABELS}, LABELS
        ),
        fill=pl.Series(fills, dtype=pl.Float64),  # of the panel; the rest is room for labels
        note=pl.concat_str(*notes, separator=NOTE_SEPARATOR, ignore_nulls=True).replace("", None),
    )
    return rows if outline.names else rows.drop("number_name")


def _draw(outline: Outline) -> Panels:
    side, columns, font = _layout(outline)
    scale = alt.Scale(domain=[-1, 1], nice=False)
    drawn = marks().encode(opacity=highlight())
    now = f"(panel_width || {side})"
    crowded = len(outline.numbers) > 31
    colour = alt.Color(
        "progress:Q",
        scale=alt.Scale(scheme={"name": "viridis", "extent": [0, 0.9]}, domain=[0, 1]),
        legend=None,
    )
    shares = "format(datum.share_1, '.0%') + ' across, ' + format(datum.share_2, '.0%') + ' up'"
    layers = [
        drawn.mark_line(color=FAINT, strokeWidth=1 if crowded else 1.6).encode(order="number:Q"),
        drawn.mark_circle(
            size=alt.expr(
                f"(panel_width ? min(panel_width, 200) : {side}) / {9 if crowded else 3.6}"
            ),
            stroke="white",
            strokeWidth=0.5,
        ).encode(
            color=colour,
            tooltip=tooltip("task", "number", *named(outline), "axis_1:Q", "axis_2:Q"),
        ),
        labels_beside(drawn, font, side),
    ]
    if outline.cycles:  # a dashed line leads from the last number back to the first
        cyclic = drawn.transform_filter(alt.FieldOneOfPredicate("format", list(outline.cycles)))
        closed = cyclic.mark_line(
            color=FAINT, strokeWidth=1.6, strokeDash=[3, 3], interpolate="linear-closed"
        )
        layers.insert(0, closed.encode(order="number:Q"))
    points = alt.layer(*layers).encode(
        x=alt.X("x:Q", scale=scale, axis=None), y=alt.Y("y:Q", scale=scale, axis=None)
    )
    caption = (
        marks()
        .transform_filter("datum.progress === 0")
        .transform_calculate(shares=wrapped(f"'Variance: ' + {shares}", f"max(21, {now} / 4.8)"))
        .mark_text(x=0, y="height", dy=4, align="left", baseline="top", color=MUTED)
        .encode(text="shares:N")
    )
    panel = alt.LayerChart(layer=[points, caption]).properties(width=side, height=side)
    ends = {f"{end}_{k}": f"{end}(axis_{k})" for end in ("min", "max") for k in (1, 2)}
    fill = f"max({_LEAST_FILL}, 1 - (1 - datum.fill) * {side} / {now})"  # labels do not shrink
    half = f"max(datum.max_1 - datum.min_1, datum.max_2 - datum.min_2) / 2 / {fill}"
    rows = (
        marks()
        .transform_filter("isValid(datum.axis_1)")
        # Vega's groups are the keys of an object, and a task may be named "constructor".
        .transform_calculate(panel="datum.task + ' '")
        .transform_joinaggregate(groupby=["panel"], **ends)  # type: ignore[arg-type]
        .transform_window(progress="percent_rank()", groupby=["panel"], sort=[{"field": "number"}])
        .transform_calculate(
            # One scale for both axes, so that a circle is round.
            x=f"(datum.axis_1 - (datum.min_1 + datum.max_1) / 2) / ({half})",
            y=f"(datum.axis_2 - (datum.min_2 + datum.max_2) / 2) / ({half})",
        )
    )
    chart = panel_for_each("panel", panel, side, columns, rows=rows)
    return narrowable(boxed(chart), min(1.4 * side, 320), _least(side), flattest=0)


NUMBER_LINE_FIGURE = Figure(
    "number_line",
    title="The number line",
    reading="Each panel joins one task's centroids in numerical order, on the two directions in "
    "which they vary most, drawn to one scale. Any code in which only near numbers are alike "
    "bends into a horseshoe here, so take the shape from the figure of codes, not from the arc.",
    reads=("number_line",),
    rows=_rows,
    draw=_draw,
    section="codes",
    place=10,
    measure="axis_1",
    key="Centroids on the two directions in which they vary most (classical MDS), joined in "
    "numerical order.",
    follows_task=True,
)
