"""Charts across layers: the profiles of the main measures, and the verdicts."""

import altair as alt

from ..claims.paper import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..inference.outline import Outline
from .colours import BLUE, INK
from .parts import Panels, claims_axis, key, lookup, marks, narrowable, panel_for_each, tooltip
from .series import COLOURS, DASHES, series_legend
from .subject import THIS_MODEL

_LAYER_AXIS = alt.Axis(title="Layer", format="d", tickMinStep=1, tickCount=7, grid=False)


def profiles(outline: Outline) -> Panels:
    lines = marks().encode(
        y=alt.Y(
            "value:Q",
            scale=alt.Scale(zero=False, padding=6),
            axis=alt.Axis(title=None, minExtent=36),
        ),
        color=alt.Color(
            "series:N",
            scale=COLOURS,
            legend=series_legend(symbolType="stroke", symbolSize=600, symbolStrokeWidth=2),
        ),
    )
    marked = (
        marks()
        .transform_filter("datum.layer === marked_layer")
        .transform_aggregate(groupby=["layer"], rows="count()")
        .mark_rule(color=BLUE, strokeWidth=9, opacity=0.12)
    )
    size = alt.when(alt.datum.series == THIS_MODEL).then(alt.value(30)).otherwise(alt.value(12))
    panel = alt.layer(
        marked,
        lines.mark_line(strokeWidth=1.7).encode(
            strokeDash=alt.StrokeDash("series:N", scale=DASHES), detail="model:N"
        ),
        lines.mark_circle(opacity=1).encode(
            size=size, tooltip=tooltip("model", "series", "layer", "value:Q", "averaged")
        ),
    ).encode(
        x=alt.X("layer:Q", scale=alt.Scale(zero=False, nice=False, padding=8), axis=_LAYER_AXIS)
    )
    chart = panel_for_each("measure", panel.properties(width=200, height=140), 200, 4)
    return narrowable(chart.resolve_scale(y="independent").resolve_axis(x="independent"), 280)


def verdicts(outline: Outline) -> Panels:
    colours = lookup({SUPPORTED: BLUE, UNDETERMINED: "#e3e5e9", NOT_SUPPORTED: "#f5b66b"})
    signs = (
        f"datum.verdict === '{SUPPORTED}' ? '+' : datum.verdict === '{NOT_SUPPORTED}' ? '−' : '?'"
    )
    cells = marks().encode(
        tooltip=tooltip(
            "model", "layer", "claim", "verdict", "effect_size:Q", "effect_size_low:Q",
            "effect_size_high:Q", "threshold:Q", "q:Q", "remark",
        )
    )  # fmt: skip
    legend = key(None, orient="top", symbolType="square", symbolSize=150)
    ink = alt.expr(f"datum.verdict === '{SUPPORTED}' ? 'white' : '{INK}'")
    bold = alt.expr("datum.value === marked_layer ? 'bold' : 'normal'")
    panel = alt.layer(
        cells.mark_rect(cornerRadius=2).encode(
            color=alt.Color("verdict:N", scale=colours, legend=legend)
        ),
        cells.transform_calculate(sign=signs)
        .mark_text(color=ink, fontSize=12)
        .encode(text="sign:N"),
    ).encode(
        x=alt.X(
            "layer:O",
            scale=alt.Scale(paddingInner=0.08),
            axis=alt.Axis(
                title="Layer", labelAngle=0, ticks=False, domain=False, labelFontWeight=bold
            ),
        ),
        y=alt.Y("claim:N", scale=alt.Scale(paddingInner=0.08), sort=None, axis=claims_axis()),
    )
    return panel_for_each(
        "model", panel.properties(width=alt.Step(26), height=alt.Step(32)), 400, 1
    )
