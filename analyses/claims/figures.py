"""The claims' effect sizes at one layer, and their verdicts at every layer."""

from __future__ import annotations

import json
from functools import partial

import polars as pl

from ..charts.colours import BLUE, INK
from ..charts.dot_rows import KEYS, OWN, dot_rows, stacked
from ..charts.dots import DOT_HINTS, IS_OWN, dots, with_own_scales
from ..charts.figure import THIS_LAYER, THRESHOLD, Figure, Lineup, Subject, Together
from ..charts.panels import OWNER
from ..charts.parts import (
    Panels,
    alt,
    claims_axis,
    held,
    key,
    layers_axis,
    lookup,
    marks,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..charts.strips import model_axis, strips
from ..inference.outline import Outline, place_in
from ..inference.rows import NOTE_SEPARATOR
from ..measures.permutation import ALPHA
from .claim import (
    CANNOT_TELL,
    DOES_NOT_APPLY,
    NOT_SUPPORTED,
    SUPPORTED,
    plain_verdict,
)
from .geometry import CLAIMS

_MOST_BASELINES = 4
_WITHOUT_ONE = "#c2570c"
_CELLS = {  # a verdict's colour and sign
    SUPPORTED: (BLUE, "+"),
    NOT_SUPPORTED: ("#f5b66b", "−"),
    CANNOT_TELL: ("#d5d8de", "?"),
    DOES_NOT_APPLY: ("#f6f7f8", ""),
}
_SIZES = ["effect_size", "effect_size_low", "effect_size_high", "threshold"]
_SIZE_TIPS = [f"{column}:Q" for column in _SIZES]
# The interval may lie clear of the threshold, and then only p explains the verdict.
_UNTOLD = f"datum.shown === '{CANNOT_TELL}' && datum.p > {ALPHA}"
# Tables of earlier releases lack these columns.
_HAS_RANGE = pl.coalesce("^effect_size_min$", None).is_not_null()
_HAS_WITHOUT = pl.coalesce("^without_one_low$", None).is_not_null()
_LATER = pl.col("^(effect_size_(min|max)|without_one_(low|high)|p_layers)$")


def _claims_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.beside("claims")).with_columns(note=_caption_note())
    effects = dot_rows(rows, "Effect size", "effect_size", "claim", "q")
    verdicts = rows.select(*KEYS, "claim", "verdict", "shown", "p", _LATER)
    thresholds = dot_rows(
        rows.filter(OWN).with_columns(series=pl.lit(THRESHOLD)),
        "Effect size",
        "threshold",
        "claim",
    )
    effects = effects.join(verdicts, on=[*KEYS, "claim"], how="left", maintain_order="left")
    return stacked(effects, thresholds)


def _caption_note() -> pl.Expr:
    """A caption is read without the tables, and the figure does not draw the paper's statistic."""
    gaps = {c.statement: c.paper.note_if_undefined for c in CLAIMS.values() if c.paper}
    gap = pl.col("claim").replace_strict(gaps, default="")
    note = pl.col("note").str.strip_prefix(gap).str.strip_prefix(NOTE_SEPARATOR).replace("", None)
    return note.str.replace(
        "(shift_r2 ", "(R² ", literal=True
    )  # the column's name, as figures write it


def _verdicts_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.with_relatives("claims"))
    rows = rows.sort(pl.col("model") != subject.model.name, "model", maintain_order=True)
    values = ["claim", "verdict", *_SIZES, "p", "q", "^p_layers$", "shown"]
    return rows.select(
        "model", "layer", "format", *values, remark="note", note=pl.lit(None, pl.String)
    )


def _with_statements(claims: pl.DataFrame) -> pl.DataFrame:
    statements = {key: claim.statement for key, claim in CLAIMS.items()}
    if "verdict" in claims:
        claims = claims.with_columns(shown=plain_verdict(claims))
    ordered = claims.sort(place_in(list(CLAIMS), "claim"), maintain_order=True)
    return ordered.with_columns(pl.col("claim").replace(statements))


