"""Figure 3: each two-label task in the plane of its magnitude axis and its category axis."""

import numpy as np
import polars as pl

from ..charts.centroids import at_layer, centroids_of, evenly, framed, marked_sentence, path, placed
from ..charts.subject import NothingToDraw, Subject
from ..measures.axes import category_axes
from ..measures.planes import Array, ellipse, plane_of

COMPARISON = "quantity"
MOST_SENTENCES = 300  # dots in one panel; ellipses and centroids use every sentence


def axes_rows(subject: Subject) -> pl.DataFrame:
    tasks = subject.own("axes").filter(layer=subject.layer).sort(subject.outline.place())
    defined = tasks.drop_nulls("angle")
    if defined.is_empty():
        raise NothingToDraw(tasks["note"][0] if len(tasks) else "No task has exactly two labels.")
    rows = pl.concat(
        [_panel(subject, task) for task in defined.iter_rows(named=True)], how="diagonal_relaxed"
    )
    undefined = tasks.filter(pl.col("angle").is_null()).select("task", "note").rows()
    note = "; ".join(f"{task} is left out: {why}" for task, why in undefined)
    return at_layer(subject, rows, note or None)


def _panel(subject: Subject, axes: dict) -> pl.DataFrame:
    layer, task, labels = subject.sentences, axes["task"], (axes["label"], axes["other_label"])

    def rows_where(condition: pl.Expr) -> tuple[pl.DataFrame, Array]:
        mask = layer.rows.select(condition.fill_null(False)).to_series()
        return layer.rows.filter(mask), layer.vectors[mask.to_numpy()]

    rows, vectors = rows_where((pl.col("task") == task) & pl.col("label").is_in(labels))
    first = (rows["label"] == labels[0]).to_numpy()
    found = category_axes(vectors, rows["number"].to_numpy(), rows["label"].to_list())
    origin, plane = vectors.mean(axis=0), plane_of(found.magnitude, found.category)
    points = (vectors - origin) @ plane

    dots = rows.select("task", "format", "number", "label", example=marked_sentence())
    parts = [
        _centroids(rows, points),
        placed(dots, points, "sentence")[evenly(len(rows), MOST_SENTENCES)],
    ]
    for label, members in zip(labels, (first, ~first), strict=True):
        if (outline := ellipse(points[members])) is not None:
            parts.append(path(outline, "ellipse", task=task, label=label))
    direction = found.category @ plane / np.linalg.norm(found.category)
    reach = max(np.abs(part.select("x", "y").to_numpy() @ direction).max() for part in parts)
    ends = path(1.08 * reach * np.array([direction, -direction]), "axis", task=task)
    parts.append(ends.with_columns(label=pl.Series(labels)))

    others, other_vectors = rows_where(pl.col("task") == COMPARISON)
    if task != COMPARISON and len(others):
        parts.append(_centroids(others, (other_vectors - origin) @ plane))

    side = pl.col("label").replace_strict(labels, ["first", "second"], default="mixed")
    return framed(parts, 38 / subject.outline.crowding).with_columns(
        side=pl.when(pl.col("task") == task).then(side).otherwise(pl.lit(COMPARISON)),
        panel=pl.lit(f"{task}: {axes['angle']:.1f}°" + _chance(axes["null_angle"])),
    )


def _centroids(rows: pl.DataFrame, points: Array) -> pl.DataFrame:
    centroids = centroids_of(rows, points)
    return placed(centroids.rows, centroids.vectors, "centroid")


def _chance(angle: float | None) -> str:
    return "" if angle is None else f" (random codes: {angle:.1f}°)"
