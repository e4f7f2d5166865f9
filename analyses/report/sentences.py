"""The stimuli that the report lists, and the tokens that each model read in them."""

import polars as pl
from duckdb import DuckDBPyConnection

from ..inference.outline import Model

MOST_LISTED = 50_000  # the page must stay small enough to send


def listed_stimuli(con: DuckDBPyConnection) -> pl.DataFrame:
    rows = con.sql(
        """SELECT task, format, number, number_name, item, label, text, span_start, span_stop,
                  source, document FROM stimuli LIMIT ?""",
        params=[MOST_LISTED],
    ).pl()
    return rows if rows["number_name"].count() else rows.drop("number_name")


def tokens_read(con: DuckDBPyConnection, model: Model) -> list[list[str] | None]:
    """For each listed stimulus, its tokens, or None where they are not known."""
    keys = ["task", "format", "number", "item"]
    read = con.sql(
        "SELECT task, format, number, item, tokens FROM embeddings WHERE model = ? AND layer = ?",
        params=[model.name, model.layer],
    ).pl()
    return (
        listed_stimuli(con)
        .join(read, on=keys, how="left", maintain_order="left")["tokens"]
        .to_list()
    )
