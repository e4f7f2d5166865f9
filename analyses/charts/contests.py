"""The contest of codes: every code's score in one layer, and the winner in every layer."""

from __future__ import annotations

from typing import Any

import polars as pl

from ..inference.outline import Outline
from ..inference.rows import NOTE_SEPARATOR
from ..measures.contest import ENTRANTS, NO_CODE, OF_VARIABLES, TIED, TOO_FEW, UNCONFIRMED, WINS
from .colours import BLUE, INK, MUTED, ORANGE, RED
from .figure import Figure, Lineup, Subject, Together
from .panels import OWNER
from .parts import (
    AT_MOST_ZERO,
    CELL_INK,
    Panels,
    alt,
    gradient,
    held,
    held_in,
    highlight,
    key,
    layers_axis,
    lookup,
    marks,
    names_axis,
    narrowable,
    readable_on,
    side_by_side,
    tooltip,
    with_cell_width,
)
from .strips import strips

NO_GAIN = "gain: too few numbers for a fit together with local"

_LEAD = ("outcome", "rival", "lead", "lead_low", "lead_high")
_CELL, _ROW = 62, 28
_WINNER_COLOURS = dict(
    zip(
        ENTRANTS,
        ["#abd1fe", BLUE, "#16297a", RED, "#f5a623", "#068949", "#7c1d56", "#7fd08a"],
        strict=True,
    )
) | {
    TIED: "#dfe2e6",
    NO_CODE: "#f6f7f8",
    OF_VARIABLES: "#efe3d0",
    TOO_FEW: "#f6f7f8",
    UNCONFIRMED: "#e6dff0",
}
_LETTERS: dict[str, str] = dict(zip(ENTRANTS, "LGSHDCFN", strict=True))


def _scores(subject: Subject) -> pl.DataFrame:
    rows = subject.own("codes").sort(
        "layer", "format", subject.outline.place(), maintain_order=True
    )
    # A code that no task allows has no column. If none is left, one gives the reason.
    scored = pl.col("r2").is_not_null().any().over("format", "code")
    rows = rows.filter(scored | (pl.col("code") == ENTRANTS[0]))
    keys = "model", "layer", "format", "task", "code"
    notes = pl.col("note").str.split(NOTE_SEPARATOR).list.filter(pl.element() != NO_GAIN)
    note = notes.list.join(NOTE_SEPARATOR).replace("", None)
    return rows.select(*keys, "gain", *_LEAD, value="r2", low="r2_low", high="r2_high", note=note)


def _draw_scores(outline: Outline) -> Panels:
    legend = gradient("Held-out R²", orient="bottom", format=".1f", labelExpr=AT_MOST_ZERO)
    scale = alt.Scale(
        range=["#f6f8fb", "#8db8f2", "#16297a"], interpolate="lab", domain=[0, 1], clamp=True
    )
    crowded = f"panel_width && panel_width / length({held('code', ENTRANTS)['expr']}) < 38"
    x = alt.X(
        "code:N",
        sort=list(ENTRANTS),
        scale=alt.Scale(paddingInner=0.06),
        axis=names_axis(
            title=None,
            orient="top",
            labelAngle=alt.expr(f"{crowded} ? -35 : 0"),
            labelAlign=alt.expr(f"{crowded} ? 'left' : 'center'"),
            labelBaseline="bottom",
            labelFontWeight="bold",
        ),
    )
    rows = marks().encode(opacity=highlight())
    cells = rows.encode(
        x=x,
        tooltip=tooltip("task", "code", "value:Q", "low:Q", "high:Q", "gain:Q", "note"),
    )
    shown = "datum.value > -0.995 ? format(datum.value, '.2f') : '≤ −1'"
    interval = "' [' + format(datum.lead_low, '.2f') + ', ' + format(datum.lead_high, '.2f') + ']'"
    rival = "(datum.rival === 'mean' ? 'the mean' : datum.rival)"
    said = (
        f"datum.outcome === '{WINS}' ? datum.code + ' leads ' + {rival} + ' by '"
        f" + format(datum.lead, '.2f') + {interval}"
        f" : datum.outcome === '{TIED}' ? datum.code + ' or ' + {rival} + ': {TIED}'"
        f" : datum.outcome === '{OF_VARIABLES}' ? datum.code + ', but {OF_VARIABLES}'"
        f" : datum.outcome === '{UNCONFIRMED}' ? datum.rival + ' fits best, but is not confirmed'"
        " : datum.outcome"
    )
    layers = [
        cells.mark_rect().encode(color=alt.Color("value:Q", scale=scale, legend=legend)),
        cells.transform_filter(alt.datum.outcome == WINS).mark_rect(
            filled=False, stroke=ORANGE, strokeWidth=2.5
        ),
        cells.transform_calculate(text=f"isValid(datum.value) ? ({shown}) : '–'")
        .mark_text(fontSize=12, color=alt.expr(CELL_INK))
        .encode(text="text:N"),
        rows.transform_filter("isValid(datum.outcome)")
        .transform_calculate(said=said)
        .mark_text(
            align="left",
            x=alt.expr(
                "narrow ? 0 : panel_width || "
                + f"{_CELL} * length({held('code', ENTRANTS)['expr']})"
            ),
            dx=alt.expr("narrow ? 0 : 12"),
            dy=alt.expr("narrow ? 13.5 : 0"),
            fontSize=12,
            color=alt.expr(f"datum.outcome === '{WINS}' ? '{INK}' : '{MUTED}'"),
        )
        .encode(text="said:N"),
    ]
    # Where the outcome cannot stand beside its row, it goes under it.
    panel = alt.layer(*layers).encode(y=_tasks(alt.expr("narrow ? 0.52 : 0.1")))
    panel = panel.properties(width=alt.Step(_CELL), height=alt.Step(_ROW))
    return narrowable(side_by_side([panel], 560, 1), 220, least=29)


