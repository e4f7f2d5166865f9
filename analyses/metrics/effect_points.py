"""Figure 2: the points of the three effects, and the lines that the `effects` table fitted."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from ..charts.effects import EFFECTS, effect_tasks
from ..charts.effects import effects as draw_effects
from ..charts.figure import Figure, Subject, Together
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
_OF_POINTS = ("x", "y", "smaller", "larger", "pairs")


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """For each task and effect: the points that are drawn, and the range of all its points."""
    records, drawn = [], effect_tasks(layer.outline)
    for task in (task for task in layer.tasks if task.name in drawn):
        for effect, points in _points(task).items():
            x, y, *_, pairs = points
            ends = [x.min(), x.max()] if len(x) else []
            if binned := len(x) > MOST_POINTS:
                to_axis, from_axis = _spacing(effect, layer.outline)
                scaled = to_axis(x)
                bins = np.digitize(scaled, np.histogram_bin_edges(scaled, BINS)[1:-1])
                counts = np.bincount(bins, pairs)[np.unique(bins)]
                pair = (np.where(counts == 1, _means(bins, n)[1], np.nan) for n in points[2:4])
                points = from_axis(_means(bins, scaled)[1]), _means(bins, y)[1], *pair, counts
            even = _even_line_r(task.numbers) if effect == "size" and len(x) > 2 else None
            lists = (column.tolist() for column in points)
            records.append((task.format, task.name, effect, *lists, ends, binned, even))
        layer.tidy()
    schema = text("format", "task", "effect") | dict.fromkeys([*_OF_POINTS, "ends"], pl.List(float))
    schema |= {"binned": pl.Boolean()} | real("even_line_r")
    return pl.DataFrame(records, schema, orient="row")


def _even_line_r(numbers: Array) -> float:
    """The size effect where similarity falls in step with distance: 1 for consecutive numbers."""
    mean_larger = (np.cumsum(numbers[:0:-1]) / np.arange(1, len(numbers)))[::-1]
    return float(np.corrcoef(numbers[:-1], numbers[:-1] - mean_larger)[0, 1])


def _spacing(effect: str, outline: Outline) -> tuple[Callable[[Array], Array], ...]:
    """To and from the scale on which an effect's axis is even."""
    if effect == "ratio":
        return np.log, np.exp
    if unit := outline.log_unit:
        return lambda x: np.arcsinh(x / unit), lambda scaled: unit * np.sinh(scaled)
    return np.asarray, np.asarray


def _points(task: Task) -> dict[str, tuple[Array, ...]]:
    """`_OF_POINTS` for each effect. Ratios are not logged, and a mean of pairs names no pair."""
    numbers = task.numbers
    points: dict[str, tuple[Array, ...]] = dict.fromkeys(EFFECTS, (numbers[:0],) * len(_OF_POINTS))
    if not task.points.any(axis=1).all():  # sentences that cancel out have no cosine
        return points
    pairs = pairs_of(numbers)
    cosines, small, large = task.cosines[pairs.cells], pairs.smaller, pairs.larger

    def means(groups: Array, values: Array) -> tuple[Array, ...]:
        _, first, counts = np.unique(groups, return_index=True, return_counts=True)
        pair = (np.where(counts == 1, side[first], np.nan) for side in (small, large))
        return *_means(groups, values), *pair, counts.astype(float)

    if task.cycle:
        return points | {"distance": means(circular_distances(numbers, task.cycle), cosines)}
    points["distance"] = means(pairs.distance, cosines)
    if len(cosines) and np.ptp(cosines) > 1e-12:
        points["size"] = means(small, (cosines - cosines.min()) / np.ptp(cosines))
    cosines, small, large = cosines[small > 0], small[small > 0], large[small > 0]
    return points | {"ratio": (large / small, cosines, small, large, np.ones(len(small)))}


def _means(groups: np.ndarray, values: Array) -> tuple[Array, Array]:
    names, which = np.unique(groups, return_inverse=True)
    return names, np.bincount(which, values) / np.bincount(which)


