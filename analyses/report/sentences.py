"""The stimuli that the report lists, and the tokens that each model read in them."""

import polars as pl
from duckdb import DuckDBPyConnection

from ..inference.outline import Model
from ..projections.queries import fetch

MOST_LISTED = 50_000  # the page must stay small enough to send


def listed_stimuli(con: DuckDBPyConnection) -> pl.DataFrame:
    return fetch(
        con,
        """SELECT task, format, number, item, label, text, span_start, span_stop, source, document
           FROM stimuli LIMIT ?""",
        [MOST_LISTED],
    )


def tokens_read(con: DuckDBPyConnection, model: Model) -> list[list[str] | None]:
    """For each listed stimulus, its tokens, or None where they are not known."""
    keys = ["task", "format", "number", "item"]
    read = fetch(
        con,
        "SELECT task, format, number, item, tokens FROM embeddings WHERE model = ? AND layer = ?",
        [model.name, model.layer],
    )
    return (
        listed_stimuli(con)
        .join(read, on=keys, how="left", maintain_order="left")["tokens"]
        .to_list()
    )
