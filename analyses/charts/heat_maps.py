"""Figure 4 and its held-out counterpart: a cell for each pair of tasks."""

import altair as alt

from ..inference.layer import is_corpus
from ..inference.outline import Outline
from .parts import Panels, heading, highlight, marks, names_axis, readable_on, side_by_side, tooltip

_CELL, _NAMES = 31, 90
_MOST_WRITTEN = 24  # tasks; beyond that the cells are too small for their values


def subspaces(outline: Outline) -> Panels:
    return _heat_maps(
        outline,
        overlap=(
            "Subspace overlap",
            "Task whose components are used",
            "Task whose variance is explained",
        ),
        svcca=("SVCCA", "Task", "Other task"),
    )


def transfer_pairs(outline: Outline) -> Panels:
    return _heat_maps(
        outline,
        heldout_overlap=(
            "Held-out overlap",
            "Task whose components are used",
            "Task whose variance is explained",
        ),
        map_r2=("R² with a linear map", "Task that gives the weights", "Task that is predicted"),
    )


def _heat_maps(outline: Outline, **measures: tuple[str, str, str]) -> Panels:
    """For each measure: its title, and what a row and a column are."""
    tasks = [task for task, category in outline.categories.items() if not is_corpus(category)]
    written = len(tasks) <= _MOST_WRITTEN
    size = max(_CELL * len(tasks), 150) if written else max(_CELL * _MOST_WRITTEN, 12 * len(tasks))
    scale = alt.Scale(domain=tasks, paddingInner=0.04)
    legend = alt.Legend(
        title=None,
        gradientLength=150,
        gradientThickness=10,
        format=".1f",
        labelExpr="datum.value ? datum.label : '≤ 0'",
    )
    colour = alt.Color(
        "value:Q", scale=alt.Scale(scheme="viridis", domain=[0, 1], clamp=True), legend=legend
    )
    cells = marks().encode(
        opacity=highlight(fields=("task", "other")),
        tooltip=tooltip("task", "other", "value:Q", "low:Q", "high:Q", "null:Q", "k:Q"),
    )
    layers = [cells.mark_rect().encode(color=colour)]
    if written:
        fitting = "datum.value > -0.995 ? '.2f' : datum.value > -9.95 ? '.1f' : '.1s'"
        value = f"format(datum.value, {fitting})"
        ink = readable_on("(isValid(datum.value) ? scale('color', datum.value) : 'white')")
        layers.append(
            cells.transform_calculate(text=f"isValid(datum.value) ? ({value}) : '–'")
            .mark_text(fontSize=10.5, color=alt.expr(ink))
            .encode(text="text:N")
        )
    panels = [
        alt.layer(*layers)
        .transform_filter(alt.datum.measure == measure)
        .encode(
            x=alt.X("other:N", scale=scale, axis=names_axis(title=column, labelAngle=-45)),
            y=alt.Y("task:N", scale=scale, axis=names_axis(title=row)),
        )
        .properties(width=size, height=size, title=heading(title))
        for measure, (title, row, column) in measures.items()
    ]
    return side_by_side(panels, size + _NAMES, 2)
