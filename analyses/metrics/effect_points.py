"""Figure 2: the points of the three effects, and the lines that the `effects` table fitted."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from ..charts.effects import EFFECTS, effect_tasks
from ..charts.effects import effects as draw_effects
from ..charts.figure import Figure, Subject
from ..declaration import PLACE, Layer, Record
from ..inference.columns import real, text
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.tasks import Task
from ..measures.pairs import pairs_of
from ..measures.planes import Array
from ..measures.predictors import circular_distances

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
                to_axis, from_axis = _spacing(effect, layer.outline)
                scaled = to_axis(x)
                bins = np.digitize(scaled, np.histogram_bin_edges(scaled, BINS)[1:-1])
                x, y = _means(bins, scaled)[1], _means(bins, y)[1]
                x = from_axis(x)
            records.append((task.format, task.name, effect, x.tolist(), y.tolist(), ends, binned))
        layer.tidy()
    schema = text("format", "task", "effect") | dict.fromkeys(["x", "y", "ends"], pl.List(float))
    return pl.DataFrame(records, schema | {"binned": pl.Boolean()}, orient="row")


def _spacing(effect: str, outline: Outline) -> tuple[Callable[[Array], Array], ...]:
    """To and from the scale on which an effect's axis is even."""
    if effect == "ratio":
        return np.log, np.exp
    if unit := outline.log_unit:
        return lambda x: np.arcsinh(x / unit), lambda scaled: unit * np.sinh(scaled)
    return np.asarray, np.asarray


def _points(task: Task) -> dict[str, tuple[Array, Array]]:
    """The x and y that each effect correlates. Ratios are not logged."""
    numbers = task.numbers
    if not task.centroids.any(axis=1).all():  # sentences that cancel out have no cosine
        return dict.fromkeys(EFFECTS, (numbers[:0], numbers[:0]))
    pairs = pairs_of(numbers)
    cosines, small, large = task.cosines[pairs.cells], pairs.smaller, pairs.larger
    points = dict.fromkeys(EFFECTS, (small[:0], cosines[:0]))
    if task.cycle:
        return points | {"distance": _means(circular_distances(numbers, task.cycle), cosines)}
    points["distance"] = _means(pairs.distance, cosines)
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
            along = fit["ends"]
            if subject.outline.log_unit and effect != "ratio":  # the axis bends a straight line
                to_axis, from_axis = _spacing(effect, subject.outline)
                start, stop = to_axis(np.array(along))
                along = from_axis(np.linspace(start, stop, BINS)).tolist()
            y = [intercept + slope * (math.log(x) if effect == "ratio" else x) for x in along]
            records.append(result | {"part": "line", "x": along, "y": y})
        if fit["x"]:
            note = _BINNED if fit["binned"] else None
            records.append(named | {"part": "point", "x": fit["x"], "y": fit["y"], "note": note})
    schema = PLACE | text("format", "task", "effect", "part") | dict.fromkeys("xy", pl.List(float))
    rows = pl.DataFrame(records, schema | real("r", "pearson_p", "q") | text("note"))
    return _with_names(rows.explode("x", "y"), subject.outline)


def _with_names(rows: pl.DataFrame, outline: Outline) -> pl.DataFrame:
    """A point of the size effect is one number, which may have a name."""
    if not outline.names:
        return rows
    names = pl.DataFrame(
        [
            (f, "size", "point", n, n, name)
            for f, own in outline.names.items()
            for n, name in own.items()
        ],
        text("format", "effect", "part") | real("x", "number") | text("number_name"),
        orient="row",
    )
    return rows.join(names, ["format", "effect", "part", "x"], "left", maintain_order="left")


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
            follows_task=True,
        )
    ],
)
