"""The main measures across layers, each averaged over tasks or over pairs of tasks."""

import polars as pl

from ..inference.outline import PSEUDO
from .subject import NULL_SERIES, PSEUDO_SERIES, THIS_MODEL, Subject

_KEYS = ["model", "layer", "format", "series"]


def profiles_rows(subject: Subject) -> pl.DataFrame:
    table, tasks = subject.with_relatives, subject.outline.magnitude_tasks
    magnitude, pseudo = pl.col("task").is_in(tasks), pl.col("task") == PSEUDO
    distinct = pl.col("task") != pl.col("other")
    parts = []
    for effect in ("distance", "size", "ratio"):
        rows, name = table("effects"), f"{effect.capitalize()} effect r"
        parts += _lines(name, f"{effect}_r", rows.filter(magnitude), rows.filter(pseudo))
    weights = table("compression")
    parts += _lines(
        "Weight of size", "beta_size", weights.filter(magnitude), weights.filter(pseudo)
    )
    against_pseudo = table("procrustes").filter(pseudo, pl.col("other").is_in(tasks))
    parts += _lines(
        "Procrustes disparity", "disparity", table("procrustes_summary"), against_pseudo
    )
    parts += _lines("Subspace overlap", "overlap", table("overlap").filter(distinct))
    parts += _lines("SVCCA", "svcca", table("svcca").filter(distinct))
    between = table("transfer").filter(distinct, magnitude, pl.col("other").is_in(tasks))
    parts += _lines("Held-out overlap", "heldout_overlap", between)
    parts += _lines(
        "Participation ratio", "participation_ratio", table("dimensionality").filter(magnitude)
    )
    parts += _lines("Sparseness", "sparseness", table("sparseness"))
    # Axes pool the formats, so every format's profile shows the same line.
    axes = table("axes").join(pl.DataFrame({"format": subject.outline.formats}), how="cross")
    for task in subject.outline.tasks:
        parts += _lines(f"Angle (°) of {task}", "angle", axes.filter(task=task))
    rows = pl.concat(parts)
    return rows.filter(pl.col("value").is_not_null().any().over("measure", "format"))


def _lines(
    measure: str, column: str, rows: pl.DataFrame, pseudo: pl.DataFrame | None = None
) -> list[pl.DataFrame]:
    """The model and its relatives, then the model's own null and pseudo sentences."""
    own, null = pl.col("series") == THIS_MODEL, f"null_{column}"
    lines = [(rows, column)]
    if null in rows.columns:
        lines.append((rows.filter(own).with_columns(series=pl.lit(NULL_SERIES)), null))
    if pseudo is not None:
        lines.append((pseudo.filter(own).with_columns(series=pl.lit(PSEUDO_SERIES)), column))
    gap = pl.format(
        "{} is undefined in some layers ({})",
        pl.lit(measure),
        pl.col("note").min().str.replace_all("; ", ", "),
    )
    return [
        line.group_by(_KEYS, maintain_order=True)
        .agg(
            measure=pl.lit(measure),
            value=pl.col(values).mean(),
            averaged=pl.col(values).count(),
            note=pl.when(own.all() & pl.col(values).is_null().all()).then(gap),
        )
        .sort(_KEYS)
        for line, values in lines
    ]
