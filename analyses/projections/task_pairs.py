"""Figure 4 and its held-out counterpart: one value for each ordered pair of tasks."""

import polars as pl

from ..charts.subject import Subject
from ..inference.columns import KEYS


def subspaces_rows(subject: Subject) -> pl.DataFrame:
    return _matrices(subject, [("overlap", "overlap"), ("svcca", "svcca")])


def transfer_pairs_rows(subject: Subject) -> pl.DataFrame:
    return _matrices(subject, [("transfer", "heldout_overlap"), ("transfer", "map_r2")])


def _with_rank(measure: str) -> pl.Expr:
    """The row's note, with the k on which all but the map's R² depend."""
    if measure == "map_r2":
        return pl.col("note")
    rank = pl.format("subspaces have k = {} components", "k")
    return pl.concat_str(rank, "note", separator="; ", ignore_nulls=True).replace("", None)


def _matrices(subject: Subject, sources: list[tuple[str, str]]) -> pl.DataFrame:
    parts = []
    for table, measure in sources:
        rows = subject.own(table)
        extras = {"low": f"{measure}_low", "high": f"{measure}_high", "null": f"null_{measure}"}
        extras |= {"q": "q"} | ({} if measure == "map_r2" else {"k": "k"})
        rows = rows.sort("layer", "format", subject.outline.place(), subject.outline.place("other"))
        known = {name: column for name, column in extras.items() if column in rows.columns}
        values = {"measure": pl.lit(measure), "value": measure, **known}
        parts.append(rows.select(*KEYS[table], **values, note=_with_rank(measure)))
    rows = pl.concat(parts, how="diagonal_relaxed").select(pl.exclude("note"), "note")
    # A task against itself alone says nothing about pairs.
    return rows.filter((pl.col("task") != pl.col("other")).any().over("layer", "format"))
