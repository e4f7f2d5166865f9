"""The figure `code_use`: each code's held-out fit, beside how well it drives the answer."""

from __future__ import annotations

import polars as pl

from ..charts.colours import BLUE, MUTED, ORANGE
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    edge_labels,
    held,
    key,
    lookup,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
    within,
)
from ..edits.registry import EDITS
from ..inference.outline import Outline, place_in
from .panels import BOUNDS, at_shown_layers, of_questions

_CODES = {name: edit.code for name, edit in EDITS.items() if edit.code}
_FIT, _DRIVE = "fits the states (R²)", "drives the answer"
_WIDTH = 260


def _rows(subject: Subject) -> pl.DataFrame:
    effects = of_questions(subject, "causal_effects").filter(pl.col("edit").is_in(list(_CODES)))
    if "drive" not in effects:  # an analysis of release 0.2.0
        return effects.clear()
    keys = ["model", "layer", "format", "question", "panel", "code"]
    drives = effects.with_columns(code=pl.col("edit").replace(_CODES)).select(
        *keys, "note", measure=pl.lit(_DRIVE), value="drive", low="drive_low", high="drive_high"
    )
    fits = (
        subject.tables["codes"]
        .filter(pl.col("task").is_in(subject.outline.magnitude_tasks))
        .drop_nulls("r2")
        .group_by("model", "layer", "format", "code", maintain_order=True)
        .agg(value=pl.mean("r2"), measure=pl.lit(_FIT))
    )
    fits = drives.select(keys).join(fits, fits.columns[:4], maintain_order="left")
    rows = pl.concat([fits, drives], how="diagonal")
    order = "question", place_in(list(_CODES.values()), "code")
    return at_shown_layers(subject, rows.sort(*order, maintain_order=True))


def _draw(_: Outline) -> Panels:
    once = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED, strokeDash=[2, 3])
    legend = key(None, values=held("measure", [_FIT, _DRIVE]))
    rows = (
        marks()
        .transform_calculate(**within(*BOUNDS))
        .encode(
            y=alt.Y(
                "code:N",
                sort=None,
                scale=alt.Scale(type="band", paddingInner=0.4, paddingOuter=0.2),
                axis=names_axis(title=None, grid=True),
            ),
            yOffset=alt.YOffset("measure:N", scale=alt.Scale(domain=[_FIT, _DRIVE])),
        )
    )
    colours = lookup({_FIT: ORANGE, _DRIVE: BLUE})
    axis = alt.Axis(title="Fit, and drive", labelExpr=edge_labels(*BOUNDS), grid=False)
    layers = alt.layer(
        rows.mark_point(filled=True, opacity=1, size=50).encode(
            x=alt.X("value_drawn:Q", scale=alt.Scale(padding=8, nice=False), axis=axis),
            color=alt.Color("measure:N", scale=colours, legend=legend),
            shape=alt.Shape(
                "measure:N", scale=lookup({_FIT: "square", _DRIVE: "circle"}), legend=legend
            ),
            tooltip=tooltip("question", "code", "measure", "layer", "value:Q", "low:Q", "high:Q"),
        ),
        rows.mark_rule(strokeWidth=1.6, color=BLUE).encode(x="low_drawn:Q", x2="high_drawn:Q"),
        *(once.encode(x=alt.XDatum(end)) for end in (0, 1)),
    ).properties(width=_WIDTH, height=alt.Step(30, **{"for": "position"}))
    chart = panel_for_each("panel", layers, _WIDTH, 3).resolve_axis(x="independent")
    return narrowable(chart, 220, 110, 0.8)


CODE_USE = Figure(
    "code_use",
    title="Which code fits, and which the model uses",
    reading="A circle is how well the state that a code predicts for a held-out number drives "
    "the answer: 1 is as well as its true centroid, and 0 no better than with shuffled numbers. "
    "A code can fit the states and go unused, or fit little of them and be all that is read.",
    hints=[
        (
            pl.col("measure") == _FIT,
            "A square is the code's R² on held-out numbers, as a mean over the magnitude tasks.",
        )
    ],
    reads=("causal_effects", "behaviour", "codes"),
    rows=_rows,
    draw=_draw,
    section="causal",
    place=6,
    at_half_depth=True,  # by the paper layer, the number has often moved on from its token
    needs="It needs the edits that write predicted states, which `numgeom intervene` stores.",
    key="Lines are 95% intervals over frames and numbers.",
)
