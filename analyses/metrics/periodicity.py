"""Periods along the number line, for tasks with a long run of consecutive integers."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..charts.colours import INK
from ..charts.dot_rows import KEYS, OWN
from ..charts.dots import WHOSE
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    highlight,
    marks,
    narrowable,
    panel_for_each,
    task_colour,
    task_dash,
    task_legend,
    tooltip,
)
from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, TEST, real
from ..inference.outline import Outline
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, note_counts
from ..measures import periods
from ..measures.permutation import ALPHA


def _compute(row: Row, resampling: Resampling, task: Task) -> Iterator[Row]:
    note_counts(row, task)
    length = len(periods.longest_run(task.numbers))
    row.put(n_numbers=length)
    draws = resampling.draws(LIGHT, length, row)
    found = periods.periodicity(task.points, task.numbers, draws=draws, rng=resampling.seed)
    for period, share in found.items():
        one = row.but(period=period, share=share.value)
        one.put_test(share, "null_share")
        yield one


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("periodicity").sort(~OWN, subject.outline.place(), maintain_order=True)
    note = pl.when(OWN).then("note")
    return rows.select(*KEYS, "task", "period", value="share", null="null_share", q="q", note=note)


def _draw(outline: Outline) -> Panels:
    ticks = [2, 2.5, 3, 4, 5, 10, 20, 50, 100, 200, 500, 1000]
    x_axis = alt.Axis(
        title="Period (log scale)",
        values=ticks,
        tickCount=len(ticks),
        labelExpr="datum.value",
        labelOverlap="greedy",
        labelSeparation=3,
    )
    shares = marks().encode(
        y=alt.Y("value:Q", axis=alt.Axis(title="Share of detrended variance", format="%")),
        color=task_colour(outline, task_legend(outline)),
        opacity=highlight(0.85),
        tooltip=tooltip("task", "model", "layer", "period:Q", "value:Q", "null:Q", "q:Q"),
    )
    panel = alt.layer(
        shares.mark_line(strokeWidth=1.1).encode(strokeDash=task_dash(outline)),
        shares.transform_filter(f"isValid(datum.q) && datum.q <= {ALPHA}").mark_circle(size=32),
        marks()
        .transform_filter("show_all || datum.task === highlight")
        .mark_line(color=INK, strokeDash=[2, 3], strokeWidth=1)
        .encode(y="null:Q", detail="task:N"),
    ).encode(x=alt.X("period:Q", scale=alt.Scale(type="log", nice=False, padding=10), axis=x_axis))
    chart = panel_for_each("whose", panel.properties(width=400, height=220), 400, 2)
    chart = chart.transform_calculate(whose=WHOSE).resolve_axis(x="independent")
    return narrowable(chart, 275, 220, 0.6)


PERIODICITY = Metric(
    "periodicity",
    TASK,
    NUMBERS | real("share", "null_share") | TEST,  # `share` is of the detrended variance
    _compute,
    [
        Figure(
            "periodicity",
            title="Periods along the number line",
            reading="Each line is a task's spectrum along the numbers once the smooth trend is "
            "removed, and the dotted one is that of shuffled numbers. Dots mark q ≤ 0.05; a code "
            "for the last digit gives peaks at 10, 5, 3.3, 2.5 and 2.",
            reads=("periodicity",),
            rows=_rows,
            draw=_draw,
            place=90,
            needs="It needs a task with 30 or more consecutive integers.",
            key="Dots mark q ≤ 0.05. The dotted line is the spectrum of shuffled numbers.",
            follows_task=True,
        )
    ],
    keys=real("period"),
    requires=lambda task: len(periods.longest_run(task.numbers)) >= periods.LEAST_RUN,
)
