"""The figure `edits`: each edit's recovery at one layer."""

from __future__ import annotations

from typing import Any

import polars as pl

from ..charts.colours import BLUE, MUTED
from ..charts.curves import cannot_do, model_looks
from ..charts.figure import Figure, Lineup, Subject, Together
from ..charts.parts import (
    Panels,
    alt,
    edge_labels,
    legend_in_columns,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
    within,
)
from ..edits.swaps import WRONG_DONOR
from ..inference.outline import place_in
from .panels import BOUNDS, CONTROLS, at_shown_layers
from .recovery import LINES, NEEDS_EDITS, TASKS, edit_rows
from .several import NEEDS_ABILITY, where_able, without_recovery

_WIDTH = 260


def _rows(subject: Subject) -> pl.DataFrame:
    order = pl.col("edit").is_in(CONTROLS), place_in(list(LINES), "edit"), "name"
    rows = edit_rows(subject).sort("question", *order)
    return at_shown_layers(subject, rows.drop("part", "edit")).rename({"name": "edit"})


def _draw(panel: str, step: int = 22, **looks: Any) -> Panels:
    """A row for each edit. `looks` has the channels that tell several models apart."""
    once = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED, strokeDash=[2, 3])
    axis = alt.Axis(title="Recovery", labelExpr=edge_labels(*BOUNDS), grid=False)
    shape = looks.pop("shape", alt.Undefined)
    names = alt.Y(
        "edit:N",
        sort=None,
        scale=alt.Scale(type="band", paddingInner=0.4, paddingOuter=0.2),
        axis=names_axis(title=None, grid=True),
    )
    rows = marks().transform_calculate(**within(*BOUNDS))
    looks.setdefault("color", alt.ColorValue(BLUE))
    rows = rows.encode(y=names, **looks)
    layers = alt.layer(
        # The marks come first, as they give the rows their order: some have no interval.
        rows.mark_point(filled=True, opacity=1, size=44).encode(
            x=alt.X("value_drawn:Q", scale=alt.Scale(padding=8, nice=False), axis=axis),
            shape=shape,
            tooltip=tooltip("model", "question", "edit", "layer", "value:Q", "low:Q", "high:Q"),
        ),
        rows.mark_rule(strokeWidth=1.6).encode(x="low_drawn:Q", x2="high_drawn:Q"),
        *(once.encode(x=alt.XDatum(end)) for end in (0, 1)),
    ).properties(width=_WIDTH, height=alt.Step(step, **{"for": "position"}))
    chart = panel_for_each(panel, layers, _WIDTH, 3).resolve_axis(x="independent")
    return narrowable(chart, 220, 110, 0.8)


def _rows_of_models(lineup: Lineup, rows: pl.DataFrame) -> pl.DataFrame:
    rows = where_able(lineup, rows).drop("panel").sort("question", maintain_order=True)
    return lineup.with_labels(rows)


def _draw_models(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    labels = list(lineup.labels.values())
    apart = alt.YOffset("row:N", scale=alt.Scale(domain=labels))
    looks = model_looks("row", labels, cannot_do(lineup, lineup.labels))
    panels = _draw("question", 8 + 10 * len(labels), yOffset=apart, **looks)
    return legend_in_columns(panels, 3)


EDIT_DOTS = Figure(
    "edits",
    title="Recovery of each edit",
    reading="An edit puts a part of another number's state in the place of this one's, and a dot "
    "shows how far the answer follows: 1 is all the way, and 0 not at all. Set each part beside "
    "the whole state, and beside random directions.",
    hints=[
        (pl.col("edit") == TASKS, "A mean over several tasks has no interval."),
        (
            pl.col("edit") == WRONG_DONOR.name,
            "wrong_donor puts in a third number, to show what damage alone recovers.",
        ),
    ],
    reads=("causal_effects", "behaviour"),
    rows=_rows,
    draw=lambda _: _draw("panel"),
    section="causal",
    place=2,
    needs=NEEDS_EDITS,
    key="Lines are 95% intervals.",
    together=Together(_rows_of_models, _draw_models, needs=NEEDS_ABILITY, remarks=without_recovery),
)
