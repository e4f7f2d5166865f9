"""One layer's sentences, as the view `task_matrices` assembles them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ..measures.checks import normalized
from .frames import frames_as_seen, repeated_frames

_IDENTICAL = 2e-5  # what other batches can do to a float32 vector of length 1


@dataclass(frozen=True)
class LayerRows:
    """One layer's sentences, ordered by format, task, number and item."""

    rows: pl.DataFrame  # the stimuli's columns; with `compared`, also `seen_as`
    vectors: np.ndarray  # float64, one of length 1 for each row
    contextual: bool = True  # layer 0 is not: there, sentences are expected to coincide

    def compared(self) -> "LayerRows":
        """With the column `seen_as`, which is equal where a number's vectors are identical."""
        numbers = self.rows["number"].to_numpy()
        # Identical vectors are neighbours along any direction.
        along = self.vectors @ normalized(
            np.random.default_rng(0).normal(size=self.vectors.shape[1])
        )
        order = np.lexsort([along, numbers])
        same = (np.diff(numbers[order]) == 0) & (np.diff(along[order]) <= _IDENTICAL)
        near = np.flatnonzero(same)
        gaps = self.vectors[order[near]] - self.vectors[order[near + 1]]
        same[near] = np.linalg.norm(gaps, axis=1) <= _IDENTICAL
        seen_as = np.empty(len(order), np.int64)
        seen_as[order] = np.cumsum(np.append(False, ~same))
        return replace(self, rows=self.rows.with_columns(seen_as=seen_as))

    def distinct(self) -> "LayerRows":
        """Without the frames that repeat others. It must have been `compared`."""
        merged = self.rows.with_columns(item=frames_as_seen(self.rows, self.contextual))
        return replace(self, rows=merged).where(~repeated_frames(self.rows, self.contextual))

    def where(self, keep: pl.Series) -> "LayerRows":
        if keep.all():
            return self
        return replace(self, rows=self.rows.filter(keep), vectors=self.vectors[keep.to_numpy()])


def cycle_of(rows: pl.DataFrame) -> int | None:
    """The length of the cycle that all these rows' numbers go round, if there is one."""
    return rows["cycle"][0] if "cycle" in rows and rows["cycle"].n_unique() == 1 else None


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
        f"SELECT {', '.join(keys)}, category, label, text, span_start, span_stop, position, "
        f"len(tokens) AS n_tokens FROM embeddings {here}",
        params=[model, layer],
    ).pl()
    design = con.sql(f"SELECT {', '.join(keys)}, variables, number_name, cycle FROM stimuli").pl()
    rows = names.select(keys).explode("number", "item")
    for columns in (sentences, design):
        rows = rows.join(columns, keys, "left", maintain_order="left")
    return LayerRows(rows, vectors, layer > 0)
