"""Figure 3: each two-label task in the plane of its magnitude axis and its category axis."""

import numpy as np
import polars as pl

from ..charts import maps
from ..charts.centroids import (
    centroids_of,
    evenly,
    framed,
    marked_sentence,
    names_in,
    noted,
    path,
    placed,
)
from ..charts.figure import Figure, NothingToDraw, Together
from ..declaration import Layer, Record
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..measures.axes import Axes
from ..measures.checks import Undefined
from ..measures.planes import Array, ellipse, plane_of
from .axes import axes_of, labelled_tasks, poolable

MOST_SENTENCES = 300  # dots in one panel; ellipses and centroids use every sentence


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    tasks = {task.name: task for task in labelled_tasks(layer.sentences)}
    panels, reasons, used = [], {}, Row()
    for name in filter(tasks.__contains__, layer.outline.tasks):
        try:
            task = poolable(used, tasks[name])
            panels.append(_panel(layer, name, task.places, axes_of(task)))
        except Undefined as reason:
            reasons[name] = str(reason)
    if not panels:
        raise NothingToDraw(next(iter(reasons.values()), "No task has exactly two labels."))
    notes = [f"{task} is left out: {why}" for task, why in reasons.items()]
    return noted(pl.concat(panels, how="diagonal_relaxed"), *used.notes, *notes)


def _panel(whole: Layer, task: str, places: np.ndarray, found: Axes) -> pl.DataFrame:
    layer, labels = whole.sentences, found.labels

    def rows_where(condition: pl.Expr) -> tuple[pl.DataFrame, Array]:
        mask = layer.rows.select(condition.fill_null(False)).to_series()
        return layer.rows.filter(mask), layer.vectors[mask.to_numpy()]

    rows, vectors = rows_where(pl.int_range(pl.len()).is_in(places.tolist()))
    first = (rows["label"] == labels[0]).to_numpy()
    origin, plane = vectors.mean(axis=0), plane_of(found.magnitude, found.category)
    points = (vectors - origin) @ plane

    sentences = rows.select(
        "task", "format", "number", *names_in(rows), "label", example=marked_sentence()
    )
    parts = [
        _centroids(rows, points),
        placed(sentences, points, "sentence")[evenly(len(rows), MOST_SENTENCES)],
    ]
    for label, members in zip(labels, (first, ~first), strict=True):
        if (outline := ellipse(points[members])) is not None:
            parts.append(path(outline, "ellipse", task=task, label=label))
    direction = found.category @ plane / np.linalg.norm(found.category)
    reach = max(np.abs(part.select("x", "y").to_numpy() @ direction).max() for part in parts)
    ends = path(1.08 * reach * np.array([direction, -direction]), "axis", task=task)
    parts.append(ends.with_columns(label=pl.Series(labels)))

    others, other_vectors = rows_where(pl.col("task") == maps.COMPARISON)
    if task != maps.COMPARISON and len(others):
        parts.append(_centroids(others, (other_vectors - origin) @ plane))

    side = pl.col("label").replace_strict(labels, ["first", "second"], default="mixed")
    return framed(parts, whole.outline, 38).with_columns(
        side=pl.when(pl.col("task") == task).then(side).otherwise(pl.lit(maps.COMPARISON)),
        panel=pl.lit(f"{task}: {found.angle:.1f}° (random codes: {found.null_angle:.1f}°)"),
    )


def _centroids(rows: pl.DataFrame, points: Array) -> pl.DataFrame:
    centroids = centroids_of(rows, points)
    return placed(centroids.rows, centroids.vectors, "centroid")


AXES_PLANE = Record(
    "axes_plane",
    _compute,
    [
        Figure(
            "axes",
            title="Category axes against magnitude",
            reading="The horizontal axis is the direction in which numbers grow, and the dashed "
            "line leads from one label to the other; at 90° they are unrelated, though random "
            "codes come near that too. Symbols are centroids, dots are sentences, and an ellipse "
            "holds 95% of a Gaussian fitted to a label's sentences.",
            key="Symbols are centroids and dots sentences. The dashed line joins the two "
            "labels, and an ellipse holds 95% of a Gaussian fitted to one.",
            reads=("axes_plane",),
            rows=lambda subject: subject.own("axes_plane"),
            draw=maps.axes,
            section="paper",
            place=3,
            by=("layer",),
            measure="x",
            one_layer=True,
            follows_task=True,
            together=Together(scales="Each panel has its own scale."),
        )
    ],
    version=2,
    every_layer=False,
)
