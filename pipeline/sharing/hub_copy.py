"""An export's rows once more, with their keys, for the `datasets` library and the Hub's viewer.

Those read no keys from folder names, and PyArrow and pandas refuse a key that is in both places.
Nor do they know maps, so `variables` is JSON text here.
"""

import json
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..store.catalog import Catalog
from ..store.datasets import DATASETS
from ..store.parts import arrow_schema, encoding_of, read_with_keys

HUB = "hub"


def write_hub_copy(catalog: Catalog, stimuli: pl.DataFrame) -> list[str]:
    """One file for each dataset and model, and one of the stimuli. Gives those that have rows."""
    written = []
    for name, dataset in DATASETS.items():
        schema = pa.schema(
            field.with_type(pa.string()) if field.name == "variables" else field
            for field in arrow_schema(dataset)
        )
        for index, model in enumerate(catalog.models):
            if parts := [part for part in model.parts(name, whole_layers=False) if part.rows]:
                path = Path(catalog.root, HUB, f"{name}-{index:05d}.parquet")
                path.parent.mkdir(exist_ok=True)
                with (
                    path.open("wb") as file,
                    pq.ParquetWriter(file, schema, **encoding_of(name)) as writer,
                ):
                    for part in parts:
                        writer.write_table(
                            _without_maps(read_with_keys(catalog.root, part))
                            .to_arrow()
                            .cast(schema)
                        )
                written.append(name)
    if stimuli.height:
        Path(catalog.root, HUB).mkdir(exist_ok=True)
        _without_maps(stimuli).write_parquet(Path(catalog.root, HUB, "stimuli-00000.parquet"))
        written.append("stimuli")
    return list(dict.fromkeys(written))


def _without_maps(rows: pl.DataFrame) -> pl.DataFrame:
    if "variables" not in rows:
        return rows
    texts = [json.dumps(v, ensure_ascii=False) if v else None for v in rows["variables"].to_list()]
    return rows.with_columns(variables=pl.Series(texts, dtype=pl.String))
