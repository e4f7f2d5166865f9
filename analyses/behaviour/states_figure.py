"""The figure `behaviour_states`: by layer, how well the states predict the margins."""

from __future__ import annotations

import polars as pl

from ..charts.colours import MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    heading,
    highlight,
    key,
    marks,
    narrowable,
    over_layers,
    side_by_side,
    task_colour,
    task_legend,
    tooltip,
)
from ..inference.outline import Outline
from .looks import question_dash

_WIDTH = 330


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.tables["behaviour_states"].filter(model=subject.model.name)
    return rows.drop("n_pairs", "draws")


def _draw(outline: Outline) -> Panels:
    def axis(field: str, title: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=alt.Scale(domain=[-1, 1]), axis=alt.Axis(title=title))

    tips = tooltip("question", "task", "layer", "plain_r:Q", "r:Q", "r_low:Q", "r_high:Q")
    every = marks().encode(
        x=over_layers(alt.Scale(padding=8, nice=False, zero=False)),
        color=task_colour(outline, task_legend(outline, orient="top")),
        opacity=highlight(),
        tooltip=[*tips, *tooltip("null_r:Q", "p_layers:Q")],
    )
    legend = key("Question", orient="top", symbolStrokeColor=MUTED, symbolSize=400)
    lines = every.mark_line(strokeWidth=1.8).encode(strokeDash=question_dash(legend))
    zero = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED)
    zero = zero.encode(y=alt.YDatum(0))
    plain = axis("plain_r", "Correlation with the margin")
    beyond = axis("r", "Partial correlation with the margin")
    band = every.mark_area().encode(
        y="r_low:Q", y2="r_high:Q", detail="question:N", opacity=highlight(0.1)
    )
    nulls = every.mark_line(strokeWidth=1, strokeDash=[1, 2])
    size = alt.SizeValue(alt.expr("datum.found ? 110 : 14"))
    panels = [
        alt.layer(zero, lines.encode(y=plain), every.mark_circle(size=14).encode(y=plain)),
        alt.layer(
            zero,
            band,
            nulls.encode(y="null_r:Q", detail="question:N"),
            lines.encode(y=beyond),
            every.mark_circle().encode(y=beyond, size=size),
        ),
    ]
    titles = "Distance between the states", "Beyond numerical distance and ratio"
    panels = [
        panel.properties(width=_WIDTH, height=220, title=heading(title))
        for panel, title in zip(panels, titles, strict=True)
    ]
    return narrowable(side_by_side(panels, _WIDTH, 2), 270, 150, 0.65)


STATES_FIGURE = Figure(
    "behaviour_states",
    title="Do the states predict the comparison?",
    reading="Pairs whose states lie far apart may be compared with more confidence, but so may any "
    "pair of distant numbers. The second panel keeps only what distance, ratio and single numbers "
    "cannot explain.",
    reads=("behaviour_states",),
    rows=_rows,
    draw=_draw,
    section="causal",
    place=1,
    needs="It needs a comparison, and the vectors of a magnitude task in its format.",
    by=("format",),
    measure="plain_r",
    key="Bands are 95% intervals. Dotted lines are what smooth curves alone could give, and large "
    "marks lie clearly above that, with a correction for the layers and tasks.",
    follows_task=True,
    optional=True,
)
