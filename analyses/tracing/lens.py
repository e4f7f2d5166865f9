"""The table and figure `lens`: the answer, if the model's head reads an earlier layer."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..causal.asked import put_mean
from ..causal.panels import of_questions
from ..charts.colours import BLUE, MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    marks,
    narrowable,
    over_layers,
    panel_for_each,
    tooltip,
)
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.rows import SHARE, UNBOUNDED, Row
from .traced import TRACED, Traced

# A layer that merely likes small numbers is right whenever it is asked for the smaller of two.
LIKING = "prompts have their own choices, so an early layer may be right by a fixed preference"


def _compute(_: Row, __: Resampling, traced: list[Traced]) -> Iterator[Row]:
    for own in traced:
        choices_differ = own.question.prompts["choices"].n_unique() > 1
        for (layer,), rows in own.lens.partition_by("layer", as_dict=True).items():
            row = own.question.row(layer=layer, n_prompts=len(rows))
            row.note(*[LIKING] * choices_differ)
            put_mean(row, "accuracy", own.mean(rows, "accuracy"), SHARE)
            row.put(null_accuracy=own.mean(rows, "null_accuracy").value)
            with row.attempt("margin"):
                put_mean(row, "margin", own.mean(rows, "margin"), UNBOUNDED)
            yield row


def _rows(subject: Subject) -> pl.DataFrame:
    keys = ["model", "question", "format"]
    guesses = subject.tables["behaviour"].select(*keys, "baseline_accuracy")
    rows = of_questions(subject, "lens").join(guesses, keys, maintain_order="left")
    return rows.select(
        *keys,
        *("panel", "layer", "margin"),
        guessing=pl.max_horizontal("baseline_accuracy", "null_accuracy"),
        value="accuracy",
        low="accuracy_low",
        high="accuracy_high",
        note="note",
    )


def _draw(_: Outline) -> Panels:
    share = alt.Axis(title="Answers that are right", format=".0%")
    rows = marks().encode(
        x=over_layers(alt.Scale(nice=False, padding=10)),
        y=alt.Y("value:Q", scale=alt.Scale(domain=[0, 1]), axis=share),
        tooltip=tooltip("question", "layer", "value:Q", "low:Q", "high:Q", "margin:Q"),
    )
    panel = alt.layer(
        rows.mark_line(color=BLUE, strokeWidth=1.8),
        rows.mark_rule(color=BLUE, opacity=0.45).encode(y="low:Q", y2="high:Q"),
        rows.mark_circle(color=BLUE, size=30, opacity=1),
        rows.mark_line(color=MUTED, strokeDash=[2, 3], strokeWidth=1.2).encode(y="guessing:Q"),
    )
    chart = panel_for_each("panel", panel.properties(width=280, height=200), 280, 3)
    return narrowable(chart.resolve_scale(x="independent"), 270, 130, 0.7)


LENS_TABLE = Metric(
    "lens",
    ANSWERS,
    with_interval("accuracy")
    | real("null_accuracy")
    | with_interval("margin")
    | count("n_prompts"),
    _compute,
    [
        Figure(
            "lens",
            title="The answer emerging over layers",
            reading="The model's final norm and head read the blank's state at each layer, as if "
            "it were the last. The line rises where the answer takes the form that the head reads, "
            "and the model may hold it earlier in another form. The dashed line is what guessing "
            "gets there.",
            reads=("lens", "behaviour"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=33,
            needs="It needs traces, which `numgeom trace` stores.",
            by=("format",),
            key="Vertical lines are 95% intervals. The dashed line is the best way to guess, or "
            "that layer's answers with the numbers shuffled if they do better.",
            optional=True,
        )
    ],
    keys=text("question", "format") | count("layer"),
    version=2,
    settings=(),
    sample=TRACED,
)
