"""The angle between a two-label task's category axis and its magnitude axis, over all formats."""

from collections.abc import Iterator

import polars as pl

from ..declaration import LAYER, Layer, Metric
from ..inference.columns import real, text, with_interval
from ..inference.layer import LayerRows
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, make_task
from ..measures.axes import Axes, category_axes


def labelled_tasks(layer: LayerRows) -> list[Task]:
    labelled = (
        layer.rows.with_row_index("place")
        .drop_nulls("label")
        .filter(pl.col("label").n_unique().over("task") == 2)
        .sort("task", "number", "item", "format")
    )
    parts = labelled.partition_by("task", maintain_order=True)
    return [make_task(layer, part["place"].to_numpy()) for part in parts]


def axes_of(task: Task) -> Axes:
    labels = task.layer.rows["label"][task.places].to_list()
    return category_axes(task.vectors, task.row_numbers, labels)


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for task in labelled_tasks(layer.sentences):
        row = Row(task=task.name)
        if unlabelled := (layer.sentences.rows["task"] == task.name).sum() - len(task.places):
            row.note(f"{unlabelled} sentences without a label are left out")
        with row.attempt():
            axes = axes_of(task)
            row.put(label=axes.labels[0], other_label=axes.labels[1], null_angle=axes.null_angle)
            angle = resampling.estimate(LIGHT, row, lambda sample: axes_of(sample).angle, task)
            row.put_estimate("angle", angle, (0, 180))
        yield row


AXES = Metric(
    "axes",
    LAYER,
    text("label", "other_label")  # the category axis is label's mean minus other_label's
    | with_interval("angle")
    | real("null_angle"),  # the angle that random number codes give
    _compute,
    keys=text("task"),
    settings=("nulls_everywhere",),
)
