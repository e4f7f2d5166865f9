"""One model's data, as the figures ask for it."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from duckdb import CatalogException, DuckDBPyConnection

from ..inference.layer import LayerRows, load_layer
from ..inference.outline import Model, Outline
from ..projections.queries import fetch

THIS_LAYER, LAYER_ZERO = "this layer", "layer 0"
THIS_MODEL, TWIN, TRAINED = "this model", "random twin", "trained model"
PSEUDO_SERIES, NULL_SERIES = "pseudo sentences", "null"


class NothingToDraw(ValueError):
    """The study lacks what a figure needs. The message says what."""


@dataclass(frozen=True)
class Subject:
    con: DuckDBPyConnection
    outline: Outline
    model: Model
    layer: int  # of the figures that are worked out at one layer only
    layers: list[int]  # of the others
    seed: int
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    @cached_property
    def sentences(self) -> LayerRows:
        return load_layer(self.con, self.model.name, self.layer)

    @cached_property
    def _analysed(self) -> bool:
        try:
            query = "SELECT DISTINCT layer FROM claims WHERE model = ?"
            return set(self.layers) <= set(fetch(self.con, query, [self.model.name])["layer"])
        except CatalogException:
            return False

    def with_relatives(self, table: str) -> pl.DataFrame:
        """A metric table for the model and its twins or its original; `series` says which."""
        if not self._analysed:
            raise ValueError(f"{self.model.name} lacks metric tables: run `numgeom analyze` first.")
        if table not in self._tables:
            series = {self.model.name: THIS_MODEL} | dict.fromkeys(self.model.twins, TWIN)
            if self.model.twin_of is not None:
                series[self.model.twin_of] = TRAINED
            query = "SELECT * FROM query_table(?) WHERE list_contains(?, model) ORDER BY ALL"
            rows = fetch(self.con, query, [table, list(series)])
            named = pl.col("model").replace_strict(series, return_dtype=pl.String)
            self._tables[table] = rows.with_columns(series=named)
        return self._tables[table]

    def own(self, table: str) -> pl.DataFrame:
        """A metric table for the model alone."""
        wanted = (pl.col("series") == THIS_MODEL) & pl.col("layer").is_in(self.layers)
        return self.with_relatives(table).filter(wanted).drop("series")

    def beside(self, table: str) -> pl.DataFrame:
        """For each layer, in `shown_at`: its rows, those of layer 0 and those of the relatives."""
        rows = self.with_relatives(table)
        same_layer = rows.filter(pl.col("layer").is_in(self.layers)).with_columns(
            pl.col("series").replace(THIS_MODEL, THIS_LAYER), shown_at="layer"
        )
        above_zero = pl.DataFrame({"shown_at": [layer for layer in self.layers if layer]})
        zero = rows.filter(series=THIS_MODEL, layer=0).with_columns(series=pl.lit(LAYER_ZERO))
        zero = zero.join(above_zero.cast(pl.Int32), how="cross", maintain_order="left_right")
        return pl.concat([same_layer, zero], how="vertical_relaxed")
