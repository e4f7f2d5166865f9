"""The parts of each task's code: their shares of the variance, and which of them are found."""

from __future__ import annotations

import polars as pl

from ..inference.outline import Outline
from ..inference.rows import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..measures.code_parts import place_in_list
from .colours import BLUE, FAINT, INK, MUTED
from .figure import Figure, Subject
from .parts import (
    Panels,
    alt,
    held,
    highlight,
    key,
    lookup,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)

_COLOURS = {SUPPORTED: BLUE, UNDETERMINED: "#abd1fe", NOT_SUPPORTED: FAINT}
_WIDTH = 190


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.own("code_parts")
    parts = pl.col("part").cast(pl.Enum(sorted(set(rows["part"]), key=place_in_list)))
    rows = rows.sort("layer", "format", subject.outline.place(), parts)
    keys = "model", "layer", "format", "task", "part", "verdict"
    return rows.select(*keys, value="share", low="share_low", high="share_high", note="note")


def _draw(outline: Outline) -> Panels:
    # The scale leaves room for a value beside the longest bar.
    scale = alt.Scale(domain=[0, 1.25], nice=False)
    axis = alt.Axis(title="Share of the variance", values=[0, 0.5, 1], format=".0%")
    rows = marks().transform_filter("isValid(datum.value)")
    rows = rows.encode(
        y=alt.Y("part:N", sort=None, axis=names_axis(title=None)),
        opacity=highlight(),
        tooltip=tooltip("task", "part", "value:Q", "low:Q", "high:Q", "verdict", "note"),
    )
    legend = key("Verdict", values=held("verdict", _COLOURS), symbolType="square", orient="bottom")
    ink = alt.expr(f"datum.verdict === 'supported' ? '{INK}' : '{MUTED}'")
    panel = alt.layer(
        rows.mark_bar(size=12).encode(
            x=alt.X("value:Q", scale=scale, axis=axis),
            color=alt.Color("verdict:N", scale=lookup(_COLOURS), legend=legend),
        ),
        rows.mark_rule(color=INK).encode(x="low:Q", x2="high:Q"),
        rows.mark_text(align="left", dx=4, fontSize=11, color=ink).encode(
            x="high:Q", text=alt.Text("value:Q", format=".0%")
        ),
    ).properties(width=_WIDTH, height=alt.Step(18))
    return narrowable(panel_for_each("task", panel, _WIDTH, 4), 205, least=100)


PARTS_FIGURE = Figure(
    "code_parts",
    title="The parts of the code",
    reading="Each bar is one part's share of the variance between numbers: local is the likeness "
    "of near numbers, and own is what no other part explains. A dark bar is a part that is clearly "
    "there, and that displaced copies of it, such as decades cut at 5, 15 and 25, cannot match.",
    reads=("code_parts",),
    rows=_rows,
    draw=_draw,
    section="codes",
    place=35,
    key="A line is the 95% interval over numbers. The part “round” is for multiples of 5, 10 or "
    "100, and “length” for the count of digits.",
    follows_task=True,
)
