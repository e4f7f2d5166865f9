"""Figure 4 and its held-out counterpart: a cell for each pair of tasks."""

from __future__ import annotations

import polars as pl

from ..inference.outline import Outline, is_corpus
from ..inference.rows import NOTE_SEPARATOR
from .figure import Subject
from .parts import (
    AT_MOST_ZERO,
    CELL_INK,
    Panels,
    alt,
    cell_text,
    gradient,
    heading,
    highlight,
    marks,
    names_axis,
    narrowable,
    side_by_side,
    tooltip,
)

_CELL, _NAMES = 31, 90
_MOST_WRITTEN = 24  # tasks; beyond that the cells are too small for their values


def pair_rows(subject: Subject, sources: list[tuple[str, str]]) -> pl.DataFrame:
    parts = []
    for table, measure in sources:
        rows = subject.own(table)
        extras = {"low": f"{measure}_low", "high": f"{measure}_high", "null": f"null_{measure}"}
        extras |= {"q": "q"} | ({} if measure == "map_r2" else {"k": "k"})
        rows = rows.sort("layer", "format", subject.outline.place(), subject.outline.place("other"))
        known = {name: column for name, column in extras.items() if column in rows.columns}
        values = {"measure": pl.lit(measure), "value": measure, **known}
        parts.append(
            rows.select(
                "model", "layer", "format", "task", "other", **values, note=_with_rank(measure)
            )
        )
    rows = pl.concat(parts, how="diagonal_relaxed").select(pl.exclude("note"), "note")
    # A task against itself alone says nothing about pairs.
    return rows.filter((pl.col("task") != pl.col("other")).any().over("layer", "format"))


def _with_rank(measure: str) -> pl.Expr:
    """The row's note, with the k on which all but the map's R² depend."""
    if measure == "map_r2":
        return pl.col("note")
    rank = pl.format("subspaces have k = {} components", "k")
    return pl.concat_str(rank, "note", separator=NOTE_SEPARATOR, ignore_nulls=True).replace(
        "", None
    )


def heat_maps(outline: Outline, **measures: tuple[str, str, str]) -> Panels:
    """For each measure: its title, and what a row and a column are."""
    tasks = [task for task, category in outline.categories.items() if not is_corpus(category)]
    written = len(tasks) <= _MOST_WRITTEN
    size = max(_CELL * len(tasks), 150) if written else max(_CELL * _MOST_WRITTEN, 12 * len(tasks))
    scale = alt.Scale(domain=tasks, paddingInner=0.04)
    legend = gradient(None, format=".1f", labelExpr=AT_MOST_ZERO)
    colour = alt.Color(
        "value:Q", scale=alt.Scale(scheme="viridis", domain=[0, 1], clamp=True), legend=legend
    )
    cells = marks().encode(
        opacity=highlight(fields=("task", "other")),
        tooltip=tooltip("task", "other", "value:Q", "low:Q", "high:Q", "null:Q", "k:Q"),
    )
    layers = [cells.mark_rect().encode(color=colour)]
    if written:
        layers.append(
            cells.transform_calculate(
                text=cell_text(f"(panel_width || {size}) / {len(tasks) or 1}")
            )
            .mark_text(fontSize=10.5, color=alt.expr(CELL_INK))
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
    # Values are written in cells of 16.5 or more, and a name needs 11.
    least = max(110, (17 if len(tasks) <= 12 else 11) * len(tasks))
    chart = side_by_side(panels, size + _NAMES, 2)
    return narrowable(chart, max(least, min(size, 205)), least, flattest=0)
