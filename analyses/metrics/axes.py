"""The angle between a two-label task's category axis and its magnitude axis, over all formats."""

from collections.abc import Iterator

import polars as pl

from ..declaration import LAYER, Layer, Metric
from ..inference.columns import real, text, with_interval
from ..inference.layer import LayerRows
from ..inference.resampling import LIGHT, Resampling, one_at_a_time
from ..inference.rows import Row
from ..inference.tasks import Task, make_task, require_line
from ..measures.axes import Axes, category_axes
from ..measures.checks import require_at_least


def labelled_tasks(layer: LayerRows) -> list[Task]:
    labelled = (
        layer.rows.with_row_index("place")
        .drop_nulls("label")
        .filter(pl.col("label").n_unique().over("task") == 2)
        .sort("task", "number", "item", "format")
    )
    parts = labelled.partition_by("task", maintain_order=True)
    return [make_task(layer, part["place"].to_numpy()) for part in parts]


def poolable(row: Row, task: Task) -> Task:
    """The task on the numbers that all its formats have, or the gap between two formats would
    pass for the step from small numbers to large. A cycle has no axis of magnitude."""
    require_line(task, "an axis of magnitude")
    rows = task.columns("format", "number", "cycle")
    straight = pl.col("cycle").is_null() if "cycle" in rows else pl.col("number").is_not_null()
    formats = pl.col("format").filter(straight).n_unique()
    keep = rows.select(straight & (formats.over("number") == formats)).to_series().to_numpy()
    if keep.all():
        return task
    row.note("cyclic formats, and numbers that some format lacks, are left out")
    require_at_least(3, len(set(task.row_numbers[keep])), "numbers that all formats share")
    return task.regrouped(keep)


def axes_of(task: Task) -> Axes:
    labels = task.layer.rows["label"][task.places].to_list()
    return category_axes(task.vectors, task.row_numbers, labels)


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for task in labelled_tasks(layer.sentences):
        row = Row(task=task.name)
        if unlabelled := (layer.sentences.rows["task"] == task.name).sum() - len(task.places):
            row.note(f"{unlabelled} sentences without a label are left out")
        with row.attempt():
            task = poolable(row, task)
            axes = axes_of(task)
            row.put(label=axes.labels[0], other_label=axes.labels[1], null_angle=axes.null_angle)
            angle = one_at_a_time(lambda sample: axes_of(sample).angle)
            row.put_estimate("angle", resampling.estimate(LIGHT, row, angle, task), (0, 180))
        yield row


AXES = Metric(
    "axes",
    LAYER,
    text("label", "other_label")  # the category axis is label's mean minus other_label's
    | with_interval("angle")
    | real("null_angle"),  # the angle that random number codes give
    _compute,
    keys=text("task"),
    version=2,
    settings=("nulls_everywhere",),
)
