"""Reading and writing one Parquet file of vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .files import checksum, flush
from .layout import ROW_COLUMNS
from .records import Part
from .stimulus_set import digest

# Plain lists: fixed-size ones cannot hold two models of different width in one dataset.
_TYPES = {
    "number": pa.float64(),
    "item": pa.int64(),
    "span_start": pa.int32(),
    "span_stop": pa.int32(),
    "tokens": pa.list_(pa.string()),
    "position": pa.int32(),
    "vector": pa.list_(pa.float32()),
}
_ENCODING: dict[str, Any] = {
    "compression": "zstd",
    "use_dictionary": ["format", "category", "label"],
    "use_byte_stream_split": ["vector.list.element"],  # floats compress better byte by byte
    "write_statistics": ["format", "number", "item"],
}
_VALUES_PER_ROW_GROUP = 8_000_000


def with_vectors(rows: pl.DataFrame, vectors: np.ndarray) -> pl.DataFrame:
    return rows.with_columns(
        vector=pl.Series(vectors, dtype=pl.Array(pl.Float32, vectors.shape[1]))
    )


def vectors_of(rows: pl.DataFrame) -> np.ndarray:
    column = rows["vector"]
    if isinstance(column.dtype, pl.List):
        column = column.list.to_array(len(column[0]))
    return column.to_numpy()


def write_part(
    target: Path,
    rows: pl.DataFrame,
    *,
    path: str,
    layer: int,
    task: str,
    omit: Sequence[str] = (),
) -> Part:
    """Write the rows to `target`, and describe them as the file that will lie at `path`."""
    names = [name for name in ROW_COLUMNS if name not in omit]
    schema = pa.schema([(name, _TYPES.get(name, pa.string())) for name in names])
    table = rows.sort("format", "number", "item").select(names).to_arrow().cast(schema)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        pq.write_table(
            table,
            file,
            **_ENCODING,
            row_group_size=max(1, _VALUES_PER_ROW_GROUP // len(rows["vector"][0])),
        )
    flush(target)
    size = target.stat().st_size
    return Part(path, layer, task, rows.height, digest(rows), size, checksum(target))


def read_part(root: Path, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
    with (root / part.path).open("rb") as file:
        return pl.read_parquet(file, columns=list(columns) if columns else None)
