"""What training adds: the contrasts with random twins, at the layer that each model is shown at."""

import polars as pl
from duckdb import DuckDBPyConnection

from ..inference.outline import read_models
from .claim import CANNOT_TELL
from .contrasts import TWIN

ABOVE, BELOW, ALIKE = "above its twins", "below its twins", "no clear difference"
_LOW, _HIGH = pl.col("difference_low"), pl.col("difference_high")
OUTCOME = (  # of a row of `contrasts`
    pl.when(_LOW.is_null())
    .then(pl.lit(CANNOT_TELL))
    .when(_LOW > 0)
    .then(pl.lit(ABOVE))
    .when(_HIGH < 0)
    .then(pl.lit(BELOW))
    .otherwise(pl.lit(ALIKE))
)


def training_effects(con: DuckDBPyConnection) -> pl.DataFrame:
    """Rows of `contrasts`, with their `outcome` in words and the count of `twins`."""
    shown = pl.DataFrame(
        [(model.name, model.layer, len(model.twins)) for model in read_models(con)],
        {"model": pl.String, "layer": pl.Int32, "twins": pl.Int32},
        orient="row",
    )
    rows = con.sql("FROM contrasts WHERE baseline = ?", params=[TWIN]).pl()
    rows = shown.join(rows, ["model", "layer"], maintain_order="left_right")
    return rows.drop_nulls("effect_size").with_columns(outcome=OUTCOME)