def _tasks(gap: Any = 0.1) -> alt.Y:
    scale = alt.Scale(paddingInner=gap, paddingOuter=0.05)
    return alt.Y("task:N", sort=None, scale=scale, axis=names_axis(title=None))


def _leaders(subject: Subject) -> pl.DataFrame:
    rows = subject.tables["codes"].filter(model=subject.model.name)
    # Where there was no contest, one row keeps the task's place and the reason.
    unscored = pl.col("r2").is_null().all().over("layer", "format", "task")
    rows = rows.filter(
        pl.col("outcome").is_not_null() | (unscored & (pl.col("code") == ENTRANTS[0]))
    )
    rows = rows.sort("format", subject.outline.place(), "layer")
    code, note = pl.when(pl.col("r2").is_not_null()).then("code"), pl.when(pl.col("r2").is_null())
    winner, keys = pl.when(outcome=WINS).then("code"), ["model", "layer", "format", "task"]
    return rows.select(*keys, *_LEAD, code=code, winner=winner, value="r2", note=note.then("note"))


def _draw_leaders(outline: Outline) -> Panels:
    legend = key(
        "Best code",
        values=held_in(
            {name: "winner" if name in ENTRANTS else "outcome" for name in _WINNER_COLOURS}
        ),
        symbolType="square",
        symbolSize=170,
        symbolStrokeColor=MUTED,
        symbolStrokeWidth=0.4,
    )
    cells = (
        marks()
        .transform_filter("isValid(datum.outcome)")
        .transform_calculate(best="datum.winner || datum.outcome")
        .encode(
            opacity=highlight(),
            tooltip=tooltip(
                "task", "layer", "code", "value:Q", *_LEAD[:2], *(f"{c}:Q" for c in _LEAD[2:])
            ),
        )
    )
    ink = alt.expr(readable_on("scale('color', datum.best)"))
    short = "datum.winner === 'local' ? 'lc' : slice(datum.winner, 0, 2)"  # "lo" is log
    won = with_cell_width(cells, "layer", 46).transform_filter("isValid(datum.winner)")
    won = won.transform_calculate(name=f"datum.cell < 35 ? ({short}) : datum.winner")
    layers = [
        cells.mark_rect().encode(
            color=alt.Color("best:N", scale=lookup(_WINNER_COLOURS), legend=legend)
        ),
        won.transform_filter("datum.cell >= 15")
        .mark_text(color=ink, dy=alt.expr("datum.cell < 35 ? 0 : -5.5"), fontSize=10.5)
        .encode(text="name:N"),
        won.transform_filter("datum.cell >= 35")
        .mark_text(color=ink, dy=6.5, fontSize=10.5)
        .encode(text=alt.Text("lead:Q", format="+.2f")),
    ]
    x = alt.X("layer:O", scale=alt.Scale(paddingInner=0.06), axis=layers_axis())
    panel = alt.layer(*layers).encode(x=x, y=_tasks())
    panel = panel.properties(width=alt.Step(46), height=alt.Step(34))
    return narrowable(side_by_side([panel], 640, 1), 220, flattest=0.5)


def _leaders_of_models(lineup: Lineup, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop("marked", OWNER).with_columns(best=pl.coalesce("winner", "outcome"))


def _draw_strips(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    looks = {name: (colour, _LETTERS.get(name, "")) for name, colour in _WINNER_COLOURS.items()}
    tips = ["code", "value:Q", "rival", "lead:Q", "lead_low:Q", "lead_high:Q"]
    return strips(lineup, rows, "task", "best", looks, tips)


CODES_FIGURE = Figure(
    "codes",
    title="Which code predicts held-out numbers",
    reading="Each code's features predict the centroids of numbers that were left out of the fit; "
    "an R² of 0 is no better than the mean. A box marks a clear winner; local knows only that "
    "near numbers are alike, and digits or helix can win only if their own parts are found.",
    reads=("codes",),
    rows=_scores,
    draw=_draw_scores,
    section="codes",
    place=20,
    key="A box marks a clear winner. Square brackets hold the 95% interval of its lead.",
    follows_task=True,
)
WINNERS_FIGURE = Figure(
    "code_winners",
    title="The best code in each layer",
    reading="A coloured cell gives the code that clearly predicts held-out numbers best, with its "
    "advantage in R² over the nearest rival where there is room. Pale cells have no winner; their "
    "values give the best code.",
    reads=("codes",),
    rows=_leaders,
    draw=_draw_leaders,
    section="codes",
    place=30,
    by=("format",),
    key="Under a winner, if there is room, is its lead in held-out R² over the nearest rival.",
    follows_task=True,
    together=Together(_leaders_of_models, _draw_strips, by_depth=True, key="A cell is one layer."),
)