def _draw_claims(outline: Outline) -> Panels:
    verdicts = (
        marks()
        .transform_filter(IS_OWN)
        .transform_calculate(
            said=f"datum.shown + ({_UNTOLD} ? ' (p = ' + format(datum.p, '.3~r') + ')' : '')"
        )
        .mark_text(
            align=alt.expr("narrow ? 'right' : 'left'"),
            x="width",
            dx=alt.expr("narrow ? 0 : 10"),
            dy=alt.expr("narrow ? -9.5 : 0"),
            fontSize=12,
            fontWeight="bold",
        )
        .encode(y=alt.Y("claim:N", sort=None), text="said:N")
    )
    panel = (
        dots("claim", claims_axis(grid=True), floor=-1, test="p") + _ranges("claim", 9) + verdicts
    )
    return narrowable(
        panel_for_each("measure", panel.properties(width=520, height=alt.Step(38)), 520, 1),
        195,
        150,
        0.85,
    )


def _draw_claims_of_models(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    """Under each claim a row for each model, all on one axis."""
    weight = alt.expr(f"datum.shown === '{SUPPORTED}' ? 'bold' : 'normal'")
    verdicts = (
        marks()
        .transform_filter(IS_OWN)
        .transform_calculate(
            said=f"{_UNTOLD} ? '? (p = ' + format(datum.p, '.3~r') + ')' : datum.shown"
        )
        .mark_text(align="left", x="width", dx=6, fontSize=11.5, fontWeight=weight)
        .encode(y=alt.Y("row:N", sort=None), text="said:N")
    )
    panel = dots("row", model_axis(lineup, grid=True), floor=-1) + _ranges("row", 7) + verdicts
    panel = panel.properties(width=480, height=alt.Step(19))
    chart = panel_for_each("claim", panel, 480, 1, footer="Effect size", options={"spacing": 8})
    return narrowable(chart, 150, 130, 0.8)


def _ranges(by: str, below: int) -> alt.LayerChart | alt.FacetChart:
    """A pale band over the tasks' effect sizes, and below it a line over those without a number."""
    without_one = (
        marks()
        .transform_filter(f"{IS_OWN} && isValid(datum.without_one_low)")
        .transform_calculate(
            value_drawn="max(datum.without_one_low, -1)", end="max(datum.without_one_high, -1)"
        )
        .mark_rule(color=_WITHOUT_ONE, strokeWidth=2.5, strokeCap="round", yOffset=below)
        .encode(
            y=alt.Y(f"{by}:N", sort=None),
            x="value_drawn:Q",
            x2="end:Q",
            tooltip=tooltip("without_one_low:Q", "without_one_high:Q"),
        )
    )
    return without_one + (
        marks()
        .transform_filter(f"{IS_OWN} && isValid(datum.effect_size_min)")
        .transform_calculate(
            value_drawn="max(datum.effect_size_min, -1)", end="max(datum.effect_size_max, -1)"
        )
        .mark_rule(color=BLUE, opacity=0.16, strokeWidth=11)
        .encode(y=alt.Y(f"{by}:N", sort=None), x="value_drawn:Q", x2="end:Q")
    )


def _draw_verdicts(outline: Outline) -> Panels:
    colours, signs = ({name: look[i] for name, look in _CELLS.items()} for i in (0, 1))
    tips = tooltip("model", "layer", "claim", "verdict", *_SIZE_TIPS, "p:Q", "p_layers:Q", "remark")
    cells = marks().encode(tooltip=tips)
    legend = key(
        None, values=held("shown", colours), orient="top", symbolType="square", symbolSize=150
    )
    ink = alt.expr(f"datum.verdict === '{SUPPORTED}' ? 'white' : '{INK}'")
    bold = alt.expr("datum.value === marked_layer ? 'bold' : 'normal'")
    panel = alt.layer(
        cells.mark_rect(cornerRadius=2).encode(
            color=alt.Color("shown:N", scale=lookup(colours), legend=legend)
        ),
        cells.transform_calculate(sign=f"{json.dumps(signs)}[datum.shown]")
        .mark_text(color=ink, fontSize=12)
        .encode(text="sign:N"),
    ).encode(
        x=alt.X(
            "layer:O",
            scale=alt.Scale(paddingInner=0.08),
            axis=layers_axis(labelFontWeight=bold),
        ),
        y=alt.Y("claim:N", scale=alt.Scale(paddingInner=0.08), sort=None, axis=claims_axis()),
    )
    panel = panel.properties(width=alt.Step(26), height=alt.Step(32))
    return narrowable(panel_for_each("model", panel, 400, 1), 195, flattest=0.75)


def _contrasts_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.own("contrasts"))
    baselines = rows["baseline"].unique(maintain_order=True).to_list()
    first = sorted(baselines, key=lambda name: (name != "twin", name != "layer 0"))[
        :_MOST_BASELINES
    ]
    titles, note = {"twin": "random twins"}, pl.col("note")
    if more := len(baselines) - len(first):
        further = pl.lit(f"the table `contrasts` has further baselines ({more})")
        note = pl.concat_str(note, further, separator=NOTE_SEPARATOR, ignore_nulls=True)
    return (
        rows.filter(pl.col("baseline").is_in(first))
        .sort(place_in(first, "baseline"), maintain_order=True)
        .select(
            "model",
            "layer",
            "format",
            "claim",
            series=pl.lit(THIS_LAYER),
            measure="Effect size less that of " + pl.col("baseline").replace(titles),
            value="difference",
            low="difference_low",
            high="difference_high",
            note=pl.when(pl.col("difference").is_not_null()).then(note),
        )
    )


