"""The figure `behaviour_effects`: accuracy and margin against distance and against ratio."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..charts.colours import DISTINCT, MUTED, SHAPES
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    key,
    legend_in_columns,
    marks,
    narrowable,
    side_by_side,
    tooltip,
)
from ..charts.vega import ROWS
from ..declaration import Record
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.rows import NOTE_SEPARATOR, SHARE, UNBOUNDED, Row, to_frame
from ..measures.pairs import rounded
from .responses import RESPONSES, ModelResponses, Responses

MARGIN = "Margin (log odds)"
_ORDERS = {True: "larger first", False: "smaller first", None: "both orders"}
_BOUNDS = {"accuracy": SHARE, "margin": UNBOUNDED}
_MOST_POINTS, _BINS, _WIDTH = 10, 7, 300
_SCHEMA = pl.Schema(
    text("question", "format", "against", "order")
    | real("x")
    | count("n_prompts")
    | with_interval("accuracy")
    | with_interval("margin")
    | text("note")
)


def _points(responses: Responses) -> Iterator[Row]:
    comparison, common = responses.comparison, responses.row()
    prompts = comparison.prompts["low", "high", "larger_first", "group", "frame", *_BOUNDS]
    if not comparison.knows_order:
        common.note("the text does not show which operand is first")
        prompts = prompts.with_columns(larger_first=pl.lit(None, pl.Boolean))
    low, high = pl.col("low"), pl.col("high")
    positive = prompts.filter(low > 0)
    if comparison.prompts["number_name"].count():
        common.note("names have an order, but no ratio")
        positive = positive.clear()
    elif len(positive) < len(prompts):
        common.note("the ratio leaves out the pairs with a number of 0 or less")
    for against, rows, value in (
        ("distance", prompts, high - low),
        ("ratio", positive, high / low),
    ):
        if rows.is_empty():
            continue
        rows = rows.with_columns(x=_binned(rounded(rows.select(value).to_series().to_numpy())))
        rows = rows.with_columns(_within_frames(name) for name in _BOUNDS)
        rows = rows.sort("larger_first", "x", descending=[True, False], maintain_order=True)
        for (first, x), own in rows.partition_by("larger_first", "x", as_dict=True).items():
            row = common.but(against=against, order=_ORDERS[first], x=x, n_prompts=len(own))
            for name, bounds in _BOUNDS.items():
                spread = responses.question.mean(own, f"{name}_within").replicates
                row.put_estimate(name, Estimate(own.select(pl.mean(name)).item(), spread), bounds)
            yield row


def _within_frames(name: str) -> pl.Expr:
    """Less its frame's level, which would widen every interval and says nothing of the curve.

    The factor is Morey's, for the points that share that level.
    """
    own, line = pl.col(name), ("frame", "larger_first")
    points = pl.n_unique("x").over(line)
    within = (own - own.mean().over(line)) * (points / (points - 1)).sqrt()
    return pl.when(points > 1).then(within).otherwise(own).alias(f"{name}_within")


def _binned(values: np.ndarray) -> np.ndarray:
    """Many values go into bins with about as many prompts, each at its geometric mean."""
    if len(np.unique(values)) <= _MOST_POINTS:
        return values
    edges = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))
    bins = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    return rounded(np.exp(np.bincount(bins, np.log(values)) / np.bincount(bins)))[bins]


def _compute(model: ModelResponses, resampling: Resampling) -> pl.DataFrame:
    return to_frame(_SCHEMA, (row for own in model.comparisons for row in _points(own)))


def _in_words(found: str) -> str:
    names = found.split(", ")
    effects = [name for name in ("distance", "size", "ratio") if name in names]
    bias = "a bias for one place or answer" if "bias" in names else "no clear bias"
    if not effects:
        return f"the margins show no clear effect of distance or size, and {bias}"
    *first, last = effects
    listed = f"effects of {', '.join(first)} and {last}" if first else f"an effect of {last}"
    return f"the margins show {listed}, and {bias}"


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.tables["comparison_points"].filter(model=subject.model.name)
    keys, x = ["model", "question", "format"], pl.col("x")
    effects = subject.tables["behaviour_effects"]
    found = pl.Series("found", [own and _in_words(own) for own in effects["found"]], pl.String)
    rows = rows.join(effects.select(*keys, found), keys, maintain_order="left")
    note = pl.concat_str("note", "found", separator=NOTE_SEPARATOR, ignore_nulls=True)
    rows = rows.with_columns(note=note.replace("", None)).drop("found")
    is_uneven = (x.max() > 30 * x.min()).over("format", "against")
    return rows.with_columns(log_axis=is_uneven & (pl.col("against") == "distance"))


def _margin_scale() -> alt.Scale:
    """One for all panels and models."""

    def end(column: str, side: int) -> str:
        return f"extent(pluck(data('{ROWS}'), '{column}'))[{side}] || 0"

    return alt.Scale(
        domainMin=alt.expr(f"1.05 * min(0, {end('margin', 0)}, {end('margin_low', 0)})"),
        domainMax=alt.expr(f"1.05 * max(0, {end('margin', 1)}, {end('margin_high', 1)})"),
    )


def _draw(outline: Outline) -> Panels:
    legend = key("Order", orient="top", columnPadding=16, symbolSize=400, symbolStrokeColor=MUTED)
    legend.symbolType, legend.clipHeight = "stroke", 12
    questions = key("Question", orient="top", columnPadding=16, symbolSize=90)
    # Both ranges come round again, 13 colours and 8 shapes, but together only after 104 questions.
    shape = alt.Shape("question:N", scale=alt.Scale(range=SHAPES), legend=None)
    questions.symbolType = alt.expr("scale('shape', datum.value)")
    dashes = alt.Scale(range=[[1, 0], [5, 3], [1, 2]])
    is_log = f"indexof(pluck(data('{ROWS}'), 'log_axis'), true) >= 0"
    labels = f"{is_log} ? format(pow(10, datum.value), ',.2~r') : datum.label"
    scale = alt.Scale(zero=False, nice=False, padding=10)
    across = {
        "distance": alt.X(
            "x_drawn:Q", scale=scale, axis=alt.Axis(title="Distance", labelExpr=labels, grid=False)
        ),
        "ratio": alt.X(
            "x:Q",
            scale=alt.Scale(type="log", nice=False, padding=10),
            axis=alt.Axis(title="Ratio, larger to smaller (log scale)", grid=False),
        ),
    }
    percent = alt.Axis(title="Accuracy", format=".0%", labelExpr="datum.label")
    up = {
        "accuracy": alt.Y(
            "accuracy:Q", scale=alt.Scale(domain=[-0.04, 1.04], nice=False), axis=percent
        ),
        "margin": alt.Y("margin:Q", scale=_margin_scale(), axis=alt.Axis(title=MARGIN)),
    }

    def panel(measure: str, against: str) -> alt.LayerChart:
        points = (
            marks()
            .transform_filter(alt.datum.against == against)
            .transform_calculate(x_drawn="datum.log_axis ? log(datum.x) / LN10 : datum.x")
            .encode(
                x=across[against],
                y=up[measure],
                color=alt.Color("question:N", scale=alt.Scale(range=DISTINCT), legend=questions),
                tooltip=tooltip("question", "order", "x:Q", "accuracy:Q", "margin:Q", "n_prompts"),
            )
        )
        ends = points.mark_rule(opacity=0.35, strokeWidth=1.4)
        lines = points.mark_line(strokeWidth=2)
        zero = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED)
        layers = [
            lines.encode(strokeDash=alt.StrokeDash("order:N", scale=dashes, legend=legend)),
            ends.encode(y=f"{measure}_low:Q", y2=f"{measure}_high:Q"),
            points.mark_point(filled=True, size=42, opacity=1).encode(shape=shape),
            zero.encode(y=alt.YDatum(0)),
        ]
        return alt.LayerChart(layer=layers, width=_WIDTH, height=170)

    panels = [panel(measure, against) for measure in up for against in across]
    chart = side_by_side(panels, _WIDTH, 2)
    return legend_in_columns(narrowable(chart, 270, 130, 0.65), 4)


POINTS = Record("comparison_points", _compute, of_answers=True, sample=RESPONSES)
CURVES = Figure(
    "behaviour_effects",
    title="Comparisons by distance and ratio",
    reading="People compare two numbers more surely the further apart they are, and the "
    "larger their ratio. A gap between the two orders is a bias for one place or answer.",
    reads=("comparison_points", "behaviour_effects"),
    rows=_rows,
    draw=_draw,
    section="causal",
    place=1,
    needs="It needs a question that compares two numerical variables. The table "
    "behaviour_effects says why a question does not count as one.",
    by=("format",),
    measure="accuracy",
    key="Vertical lines are 95% intervals over frames, less each frame's own level. Many "
    "distances or ratios are pooled into bins.",
    hints=[(pl.col("log_axis"), "Distance is on a log scale.")],
    optional=True,
)
