"""The figures `sites` and `heads`: a cell for each swapped site."""

from __future__ import annotations

from typing import Any

import polars as pl

from ..causal.panels import of_questions
from ..charts.colours import BLUE, INK, RED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    CELL_INK,
    Panels,
    alt,
    cell_text,
    gradient,
    layers_axis,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..inference.outline import Outline, place_in
from .names import COMPONENTS

_WIDTH = 420
_AT = {"mark": "the number", "rest": "other words", "blank": "the blank"}
_SWAPPED = {"state": "State", "attention": "Attention", "mlp": "MLP"}
_VALUES = {
    "stands_out": pl.col("stands_out").fill_null(False),
    "value": "recovery",
    "low": "recovery_low",
    "high": "recovery_high",
    "note": pl.col("note").str.replace("stands_out: ", "no box, as "),
}
_KEY = (
    "Recovery is 0 if the answer stays, and 1 if it follows the donor. A boxed cell stands out "
    "after a correction for the count of traced {}; one without a box may still matter. Grey is "
    "near 0, and white was not traced."
)
_NEEDS = "It needs swapped {}, which `numgeom trace` stores."


def _site_rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "site_effects").filter(pl.col("component") != "head")
    order = place_in(list(COMPONENTS), "component"), place_in(list(_AT), "position")
    at, swapped = pl.col("position").replace(_AT), pl.col("component").replace(_SWAPPED)
    return rows.sort("question", *order, "layer").select(
        *("model", "layer", "format", "question", "panel", "flipped"),
        site=pl.format("{} at {}", swapped, at),
        **_VALUES,
    )


def _head_rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "site_effects").filter(component="head")
    at = pl.col("position").replace(_AT)
    return rows.sort("question", "position", "layer", "unit").select(
        *("model", "layer", "format", "question", "unit", "flipped"),
        panel=pl.format("{} · at {}", "panel", at),
        head=pl.format("{}.{}", "layer", "unit"),
        **_VALUES,
    )


def _cells(rows: alt.Y, name: str, scale: alt.Scale) -> Any:
    """Their colours, their boxes, and their values, of which those near 0 are left unwritten."""
    cells = marks().encode(
        x=alt.X("layer:O", scale=alt.Scale(paddingInner=0.05), axis=layers_axis()),
        y=rows,
        tooltip=tooltip("question", name, "layer", "value:Q", "low:Q", "high:Q", "flipped:Q"),
    )
    colour = alt.Color(
        "value:Q", scale=scale, legend=gradient("Recovery", values=scale["domain"], format=".2~f")
    )
    width = f"(panel_width || {_WIDTH}) / datum.layers"
    values = (
        cells.transform_joinaggregate(layers="distinct(layer)", groupby=[])
        .transform_filter("abs(datum.value) >= 0.025")
        .transform_calculate(text=cell_text(width))
        .mark_text(fontSize=10.5, color=alt.expr(CELL_INK))
        .encode(text="text:N")
    )
    boxes = cells.transform_filter("datum.stands_out").mark_rect(
        filled=False, stroke=INK, strokeWidth=1.6
    )
    return alt.layer(cells.mark_rect().encode(color=colour), values, boxes)


def _colours(most: float) -> alt.Scale:
    """Grey is no effect, and red a push away from the donor's answer."""
    shades = [RED, "#f1f2f4", BLUE, "#16297a"]
    domain = [-most / 2, 0, most / 2, most]
    return alt.Scale(domain=domain, range=shades, interpolate="rgb", clamp=True)


def _draw_sites(_: Outline) -> Panels:
    sites = alt.Y(
        "site:N", sort=None, scale=alt.Scale(paddingInner=0.05), axis=names_axis(title=None)
    )
    panel = _cells(sites, "site", _colours(1)).properties(width=_WIDTH, height=alt.Step(24))
    chart = panel_for_each("panel", panel, _WIDTH, 2).resolve_scale(x="independent")
    return narrowable(chart, 180, 180, 0.7)


def _draw_heads(_: Outline) -> Panels:
    heads = alt.Y("unit:O", scale=alt.Scale(paddingInner=0.05), axis=names_axis(title="Head"))
    panel = _cells(heads, "head", _colours(0.5)).properties(width=_WIDTH, height=alt.Step(20))
    chart = panel_for_each("panel", panel, _WIDTH, 2).resolve_scale(x="independent")
    return narrowable(chart, 280, 200, 0.7)


SITES = Figure(
    "sites",
    title="Where the number is, layer by layer",
    reading="A cell gives one part of the model, at some tokens, the values that it has for "
    "another number, and recovery is how far the answer follows: 1 is all the way. Where the state "
    "at the number fades and that at the blank grows, the number has moved.",
    reads=("site_effects", "behaviour"),
    rows=_site_rows,
    draw=_draw_sites,
    section="causal",
    place=30,
    needs=_NEEDS.format("states, attention or MLPs"),
    by=("format",),
    key=f"{_KEY.format('layers')} Layer k is what enters block k. Its attention and MLP are those "
    "of that block.",
    optional=True,
)

HEADS = Figure(
    "heads",
    title="Which heads move the number",
    reading="A cell gives one attention head the output that it has for another number, and "
    "recovery is how far the answer follows: 1 is all the way. Head 9.1 is head 1 of the block "
    "that reads layer 9. A boxed head stands out: it passes the tests against luck and damage.",
    reads=("site_effects", "behaviour"),
    rows=_head_rows,
    draw=_draw_heads,
    section="causal",
    place=31,
    needs=_NEEDS.format("heads"),
    by=("format",),
    key=f"{_KEY.format('heads')} Colours end at 0.5.",
    optional=True,
)
