"""The rows of a dot chart: a table's values beside layer 0, the random twins and the null."""

import polars as pl

from ..inference.rows import NOTE_SEPARATOR
from .figure import CEILING, NULL_SERIES, THIS_LAYER, THRESHOLD

KEYS = ["shown_at", "model", "layer", "format", "series"]
OWN = pl.col("series") == THIS_LAYER
SAME_TASK = pl.col("task") == pl.col("other")


def dot_rows(
    rows: pl.DataFrame, measure: str, column: str, by: str = "task", q: str | None = None
) -> pl.DataFrame:
    """One panel: the mean of `column` for each series and `by`, and the model's null beside it.

    An interval and a q-value belong to one row, so a mean of several has neither.
    """

    def if_single(name: str | None) -> pl.Expr:
        if name is None or name not in rows.columns:
            return pl.lit(None, pl.Float64)
        return pl.when(pl.len() == 1).then(pl.col(name).first())

    def means(of: pl.DataFrame, values: str, **more: pl.Expr) -> pl.DataFrame:
        return of.group_by(*KEYS, by, maintain_order=True).agg(
            measure=pl.lit(measure),
            value=pl.col(values).mean(),
            averaged=pl.col(values).count(),
            **more,
        )

    note = pl.col("note").filter(OWN).drop_nulls().first()
    undefined = pl.format(
        "no value for “{}” ({})", pl.lit(measure), note.str.replace_all(NOTE_SEPARATOR, ", ")
    )
    why = pl.when(pl.col(column).count() == 0).then(undefined).otherwise(note)
    dots = means(
        rows,
        column,
        low=if_single(f"{column}_low"),
        high=if_single(f"{column}_high"),
        q=if_single(q),
        note=why,
    )
    if f"null_{column}" not in rows.columns:
        return dots
    nulls = means(rows.filter(OWN).with_columns(series=pl.lit(NULL_SERIES)), f"null_{column}")
    return pl.concat([dots, nulls.drop_nulls("value")], how="diagonal")


def stacked(*panels: pl.DataFrame) -> pl.DataFrame:
    """The panels' rows, without the reference marks of a panel that has nothing else."""
    reference = pl.col("series").is_in([NULL_SERIES, CEILING, THRESHOLD])
    in_use = (
        (~reference & pl.col("value").is_not_null()).any().over("shown_at", "format", "measure")
    )
    rows = pl.concat(panels, how="diagonal").filter(in_use | ~reference)
    return rows.select(pl.exclude("note"), "note")
