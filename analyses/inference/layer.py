"""One layer's sentences, as the view `task_matrices` assembles them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class LayerRows:
    """One layer's sentences, ordered by format, task, number and item."""

    rows: pl.DataFrame  # format, task, number, item, category, label, text, span_start, span_stop
    vectors: np.ndarray  # float64, one of length 1 for each row


def load_layer(con: DuckDBPyConnection, model: str, layer: int) -> LayerRows:
    here, keys = "WHERE model = ? AND layer = ?", ["format", "task", "number", "item"]
    tasks = con.sql(
        f"SELECT format, task, numbers AS number, items AS item, matrix FROM task_matrices {here}",
        params=[model, layer],
    ).to_arrow_table()
    if not tasks.num_rows:
        raise ValueError(f"No vectors are stored for layer {layer} of {model}.")
    names = pl.DataFrame(tasks.drop_columns("matrix")).with_row_index().sort("format", "task")
    matrices = [tasks["matrix"][index].values for index in names["index"]]
    vectors = np.concatenate([m.flatten().to_numpy(False).reshape(len(m), -1) for m in matrices])
    if not np.isfinite(vectors).all():
        raise ValueError(f"Layer {layer} of {model} holds a vector that is zero or not finite.")
    sentences = con.sql(
        f"SELECT {', '.join(keys)}, category, label, text, span_start, span_stop "
        f"FROM embeddings {here}",
        params=[model, layer],
    ).pl()
    rows = names.select(keys).explode("number", "item")
    return LayerRows(rows.join(sentences, keys, "left", maintain_order="left"), vectors)
