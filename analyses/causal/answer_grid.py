"""The figure of what a model answers for each number."""

from __future__ import annotations

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ..charts.centroids import evenly
from ..charts.colours import MUTED, ORANGE
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    CELL_INK,
    Panels,
    alt,
    gradient,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..declaration import Record, Sample
from ..inference.cautions import few
from ..inference.columns import text
from ..inference.outline import Outline, numeral
from ..inference.resampling import Resampling
from ..inference.rows import NOTE_SEPARATOR
from ..inference.variables import variables_of
from .panels import of_questions

_MOST_NUMBERS, _MOST_CHOICES = 40, 120
_PROMPT = ["question", "format", "item", "number"]
_COLUMN = ["question", "format", "number", "number_name"]
_OF_VARIABLES = (
    "the answer depends on more than the number, so each cell is one case, coloured by the share "
    "of its correct choices, and names the usual answer"
)
_IS_WORD = "length(datum.value) > 2 && !isFinite(toNumber(slice(datum.value, -1)))"


def _load(con: DuckDBPyConnection, model: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The choices, and apart from them each prompt's variables, which are large."""
    answers = con.sql(
        """SELECT question, format, item, number, choice, choice_number, log_probability,
                  is_correct, number_name
           FROM answers WHERE model = ? ORDER BY ALL""",
        params=[model],
    ).pl()
    query = "SELECT question, format, item, number, variables FROM responses WHERE model = ?"
    return answers, con.sql(query, params=[model]).pl()


def _compute(stored: tuple[pl.DataFrame, pl.DataFrame], resampling: Resampling) -> pl.DataFrame:
    answers, variables = stored
    parts, score = [], pl.col("log_probability")
    for rows in answers.partition_by("question", "format"):
        weight = (score - score.max()).exp()
        rows = rows.with_columns(share=(weight / weight.sum()).over("item", "number"))
        prompts = (
            rows.group_by(_PROMPT, maintain_order=True)
            .agg(
                pl.first("number_name"),
                value=pl.col("share").filter("is_correct").sum(),
                answer=pl.col("choice").sort_by("log_probability", "choice").last(),
                key=pl.col("choice").filter("is_correct").str.join("\0"),
            )
            .join(variables, _PROMPT, maintain_order="left")
        )
        parts.append(_of_question(rows, prompts))
    return pl.concat(parts, how="diagonal")


def _of_question(rows: pl.DataFrame, prompts: pl.DataFrame) -> pl.DataFrame:
    further = {
        name: values
        for name, values in variables_of(prompts).items()
        if prompts.select("number", value=values).n_unique() > prompts["number"].n_unique()
    }

    def settle(*columns: np.ndarray) -> bool:
        keys = prompts.select("number", *(pl.Series(str(i), c) for i, c in enumerate(columns)))
        return keys.n_unique() == keys.with_columns(prompts["key"]).n_unique()

    # Only those that decide the answer get rows. The others are wording, as frames are.
    deciding = dict(further)
    for name in reversed(further):
        if settle(*(values for other, values in deciding.items() if other != name)):
            del deciding[name]
    if not settle(*deciding.values()):  # as a table's questions may be
        deciding = {"item": prompts["item"].cast(str).to_numpy()}
    # The one with the most values changes fastest, so that rows fall into a few blocks.
    deciding = dict(sorted(deciding.items(), key=lambda named: len(set(named[1]))))
    cells = _by_variables(prompts, deciding) if deciding else _by_choice(rows)
    numbers, kinds = cells["number"].unique().sort(), cells["choice"].unique(maintain_order=True)
    if deciding:
        kept = kinds[evenly(len(kinds), _MOST_NUMBERS)]
    else:
        likeliest = rows.group_by("choice", maintain_order=True).agg(pl.max("share"))
        kept = likeliest.sort("share", descending=True, maintain_order=True)["choice"][
            :_MOST_CHOICES
        ]
    shown, notes = numbers[evenly(len(numbers), _MOST_NUMBERS)], []
    notes += [_OF_VARIABLES] * bool(deciding)
    if len(shown) < len(numbers) or len(kept) < len(kinds):
        notes.append(
            f"{len(shown)} of {len(numbers)} numbers and {len(kept)} of {len(kinds)} "
            f"{'rows' if deciding else 'choices'} are shown"
        )
    if pooled := [name for name in further if name not in deciding and "item" not in deciding]:
        notes.append(f"averaged over {few(pooled)}, as the cell settles the right answer")
    cells = cells.filter(
        pl.col("number").is_in(shown.implode()), pl.col("choice").is_in(kept.implode())
    )
    return cells.with_columns(note=pl.lit(NOTE_SEPARATOR.join(notes) or None, pl.String))


def _by_choice(rows: pl.DataFrame) -> pl.DataFrame:
    return (
        rows.sort("choice_number", "choice", "number", "item")
        .group_by(*_COLUMN, "choice", maintain_order=True)
        .agg(value=pl.mean("share"), is_correct=pl.col("is_correct").any())
    )


def _by_variables(prompts: pl.DataFrame, deciding: dict[str, np.ndarray]) -> pl.DataFrame:
    """A row of cells for each setting of the variables, which `choice` then names."""
    texts = pl.DataFrame(
        [pl.Series(f"_{i}", v, pl.String) for i, v in enumerate(deciding.values())]
    )
    order = [key for c in texts.columns for key in (pl.col(c).cast(float, strict=False), pl.col(c))]
    answer = pl.col("answer").mode().sort().first()
    return (
        prompts.with_columns(texts)
        .sort(*order, "number", "item")
        .group_by(
            *_COLUMN, choice=pl.concat_str(texts.columns, separator=", "), maintain_order=True
        )
        .agg(pl.mean("value"), answer=answer, is_correct=pl.lit(False))
        .with_columns(rows_are=pl.lit(", ".join(deciding)))
    )


def _rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "answer_grid")
    # Questions of one variable have neither column.
    rows = pl.concat([rows, pl.DataFrame(schema=text("answer", "rows_are"))], how="diagonal")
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
            axis=names_axis(title=None, labelOverlap="greedy"),
        ),
        tooltip=tooltip(
            "question", "number", "numeral", "choice", "value:Q", "is_correct", "answer"
        ),
    )
    room = "(panel_width ? panel_width : 240)"
    answers = (
        cells.transform_filter("isValid(datum.answer)")
        .transform_calculate(letters="length(datum.answer)")
        .transform_joinaggregate(
            across="distinct(numeral)", down="distinct(choice)", most="max(letters)", groupby=[]
        )
        .transform_filter(f"{room} / datum.across > 6 * datum.most + 2 && {room} / datum.down > 11")
        .mark_text(fontSize=10, color=alt.expr(CELL_INK))
        .encode(text="answer:N")
    )
    # An axis has one title for all panels, and their rows are of two kinds.
    caption = (
        marks()
        .transform_sample(1)
        .transform_calculate(
            caption="datum.rows_are ? 'Rows: ' + truncate(datum.rows_are, 24) : 'Rows: answers'"
        )
        .mark_text(align="left", baseline="bottom", x=0, y=-3, color=MUTED)
        .encode(text="caption:N")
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
    panel = alt.layer(cells.mark_rect().encode(color=colour), correct, answers, caption).properties(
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
            "one number, averaged over the frames. Outlines mark the correct answers, so dark "
            "cells elsewhere are its errors.",
            reads=("answer_grid", "behaviour"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=0,
            needs="It needs answers, which `numgeom ask` stores.",
            by=("format",),
            key="Colour is the share of the choices' probability, on a square-root scale. "
            "Outlines mark the correct answers.",
        )
    ],
    version=2,
    of_answers=True,
    sample=Sample(_load, ("answers",)),
)
