"""Reading and writing one Parquet file of a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .datasets import DATASETS, EMBEDDINGS, Dataset, Unit
from .files import checksum, flush
from .records import RULES, Part
from .stimulus_set import digest

_TYPES = {
    "VARCHAR": pa.string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "VARCHAR[]": pa.list_(pa.string()),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
    "FLOAT[]": pa.list_(pa.float32()),
}
_VECTOR_ENCODING: dict[str, Any] = {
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


def arrow_schema(dataset: Dataset, omit: Sequence[str] = ()) -> pa.Schema:
    return pa.schema((n, _TYPES[kind]) for n, kind in dataset.columns.items() if n not in omit)


def encoding_of(dataset: str) -> dict[str, Any]:
    return {"compression": "zstd", **(_VECTOR_ENCODING if dataset == EMBEDDINGS else {})}


def write_part(
    target: Path,
    unit: Unit,
    rows: pl.DataFrame,
    inputs: str = "",
    rules: int = RULES,
    *,
    path: str,
    omit: Sequence[str] = (),
) -> Part:
    """Write the rows to `target`, and describe them as the file that will lie at `path`."""
    dataset = DATASETS[unit.dataset]
    schema = arrow_schema(dataset, omit=(*dataset.partition_by, *omit))
    table = rows.sort(dataset.sort_by, maintain_order=True).select(schema.names).to_arrow()
    group, stimuli = None, 0
    if unit.dataset == EMBEDDINGS:
        group, stimuli = max(1, _VALUES_PER_ROW_GROUP // len(rows["vector"][0])), digest(rows)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        pq.write_table(table.cast(schema), file, row_group_size=group, **encoding_of(unit.dataset))
    flush(target)
    size = target.stat().st_size
    return Part(path, rows.height, size, checksum(target), *unit, stimuli, inputs, rules)


def read_part(root: Path, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
    with (root / part.path).open("rb") as file:
        rows = pl.read_parquet(file, columns=list(columns) if columns else None)
    dataset = DATASETS[part.dataset]
    if columns or not (lacking := [name for name in dataset.added if name not in rows]):
        return rows
    schema = pl.Schema(arrow_schema(dataset))
    return rows.with_columns(pl.lit(None, schema[name]).alias(name) for name in lacking)


def read_with_keys(root: Path, part: Part) -> pl.DataFrame:
    """All of the dataset's columns, also those that the folders name."""
    columns, keys = DATASETS[part.dataset].columns, {}
    for key, _, value in (folder.partition("=") for folder in part.path.split("/")[1:-1]):
        dtype = {"INTEGER": pl.Int32, "DOUBLE": pl.Float64}.get(columns.get(key, ""), pl.String)
        keys[key] = pl.lit(unquote(value)).cast(dtype)
    return read_part(root, part).with_columns(**keys).select(list(columns))
