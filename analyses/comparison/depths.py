"""`depths`: effect sizes and recovery by relative depth, a line for each model."""

from __future__ import annotations

from functools import partial

import polars as pl

from ..causal.claims.swaps import NUMBER_IS_READ
from ..causal.several import where_able, without_recovery
from ..charts.curves import levels, lines_by_depth
from ..charts.figure import THIS_MODEL, THRESHOLD, Lineup
from ..claims.claim import CANNOT_TELL, plain_verdict
from .effect_rows import EFFECT_BOUNDS, VERDICT_KEY, effect_sizes, gaps, in_use, without_vectors
from .lineup import JointFigure, one_for_each_series


def _claims(lineup: Lineup) -> pl.DataFrame:
    claims = lineup.own("claims")
    assert claims is not None  # every analysis has them
    return effect_sizes(claims)


def _with_verdicts(whole: pl.DataFrame, claims: pl.DataFrame | None) -> pl.DataFrame:
    if claims is None:
        return whole.with_columns(verdict=pl.lit(CANNOT_TELL))
    keys = ["model", "layer", "format", "question"]
    judged = claims.filter(claim=NUMBER_IS_READ.name).select(*keys, verdict=plain_verdict(claims))
    return whole.join(judged, keys, "left", maintain_order="left")


def _rows(lineup: Lineup) -> pl.DataFrame:
    parts = [_claims(lineup).with_columns(note=pl.lit(None, pl.String))]
    if (edits := lineup.own("causal_effects")) is not None and "behaviour" in lineup.tables:
        whole = where_able(lineup, edits.filter(edit=NUMBER_IS_READ.edit)).sort(
            "question", maintain_order=True
        )
        parts.append(
            _with_verdicts(whole, lineup.own("causal_claims")).select(
                "model",
                "layer",
                "format",
                "question",
                measure=pl.format("Recovery of “{}”", "question"),
                series=pl.lit(THIS_MODEL),
                value="recovery",
                low="recovery_low",
                high="recovery_high",
                threshold=pl.lit(NUMBER_IS_READ.threshold),
                verdict="verdict",
                note="note",
            )
        )
    rows = lineup.with_depths(in_use(pl.concat(parts, how="diagonal_relaxed")))
    rows = pl.concat([rows, levels(rows, "threshold", THRESHOLD)], how="diagonal_relaxed")
    return rows.drop("threshold")


def _remarks(lineup: Lineup, format: str) -> list[str]:
    return [
        *lineup.unknown_depths,
        *without_vectors(lineup),
        *gaps(_claims(lineup).filter(format=format)),
        *without_recovery(lineup, format),
    ]


DEPTHS = JointFigure(
    "depths",
    title="Claims by relative depth",
    reading="Each line follows one model from its embeddings (0%) to its output (100%), and a "
    "claim needs an effect size above the dotted line. Recovery is how far an answer follows when "
    "the number's whole state is replaced: where it falls, the number has moved on from its token.",
    reads=("claims", "behaviour", "causal_effects", "causal_claims"),
    rows=_rows,
    draw=partial(lines_by_depth, bounds=EFFECT_BOUNDS),
    place=2,
    needs="It needs effect sizes or edits.",
    key=f"Effect sizes, with 95% intervals. Large points are at the paper layer. {VERDICT_KEY}",
    cast=one_for_each_series,
    remarks=_remarks,
)
