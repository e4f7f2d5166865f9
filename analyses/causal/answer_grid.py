"""The figure of what a model answers for each number."""

from __future__ import annotations

import polars as pl

from ..charts.centroids import evenly
from ..charts.colours import ORANGE
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    gradient,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..declaration import Record
from ..inference.outline import Outline, numeral
from ..inference.resampling import Resampling
from .asked import ModelAnswers
from .panels import of_questions

_MOST_NUMBERS, _MOST_CHOICES = 40, 120
_IS_WORD = "length(datum.value) > 2 && !isFinite(toNumber(slice(datum.value, -1)))"


def _compute(asked: ModelAnswers, resampling: Resampling) -> pl.DataFrame:
    parts, score = [], pl.col("log_probability")
    for rows in asked.answers.partition_by("question", "format"):
        weight = (score - score.max()).exp()
        rows = rows.with_columns(share=(weight / weight.sum()).over("item", "number"))
        numbers = rows["number"].unique().sort()
        likeliest = rows.group_by("choice", maintain_order=True).agg(pl.max("share"))
        choices = likeliest.sort("share", descending=True, maintain_order=True)["choice"]
        shown = numbers[evenly(len(numbers), _MOST_NUMBERS)], choices[:_MOST_CHOICES]
        cut = len(shown[0]) < len(numbers) or len(shown[1]) < len(choices)
        note = f"{len(shown[0])} of {len(numbers)} numbers and "
        note += f"{len(shown[1])} of {len(choices)} choices are shown"
        parts.append(
            rows.filter(
                pl.col("number").is_in(shown[0].implode()),
                pl.col("choice").is_in(shown[1].implode()),
            )
            .sort("choice_number", "choice", "number", "item")
            .group_by("question", "format", "number", "number_name", "choice", maintain_order=True)
            .agg(value=pl.mean("share"), is_correct=pl.col("is_correct").any())
            .with_columns(note=pl.lit(note if cut else None, pl.String))
        )
    return pl.concat(parts)


def _rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "answer_grid")
    # Correct answers that are neighbours share one frame, which their first row holds.
    column = "panel", "format", "number"
    rows = rows.with_columns(run=pl.col("is_correct").rle_id().over(column))
    starts = pl.col("is_correct") & (pl.int_range(pl.len()) == 0)
    return rows.with_columns(
        correct_up_to=pl.when(starts).then(pl.last("choice")).over(*column, "run"),
        numeral=pl.coalesce(
            "number_name", pl.Series(list(map(numeral, rows["number"])), dtype=pl.String)
        ),
    ).drop("run")


def _draw(outline: Outline) -> Panels:
    legend = gradient("Share", format=".0%", tickCount=5)
    # Among a hundred choices no share is large, and a linear scale to 1 would show nothing.
    scale = alt.Scale(
        type="sqrt", range=["#fbfcfe", "#8db8f2", "#16297a"], interpolate="lab", zero=True
    )
    colour = alt.Color("value:Q", scale=scale, legend=legend)
    cells = marks().encode(
        x=alt.X(
            "numeral:N",
            sort=alt.EncodingSortField("number", op="min"),
            axis=names_axis(
                title="Number",
                labelAngle=alt.expr(f"{_IS_WORD} ? -90 : 0"),
                labelAlign=alt.expr(f"{_IS_WORD} ? 'right' : 'center'"),
                labelBaseline=alt.expr(f"{_IS_WORD} ? 'middle' : 'top'"),
                labelOverlap="greedy",
                labelSeparation=4,
            ),
        ),
        y=alt.Y(
            "choice:N",
            sort=None,
            scale=alt.Scale(reverse=True),
            axis=names_axis(title="Answer", labelOverlap="greedy"),
        ),
        tooltip=tooltip("question", "number", "numeral", "choice", "value:Q", "is_correct"),
    )
    correct = (
        marks()
        .transform_filter("isValid(datum.correct_up_to)")
        .mark_rect(
            filled=False,
            stroke=ORANGE,
            strokeWidth=alt.expr("datum.choice === datum.correct_up_to ? 1.5 : 0.6"),
        )
        .encode(
            x=cells.encoding.x,
            y=alt.Y("choice:N", sort=None, bandPosition=1),
            y2=alt.Y2("correct_up_to:N", bandPosition=0),
        )
    )
    panel = alt.layer(cells.mark_rect().encode(color=colour), correct).properties(
        width=240, height=240
    )
    chart = panel_for_each("panel", panel, 240, 3).resolve_scale(x="independent", y="independent")
    return narrowable(chart, 250, 120, flattest=0)


GRID = Record(
    "answer_grid",
    _compute,
    [
        Figure(
            "answers",
            title="What the model answers",
            reading="A column shows how the model spreads its probability over the choices for "
            "one number, averaged over sentence frames. Outlines mark the correct answers, so dark "
            "cells elsewhere are its errors.",
            reads=("answer_grid", "behaviour"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=1,
            needs="It needs answers, which `numgeom ask` stores.",
            by=("format",),
            key="Colour is the share of the choices' probability, on a square-root scale. Frames "
            "hold the correct answers.",
        )
    ],
    of_answers=True,
)
