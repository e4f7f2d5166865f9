"""The figure `recovery`: each edit by layer, beside the geometry."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..charts.colours import BLUE
from ..charts.figure import CHOSEN_TASK, Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    edge_labels,
    held,
    key,
    lookup,
    marks,
    narrowable,
    over_layers,
    panel_for_each,
    tooltip,
    unless_unchosen,
    within,
)
from ..claims.geometry import CLAIMS
from ..edits.declaration import DOTTED, SOLID, Needs
from ..edits.registry import EDITS
from ..edits.swaps import RANDOM, TASK
from ..inference.outline import Outline
from .panels import BOUNDS, of_questions
from .several import recovery_by_depth

_MEAN, _USERS = " (mean)", "your directions"
TASKS = TASK.name + _MEAN
# These are judged by flipped answers, and have a figure of their own.
_PREDICTED = [name for name, edit in EDITS.items() if Needs.NUMBER_STATES in edit.needs]
NEEDS_EDITS = "It needs edits, which `numgeom intervene` stores."


def _looks() -> Iterator[tuple[str, tuple[str, tuple[int, int]]]]:
    """Each line's name, with its colour and dash. Only an edit with a donor has a recovery."""
    for edit in (edit for edit in EDITS.values() if Needs.DONOR in edit.needs):
        if edit.name in _PREDICTED:
            continue
        yield edit.name + _MEAN * (Needs.TASK in edit.needs), (edit.colour, edit.dash)
        if edit is TASK:
            yield CHOSEN_TASK, (edit.colour, DOTTED)
    yield _USERS, ("#e680b9", SOLID)


LINES = dict(_looks())


def edit_rows(subject: Subject) -> pl.DataFrame:
    """Each edit's recovery at each layer. The magnitude tasks' subspaces give one mean."""
    keys = ["model", "layer", "format", "question", "panel", "name"]
    rows = of_questions(subject, "causal_effects").drop_nulls("n_pairs")
    is_users = (pl.col("edit") + "_random").is_in(pl.col("edit").implode())
    rows = rows.filter(
        pl.col("task").is_null() | pl.col("task").is_in(subject.outline.magnitude_tasks),
        is_users | ~pl.col("edit").is_in(_PREDICTED),
    )
    name, single = pl.col("name"), pl.len() == 1
    return (
        rows.with_columns(
            name=pl.when(pl.col("task").is_null()).then("edit").otherwise(pl.col("edit") + _MEAN)
        )
        .group_by(keys, maintain_order=True)
        .agg(
            value=pl.mean("recovery"),
            low=pl.when(single).then(pl.first("recovery_low")),
            high=pl.when(single).then(pl.first("recovery_high")),
            note=pl.first("note"),
        )
        .with_columns(
            part=pl.lit("edit"),
            edit=pl.when(name.is_in(list(LINES)))
            .then(name)
            .when(name.str.ends_with("_random"))
            .then(pl.lit(RANDOM.name))
            .otherwise(pl.lit(_USERS)),
        )
    )


def _recovery_rows(subject: Subject) -> pl.DataFrame:
    edits = edit_rows(subject)
    geometry = (
        subject.tables["claims"]
        .filter(pl.col("format").is_in(edits["format"].implode()), model=subject.model.name)
        .drop_nulls("effect_size")
        .select(
            "model",
            "layer",
            "format",
            panel=pl.lit("The geometry's effect sizes"),
            name="claim",
            value="effect_size",
            low="effect_size_low",
            high="effect_size_high",
            part=pl.lit("geometry"),
        )
    )
    both = pl.concat([edits, geometry], how="diagonal")
    return both.with_columns(paper_layer=pl.lit(subject.model.paper_layer, pl.Int32))


def _recovery_by_task(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "causal_effects").filter(edit=TASK.name).drop_nulls("recovery")
    return rows.select(
        *("model", "layer", "format", "question", "panel", "task"),
        name="task",
        part=pl.lit("edit"),
        edit=pl.lit(CHOSEN_TASK),
        value="recovery",
        low="recovery_low",
        high="recovery_high",
        note="note",
    )


def _draw_recovery(outline: Outline) -> Panels:
    def lines(part: str) -> alt.Chart:
        return (
            marks(part)
            .transform_filter(unless_unchosen("edit"))
            .transform_calculate(**within(*BOUNDS))
            .encode(
                y=alt.Y("value_drawn:Q", axis=alt.Axis(title=None, labelExpr=edge_labels(*BOUNDS))),
                tooltip=tooltip("question", "name", "layer", "value:Q", "low:Q", "high:Q"),
            )
        )

    def legend(title: str, field: str, names: list[str]) -> alt.Legend:
        return key(
            title,
            values=held(field, names),
            symbolType="stroke",
            symbolSize=500,
            symbolStrokeWidth=2,
        )

    colours, dashes = (lookup({edit: look[i] for edit, look in LINES.items()}) for i in (0, 1))
    edits = lines("edit").encode(
        color=alt.Color(
            "edit:N", scale=colours, legend=legend("Recovery by edit", "edit", list(LINES))
        ),
        detail="name:N",
    )
    claims = lookup({name: claim.colour for name, claim in CLAIMS.items()})
    geometry = lines("geometry").encode(
        stroke=alt.Stroke(
            "name:N", scale=claims, legend=legend("Effect size by claim", "name", list(CLAIMS))
        )
    )
    paper = (
        marks()
        .transform_aggregate(layer="max(paper_layer)")
        .mark_rule(color=BLUE, strokeWidth=9, opacity=0.12)
    )
    panel = alt.layer(
        paper,
        edits.mark_rule(opacity=0.45).encode(y="low_drawn:Q", y2="high_drawn:Q"),
        edits.mark_line(strokeWidth=1.8).encode(strokeDash=alt.StrokeDash("edit:N", scale=dashes)),
        edits.mark_circle(size=26, opacity=1),
        geometry.mark_line(strokeWidth=1.8),
        geometry.mark_point(size=6, opacity=1),
    ).encode(x=over_layers(alt.Scale(nice=False, padding=10)))
    chart = panel_for_each("panel", panel.properties(width=340, height=220), 340, 2)
    return narrowable(chart.resolve_axis(x="independent"), 280, 140, 0.6)


RECOVERY = Figure(
    "recovery",
    title="Recovery by layer",
    reading="An edit puts a part of another number's state in the place of this one's, and "
    "recovery is how far the answer follows: 1 is all the way, and 0 not at all. A chosen "
    "task's subspace gets a line of its own.",
    hints=[
        (
            pl.col("edit") == "whole",
            "Where the line of the whole state falls, the number has moved on from its token: the "
            "model may still use it elsewhere.",
        ),
        (
            pl.col("edit") == "wrong_donor",
            "A line that stays under a wrong donor's may show damage alone.",
        ),
        (
            pl.col("part") == "geometry",
            "The geometry, in the last panel, can stay clear after the number has moved on.",
        ),
    ],
    reads=("causal_effects", "behaviour", "claims"),
    rows=_recovery_rows,
    draw=_draw_recovery,
    section="causal",
    place=3,
    needs=NEEDS_EDITS,
    by=("format",),
    key="Vertical lines are 95% intervals. The band marks the paper layer.",
    follows_task=True,
    task_rows=_recovery_by_task,
    together=recovery_by_depth("name"),
)
