"""What a frozen probe predicts for each number, against the number itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from ..inference.outline import Outline, place_in
from ..inference.rows import NOTE_SEPARATOR
from .centroids import evenly
from .colours import MUTED
from .figure import Figure, Subject
from .labels import LABELS, SMALL_SHARE, both_sides, labels_beside
from .parts import (
    Panels,
    alt,
    highlight,
    marks,
    named,
    narrowable,
    panel_for_each,
    task_colour,
    task_legend,
    tooltip,
)

_SIDE, _PADDING, _FONT = 320, 10, 11
_MOST_POINTS, _MOST_LABELS = 1200, 30  # in a panel
_KEYS = ["model", "layer", "format", "task", "other", "other_format"]
_SCORES = ["r2", "frozen_r2", "frozen_r2_low", "frozen_r2_high"]


def _ends(outline: Outline) -> tuple[float, float]:
    """Of the numbers that have a logarithm."""
    sizes = [number for number in outline.numbers if number > 0] or [1]
    return min(sizes), max(sizes)


def _rows(subject: Subject) -> pl.DataFrame:
    if len(subject.layers) > 1:  # the report shows one, and need not carry the others
        subject = replace(subject, layers=[subject.model.layer])
    outline, (least, most) = subject.outline, _ends(subject.outline)
    scores = subject.own("probes").filter(target="log_magnitude").select(*_KEYS, *_SCORES)
    is_own = pl.col("task") == pl.col("other")
    where = (
        pl.when(~is_own)
        .then(pl.format("Trained on other tasks, tested on {}", "other"))
        .when(pl.col("format") == pl.col("other_format"))
        .then(pl.format("Trained and tested on {}", "format"))
        .otherwise(pl.format("Trained on {}, tested on {}", "format", "other_format"))
    )
    reach = most / least  # a wild prediction must not flatten the others
    rows = (
        subject.own("readouts")
        .join(scores, _KEYS, "left", maintain_order="left")
        .with_columns(panel=where, drawn=pl.col("predicted").clip(least / reach, most * reach))
        .sort(
            "layer",
            "format",
            pl.when(is_own).then(-1).otherwise(outline.place("other")),
            pl.col("format") != pl.col("other_format"),
            place_in(outline.formats, "other_format"),
            outline.place(),
            "number",
        )
    )
    panels = [
        _panel(own, drawing.select("number", "drawn").drop_nulls().to_numpy())
        for drawing in rows.partition_by("layer", "format")
        for own in drawing.partition_by("panel")
    ]
    rows = pl.concat(panels or [_panel(rows, np.empty(0))], how="diagonal_relaxed")
    rows = rows.select(pl.exclude("note"), "note")
    return rows if outline.names else rows.drop("number_name", *LABELS)


def _panel(rows: pl.DataFrame, everything: np.ndarray) -> pl.DataFrame:
    """`everything` holds the numbers and predictions of all panels, which share their scales."""
    tasks, numbers = rows["task"].n_unique(), rows["number"].unique().sort()
    if len(rows) > _MOST_POINTS:
        shown = numbers[evenly(len(numbers), max(2, _MOST_POINTS // tasks))]
        rows = rows.filter(pl.col("number").is_in(shown.to_list()) | pl.col("drawn").is_null())
        thinned = pl.lit(f"{len(shown)} evenly spread numbers are drawn")
        rows = rows.with_columns(
            note=pl.concat_str("note", thinned, separator=NOTE_SEPARATOR, ignore_nulls=True)
        )
    sides = dict.fromkeys(LABELS, [None] * len(rows))
    is_named = rows["number_name"].is_not_null() & rows["drawn"].is_not_null()
    if tasks == 1 and is_named.any():
        sides = _labels(rows, is_named.arg_true().to_numpy(), np.log(everything))
    return rows.with_columns(*pl.DataFrame(sides, LABELS))


def _labels(rows: pl.DataFrame, places: np.ndarray, logs: np.ndarray) -> dict[str, list]:
    """For the names in these places of the rows."""
    starts, spans = [logs[:, 0].min(), logs.min()], [np.ptp(logs[:, 0]), np.ptp(logs)]
    pixels = (np.log(rows.select("number", "drawn").to_numpy()) - starts) / spans
    # A fence of points keeps the names within the panel, or they would push its axes away.
    posts = [(edge, along) for edge in (0, _SIDE) for along in range(-20, _SIDE + 20, 5)]
    points = np.vstack([_PADDING + pixels * (_SIDE - 2 * _PADDING), posts, np.flip(posts, axis=1)])
    names = rows["number_name"].fill_null("").to_list() + [""] * (2 * len(posts))
    order = places[evenly(len(places), _MOST_LABELS)]
    found = both_sides(np.nan_to_num(points), names, order, _FONT)
    return {name: column[: len(rows)] for name, column in found.items()}


def _ticks(least: float, most: float) -> list[float]:
    """Round numbers for a log axis, as far out as a prediction is drawn."""
    decades, low, high = np.log10(most / least), least**2 / most, most**2 / least
    if decades < 0.6:  # as good as linear, as for years
        span = most - least or 1
        steps = 10 ** np.floor(np.log10(span)) * np.array([0.2, 0.5, 1, 2, 5])
        step = steps[span / steps <= 6][0]
        ticks = step * np.arange(np.ceil(low / step), high / step)
    else:
        powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        powers = powers[powers % np.ceil(decades / 6) == 0]
        within = [1, 2, 3, 4, 5, 7, 9] if decades < 1 else [1, 2, 5] if decades < 2.2 else [1]
        ticks = np.outer(10**powers, within).ravel()
    return [float(f"{tick:.12g}") for tick in ticks]


def _scores() -> alt.Chart:
    """Above a panel: the two R² of its task, or their range over several."""

    def written(field: str) -> str:
        return f"format(datum.{field}, datum.{field} > -100 ? '.2f' : '.2~s')"

    def spread(name: str) -> str:
        return (
            f"{written(f'min_{name}')} + (datum.tasks > 1 ? ' to ' + {written(f'max_{name}')} : '')"
        )

    interval = (
        f"' [' + {written('min_frozen_r2_low')} + ', ' + {written('max_frozen_r2_high')} + ']'"
    )
    has_one = "datum.tasks === 1 && isValid(datum.min_frozen_r2_low)"
    frozen = f"'Frozen R² ' + {spread('frozen_r2')} + ({has_one} ? {interval} : '')"
    ends = {f"{end}_{name}": f"{end}({name})" for end in ("min", "max") for name in _SCORES}
    return (
        marks()
        .transform_filter("isValid(datum.r2)")
        .transform_aggregate(tasks="distinct(task)", **ends)  # type: ignore[arg-type]
        .transform_filter("datum.tasks > 0")
        .transform_calculate(scores=f"[{frozen}, 'Re-centred R² ' + {spread('r2')}]")
        .mark_text(x=0, y=-22, align="left", fontSize=12, lineHeight=14)
        .encode(text="scores:N")
    )


def _draw(outline: Outline) -> Panels:
    scale = alt.Scale(type="log", nice=False, padding=_PADDING)
    ticks = {
        "values": _ticks(*_ends(outline)),
        "labelExpr": "format(datum.value, datum.value < 1e4 ? '.12~g' : '.12~s')",
        "tickCount": 50,  # or Vega thins them out
        "labelOverlap": "greedy",
        "labelSeparation": 4,
        "labelFlush": False,
    }
    x = alt.X("number:Q", scale=scale, axis=alt.Axis(title="True number", **ticks))
    y = alt.Y("drawn:Q", scale=scale, axis=alt.Axis(title="Predicted number", **ticks))
    truth = (
        marks()
        .transform_aggregate(first="min(number)", last="max(number)", groupby=[])
        .transform_fold(["first", "last"], as_=["end", "number"])
        .transform_calculate(drawn="datum.number")
        .mark_line(color=MUTED, strokeDash=[4, 3], strokeWidth=1.2)
    )
    crowded = len(outline.numbers) * len(outline.tasks) > 200
    legend = task_legend(outline) if len(outline.tasks) > 1 else None
    drawn = marks().encode(opacity=highlight(0.6 if crowded else 0.9))
    points = drawn.mark_point(
        filled=True,
        size=alt.expr(f"{16 if crowded else 48} * (panel_width ? 0.6 : 1)"),
        shape=alt.expr(
            "datum.predicted > 1.001 * datum.drawn ? 'triangle-up' : "
            "datum.predicted < 0.999 * datum.drawn ? 'triangle-down' : 'circle'"
        ),
    ).encode(
        color=task_colour(outline, legend),
        tooltip=tooltip("task", "other", "number", *named(outline), "predicted:Q"),
    )
    layers = [points, truth, *([labels_beside(drawn, _FONT, _SIDE)] if outline.names else [])]
    panel = alt.LayerChart(layer=[*(layer.encode(x=x, y=y) for layer in layers), _scores()])
    rows = marks().transform_filter("isValid(datum.drawn)")
    chart = panel_for_each(
        "panel", panel.properties(width=_SIDE, height=_SIDE), _SIDE, 3, rows=rows
    )
    return narrowable(chart.resolve_axis(x="independent"), 270, SMALL_SHARE * _SIDE, flattest=0)


READOUTS_FIGURE = Figure(
    "readouts",
    title="Predicted against true number",
    reading="Each point is a number that a probe of log magnitude never saw, and the dashed "
    "line is the truth. The probe is frozen: applied just as it was trained, whereas the "
    "re-centred R² forgives a shift of all the points up or down.",
    reads=("readouts", "probes"),
    rows=_rows,
    draw=_draw,
    place=61,
    needs="It needs a task that is not a corpus task.",
    measure="predicted",
    key="A frozen probe of log magnitude, on held-out numbers and log axes. The dashed line is "
    "the truth. The re-centred R² forgives a shift of all the points up or down.",
    one_layer=True,
    follows_task=True,
    hints=[
        (
            pl.col("frozen_r2_low").is_not_null(),
            "Brackets hold a 95% interval over frames.",
        ),
        (pl.col("predicted") != pl.col("drawn"), "A triangle is a prediction beyond the axis."),
    ],
)
