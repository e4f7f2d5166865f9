"""Figure 2: the points of the three effects, and the lines that the `effects` table fitted."""

import numpy as np
import polars as pl

from ..charts.centroids import centroids_of
from ..charts.subject import Subject
from ..inference.layer import load_layer
from ..inference.outline import PSEUDO, Outline
from ..measures.pairs import cosine_similarities, pairs_of
from ..measures.planes import Array

EFFECTS = ("distance", "size", "ratio")
MOST_POINTS, BINS = 120, 40  # of one task and effect
_BINNED = (
    f"Points are means in {BINS} bins where there are over {MOST_POINTS}. Lines and r use them all."
)


def effect_tasks(outline: Outline) -> list[str]:
    """The magnitude tasks and the pseudo sentences; every task if none is a magnitude task."""
    magnitude = outline.magnitude_tasks
    return [task for task in outline.tasks if task in magnitude or task == PSEUDO or not magnitude]


def effects_rows(subject: Subject) -> pl.DataFrame:
    tasks = effect_tasks(subject.outline)
    fits = subject.own("effects").filter(pl.col("task").is_in(tasks))
    fits = fits.sort("layer", subject.outline.place(), maintain_order=True)
    parts = []
    for (layer,), layer_fits in fits.group_by("layer", maintain_order=True):
        centroids = _centroids(subject, layer)
        records = []
        for fit in layer_fits.iter_rows(named=True):
            records += _task_records(fit, effect_points(*centroids[fit["format"], fit["task"]]))
        parts.append(pl.DataFrame(records, schema=_SCHEMA).explode("x", "y"))
    return pl.concat(parts) if parts else pl.DataFrame(schema=_SCHEMA).explode("x", "y")


_SCHEMA = {
    "model": pl.String,
    "layer": pl.Int32,
    **dict.fromkeys(["format", "task", "effect", "part"], pl.String),
    **dict.fromkeys(["x", "y"], pl.List(pl.Float64)),
    **dict.fromkeys(["r", "pearson_p", "q"], pl.Float64),
    "note": pl.String,
}


def _centroids(subject: Subject, layer: int) -> dict[tuple, tuple[Array, Array]]:
    """The numbers and their centroids, by format and task."""
    sentences = load_layer(subject.con, subject.model.name, layer)
    centroids = centroids_of(sentences.rows, sentences.vectors)
    groups = (
        centroids.rows.with_row_index("place").group_by("format", "task").agg("number", "place")
    )
    return {
        (format, task): (np.array(numbers), centroids.vectors[places])
        for format, task, numbers, places in groups.rows()
    }


def effect_points(numbers: Array, centroids: Array) -> dict[str, tuple[Array, Array]]:
    """The x and y that each effect correlates, from ascending numbers. Ratios are not logged."""
    if not centroids.any(axis=1).all():  # sentences that cancel out have no cosine
        return dict.fromkeys(EFFECTS, (numbers[:0], numbers[:0]))
    pairs = pairs_of(numbers)
    cosines, small, large = cosine_similarities(centroids)[pairs.cells], pairs.smaller, pairs.larger
    points = {"distance": _means(pairs.distance, cosines), "size": (small[:0], cosines[:0])}
    if len(cosines) and np.ptp(cosines) > 1e-12:
        points["size"] = _means(small, (cosines - cosines.min()) / np.ptp(cosines))
    return points | {"ratio": (large[small > 0] / small[small > 0], cosines[small > 0])}


def _means(groups: np.ndarray, values: Array) -> tuple[Array, Array]:
    names, which = np.unique(groups, return_inverse=True)
    return names, np.bincount(which, values) / np.bincount(which)


def _task_records(fit: dict, points: dict[str, tuple[Array, Array]]) -> list[dict]:
    records = []
    for effect, (x, y) in points.items():
        keys = {key: fit[key] for key in ("model", "layer", "format", "task")} | {"effect": effect}
        to_fit, from_fit = (np.log, np.exp) if effect == "ratio" else (np.asarray, np.asarray)
        result = {name: fit[f"{effect}_{name}"] for name in ("r", "pearson_p", "q")}
        note = fit["note"]
        records.append(keys | result | {"part": "result", "x": [None], "y": [None], "note": note})
        slope, intercept = fit[f"{effect}_slope"], fit[f"{effect}_intercept"]
        if slope is not None and intercept is not None:
            ends = np.array([x.min(), x.max()])
            line = {"x": ends.tolist(), "y": (intercept + slope * to_fit(ends)).tolist()}
            records.append(keys | result | line | {"part": "line"})
        if binned := len(x) > MOST_POINTS:
            bins = np.digitize(to_fit(x), np.histogram_bin_edges(to_fit(x), BINS)[1:-1])
            x, y = from_fit(_means(bins, to_fit(x))[1]), _means(bins, y)[1]
        if len(x):
            shown = {"x": x.tolist(), "y": y.tolist(), "note": _BINNED if binned else None}
            records.append(keys | shown | {"part": "point"})
    return records