def _draw_contrasts(outline: Outline) -> Panels:
    zero = marks().transform_aggregate(rows="count()").mark_rule(color=INK).encode(x=alt.XDatum(0))
    panel = zero + dots("claim", claims_axis(grid=True), legend=False)
    panel = panel.properties(width=330, height=alt.Step(34))
    chart = with_own_scales(panel_for_each("measure", panel, 330, 2))
    return narrowable(chart.resolve_axis(x="independent"), 195, 150, 0.72)


CONTRASTS_FIGURE = Figure(
    "contrasts",
    title="What training and context add",
    reading="Each circle is a claim's effect size minus that of the baseline its panel names, "
    "and the line is the 95% interval of that difference. A line wholly right of 0 shows "
    "something that the baseline lacks.",
    key="Lines are 95% intervals of the difference.",
    reads=("contrasts",),
    rows=_contrasts_rows,
    draw=_draw_contrasts,
    place=15,
    needs="It needs a random twin, layer 0 or a second model.",
)
FIGURES = [
    Figure(
        "verdicts",
        title="Verdicts across layers",
        reading="Each cell is the verdict on one claim at one layer: + is supported, − is not, "
        "and ? cannot be told. Among many layers one may pass by luck, so + needs a p that is "
        "corrected for the layers, except in the paper layer, which is fixed in advance.",
        hints=[
            (pl.col("layer") == 0, "What already holds in the states of layer 0 needs no context."),
            (pl.col("model").n_unique() > 1, "What holds in a random twin too needs no training."),
        ],
        reads=("claims",),
        rows=_verdicts_rows,
        draw=_draw_verdicts,
        section="layers",
        place=2,
        needs="No claim was judged.",
        by=("format",),
        measure="verdict",
        together=Together(
            lambda _, rows: rows.filter(model=pl.col(OWNER)).drop("marked", OWNER),
            partial(
                strips, panel="claim", field="shown", looks=_CELLS, tips=[*_SIZE_TIPS, "remark"]
            ),
            by_depth=True,
            key="A cell is one layer. A random twin has a strip only if it is among the named "
            "models.",
        ),
    ),
    Figure(
        "claims",
        title="Effect size of each claim",
        reading="The circle is a claim's effect size, and the bar its threshold. The claim is "
        "supported when the 95% interval lies right of the bar and its tests pass, which outside "
        "the paper layer are corrected for the layers. It is not supported when the interval lies "
        "left of the bar.",
        hints=[
            *DOT_HINTS,
            (_HAS_RANGE, "A pale band is the range over tasks, or pairs of tasks."),
            (_HAS_WITHOUT, "An orange line is the range with one number left out."),
        ],
        reads=("claims",),
        rows=_claims_rows,
        draw=_draw_claims,
        place=10,
        needs="No claim was judged.",
        together=Together(Lineup.with_labels, _draw_claims_of_models),
    ),
]
