"""The figure `steering`: the expected answer by dose."""

from __future__ import annotations

import json
from typing import Any

import polars as pl

from ..charts.colours import MUTED
from ..charts.figure import Figure, Lineup, Subject, Together
from ..charts.parts import Panels, alt, key, marks, narrowable, panel_for_each, tooltip
from ..edits.registry import EDITS
from ..inference.outline import Outline
from .panels import CONTROLS, of_questions

_SCHEME: Any = {"name": "viridis", "extent": [0, 0.85]}
_PUSHES = [name for name, edit in EDITS.items() if edit.doses and name not in CONTROLS]


def _steering_rows(subject: Subject) -> pl.DataFrame:
    rows = (
        of_questions(subject, "causal_effects")
        .drop_nulls(["dose", "shift"])
        .select(
            "model",
            "layer",
            "format",
            "question",
            "panel",
            "edit",
            "dose",
            value="shift",
            low="shift_low",
            high="shift_high",
            note="note",
        )
    )
    # No dose, no shift.
    pushes = rows.filter(pl.col("edit").is_in(_PUSHES))
    origins = pushes.unique(
        ["format", "question", "layer", "edit"], keep="last", maintain_order=True
    ).with_columns(dose=0.0, value=0.0, low=0.0, high=0.0)
    return pl.concat([rows, origins]).sort("question", "layer", "edit", "dose")


def _draw_steering(outline: Outline) -> Panels:
    return _panels(color=alt.Color("layer:O", scale=alt.Scale(scheme=_SCHEME), legend=key("Layer")))


def _draw_models(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    """Models differ in their count of layers, so the colour is the relative depth."""
    legend = alt.Legend(title="Relative depth", format=".0%", gradientLength=130)
    colour = alt.Color("depth:Q", scale=alt.Scale(scheme=_SCHEME, domain=[0, 1]), legend=legend)
    return _panels(color=colour, detail="layer:N").for_each({name: name for name in lineup.names})


def _panels(**layers: Any) -> Panels:
    """`layers` has the channels that tell one layer's line from another's."""
    axis = alt.Axis(title="Dose (standard deviations)", values=[-2, -1, 0, 1, 2], grid=False)
    points = marks().encode(
        x=alt.X("dose:Q", scale=alt.Scale(padding=12, nice=False), axis=axis),
        y=alt.Y("value:Q", title="Shift of the expected answer"),
        **layers,
        tooltip=tooltip("question", "edit", "layer", "dose:Q", "value:Q", "low:Q", "high:Q"),
    )
    is_push = f"indexof({json.dumps(_PUSHES)}, datum.edit) >= 0"
    steered = points.transform_filter(is_push)
    dashes = alt.StrokeDash("edit:N", sort=_PUSHES, title="Edit") if _PUSHES[1:] else alt.Undefined
    panel = alt.layer(
        marks().transform_aggregate(rows="count()").mark_rule(color=MUTED).encode(y=alt.YDatum(0)),
        steered.mark_rule(opacity=0.5).encode(y="low:Q", y2="high:Q"),
        steered.mark_line(strokeWidth=1.8).encode(strokeDash=dashes),
        steered.mark_circle(size=30, opacity=1),
        points.transform_filter(f"!({is_push})").mark_point(
            shape="diamond", size=70, strokeWidth=1.2, opacity=1
        ),
    )
    chart = panel_for_each("panel", panel.properties(width=240, height=200), 240, 3)
    return narrowable(chart.resolve_axis(x="independent"), 270, 135, 0.65)


STEERING = Figure(
    "steering",
    title="Steering along the number line",
    reading="The number's state is pushed along the direction in which numbers grow. A line "
    "shows how far the expected answer moves with the dose, in one layer.",
    hints=[
        (
            pl.col("edit").is_in(CONTROLS),
            "Diamonds are pushes of the same size in random directions.",
        )
    ],
    reads=("causal_effects", "behaviour"),
    rows=_steering_rows,
    draw=_draw_steering,
    section="causal",
    place=5,
    needs="It needs edits of a question whose choices are numbers.",
    by=("format",),
    key="Vertical lines are 95% intervals.",
    together=Together(lambda _, rows: rows.drop("marked"), _draw_models, by_depth=True),
)
