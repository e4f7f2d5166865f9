"""What carries over between two tasks' item-centred centroids, on held-out data."""

from functools import partial

import numpy as np
import polars as pl

from ..charts.dot_rows import OWN, SAME_TASK, dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import CEILING, NEEDS_TWO_TASKS, Figure, Subject
from ..charts.heat_maps import heat_maps, pair_rows
from ..charts.parts import Panels
from ..declaration import PAIR_OR_SELF, Metric, not_corpus
from ..inference.columns import NUMBERS, count, real, with_interval
from ..inference.outline import Outline
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import R2, SHARE, Row
from ..inference.tasks import Task, item_centred, of_pair
from ..measures.heldout import Halves, NumberCode
from ..measures.without_one import all_but_one


def _compute(row: Row, resampling: Resampling, task: Task, other: Task) -> None:
    task, other = item_centred(row, task, other)
    row.put(n_numbers=len(task.numbers))
    with row.attempt("map_r2 and shift_r2"):
        row.put_estimate("map_r2", resampling.estimate(LIGHT, row, map_r2, task, other), R2)
        row.put(shift_r2=shift_r2(task, other))
    with row.attempt("heldout_overlap"):
        overlap = resampling.estimate(LIGHT, row, heldout_overlap, task, other)
        row.put_estimate("heldout_overlap", overlap, SHARE)
        row.put(k=task.derived(halves).k)


@of_pair
def map_misses(task: Task, other: Task) -> np.ndarray:
    return task.derived(number_code).map_misses(other.derived(number_code))


def map_r2(task: Task, other: Task) -> np.ndarray:
    return 1 - map_misses(task, other).sum(axis=-1) / other.derived(number_code).total


@of_pair
def shift_r2(task: Task, other: Task) -> float:
    mine, theirs = task.derived(number_code), other.derived(number_code)
    return float(mine.shift_r2(theirs, task.space.across(other.space)))


@of_pair
def heldout_overlap(task: Task, other: Task) -> np.ndarray:
    return task.derived(halves).overlap(other.derived(halves), task.space.across(other.space))


def number_code(task: Task) -> NumberCode:
    return NumberCode(task.points)


def code_without_each(task: Task) -> NumberCode:
    return NumberCode(task.points[all_but_one(len(task.numbers))])


def halves(task: Task) -> Halves:
    lacking = "each number must be in 2 frames, or in 4 for an interval"
    odd = np.arange(task.n_groups) % 2 == 1
    return Halves(*(task.points_of(task.kept & half, lacking) for half in (~odd, odd)))


def _rows(subject: Subject) -> pl.DataFrame:
    # A row of the chart is the task that is predicted, since that one sets the ceiling.
    rows = subject.beside("transfer").rename({"task": "other", "other": "task"})
    rows = rows.sort(subject.outline.place(), maintain_order=True)
    between = rows.filter(~SAME_TASK, pl.col("other").is_in(subject.outline.magnitude_tasks))
    within = rows.filter(SAME_TASK & OWN).with_columns(series=pl.lit(CEILING))
    both = pl.concat([between, within])
    return stacked(
        dot_rows(both, "Held-out overlap", "heldout_overlap"),
        dot_rows(both, "R² with a linear map", "map_r2"),
        dot_rows(between, "R² with a shift alone", "shift_r2"),
    )


def _draw_pairs(outline: Outline) -> Panels:
    return heat_maps(
        outline,
        heldout_overlap=(
            "Held-out overlap",
            "Task whose components are used",
            "Task whose variance is explained",
        ),
        map_r2=("R² with a linear map", "Task that gives the weights", "Task that is predicted"),
    )


TRANSFER = Metric(
    "transfer",
    PAIR_OR_SELF,  # a task with itself gives the ceilings
    NUMBERS
    | with_interval("map_r2")
    | real("shift_r2")
    | count("k")  # the components of `heldout_overlap`
    | with_interval("heldout_overlap"),
    _compute,
    [
        Figure(
            "transfer",
            title="Transfer between tasks",
            reading="Each circle is how well the other magnitude tasks predict the row's task on "
            "held-out data, and a bar how well that task predicts itself. One shared code gives "
            "high overlap and a high shift R², while a code that each task rotates keeps only the "
            "map's R².",
            hints=DOT_HINTS,
            reads=("transfer",),
            rows=_rows,
            draw=lambda _: dot_panels(3, floor=-1),
            place=40,
            needs=NEEDS_TWO_TASKS,
            follows_task=True,
        ),
        Figure(
            "transfer_pairs",
            title="Transfer for each pair of tasks",
            reading="These are the held-out counterparts of Figure 4, with the wording of each "
            "frame removed. Read a cell against the diagonal of its column, which shows "
            "what noise allows.",
            reads=("transfer",),
            rows=partial(
                pair_rows, sources=[("transfer", "heldout_overlap"), ("transfer", "map_r2")]
            ),
            draw=_draw_pairs,
            place=50,
            needs=NEEDS_TWO_TASKS,
            follows_task=True,
        ),
    ],
    requires=not_corpus,
    settings=("nulls_everywhere",),
)
