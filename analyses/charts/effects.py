"""Figure 2: the distance, size and ratio effects."""

from __future__ import annotations

import math

from ..inference.outline import PSEUDO, Outline
from .colours import MUTED
from .parts import (
    Panels,
    alt,
    heading,
    highlight,
    marks,
    named,
    narrowable,
    side_by_side,
    task_colour,
    task_dash,
    tooltip,
)
from .vega import ROWS

EFFECTS = ("distance", "size", "ratio")
_WIDTH, _HEIGHT = 400, 260
_STEPS = 32  # of a fitted line
_AXES = {
    "distance": ("Distance between the numbers", "Mean cosine"),
    "size": ("Smaller number", "Mean cosine, scaled to 0–1"),
    "ratio": ("Larger / smaller number (log scale)", "Cosine"),
}
_CHOSEN = "datum.task === highlight"
_POINTS = {
    "distance": ("distance", "smaller", "larger", "cosine:Q"),
    "size": ("smaller", "larger", "scaled_cosine:Q"),
    "ratio": ("smaller", "larger", "ratio:Q", "cosine:Q"),
}
# An r that was not tested gets neither stars nor "ns".
_STARS = (
    "!isValid(datum.q) ? '' : datum.q <= 0.001 ? '***' : datum.q <= 0.01 ? '**'"
    " : datum.q <= 0.05 ? '*' : ' ns'"
)


def effect_tasks(outline: Outline) -> list[str]:
    """The magnitude tasks and the pseudo sentences; every task if none is a magnitude task."""
    magnitude = outline.magnitude_tasks
    return [task for task in outline.tasks if task in magnitude or task == PSEUDO or not magnitude]


def effects(outline: Outline) -> Panels:
    panels = [*(_panel(outline, effect) for effect in EFFECTS), _results(outline)]
    return narrowable(side_by_side(panels, _WIDTH, 2), 280, 250, flattest=0.6)


def _panel(outline: Outline, effect: str) -> alt.LayerChart:
    x_title, y_title = _AXES[effect]
    many = len(outline.numbers) > 20 and len(effect_tasks(outline)) > 3
    points = (
        marks("point")
        .mark_circle(
            size=alt.expr(
                f"{9 if many else 22} * (!show_all && {_CHOSEN} ? 1.8 : panel_width ? 0.6 : 1)"
            )
        )
        .encode(
            opacity=highlight(0.55),
            tooltip=tooltip(
                "task", *named(outline), *["pair"] * bool(outline.names), *_POINTS[effect], "pairs"
            ),
        )
    )
    lines = (
        _lines(outline, effect)
        .mark_line(strokeWidth=2)
        .encode(
            strokeDash=task_dash(outline),
            opacity=highlight(),
            tooltip=tooltip("task", "effect", "r:Q", "q:Q"),
        )
    )
    # What is drawn last gets the pointer: points before lines, and the chosen task's before others.
    layers = lines, points.transform_filter(f"!({_CHOSEN})"), points.transform_filter(_CHOSEN)
    data = alt.layer(*layers).encode(
        x=_across(outline, effect, x_title),
        y=alt.Y("y:Q", scale=alt.Scale(zero=False, nice=False, padding=8), title=y_title),
        color=task_colour(outline),
    )
    if_empty = (
        marks()
        .transform_aggregate(points="valid(y)", groupby=["effect"])
        .transform_filter(alt.datum.points == 0)
        .mark_text(text="Not defined for these numbers or vectors", color=MUTED, fontSize=12)
    )
    return (
        alt.LayerChart(layer=[data, if_empty])
        .transform_filter(alt.datum.effect == effect)
        .properties(width=_WIDTH, height=_HEIGHT, title=heading(f"{effect.capitalize()} effect"))
    )


def _lines(outline: Outline, effect: str) -> alt.Chart:
    """The report's pointer finds a line by its corners, so a straight one gets some on its way."""
    if outline.log_unit and effect != "ratio":  # it is bent, and has many
        return marks("line")
    ratio = "datum.x * pow((datum.next_x || datum.x) / datum.x, datum.way)"
    return (
        marks("line")
        .transform_calculate(line="'of ' + datum.task")  # Vega cannot group by "constructor"
        .transform_window(next_x="lead(x)", next_y="lead(y)", groupby=["line"])
        .transform_calculate(way=f"isValid(datum.next_x) ? sequence(0, 1, {1 / _STEPS}) : [0]")
        .transform_flatten(["way"])
        .transform_calculate(
            x=ratio if effect == "ratio" else "datum.x + datum.way * (datum.next_x - datum.x)",
            y="datum.y + datum.way * (datum.next_y - datum.y)",
        )
    )


