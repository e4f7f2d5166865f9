"""The few numbers by which a model is quoted."""

import polars as pl
from duckdb import DuckDBPyConnection

from ..sql.summaries import ALL_BUT_CORPUS, MAGNITUDE
from .claims.paper import CLAIMS
from .inference.outline import read_models, read_outline

# Column -> its measure, its `among` and its column in `summaries`.
_MEANS = {
    **{
        name: (name, MAGNITUDE, "value")
        for name in ("distance_r", "size_r", "ratio_r", "disparity")
    },
    "null_disparity": ("disparity", MAGNITUDE, "null_value"),
    **{name: (name, ALL_BUT_CORPUS, "value") for name in ("overlap", "svcca")},
}


def headline(con: DuckDBPyConnection) -> pl.DataFrame:
    """A row for each model and format, at the layer of its figures, with each claim's verdict."""
    keys, formats = ["model", "layer", "format"], read_outline(con).formats
    means, claims = con.table("summaries").pl(), con.table("claims").pl()
    parts = [
        means.filter(measure=measure, among=among).select(*keys, pl.col(column).alias(name))
        for name, (measure, among, column) in _MEANS.items()
    ]
    parts += [claims.filter(claim=c).select(*keys, pl.col("verdict").alias(c)) for c in CLAIMS]
    rows = pl.DataFrame(
        [(model.name, model.layer, format) for model in read_models(con) for format in formats],
        claims.select(keys).schema,
        orient="row",
    )
    for part in parts:
        rows = rows.join(part, on=keys, how="left", maintain_order="left")
    return rows
