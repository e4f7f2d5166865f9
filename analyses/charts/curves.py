"""Panels with a line for each model or series, over relative depth or over training steps."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ..inference.cautions import few
from ..inference.rows import NOT_SUPPORTED, SUPPORTED
from .colours import BLUE, INK, MUTED, RED, SHAPES
from .figure import (
    CANNOT_TELL,
    EVEN_LINE,
    NULL_SERIES,
    THIS_MODEL,
    THRESHOLD,
    TRAINED,
    TWIN,
    Lineup,
)
from .panels import OWNER
from .parts import (
    Panels,
    alt,
    edge_labels,
    key,
    legend_in_columns,
    lookup,
    marks,
    narrowable,
    panel_for_each,
    tooltip,
    within,
)
from .vega import ROWS

# Some of the tasks' colours, which stay apart for colour-blind readers.
COLOURS = [BLUE, RED, INK, "#7fd08a", "#7c1d56", "#f5a623", "#5aa2f0", "#e680b9"]
CHANCE = "chance"
_DASHES = {TWIN: [6, 3], TRAINED: [8, 3, 2, 3], NULL_SERIES: [1.5, 2.5]}
_DASHES |= {THRESHOLD: [1.5, 2.5], CHANCE: [8, 3, 2, 3], EVEN_LINE: [10, 3]}
_WIDTH, _HEIGHT = 280, 150
_CROSS = "M-0.9,-0.9L0.9,0.9M0.9,-0.9L-0.9,0.9"
IS_CURVE = f"datum.series === '{THIS_MODEL}'"


def short_name(labels: Sequence[str], letters: int) -> str:
    """An expression for a label whose name, but never its layer, is cut where room is short."""
    names = [label.partition(" · layer ")[0] for label in labels]
    layer = "regexp(' · layer [0-9]+$')"
    name = f"replace(datum.label, {layer}, '')"
    rest = f"slice(datum.label, length({name}))"
    short, long = (f"truncate({name}, {n}, '{_where_to_cut(names, n)}')" for n in (letters, 40))
    return f"narrow ? {short} + replace({rest}, 'layer ', 'L') : {long} + {rest}"


def _where_to_cut(names: Sequence[str], letters: int) -> str:
    """In the middle, unless that is where names differ, as the sizes of one family do."""
    long = [name for name in names if len(name) > letters]
    ends = {(name[: letters // 2], name[-((letters - 1) // 2) :]) for name in long}
    return "right" if len({name[: letters - 1] for name in long}) > len(ends) else "center"


def cannot_do(lineup: Lineup, labels: Mapping[str, str] | None = None) -> str | None:
    """An expression for what a legend says of a model whose recoveries are left out, if any."""
    said = [
        (format, (labels or {}).get(model, model), f"cannot do {few(questions, 2)}")
        for format, models in lineup.unable.items()
        for model, questions in models.items()
    ]
    if not said:
        return None
    # Vega fails on a string such as "constructor", so no name stands alone.
    keys = json.dumps([f"{format}\n{label}" for format, label, _ in said])
    place = f"indexof({keys}, pluck(data('{ROWS}'), 'format')[0] + '\\n' + datum.label)"
    return f"{json.dumps([text for *_, text in said])}[{place}]"


def model_looks(field: str, names: Sequence[str], remark: str | None = None) -> dict[str, Any]:
    """Colour and shape, in one legend. Colours repeat beyond eight names, but no pair does.

    `remark` is an expression for a second line under a name.
    """
    count = len(COLOURS)
    colours = {name: COLOURS[i % count] for i, name in enumerate(names)}
    shapes = {name: SHAPES[(i + i // count) % len(SHAPES)] for i, name in enumerate(names)}
    legend = key(None, orient="top", columnPadding=16, symbolSize=90, padding=4)
    name = f"({short_name(names, 24)})"
    legend.labelExpr = f"{remark} ? [{name}, '(' + {remark} + ')'] : {name}" if remark else name
    return {
        "color": alt.Color(f"{field}:N", scale=lookup(colours), legend=legend),
        "shape": alt.Shape(f"{field}:N", scale=lookup(shapes), legend=legend),
    }


def depth_axis(field: str = "depth", margin: float = 0.03) -> alt.X:
    axis = alt.Axis(
        title="Relative depth", values=[0, 0.25, 0.5, 0.75, 1], format=".0%", grid=False
    )
    axis.labelExpr = "datum.label"
    scale = alt.Scale(domain=[-margin, 1 + margin], nice=False, zero=False)
    return alt.X(f"{field}:Q", scale=scale, axis=axis)


def curves(
    rows: pl.DataFrame,
    field: str,
    names: Sequence[str],
    x: alt.X,
    *,
    bounds: tuple[float, float] | None = None,
    shared: bool = False,
    calculate: dict[str, str] | None = None,
    joined: str = "true",
    large: str = "false",
    remark: str | None = None,
) -> Panels:
    """A panel for each `measure`, and a colour and shape for each value of `field`.

    Rows of another `series` than the model's own are dashed: as curves where they have a `depth`,
    and else as levels. The expression `joined` says which marks the line goes through. If the
    rows have a `verdict`, the marks show it.
    """
    looks = model_looks(field, names, remark)
    low, high = bounds or (-1e300, 1e300)
    axis = alt.Axis(
        title=None, minExtent=36, labelExpr=edge_labels(*bounds) if bounds else alt.Undefined
    )
    y = alt.Y("value_drawn:Q", scale=alt.Scale(zero=bool(bounds), padding=6, nice=False), axis=axis)
    tips = [name for name in ("model", "series", "step", "layer", "verdict") if name in rows]
    tips += [f"{name}:Q" for name in ("depth", "value", "low", "high") if name in rows]
    every = marks().transform_calculate(**within(low, high), **(calculate or {}))
    every = every.encode(y=y, tooltip=tooltip(*tips))
    own = every.transform_filter(IS_CURVE).encode(x=x, color=looks["color"])
    size = 26 if rows["depth" if "depth" in rows else "step"].n_unique() <= 20 else 15
    line = own.transform_filter(joined).mark_line(strokeWidth=1.6)
    points = own.encode(size=alt.SizeValue(alt.expr(f"{large} ? 90 : {size}")))
    plain = [line, points.mark_point(filled=True, opacity=1).encode(shape=looks["shape"])]
    layers = [
        own.mark_rule(opacity=0.3, strokeWidth=1.2).encode(y="low_drawn:Q", y2="high_drawn:Q"),
        *_references(rows, every, x, looks["color"]),
        *(_by_verdict(line, points, looks["shape"]) if "verdict" in rows else plain),
    ]
    panel = alt.layer(*layers).properties(width=_WIDTH, height=_HEIGHT)
    chart = panel_for_each("measure", panel, _WIDTH, 3, options={"align": "all"})
    chart = chart.resolve_axis(x="independent").resolve_scale(
        y="shared" if shared else "independent"
    )
    return legend_in_columns(narrowable(chart, 280, 110, flattest=0.6), 3)


def _by_verdict(line: alt.Chart, points: alt.Chart, shape: alt.Shape) -> list[alt.Chart]:
    """An effect above its threshold may lack support, so only support is drawn in full."""
    holds, fails = (f"datum.verdict === '{name}'" for name in (SUPPORTED, NOT_SUPPORTED))
    legend = key(None, orient="top", columnPadding=16, symbolSize=70, padding=4)
    legend.symbolType = alt.expr(f"datum.value === '{NOT_SUPPORTED}' ? '{_CROSS}' : 'circle'")
    fills = lookup({SUPPORTED: INK, CANNOT_TELL: "white", NOT_SUPPORTED: "white"})
    return [
        line.mark_line(strokeWidth=1.2, opacity=0.3),
        line.transform_calculate(value_drawn=f"{holds} ? datum.value_drawn : null").mark_line(
            strokeWidth=1.6, invalid="break-paths-filter-domains"
        ),
        points.transform_filter(holds).mark_point(filled=True, opacity=1).encode(shape=shape),
        points.transform_filter(f"!({holds} || {fails})")
        .mark_point(fill="white", strokeWidth=1.1, opacity=1)
        .encode(shape=shape),
        points.transform_filter(fails).mark_point(shape=_CROSS, strokeWidth=1.2, opacity=1),
        marks()  # never drawn: it carries the legend
        .transform_filter("false")
        .mark_point(stroke=INK, strokeWidth=1.2, opacity=1)
        .encode(fill=alt.Fill("verdict:N", scale=fills, legend=legend)),
    ]


def lines_by_depth(lineup: Lineup, rows: pl.DataFrame, **options: Any) -> Panels:
    """`curves` with a line for each model, of rows from `Lineup.with_depths`."""
    whose = OWNER if OWNER in rows else "model"
    options |= {"large": "datum.marked", "remark": cannot_do(lineup)}
    return curves(rows, whose, lineup.names, depth_axis(), **options)


def _references(rows: pl.DataFrame, every: alt.Chart, x: alt.X, colour: alt.Color) -> list[Any]:
    dashes = {series: dash for series, dash in _DASHES.items() if series in rows["series"]}
    if not dashes:
        return []
    legend = key(None, orient="top", symbolType="stroke", symbolSize=400, symbolStrokeColor=MUTED)
    legend.columnPadding = 16
    others = every.encode(
        strokeDash=alt.StrokeDash("series:N", scale=lookup(dashes), legend=legend)
    )
    fixed = f"datum.series === '{THRESHOLD}' || datum.series === '{CHANCE}'"
    relatives = others.transform_filter(f"!({IS_CURVE} || {fixed})").encode(color=colour)
    if "depth" in rows:
        drawn = relatives.mark_line(strokeWidth=1, opacity=0.8).encode(x=x, detail="model:N")
    else:
        drawn = relatives.mark_rule(strokeWidth=1.2)
    return [others.transform_filter(fixed).mark_rule(color=MUTED, strokeWidth=1.2), drawn]


def levels(rows: pl.DataFrame, column: str, series: str) -> pl.DataFrame:
    """One row for each panel's threshold, or the like."""
    keys = [name for name in ("format", "measure", "claim", "question") if name in rows]
    found = rows.select(*keys, series=pl.lit(series), value=column)
    return found.drop_nulls("value").unique(maintain_order=True)
