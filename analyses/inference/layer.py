"""What tables and charts both need to know of a study: its tasks, its layers and its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from .. import settings

CATEGORIES = ("quantity", "comparison", "arithmetic", "property", "ordinal", "corpus")


def is_corpus(category: str | None) -> bool:
    return category == "corpus"


def is_magnitude(category: str | None) -> bool:
    """Every task but the property and corpus ones, also one with no or an unknown category."""
    return category not in ("property", "corpus")


def task_categories(con: DuckDBPyConnection) -> dict[str, str | None]:
    """Each task's category, in category order and then in the study's. Corpus tasks come last."""
    stimuli = con.sql("SELECT task, category FROM stimuli").pl()
    tasks = stimuli.group_by("task", maintain_order=True).agg(pl.col("category").min())
    places: dict[str | None, float] = {name: place for place, name in enumerate(CATEGORIES)}
    return dict(sorted(tasks.rows(), key=lambda row: places.get(row[1], places["corpus"] - 0.5)))


def figure_layer(stored_layers: Sequence[int], paper_layer: int | None) -> int:
    """The paper layer, or else the nearest stored one (the deeper of two).

    Where the model's depth is unknown, its deepest stored layer is taken to be its last.
    """
    wanted = settings.paper_layer(max(stored_layers)) if paper_layer is None else paper_layer
    return min(stored_layers, key=lambda layer: (abs(layer - wanted), -layer))


@dataclass(frozen=True)
class LayerRows:
    """One layer's sentences, ordered by format, task, number and item."""

    rows: pl.DataFrame  # format, task, number, item, category, label, text, span_start, span_stop
    vectors: np.ndarray  # float64, one of length 1 for each row


def load_layer(con: DuckDBPyConnection, model: str, layer: int) -> LayerRows:
    """The rows of `unit_embeddings`, scaled here because NumPy is much faster at it than SQL."""
    table = con.sql(
        """SELECT format, task, number, item, category, label, text, span_start, span_stop, vector
           FROM embeddings WHERE model = ? AND layer = ?""",
        params=[model, layer],
    ).to_arrow_table()
    if not table.num_rows:
        raise ValueError(f"No vectors are stored for layer {layer} of {model}.")
    rows = pl.DataFrame(table.drop_columns("vector")).with_row_index("place")
    rows = rows.sort("format", "task", "number", "item")
    places = np.argsort(rows["place"].to_numpy())
    vectors = np.empty((table.num_rows, len(table["vector"][0])))
    start = 0
    for chunk in table["vector"].chunks:
        values = chunk.flatten().to_numpy().reshape(len(chunk), vectors.shape[1])
        vectors[places[start : start + len(chunk)]] = values
        start += len(chunk)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not np.all(np.isfinite(lengths) & (lengths > 0)):
        raise ValueError(f"Layer {layer} of {model} holds a vector that is zero or not finite.")
    vectors /= lengths[:, None]
    return LayerRows(rows.drop("place"), vectors)