def _rows(subject: Subject) -> pl.DataFrame:
    keys = ["model", "layer", "format", "task"]
    fits = subject.own("effects").join(subject.own("effect_pairs"), keys, maintain_order="right")
    records = []
    for fit in fits.sort("layer", subject.outline.place(), maintain_order=True).to_dicts():
        effect = fit["effect"]
        named = {key: fit[key] for key in (*keys, "effect")}
        result = named | {name: fit[f"{effect}_{name}"] for name in ("r", "pearson_p", "q")}
        said = {"part": "result", "even_line_r": fit["even_line_r"], "note": fit["note"]}
        records.append(result | said | _along([None], [None]))
        slope, intercept = fit[f"{effect}_slope"], fit[f"{effect}_intercept"]
        if slope is not None and intercept is not None:
            along = fit["ends"]
            if subject.outline.log_unit and effect != "ratio":  # the axis bends a straight line
                to_axis, from_axis = _spacing(effect, subject.outline)
                start, stop = to_axis(np.array(along))
                along = from_axis(np.linspace(start, stop, BINS)).tolist()
            y = [intercept + slope * (math.log(x) if effect == "ratio" else x) for x in along]
            records.append(result | {"part": "line"} | _along(along, y))
        if fit["x"]:
            note = _BINNED if fit["binned"] else None
            records.append(
                named | {"part": "point", "note": note} | {c: fit[c] for c in _OF_POINTS}
            )
    schema = PLACE | text("format", "task", "effect", "part") | real("x", "y")
    schema |= real("r", "pearson_p", "q") | text("note")
    schema |= real(*_OF_POINTS, "even_line_r")
    # Polars is slow to make lists of Python's, so the records are spread out here.
    table = {name: [v for record in records for v in _spread(record, name)] for name in schema}
    rows = pl.DataFrame(table, schema).fill_nan(None)
    return _with_names(_with_meanings(rows), subject.outline)


def _spread(record: dict, column: str) -> list:
    """A column's value for each of the record's points."""
    return record[column] if column in _OF_POINTS else [record.get(column)] * len(record["x"])


def _along(x: list, y: list) -> dict[str, list]:
    return dict.fromkeys(_OF_POINTS, [None] * len(x)) | {"x": x, "y": y}


def _with_meanings(rows: pl.DataFrame) -> pl.DataFrame:
    """A point's x and y again, under the names of what they are."""

    def of(column: str, *effects: str) -> pl.Expr:
        return pl.when(pl.col("effect").is_in(effects), part="point").then(column)

    return rows.with_columns(
        pl.col("pairs").cast(pl.Int32),
        smaller=pl.coalesce(of("x", "size"), "smaller"),
        distance=of("x", "distance"),
        ratio=of("x", "ratio"),
        cosine=of("y", "distance", "ratio"),
        scaled_cosine=of("y", "size"),
    )


def _with_names(rows: pl.DataFrame, outline: Outline) -> pl.DataFrame:
    """A point of the size effect is one number, and some others are one pair."""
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
    rows = rows.join(names, ["format", "effect", "part", "x"], "left", maintain_order="left")
    pairs = [
        f"{own[a]} and {own[b]}" if a in (own := outline.names.get(f, {})) and b in own else None
        for f, a, b in rows.select("format", "smaller", "larger").rows()
    ]
    return rows.with_columns(pair=pl.Series(pairs, dtype=pl.String))


EFFECT_PAIRS = Record(
    "effect_pairs",
    _compute,
    [
        Figure(
            "effects",
            title="Distance, size and ratio effects",
            reading="A number line like people's makes similarity fall with distance and with "
            "ratio, and rise with size. The stars set r against shuffled numbers, by q, which is "
            "corrected for the many tests; the verdicts come from other controls.",
            hints=[
                (
                    pl.col("effect") == "size",
                    "An evenly spaced line has a size effect too (r = 1 for consecutive numbers), "
                    "so its stars are no sign of compression.",
                )
            ],
            reads=("effects", "effect_pairs"),
            rows=_rows,
            draw=draw_effects,
            section="paper",
            place=2,
            needs="It needs a magnitude task with two or more numbers.",
            measure="y",
            follows_task=True,
            together=Together(
                scales="Each panel has its own vertical scale, as models differ in their mean "
                "cosine."
            ),
        )
    ],
)
