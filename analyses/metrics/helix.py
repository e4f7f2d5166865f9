"""The helix and its circles, seen along directions that were fitted without the numbers shown.

They are seldom a task's main axes, so the number line can hide them. Directions fitted to all
numbers would draw a perfect circle from noise.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from ..charts.centroids import noted, placed
from ..charts.colours import FAINT, MUTED
from ..charts.figure import Figure, Subject
from ..charts.labels import LABELS, SMALL_SHARE, both_sides, by_importance, labels_beside
from ..charts.parts import (
    Panels,
    alt,
    boxed,
    highlight,
    marks,
    named,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..declaration import Layer, Record
from ..inference.columns import real, text
from ..inference.outline import Outline, numeral
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures.checks import Undefined, energy
from ..measures.code_features import span_of, wave
from ..measures.gram import folds_of
from ..measures.remainders import held_out_read_out
from .codes import sample_of

_CIRCLES, _COIL = (5, 10, 100), 10  # periods
_LEAST_NUMBERS, _LEAST_IN_CYCLE = 16, 5
_MOST_TASKS, _MOST_DRAWN, _MOST_LABELS = 3, 200, 24
_SIDE, _FONT = 230, 11
_FARTHEST = 1.4  # radii
_SCHEMA = (
    text("format", "task", "panel", "part", "number_name")
    | LABELS
    | real("number", "phase", "x", "y", "r2")
)


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    parts = [noted(pl.DataFrame(schema=_SCHEMA))]
    for tasks in layer.formats.values():
        drawn: list[pl.DataFrame] = []
        for task in sorted(tasks, key=lambda task: layer.outline.tasks.index(task.name)):
            try:
                panels = _panels(sample_of(Row(), task), resampling.seed, _reach(layer.outline))
            except Undefined:
                continue
            if len(drawn) == _MOST_TASKS:
                drawn = [
                    noted(rows, f"only the first {_MOST_TASKS} tasks are drawn") for rows in drawn
                ]
                break
            drawn.append(panels)
        parts += drawn
        layer.tidy()
    return pl.concat(parts, how="diagonal_relaxed")


def _panels(task: Task, seed: int, reach: float) -> pl.DataFrame:
    numbers = task.numbers
    periods = [task.cycle] if task.cycle else _CIRCLES
    # Less than most of a turn is only a bend in the line.
    periods = [
        period
        for period in periods
        if np.ptp(numbers) >= 0.7 * period and span_of(wave(numbers, period)).shape[1] == 2
    ]
    if not periods or len(numbers) < (_LEAST_IN_CYCLE if task.cycle else _LEAST_NUMBERS):
        raise Undefined("no period fits these numbers")
    read_out = held_out_read_out(task.gram, folds_of(len(numbers), seed))
    rows = pl.DataFrame({"number": numbers, "number_name": pl.Series(task.names, dtype=pl.String)})
    labels = [name or numeral(number) for number, name in rows.rows()][:_MOST_DRAWN]
    shown, panels = numbers[:_MOST_DRAWN], []

    def panel(title: str, part: str, period: int, points: np.ndarray, order: np.ndarray) -> None:
        points = np.clip(points[:_MOST_DRAWN], -_FARTHEST, _FARTHEST)
        sides = both_sides(points * _SIDE / (2 * reach), labels, order[:_MOST_LABELS], _FONT)
        truth = wave(numbers, period)
        panels.append(
            placed(rows.head(_MOST_DRAWN), points, part).with_columns(
                *pl.DataFrame(sides, LABELS),
                panel=pl.lit(f"{task.name}: {title}"),
                phase=(shown - numbers[0]) % period / period,
                r2=1 - energy(read_out @ truth - truth) / energy(truth - truth.mean(axis=0)),
            )
        )

    if _COIL in periods and not task.cycle:
        along = read_out @ (2 * (numbers - shown[0]) / np.ptp(shown) - 1)
        around = read_out @ wave(numbers, _COIL)
        # Seen from a little above, with the line upright.
        points = np.column_stack([around[:, 1], 1.2 * along + 0.15 * around[:, 0]])
        panel("helix", "coil", _COIL, points, by_importance(shown))
    for period in periods:
        points = (read_out @ wave(numbers, period))[:, ::-1]  # clockwise from the top
        order = by_importance(shown)
        if len(np.unique(phases := shown % period)) <= _MOST_LABELS:
            # Numbers of one phase lie in a heap, whose outermost has room for a label.
            order = np.argsort(-np.vecdot(points, wave(numbers, period)[:, ::-1])[: len(shown)])
            turn = pl.DataFrame({"phase": phases[order]}).select(pl.row_index().over("phase"))
            order = order[np.argsort(turn.to_series().to_numpy(), kind="stable")]
        panel(f"period {period}", "circle", period, points, order)
    notes = [f"the first {_MOST_DRAWN} numbers are drawn"] * (len(shown) < len(numbers))
    drawn = pl.concat(panels).with_columns(format=pl.lit(task.format), task=pl.lit(task.name))
    return noted(drawn, *notes)


def _reach(outline: Outline) -> float:
    return _FARTHEST + 0.15 + 0.03 * min(outline.longest_label, 12)


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.own("helix").drop("seed")
    return rows if subject.outline.names else rows.drop("number_name")


def _draw(outline: Outline) -> Panels:
    reach = _reach(outline)
    scale = alt.Scale(domain=[-reach, reach], nice=False)
    drawn = marks().encode(
        x=alt.X("x:Q", scale=scale, axis=None),
        y=alt.Y("y:Q", scale=scale, axis=None),
        opacity=highlight(),
    )
    now = f"(panel_width || {_SIDE})"
    once = marks().transform_aggregate(r2="max(r2)", groupby=["part"])
    phases = alt.Scale(scheme={"name": "viridis", "extent": [0, 0.95]}, domain=[0, 1])
    caption = f"'A line and period {_COIL}' : 'Held-out R² ' + format(datum.r2, '.2f')"
    layers = [
        once.transform_filter(alt.datum.part == "circle").mark_point(
            x=alt.expr(f"{now} / 2"),
            y=alt.expr(f"{now} / 2"),
            size=alt.expr(f"pow({now} / {reach}, 2)"),
            stroke=FAINT,
            strokeWidth=1,
            strokeDash=[3, 3],
            opacity=1,
        ),
        drawn.transform_filter(alt.datum.part == "coil")
        .mark_line(color=FAINT, strokeWidth=1.2, interpolate="catmull-rom")
        .encode(order="number:Q"),
        drawn.mark_circle(size=alt.expr(f"{now} / 6"), stroke="white", strokeWidth=0.5).encode(
            color=alt.Color("phase:Q", scale=phases, legend=None),
            tooltip=tooltip("task", "number", *named(outline)),
        ),
        labels_beside(drawn, _FONT, _SIDE),
        once.transform_calculate(caption=f"datum.part === 'coil' ? {caption}")
        .mark_text(x=0, y="height", dy=4, align="left", baseline="top", color=MUTED)
        .encode(text="caption:N"),
    ]
    panel = alt.LayerChart(layer=layers).properties(width=_SIDE, height=_SIDE)
    chart = boxed(panel_for_each("panel", panel, _SIDE, 4))
    return narrowable(chart, 300, SMALL_SHARE * _SIDE, flattest=0)


HELIX = Record(
    "helix",
    _compute,
    [
        Figure(
            "helix",
            title="The helix and its circles",
            reading="Each number is placed by linear probes of the line and of a period's sine "
            "and cosine, which were fitted without it. Noise leaves the numbers in a heap, but "
            "any code of the last digit puts them on the dashed circle, so the figure of "
            "codes decides.",
            reads=("helix",),
            rows=_rows,
            draw=_draw,
            section="codes",
            place=15,
            needs=f"It needs {_LEAST_NUMBERS} numbers whose vectors vary, or a cyclic format.",
            measure="x",
            key="Each number is placed by linear probes that were fitted without it.",
            one_layer=True,
            follows_task=True,
        )
    ],
    version=2,
    every_layer=False,
    settings=("seed",),
)
