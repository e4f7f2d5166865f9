"""From one layer's rows, and those of pairs of models, to whole tables."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import scipy
from duckdb import DuckDBPyConnection

from ..sql.summaries import summary_script
from .declaration import Metric, Record
from .inference.pairing import Comparison
from .inference.rows import NOTE_SEPARATOR

_NOTABLE_DEPTH_GAP = 0.1


def placed(
    source: Metric | Record, frame: pl.DataFrame, model: str, layer: int | None
) -> pl.DataFrame:
    """A layer's rows with their keys. In those of a metric of models, it meets itself."""
    keys = {"model": pl.lit(model)}
    keys |= {} if layer is None else {"layer": pl.lit(layer, pl.Int32)}
    if isinstance(source, Record):
        return frame.select(**keys, **{name: name for name in frame.columns})
    if source.between_models:
        keys |= {"other_model": keys["model"], "other_layer": keys["layer"]}
    return frame.with_columns(**keys)


def placed_between(metric: Metric, frame: pl.DataFrame, at: Comparison) -> pl.DataFrame:
    frame = placed(metric, frame, at.model.name, at.layer).with_columns(
        other_model=pl.lit(at.other.name), other_layer=pl.lit(at.other_layer, pl.Int32)
    )
    if abs(at.model.depth(at.layer) - at.other.depth(at.other_layer)) <= _NOTABLE_DEPTH_GAP:
        return frame
    far = pl.lit("the other model has no stored layer near this depth")
    return frame.with_columns(
        note=pl.concat_str("note", far, separator=NOTE_SEPARATOR, ignore_nulls=True)
    )


def adjusted(metric: Metric, table: pl.DataFrame) -> pl.DataFrame:
    """The table in the order of its keys, with its q-values."""
    table = table.sort(metric.key_names)
    # Each q column belongs to a p column. `*_pearson_p` has none, and is no part of the family.
    tested = {q[:-1] + "p": q for q in table.columns if q == "q" or q.endswith("_q")}
    if not tested:
        return table
    values = table.select(list(tested)).to_numpy(writable=True, order="c")
    # A family is a run of rows, so a table with p-values must have `layer` as its second key.
    layers = table.select(pl.struct("model", "layer").rle_id()).to_series().to_numpy()
    for family in np.split(values, np.flatnonzero(np.diff(layers)) + 1):
        known = ~np.isnan(family)
        family[known] = scipy.stats.false_discovery_control(family[known])
    return table.with_columns(
        pl.Series(q, column, nan_to_null=True)
        for q, column in zip(tested.values(), values.T, strict=True)
    )


def register(con: DuckDBPyConnection, tables: Mapping[str, pl.DataFrame]) -> None:
    """Make the tables views of this connection, as they will be once they are stored."""
    for name, table in tables.items():
        con.register(name, table)
    con.execute(summary_script(tables))
