"""Verdicts that allow for the choice among a model's layers."""

import numpy as np
import polars as pl

from ..inference.rows import NOTE_SEPARATOR
from ..measures.permutation import ALPHA, Statistic
from .claim import SUPPORTED, UNDETERMINED
from .geometry import CLAIMS

_KEYS = ["model", "layer", "format", "claim"]


def p_over_layers(values: list[float], nulls: list[np.ndarray]) -> list[float]:
    """Each layer's value against the greatest that any layer reaches in the same shuffle."""
    draws = min(map(len, nulls))  # the paper layer has more, and begins with the same ones
    greatest = np.max([null[:draws] for null in nulls], axis=0)
    return [
        max(Statistic(value, against, "greater").p for against in (greatest, own))
        for value, own in zip(values, nulls, strict=True)
    ]


def _corrected(tests: pl.DataFrame) -> pl.DataFrame:
    """A claim must pass all its tests, and those of its premise."""
    found = [tests.clear().select(*_KEYS, p_layers="value")]
    for family in tests.partition_by("model", "format", "claim", "test"):
        p = p_over_layers(family["value"].to_list(), [null.to_numpy() for null in family["null"]])
        found.append(family.select(*_KEYS, p_layers=pl.Series(p)))
    own = pl.concat(found)
    inherited = [
        own.filter(claim=claim.rests_on.claim)
        .with_columns(claim=pl.lit(name))
        .join(own, _KEYS, "semi")
        for name, claim in CLAIMS.items()
        if claim.rests_on
    ]
    return pl.concat([own, *inherited]).group_by(_KEYS).agg(pl.col("p_layers").max())


def over_layers(claims: pl.DataFrame, tests: pl.DataFrame, fixed: dict[str, int]) -> pl.DataFrame:
    """With `p_layers`, which support needs but in the layer that is `fixed` for each model."""
    rows = claims.drop("p_layers").join(_corrected(tests), _KEYS, "left")
    chosen = pl.col("layer") != pl.col("model").replace_strict(fixed, return_dtype=pl.Int32)
    lucky = chosen & (pl.col("verdict") == SUPPORTED) & (pl.col("p_layers") > ALPHA)
    why = pl.when(lucky).then(pl.lit(f"corrected for the layers, p is above {ALPHA}"))
    return rows.with_columns(
        verdict=pl.when(lucky).then(pl.lit(UNDETERMINED)).otherwise("verdict"),
        note=pl.concat_str("note", why, separator=NOTE_SEPARATOR, ignore_nulls=True).replace(
            "", None
        ),
    ).select(claims.columns)
