"""`atlas`: which claims hold in which models."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import polars as pl

from ..causal.claims import CLAIMS as CAUSAL_CLAIMS
from ..causal.claims.swaps import NUMBER_IS_READ
from ..causal.guesses import accuracy_to_beat
from ..charts.figure import Lineup, halfway
from ..claims.claim import CANNOT_TELL, plain_verdict
from ..claims.contrasts import TWIN
from ..claims.geometry import CLAIMS
from ..claims.training import OUTCOME
from ..edits.declaration import UNLIKE_DONORS
from ..inference.cautions import few
from ..inference.columns import count, real, text
from ..inference.outline import Model
from .atlas_grid import (
    AT_PAPER_LAYER,
    CAN_DO,
    CANNOT_DO,
    NO_VECTORS,
    NOT_ASKED,
    NOT_EDITED,
    draw_grid,
)
from .effect_rows import ABILITY
from .lineup import JointFigure, one_for_each_series

_SCHEMA = (
    text("model")
    | count("layer", "n_layers")
    | text("format", "question", "claim", "verdict")
    | real("value", "low", "high", "threshold")
    | text("training")
    | real("difference", "difference_low", "difference_high")
    | text("remark", "note", "divisor")
    | real("divisor_value")
    | {"set_apart": pl.Boolean()}
)
_FAR_FROM_HALF = 0.2
_Cell = dict[str, Any]


def _by_keys(table: pl.DataFrame | None, *keys: str) -> dict[tuple, _Cell]:
    return {} if table is None else {tuple(row[k] for k in keys): row for row in table.to_dicts()}


def _judged(claims: pl.DataFrame | None) -> pl.DataFrame | None:
    if claims is None:
        return None
    return claims.select(
        pl.col("^(model|layer|format|question|claim|threshold|ceiling)$"),
        verdict=plain_verdict(claims),
        value="effect_size",
        low="effect_size_low",
        high="effect_size_high",
        remark="note",
    )


def _geometry(lineup: Lineup) -> Iterator[_Cell]:
    if not any(model.layers for model in lineup.models):
        return
    keys = "model", "layer", "format", "claim"
    claims, added = _by_keys(_judged(lineup.own("claims")), *keys), {}
    if (contrasts := lineup.own("contrasts")) is not None:
        contrasts = contrasts.filter(baseline=TWIN).drop_nulls("effect_size")
        added = _by_keys(contrasts.select(*keys, "^difference.*$", training=OUTCOME), *keys)
    for format, model in product(lineup.outline.formats, lineup.models):
        places = [(model.name, lineup.layer_of(model), format, claim) for claim in CLAIMS]
        cells = [claims[place] | added.get(place, {}) for place in places if place in claims]
        yield from cells or [{"model": model.name, "format": format, "verdict": NO_VECTORS}]


def _causal(lineup: Lineup) -> Iterator[_Cell]:
    keys = "model", "question", "format"
    asked = _by_keys(lineup.own("behaviour"), *keys)
    judged = _judged(lineup.own("causal_claims"))
    edits = {} if judged is None else judged.partition_by(keys, as_dict=True)
    questions = sorted({question for _, question, _ in asked})
    for question, format, model in product(questions, lineup.outline.formats, lineup.models):
        place = model.name, question, format
        for cell in _question_cells(model, asked.get(place), edits.get(place)):
            yield dict(zip(keys, place, strict=True)) | cell


def _question_cells(model: Model, asked: _Cell | None, edits: pl.DataFrame | None) -> list[_Cell]:
    """A cell without a `claim` speaks for all that the model lacks."""
    if asked is None:
        return [{"verdict": NOT_ASKED}]
    ability = {
        "claim": CAN_DO,
        "verdict": ABILITY[asked["can_do"]],
        "value": asked["accuracy"],
        "low": asked["accuracy_low"],
        "high": asked["accuracy_high"],
        "threshold": accuracy_to_beat(asked),
        "remark": "only roughly, by its expected answer" if asked.get("graded") else asked["note"],
    }
    if asked["can_do"] is False or edits is None:
        return [ability, {"verdict": CANNOT_DO if asked["can_do"] is False else NOT_EDITED}]
    layer, cells = halfway(model, edits["layer"].to_list()), _by_keys(edits, "layer", "claim")
    late = cells.get((model.paper_layer, NUMBER_IS_READ.name), {"verdict": NOT_EDITED})
    found = [cells[layer, claim] for claim in CAUSAL_CLAIMS if (layer, claim) in cells]
    whole = cells.get((layer, NUMBER_IS_READ.name), {}).get("value")
    return [ability, *(_as_share(cell, whole) for cell in found), late | {"claim": AT_PAPER_LAYER}]


def _as_share(cell: _Cell, whole: float | None) -> _Cell:
    """A large share of an edit that does little must not pass for a large effect."""
    if not (divisor := CAUSAL_CLAIMS[cell["claim"]].ceiling):
        return cell
    least = min((size for size in (whole, cell["ceiling"]) if size is not None), default=1)
    set_apart = cell["value"] is not None and least < NUMBER_IS_READ.threshold
    return cell | {"divisor": divisor, "divisor_value": cell["ceiling"], "set_apart": set_apart}


def _rows(lineup: Lineup) -> pl.DataFrame:
    depths = {model.name: model.n_layers for model in lineup.models}
    cells = [*_geometry(lineup), *_causal(lineup)]
    return pl.DataFrame([cell | {"n_layers": depths[cell["model"]]} for cell in cells], _SCHEMA)


def _remarks(lineup: Lineup, format: str) -> list[str]:
    rows, remarks = _rows(lineup).filter(format=format), []
    stored = [model for model in lineup.models if model.layers]
    if lineup.layer is None:
        stand_ins: dict[str, list[str]] = {}
        for model in filter(lambda model: model.stand_in, stored):
            stand_ins.setdefault(str(model.stand_in), []).append(model.name)
        remarks += [f"{few(names, 6)} – {why}" for why, names in stand_ins.items()]
    compared = set(rows.drop_nulls("training")["model"])
    if "contrasts" not in lineup.tables and any(model.twins for model in stored):
        remarks.append("To set the models beside their twins, run `numgeom analyze` again.")
    elif alone := [model.name for model in stored if model.name not in compared]:
        who = f"for {few(alone, 6)}" if compared else "for any model"
        remarks.append(f"There is no random twin at this layer {who}, to show what training adds.")
    if any(model.name in compared and len(model.twins) == 1 for model in stored):
        remarks.append("With one twin, a comparison leaves out how much twins differ.")
    signless = pl.col("training").fill_null(CANNOT_TELL) == CANNOT_TELL
    geometry = rows.filter(pl.col("claim").is_in(list(CLAIMS)), pl.col("model").is_in(compared))
    if len(geometry.filter(signless).drop_nulls("value")):
        remarks.append(
            "A cell has no sign for twins where they have no effect size, or no interval."
        )
    read = lineup.with_depths(rows.filter(claim=NUMBER_IS_READ.name))
    if far := read.filter((pl.col("depth") - 0.5).abs() > _FAR_FROM_HALF)["model"].to_list():
        remarks.append(f"No layer near half depth is edited in {few([*dict.fromkeys(far)], 6)}.")
    if rows["divisor"].count():
        remarks.append(
            "A column with ÷ is a share: what its edit does to the answer, divided by what the "
            "edit named there does."
        )
    if models := rows.filter("set_apart")["model"].unique(maintain_order=True).to_list():
        remarks.append(
            f"{few(models, 6)} – A share in brackets says little: there its divisor, or the whole "
            "state, moves the answer less than halfway, as when the number has left its token."
        )
    unlike = rows.filter(pl.col("remark").str.contains(UNLIKE_DONORS, literal=True))
    if questions := unlike["question"].unique().sort().to_list():
        remarks.append(f"Caution for {few(questions, 6)}: in some pairs {UNLIKE_DONORS}.")
    return remarks


ATLAS = JointFigure(
    "atlas",
    title="Which claims hold in which models",
    reading="A cell is the verdict on one claim in one model, with its effect size; a triangle "
    "says that the effect size is clearly above or below that of the model's twins. Under the "
    "geometry comes each question, edited at the layer nearest to half the model's depth, so a "
    "claim that the summary finds at some other edited layer may lack support here.",
    reads=("claims", "contrasts", "behaviour", "causal_claims"),
    rows=_rows,
    draw=draw_grid,
    place=1,
    needs="It needs vectors or answers in this format.",
    measure="verdict",
    key="A cell has the verdict and the effect size. Support needs its whole 95% interval past the "
    "threshold, and every control passed, so a large effect may lack it. Layers are chosen by "
    "rule, not by result.",
    cast=one_for_each_series,
    remarks=_remarks,
)
