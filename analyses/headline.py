"""The few numbers by which a model is quoted."""

from collections.abc import Mapping

import polars as pl
from duckdb import DuckDBPyConnection

from .inference.layer import figure_layer, is_magnitude, task_categories
from .tables import CLAIMS


def headline(con: DuckDBPyConnection, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row for each model and format, at the layer of its figures, with a verdict for each claim.

    The effects are means over the magnitude tasks, and overlap and SVCCA over pairs of distinct
    tasks.
    """
    models = con.execute("SELECT model, layers, paper_layer FROM models").fetchall()
    formats = con.sql("SELECT format FROM stimuli").pl()
    magnitude = [task for task, category in task_categories(con).items() if is_magnitude(category)]
    keys, distinct = ["model", "layer", "format"], pl.col("task") != pl.col("other")
    effects = tables["effects"].filter(pl.col("task").is_in(magnitude))
    parts = [
        effects.group_by(keys).agg(pl.col("distance_r", "size_r", "ratio_r").mean()),
        tables["procrustes_summary"].select(*keys, "disparity", "null_disparity"),
        *(tables[t].filter(distinct).group_by(keys).agg(pl.mean(t)) for t in ("overlap", "svcca")),
        *(
            tables["claims"].filter(claim=claim).select(*keys, pl.col("verdict").alias(claim))
            for claim in CLAIMS
        ),
    ]
    rows = pl.DataFrame(
        [(model, figure_layer(layers, paper_layer)) for model, layers, paper_layer in models],
        {"model": pl.String, "layer": pl.Int32},
        orient="row",
    ).join(formats.unique(maintain_order=True), how="cross", maintain_order="left_right")
    for part in parts:
        rows = rows.join(part, on=keys, how="left", maintain_order="left")
    return rows
