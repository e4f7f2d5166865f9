"""An export's rows once more, with their keys, for the `datasets` library and the Hub's viewer.

Those read no keys from folder names, and PyArrow and pandas refuse a key that is in both places.
"""

from pathlib import Path

import pyarrow.parquet as pq

from ..store.catalog import Catalog
from ..store.datasets import DATASETS
from ..store.parts import arrow_schema, encoding_of, read_with_keys

HUB = "hub"


def write_hub_copy(catalog: Catalog) -> list[str]:
    """One file for each dataset and model. Gives the datasets that have rows."""
    written = []
    for name, dataset in DATASETS.items():
        schema = arrow_schema(dataset)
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
                            read_with_keys(catalog.root, part).to_arrow().cast(schema)
                        )
                written.append(name)
    return list(dict.fromkeys(written))
