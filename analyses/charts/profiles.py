"""The main measures across layers, as the view `summaries` averages them."""

from __future__ import annotations

import polars as pl

from ...sql.summaries import ALL_BUT_CORPUS, MAGNITUDE, PSEUDO_SENTENCES
from ..inference.outline import Outline
from ..inference.rows import NOTE_SEPARATOR
from .colours import BLUE
from .curves import lines_by_depth
from .figure import (
    CHOSEN_TASK,
    EVEN_LINE,
    NULL_SERIES,
    PSEUDO_SERIES,
    THIS_MODEL,
    TWIN,
    Figure,
    Subject,
    Together,
)
from .parts import (
    Panels,
    alt,
    marks,
    narrowable,
    over_layers,
    panel_for_each,
    tooltip,
    unless_unchosen,
)
from .series import series_legend, series_scale

_KEYS = ["model", "layer", "format", "series"]
_PANELS = {
    "Distance effect r": ("distance_r", MAGNITUDE),
    "Size effect r": ("size_r", MAGNITUDE),
    "Ratio effect r": ("ratio_r", MAGNITUDE),
    "Weight of size": ("beta_size", MAGNITUDE),
    "Procrustes disparity": ("disparity", MAGNITUDE),
    "Subspace overlap": ("overlap", ALL_BUT_CORPUS),
    "SVCCA": ("svcca", ALL_BUT_CORPUS),
    "Held-out overlap": ("heldout_overlap", MAGNITUDE),
    "Participation ratio": ("participation_ratio", MAGNITUDE),
    "Sparseness": ("sparseness", "numbers"),
}
_OF_ONE_TASK = dict.fromkeys(["distance_r", "size_r", "ratio_r"], "effects")
_OF_ONE_TASK["beta_size"] = "compression"


def _rows(subject: Subject) -> pl.DataFrame:
    summaries, parts = subject.with_relatives("summaries"), []
    for title, (measure, among) in _PANELS.items():
        rows = summaries.filter(measure=measure)
        pseudo = rows.filter(among=PSEUDO_SENTENCES, series=THIS_MODEL)
        pseudo = pseudo.with_columns(series=pl.lit(PSEUDO_SERIES))
        if measure == "participation_ratio":  # it grows with the count of sentences
            pseudo = pseudo.clear()
        rows = rows.filter(among=among)
        if measure == "size_r":  # shuffles give 0, but what has to be beaten is an even line
            rows = rows.drop("null_value").join(_even_line(subject), "format", "left")
        parts += _lines(title, rows, pseudo, null=EVEN_LINE if measure == "size_r" else NULL_SERIES)
    # Axes pool the formats, so every format's profile shows the same line.
    formats = pl.DataFrame({"format": subject.outline.formats})
    axes = subject.with_relatives("axes").join(formats, how="cross")
    axes = axes.with_columns(
        value="angle", null_value="null_angle", n=pl.col("angle").is_not_null()
    )
    for task in subject.outline.tasks:
        parts += _lines(f"Angle (°) of {task}", axes.filter(task=task))
    rows = pl.concat(parts)
    return rows.filter(pl.col("value").is_not_null().any().over("measure", "format"))


def _even_line(subject: Subject) -> pl.DataFrame:
    """Each format's size effect for evenly spaced numbers, which is the same in every layer."""
    points = subject.tables["effect_pairs"].filter(
        pl.col("task").is_in(subject.outline.magnitude_tasks), effect="size"
    )
    tasks = points.unique(["format", "task"], maintain_order=True)
    return tasks.group_by("format").agg(null_value=pl.mean("even_line_r"))


def _task_rows(subject: Subject) -> pl.DataFrame:
    return pl.concat(
        subject.tables[table]
        .filter(model=subject.model.name)
        .select(*_KEYS[:3], "task", series=pl.lit(CHOSEN_TASK), measure=pl.lit(title), value=column)
        .drop_nulls("value")
        for title, (column, _) in _PANELS.items()
        if (table := _OF_ONE_TASK.get(column))
    )


