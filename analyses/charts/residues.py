"""Residues of held-out numbers: the recall of each, and the accuracy over all."""

from __future__ import annotations

import polars as pl

from ..inference.outline import Outline
from ..measures.remainders import MODULI
from .colours import ORANGE
from .dot_rows import dot_rows, stacked
from .dots import DOT_HINTS, dot_panels
from .figure import NULL_SERIES, THIS_LAYER, Figure, Subject
from .parts import (
    CELL_INK,
    Panels,
    alt,
    cell_text,
    gradient,
    highlight,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)

_WIDTH = 260
_NULL_ROW = "(null)"


def _allowed(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A modulus that no task allows would only repeat its note, unless none is left."""
    defined = pl.col(column).is_not_null().any().over("format", "modulus")
    return rows.filter(defined | (pl.col("modulus") == MODULI[0]))


def _recall_rows(subject: Subject) -> pl.DataFrame:
    rows = _allowed(subject.own("residue_recalls"), "recall")
    rows = rows.sort("layer", "format", "modulus", subject.outline.place(), "residue")
    rows = rows.with_columns(measure=pl.format("n mod {}", "modulus"))
    keys = "model", "layer", "format", "measure", "residue"
    own = rows.select(
        *keys,
        *("task", "rival", "confusion", "is_read", "note"),
        series=pl.lit(THIS_LAYER),
        value="recall",
        null="null_recall",
    )
    nulls = (
        rows.drop_nulls("null_recall")
        .group_by(keys, maintain_order=True)
        .agg(series=pl.lit(NULL_SERIES), value=pl.mean("null_recall"))
    )
    rows = pl.concat([own, nulls], how="diagonal")
    return rows.select(pl.exclude("note"), "note")


def _draw_recalls(outline: Outline) -> Panels:
    scale = alt.Scale(range=["#f6f8fb", "#8db8f2", "#16297a"], interpolate="lab", domain=[0, 1])
    cells = (
        marks()
        .transform_filter("isValid(datum.value)")
        .transform_calculate(row=f"datum.series === '{NULL_SERIES}' ? '{_NULL_ROW}' : datum.task")
        .encode(
            x=alt.X(
                "residue:O",
                scale=alt.Scale(paddingInner=0.08),
                axis=names_axis(title="Residue", labelAngle=0),
            ),
            y=alt.Y(
                "row:N", sort=None, scale=alt.Scale(paddingInner=0.14), axis=names_axis(title=None)
            ),
            opacity=highlight(),
            tooltip=tooltip(
                "task", "residue", "value:Q", "null:Q", "rival", "confusion:Q", "is_read", "note"
            ),
        )
    )
    legend = gradient("Recall", format=".1f")
    width = f"(panel_width || {_WIDTH}) / toNumber(slice(datum.measure, 6))"
    panel = alt.layer(
        cells.mark_rect().encode(color=alt.Color("value:Q", scale=scale, legend=legend)),
        cells.transform_filter("datum.is_read").mark_rect(
            filled=False, stroke=ORANGE, strokeWidth=2
        ),
        cells.transform_calculate(text=cell_text(width))
        .mark_text(fontSize=10.5, color=alt.expr(CELL_INK))
        .encode(text="text:N"),
    ).properties(width=_WIDTH, height=alt.Step(22))
    chart = panel_for_each("measure", panel, _WIDTH, 3).resolve_scale(x="independent")
    return narrowable(chart, 205, least=110, flattest=0.68)


def _accuracy_rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("residues").sort(subject.outline.place(), maintain_order=True)
    rows = _allowed(rows, "accuracy")
    return stacked(
        *(
            dot_rows(
                rows.filter(modulus=modulus), f"Accuracy of n mod {modulus}", "accuracy", q="q"
            )
            for modulus in MODULI
        )
    )


RECALLS_FIGURE = Figure(
    "residue_recalls",
    title="Which residues are read",
    reading="A linear probe learns each number's remainder, and a cell shows how often it "
    "recalls one residue in numbers that it never saw. An outline marks a residue that is told "
    "from every other; the last row is the recall with the remainders shuffled.",
    reads=("residue_recalls",),
    rows=_recall_rows,
    draw=_draw_recalls,
    section="codes",
    place=49,
    key="An outline marks a residue that is read. The null is a mean over the tasks.",
    follows_task=True,
)
ACCURACY_FIGURE = Figure(
    "residues",
    title="Residues of held-out numbers",
    reading="A dot is the probe's accuracy over all residues, and the bar is that with the "
    "remainders shuffled. One residue alone can lift a dot above its bar, so the recalls say "
    "which are read.",
    hints=DOT_HINTS,
    reads=("residues",),
    rows=_accuracy_rows,
    draw=lambda _: dot_panels(3, domain=(0, 1)),
    section="codes",
    place=50,
    key="One residue alone can lift the accuracy above its null.",
    follows_task=True,
)
