"""A strip for each model, with a cell for each layer at its relative depth."""

from __future__ import annotations

import json
from collections.abc import Mapping

import polars as pl

from .colours import MUTED
from .curves import depth_axis, short_name
from .figure import Lineup, blocks_of
from .parts import (
    Panels,
    alt,
    key,
    legend_in_columns,
    lookup,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    readable_on,
    tooltip,
)

_WIDTH = 380
_SIGN_WIDTH = 6  # in a narrower cell a sign would run into the next


def strips(
    lineup: Lineup,
    rows: pl.DataFrame,
    panel: str,
    field: str,
    looks: Mapping[str, tuple[str, str]],
    tips: list[str],
) -> Panels:
    """`looks` has a colour and a sign for each value of `field`."""
    looks = {name: look for name, look in looks.items() if name in rows[field]}
    signs = json.dumps({name: sign for name, (_, sign) in looks.items()})
    blocks = [blocks_of(model) for model in lineup.models]
    halves = [min(0.5 / count, 0.1) for count in blocks]
    model = f"indexof({json.dumps(lineup.names)}, datum.model)"
    legend = key(None, orient="top", symbolType="square", symbolSize=150, columnPadding=14)
    legend.symbolStrokeColor, legend.symbolStrokeWidth = MUTED, 0.4
    legend.labelExpr = f"trim({signs}[datum.label] + ' ' + datum.label)"
    colours = lookup({name: colour for name, (colour, _) in looks.items()})
    cells = (
        marks()
        .transform_filter(f"isValid(datum.{field})")
        .transform_calculate(
            half=f"{halves}[{model}]",
            start="datum.depth - datum.half",
            stop="datum.depth + datum.half",
        )
        .encode(tooltip=tooltip("model", "layer", "depth:Q", panel, field, *tips))
    )
    room = f"2 * datum.half * (panel_width || {_WIDTH}) / {1 + 2 * max(halves)}"
    layers = alt.layer(
        cells.mark_rect(stroke="white", strokeWidth=0.6).encode(
            x=depth_axis("start", max(halves)),
            x2="stop:Q",
            color=alt.Color(f"{field}:N", scale=colours, legend=legend),
        ),
        cells.transform_calculate(sign=f"{room} < {_SIGN_WIDTH} ? '' : {signs}[datum.{field}]")
        .mark_text(color=alt.expr(readable_on(f"scale('color', datum.{field})")))
        .encode(x="depth:Q", text="sign:N"),
    ).encode(
        y=alt.Y(
            "model:N",
            scale=alt.Scale(domain=lineup.names, paddingInner=0.08),
            axis=model_axis(lineup),
        )
    )
    chart = panel_for_each(panel, layers.properties(width=_WIDTH, height=alt.Step(20)), _WIDTH, 2)
    return legend_in_columns(narrowable(chart.resolve_axis(x="independent"), 220, 200), 4)


def model_axis(lineup: Lineup, **options: object) -> alt.Axis:
    """Names are cut shorter where room is short."""
    axis = names_axis(title=None, **options)
    axis.labelExpr = short_name(lineup.names, 18)
    return axis
