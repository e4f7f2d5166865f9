"""The figures of the edits: recovery by layer, the tasks' subspaces, and steering."""

from __future__ import annotations

import polars as pl

from ..charts.colours import BLUE, INK, MUTED, RED
from ..charts.figure import CHOSEN_TASK, Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    cell_text,
    held,
    highlight,
    key,
    layers_axis,
    lookup,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    readable_on,
    tooltip,
    unless_unchosen,
    with_cell_width,
)
from ..claims.paper import CLAIMS
from ..inference.outline import Outline, place_in

_SOLID, _DASHED, _DOTTED = [1, 0], [6, 3], [2, 3]
_TASKS, _USERS = "task (mean)", "your directions"
_EDITS = {
    "whole": (INK, _SOLID),
    "own": (BLUE, _SOLID),
    _TASKS: (RED, _SOLID),
    CHOSEN_TASK: (RED, _DOTTED),
    "heldout": ("#068949", _SOLID),
    "magnitude": ("#f5a623", _SOLID),
    "input": ("#7c1d56", _DASHED),
    "complement": ("#5aa2f0", _DASHED),
    "random": ("#7e7372", _DOTTED),
    _USERS: ("#e680b9", _SOLID),
}
_CLAIM_COLOURS = ["#16297a", "#7fd08a", "#e680b9", "#7e7372", "#abd1fe", "#c5ccbd", "#b8860b"]
_NEEDS_EDITS = "It needs edits, which `numgeom intervene` stores."


def of_questions(subject: Subject, table: str) -> pl.DataFrame:
    """The model's rows, with a `panel` that names the question and how well it is done."""
    percent = (100 * pl.col("accuracy")).round().cast(int)
    failed = (
        pl.when(pl.col("can_do").eq_missing(False))
        .then(pl.lit(": fails, "))
        .otherwise(pl.lit(": "))
    )
    panels = subject.tables["behaviour"].select(
        "model", "question", "format", panel=pl.format("{}{}{}% right", "question", failed, percent)
    )
    rows = subject.tables[table].filter(model=subject.model.name)
    return rows.join(panels, ["model", "question", "format"], maintain_order="left")


def _recovery_rows(subject: Subject) -> pl.DataFrame:
    keys = ["model", "layer", "format", "question", "panel", "name"]
    rows = of_questions(subject, "causal_effects").drop_nulls("n_pairs")
    rows = rows.filter(
        pl.col("task").is_null() | pl.col("task").is_in(subject.outline.magnitude_tasks)
    )
    name, single = pl.col("name"), pl.len() == 1
    edits = (
        rows.with_columns(name=pl.col("edit").replace("task", _TASKS))
        .group_by(keys, maintain_order=True)
        .agg(
            value=pl.mean("recovery"),
            low=pl.when(single).then(pl.first("recovery_low")),
            high=pl.when(single).then(pl.first("recovery_high")),
            note=pl.first("note"),
        )
        .with_columns(
            part=pl.lit("edit"),
            edit=pl.when(name.is_in(list(_EDITS)))
            .then(name)
            .when(name.str.ends_with("_random"))
            .then(pl.lit("random"))
            .otherwise(pl.lit(_USERS)),
        )
    )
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
    rows = of_questions(subject, "causal_effects").filter(edit="task").drop_nulls("recovery")
    return rows.select(
        *("model", "layer", "format", "question", "panel", "task"),
        name="task",
        part=pl.lit("edit"),
        edit=pl.lit(CHOSEN_TASK),
        value="recovery",
        low="recovery_low",
        high="recovery_high",
    )


