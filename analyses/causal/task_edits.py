"""The figure `task_edits`: which task's subspace serves which question."""

from __future__ import annotations

import polars as pl

from ..charts.figure import Figure, Subject
from ..charts.parts import (
    CELL_INK,
    Panels,
    alt,
    cell_text,
    gradient,
    highlight,
    layers_axis,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
    with_cell_width,
)
from ..inference.outline import Outline, place_in
from .panels import of_questions
from .several import recovery_by_depth

_NEUTRAL = "(frames that ask nothing)"


def _task_rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "causal_effects")
    beside = {
        "own": "(the question's own)",
        "context_free": _NEUTRAL,
        "input": "(its embedding)",
        "wrong_donor": "(damage alone)",
        "random": "(random)",
    }
    rows = rows.filter(
        pl.col("edit").is_in(["task", *beside]), (pl.col("edit") == "task").any().over("format")
    )
    order = place_in(["own", "task", *list(beside)[1:]], "edit"), subject.outline.place()
    return rows.sort("question", *order, "layer").select(
        "model",
        "layer",
        "format",
        "question",
        "panel",
        "task",
        subspace=pl.coalesce("task", pl.col("edit").replace(beside)),
        value="recovery",
        low="recovery_low",
        high="recovery_high",
        note="note",
    )


def _draw_tasks(outline: Outline) -> Panels:
    legend = gradient("Recovery", format=".1f")
    scale = alt.Scale(scheme="viridis", domain=[0, 1], clamp=True)
    cells = marks().encode(
        x=alt.X("layer:O", scale=alt.Scale(paddingInner=0.04), axis=layers_axis()),
        y=alt.Y(
            "subspace:N",
            sort=None,
            scale=alt.Scale(paddingInner=0.04),
            axis=names_axis(title="Subspace that is edited"),
        ),
        opacity=highlight(),
        tooltip=tooltip("question", "subspace", "layer", "value:Q", "low:Q", "high:Q"),
    )
    panel = alt.layer(
        cells.mark_rect().encode(color=alt.Color("value:Q", scale=scale, legend=legend)),
        with_cell_width(cells, "layer", 44)
        .transform_calculate(text=cell_text("datum.cell"))
        .mark_text(fontSize=11, color=alt.expr(CELL_INK))
        .encode(text="text:N"),
    )
    panel = panel.properties(width=alt.Step(44), height=alt.Step(26))
    chart = panel_for_each("panel", panel, 220, 3).resolve_axis(x="independent")
    return narrowable(chart, 205, flattest=0.55)


TASK_EDITS = Figure(
    "task_edits",
    title="Which task's subspace serves which question",
    reading="A cell is the recovery when the edit keeps to the subspace in which the row's "
    "task holds its numbers. If each task had a subspace of its own, the other rows would "
    "stay far below that of the question's own.",
    hints=[
        (
            pl.col("subspace") == _NEUTRAL,
            "Frames that ask nothing are nonsense text. Where they do as well as the tasks, the "
            "token has the code even there.",
        )
    ],
    reads=("causal_effects", "behaviour"),
    rows=_task_rows,
    draw=_draw_tasks,
    section="causal",
    place=4,
    needs="It needs edits, and a task besides the questions.",
    by=("format",),
    follows_task=True,
    together=recovery_by_depth("subspace"),
)
