"""The figure of what a model answers for each number."""

from __future__ import annotations

import polars as pl

from ..charts.centroids import evenly
from ..charts.colours import RED
from ..charts.figure import Figure, Subject
from ..charts.parts import Panels, alt, marks, names_axis, narrowable, panel_for_each, tooltip
from ..declaration import Record
from ..inference.outline import Outline, numeral
from ..inference.resampling import Resampling
from .asked import Asked
from .figures import of_questions

_MOST_NUMBERS, _MOST_CHOICES = 40, 120
_IS_WORD = "length(datum.value) > 2 && !isFinite(toNumber(slice(datum.value, -1)))"


def _compute(asked: Asked, resampling: Resampling) -> pl.DataFrame:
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
    room = 240 / pl.max_horizontal(pl.n_unique("choice"), pl.n_unique("number")).over(
        "panel", "format"
    )
    return rows.with_columns(
        dot=((0.6 * room) ** 2).clip(upper_bound=26),
        numeral=pl.coalesce(
            "number_name", pl.Series(list(map(numeral, rows["number"])), dtype=pl.String)
        ),
    )


def _draw(outline: Outline) -> Panels:
    legend = alt.Legend(title="Share", format="%", gradientLength=150, gradientThickness=10)
    colour = alt.Color(
        "value:Q", scale=alt.Scale(range=["#f7f9fc", "#16297a"], domain=[0, 1]), legend=legend
    )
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
    correct = cells.transform_filter("datum.is_correct").mark_point(
        filled=True,
        color=RED,
        opacity=1,
        size=alt.expr("datum.dot * pow((panel_width || 240) / 240, 2)"),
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
            "one number, averaged over sentence frames. Dots mark the correct answers, so dark "
            "cells elsewhere are its errors.",
            reads=("answer_grid", "behaviour"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=1,
            needs="It needs answers, which `numgeom ask` stores.",
            by=("format",),
            key="Colour is the share of the choices' probability. Dots mark correct answers.",
        )
    ],
    of_answers=True,
)
