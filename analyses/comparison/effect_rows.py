"""The rows that several figures take from the table of claims."""

import polars as pl

from ..charts.figure import THIS_MODEL, Lineup
from ..claims.claim import CANNOT_TELL, NOT_SUPPORTED, SUPPORTED, plain_verdict
from ..claims.geometry import CLAIMS
from ..inference.cautions import few
from ..inference.outline import place_in

EFFECT_BOUNDS = (-1, 1.5)
ABILITY = {True: SUPPORTED, False: NOT_SUPPORTED, None: CANNOT_TELL}  # `can_do` as a verdict
VERDICT_KEY = (
    "A filled point is supported, a hollow one cannot be told, and a cross is not supported, "
    "wherever it lies: support also needs every control passed."
)


def effect_sizes(claims: pl.DataFrame) -> pl.DataFrame:
    """Claim by claim. `measure` is its statement, and `remark` the table's note."""
    return claims.sort(place_in(list(CLAIMS), "claim"), maintain_order=True).select(
        "model",
        "layer",
        "format",
        "claim",
        measure=pl.col("claim").replace({name: c.statement for name, c in CLAIMS.items()}),
        series=pl.lit(THIS_MODEL),
        value="effect_size",
        low="effect_size_low",
        high="effect_size_high",
        threshold="threshold",
        verdict=plain_verdict(claims),
        remark="note",
    )


def in_use(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the panels in which no model has a value."""
    own = pl.col("value").is_not_null() & (pl.col("series") == THIS_MODEL)
    return rows.filter(own.any().over("format", "measure"))


def gaps(rows: pl.DataFrame) -> list[str]:
    """For the rows of one format: which models have no line in which panels."""
    none = rows.group_by("claim", "model", maintain_order=True).agg(pl.col("value").count() == 0)
    missing = none.filter("value").group_by("claim", maintain_order=True).agg("model")
    grouped = missing.group_by("model", maintain_order=True).agg("claim")
    return [
        f"{few(models, 6)}: no effect size for {', '.join(names)}."
        for models, names in grouped.rows()
    ]


def without_vectors(lineup: Lineup) -> list[str]:
    names = [model.name for model in lineup.models if not model.layers]
    if not names or len(names) == len(lineup.models):
        return []
    return [f"No vectors are stored, and so no effect sizes, for {few(names, 6)}."]