def _lines(
    title: str, rows: pl.DataFrame, *more: pl.DataFrame, null: str = NULL_SERIES
) -> list[pl.DataFrame]:
    """The model and its relatives, then the model's own null, then any more."""
    nulls = rows.filter(series=THIS_MODEL).with_columns(series=pl.lit(null), value="null_value")
    why = pl.col("note").str.replace_all(NOTE_SEPARATOR, ", ")
    gap = pl.format("{} is undefined in some layers ({})", pl.lit(title), why)
    return [
        line.select(
            *_KEYS,
            measure=pl.lit(title),
            value="value",
            averaged=pl.col("n").cast(pl.UInt32),
            note=pl.when(pl.col("value").is_null(), series=THIS_MODEL).then(gap),
        ).sort(_KEYS)
        for line in (rows, nulls.filter(pl.col("value").is_not_null().any()), *more)
    ]


def _draw(outline: Outline) -> Panels:
    lines = (
        marks()
        .transform_filter(unless_unchosen("series"))
        .encode(
            y=alt.Y(
                "value:Q",
                scale=alt.Scale(zero=False, padding=6),
                axis=alt.Axis(title=None, minExtent=36),
            ),
            color=alt.Color(
                "series:N",
                scale=series_scale("color"),
                legend=series_legend(symbolType="stroke", symbolSize=600, symbolStrokeWidth=2),
            ),
        )
    )
    marked = (
        marks()
        .transform_filter("datum.layer === marked_layer")
        .transform_aggregate(groupby=["layer"], rows="count()")
        .mark_rule(color=BLUE, strokeWidth=9, opacity=0.12)
    )
    size = alt.SizeValue(alt.expr(f"datum.series === '{THIS_MODEL}' ? 30 : 12"))
    panel = alt.layer(
        marked,
        lines.mark_line(strokeWidth=1.7).encode(
            strokeDash=alt.StrokeDash("series:N", scale=series_scale("dash")), detail="model:N"
        ),
        lines.mark_circle(opacity=1).encode(
            size=size, tooltip=tooltip("model", "series", "layer", "value:Q", "averaged")
        ),
    ).encode(x=over_layers(alt.Scale(zero=False, nice=False, padding=8)))
    chart = panel_for_each("measure", panel.properties(width=200, height=140), 200, 4)
    return narrowable(
        chart.resolve_scale(y="independent").resolve_axis(x="independent"), 280, 110, 0.55
    )


PROFILES = Figure(
    "profiles",
    title="Measures across layers",
    reading="Each panel follows one measure through the model, averaged over tasks or pairs of "
    "tasks, with a band at the chosen layer. A chosen task gets a line of its own in the panels "
    "of the effects and of the weight of size.",
    key="Lines are means over tasks or pairs of tasks. The band marks the layer.",
    hints=[
        (
            pl.col("series") == NULL_SERIES,
            "The null is what chance gives; for the weight of size, what an evenly spaced "
            "line gives.",
        ),
        (
            pl.col("series") == EVEN_LINE,
            "An evenly spaced line has a size effect too, so a high r is no sign of compression.",
        ),
        (pl.col("series") == TWIN, "What a random twin shows too needs no training."),
        (pl.col("series") == PSEUDO_SERIES, "What pseudo sentences show too needs no task."),
        (
            pl.col("measure") == "SVCCA",
            "Overlap and SVCCA are means over all pairs of non-corpus tasks.",
        ),
    ],
    reads=("summaries", "axes", "effects", "compression", "effect_pairs"),
    rows=_rows,
    draw=_draw,
    section="layers",
    place=1,
    needs="No measure is defined for this study.",
    by=("format",),
    follows_task=True,
    task_rows=_task_rows,
    together=Together(
        lambda _, rows: rows.filter(pl.col("series") != PSEUDO_SERIES),
        lines_by_depth,
        by_depth=True,
        key="Lines are means over tasks or pairs of tasks, and large points are at the paper "
        "layer. Pseudo sentences are in each model's own figure.",
    ),
)