def _draw_recovery(outline: Outline) -> Panels:
    def lines(part: str) -> alt.Chart:
        # An unsteady ratio can be of any size, and must not flatten the others.
        within = {
            f"{f}_drawn": f"isValid(datum.{f}) ? clamp(datum.{f}, -0.5, 1.5) : null"
            for f in ("value", "low", "high")
        }
        axis = alt.Axis(
            title=None,
            labelExpr="(datum.value <= -0.5 ? '≤ ' : datum.value >= 1.5 ? '≥ ' : '') + datum.label",
        )
        return (
            marks(part)
            .transform_filter(unless_unchosen("edit"))
            .transform_calculate(**within)
            .encode(
                y=alt.Y("value_drawn:Q", axis=axis),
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

    colours, dashes = (lookup({edit: look[i] for edit, look in _EDITS.items()}) for i in (0, 1))
    edits = lines("edit").encode(
        color=alt.Color(
            "edit:N", scale=colours, legend=legend("Recovery by edit", "edit", list(_EDITS))
        ),
        detail="name:N",
    )
    claims = lookup(dict(zip(CLAIMS, _CLAIM_COLOURS, strict=True)))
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
    axis = alt.Axis(title="Layer", format="d", tickMinStep=1, tickCount=7, grid=False)
    panel = alt.layer(
        paper,
        edits.mark_rule(opacity=0.45).encode(y="low_drawn:Q", y2="high_drawn:Q"),
        edits.mark_line(strokeWidth=1.8).encode(strokeDash=alt.StrokeDash("edit:N", scale=dashes)),
        edits.mark_circle(size=26, opacity=1),
        geometry.mark_line(strokeWidth=1.8),
        geometry.mark_point(size=6, opacity=1),
    ).encode(x=alt.X("layer:Q", scale=alt.Scale(nice=False, padding=10), axis=axis))
    chart = panel_for_each("panel", panel.properties(width=340, height=220), 340, 2)
    return narrowable(chart.resolve_axis(x="independent"), 280, 140, 0.6)


def _task_rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "causal_effects")
    beside = {"own": "(the question's own)", "input": "(its embedding)", "random": "(random)"}
    rows = rows.filter(
        pl.col("edit").is_in(["task", *beside]), (pl.col("edit") == "task").any().over("format")
    )
    order = place_in(["own", "task", "input", "random"], "edit"), subject.outline.place()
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
    legend = alt.Legend(title="Recovery", gradientLength=150, gradientThickness=10, format=".1f")
    scale = alt.Scale(scheme="viridis", domain=[0, 1], clamp=True)
    cells = marks().encode(
        x=alt.X(
            "layer:O",
            scale=alt.Scale(paddingInner=0.04),
            axis=layers_axis(),
        ),
        y=alt.Y(
            "subspace:N",
            sort=None,
            scale=alt.Scale(paddingInner=0.04),
            axis=names_axis(title="Subspace that is edited"),
        ),
        opacity=highlight(),
        tooltip=tooltip("question", "subspace", "layer", "value:Q", "low:Q", "high:Q"),
    )
    ink = alt.expr(readable_on("(isValid(datum.value) ? scale('color', datum.value) : 'white')"))
    panel = alt.layer(
        cells.mark_rect().encode(color=alt.Color("value:Q", scale=scale, legend=legend)),
        with_cell_width(cells, "layer", 44)
        .transform_calculate(text=cell_text("datum.cell"))
        .mark_text(fontSize=11, color=ink)
        .encode(text="text:N"),
    )
    panel = panel.properties(width=alt.Step(44), height=alt.Step(26))
    chart = panel_for_each("panel", panel, 220, 3).resolve_axis(x="independent")
    return narrowable(chart, 205, flattest=0.55)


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
    origins = rows.filter(edit="steer", dose=1).with_columns(dose=0.0, value=0.0, low=0.0, high=0.0)
    return pl.concat([rows, origins]).sort("question", "layer", "edit", "dose")


def _draw_steering(outline: Outline) -> Panels:
    scale = alt.Scale(scheme={"name": "viridis", "extent": [0, 0.85]})
    axis = alt.Axis(title="Dose (standard deviations)", values=[-2, -1, 0, 1, 2], grid=False)
    points = marks().encode(
        x=alt.X("dose:Q", scale=alt.Scale(padding=12, nice=False), axis=axis),
        y=alt.Y("value:Q", title="Shift of the expected answer"),
        color=alt.Color("layer:O", scale=scale, legend=key("Layer")),
        tooltip=tooltip("question", "edit", "layer", "dose:Q", "value:Q", "low:Q", "high:Q"),
    )
    steered = points.transform_filter("datum.edit === 'steer'")
    panel = alt.layer(
        marks().transform_aggregate(rows="count()").mark_rule(color=MUTED).encode(y=alt.datum(0)),
        steered.mark_rule(opacity=0.5).encode(y="low:Q", y2="high:Q"),
        steered.mark_line(strokeWidth=1.8),
        steered.mark_circle(size=30, opacity=1),
        points.transform_filter("datum.edit !== 'steer'").mark_point(
            shape="diamond", size=70, strokeWidth=1.2, opacity=1
        ),
    )
    chart = panel_for_each("panel", panel.properties(width=240, height=200), 240, 3)
    return narrowable(chart.resolve_axis(x="independent"), 270, 135, 0.65)


EFFECT_FIGURES = [
    Figure(
        "recovery",
        title="Recovery by layer",
        reading="An edit puts a part of another number's state in the place of this one's, and "
        "recovery is how far the answer follows: 1 is all the way, and 0 not at all. A chosen "
        "task's subspace gets a line of its own.",
        hints=[
            (
                pl.col("edit") == "whole",
                "Where the line of the whole state has fallen, the model no longer reads the "
                "number there.",
            ),
            (
                pl.col("part") == "geometry",
                "The geometry, in the last panel, can stay clear where the model no longer "
                "reads it.",
            ),
        ],
        reads=("causal_effects", "behaviour", "claims"),
        rows=_recovery_rows,
        draw=_draw_recovery,
        section="causal",
        place=2,
        needs=_NEEDS_EDITS,
        by=("format",),
        key="Vertical lines are 95% intervals. The band marks the paper layer.",
        follows_task=True,
        task_rows=_recovery_by_task,
    ),
    Figure(
        "task_edits",
        title="Which task's subspace serves which question",
        reading="A cell is the recovery when the edit keeps to the subspace in which the row's "
        "task holds its numbers. If each task had a subspace of its own, the other rows would "
        "stay far below that of the question's own.",
        reads=("causal_effects", "behaviour"),
        rows=_task_rows,
        draw=_draw_tasks,
        section="causal",
        place=3,
        needs="It needs edits, and a task besides the questions.",
        by=("format",),
        follows_task=True,
    ),
    Figure(
        "steering",
        title="Steering along the number line",
        reading="The number's state is pushed along the direction in which numbers grow. A line "
        "shows how far the expected answer moves with the dose, in one layer.",
        hints=[
            (
                pl.col("edit") != "steer",
                "Diamonds are pushes of the same size in random directions.",
            )
        ],
        reads=("causal_effects", "behaviour"),
        rows=_steering_rows,
        draw=_draw_steering,
        section="causal",
        place=4,
        needs="It needs edits of a question whose choices are numbers.",
        by=("format",),
        key="Vertical lines are 95% intervals.",
    ),
]
