"""The tables that pool sentence rows: axes, sparseness and variance."""

import math
from dataclasses import asdict
from functools import reduce

import numpy as np
import polars as pl

from ..inference.layer import LayerRows
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, make_task
from ..measures.activity import sparseness
from ..measures.axes import Axes, category_axes
from ..measures.checks import require_at_least
from ..measures.variance import variance_shares


def axes_rows(layer: LayerRows, resampling: Resampling) -> list[Row]:
    labelled = (
        layer.rows.with_row_index("place")
        .drop_nulls("label")
        .filter(pl.col("label").n_unique().over("task") == 2)
        .sort("task", "number", "item", "format")
    )
    rows = []
    for part in labelled.partition_by("task", maintain_order=True):
        task = make_task(layer, part["place"].to_numpy())
        row = Row(task=task.name)
        if unlabelled := (layer.rows["task"] == task.name).sum() - len(part):
            row.note(f"{unlabelled} sentences without a label are left out")
        with row.attempt():
            axes = _axes(task)
            row.put(label=axes.labels[0], other_label=axes.labels[1], null_angle=axes.null_angle)
            angle = resampling.estimate(LIGHT, row, lambda sample: _axes(sample).angle, task)
            row.put_estimate("angle", angle, (0, 180))
        rows.append(row)
    return rows


def _axes(task: Task) -> Axes:
    labels = task.layer.rows["label"][task.places].to_list()
    return category_axes(task.vectors, task.row_numbers, labels)


def sparseness_rows(layer: LayerRows) -> list[Row]:
    groups = layer.rows.with_row_index("place").group_by("format", "number").agg("place")
    rows = []
    for number_format, number, places in groups.rows():
        row = Row(format=number_format, number=number, n_sentences=len(places))
        vectors = layer.vectors[places]
        for column, rectified in (("sparseness", False), ("sparseness_rectified", True)):
            with row.attempt(column):
                values = sparseness(vectors, rectified=rectified)
                row.values[column] = float(values.mean())
                require_at_least(2, len(values), "sentences for an SD")
                row.values[f"{column}_sd"] = float(values.std(ddof=1))
        rows.append(row)
    return rows


def variance_row(tasks: list[Task]) -> Row:
    row = Row(format=tasks[0].format)
    magnitude = [task for task in tasks if task.is_magnitude]
    with row.attempt():
        require_at_least(1, len(magnitude), "magnitude task")
        numbers = reduce(np.intersect1d, (task.numbers for task in magnitude))
        require_at_least(2, len(numbers), "numbers that all magnitude tasks share")
        grids = [_grid(task.on(numbers)) for task in magnitude]
        kept = sum(grid.shape[0] * grid.shape[1] for grid in grids)
        if dropped := sum(len(task.places) for task in magnitude) - kept:
            row.note(
                f"{dropped} sentences outside the full grid of frames and numbers are left out"
            )
        grids = [grid for grid in grids if len(grid)]
        require_at_least(1, len(grids), "task with a frame that spans all numbers")
        shares = variance_shares(grids)
        row.put(n_tasks=len(grids), n_numbers=len(numbers), **asdict(shares))
        if math.isnan(shares.interaction_f):
            row.note("interaction_f: needs two tasks, and numbers that differ between frames")
    return row


def _grid(task: Task) -> np.ndarray:
    """[frames, numbers, width], of the frames that span all numbers."""
    places = task.places[task.in_spanning_frame].reshape(len(task.numbers), -1)
    return task.layer.vectors[places.T]
