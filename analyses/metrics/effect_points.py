"""Figure 2: the points of the three effects, and the lines that the `effects` table fitted."""

import math

import numpy as np
import polars as pl

from ..charts.effects import EFFECTS, effect_tasks
from ..charts.effects import effects as draw_effects
from ..charts.figure import Figure, Subject
from ..declaration import PLACE, Layer, Record
from ..inference.columns import real, text
from ..inference.resampling import Resampling
from ..inference.tasks import Task
from ..measures.pairs import pairs_of
from ..measures.planes import Array

MOST_POINTS, BINS = 120, 40  # of one task and effect
_BINNED = (
    f"Points are means in {BINS} bins where there are over {MOST_POINTS}. Lines and r use them all."
)


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """For each task and effect: the points that are drawn, and the range of all its points."""
    records, drawn = [], effect_tasks(layer.outline)
    for task in (task for task in layer.tasks if task.name in drawn):
        for effect, (x, y) in _points(task).items():
            ends = [x.min(), x.max()] if len(x) else []
            if binned := len(x) > MOST_POINTS:
                scaled = np.log(x) if effect == "ratio" else x
                bins = np.digitize(scaled, np.histogram_bin_edges(scaled, BINS)[1:-1])
                x, y = _means(bins, scaled)[1], _means(bins, y)[1]
                x = np.exp(x) if effect == "ratio" else x
            records.append((task.format, task.name, effect, x.tolist(), y.tolist(), ends, binned))
        layer.tidy()
    schema = text("format", "task", "effect") | dict.fromkeys(["x", "y", "ends"], pl.List(float))
    return pl.DataFrame(records, schema | {"binned": pl.Boolean()}, orient="row")


def _points(task: Task) -> dict[str, tuple[Array, Array]]:
    """The x and y that each effect correlates. Ratios are not logged."""
    numbers = task.numbers
    if not task.centroids.any(axis=1).all():  # sentences that cancel out have no cosine
        return dict.fromkeys(EFFECTS, (numbers[:0], numbers[:0]))
    pairs = pairs_of(numbers)
    cosines, small, large = task.cosines[pairs.cells], pairs.smaller, pairs.larger
    points = {"distance": _means(pairs.distance, cosines), "size": (small[:0], cosines[:0])}
    if len(cosines) and np.ptp(cosines) > 1e-12:
        points["size"] = _means(small, (cosines - cosines.min()) / np.ptp(cosines))
    return points | {"ratio": (large[small > 0] / small[small > 0], cosines[small > 0])}


def _means(groups: np.ndarray, values: Array) -> tuple[Array, Array]:
    names, which = np.unique(groups, return_inverse=True)
    return names, np.bincount(which, values) / np.bincount(which)


def _rows(subject: Subject) -> pl.DataFrame:
    keys = ["model", "layer", "format", "task"]
    fits = subject.own("effects").join(subject.own("effect_points"), keys, maintain_order="right")
    records = []
    for fit in fits.sort("layer", subject.outline.place(), maintain_order=True).to_dicts():
        effect = fit["effect"]
        named = {key: fit[key] for key in (*keys, "effect")}
        result = named | {name: fit[f"{effect}_{name}"] for name in ("r", "pearson_p", "q")}
        records.append(result | {"part": "result", "x": [None], "y": [None], "note": fit["note"]})
        slope, intercept = fit[f"{effect}_slope"], fit[f"{effect}_intercept"]
        if slope is not None and intercept is not None:
            y = [intercept + slope * (math.log(x) if effect == "ratio" else x) for x in fit["ends"]]
            records.append(result | {"part": "line", "x": fit["ends"], "y": y})
        if fit["x"]:
            note = _BINNED if fit["binned"] else None
            records.append(named | {"part": "point", "x": fit["x"], "y": fit["y"], "note": note})
    schema = PLACE | text("format", "task", "effect", "part") | dict.fromkeys("xy", pl.List(float))
    return pl.DataFrame(records, schema | real("r", "pearson_p", "q") | text("note")).explode(
        "x", "y"
    )


EFFECT_POINTS = Record(
    "effect_points",
    _compute,
    [
        Figure(
            "effects",
            title="Distance, size and ratio effects",
            reading="A number line like people's makes similarity fall with distance and with "
            "ratio, and rise with size. An evenly spaced line gives a size effect too, so judge "
            "compression by its control further down.",
            reads=("effects", "effect_points"),
            rows=_rows,
            draw=draw_effects,
            section="paper",
            place=2,
            needs="It needs a magnitude task with two or more numbers.",
            measure="y",
        )
    ],
)
