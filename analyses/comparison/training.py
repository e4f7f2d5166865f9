"""`training`: the checkpoints of each series, as curves over their steps."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence

import polars as pl

from ..charts.curves import CHANCE, curves, levels
from ..charts.figure import THIS_MODEL, THRESHOLD, TWIN, Lineup, NothingToDraw
from ..charts.parts import Panels, alt
from ..inference.cautions import few
from ..inference.outline import Model, figure_layer, numeral, place_in
from .effect_rows import (
    ABILITY,
    EFFECT_BOUNDS,
    VERDICT_KEY,
    effect_sizes,
    gaps,
    in_use,
    without_vectors,
)
from .lineup import JointFigure, series_in

_NEEDS = "It needs two or more checkpoints of one `series`, which the view `models` lists."


def _checkpoints(models: Sequence[Model], named: bool) -> tuple[list[Model], list[str]]:
    shown = [model for run in series_in(models).values() for model in run]
    twins = {twin for model in shown for twin in model.twins}  # drawn as levels
    if named and (others := [m.name for m in models if m not in shown and m.name not in twins]):
        raise NothingToDraw(f"Cannot draw training for {few(others)}. {_NEEDS}")
    return shown, []


def _layer_of(lineup: Lineup, run: list[Model]) -> int | None:
    """A curve keeps to one layer: of those that most checkpoints store, the paper's or nearest."""
    stored = Counter(layer for model in run for layer in model.layers)
    if lineup.layer is not None or not stored:
        return lineup.layer
    commonest = [layer for layer, count in stored.items() if count == max(stored.values())]
    return figure_layer(commonest, run[-1].paper_layer)


def _rows(lineup: Lineup) -> pl.DataFrame:
    places = []
    for name, run in series_in(lineup.models).items():
        layer = _layer_of(lineup, run)
        line = name if layer is None else f"{name} · layer {layer}"
        twins = dict.fromkeys(twin for model in run for twin in model.twins)
        places += [(model.name, layer, name, line, model.step, THIS_MODEL) for model in run]
        places += [(twin, layer, name, line, None, TWIN) for twin in twins]
    text = pl.String
    schema = {"model": text, "layer": pl.Int32, "run": text, "line": text, "step": pl.Int64}
    at = pl.DataFrame(places, schema | {"series": text}, orient="row")
    claims = effect_sizes(lineup.tables["claims"]).drop("series")
    parts = [claims.join(at, ["model", "layer"]).sort(_order(claims), "run", "series", "step")]
    if (behaviour := lineup.tables.get("behaviour")) is not None:
        accuracy = behaviour.select(
            "model",
            "format",
            "question",
            "chance",
            "can_do",
            measure=pl.format("Accuracy in “{}”", "question"),
            value="accuracy",
            low="accuracy_low",
            high="accuracy_high",
            verdict=pl.col("can_do").replace_strict(ABILITY, return_dtype=pl.String),
            remark="note",
        )
        parts.append(accuracy.join(at.drop("layer"), "model").sort("question", "run", "step"))
    rows = in_use(pl.concat(parts, how="diagonal_relaxed"))
    fixed = {"threshold": THRESHOLD} | ({"chance": CHANCE} if parts[1:] else {})
    lines = [levels(rows, column, series) for column, series in fixed.items()]
    rows = pl.concat([rows, *lines], how="diagonal_relaxed").drop(*fixed)
    return rows.with_columns(note=pl.lit(None, pl.String))


def _order(claims: pl.DataFrame) -> pl.Expr:
    return place_in(claims["claim"].unique(maintain_order=True).to_list(), "claim")


