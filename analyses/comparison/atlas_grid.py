"""The atlas as drawn: a block of columns for the geometry, and one for each question."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import polars as pl

from ..causal.claims import CLAIMS as CAUSAL_CLAIMS
from ..causal.claims.swaps import NUMBER_IS_READ
from ..charts.colours import BLUE, INK, MUTED
from ..charts.figure import Lineup
from ..charts.parts import (
    Panels,
    alt,
    key,
    legend_in_columns,
    lookup,
    marks,
    narrowable,
    side_by_side,
    tooltip,
)
from ..charts.vega import wrapped
from ..claims.claim import CANNOT_TELL, DOES_NOT_APPLY, NOT_SUPPORTED, SUPPORTED, BaseClaim
from ..claims.geometry import CLAIMS
from ..claims.training import ABOVE, ALIKE, BELOW

CAN_DO, AT_PAPER_LAYER = "can_do", "read_at_paper_layer"
NO_VECTORS, NOT_ASKED, NOT_EDITED = "no vectors", "not asked", "not edited"
CANNOT_DO = "cannot do the question"


class _Column(NamedTuple):
    heading: str
    wide_heading: str | None
    least: str  # what support needs
    divisor: str = ""  # of an effect size that is a share

    def lines(self, wide: bool) -> list[str]:
        heading = self.wide_heading if wide and self.wide_heading else self.heading
        return [line for line in f"{heading}|{self.divisor}|{self.least}".split("|") if line]


_DIVISORS = {"whole": "whole|state", "own": "own|subspace", "centroid": "true|centroid"}


def _column(claim: BaseClaim, edit: str | None = None) -> _Column:
    divisor = f"÷ {_DIVISORS.get(edit, f'the edit|{edit}')}" if edit else ""
    return _Column(claim.heading, claim.wide_heading, f"≥ {claim.threshold}", divisor)


_GEOMETRY = {name: _column(claim) for name, claim in CLAIMS.items()}
_CAUSAL = {
    CAN_DO: _Column("Can do it|(share|right)", None, "> guess"),
    **{name: _column(claim, claim.ceiling) for name, claim in CAUSAL_CLAIMS.items()},
    AT_PAPER_LAYER: _column(NUMBER_IS_READ)._replace(heading="Its token,|at paper|layer"),
}
_MOST_COLUMNS = max(len(_GEOMETRY), len(_CAUSAL))

_BOX = "M-1.25,-1.25H1.25V1.25H-1.25V-1.25Z"
_TICK, _CROSS = "M-0.7,0L-0.2,0.55L0.7,-0.6L-0.2,0.55Z", "M-0.5,-0.5L0.5,0.5M0.5,-0.5L-0.5,0.5"
_QUERY = "M-0.4,-0.35Q-0.35,-0.75 0,-0.75Q-0.35,-0.75 -0.4,-0.35M0,-0.75Q0.7,-0.6 0,0"
_QUERY += "Q0.7,-0.6 0,-0.75M0,0V0.25M0,0.55V0.8"
# A verdict's fill, its ink and its sign.
_VERDICTS = {
    SUPPORTED: (BLUE, "white", _TICK),
    NOT_SUPPORTED: ("#f9d3a2", INK, _CROSS),
    CANNOT_TELL: ("#dfe2e6", INK, _QUERY),
    DOES_NOT_APPLY: ("#f6f7f8", MUTED, "M-0.5,0H0.5"),
}
_OF_WEAK_EDIT, _APART = "(share of a weak edit)", ("white", MUTED, "")
_TRAINING = {
    ABOVE: "M0,-0.75L0.8,0.65H-0.8Z",
    BELOW: "M0,0.75L0.8,-0.65H-0.8Z",
    ALIKE: "M-0.65,-0.35H0.65V-0.25H-0.65ZM-0.65,0.25H0.65V0.35H-0.65Z",
}
_COLUMN, _ROW = 78, 28
_TIGHT = f"(panel_width && panel_width < {450 * _MOST_COLUMNS // 7})"
_NAME = "(narrow ? 12 : 0)"  # the height that a row gives to its model's name, if that is above it


def _of_verdict(part: int, otherwise: str) -> Any:
    looks = {verdict: look[part] for verdict, look in _VERDICTS.items()}
    usual = f"{json.dumps(looks)}[datum.verdict] || '{otherwise}'"
    return alt.expr(f"datum.set_apart ? '{_APART[part]}' : {usual}" if part < 2 else usual)


def draw_grid(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    blocks = []
    for question in rows["question"].unique(maintain_order=True):
        if question is None:
            title = f"Geometry, at {_geometrys_layer(lineup)}"
            blocks.append(_block("!isValid(datum.question)", title, _GEOMETRY))
        else:
            title = f"Question “{question}”, at the edited layer nearest half depth"
            blocks.append(
                _block(alt.FieldEqualPredicate(field="question", equal=question), title, _CAUSAL)
            )
    if blocks:
        blocks[0].layer = [*blocks[0].layer, _legend(rows)]
    chart = side_by_side(blocks, _MOST_COLUMNS * _COLUMN, 1).resolve_scale(x="independent")
    return legend_in_columns(narrowable(chart, 330, 325 * _MOST_COLUMNS // 7), 4)


def _geometrys_layer(lineup: Lineup) -> str:
    if lineup.layer is not None:
        return f"layer {lineup.layer}"
    if any(model.stand_in for model in lineup.models):
        return "the stored layer nearest to each model's paper layer"
    return "each model's paper layer"


def _block(which: Any, title: str, headings: dict[str, _Column]) -> alt.LayerChart:
    layer = "' · layer ' + datum.at + (datum.n_layers ? ' of ' + datum.n_layers : '')"
    column = f"indexof({json.dumps(list(headings))}, datum.claim)"
    whole_row = f"indexof(['{NOT_ASKED}', '{NO_VECTORS}'], datum.verdict) >= 0"
    names = alt.Axis(title=None, ticks=False, domain=False, labelPadding=6)
    names.labelExpr = "narrow ? '' : slice(datum.label, indexof(datum.label, ' ') + 1)"
    lines = alt.expr(wrapped(json.dumps(title), "(panel_width ? panel_width / 5.6 : 100)"))
    return (
        alt.layer(*_cells(_across(headings)))
        .transform_filter(which)
        .transform_calculate(own_layer=f"datum.claim === '{AT_PAPER_LAYER}' ? null : datum.layer")
        .transform_window(place="row_number()")
        .transform_joinaggregate(at="max(own_layer)", first="min(place)", groupby=["model"])
        .transform_calculate(
            name=f"truncate(datum.model, 40, 'center') + (isValid(datum.at) ? {layer} : '')",
            row="datum.first + ' ' + datum.name",  # keeps apart two names that are cut alike
            start=f"isValid(datum.claim) ? {column} : {whole_row} ? 0 : 1",
            stop=f"isValid(datum.claim) ? datum.start + 1 : {len(headings)}",
            middle="(datum.start + datum.stop) / 2",
        )
        .encode(y=alt.Y("row:N", sort=None, axis=names))
        .properties(
            width=len(headings) * _COLUMN,
            height=alt.Step(_ROW),
            title=alt.Title(lines, fontSize=13, offset=6, frame="group"),
        )
    )


def _across(headings: dict[str, _Column]) -> alt.X:
    columns = headings.values()
    shares = any(column.divisor for column in columns)
    tight, wide = (json.dumps([c.lines(room) for c in columns]) for room in (False, True))
    axis = alt.Axis(
        orient="top",
        title=None,
        values=[place + 0.5 for place in range(len(headings))],
        labelExpr=f"({_TIGHT} ? {tight} : {wide})[floor(datum.value)]",
        tickCount=len(headings),
        labelLineHeight=12,
        labelPadding=39 + 24 * shares,
        labelFontSize=11,
        labelOverlap=False,
        labelFlush=False,
        ticks=False,
        domain=False,
        grid=False,
    )
    return alt.X("start:Q", scale=alt.Scale(domain=[0, len(headings)], nice=False), axis=axis)


def _cells(x: alt.X) -> list[alt.Chart]:
    """A fill; on it the verdict's sign, the effect size, and the sign of what training adds."""
    tips = "model", "layer", "claim", "verdict", "value:Q", "low:Q", "high:Q", "threshold:Q"
    tips += "divisor", "divisor_value:Q"
    cells = marks().encode(tooltip=tooltip(*tips, "training", "difference:Q", "remark"))
    on_cells, ink = cells.encode(x="middle:Q"), _of_verdict(1, MUTED)
    judged = f"indexof({json.dumps(list(_VERDICTS))}, datum.verdict) >= 0"
    size = "format(datum.value, abs(datum.value) < 9.9 ? '.2f' : '.1s')"
    size = f"{_TIGHT} ? replace({size}, regexp('^−0'), '−') : {size}"
    number = f"datum.claim === '{CAN_DO}' ? format(datum.value, '.0%') : {size}"
    number = f"datum.set_apart ? '(' + ({size}) + ')' : {number}"
    aside, lower = f"({_TIGHT} ? 16.5 : 25)", alt.expr(f"{_NAME} / 2")
    training = f"{json.dumps(_TRAINING)}[datum.training]"
    return [
        cells.mark_rect(
            color=_of_verdict(0, "#f6f7f8"),
            stroke="white",
            strokeWidth=2,
            height=alt.expr(f"{_ROW} - {_NAME}"),
            yOffset=lower,
        ).encode(x=x, x2="stop:Q"),
        cells.transform_filter("datum.set_apart")
        .mark_rect(
            filled=False,
            stroke=MUTED,
            strokeWidth=0.6,
            height=alt.expr(f"{_ROW} - {_NAME} - 3"),
            xOffset=1.5,
            x2Offset=-1.5,
            yOffset=lower,
        )
        .encode(x=x, x2="stop:Q"),
        on_cells.transform_filter(judged).mark_point(
            shape=_of_verdict(2, ""),
            stroke=ink,
            strokeWidth=alt.expr(f"{_TIGHT} ? 1.2 : 1.6"),
            size=alt.expr(f"{_TIGHT} ? 90 : 170"),
            opacity=1,
            xOffset=alt.expr(f"isValid(datum.value) ? -{aside} : 0"),
            yOffset=lower,
        ),
        on_cells.transform_calculate(
            said=f"isValid(datum.value) ? ({number}) : {judged} ? '' : datum.verdict"
        )
        .mark_text(
            color=ink, fontSize=12, xOffset=alt.expr("datum.set_apart ? 4 : 0"), yOffset=lower
        )
        .encode(text="said:N"),
        on_cells.transform_filter(training).mark_point(
            shape=alt.expr(training),
            fill=ink,
            stroke=ink,
            strokeWidth=0.5,
            size=alt.expr(f"{_TIGHT} ? 70 : 130"),
            opacity=1,
            xOffset=alt.expr(aside),
            yOffset=lower,
        ),
        marks()
        .transform_filter("narrow && datum.place === datum.first")
        .mark_text(x=1, align="left", yOffset=-6.5)
        .encode(text="name:N"),
    ]


def _legend(rows: pl.DataFrame) -> alt.Chart:
    """Marks that are never drawn, for one legend of the verdicts and of what training adds."""
    looks = {name: (fill, ink, _BOX + sign) for name, (fill, ink, sign) in _VERDICTS.items()}
    if rows["training"].count():
        looks |= {name: (INK, INK, sign) for name, sign in _TRAINING.items()}
    if rows["set_apart"].any():
        looks[_OF_WEAK_EDIT] = (*_APART[:2], _BOX)
    legend = key(
        None, orient="top", direction="horizontal", columnPadding=14, symbolSize=150,
        symbolStrokeWidth=1.2, rowPadding=5, values=list(looks),
    )  # fmt: skip
    fill, stroke, shape = (
        lookup({name: look[i] for name, look in looks.items()}) for i in range(3)
    )
    return (
        marks()
        .transform_filter("false")
        .mark_point()
        .encode(
            fill=alt.Fill("verdict:N", scale=fill, legend=legend),
            stroke=alt.Stroke("verdict:N", scale=stroke, legend=legend),
            shape=alt.Shape("verdict:N", scale=shape, legend=legend),
        )
    )