def _across(outline: Outline, effect: str, title: str) -> alt.X:
    scale = alt.Scale(zero=False, nice=False, padding=10)
    axis = alt.Axis(title=title, grid=False, tickCount=8)
    positive = [number for number in outline.numbers if number > 0]
    if effect == "ratio":
        scale = alt.Scale(type="log", nice=False, padding=10)
        if positive and positive[-1] > 10 * positive[0]:
            axis = _log_axis(title, 1, positive[-1] / positive[0])
    elif unit := outline.log_unit:
        scale = alt.Scale(type="symlog", constant=unit / 2, zero=False, nice=False, padding=10)
        reach = outline.numbers[-1] - min(0, outline.numbers[0])
        axis = _log_axis(f"{title} (log scale)", unit, max(reach, -outline.numbers[0]), signed=True)
    elif outline.names:
        axis.tickMinStep = (
            1 if all(number % 1 == 0 for number in outline.numbers) else alt.Undefined
        )
        if effect == "size":
            place = f"indexof(pluck(data('{ROWS}'), 'number'), datum.value)"
            axis.labelExpr = f"{place} < 0 ? datum.label : data('{ROWS}')[{place}].number_name"
    return alt.X("x:Q", scale=scale, axis=axis)


def _log_axis(title: str, least: float, most: float, signed: bool = False) -> alt.Axis:
    """Left alone, Vega blanks most labels."""
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    steps = (1, 2, 5) if len(powers) <= 4 else (1,)
    ticks = [float(f"{step}e{power}") for power in powers for step in steps]
    ticks = sorted([*ticks, 0, *(-tick for tick in ticks)]) if signed else ticks
    return alt.Axis(
        title=title,
        grid=False,
        values=ticks,
        tickCount=len(ticks),
        labelOverlap="greedy",
        labelSeparation=4,
        labelExpr="format(datum.value, abs(datum.value) < 1 ? '~g' : '~s')",
    )


def _results(outline: Outline) -> alt.LayerChart:
    """The legend, as a table of each task's correlations."""
    results = marks("result").encode(opacity=highlight())
    swatches = results.transform_filter(alt.datum.effect == EFFECTS[0])
    swatches = swatches.encode(tooltip=tooltip("task"))
    axis = alt.Axis(
        orient="top",
        title=None,
        labelExpr="datum.label + ' r'",
        labelAngle=0,
        labelAlign="left",
        ticks=False,
        domain=False,
        labelFontWeight="bold",
    )
    # In a narrowed panel, the table reaches out under the others' axes.
    left, name_room = "(panel_width ? -34 : 0)", "(panel_width ? panel_width - 156 : 162)"
    columns = [
        alt.expr(f"panel_width ? panel_width - {n} : {x}") for n, x in ((162, 190), (46, 334))
    ]
    values = (
        results.transform_calculate(
            text=f"isValid(datum.r) ? format(datum.r, '+.2f') + ({_STARS}) : '–'"
        )
        .mark_text(align="left", fontSize=11.5)
        .encode(
            x=alt.X(
                "effect:N",
                scale=alt.Scale(type="point", domain=list(EFFECTS), range=columns, padding=0),
                axis=axis,
            ),
            text="text:N",
            tooltip=tooltip("task", "effect", "r:Q", "even_line_r:Q", "q:Q", "pearson_p:Q"),
        )
    )
    names = swatches.transform_calculate(name="truncate(datum.task, 27, 'center')").mark_text(
        align="left",
        x=alt.expr(f"{left} + 24"),
        fontSize=11.5,
        limit=alt.expr(name_room),
        cursor="pointer",  # by which the report knows the entries of a legend
    )
    keys = swatches.mark_rule(
        x=alt.expr(left), x2=alt.expr(f"{left} + 18"), strokeWidth=3, cursor="pointer"
    ).encode(color=task_colour(outline), strokeDash=task_dash(outline))
    significance = alt.Title(
        [
            "Permutation test, corrected (q):",
            "* ≤ 0.05, ** ≤ 0.01, *** ≤ 0.001, ns above.",
            "An evenly spaced line has a size effect too.",
        ],
        orient="bottom",
        color=MUTED,
        fontSize=11,
        fontWeight="normal",
        offset=8,
    )
    step = max(16, min(24, _HEIGHT // len(effect_tasks(outline))))
    return (
        alt.layer(keys, names.encode(text="name:N"), values)
        .encode(y=alt.Y("task:N", sort=None, axis=None))
        .properties(width=_WIDTH, height=alt.Step(step), title=significance)
    )
