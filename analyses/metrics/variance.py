"""The variance of the magnitude tasks' vectors, split between number, task and wording."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import reduce
from itertools import combinations

import numpy as np
import polars as pl

from ..charts.dot_rows import KEYS, OWN
from ..charts.dots import WHOSE
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    key,
    lookup,
    marks,
    names_axis,
    narrowable,
    readable_on,
    side_by_side,
    tooltip,
)
from ..declaration import FORMAT, Metric
from ..inference.columns import NUMBERS, count, real, with_interval
from ..inference.jackknife import Estimate, mean_of
from ..inference.outline import Outline
from ..inference.resampling import Resampling, leave_out
from ..inference.rows import UNBOUNDED, Row
from ..inference.tasks import Task, of_pair
from ..measures.checks import Undefined, require_at_least
from ..measures.variance import private_part, variance_shares


def _compute(row: Row, resampling: Resampling, tasks: list[Task]) -> None:
    magnitude = [task for task in tasks if task.is_magnitude]
    require_at_least(1, len(magnitude), "magnitude task")
    numbers = reduce(np.intersect1d, (task.numbers for task in magnitude))
    require_at_least(2, len(numbers), "numbers that all magnitude tasks share")
    grids = [_grid(task.on(numbers)) for task in magnitude]
    kept = sum(grid.shape[0] * grid.shape[1] for grid in grids)
    if dropped := sum(len(task.places) for task in magnitude) - kept:
        row.note(f"{dropped} sentences outside the full grid of frames and numbers are left out")
    grids = [grid for grid in grids if len(grid)]
    require_at_least(1, len(grids), "task with a frame that spans all numbers")
    shares = variance_shares(grids)
    row.put(n_tasks=len(grids), n_numbers=len(numbers), **asdict(shares))
    if math.isnan(shares.interaction_f):
        row.note("interaction_f: needs two tasks, and numbers that differ between frames")
    with row.attempt("private_share"):
        tasks = [task.on(numbers).crossed for task in magnitude]
        share = private_share(list(combinations(tasks, 2)))
        row.put_estimate("private_share", share, UNBOUNDED)
        if share.replicates is None:
            row.note("private_share: an interval needs three frames")


def private_share(pairs: Sequence[tuple[Task, ...]]) -> Estimate:
    """The share of number x task in the number code, without noise: the mean over pairs."""
    found, reason = [], Undefined("needs two tasks")
    for pair in dict.fromkeys(tuple(sorted(pair, key=lambda task: task.name)) for pair in pairs):
        try:
            found.append(_private_share(*pair))
        except Undefined as error:
            reason = error
    if not found:
        raise reason
    return mean_of(found)


@of_pair
def _private_share(task: Task, other: Task) -> Estimate:
    within = _products(task, task), _products(other, other)
    between = _products(task, other)

    def measure(first: Task, second: Task) -> np.ndarray:
        return private_part(between, within, (first.kept, second.kept))

    value = float(measure(task, other))
    if min(task.n_groups, other.n_groups) < 3:
        return Estimate(value)
    return Estimate(value, leave_out(measure, (task, other)))


@of_pair
def _products(task: Task, other: Task) -> np.ndarray:
    """Of the centred centroids of each group of frames in one task with each in the other."""
    mine, theirs = task.space.across(other.space)(task.derived(_groups)), other.derived(_groups)
    return mine.reshape(len(mine), -1) @ theirs.reshape(len(theirs), -1).T


def _groups(task: Task) -> np.ndarray:
    require_at_least(2, task.n_groups, "frames")
    points = task.points_of(np.eye(task.n_groups), "some frames lack some numbers")
    return points - points.mean(axis=1, keepdims=True)


def _grid(task: Task) -> np.ndarray:
    """[frames, numbers, width], of the frames that span all numbers."""
    places = task.places[task.in_spanning_frame].reshape(len(task.numbers), -1)
    return task.layer.vectors[places.T]


def _rows(subject: Subject) -> pl.DataFrame:
    sources = {"number": "number", "interaction": "number × task", "task": "task"}
    sources |= {"frame": "sentence frame", "residual": "residual"}
    rows = subject.beside("variance").sort(~OWN, maintain_order=True)
    note = pl.when(OWN).then("note")
    return pl.concat(
        rows.select(
            *KEYS,
            source=pl.lit(name),
            value=f"{column}_share",
            interaction_f="interaction_f",
            note=note,
        )
        for column, name in sources.items()
    )


def _draw(outline: Outline) -> Panels:
    colours = {"number": "#16297a", "number × task": "#5aa2f0", "task": "#f5a623"}
    colours |= {"sentence frame": "#7fd08a", "residual": "#dfe2e6"}
    bars = (
        marks()
        .transform_window(stop="sum(value)", groupby=["model", "layer"])
        .transform_calculate(
            start="datum.stop - datum.value", middle="datum.stop - datum.value / 2"
        )
        .encode(tooltip=tooltip("model", "layer", "source", "value:Q", "interaction_f:Q"))
    )
    x_axis = alt.Axis(title="Share of variance", format="%", grid=False)
    legend = key(None, orient="top", symbolType="square", symbolSize=150)
    ink = alt.expr(readable_on("scale('color', datum.source)"))
    ratio = "isValid(datum.interaction_f) ? 'F = ' + format(datum.interaction_f, '.3~r') : ''"
    panel = (
        alt.layer(
            bars.mark_bar(stroke="white", strokeWidth=1).encode(
                x=alt.X("start:Q", scale=alt.Scale(domain=[0, 1]), axis=x_axis),
                x2="stop:Q",
                color=alt.Color("source:N", scale=lookup(colours), legend=legend),
            ),
            bars.transform_filter("datum.value * (panel_width || 600) > 24")
            .mark_text(color=ink)
            .encode(x="middle:Q", text=alt.Text("value:Q", format=".0%")),
            marks()
            .transform_filter(alt.datum.source == "number")
            .transform_calculate(ratio=ratio)
            .mark_text(align="left", x="width", dx=8, fontSize=12)
            .encode(text="ratio:N"),
        )
        .transform_calculate(whose=WHOSE)
        .encode(y=alt.Y("whose:N", sort=None, axis=names_axis(title=None)))
    )
    panel = panel.properties(width=600, height=alt.Step(40))
    return narrowable(side_by_side([panel], 600, 1), 195, 150, 0.6)


VARIANCE = Metric(
    "variance",
    FORMAT,
    count("n_tasks")
    | NUMBERS
    | real("number_share", "task_share", "frame_share", "interaction_share", "residual_share")
    | real("interaction_f"),
    _compute,
    [
        Figure(
            "variance",
            title="Sources of variance",
            reading="Each bar splits the variance of the magnitude tasks' vectors by its source. "
            "The share of number is what all those tasks have in common.",
            hints=[
                (
                    pl.col("interaction_f").is_not_null(),
                    "F sets number × task against the residual, and is near 1 when all tasks use "
                    "one number code.",
                )
            ],
            reads=("variance",),
            rows=_rows,
            draw=_draw,
            place=30,
            needs="It needs a magnitude task.",
        )
    ],
    added=with_interval("private_share"),
    version=2,
    settings=(),
)
