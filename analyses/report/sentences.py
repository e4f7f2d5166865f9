"""The stimuli and prompts that the report lists, and the tokens that each model read."""

from typing import Any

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


def example_prompts(con: DuckDBPyConnection) -> list[dict[str, Any]]:
    """One prompt for each of a question's first ten frames, in one model and format."""
    query = """
        WITH prompts AS (
            SELECT question, item, number, text,
                   list(choice ORDER BY choice_number, choice) AS "right"
            FROM answers
            WHERE is_correct AND (question, model, format) IN (
                SELECT question, min(model), arg_min(format, (model, format))
                FROM answers GROUP BY question
            )
            GROUP BY ALL
        )
        SELECT question, arg_min(text, number) AS text, arg_min("right", number) AS "right",
               count(*) OVER (PARTITION BY question) AS frames
        FROM prompts GROUP BY question, item
        QUALIFY row_number() OVER (PARTITION BY question ORDER BY item) <= 10
        ORDER BY question, item"""
    return con.sql(query).pl().to_dicts()


def first_prompts(con: DuckDBPyConnection) -> dict[tuple[str, str], str]:
    """By question and format."""
    query = """
        SELECT question, format, arg_min(text, (model, item, number)) FROM answers GROUP BY ALL"""
    return {(question, format): text for question, format, text in con.sql(query).fetchall()}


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