def _remarks(lineup: Lineup, format: str) -> list[str]:
    remarks, asked = without_vectors(lineup), lineup.own("behaviour")
    for name, run in series_in(lineup.models).items():
        layer, paper = _layer_of(lineup, run), run[-1].paper_layer
        if lineup.layer is None and layer not in (None, paper):
            why = "unknown" if paper is None else "not stored in all checkpoints"
            remarks.append(f"{name} – The paper layer is {why}, so layer {layer} stands in.")
        if len({model.n_layers for model in run}) > 1:
            remarks.append(f"The checkpoints of {name} differ in depth.")
        twins = {twin for model in run for twin in model.twins}
        claims = lineup.tables["claims"].filter(pl.col("layer").eq_missing(layer), format=format)
        wanted = [model.name for model in run if model.layers] + sorted(twins)
        if layer is not None and (lacking := [n for n in wanted if n not in claims["model"]]):
            remarks.append(f"Layer {layer} is not stored, and so not drawn, for {few(lacking)}.")
        own = effect_sizes(claims.filter(pl.col("model").is_in([model.name for model in run])))
        remarks += gaps(own.with_columns(model=pl.lit(name)))
    if asked is not None:
        for (question,), rows in asked.filter(format=format).group_by(
            "question", maintain_order=True
        ):
            if others := [name for name in lineup.names if name not in rows["model"]]:
                remarks.append(f"“{question}” was not asked of {few(others)}.")
    return remarks


def is_log_spaced(steps: Sequence[int]) -> bool:
    """Even steps end at the first times their count, and these go far beyond that."""
    positive = sorted({step for step in steps if step > 0})
    return bool(positive) and positive[-1] > 4 * len(positive) * positive[0]


def _steps_axis(lineup: Lineup) -> tuple[alt.X, int]:
    """And the place on it, past all steps, of finished models."""
    runs = series_in(lineup.models).values()
    steps = [model.step for model in lineup.models if model.step is not None] or [0]
    least, most = min(steps), max(*steps, 1)
    logarithmic = any(is_log_spaced([model.step or 0 for model in run]) for run in runs)
    unit = min((step for step in steps if step > 0), default=1)
    if logarithmic:
        powers = range(math.ceil(math.log10(unit)), math.floor(math.log10(most)) + 1)
        ticks = sorted(10**power for power in powers[:: -max(1, math.ceil(len(powers) / 4))])
        ticks = [least, *(tick for tick in ticks if tick > 2 * least)]
        ticks += [most] * (len(ticks) < 3 and most > 2 * ticks[-1])
        final = math.ceil(most * max(most / unit, 2) ** 0.22)
        scale = alt.Scale(type="symlog", constant=unit / 2)
    else:
        gap = next(g for p in range(20) for m in (1, 2, 5) if (g := m * 10**p) * 4 >= most - least)
        ticks = list(range(math.ceil(least / gap) * gap, most + 1, gap))
        final = most + math.ceil(0.22 * max(most - least, 1))
        scale = alt.Scale()
    labels = list(map(numeral, ticks))
    if finished := any(model.step is None for model in lineup.models):
        ticks, labels = [*ticks, final], [*labels, "final"]
    scale.domain, scale.nice, scale.zero = [least, final if finished else most], False, False
    scale.padding = 8
    fewer = [label * ((len(labels) - place) % 2) for place, label in enumerate(labels)]
    fitting = f"panel_width && panel_width < {32 * len(labels)} ? {json.dumps(fewer)}"
    axis = alt.Axis(
        title="Training step" + " (log scale)" * logarithmic,
        values=ticks,
        tickCount=len(ticks),
        labelExpr=f"({fitting} : {json.dumps(labels)})[indexof({json.dumps(ticks)}, datum.value)]",
        labelOverlap=False,
        labelFlush=False,
        grid=False,
    )
    return alt.X("at:Q", scale=scale, axis=axis), final


def _draw(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    x, final = _steps_axis(lineup)
    return curves(
        rows,
        "line",
        sorted(rows["line"].drop_nulls().unique()),
        x,
        bounds=EFFECT_BOUNDS,
        calculate={"at": f"isValid(datum.step) ? datum.step : {final}"},
        joined="isValid(datum.step)",  # nobody knows how far away the finished model is
        large="!isValid(datum.step)",
    )


TRAINING = JointFigure(
    "training",
    title="Claims over training",
    reading="Each curve follows a claim's effect size, or a question's accuracy, through the "
    "checkpoints of one training run. A claim needs an effect size above the threshold, and "
    "training explains only what lies above the random twin.",
    reads=("claims", "behaviour"),
    rows=_rows,
    draw=_draw,
    place=3,
    needs=f"{_NEEDS} They need effect sizes or answers.",
    key="Effect sizes. Vertical lines are 95% intervals over frames, not over runs. "
    f"{VERDICT_KEY} For an accuracy, the claim is that the model can do the question.",
    noun="checkpoints",
    cast=_checkpoints,
    remarks=_remarks,
)
