"""Reading a warehouse from Python."""

import re
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import polars as pl

from ...sql import literal
from ...sql.summaries import SUMMARIES, SUMMARISED
from ..messages import InputError, notice, series, size_text
from .analysis import staleness, table_files
from .catalog import Catalog, read_catalog
from .datasets import EMBEDDINGS
from .layout import locate
from .views import FILTER_HINT, explaining_errors, open_views, script_for

_MANY_BYTES, _MOST_MEMORY = 100e6, "1GB"


class TaskMatrix(NamedTuple):
    """Unit vectors, one a row, and the `number`, `item` and `label` of each row."""

    matrix: np.ndarray
    rows: pl.DataFrame


class Warehouse:
    """A folder of stored vectors and metrics. Every call reads it as it is at that moment."""

    def __init__(self, path: str | Path) -> None:
        self.path = locate(path)
        for warning in read_catalog(self.path).misreadings():
            notice(f"Warning: {warning}")

    def __repr__(self) -> str:
        return f"Warehouse({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A new in-memory DuckDB connection with all views, over what is finished now."""
        return connect(self.path)

    def sql(
        self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """Run a query over the views. `parameters` fill its `?` or `$name` places."""
        with connect(self.path, query) as connection, explaining_errors(connection):
            return connection.sql(query, params=parameters).pl()

    def matrix(self, model: str, layer: int, task: str, format: str) -> TaskMatrix:
        """One row of `task_matrices`: float64 unit vectors ordered by number, then item."""
        keys = {"model": model, "layer": layer, "task": task, "format": format}
        rows = self.sql(
            "SELECT unnest(numbers) AS number, unnest(items) AS item, unnest(labels) AS label, "
            "unnest(matrix) AS vector FROM task_matrices "
            "WHERE model = $model AND layer = $layer AND task = $task AND format = $format",
            keys,
        )
        if rows.is_empty():
            raise self._no_such_matrix(keys)
        vectors = rows["vector"].list.to_array(len(rows["vector"][0])).to_numpy(writable=True)
        return TaskMatrix(vectors, rows.drop("vector"))

    def _no_such_matrix(self, keys: dict[str, Any]) -> InputError:
        stored = self.sql("SELECT DISTINCT model, layer, task, format FROM embeddings")
        for key, value in keys.items():
            choices = stored[key].unique().sort().to_list()
            if value not in choices:
                return InputError(
                    f"No {key} {value!r} is stored. Choose from: {series(choices, 30)}."
                )
            stored = stored.filter(pl.col(key) == value)
        return InputError(f"{self.path} changed while it was read. Try again.")


def connect(root: Path, query: str | None = None) -> duckdb.DuckDBPyConnection:
    """Open the views, warning of what is left out, and of stale metrics that `query` may read."""
    catalog = read_catalog(root)
    tables = table_files(root)
    for warning in catalog.warnings():
        notice(f"Warning: {warning}")
    words = set(re.findall(r"\w+", (query or "").lower()))
    read = tables.keys() & (words | SUMMARISED if SUMMARIES in words else words)
    if (read or query is None) and (reason := staleness(catalog, read)):
        notice(f"Warning: the metric tables are stale: {reason}. Run `numgeom analyze`.")
    files = {table: root / path for table, path in tables.items()}
    connection = open_views(script_for(catalog, files, whole_layers=False))
    if words.isdisjoint(("where", "describe")):
        _limit_memory(connection, catalog, words)
    return connection


def _limit_memory(connection: duckdb.DuckDBPyConnection, catalog: Catalog, words: set[str]) -> None:
    """Say when a query must gather every vector, and bound its memory where it can spill."""
    size = sum(part.size for part in catalog.parts(EMBEDDINGS, whole_layers=False))
    views = sorted(words & {"centroids", "similarities", "format_similarities", "task_matrices"})
    if not views or size < _MANY_BYTES:
        return
    notice(f"Even with LIMIT, {views[0]} reads all {size_text(size)} of vectors. {FILTER_HINT}")
    if "task_matrices" not in views:
        spill = Path(tempfile.gettempdir(), f"numgeom-{uuid.uuid4().hex}")  # DuckDB removes it
        connection.execute(f"SET temp_directory = {literal(str(spill))}")
        connection.execute(f"SET threads = 2; SET memory_limit = '{_MOST_MEMORY}'")
