"""The claims' effect sizes at one layer, and their verdicts at every layer."""

from __future__ import annotations

import polars as pl

from ..charts.colours import BLUE, INK
from ..charts.dot_rows import KEYS, OWN, dot_rows, stacked
from ..charts.dots import IS_OWN, dots
from ..charts.figure import (
    THRESHOLD,
    Figure,
    Subject,
)
from ..charts.parts import (
    Panels,
    alt,
    claims_axis,
    key,
    lookup,
    marks,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..inference.outline import Outline, place_in
from .claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from .paper import CLAIMS


def _claims_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.beside("claims"))
    effects = dot_rows(rows, "Effect size", "effect_size", "claim", "q")
    verdicts = rows.select(*KEYS, "claim", "verdict")
    thresholds = dot_rows(
        rows.filter(OWN).with_columns(series=pl.lit(THRESHOLD)),
        "Effect size",
        "threshold",
        "claim",
    )
    effects = effects.join(verdicts, on=[*KEYS, "claim"], how="left", maintain_order="left")
    return stacked(effects, thresholds)


def _verdicts_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.with_relatives("claims"))
    rows = rows.sort(pl.col("model") != subject.model.name, "model", maintain_order=True)
    values = [
        "claim",
        "verdict",
        "effect_size",
        "effect_size_low",
        "effect_size_high",
        "threshold",
        "q",
    ]
    return rows.select(
        "model", "layer", "format", *values, remark="note", note=pl.lit(None, pl.String)
    )


def _with_statements(claims: pl.DataFrame) -> pl.DataFrame:
    statements = {key: claim.statement for key, claim in CLAIMS.items()}
    ordered = claims.sort(place_in(list(CLAIMS), "claim"), maintain_order=True)
    return ordered.with_columns(pl.col("claim").replace(statements))


def _draw_claims(outline: Outline) -> Panels:
    verdicts = (
        marks()
        .transform_filter(IS_OWN)
        .mark_text(align="left", x="width", dx=10, fontSize=12, fontWeight="bold")
        .encode(y=alt.Y("claim:N", sort=None), text="verdict:N")
    )
    panel = dots("claim", claims_axis(grid=True), floor=-1) + verdicts
    return narrowable(
        panel_for_each("measure", panel.properties(width=520, height=alt.Step(38)), 520, 1), 180
    )


def _draw_verdicts(outline: Outline) -> Panels:
    colours = lookup({SUPPORTED: BLUE, UNDETERMINED: "#e3e5e9", NOT_SUPPORTED: "#f5b66b"})
    signs = (
        f"datum.verdict === '{SUPPORTED}' ? '+' : datum.verdict === '{NOT_SUPPORTED}' ? '−' : '?'"
    )
    cells = marks().encode(
        tooltip=tooltip(
            "model", "layer", "claim", "verdict", "effect_size:Q", "effect_size_low:Q",
            "effect_size_high:Q", "threshold:Q", "q:Q", "remark",
        )
    )  # fmt: skip
    legend = key(None, orient="top", symbolType="square", symbolSize=150)
    ink = alt.expr(f"datum.verdict === '{SUPPORTED}' ? 'white' : '{INK}'")
    bold = alt.expr("datum.value === marked_layer ? 'bold' : 'normal'")
    panel = alt.layer(
        cells.mark_rect(cornerRadius=2).encode(
            color=alt.Color("verdict:N", scale=colours, legend=legend)
        ),
        cells.transform_calculate(sign=signs)
        .mark_text(color=ink, fontSize=12)
        .encode(text="sign:N"),
    ).encode(
        x=alt.X(
            "layer:O",
            scale=alt.Scale(paddingInner=0.08),
            axis=alt.Axis(
                title="Layer", labelAngle=0, ticks=False, domain=False, labelFontWeight=bold
            ),
        ),
        y=alt.Y("claim:N", scale=alt.Scale(paddingInner=0.08), sort=None, axis=claims_axis()),
    )
    return panel_for_each(
        "model", panel.properties(width=alt.Step(26), height=alt.Step(32)), 400, 1
    )


FIGURES = [
    Figure(
        "verdicts",
        title="Verdicts across layers",
        reading="Each cell is the verdict on one claim at one layer. What already holds at layer "
        "0 needs no context, and what holds in a random twin needs no training.",
        reads=("claims",),
        rows=_verdicts_rows,
        draw=_draw_verdicts,
        section="layers",
        place=2,
        needs="No claim was judged.",
        by=("format",),
        measure="verdict",
    ),
    Figure(
        "claims",
        title="Effect size of each claim",
        reading="The circle is a claim's effect size and the line its 95% interval over sentence "
        "frames. The claim is supported when that interval lies right of the threshold and any "
        "permutation test rejects, and not supported when it lies left of it.",
        reads=("claims",),
        rows=_claims_rows,
        draw=_draw_claims,
        place=10,
        needs="No claim was judged.",
    ),
]
